//! Running Java: what lies on a stack, and the loop that runs it.
//!
//! | Module | Job |
//! |---|---|
//! | `frame` | the layouts of the frames that Rust makes |
//! | `code` | what the runtime knows of compiled frames |
//! | `sites` | a method's instructions as the interpreter specializes and profiles them |
//! | `walker` | the one stack walker |
//! | `held` | which frames hold which monitors |
//! | `driver` | the loop that takes [`Step`]s |
//! | `unwind` | the search for an exception's handler |
//! | `call` | calls from Rust into Java |
//! | `native` | Rust functions as Java methods |

pub mod call;
pub mod code;
pub mod driver;
pub mod frame;
pub mod held;
pub mod native;
pub mod sites;
mod unwind;
pub mod walker;

use crate::{Context, Method, Result, Slot, Thrown};

/// What the driver does next to the current stack. A step may carry a bare reference, so nothing may collect between
/// its making and its taking.
#[derive(Clone, Copy)]
#[must_use]
pub enum Step {
    /// Call this method with the slots in `Port::arguments`. Its result goes to the frame that is now on top.
    Call(&'static Method),
    /// As `Call`, into compiled code that is no method's entry.
    Enter(*const u8),
    /// Hand a value to the top frame. An interpreted or compiled frame goes on with it, and a native method's frame
    /// passes it on to its caller.
    Return(Slot),
    /// Hand the context's exception to the top frame.
    Throw,
    /// Wait or yield as [`Context::suspend`] was told, and then take [`Step::CONTINUE`].
    Suspend,
}

impl Step {
    /// Lets the top frame go on, with no value.
    pub const CONTINUE: Self = Self::Return(Slot::VOID);
}

impl From<Thrown> for Step {
    #[inline]
    fn from(_: Thrown) -> Self {
        Self::Throw
    }
}

impl From<Result<Slot>> for Step {
    #[inline]
    fn from(result: Result<Slot>) -> Self {
        result.map_or(Self::Throw, Self::Return)
    }
}

/// A slow path of compiled code. It is called through the exit stub and finds its arguments in `Port::arguments`.
pub type Routine = fn(&mut Context) -> Step;

const ROUTINE_TAG: usize = 1 << (usize::BITS - 1);

/// The callee word by which compiled code names a routine to the exit stub.
pub fn routine_word(routine: Routine) -> usize {
    routine as usize | ROUTINE_TAG
}
