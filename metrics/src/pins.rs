//! The pins in force, and those that have ended. A pin blocks an OS thread, so a lock costs nothing here.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::{PinReason, Snapshot, Time, Timings};

#[derive(Default)]
struct Record {
    total: u64,
    /// When each began, and its number in `total`.
    in_force: BTreeSet<(Time, u64)>,
    /// Made by the first pin that ends: most programs have none.
    durations: Option<Timings>,
}

/// Every pin, by reason.
#[derive(Default)]
pub struct Pins([Mutex<Record>; PinReason::COUNT]);

impl Pins {
    /// Counts a pin, which is in force until the result is dropped.
    pub fn begin(&self, reason: PinReason) -> Pin<'_> {
        let record = &self.0[reason as usize];
        let mut locked = record.lock();
        locked.total += 1;
        let key = (Time::now(), locked.total);
        locked.in_force.insert(key);
        Pin { record, key }
    }

    pub fn add_to(&self, snapshot: &mut Snapshot) {
        let now = Time::now();
        for (record, series) in self.0.iter().zip(&mut snapshot.pins) {
            let record = record.lock();
            series.total = record.total;
            series.in_force = record.in_force.len() as u64;
            series.oldest_age = record.in_force.first().map(|&(began, _)| now - began).unwrap_or_default();
            if let Some(durations) = &record.durations {
                series.duration.clone_from(durations);
            }
        }
    }
}

/// A pin in force.
pub struct Pin<'a> {
    record: &'a Mutex<Record>,
    key: (Time, u64),
}

impl Drop for Pin<'_> {
    fn drop(&mut self) {
        let duration = Time::now() - self.key.0;
        let mut record = self.record.lock();
        record.in_force.remove(&self.key);
        record.durations.get_or_insert_default().record(duration);
    }
}
