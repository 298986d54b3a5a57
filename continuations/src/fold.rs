//! Folding: keeping a resting stack as its differences from a pattern.
//!
//! Threads that wait at the same place have much the same stacks. A folded stack has no frames, and its block holds:
//!
//! ```text
//! sp -> | pattern | each reference | a bit for each word of the frames | the other words that differ |
//! ```

use std::sync::atomic::AtomicBool;
use std::{io, iter, ptr, slice};

use crate::pool::block_size;
use crate::{FrameLink, Stack, StackPool};

const WORD: usize = size_of::<u64>();
const MASK_BITS: usize = u64::BITS as usize;

/// The frames that some folded stacks have in common.
pub struct Pattern {
    /// Packed, and with every reference null.
    stack: Stack,
    /// The index of each word that holds a reference, from the stack pointer.
    references: Box<[u32]>,
    /// A bit for each word that is neither a reference nor a link to a caller.
    plain: Box<[u64]>,
    /// For its owner, which must find out when no stack needs it any more.
    pub is_used: AtomicBool,
}

// SAFETY: its stack is only read.
unsafe impl Sync for Pattern {}

impl Pattern {
    /// `references` are the addresses of the words of `model` that hold one.
    pub fn new(model: &Stack, references: &[*mut u64], pool: &mut StackPool) -> io::Result<Self> {
        let index_of = |word: *mut u64| (word.addr() - model.sp().addr()) / WORD;
        let mut references: Vec<_> = references.iter().map(|&word| index_of(word) as u32).collect();
        references.sort_unstable();
        references.dedup();
        let mut stack = model.copy(pool, block_size(model.used()))?;
        references.iter().for_each(|&index| stack.words_mut()[index as usize] = 0);

        // SAFETY: a stack's frame pointer starts a chain of links that ends in null.
        let caller = |fp: &*mut u64| Some(unsafe { (*fp.cast::<FrameLink>()).caller }).filter(|fp| !fp.is_null());
        let links = iter::successors(Some(model.fp()), caller).map(index_of);
        let mut plain = vec![u64::MAX; model.words().len().div_ceil(MASK_BITS)];
        for index in links.chain(references.iter().map(|&index| index as usize)) {
            plain[index / MASK_BITS] &= !(1 << (index % MASK_BITS));
        }
        Ok(Self { stack, references: references.into(), plain: plain.into(), is_used: AtomicBool::new(false) })
    }

    /// The frames of any stack that is folded on it, but for the values in them.
    #[inline]
    pub fn stack(&self) -> &Stack {
        &self.stack
    }

    pub fn release(mut self, pool: &mut StackPool) {
        self.stack.release(pool);
    }
}

/// Calls `visit` with the index of each bit that is set.
#[inline]
fn for_each_bit(masks: &[u64], mut visit: impl FnMut(usize)) {
    for (index, mut mask) in masks.iter().copied().enumerate() {
        while mask != 0 {
            visit(index * MASK_BITS + mask.trailing_zeros() as usize);
            mask &= mask - 1;
        }
    }
}

impl Stack {
    /// The most that a stack may use and still be folded.
    pub const MOST_FOLDED_BYTES: usize = 32 << 10;

    /// Moves to a block that holds only what differs from `pattern`. [Growing](Self::grow) unfolds it.
    ///
    /// # Safety
    /// The stack has frames, whose sizes and references are those of the pattern's model. The pattern lasts for as long
    /// as the stack stays folded.
    pub unsafe fn fold(&mut self, pool: &mut StackPool, pattern: &Pattern) -> io::Result<()> {
        debug_assert_eq!(self.used(), pattern.stack.used());
        let words = self.words();
        let mut masks = [0; Self::MOST_FOLDED_BYTES / WORD / MASK_BITS];
        let masks = &mut masks[..pattern.plain.len()];
        let chunks = words.chunks(MASK_BITS).zip(pattern.stack.words().chunks(MASK_BITS));
        for ((mask, plain), (own, common)) in masks.iter_mut().zip(&pattern.plain).zip(chunks) {
            *mask = plain
                & own.iter().zip(common).rev().fold(0, |mask, (own, common)| mask << 1 | u64::from(own != common));
        }
        let differences: u32 = masks.iter().map(|mask| mask.count_ones()).sum();
        let mut folded =
            Self::without_frames(pool, (1 + pattern.references.len() + masks.len() + differences as usize) * WORD)?;
        let mut places = folded.words_mut().iter_mut();
        let mut keep = |word| *places.next().expect("the words were counted") = word;
        keep(ptr::from_ref(pattern).expose_provenance() as u64);
        pattern.references.iter().for_each(|&index| keep(words[index as usize]));
        masks.iter().copied().for_each(&mut keep);
        for_each_bit(masks, |index| keep(words[index]));
        self.release(pool);
        *self = folded;
        Ok(())
    }

    /// What it is folded on, and the words that hold its references, if it is folded.
    #[inline]
    pub fn folded(&self) -> Option<(&Pattern, *mut [u64])> {
        (self.fp().is_null() && self.used() != 0).then(|| {
            // SAFETY: only `fold` leaves words on a stack with no frames, and its caller vouched for the pattern.
            let pattern = unsafe { &*ptr::with_exposed_provenance::<Pattern>(*self.sp() as usize) };
            (pattern, ptr::slice_from_raw_parts_mut(self.sp().wrapping_add(1), pattern.references.len()))
        })
    }

    /// A whole copy of this stack, which is folded on `pattern`, with room for `free` bytes more.
    pub(crate) fn unfolded(&self, pool: &mut StackPool, pattern: &Pattern, free: usize) -> io::Result<Self> {
        let mut whole = pattern.stack.copy(pool, pattern.stack.roomy_size(free))?;
        let words = whole.words_mut();
        let (references, rest) = self.words()[1..].split_at(pattern.references.len());
        let (masks, differences) = rest.split_at(pattern.plain.len());
        pattern.references.iter().zip(references).for_each(|(&index, &word)| words[index as usize] = word);
        let mut differences = differences.iter();
        for_each_bit(masks, |index| words[index] = *differences.next().expect("each bit has a word"));
        Ok(whole)
    }

    #[inline]
    fn words(&self) -> &[u64] {
        // SAFETY: the stack owns these words of its block, which is mapped memory. It has one here.
        unsafe { slice::from_raw_parts(self.sp(), self.used() / WORD) }
    }

    #[inline]
    fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: as in `words`.
        unsafe { slice::from_raw_parts_mut(self.sp(), self.used() / WORD) }
    }
}
