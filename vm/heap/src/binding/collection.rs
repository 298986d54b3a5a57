//! The steps of a pause, and the trigger.

use std::sync::atomic::Ordering::Relaxed;
use std::{iter, thread};

use mmtk::util::conversions::bytes_to_pages_up;
use mmtk::util::heap::{GCTriggerPolicy, SpaceStats};
use mmtk::util::{VMMutatorThread, VMThread, VMWorkerThread};
use mmtk::vm::{ActivePlan, Collection, GCThreadContext};
use mmtk::{Mutator, Plan, memory_manager};

use super::Weft;
use super::spaces::SPACE_BYTES;
use crate::Heap;

impl Collection<Weft> for Weft {
    fn stop_all_mutators<F: FnMut(&'static mut Mutator<Weft>)>(_: VMWorkerThread, _: F) {
        let heap = Heap::get();
        heap.pause(heap.spaces.collection());
        if heap.spaces.collection() == crate::Collection::Full {
            heap.spaces.plan_defragmentation(heap.is_at_limit(), heap.defragmentation_limit());
        }
    }

    fn resume_mutators(_: VMWorkerThread) {
        let heap = Heap::get();
        heap.resume(heap.spaces.collection());
    }

    /// The thread that asked for the collection blocks after MMTk has returned.
    fn block_for_gc(_: VMMutatorThread) {}

    fn spawn_gc_thread(_: VMThread, GCThreadContext::Worker(worker): GCThreadContext<Weft>) {
        let run = move || {
            let thread = VMWorkerThread(VMThread::UNINITIALIZED);
            memory_manager::start_worker(Heap::get().spaces.mmtk, thread, worker);
        };
        let spawned = thread::Builder::new().name("weft-gc".into()).spawn(run);
        spawned.expect("the collector needs its threads");
    }

    fn create_gc_trigger() -> Box<dyn GCTriggerPolicy<Weft>> {
        Box::new(Trigger)
    }
}

/// MMTk is shown one mutator, the allocator of the fixed space. The others hold none of its state,
/// so a pause makes no work packets for them.
impl ActivePlan<Weft> for Weft {
    fn is_mutator(thread: VMThread) -> bool {
        thread != VMThread::UNINITIALIZED
    }

    fn mutator(_: VMMutatorThread) -> &'static mut Mutator<Weft> {
        // SAFETY: MMTk asks only in a pause, when no thread can allocate.
        unsafe { &mut (*Heap::get().spaces.fixed_allocator.data_ptr()).0 }
    }

    fn mutators<'a>() -> Box<dyn Iterator<Item = &'a mut Mutator<Weft>> + 'a> {
        Box::new(iter::once(Self::mutator(VMMutatorThread(VMThread::UNINITIALIZED))))
    }

    fn number_of_mutators() -> usize {
        1
    }
}

/// Leaves every decision to `Heap::reserve`, which runs before MMTk is asked for memory.
struct Trigger;

impl GCTriggerPolicy<Weft> for Trigger {
    fn is_gc_required(&self, _: bool, _: Option<SpaceStats<Weft>>, _: &dyn Plan<VM = Weft>) -> bool {
        false
    }

    fn is_heap_full(&self, _: &dyn Plan<VM = Weft>) -> bool {
        false
    }

    /// What this leaves free is the room that defragmentation may copy into.
    fn get_current_heap_size_in_pages(&self) -> usize {
        bytes_to_pages_up(Heap::get().defragmentation_limit())
    }

    /// MMTk reserves twice this many addresses for each space.
    fn get_max_heap_size_in_pages(&self) -> usize {
        bytes_to_pages_up(SPACE_BYTES.load(Relaxed) / 2)
    }

    fn can_heap_size_grow(&self) -> bool {
        true
    }
}
