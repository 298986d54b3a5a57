//! A carrier that is pinned or stuck costs a thread, and never progress.

use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use weft_scheduler::{Cause, Config, Outcome, PinReason, Time, Wait};

use crate::harness::{Job, Rig, eventually, leak, waits_until};
use crate::sockets::{socket_pair, spawn_reader};

fn spawn_pinned(rig: Rig, reason: PinReason) -> Job {
    rig.spawn(move |mount| {
        mount.carrier.block_pinned(mount.job, Wait::untimed(Cause::Park), reason);
        Outcome::Ended
    })
}

#[test]
fn pins_are_counted_and_spares_come_and_go() {
    let rig = Rig::with(2, Config { spare_lifetime: Duration::from_millis(10), ..Config::default() });
    let pinned: Vec<_> = (0..20).map(|_| spawn_pinned(rig, PinReason::ClassLoad)).collect();
    let during = rig.await_snapshot("all are relieved", |now| now.carriers.blocked == 20);
    assert_eq!(during.pin(PinReason::Native).total, 0);
    let during = rig.await_snapshot("all are pinned", |now| now.pin(PinReason::ClassLoad).in_force == 20);
    assert!(during.pin(PinReason::ClassLoad).oldest_age > Duration::ZERO && during.carrier_handoffs >= 20);
    rig.spawn_sleeper(Duration::from_millis(1)).join();

    pinned.into_iter().for_each(|job| rig.scheduler.unpark(job));
    let after = rig.final_snapshot();
    let series = after.pin(PinReason::ClassLoad);
    assert_eq!((series.total, series.in_force, series.duration.count()), (20, 0, 20));
    eventually("the spares retire", || rig.tally.threads.load(SeqCst) <= 2);
}

#[test]
fn a_wait_that_is_already_over_does_not_pin() {
    let rig = Rig::new(1);
    rig.spawn(|mount| {
        mount.carrier.unpark(mount.job);
        mount.carrier.block_pinned(mount.job, Wait::untimed(Cause::Park), PinReason::Native);
        mount.carrier.count_pin_avoided(PinReason::Monitor);
        Outcome::Ended
    })
    .join();
    let snapshot = rig.final_snapshot();
    assert_eq!((snapshot.pin(PinReason::Native).total, snapshot.carrier_handoffs), (0, 0));
    assert_eq!(snapshot.pin(PinReason::Monitor).avoided, 1);
}

#[test]
fn a_carrier_blocked_in_native_code_loses_its_queue_timers_and_sockets() {
    let (rig, release) = (Rig::with(1, Config { time_slice: None, ..Config::default() }), leak(OnceLock::new()));
    let (mut near, far) = socket_pair();
    let reader = spawn_reader(rig, far, 1);
    reader.await_wait(Cause::Io);
    let (sleeper, child) = (rig.spawn_sleeper(Duration::from_millis(20)), Job::new(|_| Outcome::Ended));
    let stuck = rig.spawn(move |mount| {
        mount.carrier.spawn(child);
        mount.native(|| release.wait());
        Outcome::Ended
    });
    child.join();
    near.write_all(b"x").unwrap();
    [reader, sleeper].into_iter().for_each(Job::join);
    assert!(!stuck.has_ended());
    release.set(()).unwrap();
    assert_eq!(rig.final_snapshot().carrier_handoffs, 1);
}

#[test]
fn a_task_that_ignores_preemption_loses_its_lane() {
    let (rig, late_has_run) = (Rig::new(1), leak(AtomicBool::new(false)));
    rig.spawn(move |mount| {
        mount.carrier.spawn(Job::new(move |_| {
            late_has_run.store(true, SeqCst);
            Outcome::Ended
        }));
        eventually("the late task runs", || late_has_run.load(SeqCst));
        Outcome::Ended
    })
    .join();
    assert!(rig.final_snapshot().carrier_handoffs > 0);
}

#[test]
fn a_relieved_carrier_is_asked_to_stop_and_its_task_can_still_sleep() {
    let (rig, asked) = (Rig::new(1), leak(AtomicBool::new(false)));
    let mut deadline = None;
    rig.spawn(move |mount| {
        if deadline.is_some() {
            return Outcome::Ended;
        }
        mount.carrier.hand_off();
        asked.store(mount.poll(), SeqCst);
        eventually("the spare is asleep", || mount.carrier.scheduler().snapshot().carriers.idle == 1);
        waits_until(Cause::Sleep, *deadline.insert(Time::now() + Duration::from_millis(1)))
    })
    .join();
    assert!(asked.load(SeqCst));
}

#[test]
fn at_the_limit_tasks_wait_for_a_carrier_and_health_says_so() {
    let rig = Rig::with(1, Config { max_carriers: 3, ..Config::default() });
    let pinned: Vec<_> = (0..5).map(|_| spawn_pinned(rig, PinReason::Monitor)).collect();
    let stalled = rig.await_snapshot("it stalls", |now| now.pin(PinReason::Monitor).in_force == 3 && !now.is_healthy());
    assert_eq!((stalled.threads.running, stalled.threads.runnable, stalled.carriers.blocked), (3, 2, 3));
    assert!(stalled.carrier_limit_hits > 0);
    assert_eq!((rig.tally.threads.load(SeqCst), rig.tally.shortages_reported.load(SeqCst)), (3, 1));

    pinned.iter().for_each(|&job| rig.scheduler.unpark(job));
    pinned.into_iter().for_each(Job::join);
    rig.await_snapshot("it is healthy again", |now| now.is_healthy());
}
