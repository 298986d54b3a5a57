//! Chooses the trace, feeds MMTk's when it defragments, and settles weak pointers.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use mmtk::Mutator;
use mmtk::scheduler::GCWorker;
use mmtk::util::{Address, ObjectReference, VMWorkerThread};
use mmtk::vm::slot::SimpleSlot;
use mmtk::vm::{ObjectTracerContext, RootsWorkFactory, Scanning, SlotVisitor};

use super::trace::Gray;
use super::{Weft, from_mmtk};
use crate::scan::scan_object;
use crate::{Collection, Heap, Ref, RootShare};

const SLOTS_PER_PACKET: usize = 4096;

impl Scanning<Weft> for Weft {
    #[inline]
    fn scan_object<V: SlotVisitor<SimpleSlot>>(_: VMWorkerThread, object: ObjectReference, visitor: &mut V) {
        scan_object(Collection::Full, from_mmtk(object), |slot| {
            if let Some(slot) = occupied(slot) {
                visitor.visit_slot(slot);
            }
        });
    }

    fn scan_vm_specific_roots(_: VMWorkerThread, mut factory: impl RootsWorkFactory<SimpleSlot>) {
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
        if !spaces.is_defragmenting.load(Relaxed) {
            return spaces.trace.start(Gray::default());
        }
        let mut slots = Vec::new();
        heap.scan_roots(Collection::Full, RootShare { index: 0, count: 1 }, &mut |slot| {
            slots.extend(occupied(slot));
            if slots.len() == SLOTS_PER_PACKET {
                factory.create_process_roots_work(mem::take(&mut slots));
            }
        });
        if !slots.is_empty() {
            factory.create_process_roots_work(slots);
        }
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

#[inline(always)]
fn occupied(slot: *mut Ref) -> Option<SimpleSlot> {
    // SAFETY: a reported slot is valid until the trace ends.
    let value = unsafe { slot.read_volatile() };
    (!value.is_null()).then(|| SimpleSlot::from_address(Address::from_mut_ptr(slot)))
}
