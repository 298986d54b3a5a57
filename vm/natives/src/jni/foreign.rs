//! Calls a native method's C function.

use weft_runtime::{Context, Kind, Slot, Step};

use super::abi::Call;
use super::binding;
use super::env::{Env, leave_for_c};
use super::handles::{self, Handle};

/// The body of every native method that weft does not implement itself.
pub(crate) fn call_foreign(cx: &mut Context) -> Step {
    if !cx.host_stack_has_room() {
        return cx.throw_stack_overflow().into();
    }
    let method = cx.method_frame().method();
    let Ok(function) = binding::function_of(cx, method) else { return Step::Throw };
    cx.has_native_state |= !method.class.is_from_jdk();
    handles::in_frame(cx, |cx| {
        let mut call = Call::default();
        call.push_integer(Env::of(cx).0.expose_provenance() as u64);
        if method.is_static() {
            call.push_integer(Handle::new(cx, method.class.mirror()).to_bits());
        }
        let frame = cx.method_frame();
        let mut index = 0;
        for kind in method.argument_kinds() {
            let slot = frame.slot(index);
            index += kind.slots();
            match kind {
                Kind::Reference => call.push_integer(Handle::new(cx, slot.reference()).to_bits()),
                Kind::Float | Kind::Double => call.push_float(slot.0),
                _ => call.push_integer(slot.0),
            }
        }
        // SAFETY: the program loaded this function to be called with the method's arguments.
        let results = leave_for_c(cx, || unsafe { call.make(function) });
        if !cx.exception().is_null() {
            return Step::Throw;
        }
        let is_float = matches!(method.result, Kind::Float | Kind::Double);
        let bits = if is_float { results.floats[0].to_bits() } else { results.integers[0] };
        // SAFETY: the function returns the method's result, and its frame has not ended.
        Step::Return(unsafe { slot_from_c(method.result, bits) })
    })
}

/// A value that C left in a register, or in a `jvalue`, whose other bits mean nothing.
///
/// # Safety
/// A reference is a valid `jobject`.
#[inline]
pub(super) unsafe fn slot_from_c(kind: Kind, bits: u64) -> Slot {
    match kind {
        Kind::Void => Slot::VOID,
        Kind::Boolean => Slot::of(bits as u8 != 0),
        Kind::Byte => Slot::of(bits as i8),
        Kind::Char => Slot::of(bits as u16),
        Kind::Short => Slot::of(bits as i16),
        Kind::Int | Kind::Float => Slot::of(bits as i32),
        Kind::Long | Kind::Double => Slot(bits),
        // SAFETY: the caller's promise.
        Kind::Reference => unsafe { Handle::from_bits(bits) }.get().into(),
    }
}
