//! One worker's part of a trace: it moves young objects to the mature space and, in a full
//! collection, marks old ones where they are, unless their block is being emptied.
//!
//! MMTk's own trace goes breadth first through packets of slots, with several atomic updates for
//! each object and a packet for each link of a list. This one goes
//! depth first, so a parent and its children stay together, and one worker needs no atomic update
//! at all. A nursery collection sets no mark bit or line mark, since a full one starts them afresh.

use std::hint;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use branches::prefetch_read_data;
use mmtk::util::copy::CopySemantics;

use super::defragment::Evacuated;
use super::trace::{Gray, Promoter, RUN_BYTES};
use super::{Spaces, to_mmtk};
use crate::bits::ObjectBits;
use crate::object::FORWARDING_BITS;
use crate::scan::{element_addresses, scan_anchor, scan_elements, scan_object};
use crate::{Collection, Kind, OBJECT_ALIGNMENT, Ref, Shape};

/// MMTk's tags in a header: a worker is copying the object, or the rest is its new address.
const BEING_FORWARDED: u64 = 0b10;
const FORWARDED: u64 = 0b11;
/// Immix frees memory in lines.
const LINE_SIZE: usize = 256;
/// A run of elements counts as one object's work for each this many bytes.
const BYTES_LIKE_AN_OBJECT: usize = 64;
/// How many elements or runs before its turn the memory of one is fetched.
const AHEAD: usize = 16;

#[inline(always)]
fn prefetch(address: usize) {
    prefetch_read_data::<u8, 0>(ptr::without_provenance(address));
}

pub(super) struct Tracer<'a, const FULL: bool> {
    spaces: &'a Spaces,
    nursery: Range<usize>,
    mature: Range<usize>,
    large: Range<usize>,
    unlogged: ObjectBits,
    marked: ObjectBits,
    /// No other worker is tracing.
    pub is_alone: bool,
    promoter: &'a mut Promoter,
    evacuated: &'a Evacuated,
    /// The line of the last object whose lines were marked.
    last_line: usize,
    pub gray: Gray,
    pub large_objects: Vec<Ref>,
}

impl<'a, const FULL: bool> Tracer<'a, FULL> {
    pub fn new(spaces: &'a Spaces, promoter: &'a mut Promoter, evacuated: &'a Evacuated, is_alone: bool) -> Self {
        Tracer {
            spaces,
            nursery: spaces.nursery.clone(),
            mature: spaces.mature.clone(),
            large: spaces.large.clone(),
            unlogged: spaces.unlogged,
            marked: spaces.marked,
            is_alone,
            promoter,
            evacuated,
            last_line: 0,
            gray: Gray::default(),
            large_objects: Vec::new(),
        }
    }

    /// Returns how many objects' work it has done: less than `count` only if nothing is left.
    pub fn scan_about(&mut self, count: usize) -> usize {
        let mut work = 0;
        while work < count {
            if let Some(object) = self.gray.objects.pop() {
                self.scan(object);
            } else if let Some(run) = self.gray.runs.pop() {
                // Remembered elements are many short runs, each in a line of its own.
                if let Some([after, .., next]) = self.gray.runs.last_chunk::<AHEAD>().map(|it| &it[..AHEAD / 2]) {
                    prefetch(after.start);
                    next.clone().take(1).for_each(|slot| self.prefetch_referent(slot));
                }
                work += run.len().min(RUN_BYTES) / BYTES_LIKE_AN_OBJECT;
                self.scan_run(run);
            } else {
                break;
            }
            work += 1;
        }
        work
    }

    #[inline(always)]
    fn scan(&mut self, object: Ref) {
        if FULL && self.large.contains(&object.address()) {
            self.large_objects.push(object);
        } else if FULL {
            self.keep_lines(object);
        }
        let collection = if FULL { Collection::Full } else { Collection::Nursery };
        if object.shape().kind() == Kind::ReferenceArray {
            scan_anchor(collection, object, |slot| self.visit(slot));
            self.scan_run(element_addresses(object));
        } else {
            scan_object(
                collection,
                object,
                #[inline(always)]
                |slot| self.visit(slot),
            );
        }
    }

