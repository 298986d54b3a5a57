//! A `Box` whose contents may lie in the archive.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::archive;

/// A part of a ROM class. It owns its contents, unless they are mapped from the archive.
pub struct Part<T: ?Sized>(NonNull<T>);

// SAFETY: it acts as a `Box<T>` or as a `&'static T`.
unsafe impl<T: ?Sized + Send + Sync> Send for Part<T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Sync> Sync for Part<T> {}

impl<T: ?Sized> Part<T> {
    /// # Safety
    ///
    /// The part is not used or dropped until an archive with a `T` at `address` is mapped.
    pub(crate) unsafe fn archived(address: NonNull<T>) -> Self {
        Part(address)
    }
}

impl<T: ?Sized> Deref for Part<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the part owns its contents, or the archive does, which stays mapped.
        unsafe { self.0.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for Part<T> {
    fn deref_mut(&mut self) -> &mut T {
        assert!(!archive::holds(self.0.addr().get()), "the archive is read-only");
        // SAFETY: the part owns its contents.
        unsafe { self.0.as_mut() }
    }
}

impl<T: ?Sized> Drop for Part<T> {
    fn drop(&mut self) {
        if !archive::holds(self.0.addr().get()) {
            // SAFETY: the pointer came from a `Box`.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
    }
}

impl<T: ?Sized> From<Box<T>> for Part<T> {
    fn from(contents: Box<T>) -> Self {
        Part(NonNull::from(Box::leak(contents)))
    }
}

impl<T> From<Vec<T>> for Part<[T]> {
    fn from(items: Vec<T>) -> Self {
        items.into_boxed_slice().into()
    }
}

impl<T> FromIterator<T> for Part<[T]> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T: ?Sized> Default for Part<T>
where
    Box<T>: Default,
{
    fn default() -> Self {
        Box::<T>::default().into()
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Part<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
