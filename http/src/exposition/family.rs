//! Building metric families.

use std::time::Duration;

use prometheus::proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType, Summary};
use weft_metrics::Timings;

pub enum Sample {
    Counter(f64),
    Gauge(f64),
    Histogram(Histogram),
    /// A count and a sum of seconds, with no quantiles.
    Summary(u64, Duration),
}

pub fn counter(count: u64) -> Sample {
    Sample::Counter(count as f64)
}

pub fn gauge(count: u64) -> Sample {
    Sample::Gauge(count as f64)
}

/// The buckets step by 1, 2.5 and 5, from 10 ns, which is about a switch, to 10 s.
pub fn histogram(timings: &Timings) -> Sample {
    let steps = (0..9).flat_map(|decade| [10, 25, 50].map(|step| Duration::from_nanos(step * 10_u64.pow(decade))));
    let buckets = steps.chain([Duration::from_secs(10)]).map(|bound| {
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(bound.as_secs_f64());
        bucket.set_cumulative_count(timings.count_at_most(bound));
        bucket
    });
    let mut histogram = Histogram::default();
    histogram.set_bucket(buckets.collect());
    histogram.set_sample_count(timings.count());
    histogram.set_sample_sum(timings.sum().as_secs_f64());
    Sample::Histogram(histogram)
}

pub fn single(name: &str, help: &str, sample: Sample) -> MetricFamily {
    family(name, help, [(Vec::new(), sample)])
}

pub fn labelled(
    name: &str,
    help: &str,
    label: &str,
    samples: impl IntoIterator<Item = (impl ToString, Sample)>,
) -> MetricFamily {
    family(name, help, samples.into_iter().map(|(value, sample)| (vec![pair(label, value)], sample)))
}

pub fn pair(label: &str, value: impl ToString) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(label.into());
    pair.set_value(value.to_string());
    pair
}

pub fn family(name: &str, help: &str, samples: impl IntoIterator<Item = (Vec<LabelPair>, Sample)>) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(name.into());
    family.set_help(help.into());
    for (labels, sample) in samples {
        let mut metric = Metric::default();
        metric.set_label(labels);
        family.set_field_type(match sample {
            Sample::Counter(value) => {
                let mut counter = Counter::default();
                counter.set_value(value);
                metric.set_counter(counter);
                MetricType::COUNTER
            }
            Sample::Gauge(value) => {
                let mut gauge = Gauge::default();
                gauge.set_value(value);
                metric.set_gauge(gauge);
                MetricType::GAUGE
            }
            Sample::Histogram(histogram) => {
                metric.set_histogram(histogram);
                MetricType::HISTOGRAM
            }
            Sample::Summary(count, sum) => {
                let mut summary = Summary::default();
                summary.set_sample_count(count);
                summary.set_sample_sum(sum.as_secs_f64());
                metric.set_summary(summary);
                MetricType::SUMMARY
            }
        });
        family.mut_metric().push(metric);
    }
    family
}
