//! A snapshot as Prometheus text. Every series is there from the first scrape, at zero.

use std::time::Duration;

use prometheus::TextEncoder;
use prometheus::core::Collector;
use prometheus::process_collector::ProcessCollector;
use prometheus::proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType};
use weft_metrics::{Cause, PinReason, PinSeries, Snapshot, Timings};

pub fn text(snapshot: &Snapshot) -> prometheus::Result<String> {
    let mut families = [scheduling(snapshot), pins(snapshot), code(snapshot)].concat();
    families.extend(ProcessCollector::for_self().collect());
    TextEncoder::new().encode_to_string(&families)
}

fn scheduling(snapshot: &Snapshot) -> Vec<MetricFamily> {
    let Snapshot { threads, carriers, .. } = snapshot;
    let unmounts = Cause::ALL.into_iter().filter(|&cause| cause != Cause::Start);
    vec![
        labelled(
            "weft_yield_latency_seconds",
            "Time from a virtual thread becoming runnable to it running.",
            "cause",
            Cause::ALL.map(|cause| (cause.label(), histogram(&snapshot.cause(cause).latency))),
        ),
        labelled(
            "weft_yields_total",
            "Unmounts of virtual threads.",
            "cause",
            unmounts.map(|cause| (cause.label(), counter(snapshot.cause(cause).yields))),
        ),
        single(
            "weft_switch_seconds",
            "Time from one thread's unmount to the next one's mount, when one is ready.",
            histogram(&snapshot.switch),
        ),
        single("weft_run_slice_seconds", "Time from mount to unmount.", histogram(&snapshot.run_slice)),
        labelled(
            "weft_virtual_threads",
            "Live virtual threads.",
            "state",
            [
                ("running", gauge(threads.running)),
                ("runnable", gauge(threads.runnable)),
                ("waiting", gauge(threads.waiting)),
                ("blocked", gauge(threads.blocked)),
            ],
        ),
        single("weft_virtual_threads_started_total", "Virtual threads started.", counter(snapshot.threads_started)),
        labelled(
            "weft_carriers",
            "OS threads that run virtual threads.",
            "state",
            [("busy", gauge(carriers.busy)), ("idle", gauge(carriers.idle)), ("blocked", gauge(carriers.blocked))],
        ),
        single("weft_steals_total", "Batches of threads that one carrier took from another.", counter(snapshot.steals)),
        single(
            "weft_carrier_handoffs_total",
            "Times that a spare carrier took over from a blocked one.",
            counter(snapshot.carrier_handoffs),
        ),
        single(
            "weft_carrier_limit_hits_total",
            "Hand-offs that found no spare carrier and could not start one.",
            counter(snapshot.carrier_limit_hits),
        ),
        single("weft_stack_bytes", "Memory in the stacks of Java threads.", gauge(snapshot.stack_bytes)),
        single("weft_deadlocked_threads", "Threads in a cycle of locks.", gauge(snapshot.deadlocked_threads)),
    ]
}

fn pins(snapshot: &Snapshot) -> Vec<MetricFamily> {
    let by_reason = |name, help, reasons: &[PinReason], sample: fn(&PinSeries) -> Sample| {
        labelled(name, help, "reason", reasons.iter().map(|&reason| (reason.label(), sample(snapshot.pin(reason)))))
    };
    let all = &PinReason::ALL;
    vec![
        by_reason("weft_pins_total", "Blocks and yields while unable to unmount.", all, |pins| counter(pins.total)),
        by_reason("weft_pin_duration_seconds", "Lengths of ended pins.", all, |pins| histogram(&pins.duration)),
        by_reason("weft_pinned_threads", "Pins in force.", all, |pins| gauge(pins.in_force)),
        by_reason("weft_oldest_pin_age_seconds", "Age of the oldest pin in force.", all, |pins| {
            Sample::Gauge(pins.oldest_age.as_secs_f64())
        }),
        by_reason(
            "weft_pins_avoided_total",
            "Unmounts that JDK 21 would have pinned.",
            &PinReason::AVOIDABLE,
            |pins| counter(pins.avoided),
        ),
    ]
}

fn code(snapshot: &Snapshot) -> Vec<MetricFamily> {
    vec![
        single("weft_compiled_methods", "Methods that have compiled code.", gauge(snapshot.compiled_methods)),
        single(
            "weft_deoptimizations_total",
            "Exits from compiled code to the interpreter.",
            counter(snapshot.deoptimizations),
        ),
    ]
}

enum Sample {
    Counter(f64),
    Gauge(f64),
    Histogram(Histogram),
}

fn counter(count: u64) -> Sample {
    Sample::Counter(count as f64)
}

fn gauge(count: u64) -> Sample {
    Sample::Gauge(count as f64)
}

/// The buckets step by 1, 2.5 and 5, from 10 ns, which is about a switch, to 10 s.
fn histogram(timings: &Timings) -> Sample {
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

fn single(name: &str, help: &str, sample: Sample) -> MetricFamily {
    family(name, help, [(Vec::new(), sample)])
}

fn labelled<'a>(
    name: &str,
    help: &str,
    label: &str,
    samples: impl IntoIterator<Item = (&'a str, Sample)>,
) -> MetricFamily {
    let pair = |value: &str| {
        let mut pair = LabelPair::default();
        pair.set_name(label.into());
        pair.set_value(value.into());
        pair
    };
    family(name, help, samples.into_iter().map(|(value, sample)| (vec![pair(value)], sample)))
}

fn family(name: &str, help: &str, samples: impl IntoIterator<Item = (Vec<LabelPair>, Sample)>) -> MetricFamily {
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
        });
        family.mut_metric().push(metric);
    }
    family
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_lines(snapshot: &Snapshot, expected: &[&str]) {
        let text = text(snapshot).unwrap();
        for line in expected {
            assert!(text.lines().any(|actual| actual == *line), "no {line} in:\n{text}");
        }
    }

    #[test]
    fn series_exist_before_anything_happens() {
        let expected = [
            r#"weft_yield_latency_seconds_count{cause="start"} 0"#,
            r#"weft_yields_total{cause="preempt"} 0"#,
            r#"weft_pins_total{reason="critical_section"} 0"#,
            r#"weft_pins_avoided_total{reason="class_init"} 0"#,
            r#"weft_virtual_threads{state="blocked"} 0"#,
            "# TYPE process_resident_memory_bytes gauge",
        ];
        assert_lines(&Snapshot::default(), &expected);
    }

    #[test]
    fn buckets_are_cumulative_and_in_seconds() {
        let mut snapshot = Snapshot::default();
        let latency = &mut snapshot.causes[Cause::Io as usize].latency;
        for duration in [Duration::from_micros(2), Duration::from_millis(3), Duration::from_secs(20)] {
            latency.record(duration);
        }
        let expected = [
            r#"weft_yield_latency_seconds_bucket{cause="io",le="0.000001"} 0"#,
            r#"weft_yield_latency_seconds_bucket{cause="io",le="0.0000025"} 1"#,
            r#"weft_yield_latency_seconds_bucket{cause="io",le="0.005"} 2"#,
            r#"weft_yield_latency_seconds_bucket{cause="io",le="10"} 2"#,
            r#"weft_yield_latency_seconds_bucket{cause="io",le="+Inf"} 3"#,
            r#"weft_yield_latency_seconds_sum{cause="io"} 20.003002"#,
        ];
        assert_lines(&snapshot, &expected);
    }
}
