//! What a lane does when it runs dry: it searches for some microseconds, and then sleeps.
//!
//! A task in a run-next slot is usually about to run, so it is stolen only from a lane that has mounted nothing for a
//! whole round. Nor is a sleeper roused for each one, which would cost a hand-off a system call. Instead, while any
//! lane is switching, one sleeper is the sentry, and looks at the slots several times a millisecond.
//!
//! Moving a task to another core costs both cores some cache misses, which is more than a very short task is worth. A
//! lane that keeps taking such tasks *abstains*: it naps for a while, and meanwhile counts as busy, so nobody rouses it.

use std::time::Duration;

use weft_metrics::Stamp;

use crate::Time;
use crate::lane::{Holder, Lane, LaneId};
use crate::poller::Driver;
use crate::queues::TaskRef;

/// The pause between two looks at other lanes. Each look costs them cache misses, and a pause lets batches build up.
const ROUND: Duration = Duration::from_micros(4);
/// In all, about as long as it takes to sleep and be roused.
const ROUNDS: u32 = 6;
const SENTRY_ROUNDS: u32 = 2;
const SENTRY_NAP: Duration = Duration::from_micros(200);

/// What the tasks that a lane takes from elsewhere must keep it busy for, each, to be worth the move.
pub(crate) const SHORT_TASK_NANOS: u64 = 1_000;
/// How many tasks in a row may fall short of that before the lane abstains.
const USELESS_TASKS_BORNE: usize = 64;
const ABSTENTION: Duration = Duration::from_micros(400);

/// Runs its argument while the carrier counts as blocked.
pub(crate) type Blocking<'a> = &'a mut dyn FnMut(&mut dyn FnMut());

pub(crate) struct Search {
    /// Whether `Idle` counts the lane as asleep. It does until the lane's first carrier arrives.
    is_asleep: bool,
    /// Whether `Idle` counts the lane as searching.
    is_searching: bool,
    is_sentry: bool,
    next_round: Time,
    /// Each lane's count of mounts at the latest look.
    mounts_seen: Vec<u64>,
    others_are_switching: bool,
    first_victim: usize,
    /// When the latest search ended, and how many tasks it took from other queues.
    haul: (Time, usize),
    useless_tasks: usize,
}

impl Search {
    pub(crate) fn new() -> Self {
        Self {
            is_asleep: true,
            is_searching: false,
            is_sentry: false,
            next_round: Time::default(),
            mounts_seen: Vec::new(),
            others_are_switching: false,
            first_victim: 0,
            haul: (Time::default(), 0),
            useless_tasks: 0,
        }
    }
}

