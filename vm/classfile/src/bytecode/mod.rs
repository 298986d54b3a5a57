//! Instructions, in the form that the verifier, the analyses and the JIT share.

mod decode;
pub mod opcodes;

use std::ops::Range;

pub use decode::{DecodeError, Instructions};

use crate::Kind;

/// A bytecode index: an offset into a method's code.
pub type Bci = u32;

/// One instruction. Short and `wide` forms are folded together, and branch targets are absolute.
/// A `u16` is a constant-pool index, except in `Load`, `Store`, `Increment` and `Ret`, where it names a local.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction<'a> {
    Nop,
    ConstNull,
    ConstInt(i32),
    ConstLong(i64),
    ConstFloat(f32),
    ConstDouble(f64),
    /// `ldc` and `ldc_w`.
    Ldc(u16),
    /// `ldc2_w`.
    Ldc2(u16),
    Load(Kind, u16),
    Store(Kind, u16),
    Increment {
        local: u16,
        delta: i16,
    },
    /// `Kind::Byte` stands for boolean arrays too.
    ArrayLoad(Kind),
    /// `Kind::Byte` stands for boolean arrays too.
    ArrayStore(Kind),
    Shuffle(Shuffle),
    Binary(Kind, Operator),
    Negate(Kind),
    /// `to` is `Byte`, `Char` or `Short` for `i2b`, `i2c` and `i2s`.
    Convert {
        from: Kind,
        to: Kind,
    },
    /// `lcmp`, `fcmp<op>` and `dcmp<op>`. `unordered` is the result when an operand is NaN.
    Compare {
        kind: Kind,
        unordered: i8,
    },
    /// Compares one `Int` with zero, or one `Reference` with null.
    If {
        kind: Kind,
        condition: Condition,
        target: Bci,
    },
    /// Compares two `Int`s or two `Reference`s.
    IfCompare {
        kind: Kind,
        condition: Condition,
        target: Bci,
    },
    Goto(Bci),
    Jsr(Bci),
    Ret(u16),
    Switch(Switch<'a>),
    Return(Kind),
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke(InvokeKind, u16),
    InvokeDynamic(u16),
    New(u16),
    NewArray(Kind),
    NewReferenceArray(u16),
    NewMultiArray {
        class: u16,
        dimensions: u8,
    },
    ArrayLength,
    Throw,
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

impl Instruction<'_> {
    /// Whether the next instruction can run straight after this one. After `jsr`, it is reached through `ret`.
    pub fn falls_through(&self) -> bool {
        use Instruction::*;
        !matches!(self, Goto(_) | Jsr(_) | Ret(_) | Switch(_) | Return(_) | Throw)
    }

    /// The local slots that it reads or writes.
    pub fn locals(&self) -> Option<Range<usize>> {
        let (first, count) = match *self {
            Instruction::Load(kind, local) | Instruction::Store(kind, local) => (local, kind.slots()),
            Instruction::Increment { local, .. } | Instruction::Ret(local) => (local, 1),
            _ => return None,
        };
        Some(first.into()..usize::from(first) + count)
    }

    /// The places that this instruction names as targets, repeats included.
    pub fn targets(&self) -> impl Iterator<Item = Bci> {
        use Instruction::*;
        let (first, switch) = match *self {
            If { target, .. } | IfCompare { target, .. } | Goto(target) | Jsr(target) => (Some(target), None),
            Switch(switch) => (Some(switch.default_target()), Some(switch)),
            _ => (None, None),
        };
        first.into_iter().chain(switch.into_iter().flat_map(|switch| switch.cases().map(|(_, target)| target)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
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
}

impl Operator {
    /// A shift's second operand is an `Int`, whatever the first is.
    pub fn is_shift(self) -> bool {
        matches!(self, Operator::Shl | Operator::Shr | Operator::Ushr)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

/// An instruction that rearranges the top slots of the operand stack, whatever they hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Pop,
    Pop2,
    Dup,
    DupX1,
    DupX2,
    Dup2,
    Dup2X1,
    Dup2X2,
    Swap,
}

impl Shuffle {
    /// How many slots it pops, and which of them it then pushes, in order. Slot 0 is the deepest one popped.
    pub fn effect(self) -> (usize, &'static [usize]) {
        match self {
            Shuffle::Pop => (1, &[]),
            Shuffle::Pop2 => (2, &[]),
            Shuffle::Dup => (1, &[0, 0]),
            Shuffle::DupX1 => (2, &[1, 0, 1]),
            Shuffle::DupX2 => (3, &[2, 0, 1, 2]),
            Shuffle::Dup2 => (2, &[0, 1, 0, 1]),
            Shuffle::Dup2X1 => (3, &[1, 2, 0, 1, 2]),
            Shuffle::Dup2X2 => (4, &[2, 3, 0, 1, 2, 3]),
            Shuffle::Swap => (2, &[1, 0]),
        }
    }

    /// Applies it to a stack of slots. `None`, and no change, if the stack is too shallow.
    pub fn apply<T: Copy>(self, stack: &mut Vec<T>) -> Option<()> {
        let (popped, pushed) = self.effect();
        let base = stack.len().checked_sub(popped)?;
        for slot in pushed {
            stack.push(stack[base + slot]);
        }
        stack.drain(base..base + popped);
        Some(())
    }
}

/// A `tableswitch` or a `lookupswitch`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switch<'a> {
    bci: Bci,
    default: Bci,
    /// The first key of a `tableswitch`, whose `words` are offsets. In a `lookupswitch` they are key-offset pairs.
    low: Option<i32>,
    words: &'a [[u8; 4]],
}

impl<'a> Switch<'a> {
    pub fn default_target(self) -> Bci {
        self.default
    }

    /// Whether it is a `tableswitch`, whose keys are consecutive.
    pub fn is_table(self) -> bool {
        self.low.is_some()
    }

    /// Each key with its target. Keys ascend, in verified code.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, Bci)> + Clone + 'a {
        let word = move |index: usize| i32::from_be_bytes(self.words[index]);
        let count = if self.is_table() { self.words.len() } else { self.words.len() / 2 };
        (0..count).map(move |case| {
            let (key, offset) = match self.low {
                Some(low) => (low + case as i32, word(case)),
                None => (word(2 * case), word(2 * case + 1)),
            };
            (key, self.bci.wrapping_add_signed(offset))
        })
    }
}
