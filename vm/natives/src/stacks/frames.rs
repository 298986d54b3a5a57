//! What a stack walker is told of one frame: a `ClassFrameInfo`, a `StackFrameInfo` or a `LiveStackFrameInfo`.

use std::iter::repeat_n;

use weft_runtime::backtrace::Position;
use weft_runtime::classfile::{AccessFlags, Bci, Code, ControlFlow, Instruction, primitive_slots};
use weft_runtime::execution::frame::{HostFrame, MethodFrame};
use weft_runtime::execution::walker::{Activation, FrameKind, for_each_reference_slot};
use weft_runtime::memory::known::KnownField;
use weft_runtime::resolve::linker;
use weft_runtime::{
    Context, Exception, Kind, Local, Ref, Result, Slot, Value, known_class, known_field, native, object, string,
};

use super::{continuation, traces};
use crate::invoke::MemberFlags;
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "java/lang/StackFrameInfo" {
        "expandStackFrameInfo" => native!(expand),
    }
    "java/lang/StackTraceElement" {
        "initStackTraceElement" => native!(init_element),
    }
};

const CLASS_INFO: &str = "java/lang/ClassFrameInfo";
const METHOD_INFO: &str = "java/lang/StackFrameInfo";
const LIVE_INFO: &str = "java/lang/LiveStackFrameInfo";
static CLASS_OR_METHOD: KnownField<Ref> = KnownField::new(CLASS_INFO, "classOrMemberName");
static FLAGS: KnownField<i32> = KnownField::new(CLASS_INFO, "flags");
static BCI: KnownField<i32> = KnownField::new(METHOD_INFO, "bci");

const NATIVE: i32 = AccessFlags::NATIVE.bits() as i32;
const MODE_INTERPRETED: i32 = 1;
const MODE_COMPILED: i32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    Class,
    Method,
    Live,
}

/// A frame in a form that outlasts a collection and a move of its stack.
pub(super) struct Snapshot {
    position: Position,
    detail: Detail,
    scope: Local,
    /// Only of a live frame that is not compiled. Compiled code keeps no record of where its locals are.
    contents: Option<Contents>,
}

struct Contents {
    /// The locals, and then the operands.
    slots: Vec<Value>,
    monitors: Vec<Local>,
}

impl Snapshot {
    /// It does not collect.
    pub fn take(cx: &mut Context, activation: Activation, detail: Detail) -> Self {
        let contents = match activation.frame.kind {
            FrameKind::Host(HostFrame::Method(frame)) if detail == Detail::Live => Some(Contents::of(cx, frame)),
            _ => None,
        };
        // A continuation may run on, and leave the frame.
        cx.local(activation.method.class.mirror());
        let scope = cx.local(continuation::scope_of(activation.continuation));
        Self { position: activation.into(), detail, scope, contents }
    }

    pub fn describe(&self, cx: &mut Context, info: Local) -> Result<()> {
        let Position { method, bci } = self.position;
        let native = if bci.is_none() { NATIVE } else { 0 };
        FLAGS.set(info, FLAGS.get(info) | MemberFlags::of_method(method).0 | native);
        if self.detail == Detail::Class {
            CLASS_OR_METHOD.set(cx, info, method.class.mirror());
            return Ok(());
        }
        let class = known_class!("java/lang/invoke/ResolvedMethodName").load(cx)?;
        let name = cx.new_instance(class)?;
        known_field!(Ref, "java/lang/invoke/ResolvedMethodName", "vmholder").set(cx, name, method.class.mirror());
        linker::set_target(name, method);
        CLASS_OR_METHOD.set(cx, info, name);
        BCI.set(info, bci.unwrap_or(0) as i32);
        known_field!(Ref, METHOD_INFO, "contScope").set(cx, info, self.scope);
        if self.detail == Detail::Live {
            let mode = if self.contents.is_some() { MODE_INTERPRETED } else { MODE_COMPILED };
            known_field!(i32, LIVE_INFO, "mode").set(info, mode);
        }
        self.contents.as_ref().map_or(Ok(()), |contents| contents.describe(cx, info, method.max_locals.into()))
    }
}

impl Contents {
    fn of(cx: &mut Context, frame: MethodFrame) -> Self {
        let method = frame.method();
        let mut slots = primitives(frame);
        for_each_reference_slot(frame, |index| slots[index] = Value::Object(cx.local(frame.slot(index).reference())));

        let in_blocks = frame.bci().into_iter().flat_map(|bci| locked_locals(method.code(), bci));
        let in_blocks = in_blocks.filter_map(|local| match slots.get(local) {
            Some(&Value::Object(object)) => Some(object),
            _ => None,
        });
        let mut monitors: Vec<_> = in_blocks.chain(cx.local(frame.monitor()).non_null()).collect();
        monitors.reverse();
        Self { slots, monitors }
    }

