//! A task's state machine.
//!
//! ```text
//!               begin_wait                       wake, or unpark if parked
//!    active ─────────────────────► waiting ───────────────────────────────────► active
//!     │  ▲
//!     │  │ begin_wait fails
//! wake▼  │
//!    notified
//! ```
//!
//! An active task is running or runnable. The word does not tell those apart, so a yield or a mount never writes it.
//! A park with no deadline is ended only by an unpark, whose permit it uses up, so the task has nothing to check.
//! Whoever ends a wait owns the task, and must queue it. Every change is a read-modify-write that acquires and
//! releases, so a task that resumes sees all that its wakers did before they woke it.

use weft_metrics::Stamp;

use crate::sync::{AcqRel, Acquire, AtomicU32, AtomicU64, Relaxed, futex_wait, futex_wake};
use crate::timers::TimerLinks;
use crate::{Cause, Wait};

const CAUSE_BITS: u32 = 3;
/// The cause of the current wait.
const CAUSE: u32 = (1 << CAUSE_BITS) - 1;
const WAITING: u32 = 1 << 3;
const TIMED: u32 = 1 << 4;
/// The task waits on this word as a futex, and is not to be queued.
const IN_PLACE: u32 = 1 << 5;
/// A wake-up came while the task was active.
const NOTIFIED: u32 = 1 << 6;
const PERMIT: u32 = 1 << 7;

#[inline]
fn is_parked(state: u32) -> bool {
    state & (WAITING | CAUSE) == WAITING | Cause::Park as u32
}

#[inline]
fn is_parked_untimed(state: u32) -> bool {
    is_parked(state) && state & TIMED == 0
}

#[inline]
fn cause_in(bits: u32) -> Cause {
    Cause::ALL[(bits & CAUSE) as usize]
}

/// The scheduler's part of a task's record: 40 bytes.
#[derive(Default)]
#[repr(C)]
pub struct Header {
    state: AtomicU32,
    /// One more than the lane whose wheel holds the task, or zero.
    pub(crate) timer_lane: AtomicU32,
    /// When the task became runnable, if that was timed, above the cause.
    ready: AtomicU64,
    pub(crate) timer: TimerLinks,
}

/// The wait that a task is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waiting {
    pub cause: Cause,
    pub timed: bool,
}

impl Header {
    pub fn new() -> Self {
        Self::default()
    }

    /// Drops the permit and any wake-up left by an ended task, before its record is reused.
    #[inline]
    pub fn reset(&self) {
        self.state.store(0, Relaxed);
    }

    /// The wait that the task is in, or `None` if it is running or runnable.
    pub fn waiting(&self) -> Option<Waiting> {
        let state = self.state.load(Acquire);
        (state & WAITING != 0).then(|| Waiting { cause: cause_in(state), timed: state & TIMED != 0 })
    }

    /// Uses up the permit that `unpark` gives, and returns whether there was one. Only the task itself calls this.
    #[inline]
    pub fn take_permit(&self) -> bool {
        let available = self.state.load(Relaxed) & PERMIT != 0;
        if available {
            self.state.fetch_and(!PERMIT, AcqRel);
        }
        available
    }

    /// Waits by blocking the calling OS thread, as a task does that is not on a carrier.
    pub fn block(&self, wait: Wait) {
        if self.enter_wait(wait, IN_PLACE) {
            self.sleep_in_place(wait);
        }
    }

    /// Like [`Header::block`], but calls `prepare` if the thread is really going to sleep, and keeps its result so long.
    pub(crate) fn block_after<T>(&self, wait: Wait, prepare: impl FnOnce() -> T) -> bool {
        let sleeps = self.enter_wait(wait, IN_PLACE);
        if sleeps {
            let _prepared = prepare();
            self.sleep_in_place(wait);
        }
        sleeps
    }

    fn sleep_in_place(&self, wait: Wait) {
        loop {
            let state = self.state.load(Acquire);
            if state & WAITING == 0 {
                return;
            }
            if !futex_wait(&self.state, state, wait.timeout()) {
                self.state.fetch_and(PERMIT, AcqRel);
                return;
            }
        }
    }

    /// Gives the task up to whoever wakes it. Returns false, and keeps it, if that has already happened.
    #[inline]
    pub(crate) fn begin_wait(&self, wait: Wait) -> bool {
        self.enter_wait(wait, 0)
    }

    #[inline]
    fn enter_wait(&self, wait: Wait, place: u32) -> bool {
        let waiting = WAITING | place | wait.cause as u32 | if wait.timeout().is_some() { TIMED } else { 0 };
        let (enders, kept) = match wait.cause {
            Cause::Park if wait.timeout().is_none() => (PERMIT, 0),
            Cause::Park => (NOTIFIED | PERMIT, PERMIT),
            _ => (NOTIFIED, PERMIT),
        };
        let before = self.change(|state| state & kept | if state & enders == 0 { waiting } else { 0 });
        debug_assert_eq!(before & WAITING, 0, "a waiting task was run");
        before & enders == 0
    }

    /// Ends the current wait, or else the next, unless that is a park with no deadline. Returns the wait's cause if the
    /// caller must now queue the task.
    #[inline]
    pub(crate) fn wake(&self) -> Option<Cause> {
        let ends = |state| state & WAITING != 0 && !is_parked_untimed(state);
        let before = self.change(|state| if ends(state) { state & PERMIT } else { state | NOTIFIED });
        if ends(before) { self.release(before) } else { None }
    }

    /// Gives the permit, and ends a wait for it. Returns as [`Header::wake`] does.
    #[inline]
    pub(crate) fn unpark(&self) -> Option<Cause> {
        let before = self.change(|state| match state {
            _ if is_parked_untimed(state) => 0,
            _ if is_parked(state) => PERMIT,
            _ => state | PERMIT,
        });
        if is_parked(before) { self.release(before) } else { None }
    }

    #[inline]
    fn release(&self, ended_wait: u32) -> Option<Cause> {
        if ended_wait & IN_PLACE == 0 {
            return Some(cause_in(ended_wait));
        }
        futex_wake(&self.state);
        None
    }

    /// Returns the state before the change.
    #[inline]
    fn change(&self, next: impl Fn(u32) -> u32) -> u32 {
        let mut state = self.state.load(Relaxed);
        loop {
            match self.state.compare_exchange_weak(state, next(state), AcqRel, Relaxed) {
                Ok(_) => return state,
                Err(found) => state = found,
            }
        }
    }

    /// Called by the task's owner, before it queues the task.
    #[inline]
    pub(crate) fn set_ready(&self, cause: Cause, since: Stamp) {
        self.ready.store(since.to_bits() << CAUSE_BITS | cause as u64, Relaxed);
    }

    #[inline]
    pub(crate) fn ready(&self) -> (Cause, Stamp) {
        let bits = self.ready.load(Relaxed);
        (cause_in(bits as u32), Stamp::from_bits(bits >> CAUSE_BITS))
    }
}

#[cfg(not(test))]
const _: () = assert!(size_of::<Header>() == 40);
