//! The primitives that the protocols are written with. The unit tests swap them for loom's, and so check the real code.

#[cfg(test)]
mod modelled;

#[cfg(test)]
pub(crate) use modelled::*;
#[cfg(not(test))]
pub(crate) use real::*;
pub(crate) use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

#[cfg(not(test))]
mod real {
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence};

    pub(crate) use crossbeam_deque::{Injector, Stealer, Worker};
    pub(crate) use parking_lot::Mutex;

    pub(crate) use crate::os::{futex_wait, futex_wake, heavy_fence};

    /// Acts as a `SeqCst` fence against a thread that runs [`heavy_fence`], and costs no instruction.
    #[inline]
    pub(crate) fn light_fence() {
        std::sync::atomic::compiler_fence(super::SeqCst);
    }
}
