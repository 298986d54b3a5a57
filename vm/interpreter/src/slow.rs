//! What the loop does out of line. The frame has been saved, and each of these gives the driver its next step.

use weft_runtime::classfile::Bci;
use weft_runtime::execution::driver::leave_method;
use weft_runtime::thread::safepoint;
use weft_runtime::{Class, Context, Exception, Method, Ref, Slot, Step, class_of, vm};

#[cold]
pub fn null_pointer(cx: &mut Context) -> Step {
    cx.throw_bare(Exception::NullPointer).into()
}

/// The array is null, or the index is out of its bounds.
#[cold]
pub fn bad_element(cx: &mut Context, array: Ref, index: i32) -> Step {
    if array.is_null() { null_pointer(cx) } else { cx.throw_index_out_of_bounds(index, array.array_length()).into() }
}

#[cold]
pub fn array_store(cx: &mut Context, value: Ref) -> Step {
    cx.throw(Exception::ArrayStore, class_of(value)).into()
}

/// Selects the target of a call whose arguments are in flight, once it is known that the receiver implements `named`.
#[cold]
pub fn select(cx: &mut Context, resolved: &'static Method, named: &'static Class) -> Step {
    let receiver = class_of(cx.arguments()[0].reference());
    if !receiver.is_subtype_of(named) {
        let message = format_args!("Class {receiver} does not implement the requested interface {named}");
        return cx.throw(Exception::IncompatibleClassChange, message).into();
    }
    receiver.select(cx, resolved).map_or(Step::Throw, Step::Call)
}

#[inline]
pub fn leave(cx: &mut Context, value: Slot) -> Step {
    leave_method(cx, cx.method_frame()).map(|()| value).into()
}

/// A loop has come round to `bci`, and the thread is polled or the method is hot.
#[cold]
pub fn loop_interrupted(cx: &mut Context, bci: Bci) -> Step {
    if cx.is_polled() { safepoint::poll(cx) } else { vm().loop_is_hot(cx, bci) }
}

#[inline(never)]
pub fn new_instance(cx: &mut Context, class: &'static Class) -> Step {
    cx.allocate_instance(class).map(Slot::from).into()
}

#[inline(never)]
pub fn new_array(cx: &mut Context, class: &'static Class, lengths: &[Slot]) -> Step {
    let lengths: Vec<i32> = lengths.iter().map(|length| length.get()).collect();
    cx.allocate_multi_array(class, &lengths).map(Slot::from).into()
}
