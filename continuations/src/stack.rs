//! A stack, and the one operation that grows, shrinks and packs it.
//!
//! ```text
//! base ->   +--------------+
//!           | oldest frame |  its link holds a null frame pointer
//!           | ...          |
//! fp ->     | top frame    |
//! sp ->     +--------------+
//!           | free         |
//! limit ->  +--------------+
//!           | slack        |
//! lowest -> +--------------+
//! ```

use std::{io, ptr};

use crate::pool::block_size;
use crate::{ALIGNMENT, ROOMY_BYTES, SLACK, StackPool};

/// What a frame pointer points to, in every frame.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct FrameLink {
    /// The caller's frame pointer, or null in the oldest frame.
    pub caller: *mut u64,
    /// Where the caller goes on.
    pub return_address: *const u8,
}

/// The top of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Top {
    /// The lowest word in use.
    pub sp: *mut u64,
    /// The top frame, or null if there is none.
    pub fp: *mut u64,
}

/// Fills a block that a stack has left under stress. As an address it is not canonical, so following it faults.
const POISON: u8 = 0xdb;

/// A contiguous stack that grows downwards and can be moved while no guest runs on it.
///
/// A move keeps every distance from [`base`](Self::base) and invalidates every address. Give the block back with
/// [`release`](Self::release): dropping a stack leaks it.
#[derive(Debug)]
pub struct Stack {
    base: *mut u8,
    size: u32,
    /// The saved top, in bytes below `base`. An `fp_depth` of 0 stands for no frame.
    sp_depth: u32,
    fp_depth: u32,
}

// SAFETY: a stack owns its block, which holds plain data.
unsafe impl Send for Stack {}

impl Stack {
    /// A stack with no block. Growing it gives it one.
    pub const EMPTY: Self = Self { base: ptr::null_mut(), size: 0, sp_depth: 0, fp_depth: 0 };

    /// A stack with no frames in the smallest block that runs.
    #[inline]
    pub fn roomy(pool: &mut StackPool) -> io::Result<Self> {
        Self::EMPTY.copy(pool, ROOMY_BYTES)
    }

    /// The high end: one past the oldest word.
    #[inline]
    pub fn base(&self) -> *mut u64 {
        self.base.cast()
    }

    /// The lowest address of the block.
    #[inline]
    pub fn lowest(&self) -> *mut u64 {
        self.at_depth(self.size)
    }

    /// The value for [`Port::stack_limit`](crate::Port::stack_limit) while this stack is mounted.
    #[inline]
    pub fn limit(&self) -> usize {
        self.lowest().addr() + SLACK
    }

    /// The bytes of the block.
    #[inline]
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The bytes that frames occupy.
    #[inline]
    pub fn used(&self) -> usize {
        self.sp_depth as usize
    }

    /// Whether `bytes` more can be pushed without passing the limit.
    #[inline]
    pub fn has_room(&self, bytes: usize) -> bool {
        self.used() + bytes + SLACK <= self.size()
    }

    /// The saved stack pointer.
    #[inline]
    pub fn sp(&self) -> *mut u64 {
        self.at_depth(self.sp_depth)
    }

    /// The saved frame pointer, or null if there is no frame.
    #[inline]
    pub fn fp(&self) -> *mut u64 {
        if self.fp_depth == 0 { ptr::null_mut() } else { self.at_depth(self.fp_depth) }
    }

    /// Both saved pointers.
    #[inline]
    pub fn top(&self) -> Top {
        Top { sp: self.sp(), fp: self.fp() }
    }

    /// Starts to bring the newest frames into the cache.
    #[inline]
    pub fn prefetch(&self) {
        (0..self.used().min(1024)).step_by(64).for_each(|offset| crate::prefetch(self.sp().wrapping_byte_add(offset)));
    }

    /// Saves the top.
    ///
    /// # Safety
    /// `sp` lies in this stack's block. `fp` is null, or starts a chain of [`FrameLink`]s that lies between `sp` and
    /// the base and ends in null. Both stay true until the next move.
    #[inline]
    pub unsafe fn set_top(&mut self, Top { sp, fp }: Top) {
        debug_assert!(self.lowest() <= sp && sp <= self.base(), "the stack pointer left its block");
        debug_assert!(fp.is_null() || (sp <= fp && fp < self.base()), "the frame pointer left the frames");
        self.sp_depth = (self.base.addr() - sp.addr()) as u32;
        self.fp_depth = if fp.is_null() { 0 } else { (self.base.addr() - fp.addr()) as u32 };
    }

