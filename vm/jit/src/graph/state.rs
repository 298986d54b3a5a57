//! Places in the bytecode, and the interpreter's state at them.

use std::fmt;
use std::rc::Rc;

use weft_classfile::Bci;

use super::Value;
use crate::world::MethodId;

/// An instruction, and the calls through which it was inlined.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Position {
    pub method: MethodId,
    pub bci: Bci,
    pub caller: Option<Rc<Position>>,
}

impl Position {
    /// Innermost first.
    pub fn chain(&self) -> impl Iterator<Item = &Position> {
        std::iter::successors(Some(self), |position| position.caller.as_deref())
    }
}

impl fmt::Debug for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}@{}", self.method, self.bci)
    }
}

/// Why compiled code gives way to the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// The instruction had never failed a null, bounds, cast or divisor check.
    Throws,
    /// A case that is always left to the interpreter, such as a full heap. The compiled code stays good.
    Delegated,
    /// The instruction had never been linked.
    Unresolved,
    /// The branch had never gone this way.
    Unreached,
    /// The object has a class that the profile had not seen.
    Class,
    /// The call had never thrown.
    Exception,
    /// A guard failed that had been moved out of a loop.
    Hoisted,
    /// An intrinsic met a case that it leaves to the method.
    Intrinsic,
}

impl Reason {
    pub fn label(self) -> &'static str {
        match self {
            Self::Throws => "failed check",
            Self::Delegated => "left to the interpreter",
            Self::Unresolved => "not yet linked",
            Self::Unreached => "new path",
            Self::Class => "new class",
            Self::Exception => "new exception",
            Self::Hoisted => "check moved out of the loop",
            Self::Intrinsic => "beyond the intrinsic",
        }
    }
}

/// A reason at a position. A guess that has failed once is not made again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trap {
    pub reason: Reason,
    pub position: Position,
}

/// The interpreted frames that can take a compiled frame's place.
///
/// A state need not be that of the instruction that fails. Any earlier one will do if nothing with an effect lies
/// between, since the interpreter then does the same again. So a run of guards shares one state, and one exit.
#[derive(Clone)]
pub struct State {
    /// The innermost frame.
    pub frame: Rc<FrameShape>,
    /// Each frame's slots and then its monitor, outermost frame first.
    pub values: Vec<Value>,
    /// The last value is an exception to dispatch at the innermost frame's instruction, which is not run again.
    pub is_throwing: bool,
}

/// Where a state's values belong in one frame. A caller is stopped at its call, with the arguments popped.
pub struct FrameShape {
    pub method: MethodId,
    pub bci: Bci,
    /// The slots that have a value. The operand stack is numbered after the locals.
    pub slots: Vec<u32>,
    pub stack_depth: u32,
    /// Whether the method is synchronized and has taken its monitor.
    pub has_monitor: bool,
    pub caller: Option<Rc<FrameShape>>,
}
