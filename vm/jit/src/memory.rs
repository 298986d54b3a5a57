//! Executable memory: one region, mapped twice, so that no mapping is both writable and executable.

use std::alloc::Layout;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::FromRawFd;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use memmap2::{Mmap, MmapMut};
use parking_lot::Mutex;
use weft_runtime::execution::code::{self, CODE_ALIGNMENT};
use weft_runtime::memory::pool::Pool;

/// Only the pages that code has reached take memory.
const REGION_BYTES: u64 = 512 << 20;

struct CodeMemory {
    /// Of the writable addresses.
    pool: Mutex<Pool>,
    writable: MmapMut,
    executable: Mmap,
}

static MEMORY: OnceLock<CodeMemory> = OnceLock::new();

/// Once for the process.
pub fn reserve() -> io::Result<()> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"weft-code".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let file = unsafe { File::from_raw_fd(descriptor) };
    file.set_len(REGION_BYTES)?;
    // SAFETY: only these two mappings reach the file, and Rust never reads through the executable one.
    let (mut writable, executable) =
        unsafe { (MmapMut::map_mut(&file)?, memmap2::MmapOptions::new().map_exec(&file)?) };
    let start = executable.as_ptr().expose_provenance();
    code::set_region(start..start + executable.len())?;
    // SAFETY: the mapping goes into a static, and is written only through the pool's blocks.
    let pool = Mutex::new(unsafe { Pool::new(NonNull::from(&mut writable[..])) });
    MEMORY.get_or_init(|| CodeMemory { pool, writable, executable });
    Ok(())
}

fn layout_of(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, CODE_ALIGNMENT).expect("a method is small")
}

/// Copies code in, and gives its executable addresses. `None` if the region is full. The code may run after
/// [`show_to_all_cores`](crate::arch::show_to_all_cores).
pub fn install(code: &[u8]) -> Option<Range<usize>> {
    let memory = MEMORY.get()?;
    let block = memory.pool.lock().allocate(layout_of(code.len()))?;
    // SAFETY: the block is new, and has this length.
    unsafe { ptr::copy_nonoverlapping(code.as_ptr(), block.as_ptr(), code.len()) };
    let start = block.expose_provenance().get() - memory.writable.as_ptr().addr() + memory.executable.as_ptr().addr();
    Some(start..start + code.len())
}

/// # Safety
/// The addresses came from [`install`], and the code never runs again.
pub unsafe fn free(code: Range<usize>) {
    let memory = MEMORY.get().expect("code has been installed");
    let start = code.start - memory.executable.as_ptr().addr() + memory.writable.as_ptr().addr();
    let block = NonNull::new(ptr::with_exposed_provenance_mut(start)).expect("nothing is mapped at zero");
    // SAFETY: the caller's promise.
    unsafe { memory.pool.lock().free(block, layout_of(code.len())) };
}
