//! The numbers of a scrape.

use weft_runtime::class::unloading;
use weft_runtime::continuations::StackPool;
use weft_runtime::heap::Totals;
use weft_runtime::memory::arena;
use weft_runtime::metrics::Snapshot;
use weft_runtime::metrics::jvm::{Collections, HeapSeries, JvmSeries, PlatformThreadCounts};
use weft_runtime::thread::{inspection, scheduler};
use weft_runtime::vm;

use super::deadlocks;
use super::view::rough_activity;
use crate::threads;

/// Every series but the compiler's. It waits for no Java thread, and visits no virtual one.
pub fn snapshot() -> Snapshot {
    let deadlocked = deadlocks::latest_counts();
    let census = threads::census();
    let mut platform_threads = PlatformThreadCounts {
        started: census.started as u64,
        living: census.living as u64,
        daemons: census.daemons as u64,
        peak: census.peak as u64,
        by_state: Default::default(),
        deadlocked: deadlocked.platform,
        deadlocked_on_monitors: deadlocked.platform_on_monitors,
    };
    for record in threads::platform_records() {
        platform_threads.by_state[rough_activity(record).state as usize] += 1;
    }
    let jvm = JvmSeries {
        heap: heap(),
        buffer_pools: super::buffers::pools(),
        metadata_bytes: arena::used_bytes() as u64,
        classes_unloaded: unloading::unloaded_count(),
        classes_loaded: unloading::loaded_count(),
        platform_threads,
        pauses: inspection::pause_series(),
    };
    let stack_bytes = StackPool::usage().bytes as u64;
    Snapshot { stack_bytes, deadlocked_threads: deadlocked.all, jvm, ..scheduler().snapshot() }
}

fn heap() -> HeapSeries {
    let heap = vm().heap.statistics();
    let collections = |Totals { count, time }| Collections { count, time };
    HeapSeries {
        used_bytes: heap.used_bytes as u64,
        committed_bytes: heap.committed_bytes as u64,
        max_bytes: heap.max_bytes as u64,
        surviving_bytes: heap.surviving_bytes as u64,
        allocated_bytes: heap.allocated_bytes,
        nursery: collections(heap.nursery),
        full: collections(heap.full),
    }
}
