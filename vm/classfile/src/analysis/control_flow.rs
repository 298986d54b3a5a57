//! Basic blocks.

use std::ops::{Index, Range};

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::{Budget, CodeError};
use crate::{Bci, Code, DecodeError, ExceptionHandler, Instruction};

/// Blocks are numbered from 0 in the order of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);

impl BlockId {
    pub const ENTRY: BlockId = BlockId(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Instructions that run in sequence, all covered by the same exception handlers.
#[derive(Debug)]
pub struct Block {
    pub start: Bci,
    /// Exclusive.
    pub end: Bci,
    /// Where control goes without an exception, in ascending order. Empty after `ret`.
    pub successors: SmallVec<[BlockId; 2]>,
    pub(super) instructions: Range<usize>,
}

/// A method's decoded instructions, cut into blocks. Unreachable blocks are included.
pub struct ControlFlow<'a> {
    code: &'a Code,
    instructions: Vec<(Bci, Instruction<'a>)>,
    blocks: Vec<Block>,
    return_points: Vec<BlockId>,
    has_subroutines: bool,
}

impl<'a> ControlFlow<'a> {
    /// Checks that all instructions decode, and that every target and handler range falls between instructions.
    pub fn new(code: &'a Code) -> Result<Self, CodeError> {
        let decoded = code.instructions().map(|(bci, decoded)| match decoded {
            Ok(instruction) => Ok((bci, instruction)),
            Err(error) => Err(CodeError::new(bci, error)),
        });
        let instructions = decoded.collect::<Result<Vec<_>, _>>()?;
        let starts = block_starts(code, &instructions)?;

        let mut blocks: Vec<Block> = Vec::with_capacity(starts.count_ones(..));
        let mut budget = Budget::new(code);
        let mut first = 0;
        for run in instructions.chunk_by(|_, &(bci, _)| !starts.contains(bci as usize)) {
            let next = first + run.len();
            let end = instructions.get(next).map_or(code.bytecode().len() as Bci, |&(bci, _)| bci);
            let block = Block { start: run[0].0, end, successors: SmallVec::new(), instructions: first..next };
            budget.spend_on(&block)?;
            blocks.push(block);
            first = next;
        }
        let mut flow = ControlFlow { code, instructions, blocks, return_points: Vec::new(), has_subroutines: false };
        flow.connect();
        Ok(flow)
    }

    fn connect(&mut self) {
        for id in self.block_ids() {
            let (_, last) = self.last_instruction(id);
            let next = self.block_starting_at(self[id].end);
            let mut successors: SmallVec<_> = last.targets().map(|target| self.block_at(target)).collect();
            successors.extend(next.filter(|_| last.falls_through()));
            successors.sort_unstable();
            successors.dedup();
            self.blocks[id.index()].successors = successors;
            self.return_points.extend(next.filter(|_| matches!(last, Instruction::Jsr(_))));
            self.has_subroutines |= matches!(last, Instruction::Jsr(_) | Instruction::Ret(_));
        }
    }

    pub fn code(&self) -> &'a Code {
        self.code
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// The block that holds `bci`.
    pub fn block_at(&self, bci: Bci) -> BlockId {
        BlockId(self.blocks.partition_point(|block| block.start <= bci) as u32 - 1)
    }

    pub fn block_starting_at(&self, bci: Bci) -> Option<BlockId> {
        Some(self.block_at(bci)).filter(|&id| self[id].start == bci)
    }

    pub fn instructions(&self, block: BlockId) -> &[(Bci, Instruction<'a>)] {
        &self.instructions[self[block].instructions.clone()]
    }

    pub fn last_instruction(&self, block: BlockId) -> (Bci, Instruction<'a>) {
        self.instructions[self[block].instructions.end - 1]
    }

    /// `None` unless an instruction starts there.
    pub fn instruction_at(&self, bci: Bci) -> Option<Instruction<'a>> {
        let index = self.instructions.binary_search_by_key(&bci, |&(bci, _)| bci).ok()?;
        Some(self.instructions[index].1)
    }

    /// The handlers that cover a block, in the order in which they are tried.
    pub fn handlers(&self, block: BlockId) -> impl Iterator<Item = ExceptionHandler> + Clone {
        let start = self[block].start;
        self.code.exception_table().filter(move |handler| handler.covers(start))
    }

    /// Whether the method has a `jsr` or a `ret`.
    pub fn has_subroutines(&self) -> bool {
        self.has_subroutines
    }

    /// What the `jsr` at this index pushes: the index of the next instruction.
    pub fn return_address(&self, jsr: Bci) -> Bci {
        self[self.block_at(jsr)].end
    }

    /// The blocks that follow a `jsr`, which are all the places that a `ret` can lead to.
    pub fn return_points(&self) -> &[BlockId] {
        &self.return_points
    }
}

impl Index<BlockId> for ControlFlow<'_> {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }
}

fn block_starts(code: &Code, instructions: &[(Bci, Instruction<'_>)]) -> Result<FixedBitSet, CodeError> {
    let length = code.bytecode().len();
    let mut boundaries = FixedBitSet::with_capacity(length);
    boundaries.extend(instructions.iter().map(|&(bci, _)| bci as usize));
    let mut starts = FixedBitSet::with_capacity(length);
    let mut start_at = |bci: Bci| {
        let is_boundary = boundaries.contains(bci as usize);
        if is_boundary {
            starts.insert(bci as usize);
        }
        is_boundary
    };

    let mut follows_jump = true;
    for &(bci, instruction) in instructions {
        if follows_jump {
            start_at(bci);
        }
        follows_jump = !instruction.falls_through() || instruction.targets().next().is_some();
        if !instruction.targets().all(&mut start_at) {
            return Err(CodeError::new(bci, DecodeError::BadTarget));
        }
    }
    for entry in code.exception_table() {
        if !(start_at(entry.start) && start_at(entry.handler) && (entry.end as usize == length || start_at(entry.end)))
        {
            return Err(CodeError::new(entry.start, "Illegal exception table range"));
        }
    }
    Ok(starts)
}
