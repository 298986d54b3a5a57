//! Runs a trace, and shares it among workers once it has proved to be a long one.
//!
//! MMTk has one thread, since it would wake all of its own at each stage of every pause, and wait for them. That thread
//! leads the trace. It works alone, with no atomic update, until there has been enough work to pay for waking helpers.

use std::ops::Range;
use std::sync::Once;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use mmtk::scheduler::{GCWork, GCWorker, WorkBucketStage};
use mmtk::util::copy::GCWorkerCopyContext;
use mmtk::util::{ObjectReference, VMThread, VMWorkerThread};
use mmtk::{MMTK, ObjectQueue, memory_manager};
use parking_lot::{Condvar, Mutex, RwLock};

use super::defragment::{Evacuated, Occupancy};
use super::tracer::Tracer;
use super::{Weft, from_mmtk};
use crate::object::REFERENCE_SIZE;
use crate::{Collection, Heap, Ref, RootShare};

/// A long run of elements is scanned this many bytes at a time, so that workers can share it.
pub(super) const RUN_BYTES: usize = 1024 * REFERENCE_SIZE;
/// The leader calls the helpers after this many roots and objects: about half a millisecond.
const WORK_DONE_ALONE: usize = 32 * 1024;
/// A worker offers work to the others after this many objects.
const OBJECTS_BETWEEN_OFFERS: usize = 2048;
const ROOT_SHARES_PER_WORKER: usize = 8;
const LEADER: usize = 0;

/// What the workers of a trace have in common.
pub(super) struct Trace {
    /// One for each worker, and kept from one nursery collection to the next. MMTk's own would
    /// abandon its blocks after every collection, however little they held.
    promoters: Box<[Mutex<Promoter>]>,
    queue: Mutex<Queue>,
    queue_changed: Condvar,
    /// The packets that are queued or running. It is written under the queue's lock.
    unfinished: AtomicUsize,
    helpers_started: Once,
    evacuated: RwLock<Evacuated>,
    /// Those that the latest full trace reached.
    large_objects: Mutex<Vec<Ref>>,
}

#[derive(Default)]
struct Queue {
    packets: Vec<Packet>,
    /// Whether helpers may take them.
    is_shared: bool,
}

enum Packet {
    Roots(RootShare),
    Gray(Gray),
}

/// One worker's hold on the mature space.
pub(super) struct Promoter {
    pub allocator: GCWorkerCopyContext<Weft>,
    pub occupancy: Occupancy,
}

// SAFETY: a copy context holds only addresses and references to shared spaces.
unsafe impl Send for Promoter {}

impl Trace {
    pub fn new(mmtk: &'static MMTK<Weft>, workers: usize) -> Trace {
        let promoter = |_| {
            let thread = VMWorkerThread(VMThread::UNINITIALIZED);
            let config = mmtk.get_plan().create_copy_config();
            Mutex::new(Promoter {
                allocator: GCWorkerCopyContext::new(thread, mmtk, config),
                occupancy: Occupancy::default(),
            })
        };
        Trace {
            promoters: (0..workers).map(promoter).collect(),
            queue: Mutex::default(),
            queue_changed: Condvar::new(),
            unfinished: AtomicUsize::new(0),
            helpers_started: Once::new(),
            evacuated: RwLock::default(),
            large_objects: Mutex::default(),
        }
    }

    /// Schedules a trace from the roots and from `gray`, for when MMTk has prepared its spaces.
    pub fn start(&self, gray: Gray) {
        let count = if self.workers() == 1 { 1 } else { self.workers() * ROOT_SHARES_PER_WORKER };
        let mut packets: Vec<_> = (0..count).rev().map(|index| Packet::Roots(RootShare { index, count })).collect();
        packets.push(Packet::Gray(gray));
        let mut queue = self.queue.lock();
        self.unfinished.store(packets.len(), Relaxed);
        *queue = Queue { packets, is_shared: false };
        memory_manager::add_work_packet(Heap::get().spaces.mmtk, WorkBucketStage::Closure, Lead);
    }

    /// Gives up the blocks being filled, which a full collection is about to sweep.
    pub fn release_blocks(&self) {
        for promoter in &self.promoters {
            promoter.lock().allocator.release();
        }
    }

