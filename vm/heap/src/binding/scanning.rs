//! Starts weft's trace in the place of MMTk's, and settles weak pointers.

use std::mem;

use mmtk::Mutator;
use mmtk::scheduler::GCWorker;
use mmtk::util::{ObjectReference, VMWorkerThread};
use mmtk::vm::slot::SimpleSlot;
use mmtk::vm::{ObjectTracerContext, RootsWorkFactory, Scanning, SlotVisitor};

use super::trace::Gray;
use super::{NO_TRACE, Weft};
use crate::{Collection, Heap};

impl Scanning<Weft> for Weft {
    fn scan_object<V: SlotVisitor<SimpleSlot>>(_: VMWorkerThread, _: ObjectReference, _: &mut V) {
        unreachable!("{NO_TRACE}")
    }

    fn scan_vm_specific_roots(_: VMWorkerThread, _: impl RootsWorkFactory<SimpleSlot>) {
        let heap = Heap::get();
        let spaces = &heap.spaces;
        let mut remembered = mem::take(&mut *heap.remembered.lock());
        remembered.cancel_charges();
        if spaces.collection() == Collection::Nursery {
            for &object in &remembered.objects {
                spaces.unlogged.set_with_neighbours(object);
                // MMTk sweeps the fixed space in a nursery collection too, without tracing it.
                if spaces.is_fixed(object) {
                    spaces.mark_lines(object);
                }
            }
            return spaces.trace.start(Gray { objects: remembered.objects, runs: remembered.elements });
        }
        // A full trace needs no remembered set, and sets the unlogged bit of all that it reaches.
        spaces.trace.start(Gray::default());
    }

    fn process_weak_refs(_: &mut GCWorker<Weft>, _: impl ObjectTracerContext<Weft>) -> bool {
        let heap = Heap::get();
        let collection = heap.spaces.collection();
        if collection == Collection::Full {
            heap.spaces.trace.release_blocks();
        }
        heap.settle_weak(collection, &|object| heap.spaces.survivor(collection, object));
        false
    }

    fn scan_roots_in_mutator_thread(
        _: VMWorkerThread,
        _: &'static mut Mutator<Weft>,
        _: impl RootsWorkFactory<SimpleSlot>,
    ) {
    }

    fn notify_initial_thread_scan_complete(_: bool, _: VMWorkerThread) {}

    fn supports_return_barrier() -> bool {
        false
    }

    fn prepare_for_roots_re_scanning() {}
}
