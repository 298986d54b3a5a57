//! The free blocks that belong to no OS thread, and the return of their memory to the system.
//!
//! A block holds nothing while it is free, so its pages can be discarded while it stays in its list. That is done for
//! blocks that nobody has needed for a whole [`REST`], by a thread that exists only while much memory is free.

use std::ops::Range;
use std::time::Duration;
use std::{io, ptr, thread};

use parking_lot::Mutex;

use super::{Block, CLASSES, ROOMY_BYTES, class_of, map};

const MAPPING_BYTES: usize = 1 << 20;
/// Less free memory than this is not worth giving back.
const KEPT_BYTES: usize = 8 << 20;
const REST: Duration = Duration::from_secs(3);

/// The free blocks of one size, with the one that was freed last at the end.
struct List {
    blocks: Vec<Block>,
    size: usize,
    /// How many at the start have been through a discard.
    discarded: usize,
    /// How many at the start have not been taken in this rest.
    idle: usize,
}

pub(super) struct Shared {
    lists: [List; CLASSES],
    /// The part of the newest mapping that is not yet carved.
    uncarved: Block,
    uncarved_bytes: usize,
    /// The bytes of the free blocks that have not been through a discard.
    resident_bytes: usize,
    has_janitor: bool,
}

pub(super) static SHARED: Mutex<Shared> = Mutex::new(Shared::new());

impl Shared {
    const fn new() -> Self {
        Self {
            lists: [const { List { blocks: Vec::new(), size: 0, discarded: 0, idle: 0 } }; CLASSES],
            uncarved: Block(ptr::null_mut()),
            uncarved_bytes: 0,
            resident_bytes: 0,
            has_janitor: false,
        }
    }

    /// Moves up to `count` blocks to `cache`.
    pub fn take(&mut self, size: usize, count: usize, cache: &mut Vec<Block>) {
        let list = &mut self.lists[class_of(size)];
        let left = list.blocks.len().saturating_sub(count);
        self.resident_bytes -= (list.blocks.len() - left.max(list.discarded)) * size;
        cache.extend(list.blocks.drain(left..));
        list.discarded = list.discarded.min(left);
        list.idle = list.idle.min(left);
    }

    pub fn give(&mut self, size: usize, blocks: impl ExactSizeIterator<Item = Block>) {
        self.add(size, blocks);
        if self.resident_bytes > KEPT_BYTES && !self.has_janitor {
            self.has_janitor = thread::Builder::new().name("weft-stacks".into()).spawn(tidy).is_ok();
        }
    }

    fn add(&mut self, size: usize, blocks: impl ExactSizeIterator<Item = Block>) {
        self.resident_bytes += blocks.len() * size;
        let list = &mut self.lists[class_of(size)];
        list.size = size;
        list.blocks.extend(blocks);
    }

    pub fn carve(&mut self, size: usize) -> io::Result<Block> {
        // Cache-line alignment keeps the top frames of two running stacks apart.
        let padding = if size >= ROOMY_BYTES { self.uncarved.0.align_offset(64) } else { 0 };
        if self.uncarved_bytes < padding + size {
            self.uncarved = Block(map(MAPPING_BYTES)?);
            self.uncarved_bytes = MAPPING_BYTES;
            return self.carve(size);
        }
        let block = self.uncarved.0.wrapping_add(padding);
        self.uncarved = Block(block.wrapping_add(size));
        self.uncarved_bytes -= padding + size;
        Ok(Block(block))
    }
}

/// The janitor's thread.
fn tidy() {
    loop {
        discard_idle(&SHARED);
        let mut shared = SHARED.lock();
        if shared.resident_bytes <= KEPT_BYTES {
            shared.has_janitor = false;
            return;
        }
        drop(shared);
        thread::sleep(REST);
    }
}

/// Discards the pages of the blocks that have not been taken since the last call. Those blocks are out of their lists
/// meanwhile, so that the slow part needs no lock.
fn discard_idle(shared: &Mutex<Shared>) {
    let mut locked = shared.lock();
    let Shared { lists, resident_bytes, .. } = &mut *locked;
    let mut taken = Vec::new();
    if lists.iter().any(|list| list.idle > list.discarded) {
        for list in lists.iter_mut().filter(|list| list.idle > 0) {
            *resident_bytes -= (list.idle - list.discarded) * list.size;
            let busy = list.blocks.split_off(list.idle);
            taken.push((list.size, std::mem::replace(&mut list.blocks, busy)));
            (list.discarded, list.idle) = (0, 0);
        }
    }
    drop(locked);

    // In order of address, so that blocks which are used again fill few pages.
    taken.iter_mut().for_each(|(_, blocks)| blocks.sort_unstable_by_key(|block| block.0));
    let mut runs = Vec::new();
    for (size, blocks) in &taken {
        let neighbours = blocks.chunk_by(|low, high| low.0.wrapping_add(*size) == high.0);
        runs.extend(neighbours.map(|run| run[0].0..run[0].0.wrapping_add(run.len() * size)));
    }
    runs.sort_unstable_by_key(|run| run.start);
    for joined in runs.chunk_by(|low, high| low.end == high.start) {
        // SAFETY: the range is made of free blocks, which no other thread can reach.
        unsafe { discard(joined[0].start..joined[joined.len() - 1].end) };
    }

    let lists = &mut shared.lock().lists;
    for (size, mut blocks) in taken {
        let list = &mut lists[class_of(size)];
        list.discarded = blocks.len();
        blocks.append(&mut list.blocks);
        list.blocks = blocks;
    }
    lists.iter_mut().for_each(|list| list.idle = list.blocks.len());
}

/// Gives the whole pages in `range` back to the system. They read as zero when they are next touched.
///
/// # Safety
/// The range is mapped, and nothing needs its contents.
pub unsafe fn discard(range: Range<*mut u8>) {
    // SAFETY: `sysconf` has no precondition.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let (start, end) = (range.start.addr().next_multiple_of(page), range.end.addr() / page * page);
    if start < end {
        // SAFETY: the caller's promise.
        unsafe { libc::madvise(range.start.with_addr(start).cast(), end - start, libc::MADV_DONTNEED) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_blocks_that_rested_lose_their_pages() {
        const SIZE: usize = 352;
        let shared = Mutex::new(Shared::new());
        let all: Vec<_> = (0..2000).map(|_| shared.lock().carve(SIZE).unwrap().0).collect();
        // SAFETY: the blocks are this test's own.
        let is_intact = |block: *mut u8| unsafe { std::slice::from_raw_parts(block, SIZE) } == [1; SIZE];
        // SAFETY: as above.
        all.iter().for_each(|block| unsafe { block.write_bytes(1, SIZE) });
        let (in_use, mut free) = (all[777], all.clone());
        free.remove(777);
        shared.lock().add(SIZE, free.iter().map(|&block| Block(block)));

        discard_idle(&shared);
        assert!(all.iter().all(|&block| is_intact(block)));
        let mut busy = Vec::new();
        shared.lock().take(SIZE, 100, &mut busy);
        shared.lock().add(SIZE, busy.into_iter());
        discard_idle(&shared);
        assert!(is_intact(in_use) && all[1900..].iter().all(|&block| is_intact(block)));
        assert!(!is_intact(all[0]) && !is_intact(all[1300]));
        assert_eq!(shared.lock().resident_bytes, 100 * SIZE);

        let mut again = Vec::new();
        shared.lock().take(SIZE, usize::MAX, &mut again);
        assert!(again.iter().map(|block| block.0).eq(free));
        assert_eq!(shared.lock().resident_bytes, 0);
    }
}
