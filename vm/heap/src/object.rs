//! References, and the header that every object starts with.
//!
//! ```text
//!           0         4           8          12       16
//! instance  | shape   | lock word | fields ...
//! mirror    | shape   | lock word | statics' shape    | fields ... | static fields ...
//! array     | shape   | lock word | length   | spare  | elements ...
//! ```
//!
//! `shape` is the address of the class, which begins with its [`Shape`]. The lock word belongs to
//! the runtime, and `spare` to the write barrier. When an object moves, the first eight bytes of
//! the old copy become its new address, tagged in the low two bits.

use std::fmt;
use std::ptr;
use std::sync::atomic::AtomicU32;

use crate::{Kind, Shape};

pub const SHAPE_OFFSET: usize = 0;
pub const LOCK_WORD_OFFSET: usize = 4;
pub const HEADER_SIZE: usize = 8;
pub const ARRAY_LENGTH_OFFSET: usize = 8;
pub(crate) const ARRAY_SPARE_OFFSET: usize = 12;
pub const ARRAY_ELEMENTS_OFFSET: usize = 16;
/// Holds a nullable `*const Shape` that gives a mirror's whole size and its static references.
pub const MIRROR_STATICS_OFFSET: usize = 8;
/// Every object's address and size are multiples of this.
pub const OBJECT_ALIGNMENT: usize = 8;

pub(crate) const REFERENCE_SIZE: usize = size_of::<Ref>();
pub(crate) const FORWARDING_BITS: u64 = 0b11;

/// A reference to an object, or null.
///
/// A collection may move the object, so a `Ref` that the collector is not told about is valid only
/// until the next safepoint. The methods that read the header require a valid, non-null reference.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
#[repr(transparent)]
pub struct Ref(u64);

impl Ref {
    pub const NULL: Ref = Ref(0);

    #[inline(always)]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub const fn non_null(self) -> Option<Self> {
        if self.is_null() { None } else { Some(self) }
    }

    #[inline(always)]
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// `bits` must be zero or come from [`Ref::to_bits`].
    #[inline(always)]
    pub const fn from_bits(bits: u64) -> Ref {
        Ref(bits)
    }

    #[inline(always)]
    pub(crate) const fn address(self) -> usize {
        self.0 as usize
    }

    /// The start of the object's class. The pointer may be cast to the whole class.
    #[inline(always)]
    pub fn shape_address(self) -> *const Shape {
        debug_assert!(!self.is_null());
        // SAFETY: every object has a header.
        let address = unsafe { self.field_address(SHAPE_OFFSET).cast::<u32>().read() };
        ptr::with_exposed_provenance(address as usize)
    }

    #[inline(always)]
    pub fn shape(self) -> &'static Shape {
        // SAFETY: a class outlives its objects.
        unsafe { &*self.shape_address() }
    }

    /// The runtime's half of the header: zero at first, and carried along when the object moves.
    #[inline(always)]
    pub fn lock_word(&self) -> &AtomicU32 {
        debug_assert!(!self.is_null());
        // SAFETY: every object has a header, and this word is only accessed atomically.
        unsafe { AtomicU32::from_ptr(self.field_address(LOCK_WORD_OFFSET).cast()) }
    }

    /// The object must be an array.
    #[inline(always)]
    pub fn array_length(self) -> u32 {
        debug_assert!(self.shape().is_array());
        // SAFETY: an array has a length.
        unsafe { self.field_address(ARRAY_LENGTH_OFFSET).cast::<u32>().read() }
    }

    /// The bytes that the object takes, header and padding included.
    #[inline]
    pub fn size(self) -> usize {
        self.size_as(self.shape())
    }

    /// A large object never moves.
    #[inline]
    pub fn is_large(self) -> bool {
        self.size() > crate::MAX_NURSERY_OBJECT_SIZE
    }

    /// [`Ref::size`] without reading the header, which a collection may have tagged.
    #[inline(always)]
    pub(crate) fn size_as(self, shape: &Shape) -> usize {
        match shape.kind() {
            Kind::PrimitiveArray | Kind::ReferenceArray => {
                // SAFETY: an array has a length.
                shape.array_size(unsafe { self.load(ARRAY_LENGTH_OFFSET) })
            }
            Kind::Mirror => self.statics().unwrap_or(shape).instance_size(),
            _ => shape.instance_size(),
        }
    }

    /// The object must be a mirror.
    #[inline]
    pub(crate) fn statics(self) -> Option<&'static Shape> {
        // SAFETY: a mirror has this word, which is null or points to a shape that outlives it.
        unsafe { self.load(MIRROR_STATICS_OFFSET) }
    }

    #[inline(always)]
    pub fn field_address(self, offset: usize) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address().wrapping_add(offset))
    }

    #[inline(always)]
    pub(crate) fn slot(self, offset: usize) -> *mut Ref {
        self.field_address(offset).cast()
    }

    /// Reads a field or an element in one access, with no ordering.
    ///
    /// # Safety
    /// The object holds an aligned `T` at `offset`.
    #[inline(always)]
    pub unsafe fn load<T: Copy>(self, offset: usize) -> T {
        // SAFETY: the caller's promise. Volatile, so that a value that another thread changes is
        // never read twice.
        unsafe { self.field_address(offset).cast::<T>().read_volatile() }
    }

    /// Writes a field or an element in one access, with no ordering and no write barrier.
    ///
    /// # Safety
    /// The object holds an aligned `T` at `offset`. If that is a reference, either the object was
    /// allocated since the last safepoint or the barrier runs before the next one.
    #[inline(always)]
    pub unsafe fn store<T: Copy>(self, offset: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.field_address(offset).cast::<T>().write_volatile(value) }
    }

    /// Copies all but the header.
    ///
    /// # Safety
    /// The objects are distinct and `size` bytes long, and no other thread writes to either.
    #[inline(always)]
    pub(crate) unsafe fn copy_body_from(self, source: Ref, size: usize) {
        /// Up to here, a call to `memcpy` costs more than the copy.
        const SHORT: usize = 64;
        // SAFETY: the caller's promise.
        unsafe {
            if size <= SHORT {
                for offset in (HEADER_SIZE..size).step_by(OBJECT_ALIGNMENT) {
                    self.store(offset, source.load::<u64>(offset));
                }
            } else {
                let body = source.field_address(HEADER_SIZE);
                body.copy_to_nonoverlapping(self.field_address(HEADER_SIZE), size - HEADER_SIZE);
            }
        }
    }
}

/// Keeps earlier stores ahead of later ones. A thread that then gets a new object, even through a race, sees what was
/// stored into it before, since its loads depend on the reference.
#[inline(always)]
pub fn order_stores() {
    cfg_select! {
        // A release fence would wait for earlier loads too.
        // SAFETY: a barrier changes nothing.
        target_arch = "aarch64" => unsafe { std::arch::asm!("dmb ishst", options(nostack, preserves_flags)) },
        _ => std::sync::atomic::fence(std::sync::atomic::Ordering::Release),
    }
}

impl fmt::Debug for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ref({:#x})", self.0)
    }
}
