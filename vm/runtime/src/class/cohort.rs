//! Classes that are unloaded together, with all that weft keeps for them.
//!
//! A loader's classes are one cohort, and a hidden class that is not bound to its loader is another. The classes of the
//! JDK's three loaders are the permanent one. A full collection reaches a cohort through
//!
//! - its loader, or the mirror of one of its classes;
//! - an instance of one of them, whose shape has the mirror as its anchor;
//! - a frame that runs one of their methods, or compiled code that names one;
//! - another cohort that [needs](Cohort::need) it.
//!
//! Whatever else names a class must hold one of those, take a [`Hold`](super::unloading::Hold), or let go of the class in
//! [`unloading::sweep`](super::unloading).

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::Class;
use crate::execution::sites::TypeProfile;
use crate::memory::arena::Low;
use crate::memory::handle::HandleSet;
use crate::memory::store::Store;

#[derive(Default)]
pub struct Cohort {
    pub store: Store,
    /// The loader, its modules, the mirrors, and what constant pools have resolved to.
    pub handles: HandleSet,
    /// Without array types.
    pub(super) classes: Mutex<Vec<&'static Class>>,
    pub(super) profiles: Mutex<Vec<Low<TypeProfile>>>,
    /// The other cohorts that have a mirror in `handles`.
    needed: Mutex<FxHashSet<&'static Cohort>>,
    pub(super) is_unloaded: AtomicBool,
}

impl Cohort {
    #[inline]
    pub fn permanent() -> &'static Self {
        static PERMANENT: LazyLock<Cohort> = LazyLock::new(Cohort::default);
        &PERMANENT
    }

    /// It is never freed until it is [enrolled](super::unloading::enroll).
    pub(super) fn mortal() -> &'static Self {
        Box::leak(Box::default())
    }

    /// Only a sweep can see this, between finding the cohort dead and freeing it.
    pub fn is_unloaded(&self) -> bool {
        self.is_unloaded.load(Relaxed)
    }

    /// Keeps `class` loaded for as long as this cohort is.
    pub(crate) fn need(&self, class: &Class) {
        if class.is_mortal() && class.cohort != self && self.needed.lock().insert(class.cohort) {
            self.handles.add(class.mirror());
        }
    }

    /// For a site in one of its methods.
    pub fn new_profile(&self) -> Low<TypeProfile> {
        let profile = Low::new(self.store.keep(TypeProfile::default()));
        self.profiles.lock().push(profile);
        profile
    }

    /// # Safety
    /// It came from [`Cohort::mortal`], and neither it nor anything in it is used again.
    pub(super) unsafe fn free(this: *const Self) {
        // SAFETY: the caller's promise.
        let cohort = unsafe { Box::from_raw(this.cast_mut()) };
        cohort.handles.retain(|_| false);
        // SAFETY: as above.
        unsafe { cohort.store.free() };
    }
}

compared_by_address!(Cohort);

impl Class {
    /// Whether it can ever be unloaded.
    #[inline]
    pub fn is_mortal(&self) -> bool {
        self.shape.anchor().is_some()
    }

    /// See [`Cohort::is_unloaded`].
    pub fn is_unloaded(&self) -> bool {
        self.cohort.is_unloaded()
    }
}
