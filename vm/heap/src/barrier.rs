//! The write barrier, which finds the old objects that may refer to young ones.
//!
//! An old object has its *unlogged* bit set. The first store into it clears the bit and adds it to
//! the remembered set, and the next collection scans it and sets the bit again.
//!
//! Scanning a long array for one store would make pauses grow with the array. So such an array
//! keeps its bit, and each store or copy remembers only the elements that it wrote. That costs a
//! slow path every time, which is charged to the array: once the charges since the last collection
//! match the cost of a scan, the array is remembered whole and its stores are fast again. Either
//! way the total is within about twice the better choice.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::object::{ARRAY_ELEMENTS_OFFSET, ARRAY_SPARE_OFFSET, REFERENCE_SIZE};
use crate::{Kind, MAX_NURSERY_OBJECT_SIZE, Mutator, Ref};

/// An array of this length is a large object, so the addresses of its elements never change.
const LONG_ARRAY_LENGTH: u32 = (MAX_NURSERY_OBJECT_SIZE / REFERENCE_SIZE) as u32;
/// A slow path costs about as much as scanning this many elements.
const SLOW_PATH_COST: u32 = 16;

/// The table of unlogged bits. After a reference is stored into `object`, and before the next
/// safepoint, compiled code does this:
///
/// ```text
/// byte = load_u8(base + (object >> BYTE_SHIFT))
/// if (byte >> ((object >> BIT_SHIFT) & 7)) & 1 != 0 { write_barrier_slow(mutator, object, slot) }
/// ```
///
/// The byte of a nursery object is always zero, so `byte != 0` is a quick first test.
#[derive(Clone, Copy, Debug)]
pub struct BarrierBits {
    /// Constant for the life of the process.
    pub base: usize,
}

impl BarrierBits {
    pub const BYTE_SHIFT: u32 = 6;
    pub const BIT_SHIFT: u32 = 3;
}

/// What was written, outside the nursery, since the last collection.
#[derive(Default)]
pub(crate) struct RememberedSet {
    pub objects: Vec<Ref>,
    /// The addresses of runs of elements in long arrays.
    pub elements: Vec<Range<usize>>,
    charged_arrays: Vec<Ref>,
}

impl RememberedSet {
    pub fn append(&mut self, other: &mut RememberedSet) {
        self.objects.append(&mut other.objects);
        self.elements.append(&mut other.elements);
        self.charged_arrays.append(&mut other.charged_arrays);
    }

    pub fn cancel_charges(&mut self) {
        for array in self.charged_arrays.drain(..) {
            charges(&array).store(0, Relaxed);
        }
    }
}

/// What the slow paths of a long array have cost since the last collection, in elements scanned.
fn charges(array: &Ref) -> &AtomicU32 {
    // SAFETY: an array has this word, and only the barrier uses it.
    unsafe { AtomicU32::from_ptr(array.field_address(ARRAY_SPARE_OFFSET).cast()) }
}

/// The barrier's slow path, for compiled code: a leaf that never collects or unwinds. `slot` is the
/// address that was written, or null if that is not known.
pub extern "C" fn write_barrier_slow(mutator: &Mutator, object: Ref, slot: *mut Ref) {
    if slot.is_null() {
        mutator.remember_object(object);
    } else {
        mutator.remember_slots(object, slot.addr() - object.address(), 1);
    }
}

impl Mutator {
    /// Stores a reference into a field or an element, with the barrier.
    ///
    /// # Safety
    /// `object` has a reference at `offset`.
    #[inline(always)]
    pub unsafe fn write_reference(&self, object: Ref, offset: usize, value: Ref) {
        // SAFETY: the caller's promise, and the barrier follows.
        unsafe { object.store(offset, value) };
        self.post_write_slot(object, offset);
    }

    /// The barrier for any number of stores into `object`, or into the stack that it owns.
    #[inline(always)]
    pub fn post_write(&self, object: Ref) {
        if self.unlogged.get(object) {
            self.remember_object(object);
        }
    }

    /// The barrier for one store, such as an atomic one. Prefer it if `object` may be an array.
    #[inline(always)]
    pub fn post_write_slot(&self, object: Ref, offset: usize) {
        if self.unlogged.get(object) {
            self.remember_slots(object, offset, 1);
        }
    }

    /// The barrier for stores into `count` elements of `array` from index `start`.
    #[inline(always)]
    pub fn post_write_elements(&self, array: Ref, start: u32, count: u32) {
        if self.unlogged.get(array) {
            self.remember_slots(array, element_offset(start), count);
        }
    }

    /// Copies elements between reference arrays, which may be the same one, with the barrier. No
    /// other thread sees half of a reference.
    ///
    /// # Safety
    /// Both are reference arrays, and both runs of `count` elements are within bounds.
    #[inline]
    pub unsafe fn copy_references(&self, from: Ref, from_start: u32, to: Ref, to_start: u32, count: u32) {
        let elements = |array: Ref, start| {
            let first = array.slot(element_offset(start)).cast::<AtomicU64>();
            // SAFETY: the caller's promise.
            unsafe { std::slice::from_raw_parts(first, count as usize) }
        };
        let pairs = elements(from, from_start).iter().zip(elements(to, to_start));
        let copy = |(from, to): (&AtomicU64, &AtomicU64)| to.store(from.load(Relaxed), Relaxed);
        if from == to && from_start < to_start {
            pairs.rev().for_each(copy);
        } else {
            pairs.for_each(copy);
        }
        self.post_write_elements(to, to_start, count);
    }

    /// A fixed object is old from birth, so it starts out remembered.
    pub(crate) fn remember_new(&self, object: Ref) {
        self.unlogged.clear(object);
        self.remembered.borrow_mut().objects.push(object);
    }

    #[inline(never)]
    fn remember_object(&self, object: Ref) {
        if self.unlogged.clear(object) {
            self.remembered.borrow_mut().objects.push(object);
        }
    }

    #[inline(never)]
    fn remember_slots(&self, object: Ref, offset: usize, count: u32) {
        if object.shape().kind() != Kind::ReferenceArray || object.array_length() < LONG_ARRAY_LENGTH {
            return self.remember_object(object);
        }
        // A race loses a charge, which only delays the switch.
        let before = charges(&object).load(Relaxed);
        let after = before.saturating_add(count).saturating_add(SLOW_PATH_COST);
        if after >= object.array_length() {
            return self.remember_object(object);
        }
        charges(&object).store(after, Relaxed);
        let mut remembered = self.remembered.borrow_mut();
        if before == 0 {
            remembered.charged_arrays.push(object);
        }
        let start = object.address() + offset;
        let end = start + count as usize * REFERENCE_SIZE;
        match remembered.elements.last_mut() {
            Some(last) if (last.start..=last.end).contains(&start) => last.end = last.end.max(end),
            _ => remembered.elements.push(start..end),
        }
    }
}

#[inline(always)]
fn element_offset(index: u32) -> usize {
    ARRAY_ELEMENTS_OFFSET + index as usize * REFERENCE_SIZE
}
