//! A lane, and how its holder schedules while there is work at hand.

use std::cell::UnsafeCell;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use weft_metrics::{Counter, Recorder, Sampler, Stamp, Stopwatch};

use crate::brood::Brood;
use crate::lookahead::{LONG_QUEUE, Lookahead};
use crate::poller::Poller;
use crate::queues::{OwnQueue, RunNext, TaskRef};
use crate::search::{SHORT_TASK_NANOS, Search};
use crate::timers::Timers;
use crate::{Cause, Outcome, Scheduler, Time};

/// The most switches between two rounds of chores. A prime, so that chores do not fall in step with a program.
const SWITCHES_PER_CHORES: u64 = 61;
/// How often a busy lane asks the kernel about its sockets.
const POLL_INTERVAL_NANOS: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LaneId(pub(crate) u32);

impl LaneId {
    pub(crate) fn all(lanes: usize) -> impl DoubleEndedIterator<Item = Self> {
        (0..lanes as u32).map(Self)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

pub(crate) struct Lane {
    pub(crate) id: LaneId,
    pub(crate) front: CachePadded<Front>,
    pub(crate) timers: Timers,
    pub(crate) poller: Poller,
    /// Written by the holder.
    pub(crate) recorder: Recorder,
    /// Runs while the lane is not asleep.
    pub(crate) busy: Stopwatch,
    /// A lane gets its first carrier when it is first needed.
    pub(crate) is_opened: AtomicBool,
    private: CachePadded<UnsafeCell<Private>>,
}

// SAFETY: only `private` is not `Sync`, and it is reached through `Lane::hold` alone, by one thread at a time.
unsafe impl Sync for Lane {}

/// The words that a switch touches and that other threads look at.
#[derive(Default)]
pub(crate) struct Front {
    pub(crate) run_next: RunNext,
    /// Tells a lane that moves on from one that stays with a task.
    pub(crate) mounts: Counter,
    /// Set by the watchdog, so that chores are done in time however slowly the lane switches.
    pub(crate) chores_due: AtomicBool,
    /// Whether the lane may have tasks that no other can steal. Cleared by the chores.
    pub(crate) hides_tasks: AtomicBool,
}

/// What only the holder touches.
pub(crate) struct Private {
    pub(crate) queue: OwnQueue,
    pub(crate) lookahead: Lookahead,
    brood: Brood,
    /// When the brood joins the queue at the latest.
    brood_deadline: Time,
    mounts_at_chores: u64,
    mount_sampler: Sampler,
    ready_sampler: Sampler,
    /// The latest unmount, if the switch that it began is being timed.
    pub(crate) unmounted: Stamp,
    last_chores: Time,
    last_poll: Time,
    /// When a preempted task is next let in ahead of the lane's own.
    preempted_turn: Time,
    pub(crate) search: Search,
}

impl Lane {
    pub(crate) fn new(id: LaneId, queue: OwnQueue) -> io::Result<Self> {
        let now = Time::now();
        let private = Private {
            queue,
            lookahead: Lookahead::default(),
            brood: Brood::default(),
            brood_deadline: now,
            mounts_at_chores: 0,
            mount_sampler: Sampler::default(),
            ready_sampler: Sampler::default(),
            unmounted: Stamp::NONE,
            last_chores: now,
            last_poll: now,
            preempted_turn: now,
            search: Search::new(),
        };
        Ok(Self {
            id,
            front: CachePadded::default(),
            timers: Timers::new(id, now),
            poller: Poller::new()?,
            recorder: Recorder::default(),
            busy: Stopwatch::default(),
            is_opened: AtomicBool::new(false),
            private: CachePadded::new(UnsafeCell::new(private)),
        })
    }

    /// # Safety
    ///
    /// The caller holds this lane and is stepped in for as long as it uses the result, and makes no other meanwhile.
    #[inline]
    pub(crate) unsafe fn hold(&'static self, scheduler: &'static Scheduler) -> Holder<'static> {
        // SAFETY: the contract makes this the only reference.
        Holder { scheduler, lane: self, own: unsafe { &mut *self.private.get() } }
    }
}

/// A lane as its holder sees it.
pub(crate) struct Holder<'a> {
    pub(crate) scheduler: &'static Scheduler,
    pub(crate) lane: &'static Lane,
    pub(crate) own: &'a mut Private,
}

