//! When to collect, how far to grow, and when memory is out.
//!
//! *Young* bytes were allocated since the last collection, and *old* bytes survived it. A collection
//! of the nursery comes when the young bytes reach the *budget*, and a full one follows it if the old
//! bytes have passed the *threshold*.

use std::time::Duration;

use crate::Collection;

const MIB: usize = 1 << 20;
/// Small enough to stay in cache and to keep a small program small.
const MIN_NURSERY: usize = 4 * MIB;
const MAX_NURSERY: usize = 128 * MIB;
const MIN_THRESHOLD: usize = 32 * MIB;
/// A larger nursery falls out of the cache, which slows every allocation.
const CACHED_NURSERY: usize = 16 * MIB;
/// Up to that size, the nursery doubles when its collections take more than this share of the time.
const NOTICEABLE: f64 = 0.04;
/// Beyond it they must take this share, and there must be a sign that more time would let more objects die.
const COSTLY: f64 = 0.35;
/// It shrinks when they take less than this share.
const NEGLIGIBLE: f64 = 0.004;

/// The measurements of one collection.
pub(crate) struct Outcome {
    pub collection: Collection,
    pub young_before: usize,
    pub old_after: usize,
    /// The pause without its sweep, whose cost a larger nursery would not lower.
    pub tracing: Duration,
    /// How long the mutators had run since the collection before.
    pub interval: Duration,
}

#[derive(Debug)]
pub(crate) struct Sizing {
    max: usize,
    /// Memory that has been touched stays, so the nursery and the room for defragmenting each come on top of `max`.
    /// This is the most that either may take.
    slack: usize,
    min_threshold: usize,
    min_nursery: usize,
    nursery: usize,
    threshold: usize,
    old: usize,
    /// The old bytes after the last full collection.
    live: usize,
    /// The share of recent time that nursery collections took.
    overhead: f64,
    /// The most that the nursery and the old bytes have been since their memory was last given back.
    touched_nursery: usize,
    touched_old: usize,
}

impl Sizing {
    pub fn new(initial: usize, max: usize, memory: usize) -> Sizing {
        // Two thirds of what the heap leaves are for the rest of the process.
        let slack = (memory.saturating_sub(max) / 6).clamp(max / 16, max / 4);
        let nursery = (initial / 4).clamp(MIN_NURSERY, MAX_NURSERY).min(slack);
        let mut sizing = Sizing {
            max,
            slack,
            min_threshold: initial.saturating_sub(nursery).max(MIN_THRESHOLD),
            min_nursery: nursery,
            nursery,
            threshold: 0,
            old: 0,
            live: 0,
            overhead: 0.0,
            touched_nursery: 0,
            touched_old: 0,
        };
        sizing.set_threshold(0);
        sizing
    }

    pub fn old(&self) -> usize {
        self.old
    }

    pub fn slack(&self) -> usize {
        self.slack
    }

    /// Half of what is free at most, since every young byte may be copied.
    pub fn budget(&self) -> usize {
        self.nursery.min(self.max.saturating_sub(self.old) / 2)
    }

    /// The size that the heap reaches before its next full collection.
    pub fn capacity(&self) -> usize {
        (self.threshold.max(self.old) + self.budget()).min(self.max)
    }

    pub fn is_tight(&self) -> bool {
        self.live > self.max - self.max / 8
    }

    /// After a nursery collection: whether a full one must come before `size` more bytes.
    pub fn needs_full_collection(&self, size: usize) -> bool {
        self.old > self.threshold || self.old + size + self.margin() > self.max
    }

    /// After a full collection: whether `size` more bytes are too many.
    ///
    /// A full collection must leave two margins free and a nursery collection one. So a margin is
    /// promoted between any two full collections, which bounds thrashing, and a program that is
    /// refused still has room to handle the error.
    pub fn is_exhausted(&self, size: usize) -> bool {
        self.old + size + 2 * self.margin() > self.max
    }

    pub fn has_shrunk_from(&self, old_before: usize) -> bool {
        self.old + self.margin() <= old_before
    }

    fn margin(&self) -> usize {
        self.max / 64
    }

    pub fn record(&mut self, outcome: &Outcome) {
        let before = self.old;
        self.old = outcome.old_after;
        self.touched_old = self.touched_old.max(before + outcome.young_before);
        match outcome.collection {
            Collection::Nursery => self.resize_nursery(outcome, self.old.saturating_sub(before)),
            Collection::Full => {
                let promoted = before.saturating_sub(self.live);
                let freed = before.saturating_sub(self.old);
                self.live = self.old;
                if before <= self.threshold {
                    // The program asked, and may want its memory back.
                    self.nursery = self.nursery.min(CACHED_NURSERY).max(self.min_nursery);
                } else if self.overhead > COSTLY && freed > promoted / 2 {
                    self.double_nursery();
                }
                // A collection that freed little found a program that is still building its data.
                let is_growing = freed < before / 4;
                self.set_threshold(self.live * if is_growing { 3 } else { 2 });
            }
        }
    }

