//! The addresses that C calls. A block of identical thunks, which is never written again, lies before a block of their
//! data.
//!
//! ```text
//! | thunk | thunk | ... | data | data | ...
//!   '------ THUNK_DISTANCE ---^
//! ```

use std::collections::VecDeque;
use std::{io, ptr};

use parking_lot::Mutex;

use super::upcall::Upcall;
use crate::jni::abi::{THUNK_BYTES, THUNK_DISTANCE, thunk};

const _: () = assert!(size_of::<Upcall>() <= THUNK_BYTES);

/// Oldest first, so that a call through a stale pointer is likely to crash, and not to reach another target.
static FREE: Mutex<VecDeque<usize>> = Mutex::new(VecDeque::new());

fn data_of(thunk: usize) -> *mut Upcall {
    ptr::with_exposed_provenance_mut(thunk + THUNK_DISTANCE)
}

pub(super) fn allocate(data: impl FnOnce() -> Upcall) -> io::Result<usize> {
    let mut free = FREE.lock();
    if free.is_empty() {
        let start = map_block()?;
        free.extend((start..start + THUNK_DISTANCE).step_by(THUNK_BYTES));
    }
    let thunk = free.pop_front().expect("a block was just added");
    // SAFETY: a free thunk's data is mapped, and has no other user.
    unsafe { data_of(thunk).write(data()) };
    Ok(thunk)
}

/// # Safety
/// The thunk came from [`allocate`], and has not been freed.
pub(super) unsafe fn free(thunk: usize) -> Upcall {
    // SAFETY: the caller's promise.
    let data = unsafe { data_of(thunk).read() };
    // SAFETY: as above.
    unsafe { data_of(thunk).write_bytes(0, 1) };
    FREE.lock().push_back(thunk);
    data
}

fn map_block() -> io::Result<usize> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, and `thunk` is padded to its size. Linux makes the instruction cache see a page that
    // becomes executable for the first time.
    unsafe {
        let block = libc::mmap(ptr::null_mut(), 2 * THUNK_DISTANCE, access, flags, -1, 0);
        if block == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let code = (thunk as *const [u8; THUNK_BYTES]).read();
        std::slice::from_raw_parts_mut(block.cast(), THUNK_DISTANCE / THUNK_BYTES).fill(code);
        if libc::mprotect(block, THUNK_DISTANCE, libc::PROT_READ | libc::PROT_EXEC) != 0 {
            let error = io::Error::last_os_error();
            libc::munmap(block, 2 * THUNK_DISTANCE);
            return Err(error);
        }
        Ok(block.expose_provenance())
    }
}
