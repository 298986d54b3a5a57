//! Shares a trace among the workers.

use std::mem;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mmtk::scheduler::{GCWork, GCWorker, WorkBucketStage};
use mmtk::util::copy::GCWorkerCopyContext;
use mmtk::util::{ObjectReference, VMThread, VMWorkerThread};
use mmtk::{MMTK, ObjectQueue, memory_manager};
use parking_lot::Mutex;

use super::tracer::Tracer;
use super::{Weft, from_mmtk};
use crate::object::REFERENCE_SIZE;
use crate::{Collection, Heap, Ref, RootShare};

/// A long run of elements is scanned this many bytes at a time, so that workers can share it.
pub(super) const RUN_BYTES: usize = 1024 * REFERENCE_SIZE;
/// A worker offers work to the others after this many objects: enough to pay for waking one.
const OBJECTS_BETWEEN_OFFERS: usize = 2048;

/// What the workers of a trace have in common.
pub(super) struct Trace {
    /// One for each worker, and kept from one nursery collection to the next. MMTk's own would
    /// abandon its blocks after every collection, however little they held.
    promoters: Box<[Mutex<Promoter>]>,
    /// The packets that are queued or running.
    packets: AtomicUsize,
    /// `None` unless a full trace has run since this was taken.
    census: Mutex<Option<Census>>,
}

/// What a full trace found alive.
#[derive(Default)]
pub(super) struct Census {
    pub mature_bytes: usize,
    pub large_objects: Vec<Ref>,
}

/// Allocates in the mature space.
struct Promoter(GCWorkerCopyContext<Weft>);

// SAFETY: a copy context holds only addresses and references to shared spaces.
unsafe impl Send for Promoter {}

impl Trace {
    pub fn new(mmtk: &'static MMTK<Weft>) -> Trace {
        let promoter = |_| {
            let thread = VMWorkerThread(VMThread::UNINITIALIZED);
            let config = mmtk.get_plan().create_copy_config();
            Mutex::new(Promoter(GCWorkerCopyContext::new(thread, mmtk, config)))
        };
        Trace {
            promoters: (0..memory_manager::num_of_workers(mmtk)).map(promoter).collect(),
            packets: AtomicUsize::new(0),
            census: Mutex::new(None),
        }
    }

    /// Schedules a trace from the roots and from `gray`.
    pub fn start(&self, mut gray: Gray) {
        let count = self.promoters.len();
        for index in 0..count {
            self.schedule(Some(RootShare { index, count }), mem::take(&mut gray));
        }
    }

    /// Gives up the blocks being filled, which a full collection is about to sweep.
    pub fn release_blocks(&self) {
        for promoter in &self.promoters {
            promoter.lock().0.release();
        }
    }

    pub fn take_census(&self) -> Option<Census> {
        self.census.lock().take()
    }

    fn schedule(&self, roots: Option<RootShare>, gray: Gray) {
        self.packets.fetch_add(1, Relaxed);
        let mmtk = Heap::get().spaces.mmtk;
        memory_manager::add_work_packet(mmtk, WorkBucketStage::Closure, Packet { roots, gray });
    }

    fn has_idle_worker(&self) -> bool {
        self.packets.load(Relaxed) < self.promoters.len()
    }
}

/// What is known to be live and has yet to be scanned.
#[derive(Default)]
pub(super) struct Gray {
    pub objects: Vec<Ref>,
    /// The addresses of array elements.
    pub runs: Vec<Range<usize>>,
}

impl Gray {
    /// Takes the older half, which in a depth-first trace leads to the most work.
    fn split(&mut self) -> Option<Gray> {
        let objects: Vec<_> = self.objects.drain(..self.objects.len() / 2).collect();
        let mut runs: Vec<_> = self.runs.drain(..self.runs.len() / 2).collect();
        if let [run] = &mut self.runs[..]
            && run.len() > RUN_BYTES
        {
            let middle = (run.start + run.len() / 2).next_multiple_of(REFERENCE_SIZE);
            runs.push(middle..run.end);
            run.end = middle;
        }
        (!objects.is_empty() || !runs.is_empty()).then_some(Gray { objects, runs })
    }
}

impl ObjectQueue for Gray {
    fn enqueue(&mut self, object: ObjectReference) {
        self.objects.push(from_mmtk(object));
    }
}

struct Packet {
    roots: Option<RootShare>,
    gray: Gray,
}

impl Packet {
    fn run<const FULL: bool>(&mut self, collection: Collection, worker: usize) {
        let heap = Heap::get();
        let trace = &heap.spaces.trace;
        let promoter = &mut trace.promoters[worker].lock().0;
        let is_alone = trace.promoters.len() == 1;
        let mut tracer = Tracer::<FULL>::new(&heap.spaces, promoter, is_alone, mem::take(&mut self.gray));
        if let Some(share) = self.roots {
            heap.scan_roots(collection, share, &mut |slot| tracer.visit(slot));
        }
        while tracer.scan_at_most(OBJECTS_BETWEEN_OFFERS) {
            if trace.has_idle_worker()
                && let Some(gray) = tracer.gray.split()
            {
                trace.schedule(None, gray);
            }
        }
        if FULL {
            let mut census = trace.census.lock();
            let census = census.get_or_insert_default();
            census.mature_bytes += tracer.census.mature_bytes;
            census.large_objects.append(&mut tracer.census.large_objects);
        }
        trace.packets.fetch_sub(1, Relaxed);
    }
}

impl GCWork<Weft> for Packet {
    fn do_work(&mut self, worker: &mut GCWorker<Weft>, _: &'static MMTK<Weft>) {
        match Heap::get().spaces.collection() {
            Collection::Nursery => self.run::<false>(Collection::Nursery, worker.ordinal),
            Collection::Full => self.run::<true>(Collection::Full, worker.ordinal),
        }
    }
}
