//! The instruction decoder.

use super::opcodes::*;
use super::{Bci, Condition, Instruction, InvokeKind, Operator, Shuffle, Switch};
use crate::Kind::{self, Byte, Char, Double, Float, Int, Long, Reference, Short};
use crate::reader::{Reader, Truncated};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("Instruction runs past the end of the code")]
    Truncated,
    #[error("Bad instruction")]
    BadOpcode,
    #[error("Illegal target of jump or branch")]
    BadTarget,
    #[error("{0}")]
    BadOperand(&'static str),
}

impl From<Truncated> for DecodeError {
    fn from(_: Truncated) -> Self {
        DecodeError::Truncated
    }
}

/// The order in which each family of opcodes runs through the kinds.
const KINDS: [Kind; 8] = [Int, Long, Float, Double, Reference, Byte, Char, Short];

impl<'a> Instruction<'a> {
    /// The instruction at `bci`, and its length. Its targets are known to lie inside `code`.
    #[inline]
    pub fn decode(code: &'a [u8], bci: Bci) -> Result<(Instruction<'a>, u32), DecodeError> {
        let start = code.get(bci as usize..).ok_or(Truncated)?;
        let mut decoder = Decoder { input: Reader::new(start), bci, code_length: code.len() };
        let instruction = decoder.instruction()?;
        Ok((instruction, (start.len() - decoder.input.rest().len()) as u32))
    }
}

/// A method's instructions in order, each with its index. It ends after the first error.
#[derive(Clone)]
pub struct Instructions<'a> {
    code: &'a [u8],
    bci: Bci,
}

impl<'a> Instructions<'a> {
    pub fn new(code: &'a [u8]) -> Self {
        Instructions { code, bci: 0 }
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = (Bci, Result<Instruction<'a>, DecodeError>);

    fn next(&mut self) -> Option<Self::Item> {
        let (bci, end) = (self.bci, self.code.len() as Bci);
        if bci >= end {
            return None;
        }
        let decoded = Instruction::decode(self.code, bci);
        self.bci = decoded.map_or(end, |(_, length)| bci + length);
        Some((bci, decoded.map(|(instruction, _)| instruction)))
    }
}

struct Decoder<'a> {
    input: Reader<'a>,
    bci: Bci,
    code_length: usize,
}

impl<'a> Decoder<'a> {
    fn instruction(&mut self) -> Result<Instruction<'a>, DecodeError> {
        use Instruction as I;
        let opcode = self.input.u8()?;
        let past = |first: u8| usize::from(opcode - first);
        let condition = |first: u8| {
            use Condition::*;
            [Eq, Ne, Lt, Ge, Gt, Le][past(first)]
        };
        Ok(match opcode {
            NOP => I::Nop,
            ACONST_NULL => I::ConstNull,
            ICONST_M1..=ICONST_5 => I::ConstInt(past(ICONST_M1) as i32 - 1),
            LCONST_0..=LCONST_1 => I::ConstLong(past(LCONST_0) as i64),
            FCONST_0..=FCONST_2 => I::ConstFloat(past(FCONST_0) as f32),
            DCONST_0..=DCONST_1 => I::ConstDouble(past(DCONST_0) as f64),
            BIPUSH => I::ConstInt((self.input.u8()? as i8).into()),
            SIPUSH => I::ConstInt((self.input.u16()? as i16).into()),
            LDC => I::Ldc(self.input.u8()?.into()),
            LDC_W => I::Ldc(self.input.u16()?),
            LDC2_W => I::Ldc2(self.input.u16()?),
            ILOAD..=ALOAD => I::Load(KINDS[past(ILOAD)], self.input.u8()?.into()),
            ILOAD_0..=ALOAD_3 => I::Load(KINDS[past(ILOAD_0) / 4], past(ILOAD_0) as u16 % 4),
            IALOAD..=SALOAD => I::ArrayLoad(KINDS[past(IALOAD)]),
            ISTORE..=ASTORE => I::Store(KINDS[past(ISTORE)], self.input.u8()?.into()),
            ISTORE_0..=ASTORE_3 => I::Store(KINDS[past(ISTORE_0) / 4], past(ISTORE_0) as u16 % 4),
            IASTORE..=SASTORE => I::ArrayStore(KINDS[past(IASTORE)]),
            POP..=SWAP => {
                use Shuffle::*;
                I::Shuffle([Pop, Pop2, Dup, DupX1, DupX2, Dup2, Dup2X1, Dup2X2, Swap][past(POP)])
            }
            IADD..=DREM => {
                use Operator::*;
                I::Binary(KINDS[past(IADD) % 4], [Add, Sub, Mul, Div, Rem][past(IADD) / 4])
            }
            INEG..=DNEG => I::Negate(KINDS[past(INEG)]),
            ISHL..=LXOR => {
                use Operator::*;
                I::Binary(KINDS[past(ISHL) % 2], [Shl, Shr, Ushr, And, Or, Xor][past(ISHL) / 2])
            }
            IINC => I::Increment { local: self.input.u8()?.into(), delta: (self.input.u8()? as i8).into() },
            I2L..=D2F => {
                // Each of the four kinds converts to the three others.
                let (from, other) = (past(I2L) / 3, past(I2L) % 3);
                I::Convert { from: KINDS[from], to: KINDS[other + usize::from(other >= from)] }
            }
            I2B..=I2S => I::Convert { from: Int, to: [Byte, Char, Short][past(I2B)] },
            LCMP => I::Compare { kind: Long, unordered: 0 },
            FCMPL..=DCMPG => I::Compare { kind: [Float, Double][past(FCMPL) / 2], unordered: [-1, 1][past(FCMPL) % 2] },
            IFEQ..=IFLE => I::If { kind: Int, condition: condition(IFEQ), target: self.near_target()? },
            IFNULL..=IFNONNULL => I::If { kind: Reference, condition: condition(IFNULL), target: self.near_target()? },
            IF_ICMPEQ..=IF_ICMPLE => {
                I::IfCompare { kind: Int, condition: condition(IF_ICMPEQ), target: self.near_target()? }
            }
            IF_ACMPEQ..=IF_ACMPNE => {
                I::IfCompare { kind: Reference, condition: condition(IF_ACMPEQ), target: self.near_target()? }
            }
            GOTO => I::Goto(self.near_target()?),
            GOTO_W => I::Goto(self.far_target()?),
            JSR => I::Jsr(self.near_target()?),
            JSR_W => I::Jsr(self.far_target()?),
            RET => I::Ret(self.input.u8()?.into()),
            TABLESWITCH | LOOKUPSWITCH => I::Switch(self.switch(opcode)?),
            IRETURN..=ARETURN => I::Return(KINDS[past(IRETURN)]),
            RETURN => I::Return(Kind::Void),
            GETSTATIC => I::GetStatic(self.input.u16()?),
            PUTSTATIC => I::PutStatic(self.input.u16()?),
            GETFIELD => I::GetField(self.input.u16()?),
            PUTFIELD => I::PutField(self.input.u16()?),
            INVOKEVIRTUAL => I::Invoke(InvokeKind::Virtual, self.input.u16()?),
            INVOKESPECIAL => I::Invoke(InvokeKind::Special, self.input.u16()?),
            INVOKESTATIC => I::Invoke(InvokeKind::Static, self.input.u16()?),
            INVOKEINTERFACE => match (self.input.u16()?, self.input.array()?) {
                (index, [_count, 0]) => I::Invoke(InvokeKind::Interface, index),
                _ => return Err(DecodeError::BadOperand("Fourth operand byte of invokeinterface must be zero")),
            },
            INVOKEDYNAMIC => match (self.input.u16()?, self.input.u16()?) {
                (index, 0) => I::InvokeDynamic(index),
                _ => {
                    return Err(DecodeError::BadOperand(
                        "Third and fourth operand bytes of invokedynamic must be zero",
                    ));
                }
            },
            NEW => I::New(self.input.u16()?),
            NEWARRAY => I::NewArray(
                Kind::from_array_type(self.input.u8()?)
                    .ok_or(DecodeError::BadOperand("Illegal primitive array type"))?,
            ),
            ANEWARRAY => I::NewReferenceArray(self.input.u16()?),
            MULTIANEWARRAY => I::NewMultiArray { class: self.input.u16()?, dimensions: self.input.u8()? },
            ARRAYLENGTH => I::ArrayLength,
            ATHROW => I::Throw,
            CHECKCAST => I::CheckCast(self.input.u16()?),
            INSTANCEOF => I::InstanceOf(self.input.u16()?),
            MONITORENTER => I::MonitorEnter,
            MONITOREXIT => I::MonitorExit,
            WIDE => self.wide()?,
            _ => return Err(DecodeError::BadOpcode),
        })
    }

