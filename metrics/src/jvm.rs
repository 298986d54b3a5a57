//! The series of the VM above the scheduler.

use std::time::Duration;

use crate::Timings;
use crate::threads::State;

/// The names by which both the series and `java.lang.management` know the heap's one pool and its two collectors.
pub const HEAP_POOL: &str = "Heap";
pub const NURSERY_COLLECTOR: &str = "Nursery";
pub const FULL_COLLECTOR: &str = "Full";

#[derive(Clone, Debug, Default)]
pub struct JvmSeries {
    pub heap: HeapSeries,
    /// In the order of [`BufferPool::NAMES`].
    pub buffer_pools: [BufferPool; 3],
    /// What loaded classes take.
    pub metadata_bytes: u64,
    /// Both since the start.
    pub classes_loaded: u64,
    pub classes_unloaded: u64,
    pub platform_threads: PlatformThreadCounts,
    pub pauses: PauseSeries,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct HeapSeries {
    pub used_bytes: u64,
    pub committed_bytes: u64,
    pub max_bytes: u64,
    /// What the latest collection left.
    pub surviving_bytes: u64,
    pub allocated_bytes: u64,
    pub nursery: Collections,
    pub full: Collections,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BufferPool {
    pub buffers: u64,
    pub used_bytes: u64,
    pub capacity_bytes: u64,
}

impl BufferPool {
    /// As the JDK's `BufferPoolMXBean`s have them.
    pub const NAMES: [&str; 3] = ["mapped", "direct", "mapped - 'non-volatile memory'"];
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Collections {
    pub count: u64,
    pub time: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PlatformThreadCounts {
    pub started: u64,
    pub living: u64,
    pub daemons: u64,
    pub peak: u64,
    /// Indexed by [`State`].
    pub by_state: [u64; State::COUNT],
    pub deadlocked: u64,
    /// Those whose cycle is all monitors.
    pub deadlocked_on_monitors: u64,
}

/// Why all Java threads were stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PauseKind {
    Nursery,
    Full,
    /// Anything but a collection: a thread dump, another thread's stack trace, a search for deadlocks.
    Inspection,
}

impl PauseKind {
    pub const COUNT: usize = 3;

    /// Every kind, each at the index of its discriminant.
    pub const ALL: [Self; Self::COUNT] = [Self::Nursery, Self::Full, Self::Inspection];

    pub fn label(self) -> &'static str {
        match self {
            Self::Nursery => "nursery",
            Self::Full => "full",
            Self::Inspection => "inspection",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct PauseSeries {
    /// From the request to stop until the last thread has.
    pub time_to_safepoint: Timings,
    /// From the request to stop until threads may run again, indexed by [`PauseKind`].
    pub lengths: [Timings; PauseKind::COUNT],
}
