//! The thread that looks after lanes whose carriers stay in one task. It sleeps while every lane does.
//!
//! For such a lane it fires timers and polls sockets, so that their tasks can run elsewhere. If the task overruns its
//! time slice while others wait, it asks for a preemption. If the task cannot be preempted, it gives the lane to a spare.
//!
//! A carrier that waits for a processor is left alone. Its task has used no time, and a spare would only wait too.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use crate::crew::Post;
use crate::governor::{FAST_NANOS, Governor, Pace};
use crate::lane::Lane;
use crate::{Scheduler, Time};

const LONGEST_TICK: Duration = Duration::from_micros(500);
const SHORTEST_TICK: Duration = Duration::from_micros(50);
/// How long ticks stay short after a hand-off, while tasks wait. Where one task blocks, the next often does too.
const ALERT: Duration = Duration::from_millis(1);
/// How long a task that does not count as stuck may overrun its slice before its carrier is relieved all the same.
const GRACE: Duration = Duration::from_millis(20);
/// A carrier that has been off the processor for this long counts as blocked, whatever the kernel says.
const LONGEST_WAIT_FOR_PROCESSOR: Duration = Duration::from_millis(250);
/// How often the carriers without a lane, and the lanes without a carrier, are seen to.
const ROLL_CALL_INTERVAL: Duration = Duration::from_millis(10);

/// What the watchdog remembers of a lane.
#[derive(Clone)]
struct Watch {
    mounts: u64,
    /// When that count was first seen.
    since: Time,
    /// At the previous tick. One alone may be of a short native call.
    sighting: Option<Sighting>,
    /// How much of its slice the task has used.
    used: Duration,
    /// When a preemption was first asked for.
    asked: Option<Time>,
}

#[derive(Clone, Copy)]
struct Sighting {
    at: Time,
    cpu_used: Duration,
    is_stuck: bool,
}

impl Sighting {
    /// Whether the carrier spent nearly all the time between the two sightings off the processor.
    fn is_idle_until(self, later: Self) -> bool {
        later.cpu_used.saturating_sub(self.cpu_used) < (later.at - self.at) / 8
    }
}

pub(crate) struct Watchdog {
    scheduler: &'static Scheduler,
    watches: Vec<Watch>,
    governor: Governor,
    /// When the latest tick was, unless a pause was on.
    last_tick: Option<Time>,
    last_progress: Time,
    next_roll_call: Time,
    alert_until: Time,
}

impl Watchdog {
    pub(crate) fn new(scheduler: &'static Scheduler) -> Self {
        let now = Time::now();
        Self {
            scheduler,
            watches: Vec::new(),
            governor: Governor::default(),
            last_tick: None,
            last_progress: now,
            next_roll_call: now,
            alert_until: now,
        }
    }

    pub(crate) fn run(mut self) {
        let scheduler = self.scheduler;
        let half_slice = scheduler.config.time_slice.map_or(LONGEST_TICK, |slice| slice / 2);
        let usual_tick = half_slice.clamp(SHORTEST_TICK, LONGEST_TICK);
        loop {
            while scheduler.lanes_at_rest() == scheduler.lane_count() && scheduler.crew.lock().vacant.is_empty() {
                scheduler.stalled_nanos.store(0, Relaxed);
                thread::park();
                self.last_progress = Time::now();
            }
            thread::sleep(if Time::now() < self.alert_until { SHORTEST_TICK } else { usual_tick });
            self.tick(Time::now());
        }
    }

    fn tick(&mut self, now: Time) {
        let scheduler = self.scheduler;
        scheduler.off_lane.check_pace(now);
        self.watches.resize(scheduler.lane_count(), Watch::new(0, now));
        let is_paused = scheduler.host.is_paused();
        if let Some(last_tick) = std::mem::replace(&mut self.last_tick, (!is_paused).then_some(now))
            && !is_paused
        {
            scheduler.limit_lanes(self.governor.observe(now, self.pace(now.nanos_since(last_tick))));
        }
        let mut has_work = scheduler.queues.has_work();
        for (lane, watch) in scheduler.lanes().zip(&mut self.watches) {
            lane.front.chores_due.store(true, Relaxed);
            let mounts = lane.front.mounts.get();
            let has_switched = mounts != watch.mounts;
            if has_switched {
                self.last_progress = now;
            }
            if has_switched || is_paused {
                *watch = Watch::new(mounts, now);
            } else {
                has_work |= !lane.front.run_next.is_empty();
                if watch.look_after(scheduler, lane, now) && has_work {
                    self.alert_until = now + ALERT;
                }
            }
        }
        if has_work {
            if !is_paused {
                scheduler.add_lane_if_wanted();
            }
            scheduler.rouse_searcher();
        } else {
            self.last_progress = now;
        }
        scheduler.stalled_nanos.store(now.nanos_since(self.last_progress), Relaxed);
        if now >= self.next_roll_call && !is_paused {
            self.next_roll_call = now + ROLL_CALL_INTERVAL;
            self.call_the_roll();
        }
    }

