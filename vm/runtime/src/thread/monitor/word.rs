//! The changes of a lock word. They are written over a trait so that loom runs them too.

use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};

use super::table::Monitor;
use super::{DEPTH_MASK, DEPTH_ONE, HASHED, TAG_BITS, TAG_MASK};
use crate::thread::Thread;

/// The thread does not own the monitor.
#[derive(Debug)]
pub(super) struct NotOwner;

/// An object's word, and the records that it may name.
pub(super) trait LockWord: Copy {
    fn read(self, order: Ordering) -> u32;

    fn replace(self, seen: u32, new: u32, order: Ordering) -> bool;

    /// The record that a word names, if it is inflated.
    fn record_in(self, word: u32) -> Option<&'static Monitor>;

    /// The object's record, which is valid until the next safepoint.
    fn inflate(self) -> &'static Monitor;

    /// Enters for the thread whose thin lock is `me`, if that takes no waiting.
    #[inline]
    fn try_enter(self, me: u32) -> bool {
        self.read(Relaxed) == 0 && self.replace(0, me, Acquire) || self.try_enter_used(me)
    }

    #[inline(never)]
    fn try_enter_used(self, me: u32) -> bool {
        loop {
            let seen = self.read(Acquire);
            let entered = match self.record_in(seen) {
                Some(monitor) => return monitor.try_enter(me),
                None if seen == 0 => me,
                None if seen & TAG_MASK == HASHED || seen == me | DEPTH_MASK => return self.inflate().try_enter(me),
                None if seen & !DEPTH_MASK == me => seen + DEPTH_ONE,
                None => return false,
            };
            if self.replace(seen, entered, Acquire) {
                return true;
            }
        }
    }

    /// Gives a thread that the caller must wake.
    #[inline]
    fn exit(self, me: u32) -> Result<Option<&'static Thread>, NotOwner> {
        if self.read(Relaxed) == me && self.replace(me, 0, Release) { Ok(None) } else { self.exit_used(me) }
    }

    #[inline(never)]
    fn exit_used(self, me: u32) -> Result<Option<&'static Thread>, NotOwner> {
        loop {
            let seen = self.read(Acquire);
            if let Some(monitor) = self.record_in(seen) {
                return if monitor.owner() == me { Ok(monitor.exit()) } else { Err(NotOwner) };
            }
            if seen & !DEPTH_MASK != me {
                return Err(NotOwner);
            }
            if self.replace(seen, if seen == me { 0 } else { seen - DEPTH_ONE }, Release) {
                return Ok(None);
            }
        }
    }

    /// The word as hashed and not locked. Its hash is that of `fresh`, unless it has one.
    fn hash_or(self, seen: u32, fresh: u32) -> u32 {
        if seen == 0 && self.replace(0, fresh, Relaxed) { fresh } else { self.inflate().hash_or(fresh) }
    }

    /// Moves the word's state into a free record, unless it has one already, which is then the error.
    fn move_into(self, free: &Monitor) -> Result<(), &'static Monitor> {
        loop {
            let seen = self.read(Acquire);
            if let Some(other) = self.record_in(seen) {
                return Err(other);
            }
            let (hashed, thin) = if seen & TAG_MASK == HASHED { (seen, 0) } else { (0, seen) };
            free.displaced.store(hashed, Relaxed);
            free.reset(thin & !DEPTH_MASK, (thin & DEPTH_MASK) >> TAG_BITS);
            // It acquires what the last owner of the thin lock did, for whoever enters the record.
            if self.replace(seen, free.word(), AcqRel) {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use loom::cell::UnsafeCell;

    use super::super::thin_lock_of;
    use super::*;
    use crate::thread::sync::{AtomicU32, Mutex};

    struct Object {
        word: AtomicU32,
        record: Monitor,
        /// Stands for the lock of the free list.
        inflating: Mutex<()>,
        /// loom fails the model if two accesses to it are not ordered.
        guarded: UnsafeCell<()>,
        is_ordered: bool,
    }

    impl LockWord for &'static Object {
        fn read(self, order: Ordering) -> u32 {
            self.word.load(order)
        }

        fn replace(self, seen: u32, new: u32, order: Ordering) -> bool {
            self.word.compare_exchange(seen, new, if self.is_ordered { order } else { Relaxed }, Relaxed).is_ok()
        }

        fn record_in(self, word: u32) -> Option<&'static Monitor> {
            (word == self.record.word()).then_some(&self.record)
        }

        fn inflate(self) -> &'static Monitor {
            let _inflating = self.inflating.lock();
            self.move_into(&self.record).err().unwrap_or(&self.record)
        }
    }

    /// Two threads enter and exit, one of them twice over, while `third` has its way with the word.
    fn lock_against(third: fn(&'static Object), is_ordered: bool) {
        fn visit(object: &'static Object, me: u32, depth: u32) {
            if depth == 0 {
                object.guarded.with_mut(|_| ());
            } else if object.try_enter(me) {
                visit(object, me, depth - 1);
                assert!(object.exit(me).unwrap().is_none());
            }
        }
        let threads = [Thread::allocate(), Thread::allocate()];
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(2);
        builder.check(move || {
            let (word, inflating, guarded) = Default::default();
            let object =
                &*Box::leak(Box::new(Object { word, record: Monitor::new(1), inflating, guarded, is_ordered }));
            let visitors = [1, 2].map(|depth| {
                let me = thin_lock_of(threads[depth as usize - 1]);
                loom::thread::spawn(move || visit(object, me, depth))
            });
            third(object);
            visitors.into_iter().for_each(|visitor| visitor.join().unwrap());
            assert!(object.inflate().is_idle());
        });
    }

    #[test]
    fn a_thin_lock_against_inflation() {
        lock_against(|object| _ = object.inflate(), true);
    }

    #[test]
    fn a_thin_lock_against_a_hash() {
        let hash_twice = |object: &'static Object| {
            let [first, second] = [7, 9].map(|hash| object.hash_or(object.read(Acquire), hash << TAG_BITS | HASHED));
            assert_eq!([first, second], [7 << TAG_BITS | HASHED; 2]);
        };
        lock_against(hash_twice, true);
    }

    #[test]
    #[should_panic = "Causality violation"]
    fn a_thin_lock_without_ordering_is_caught() {
        lock_against(|_| (), false);
    }
}
