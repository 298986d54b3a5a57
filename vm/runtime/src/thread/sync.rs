//! The primitives of the protocols that have loom models. The unit tests swap them for loom's.

#[cfg(not(test))]
pub(super) use parking_lot::Mutex;
#[cfg(not(test))]
pub(super) use std::sync::atomic::{AtomicBool, AtomicU32, fence};

#[cfg(test)]
pub(super) use loom::sync::atomic::{AtomicBool, AtomicU32, fence};

#[cfg(test)]
#[derive(Default)]
pub(super) struct Mutex<T>(loom::sync::Mutex<T>);

#[cfg(test)]
impl<T> Mutex<T> {
    pub fn lock(&self) -> loom::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}
