//! Threads change graphs at random, and each graph must go on matching its model.

use std::collections::HashMap;
use std::thread;

use fastrand::Rng;
use weft_heap::Collection::{Full, Nursery};
use weft_heap::Placement::{Fixed, Movable};
use weft_heap::Ref;

use crate::mock::{LEFT, MIB, OBJECTS, RIGHT, Thread, element, field, value};
use crate::with_heap;

/// An object is an array whose first element is a node with the object's number.
fn number(object: Ref) -> usize {
    value(field(object, element(0))) as usize
}

/// By number, the elements of each object that are not null.
type Model = Vec<HashMap<usize, usize>>;

fn check(model: &Model, roots: impl Iterator<Item = Ref>) {
    let mut seen = HashMap::new();
    let mut unchecked: Vec<Ref> = roots.collect();
    while let Some(object) = unchecked.pop() {
        if let Some(earlier) = seen.insert(number(object), object) {
            assert_eq!(earlier, object, "an object was copied twice");
            continue;
        }
        for (&index, &target) in &model[number(object)] {
            let found = field(object, element(index));
            assert_eq!(number(found), target);
            unchecked.push(found);
        }
    }
}

fn mutate(thread: &Thread, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut model = Model::new();
    let create = |random: &mut Rng, model: &mut Model| {
        let length = match random.u8(..100) {
            0 => random.u32(2000..6000),
            1..10 => random.u32(30..300),
            _ => random.u32(2..8),
        };
        let placement = if random.u8(..20) == 0 { Fixed } else { Movable };
        let object = thread.root(thread.mutator.new_array(*OBJECTS, length, placement).unwrap());
        thread.write(object, element(0), thread.node(model.len() as u64));
        model.push(HashMap::new());
        thread.pop()
    };
    let roots: Vec<_> = (0..300).map(|_| thread.root(create(&mut random, &mut model))).collect();
    for step in 0..50_000 {
        let [first, second] = [(); 2].map(|()| roots[random.usize(..roots.len())]);
        let index = random.usize(1..thread.get(first).array_length() as usize);
        match random.u8(..10) {
            0..3 => thread.set(first, create(&mut random, &mut model)),
            3..9 => {
                thread.write(first, element(index), thread.get(second));
                model[number(thread.get(first))].insert(index, number(thread.get(second)));
            }
            _ if field(thread.get(first), element(index)).is_null() => {}
            _ => thread.set(second, field(thread.get(first), element(index))),
        }
        thread.poll();
        if step % 1000 == 0 {
            thread.collect(if random.u8(..3) == 0 { Full } else { Nursery });
            check(&model, roots.iter().map(|&root| thread.get(root)));
        }
    }
}

#[test]
fn random_graphs_survive() {
    with_heap(128 * MIB, |main| {
        let runtime = main.runtime;
        main.stopped(|| {
            thread::scope(|scope| {
                for seed in 0..4 {
                    scope.spawn(move || runtime.attach(|thread| mutate(thread, seed)));
                }
            });
        });
    });
}

#[test]
fn an_object_that_workers_race_for_is_copied_once() {
    with_heap(128 * MIB, |thread| {
        for _ in 0..10 {
            // A ladder: both rails lead to every rung.
            let rails = [LEFT, RIGHT].map(|_| thread.root(Ref::NULL));
            let holder = thread.root(thread.array(*OBJECTS, 1000));
            for rung in 0..30_000 {
                thread.root(thread.node(rung));
                rails.iter().for_each(|&rail| thread.try_push(rail, rung).unwrap());
                let shared = thread.pop();
                rails.iter().for_each(|&rail| thread.write(rail, RIGHT, shared));
                thread.write(holder, element(rung as usize % 1000), shared);
            }
            thread.collect(Nursery);
            let mut nodes = rails.map(|rail| thread.get(rail));
            for rung in (0..30_000).rev() {
                assert_eq!(field(nodes[0], RIGHT), field(nodes[1], RIGHT));
                assert_eq!(value(field(nodes[0], RIGHT)), rung);
                nodes = nodes.map(|node| field(node, LEFT));
            }
        }
    });
}
