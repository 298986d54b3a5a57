//! The heap as a whole: start-up, requests to collect, and statistics.

use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::barrier::RememberedSet;
use crate::binding::Spaces;
use crate::references::References;
use crate::sizing::{Outcome, Sizing};
use crate::{BarrierBits, Collection, Hooks, Ref, Report, RootShare, SlotVisitor};

pub const MIN_HEAP_BYTES: usize = 2 << 20;
/// Each of MMTk's spaces has at most 2 TiB of addresses, and wants twice the heap.
pub const MAX_HEAP_BYTES: usize = 1 << 40;
const MAX_WORKERS: usize = 8;

static HEAP: OnceLock<Heap> = OnceLock::new();

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// `-Xmx`.
    pub max_bytes: usize,
    /// `-Xms`: the heap has no full collection until it is this large.
    pub initial_bytes: usize,
    /// What the whole process may use.
    pub memory_bytes: usize,
    /// The most threads that collect.
    pub workers: NonZero<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InitError {
    #[error("Too small maximum heap")]
    TooSmall,
    #[error("Too large maximum heap: the limit is 1 TiB")]
    TooLarge,
    #[error("Initial heap size set to a larger value than the maximum heap size")]
    InitialAboveMax,
    #[error("A process can have only one heap")]
    AlreadyInitialized,
}

/// The collections of one kind so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub count: u64,
    pub time: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    /// Counted in whole allocation blocks, garbage included.
    pub used_bytes: usize,
    /// The size that the heap reaches before its next full collection. At least `used_bytes`.
    pub committed_bytes: usize,
    pub max_bytes: usize,
    /// The most that `used_bytes` has been since the start, or since [`Heap::reset_peak`].
    pub peak_bytes: usize,
    /// `used_bytes` as the last collection left it.
    pub surviving_bytes: usize,
    /// Since the start.
    pub allocated_bytes: u64,
    pub nursery: Totals,
    pub full: Totals,
}

/// How hard a collection tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Effort {
    Nursery,
    Full,
    /// A full collection that clears soft references.
    LastResort,
}

impl From<Collection> for Effort {
    fn from(collection: Collection) -> Effort {
        match collection {
            Collection::Nursery => Effort::Nursery,
            Collection::Full => Effort::Full,
        }
    }
}

struct State {
    sizing: Sizing,
    peak_bytes: usize,
    allocated_bytes: u64,
    nursery: Totals,
    full: Totals,
    wants_last_resort: bool,
    /// Of the collection in progress, or else of the last one.
    effort: Effort,
    paused_at: Instant,
    traced_at: Instant,
    resumed_at: Instant,
}

impl State {
    fn collections(&self) -> u64 {
        self.nursery.count + self.full.count
    }
}

/// The process's one heap.
pub struct Heap {
    pub(crate) hooks: &'static dyn Hooks,
    pub(crate) spaces: Spaces,
    pub(crate) references: References,
    /// The remembered sets of dropped mutators and, in a pause, of all.
    pub(crate) remembered: Mutex<RememberedSet>,
    max_bytes: usize,
    young_bytes: AtomicUsize,
    /// A copy of `Sizing::budget`, to allocate without the lock.
    budget: AtomicUsize,
    state: Mutex<State>,
    collected: Condvar,
}