    fn scan_run(&mut self, mut run: Range<usize>) {
        if run.len() > RUN_BYTES {
            self.gray.runs.push(run.start + RUN_BYTES..run.end);
            run.end = run.start + RUN_BYTES;
        }
        let end = run.end;
        scan_elements(
            run,
            #[inline(always)]
            |slot| {
                let ahead = slot.wrapping_add(AHEAD).addr();
                if ahead < end {
                    self.prefetch_referent(ahead);
                }
                self.visit(slot);
            },
        );
    }

    #[inline(always)]
    fn prefetch_referent(&self, slot: usize) {
        // SAFETY: the address is that of an element of a live array.
        let address = unsafe { AtomicU64::from_ptr(ptr::with_exposed_provenance_mut(slot)) }.load(Relaxed) as usize;
        if FULL || self.nursery.contains(&address) {
            prefetch(address);
        }
    }

    #[inline(always)]
    fn keep_lines(&mut self, object: Ref) {
        let (start, size) = (object.address(), object.size());
        let lines = [start / LINE_SIZE, (start + size - 1) / LINE_SIZE];
        if lines != [self.last_line; 2] {
            self.spaces.mark_lines(object);
            self.last_line = lines[0];
        }
        if self.mature.contains(&start) {
            self.promoter.occupancy.add(start - self.mature.start, size);
        }
    }

    #[inline(always)]
    pub fn visit(&mut self, slot: *mut Ref) {
        // SAFETY: a reported slot is valid until the trace ends. Workers that meet in one write the
        // same address to it.
        let slot = unsafe { AtomicU64::from_ptr(slot.cast()) };
        let object = Ref::from_bits(slot.load(Acquire));
        if self.nursery.contains(&object.address()) {
            slot.store(self.forward(object).to_bits(), Release);
        } else if self.large.contains(&object.address()) {
            self.visit_large(object);
        } else if FULL && !object.is_null() && !self.marked.get(object) {
            if self.evacuated.contains(object.address().wrapping_sub(self.mature.start)) {
                slot.store(self.forward(object).to_bits(), Release);
            } else if self.mark(object) {
                prefetch(object.address());
                self.unlogged.set_with_neighbours(object);
                self.gray.objects.push(object);
            }
        }
    }

    /// Marks an object that was seen unmarked. False if another worker has done so since.
    #[inline(always)]
    fn mark(&self, object: Ref) -> bool {
        if self.is_alone {
            self.marked.set_alone(object);
            true
        } else {
            self.marked.set(object)
        }
    }

    /// Queues a large object on its first visit, if this collection could free it.
    #[inline(never)]
    fn visit_large(&mut self, object: Ref) {
        let space = self.spaces.mmtk.get_plan().common().get_los();
        space.trace_object(&mut self.gray, to_mmtk(object));
    }

    #[inline(always)]
    fn forward(&mut self, object: Ref) -> Ref {
        // SAFETY: every object has a header, and where all objects move only this function touches it now.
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
        let memory = self.promoter.allocator.alloc_copy(to_mmtk(object), size, OBJECT_ALIGNMENT, 0, semantics);
        let copy = Ref::from_bits(memory.as_usize() as u64);
        // SAFETY: both are `size` bytes long, and the new memory is this worker's alone.
        unsafe {
            copy.store(0, header);
            copy.copy_body_from(object, size);
        }
        self.unlogged.set_with_neighbours(copy);
        if FULL {
            self.mark(copy);
        } else {
            self.promoter.occupancy.add(copy.address() - self.mature.start, size);
        }
        if FULL || shape.may_hold_references() {
            self.gray.objects.push(copy);
        }
        copy
    }
}
