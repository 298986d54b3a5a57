//! The next few tasks of a long queue.
//!
//! With thousands of tasks, each switch would wait for memory several times over. The queue cannot be peeked into, so
//! the lane takes some tasks early, and has the host fetch their data while those before them run.

use std::collections::VecDeque;

use crate::queues::{OwnQueue, TaskRef};

/// From this length on, a queue has enough left for thieves, and its tasks are unlikely to be in the cache.
pub(crate) const LONG_QUEUE: usize = 112;
const DEPTH: usize = 6;

/// Tasks that are about to run, as [`Runner::prefetch`](crate::Runner::prefetch) takes them.
#[derive(Clone, Copy)]
pub(crate) struct Upcoming {
    pub(crate) near: TaskRef,
    pub(crate) far: TaskRef,
}

#[derive(Default)]
pub(crate) struct Lookahead {
    tasks: VecDeque<TaskRef>,
    is_filling: bool,
    upcoming: Option<Upcoming>,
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

    /// It stops by itself when the queue runs out.
    pub(crate) fn start(&mut self) {
        self.is_filling = true;
    }

    /// The oldest task.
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
        let next = self.tasks.pop_front();
        self.upcoming =
            self.tasks.get(DEPTH / 2 - 1).zip(self.tasks.back()).map(|(&near, &far)| Upcoming { near, far });
        next
    }

    #[inline]
    pub(crate) fn take_upcoming(&mut self) -> Option<Upcoming> {
        self.upcoming.take()
    }

    pub(crate) fn release(&mut self, queue: &OwnQueue) {
        (self.is_filling, self.upcoming) = (false, None);
        self.tasks.drain(..).for_each(|task| queue.push(task));
    }
}
