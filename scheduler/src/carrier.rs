//! A carrier's loop, and what a running task can ask of its carrier.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use weft_metrics::{Recorder, Stamp};

use crate::crew::{Member, Post};
use crate::lane::{Holder, Lane};
use crate::queues::TaskRef;
use crate::{Cause, Outcome, PinReason, Runner, Scheduler, Task, Time, Wait};

/// An OS thread that runs tasks. Only that thread has access to it.
pub struct Carrier {
    scheduler: &'static Scheduler,
    post: Arc<Post>,
    /// While a task runs: the lane that the carrier has stepped out of, until it learns that the lane is gone.
    lane: Cell<Option<&'static Lane>>,
}

impl Carrier {
    pub(crate) fn new(scheduler: &'static Scheduler) -> Self {
        Self { scheduler, post: Arc::new(Post::for_current_thread()), lane: Cell::new(None) }
    }

    #[inline]
    pub fn scheduler(&self) -> &'static Scheduler {
        self.scheduler
    }

    /// Runs tasks until the carrier retires. [`Host::carry`](crate::Host::carry) calls this once.
    pub fn serve<R: Runner>(&self, runner: &mut R) {
        assert!(self.lane.get().is_none(), "a task cannot serve its own carrier");
        let mut member = Some(Member { post: self.post.clone(), remote: runner.remote() });
        loop {
            let mut lane = None;
            runner.blocking(&mut || lane = member.take().and_then(|member| self.scheduler.await_lane(member)));
            let Some(lane) = lane else { return };
            self.scheduler.bind_current_thread(lane);
            self.serve_lane(self.scheduler.lane(lane), runner);
            member = Some(self.scheduler.report_back(&self.post));
        }
    }

    /// Runs tasks until the carrier loses `lane`.
    fn serve_lane<R: Runner>(&self, lane: &'static Lane, runner: &mut R) {
        // SAFETY: the crew has just given the lane to this carrier, which begins stepped in.
        let mut holder = unsafe { lane.hold(self.scheduler) };
        let rest = |runner: &mut R, sleep: &mut dyn FnMut()| {
            lane.busy.stop(Time::now());
            runner.blocking(sleep);
            lane.busy.start(Time::now());
        };
        lane.busy.start(Time::now());
        let mut task = holder.first_task(&mut |sleep| rest(runner, sleep));
        loop {
            // SAFETY: as for `task`, below.
            holder.own.lookahead.prefetch(|task, part| runner.prefetch(unsafe { R::Task::from_header(task) }, part));
            let mounted = holder.mount(task);
            self.step_out(holder);
            // SAFETY: the caller of `Scheduler::start` promised that every task is of this type.
            let outcome = runner.run(unsafe { R::Task::from_header(task) }, self);
            holder = match self.step_in() {
                Some(holder) => holder,
                None => return self.scheduler.unmount_off_lane(lane, task, outcome, mounted),
            };
            holder.unmount(task, outcome, mounted);
            task = holder.next_task().unwrap_or_else(|| holder.find_task(&mut |sleep| rest(runner, sleep)));
        }
    }

    #[inline]
    fn step_in(&self) -> Option<Holder<'static>> {
        let lane = self.lane.take()?;
        if !self.post.tenure.step_in() {
            self.scheduler.unbind_current_thread();
            return None;
        }
        // SAFETY: the carrier is stepped in, and `self.lane` stays empty until `step_out` consumes this holder.
        Some(unsafe { lane.hold(self.scheduler) })
    }

    #[inline]
    fn step_out(&self, holder: Holder) {
        self.lane.set(Some(holder.lane));
        self.post.tenure.step_out();
    }

    /// Like [`Scheduler::spawn`], on this carrier's lane.
    #[inline]
    pub fn spawn(&self, task: impl Task) {
        self.make_ready(task.header(), Cause::Start);
    }

    /// Like [`Scheduler::wake`]. The task will probably be the next to run here.
    #[inline]
    pub fn wake(&self, task: impl Task) {
        if let Some(cause) = task.header().wake() {
            self.make_ready(task.header(), cause);
        }
    }

    /// Like [`Scheduler::unpark`]. The task will probably be the next to run here.
    #[inline]
    pub fn unpark(&self, task: impl Task) {
        if let Some(cause) = task.header().unpark() {
            self.make_ready(task.header(), cause);
        }
    }

    fn make_ready(&self, task: TaskRef, cause: Cause) {
        match self.step_in() {
            Some(mut holder) => {
                holder.make_ready(task, cause);
                self.step_out(holder);
            }
            None => self.scheduler.make_ready(task, cause),
        }
    }

    /// Makes the running task wait without unmounting. The pin is counted and timed, and a spare takes over the lane.
    ///
    /// The caller does for itself what [`Runner::blocking`] does. Returns false, and counts no pin, if the wait was
    /// over before it began.
    pub fn block_pinned(&self, task: impl Task, wait: Wait, reason: PinReason) -> bool {
        let has_blocked = task.header().block_after(wait, || {
            let pin = self.scheduler.pins.begin(reason);
            self.hand_off();
            self.post.is_pinned.store(true, Relaxed);
            pin
        });
        self.post.is_pinned.store(false, Relaxed);
        has_blocked
    }

    /// Gives the lane to a spare now, before a call that is known to block, instead of when the watchdog notices.
    pub fn hand_off(&self) {
        if let Some(mut holder) = self.step_in() {
            holder.release_hidden();
            self.scheduler.hand_off(self.scheduler.crew.lock(), holder.lane.id);
            self.scheduler.unbind_current_thread();
        }
    }

    /// Counts an unmount that JDK 21 would have pinned.
    pub fn count_pin_avoided(&self, reason: PinReason) {
        let count = |recorder: &Recorder| recorder.pins_avoided[reason as usize].increment();
        match self.step_in() {
            Some(holder) => {
                count(&holder.lane.recorder);
                self.step_out(holder);
            }
            None => self.scheduler.off_lane.write(count),
        }
    }

    /// Whether a request from [`Remote::preempt`](crate::Remote::preempt) was meant for the task that is running now.
    #[inline]
    pub fn should_preempt(&self) -> bool {
        let overrun = self.post.overrun.load(Acquire);
        overrun == Post::ANY_MOUNT || self.lane.get().is_some_and(|lane| lane.front.mounts.get() == overrun)
    }
}

impl Scheduler {
    /// What [`Holder::unmount`] does, for a carrier that has lost `lane`.
    #[cold]
    fn unmount_off_lane(&'static self, lane: &Lane, task: TaskRef, outcome: Outcome, mounted: Stamp) {
        let now = Time::now();
        let count = |cause: Cause| self.off_lane.write(|recorder| recorder.yields[cause as usize].increment());
        let requeue = |cause| {
            count(cause);
            self.inject(task, cause, Stamp::exact(now));
        };
        if mounted.is_timed() {
            self.off_lane
                .write(|recorder| recorder.run_slice.record(now.nanos_since(mounted.time()), mounted.weight()));
        }
        match outcome {
            Outcome::Ended => self.off_lane.write(|recorder| recorder.ends.increment()),
            Outcome::Yielded => requeue(Cause::Yield),
            // It is stopped for having no lane, after a pin or a blocking call, and so does not queue behind the others.
            Outcome::Preempted => requeue(Cause::Preempt),
            Outcome::Waits(wait) => {
                if wait.timeout().is_some_and(|deadline| lane.timers.set(task, deadline)) {
                    lane.poller.wake();
                }
                if task.begin_wait(wait) { count(wait.cause) } else { self.inject(task, wait.cause, Stamp::NONE) }
            }
        }
    }
}
