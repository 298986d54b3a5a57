//! The scheduler as any thread sees it.

use std::io;
use std::os::fd::RawFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::Duration;

use core_affinity::CoreId;
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use weft_metrics::{CarrierCounts, CarrierLoad, Pins, SharedRecorder, Stamp};

use crate::crew::{Crew, Roster};
use crate::lane::{Lane, LaneId};
use crate::queues::{Queues, TaskRef};
use crate::sockets::Sockets;
use crate::timers::Timers;
use crate::watchdog::Watchdog;
use crate::{Cause, Config, Host, Interest, PinReason, Readiness, Snapshot, Task, Time, os};

/// A set of lanes, and the carriers that serve them.
pub struct Scheduler {
    pub(crate) config: Config,
    pub(crate) host: Box<dyn Host>,
    /// It only grows.
    pub(crate) lanes: boxcar::Vec<Box<Lane>>,
    pub(crate) queues: Queues,
    pub(crate) sockets: Sockets,
    pub(crate) crew: CachePadded<Crew>,
    /// Once it is set, some carrier exists: one that holds a lane never retires.
    pub(crate) has_carrier: AtomicBool,
    pub(crate) pins: Pins,
    /// The recorder of every thread that holds no lane.
    pub(crate) off_lane: SharedRecorder,
    /// Written by the watchdog.
    pub(crate) stalled_nanos: AtomicU64,
    pub(crate) parallelism: AtomicUsize,
    /// How many lanes the governor wants at most.
    pub(crate) lane_limit: AtomicUsize,
    pub(crate) standing_by: AtomicUsize,
    watchdog: OnceLock<Thread>,
    sockets_registered: AtomicU32,
    /// The cores that carriers are bound to. Empty if they are not.
    cores: Vec<CoreId>,
}

impl Scheduler {
    /// Does the part of [`Scheduler::start`] that is instant while the process has one thread, and takes the kernel
    /// many milliseconds once it has more. Calling it is optional.
    pub fn prepare_process() -> io::Result<()> {
        os::enable_heavy_fence()
    }

