//! Which switches are timed.
//!
//! Reading the clock costs about as much as a switch. A thread that switches, or makes others runnable, faster than
//! once a microsecond therefore times one event in [`PERIOD`], and records it with that weight. A slower one times all.

use crate::Time;

/// A prime, so that samples do not fall in step with a program's own cycles.
const PERIOD: u32 = 1021;
const FAST_NANOS_PER_EVENT: u64 = 1_000;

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

/// Picks the events of one kind that a thread times. It learns their pace from the times that it reads.
#[derive(Debug)]
pub struct Sampler {
    /// How many events [`Sampler::stamp`] has seen.
    events: u64,
    /// The number of the next event to time.
    due: u64,
    /// How many events there have been since `window_start`, or `None` while it samples.
    counted: Option<u32>,
    window_start: Time,
}

impl Default for Sampler {
    fn default() -> Self {
        Self { events: 0, due: 0, counted: Some(0), window_start: Time::default() }
    }
}

impl Sampler {
    /// Stamps the next event. `when` is called only if it is to be timed.
    #[inline]
    pub fn stamp(&mut self, when: impl FnOnce() -> Time) -> Stamp {
        self.events += 1;
        if self.is_due(self.events) { self.stamp_due(self.events, when) } else { Stamp::NONE }
    }

    /// Whether to time the event of this number. A caller that counts its events anyway asks this instead.
    #[inline]
    pub fn is_due(&self, event: u64) -> bool {
        event >= self.due
    }

    #[inline(never)]
    pub fn stamp_due(&mut self, event: u64, when: impl FnOnce() -> Time) -> Stamp {
        let time = when();
        let stamp = if self.counted.is_none() { Stamp::sampled(time) } else { Stamp::exact(time) };
        self.counted = self.counted.map(|counted| counted + 1);
        if self.counted.is_none_or(|counted| counted == PERIOD) {
            let nanos = time.nanos_since(std::mem::replace(&mut self.window_start, time));
            let is_fast = nanos < u64::from(PERIOD) * FAST_NANOS_PER_EVENT;
            (self.due, self.counted) = if is_fast { (event + u64::from(PERIOD), None) } else { (0, Some(0)) };
        }
        stamp
    }

    /// Stops sampling if the next sample is overdue at `now`: the events have slowed down.
    #[inline]
    pub fn check_pace(&mut self, now: Time) {
        if self.counted.is_none() && now.nanos_since(self.window_start) >= u64::from(PERIOD) * FAST_NANOS_PER_EVENT {
            *self = Self { window_start: now, ..Self::default() };
        }
    }
}
