//! Stopping the threads that run Java.
//!
//! An OS thread with a context is *running* while it may touch the heap, and *stopped* otherwise. A pause begins when
//! none is running. A running thread is asked to stop through its stack limit, which both tiers check at method entries
//! and in loops.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use weft_continuations::POLL;
use weft_metrics::jvm::PauseKind;

use super::handshake::{Flag, PAUSED};
use super::inspection::{self, Sighting};
use super::{Suspension, stress};
use crate::memory::truncated;
use crate::{Context, Step};

bitflags::bitflags! {
    /// What a running thread is asked to do at its next poll.
    #[derive(Clone, Copy)]
    pub struct Requests: u8 {
        const PAUSE = 1;
        const PREEMPT = 2;
        const STRESS = 4;
        const FAULT = 8;
    }
}

/// The part of a context that other threads use.
#[derive(Default)]
pub(crate) struct Gate {
    running: Flag,
    requests: AtomicU8,
    /// Whether the mounted virtual thread has refused to be preempted.
    is_pinned: AtomicBool,
}

impl Gate {
    #[inline(always)]
    pub fn set_pinned(&self, is_pinned: bool) {
        self.is_pinned.store(is_pinned, Ordering::Relaxed);
    }

    #[inline(always)]
    pub fn has_requests(&self) -> bool {
        self.requests.load(Ordering::Relaxed) != 0
    }
}

/// A context, as another OS thread may use it.
#[derive(Clone, Copy, PartialEq)]
pub struct RemoteContext(*mut Context);

// SAFETY: outside a pause only the atomics are touched.
unsafe impl Send for RemoteContext {}

impl RemoteContext {
    /// # Safety
    /// The result is not used after the context is detached.
    pub unsafe fn new(cx: &mut Context) -> Self {
        Self(cx)
    }

    fn gate(&self) -> &Gate {
        // SAFETY: the context is attached.
        unsafe { &(*self.0).gate }
    }

    /// The thread may miss it, so a request that matters is repeated.
    pub fn request(&self, requests: Requests) {
        self.gate().requests.fetch_or(requests.bits(), Ordering::SeqCst);
        // SAFETY: the context is attached.
        unsafe { &(*self.0).port.stack_limit }.store(POLL, Ordering::SeqCst);
    }

    pub fn is_pinned(&self) -> bool {
        self.gate().is_pinned.load(Ordering::Relaxed)
    }

    pub fn is_running(&self) -> bool {
        self.gate().running.is_raised()
    }
}

/// Its lock also guards the changes of [`PAUSED`].
static CONTEXTS: Mutex<Vec<RemoteContext>> = Mutex::new(Vec::new());
/// The threads that wait for a pause to end, or have been told that it has and are yet to run.
static SITTING_OUT: AtomicUsize = AtomicUsize::new(0);
static THREAD_STOPPED: Condvar = Condvar::new();
static PAUSE_ENDED: Condvar = Condvar::new();

/// How long a thread may take to notice a request before it is repeated.
const PATIENCE: Duration = Duration::from_micros(200);

/// Adds a new context, and makes it running.
pub(crate) fn register(cx: &mut Context) {
    let mut contexts = CONTEXTS.lock();
    PAUSE_ENDED.wait_while(&mut contexts, |_| is_paused());
    cx.gate.running.raise();
    contexts.push(RemoteContext(cx));
}

/// Removes a running context, and calls `destroy` before any pause can begin.
pub(crate) fn unregister(cx: *mut Context, destroy: impl FnOnce()) {
    let mut contexts = CONTEXTS.lock();
    contexts.retain(|other| other.0 != cx);
    destroy();
    THREAD_STOPPED.notify_one();
}

pub fn is_paused() -> bool {
    PAUSED.is_raised()
}

/// Runs a short `body`, during which no object moves, and stops no thread. `None` if a pause outlasts `patience`.
pub fn between_pauses<R>(patience: Duration, body: impl FnOnce() -> R) -> Option<R> {
    let mut contexts = CONTEXTS.lock();
    PAUSE_ENDED.wait_while_for(&mut contexts, |_| is_paused(), patience);
    (!is_paused()).then(body)
}

/// Makes a request of every running thread.
pub(crate) fn request_all(requests: Requests) {
    CONTEXTS.lock().iter().filter(|cx| cx.is_running()).for_each(|cx| cx.request(requests));
}

/// Waits for any other pause to end, and begins one. The caller is not running. Returns when the pause began.
pub(crate) fn stop_the_world() -> Instant {
    let mut contexts = CONTEXTS.lock();
    PAUSE_ENDED.wait_while(&mut contexts, |_| is_paused());
    begin_pause(&mut contexts, Duration::MAX).0
}