    /// Makes a scheduler that lasts as long as the process. Its carriers start when they are first needed.
    ///
    /// # Safety
    ///
    /// Every task that is given to it is of the type that the host's runners take.
    pub unsafe fn start(config: Config, host: impl Host) -> io::Result<&'static Self> {
        Self::start_with(config, Box::new(host))
    }

    fn start_with(config: Config, host: Box<dyn Host>) -> io::Result<&'static Self> {
        Self::prepare_process()?;
        let count = config.carriers.get();
        let (queues, own_queues) = Queues::new(count);
        let lanes = LaneId::all(count).zip(own_queues).map(|(id, queue)| Lane::new(id, queue).map(Box::new));
        let scheduler: &Self = Box::leak(Box::new(Self {
            lanes: lanes.collect::<io::Result<_>>()?,
            cores: config.bind_carriers.then(core_affinity::get_core_ids).flatten().unwrap_or_default(),
            config,
            host,
            queues,
            sockets: Sockets::default(),
            crew: CachePadded::new(Mutex::new(Roster::new(count))),
            has_carrier: AtomicBool::new(false),
            pins: Pins::default(),
            off_lane: SharedRecorder::default(),
            stalled_nanos: AtomicU64::new(0),
            parallelism: AtomicUsize::new(count),
            lane_limit: AtomicUsize::new(usize::MAX),
            standing_by: AtomicUsize::new(0),
            watchdog: OnceLock::new(),
            sockets_registered: AtomicU32::new(0),
        }));
        let watchdog = thread::Builder::new().name("watchdog".into()).spawn(move || Watchdog::new(scheduler).run())?;
        scheduler.watchdog.get_or_init(|| watchdog.thread().clone());
        Ok(scheduler)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Makes a new task runnable. Its record is fresh, or that of a task that has ended.
    pub fn spawn(&'static self, task: impl Task) {
        self.make_ready(task.header(), Cause::Start);
    }

    /// Ends the task's wait, unless that is a park with no deadline. If it is not waiting, its next wait returns at once.
    pub fn wake(&'static self, task: impl Task) {
        if let Some(cause) = task.header().wake() {
            self.make_ready(task.header(), cause);
        }
    }

    /// Gives the task its permit, and ends its wait if that is for [`Cause::Park`].
    pub fn unpark(&'static self, task: impl Task) {
        if let Some(cause) = task.header().unpark() {
            self.make_ready(task.header(), cause);
        }
    }

    /// Has `task` woken when `fd` becomes ready. Call it once an attempt has failed with `EAGAIN`, or was not worth making.
    ///
    /// After [`Readiness::Pending`] the task waits for [`Cause::Io`], calls [`Scheduler::stop_waiting`], and
    /// tries again or gives up. This fails for a descriptor that `epoll` refuses, such as a regular file's.
    ///
    /// Tasks that use one descriptor in one direction must take turns, as Java's sockets make them.
    pub fn wait_ready(&'static self, fd: RawFd, interest: Interest, task: impl Task) -> io::Result<Readiness> {
        self.sockets.get_or_create(fd)?.wait_ready(fd, interest, task.header(), |token| {
            // A task is woken on its socket's lane, so dealing the sockets out spreads the load with no stealing.
            let lanes = self.parallelism().min(self.lane_count());
            let lane = LaneId(self.sockets_registered.fetch_add(1, Relaxed) % lanes as u32);
            self.lane(lane).poller.register(fd, token)?;
            self.open(lane);
            Ok(lane)
        })
    }

    /// Acts as if `fd` had become ready, which ends the current wait for it or else the next.
    pub fn raise(&'static self, fd: RawFd, interest: Interest) {
        if let Ok(socket) = self.sockets.get_or_create(fd) {
            socket.raise(interest, |task| self.wake_for_event(task, Time::now()));
        }
    }

    /// Withdraws [`Scheduler::wait_ready`], however the wait ended. The next attempt is then never skipped.
    pub fn stop_waiting(&self, fd: RawFd, interest: Interest, task: impl Task) {
        if let Some(socket) = self.sockets.get(fd) {
            socket.stop_waiting(interest, task.header());
        }
    }

    /// Says that a read or write is about to be tried. Returns false if it is known to fail, so that a task that is
    /// willing to wait can skip it. Without this call, [`Scheduler::wait_ready`] may ask for a needless retry.
    pub fn begin_attempt(&self, fd: RawFd, interest: Interest) -> bool {
        self.sockets.get(fd).is_none_or(|socket| socket.begin_attempt(interest))
    }

    /// Says that the attempt since [`Scheduler::begin_attempt`] was a short transfer on a stream.
    pub fn note_drained(&self, fd: RawFd, interest: Interest) {
        if let Some(socket) = self.sockets.get(fd) {
            socket.note_drained(interest);
        }
    }

    /// Drops all that is known of `fd`, and wakes its waiters. Call it before any descriptor is closed or replaced.
    pub fn forget(&'static self, fd: RawFd) {
        if let Some(socket) = self.sockets.get(fd) {
            socket.forget(|lane| self.lane(lane).poller.deregister(fd), |task| self.wake_for_event(task, Time::now()));
        }
    }

    /// Counts a pin that does not block: a yield that was refused.
    pub fn count_pin(&self, reason: PinReason) {
        drop(self.pins.begin(reason));
    }

    /// Frees the calling thread from the core that it inherited from a bound carrier.
    pub fn unbind_current_thread(&self) {
        if !self.cores.is_empty() {
            os::allow_cores(&self.cores);
        }
    }

    /// Reads every series of the scheduler. It waits for no carrier, so it answers while all are stuck.
    pub fn snapshot(&self) -> Snapshot {
        let roster = self.crew.lock();
        let holders = roster.holders.iter().flatten();
        let running = holders.clone().filter(|member| member.post.tenure.is_out()).count() + roster.relieved.len();
        let unopened = self.lanes().filter(|lane| !lane.is_opened.load(Relaxed)).count();
        let asleep = self.lanes_at_rest().saturating_sub(unopened);
        let carriers = CarrierCounts {
            busy: holders.count().saturating_sub(asleep) as u64,
            idle: (asleep + roster.spares.len()) as u64,
            blocked: roster.relieved.len() as u64,
        };
        let (carrier_handoffs, carrier_limit_hits) = (roster.handoffs, roster.shortages);
        drop(roster);

        let recorders: Vec<_> = self.lanes().map(|lane| &lane.recorder).chain([self.off_lane.read()]).collect();
        let mut snapshot = Snapshot::merge(&recorders, running as u64);
        self.pins.add_to(&mut snapshot);
        let load = |lane: &Lane| CarrierLoad {
            queue_depth: self.queues.depth_of(lane.id) as u64 + u64::from(!lane.front.run_next.is_empty()),
            busy: lane.busy.read(Time::now()),
        };
        snapshot.loads = self.lanes().map(load).collect();
        snapshot.shared_queue_depth = self.queues.shared_depth() as u64;
        let stalled_for = Duration::from_nanos(self.stalled_nanos.load(Relaxed));
        Snapshot { carriers, carrier_handoffs, carrier_limit_hits, stalled_for, ..snapshot }
    }

    #[inline]
    pub(crate) fn lane(&self, id: LaneId) -> &Lane {
        &self.lanes[id.index()]
    }

    #[inline]
    pub(crate) fn lane_count(&self) -> usize {
        self.lanes.count()
    }

    pub(crate) fn lanes(&self) -> impl Iterator<Item = &Lane> + Clone {
        self.lanes.iter().map(|(_, lane)| &**lane)
    }

    /// Wakes a task, from off the lanes, for an event that happened at `time`.
    pub(crate) fn wake_for_event(&'static self, task: TaskRef, time: Time) {
        if let Some(cause) = task.wake() {
            self.inject(task, cause, self.off_lane.count_wake(cause, || time));
        }
    }

    pub(crate) fn make_ready(&'static self, task: TaskRef, cause: Cause) {
        self.inject(task, cause, self.off_lane.count_wake(cause, Time::now));
    }

    pub(crate) fn inject(&'static self, task: TaskRef, cause: Cause, since: Stamp) {
        task.set_ready(cause, since);
        self.rouse(self.queues.inject(task));
    }

    /// Removes the timer of a task whose wait ended early.
    #[inline]
    pub(crate) fn cancel_timer(&self, task: TaskRef) {
        if let Some(lane) = Timers::lane_of(task) {
            self.lane(lane).timers.cancel(task);
        }
    }

    #[cold]
    pub(crate) fn rouse_searcher(&'static self) {
        self.rouse(self.queues.idle.choose_searcher());
    }

    pub(crate) fn rouse(&'static self, lane: Option<LaneId>) {
        if let Some(lane) = lane
            && !self.open(lane)
        {
            self.lane(lane).poller.wake();
        }
    }

    pub(crate) fn rouse_watchdog(&self) {
        self.watchdog.wait().unpark();
    }

    pub(crate) fn bind_current_thread(&self, lane: LaneId) {
        if !self.cores.is_empty() {
            core_affinity::set_for_current(self.cores[lane.index() % self.cores.len()]);
        }
    }
}
