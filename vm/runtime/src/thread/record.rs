//! weft's record of a Java thread. Records are reused and never unmapped, so a stale pointer to one is harmless.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use weft_heap::Ref;
use weft_scheduler::{Header, Task};

use super::carrier::Heat;
use super::queue::{Links, Queue};
use super::slab::Slab;
use super::{Continuation, monitor};
use crate::{Context, vm};

/// What a switch touches comes first.
#[repr(C, align(64))]
pub struct Thread {
    pub header: Header,
    /// Not zero. It names the owner in a lock word.
    pub number: u32,
    /// While the thread is not mounted: `Context::monitors_held`.
    pub(super) monitors_held: Cell<u32>,
    /// While the thread is not mounted: the continuation in which it stopped, if that is not the root.
    pub(super) innermost: Cell<Option<&'static Continuation>>,
    /// The number of the OS thread on which it is mounted, or 0.
    pub(super) mounted_on: AtomicU32,
    pub(super) heat: Cell<Heat>,
    /// The continuation that the thread began in. Its object is the `java.lang.Thread`.
    pub root: Continuation,
    pub(super) links: Links,
    /// How many classes it is initialising.
    pub(crate) initializations: Cell<u32>,
    /// Whether a virtual thread's task has ended.
    pub(super) is_ending: Cell<bool>,
    /// Whether it waits for another thread to initialise a class.
    pub(crate) awaits_class: Cell<bool>,
    /// While a guest is not on a host: how many monitors it holds. See [`Context::set_guest`].
    pub(super) monitors_held_as_guest: Cell<u32>,
    /// The threads that wait for this one to end.
    pub joiners: Mutex<Queue>,
}

// SAFETY: the cells are used only by the OS thread on which this one is mounted, or in a pause.
unsafe impl Sync for Thread {}

static THREADS: Slab<Thread> = Slab::new("threads", monitor::MAX_OWNER);
static FREE: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());

/// How many free records an OS thread trades with the others at a time.
const BATCH: usize = 128;

impl Thread {
    fn new(number: u32) -> Self {
        Self::with_stack_limit(number, vm().default_stack_bytes())
    }

    /// Records that need no VM, and can only stand in queues.
    #[cfg(test)]
    pub(super) fn for_models(count: u32) -> &'static [Thread] {
        THREADS.add(count, |number| Self::with_stack_limit(number, 0))
    }

    fn with_stack_limit(number: u32, max_bytes: u32) -> Self {
        Self {
            header: Header::new(),
            number,
            monitors_held: Cell::new(0),
            innermost: Cell::new(None),
            mounted_on: AtomicU32::new(0),
            heat: Cell::default(),
            root: Continuation::new(max_bytes),
            links: Links::default(),
            initializations: Cell::new(0),
            is_ending: Cell::new(false),
            awaits_class: Cell::new(false),
            monitors_held_as_guest: Cell::new(0),
            joiners: Mutex::default(),
        }
    }

    /// A record with an empty stack and no object.
    pub fn allocate() -> &'static Thread {
        let reused = FREE.lock().pop();
        reused.inspect(|thread| thread.header.reset()).unwrap_or_else(|| &THREADS.add(1, Self::new)[0])
    }

    /// Every record, in use or not.
    pub fn all() -> std::slice::Iter<'static, Thread> {
        THREADS.all().iter()
    }

    #[inline]
    pub fn numbered(number: u32) -> Option<&'static Thread> {
        THREADS.get(number)
    }

    #[inline(always)]
    pub(super) fn prefetch(&self) {
        prefetch(self, size_of::<Self>());
    }

    /// Its `java.lang.Thread`, or null. The caller is running.
    #[inline]
    pub fn object(&self) -> Ref {
        self.root.object()
    }

    /// The number of the OS thread on which it is mounted. The answer may be out of date at once.
    #[inline]
    pub fn mounted_on(&self) -> Option<u32> {
        Some(self.mounted_on.load(Ordering::Relaxed)).filter(|&number| number != 0)
    }
}

/// Asks the processor for memory that is about to be written. Any address will do.
#[inline(always)]
pub(super) fn prefetch<T>(start: *const T, bytes: usize) {
    const LINE_BYTES: usize = 64;
    for index in 0..bytes.div_ceil(LINE_BYTES) {
        weft_continuations::prefetch_for_write(start.addr() + index * LINE_BYTES);
    }
}

impl Task for &'static Thread {
    #[inline(always)]
    fn header(self) -> &'static Header {
        &self.header
    }

    #[inline(always)]
    unsafe fn from_header(header: &'static Header) -> Self {
        // SAFETY: the header is the first field of a record, in a mapping that the system made.
        unsafe { &*ptr::with_exposed_provenance(ptr::from_ref(header).addr()) }
    }
}

/// One OS thread's free records.
#[derive(Default)]
pub(super) struct FreeThreads(Vec<&'static Thread>);

impl FreeThreads {
    #[cold]
    fn refill(&mut self) -> &'static Thread {
        let mut shared = FREE.lock();
        let kept = shared.len().saturating_sub(BATCH);
        self.0.extend(shared.drain(kept..));
        drop(shared);
        if self.0.is_empty() {
            self.0.extend(THREADS.add(BATCH as u32, Thread::new).iter().rev());
        }
        self.0.pop().expect("a batch is not empty")
    }
}

impl Drop for FreeThreads {
    fn drop(&mut self) {
        FREE.lock().append(&mut self.0);
    }
}

impl Context {
    /// As [`Thread::allocate`], with no lock, for the thread that `object` stands for. It does not collect.
    #[inline]
    pub fn new_thread(&mut self, object: Ref) -> &'static Thread {
        let free = &mut self.os_thread.free_threads;
        let thread = free.0.pop().unwrap_or_else(|| free.refill());
        // A free record was last used long ago, or on another core.
        free.0.iter().nth_back(2).inspect(|later| later.prefetch());
        thread.header.reset();
        thread.root.set_object(self, object);
        thread
    }

    /// Frees the record of a thread that has ended, or never began, and is not mounted.
    #[inline]
    pub fn free_thread(&mut self, thread: &'static Thread) {
        thread.root.clear(&mut self.stacks);
        thread.heat.take();
        // Only JNI lets a thread end inside a monitor. The number stays in a lock word then, and is not given out again.
        if thread.monitors_held.get() != 0 || thread.monitors_held_as_guest.get() != 0 {
            return;
        }
        let free = &mut self.os_thread.free_threads.0;
        free.push(thread);
        if free.len() >= 2 * BATCH {
            FREE.lock().extend(free.drain(..BATCH));
        }
    }
}
