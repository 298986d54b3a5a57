//! Slots that the collector updates: how Rust keeps a reference across anything that can collect.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memmap2::{MmapMut, MmapOptions};
use parking_lot::Mutex;
use weft_heap::{Collection, Ref, SlotVisitor};

use super::arena;

/// A reference, or a handle that gives one.
pub trait ToRef: Copy {
    fn to_ref(self) -> Ref;
}

impl ToRef for Ref {
    #[inline(always)]
    fn to_ref(self) -> Ref {
        self
    }
}

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(*mut Ref);

        impl $name {
            /// Where the object is now. The result goes stale at the next safepoint.
            #[inline(always)]
            pub fn get(self) -> Ref {
                // SAFETY: slots are never unmapped while in use, and the collector writes them only in a pause.
                if self.0.is_null() { Ref::NULL } else { unsafe { *self.0 } }
            }

            #[inline(always)]
            pub fn is_null(self) -> bool {
                self.get().is_null()
            }

            /// The address of the slot, which is also the handle's `jobject`.
            #[inline(always)]
            pub fn slot(self) -> *mut Ref {
                self.0
            }

            /// # Safety
            /// `slot` is null, or is the slot of a handle that outlives every use of the result.
            #[inline(always)]
            pub unsafe fn from_slot(slot: *mut Ref) -> Self {
                Self(slot)
            }
        }

        impl ToRef for $name {
            #[inline(always)]
            fn to_ref(self) -> Ref {
                self.get()
            }
        }
    };
}

handle! {
    /// A handle that lasts until the native method or routine that made it gives its step to the driver.
    Local
}
handle! {
    /// A root that lasts until it is released, or a member of a [`HandleSet`]. Its slot lies in the low arena.
    Global
}
handle! {
    /// Like [`Global`], but it becomes null when nothing else holds its object.
    Weak
}

// SAFETY: the slots of these two belong to no thread.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}
// SAFETY: as above.
unsafe impl Send for Weak {}
// SAFETY: as above.
unsafe impl Sync for Weak {}

impl Local {
    pub const NULL: Self = Self(ptr::null_mut());

    pub fn non_null(self) -> Option<Self> {
        (!self.is_null()).then_some(self)
    }
}

/// One OS thread's stack of local handles.
pub struct Locals {
    top: *mut Ref,
    end: *mut Ref,
    area: MmapMut,
}

/// A height of the stack of local handles.
#[derive(Clone, Copy)]
pub struct Mark(*mut Ref);

impl Locals {
    /// Only address space: a page is touched when a handle is put in it.
    const CAPACITY: usize = 1 << 21;

    pub(crate) fn new() -> std::io::Result<Self> {
        let mut area = MmapOptions::new().len(Self::CAPACITY * size_of::<Ref>()).no_reserve_swap().map_anon()?;
        let range = area.as_mut_ptr_range();
        Ok(Self { top: range.start.cast(), end: range.end.cast(), area })
    }

    #[inline]
    pub fn push(&mut self, object: Ref) -> Local {
        if object.is_null() {
            return Local::NULL;
        }
        let slot = self.top;
        if slot == self.end {
            crate::fatal(format_args!("native code holds more than {} local references", Self::CAPACITY));
        }
        // SAFETY: `slot` is inside the area.
        unsafe {
            slot.write(object);
            self.top = slot.add(1);
        }
        Local(slot)
    }

    #[inline(always)]
    pub fn mark(&self) -> Mark {
        Mark(self.top)
    }

    /// Ends every handle made since `mark`.
    #[inline(always)]
    pub fn release(&mut self, mark: Mark) {
        self.top = mark.0;
    }

    pub(crate) fn for_each_slot(&self, visit: impl FnMut(*mut Ref)) {
        let start = self.area.as_ptr().cast::<Ref>().cast_mut();
        (0..(self.top.addr() - start.addr()) / size_of::<Ref>()).map(|index| start.wrapping_add(index)).for_each(visit);
    }
}

/// The slots of one kind of long-lived handle.
struct Table {
    chunks: Vec<NonNull<Ref>>,
    free: Vec<*mut Ref>,
    /// Slots written since the last collection. Only these can point into the nursery.
    young: Vec<*mut Ref>,
}

// SAFETY: the slots are in the arena, which belongs to no thread.
unsafe impl Send for Table {}

impl Table {
    const CHUNK: usize = 512;

    const fn new() -> Mutex<Self> {
        Mutex::new(Self { chunks: Vec::new(), free: Vec::new(), young: Vec::new() })
    }

