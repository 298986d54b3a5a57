//! A timeout against an unpark, and the wheel against a plain list.

use std::ptr;
use std::sync::Arc;

use loom::thread;

use super::{bounded_model, new_task, spawn_with};
use crate::lane::LaneId;
use crate::queues::TaskRef;
use crate::timers::Timers;
use crate::{Cause, Time, Wait};

const SOON: Time = Time::from_nanos(1 << 20);
const LATER: Time = Time::from_nanos(1 << 30);

fn fired(timers: &Timers, now: Time) -> Vec<TaskRef> {
    let mut tasks = Vec::new();
    timers.expire(now, |task, _| tasks.push(task));
    tasks
}

#[test]
fn a_timed_park_against_its_timeout_and_an_unpark_queues_the_task_once() {
    bounded_model(|| {
        let (task, timers) = (new_task(), Arc::new(Timers::new(LaneId(0), Time::default())));
        timers.set(task, SOON);
        let timeout = spawn_with(&timers, |timers| fired(timers, SOON)[0].wake());
        let unparker = thread::spawn(|| task.unpark());
        let parked = task.begin_wait(Wait { cause: Cause::Park, deadline: SOON });
        let queued = [timeout, unparker].into_iter().filter_map(|waker| waker.join().unwrap()).count();
        assert_eq!(queued, usize::from(parked));
    });
}

/// A task that was woken early resumes on another lane and sets a timer there, while its old one fires.
fn move_against_expiry(cancel_first: bool) {
    loom::model(move || {
        let wheels = Arc::new([0, 1].map(|lane| Timers::new(LaneId(lane), Time::default())));
        let (neighbour, task) = (new_task(), new_task());
        wheels[0].set(neighbour, SOON);
        wheels[0].set(task, SOON);
        let old_lane = spawn_with(&wheels, |wheels| fired(&wheels[0], SOON));
        if cancel_first && let Some(lane) = Timers::lane_of(task) {
            wheels[lane.index()].cancel(task);
        }
        wheels[1].set(task, LATER);

        let neighbour_fired = old_lane.join().unwrap().iter().any(|&fired| ptr::eq(fired, neighbour));
        let moved = Timers::lane_of(task) == Some(LaneId(1)) && fired(&wheels[1], LATER).len() == 1;
        assert!(neighbour_fired && moved, "a timer was lost");
    });
}

#[test]
fn cancelling_against_expiry() {
    move_against_expiry(true);
}

#[test]
#[should_panic = "a timer was lost"]
fn a_second_timer_without_a_cancel_is_caught() {
    move_against_expiry(false);
}

/// Not a model of a race: the wheel is built of loom's atomics here, and those work only inside a model.
#[test]
fn timers_fire_once_and_neither_early_nor_more_than_a_tick_late() {
    const TICK_NANOS: u64 = 1 << 15;
    let mut builder = loom::model::Builder::new();
    builder.max_branches = 100_000;
    for seed in 0..100 {
        builder.check(move || {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut now = random.u64(..1 << 50);
            let timers = Timers::new(LaneId(0), Time::from_nanos(now));
            let mut tasks: Vec<(TaskRef, Option<u64>)> = (0..12).map(|_| (new_task(), None)).collect();
            for _ in 0..300 {
                let scale = random.u32(10..=20 + seed as u32 % 30);
                let span = random.u64(..1 << scale);
                let (task, deadline) = &mut tasks[random.usize(..12)];
                if deadline.is_none() {
                    let chosen = if random.u8(..20) == 0 { u64::MAX } else { now + span };
                    timers.set(task, Time::from_nanos(*deadline.insert(chosen)));
                } else if random.bool() {
                    timers.cancel(task);
                    *deadline = None;
                } else {
                    now += span;
                    for task in fired(&timers, Time::from_nanos(now)) {
                        let (_, deadline) = tasks.iter_mut().find(|(other, _)| ptr::eq(task, *other)).unwrap();
                        assert!(deadline.take().is_some_and(|deadline| deadline <= now), "seed {seed}");
                    }
                }
                for (task, deadline) in &tasks {
                    assert_eq!(Timers::lane_of(task).is_some(), deadline.is_some(), "seed {seed}");
                    let latest = deadline.map_or(u64::MAX, |deadline| deadline.saturating_add(TICK_NANOS));
                    assert!(now < latest && timers.next_due().as_nanos() <= latest, "seed {seed}");
                }
            }
        });
    }
}
