//! Records that are numbered, reused and never unmapped, so that a stale pointer to one is harmless.
//!
//! They come in chunks. A chunk whose records are all free at a full collection becomes *vacant*: it is no longer
//! scanned, and its memory goes back to the system, after which its records read as zero.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use memmap2::MmapOptions;

use crate::fatal;

/// One for each bit of a mask. It is few, so that a record which outlives a peak keeps little memory.
const CHUNK: usize = u64::BITS as usize;

/// # Safety
/// All zeros is a valid value, and a free record may become that between two uses through a stale pointer.
pub(super) unsafe trait Record: Sync + 'static {
    /// Makes a record that is zero, or free, ready for use.
    fn prepare(&self, number: u32);
}

/// The records lie in one reservation of address space, whose pages are touched as they are needed.
pub(super) struct Slab<T> {
    /// What the records are, in the plural.
    name: &'static str,
    capacity: u32,
    records: AtomicPtr<T>,
    /// The highest number that has been in use. The first is 1.
    count: AtomicU32,
}

impl<T: Record> Slab<T> {
    pub const fn new(name: &'static str, capacity: u32) -> Self {
        Self { name, capacity, records: AtomicPtr::new(ptr::null_mut()), count: AtomicU32::new(0) }
    }

    /// Where the address of the first record is kept, once there is one.
    pub fn first_address(&self) -> *const *mut T {
        self.records.as_ptr()
    }

    /// `None` for 0.
    #[inline]
    pub fn get(&self, number: u32) -> Option<&'static T> {
        let index = number.wrapping_sub(1);
        // SAFETY: the reservation was published before any count, and begins as zeros.
        (index < self.count.load(Ordering::Acquire))
            .then(|| unsafe { &*self.records.load(Ordering::Relaxed).add(index as usize) })
    }

    fn all(&self) -> &'static [T] {
        match self.count.load(Ordering::Acquire) {
            0 => &[],
            // SAFETY: as in `get`.
            count => unsafe { std::slice::from_raw_parts(self.records.load(Ordering::Relaxed), count as usize) },
        }
    }

    /// Only its one stock calls this.
    fn add_chunk(&self) {
        let count = self.count.load(Ordering::Relaxed);
        if count == 0 {
            let area = MmapOptions::new().len(self.capacity as usize * size_of::<T>()).no_reserve_swap().map_anon();
            let area = area.unwrap_or_else(|error| fatal(format_args!("no address space for {}: {error}", self.name)));
            self.records.store(Box::leak(Box::new(area)).as_mut_ptr().cast(), Ordering::Relaxed);
        }
        if self.capacity - count < CHUNK as u32 {
            fatal(format_args!("there are more than {count} {}", self.name));
        }
        self.count.store(count + CHUNK as u32, Ordering::Release);
    }
}

/// What is free of one slab.
pub(super) struct Stock<T: 'static> {
    slab: &'static Slab<T>,
    /// The next to be used is the last.
    pub free: Vec<&'static T>,
    /// By chunk.
    is_vacant: Vec<bool>,
    /// No chunk before this one is vacant.
    first_vacant: usize,
}

impl<T: Record> Stock<T> {
    pub const fn new(slab: &'static Slab<T>) -> Self {
        Self { slab, free: Vec::new(), is_vacant: Vec::new(), first_vacant: 0 }
    }