    /// Makes room for `bytes` more above the limit, moving to a larger block if need be.
    #[inline]
    pub fn grow(&mut self, pool: &mut StackPool, bytes: usize) -> io::Result<()> {
        if self.has_room(bytes) { Ok(()) } else { self.make_room(pool, bytes) }
    }

    /// Moves to a smaller block if at most a quarter of this one is needed. The margin keeps a stack that breathes
    /// from moving back and forth.
    pub fn shrink(&mut self, pool: &mut StackPool) -> io::Result<()> {
        let size = self.roomy_size(0);
        if size * 4 <= self.size() { self.move_to(pool, size * 2, false) } else { Ok(()) }
    }

    /// Moves to the smallest block that holds the frames. The stack must [grow](Self::grow) before it runs.
    pub fn pack(&mut self, pool: &mut StackPool) -> io::Result<()> {
        let size = block_size(self.used());
        if size < self.size() { self.move_to(pool, size, false) } else { Ok(()) }
    }

    /// Moves to another block of the same size and overwrites the old one, so that a stale address shows at once.
    pub fn move_and_poison(&mut self, pool: &mut StackPool) -> io::Result<()> {
        if self.size == 0 { Ok(()) } else { self.move_to(pool, self.size(), true) }
    }

    /// Drops the frames and gives the block back.
    #[inline]
    pub fn release(&mut self, pool: &mut StackPool) {
        if self.size != 0 {
            // SAFETY: the block came from a pool with this size, and `self` forgets it.
            unsafe { pool.give(self.lowest().cast(), self.size()) };
        }
        *self = Self::EMPTY;
    }

    #[inline]
    fn at_depth(&self, depth: u32) -> *mut u64 {
        self.base.wrapping_sub(depth as usize).cast()
    }

    #[inline]
    pub(crate) fn roomy_size(&self, free: usize) -> usize {
        (self.used() + free + SLACK).next_power_of_two().max(ROOMY_BYTES)
    }

    #[inline]
    fn make_room(&mut self, pool: &mut StackPool, free: usize) -> io::Result<()> {
        let moved = match self.folded() {
            Some((pattern, _)) => self.unfolded(pool, pattern, free)?,
            None => self.copy(pool, self.roomy_size(free))?,
        };
        self.release(pool);
        *self = moved;
        Ok(())
    }

    fn move_to(&mut self, pool: &mut StackPool, size: usize, poison: bool) -> io::Result<()> {
        let moved = self.copy(pool, size)?;
        if poison {
            // SAFETY: the bytes are this stack's, and it is leaving them.
            unsafe { self.sp().cast::<u8>().write_bytes(POISON, self.used()) };
        }
        self.release(pool);
        *self = moved;
        Ok(())
    }

    /// The same frames in a new block of `size` bytes.
    #[inline(always)]
    pub(crate) fn copy(&self, pool: &mut StackPool, size: usize) -> io::Result<Self> {
        debug_assert!(size >= self.used() && size.is_multiple_of(ALIGNMENT));
        let narrow_size = u32::try_from(size).map_err(|_| io::ErrorKind::OutOfMemory)?;
        let copy = Self { base: pool.take(size)?.wrapping_add(size), size: narrow_size, ..*self };
        if self.used() != 0 {
            // SAFETY: both blocks hold `used` bytes below their bases, and by the contract of `set_top` the chain
            // lies within those bytes.
            unsafe {
                ptr::copy_nonoverlapping(self.sp().cast::<u8>(), copy.sp().cast(), self.used());
                let mut link = copy.fp().cast::<FrameLink>();
                while !link.is_null() && !(*link).caller.is_null() {
                    (*link).caller = copy.base.sub(self.base.addr() - (*link).caller.addr()).cast();
                    link = (*link).caller.cast();
                }
            }
        }
        Ok(copy)
    }

    /// A block for at least `bytes`, all of which counts as used, so that it never has room to run.
    #[inline]
    pub(crate) fn without_frames(pool: &mut StackPool, bytes: usize) -> io::Result<Self> {
        let stack = Self::EMPTY.copy(pool, block_size(bytes))?;
        Ok(Self { sp_depth: stack.size, ..stack })
    }
}

impl Default for Stack {
    fn default() -> Self {
        Self::EMPTY
    }
}
