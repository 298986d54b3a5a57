//! Which switches are timed.
//!
//! Reading the clock costs about as much as a switch. A carrier that switches faster than once a microsecond therefore
//! times one event in [`PERIOD`], and records it with that weight. A slower one times them all.

use crate::Time;

/// A prime, so that samples do not fall in step with a program's own cycles.
const PERIOD: u32 = 127;
const FAST_NANOS_PER_SWITCH: u64 = 1_000;

/// When something happened and how many such events it stands for, or nothing, in one word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(u64);

impl Stamp {
    /// The stamp of an event that is not timed.
    pub const NONE: Self = Self(0);

    /// The stamp of an event that stands for itself alone.
    #[inline]
    pub fn exact(time: Time) -> Self {
        Self(time.as_nanos() << 1)
    }

    #[inline]
    fn sampled(time: Time) -> Self {
        Self(time.as_nanos() << 1 | 1)
    }

    #[inline]
    pub fn is_timed(self) -> bool {
        self != Self::NONE
    }

    #[inline]
    pub fn time(self) -> Time {
        Time::from_nanos(self.0 >> 1)
    }

    #[inline]
    pub fn weight(self) -> u64 {
        if self.0 & 1 == 0 { 1 } else { PERIOD.into() }
    }

    /// A stamp of the same weight for a later event.
    #[inline]
    pub fn at(self, time: Time) -> Self {
        Self(time.as_nanos() << 1 | self.0 & 1)
    }

    #[inline]
    pub fn to_bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

/// Picks the events of one kind that a carrier times.
#[derive(Debug, Default)]
pub struct Sampler {
    to_skip: u32,
    sampling: bool,
}

impl Sampler {
    /// Stamps the next event. `when` is called only if it is to be timed.
    #[inline]
    pub fn stamp(&mut self, when: impl FnOnce() -> Time) -> Stamp {
        if self.to_skip > 0 {
            self.to_skip -= 1;
            Stamp::NONE
        } else if self.sampling {
            self.to_skip = PERIOD - 1;
            Stamp::sampled(when())
        } else {
            Stamp::exact(when())
        }
    }

    /// Says that the carrier's latest `switches` took `nanos` in all.
    #[inline]
    pub fn set_pace(&mut self, switches: u32, nanos: u64) {
        self.sampling = nanos < u64::from(switches) * FAST_NANOS_PER_SWITCH;
        if !self.sampling {
            self.to_skip = 0;
        }
    }
}
