//! Where virtual threads pin, as plain data.

use std::time::Duration;

use crate::PinReason;
use crate::threads::{Frame, Identity};

#[derive(Clone, Debug, Default)]
pub struct PinReport {
    /// The one with the most time comes first.
    pub sites: Vec<PinSite>,
    /// The pins of sites that were dropped to make room for others.
    pub forgotten_count: u64,
    pub forgotten_time: Duration,
    /// Where JDK 21 would have pinned. The most frequent comes first.
    pub avoided: Vec<AvoidedSite>,
}

/// A reason and a stack.
#[derive(Clone, Debug)]
pub struct Site {
    pub reason: PinReason,
    /// Newest frame first.
    pub stack: Vec<Frame>,
    /// Whether older frames are left out.
    pub is_truncated: bool,
    /// The newest frame that holds a monitor, even if it is among those left out.
    pub monitor_frame: Option<Frame>,
}

/// Its count and times include the pins in force.
#[derive(Clone, Debug)]
pub struct PinSite {
    pub site: Site,
    pub count: u64,
    pub time: Duration,
    pub longest: Duration,
    /// Each pinned thread and the age of its pin, oldest first.
    pub in_force: Vec<(Identity, Duration)>,
}

#[derive(Clone, Debug)]
pub struct AvoidedSite {
    pub site: Site,
    pub count: u64,
    /// Whether the count rests on samples.
    pub is_estimate: bool,
}
