//! `java.lang.ref`, and the runtime's weak handles.

use std::iter;

use weft_heap::Collection::{Full, Nursery};
use weft_heap::Placement::{Fixed, Movable};
use weft_heap::Strength::{Phantom, Soft, Weak};
use weft_heap::{Ref, Shape, Strength};

use crate::mock::{BYTES, LEFT, MIB, Root, Thread, define, field, value};
use crate::with_heap;

const REFERENT: usize = 8;
const DISCOVERED: usize = 16;

fn reference(thread: &Thread, strength: Strength, referent: Ref) -> Root {
    let shape = define(Shape::reference(strength, 24, &[8, 16], 8, 16));
    thread.root(referent);
    let reference = thread.mutator.new_instance(shape, Movable).unwrap();
    // SAFETY: the reference is new.
    unsafe { reference.store(REFERENT, thread.pop()) };
    thread.root(reference)
}

fn referent(thread: &Thread, reference: Root) -> Ref {
    field(thread.get(reference), REFERENT)
}

fn take_pending(thread: &Thread) -> Vec<Ref> {
    let non_null = |reference: Ref| (!reference.is_null()).then_some(reference);
    let first = non_null(thread.runtime.heap().take_pending_references());
    iter::successors(first, |&reference| non_null(field(reference, DISCOVERED))).collect()
}

#[test]
fn a_reference_follows_its_referent_until_that_dies() {
    with_heap(64 * MIB, |thread| {
        for strength in [Weak, Phantom] {
            let node = thread.root(thread.node(1));
            let weak = reference(thread, strength, thread.get(node));
            for collection in [Nursery, Nursery, Full] {
                thread.collect(collection);
                assert_eq!(referent(thread, weak), thread.get(node));
                assert!(!thread.runtime.heap().has_pending_references());
            }
            thread.set(node, Ref::NULL);
            thread.collect(Full);
            assert_eq!(referent(thread, weak), Ref::NULL);
            assert!(thread.runtime.reports.lock().last().unwrap().has_pending_references);
            assert_eq!(take_pending(thread), [thread.get(weak)]);
            thread.collect(Full);
            assert_eq!(take_pending(thread), []);
        }
    });
}

#[test]
fn a_nursery_collection_clears_references_to_young_garbage() {
    with_heap(64 * MIB, |thread| {
        let old = reference(thread, Weak, Ref::NULL);
        let node = thread.root(thread.node(1));
        thread.collect(Nursery);
        thread.write(old, REFERENT, thread.node(2));
        let to_old = reference(thread, Weak, thread.get(node));
        let to_small = reference(thread, Weak, thread.node(3));
        let to_large = reference(thread, Phantom, thread.array(*BYTES, 100_000));
        thread.collect(Nursery);
        assert_eq!(value(referent(thread, to_old)), 1);
        for cleared in [old, to_small, to_large] {
            assert_eq!(referent(thread, cleared), Ref::NULL);
        }
        assert_eq!(take_pending(thread).len(), 3);
    });
}

#[test]
fn the_pending_list_is_a_root_and_holds_no_dead_reference() {
    with_heap(64 * MIB, |thread| {
        for collection in [Nursery, Full, Nursery, Full] {
            let live = reference(thread, Weak, thread.node(0));
            let dead = reference(thread, Weak, thread.node(0));
            thread.set(dead, Ref::NULL);
            thread.collect(collection);
            thread.set(live, Ref::NULL);
        }
        thread.collect(Full);
        assert_eq!(take_pending(thread).len(), 4);
    });
}

#[test]
fn soft_references_last_until_memory_is_out() {
    with_heap(32 * MIB, |thread| {
        let soft = reference(thread, Soft, thread.array(*BYTES, 20 * MIB));
        let weak = reference(thread, Weak, referent(thread, soft));
        for collection in [Nursery, Full] {
            thread.collect(collection);
            assert_eq!(referent(thread, soft).array_length() as usize, 20 * MIB);
            assert_eq!(referent(thread, weak), referent(thread, soft));
        }
        thread.array(*BYTES, 20 * MIB);
        assert_eq!([referent(thread, soft), referent(thread, weak)], [Ref::NULL; 2]);
        assert_eq!(take_pending(thread).len(), 2);

        let soft = reference(thread, Soft, thread.node(4));
        thread.collect(Full);
        assert_eq!(value(referent(thread, soft)), 4);
    });
}

#[test]
fn weak_handles_learn_the_fate_of_objects_in_every_space() {
    with_heap(64 * MIB, |thread| {
        let one_of_each = || [thread.node(0), thread.array(*BYTES, 100_000), thread.try_node(0, Fixed).unwrap()];
        let handles = || thread.runtime.weak_handles.lock().clone();
        let kept = one_of_each().map(|object| thread.root(object));
        let garbage = one_of_each();
        thread.write(kept[2], LEFT, thread.get(kept[0]));
        let current = || kept.map(|root| thread.get(root));
        *thread.runtime.weak_handles.lock() = [current(), garbage].concat();
        for _ in 0..2 {
            thread.collect(Nursery);
            assert_eq!(handles(), [current(), [Ref::NULL, Ref::NULL, garbage[2]]].concat());
        }
        thread.collect(Full);
        assert_eq!(handles(), [current(), [Ref::NULL; 3]].concat());
        kept.into_iter().for_each(|root| thread.set(root, Ref::NULL));
        thread.collect(Full);
        assert_eq!(handles(), [Ref::NULL; 6]);
    });
}
