//! The loop that takes [`Step`]s. It runs on the OS thread's own stack, and is the only way into compiled code.

use std::ops::ControlFlow;
use std::ptr;

use weft_classfile::Hints;
use weft_continuations::{self as guest, Exit, FrameLink, Top};

use super::code::CompiledMethod;
use super::frame::{HostFrame, MethodFrame, Saved};
use super::unwind::{self, Unwound};
use super::{ROUTINE_TAG, Routine};
use crate::memory::truncated;
use crate::thread::{monitor, safepoint};
use crate::{Body, Context, Exception, Method, Result, Slot, Step, Thrown, vm};

/// Why the driver cannot go on by itself.
pub enum Stop {
    /// A result or an exception has reached an entry frame, which is now popped, or the bottom of a virtual thread.
    Finished(Result<Slot>),
    /// A routine returned [`Step::Suspend`].
    Suspended,
}

/// Takes steps until `stopped` breaks.
///
/// A carrier mounts the next virtual thread inside `stopped`, rather than return from here. That keeps the
/// processor's return predictor in step with the Java frames.
#[inline(always)]
pub fn drive<R>(
    cx: &mut Context,
    mut step: Step,
    mut stopped: impl FnMut(&mut Context, Stop) -> ControlFlow<R, Step>,
) -> R {
    let locals = cx.locals.mark();
    loop {
        cx.locals.release(locals);
        let switch = match step {
            Step::Call(method) => match method.compiled_entry() {
                Some(entry) => Ok(Switch::Call(entry, ptr::from_ref(method).cast())),
                None => {
                    step = invoke(cx, method);
                    continue;
                }
            },
            Step::Enter(entry) => Ok(Switch::Call(entry, ptr::null())),
            Step::Return(value) if cx.stack().fp().is_null() => Err(Stop::Finished(Ok(value))),
            Step::Return(value) => match cx.top_frame() {
                HostFrame::Exit | HostFrame::Preserving => Ok(Switch::Resume(value)),
                HostFrame::Method(frame) => {
                    step = return_to(cx, frame, value);
                    continue;
                }
                HostFrame::Resume(_) => {
                    step = resume_routine(cx, Ok(value));
                    continue;
                }
                HostFrame::Entry => {
                    cx.pop_frame();
                    Err(Stop::Finished(Ok(value)))
                }
            },
            Step::Throw => match unwind::unwind(cx) {
                Unwound::Landing(top, pc) => Ok(Switch::Land(top, pc)),
                Unwound::Next(next) => {
                    step = next;
                    continue;
                }
                Unwound::Uncaught => Err(Stop::Finished(Err(Thrown))),
            },
            Step::Suspend => Err(Stop::Suspended),
        };
        step = match switch {
            Ok(switch) => run_compiled(cx, switch),
            Err(stop) => match stopped(cx, stop) {
                ControlFlow::Continue(next) => next,
                ControlFlow::Break(result) => return result,
            },
        };
    }
}

/// The ways into compiled code.
enum Switch {
    Call(*const u8, *const ()),
    Resume(Slot),
    Land(Top, *const u8),
}

#[inline(always)]
fn run_compiled(cx: &mut Context, switch: Switch) -> Step {
    let Top { sp, fp } = cx.stack().top();
    // SAFETY: the port is the first field of this thread's context. Every frame that Rust pushes leaves the slack free
    // below it, and mounting restores the slack of a packed stack. `drive` matched each switch with the top frame.
    let exit = unsafe {
        let (exit, top) = match switch {
            Switch::Call(entry, callee) if !fp.is_null() && matches!(cx.top_frame(), HostFrame::Exit) => {
                guest::redirect(cx.port_address(), fp, entry, callee)
            }
            Switch::Call(entry, callee) => guest::call(cx.port_address(), sp, fp, entry, callee),
            Switch::Resume(value) => guest::resume(cx.port_address(), fp, value.0),
            Switch::Land(top, pc) => {
                let exception = cx.take_exception().to_bits();
                guest::jump(cx.port_address(), top.sp, top.fp, pc, exception)
            }
        };
        cx.set_top(top);
        exit
    };
    match exit {
        Exit::Returned(value) => Step::Return(Slot(value)),
        Exit::Called(callee) if callee.addr() & ROUTINE_TAG != 0 => {
            // SAFETY: only `routine_word` makes a callee word with the tag.
            let routine = unsafe { std::mem::transmute::<usize, Routine>(callee.addr() & !ROUTINE_TAG) };
            routine(cx)
        }
        Exit::Called(callee) => {
            // SAFETY: every other callee word is a method, and no collection has come since it was loaded.
            let method = unsafe { &*callee.cast::<Method>() };
            method.compiled_entry().map_or(Step::Call(method), |entry| failed_entry_check(cx, method, entry))
        }
        Exit::Polled => safepoint::poll(cx),
    }
}