impl Heap {
    /// Reserves the heap's addresses and starts the collector's threads.
    pub fn init(options: Options, hooks: &'static dyn Hooks) -> Result<&'static Heap, InitError> {
        static CLAIMED: AtomicBool = AtomicBool::new(false);

        let Options { max_bytes, initial_bytes, memory_bytes, workers } = options;
        if max_bytes < MIN_HEAP_BYTES {
            return Err(InitError::TooSmall);
        } else if max_bytes > MAX_HEAP_BYTES {
            return Err(InitError::TooLarge);
        } else if initial_bytes > max_bytes {
            return Err(InitError::InitialAboveMax);
        } else if CLAIMED.swap(true, Relaxed) {
            return Err(InitError::AlreadyInitialized);
        }
        let workers = workers.get().min(MAX_WORKERS);
        let sizing = Sizing::new(initial_bytes, max_bytes, memory_bytes);
        let now = Instant::now();
        let heap = HEAP.get_or_init(|| Heap {
            hooks,
            spaces: Spaces::new(max_bytes, workers),
            references: References::default(),
            remembered: Mutex::default(),
            max_bytes,
            young_bytes: AtomicUsize::new(0),
            budget: AtomicUsize::new(sizing.budget()),
            state: Mutex::new(State {
                sizing,
                peak_bytes: 0,
                allocated_bytes: 0,
                nursery: Totals::default(),
                full: Totals::default(),
                wants_last_resort: false,
                effort: Effort::Nursery,
                paused_at: now,
                traced_at: now,
                resumed_at: now,
            }),
            collected: Condvar::new(),
        });
        heap.spaces.start_workers();
        Ok(heap)
    }

    #[inline]
    pub(crate) fn get() -> &'static Heap {
        HEAP.get().expect("MMTk calls back only after start-up")
    }

    /// Runs a collection of at least this kind. The calling thread is running, and is stopped
    /// through `Hooks::block_for_collection`.
    pub fn collect(&self, collection: Collection) {
        self.collect_with(collection.into());
    }

    /// Runs a full collection that clears soft references, for when something other than the heap is running out.
    pub fn collect_as_last_resort(&self) {
        self.collect_with(Effort::LastResort);
    }

    /// Takes the list of cleared references, linked through `discovered`, or null. The calling
    /// thread is running.
    pub fn take_pending_references(&self) -> Ref {
        self.references.take_pending()
    }

    pub fn has_pending_references(&self) -> bool {
        self.references.has_pending()
    }

    pub fn barrier_bits(&self) -> BarrierBits {
        BarrierBits { base: self.spaces.unlogged.base }
    }

    pub fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    /// Any thread may ask, at any time, and does not wait for a pause.
    pub fn statistics(&self) -> Statistics {
        let state = self.state.lock();
        let young_bytes = self.young_bytes.load(Relaxed);
        let used_bytes = (state.sizing.old() + young_bytes).min(self.max_bytes);
        Statistics {
            used_bytes,
            committed_bytes: state.sizing.capacity().max(used_bytes),
            max_bytes: self.max_bytes,
            peak_bytes: state.peak_bytes.max(used_bytes),
            surviving_bytes: state.sizing.old(),
            allocated_bytes: state.allocated_bytes + young_bytes as u64,
            nursery: state.nursery,
            full: state.full,
        }
    }

    pub fn reset_peak(&self) {
        self.state.lock().peak_bytes = 0;
    }

    /// Counts `size` bytes as allocated if no collection is due.
    pub(crate) fn try_reserve(&self, size: usize) -> bool {
        self.reserve_within(size, self.budget.load(Relaxed))
    }

    fn reserve_within(&self, size: usize, limit: usize) -> bool {
        let add = |young: usize| young.checked_add(size).filter(|&sum| sum <= limit);
        self.young_bytes.try_update(Relaxed, Relaxed, add).is_ok()
    }

    /// Counts `size` bytes as allocated, after as many collections as that takes. False if memory
    /// is out.
    pub(crate) fn reserve(&self, size: usize) -> bool {
        if self.try_reserve(size) {
            return true;
        }
        if size > self.max_bytes {
            return false;
        }
        let mut effort = Effort::Nursery;
        loop {
            let old_before = self.state.lock().sizing.old();
            let spent = self.collect_with(effort);
            let sizing = &self.state.lock().sizing;
            effort = match spent {
                Effort::Nursery if sizing.needs_full_collection(size) => Effort::Full,
                Effort::Full if sizing.is_exhausted(size) => Effort::LastResort,
                Effort::LastResort if sizing.is_exhausted(size) => {
                    // Each defragmentation makes room for the next to move more.
                    if effort == Effort::LastResort && !sizing.has_shrunk_from(old_before) {
                        return false;
                    }
                    Effort::LastResort
                }
                _ if self.reserve_within(size, self.max_bytes - sizing.old()) => return true,
                // Threads that resumed sooner took the room, which does not show that it is gone.
                _ => Effort::Nursery,
            };
        }
    }

