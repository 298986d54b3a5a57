//! The series that dashboards know from Prometheus's Java client, under its names and labels.

use prometheus::proto::MetricFamily;
use weft_metrics::jvm::{
    BufferPool, Collections, FULL_COLLECTOR, HEAP_POOL, JvmSeries, NURSERY_COLLECTOR, PlatformThreadCounts,
};
use weft_metrics::threads::State;

use super::family::{Sample, counter, family, gauge, labelled, pair, single};

/// What `java.lang.management` gives for a size that is not defined.
const UNDEFINED: Sample = Sample::Gauge(-1.0);

pub fn families(jvm: &JvmSeries, java_version: &str) -> Vec<MetricFamily> {
    let runtime = vec![pair("runtime", "weft"), pair("vendor", "weft"), pair("version", java_version)];
    let mut families = vec![
        family("jvm_runtime_info", "The VM, and the version of its class library.", [(runtime, gauge(1))]),
        single(
            "jvm_classes_currently_loaded",
            "Classes that are loaded.",
            gauge(jvm.classes_loaded - jvm.classes_unloaded),
        ),
        single("jvm_classes_loaded_total", "Classes loaded since the start.", counter(jvm.classes_loaded)),
        single("jvm_classes_unloaded_total", "Classes unloaded since the start.", counter(jvm.classes_unloaded)),
    ];
    families.extend(memory(jvm));
    families.extend(buffers(&jvm.buffer_pools));
    families.extend(threads(&jvm.platform_threads));
    families
}

fn memory(&JvmSeries { heap, metadata_bytes, .. }: &JvmSeries) -> Vec<MetricFamily> {
    let by_area =
        |name, help, of_heap, other| labelled(name, help, "area", [("heap", gauge(of_heap)), ("nonheap", other)]);
    let by_pool = |name, help, sample| labelled(name, help, "pool", [(HEAP_POOL, sample)]);
    let summary = |Collections { count, time }| Sample::Summary(count, time);
    vec![
        by_area("jvm_memory_used_bytes", "Memory in use.", heap.used_bytes, gauge(metadata_bytes)),
        by_area("jvm_memory_committed_bytes", "Memory set aside.", heap.committed_bytes, gauge(metadata_bytes)),
        by_area("jvm_memory_max_bytes", "The most memory that may be used, or -1.", heap.max_bytes, UNDEFINED),
        by_pool("jvm_memory_pool_used_bytes", "Memory in use.", gauge(heap.used_bytes)),
        by_pool("jvm_memory_pool_committed_bytes", "Memory set aside.", gauge(heap.committed_bytes)),
        by_pool("jvm_memory_pool_max_bytes", "The most memory that may be used.", gauge(heap.max_bytes)),
        by_pool("jvm_memory_pool_collection_used_bytes", "Left by the latest collection.", gauge(heap.surviving_bytes)),
        by_pool("jvm_memory_pool_allocated_bytes_total", "Allocated since the start.", counter(heap.allocated_bytes)),
        labelled(
            "jvm_gc_collection_seconds",
            "Time spent in collections.",
            "gc",
            [(NURSERY_COLLECTOR, summary(heap.nursery)), (FULL_COLLECTOR, summary(heap.full))],
        ),
    ]
}

fn buffers(pools: &[BufferPool]) -> [MetricFamily; 3] {
    let by_pool = |name, help, value: fn(&BufferPool) -> u64| {
        labelled(name, help, "pool", BufferPool::NAMES.into_iter().zip(pools.iter().map(value).map(gauge)))
    };
    [
        by_pool("jvm_buffer_pool_used_bytes", "Memory that buffers take.", |pool| pool.used_bytes),
        by_pool("jvm_buffer_pool_capacity_bytes", "The capacity of all buffers.", |pool| pool.capacity_bytes),
        by_pool("jvm_buffer_pool_used_buffers", "Buffers that have not been freed.", |pool| pool.buffers),
    ]
}

fn threads(threads: &PlatformThreadCounts) -> Vec<MetricFamily> {
    let by_state = State::ALL.map(|state| (state.label(), gauge(threads.by_state[state as usize])));
    vec![
        single("jvm_threads_current", "Live platform threads.", gauge(threads.living)),
        single("jvm_threads_daemon", "Live platform threads that are daemons.", gauge(threads.daemons)),
        single("jvm_threads_peak", "The most platform threads that were alive at once.", gauge(threads.peak)),
        single("jvm_threads_started_total", "Platform threads started.", counter(threads.started)),
        single("jvm_threads_deadlocked", "Platform threads in a cycle of locks.", gauge(threads.deadlocked)),
        single(
            "jvm_threads_deadlocked_monitor",
            "Platform threads in a cycle of monitors.",
            gauge(threads.deadlocked_on_monitors),
        ),
        labelled("jvm_threads_state", "Live platform threads.", "state", by_state),
    ]
}
