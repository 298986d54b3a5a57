//! The objects that a compilation knows. It holds them by handles, so that a collection need not wait for it.

use std::fmt;
use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet};
use weft_heap::Ref;
use weft_runtime::memory::handle::HandleSet;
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

/// It is used only while its thread is running.
pub struct Constants {
    handles: &'static HandleSet,
    /// The mirrors of the classes that it depends on.
    dependencies: FxHashSet<Known>,
    may_pause: bool,
    by_address: FxHashMap<Ref, Known>,
    /// Arrays whose elements never change once set, with the number of dimensions for which that holds.
    pub(super) stable_arrays: FxHashMap<Known, u8>,
}

impl Constants {
    /// With `may_pause`, the thread holds no other reference than these.
    pub fn new(handles: &'static HandleSet, may_pause: bool) -> Self {
        let (dependencies, by_address, stable_arrays) = Default::default();
        Self { handles, dependencies, may_pause, by_address, stable_arrays }
    }

    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.handles, self.may_pause))
    }

    pub(super) fn intern(&mut self, object: Ref) -> Known {
        if let Some(&known) = self.by_address.get(&object) {
            return known;
        }
        let (class, mirrored) = (ClassId::of(object), ClassId::of_mirror(object));
        let known = Known { handle: self.handles.add(object), class, mirrored };
        self.by_address.insert(object, known);
        self.depend_on(mirrored.unwrap_or(class));
        known
    }

    /// Keeps a class loaded during the compilation, and has the code freed with it. A class that is reached from one of
    /// these needs no entry of its own. One that comes from a profile or a method handle does, before the next pause.
    pub fn depend_on(&mut self, class: ClassId) {
        if class.is_mortal() {
            let mirror = self.intern(class.mirror());
            self.dependencies.insert(mirror);
        }
    }

    /// Lets a collection run, if one is waiting. Every bare reference is then stale.
    pub fn allow_pause(&mut self) {
        if self.may_pause && safepoint::is_paused() {
            // SAFETY: the only other reference to the context is the pipeline's, which waits for this to return.
            unsafe { Context::current() }.into_iter().for_each(Context::allow_pause);
            self.by_address = self.by_address.values().map(|&known| (known.handle.get(), known)).collect();
        }
    }

    /// Releases the handles that the finished code has no need of.
    pub fn keep_only(self, used: &FxHashSet<Known>) {
        let slots: FxHashSet<_> = used.iter().chain(&self.dependencies).map(|known| known.handle.slot()).collect();
        self.handles.retain(|handle| slots.contains(&handle.slot()));
    }
}
