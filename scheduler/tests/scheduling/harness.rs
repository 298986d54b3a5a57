//! A host whose tasks are closures.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use weft_scheduler::{
    Carrier, Cause, Config, Header, Host, Outcome, Remote, Runner, Scheduler, Snapshot, Task, Time, Wait,
};

/// Far longer than any test needs, however busy the machine is.
const PATIENCE: Duration = Duration::from_secs(60);

type Body = Box<dyn FnMut(&Mount) -> Outcome + Send>;

#[repr(C)]
pub struct Record {
    header: Header,
    body: Mutex<Body>,
    ended: AtomicBool,
}

#[derive(Clone, Copy)]
pub struct Job(&'static Record);

impl Job {
    pub fn new(body: impl FnMut(&Mount) -> Outcome + Send + 'static) -> Self {
        Self(leak(Record { header: Header::new(), body: Mutex::new(Box::new(body)), ended: AtomicBool::new(false) }))
    }

    pub fn has_ended(self) -> bool {
        self.0.ended.load(SeqCst)
    }

    pub fn join(self) {
        eventually("the task ends", || self.has_ended());
    }

    pub fn await_wait(self, cause: Cause) {
        eventually("the task waits", || self.header().waiting().is_some_and(|waiting| waiting.cause == cause));
    }
}

impl Task for Job {
    fn header(self) -> &'static Header {
        ptr::from_ref(self.0).expose_provenance();
        &self.0.header
    }

    unsafe fn from_header(header: &'static Header) -> Self {
        // SAFETY: the header is the first field of a `Record`.
        Self(unsafe { &*ptr::with_exposed_provenance(ptr::from_ref(header).addr()) })
    }
}

#[derive(Default)]
struct Flags {
    poll: AtomicBool,
    in_native: AtomicBool,
}

/// What a running task has at hand.
pub struct Mount<'a> {
    pub job: Job,
    pub carrier: &'a Carrier,
    flags: &'a Flags,
}

impl Mount<'_> {
    /// A safepoint: whether the task should return [`Outcome::Preempted`].
    pub fn poll(&self) -> bool {
        self.flags.poll.swap(false, SeqCst) && self.carrier.should_preempt()
    }

    pub fn native<R>(&self, call: impl FnOnce() -> R) -> R {
        self.flags.in_native.store(true, SeqCst);
        let result = call();
        self.flags.in_native.store(false, SeqCst);
        result
    }
}

#[derive(Default)]
struct JobRunner(Arc<Flags>);

impl Runner for JobRunner {
    type Task = Job;

    fn run(&mut self, job: Job, carrier: &Carrier) -> Outcome {
        let mut body = job.0.body.try_lock().expect("a task runs on one carrier at a time");
        assert!(!job.has_ended(), "an ended task was run");
        let outcome = body(&Mount { job, carrier, flags: &self.0 });
        job.0.ended.store(outcome == Outcome::Ended, SeqCst);
        outcome
    }

    fn remote(&self) -> Box<dyn Remote> {
        Box::new(Self(self.0.clone()))
    }
}

impl Remote for JobRunner {
    fn preempt(&self) {
        self.0.poll.store(true, SeqCst);
    }

    fn is_stuck(&self) -> bool {
        self.0.in_native.load(SeqCst)
    }
}

#[derive(Default)]
pub struct Tally {
    pub threads: AtomicUsize,
    pub shortages_reported: AtomicUsize,
}

impl Host for &'static Tally {
    fn carry(&self, carrier: &Carrier) {
        self.threads.fetch_add(1, SeqCst);
        carrier.serve(&mut JobRunner::default());
        self.threads.fetch_sub(1, SeqCst);
    }

    fn report_carrier_shortage(&self, _: &std::io::Error) {
        self.shortages_reported.fetch_add(1, SeqCst);
    }
}

#[derive(Clone, Copy)]
pub struct Rig {
    pub scheduler: &'static Scheduler,
    pub tally: &'static Tally,
}

impl Rig {
    pub fn new(carriers: usize) -> Self {
        Self::with(carriers, Config::default())
    }

    pub fn with(carriers: usize, config: Config) -> Self {
        let (config, tally) = (Config { carriers: carriers.try_into().unwrap(), ..config }, leak(Tally::default()));
        // SAFETY: every task in these tests is a `Job`.
        Self { scheduler: unsafe { Scheduler::start(config, tally) }.unwrap(), tally }
    }

    pub fn spawn(self, body: impl FnMut(&Mount) -> Outcome + Send + 'static) -> Job {
        let job = Job::new(body);
        self.scheduler.spawn(job);
        job
    }

    /// A task that parks until it gets the permit.
    pub fn spawn_parker(self) -> Job {
        let mut park = Some(waits(Cause::Park));
        self.spawn(move |_| park.take().unwrap_or(Outcome::Ended))
    }

    pub fn spawn_sleeper(self, span: Duration) -> Job {
        let deadline = Time::now() + span;
        self.spawn(move |_| if Time::now() >= deadline { Outcome::Ended } else { waits_until(Cause::Sleep, deadline) })
    }

    pub fn await_snapshot(self, what: &str, holds: impl Fn(&Snapshot) -> bool) -> Snapshot {
        let mut snapshot = Snapshot::default();
        eventually(what, || {
            snapshot = self.scheduler.snapshot();
            holds(&snapshot)
        });
        snapshot
    }

    /// The snapshot once no task is left.
    pub fn final_snapshot(self) -> Snapshot {
        self.await_snapshot("all is idle", |now| now.threads == Default::default() && now.carriers.busy == 0);
        self.scheduler.snapshot()
    }
}

pub fn waits(cause: Cause) -> Outcome {
    Outcome::Waits(Wait::untimed(cause))
}

pub fn waits_until(cause: Cause, deadline: Time) -> Outcome {
    Outcome::Waits(Wait { cause, deadline })
}

pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_micros(200));
    }
}
