//! weft's own series.

use prometheus::proto::MetricFamily;
use weft_metrics::jvm::PauseKind;
use weft_metrics::{CarrierLoad, Cause, PinReason, PinSeries, Snapshot};

use super::family::{Sample, counter, gauge, histogram, labelled, single};

pub fn families(snapshot: &Snapshot) -> Vec<MetricFamily> {
    [scheduling, loads, pins, pauses, code].into_iter().flat_map(|part| part(snapshot)).collect()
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

fn loads(snapshot: &Snapshot) -> Vec<MetricFamily> {
    let by_carrier = |name, help, sample: fn(&CarrierLoad) -> Sample| {
        labelled(name, help, "carrier", snapshot.loads.iter().map(sample).enumerate())
    };
    vec![
        by_carrier("weft_carrier_queue_depth", "Runnable threads in a carrier's queue.", |load| {
            gauge(load.queue_depth)
        }),
        by_carrier("weft_carrier_busy_seconds_total", "Time for which a carrier was awake.", |load| {
            Sample::Counter(load.busy.as_secs_f64())
        }),
        single(
            "weft_shared_queue_depth",
            "Runnable threads in no carrier's queue.",
            gauge(snapshot.shared_queue_depth),
        ),
        single(
            "weft_scheduler_stalled_seconds",
            "For how long threads have been runnable without any being mounted.",
            Sample::Gauge(snapshot.stalled_for.as_secs_f64()),
        ),
    ]
}

fn pauses(snapshot: &Snapshot) -> Vec<MetricFamily> {
    let pauses = &snapshot.jvm.pauses;
    vec![
        labelled(
            "weft_pause_seconds",
            "Lengths of the pauses in which all Java threads are stopped.",
            "kind",
            PauseKind::ALL.map(|kind| (kind.label(), histogram(&pauses.lengths[kind as usize]))),
        ),
        single(
            "weft_time_to_safepoint_seconds",
            "Time from the start of a pause until the last thread has stopped.",
            histogram(&pauses.time_to_safepoint),
        ),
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
