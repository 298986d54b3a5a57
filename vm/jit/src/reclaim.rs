//! What each compilation owns, and the part of a full collection that frees it.
//!
//! Code that has a frame keeps its constants and classes alive. Other code holds them weakly, and is freed when one of
//! them has died, or when it has been retired. So a JDK method that has inlined an application's does not keep it loaded.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use weft_heap::{Ref, SlotVisitor};
use weft_runtime::execution::code::CompiledMethod;
use weft_runtime::memory::handle::HandleSet;
use weft_runtime::memory::store::Store;

use crate::memory;
use crate::tiering::Version;

#[derive(Default)]
pub struct Belongings {
    /// The ways out to the interpreter.
    pub store: Store,
    pub constants: HandleSet,
    /// Unless the compilation is in progress, or has failed.
    pub compiled: OnceLock<CompiledMethod>,
    leases: AtomicU32,
}

static VERSIONS: Mutex<Vec<&'static Version>> = Mutex::new(Vec::new());

/// Stands for a frame of the code: while it is compiled, and while a frame that has left it is rebuilt.
pub struct Lease(pub &'static Version);

impl Lease {
    pub fn of_new(version: Version) -> Self {
        let version = Box::leak(Box::new(version));
        VERSIONS.lock().push(version);
        Self::of(version)
    }

    pub fn of(version: &'static Version) -> Self {
        version.belongings.leases.fetch_add(1, Relaxed);
        Self(version)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.belongings.leases.fetch_sub(1, Relaxed);
    }
}

pub fn scan_roots(visit: &mut SlotVisitor<'_>) {
    for Version { belongings, .. } in VERSIONS.lock().iter() {
        if belongings.leases.load(Relaxed) > 0 {
            belongings.constants.trace(visit);
        }
    }
}

pub fn sweep(forward: &dyn Fn(Ref) -> Option<Ref>) {
    let is_dead = |version: &mut &Version| {
        let constants = &version.belongings.constants;
        !(constants.take_reached() || (version.is_in_use() && constants.follow_survivors(forward)))
    };
    for version in VERSIONS.lock().extract_if(.., is_dead) {
        version.withdraw();
        let Belongings { store, constants, compiled, .. } = &version.belongings;
        constants.retain(|_| false);
        // SAFETY: the code has no frame and no lease, and its method no longer leads to it. `Lease::of_new` leaked the box.
        unsafe {
            if let Some(compiled) = compiled.get() {
                compiled.unregister();
                memory::free(compiled.code.clone());
            }
            store.free();
            drop(Box::from_raw(std::ptr::from_ref(version).cast_mut()));
        }
    }
}
