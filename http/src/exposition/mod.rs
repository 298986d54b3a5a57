//! A snapshot as Prometheus text. Every series is there from the first scrape, at zero.

mod family;
mod jvm;
mod weft;

use prometheus::TextEncoder;
use prometheus::core::Collector;
use prometheus::process_collector::ProcessCollector;
use weft_metrics::Snapshot;

pub fn text(snapshot: &Snapshot, java_version: &str) -> prometheus::Result<String> {
    let mut families = weft::families(snapshot);
    families.extend(jvm::families(&snapshot.jvm, java_version));
    families.extend(ProcessCollector::for_self().collect());
    // In the moment before the VM starts, it has no carriers.
    families.retain(|family| !family.get_metric().is_empty());
    TextEncoder::new().encode_to_string(&families)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use weft_metrics::Cause;

    use super::*;

    #[track_caller]
    fn assert_lines(snapshot: &Snapshot, expected: &[&str]) {
        let text = text(snapshot, "25").unwrap();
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
            r#"weft_pause_seconds_count{kind="full"} 0"#,
            r#"jvm_gc_collection_seconds_count{gc="Nursery"} 0"#,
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
