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
use parking_lot::{Condvar, Mutex};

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
    /// `None` unless a full trace has run since this was taken.
    census: Mutex<Option<Census>>,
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
    pub fn new(mmtk: &'static MMTK<Weft>, workers: usize) -> Trace {
        let promoter = |_| {
            let thread = VMWorkerThread(VMThread::UNINITIALIZED);
            let config = mmtk.get_plan().create_copy_config();
            Mutex::new(Promoter(GCWorkerCopyContext::new(thread, mmtk, config)))
        };
        Trace {
            promoters: (0..workers).map(promoter).collect(),
            queue: Mutex::default(),
            queue_changed: Condvar::new(),
            unfinished: AtomicUsize::new(0),
            helpers_started: Once::new(),
            census: Mutex::new(None),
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
            promoter.lock().0.release();
        }
    }

    pub fn take_census(&self) -> Option<Census> {
        self.census.lock().take()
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
        let promoter = &mut self.promoters[worker].lock().0;
        let mut tracer = Tracer::<FULL>::new(&heap.spaces, promoter, is_alone);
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
            let scanned = tracer.scan_at_most(OBJECTS_BETWEEN_OFFERS);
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
            let mut census = self.census.lock();
            let census = census.get_or_insert_default();
            census.mature_bytes += tracer.census.mature_bytes;
            census.large_objects.append(&mut tracer.census.large_objects);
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