    fn wide(&mut self) -> Result<Instruction<'a>, DecodeError> {
        let (opcode, local) = (self.input.u8()?, self.input.u16()?);
        Ok(match opcode {
            ILOAD..=ALOAD => Instruction::Load(KINDS[usize::from(opcode - ILOAD)], local),
            ISTORE..=ASTORE => Instruction::Store(KINDS[usize::from(opcode - ISTORE)], local),
            IINC => Instruction::Increment { local, delta: self.input.u16()? as i16 },
            RET => Instruction::Ret(local),
            _ => return Err(DecodeError::BadOperand("Bad wide instruction")),
        })
    }

    fn switch(&mut self, opcode: u8) -> Result<Switch<'a>, DecodeError> {
        self.input.bytes(3 - self.bci as usize % 4)?;
        let default = self.far_target()?;
        let (low, words) = if opcode == TABLESWITCH {
            let (low, high) = (self.input.i32()?, self.input.i32()?);
            if low > high {
                return Err(DecodeError::BadOperand("low must be less than or equal to high in tableswitch"));
            }
            (Some(low), high.abs_diff(low) as usize + 1)
        } else {
            (None, self.input.u32()? as usize * 2)
        };
        let switch = Switch { bci: self.bci, default, low, words: self.input.bytes(words * 4)?.as_chunks().0 };
        if switch.cases().any(|(_, target)| target as usize >= self.code_length) {
            return Err(DecodeError::BadTarget);
        }
        Ok(switch)
    }

    fn near_target(&mut self) -> Result<Bci, DecodeError> {
        let offset = self.input.u16()? as i16;
        self.target(offset.into())
    }

    fn far_target(&mut self) -> Result<Bci, DecodeError> {
        let offset = self.input.i32()?;
        self.target(offset)
    }

    fn target(&self, offset: i32) -> Result<Bci, DecodeError> {
        let target = self.bci.checked_add_signed(offset);
        target.filter(|&target| (target as usize) < self.code_length).ok_or(DecodeError::BadTarget)
    }
}
