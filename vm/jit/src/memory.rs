//! Executable memory: one region, mapped twice, so that no mapping is both writable and executable.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::FromRawFd;

use memmap2::{Mmap, MmapMut};
use weft_runtime::execution::code::CODE_ALIGNMENT;

/// Only the pages that code has reached take memory.
const REGION_BYTES: u64 = 512 << 20;

pub struct CodeMemory {
    writable: MmapMut,
    executable: Mmap,
    used: usize,
}

impl CodeMemory {
    pub fn reserve() -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"weft-code".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let file = unsafe { File::from_raw_fd(descriptor) };
        file.set_len(REGION_BYTES)?;
        // SAFETY: only these two mappings reach the file, and Rust never reads through the executable one.
        let (writable, executable) =
            unsafe { (MmapMut::map_mut(&file)?, memmap2::MmapOptions::new().map_exec(&file)?) };
        Ok(Self { writable, executable, used: 0 })
    }

    /// The executable addresses.
    pub fn region(&self) -> Range<usize> {
        let start = self.executable.as_ptr().expose_provenance();
        start..start + self.executable.len()
    }

    /// Copies code in, and gives its executable addresses. `None` if the region is full. The code may run after
    /// [`show_to_all_cores`](crate::arch::show_to_all_cores).
    pub fn install(&mut self, code: &[u8]) -> Option<Range<usize>> {
        self.writable.get_mut(self.used..self.used + code.len())?.copy_from_slice(code);
        let start = self.region().start + self.used;
        self.used += code.len().next_multiple_of(CODE_ALIGNMENT);
        Some(start..start + code.len())
    }
}
