//! weft's record of a Java thread. Records are reused and never unmapped, so a stale pointer to one is harmless.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use weft_heap::{Ref, RootShare};
use weft_scheduler::{Header, Task};

use super::carrier::Heat;
use super::queue::{Links, Queue};
use super::slab::{Record, Slab, Stock};
use super::{Continuation, monitor, safepoint};
use crate::{Context, vm};

/// What a switch touches comes first.
#[repr(C, align(64))]
pub struct Thread {
    pub header: Header,
    number: AtomicU32,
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

// SAFETY: zeros are an empty stack, null references, an empty queue under an open lock, and so on. A stale pointer is used
// to wake the thread, to look at it, or to lock its joiners between two safepoints.
unsafe impl Record for Thread {
    fn prepare(&self, number: u32) {
        self.number.store(number, Ordering::Relaxed);
        // The models have no VM, and run no Java.
        if cfg!(not(test)) {
            self.root.set_max_bytes(vm().default_stack_bytes());
        }
    }
}

static THREADS: Slab<Thread> = Slab::new("threads", monitor::MAX_OWNER);
static STOCK: Mutex<Stock<Thread>> = Mutex::new(Stock::new(&THREADS));

/// How many free records an OS thread trades with the others at a time.
const BATCH: usize = 128;
/// How many chunks in a row go to one share of the roots.
const STRIPE: usize = 16;

impl Thread {
    /// A record with an empty stack and no object.
    pub fn allocate() -> &'static Thread {
        let thread = STOCK.lock().take();
        thread.header.reset();
        thread
    }

    /// Every record that is in use now, and some that are free.
    pub fn all() -> impl Iterator<Item = &'static Thread> {
        STOCK.lock().occupied(|_| true).into_iter().flatten()
    }

    /// A share of [`Thread::all`]. The shares fit together even if an OS thread attaches between two of them.
    pub(crate) fn share(share: RootShare) -> Vec<&'static [Thread]> {
        STOCK.lock().occupied(|chunk| chunk / STRIPE % share.count == share.index)
    }

    /// Gives back the memory of the records that a peak has left free.
    ///
    /// # Safety
    /// It is called at the end of a full collection, when no continuation is remembered.
    pub(crate) unsafe fn trim_records() {
        let mut cached = Vec::new();
        // SAFETY: this is a pause, so no thread is using a stale pointer.
        unsafe {
            safepoint::for_each_context(|cx| cached.append(&mut cx.os_thread.free_threads.0));
            let mut stock = STOCK.lock();
            stock.free.append(&mut cached);
            stock.trim();
        }
    }

    /// Not zero while the record is in use. It names the owner in a lock word.
    #[inline(always)]
    pub fn number(&self) -> u32 {
        self.number.load(Ordering::Relaxed)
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
        let mut stock = STOCK.lock();
        stock.fill();
        let kept = stock.free.len().saturating_sub(BATCH);
        self.0.extend(stock.free.drain(kept..));
        self.0.pop().expect("a batch is not empty")
    }
}

impl Drop for FreeThreads {
    fn drop(&mut self) {
        STOCK.lock().free.append(&mut self.0);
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
            STOCK.lock().free.extend(free.drain(..BATCH));
        }
    }
}
