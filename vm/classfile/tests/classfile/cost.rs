//! What a piece of work costs the thread that does it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

thread_local! {
    /// The bytes that this thread holds, and the most that it has held, since they were last set to zero.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    let (held, peak) = HELD.get();
    HELD.set((held + bytes, peak.max(held + bytes)));
}

// SAFETY: `System` does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub peak_bytes: usize,
    cpu_time: Duration,
}

impl Cost {
    pub fn of<R>(work: impl FnOnce() -> R) -> (R, Cost) {
        HELD.set((0, 0));
        let start = cpu_time();
        let result = work();
        (result, Cost { peak_bytes: HELD.get().1 as usize, cpu_time: cpu_time() - start })
    }

    pub fn max_of_each(self, other: Cost) -> Cost {
        Cost { peak_bytes: self.peak_bytes.max(other.peak_bytes), cpu_time: self.cpu_time.max(other.cpu_time) }
    }
}

fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` can be written.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
