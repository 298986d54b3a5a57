//! The run queues, and the rule that no work waits while every lane sleeps.
//!
//! Whoever adds work from outside the lanes fences and then looks for a searcher. A lane that stops searching fences
//! and then looks for work. So one of the two sees the other. A lane that adds to its own queue skips the fence: it
//! will run the task itself if nobody else does, and the watchdog makes up for a missed chance to share it.

use std::ptr;

use crossbeam_deque::Steal;
use crossbeam_utils::CachePadded;

use crate::Header;
use crate::idle::Idle;
use crate::lane::LaneId;
use crate::sync::{Acquire, AtomicPtr, Injector, Relaxed, Release, SeqCst, Stealer, Worker, fence};

pub(crate) type TaskRef = &'static Header;

/// The most tasks that a lane takes from another queue at once.
const BATCH: usize = 128;

fn settle<T>(attempt: impl Fn() -> Steal<T>) -> Option<T> {
    std::iter::repeat_with(attempt).find(|steal| !steal.is_retry()).and_then(Steal::success)
}

/// The task that a lane runs next. Its holder fills it, and any lane may empty it.
#[derive(Default)]
pub(crate) struct RunNext(AtomicPtr<Header>);

impl RunNext {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.load(Relaxed).is_null()
    }

    /// Fails if the slot is full.
    #[inline]
    pub(crate) fn offer(&self, task: TaskRef) -> bool {
        let is_empty = self.is_empty();
        if is_empty {
            self.0.store(ptr::from_ref(task).cast_mut(), Release);
        }
        is_empty
    }

    #[inline]
    pub(crate) fn take(&self) -> Option<TaskRef> {
        if self.is_empty() {
            return None;
        }
        // SAFETY: the slot holds null or a `TaskRef`.
        unsafe { self.0.swap(ptr::null_mut(), Acquire).as_ref() }
    }
}

/// The owner's end of a lane's queue.
pub(crate) type OwnQueue = Worker<TaskRef>;

pub(crate) struct Queues {
    pub(crate) idle: CachePadded<Idle>,
    /// Tasks that were made runnable off the lanes.
    outside: Injector<TaskRef>,
    /// Tasks that used up their time slice.
    preempted: Injector<TaskRef>,
    lanes: boxcar::Vec<Stealer<TaskRef>>,
}

impl Queues {
    pub(crate) fn new(lanes: usize) -> (Self, Vec<OwnQueue>) {
        let own: Vec<_> = (0..lanes).map(|_| Worker::new_fifo()).collect();
        let queues = Self {
            idle: CachePadded::new(Idle::new(lanes)),
            outside: Injector::new(),
            preempted: Injector::new(),
            lanes: own.iter().map(Worker::stealer).collect(),
        };
        (queues, own)
    }

    /// Lets the other lanes steal from a new one, whose id is the next.
    pub(crate) fn add_lane(&self, queue: Stealer<TaskRef>) {
        self.lanes.push(queue);
    }

    /// Queues a task from off the lanes. Returns a lane that the caller must rouse.
    #[must_use]
    pub(crate) fn inject(&self, task: TaskRef) -> Option<LaneId> {
        self.outside.push(task);
        self.announce()
    }

    /// Like [`Queues::inject`], for a task that used up its time slice.
    #[must_use]
    pub(crate) fn inject_preempted(&self, task: TaskRef) -> Option<LaneId> {
        self.preempted.push(task);
        self.announce()
    }

    fn announce(&self) -> Option<LaneId> {
        fence(SeqCst);
        self.idle.choose_searcher()
    }

    /// Says that a searcher has found work. Returns a lane that the caller must rouse to search in its place.
    #[must_use]
    pub(crate) fn end_search(&self) -> Option<LaneId> {
        if self.idle.end_search() { self.look_again() } else { None }
    }

    /// Says that `lane` has found no work. Returns a lane that the caller must rouse, which may be `lane` itself.
    #[must_use]
    pub(crate) fn fall_asleep(&self, lane: LaneId, searching: bool) -> Option<LaneId> {
        self.idle.fall_asleep(lane, searching);
        self.look_again()
    }

    fn look_again(&self) -> Option<LaneId> {
        fence(SeqCst);
        if self.idle.needs_searcher() && self.has_work() { self.idle.choose_searcher() } else { None }
    }

    pub(crate) fn has_work(&self) -> bool {
        self.has_shared_work() || self.lanes.iter().any(|(_, lane)| !lane.is_empty())
    }

    /// Whether there is work that belongs to no lane.
    pub(crate) fn has_shared_work(&self) -> bool {
        !self.outside.is_empty() || !self.preempted.is_empty()
    }

    pub(crate) fn shared_depth(&self) -> usize {
        self.outside.len() + self.preempted.len()
    }

    pub(crate) fn depth_of(&self, lane: LaneId) -> usize {
        self.lanes[lane.index()].len()
    }

    pub(crate) fn has_work_on(&self, lane: LaneId) -> bool {
        !self.lanes[lane.index()].is_empty()
    }

    /// Moves a batch of the tasks from outside to `own`, and returns whether there were any.
    pub(crate) fn take_injected(&self, own: &OwnQueue) -> bool {
        !self.outside.is_empty() && settle(|| self.outside.steal_batch_with_limit(own, BATCH)).is_some()
    }

    pub(crate) fn take_preempted(&self) -> Option<TaskRef> {
        if self.preempted.is_empty() { None } else { settle(|| self.preempted.steal()) }
    }

    /// Moves up to half of `victim`'s tasks to `own`, and returns whether there were any.
    pub(crate) fn steal(&self, victim: LaneId, own: &OwnQueue) -> bool {
        self.has_work_on(victim) && settle(|| self.lanes[victim.index()].steal_batch_with_limit(own, BATCH)).is_some()
    }
}
