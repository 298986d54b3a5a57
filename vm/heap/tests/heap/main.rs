//! Tests of the heap through its interface, with a mock runtime.

mod barrier;
mod graph;
mod mock;
mod objects;
mod references;
mod sizing;

use std::num::NonZero;
use std::process::Command;
use std::{env, thread};

use mock::{Runtime, Thread};
use weft_heap::Options;

/// Runs the calling test on a new heap, with one worker and with several. A process has only one
/// heap, so each run is a child process.
fn with_heap(max_bytes: usize, test: impl FnOnce(&Thread)) {
    const WORKERS: &str = "WEFT_HEAP_TEST_WORKERS";
    if let Ok(workers) = env::var(WORKERS) {
        let workers: NonZero<usize> = workers.parse().unwrap();
        let options = Options { max_bytes, initial_bytes: 0, memory_bytes: usize::MAX, workers };
        // A thread that unwinds would leave the others waiting for it.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            std::process::exit(1);
        }));
        return Runtime::start(options).attach(test);
    }
    for workers in ["1", "3"] {
        let output = Command::new(env::current_exe().unwrap())
            .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
            .env(WORKERS, workers)
            .output()
            .unwrap();
        assert!(
            String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"),
            "with {workers} workers, {}:\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