    /// Of the `nanos` since the latest tick.
    fn pace(&self, nanos: u64) -> Option<Pace> {
        let scheduler = self.scheduler;
        let mounts = scheduler.lanes().zip(&self.watches).map(|(lane, watch)| lane.front.mounts.get() - watch.mounts);
        let fast = mounts.clone().filter(|mounts| mounts * FAST_NANOS > nanos).count();
        let lanes = scheduler.lane_count().saturating_sub(scheduler.lanes_at_rest());
        (lanes > 0 && fast >= lanes)
            .then(|| Pace { lanes, mounts_per_second: mounts.sum::<u64>() as f64 * 1e9 / nanos as f64 })
    }

    fn call_the_roll(&self) {
        let roster = self.scheduler.crew.lock();
        if self.scheduler.config.time_slice.is_some() {
            let runnable = roster.relieved.values().filter(|member| !member.post.is_pinned.load(Relaxed));
            runnable.for_each(|member| member.preempt(Post::ANY_MOUNT));
        }
        if roster.shortages > 0 && !roster.vacant.is_empty() {
            // The shortage has been counted and reported already.
            let _ = self.scheduler.summon_carrier(roster);
        }
    }
}

impl Watch {
    fn new(mounts: u64, since: Time) -> Self {
        Self { mounts, since, sighting: None, used: Duration::ZERO, asked: None }
    }

    /// Sees to a lane that has mounted nothing since the previous tick. Returns whether its carrier was relieved.
    fn look_after(&mut self, scheduler: &'static Scheduler, lane: &'static Lane, now: Time) -> bool {
        let roster = scheduler.crew.lock();
        if roster.holders[lane.id.index()].as_ref().is_some_and(|member| !member.post.tenure.is_out()) {
            *self = Self::new(self.mounts, now);
            return false;
        }
        drop(roster);
        lane.timers.expire(now, |task, due| scheduler.wake_for_event(task, due));
        lane.poller.poll(|event| scheduler.sockets.deliver(&event, |task| scheduler.wake_for_event(task, now)));

        let queues = &scheduler.queues;
        let roster = scheduler.crew.lock();
        let Some(member) = &roster.holders[lane.id.index()] else { return false };
        let others_wait = lane.front.hides_tasks.load(Relaxed)
            || (queues.has_work() || !lane.front.run_next.is_empty()) && !queues.idle.has_free_lane();
        let time_slice = scheduler.config.time_slice;

        let os_thread = &member.post.os_thread;
        let after = Sighting { at: now, cpu_used: os_thread.cpu_used(), is_stuck: member.remote.is_stuck() };
        let Some(before) = self.sighting.replace(after) else {
            self.used = (now - self.since).min(time_slice.unwrap_or_default() / 2);
            return false;
        };
        let is_idle = before.is_idle_until(after);
        if is_idle && now - self.since < LONGEST_WAIT_FOR_PROCESSOR && os_thread.is_runnable() {
            return false;
        }
        self.used += if is_idle { now - before.at } else { after.cpu_used.saturating_sub(before.cpu_used) };
        let must_go = match before.is_stuck && after.is_stuck {
            true if is_idle => true,
            // It computes in native code or in a pin, or makes one short call after another and will soon give way.
            true => others_wait && (time_slice.is_none() || self.asked.is_some()),
            false => others_wait && self.asked.is_some_and(|asked| now - asked >= GRACE),
        };
        if must_go && member.post.tenure.seize() {
            *self = Self::new(self.mounts, now);
            scheduler.hand_off(roster, lane.id);
            return true;
        }
        if others_wait && time_slice.is_some_and(|slice| self.used >= slice) {
            self.asked.get_or_insert(now);
            member.preempt(self.mounts);
        }
        false
    }
}
