//! The objects that a compilation knows. It holds them by handles, so that a collection need not wait for it.

use std::fmt;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use weft_heap::Ref;
use weft_runtime::thread::safepoint;
use weft_runtime::{Context, Global};

use crate::world::ClassId;

/// One object. Within a compilation, two are equal if their objects are the same.
#[derive(Clone, Copy)]
pub struct Known {
    pub handle: Global,
    pub class: ClassId,
    /// If the object is a `Class`: the class that it stands for.
    pub mirrored: Option<ClassId>,
}

impl PartialEq for Known {
    fn eq(&self, other: &Self) -> bool {
        self.handle.slot() == other.handle.slot()
    }
}

impl Eq for Known {}

impl Hash for Known {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.handle.slot().hash(state);
    }
}

impl fmt::Debug for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{:?}>", self.class)
    }
}

/// It is used and dropped only while its thread is running.
#[derive(Default)]
pub struct Constants {
    may_pause: bool,
    by_address: FxHashMap<Ref, Known>,
    /// Arrays whose elements never change once set, with the number of dimensions for which that holds.
    pub(super) stable_arrays: FxHashMap<Known, u8>,
}

impl Constants {
    /// With `may_pause`, the thread holds no other reference than these.
    pub fn new(may_pause: bool) -> Self {
        Self { may_pause, by_address: FxHashMap::default(), stable_arrays: FxHashMap::default() }
    }

    pub(super) fn intern(&mut self, object: Ref) -> Known {
        let new =
            || Known { handle: Global::new(object), class: ClassId::of(object), mirrored: ClassId::of_mirror(object) };
        *self.by_address.entry(object).or_insert_with(new)
    }

    /// Lets a collection run, if one is waiting. Every bare reference is then stale.
    pub fn allow_pause(&mut self) {
        if self.may_pause && safepoint::is_paused() {
            // SAFETY: the only other reference to the context is the pipeline's, which waits for this to return.
            unsafe { Context::current() }.into_iter().for_each(Context::allow_pause);
            self.by_address = self.by_address.values().map(|&known| (known.handle.get(), known)).collect();
        }
    }

    /// Leaves the handles that compiled code uses to it, and releases the others.
    pub fn hand_over(mut self, is_used: impl Fn(Known) -> bool) {
        self.by_address.retain(|_, &mut known| !is_used(known));
    }
}

impl Drop for Constants {
    fn drop(&mut self) {
        self.by_address.values().for_each(|known| known.handle.release());
    }
}