impl Holder<'_> {
    /// Finds the first task for a carrier that has just taken the lane.
    pub(crate) fn first_task(&mut self, blocking: Blocking) -> TaskRef {
        self.wake_up();
        self.release_hidden();
        // A lane that has just been opened may count as a searcher, and only a search ends that.
        let at_hand = if self.own.search.is_searching { None } else { self.next_task() };
        at_hand.unwrap_or_else(|| self.find_task(blocking))
    }

    /// Finds a task for a lane that has none, however long that takes.
    #[inline(never)]
    pub(crate) fn find_task(&mut self, blocking: Blocking) -> TaskRef {
        self.own.unmounted = Stamp::NONE;
        self.release_hidden();
        self.abstain_if_useless(blocking);
        let task = loop {
            if self.is_surplus() {
                self.end_search();
                self.stand_by(blocking);
            }
            if let Some(task) = self.search() {
                break task;
            }
            self.sleep(blocking);
        };
        self.review_lookahead(self.own.search.useless_tasks > 0 && self.own.search.haul.1 > 1);
        self.end_search();
        task
    }

    #[inline]
    fn end_search(&mut self) {
        let queues = &self.scheduler.queues;
        if std::mem::take(&mut self.own.search.is_sentry) {
            queues.idle.resign_as_sentry();
        }
        if std::mem::take(&mut self.own.search.is_searching) {
            self.scheduler.rouse(queues.end_search());
        } else if !self.own.queue.is_empty() {
            self.scheduler.rouse_searcher();
        }
    }

    fn abstain_if_useless(&mut self, blocking: Blocking) {
        let search = &mut self.own.search;
        let (since, tasks) = std::mem::take(&mut search.haul);
        if tasks == 0 {
            return;
        }
        let now = Time::now();
        let was_useless = now.nanos_since(since) < tasks as u64 * SHORT_TASK_NANOS;
        search.useless_tasks = if was_useless { search.useless_tasks + tasks } else { 0 };
        let idle = &self.scheduler.queues.idle;
        // One that stands by looks busy, and would not do the work.
        let has_all_lanes = self.scheduler.lanes_in_use() >= self.scheduler.lane_count();
        if search.useless_tasks > USELESS_TASKS_BORNE && has_all_lanes && idle.try_abstain() {
            let mut driver = self.lane.poller.drive();
            let deadline = self.lane.timers.next_due().min(now + ABSTENTION);
            blocking(&mut || driver.sleep(deadline));
            idle.stop_abstaining();
            self.take_events(&driver);
        }
    }

    /// Notes that the queue, which was empty, holds tasks from elsewhere.
    fn note_haul(&mut self, now: Time) {
        self.own.search.haul = (now, self.own.queue.len());
    }

    fn search(&mut self) -> Option<TaskRef> {
        if let Some(task) = self.own.queue.pop().or_else(|| self.take_own_work(Time::now())) {
            return Some(task);
        }
        let queues = &self.scheduler.queues;
        let search = &mut self.own.search;
        let rounds = if search.is_sentry && !search.is_searching { SENTRY_ROUNDS } else { ROUNDS };
        search.is_searching = search.is_searching || queues.idle.try_begin_search();
        search.others_are_switching = false;
        if !search.is_searching {
            return queues.take_preempted();
        }
        (0..rounds).find_map(|round| {
            let now = self.await_round();
            let own_work = if round > 0 { self.take_own_work(now) } else { None };
            own_work.or_else(|| self.steal(round > 0)).or_else(|| queues.take_preempted())
        })
    }

    fn await_round(&mut self) -> Time {
        loop {
            let now = Time::now();
            if now >= self.own.search.next_round {
                self.own.search.next_round = now + ROUND;
                return now;
            }
            std::hint::spin_loop();
        }
    }

    fn take_own_work(&mut self, now: Time) -> Option<TaskRef> {
        self.expire_timers(now);
        let had_work = !self.own.queue.is_empty();
        if self.scheduler.queues.take_injected(&self.own.queue) && !had_work {
            self.note_haul(now);
        }
        if self.own.queue.is_empty() {
            self.poll_sockets(now);
        }
        self.own.queue.pop()
    }

    fn steal(&mut self, has_looked_before: bool) -> Option<TaskRef> {
        let (scheduler, own_id) = (self.scheduler, self.lane.id);
        let (search, count) = (&mut self.own.search, scheduler.lane_count());
        search.mounts_seen.resize(count, 0);
        search.first_victim = (search.first_victim + 1) % count;
        let first = (own_id.index() + search.first_victim) % count;
        let mut victims = (first..count).chain(0..first).map(|index| LaneId(index as u32)).filter(|&id| id != own_id);
        let task = victims.find_map(|victim| self.steal_from(scheduler.lane(victim), has_looked_before))?;
        self.lane.recorder.steals.increment();
        Some(task)
    }

    fn steal_from(&mut self, victim: &Lane, has_looked_before: bool) -> Option<TaskRef> {
        if self.scheduler.queues.steal(victim.id, &self.own.queue) {
            self.note_haul(Time::now());
            return self.own.queue.pop();
        }
        let search = &mut self.own.search;
        let mounts = victim.front.mounts.get();
        let has_switched = std::mem::replace(&mut search.mounts_seen[victim.id.index()], mounts) != mounts;
        search.others_are_switching |= has_switched;
        if has_looked_before && !has_switched { victim.front.run_next.take() } else { None }
    }

    fn sleep(&mut self, blocking: Blocking) {
        let (scheduler, lane) = (self.scheduler, self.lane);
        let idle = &scheduler.queues.idle;
        let search = &mut self.own.search;
        if search.others_are_switching {
            search.is_sentry = search.is_sentry || idle.try_become_sentry();
        } else if std::mem::take(&mut search.is_sentry) {
            idle.resign_as_sentry();
        }
        search.is_asleep = true;
        let chosen = scheduler.queues.fall_asleep(lane.id, std::mem::take(&mut search.is_searching));
        scheduler.rouse(chosen.filter(|&chosen| chosen != lane.id));

        // The watchdog may take a wake-up out of the poller, so the reasons to stay awake are read under its lock.
        let mut driver = lane.poller.drive();
        let has_slept = idle.is_asleep(lane.id);
        if has_slept {
            let nap_end = if search.is_sentry { Time::now() + SENTRY_NAP } else { Time::NEVER };
            let deadline = lane.timers.next_due().min(nap_end);
            blocking(&mut || driver.sleep(deadline));
        }
        self.wake_up();
        if has_slept {
            self.take_events(&driver);
        }
    }

    fn take_events(&mut self, driver: &Driver) {
        let now = Time::now();
        self.note_pace(now);
        for event in driver.events() {
            self.scheduler.sockets.deliver(&event, |task| self.wake_for_event(task, now));
        }
    }

    /// Makes a lane that has to wait for its first carrier count as busy, so that new work rouses the others.
    pub(crate) fn stop_idling(&mut self) {
        self.wake_up();
        self.end_search();
    }

    /// Takes the lane off the list of sleepers, if it was put there.
    fn wake_up(&mut self) {
        if std::mem::take(&mut self.own.search.is_asleep) {
            self.own.search.is_searching = self.scheduler.queues.idle.wake_up(self.lane.id);
            self.scheduler.rouse_watchdog();
        }
    }
}
