//! How many lanes run tasks.
//!
//! A lane beyond the parallelism, or the governor's limit, *stands by*. It runs no task, and `Idle` counts it as busy, so
//! nobody rouses it for one. It still drives the timers and sockets that it has, and passes their tasks on.
//!
//! While the parallelism is above the number of lanes, the watchdog adds one whenever tasks wait. None is ever removed.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::lane::{Holder, Lane, LaneId};
use crate::queues::OwnQueue;
use crate::search::Blocking;
use crate::{Scheduler, Time};

impl Scheduler {
    /// How many tasks may run at once.
    pub fn parallelism(&self) -> usize {
        self.parallelism.load(Relaxed)
    }

    /// No more tasks run than [`Config::max_carriers`](crate::Config::max_carriers) allows. A task that is running goes on
    /// until it stops or is preempted.
    pub fn set_parallelism(&self, parallelism: NonZeroUsize) {
        self.parallelism.store(parallelism.get(), Relaxed);
        self.alert_lanes();
    }

    /// For the watchdog alone, when tasks wait.
    pub(crate) fn add_lane_if_wanted(&self) {
        let id = LaneId(self.lane_count() as u32);
        if id.index() >= self.lanes_in_use() || self.queues.idle.has_free_lane() {
            return;
        }
        let mut roster = self.crew.lock();
        if !roster.vacant.is_empty() || id.index() >= self.config.max_carriers {
            return;
        }
        let queue = OwnQueue::new_fifo();
        let stealer = queue.stealer();
        // With no descriptors to spare, the tasks share the lanes that there are.
        let Ok(lane) = Lane::new(id, queue) else { return };
        roster.add_lane();
        self.queues.add_lane(stealer);
        self.lanes.push(Box::new(lane));
        self.queues.idle.add_lane(id);
    }

    pub(crate) fn limit_lanes(&self, limit: Option<usize>) {
        let limit = limit.unwrap_or(usize::MAX);
        if self.lane_limit.load(Relaxed) != limit {
            self.lane_limit.store(limit, Relaxed);
            self.alert_lanes();
        }
    }

    pub(crate) fn lanes_in_use(&self) -> usize {
        self.parallelism().min(self.lane_limit.load(Relaxed))
    }

    fn alert_lanes(&self) {
        for lane in self.lanes() {
            lane.front.chores_due.store(true, Relaxed);
            lane.poller.wake();
        }
    }

    /// The lanes that sleep, whether for want of work or on standby.
    pub(crate) fn lanes_at_rest(&self) -> usize {
        self.queues.idle.sleeping() + self.standing_by.load(Relaxed)
    }
}

impl Holder<'_> {
    pub(crate) fn is_surplus(&self) -> bool {
        self.lane.id.index() >= self.scheduler.lanes_in_use()
    }

    /// Leaves the lane with no task.
    #[cold]
    pub(crate) fn give_tasks_away(&mut self) {
        self.release_hidden();
        while let Some(task) = self.lane.front.run_next.take().or_else(|| self.own.queue.pop()) {
            self.scheduler.rouse(self.scheduler.queues.inject(task));
        }
    }

    /// Returns when the lane is wanted again. It is neither asleep nor searching.
    #[cold]
    pub(crate) fn stand_by(&mut self, blocking: Blocking) {
        let (scheduler, lane) = (self.scheduler, self.lane);
        self.give_tasks_away();
        scheduler.standing_by.fetch_add(1, Relaxed);
        // The watchdog may take a wake-up out of the poller, so the reason to sleep is read under its lock.
        let mut driver = lane.poller.drive();
        while self.is_surplus() {
            blocking(&mut || driver.sleep(lane.timers.next_due()));
            let now = Time::now();
            lane.timers.expire(now, |task, due| scheduler.wake_for_event(task, due));
            for event in driver.events() {
                scheduler.sockets.deliver(&event, |task| scheduler.wake_for_event(task, now));
            }
        }
        scheduler.standing_by.fetch_sub(1, Relaxed);
        scheduler.rouse_watchdog();
    }
}
