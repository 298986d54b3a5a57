//! Putting a thread on an OS thread, and waiting.

use weft_metrics::Cause;
use weft_scheduler::Wait;

use super::{Thread, monitor};
use crate::{Context, Step};

/// Why a thread stops running for a while.
#[derive(Clone, Copy, Default)]
pub enum Suspension {
    #[default]
    Yield,
    Preempt,
    /// It may end early, so the routine that waits checks its condition again.
    Wait(Wait),
}

impl Suspension {
    /// A wait that [`Context::wake`] ends.
    pub fn until_woken(cause: Cause) -> Self {
        Self::Wait(Wait { cause, deadline: None })
    }
}

impl Context {
    /// Makes `thread` the current one.
    pub fn mount(&mut self, thread: &'static Thread) {
        self.thread = thread;
        self.thread_object = thread.root.object();
        self.thin_lock = monitor::thin_lock_of(thread);
        self.monitors_held = thread.monitors_held.get();
        self.switch_to(thread.innermost.get().unwrap_or(&thread.root));
    }

    /// Ties the current thread to its `java.lang.Thread`.
    pub fn set_thread_object(&mut self, object: impl crate::ToRef) {
        self.thread_object = object.to_ref();
        self.thread.root.set_object(self, object.to_ref());
    }

    /// The step that stops the current thread, and later hands nothing to the top frame.
    #[inline]
    pub fn suspend(&mut self, suspension: Suspension) -> Step {
        self.suspension = suspension;
        Step::Suspend
    }

    /// Ends the thread's wait, or else its next one.
    pub fn wake(&mut self, _thread: &'static Thread) {
        crate::fatal(format_args!("waking a thread is not supported yet"));
    }
}

/// Carries out the context's suspension without leaving the OS thread.
pub fn suspend_in_place(cx: &mut Context) {
    match cx.suspension {
        Suspension::Yield | Suspension::Preempt => std::thread::yield_now(),
        Suspension::Wait(wait) => {
            let thread = cx.thread();
            cx.stopped(|| thread.header.block(wait));
        }
    }
}
