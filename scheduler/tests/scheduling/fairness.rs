//! No kind of busy task keeps new tasks, timers, sockets or preempted tasks from running.

use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use weft_scheduler::{Cause, Config, Outcome};

use crate::harness::{Job, Rig, eventually, leak, waits};
use crate::sockets::{socket_pair, spawn_reader};

type Stop = &'static AtomicBool;

fn start_yielder(rig: Rig, stop: Stop) {
    rig.spawn(move |_| if stop.load(SeqCst) { Outcome::Ended } else { Outcome::Yielded });
}

fn start_rally(rig: Rig, stop: Stop) {
    let players = leak(OnceLock::<[Job; 2]>::new());
    let player = |me: usize| {
        Job::new(move |mount| {
            let stopped = stop.load(SeqCst);
            mount.carrier.unpark(players.wait()[1 - me]);
            if stopped { Outcome::Ended } else { waits(Cause::Park) }
        })
    };
    players.get_or_init(|| [player(0), player(1)]).iter().for_each(|&player| rig.scheduler.spawn(player));
}

/// Returns the number of times that it has been mounted.
fn start_hog(rig: Rig, stop: Stop) -> &'static AtomicUsize {
    let mounts = leak(AtomicUsize::new(0));
    rig.spawn(move |mount| {
        mounts.fetch_add(1, SeqCst);
        while !stop.load(SeqCst) {
            if mount.poll() {
                return Outcome::Preempted;
            }
        }
        Outcome::Ended
    });
    mounts
}

fn assert_others_run(rig: Rig, crowd: usize, start: impl Fn(Rig, Stop)) {
    let stop = leak(AtomicBool::new(false));
    let (mut near, far) = socket_pair();
    let reader = spawn_reader(rig, far, 1);
    reader.await_wait(Cause::Io);
    (0..crowd).for_each(|_| start(rig, stop));

    rig.spawn_sleeper(Duration::from_millis(5)).join();
    near.write_all(b"x").unwrap();
    reader.join();
    stop.store(true, SeqCst);
    rig.final_snapshot();
}

fn without_preemption(carriers: usize) -> Rig {
    Rig::with(carriers, Config { time_slice: None, ..Config::default() })
}

#[test]
fn yielders_starve_nothing() {
    assert_others_run(without_preemption(1), 8, start_yielder);
}

#[test]
fn a_rally_starves_nothing() {
    assert_others_run(without_preemption(1), 1, start_rally);
    assert_others_run(without_preemption(2), 8, start_rally);
}

fn start_dynasty(rig: Rig, stop: Stop) {
    fn heir(stop: Stop) -> Job {
        Job::new(move |mount| {
            if !stop.load(SeqCst) {
                mount.carrier.spawn(heir(stop));
            }
            Outcome::Ended
        })
    }
    rig.scheduler.spawn(heir(stop));
}

#[test]
fn tasks_that_start_their_successors_starve_nothing() {
    assert_others_run(Rig::new(1), 2, start_dynasty);
}

#[test]
fn a_tree_of_tasks_is_run_depth_first() {
    fn node(depth: u32, unstarted: &'static AtomicUsize, most: &'static AtomicUsize) -> Job {
        most.fetch_max(unstarted.fetch_add(1, SeqCst), SeqCst);
        Job::new(move |mount| {
            (0..depth.min(1) * 8).for_each(|_| mount.carrier.spawn(node(depth - 1, unstarted, most)));
            unstarted.fetch_sub(1, SeqCst);
            Outcome::Ended
        })
    }
    let rig = Rig::with(1, Config { time_slice: Some(Duration::from_secs(3600)), ..Config::default() });
    let (unstarted, most) = (leak(AtomicUsize::new(0)), leak(AtomicUsize::new(0)));
    rig.scheduler.spawn(node(4, unstarted, most));
    eventually("the tree is done", || unstarted.load(SeqCst) == 0);
    assert!(most.load(SeqCst) < 100, "{most:?} of 4,096 leaves waited at once");
}

#[test]
fn computing_tasks_starve_nothing() {
    // With no spares allowed, only preemption can let the others in.
    let rig = Rig::with(2, Config { max_carriers: 2, ..Config::default() });
    assert_others_run(rig, 8, |rig, stop| _ = start_hog(rig, stop));
    assert!(rig.scheduler.snapshot().cause(Cause::Preempt).yields > 0);
}

#[test]
fn preempted_tasks_get_turns_among_yielders() {
    let (rig, stop) = (Rig::new(1), leak(AtomicBool::new(false)));
    (0..4).for_each(|_| start_yielder(rig, stop));
    let hogs = [start_hog(rig, stop), start_hog(rig, stop)];
    eventually("each hog has had turns", || hogs.iter().all(|mounts| mounts.load(SeqCst) > 5));
    stop.store(true, SeqCst);
}

#[test]
fn a_task_that_nobody_waits_for_is_not_preempted() {
    let (rig, stop) = (Rig::new(1), leak(AtomicBool::new(false)));
    let mounts = start_hog(rig, stop);
    std::thread::sleep(Duration::from_millis(30));
    stop.store(true, SeqCst);
    assert_eq!(rig.final_snapshot().carrier_handoffs, 0);
    assert_eq!(mounts.load(SeqCst), 1);
}

#[test]
fn an_idle_lane_takes_what_a_busy_one_made_runnable() {
    let rig = without_preemption(2);
    let parker = rig.spawn_parker();
    parker.await_wait(Cause::Park);
    rig.spawn(move |mount| {
        let children = [(); 5].map(|()| Job::new(|_| Outcome::Ended));
        mount.carrier.unpark(parker);
        children.iter().for_each(|&child| mount.carrier.spawn(child));
        children.into_iter().chain([parker]).for_each(Job::join);
        Outcome::Ended
    })
    .join();
    let snapshot = rig.final_snapshot();
    assert!(snapshot.steals > 0 && snapshot.carrier_handoffs == 0);
}
