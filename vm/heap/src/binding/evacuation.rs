//! The trace of a nursery collection, which moves every young survivor to the mature space.
//!
//! MMTk's own trace goes breadth first through packets of slots, with three atomic updates for each
//! object and a packet for each link of a list. This one goes depth first, so a parent and its
//! children stay together, and one worker needs no atomic update at all. It sets no mark bit or
//! line mark, since a full collection starts those afresh.

use std::hint;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use mmtk::scheduler::{GCWork, GCWorker, WorkBucketStage};
use mmtk::util::copy::{CopySemantics, GCWorkerCopyContext};
use mmtk::util::{ObjectReference, VMThread, VMWorkerThread};
use mmtk::{MMTK, ObjectQueue, memory_manager};
use parking_lot::Mutex;

use super::{Weft, from_mmtk, to_mmtk};
use crate::object::{FORWARDING_BITS, REFERENCE_SIZE};
use crate::scan::{element_addresses, scan_elements, scan_object};
use crate::{BarrierBits, Collection, Heap, Kind, OBJECT_ALIGNMENT, Ref, RootShare, Shape};

/// MMTk's tags in a header: a worker is copying the object, or the rest is its new address.
const BEING_FORWARDED: u64 = 0b10;
const FORWARDED: u64 = 0b11;

/// A long run of elements is scanned this many bytes at a time, so that workers can share it.
const RUN_BYTES: usize = 1024 * REFERENCE_SIZE;
/// A worker offers work to the others after this many objects: enough to pay for waking one.
const OBJECTS_BETWEEN_OFFERS: usize = 2048;

/// What lasts from one nursery collection to the next.
pub(super) struct Evacuation {
    /// One for each worker. MMTk's own would abandon its blocks after every collection, however
    /// little they held.
    promoters: Box<[Mutex<Promoter>]>,
    /// The packets that are queued or running.
    packets: AtomicUsize,
}

struct Promoter(GCWorkerCopyContext<Weft>);

// SAFETY: a copy context holds only addresses and references to shared spaces.
unsafe impl Send for Promoter {}

impl Evacuation {
    pub fn new(mmtk: &'static MMTK<Weft>) -> Evacuation {
        let promoter = |_| {
            let thread = VMWorkerThread(VMThread::UNINITIALIZED);
            let config = mmtk.get_plan().create_copy_config();
            Mutex::new(Promoter(GCWorkerCopyContext::new(thread, mmtk, config)))
        };
        Evacuation {
            promoters: (0..memory_manager::num_of_workers(mmtk)).map(promoter).collect(),
            packets: AtomicUsize::new(0),
        }
    }

    /// Gives up the blocks being filled, which a full collection is about to sweep.
    pub fn release_blocks(&self) {
        for promoter in &self.promoters {
            promoter.lock().0.release();
        }
    }

    /// Schedules the whole trace. `objects` and `runs` are the remembered set.
    pub fn start(&self, objects: Vec<Ref>, runs: Vec<Range<usize>>) {
        let mut gray = Gray { objects, runs };
        let count = self.promoters.len();
        for index in 0..count {
            self.schedule(Some(RootShare { index, count }), std::mem::take(&mut gray));
        }
    }

    fn schedule(&self, roots: Option<RootShare>, gray: Gray) {
        self.packets.fetch_add(1, Relaxed);
        let mmtk = Heap::get().spaces.mmtk;
        memory_manager::add_work_packet(mmtk, WorkBucketStage::Closure, Evacuate { roots, gray });
    }

    fn has_idle_worker(&self) -> bool {
        self.packets.load(Relaxed) < self.promoters.len()
    }
}

