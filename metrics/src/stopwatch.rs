//! Time that adds up while something is going on.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::Time;

const RUNNING: u64 = 1 << 63;

/// One thread at a time starts and stops it, and any may read it.
#[derive(Default)]
pub struct Stopwatch {
    /// The nanoseconds so far or, with [`RUNNING`], the time less those.
    word: AtomicU64,
    /// A reading that races with a stop can be a little too high, and a counter must not go back.
    highest_reading: AtomicU64,
}

impl Stopwatch {
    pub fn start(&self, now: Time) {
        self.word.store(now.as_nanos().saturating_sub(self.nanos_at(now)) | RUNNING, Relaxed);
    }

    pub fn stop(&self, now: Time) {
        self.word.store(self.nanos_at(now), Relaxed);
    }

    pub fn read(&self, now: Time) -> Duration {
        let nanos = self.nanos_at(now);
        Duration::from_nanos(self.highest_reading.fetch_max(nanos, Relaxed).max(nanos))
    }

    fn nanos_at(&self, now: Time) -> u64 {
        let word = self.word.load(Relaxed);
        if word & RUNNING == 0 { word } else { now.as_nanos().saturating_sub(word & !RUNNING) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds_up_the_spans_in_which_it_ran() {
        let (watch, at) = (Stopwatch::default(), Time::from_nanos);
        assert_eq!(watch.read(at(50)).as_nanos(), 0);
        watch.start(at(100));
        watch.stop(at(130));
        assert_eq!(watch.read(at(500)).as_nanos(), 30);
        watch.start(at(1000));
        assert_eq!(watch.read(at(1012)).as_nanos(), 42);
        watch.stop(at(1010));
        assert_eq!(watch.read(at(2000)).as_nanos(), 42);
    }
}
