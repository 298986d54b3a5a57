//! The per-thread words that host and guest share.

use std::sync::atomic::AtomicUsize;

/// A stack limit that no stack pointer passes, so that the guest's next check leaves to the host.
pub const POLL: usize = usize::MAX;

/// How many of a call's slots travel in registers. The rest stay in [`Port::arguments`].
pub const REGISTER_SLOTS: usize = 5;

/// The start of what the pinned register (`r15`, `x21`) points to while a guest runs. One for each OS thread.
#[repr(C)]
pub struct Port {
    /// The guest leaves to the host when its stack pointer is below this. Any thread may store [`POLL`].
    pub stack_limit: AtomicUsize,
    /// Where the host stopped. Every switch into the guest sets both anew, so switches may nest.
    pub(crate) host_sp: usize,
    pub(crate) host_pc: usize,
    /// The slots of the call in flight.
    pub arguments: [u64; 256],
}

impl Port {
    /// A port whose guest would leave at its first check.
    pub const fn new() -> Self {
        Self { stack_limit: AtomicUsize::new(POLL), host_sp: 0, host_pc: 0, arguments: [0; 256] }
    }
}

impl Default for Port {
    fn default() -> Self {
        Self::new()
    }
}
