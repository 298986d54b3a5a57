//! Memory from each of MMTk's spaces, and which objects survived a collection.
//!
//! | Space | Holds |
//! |---|---|
//! | nursery | small movable objects, until their first collection |
//! | mature | the ones that survived it |
//! | large | objects above `MAX_NURSERY_OBJECT_SIZE`, young or old, on pages of their own |
//! | fixed | small objects that never move, old from birth |

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use mmtk::util::alloc::AllocationOptions;
use mmtk::util::conversions::pages_to_bytes;
use mmtk::util::metadata::MetadataSpec;
use mmtk::util::options::{GCTriggerSelector, NurserySize, PlanSelector};
use mmtk::util::{Address, OpaquePointer, VMMutatorThread, VMThread};
use mmtk::vm::ObjectModel;
use mmtk::{AllocationSemantics, MMTK, MMTKBuilder, memory_manager};
use parking_lot::{Mutex, Once};

use super::trace::Trace;
use super::{Weft, footprint, from_mmtk, to_mmtk};
use crate::bits::ObjectBits;
use crate::{Collection, OBJECT_ALIGNMENT, Ref};

/// The unit in which MMTk hands out the nursery. It is zeroed just before use, and fits in cache.
pub(crate) const BLOCK_SIZE: usize = 32 * 1024;

/// MMTk needs to tell a mutator from a worker, which has no identity, and no more than that.
const MUTATOR_THREAD: VMMutatorThread =
    // SAFETY: the address is only compared.
    VMMutatorThread(VMThread(unsafe { std::mem::transmute::<usize, OpaquePointer>(8) }));

const MATURE: &str = "immix_mature";

/// In a large object's two bits of metadata: it has not been reached by any collection.
const LARGE_OBJECT_IS_YOUNG: u8 = 0b10;

/// The addresses of each space. MMTk asks while the heap is still being built.
pub(super) static SPACE_BYTES: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Spaces {
    pub(super) mmtk: &'static MMTK<Weft>,
    pub unlogged: ObjectBits,
    pub(super) marked: ObjectBits,
    pub(super) nursery: Range<usize>,
    pub(super) mature: Range<usize>,
    pub(super) large: Range<usize>,
    /// The addresses that large objects have had. MMTk keeps its free list below them.
    pub(super) large_extent: Mutex<Option<Range<usize>>>,
    fixed: Range<usize>,
    /// A closure, since MMTk does not export the type of the space.
    mark_mature_lines: Box<dyn Fn(Ref) + Send + Sync>,
    /// The last full collection left a quarter of the mature space's blocks unused.
    is_fragmented: AtomicBool,
    pub(super) trace: Trace,
    /// The only allocator that keeps memory between calls, and so the only one that MMTk resets.
    pub(super) fixed_allocator: Mutex<Allocator>,
}

impl Spaces {
    pub fn new(max_bytes: usize, workers: usize) -> Spaces {
        // Enough for large objects to leave gaps. Start-up takes time in proportion.
        SPACE_BYTES.store((8 * max_bytes).clamp(1 << 30, 1 << 41), Relaxed);
        let mut builder = MMTKBuilder::new_no_env_vars();
        let options = &mut builder.options;
        let accepted = options.plan.set(PlanSelector::GenImmix)
            && options.threads.set(1)
            && options.gc_trigger.set(GCTriggerSelector::Delegated)
            // With no lower bound MMTk never starts a full collection on its own account.
            && options.nursery.set(NurserySize::Bounded { min: 0, max: usize::MAX })
            // So that a full collection copies only into empty blocks.
            && options.immix_always_defrag.set(true)
            && options.transparent_hugepages.set(true)
            && options.no_finalizer.set(true)
            && options.no_reference_types.set(true);
        assert!(accepted, "MMTk refused an option");
        let mmtk: &'static MMTK<Weft> = Box::leak(memory_manager::mmtk_init(&builder));
        let plan = mmtk.get_plan();
        let addresses = |name| {
            let mut found = None;
            plan.for_each_space(&mut |space| {
                if space.get_name() == name {
                    let start = space.common().start.as_usize();
                    found = Some(start..start + space.common().extent);
                }
            });
            found.expect("GenImmix has this space")
        };
        let bits =
            |spec: &MetadataSpec| ObjectBits { base: spec.extract_side_spec().get_starting_address().as_usize() };
        let mut mature = None;
        plan.for_each_space(&mut |space| {
            if space.get_name() == MATURE {
                // SAFETY: the spaces live as long as `mmtk`, which is leaked.
                let space: &'static dyn Any = unsafe { &*std::ptr::from_ref(space.as_any()) };
                mature = downcast_like(plan.common().get_nonmoving(), space);
            }
        });
        let mature = mature.expect("the mature and the fixed space are both Immix");
        Spaces {
            mmtk,
            unlogged: bits(&Weft::GLOBAL_LOG_BIT_SPEC),
            marked: bits(&Weft::LOCAL_MARK_BIT_SPEC),
            mature: addresses(MATURE),
            nursery: addresses("nursery"),
            large: addresses("los"),
            large_extent: Mutex::new(None),
            fixed: addresses("nonmoving"),
            mark_mature_lines: Box::new(|object| mature.mark_lines(to_mmtk(object))),
            is_fragmented: AtomicBool::new(false),
            trace: Trace::new(mmtk, workers),
            fixed_allocator: Mutex::new(Allocator::new(mmtk)),
        }
    }

