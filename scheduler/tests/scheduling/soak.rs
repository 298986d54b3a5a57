//! Every way to wait, mixed: tokens go round a ring of tasks, and one lost wake-up stops them all.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use weft_scheduler::{Cause, Config, Outcome, PinReason, Task, Time, Wait};

use crate::harness::{Job, Rig, leak};

const TASKS: usize = 48;
const LAPS: usize = 150;
/// How many passes a task may be ahead of the one before it in the ring.
const LEAD: usize = 1;

fn run_ring(carriers: usize, max_carriers: usize, seed: u64) {
    let config = Config { max_carriers, spare_lifetime: Duration::from_millis(2), ..Config::default() };
    let (rig, ring) = (Rig::with(carriers, config), leak(OnceLock::<Vec<Job>>::new()));
    let passes = leak([const { AtomicUsize::new(0) }; TASKS]);
    let member = |me: usize| {
        let mut random = fastrand::Rng::with_seed(seed << 8 | me as u64);
        let lead = if me.is_multiple_of(8) { LEAD } else { 0 };
        Job::new(move |mount| {
            loop {
                mount.job.header().take_permit();
                let done = passes[me].load(SeqCst);
                let soon = Time::now() + Duration::from_micros(random.u64(..300));
                if done == LAPS {
                    return Outcome::Ended;
                } else if mount.poll() {
                    return Outcome::Preempted;
                } else if done >= passes[(me + TASKS - 1) % TASKS].load(SeqCst) + lead {
                    let deadline = [Time::NEVER, soon, soon + Duration::from_secs(3600)][random.usize(..3)];
                    let wait = Wait { cause: Cause::Park, deadline };
                    // Where carriers are scarce, a pin that waited for another task could hold the last one.
                    if random.u8(..30) > 0 || (max_carriers < TASKS && deadline != soon) {
                        return Outcome::Waits(wait);
                    }
                    mount.carrier.block_pinned(mount.job, wait, PinReason::Monitor);
                    continue;
                }
                match random.u16(..400) {
                    0 => mount.native(|| std::thread::sleep(Duration::from_millis(2))),
                    1..20 => return Outcome::Waits(Wait { cause: Cause::Sleep, deadline: soon }),
                    20..60 => return Outcome::Yielded,
                    60..100 => mount.carrier.wake(ring.wait()[random.usize(..TASKS)]),
                    _ => {}
                }
                passes[me].store(done + 1, SeqCst);
                let next = ring.wait()[(me + 1) % TASKS];
                if random.bool() { mount.carrier.unpark(next) } else { rig.scheduler.unpark(next) }
            }
        })
    };
    let ring = ring.get_or_init(|| (0..TASKS).map(member).collect());
    ring.iter().for_each(|&job| rig.scheduler.spawn(job));
    ring.iter().for_each(|job| job.join());
    let snapshot = rig.final_snapshot();
    assert_eq!((snapshot.threads_started, snapshot.carriers.blocked), (TASKS as u64, 0));
    assert!(snapshot.pin(PinReason::Monitor).total > 0);
}

#[test]
fn no_wake_up_is_lost() {
    for (seed, (carriers, max_carriers)) in (0..).zip([(1, 4096), (2, 4096), (32, 4096), (1, 1), (4, 5)]) {
        run_ring(carriers, max_carriers, seed);
    }
}
