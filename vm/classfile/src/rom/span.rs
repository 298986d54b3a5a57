//! Lets the parts of a ROM class point into the class file that it owns.

use std::ptr::NonNull;

/// A piece of a class file. It is neither `Copy` nor `Clone`, so it cannot leave its class.
pub(crate) struct Span(NonNull<[u8]>);

// SAFETY: a span is a shared borrow of bytes that never change.
unsafe impl Send for Span {}
// SAFETY: as above.
unsafe impl Sync for Span {}

impl Span {
    /// # Safety
    ///
    /// `bytes` must stay in place and unchanged for as long as the span is used.
    pub(crate) unsafe fn new(bytes: &[u8]) -> Span {
        Span(NonNull::from(bytes))
    }

    /// # Safety
    ///
    /// The span is not used until an archive is mapped at `bytes`.
    pub(crate) unsafe fn archived(bytes: NonNull<[u8]>) -> Span {
        Span(bytes)
    }

    #[inline]
    pub(crate) fn get(&self) -> &[u8] {
        // SAFETY: promised by the caller of `new`.
        unsafe { self.0.as_ref() }
    }
}
