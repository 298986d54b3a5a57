//! Cycles of threads that wait for each other, with no timeout, at monitors, exclusive locks and class initialisers.
//!
//! A thread waits for one other at most, so the search follows chains. It follows each within one pause, so a cycle
//! that it reports is real. A deadlock lasts, so one that was there when the search began is found.

use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use weft_runtime::Thread;
use weft_runtime::metrics::Cause;
use weft_runtime::metrics::threads::{Activity, Awaiting, State};

use super::survey::{CutShort, Survey};
use super::view::{View, rough_activity};

/// The rest between two searches for the gauge is at least this long, and this many times as long as a search.
const SHORTEST_REST: Duration = Duration::from_secs(1);
const REST_PER_WORK: u32 = 100;
/// The gauge is not worth holding the program up for a thread that is slow to stop.
const WATCH_PATIENCE: Duration = Duration::from_millis(5);

fn waits_for_ever(activity: Activity) -> bool {
    matches!(activity.state, State::Blocked | State::Waiting) && activity.cause != Some(Cause::Io)
}

/// The thread without which this one cannot go on.
fn holder(view: View<'_>) -> Option<View<'_>> {
    if let Some(guest) = view.guest() {
        return Some(guest);
    }
    let awaited = waits_for_ever(view.activity()).then(|| view.awaited()).flatten()?;
    View::of_object(view.pause, awaited.owner.filter(|_| awaited.awaiting != Awaiting::Notification)?)
}

pub fn is_all_monitors(cycle: &[View<'_>]) -> bool {
    cycle.iter().all(|view| view.activity().state == State::Blocked)
}

#[derive(Default)]
pub struct Search {
    /// The numbers of the threads that chains have passed through.
    passed: FxHashSet<u32>,
}

impl Search {
    /// The cycle that the chain from `start` ends in, unless an earlier chain did too.
    pub fn follow<'a>(&mut self, start: View<'a>) -> Option<Vec<View<'a>>> {
        // Most threads that queue for a lock are in no cycle, so they are not remembered.
        let mut view = holder(start)?;
        let mut chain = Vec::new();
        while self.passed.insert(view.record.number()) {
            chain.push(view);
            view = holder(view)?;
        }
        let entry = chain.iter().position(|it| it.record.number() == view.record.number())?;
        Some(chain.split_off(entry))
    }
}

/// Visits each cycle in a pause. In it, each thread waits for the next.
pub(super) fn find(survey: &mut Survey, mut visit: impl FnMut(&[View<'_>])) -> Result<(), CutShort> {
    let mut search = Search::default();
    let candidates = Thread::all().filter(|record| waits_for_ever(rough_activity(record)));
    survey.visit(candidates, |view| search.follow(view).iter().for_each(|cycle| visit(cycle)))
}

/// How many threads are in cycles.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub all: u64,
    pub platform: u64,
    pub platform_on_monitors: u64,
}

static LATEST: Mutex<Counts> = Mutex::new(Counts { all: 0, platform: 0, platform_on_monitors: 0 });

pub(super) fn latest_counts() -> Counts {
    *LATEST.lock()
}

/// Starts the thread that keeps the gauges up to date, so that a scrape need not search.
pub fn watch_for_deadlocks() -> io::Result<()> {
    let watch = || {
        let mut rest = SHORTEST_REST;
        loop {
            thread::sleep(rest);
            let began = Instant::now();
            if let Some(counts) = count() {
                *LATEST.lock() = counts;
            }
            rest = SHORTEST_REST.max(began.elapsed() * REST_PER_WORK);
        }
    };
    thread::Builder::new().name("weft-deadlocks".into()).spawn(watch).map(drop)
}

/// `None` if the search could not see every thread, and found no more than the gauges already show.
fn count() -> Option<Counts> {
    let mut counts = Counts::default();
    let mut survey = Survey::new(WATCH_PATIENCE);
    let searched = find(&mut survey, |cycle| {
        let platform = cycle.iter().filter(|view| !view.is_virtual()).count() as u64;
        counts.all += cycle.len() as u64;
        counts.platform += platform;
        counts.platform_on_monitors += if is_all_monitors(cycle) { platform } else { 0 };
    });
    (searched.is_ok() && survey.saw_every_stack() || counts.all > latest_counts().all).then_some(counts)
}
