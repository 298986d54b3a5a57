//! Every series at one moment.

use std::time::Duration;

use crate::jvm::JvmSeries;
use crate::{Cause, PinReason, Timings};

/// How long runnable threads may wait, with none being mounted, before the scheduler counts as unhealthy.
const STALL_LIMIT: Duration = Duration::from_secs(2);

/// The series of a scrape. Counters are exact. Gauges are read while carriers run, and are exact once they rest.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Indexed by [`Cause`]: see [`Snapshot::cause`].
    pub causes: [CauseSeries; Cause::COUNT],
    /// Indexed by [`PinReason`]: see [`Snapshot::pin`].
    pub pins: [PinSeries; PinReason::COUNT],
    /// From one thread's unmount to the next one's mount, when one is ready.
    pub switch: Timings,
    /// From mount to unmount.
    pub run_slice: Timings,
    pub threads: ThreadCounts,
    pub threads_started: u64,
    pub carriers: CarrierCounts,
    /// One for each virtual thread that may run at once. A spare carrier carries on the series of the one it relieves.
    pub loads: Vec<CarrierLoad>,
    /// Runnable threads in no carrier's queue: preempted ones, and those that a platform thread woke.
    pub shared_queue_depth: u64,
    /// Batches of threads that one carrier took from another.
    pub steals: u64,
    pub carrier_handoffs: u64,
    /// Hand-offs that found no spare carrier and could not start one.
    pub carrier_limit_hits: u64,
    /// For how long threads have been runnable without any being mounted.
    pub stalled_for: Duration,

    // The scheduler leaves these at zero, for the VM to fill in.
    pub stack_bytes: u64,
    pub deadlocked_threads: u64,
    pub compiled_methods: u64,
    pub deoptimizations: u64,
    pub jvm: JvmSeries,
}

impl Snapshot {
    pub fn cause(&self, cause: Cause) -> &CauseSeries {
        &self.causes[cause as usize]
    }

    pub fn pin(&self, reason: PinReason) -> &PinSeries {
        &self.pins[reason as usize]
    }

    /// Whether the scheduler makes progress. One with nothing to do is healthy.
    pub fn is_healthy(&self) -> bool {
        self.stalled_for < STALL_LIMIT
    }
}

/// The series that are labelled with one [`Cause`].
#[derive(Clone, Debug, Default)]
pub struct CauseSeries {
    /// Unmounts. Zero for [`Cause::Start`].
    pub yields: u64,
    /// From becoming runnable to running.
    pub latency: Timings,
}

/// The series that are labelled with one [`PinReason`].
#[derive(Clone, Debug, Default)]
pub struct PinSeries {
    /// Pins that have begun.
    pub total: u64,
    /// The lengths of those that have ended.
    pub duration: Timings,
    pub in_force: u64,
    pub oldest_age: Duration,
    /// Unmounts that JDK 21 would have pinned. Zero outside [`PinReason::AVOIDABLE`].
    pub avoided: u64,
}

/// Virtual threads, by state. One that is pinned is mounted, and counts as running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ThreadCounts {
    pub running: u64,
    pub runnable: u64,
    pub waiting: u64,
    /// Waiting to enter a monitor.
    pub blocked: u64,
}

/// Carriers, by state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CarrierCounts {
    pub busy: u64,
    /// Asleep for want of work, spares included.
    pub idle: u64,
    /// Pinned or stuck in native code, and relieved by a spare.
    pub blocked: u64,
}

/// The work of one carrier.
#[derive(Clone, Copy, Debug, Default)]
pub struct CarrierLoad {
    pub queue_depth: u64,
    /// For how long it has been awake.
    pub busy: Duration,
}
