//! Stores into old objects.

use std::{ptr, thread};

use weft_heap::Collection::{Full, Nursery};
use weft_heap::{BarrierBits, Mutator, Ref, write_barrier_slow};

use crate::mock::{LEFT, MIB, NODE, OBJECTS, Thread, element, field, value};
use crate::with_heap;

fn word_of(mutator: &Mutator, offset: usize) -> *mut usize {
    ptr::from_ref(mutator).cast_mut().cast::<u8>().wrapping_add(offset).cast()
}

/// The barrier's test, as compiled code makes it.
fn takes_slow_path(thread: &Thread, object: Ref) -> bool {
    let address = object.to_bits() as usize;
    // SAFETY: the published formula.
    let byte: u8 = unsafe {
        let base = *word_of(&thread.mutator, Mutator::BARRIER_BASE_OFFSET);
        *ptr::with_exposed_provenance(base + (address >> BarrierBits::BYTE_SHIFT))
    };
    (byte >> ((address >> BarrierBits::BIT_SHIFT) & 7)) & 1 != 0
}

#[test]
fn compiled_code_can_allocate_and_write() {
    with_heap(64 * MIB, |thread| {
        let holder = thread.root(thread.node(0));
        assert!(!takes_slow_path(thread, thread.get(holder)));
        thread.collect(Nursery);
        for collection in [Nursery, Full, Nursery] {
            let old = thread.get(holder);
            assert!(takes_slow_path(thread, old));
            thread.node(0);
            // SAFETY: the published protocol, in a block that has just been started.
            let young = unsafe {
                let cursor = word_of(&thread.mutator, Mutator::CURSOR_OFFSET);
                let young = Ref::from_bits(*cursor as u64);
                *cursor += NODE.instance_size();
                assert!(*cursor <= *word_of(&thread.mutator, Mutator::LIMIT_OFFSET));
                young.store(0, NODE.header());
                old.store(LEFT, young);
                young
            };
            write_barrier_slow(&thread.mutator, old, old.field_address(LEFT).cast());
            assert!(!takes_slow_path(thread, old));
            thread.collect(collection);
            let moved = field(thread.get(holder), LEFT);
            assert_ne!(moved, young);
            assert_eq!(value(moved), 0);
        }
    });
}

#[test]
fn a_long_array_is_scanned_whole_only_after_many_stores() {
    with_heap(64 * MIB, |thread| {
        let array = thread.root(thread.array(*OBJECTS, 100_000));
        thread.collect(Nursery);
        // The few stores add up to many, so the charges must end with each collection.
        for stores in [1000, 1000, 1000, 1000, 1000, 1000, 1000, 20_000, 10] {
            let index = |store: usize| element(store * 7919 % 100_000);
            for store in 0..stores {
                thread.write(array, index(store), thread.node(store as u64));
            }
            assert_eq!(takes_slow_path(thread, thread.get(array)), stores <= 1000);
            thread.collect(Nursery);
            (0..stores).for_each(|_| _ = thread.node(u64::MAX));
            for store in 0..stores {
                assert_eq!(value(field(thread.get(array), index(store))), store as u64);
            }
        }
    });
}

#[test]
fn copies_match_a_model() {
    with_heap(64 * MIB, |thread| {
        let mut random = fastrand::Rng::with_seed(1);
        let lengths = [50, 3000, 20_000];
        let arrays = lengths.map(|length| thread.root(thread.array(*OBJECTS, length)));
        let mut models = lengths.map(|length| vec![None; length]);
        for step in 0..3000 {
            let (from, to) = (random.usize(..3), random.usize(..3));
            let longest = if step % 20 == 0 { lengths[from].min(lengths[to]) } else { 40 };
            let count = random.usize(1..=longest);
            let [from_start, to_start] = [from, to].map(|array| random.usize(..=lengths[array] - count));
            let young_index = from_start + random.usize(..count);
            thread.write(arrays[from], element(young_index), thread.node(step));
            models[from][young_index] = Some(step);
            let [source, target] = [from, to].map(|array| thread.get(arrays[array]));
            // SAFETY: both runs are within bounds.
            unsafe { thread.mutator.copy_references(source, from_start as u32, target, to_start as u32, count as u32) };
            let run = models[from][from_start..][..count].to_vec();
            models[to][to_start..][..count].copy_from_slice(&run);
            if step % 30 == 0 {
                thread.collect(if step % 900 == 0 { Full } else { Nursery });
            }
        }
        for (array, model) in arrays.into_iter().zip(models) {
            let elements = (0..model.len()).map(|index| field(thread.get(array), element(index)));
            assert!(elements.map(|node| (!node.is_null()).then(|| value(node))).eq(model));
        }
    });
}

#[test]
fn the_stores_of_a_thread_that_ended_are_remembered() {
    with_heap(64 * MIB, |main| {
        let holder = main.root(main.node(0));
        main.collect(Nursery);
        let (old, runtime) = (main.get(holder), main.runtime);
        // SAFETY: it is a node, and no collection comes meanwhile.
        let write = |other: &Thread| unsafe { other.mutator.write_reference(old, LEFT, other.node(9)) };
        thread::scope(|scope| _ = scope.spawn(|| runtime.attach(write)));
        main.collect(Nursery);
        main.node(0);
        assert_eq!(value(field(old, LEFT)), 9);
    });
}
