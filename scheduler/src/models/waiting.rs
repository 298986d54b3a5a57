//! A wait against unparks, interrupts and timeouts.

use std::sync::Arc;

use loom::thread;

use super::{new_task, spawn_with};
use crate::sync::{AtomicBool, Relaxed};
use crate::{Cause, Time, Wait};

/// A task parks until a flag is set. It must see the flag, or else be queued by the thread that sets it.
fn park_until_flag(set_flag_first: bool) {
    loom::model(move || {
        let (task, flag) = (new_task(), Arc::new(AtomicBool::new(false)));
        let unparker = spawn_with(&flag, move |flag| {
            flag.store(set_flag_first, Relaxed);
            let queued = task.unpark().is_some();
            flag.store(true, Relaxed);
            queued
        });
        let mut parked = false;
        while !parked && !flag.load(Relaxed) {
            parked = task.begin_wait(Wait::untimed(Cause::Park));
        }
        assert_eq!(unparker.join().unwrap(), parked, "a wake-up was lost");
    });
}

#[test]
fn park_against_unpark() {
    park_until_flag(true);
}

#[test]
#[should_panic = "a wake-up was lost"]
fn unparking_before_the_condition_holds_is_caught() {
    park_until_flag(false);
}

#[test]
fn park_against_unpark_and_interrupt_queues_the_task_once() {
    for deadline in [Time::NEVER, Time::default()] {
        loom::model(move || {
            let task = new_task();
            let wakers = [thread::spawn(|| task.unpark()), thread::spawn(|| task.wake())];
            let parked = task.begin_wait(Wait { cause: Cause::Park, deadline });
            let queued: Vec<_> = wakers.into_iter().filter_map(|waker| waker.join().unwrap()).collect();
            assert_eq!(queued, if parked { vec![Cause::Park] } else { vec![] });
            assert_eq!(task.waiting(), None);
            assert_eq!(task.take_permit(), deadline != Time::NEVER);
            assert!(!task.take_permit());
        });
    }
}

#[test]
fn only_an_unpark_ends_a_park_with_no_deadline() {
    loom::model(|| {
        let task = new_task();
        let waker = thread::spawn(|| task.wake());
        assert!(task.begin_wait(Wait::untimed(Cause::Park)));
        assert_eq!(waker.join().unwrap(), None);
        assert_eq!(task.unpark(), Some(Cause::Park));
    });
}

#[test]
fn an_interrupt_is_seen_or_ends_the_wait() {
    loom::model(|| {
        let (task, interrupted) = (new_task(), Arc::new(AtomicBool::new(false)));
        let interrupter = spawn_with(&interrupted, move |interrupted| {
            interrupted.store(true, Relaxed);
            task.wake().is_some()
        });
        let mut asleep = false;
        while !asleep && !interrupted.load(Relaxed) {
            asleep = task.begin_wait(Wait::untimed(Cause::Sleep));
        }
        assert_eq!(interrupter.join().unwrap(), asleep);
    });
}

#[test]
fn an_unpark_leaves_a_sleeper_asleep_and_keeps_the_permit() {
    loom::model(|| {
        let task = new_task();
        let unparker = thread::spawn(|| task.unpark());
        assert!(task.begin_wait(Wait::untimed(Cause::Sleep)));
        assert_eq!(unparker.join().unwrap(), None);
        assert_eq!(task.wake(), Some(Cause::Sleep));
        assert!(task.take_permit());
    });
}

#[test]
fn blocking_in_place_against_unpark() {
    loom::model(|| {
        let task = new_task();
        let unparker = thread::spawn(|| task.unpark());
        task.block(Wait::untimed(Cause::Park));
        assert!(!task.take_permit());
        assert_eq!(unparker.join().unwrap(), None, "a task that blocks in place is never queued");
    });
}

#[test]
fn a_timeout_in_place_against_unpark_keeps_the_permit() {
    loom::model(|| {
        let task = new_task();
        let unparker = thread::spawn(|| task.unpark());
        task.block(Wait { cause: Cause::Park, deadline: Time::default() });
        assert_eq!(task.waiting(), None);
        assert_eq!(unparker.join().unwrap(), None);
        assert!(task.take_permit());
    });
}
