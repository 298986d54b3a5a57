//! The hand-over of a task's stack, which is plain memory, from the carrier that ran it to the one that wakes it.

use std::sync::Arc;

use loom::cell::UnsafeCell;

use super::{new_task, spawn_with};
use crate::{Cause, Header, Wait};

/// loom fails the model if two accesses to the stack are not ordered.
fn hand_over(cause: Cause, wake: fn(&Header) -> Option<Cause>, unmounts_first: bool) {
    loom::model(move || {
        #[expect(clippy::arc_with_non_send_sync, reason = "loom's threads share one OS thread")]
        let (task, stack) = (new_task(), Arc::new(UnsafeCell::new(())));
        let run = |stack: &UnsafeCell<()>| stack.with_mut(|_| ());
        let waker = spawn_with(&stack, move |stack| wake(task).map(|_| run(stack)));
        if unmounts_first {
            run(&stack);
        }
        let is_given_up = task.begin_wait(Wait::untimed(cause));
        if !is_given_up || !unmounts_first {
            run(&stack);
        }
        assert_eq!(waker.join().unwrap().is_some(), is_given_up);
    });
}

#[test]
fn whoever_ends_a_wait_owns_the_stack() {
    hand_over(Cause::Sleep, Header::wake, true);
    hand_over(Cause::Park, Header::unpark, true);
}

#[test]
#[should_panic = "Causality violation"]
fn waiting_before_the_stack_is_saved_is_caught() {
    hand_over(Cause::Sleep, Header::wake, false);
}
