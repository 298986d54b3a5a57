//! The label values of the series.

/// Why a virtual thread is off its carrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Cause {
    /// It has not run yet. This labels a latency, and never an unmount.
    Start,
    Yield,
    Park,
    Sleep,
    /// It is entering a monitor.
    Monitor,
    /// It waits for a notification, or for another thread to finish something.
    Wait,
    Io,
    Preempt,
}

impl Cause {
    pub const COUNT: usize = 8;

    /// Every cause, each at the index of its discriminant.
    pub const ALL: [Self; Self::COUNT] =
        [Self::Start, Self::Yield, Self::Park, Self::Sleep, Self::Monitor, Self::Wait, Self::Io, Self::Preempt];

    pub fn label(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Yield => "yield",
            Self::Park => "park",
            Self::Sleep => "sleep",
            Self::Monitor => "monitor",
            Self::Wait => "wait",
            Self::Io => "io",
            Self::Preempt => "preempt",
        }
    }
}

/// Why a virtual thread cannot unmount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum PinReason {
    Monitor,
    Native,
    ClassLoad,
    ClassInit,
    CriticalSection,
}

impl PinReason {
    pub const COUNT: usize = 5;

    /// Every reason, each at the index of its discriminant.
    pub const ALL: [Self; Self::COUNT] =
        [Self::Monitor, Self::Native, Self::ClassLoad, Self::ClassInit, Self::CriticalSection];

    /// The reasons for which JDK 21 pins where weft unmounts.
    pub const AVOIDABLE: [Self; 2] = [Self::Monitor, Self::ClassInit];

    pub fn label(self) -> &'static str {
        match self {
            Self::Monitor => "monitor",
            Self::Native => "native",
            Self::ClassLoad => "class_load",
            Self::ClassInit => "class_init",
            Self::CriticalSection => "critical_section",
        }
    }
}
