//! Calls from Java to C.

use std::ptr;

use weft_runtime::{Context, Kind, Method, Ref, Slot, Step, known_field};

use super::plan::{Place, Plan};
use crate::jni::abi::Call;
use crate::jni::env::{begin_critical, end_critical, leave_for_c};
use crate::jni::foreign::slot_from_c;

/// Where HotSpot gives the JDK a stub's address, this gives it a plan's.
#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
pub(super) fn prepare(
    _: &mut Context,
    method_type: Ref,
    abi: Ref,
    arguments: Ref,
    results: Ref,
    _needs_return_buffer: bool,
    _captured_state: i32,
    needs_transition: bool,
) -> i64 {
    ptr::from_ref(Plan::of(method_type, abi, arguments, results, !needs_transition)).expose_provenance() as i64
}

/// The body of `MethodHandle.linkToNative`, whose last argument is a `NativeEntryPoint`. It needs no frame: only a
/// critical function gets a reference, and nothing collects while one runs.
pub(crate) fn downcall(cx: &mut Context, linker: &'static Method) -> Step {
    if !cx.host_stack_has_room() {
        return cx.throw_stack_overflow().into();
    }
    cx.has_native_state = true;
    let slots = cx.arguments();
    let entry_point = slots[usize::from(linker.argument_slots) - 1].reference();
    let plan = known_field!(i64, "jdk/internal/foreign/abi/NativeEntryPoint", "downcallStubAddress").get(entry_point);
    // SAFETY: the field has what `prepare` returned.
    let plan = unsafe { &*ptr::with_exposed_provenance::<Plan>(plan as usize) };

    let mut call = Call::default();
    call.stack.resize(plan.stack_words, 0);
    let (mut target, mut buffer, mut errno) = (0, ptr::null_mut::<u64>(), ptr::null_mut::<i32>());
    let mut index = 0;
    for &(kind, place) in &plan.arguments {
        let mut bits = slots[index].0;
        index += kind.slots();
        if kind == Kind::Reference {
            bits = bits.wrapping_add(slots[index].0);
            index += Kind::Long.slots();
        }
        match place {
            Place::Register(register) => register.set(&mut call.registers.integers, &mut call.registers.floats, bits),
            Place::Stack(word) => call.stack[usize::from(word)] = bits,
            Place::Target => target = bits as usize,
            Place::ReturnBuffer => buffer = ptr::with_exposed_provenance_mut(bits as usize),
            Place::CapturedState => errno = ptr::with_exposed_provenance_mut(bits as usize),
        }
    }

    // SAFETY: the program vouched for the function when it linked it, and the JDK has checked the room for `errno`.
    let mut make = || unsafe {
        let results = call.make(target);
        if !errno.is_null() {
            errno.write_unaligned(*libc::__errno_location());
        }
        results
    };
    let results = if plan.is_critical {
        begin_critical();
        let results = make();
        end_critical();
        results
    } else {
        leave_for_c(cx, make)
    };
    // The function may have used JNI.
    if !cx.exception().is_null() {
        return Step::Throw;
    }
    if let [register] = *plan.results {
        // SAFETY: the result is a primitive.
        return Step::Return(unsafe { slot_from_c(plan.result_kind, register.result(&results)) });
    }
    for (register, word) in plan.buffered_results() {
        // SAFETY: the JDK made the buffer for these registers.
        unsafe { buffer.add(word).write_unaligned(register.result(&results)) };
    }
    Step::Return(Slot::VOID)
}