    /// Returns the effort of the latest collection, which is at least `effort`.
    fn collect_with(&self, effort: Effort) -> Effort {
        // A request joins any collection that is already scheduled, which may be a lesser one.
        loop {
            let seen = {
                let mut state = self.state.lock();
                state.wants_last_resort |= effort == Effort::LastResort;
                state.collections()
            };
            self.spaces.request_collection(effort >= Effort::Full);
            self.hooks.block_for_collection(&|| {
                let is_pending = |state: &mut State| state.collections() == seen;
                self.collected.wait_while(&mut self.state.lock(), is_pending);
            });
            let spent = self.state.lock().effort;
            if spent >= effort {
                return spent;
            }
        }
    }

    /// The first step of a collection.
    pub(crate) fn pause(&self, collection: Collection) {
        let paused_at = Instant::now();
        self.hooks.stop_mutators();
        self.hooks.for_each_mutator(&mut |mutator| mutator.flush());
        let mut state = self.state.lock();
        state.paused_at = paused_at;
        let clears_soft = collection == Collection::Full && (state.wants_last_resort || state.sizing.is_tight());
        state.effort = if clears_soft { Effort::LastResort } else { collection.into() };
        state.wants_last_resort &= !clears_soft;
        self.references.set_clears_soft(clears_soft);
    }

    pub(crate) fn scan_roots(&self, collection: Collection, share: RootShare, visit: &mut SlotVisitor<'_>) {
        if share.index == 0 {
            visit(self.references.pending_root());
        }
        self.hooks.scan_roots(collection, share, visit);
    }

    /// The step after the trace. `forward` gives the new address of an object that survived.
    pub(crate) fn settle_weak(&self, collection: Collection, forward: &dyn Fn(Ref) -> Option<Ref>) {
        self.references.settle(forward);
        self.hooks.sweep_weak(collection, forward);
        self.state.lock().traced_at = Instant::now();
    }

    pub(crate) fn is_at_limit(&self) -> bool {
        let state = self.state.lock();
        state.effort == Effort::LastResort || state.sizing.capacity() > self.max_bytes - self.max_bytes / 8
    }

    /// How large the heap may get while a full collection defragments it.
    pub(crate) fn defragmentation_limit(&self) -> usize {
        // The room is touched only for objects that do move.
        let state = self.state.lock();
        let (capacity, slack) = (state.sizing.capacity(), state.sizing.slack());
        capacity + if state.effort == Effort::LastResort { slack } else { slack.min(capacity / 4) }
    }

    /// The last step of a collection.
    pub(crate) fn resume(&self, collection: Collection) {
        let mut state = self.state.lock();
        let now = Instant::now();
        let outcome = Outcome {
            collection,
            young_before: self.young_bytes.swap(0, Relaxed),
            old_after: self.spaces.used_bytes(),
            tracing: state.traced_at - state.paused_at,
            interval: state.paused_at.saturating_duration_since(state.resumed_at),
        };
        let report = Report {
            collection,
            pause: now - state.paused_at,
            used_bytes_before: state.sizing.old() + outcome.young_before,
            used_bytes_after: outcome.old_after,
            has_pending_references: self.has_pending_references(),
        };
        state.resumed_at = now;
        state.peak_bytes = state.peak_bytes.max(report.used_bytes_before);
        state.allocated_bytes += outcome.young_before as u64;
        state.sizing.record(&outcome);
        self.budget.store(state.sizing.budget(), Relaxed);
        if let Some(bytes) = state.sizing.trim_nursery() {
            self.spaces.trim_nursery(bytes);
        }
        if collection == Collection::Full {
            self.spaces.finish_full_collection(state.sizing.trim_old());
        }
        let totals = match collection {
            Collection::Nursery => &mut state.nursery,
            Collection::Full => &mut state.full,
        };
        totals.count += 1;
        totals.time += report.pause;
        drop(state);
        self.hooks.collection_finished(&report);
        self.hooks.resume_mutators();
        self.collected.notify_all();
    }
}
