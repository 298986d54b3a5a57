//! The ways into the guest, and the stubs that lead out.
//!
//! Guests use Cranelift's `tail` convention: a callee word and up to five slots in, one word out, all in general
//! registers. A switch is a jump from inline assembly, not a call, so the processor's return predictor sees only the
//! guest's own calls and returns. Keep the switches in a loop that does not return between an exit and its resume.

use crate::arch::{self, Left};
use crate::{Port, Top};

/// The kind word, at `[fp - 8]`, of an [`ExitFrame`](crate::ExitFrame).
pub const EXIT_KIND: u64 = 1;
/// The kind word of a [`PreservingFrame`](crate::PreservingFrame).
pub const PRESERVING_KIND: u64 = 2;
/// Kind words from here up are the host's to give.
pub const FIRST_HOST_KIND: u64 = 3;

/// Why the guest gave control back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It returned this value to [`stubs::return_to_host`]. The top frame is the host-made caller.
    Returned(u64),
    /// It called [`stubs::exit`] or [`stubs::call_preserving`] with this callee. The top frame is that stub's, and
    /// [`Port::arguments`] holds the slots.
    Called(*const ()),
    /// It called [`stubs::exit_preserving`]. The top frame is a preserving frame.
    Polled,
}

impl Left {
    #[inline(always)]
    fn decode(self) -> (Exit, Top) {
        let exit = match self.reason {
            EXIT_KIND => Exit::Called(self.word as *const ()),
            PRESERVING_KIND => Exit::Polled,
            _ => Exit::Returned(self.word),
        };
        (exit, self.top)
    }
}

/// Calls `entry` below the frame at `fp`, with `callee` and the slots in [`Port::arguments`].
///
/// # Safety
/// `port` is this thread's. `sp` is aligned and has [`SLACK`](crate::SLACK) free bytes below it, `fp` is the top frame
/// of that stack or null, and `entry` is guest code that accepts these arguments.
#[inline(always)]
pub unsafe fn call(port: *mut Port, sp: *mut u64, fp: *mut u64, entry: *const u8, callee: *const ()) -> (Exit, Top) {
    // SAFETY: the caller's contract is the stub's.
    unsafe { arch::switch!(arch::weft_call, port, sp, fp, entry, callee as u64) }.decode()
}

/// Pops the exit frame or preserving frame at `fp` and returns to its caller. The caller of a preserving frame
/// finds `value` in the first of [`Port::arguments`].
///
/// # Safety
/// `port` is this thread's, and `fp` is such a frame, as a stub made it, on a stack with its slack intact.
#[inline(always)]
pub unsafe fn resume(port: *mut Port, fp: *mut u64, value: u64) -> (Exit, Top) {
    // SAFETY: the caller's contract is the stub's.
    unsafe { arch::switch!(arch::weft_resume, port, fp, fp, 0usize, value) }.decode()
}

/// Pops the exit frame at `fp` and goes on as if its caller had called `entry` instead of the exit stub, with `callee`
/// and the slots in [`Port::arguments`].
///
/// # Safety
/// As for [`resume`], with an exit frame, and `entry` is guest code that accepts these arguments.
#[inline(always)]
pub unsafe fn redirect(port: *mut Port, fp: *mut u64, entry: *const u8, callee: *const ()) -> (Exit, Top) {
    // SAFETY: the caller's contract is the stub's.
    unsafe { arch::switch!(arch::weft_redirect, port, fp, fp, entry, callee as u64) }.decode()
}

/// Continues the guest frame at `fp` at the landing pad `pc`, which receives `payload`.
///
/// # Safety
/// `port` is this thread's, `pc` is the landing pad of the call at which that frame stopped, and `sp` is the frame's
/// stack pointer at that call.
#[inline(always)]
pub unsafe fn jump(port: *mut Port, sp: *mut u64, fp: *mut u64, pc: *const u8, payload: u64) -> (Exit, Top) {
    // SAFETY: the caller's contract is the stub's.
    unsafe { arch::switch!(arch::weft_jump, port, sp, fp, pc, payload) }.decode()
}

/// The addresses by which a guest reaches the host.
pub mod stubs {
    use crate::arch;

    /// The return address of a guest frame whose caller is a frame that the host made.
    #[inline(always)]
    pub fn return_to_host() -> *const u8 {
        arch::weft_return_to_host as *const u8
    }

    /// `tail (callee, slots...) -> word`: pushes an exit frame and leaves with [`Exit::Called`](super::Exit::Called).
    #[inline(always)]
    pub fn exit() -> *const u8 {
        arch::weft_exit as *const u8
    }

    /// `preserve_all ()`: pushes a preserving frame and leaves with [`Exit::Polled`](super::Exit::Polled).
    #[inline(always)]
    pub fn exit_preserving() -> *const u8 {
        arch::weft_exit_preserving as *const u8
    }

    /// `preserve_all (callee, first, second)`: as [`exit`] with a preserving frame, for slow paths that should cost the
    /// fast path no registers.
    #[inline(always)]
    pub fn call_preserving() -> *const u8 {
        arch::weft_call_preserving as *const u8
    }

    /// `tail (function, arguments...) -> result`: runs an `extern "C"` function on the host's stack and comes straight
    /// back. It takes up to five integer arguments, and any in float registers. It must not switch or move the stack.
    #[inline(always)]
    pub fn call_leaf() -> *const u8 {
        arch::weft_call_leaf as *const u8
    }

    /// `preserve_all (function, first, second)`: as [`call_leaf`], for slow paths that should cost the fast path no
    /// registers. There is no result.
    #[inline(always)]
    pub fn call_leaf_preserving() -> *const u8 {
        arch::weft_call_leaf_preserving as *const u8
    }
}
