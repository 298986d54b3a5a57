//! How a thread that starts to run and a pause that begins see each other.
//!
//! Each raises its own flag and then looks at the other's. So at least one gives way.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::sync::{AtomicBool, fence};

/// "This thread is running", or "a pause is in force". Lowering it publishes what was done to the heap meanwhile.
#[derive(Default)]
pub(super) struct Flag(AtomicBool);

impl Flag {
    /// After this, a look at the other side's flag is conclusive.
    #[inline]
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
        fence(SeqCst);
    }

    #[inline]
    pub fn lower(&self) {
        self.0.store(false, Release);
    }

    #[inline]
    pub fn is_raised(&self) -> bool {
        self.0.load(Acquire)
    }
}

#[cfg(not(test))]
pub(super) static PAUSED: Flag = Flag(AtomicBool::new(false));

#[cfg(test)]
loom::lazy_static! {
    pub(super) static ref PAUSED: Flag = Flag::default();
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use loom::cell::UnsafeCell;

    use super::*;

    /// A thread returns from native code twice while a pause begins and ends. loom fails the model if two accesses to
    /// the heap are not ordered.
    fn return_against_pause(raise: fn(&Flag)) {
        fn touch_unless(other: &Flag, own: &Flag, heap: &UnsafeCell<()>, raise: fn(&Flag)) {
            raise(own);
            if !other.is_raised() {
                heap.with_mut(|_| ());
            }
            own.lower();
        }
        loom::model(move || {
            let shared = Rc::new((Flag::default(), Flag::default(), UnsafeCell::new(())));
            let copy = shared.clone();
            let collector = loom::thread::spawn(move || touch_unless(&copy.0, &copy.1, &copy.2, raise));
            let (running, paused, heap) = &*shared;
            (0..2).for_each(|_| touch_unless(paused, running, heap, raise));
            collector.join().unwrap();
        });
    }

    #[test]
    fn no_thread_runs_in_a_pause() {
        return_against_pause(Flag::raise);
    }

    #[test]
    #[should_panic = "Causality violation"]
    fn a_handshake_without_its_fence_is_caught() {
        return_against_pause(|flag| flag.0.store(true, Relaxed));
    }
}
