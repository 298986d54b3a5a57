//! The search for an exception's handler.

use weft_classfile::Bci;
use weft_continuations::Top;

use super::driver;
use super::frame::{self, HostFrame, Pending};
use super::walker::{FrameKind, Frames};
use crate::{Context, Method, Step, Thrown, resolve};

pub(super) enum Unwound {
    /// A compiled frame wants to see the exception, which is still in the context.
    Landing(Top, *const u8),
    Next(Step),
    /// The exception has reached an entry frame, which is now popped.
    Uncaught,
}

/// Pops frames until one takes the context's exception.
pub(super) fn unwind(cx: &mut Context) -> Unwound {
    loop {
        if cx.stack().fp().is_null() {
            return Unwound::Uncaught;
        }
        match cx.top_frame() {
            HostFrame::Entry => {
                cx.pop_frame();
                return Unwound::Uncaught;
            }
            HostFrame::Resume(_) => return Unwound::Next(driver::resume_routine(cx, Err(Thrown))),
            HostFrame::Method(frame) => {
                if let Some(bci) = frame.bci() {
                    frame.set_position(bci, 0, Pending::RETRY);
                    if let Some(handler) = find_handler(cx, frame.method(), bci) {
                        cx.method_frame().set_position(handler, 0, Pending { advance: 0, result_slots: 1 });
                        return Unwound::Next(Step::Return(cx.take_exception().into()));
                    }
                }
                // A failure to release the monitor replaces the exception.
                let _ = driver::leave_method(cx, cx.method_frame());
            }
            HostFrame::Exit | HostFrame::Preserving => {
                if let Some(landing) = unwind_compiled(cx) {
                    return landing;
                }
            }
        }
    }
}

/// Passes the exit frame on top and the compiled frames beneath it. With no landing pad among them, it pops them.
fn unwind_compiled(cx: &mut Context) -> Option<Unwound> {
    let mut passed = cx.stack().fp();
    for frame in Frames::of(cx.stack()).skip(1) {
        let FrameKind::Compiled(compiled, site) = frame.kind else { break };
        if site.landing_offset != 0 {
            let top = Top { sp: frame.fp.wrapping_byte_sub(site.frame_bytes as usize), fp: frame.fp };
            return Some(Unwound::Landing(top, (compiled.code.start + site.landing_offset as usize) as *const u8));
        }
        passed = frame.fp;
    }
    // SAFETY: `passed` is a live frame's, and its caller is a frame that Rust made.
    unsafe { cx.set_top(frame::beneath(passed)) };
    None
}

/// The handler in `method` for the context's exception at `bci`. It may load catch types.
fn find_handler(cx: &mut Context, method: &'static Method, mut bci: Bci) -> Option<Bci> {
    let handlers = method.code().exception_table();
    // A catch type that fails to load throws from its handler. The bound ends a cycle of such handlers.
    'search: for _ in 0..=handlers.len() {
        for handler in handlers.clone() {
            if !handler.covers(bci) {
                continue;
            }
            let Some(catch_type) = handler.catch_type else { return Some(handler.handler) };
            let mark = cx.locals.mark();
            let exception = cx.catch();
            let caught = resolve::class(cx, method.class, catch_type);
            let exception = exception.get();
            cx.locals.release(mark);
            let Ok(caught) = caught else {
                bci = handler.handler;
                continue 'search;
            };
            let Thrown = cx.throw_object(exception);
            if crate::class_of(exception).is_subtype_of(caught) {
                return Some(handler.handler);
            }
        }
        break;
    }
    None
}
