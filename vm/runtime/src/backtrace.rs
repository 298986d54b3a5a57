//! A throwable's record of its stack: a `long[]` with a method and a bytecode index in each element.
//!
//! If any of the classes may be unloaded, the record is an `Object[]` of that array and the mirrors that keep them.

use std::fmt;
use std::iter::once;

use smallvec::SmallVec;
use weft_classfile::Bci;
use weft_heap::Ref;
use weft_metrics::threads::Frame;

use crate::execution::walker::Activation;
use crate::memory::arena::Low;
use crate::{Class, Context, Local, Method, Result, ToRef, class_of, known_class, known_field, object};

/// As HotSpot's `MaxJavaStackTraceDepth`.
pub const MAX_DEPTH: usize = 1024;

/// Set in the first element if the newest frame was hidden, and left out. A method's address has this bit clear.
const BELOW_HIDDEN: i64 = 1;

/// One frame of a trace. One that outlasts its frame needs a [`Hold`](crate::class::unloading::Hold).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Position {
    pub method: &'static Method,
    /// `None` in a native method.
    pub bci: Option<Bci>,
}

impl From<Activation> for Position {
    fn from(Activation { method, bci, .. }: Activation) -> Self {
        Self { method, bci }
    }
}

impl Position {
    fn pack(self) -> i64 {
        i64::from(self.bci.map_or(-1, |bci| bci as i32)) << 32 | i64::from(Low::new(self.method).bits())
    }

    /// As `StackTraceElement.getLineNumber`.
    pub fn line_number(self) -> i32 {
        let line = |bci| self.method.code().line_number(bci).map_or(-1, i32::from);
        self.bci.map_or(-2, line)
    }

    /// What a stack trace has in brackets.
    pub fn source(self) -> impl fmt::Display {
        fmt::from_fn(move |f| match (self.method.class.rom().and_then(|rom| rom.source_file()), self.line_number()) {
            (_, -2) => f.write_str("Native Method"),
            (None, _) => f.write_str("Unknown Source"),
            (Some(file), -1) => write!(f, "{file}"),
            (Some(file), line) => write!(f, "{file}:{line}"),
        })
    }

    /// For a report. It reads no object. `is_entering` is as for [`Position::monitors_held`].
    pub fn describe(self, is_entering: bool) -> Frame {
        let Method { class, name, .. } = self.method;
        let module = class.module.name.map(|name| format!("{name}/")).unwrap_or_default();
        let text = format!("{module}{class}.{name}({})", self.source()).into();
        Frame { text, holds_monitor: self.monitors_held(is_entering) > 0 }
    }
}

/// Records the current stack in `throwable`, without the frames that are constructing it.
pub fn fill_in(cx: &mut Context, throwable: Local) -> Result<()> {
    let class = class_of(throwable);
    let is_own = |method: &Method, name: &str| method.name == name && class.is_subtype_of(method.class);
    // One plain loop: adapters would copy each activation several times.
    let (mut packed, mut first_mark) = (SmallVec::<[i64; 64]>::new(), 0);
    let mut mortals = SmallVec::<[&Class; 4]>::new();
    let mut own_names = &["fillInStackTrace", "<init>"][..];
    for activation in cx.activations() {
        while own_names.first().is_some_and(|name| !is_own(activation.method, name)) {
            own_names = &own_names[1..];
        }
        if !own_names.is_empty() {
            continue;
        } else if !activation.method.is_hidden() {
            packed.push(Position::from(activation).pack());
            let holder = activation.method.class;
            if holder.is_mortal() && mortals.iter().all(|other| other.cohort != holder.cohort) {
                mortals.push(holder);
            }
        } else if packed.is_empty() {
            first_mark = BELOW_HIDDEN;
        }
        if packed.len() == MAX_DEPTH {
            break;
        }
    }
    packed.first_mut().into_iter().for_each(|first| *first |= first_mark);
    let mut backtrace = object::new_primitive_array(cx, &packed)?;
    if !mortals.is_empty() {
        let parts: SmallVec<[_; 5]> = once(backtrace).chain(mortals.into_iter().map(Class::mirror_handle)).collect();
        backtrace = object::new_array_of(cx, known_class!("java/lang/Object").get(), &parts)?;
    }
    set(cx, throwable, backtrace.get());
    Ok(())
}

/// The `long[]`.
fn frames_of(backtrace: Ref) -> Ref {
    if backtrace.shape().kind() == weft_heap::Kind::ReferenceArray { object::element(backtrace, 0) } else { backtrace }
}

fn set(cx: &Context, throwable: Local, backtrace: Ref) {
    known_field!(Ref, "java/lang/Throwable", "backtrace").set(cx, throwable, backtrace);
    known_field!(i32, "java/lang/Throwable", "depth").set(throwable, object::length(frames_of(backtrace)) as i32);
}

/// Gives `to` the trace of `from`, if that has one.
pub(crate) fn copy(cx: &Context, from: Local, to: Local) {
    let backtrace = known_field!(Ref, "java/lang/Throwable", "backtrace").get(from);
    if !backtrace.is_null() {
        set(cx, to, backtrace);
    }
}

/// Where a throwable was made, unless it has no trace or that frame is hidden.
pub fn origin(throwable: impl ToRef) -> Option<Position> {
    let backtrace = known_field!(Ref, "java/lang/Throwable", "backtrace").get(throwable);
    if backtrace.is_null() || object::elements::<i64>(&frames_of(backtrace)).first()? & BELOW_HIDDEN != 0 {
        return None;
    }
    // SAFETY: it is the value of the field, and is not null.
    unsafe { positions(backtrace) }.first().copied()
}

/// The frames of a `Throwable.backtrace`, newest first.
///
/// # Safety
/// `backtrace` is the value of that field, and is not null.
pub unsafe fn positions(backtrace: impl ToRef) -> Vec<Position> {
    let unpack = |&packed: &i64| {
        // SAFETY: only `fill_in` makes the field's values.
        let method = unsafe { Low::<Method>::from_bits((packed & !BELOW_HIDDEN) as u32) }?.get();
        Some(Position { method, bci: Bci::try_from(packed >> 32).ok() })
    };
    object::elements(&frames_of(backtrace.to_ref())).iter().filter_map(unpack).collect()
}
