//! Resolution (JVMS 5.4.3): what a constant-pool entry means. Each entry is resolved once, well or badly.
//!
//! | Module | Job |
//! |---|---|
//! | `member` | fields and methods |
//! | `dynamic` | constants and call sites that Java code computes |
//! | `linker` | the primitives under method handles |

mod dynamic;
pub mod linker;
mod member;

use once_cell::race::OnceRef;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weft_classfile::{Bci, Constant};
use weft_heap::Ref;

pub use self::dynamic::{call_site, constant, method_type, peek_call_site};
pub use self::member::{
    bind_call, check_field_use, field, look_up_field, look_up_method, method, visibility, wrong_sort,
};
use crate::{
    Class, Context, Exception, Field, Global, Method, Result, Slot, Thrown, class_of, known_class, known_field, string,
};

/// An exception that has yet to be thrown, from a check that a compiler may make too.
pub type Refusal = (Exception, String);

/// What a call instruction resolves to.
#[derive(Clone, Copy)]
pub struct CallTarget {
    pub method: &'static Method,
    /// The class that the instruction names.
    pub named: &'static Class,
    /// For `invokedynamic` and signature-polymorphic calls: one more argument, to pass last.
    pub appendix: Option<Global>,
    /// Whether `method` is an adapter or a linker, to be called as it is, whatever the instruction.
    pub is_adapter: bool,
}

/// The value of `ldc`.
#[derive(Clone, Copy)]
pub enum Loaded {
    Primitive(Slot),
    Reference(Global),
}

pub enum Resolved {
    Class(&'static Class),
    Field(&'static Field),
    Method(CallTarget),
    Constant(Loaded),
    Failed(Failure),
}

/// A `LinkageError`, as it is thrown again at each later use.
pub struct Failure {
    class: &'static Class,
    message: Option<&'static str>,
    cause: Global,
}

type Entry = OnceRef<'static, Resolved>;

/// What a class has resolved.
pub(crate) struct ResolvedTable {
    /// By constant-pool index.
    constants: Box<[Entry]>,
    /// Unlike constants, each `invokedynamic` instruction is linked on its own.
    call_sites: Mutex<FxHashMap<(&'static Method, Bci), &'static Entry>>,
}

impl ResolvedTable {
    pub fn new(length: u16) -> Self {
        Self { constants: (0..length).map(|_| OnceRef::new()).collect(), call_sites: Mutex::default() }
    }
}

/// What the entry at `index` has resolved to so far. It loads nothing.
pub fn peek(class: &Class, index: u16) -> Option<&'static Resolved> {
    class.resolved.constants.get(usize::from(index))?.get()
}

/// Resolves with `attempt` unless that has been done. Of threads that race, all get the outcome of the first to end.
fn once(
    cx: &mut Context,
    current: &'static Class,
    entry: &Entry,
    attempt: impl FnOnce(&mut Context) -> Result<Resolved>,
) -> Result<&'static Resolved> {
    let resolved = match entry.get() {
        Some(resolved) => resolved,
        None => {
            let mark = cx.locals.mark();
            let outcome = attempt(cx);
            cx.locals.release(mark);
            let failed = outcome.is_err();
            let outcome = outcome.or_else(|thrown| Failure::of(cx, current).map(Resolved::Failed).ok_or(thrown))?;
            let resolved = current.cohort.store.keep(outcome);
            match entry.set(resolved) {
                Ok(()) if failed => return Err(Thrown),
                Ok(()) => resolved,
                Err(()) => {
                    cx.take_exception();
                    entry.get().unwrap_or(resolved)
                }
            }
        }
    };
    match resolved {
        Resolved::Failed(failure) => Err(failure.throw(cx)),
        _ => Ok(resolved),
    }
}

fn entry(class: &'static Class, index: u16) -> &'static Entry {
    &class.resolved.constants[usize::from(index)]
}

impl Failure {
    /// Of the context's exception, if it is one that sticks. Running out of stack or memory is not.
    fn of(cx: &Context, current: &Class) -> Option<Self> {
        let (error, cohort) = (cx.exception(), current.cohort);
        cx.exception_is(known_class!("java/lang/LinkageError").get()).then(|| {
            let message = known_field!(Ref, "java/lang/Throwable", "detailMessage").get(error);
            let cause = known_field!(Ref, "java/lang/Throwable", "cause").get(error);
            cohort.need(class_of(error));
            Self {
                class: class_of(error),
                message: (!message.is_null()).then(|| cohort.store.keep(string::to_rust(message)).as_str()),
                cause: cohort.handles.add(if cause == error { Ref::NULL } else { cause }),
            }
        })
    }

    fn throw(&self, cx: &mut Context) -> Thrown {
        cx.throw_new(self.class, self.message, self.cause.as_local())
    }
}

fn constant_at(class: &Class, index: u16) -> Constant {
    class.rom().map_or(Constant::Unusable, |rom| rom.constant(index))
}

/// Verified code never gets this, but reflection and the boot class path can.
fn wrong_constant(cx: &mut Context, class: &Class, index: u16) -> Thrown {
    cx.throw(Exception::ClassFormat, format!("Bad constant pool index {index} in class {class}"))
}

/// The class that the `Class` constant at `index` names.
pub fn class(cx: &mut Context, current: &'static Class, index: u16) -> Result<&'static Class> {
    if let Some(&Resolved::Class(class)) = peek(current, index) {
        return Ok(class);
    }
    let Constant::Class(name) = constant_at(current, index) else { return Err(wrong_constant(cx, current, index)) };
    let resolved = once(cx, current, entry(current, index), |cx| {
        let class = if name == current.name { current } else { current.loader.load(cx, name)? };
        current.check_class_access(cx, class)?;
        Ok(Resolved::Class(class))
    })?;
    let &Resolved::Class(class) = resolved else { unreachable!("a class constant resolves to a class") };
    Ok(class)
}