impl Holder<'_> {
    /// Queues a task that the running one has started or woken.
    #[inline]
    pub(crate) fn make_ready(&mut self, task: TaskRef, cause: Cause) {
        self.note_ready(task, cause, Time::now);
        let idle = &self.scheduler.queues.idle;
        // New tasks start in order. A woken one goes first, while the data that woke it is in this core's cache.
        let may_go_first = cause != Cause::Start || !self.has_queued() && self.own.brood.is_empty();
        if !may_go_first && self.adopt(task) {
            return;
        }
        if may_go_first && self.lane.front.run_next.offer(task) {
            if idle.needs_searcher() && !idle.has_sentry() {
                self.scheduler.rouse_searcher();
            }
        } else {
            self.own.queue.push(task);
            if idle.needs_searcher() {
                self.scheduler.rouse_searcher();
            }
        }
    }

    #[inline]
    fn has_queued(&self) -> bool {
        !self.own.queue.is_empty() || !self.own.lookahead.is_empty()
    }

    #[inline]
    fn adopt(&mut self, child: TaskRef) -> bool {
        let own = &mut *self.own;
        // Without preemption, a parent that went on computing could hide its children for ever.
        let slice = self.scheduler.config.time_slice.filter(|_| !self.scheduler.queues.idle.has_free_lane());
        let was_empty = own.brood.is_empty();
        let is_adopted = own.brood.adopt(child, slice.is_some(), &own.queue);
        if is_adopted && was_empty {
            own.brood_deadline = own.last_chores + slice.unwrap_or_default();
            self.lane.front.hides_tasks.store(true, Relaxed);
        }
        is_adopted
    }

    /// Wakes a task for an event that happened at `time`, and queues it behind the others.
    pub(crate) fn wake_for_event(&mut self, task: TaskRef, time: Time) {
        if let Some(cause) = task.wake() {
            self.note_ready(task, cause, || time);
            self.own.queue.push(task);
        }
    }

    #[inline]
    fn note_ready(&mut self, task: TaskRef, cause: Cause, when: impl FnOnce() -> Time) {
        self.lane.recorder.wakes[cause as usize].increment();
        task.set_ready(cause, self.own.ready_sampler.stamp(when));
    }

    /// Accounts for a task that is about to run. Returns the stamp that [`Holder::unmount`] takes.
    #[inline]
    pub(crate) fn mount(&mut self, task: TaskRef) -> Stamp {
        self.lane.front.mounts.increment();
        let mounts = self.lane.front.mounts.get();
        self.scheduler.cancel_timer(task);

        if !task.ready().1.is_timed() && !self.own.unmounted.is_timed() && !self.own.mount_sampler.is_due(mounts) {
            return Stamp::NONE;
        }
        self.time_mount(task, mounts)
    }

    #[inline(never)]
    fn time_mount(&mut self, task: TaskRef, mounts: u64) -> Stamp {
        let now = Time::now();
        let (cause, ready) = task.ready();
        if ready.is_timed() {
            self.lane.recorder.latency[cause as usize].record(now.nanos_since(ready.time()), ready.weight());
        }
        let unmounted = std::mem::take(&mut self.own.unmounted);
        if unmounted.is_timed() {
            self.lane.recorder.switch.record(now.nanos_since(unmounted.time()), unmounted.weight());
        }
        let sampler = &mut self.own.mount_sampler;
        if sampler.is_due(mounts) { sampler.stamp_due(mounts, || now) } else { Stamp::NONE }
    }

    #[inline(never)]
    fn time_unmount(&mut self, mounted: Stamp) {
        let now = Time::now();
        self.lane.recorder.run_slice.record(now.nanos_since(mounted.time()), mounted.weight());
        self.own.unmounted = mounted.at(now);
        if now.nanos_since(self.own.last_chores) > POLL_INTERVAL_NANOS {
            self.lane.front.chores_due.store(true, Relaxed);
        }
    }

    /// Disposes of a task that has stopped running.
    #[inline]
    pub(crate) fn unmount(&mut self, task: TaskRef, outcome: Outcome, mounted: Stamp) {
        let recorder = &self.lane.recorder;
        if mounted.is_timed() {
            self.time_unmount(mounted);
        }
        self.own.brood.settle(matches!(outcome, Outcome::Waits(_) | Outcome::Ended), &self.own.queue);
        match outcome {
            Outcome::Ended => {
                recorder.ends.increment();
                if !self.lane.front.run_next.is_empty() {
                    self.defer_joiner();
                }
            }
            Outcome::Yielded => {
                recorder.yields[Cause::Yield as usize].increment();
                let unmounted = self.own.unmounted;
                let now = || if unmounted.is_timed() { unmounted.time() } else { Time::now() };
                task.set_ready(Cause::Yield, self.own.ready_sampler.stamp(now));
                self.own.queue.push(task);
            }
            Outcome::Waits(wait) => {
                if let Some(deadline) = wait.timeout() {
                    self.lane.timers.set(task, deadline);
                }
                if task.begin_wait(wait) {
                    recorder.yields[wait.cause as usize].increment();
                } else {
                    task.set_ready(wait.cause, Stamp::NONE);
                    if !self.lane.front.run_next.offer(task) {
                        self.own.queue.push(task);
                    }
                }
            }
            Outcome::Preempted => self.set_aside(task),
        }
    }

    /// A task that is woken by one that then ends is likely to wait for the next of its siblings. Let those run first.
    fn defer_joiner(&mut self) {
        if self.own.brood.has_siblings() {
            if let Some(task) = self.lane.front.run_next.take() {
                self.own.brood.follow_siblings(task);
            }
        } else if self.own.brood.is_empty() {
            self.end_chain();
        }
    }

    #[cold]
    fn set_aside(&mut self, task: TaskRef) {
        self.lane.recorder.yields[Cause::Preempt as usize].increment();
        let now = Time::now();
        self.own.preempted_turn = now + self.scheduler.config.time_slice.unwrap_or_default();
        self.own.brood.release_all(&self.own.queue);
        self.lane.front.chores_due.store(true, Relaxed);
        task.set_ready(Cause::Preempt, Stamp::exact(now));
        self.scheduler.rouse(self.scheduler.queues.inject_preempted(task));
    }

    /// The task to run next, if the lane has one.
    #[inline]
    pub(crate) fn next_task(&mut self) -> Option<TaskRef> {
        if (self.switches_since_chores() >= SWITCHES_PER_CHORES || self.lane.front.chores_due.load(Relaxed))
            && let Some(preempted) = self.do_chores()
        {
            return Some(preempted);
        }
        self.lane
            .front
            .run_next
            .take()
            .or_else(|| self.own.brood.pop())
            .or_else(|| self.own.lookahead.pop(&self.own.queue))
    }

    #[inline]
    fn switches_since_chores(&self) -> u64 {
        self.lane.front.mounts.get() - self.own.mounts_at_chores
    }

    /// Lets in all that the lane's own tasks could starve. Returns a preempted task whose turn has come.
    #[inline(never)]
    fn do_chores(&mut self) -> Option<TaskRef> {
        let now = Time::now();
        self.lane.front.chores_due.store(false, Relaxed);
        let is_fast = now.nanos_since(self.own.last_chores) < self.switches_since_chores() * SHORT_TASK_NANOS;
        self.note_pace(now);
        if self.is_surplus() {
            self.give_tasks_away();
            return None;
        }
        let takes_short_tasks = self.scheduler.queues.take_injected(&self.own.queue) && is_fast;
        self.expire_timers(now);
        if now.nanos_since(self.own.last_poll) >= POLL_INTERVAL_NANOS {
            self.poll_sockets(now);
        }
        if self.scheduler.queues.idle.has_free_lane() && self.own.queue.len() < LONG_QUEUE && !takes_short_tasks {
            self.release_hidden();
        } else if now >= self.own.brood_deadline {
            self.own.brood.release_all(&self.own.queue);
        }
        self.review_lookahead(takes_short_tasks);
        self.end_chain();
        self.share_surplus();

        if now < self.own.preempted_turn {
            return None;
        }
        let preempted = self.scheduler.queues.take_preempted()?;
        self.own.preempted_turn = now + self.scheduler.config.time_slice.unwrap_or_default();
        Some(preempted)
    }

    /// Moves the tasks that only this lane sees to the queue, where others can steal them.
    pub(crate) fn release_hidden(&mut self) {
        self.own.brood.release_all(&self.own.queue);
        self.own.lookahead.release(&self.own.queue);
        self.lane.front.hides_tasks.store(false, Relaxed);
    }

    /// Short tasks from elsewhere are worth hiding however few they are: none is kept waiting for long.
    pub(crate) fn review_lookahead(&mut self, takes_short_tasks: bool) {
        self.own.lookahead.is_filling =
            (takes_short_tasks || self.own.queue.len() >= LONG_QUEUE) && self.scheduler.config.time_slice.is_some();
        self.lane.front.hides_tasks.store(self.own.lookahead.is_in_use() || !self.own.brood.is_empty(), Relaxed);
    }

    /// Sends a woken task that was to go first to the back of the queue. A new one is older than all in the queue.
    fn end_chain(&mut self) {
        let run_next = &self.lane.front.run_next;
        if self.has_queued()
            && let Some(task) = run_next.take()
            && !(task.ready().0 == Cause::Start && run_next.offer(task))
        {
            self.own.queue.push(task);
        }
    }

    pub(crate) fn note_pace(&mut self, now: Time) {
        (self.own.mounts_at_chores, self.own.last_chores) = (self.lane.front.mounts.get(), now);
        self.own.mount_sampler.check_pace(now);
        self.own.ready_sampler.check_pace(now);
    }

    pub(crate) fn expire_timers(&mut self, now: Time) {
        self.lane.timers.expire(now, |task, due| self.wake_for_event(task, due));
    }

    pub(crate) fn poll_sockets(&mut self, now: Time) {
        self.own.last_poll = now;
        let sockets = &self.scheduler.sockets;
        self.lane.poller.poll(|event| sockets.deliver(&event, |task| self.wake_for_event(task, now)));
    }

    /// Rouses a sleeping lane if this one has more than its next task.
    pub(crate) fn share_surplus(&self) {
        if self.scheduler.queues.idle.needs_searcher() && self.own.queue.len() > 1 {
            self.scheduler.rouse_searcher();
        }
    }
}
