//! The next few tasks of a queue whose tasks are not in this core's cache.
//!
//! With thousands of tasks, or short ones that another core has just made, each switch would wait for memory several
//! times over. The queue cannot be peeked into, so the lane takes some tasks early, and has the host fetch their data
//! while those before them run.

use std::collections::VecDeque;

use crate::Fetch;
use crate::queues::{OwnQueue, TaskRef};

/// From this length on, a queue has enough left for thieves, and its tasks are unlikely to be in the cache.
pub(crate) const LONG_QUEUE: usize = 112;
const DEPTH: usize = 6;
/// How many tasks ahead the data behind a record is fetched. The record itself has arrived by then.
const NEAR: usize = DEPTH / 2;

#[derive(Default)]
pub(crate) struct Lookahead {
    tasks: VecDeque<TaskRef>,
    pub(crate) is_filling: bool,
    /// How many of `tasks` have had their record fetched, and how many their data.
    fetched: (usize, usize),
}

impl Lookahead {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// Whether it holds tasks, or may soon.
    #[inline]
    pub(crate) fn is_in_use(&self) -> bool {
        self.is_filling || !self.is_empty()
    }

    /// The oldest task. Filling stops when the queue runs out.
    #[inline]
    pub(crate) fn pop(&mut self, queue: &OwnQueue) -> Option<TaskRef> {
        if self.is_in_use() { self.advance(queue) } else { queue.pop() }
    }

    fn advance(&mut self, queue: &OwnQueue) -> Option<TaskRef> {
        while self.is_filling && self.tasks.len() <= DEPTH {
            match queue.pop() {
                Some(task) => self.tasks.push_back(task),
                None => self.is_filling = false,
            }
        }
        self.fetched = (self.fetched.0.saturating_sub(1), self.fetched.1.saturating_sub(1));
        self.tasks.pop_front()
    }

    /// Calls `fetch` for all that has become due.
    #[inline(always)]
    pub(crate) fn prefetch(&mut self, mut fetch: impl FnMut(TaskRef, Fetch)) {
        if self.is_empty() {
            return;
        }
        let due = (self.tasks.len(), self.tasks.len().min(NEAR));
        let done = std::mem::replace(&mut self.fetched, due);
        (done.0..due.0).for_each(|index| fetch(self.tasks[index], Fetch::Record));
        (done.1..due.1).for_each(|index| fetch(self.tasks[index], Fetch::Data));
    }

    pub(crate) fn release(&mut self, queue: &OwnQueue) {
        (self.is_filling, self.fetched) = (false, (0, 0));
        self.tasks.drain(..).for_each(|task| queue.push(task));
    }
}
