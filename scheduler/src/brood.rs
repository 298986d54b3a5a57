//! New tasks that run in their parent's turn.
//!
//! A task that starts a few others and then waits is usually waiting for them. If they went to the back of a long
//! queue, a tree of such tasks would be run breadth first, with all of it in memory at once. So they go first, in the
//! order in which they were started. Only the lane's holder sees them, so they join the queue as soon as another lane
//! has nothing to do, and when the turn has lasted a time slice.

use crate::queues::{OwnQueue, TaskRef};

/// A task that starts more than this many is feeding the queue, and not waiting for a few results.
const MOST_CHILDREN: usize = 32;

#[derive(Default)]
pub(crate) struct Brood {
    /// The next to run is the last.
    stack: Vec<TaskRef>,
    /// Where the latest parent's children begin in `stack`.
    siblings_from: usize,
    /// The children of the running task, oldest first.
    newborn: Vec<TaskRef>,
    /// Whether the running task has had children go to the queue, which later ones must not overtake.
    is_closed: bool,
}

impl Brood {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.stack.is_empty() && self.newborn.is_empty()
    }

    /// Takes a child of the running task, if it `may` and has room. If not, the caller queues it.
    #[inline]
    pub(crate) fn adopt(&mut self, child: TaskRef, may: bool, queue: &OwnQueue) -> bool {
        self.is_closed |= !may || self.newborn.len() == MOST_CHILDREN;
        if self.is_closed {
            self.release_newborn(queue);
        } else {
            self.newborn.push(child);
        }
        !self.is_closed
    }

    /// The running task has stopped. Unless it `gives_its_turn`, its children go to the queue.
    #[inline]
    pub(crate) fn settle(&mut self, gives_its_turn: bool, queue: &OwnQueue) {
        self.is_closed = false;
        if self.newborn.is_empty() {
            return;
        }
        if gives_its_turn {
            self.siblings_from = self.stack.len();
            self.stack.extend(self.newborn.drain(..).rev());
        } else {
            self.release_newborn(queue);
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<TaskRef> {
        self.stack.pop()
    }

    /// Whether some children of the latest parent have yet to run.
    #[inline]
    pub(crate) fn has_siblings(&self) -> bool {
        self.stack.len() > self.siblings_from
    }

    /// Lets `task` run after those children.
    pub(crate) fn follow_siblings(&mut self, task: TaskRef) {
        self.stack.insert(self.siblings_from, task);
    }

    pub(crate) fn release_all(&mut self, queue: &OwnQueue) {
        self.stack.drain(..).rev().for_each(|task| queue.push(task));
        self.release_newborn(queue);
    }

    #[inline]
    fn release_newborn(&mut self, queue: &OwnQueue) {
        if !self.newborn.is_empty() {
            self.newborn.drain(..).for_each(|task| queue.push(task));
        }
    }
}
