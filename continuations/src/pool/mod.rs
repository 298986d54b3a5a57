//! The blocks that stacks live in.
//!
//! Small blocks come in size classes, carved from mappings that are never unmapped. Each OS thread caches some of each
//! class and trades them with the shared lists in batches. A large block is a mapping of its own.

mod shared;

use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::{io, ptr};

use self::shared::SHARED;
pub use self::shared::discard;

/// The smallest block that a running stack gets: enough that a short thread never grows.
pub const ROOMY_BYTES: usize = 2048;

/// Classes are this far apart up to `FINE_LIMIT`. Above it there are `STEPS` of them to each doubling.
const FINE_STEP: usize = 16;
const FINE_LIMIT: usize = 1024;
const STEPS: usize = 8;
const LARGEST_POOLED: usize = 64 << 10;
const CLASSES: usize = class_of(LARGEST_POOLED) + 1;

/// About how much a cache trades at a time, and so how far the shared counts may lag behind one pool.
const BATCH_BYTES: usize = 64 << 10;

/// The size of the smallest block that holds `bytes`.
#[inline]
pub(crate) const fn block_size(bytes: usize) -> usize {
    if bytes <= FINE_STEP {
        FINE_STEP
    } else if bytes <= FINE_LIMIT {
        bytes.next_multiple_of(FINE_STEP)
    } else {
        bytes.next_multiple_of((1 << (bytes - 1).ilog2()) / STEPS)
    }
}

#[inline]
const fn class_of(size: usize) -> usize {
    if size <= FINE_LIMIT {
        return size / FINE_STEP - 1;
    }
    let magnitude = (size - 1).ilog2();
    let step = (size - 1 - (1 << magnitude)) >> (magnitude - STEPS.ilog2());
    FINE_LIMIT / FINE_STEP + (magnitude - FINE_LIMIT.ilog2()) as usize * STEPS + step
}

fn batch_length(size: usize) -> usize {
    (BATCH_BYTES / size).clamp(2, 64)
}

/// The lowest address of a free block.
struct Block(*mut u8);

// SAFETY: a free block belongs to the list that holds it.
unsafe impl Send for Block {}

static BYTES: AtomicIsize = AtomicIsize::new(0);
static ROOMY_BLOCKS: AtomicIsize = AtomicIsize::new(0);

fn map(size: usize) -> io::Result<*mut u8> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping aliases nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start.cast()) }
}

/// What the stacks of the whole process hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// The bytes of all their blocks.
    pub bytes: usize,
    /// How many of those blocks have at least [`ROOMY_BYTES`].
    pub roomy_blocks: usize,
}

/// One OS thread's cache of free blocks. A stack may be released to any pool.
pub struct StackPool {
    free: [Vec<Block>; CLASSES],
    /// Changes that the shared counts have not seen yet.
    unpublished_bytes: isize,
    unpublished_roomy_blocks: isize,
}

impl StackPool {
    /// An empty cache.
    pub const fn new() -> Self {
        Self { free: [const { Vec::new() }; CLASSES], unpublished_bytes: 0, unpublished_roomy_blocks: 0 }
    }

    /// Two loads. Each pool may be up to 64 KiB ahead of the answer, until it [publishes](Self::publish).
    #[inline]
    pub fn usage() -> Usage {
        Usage { bytes: BYTES.load(Relaxed).max(0) as usize, roomy_blocks: ROOMY_BLOCKS.load(Relaxed).max(0) as usize }
    }

    /// Brings [`usage`](Self::usage) up to date with this pool.
    pub fn publish(&mut self) {
        BYTES.fetch_add(std::mem::take(&mut self.unpublished_bytes), Relaxed);
        ROOMY_BLOCKS.fetch_add(std::mem::take(&mut self.unpublished_roomy_blocks), Relaxed);
    }

    /// A block of `size` bytes, which is a value of [`block_size`].
    #[inline(always)]
    pub(crate) fn take(&mut self, size: usize) -> io::Result<*mut u8> {
        debug_assert_eq!(size, block_size(size));
        let block = if size > LARGEST_POOLED {
            map(size)?
        } else if let Some(block) = self.free[class_of(size)].pop() {
            block.0
        } else {
            self.refill(size)?.0
        };
        self.count(size, 1);
        Ok(block)
    }

    /// # Safety
    /// `block` came from [`take`](Self::take) with this size, and is not used again.
    #[inline]
    pub(crate) unsafe fn give(&mut self, block: *mut u8, size: usize) {
        self.count(size, -1);
        if size > LARGEST_POOLED {
            // SAFETY: a block of this size is a whole mapping, and the caller is done with it.
            unsafe { libc::munmap(block.cast(), size) };
            return;
        }
        let cached = &mut self.free[class_of(size)];
        cached.push(Block(block));
        if cached.len() * size > 2 * BATCH_BYTES {
            self.spill(size);
        }
    }

    #[inline]
    fn count(&mut self, size: usize, blocks: isize) {
        self.unpublished_bytes += blocks * size as isize;
        self.unpublished_roomy_blocks += blocks * isize::from(size >= ROOMY_BYTES);
        if self.unpublished_bytes.unsigned_abs() > BATCH_BYTES {
            self.publish();
        }
    }

    #[cold]
    fn refill(&mut self, size: usize) -> io::Result<Block> {
        let cached = &mut self.free[class_of(size)];
        let mut shared = SHARED.lock();
        shared.take(size, batch_length(size), cached);
        if let Some(block) = cached.pop() {
            return Ok(block);
        }
        for _ in 1..batch_length(size) {
            cached.push(shared.carve(size)?);
        }
        shared.carve(size)
    }

    /// Hands over the half of a class that has been free for longest.
    #[cold]
    fn spill(&mut self, size: usize) {
        let cached = &mut self.free[class_of(size)];
        SHARED.lock().give(size, cached.drain(..cached.len() / 2));
    }
}

impl Default for StackPool {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for StackPool {
    fn drop(&mut self) {
        self.publish();
        let mut shared = SHARED.lock();
        let sizes = std::iter::successors(Some(FINE_STEP), |&size| Some(block_size(size + 1)));
        for (size, cached) in sizes.zip(&mut self.free) {
            shared.give(size, cached.drain(..));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_block_size_has_a_class_of_its_own_and_wastes_little() {
        let mut sizes: Vec<usize> = (0..=LARGEST_POOLED).map(block_size).collect();
        for (bytes, &size) in sizes.iter().enumerate() {
            assert!(size >= bytes && size - bytes <= FINE_STEP.max(bytes / STEPS), "{bytes} bytes got {size}");
        }
        sizes.dedup();
        assert!(sizes.iter().map(|&size| class_of(size)).eq(0..CLASSES));
    }
}
