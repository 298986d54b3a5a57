//! A hand-off against the carrier coming back.

use std::sync::Arc;

use loom::cell::UnsafeCell;

use super::{break_fences, spawn_with};
use crate::tenure::Tenure;

#[derive(Default)]
struct Lane {
    tenure: Tenure,
    /// Stands for the holder's private state. loom fails the model if two accesses to it are not ordered.
    private: UnsafeCell<()>,
}

// SAFETY: loom checks each access to `private`, and runs all its threads on one of the system's.
unsafe impl Sync for Lane {}

fn seize_against_return() {
    loom::model(|| {
        let lane = Arc::new(Lane::default());
        let watchdog = spawn_with(&lane, |lane| {
            let seized = lane.tenure.seize();
            if seized {
                lane.private.with_mut(|_| ());
            }
            seized
        });
        let kept = (0..2).all(|_| {
            lane.private.with_mut(|_| ());
            lane.tenure.step_out();
            lane.tenure.step_in()
        });
        if kept {
            lane.private.with_mut(|_| ());
        }
        assert_ne!(watchdog.join().unwrap(), kept, "the lane must have one holder");
    });
}

#[test]
fn a_lane_has_one_holder() {
    seize_against_return();
}

#[test]
#[should_panic = "Causality violation"]
fn a_hand_off_without_fences_is_caught() {
    break_fences();
    seize_against_return();
}
