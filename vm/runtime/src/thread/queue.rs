//! The threads that wait for a monitor or for a thread's end. A queue runs through their records, and allocates nothing.

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use super::Thread;

/// The kind of queue that a thread is in. It is in one at most.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Place {
    Nowhere,
    /// Among those that want to enter a monitor.
    Entering,
    /// In a monitor's wait set.
    Waiting,
    Joining,
}

/// A thread's neighbours, by number. The lock of its queue guards them.
#[derive(Default)]
pub(super) struct Links {
    previous: AtomicU32,
    next: AtomicU32,
    place: AtomicU8,
}

impl Thread {
    /// Exact under the lock of the queue.
    #[inline]
    pub fn place(&self) -> Place {
        [Place::Nowhere, Place::Entering, Place::Waiting, Place::Joining]
            [usize::from(self.links.place.load(Relaxed) % 4)]
    }
}

#[derive(Default)]
pub struct Queue {
    first: u32,
    last: u32,
}

impl Queue {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first == 0
    }

    #[inline]
    pub fn push_back(&mut self, thread: &Thread, place: Place) {
        self.insert(self.last, thread, 0, place);
    }

    #[inline]
    pub fn push_front(&mut self, thread: &Thread, place: Place) {
        self.insert(0, thread, self.first, place);
    }

    #[inline]
    pub fn pop_front(&mut self) -> Option<&'static Thread> {
        Thread::numbered(self.first).inspect(|first| self.remove(first))
    }

    /// Removes a thread that is in this queue.
    #[inline]
    pub fn remove(&mut self, thread: &Thread) {
        self.connect(thread.links.previous.load(Relaxed), thread.links.next.load(Relaxed));
        thread.links.place.store(Place::Nowhere as u8, Relaxed);
    }

    #[inline]
    fn insert(&mut self, previous: u32, thread: &Thread, next: u32, place: Place) {
        debug_assert!(thread.place() == Place::Nowhere);
        thread.links.place.store(place as u8, Relaxed);
        self.connect(previous, thread.number());
        self.connect(thread.number(), next);
    }

    #[inline]
    fn connect(&mut self, earlier: u32, later: u32) {
        match Thread::numbered(earlier) {
            Some(earlier) => earlier.links.next.store(later, Relaxed),
            None => self.first = later,
        }
        match Thread::numbered(later) {
            Some(later) => later.links.previous.store(earlier, Relaxed),
            None => self.last = earlier,
        }
    }
}
