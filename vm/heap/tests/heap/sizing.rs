//! Growth, limits, and running out of memory.

use std::thread;

use weft_heap::Collection::{Full, Nursery};
use weft_heap::Placement::{Fixed, Movable};
use weft_heap::Ref;

use crate::mock::{BYTES, LEFT, MIB, OBJECTS, Root, Thread, element, field, value};
use crate::with_heap;

/// Adds nodes to a list until memory is out, and returns their bytes.
fn fill(thread: &Thread, list: Root) -> usize {
    (0..).take_while(|&value| thread.try_push(list, value).is_some()).count() * 32
}

/// Keeps one node in `stride`.
fn thin_out(thread: &Thread, list: Root, stride: usize) {
    let next = |node: Ref, _| if node.is_null() { node } else { field(node, LEFT) };
    let mut node = thread.get(list);
    while !node.is_null() {
        let kept = (0..stride).fold(node, next);
        // SAFETY: it is a node.
        unsafe { thread.mutator.write_reference(node, LEFT, kept) };
        node = kept;
    }
}

#[test]
fn full_collections_defragment() {
    with_heap(256 * MIB, |thread| {
        let list = thread.root(Ref::NULL);
        (0..=500_000).for_each(|value| thread.try_push(list, value).unwrap());
        thread.collect(Nursery);
        thin_out(thread, list, 50);
        thread.collect(Full);
        thread.runtime.weak_handles.lock().push(thread.get(list));
        thread.collect(Full);
        assert!(thread.runtime.heap().statistics().used_bytes < 2 * MIB);
        let mut node = thread.get(list);
        assert_eq!(*thread.runtime.weak_handles.lock(), [node]);
        for expected in (0..=500_000).rev().step_by(50) {
            assert_eq!(value(node), expected);
            node = field(node, LEFT);
        }
    });
}

#[test]
fn large_arrays_can_fill_most_of_the_heap() {
    with_heap(64 * MIB, |thread| {
        let mut held = 0;
        while let Some(array) = thread.mutator.new_array(*BYTES, 128 * 1024, Movable) {
            thread.root(array);
            held += array.size();
        }
        assert!((56 * MIB..64 * MIB).contains(&held), "{held}");
    });
}

#[test]
fn a_program_goes_on_after_memory_is_out() {
    with_heap(16 * MIB, |thread| {
        let list = thread.root(Ref::NULL);
        for _ in 0..2 {
            let held = fill(thread, list);
            assert!((14 * MIB..16 * MIB).contains(&held), "{held}");
            // A handler may allocate a little before it lets go of anything.
            (0..1000).for_each(|_| _ = thread.node(0));
            thread.set(list, Ref::NULL);
        }
        assert!(thread.runtime.heap().statistics().full.count < 20);
    });
}

#[test]
fn ignoring_refusals_does_not_pass_the_limit() {
    with_heap(4 * MIB, |thread| {
        let list = thread.root(Ref::NULL);
        let held: usize = (0..30).map(|_| fill(thread, list)).sum();
        assert!(held <= 4 * MIB, "{held}");
        thread.set(list, Ref::NULL);
        assert!(fill(thread, list) > 3 * MIB);
    });
}

#[test]
fn a_request_beyond_the_limit_is_refused_without_collecting() {
    with_heap(64 * MIB, |thread| {
        assert_eq!(thread.mutator.new_array(*OBJECTS, u32::MAX, Movable), None);
        assert_eq!(thread.mutator.allocate(usize::MAX - 7, Fixed), None);
        assert!(thread.runtime.reports.lock().is_empty());
        for _ in 0..3 {
            thread.array(*BYTES, 58 * MIB);
        }
    });
}

#[test]
fn an_array_can_grow_step_by_step_until_memory_is_out() {
    with_heap(256 * MIB, |thread| {
        let array = thread.root(Ref::NULL);
        let mut length = MIB as u32;
        while let Some(longer) = thread.mutator.new_array(*BYTES, length, Movable) {
            thread.set(array, longer);
            length += length / 8;
        }
        assert!(length as usize > 120 * MIB, "{length}");
    });
}