/// What is known to be live and has yet to be scanned.
#[derive(Default)]
struct Gray {
    objects: Vec<Ref>,
    /// The addresses of array elements.
    runs: Vec<Range<usize>>,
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

struct Evacuate {
    roots: Option<RootShare>,
    gray: Gray,
}

impl GCWork<Weft> for Evacuate {
    fn do_work(&mut self, worker: &mut GCWorker<Weft>, _: &'static MMTK<Weft>) {
        let heap = Heap::get();
        let evacuation = &heap.spaces.evacuation;
        let mut tracer = Tracer {
            heap,
            nursery: heap.spaces.nursery.clone(),
            large: heap.spaces.large.clone(),
            barrier_bits: heap.spaces.barrier_bits,
            is_alone: evacuation.promoters.len() == 1,
            promoter: &mut evacuation.promoters[worker.ordinal].lock(),
            gray: std::mem::take(&mut self.gray),
        };
        if let Some(share) = self.roots {
            heap.scan_roots(Collection::Nursery, share, &mut |slot| tracer.visit(slot));
        }
        while tracer.scan_some() {
            if evacuation.has_idle_worker()
                && let Some(gray) = tracer.gray.split()
            {
                evacuation.schedule(None, gray);
            }
        }
        evacuation.packets.fetch_sub(1, Relaxed);
    }
}

struct Tracer<'a> {
    heap: &'static Heap,
    nursery: Range<usize>,
    large: Range<usize>,
    barrier_bits: BarrierBits,
    is_alone: bool,
    promoter: &'a mut Promoter,
    gray: Gray,
}

impl Tracer<'_> {
    /// Returns false when nothing is left.
    fn scan_some(&mut self) -> bool {
        for _ in 0..OBJECTS_BETWEEN_OFFERS {
            if let Some(object) = self.gray.objects.pop() {
                self.scan(object);
            } else if let Some(run) = self.gray.runs.pop() {
                self.scan_run(run);
            } else {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    fn scan(&mut self, object: Ref) {
        if object.shape().kind() == Kind::ReferenceArray {
            self.scan_run(element_addresses(object));
        } else {
            scan_object(object, |slot| self.visit(slot));
        }
    }

    fn scan_run(&mut self, mut run: Range<usize>) {
        if run.len() > RUN_BYTES {
            self.gray.runs.push(run.start + RUN_BYTES..run.end);
            run.end = run.start + RUN_BYTES;
        }
        scan_elements(run, |slot| self.visit(slot));
    }

    #[inline(always)]
    fn visit(&mut self, slot: *mut Ref) {
        // SAFETY: a reported slot is valid until the trace ends. Workers that meet in one write the
        // same address to it.
        let slot = unsafe { AtomicU64::from_ptr(slot.cast()) };
        let object = Ref::from_bits(slot.load(Relaxed));
        if self.nursery.contains(&object.address()) {
            slot.store(self.forward(object).to_bits(), Relaxed);
        } else if self.large.contains(&object.address()) {
            self.visit_large(object);
        }
    }

    /// Queues a large object if it is young and this is the first visit.
    #[inline(never)]
    fn visit_large(&mut self, object: Ref) {
        let space = self.heap.spaces.mmtk.get_plan().common().get_los();
        space.trace_object(&mut self.gray, to_mmtk(object));
    }

    #[inline(always)]
    fn forward(&mut self, object: Ref) -> Ref {
        // SAFETY: every object has a header, and in the nursery only this function touches it now.
        let header = unsafe { AtomicU64::from_ptr(object.field_address(0).cast()) };
        loop {
            let word = header.load(Acquire);
            match word & FORWARDING_BITS {
                FORWARDED => return Ref::from_bits(word & !FORWARDING_BITS),
                BEING_FORWARDED => hint::spin_loop(),
                _ => {
                    let claim = || header.compare_exchange(word, word | BEING_FORWARDED, Relaxed, Relaxed);
                    if self.is_alone || claim().is_ok() {
                        let copy = self.promote(object, word);
                        header.store(copy.to_bits() | FORWARDED, Release);
                        return copy;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn promote(&mut self, object: Ref, header: u64) -> Ref {
        // SAFETY: the low half of an untagged header is the address of a shape.
        let shape = unsafe { &*ptr::with_exposed_provenance::<Shape>(header as u32 as usize) };
        let size = object.size_as(shape);
        let semantics = CopySemantics::PromoteToMature;
        let memory = self.promoter.0.alloc_copy(to_mmtk(object), size, OBJECT_ALIGNMENT, 0, semantics);
        let copy = Ref::from_bits(memory.as_usize() as u64);
        // SAFETY: both are `size` bytes long, and the new memory is this worker's alone.
        unsafe {
            copy.store(0, header);
            copy.copy_body_from(object, size);
        }
        self.barrier_bits.unlog(copy);
        if shape.may_hold_references() {
            self.gray.objects.push(copy);
        }
        copy
    }
}
