//! An archive is a picture of memory, in the layout of the very executable that wrote it.
//!
//! ```text
//! checksum of all the rest | build | contents | class files, parts of classes and symbols | records | index of symbols
//! ```

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{ptr, slice};

use super::Contents;

/// Where every process maps its archive, so that no page needs patching and all are shared. The kernel puts nothing this
/// low, and the runtime's arena ends here.
pub(super) const BASE: usize = 0x7000_0000;

static MAPPED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Whether an address is in the mapped archive. The index of symbols comes last, so even an empty part is inside.
#[inline]
pub(crate) fn holds(address: usize) -> bool {
    address.wrapping_sub(BASE) < MAPPED_BYTES.load(Ordering::Relaxed)
}

/// Tells one executable from another. No program can set a file's time of change.
#[derive(Clone, Copy, PartialEq, Hash)]
#[repr(C)]
pub(super) struct Build([u64; 5]);

impl Build {
    pub(super) fn current() -> io::Result<Build> {
        let file = File::open("/proc/self/exe")?.metadata()?;
        Ok(Build([file.ino(), file.size(), file.mtime() as u64, file.ctime() as u64, file.ctime_nsec() as u64]))
    }
}

#[repr(C)]
pub(super) struct Header {
    pub(super) checksum: u32,
    pub(super) build: Build,
    pub(super) contents: Contents,
}

fn checksum(file: &[u8]) -> [u8; 4] {
    crc32fast::hash(&file[size_of::<u32>()..]).to_ne_bytes()
}

pub(super) fn seal(file: &mut [u8]) {
    let checksum = checksum(file);
    file[..checksum.len()].copy_from_slice(&checksum);
}

/// Maps the file for good, if it is whole and `build` wrote it.
pub(super) fn map(file: &File, build: Build) -> io::Result<&'static Contents> {
    let length = file.metadata()?.len() as usize;
    if !(size_of::<Header>()..2 * super::FULL_BYTES).contains(&length) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let flags = libc::MAP_SHARED | libc::MAP_POPULATE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: `MAP_FIXED_NOREPLACE` fails rather than replace a mapping.
    let start =
        unsafe { libc::mmap(ptr::without_provenance_mut(BASE), length, libc::PROT_READ, flags, file.as_raw_fd(), 0) };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the mapping is longer than a header, any bits are a `Build`, and a file is never changed once it has its name.
    let (bytes, writer) = unsafe {
        (
            slice::from_raw_parts(start.cast::<u8>(), length),
            start.byte_add(offset_of!(Header, build)).cast::<Build>().read(),
        )
    };
    if start.expose_provenance() != BASE || writer != build || !bytes.starts_with(&checksum(bytes)) {
        // SAFETY: nothing points into it.
        unsafe { libc::munmap(start, length) };
        return Err(io::ErrorKind::InvalidData.into());
    }
    MAPPED_BYTES.store(length, Ordering::Relaxed);
    // SAFETY: these are the bytes that this executable's `Writer` laid out for this address.
    Ok(unsafe { &(*start.cast::<Header>()).contents })
}