    fn take(&mut self, object: Ref) -> *mut Ref {
        if self.free.is_empty() {
            let chunk = arena::allocate(size_of::<[Ref; Self::CHUNK]>()).cast::<Ref>();
            // SAFETY: the block is new, and has this many slots.
            unsafe { chunk.write_bytes(0, Self::CHUNK) };
            self.chunks.push(chunk);
            self.free.extend(Self::slots_of(chunk).rev());
        }
        let slot = self.free.pop().expect("a chunk was just added");
        // SAFETY: a free slot is valid and has no other user.
        unsafe { slot.write(object) };
        // A loop that makes and releases one handle reuses one slot, and must not grow the list.
        if self.young.last() != Some(&slot) {
            self.young.push(slot);
        }
        if self.young.len() > 2 * Self::CHUNK * self.chunks.len() {
            self.young.sort_unstable();
            self.young.dedup();
        }
        slot
    }

    fn give_back(&mut self, slot: *mut Ref) {
        // SAFETY: the slot came from `take`.
        unsafe { slot.write(Ref::NULL) };
        self.free.push(slot);
    }

    fn slots_of(chunk: NonNull<Ref>) -> impl DoubleEndedIterator<Item = *mut Ref> {
        (0..Self::CHUNK).map(move |index| chunk.as_ptr().wrapping_add(index))
    }

    fn for_each_slot(&mut self, collection: Collection, visit: impl FnMut(*mut Ref)) {
        match collection {
            Collection::Nursery => {
                self.young.sort_unstable();
                self.young.dedup();
                self.young.iter().copied().for_each(visit);
            }
            Collection::Full => self.chunks.iter().copied().flat_map(Self::slots_of).for_each(visit),
        }
        self.young.clear();
    }
}

static GLOBALS: Mutex<Table> = Table::new();
static WEAKS: Mutex<Table> = Table::new();
static IN_SETS: Mutex<Table> = Table::new();

impl Global {
    pub fn new(object: impl ToRef) -> Self {
        Self(GLOBALS.lock().take(object.to_ref()))
    }

    /// Ends the handle, and every copy of it.
    pub fn release(self) {
        GLOBALS.lock().give_back(self.0);
    }

    /// The same slot, for an interface that takes a local handle.
    pub fn as_local(self) -> Local {
        Local(self.0)
    }

    pub(crate) fn for_each_root(collection: Collection, mut visit: impl FnMut(*mut Ref)) {
        GLOBALS.lock().for_each_slot(collection, &mut visit);
        match collection {
            Collection::Nursery => IN_SETS.lock().for_each_slot(collection, visit),
            Collection::Full => IN_SETS.lock().young.clear(),
        }
    }
}

impl Weak {
    pub fn new(object: impl ToRef) -> Self {
        Self(WEAKS.lock().take(object.to_ref()))
    }

    /// Ends the handle, and every copy of it.
    pub fn release(self) {
        WEAKS.lock().give_back(self.0);
    }

    pub(crate) fn sweep(collection: Collection, forward: &dyn Fn(Ref) -> Option<Ref>) {
        WEAKS.lock().for_each_slot(collection, |slot| {
            // SAFETY: the slot is the table's, and the world is stopped.
            let slot = unsafe { &mut *slot };
            if !slot.is_null() {
                *slot = forward(*slot).unwrap_or(Ref::NULL);
            }
        });
    }
}

/// The handles of something that may die, such as a loader's classes or a compiled method. They are roots of a nursery
/// collection, but a full one follows them only if it reaches their owner. Only the set releases them.
#[derive(Default)]
pub struct HandleSet {
    handles: Mutex<Vec<Global>>,
    is_reached: AtomicBool,
}

impl HandleSet {
    pub fn add(&self, object: impl ToRef) -> Global {
        let handle = Global(IN_SETS.lock().take(object.to_ref()));
        self.handles.lock().push(handle);
        handle
    }

    /// Releases the others.
    pub fn retain(&self, is_kept: impl Fn(Global) -> bool) {
        let (mut handles, mut table) = (self.handles.lock(), IN_SETS.lock());
        handles.extract_if(.., |&mut handle| !is_kept(handle)).for_each(|handle| table.give_back(handle.0));
        handles.shrink_to_fit();
    }

    /// A full collection has reached the owner, perhaps not for the first time.
    #[inline]
    pub fn trace(&self, visit: &mut SlotVisitor<'_>) {
        if !self.is_reached.load(Relaxed) && !self.is_reached.swap(true, Relaxed) {
            self.handles.lock().iter().for_each(|handle| visit(handle.0));
        }
    }

    /// Whether the full collection that is ending has traced the set. Each asks this of every set, once.
    pub fn take_reached(&self) -> bool {
        self.is_reached.swap(false, Relaxed)
    }

    /// Of a set that was not traced: whether all of its objects have survived anyway. If so, it is up to date.
    pub fn follow_survivors(&self, forward: &dyn Fn(Ref) -> Option<Ref>) -> bool {
        // SAFETY: the slot is the set's, and the world is stopped.
        let follow = |handle: &Global| forward(handle.get()).map(|survivor| unsafe { handle.0.write(survivor) });
        self.handles.lock().iter().all(|handle| follow(handle).is_some())
    }
}
