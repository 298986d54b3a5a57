//! Lanes going idle against new work, and thieves against a lane's holder.

use std::ptr;
use std::sync::Arc;

use super::{bounded_model, break_fences, new_task, spawn_with};
use crate::lane::LaneId;
use crate::queues::{OwnQueue, Queues, RunNext};

/// Queues whose first `searchers` lanes are awake and searching.
fn queues_with(lanes: usize, searchers: usize) -> (Arc<Queues>, Vec<OwnQueue>) {
    let (queues, own) = Queues::new(lanes);
    for lane in LaneId::all(searchers) {
        assert!(!queues.idle.wake_up(lane) && queues.idle.try_begin_search());
    }
    (Arc::new(queues), own)
}

/// Searches once. Returns whether it found work, and whether it roused a lane.
fn search(queues: &Queues, lane: LaneId, own: &OwnQueue) -> (bool, bool) {
    let found = queues.take_injected(own) && own.pop().is_some();
    let roused = if found { queues.end_search() } else { queues.fall_asleep(lane, true) };
    (found, roused.is_some())
}

/// However the searchers and the new tasks interleave, each task is taken or some lane is roused for it.
fn searchers_against_new_work(lanes: usize, searchers: usize, tasks: usize) {
    bounded_model(move || {
        let (queues, own) = queues_with(lanes, searchers);
        let searches: Vec<_> = LaneId::all(searchers)
            .zip(own)
            .map(|(lane, own)| spawn_with(&queues, move |queues| search(queues, lane, &own)))
            .collect();
        let mut roused = (0..tasks).filter_map(|_| queues.inject(new_task())).count();
        let mut taken = 0;
        for search in searches {
            let (found, has_roused) = search.join().unwrap();
            taken += usize::from(found);
            roused += usize::from(has_roused);
        }
        assert!(taken == tasks || roused > 0, "work waits while a lane sleeps");
    });
}

#[test]
fn the_only_lane_going_idle_against_new_work() {
    searchers_against_new_work(1, 1, 1);
}

#[test]
fn a_searcher_that_finds_work_passes_the_search_on() {
    searchers_against_new_work(2, 1, 2);
}

#[test]
fn two_searchers_going_idle_against_new_work() {
    searchers_against_new_work(3, 2, 1);
}

#[test]
#[should_panic = "work waits while a lane sleeps"]
fn going_idle_without_fences_is_caught() {
    break_fences();
    searchers_against_new_work(1, 1, 1);
}

#[test]
fn a_lane_that_wakes_by_itself_against_being_chosen() {
    loom::model(|| {
        let (queues, _own) = queues_with(1, 0);
        let injector = spawn_with(&queues, |queues| queues.inject(new_task()));
        let is_searching = queues.idle.wake_up(LaneId(0));
        assert_eq!(injector.join().unwrap().is_some(), is_searching);
        assert_eq!(queues.idle.has_free_lane(), is_searching);
    });
}

#[test]
fn stealing_runs_each_task_once() {
    loom::model(|| {
        let (queues, mut own) = Queues::new(2);
        let (thief_queue, victim_queue) = (own.remove(1), own.remove(0));
        let shared = Arc::new((queues, RunNext::default()));
        let thief = spawn_with(&shared, move |(queues, run_next)| {
            queues.steal(LaneId(0), &thief_queue);
            std::iter::from_fn(|| thief_queue.pop()).chain(run_next.take()).collect::<Vec<_>>()
        });
        let (run_next, tasks) = (&shared.1, [new_task(), new_task(), new_task()]);
        for task in tasks {
            if !run_next.offer(task) {
                victim_queue.push(task);
            }
        }
        let mut run: Vec<_> = std::iter::from_fn(|| run_next.take().or_else(|| victim_queue.pop())).collect();
        run.extend(thief.join().unwrap());
        for task in tasks {
            assert_eq!(run.iter().filter(|&&other| ptr::eq(task, other)).count(), 1);
        }
    });
}
