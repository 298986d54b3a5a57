//! Reads `StackMapTable` (JVMS 4.7.4).

use super::transfer::Transfer;
use super::types::{Frame, Type};
use super::{Failure, Hierarchy, Outcome};
use crate::reader::{Reader, Truncated};
use crate::{Bci, Instruction};

/// The frames that a method declares, in order. A frame's locals stop short of `max_locals`: the rest are `Top`.
pub(super) struct StackMap(Vec<(Bci, Frame)>);

/// Frames share nothing, so a short table could otherwise ask for gigabytes.
const MAX_SLOTS: usize = 1 << 25;

impl<E> From<Truncated> for Failure<E> {
    fn from(_: Truncated) -> Self {
        Failure::StackMap("access beyond the end of attribute")
    }
}

impl StackMap {
    pub(super) fn read<H: Hierarchy>(method: &Transfer<'_, '_, H>) -> Outcome<StackMap, H> {
        let code = method.flow.code();
        let Some(table) = code.stack_map_table() else { return Ok(StackMap(Vec::new())) };
        let mut reader = FrameReader { input: Reader::new(table), locals: method.arguments(), method };
        let (mut frames, mut next_bci, mut slots) = (Vec::new(), 0, 0);
        for _ in 0..reader.input.u16()? {
            let (delta, stack) = reader.frame()?;
            let (bci, locals) = (next_bci + Bci::from(delta), reader.locals.clone());
            method.require(method.flow.instruction_at(bci).is_some(), "StackMapTable error: bad offset")?;
            slots += locals.len() + stack.len();
            if locals.len() > code.max_locals().into() || stack.len() > code.max_stack().into() || slots > MAX_SLOTS {
                return Err(Failure::StackMap("bad type array size"));
            }
            let this_uninitialized = locals.iter().chain(&stack).any(|&slot| slot == Type::UninitializedThis);
            frames.push((bci, Frame { locals, stack, this_uninitialized }));
            next_bci = bci + 1;
        }
        if !reader.input.rest().is_empty() {
            return Err(Failure::StackMap("wrong attribute size"));
        }
        Ok(StackMap(frames))
    }

    pub(super) fn at(&self, bci: Bci) -> Option<&Frame> {
        self.0.binary_search_by_key(&bci, |&(bci, _)| bci).ok().map(|index| &self.0[index].1)
    }
}

struct FrameReader<'r, 'a, 'c, H: Hierarchy> {
    input: Reader<'r>,
    /// Those of the frame that was read last.
    locals: Vec<Type>,
    method: &'r Transfer<'a, 'c, H>,
}

impl<H: Hierarchy> FrameReader<'_, '_, '_, H> {
    /// Updates the locals, and returns the frame's offset delta and its stack.
    fn frame(&mut self) -> Outcome<(u16, Vec<Type>), H> {
        const SAME_EXTENDED: u16 = 251;
        let tag = u16::from(self.input.u8()?);
        let delta = match tag {
            0..128 => tag % 64,
            128..247 => return Err(Failure::StackMap("reserved frame type")),
            _ => self.input.u16()?,
        };
        let stack_items = match tag {
            0..64 | SAME_EXTENDED => 0,
            64..=247 => 1,
            248..SAME_EXTENDED => {
                for _ in tag..SAME_EXTENDED {
                    self.locals.pop_if(|last| *last == Type::SecondHalf);
                    self.locals.pop().ok_or(Failure::StackMap("bad chop"))?;
                }
                0
            }
            252..255 => {
                let appended = self.types(tag - SAME_EXTENDED)?;
                self.locals.extend(appended);
                0
            }
            _ => {
                let count = self.input.u16()?;
                self.locals = self.types(count)?;
                self.input.u16()?
            }
        };
        Ok((delta, self.types(stack_items)?))
    }

    fn types(&mut self, count: u16) -> Outcome<Vec<Type>, H> {
        let mut slots = Vec::new();
        for _ in 0..count {
            slots.extend(self.item()?.slots());
        }
        Ok(slots)
    }

    fn item(&mut self) -> Outcome<Type, H> {
        Ok(match self.input.u8()? {
            0 => Type::Top,
            1 => Type::Int,
            2 => Type::Float,
            3 => Type::Double,
            4 => Type::Long,
            5 => Type::Null,
            6 => Type::UninitializedThis,
            7 => Type::Named(
                self.method.types.class_name(self.input.u16()?).ok_or(Failure::StackMap("bad class index"))?,
            ),
            8 => {
                let bci = self.input.u16()?.into();
                let Some(Instruction::New(_)) = self.method.flow.instruction_at(bci) else {
                    return Err(Failure::StackMap("bad offset for Uninitialized"));
                };
                Type::Uninitialized(bci)
            }
            _ => return Err(Failure::StackMap("bad verification type")),
        })
    }
}