#[test]
fn growing_takes_few_full_collections() {
    with_heap(2048 * MIB, |thread| {
        for _ in 0..240 {
            thread.root(thread.tree(14));
        }
        let statistics = thread.runtime.heap().statistics();
        assert!(statistics.full.count <= 3, "{statistics:?}");
        assert!((240 * MIB..280 * MIB).contains(&statistics.used_bytes), "{statistics:?}");
        assert!(statistics.used_bytes <= statistics.committed_bytes);
    });
}

#[test]
fn memory_goes_back_to_the_system() {
    fn resident_bytes() -> usize {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() * 1024
    }
    with_heap(1024 * MIB, |thread| {
        for _ in 0..2 {
            let bulk = thread.root(thread.array(*OBJECTS, 240));
            let mut kept = Vec::new();
            for index in 0..240 {
                let part = if index % 2 == 0 { thread.tree(14) } else { thread.array(*BYTES, MIB) };
                thread.write(bulk, element(index), part);
                if index % 50 == 0 {
                    let array = thread.root(thread.array(*OBJECTS, 100_000));
                    thread.write(array, element(99_999), thread.node(index as u64));
                    kept.push((array, index as u64));
                }
            }
            let before = resident_bytes();
            thread.set(bulk, Ref::NULL);
            thread.collect(Full);
            assert!(resident_bytes() + 180 * MIB < before, "{} of {before}", resident_bytes());
            kept.into_iter()
                .for_each(|(array, index)| assert_eq!(value(field(thread.get(array), element(99_999))), index));
        }
    });
}

#[test]
fn a_trickle_of_survivors_takes_only_its_own_room() {
    with_heap(64 * MIB, |thread| {
        let list = thread.root(Ref::NULL);
        for value in 0..200 {
            thread.try_push(list, value).unwrap();
            thread.collect(Nursery);
        }
        assert!(thread.runtime.heap().statistics().used_bytes < MIB);
    });
}

#[test]
fn dead_fixed_objects_are_freed() {
    with_heap(8 * MIB, |thread| {
        for _ in 0..50_000 {
            assert!(thread.mutator.new_array(*BYTES, 1000, Fixed).is_some());
        }
    });
}

#[test]
fn a_fragmented_heap_is_compacted_before_memory_is_out() {
    with_heap(32 * MIB, |thread| {
        let list = thread.root(Ref::NULL);
        fill(thread, list);
        thin_out(thread, list, 50);
        thread.array(*BYTES, 24 * MIB);
    });
}

/// Every line of the heap keeps some nodes, and the survivors are more than one collection has room to move.
#[test]
fn gaps_smaller_than_a_line_are_closed() {
    with_heap(32 * MIB, |thread| {
        let (list, more) = (thread.root(Ref::NULL), thread.root(Ref::NULL));
        let held = fill(thread, list);
        thin_out(thread, list, 2);
        let added = fill(thread, more);
        assert!(added > held * 2 / 5, "{added} after {held}");
        let mut node = thread.get(list);
        for expected in (0..held as u64 / 32).rev().step_by(2) {
            assert_eq!(value(node), expected);
            node = field(node, LEFT);
        }
    });
}

#[test]
fn threads_that_compete_for_a_small_heap_all_get_memory() {
    with_heap(8 * MIB, |main| {
        let runtime = main.runtime;
        let churn = |thread: &Thread| {
            let recent = thread.root(thread.array(*OBJECTS, 4));
            for round in 0..500 {
                thread.write(recent, element(round % 4), thread.array(*BYTES, round * 100));
                thread.poll();
            }
            thread.collect(Full);
        };
        main.stopped(|| thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(|| runtime.attach(churn)))));
        assert!(runtime.heap().statistics().allocated_bytes > 16 * 12_000_000);
    });
}