    fn describe(&self, cx: &mut Context, info: Local, locals: usize) -> Result<()> {
        let object_class = known_class!("java/lang/Object").get();
        let (locals, operands) = self.slots.split_at(locals);
        let fields = [known_field!(Ref, LIVE_INFO, "locals"), known_field!(Ref, LIVE_INFO, "operands")];
        for (field, slots) in fields.into_iter().zip([locals, operands]) {
            let array = object::new_array_with(cx, object_class, slots, |cx, &value| match value {
                Value::Object(object) => Ok(object),
                primitive => new_primitive_slot(cx, primitive.slot()),
            })?;
            field.set(cx, info, array);
        }
        let monitors = object::new_array_of(cx, object_class, &self.monitors)?;
        known_field!(Ref, LIVE_INFO, "monitors").set(cx, info, monitors);
        Ok(())
    }
}

fn new_primitive_slot(cx: &mut Context, slot: Slot) -> Result<Local> {
    const PRIMITIVE_SLOT: &str = "java/lang/LiveStackFrameInfo$PrimitiveSlot64";
    let class = known_class!(PRIMITIVE_SLOT).load(cx)?;
    let primitive = cx.new_instance(class)?;
    known_field!(i64, PRIMITIVE_SLOT, "value").set(primitive, slot.get());
    Ok(primitive)
}

/// The slots of a frame as HotSpot lays them out: a `long` or a `double` lies in the second of its two. A reference is
/// zero here, and so is a local that will not be read again.
fn primitives(frame: MethodFrame) -> Vec<Value> {
    let method = frame.method();
    let kinds = match frame.bci().zip(method.class.rom()) {
        Some((bci, rom)) => primitive_slots(rom, method.rom, bci).unwrap_or_default(),
        None => method.argument_kinds().flat_map(|kind| repeat_n(Some(kind.on_stack()), kind.slots())).collect(),
    };
    let mut slots = vec![0_i64; frame.slots_in_use()];
    let mut kinds = kinds.into_iter().take(slots.len()).enumerate();
    while let Some((index, kind)) = kinds.next() {
        match kind {
            Some(Kind::Int) => slots[index] = frame.slot(index).get::<i32>().into(),
            Some(Kind::Float) => slots[index] = frame.slot(index).get::<f32>().to_bits().into(),
            Some(Kind::Long | Kind::Double) if kinds.next().is_some() => slots[index + 1] = frame.slot(index).get(),
            _ => {}
        }
    }
    slots.into_iter().map(Value::from).collect()
}

/// The locals that hold the objects of the `synchronized` blocks around `bci`, innermost first. Frames do not record
/// them, but each block has a handler that stores the exception, loads the object and exits its monitor.
fn locked_locals(code: &Code, bci: Bci) -> impl Iterator<Item = usize> {
    use Instruction::{Load, MonitorExit, Store};
    let flow = ControlFlow::new(code).ok();
    code.exception_table().filter(move |it| it.catch_type.is_none() && it.covers(bci)).filter_map(move |it| {
        let flow = flow.as_ref()?;
        match *flow.instructions(flow.block_at(it.handler)) {
            [(_, Store(..)), (_, Load(Kind::Reference, local)), (_, MonitorExit), ..] => Some(local.into()),
            _ => None,
        }
    })
}

fn position_of(cx: &mut Context, info: Local) -> Result<Position> {
    let name = CLASS_OR_METHOD.get(info);
    let method = (!name.is_null()).then(|| linker::target_of(name)).flatten();
    let method = method.ok_or_else(|| cx.throw(Exception::Internal, "the frame has no method"))?;
    Ok(Position { method, bci: (FLAGS.get(info) & NATIVE == 0).then(|| BCI.get(info) as Bci) })
}

fn expand(cx: &mut Context, info: Local) -> Result<()> {
    let method = position_of(cx, info)?.method;
    let fields = [known_field!(Ref, METHOD_INFO, "name"), known_field!(Ref, METHOD_INFO, "type")];
    for (field, text) in fields.into_iter().zip([method.name, method.descriptor]) {
        if field.get(info).is_null() {
            let text = string::literal(cx, text)?;
            field.set(cx, info, text);
        }
    }
    Ok(())
}

fn init_element(cx: &mut Context, element: Local, info: Local) -> Result<()> {
    let position = position_of(cx, info)?;
    traces::describe(cx, element, position)
}
