//! Putting a thread on an OS thread, and waking one.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering, fence};

use weft_metrics::Cause;
use weft_scheduler::{Carrier, Time, Wait};

use super::record::FreeThreads;
use super::{Thread, carrier, monitor, scheduler};
use crate::execution::frame::{Resume, Saved};
use crate::memory::known::KnownField;
use crate::{Context, Exception, Result, Step, Thrown, ToRef, vm};

static INTERRUPTED: KnownField<bool> = KnownField::new("java/lang/Thread", "interrupted");

/// Why a thread stops running for a while.
#[derive(Clone, Copy, Default)]
pub enum Suspension {
    #[default]
    Yield,
    Preempt,
    /// Unless it is an untimed park it may end early, so the routine that waits checks its condition again.
    Wait(Wait),
}

impl Suspension {
    /// A wait that [`Context::wake`] ends.
    pub fn until_woken(cause: Cause) -> Self {
        Self::Wait(Wait::untimed(cause))
    }

    /// The same, with a deadline unless that is [`Time::NEVER`].
    #[inline]
    pub fn until(cause: Cause, deadline: Time) -> Self {
        Self::Wait(Wait { cause, deadline })
    }
}

/// This module's part of a context.
pub(crate) struct OsThread {
    /// Null, unless the OS thread is a carrier.
    pub(super) carrier: *const Carrier,
    /// Not zero. Carriers count from 1, and all other OS threads share the highest number.
    pub(super) number: u32,
    guest: Option<&'static Thread>,
    pub(super) hash_state: u32,
    /// Not zero: see [`Context::probe`].
    probe: u32,
    pub(super) free_threads: FreeThreads,
}

impl OsThread {
    pub(crate) fn new() -> Self {
        static SEEDS: AtomicU32 = AtomicU32::new(1);
        let probe = SEEDS.fetch_add(1, Ordering::Relaxed).wrapping_mul(0x9e37_79b9).max(1);
        let (hash_state, free_threads) = (probe, FreeThreads::default());
        Self { carrier: ptr::null(), number: u32::MAX, guest: None, hash_state, probe, free_threads }
    }
}

impl Context {
    /// The room on the stack that a wait takes at most. A routine makes it before it does what it cannot undo.
    pub const WAIT_BYTES: usize = 128;

    /// Makes `thread` the current one.
    #[inline(always)]
    pub fn mount(&mut self, thread: &'static Thread) {
        self.thread = thread;
        self.thread_object = thread.root.object();
        self.thin_lock = monitor::thin_lock_of(thread);
        self.monitors_held = thread.monitors_held.get();
        thread.mounted_on.store(self.os_thread.number, Ordering::Relaxed);
        self.switch_to(thread.innermost.take().unwrap_or(&thread.root));
    }

    /// Saves in the current thread's record what [`Context::mount`] takes from it. Another must be mounted before the
    /// next safepoint.
    #[inline(always)]
    pub(super) fn unmount(&mut self) {
        let thread = self.thread;
        thread.monitors_held.set(self.monitors_held);
        if !ptr::eq(self.continuation, &thread.root) {
            thread.innermost.set(Some(self.continuation));
        }
        thread.mounted_on.store(0, Ordering::Relaxed);
    }

    /// Ends the context of an OS thread that has one thread for life, and frees that thread's record.
    pub fn end(&'static mut self) {
        self.unmount();
        self.thread.root.set_max_bytes(vm().default_stack_bytes());
        self.free_thread(self.thread);
        self.detach();
    }

    /// Ties the current thread to its `java.lang.Thread`.
    pub fn set_thread_object(&mut self, object: impl ToRef) {
        self.thread_object = object.to_ref();
        self.thread.root.set_object(self, object.to_ref());
    }

    /// Lends the current platform thread to a *guest*, a virtual thread with a custom scheduler, or takes it back. The
    /// guest is then `Thread.currentThread()`, and owns the monitors that are entered.
    pub fn set_guest(&mut self, guest: Option<&'static Thread>) {
        let count_of =
            |guest: Option<&'static Thread>| guest.map_or(&self.thread.monitors_held, |it| &it.monitors_held_as_guest);
        count_of(self.os_thread.guest).set(self.monitors_held);
        self.monitors_held = count_of(guest).get();
        self.os_thread.guest = guest;
        self.thread_object = self.waiter().object();
        self.thin_lock = monitor::thin_lock_of(self.waiter());
    }

    #[inline]
    pub fn guest(&self) -> Option<&'static Thread> {
        self.os_thread.guest
    }

    /// The record of `Thread.currentThread()`, which is the one to queue for a monitor, a thread's end or a socket.
    #[inline]
    pub fn waiter(&self) -> &'static Thread {
        self.os_thread.guest.unwrap_or(self.thread)
    }

    /// The carrier, if the current thread is one of weft's virtual threads.
    #[inline(always)]
    pub fn carrier(&self) -> Option<&Carrier> {
        // SAFETY: a carrier outlives the context that it attaches.
        unsafe { self.os_thread.carrier.as_ref() }
    }

    /// What picks this OS thread's cell in a `LongAdder` and its kin. It must not be set to zero.
    #[inline]
    pub fn probe(&mut self) -> &mut u32 {
        &mut self.os_thread.probe
    }

    /// The step that stops the current thread, and later hands nothing to the top frame.
    #[inline]
    pub fn suspend(&mut self, suspension: Suspension) -> Step {
        self.suspension = suspension;
        Step::Suspend
    }

    /// The step that stops the current thread, and later calls `resume`.
    #[inline]
    pub fn suspend_then(&mut self, suspension: Suspension, resume: Resume, saved: Saved) -> Step {
        self.then(resume, saved).map_or(Step::Throw, |()| self.suspend(suspension))
    }

    /// Starts a virtual thread at [`Natives::begin_thread`](crate::Natives::begin_thread). It does not collect.
    #[inline]
    pub fn spawn(&mut self, thread: &'static Thread) {
        match self.carrier() {
            Some(carrier) => carrier.spawn(thread),
            None => scheduler().spawn(thread),
        }
    }

    /// Ends the thread's wait, or else its next one, unless that is an untimed park. It does not collect.
    #[inline]
    pub fn wake(&mut self, thread: &'static Thread) {
        match self.carrier() {
            Some(carrier) => carrier.wake(thread),
            None => scheduler().wake(thread),
        }
    }

    /// Gives the thread its permit, and ends a wait for that. It does not collect.
    #[inline]
    pub fn unpark(&mut self, thread: &'static Thread) {
        if carrier::is_crowded() {
            thread.prefetch();
        }
        match self.carrier() {
            Some(carrier) => carrier.unpark(thread),
            None => scheduler().unpark(thread),
        }
    }

    /// Whether the current thread's interrupt status is set.
    #[inline]
    pub fn is_interrupted(&self) -> bool {
        !self.thread.object().is_null() && INTERRUPTED.get(self.thread.object())
    }

    /// Clears the interrupt status and throws `InterruptedException`, if the status is set.
    #[inline]
    pub fn check_interrupt(&mut self, message: Option<&str>) -> Result<()> {
        if self.is_interrupted() { Err(self.throw_interrupted(message)) } else { Ok(()) }
    }

    #[cold]
    fn throw_interrupted(&mut self, message: Option<&str>) -> Thrown {
        INTERRUPTED.set(self.thread.object(), false);
        INTERRUPTED.set(self.thread_object, false);
        fence(Ordering::SeqCst);
        match message {
            Some(message) => self.throw(Exception::Interrupted, message),
            None => self.throw_bare(Exception::Interrupted),
        }
    }
}
