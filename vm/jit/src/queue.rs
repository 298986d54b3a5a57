//! The methods that wait to be compiled, and the OS thread that compiles them.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use weft_classfile::Bci;
use weft_runtime::{Context, Thread, fatal};

use crate::pipeline::Pipeline;
use crate::tiering::Record;

/// Inlining recurses, and so does Cranelift.
const STACK_BYTES: usize = 16 << 20;

/// Demand halves after this many compilations, so that a method of an earlier phase does not hold up today's.
const HALF_LIFE: u32 = 64;

/// Compiling begins once the interpreter has asked for code this often, or has waited this long. By then it has spent
/// about as long in hot methods as compiling them takes, and a program that ends sooner is faster without.
const FIRST_REQUESTS: u32 = 1000;
const FIRST_WAIT: Duration = Duration::from_millis(100);

type Task = (&'static Record, Option<Bci>);

pub struct Queue {
    tasks: Mutex<Vec<Task>>,
    has_tasks: Condvar,
    /// A short program never starts the thread.
    has_started: Once,
    requests_to_wait_for: AtomicU32,
    is_wanted: Condvar,
}

impl Queue {
    pub fn new() -> Self {
        Self {
            tasks: Mutex::default(),
            has_tasks: Condvar::new(),
            has_started: Once::new(),
            requests_to_wait_for: AtomicU32::new(FIRST_REQUESTS),
            is_wanted: Condvar::new(),
        }
    }

    pub fn count_request(&self) {
        let left =
            self.requests_to_wait_for.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        if left == Ok(1) {
            let _tasks = self.tasks.lock();
            self.is_wanted.notify_one();
        }
    }

    pub fn push(&'static self, record: &'static Record, loop_entry: Option<Bci>) {
        record.demand.store(0, Ordering::Relaxed);
        self.tasks.lock().push((record, loop_entry));
        self.has_tasks.notify_one();
        self.has_started.call_once(|| {
            let thread = std::thread::Builder::new().name("weft-compiler".into()).stack_size(STACK_BYTES);
            if let Err(error) = thread.spawn(|| self.serve()) {
                eprintln!("weft: the compiler's thread cannot start, so all code is interpreted: {error}");
            }
        });
    }

    /// Waits for a task, and takes the one that the interpreter has lately missed most.
    fn pop(&self, cx: &mut Context) -> Task {
        loop {
            cx.stopped(|| self.has_tasks.wait_while(&mut self.tasks.lock(), |tasks| tasks.is_empty()));
            // Only a running thread may hold a task, since a collection may unload its method.
            let mut tasks = self.tasks.lock();
            if let Some(index) = (0..tasks.len()).rev().max_by_key(|&it| tasks[it].0.demand.load(Ordering::Relaxed)) {
                return tasks.remove(index);
            }
        }
    }

    pub fn forget_unloaded(&self) {
        self.tasks.lock().retain(|(record, _)| !record.method.class.is_unloaded());
    }

    fn serve(&self) {
        let mut pipeline = Pipeline::default();
        let is_early = |_: &mut _| self.requests_to_wait_for.load(Ordering::Relaxed) > 0;
        self.is_wanted.wait_while_for(&mut self.tasks.lock(), is_early, FIRST_WAIT);
        let cx = Context::attach(Thread::allocate())
            .unwrap_or_else(|error| fatal(format_args!("the compiler cannot start: {error}")));
        loop {
            for _ in 0..HALF_LIFE {
                let (record, loop_entry) = self.pop(cx);
                record.compile(loop_entry, &mut pipeline, Some(cx));
            }
            for (record, _) in self.tasks.lock().iter() {
                record.demand.store(record.demand.load(Ordering::Relaxed) / 2, Ordering::Relaxed);
            }
        }
    }
}
