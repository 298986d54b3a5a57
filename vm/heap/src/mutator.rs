//! Allocation, as one OS thread does it.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::barrier::RememberedSet;
use crate::binding::{Allocator, BLOCK_SIZE};
use crate::bits::ObjectBits;
use crate::object::{ARRAY_LENGTH_OFFSET, MIRROR_STATICS_OFFSET, OBJECT_ALIGNMENT, order_stores};
use crate::{Heap, Ref, Shape};

/// The most that Immix can promote. Nothing larger may be taken from between a mutator's cursor and
/// limit, even if it fits.
pub const MAX_NURSERY_OBJECT_SIZE: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Movable,
    /// Never moves, and is freed by a full collection once it is unreachable.
    Fixed,
}

/// One OS thread's access to the heap. It is used and dropped only while that thread is running,
/// or is hidden from `Hooks::for_each_mutator` outside a pause.
///
/// Compiled code allocates `size` bytes at `cursor` if `cursor + size <= limit`. That memory is
/// already zero. Until the next safepoint, no store into a new object needs the write barrier,
/// whatever its size or placement.
#[repr(C)]
pub struct Mutator {
    cursor: Cell<usize>,
    limit: Cell<usize>,
    pub(crate) unlogged: ObjectBits,
    pub(crate) heap: &'static Heap,
    pub(crate) remembered: RefCell<RememberedSet>,
    allocator: RefCell<Allocator>,
    /// All that has been allocated, but for what lies between `tallied_to` and `cursor`.
    tally: Arc<AtomicUsize>,
    tallied_to: Cell<usize>,
}

impl Mutator {
    pub const CURSOR_OFFSET: usize = offset_of!(Mutator, cursor);
    pub const LIMIT_OFFSET: usize = offset_of!(Mutator, limit);
    /// Of a copy of `BarrierBits::base`.
    pub const BARRIER_BASE_OFFSET: usize = offset_of!(Mutator, unlogged);

    pub fn new(heap: &'static Heap) -> Mutator {
        Mutator {
            cursor: Cell::new(0),
            limit: Cell::new(0),
            unlogged: heap.spaces.unlogged,
            heap,
            remembered: RefCell::default(),
            allocator: RefCell::new(heap.spaces.new_allocator()),
            tally: Arc::default(),
            tallied_to: Cell::new(0),
        }
    }

