//! `java.lang.ref`.
//!
//! A soft reference is strong, unless a full collection is short of memory or finds it stale. With no finalizers
//! nothing can revive an object, so all the references that a trace met are settled in one pass after it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use crate::Ref;

#[derive(Default)]
pub(crate) struct References {
    clears_soft: AtomicBool,
    /// The live references, at their new addresses, whose referents this collection has not traced.
    discovered: Mutex<Vec<Ref>>,
    /// The first cleared reference that the runtime has yet to take.
    pending: AtomicU64,
}

impl References {
    pub fn clears_soft(&self) -> bool {
        self.clears_soft.load(Relaxed)
    }

    pub fn set_clears_soft(&self, clears_soft: bool) {
        self.clears_soft.store(clears_soft, Relaxed);
    }

    pub fn discover(&self, reference: Ref) {
        if !referent(reference).is_null() {
            self.discovered.lock().push(reference);
        }
    }

    /// Updates the referents that survived, and clears and lists the references of the others.
    pub fn settle(&self, forward: impl Fn(Ref) -> Option<Ref>) {
        for reference in std::mem::take(&mut *self.discovered.lock()) {
            let shape = reference.shape();
            let survivor = forward(referent(reference));
            // SAFETY: a reference has these fields. Every live object is old by now, so no barrier
            // is needed.
            unsafe {
                reference.store(shape.referent_offset(), survivor.unwrap_or(Ref::NULL));
                if survivor.is_none() {
                    let next = self.pending.swap(reference.to_bits(), Relaxed);
                    reference.store(shape.discovered_offset(), Ref::from_bits(next));
                }
            }
        }
    }

    pub fn pending_root(&self) -> *mut Ref {
        self.pending.as_ptr().cast()
    }

    pub fn has_pending(&self) -> bool {
        self.pending.load(Relaxed) != 0
    }

    pub fn take_pending(&self) -> Ref {
        Ref::from_bits(self.pending.swap(0, Relaxed))
    }
}

fn referent(reference: Ref) -> Ref {
    // SAFETY: only objects with the shape of a reference are discovered.
    unsafe { reference.load(reference.shape().referent_offset()) }
}