/// As [`stop_the_world`], but it waits no longer than `for_turn` for another pause, and `for_threads` for threads to
/// stop. Those that have not are left running. `note` hears of every OS thread.
pub(super) fn try_stop_the_world(
    for_turn: Duration,
    for_threads: Duration,
    mut note: impl FnMut(Sighting<'_>),
) -> Option<Instant> {
    let_others_run();
    let mut contexts = CONTEXTS.lock();
    PAUSE_ENDED.wait_while_for(&mut contexts, |_| is_paused(), for_turn);
    if is_paused() {
        return None;
    }
    let (began, running) = begin_pause(&mut contexts, for_threads);
    for cx in contexts.iter() {
        // SAFETY: the context is attached. A stopped one stays as it is, and a carrier's field is set once, at its start.
        note(unsafe {
            match running.contains(cx) {
                true => Sighting::Running { is_carrier: !(*cx.0).os_thread.carrier.is_null() },
                false => Sighting::Stopped(&*cx.0),
            }
        });
    }
    Some(began)
}

/// Returns when the pause began, and the threads that were still running after `limit`.
fn begin_pause(contexts: &mut MutexGuard<Vec<RemoteContext>>, limit: Duration) -> (Instant, Vec<RemoteContext>) {
    let began = Instant::now();
    PAUSED.raise();
    loop {
        let running: Vec<_> = contexts.iter().copied().filter(RemoteContext::is_running).collect();
        if running.is_empty() || began.elapsed() >= limit {
            inspection::record_time_to_safepoint(began.elapsed());
            return (began, running);
        }
        running.iter().for_each(|cx| cx.request(Requests::PAUSE));
        THREAD_STOPPED.wait_for(contexts, PATIENCE);
    }
}

/// A thread that takes one pause after another must not keep the others from ever running.
fn let_others_run() {
    while SITTING_OUT.load(Ordering::Relaxed) > 0 && !is_paused() {
        std::thread::sleep(PATIENCE);
    }
}

pub(crate) fn resume_the_world() {
    let _contexts = CONTEXTS.lock();
    PAUSED.lower();
    PAUSE_ENDED.notify_all();
}

/// # Safety
/// The caller began the pause that is in force, or works for the thread that did.
pub unsafe fn for_each_context(mut visit: impl FnMut(&mut Context)) {
    let contexts = CONTEXTS.lock().clone();
    // SAFETY: no thread touches its own context, or detaches it, in a pause.
    contexts.into_iter().for_each(|cx| visit(unsafe { &mut *cx.0 }));
}

impl Context {
    /// Whether the thread may touch the heap.
    pub fn is_running(&self) -> bool {
        self.gate.running.is_raised()
    }

    /// Counts the thread as stopped. Until [`Context::resume_running`] it touches no object, handle or stack.
    #[inline]
    pub fn stop_running(&mut self) {
        self.gate.running.lower();
        if PAUSED.is_raised() {
            let _contexts = CONTEXTS.lock();
            THREAD_STOPPED.notify_one();
        }
    }

    /// Waits for any pause to end.
    #[inline]
    pub fn resume_running(&mut self) {
        self.gate.running.raise();
        if is_paused() {
            self.sit_out_pause();
        }
    }

    #[cold]
    fn sit_out_pause(&mut self) {
        let mut contexts = CONTEXTS.lock();
        self.gate.running.lower();
        THREAD_STOPPED.notify_one();
        SITTING_OUT.fetch_add(1, Ordering::Relaxed);
        PAUSE_ENDED.wait_while(&mut contexts, |_| is_paused());
        SITTING_OUT.fetch_sub(1, Ordering::Relaxed);
        self.gate.running.raise();
    }

    /// Runs `body`, which may block and must not touch the heap, as a stopped thread. It is a safepoint.
    #[inline]
    pub fn stopped<R>(&mut self, body: impl FnOnce() -> R) -> R {
        self.stop_running();
        let result = body();
        self.resume_running();
        result
    }

    /// Runs `body` while every other thread is stopped. It may read objects and stacks, and must not allocate. This is
    /// a safepoint.
    pub fn with_world_stopped<R>(&mut self, body: impl FnOnce(&mut Context) -> R) -> R {
        self.stop_running();
        let_others_run();
        let began = stop_the_world();
        self.gate.running.raise();
        let result = body(self);
        resume_the_world();
        inspection::record(PauseKind::Inspection, began.elapsed());
        result
    }

    /// Lets a pause happen, if one is wanted. It is for Rust code that runs for long, and never moves the stack.
    #[inline]
    pub fn allow_pause(&mut self) {
        if PAUSED.is_raised() {
            self.sit_out_pause();
        }
    }
}

/// Does what the thread has been asked to. The top frame is ready to go on when it is handed nothing.
#[cold]
pub fn poll(cx: &mut Context) -> Step {
    let requests = Requests::from_bits_retain(cx.gate.requests.swap(0, Ordering::SeqCst));
    cx.reset_stack_limit();
    cx.allow_pause();
    if cx.faulted.is_some() {
        return truncated::report(cx).unwrap_or(Step::CONTINUE);
    }
    let is_stressed = requests.contains(Requests::STRESS) && stress::at_poll(cx);
    // Closing a shared arena waits only for threads that are mounted.
    let is_preempted = (is_stressed || requests.contains(Requests::PREEMPT)) && !cx.is_in_scoped_access();
    if is_preempted { cx.suspend(Suspension::Preempt) } else { Step::CONTINUE }
}