    pub fn start_workers(&self) {
        self.mmtk.initialize_collection(VMThread::UNINITIALIZED);
    }

    pub fn new_allocator(&self) -> Allocator {
        Allocator::new(self.mmtk)
    }

    pub fn allocate_large(&self, allocator: &mut Allocator, size: usize) -> Option<Ref> {
        let object = allocator.object(size, AllocationSemantics::Los)?;
        let (start, end) = (object.address(), object.address() + size);
        let mut extent = self.large_extent.lock();
        *extent = Some(extent.take().map_or(start..end, |extent| extent.start.min(start)..extent.end.max(end)));
        Some(object)
    }

    pub fn allocate_fixed(&self, size: usize) -> Option<Ref> {
        static FIRST: Once = Once::new();
        let mut allocator = self.fixed_allocator.lock();
        let object = allocator.object(size, AllocationSemantics::NonMoving)?;
        // SAFETY: the lock keeps a second object out, and MMTk's bits for a fixed object lie beside the heap.
        FIRST.call_once(|| unsafe { footprint::use_small_pages_around(object) });
        Some(object)
    }

    pub(super) fn is_fixed(&self, object: Ref) -> bool {
        self.fixed.contains(&object.address())
    }

    /// Keeps the next sweep from freeing a mature or a fixed object.
    #[inline]
    pub(super) fn mark_lines(&self, object: Ref) {
        if self.is_fixed(object) {
            let space = self.mmtk.get_plan().common().get_nonmoving();
            space.mark_lines(to_mmtk(object));
        } else {
            (self.mark_mature_lines)(object);
        }
    }

    /// As a full collection starts: chooses the blocks that it empties. The heap may grow to `limit` meanwhile.
    pub fn plan_defragmentation(&self, is_at_limit: bool, limit: usize) {
        let room = limit.saturating_sub(self.used_bytes());
        self.trace.plan_evacuation(room, is_at_limit || self.is_fragmented.load(Relaxed));
    }

    /// After the sweep of a full collection. With `should_trim`, it gives free memory back.
    pub fn finish_full_collection(&self, should_trim: bool) {
        let plan = self.mmtk.get_plan().generational().expect("GenImmix is generational");
        let reserved = pages_to_bytes(plan.get_mature_reserved_pages());
        self.is_fragmented.store(self.trace.mature_bytes() < reserved - reserved / 4, Relaxed);
        let large_objects = self.trace.take_large_objects();
        if should_trim {
            self.trim_old(large_objects);
        }
    }

    pub fn used_bytes(&self) -> usize {
        memory_manager::used_bytes(self.mmtk)
    }

    /// Schedules a collection, unless one is scheduled, and returns at once.
    pub fn request_collection(&self, full: bool) {
        self.mmtk.handle_user_collection_request(MUTATOR_THREAD, true, full);
    }

    /// The kind of the collection in progress.
    pub(super) fn collection(&self) -> Collection {
        let plan = self.mmtk.get_plan().generational().expect("GenImmix is generational");
        if plan.is_current_gc_nursery() { Collection::Nursery } else { Collection::Full }
    }

    /// After the trace: where the object is now, or `None` if it died.
    pub(super) fn survivor(&self, collection: Collection, object: Ref) -> Option<Ref> {
        if object.is_null() {
            return None;
        }
        let reference = to_mmtk(object);
        if collection == Collection::Full || self.nursery.contains(&object.address()) {
            let moved = || from_mmtk(reference.get_forwarded_object().unwrap_or(reference));
            return reference.is_live().then(moved);
        }
        // `is_live` holds for every large object in a nursery collection, reached or not.
        let is_unreached = self.large.contains(&object.address()) && {
            let bits = Weft::LOCAL_LOS_MARK_NURSERY_SPEC.load_atomic::<Weft, u8>(reference, None, Relaxed);
            bits & LARGE_OBJECT_IS_YOUNG != 0
        };
        (!is_unreached).then_some(object)
    }
}

fn downcast_like<T: Any>(_: &T, value: &'static dyn Any) -> Option<&'static T> {
    value.downcast_ref()
}

/// Takes zeroed memory from MMTk, and never collects: `Heap::reserve` has already decided that.
pub(crate) struct Allocator(pub(super) Box<mmtk::Mutator<Weft>>);

impl Allocator {
    fn new(mmtk: &'static MMTK<Weft>) -> Allocator {
        Allocator(memory_manager::bind_mutator(mmtk, MUTATOR_THREAD))
    }

    pub fn nursery_block(&mut self) -> Option<Range<usize>> {
        let start = self.memory(BLOCK_SIZE, AllocationSemantics::Default)?.as_usize();
        Some(start..start + BLOCK_SIZE)
    }

    fn object(&mut self, size: usize, semantics: AllocationSemantics) -> Option<Ref> {
        let object = Ref::from_bits(self.memory(size, semantics)?.as_usize() as u64);
        memory_manager::post_alloc(&mut self.0, to_mmtk(object), size, semantics);
        Some(object)
    }

    fn memory(&mut self, size: usize, semantics: AllocationSemantics) -> Option<Address> {
        let options = AllocationOptions { allow_overcommit: true, at_safepoint: false, allow_oom_call: false };
        let start = memory_manager::alloc_with_options(&mut self.0, size, OBJECT_ALIGNMENT, 0, semantics, options);
        (!start.is_zero()).then_some(start)
    }
}
