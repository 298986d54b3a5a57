//! Histograms of durations.

use std::time::Duration;

use hdrhistogram::Histogram;

use crate::Counter;

/// Each power of two is cut into 16 buckets, so a bucket's middle is within about 3% of all that it holds.
const PRECISION_BITS: u32 = 4;
/// A little over an hour. Longer durations share the last bucket, and still add their whole length to the sum.
const LONGEST_NANOS: u64 = (1 << 42) - 1;
const BUCKETS: usize = bucket_of(LONGEST_NANOS) + 1;

#[inline]
const fn bucket_of(nanos: u64) -> usize {
    let shift = (nanos | 1 << PRECISION_BITS).ilog2() - PRECISION_BITS;
    ((shift << PRECISION_BITS) as u64 + (nanos >> shift)) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
    let lowest = ((bucket - (shift << PRECISION_BITS)) as u64) << shift;
    lowest + (1 << shift) / 2
}

/// A histogram that one thread at a time writes, and that any thread may read meanwhile.
pub struct TimingRecorder {
    sum_nanos: Counter,
    buckets: [Counter; BUCKETS],
}

impl TimingRecorder {
    /// Records a duration that stands for `weight` events.
    #[inline]
    pub fn record(&self, nanos: u64, weight: u64) {
        self.buckets[bucket_of(nanos.min(LONGEST_NANOS))].add(weight);
        self.sum_nanos.add(nanos.saturating_mul(weight));
    }

    pub fn add_to(&self, timings: &mut Timings) {
        for (bucket, counter) in self.buckets.iter().enumerate() {
            let count = counter.get();
            if count > 0 {
                timings.histogram.saturating_record_n(middle_of(bucket), count);
            }
        }
        timings.sum += Duration::from_nanos(self.sum_nanos.get());
    }
}

impl Default for TimingRecorder {
    fn default() -> Self {
        Self { sum_nanos: Counter::new(), buckets: [const { Counter::new() }; BUCKETS] }
    }
}

/// The durations that all carriers have recorded for one series.
#[derive(Clone, Debug)]
pub struct Timings {
    histogram: Histogram<u64>,
    sum: Duration,
}

impl Timings {
    pub fn record(&mut self, duration: Duration) {
        self.histogram.saturating_record(duration.as_nanos().try_into().unwrap_or(u64::MAX));
        self.sum = self.sum.saturating_add(duration);
    }

    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// How many durations were no longer than `bound`: a cumulative bucket, as Prometheus has them.
    pub fn count_at_most(&self, bound: Duration) -> u64 {
        self.histogram.count_between(0, bound.as_nanos().try_into().unwrap_or(u64::MAX))
    }

    /// The duration below which the given share, from 0 to 1, of all durations lie.
    pub fn quantile(&self, share: f64) -> Duration {
        Duration::from_nanos(self.histogram.value_at_quantile(share))
    }
}

impl Default for Timings {
    fn default() -> Self {
        let histogram = Histogram::new_with_max(LONGEST_NANOS, 2).expect("the bounds are valid");
        Self { histogram, sum: Duration::ZERO }
    }
}
