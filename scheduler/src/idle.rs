//! Which lanes sleep, and which search for work.
//!
//! New work rouses a sleeper only if nobody is searching, so a burst of work costs one system call. In return, a lane
//! that stops searching looks at the queues once more: see `Queues`.

use crate::lane::LaneId;
use crate::sync::{AtomicBool, AtomicUsize, Mutex, Relaxed};

pub(crate) struct Idle {
    /// How many there are. No protocol depends on the moment at which that grows.
    lanes: std::sync::atomic::AtomicUsize,
    searching: AtomicUsize,
    /// The length of `sleepers`.
    sleeping: AtomicUsize,
    /// Lanes that leave the work to the others for a while. They count as busy.
    abstaining: AtomicUsize,
    /// Whether a sleeper wakes by itself now and then, to look for tasks that are left in a run-next slot.
    has_sentry: AtomicBool,
    /// The last to fall asleep is the first to be roused: its caches are warm.
    sleepers: Mutex<Vec<LaneId>>,
}

impl Idle {
    /// Every lane begins asleep.
    pub(crate) fn new(lanes: usize) -> Self {
        Self {
            lanes: lanes.into(),
            searching: AtomicUsize::new(0),
            sleeping: AtomicUsize::new(lanes),
            abstaining: AtomicUsize::new(0),
            has_sentry: AtomicBool::new(false),
            sleepers: Mutex::new(LaneId::all(lanes).rev().collect()),
        }
    }

    pub(crate) fn add_lane(&self, lane: LaneId) {
        self.lanes.fetch_add(1, Relaxed);
        self.fall_asleep(lane, false);
    }

    #[inline]
    pub(crate) fn sleeping(&self) -> usize {
        self.sleeping.load(Relaxed)
    }

    #[inline]
    pub(crate) fn has_free_lane(&self) -> bool {
        self.sleeping() > 0 || self.searching.load(Relaxed) > 0
    }

    #[inline]
    pub(crate) fn needs_searcher(&self) -> bool {
        self.sleeping() > 0 && self.searching.load(Relaxed) == 0
    }

    #[inline]
    pub(crate) fn has_sentry(&self) -> bool {
        self.has_sentry.load(Relaxed)
    }

    pub(crate) fn try_become_sentry(&self) -> bool {
        !self.has_sentry() && !self.has_sentry.swap(true, Relaxed)
    }

    pub(crate) fn resign_as_sentry(&self) {
        self.has_sentry.store(false, Relaxed);
    }

    /// Fails unless another lane is left that is awake and does not abstain.
    pub(crate) fn try_abstain(&self) -> bool {
        let one_more = |count: usize| (count + 1 + self.sleeping() < self.lanes.load(Relaxed)).then_some(count + 1);
        self.abstaining.fetch_update(Relaxed, Relaxed, one_more).is_ok()
    }

    pub(crate) fn stop_abstaining(&self) {
        self.abstaining.fetch_sub(1, Relaxed);
    }

    /// Turns a sleeper into a searcher, if one is needed. The caller must rouse it.
    pub(crate) fn choose_searcher(&self) -> Option<LaneId> {
        if !self.needs_searcher() {
            return None;
        }
        let mut sleepers = self.sleepers.lock();
        if self.searching.load(Relaxed) > 0 {
            return None;
        }
        let lane = sleepers.pop()?;
        self.searching.fetch_add(1, Relaxed);
        self.sleeping.store(sleepers.len(), Relaxed);
        Some(lane)
    }

    /// Fails if half of the lanes search already: more would only contend.
    pub(crate) fn try_begin_search(&self) -> bool {
        let allowed = 2 * self.searching.load(Relaxed) < self.lanes.load(Relaxed);
        if allowed {
            self.searching.fetch_add(1, Relaxed);
        }
        allowed
    }

    /// Returns whether the caller was the last searcher.
    pub(crate) fn end_search(&self) -> bool {
        self.searching.fetch_sub(1, Relaxed) == 1
    }

    pub(crate) fn fall_asleep(&self, lane: LaneId, searching: bool) {
        let mut sleepers = self.sleepers.lock();
        sleepers.push(lane);
        self.sleeping.store(sleepers.len(), Relaxed);
        if searching {
            self.end_search();
        }
    }

    pub(crate) fn is_asleep(&self, lane: LaneId) -> bool {
        self.sleepers.lock().contains(&lane)
    }

    /// Returns whether the lane was chosen as a searcher while it slept.
    pub(crate) fn wake_up(&self, lane: LaneId) -> bool {
        let mut sleepers = self.sleepers.lock();
        let Some(position) = sleepers.iter().rposition(|&sleeper| sleeper == lane) else { return true };
        sleepers.remove(position);
        self.sleeping.store(sleepers.len(), Relaxed);
        false
    }
}
