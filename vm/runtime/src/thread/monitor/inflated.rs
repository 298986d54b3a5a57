//! A monitor's record: a lock with a queue of entrants and a wait set.
//!
//! The lock is not fair: a thread that arrives while it is free takes it. An exit wakes one entrant, and clears
//! `CONTENDED` so that later exits wake no more. That successor sets the bit again when it enters or queues anew.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::thin_lock_of;
use crate::thread::sync::{AtomicU32, Mutex};
use crate::thread::{Place, Queue, Thread};

/// The next exit must wake an entrant. It is only set while there is an owner.
const CONTENDED: u32 = 1;

#[derive(Default)]
struct Queues {
    entrants: Queue,
    wait_set: Queue,
}

#[derive(Default)]
pub(super) struct Lock {
    /// The owner's thin lock and [`CONTENDED`], or 0.
    state: AtomicU32,
    /// How many more times than once the owner has entered.
    depth: AtomicU32,
    queues: Mutex<Queues>,
}

impl Lock {
    pub const STATE_OFFSET: usize = std::mem::offset_of!(Self, state);
    pub const DEPTH_OFFSET: usize = std::mem::offset_of!(Self, depth);

    /// Gives a lock that nobody else sees the state of a thin one.
    pub fn reset(&self, owner: u32, depth: u32) {
        self.state.store(owner, Relaxed);
        self.depth.store(depth, Relaxed);
    }

    /// The owner's thin lock, or 0.
    #[inline]
    pub fn owner(&self) -> u32 {
        self.state.load(Relaxed) & !CONTENDED
    }

    pub fn is_idle(&self) -> bool {
        let queues = self.queues.lock();
        self.owner() == 0 && queues.entrants.is_empty() && queues.wait_set.is_empty()
    }

    #[inline]
    pub fn try_enter(&self, me: u32) -> bool {
        match self.owner() {
            0 => self.state.compare_exchange(0, me, Acquire, Relaxed).is_ok(),
            owner if owner == me => {
                self.set_depth(self.depth.load(Relaxed) + 1);
                true
            }
            _ => false,
        }
    }

    /// Returns whether `thread`, which is not the owner, has entered. If not, it is among the entrants.
    ///
    /// One that has been there before does not go to the back.
    pub fn enter_or_queue(&self, thread: &Thread, has_queued: bool) -> bool {
        let entrants = &mut self.queues.lock().entrants;
        if thread.place() == Place::Entering {
            return false;
        }
        let mine = thin_lock_of(thread) | if entrants.is_empty() { 0 } else { CONTENDED };
        let change = |state| Some(if state == 0 { mine } else { state | CONTENDED });
        if self.state.fetch_update(AcqRel, Relaxed, change) == Ok(0) {
            return true;
        }
        if has_queued {
            entrants.push_front(thread, Place::Entering)
        } else {
            entrants.push_back(thread, Place::Entering)
        }
        false
    }

    /// For the owner. Returns a thread that the caller must wake.
    #[inline]
    pub fn exit(&self) -> Option<&'static Thread> {
        match self.depth.load(Relaxed) {
            0 if self.state.swap(0, Release) & CONTENDED != 0 => self.queues.lock().entrants.pop_front(),
            0 => None,
            depth => {
                self.set_depth(depth - 1);
                None
            }
        }
    }

    /// For the owner: joins the wait set and lets go. Returns its depth, and a thread that the caller must wake.
    pub fn begin_wait(&self, thread: &Thread) -> (u32, Option<&'static Thread>) {
        let mut queues = self.queues.lock();
        queues.wait_set.push_back(thread, Place::Waiting);
        let depth = self.depth.load(Relaxed);
        self.set_depth(0);
        let is_contended = self.state.swap(0, Release) & CONTENDED != 0;
        (depth, if is_contended { queues.entrants.pop_front() } else { None })
    }

    /// Takes `thread` out of the wait set. Returns false if a notification has already done so.
    pub fn give_up_waiting(&self, thread: &Thread) -> bool {
        let mut queues = self.queues.lock();
        let is_waiting = thread.place() == Place::Waiting;
        if is_waiting {
            queues.wait_set.remove(thread);
        }
        is_waiting
    }

    /// For the owner: moves waiters to the entrants. None is woken until it has a chance to enter.
    pub fn notify(&self, all: bool) {
        let Queues { entrants, wait_set } = &mut *self.queues.lock();
        if wait_set.is_empty() {
            return;
        }
        while let Some(waiter) = wait_set.pop_front() {
            entrants.push_back(waiter, Place::Entering);
            if !all {
                break;
            }
        }
        // Nobody else changes the state now: this thread owns the lock and holds the queues.
        self.state.store(self.state.load(Relaxed) | CONTENDED, Relaxed);
    }

    /// For the owner.
    #[inline]
    pub fn set_depth(&self, depth: u32) {
        self.depth.store(depth, Relaxed);
    }
}