    /// As a full collection starts: chooses the blocks to empty into `room` bytes, and starts the count afresh.
    pub fn plan_evacuation(&self, room: usize, is_short_of_room: bool) {
        // No copy may land in a block that is being emptied.
        self.release_blocks();
        let counts = self.promoters.iter().map(|promoter| std::mem::take(&mut promoter.lock().occupancy));
        *self.evacuated.write() = counts.fold(Occupancy::default(), Occupancy::merge).choose(room, is_short_of_room);
    }

    /// After a full trace: the bytes that are alive in the mature space.
    pub fn mature_bytes(&self) -> usize {
        self.promoters.iter().map(|promoter| promoter.lock().occupancy.total_bytes()).sum()
    }

    pub fn take_large_objects(&self) -> Vec<Ref> {
        std::mem::take(&mut self.large_objects.lock())
    }

    fn workers(&self) -> usize {
        self.promoters.len()
    }

    /// Takes packets. For the leader it returns when the trace is over, and for a helper never.
    fn work(&'static self, worker: usize) {
        let mut work_done = 0;
        let mut queue = self.queue.lock();
        while worker != LEADER || self.unfinished.load(Relaxed) > 0 {
            let is_shared = queue.is_shared;
            let Some(packet) = queue.packets.pop_if(|_| is_shared || worker == LEADER) else {
                self.queue_changed.wait(&mut queue);
                continue;
            };
            drop(queue);
            match Heap::get().spaces.collection() {
                Collection::Nursery => self.run::<false>(packet, worker, !is_shared, &mut work_done),
                Collection::Full => self.run::<true>(packet, worker, !is_shared, &mut work_done),
            }
            queue = self.queue.lock();
            if self.unfinished.fetch_sub(1, Relaxed) == 1 && worker != LEADER {
                self.queue_changed.notify_all();
            }
        }
    }

    fn run<const FULL: bool>(&'static self, packet: Packet, worker: usize, is_alone: bool, work_done: &mut usize) {
        let heap = Heap::get();
        let (promoter, evacuated) = (&mut *self.promoters[worker].lock(), self.evacuated.read());
        let mut tracer = Tracer::<FULL>::new(&heap.spaces, promoter, &evacuated, is_alone);
        let mut count_work = |tracer: &mut Tracer<FULL>, amount| {
            *work_done += amount;
            if tracer.is_alone && *work_done >= WORK_DONE_ALONE && self.workers() > 1 {
                tracer.is_alone = false;
                self.call_helpers();
            }
        };
        match packet {
            Packet::Gray(gray) => tracer.gray = gray,
            Packet::Roots(share) => heap.scan_roots(heap.spaces.collection(), share, &mut |slot| {
                tracer.visit(slot);
                count_work(&mut tracer, 1);
            }),
        }
        loop {
            let scanned = tracer.scan_about(OBJECTS_BETWEEN_OFFERS);
            count_work(&mut tracer, scanned);
            if scanned < OBJECTS_BETWEEN_OFFERS {
                break;
            }
            let is_wanted = !tracer.is_alone && self.unfinished.load(Relaxed) < self.workers();
            if is_wanted && let Some(gray) = tracer.gray.split() {
                self.offer(gray);
            }
        }
        if FULL {
            self.large_objects.lock().append(&mut tracer.large_objects);
        }
    }

    #[cold]
    fn call_helpers(&'static self) {
        self.queue.lock().is_shared = true;
        self.queue_changed.notify_all();
        self.helpers_started.call_once(|| {
            for worker in 1..self.workers() {
                // The others do the work of a helper that cannot start.
                let _ = thread::Builder::new().name("weft-gc-helper".into()).spawn(move || self.work(worker));
            }
        });
    }

    fn offer(&self, gray: Gray) {
        let mut queue = self.queue.lock();
        queue.packets.push(Packet::Gray(gray));
        self.unfinished.fetch_add(1, Relaxed);
        self.queue_changed.notify_one();
    }
}

struct Lead;

impl GCWork<Weft> for Lead {
    fn do_work(&mut self, _: &mut GCWorker<Weft>, _: &'static MMTK<Weft>) {
        Heap::get().spaces.trace.work(LEADER);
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
