//! weft's record of a Java thread. Records are reused and never unmapped, so a stale pointer to one is harmless.

use std::cell::Cell;

use parking_lot::Mutex;
use weft_scheduler::Header;

use super::Continuation;

#[repr(C)]
pub struct Thread {
    pub header: Header,
    /// The continuation that the thread began in. Its object is the `java.lang.Thread`.
    pub root: Continuation,
    /// While the thread is not mounted: the continuation in which it stopped, if that is not the root.
    pub(super) innermost: Cell<Option<&'static Continuation>>,
    /// Not zero. It names the owner in a lock word.
    pub number: u32,
    /// While the thread is not mounted: `Context::monitors_held`.
    pub(super) monitors_held: Cell<u32>,
}

// SAFETY: the cells are used only by the OS thread on which this one is mounted, or in a pause.
unsafe impl Sync for Thread {}

static THREADS: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());

impl Thread {
    pub fn allocate() -> &'static Thread {
        let mut threads = THREADS.lock();
        let thread = Box::leak(Box::new(Thread {
            header: Header::new(),
            root: Continuation::new(),
            innermost: Cell::new(None),
            number: threads.len() as u32 + 1,
            monitors_held: Cell::new(0),
        }));
        threads.push(thread);
        thread
    }

    /// Every record, in use or not.
    pub fn all() -> impl Iterator<Item = &'static Thread> {
        THREADS.lock().clone().into_iter()
    }
}