/// A compiled method has turned a call away before its prologue: the stack is short, or the thread is polled.
#[cold]
fn failed_entry_check(cx: &mut Context, method: &'static Method, entry: *const u8) -> Step {
    let bytes = size_of::<FrameLink>() + CompiledMethod::containing(entry.addr()).frame_bytes;
    if cx.stack().used() + bytes > cx.continuation().max_bytes() {
        // Compiled code would turn it away again, so a call in the reserve is interpreted.
        return if may_use_reserve(cx) { push_and_start(cx, method) } else { cx.throw_stack_overflow().into() };
    }
    if !cx.is_polled() {
        return cx.make_room(bytes).map_or(Step::Throw, |()| Step::Call(method));
    }
    // The arguments wait out the poll in a frame, where the collector finds them.
    let call_again = |cx: &mut Context, _, result: Result<Slot>| {
        let (frame, method) = (cx.method_frame(), cx.method_frame().method());
        (0..usize::from(method.argument_slots)).for_each(|slot| cx.port.arguments[slot] = frame.slot(slot).0);
        cx.pop_frame();
        result.map_or(Step::Throw, |_| Step::Call(method))
    };
    let Ok(frame) = cx.push_method_frame(method) else { return Step::Throw };
    (0..usize::from(method.argument_slots)).for_each(|slot| frame.set_slot(slot, cx.arguments()[slot]));
    match cx.then(call_again, Saved::NOTHING) {
        Ok(()) => safepoint::poll(cx),
        Err(Thrown) => call_again(cx, Saved::NOTHING, Err(Thrown)),
    }
}

/// Starts a method that has no compiled code.
#[inline]
fn invoke(cx: &mut Context, method: &'static Method) -> Step {
    if cx.faulted.is_some()
        && let Some(step) = truncated::report(cx)
    {
        return step;
    }
    let count = usize::from(method.argument_slots);
    match method.body {
        Body::Bytecode if method.count_call() && vm().method_is_hot(cx, method) => return Step::Call(method),
        Body::Bytecode | Body::Native(_) => {}
        Body::Frameless { attempt, .. } => {
            if let Some(step) = attempt(cx) {
                return step;
            }
        }
        Body::Leaf(leaf) => {
            let arguments = cx.arguments().as_ptr();
            // SAFETY: a leaf calls no Java code, so nothing overwrites the arguments while it reads them.
            return Step::Return(leaf(cx, unsafe { std::slice::from_raw_parts(arguments, count) }));
        }
        Body::Linker(linker) => return linker(cx, method),
        Body::Abstract => return throw_abstract(cx, method).into(),
    }
    if cx.stack().used() + method.frame_bytes as usize > cx.continuation().max_bytes() && !may_use_reserve(cx) {
        return cx.throw_stack_overflow().into();
    }
    push_and_start(cx, method)
}

/// Whether a full stack may grow further, to finish a `@ReservedStackAccess` method such as a lock's release.
#[cold]
fn may_use_reserve(cx: &Context) -> bool {
    const RESERVE_BYTES: usize = 16 << 10;
    const DEEPEST: usize = 32;
    cx.stack().used() < cx.continuation().max_bytes() + RESERVE_BYTES
        && cx.activations().take(DEEPEST).any(|it| it.method.hints.contains(Hints::RESERVED_STACK_ACCESS))
}

#[inline]
fn push_and_start(cx: &mut Context, method: &'static Method) -> Step {
    let Ok(frame) = cx.push_method_frame(method) else { return Step::Throw };
    for (index, &argument) in cx.arguments()[..method.argument_slots.into()].iter().enumerate() {
        // SAFETY: a frame has at least as many locals as its method has argument slots. The write is volatile only so
        // that this short loop is not turned into a call of `memcpy`.
        unsafe { frame.slots().add(index).write_volatile(argument) };
    }
    if method.is_synchronized() {
        return invoke_synchronized(cx, frame);
    }
    start(cx, method)
}

#[cold]
fn throw_abstract(cx: &mut Context, method: &Method) -> Thrown {
    let message = crate::class_of(cx.arguments()[0].reference()).describe_unimplemented(method);
    cx.throw(Exception::AbstractMethod, message)
}

fn invoke_synchronized(cx: &mut Context, frame: MethodFrame) -> Step {
    let method = frame.method();
    let object = if method.is_static() { method.class.mirror() } else { frame.slot(0).reference() };
    let locked = |cx: &mut Context, Saved { object, .. }, result: Result<Slot>| {
        let frame = cx.method_frame();
        if result.is_err() {
            cx.pop_frame();
            return Step::Throw;
        }
        frame.set_monitor(object);
        start(cx, frame.method())
    };
    let saved = Saved { object, ..Saved::NOTHING };
    if monitor::try_enter(cx, object) {
        return locked(cx, saved, Ok(Slot::VOID));
    }
    match cx.then(locked, saved) {
        Ok(()) => monitor::enter(cx, object),
        Err(Thrown) => locked(cx, saved, Err(Thrown)),
    }
}

#[inline]
fn start(cx: &mut Context, method: &'static Method) -> Step {
    match method.body {
        Body::Native(native) | Body::Frameless { native, .. } => native(cx),
        _ if cx.is_polled() => safepoint::poll(cx),
        _ => (vm().interpret)(cx, Slot::VOID),
    }
}

#[inline]
fn return_to(cx: &mut Context, frame: MethodFrame, value: Slot) -> Step {
    if frame.method().is_bytecode() {
        return (vm().interpret)(cx, value);
    }
    leave_method(cx, frame).map(|()| value).into()
}

/// Pops the top frame and releases its method's monitor. It does not collect unless it fails.
#[inline]
pub fn leave_method(cx: &mut Context, frame: MethodFrame) -> Result<()> {
    let object = frame.monitor();
    cx.pop_frame();
    if object.is_null() { Ok(()) } else { monitor::exit(cx, object) }
}

/// Pops the resume frame that is on top, and runs the rest of its routine.
#[inline]
pub(super) fn resume_routine(cx: &mut Context, result: Result<Slot>) -> Step {
    let HostFrame::Resume(frame) = cx.top_frame() else { unreachable!("the top frame is not a routine's") };
    // SAFETY: the frame is live.
    let frame = unsafe { frame.read() };
    cx.pop_frame();
    (frame.resume)(cx, Saved { object: frame.object, word: frame.word, count: frame.count }, result)
}