    pub fn heap(&self) -> &'static Heap {
        self.heap
    }

    /// The bytes that this mutator has allocated, for any thread to read. It is up to date now, and later lags by less
    /// than two blocks.
    pub fn tally(&self) -> &Arc<AtomicUsize> {
        self.move_cursor(self.cursor.get());
        &self.tally
    }

    fn count(&self, bytes: usize) {
        self.tally.store(self.tally.load(Relaxed) + bytes, Relaxed);
    }

    fn move_cursor(&self, to: usize) {
        self.count(self.cursor.replace(to) - self.tallied_to.replace(to));
    }

    /// Gives `size` zeroed, movable bytes, or `None` if that takes a collection. `size` is a
    /// multiple of `OBJECT_ALIGNMENT`. The header must be written before the next safepoint.
    #[inline(always)]
    pub fn try_allocate(&self, size: usize) -> Option<Ref> {
        self.bump(size).or_else(|| self.allocate_slow(size, Placement::Movable, Heap::try_reserve))
    }

    /// As [`Mutator::try_allocate`], but this is a safepoint, and `None` means that memory is out.
    #[inline(always)]
    pub fn allocate(&self, size: usize, placement: Placement) -> Option<Ref> {
        let bumped = match placement {
            Placement::Movable => self.bump(size),
            Placement::Fixed => None,
        };
        bumped.or_else(|| self.allocate_slow(size, placement, Heap::reserve))
    }

    /// Never collects.
    #[inline(always)]
    pub fn try_new_instance(&self, shape: &Shape) -> Option<Ref> {
        let memory = self.try_allocate(shape.instance_size());
        memory.map(|memory| with_header(memory, shape))
    }

    /// A safepoint. `None` means that memory is out.
    #[inline(always)]
    pub fn new_instance(&self, shape: &Shape, placement: Placement) -> Option<Ref> {
        let memory = self.allocate(shape.instance_size(), placement);
        memory.map(|memory| with_header(memory, shape))
    }

    /// Never collects.
    #[inline(always)]
    pub fn try_new_array(&self, shape: &Shape, length: u32) -> Option<Ref> {
        let memory = self.try_allocate(shape.array_size(length));
        memory.map(|memory| with_array_header(memory, shape, length))
    }

    /// A safepoint. `None` means that memory is out.
    #[inline(always)]
    pub fn new_array(&self, shape: &Shape, length: u32, placement: Placement) -> Option<Ref> {
        let memory = self.allocate(shape.array_size(length), placement);
        memory.map(|memory| with_array_header(memory, shape, length))
    }

    /// A fixed mirror with room for `statics`, which must outlive it where it is. A safepoint.
    /// `None` means that memory is out.
    pub fn new_mirror(&self, shape: &Shape, statics: Option<&Shape>) -> Option<Ref> {
        let size = statics.unwrap_or(shape).instance_size();
        assert!(size >= shape.instance_size(), "static fields follow the mirror's own");
        let mirror = with_header(self.allocate(size, Placement::Fixed)?, shape);
        // SAFETY: a mirror has this word, and it is not a reference.
        unsafe { mirror.store(MIRROR_STATICS_OFFSET, statics.map_or(ptr::null(), ptr::from_ref)) };
        Some(mirror)
    }

    #[inline(always)]
    fn bump(&self, size: usize) -> Option<Ref> {
        debug_assert!(size > 0 && size.is_multiple_of(OBJECT_ALIGNMENT));
        let start = self.cursor.get();
        if size > MAX_NURSERY_OBJECT_SIZE || start + size > self.limit.get() {
            return None;
        }
        self.cursor.set(start + size);
        Some(Ref::from_bits(start as u64))
    }

    #[inline(never)]
    fn allocate_slow(&self, size: usize, placement: Placement, reserve: fn(&Heap, usize) -> bool) -> Option<Ref> {
        let is_large = size > MAX_NURSERY_OBJECT_SIZE;
        let needs_block = !is_large && placement == Placement::Movable;
        if !reserve(self.heap, if needs_block { BLOCK_SIZE } else { size }) {
            return None;
        }
        if !needs_block {
            self.count(size);
        }
        if is_large {
            self.heap.spaces.allocate_large(&mut self.allocator.borrow_mut(), size)
        } else if needs_block {
            let block = self.allocator.borrow_mut().nursery_block()?;
            self.move_cursor(if block.start == self.limit.get() { self.cursor.get() } else { block.start });
            self.limit.set(block.end);
            self.bump(size)
        } else {
            let object = self.heap.spaces.allocate_fixed(size)?;
            self.remember_new(object);
            Some(object)
        }
    }

    /// Gives up the nursery block and hands the remembered set to the heap.
    pub(crate) fn flush(&self) {
        self.move_cursor(0);
        self.limit.set(0);
        self.heap.remembered.lock().append(&mut self.remembered.borrow_mut());
    }
}

impl Drop for Mutator {
    fn drop(&mut self) {
        self.flush();
    }
}

#[inline(always)]
fn with_header(memory: Ref, shape: &Shape) -> Ref {
    // SAFETY: the memory was just allocated with this shape's size.
    unsafe { memory.store(0, shape.header()) };
    order_stores();
    memory
}

#[inline(always)]
fn with_array_header(memory: Ref, shape: &Shape, length: u32) -> Ref {
    debug_assert!(shape.is_array());
    // SAFETY: the memory was just allocated for an array.
    unsafe { memory.store(ARRAY_LENGTH_OFFSET, length) };
    with_header(memory, shape)
}
