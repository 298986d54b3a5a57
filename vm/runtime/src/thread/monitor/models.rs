//! loom models of an inflated monitor: entering, exiting, waiting and notifying.

use std::cell::Cell;
use std::rc::Rc;

use loom::cell::UnsafeCell;
use loom::thread::JoinHandle;

use super::inflated::Lock;
use super::thin_lock_of;
use crate::thread::sync::Mutex;
use crate::thread::{Place, Thread};

#[derive(Default)]
struct Model {
    lock: Lock,
    /// What the lock guards. loom fails the model if two accesses to it are not ordered.
    guarded: UnsafeCell<u32>,
    /// The numbers of the threads that have been woken.
    woken: Mutex<Vec<u32>>,
    forgets_to_wake: Cell<bool>,
}

/// What a thread has left to do. It stops where a real one would wait, and is run again if it has been woken.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Task {
    /// Adds one, and notifies.
    Add {
        has_queued: bool,
    },
    /// Waits until the count is not zero.
    Await {
        has_queued: bool,
    },
    /// The same, and about to time out.
    TimeOut,
    Done,
}

impl Model {
    fn wake(&self, thread: Option<&'static Thread>) {
        if !self.forgets_to_wake.get() {
            self.woken.lock().extend(thread.map(|thread| thread.number()));
        }
    }

    fn enter(&self, me: &Thread, has_queued: bool) -> bool {
        !has_queued && self.lock.try_enter(thin_lock_of(me)) || self.lock.enter_or_queue(me, has_queued)
    }

    fn run(&self, me: &'static Thread, task: Task) -> Task {
        match task {
            Task::Add { has_queued } if !self.enter(me, has_queued) => return Task::Add { has_queued: true },
            Task::Add { .. } => {
                // SAFETY: loom checks the access.
                self.guarded.with_mut(|count| unsafe { *count += 1 });
                self.lock.notify(false);
            }
            Task::Await { has_queued } if !self.enter(me, has_queued) => return Task::Await { has_queued: true },
            // SAFETY: as above.
            Task::Await { .. } if self.guarded.with(|count| unsafe { *count }) == 0 => {
                self.wake(self.lock.begin_wait(me).1);
                return Task::Await { has_queued: true };
            }
            Task::Await { .. } => {}
            Task::TimeOut => return self.run(me, Task::Await { has_queued: !self.lock.give_up_waiting(me) }),
            Task::Done => return Task::Done,
        }
        self.wake(self.lock.exit());
        Task::Done
    }
}

/// Runs the tasks against each other until each stops, and then those that were woken. All must end.
fn check(tasks: &'static [Task], forgets_to_wake: bool) {
    let threads = &*tasks.iter().map(|_| Thread::allocate()).collect::<Vec<_>>().leak();
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let model = Rc::new(Model { forgets_to_wake: forgets_to_wake.into(), ..Model::default() });
        let start = |(thread, &task): (&'static Thread, &Task)| {
            if task == Task::TimeOut {
                model.run(thread, Task::Await { has_queued: false });
            }
            let model = model.clone();
            loom::thread::spawn(move || model.run(thread, task))
        };
        let running: Vec<JoinHandle<Task>> = threads.iter().copied().zip(tasks).map(start).collect();
        let mut left: Vec<Task> = running.into_iter().map(|thread| thread.join().unwrap()).collect();
        loop {
            let Some(number) = model.woken.lock().pop() else { break };
            let index = threads.iter().position(|thread| thread.number() == number).unwrap();
            left[index] = model.run(threads[index], left[index]);
        }
        assert!(left.iter().all(|&task| task == Task::Done), "a thread was left waiting: {left:?}");
        assert!(model.lock.is_idle() && threads.iter().all(|thread| thread.place() == Place::Nowhere));
    });
}

const ADD: Task = Task::Add { has_queued: false };

#[test]
fn three_threads_enter_and_exit() {
    check(&[ADD, ADD, ADD], false);
}

#[test]
fn a_wait_against_notifications() {
    check(&[Task::Await { has_queued: false }, ADD, ADD], false);
}

#[test]
fn a_timeout_against_a_notification() {
    check(&[Task::TimeOut, ADD], false);
}

#[test]
#[should_panic = "a thread was left waiting"]
fn an_exit_that_wakes_no_successor_is_caught() {
    check(&[ADD, ADD], true);
}
