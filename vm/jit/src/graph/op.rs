//! What a node does.

use std::rc::Rc;

use weft_classfile::Kind;

use super::{Position, Trap};
use crate::emit::Known;
use crate::world::{ClassId, MethodId};

/// A condition is an `Int` that is true unless it is zero. A class is an `Int` that holds its address, and a method a
/// `Long` that does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A primitive or null. An `Int` is sign-extended, and a float is its bits.
    Constant(i64),
    Object(Known),
    /// Only in states: an object that was never allocated, whose inputs are its fields.
    Virtual(Rc<Layout>),
    /// The argument in this slot.
    Parameter(u16),
    Phi,
    /// What was thrown. The first node of a landing pad.
    Exception,

    Unary(Unary),
    Binary(Binary),
    Test(Test),
    /// -1, 0 or 1.
    Compare {
        unordered: i8,
    },
    /// `(condition, if true, if false)`.
    Select,
    MultiplyAdd,

    ClassOf,
    Length,
    /// The `Class` object of a class.
    Mirror,
    IsInstance(ClassId, OnNull),
    /// `(array, value)`: whether `aastore` accepts the value.
    IsStorable,
    /// Whether this thread may use a class that was not yet initialised when it was compiled against.
    IsUsable(ClassId),
    /// The method that a class selects for this one, or zero if the call must fail.
    Dispatch(MethodId),
    /// The word at this offset in the `Context`.
    ThreadWord(u32),
    /// The upper half of an object's header, which any thread may change.
    LockWord,

    /// `(place...)`.
    Load(Access),
    /// `(place..., value)`.
    Store(Access),
    /// `(from, offset, to, offset, bytes)`: moves primitives of this logarithm of size, within bounds.
    Copy(u8),
    /// `(place..., operands...)`. Gives the old value.
    Atomic(Access, Atomic),
    Fence(Order),
    /// Orders the stores into a new object before the stores that share it.
    Publish,
    KeepAlive,

    /// `New(_)` of an array class takes the length. Fails when memory is out.
    New(ClassId, Trap),
    MonitorEnter(Position),
    /// Fails if the thread does not own the monitor.
    MonitorExit(Trap),
    Poll(Position),
    /// `(method or routine, arguments...)`.
    Call(Position),
    Leaf(Leaf),
    /// `(arguments...)`: calls a method whose body is a leaf.
    LeafMethod(MethodId),
    /// Fails unless the condition has this truth.
    Guard(bool, Trap),
    /// Ends the block before a loop, and holds the state for guards that move there.
    LoopEntry(Trap),

    Goto,
    /// Successors: if true, if false.
    Branch,
    /// Each key with the index of its successor. The default is the first successor.
    Switch(Rc<[(i32, u32)]>),
    /// Follows a call. Successors: if it returns, if it throws.
    Catch,
    Return,
    /// Throws to the caller.
    Throw,
    Deoptimize(Trap),
}

/// Where the inputs of a virtual object belong.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub class: ClassId,
    pub length: Option<u32>,
    /// Offsets, with the kind that is stored there. The lock word stands for the count of entries to the monitor.
    pub fields: Vec<(u32, Kind)>,
}

impl Op {
    /// Belongs to no block.
    pub fn is_constant(&self) -> bool {
        matches!(self, Op::Constant(_) | Op::Object(_))
    }

    /// Depends on nothing but its inputs.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        match self {
            Unary(_) | Binary(_) | Test(_) | Compare { .. } | Select | MultiplyAdd => true,
            ClassOf | Length | Mirror | IsInstance(..) | IsStorable | Dispatch(_) => true,
            Leaf(leaf) => leaf.is_pure,
            _ => false,
        }
    }

    /// Needless if its value is.
    pub fn is_removable(&self) -> bool {
        use Op::*;
        match self {
            Constant(_) | Object(_) | Parameter(_) | Phi | Exception | ThreadWord(_) | LockWord | IsUsable(_)
            | New(..) => true,
            Load(access) => access.order == Order::Plain,
            _ => self.is_pure(),
        }
    }

    /// Must not happen twice, so the interpreter cannot take over from before it.
    pub fn has_effect(&self) -> bool {
        use Op::*;
        match self {
            Store(_) | Copy(_) | Atomic(..) | MonitorEnter(_) | MonitorExit(_) | Call(_) | LeafMethod(_) => true,
            Leaf(leaf) => !leaf.is_pure,
            _ => false,
        }
    }

    /// Any location may read differently afterwards.
    pub fn clobbers_memory(&self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.order != Order::Plain,
            Store(access) => access.order != Order::Plain || access.place == Place::Raw,
            Fence(_) => true,
            MonitorExit(_) | Copy(_) => false,
            _ => self.has_effect(),
        }
    }

    /// Any element of any array of primitives may read differently afterwards.
    pub fn clobbers_primitive_elements(&self) -> bool {
        matches!(self, Op::Copy(_) | Op::Store(Access { place: Place::Bytes, .. }))
    }

    /// The thread may stop here, and objects and its stack may move.
    pub fn is_safepoint(&self) -> bool {
        use Op::*;
        matches!(self, New(..) | MonitorEnter(_) | Poll(_) | Call(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Absolute,
    /// Java's conversion to the node's kind.
    Convert,
    /// Keeps the bits.
    Reinterpret,
    /// Wraps an `Int` into a `Boolean`, `Byte`, `Char` or `Short`.
    Narrow(Kind),
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    ReverseBytes,
    SquareRoot,
    Floor,
    Ceiling,
    Nearest,
}

/// With Java's meanings. An integer divisor is not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
    Min,
    Max,
    MulHigh,
    UnsignedMulHigh,
}

impl Binary {
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | And | Or | Xor | Min | Max | MulHigh | UnsignedMulHigh)
    }
}

/// Gives 0 or 1. Every test of a NaN is false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Equal,
    Less,
    /// Only of floats. For integers it is the opposite of a `Less`.
    LessOrEqual,
    /// Unsigned `Less`.
    Below,
}

/// What a type test gives for null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnNull {
    True,
    False,
    Impossible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// As it lies in memory.
    pub kind: Kind,
    pub place: Place,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// `(object)`.
    Field { offset: u32, constancy: Constancy },
    /// `(array, index)`, within bounds.
    Element,
    /// `(object or null, offset)`, as `Unsafe` names a place.
    Raw,
    /// The same, where the object is known to be null or an array of primitives.
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constancy {
    Mutable,
    /// Never changes once its object is constructed.
    Final,
    /// Never changes once it is not zero, and nor do its elements, to this many dimensions.
    Stable(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Plain,
    /// Acquire for a load and release for a store.
    Ordered,
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `(expected, new)`.
    CompareAndExchange,
    Exchange,
    Add,
}

/// An `extern "C"` function that runs on the carrier's stack and is not a safepoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    pub function: *const (),
    /// The `Context` goes before the inputs.
    pub takes_context: bool,
    pub is_pure: bool,
}

impl Leaf {
    pub fn pure(function: *const ()) -> Self {
        Self { function, takes_context: false, is_pure: true }
    }

    pub fn with_context(function: *const ()) -> Self {
        Self { function, takes_context: true, is_pure: false }
    }
}
