//! How a lane is taken from a carrier that is stuck in a task.
//!
//! A carrier steps out of its lane to run a task, and steps in again to schedule. The watchdog can take the lane only
//! while the carrier is out. Each side writes its own word and then reads the other's, as in Dekker's algorithm, but
//! the watchdog pays for both fences: stepping in and out is two plain stores and a load.

use crate::sync::{AcqRel, Acquire, AtomicBool, AtomicU32, Relaxed, Release, heavy_fence, light_fence};

const UNCLAIMED: u32 = 0;
const CLAIMED: u32 = 1;
const TAKEN: u32 = 2;

/// One carrier's hold on its lane. It begins with the carrier stepped in.
#[derive(Default)]
pub(crate) struct Tenure {
    out: AtomicBool,
    claim: AtomicU32,
}

impl Tenure {
    /// Starts the hold on another lane. No call of [`Tenure::seize`] may be under way.
    pub(crate) fn renew(&self) {
        self.out.store(false, Relaxed);
        self.claim.store(UNCLAIMED, Relaxed);
    }

    #[inline]
    pub(crate) fn step_out(&self) {
        // Publishes the lane's state to the load in `seize`.
        self.out.store(true, Release);
    }

    /// Returns whether the lane is still the carrier's. If so, it stays so until [`Tenure::step_out`].
    #[inline]
    pub(crate) fn step_in(&self) -> bool {
        self.out.store(false, Relaxed);
        light_fence();
        self.claim.load(Relaxed) == UNCLAIMED || self.contest()
    }

    #[cold]
    fn contest(&self) -> bool {
        self.claim.compare_exchange(CLAIMED, UNCLAIMED, AcqRel, Acquire) != Err(TAKEN)
    }

    pub(crate) fn is_out(&self) -> bool {
        self.out.load(Relaxed)
    }

    /// Tries to take the lane. One thread alone calls this, and never again after it succeeds.
    pub(crate) fn seize(&self) -> bool {
        self.claim.swap(CLAIMED, AcqRel);
        heavy_fence();
        let verdict = if self.out.load(Acquire) { TAKEN } else { UNCLAIMED };
        self.claim.compare_exchange(CLAIMED, verdict, AcqRel, Acquire).is_ok() && verdict == TAKEN
    }
}
