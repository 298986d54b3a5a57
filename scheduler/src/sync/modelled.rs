//! The primitives as loom sees them. It cannot look into crossbeam or the kernel, so those get plain equivalents.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crossbeam_deque::Steal;
pub(crate) use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};
use loom::sync::{Condvar, MutexGuard};

use super::{Relaxed, SeqCst};
use crate::Time;

#[derive(Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

thread_local! {
    /// A model clears this to show that it fails without the fences. loom runs all its threads on the test's own.
    pub(crate) static FENCES_WORK: Cell<bool> = const { Cell::new(true) };
}

pub(crate) fn fence(order: Ordering) {
    if FENCES_WORK.get() {
        loom::sync::atomic::fence(order);
    }
}

pub(crate) fn light_fence() {
    fence(SeqCst);
}

pub(crate) fn heavy_fence() {
    fence(SeqCst);
}

loom::lazy_static! {
    static ref FUTEXES: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
}

/// A deadline passes at once. loom moves that moment over every step of the other threads.
pub(crate) fn futex_wait(word: &AtomicU32, expected: u32, deadline: Option<Time>) -> bool {
    if deadline.is_some() {
        return false;
    }
    let guard = FUTEXES.0.lock();
    if word.load(Relaxed) == expected {
        drop(FUTEXES.1.wait(guard));
    }
    true
}

pub(crate) fn futex_wake(_word: &AtomicU32) {
    let _guard = FUTEXES.0.lock();
    FUTEXES.1.notify_all();
}

/// A queue whose length is read without its lock, so that it orders no more than crossbeam's queues do.
pub(crate) struct Queue<T>(Arc<(Mutex<VecDeque<T>>, AtomicUsize)>);

pub(crate) type Injector<T> = Queue<T>;
pub(crate) type Stealer<T> = Queue<T>;
pub(crate) type Worker<T> = Queue<T>;

impl<T> Queue<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::new((Mutex::new(VecDeque::new()), AtomicUsize::new(0))))
    }

    pub(crate) fn new_fifo() -> Self {
        Self::new()
    }

    pub(crate) fn stealer(&self) -> Self {
        Self(self.0.clone())
    }

    fn change<R>(&self, change: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
        let mut items = self.0.0.lock();
        let result = change(&mut items);
        self.0.1.store(items.len(), Relaxed);
        result
    }

    pub(crate) fn len(&self) -> usize {
        self.0.1.load(Relaxed)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn push(&self, item: T) {
        self.change(|items| items.push_back(item));
    }

    pub(crate) fn pop(&self) -> Option<T> {
        self.change(VecDeque::pop_front)
    }

    pub(crate) fn steal(&self) -> Steal<T> {
        self.pop().map_or(Steal::Empty, Steal::Success)
    }

    pub(crate) fn steal_batch_with_limit(&self, thief: &Self, limit: usize) -> Steal<()> {
        let batch: Vec<T> = self.change(|items| items.drain(..items.len().div_ceil(2).min(limit)).collect());
        if batch.is_empty() {
            return Steal::Empty;
        }
        thief.change(|items| items.extend(batch));
        Steal::Success(())
    }
}
