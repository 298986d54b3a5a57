//! The scheduler with no VM: tasks that are plain state machines pass a token round a ring, yield and sleep.
//!
//! Run it with `cargo run --release -p weft-scheduler --example ring`.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::AcqRel, Ordering::Relaxed};
use std::time::{Duration, Instant};

use weft_scheduler::{Carrier, Cause, Config, Header, Host, Outcome, Remote, Runner, Scheduler, Task, Time, Wait};

type Step = fn(Member, &Carrier) -> Outcome;

/// A task's record. The scheduler sees only the header.
#[repr(C, align(64))]
struct Record {
    header: Header,
    steps_left: AtomicU64,
    has_begun: AtomicBool,
    step: Step,
    next: OnceLock<Member>,
}

#[derive(Clone, Copy)]
struct Member(&'static Record);

impl Task for Member {
    fn header(self) -> &'static Header {
        ptr::from_ref(self.0).expose_provenance();
        &self.0.header
    }

    unsafe fn from_header(header: &'static Header) -> Self {
        // SAFETY: the header is the first field of a `Record`.
        Self(unsafe { &*ptr::with_exposed_provenance(ptr::from_ref(header).addr()) })
    }
}

impl Member {
    fn new(steps: u64, step: Step) -> Self {
        let record = Record {
            header: Header::new(),
            steps_left: steps.into(),
            has_begun: false.into(),
            step,
            next: OnceLock::new(),
        };
        Self(Box::leak(Box::new(record)))
    }

    /// Counts a step that stops with `outcome`, unless it was the last.
    fn stop(self, outcome: Outcome) -> Outcome {
        let left = self.0.steps_left.load(Relaxed) - 1;
        self.0.steps_left.store(left, Relaxed);
        if left > 0 { outcome } else { Outcome::Ended }
    }
}

const PARK: Wait = Wait::untimed(Cause::Park);

fn pass_token(me: Member, carrier: &Carrier) -> Outcome {
    if !me.0.has_begun.load(Relaxed) {
        me.0.has_begun.store(true, Relaxed);
        return Outcome::Waits(PARK);
    }
    carrier.unpark(*me.0.next.wait());
    me.stop(Outcome::Waits(PARK))
}

fn give_way(me: Member, _: &Carrier) -> Outcome {
    me.stop(Outcome::Yielded)
}

fn nap(me: Member, _: &Carrier) -> Outcome {
    me.stop(Outcome::Waits(Wait { cause: Cause::Sleep, deadline: Time::now() + Duration::from_millis(1) }))
}

/// The main thread has a header too, so that it can wait as a task does.
static MAIN: OnceLock<Member> = OnceLock::new();
static UNFINISHED: AtomicUsize = AtomicUsize::new(0);

/// Each step is short and never blocks, so this host needs no preemption.
struct Steps;

impl Host for Steps {
    fn carry(&self, carrier: &Carrier) {
        carrier.serve(&mut Steps);
    }
}

impl Runner for Steps {
    type Task = Member;

    fn run(&mut self, member: Member, carrier: &Carrier) -> Outcome {
        let outcome = (member.0.step)(member, carrier);
        if outcome == Outcome::Ended && UNFINISHED.fetch_sub(1, AcqRel) == 1 {
            carrier.unpark(*MAIN.wait());
        }
        outcome
    }

    fn remote(&self) -> Box<dyn Remote> {
        Box::new(Steps)
    }
}

impl Remote for Steps {
    fn preempt(&self) {}

    fn is_stuck(&self) -> bool {
        false
    }
}

fn main() -> std::io::Result<()> {
    // SAFETY: every task here is a `Member`.
    let scheduler = unsafe { Scheduler::start(Config { time_slice: None, ..Config::default() }, Steps) }?;
    let main = MAIN.get_or_init(|| Member::new(0, give_way)).header();

    let rings: [(_, usize, u64, Step); 3] = [
        (Cause::Park, 100, 50_000, pass_token),
        (Cause::Yield, 100, 100_000, give_way),
        (Cause::Sleep, 100_000, 11, nap),
    ];
    for (cause, size, steps, step) in rings {
        let ring: Vec<_> = (0..size).map(|_| Member::new(steps, step)).collect();
        for (member, &next) in ring.iter().zip(ring.iter().cycle().skip(1)) {
            member.0.next.get_or_init(|| next);
        }
        UNFINISHED.store(size, Relaxed);

        let start = Instant::now();
        ring.iter().for_each(|&member| scheduler.spawn(member));
        scheduler.unpark(ring[0]);
        main.block(PARK);
        let elapsed = start.elapsed();

        let snapshot = scheduler.snapshot();
        let series = snapshot.cause(cause);
        println!(
            "{:>5}: {:>8} unmounts, {:>5.1} ns each, median latency {:?}",
            cause.label(),
            series.yields,
            elapsed.as_nanos() as f64 / series.yields as f64,
            series.latency.quantile(0.5)
        );
    }
    Ok(())
}
