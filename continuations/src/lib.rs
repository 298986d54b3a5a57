//! Movable stacks and the switch. Knows no Java and no scheduler.
//!
//! The *host* is Rust code on an OS thread's own stack. The *guest* is generated code on a movable [`Stack`]. The
//! host never has a frame on a movable stack, so a stack is plain data: it can be moved, walked, and resumed on any
//! OS thread.
//!
//! | Module | Job |
//! |---|---|
//! | `stack` | a [`Stack`], and the one operation that grows, shrinks and packs it |
//! | `fold` | keeping a resting stack as its differences from a [`Pattern`] |
//! | `pool` | the blocks that stacks live in |
//! | `port` | the per-thread words that host and guest share |
//! | `switch` | the ways into the guest, and the [`stubs`] that lead out |
//! | `arch` | the assembly and the exit frames, one file an architecture |
//!
//! Every frame on a movable stack starts with a [`FrameLink`], and nothing else may point into a stack.
//!
//! A guest has no room for a signal frame: a handler that can interrupt one must be installed with `SA_ONSTACK`.

#[cfg_attr(target_arch = "aarch64", path = "arch/aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "arch/x86_64.rs")]
mod arch;
mod fold;
mod pool;
mod port;
mod stack;
mod switch;

pub use arch::{ExitFrame, PreservingFrame, prefetch, prefetch_for_write};
pub use fold::Pattern;
pub use pool::{ROOMY_BYTES, StackPool, Usage, discard};
pub use port::{POLL, Port, REGISTER_SLOTS};
pub use stack::{FrameLink, Stack, Top};
pub use switch::{EXIT_KIND, Exit, FIRST_HOST_KIND, PRESERVING_KIND, call, jump, redirect, resume, stubs};

/// The bytes between an exit frame's frame pointer and its stack pointer.
pub const EXIT_FRAME_BYTES: usize = size_of::<ExitFrame>();

/// The same for a preserving frame.
pub const PRESERVING_FRAME_BYTES: usize = size_of::<PreservingFrame>();

/// The largest frame, link included, that a guest may push before it compares the stack pointer with the limit.
pub const UNCHECKED_FRAME_BYTES: usize = 256;

/// The bytes below a stack's limit: room for one unchecked frame, and for the exit frame by which it leaves.
pub const SLACK: usize = UNCHECKED_FRAME_BYTES + size_of::<FrameLink>() + PRESERVING_FRAME_BYTES;

/// Stack pointers and frame pointers are multiples of this.
pub const ALIGNMENT: usize = 16;

const _: () = assert!(EXIT_FRAME_BYTES.is_multiple_of(ALIGNMENT) && PRESERVING_FRAME_BYTES.is_multiple_of(ALIGNMENT));
