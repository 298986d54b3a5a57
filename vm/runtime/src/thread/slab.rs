//! Records that are numbered, reused and never unmapped, so that a stale pointer to one is harmless.

use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use memmap2::MmapOptions;
use parking_lot::Mutex;

use crate::fatal;

/// The records lie in one reservation of address space, whose pages are touched as they are needed.
pub(super) struct Slab<T> {
    /// What the records are, in the plural.
    name: &'static str,
    capacity: u32,
    records: AtomicPtr<T>,
    /// The highest number in use. The first is 1.
    count: AtomicU32,
    growing: Mutex<()>,
}

impl<T: Sync> Slab<T> {
    pub const fn new(name: &'static str, capacity: u32) -> Self {
        Self {
            name,
            capacity,
            records: AtomicPtr::new(ptr::null_mut()),
            count: AtomicU32::new(0),
            growing: Mutex::new(()),
        }
    }

    /// `None` for 0.
    #[inline]
    pub fn get(&self, number: u32) -> Option<&'static T> {
        let index = number.wrapping_sub(1);
        // SAFETY: `add` wrote each record up to the count before it published the count.
        (index < self.count.load(Ordering::Acquire))
            .then(|| unsafe { &*self.records.load(Ordering::Relaxed).add(index as usize) })
    }

    pub fn all(&self) -> &'static [T] {
        match self.count.load(Ordering::Acquire) {
            0 => &[],
            // SAFETY: as in `get`.
            count => unsafe { std::slice::from_raw_parts(self.records.load(Ordering::Relaxed), count as usize) },
        }
    }

    /// Makes `count` more records, each from its number.
    pub fn add(&self, count: u32, make: impl Fn(u32) -> T) -> &'static [T] {
        let _growing = self.growing.lock();
        let first = self.count.load(Ordering::Relaxed);
        if first == 0 {
            let area = MmapOptions::new().len(self.capacity as usize * size_of::<T>()).no_reserve_swap().map_anon();
            let area = area.unwrap_or_else(|error| fatal(format_args!("no address space for {}: {error}", self.name)));
            self.records.store(Box::leak(Box::new(area)).as_mut_ptr().cast(), Ordering::Relaxed);
        }
        if count > self.capacity - first {
            fatal(format_args!("there are more than {} {}", self.capacity, self.name));
        }
        for index in first..first + count {
            // SAFETY: the slot is inside the reservation, and nobody sees it yet.
            unsafe { self.records.load(Ordering::Relaxed).add(index as usize).write(make(index + 1)) };
        }
        self.count.store(first + count, Ordering::Release);
        &self.all()[first as usize..]
    }
}
