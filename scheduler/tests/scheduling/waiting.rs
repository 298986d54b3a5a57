//! Yields, parks and sleeps, and how they are counted.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use weft_scheduler::{Cause, Config, Outcome, Task, Time, Wait, Waiting};

use crate::harness::{Job, Rig, leak, waits, waits_until};

#[test]
fn every_yield_is_counted() {
    let rig = Rig::new(4);
    let yielder = |_| {
        let mut yields = 0..1_000;
        rig.spawn(move |_| if yields.next().is_some() { Outcome::Yielded } else { Outcome::Ended })
    };
    (0..100).map(yielder).collect::<Vec<_>>().into_iter().for_each(Job::join);
    let snapshot = rig.final_snapshot();
    assert_eq!((snapshot.threads_started, snapshot.cause(Cause::Yield).yields), (100, 100_000));
    assert_eq!(snapshot.cause(Cause::Start).latency.count(), 100, "too few to be sampled");
    assert!(snapshot.cause(Cause::Yield).latency.count() > 0 && snapshot.run_slice.count() > 0);
    assert!(snapshot.switch.count() > 0 && snapshot.is_healthy());
}

#[test]
fn a_pair_passes_a_turn_with_park_and_unpark() {
    const TURNS: usize = 100_000;
    for carriers in [1, 3] {
        let (rig, turn, players) = (Rig::new(carriers), leak(AtomicUsize::new(0)), leak(OnceLock::<[Job; 2]>::new()));
        let player = |me: usize| {
            Job::new(move |mount| {
                if turn.load(SeqCst) % 2 == me {
                    turn.fetch_add(1, SeqCst);
                    mount.carrier.unpark(players.wait()[1 - me]);
                }
                if turn.load(SeqCst) >= TURNS { Outcome::Ended } else { waits(Cause::Park) }
            })
        };
        let players = players.get_or_init(|| [player(0), player(1)]);
        players.iter().for_each(|&player| rig.scheduler.spawn(player));
        players.iter().for_each(|player| player.join());
        assert!(turn.load(SeqCst) >= TURNS);
    }
}

#[test]
fn gauges_follow_waits_and_an_unpark_ends_only_a_park() {
    let rig = Rig::new(2);
    let wait_once = |outcome| {
        let mut outcome = Some(outcome);
        rig.spawn(move |_| outcome.take().unwrap_or(Outcome::Ended))
    };
    let sleeper = wait_once(waits_until(Cause::Sleep, Time::from_nanos(u64::MAX - 1)));
    let (blocked, parker) = (wait_once(waits(Cause::Monitor)), rig.spawn_parker());
    rig.await_snapshot("three wait", |now| {
        let threads = now.threads;
        (threads.running, threads.runnable, threads.waiting, threads.blocked) == (0, 0, 2, 1)
    });

    [sleeper, blocked, parker].into_iter().for_each(|job| rig.scheduler.unpark(job));
    parker.join();
    assert_eq!(sleeper.header().waiting(), Some(Waiting { cause: Cause::Sleep, timed: true }));
    assert_eq!(blocked.header().waiting(), Some(Waiting { cause: Cause::Monitor, timed: false }));

    [sleeper, blocked].into_iter().for_each(|job| rig.scheduler.wake(job));
    assert_eq!(rig.final_snapshot().threads_started, 3);
    assert!(sleeper.header().take_permit() && blocked.header().take_permit());
}

#[test]
fn a_timer_never_wakes_its_task_early() {
    let (rig, early) = (Rig::new(2), leak(AtomicUsize::new(0)));
    let mut random = fastrand::Rng::with_seed(1);
    let sleeper = |_| {
        let (span, mut deadline) = (Duration::from_micros(random.u64(..20_000)), None);
        rig.spawn(move |_| match deadline {
            None => waits_until(Cause::Sleep, *deadline.insert(Time::now() + span)),
            Some(deadline) => {
                early.fetch_add(usize::from(Time::now() < deadline), SeqCst);
                Outcome::Ended
            }
        })
    };
    (0..5_000).map(sleeper).collect::<Vec<_>>().into_iter().for_each(Job::join);
    assert_eq!(early.load(SeqCst), 0);
}

#[test]
fn a_thread_off_the_carriers_blocks_in_place() {
    let rig = Rig::new(1);
    let platform = Job::new(|_| unreachable!("it is never spawned"));
    let deadline = Time::now() + Duration::from_millis(2);
    platform.header().block(Wait { cause: Cause::Sleep, deadline });
    assert!(Time::now() >= deadline);

    rig.spawn(move |mount| {
        if platform.header().waiting().is_none() {
            return Outcome::Yielded;
        }
        mount.carrier.unpark(platform);
        Outcome::Ended
    });
    platform.header().block(Wait::untimed(Cause::Park));
    assert!(!platform.header().take_permit(), "the park used it up");
}

#[test]
fn one_lane_starts_a_few_tasks_in_order() {
    let (rig, order) = (Rig::with(1, Config { time_slice: None, ..Config::default() }), leak(Mutex::new(Vec::new())));
    rig.spawn(move |mount| {
        for index in 0..10 {
            mount.carrier.spawn(Job::new(move |_| {
                order.lock().unwrap().push(index);
                Outcome::Ended
            }));
        }
        Outcome::Ended
    })
    .join();
    rig.final_snapshot();
    assert_eq!(*order.lock().unwrap(), Vec::from_iter(0..10));
}

#[test]
fn a_bound_carrier_has_one_core() {
    let (rig, cores) = (Rig::with(2, Config { bind_carriers: true, ..Config::default() }), leak(OnceLock::new()));
    let allowed = || core_affinity::get_core_ids().unwrap().len();
    rig.spawn(move |mount| {
        let bound = allowed();
        mount.carrier.scheduler().unbind_current_thread();
        cores.get_or_init(|| (bound, allowed()));
        Outcome::Ended
    });
    assert_eq!(*cores.wait(), (1, allowed()));
}