    /// If the nursery has shrunk far, how much of its memory to keep.
    pub fn trim_nursery(&mut self) -> Option<usize> {
        let has_shrunk = self.touched_nursery >= 4 * self.nursery;
        self.touched_nursery = if has_shrunk { self.nursery } else { self.touched_nursery.max(self.nursery) };
        has_shrunk.then_some(self.nursery)
    }

    /// After a full collection: whether the heap has had far more memory than it will need before the next.
    pub fn trim_old(&mut self) -> bool {
        let has_shrunk = self.touched_old > 2 * self.capacity();
        if has_shrunk {
            self.touched_old = self.old;
        }
        has_shrunk
    }

    fn set_threshold(&mut self, wanted: usize) {
        let least = self.min_threshold.max(self.live + 2 * self.nursery);
        self.threshold = wanted.max(least).min(self.max - self.margin());
    }

    fn resize_nursery(&mut self, outcome: &Outcome, promoted: usize) {
        // A collection that was asked for early says nothing about the nursery's size.
        if outcome.young_before < self.nursery / 2 {
            return;
        }
        let cycle = (outcome.tracing + outcome.interval).max(Duration::from_nanos(1));
        let share = outcome.tracing.div_duration_f64(cycle);
        self.overhead += (share - self.overhead) / 4.0;
        let should_grow = match self.nursery {
            ..CACHED_NURSERY => self.overhead > NOTICEABLE,
            _ => self.overhead.min(share) > COSTLY && promoted < outcome.young_before / 4,
        };
        if should_grow {
            self.double_nursery();
        } else if self.overhead < NEGLIGIBLE {
            self.nursery = (self.nursery - self.nursery / 8).max(self.min_nursery);
        }
    }

    fn double_nursery(&mut self) {
        self.nursery = (self.nursery * 2).min(MAX_NURSERY).min(self.slack);
        self.overhead /= 2.0;
        self.set_threshold(self.threshold);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_cycles(sizing: &mut Sizing, count: usize, percent_tracing: u64) {
        for _ in 0..count {
            sizing.record(&Outcome {
                collection: Collection::Nursery,
                young_before: sizing.budget(),
                old_after: 0,
                tracing: Duration::from_millis(percent_tracing),
                interval: Duration::from_millis(100 - percent_tracing),
            });
        }
    }

    #[test]
    fn the_nursery_follows_the_cost_of_collecting_it() {
        let mut sizing = Sizing::new(0, 4096 * MIB, usize::MAX);
        run_cycles(&mut sizing, 100, 2);
        assert_eq!(sizing.budget(), MIN_NURSERY);
        run_cycles(&mut sizing, 10, 10);
        assert_eq!(sizing.budget(), CACHED_NURSERY);
        run_cycles(&mut sizing, 20, 50);
        assert_eq!(sizing.budget(), MAX_NURSERY);
        run_cycles(&mut sizing, 100, 0);
        assert_eq!(sizing.budget(), MIN_NURSERY);
    }

    #[test]
    fn a_nursery_whose_objects_all_last_stays_in_the_cache() {
        let mut sizing = Sizing::new(0, 4096 * MIB, usize::MAX);
        let time = Duration::from_millis(10);
        for _ in 0..50 {
            let (young_before, old_after) = (sizing.budget(), sizing.old() + sizing.budget());
            sizing.record(&Outcome {
                collection: Collection::Nursery,
                young_before,
                old_after,
                tracing: time,
                interval: time,
            });
        }
        assert_eq!(sizing.budget(), CACHED_NURSERY);
    }

    #[test]
    fn the_nursery_takes_at_most_a_quarter_of_a_small_heap() {
        let mut sizing = Sizing::new(0, 64 * MIB, usize::MAX);
        run_cycles(&mut sizing, 10, 30);
        assert_eq!(sizing.budget(), 16 * MIB);
    }

    #[test]
    fn a_heap_that_nearly_fills_its_container_has_little_on_top() {
        let mut sizing = Sizing::new(384 * MIB, 384 * MIB, 512 * MIB);
        run_cycles(&mut sizing, 30, 50);
        assert_eq!((sizing.budget(), sizing.slack()), (24 * MIB, 24 * MIB));
    }

    #[test]
    fn the_heap_starts_at_its_initial_size() {
        for initial in [64 * MIB, 1024 * MIB] {
            assert_eq!(Sizing::new(initial, 4096 * MIB, usize::MAX).capacity(), initial);
        }
    }
}
