//! From recorders to a snapshot.

use std::time::Duration;

use weft_metrics::{
    Cause, PinReason, Pins, Recorder, Sampler, SharedRecorder, Snapshot, Stamp, ThreadCounts, Time, TimingRecorder,
    Timings,
};

fn merged(record: impl FnOnce(&TimingRecorder)) -> Timings {
    let (recorder, mut timings) = (TimingRecorder::default(), Timings::default());
    record(&recorder);
    recorder.add_to(&mut timings);
    timings
}

#[test]
fn labels_are_listed_in_the_order_of_their_indices() {
    assert!(Cause::ALL.iter().enumerate().all(|(index, &cause)| cause as usize == index));
    assert!(PinReason::ALL.iter().enumerate().all(|(index, &reason)| reason as usize == index));
}

#[test]
fn a_duration_of_any_size_keeps_its_value_within_a_few_percent() {
    for nanos in (0..42).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + (1 << bits) / 3]) {
        let timings = merged(|recorder| recorder.record(nanos, 1));
        let median = timings.quantile(0.5).as_nanos() as u64;
        assert!(median.abs_diff(nanos) <= nanos / 24, "{nanos} came back as {median}");
        assert_eq!((timings.count(), timings.sum()), (1, Duration::from_nanos(nanos)));
    }
}

#[test]
fn cumulative_counts_take_in_weights_and_durations_off_the_scale() {
    let timings = merged(|recorder| {
        recorder.record(500, 10);
        recorder.record(2_000_000, 1);
        recorder.record(1 << 50, 1);
    });
    let bounds = [Duration::from_nanos(100), Duration::from_micros(1), Duration::from_secs(1), Duration::MAX];
    assert_eq!(bounds.map(|bound| timings.count_at_most(bound)), [0, 10, 11, 12]);
    assert_eq!(timings.sum(), Duration::from_nanos(5_000 + 2_000_000 + (1 << 50)));
}

#[test]
fn only_a_fast_carrier_samples_and_its_weights_add_up() {
    let (mut sampler, mut clock) = (Sampler::default(), 1 << 30);
    let mut stamps = |count: u64, nanos_apart: u64| {
        let stamps = (0..count).map(|_| {
            clock += nanos_apart;
            sampler.stamp(|| Time::from_nanos(clock))
        });
        let timed = stamps.filter(|stamp| stamp.is_timed());
        timed.map(Stamp::weight).fold((0, 0), |(count, total), weight| (count + 1, total + weight))
    };
    assert_eq!(stamps(2_042, 50), (2_042, 2_042));
    assert_eq!(stamps(102_100, 50), (100, 102_100));
    assert_eq!(stamps(102_100, 1_000), (101_080, 102_100));
    assert_eq!(stamps(2_042, 50), (1_022, 2_042));

    sampler.check_pace(Time::from_nanos(clock + 2_000_000));
    assert_eq!(sampler.stamp(Time::now).weight(), 1);
    assert!(sampler.stamp(Time::now).is_timed());
}

#[test]
fn thread_states_follow_from_counts_on_different_carriers() {
    let (first, second) = (Recorder::default(), SharedRecorder::default());
    first.wakes[Cause::Start as usize].add(20);
    first.yields[Cause::Park as usize].add(9);
    first.yields[Cause::Monitor as usize].add(3);
    second.write(|second| {
        second.wakes[Cause::Park as usize].add(4);
        second.yields[Cause::Park as usize].add(1);
        second.yields[Cause::Yield as usize].add(50);
        second.ends.add(5);
    });
    let snapshot = Snapshot::merge(&[&first, second.read()], 2);
    assert_eq!(snapshot.threads, ThreadCounts { running: 2, runnable: 4, waiting: 6, blocked: 3 });
    assert_eq!((snapshot.threads_started, snapshot.cause(Cause::Park).yields), (20, 10));
}

#[test]
fn a_pin_is_counted_when_it_begins_and_timed_when_it_ends() {
    let pins = Pins::default();
    let read = || {
        let mut snapshot = Snapshot::default();
        pins.add_to(&mut snapshot);
        let series = snapshot.pin(PinReason::Native);
        (series.total, series.in_force, series.duration.count())
    };
    let (first, second) = (pins.begin(PinReason::Native), pins.begin(PinReason::Native));
    assert_eq!(read(), (2, 2, 0));
    drop(first);
    assert_eq!(read(), (2, 1, 1));
    drop(second);
    assert_eq!(read(), (2, 0, 2));
}

#[test]
fn time_saturates() {
    assert_eq!(Time::now() + Duration::MAX, Time::NEVER);
    assert_eq!(Time::default() - Time::now(), Duration::ZERO);
}
