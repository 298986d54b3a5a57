//! Each kind of object, in each space.

use std::sync::atomic::Ordering::Relaxed;

use weft_heap::Collection::{Full, Nursery};
use weft_heap::Placement::{Fixed, Movable};
use weft_heap::{ARRAY_ELEMENTS_OFFSET, Heap, InitError, MAX_NURSERY_OBJECT_SIZE, Options, Ref, Shape};

use crate::mock::{BYTES, LEFT, MIB, NODE, Runtime, STACK, define, field, value};
use crate::with_heap;

#[test]
fn an_object_moves_with_its_fields_and_lock_word() {
    with_heap(64 * MIB, |thread| {
        for collection in [Nursery, Full] {
            let before = thread.node(7);
            before.lock_word().store(0xdead_beef, Relaxed);
            let node = thread.root(before);
            thread.write(node, LEFT, before);
            thread.collect(collection);
            let after = thread.get(node);
            assert_ne!(after, before);
            assert_eq!(value(after), 7);
            assert_eq!(field(after, LEFT), after);
            assert_eq!(after.lock_word().load(Relaxed), 0xdead_beef);
        }
    });
}

#[test]
fn reused_memory_is_zero_and_contents_survive() {
    with_heap(4 * MIB, |thread| {
        let bytes = |array: Ref| {
            let start = array.field_address(ARRAY_ELEMENTS_OFFSET);
            // SAFETY: it is a byte array, and the slice is dropped before the next safepoint.
            unsafe { std::slice::from_raw_parts_mut(start, array.array_length() as usize) }
        };
        let largest_small = MAX_NURSERY_OBJECT_SIZE - ARRAY_ELEMENTS_OFFSET;
        let lengths = [0, 1, 9, 300, largest_small, largest_small + 1, 100_000];
        let previous = thread.root(thread.array(*BYTES, 0));
        for round in 0..3000 {
            let placement = [Movable, Fixed][round % 2];
            let length = lengths[round % lengths.len()];
            let array = thread.mutator.new_array(*BYTES, length as u32, placement).unwrap();
            assert_eq!(bytes(array), vec![0; length]);
            assert!(bytes(thread.get(previous)).iter().all(|&byte| byte == 0xab));
            bytes(array).fill(0xab);
            thread.set(previous, array);
        }
        assert!(thread.runtime.heap().statistics().full.count > 0);
    });
}

#[test]
fn references_far_into_an_instance_are_traced() {
    with_heap(64 * MIB, |thread| {
        let offsets = [8, 504, 512, 40_000];
        for size in [520, 40_008] {
            let offsets: Vec<u32> = offsets.into_iter().filter(|&offset| offset < size).collect();
            let shape = define(Shape::instance(size as usize, &offsets));
            let wide = thread.root(thread.mutator.new_instance(shape, Movable).unwrap());
            for collection in [Nursery, Nursery, Full] {
                for &offset in &offsets {
                    thread.write(wide, offset as usize, thread.node(offset.into()));
                }
                thread.collect(collection);
                (0..100).for_each(|_| _ = thread.node(0));
                for &offset in &offsets {
                    assert_eq!(value(field(thread.get(wide), offset as usize)), offset.into());
                }
            }
        }
    });
}

#[test]
fn a_mirror_stays_put_and_keeps_its_statics() {
    with_heap(64 * MIB, |thread| {
        let shape = define(Shape::mirror(24, &[16]));
        let mut mirrors = Vec::new();
        for id in 0..600 {
            let size = [24, 32, 1000, 20_000][id % 4];
            let last = size - 8;
            let statics = (size > 24).then(|| &*Box::leak(Box::new(Shape::instance(size, &[last as u32]))));
            thread.root(thread.node(id as u64));
            let mirror = thread.mutator.new_mirror(shape, statics).unwrap();
            assert_eq!(mirror.size(), size);
            // SAFETY: the mirror is new, and has a reference there.
            unsafe { mirror.store(last, thread.pop()) };
            mirrors.push((thread.root(mirror), mirror, last));
            if id % 50 == 0 {
                thread.collect(if id % 200 == 0 { Full } else { Nursery });
            }
        }
        for (id, (root, mirror, last)) in mirrors.into_iter().enumerate() {
            assert_eq!(thread.get(root), mirror);
            assert_eq!(value(field(mirror, last)), id as u64);
        }
    });
}

#[test]
fn a_nursery_collection_scans_only_the_stacks_that_ran() {
    with_heap(64 * MIB, |thread| {
        let shape = define(Shape::continuation(16, &[]));
        let stacks: Vec<*mut Vec<Ref>> = (0..100).map(|_| Box::into_raw(Box::default())).collect();
        let owners: Vec<_> = stacks
            .iter()
            .map(|&stack| {
                let continuation = thread.mutator.new_instance(shape, Movable).unwrap();
                // SAFETY: the field is not a reference.
                unsafe { continuation.store(STACK, stack) };
                thread.root(continuation)
            })
            .collect();
        let scanned_by = |collection| {
            thread.collect(collection);
            thread.runtime.stacks_scanned.swap(0, Relaxed)
        };
        assert_eq!(scanned_by(Nursery), 100);
        assert_eq!(scanned_by(Nursery), 0);
        let young = thread.node(5);
        // SAFETY: no collection is running.
        unsafe { stacks[3].write(vec![Ref::NULL, young]) };
        thread.mutator.post_write(thread.get(owners[3]));
        thread.mutator.post_write(thread.get(owners[3]));
        assert_eq!(scanned_by(Nursery), 1);
        assert_eq!(scanned_by(Full), 100);
        // SAFETY: no collection is running.
        let moved = unsafe { &*stacks[3] }[1];
        assert_ne!(moved, young);
        assert_eq!(value(moved), 5);
    });
}

#[test]
fn trying_to_allocate_never_collects() {
    with_heap(64 * MIB, |thread| {
        while thread.mutator.try_new_instance(*NODE).is_some() {}
        assert_eq!(thread.mutator.try_new_array(*BYTES, MIB as u32), None);
        assert!(thread.runtime.reports.lock().is_empty());
        thread.node(0);
        assert_eq!(thread.runtime.reports.lock().len(), 1);
    });
}

#[test]
fn bad_options_are_refused() {
    with_heap(64 * MIB, |thread| {
        let runtime: &'static Runtime = thread.runtime;
        let refusal = |max_bytes, initial_bytes| {
            Heap::init(
                Options { max_bytes, initial_bytes, memory_bytes: usize::MAX, workers: 1.try_into().unwrap() },
                runtime,
            )
            .err()
        };
        assert_eq!(refusal(1024, 0), Some(InitError::TooSmall));
        assert_eq!(refusal(usize::MAX, 0), Some(InitError::TooLarge));
        assert_eq!(refusal(8 * MIB, 9 * MIB), Some(InitError::InitialAboveMax));
        assert_eq!(refusal(8 * MIB, 0), Some(InitError::AlreadyInitialized));
    });
}
