//! Metadata that lives below 2 GiB, so that a header, a dispatch table or an instruction can name it in 32 bits.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ptr::{self, NonNull};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;

use super::pool::Pool;

const START: usize = 0x1000_0000;
/// The end of the arena. Every address in it also fits a sign-extended 32-bit immediate.
pub const END: usize = 0x7000_0000;

static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(|| {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: `MAP_FIXED_NOREPLACE` fails rather than replace a mapping.
    let mapped = unsafe { libc::mmap(START as _, END - START, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    let Some(start) = NonNull::new(mapped.cast::<u8>()).filter(|start| start.expose_provenance().get() == START) else {
        crate::fatal(format_args!("cannot reserve low memory for classes: {}", std::io::Error::last_os_error()));
    };
    // SAFETY: the mapping is new, and is never removed.
    Mutex::new(unsafe { Pool::new(NonNull::slice_from_raw_parts(start, END - START)) })
});

fn layout_of(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, align_of::<u64>()).expect("metadata tables are small")
}

/// A block for a [`Store`](super::store::Store) or for handles. It is not zeroed.
pub(super) fn allocate(bytes: usize) -> NonNull<[u8]> {
    let Some(start) = POOL.lock().allocate(layout_of(bytes)) else {
        crate::fatal(format_args!("class metadata has outgrown its {} MiB", (END - START) >> 20));
    };
    NonNull::slice_from_raw_parts(start, bytes)
}

/// # Safety
/// The block came from [`allocate`], and is no longer used.
pub(super) unsafe fn free(block: NonNull<[u8]>) {
    // SAFETY: the caller's promise. Debug builds make a stale reference fail soon.
    unsafe {
        if cfg!(debug_assertions) {
            block.cast::<u8>().write_bytes(0xdb, block.len());
        }
        POOL.lock().free(block.cast(), layout_of(block.len()));
    }
}

pub fn used_bytes() -> usize {
    POOL.lock().used_bytes()
}

/// Whether a new class may still be defined. The margin is left to the classes that exist.
pub fn has_room() -> bool {
    used_bytes() < (END - START) / 4 * 3
}

/// A 32-bit `&'static T` into the arena.
#[repr(transparent)]
pub struct Low<T: 'static>(NonZeroU32, PhantomData<&'static T>);

impl<T> Low<T> {
    #[inline]
    pub fn new(target: &'static T) -> Self {
        let address = ptr::from_ref(target).expose_provenance();
        assert!((START..END).contains(&address));
        Self(NonZeroU32::new(address as u32).expect("references are not null"), PhantomData)
    }

    /// # Safety
    /// `bits` is zero or came from [`Low::bits`] of the same type.
    #[inline(always)]
    pub unsafe fn from_bits(bits: u32) -> Option<Self> {
        NonZeroU32::new(bits).map(|bits| Self(bits, PhantomData))
    }

    #[inline(always)]
    pub fn bits(self) -> u32 {
        self.0.get()
    }

    #[inline(always)]
    pub fn get(self) -> &'static T {
        // SAFETY: the address is that of a `&'static T`.
        unsafe { &*ptr::with_exposed_provenance(self.0.get() as usize) }
    }
}

impl<T> Clone for Low<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Low<T> {}

impl<T> PartialEq for Low<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// An `Option<Low<T>>` that threads share. Zeroed memory is `None`.
#[repr(transparent)]
pub struct AtomicLow<T: 'static>(AtomicU32, PhantomData<&'static T>);

impl<T> AtomicLow<T> {
    pub const fn none() -> Self {
        Self(AtomicU32::new(0), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the word is zero or a `Low<T>`. `Acquire` pairs with the `Release` that stored it.
        unsafe { Low::from_bits(self.0.load(Ordering::Acquire)) }.map(Low::get)
    }

    #[inline]
    pub fn set(&self, target: &'static T) {
        self.replace(Some(target));
    }

    #[inline]
    pub fn replace(&self, target: Option<&'static T>) {
        self.0.store(target.map_or(0, |target| Low::new(target).bits()), Ordering::Release);
    }

    /// Sets the target unless another thread was first, and returns the one that stands.
    pub fn set_once(&self, target: &'static T) -> &'static T {
        let _ = self.0.compare_exchange(0, Low::new(target).bits(), Ordering::Release, Ordering::Relaxed);
        self.get().unwrap_or(target)
    }
}

impl<T> Default for AtomicLow<T> {
    fn default() -> Self {
        Self::none()
    }
}
