//! The JDK's own counts of direct and mapped buffers, read without running Java.

use std::time::Duration;

use parking_lot::Mutex;
use weft_runtime::memory::known::KnownClass;
use weft_runtime::metrics::jvm::BufferPool;
use weft_runtime::thread::safepoint;
use weft_runtime::{Ref, known_class, known_field};

/// After this long in a pause, the counts from before it will do.
const PATIENCE: Duration = Duration::from_millis(20);

macro_rules! mapped {
    ($class:literal) => {
        statics_of(known_class!($class)).map(|statics| BufferPool {
            buffers: known_field!(i32, $class, "count").get(statics) as u64,
            used_bytes: known_field!(i64, $class, "totalSize").get(statics) as u64,
            capacity_bytes: known_field!(i64, $class, "totalCapacity").get(statics) as u64,
        })
    };
}

/// In the order of [`BufferPool::NAMES`].
pub(super) fn pools() -> [BufferPool; 3] {
    static LATEST: Mutex<Option<[BufferPool; 3]>> = Mutex::new(None);
    let fresh = safepoint::between_pauses(PATIENCE, || {
        let mapped = mapped!("sun/nio/ch/FileChannelImpl$DefaultUnmapper");
        let non_volatile = mapped!("sun/nio/ch/FileChannelImpl$SyncUnmapper");
        [mapped, direct(), non_volatile].map(Option::unwrap_or_default)
    });
    let mut latest = LATEST.lock();
    *latest = fresh.or(*latest);
    latest.unwrap_or_default()
}

fn direct() -> Option<BufferPool> {
    const BITS: &str = "java/nio/Bits";
    let statics = statics_of(known_class!(BITS))?;
    let value = |counter: Ref| known_field!(i64, "java/util/concurrent/atomic/AtomicLong", "value").get(counter) as u64;
    Some(BufferPool {
        buffers: value(known_field!(Ref, BITS, "COUNT").get(statics)),
        used_bytes: value(known_field!(Ref, BITS, "RESERVED_MEMORY").get(statics)),
        capacity_bytes: value(known_field!(Ref, BITS, "TOTAL_CAPACITY").get(statics)),
    })
}

fn statics_of(class: &KnownClass) -> Option<Ref> {
    class.loaded().filter(|class| class.is_initialized()).map(|class| class.mirror())
}
