//! What one carrier writes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::{Cause, PinReason, Sampler, Snapshot, Stamp, Time, TimingRecorder};

/// A count that one thread at a time adds to, so that adding is a plain load and store.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.store(self.get().wrapping_add(amount), Relaxed);
    }

    #[inline]
    pub fn increment(&self) {
        self.add(1);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The series of one carrier. One thread at a time writes them, and a scrape reads them without stopping it.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Recorder {
    /// Unmounts, by [`Cause`].
    pub yields: [Counter; Cause::COUNT],
    /// Threads made runnable, by the [`Cause`] of their wait. Those of [`Cause::Start`] are new threads.
    pub wakes: [Counter; Cause::COUNT],
    pub ends: Counter,
    pub steals: Counter,
    /// By [`PinReason`].
    pub pins_avoided: [Counter; PinReason::COUNT],
    pub switch: TimingRecorder,
    pub run_slice: TimingRecorder,
    /// From runnable to running, by [`Cause`].
    pub latency: [TimingRecorder; Cause::COUNT],
}

/// A recorder for threads that have none of their own. Writers take turns, and a scrape delays none of them.
#[derive(Default)]
pub struct SharedRecorder {
    turn: Mutex<Sampler>,
    recorder: Recorder,
}

impl SharedRecorder {
    #[inline]
    pub fn write(&self, record: impl FnOnce(&Recorder)) {
        let _turn = self.turn.lock();
        record(&self.recorder);
    }

    /// Counts a thread that was made runnable, and stamps that.
    #[inline]
    pub fn count_wake(&self, cause: Cause, when: impl FnOnce() -> Time) -> Stamp {
        let mut sampler = self.turn.lock();
        self.recorder.wakes[cause as usize].increment();
        sampler.stamp(when)
    }

    /// See [`Sampler::check_pace`].
    pub fn check_pace(&self, now: Time) {
        self.turn.lock().check_pace(now);
    }

    pub fn read(&self) -> &Recorder {
        &self.recorder
    }
}

impl Snapshot {
    /// Merges the recorders of all carriers, of which `running` have a virtual thread mounted.
    pub fn merge(recorders: &[&Recorder], running: u64) -> Self {
        let total = |counter: &dyn Fn(&Recorder) -> &Counter| recorders.iter().map(|&r| counter(r).get()).sum::<u64>();
        let still_waiting =
            |cause: Cause| total(&|r| &r.yields[cause as usize]).saturating_sub(total(&|r| &r.wakes[cause as usize]));

        let mut snapshot = Self::default();
        let ended = total(&|r| &r.ends);
        snapshot.threads_started = total(&|r| &r.wakes[Cause::Start as usize]);
        snapshot.steals = total(&|r| &r.steals);

        let threads = &mut snapshot.threads;
        threads.running = running;
        threads.blocked = still_waiting(Cause::Monitor);
        threads.waiting = [Cause::Park, Cause::Sleep, Cause::Wait, Cause::Io].into_iter().map(still_waiting).sum();
        threads.runnable = snapshot.threads_started.saturating_sub(ended + running + threads.blocked + threads.waiting);

        for recorder in recorders {
            recorder.switch.add_to(&mut snapshot.switch);
            recorder.run_slice.add_to(&mut snapshot.run_slice);
            for (cause, series) in snapshot.causes.iter_mut().enumerate() {
                series.yields += recorder.yields[cause].get();
                recorder.latency[cause].add_to(&mut series.latency);
            }
            for (series, avoided) in snapshot.pins.iter_mut().zip(&recorder.pins_avoided) {
                series.avoided += avoided.get();
            }
        }
        snapshot
    }
}
