//! Gives free memory back to the system, which MMTk never does. It reads as zero when it is next touched.

use std::ops::Range;
use std::ptr;

use mmtk::memory_manager::is_mapped_address;
use mmtk::util::Address;
use mmtk::util::heap::vm_layout::BYTES_IN_CHUNK;

use super::{BLOCK_SIZE, Spaces};
use crate::Ref;

/// Smaller gaps are not worth a system call. It is a multiple of any page size.
const GRANULE: usize = 256 * 1024;

impl Spaces {
    /// After a collection: keeps only the first `bytes` of the nursery.
    pub fn trim_nursery(&self, bytes: usize) {
        // SAFETY: the nursery is empty.
        unsafe { discard(self.nursery.start + bytes..mapped(&self.nursery).end) };
    }

    /// After a full collection that `large` survived: keeps only the old blocks and pages that are in use.
    pub(super) fn trim_old(&self, mut large: Vec<Ref>) {
        let mature = mapped(&self.mature);
        let blocks = mature.clone().step_by(BLOCK_SIZE).map(|start| start..start + BLOCK_SIZE);
        let used_blocks = blocks.filter(|block| self.marked.objects_in(block.clone()).next().is_some());
        large.sort_unstable_by_key(|object| object.address());
        let large = large.into_iter().map(|object| object.address()..object.address() + object.size());
        // SAFETY: each live object is listed, or has a mark bit in its block. MMTk's free lists lie elsewhere.
        unsafe {
            discard_between(mature, used_blocks);
            discard_between(self.large_extent.lock().clone().unwrap_or_default(), large);
        }
    }
}

/// Few programs fill the first chunk of the fixed space, and MMTk begins at both its ends, which takes two huge pages.
///
/// # Safety
/// `first` is the only object in its chunk, and is still all zeroes.
pub(super) unsafe fn use_small_pages_around(first: Ref) {
    let start = first.address() / BYTES_IN_CHUNK * BYTES_IN_CHUNK;
    // SAFETY: the caller's promise.
    unsafe {
        libc::madvise(ptr::with_exposed_provenance_mut(start), BYTES_IN_CHUNK, libc::MADV_NOHUGEPAGE);
        discard(start..start + BYTES_IN_CHUNK);
    }
}

/// The run of chunks that the nursery or the mature space has mapped for objects. A free list may come before it.
fn mapped(space: &Range<usize>) -> Range<usize> {
    // SAFETY: the address is only looked up.
    let is_mapped = |chunk| is_mapped_address(unsafe { Address::from_usize(chunk) });
    let mut chunks = space.clone().step_by(BYTES_IN_CHUNK);
    let start = chunks.find(|&chunk| is_mapped(chunk)).unwrap_or(space.end);
    start..chunks.find(|&chunk| !is_mapped(chunk)).unwrap_or(space.end)
}

/// # Safety
/// Within `whole`, nothing is needed but `kept`, which ascends.
unsafe fn discard_between(whole: Range<usize>, kept: impl Iterator<Item = Range<usize>>) {
    let mut start = whole.start;
    for kept in kept.chain(std::iter::once(whole.end..whole.end)) {
        // SAFETY: the caller's promise.
        unsafe { discard(start..kept.start) };
        start = kept.end;
    }
}

/// # Safety
/// The range belongs to the heap, and nothing needs its contents.
unsafe fn discard(range: Range<usize>) {
    let (start, end) = (range.start.next_multiple_of(GRANULE), range.end / GRANULE * GRANULE);
    if start < end {
        // SAFETY: the caller's promise.
        unsafe { libc::madvise(ptr::with_exposed_provenance_mut(start), end - start, libc::MADV_DONTNEED) };
    }
}
