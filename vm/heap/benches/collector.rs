//! Measures start-up, allocation, the barrier and pauses. Takes the number of workers.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/heap/mock.rs"]
mod mock;

use std::hint::black_box;
use std::time::{Duration, Instant};

use mock::{BYTES, MIB, NODE, OBJECTS, Runtime, Thread, element};
use weft_heap::{Collection, Options, Placement, Ref};

fn main() {
    let workers = std::env::args().find_map(|argument| argument.parse().ok());
    let workers = workers.unwrap_or_else(|| std::thread::available_parallelism().unwrap());
    let start = Instant::now();
    let runtime = Runtime::start(Options { max_bytes: 6 << 30, initial_bytes: 0, memory_bytes: usize::MAX, workers });
    runtime.attach(|thread| {
        thread.node(0);
        println!("start-up {:.2?}", start.elapsed());
        run(thread);
    });
}

fn run(thread: &Thread) {
    measure(thread, "garbage nodes", 100_000_000, |count| {
        let shape = *NODE;
        for _ in 0..count {
            black_box(thread.mutator.new_instance(shape, Placement::Movable));
        }
    });
    measure(thread, "garbage 128 KiB arrays", 20_000, |count| {
        for _ in 0..count {
            black_box(thread.array(*BYTES, MIB / 8));
        }
    });
    let kept = thread.root(Ref::NULL);
    measure(thread, "short-lived trees", 1 << 26, |count| {
        for _ in 0..count >> 17 {
            thread.set(kept, thread.tree(16));
        }
    });
    measure(thread, "a tree that stays", 1 << 23, |_| thread.set(kept, thread.tree(22)));
    measure(thread, "marking it", 1 << 23, |_| thread.collect(Collection::Full));
    thread.set(kept, Ref::NULL);
    measure(thread, "a list that stays", 1 << 22, |count| {
        (0..count).for_each(|value| thread.try_push(kept, value as u64).unwrap());
    });
    measure(thread, "marking it", 1 << 22, |_| thread.collect(Collection::Full));
    thread.set(kept, thread.array(*OBJECTS, 1 << 24));
    thread.collect(Collection::Full);
    measure(thread, "one store into a long array a pause", 1000, |count| {
        for index in 0..count {
            thread.write(kept, element(index * 1000), thread.node(0));
            thread.collect(Collection::Nursery);
        }
    });
    measure(thread, "filling a long array", 1 << 24, |count| {
        (0..count).for_each(|index| thread.write(kept, element(index), thread.node(0)));
    });
}

fn measure(thread: &Thread, name: &str, count: usize, body: impl FnOnce(usize)) {
    thread.runtime.reports.lock().clear();
    let start = Instant::now();
    body(count);
    print!("{name:36} {:9.2} ns each", start.elapsed().as_secs_f64() * 1e9 / count as f64);
    for collection in [Collection::Nursery, Collection::Full] {
        let reports = thread.runtime.reports.lock();
        let of_kind = reports.iter().filter(|report| report.collection == collection);
        let mut pauses: Vec<Duration> = of_kind.map(|report| report.pause).collect();
        pauses.sort();
        if let Some(median) = pauses.get(pauses.len() / 2) {
            let total: Duration = pauses.iter().sum();
            print!("; {} {collection:?} in {total:.1?}, median {median:.1?}", pauses.len());
        }
    }
    println!();
}
