//! MMTk's tables of one bit for each object, read and written directly.

use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::{iter, ptr};

use crate::{BarrierBits, Ref};

/// A bit for every eight bytes of the heap, laid out as [`BarrierBits`] shows.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct ObjectBits {
    pub base: usize,
}

impl ObjectBits {
    #[inline(always)]
    fn locate(self, object: Ref) -> (&'static AtomicU8, u8) {
        let byte = self.base + (object.address() >> BarrierBits::BYTE_SHIFT);
        // SAFETY: MMTk maps a space's tables for every page that it hands out, and never unmaps them.
        let byte = unsafe { AtomicU8::from_ptr(ptr::with_exposed_provenance_mut(byte)) };
        (byte, 1 << ((object.address() >> BarrierBits::BIT_SHIFT) & 7))
    }

    #[inline(always)]
    pub fn get(self, object: Ref) -> bool {
        let (byte, bit) = self.locate(object);
        byte.load(Relaxed) & bit != 0
    }

    /// In a pause: the objects that start in these addresses and have their bit set. The bounds are multiples of 512.
    pub fn objects_in(self, addresses: Range<usize>) -> impl Iterator<Item = Ref> {
        let first = self.base + (addresses.start >> BarrierBits::BYTE_SHIFT);
        let count = (addresses.len() >> BarrierBits::BYTE_SHIFT) / size_of::<u64>();
        // SAFETY: as in `locate`, and nothing writes to the table meanwhile.
        let words = unsafe { std::slice::from_raw_parts(ptr::with_exposed_provenance::<u64>(first), count) };
        let starts = addresses.step_by((u64::BITS as usize) << BarrierBits::BIT_SHIFT);
        starts.zip(words).flat_map(|(start, &word)| {
            let remaining = iter::successors(NonZero::new(word), |bits| NonZero::new(bits.get() & (bits.get() - 1)));
            remaining.map(move |bits| {
                Ref::from_bits(start as u64 + (u64::from(bits.trailing_zeros()) << BarrierBits::BIT_SHIFT))
            })
        })
    }

    /// Whether this call changed the bit.
    #[inline(always)]
    pub fn set(self, object: Ref) -> bool {
        let (byte, bit) = self.locate(object);
        byte.fetch_or(bit, Relaxed) & bit == 0
    }

    /// Whether this call changed the bit.
    pub fn clear(self, object: Ref) -> bool {
        let (byte, bit) = self.locate(object);
        byte.fetch_and(!bit, Relaxed) & bit != 0
    }

    /// For a table that no other thread is writing.
    #[inline(always)]
    pub fn set_alone(self, object: Ref) {
        let (byte, bit) = self.locate(object);
        byte.store(byte.load(Relaxed) | bit, Relaxed);
    }

    /// Sets the whole byte, which needs no atomic update. That suits the unlogged bits: an old
    /// object's neighbours are old, and a collection sets theirs too.
    #[inline(always)]
    pub fn set_with_neighbours(self, object: Ref) {
        self.locate(object).0.store(u8::MAX, Relaxed);
    }
}
