//! Threads grouped by stack, and their deadlocks.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use weft_runtime::Thread;
use weft_runtime::backtrace::{MAX_DEPTH, Position};
use weft_runtime::class::unloading::Hold;
use weft_runtime::metrics::threads::{Activity, Group, Member, State, ThreadSummary};

use super::deadlocks;
use super::survey::{PATIENCE, Survey};
use super::view::{Narrator, View};

/// These two bound a summary's size. The full dump has every thread.
const MAX_GROUPS: usize = 2000;
const MAX_MEMBERS: usize = 10;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    activity: Activity,
    stack: Option<Vec<Position>>,
}

impl Key {
    fn of(view: View<'_>, mut buffer: Vec<Position>) -> Self {
        let stack = view.stack(MAX_DEPTH).map(|stack| {
            buffer.clear();
            buffer.extend(stack.map(Position::from));
            buffer
        });
        Self { activity: view.activity(), stack }
    }
}

#[derive(Default)]
struct Tally {
    count: u64,
    members: Vec<Member>,
}

impl Tally {
    fn add(&mut self, view: View<'_>) {
        self.count += 1;
        if self.members.len() < MAX_MEMBERS {
            self.members.push(view.member());
        }
    }
}

/// The caller runs no Java.
pub fn summary() -> ThreadSummary {
    let (_hold, mut survey) = (Hold::take(), Survey::new(PATIENCE));
    let mut cycles = Vec::new();
    let alone = |&view: &View<'_>| (Key::of(view, Vec::new()), Tally { count: 1, members: vec![view.member()] });
    let searched = deadlocks::find(&mut survey, |cycle| cycles.push(cycle.iter().map(alone).collect::<Vec<_>>()));

    let mut tallies = FxHashMap::<Key, Tally>::default();
    let (mut ungrouped, mut buffer) = (0, Vec::new());
    let add = |view: View<'_>| {
        let key = Key::of(view, std::mem::take(&mut buffer));
        if let Some(tally) = tallies.get_mut(&key) {
            tally.add(view);
        } else if tallies.len() < MAX_GROUPS || key.activity.is_mounted {
            tallies.entry(key.clone()).or_default().add(view);
        } else {
            ungrouped += 1;
        }
        buffer = key.stack.unwrap_or_default();
    };
    let is_cut_short = searched.and_then(|()| survey.visit(Thread::all(), add)).is_err();

    let mut narrator = Narrator::default();
    let mut describe = |(Key { activity, stack }, Tally { count, members })| {
        let stack = stack.map(|stack| narrator.describe(&stack, activity.state));
        Group { activity, stack, count, members }
    };
    let mut groups: Vec<_> = tallies.into_iter().map(&mut describe).collect();
    groups.sort_by_key(|Group { activity, count, members, .. }| {
        (Reverse((activity.is_pinned(), activity.state == State::Blocked, *count)), members[0].identity.id)
    });
    let deadlocks = cycles.into_iter().map(|cycle| cycle.into_iter().map(&mut describe).collect()).collect();
    ThreadSummary { deadlocks, groups, ungrouped, is_cut_short }
}
