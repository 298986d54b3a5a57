//! Blocks from a range of addresses that someone else has mapped. A freed block is reused, and stays resident.

use std::alloc::Layout;
use std::ptr::NonNull;

/// Its 26 powers of two reach from 32 bytes to 2 GiB.
type Blocks = rlsf::Tlsf<'static, u32, u16, 26, 16>;

pub struct Pool {
    blocks: Box<Blocks>,
    used_bytes: usize,
}

impl Pool {
    /// What lies before each block. A freed block is surest to be reused if its size and this make a power of two.
    pub const HEADER_BYTES: usize = rlsf::GRANULARITY / 2;

    /// # Safety
    /// The memory is writable, is never unmapped, and has no other user.
    pub unsafe fn new(memory: NonNull<[u8]>) -> Self {
        let mut blocks = Box::new(Blocks::new());
        // SAFETY: the caller's promise.
        unsafe { blocks.insert_free_block_ptr(memory) };
        Self { blocks, used_bytes: 0 }
    }

    pub fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    /// The block is not zeroed.
    pub fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.blocks.allocate(layout).inspect(|_| self.used_bytes += layout.size())
    }

    /// # Safety
    /// The block came from this pool with this layout, and is no longer used.
    pub unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        self.used_bytes -= layout.size();
        // SAFETY: the caller's promise.
        unsafe { self.blocks.deallocate(block, layout.align()) };
    }
}
