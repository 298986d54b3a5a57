//! When a soft reference is stale: as on HotSpot, after a second without use for each MiB that the heap has free.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use weft_heap::Ref;

use crate::{known_class, known_field, vm};

const SOFT_REFERENCE: &str = "java/lang/ref/SoftReference";

/// References that were last used before this time are stale.
static CUTOFF: AtomicI64 = AtomicI64::new(0);

/// Advances the clock that `SoftReference.get` copies. It is called at the end of each collection.
pub(super) fn tick(used_bytes: usize) {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let (now, free_bytes) = (START.elapsed().as_millis() as i64, vm().heap.max_bytes().saturating_sub(used_bytes));
    if let Some(class) = known_class!(SOFT_REFERENCE).loaded().filter(|class| class.is_initialized()) {
        known_field!(i64, SOFT_REFERENCE, "clock").set(class.mirror(), now);
        CUTOFF.store(now - (free_bytes >> 20) as i64 * 1000, Relaxed);
    }
}

pub(super) fn is_stale(reference: Ref) -> bool {
    known_field!(i64, SOFT_REFERENCE, "timestamp").get(reference) < CUTOFF.load(Relaxed)
}