    pub fn take(&mut self) -> &'static T {
        self.fill();
        self.free.pop().expect("a chunk is not empty")
    }

    /// Makes sure that some record is free.
    pub fn fill(&mut self) {
        if !self.free.is_empty() {
            return;
        }
        let chunk = self.first_vacant + self.is_vacant[self.first_vacant..].iter().take_while(|&&it| !it).count();
        if chunk == self.is_vacant.len() {
            self.slab.add_chunk();
            self.is_vacant.push(true);
        }
        (self.is_vacant[chunk], self.first_vacant) = (false, chunk + 1);
        for (offset, record) in self.records_of(chunk..chunk + 1).iter().enumerate().rev() {
            record.prepare((chunk * CHUNK + offset + 1) as u32);
            self.free.push(record);
        }
    }

    fn records_of(&self, chunks: Range<usize>) -> &'static [T] {
        &self.slab.all()[chunks.start * CHUNK..chunks.end * CHUNK]
    }

    /// The records of the chunks that are `wanted`, with neighbours joined.
    fn runs(&self, wanted: impl Fn(usize) -> bool) -> Vec<&'static [T]> {
        let chunks: Vec<_> = (0..self.is_vacant.len()).filter(|&chunk| wanted(chunk)).collect();
        chunks.chunk_by(|low, high| low + 1 == *high).map(|run| self.records_of(run[0]..run[0] + run.len())).collect()
    }

    /// Every record that is in use, and some that are free, of the chunks whose indices are `wanted`.
    pub fn occupied(&self, wanted: impl Fn(usize) -> bool) -> Vec<&'static [T]> {
        self.runs(|chunk| !self.is_vacant[chunk] && wanted(chunk))
    }

    /// Vacates the chunks that are all free. The other free records will be used lowest first, which lets the higher
    /// chunks drain.
    ///
    /// # Safety
    /// Nothing holds a lock in a free record, or has another reason to need what is in it.
    pub unsafe fn trim(&mut self) {
        let records = self.slab.all();
        let mut masks = vec![0_u64; self.is_vacant.len()];
        for record in std::mem::take(&mut self.free) {
            let index = (ptr::from_ref(record).addr() - records.as_ptr().addr()) / size_of::<T>();
            masks[index / CHUNK] |= 1 << (index % CHUNK);
        }
        for (chunk, &mask) in masks.iter().enumerate().rev() {
            if mask == u64::MAX {
                (self.is_vacant[chunk], self.first_vacant) = (true, self.first_vacant.min(chunk));
            } else if mask != 0 {
                let offsets = (0..CHUNK).rev().filter(|offset| mask >> offset & 1 != 0);
                self.free.extend(offsets.map(|offset| &records[chunk * CHUNK + offset]));
            }
        }
        if masks.contains(&u64::MAX) {
            for Range { start, end } in self.runs(|chunk| self.is_vacant[chunk]).into_iter().map(<[T]>::as_ptr_range) {
                // SAFETY: the records are free, and zeros suit a `Record`.
                unsafe { weft_continuations::discard(start.cast_mut().cast()..end.cast_mut().cast()) };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(align(256))]
    struct Numbered(AtomicU32);

    // SAFETY: it is one integer.
    unsafe impl Record for Numbered {
        fn prepare(&self, number: u32) {
            self.0.store(number, Ordering::Relaxed);
        }
    }

    #[test]
    fn only_the_chunks_of_survivors_outlast_a_peak() {
        static SLAB: Slab<Numbered> = Slab::new("numbers", 1 << 20);
        let number_of = |record: &Numbered| record.0.load(Ordering::Relaxed);
        let (mut stock, survivors) = (Stock::new(&SLAB), [1, 64, 65, 3000]);
        let peak: Vec<_> = (0..6400).map(|_| stock.take()).collect();
        stock.free.extend(peak.iter().filter(|it| !survivors.contains(&number_of(it))));
        // SAFETY: nothing needs the free records.
        unsafe { stock.trim() };

        let occupied = stock.occupied(|_| true).into_iter().flatten().map(number_of);
        assert!(occupied.eq((1..=128).chain(2945..=3008)));
        assert_eq!([1500, 5000].map(|number| number_of(SLAB.get(number).unwrap())), [0, 0]);

        let mut again: Vec<_> = (0..6400).map(|_| number_of(stock.take())).chain(survivors).collect();
        assert_eq!(again[..2], [2, 3]);
        again.sort_unstable();
        assert!(again.into_iter().eq(1..=6404));
    }
}
