//! Which locals may still be read.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;

use super::{BlockId, CodeError, ControlFlow};
use crate::{Bci, Instruction};

/// A set of local slots.
pub type LocalSet = FixedBitSet;

/// A local is live if some path, through a handler or not, reads it before it writes it. Both slots of a `long`
/// or `double` count. A `ret` is taken to lead to every return point.
pub struct Liveness {
    live_in: Vec<LocalSet>,
    /// What is live at any return point.
    after_ret: LocalSet,
}

impl Liveness {
    /// Checks that every local that the code names exists.
    pub fn new(flow: &ControlFlow<'_>) -> Result<Liveness, CodeError> {
        let locals = usize::from(flow.code().max_locals());
        for &(bci, instruction) in flow.block_ids().flat_map(|block| flow.instructions(block)) {
            if instruction.locals().is_some_and(|slots| slots.end > locals) {
                return Err(CodeError::new(bci, "Illegal local variable number"));
            }
        }

        let mut predecessors = vec![Vec::new(); flow.block_ids().len()];
        let mut rets = Vec::new();
        for block in flow.block_ids() {
            flow[block].successors.iter().for_each(|successor| predecessors[successor.index()].push(block));
            rets.extend(matches!(flow.last_instruction(block).1, Instruction::Ret(_)).then_some(block));
        }

        let none = LocalSet::with_capacity(locals);
        let mut liveness = Liveness { live_in: vec![none.clone(); predecessors.len()], after_ret: none };
        let mut pending: BTreeSet<_> = flow.block_ids().collect();
        while let Some(block) = pending.pop_last() {
            let live = liveness.walk_back(flow, block, |_, _| {});
            if live == liveness.live_in[block.index()] {
                continue;
            }
            pending.extend(&predecessors[block.index()]);
            for entry in flow.code().exception_table().filter(|entry| entry.handler == flow[block].start) {
                let covered = flow.block_ids().skip(flow.block_at(entry.start).index());
                pending.extend(covered.take_while(|&covered| flow[covered].start < entry.end));
            }
            if flow.return_points().binary_search(&block).is_ok() && !live.is_subset(&liveness.after_ret) {
                liveness.after_ret.union_with(&live);
                pending.extend(&rets);
            }
            liveness.live_in[block.index()] = live;
        }
        Ok(liveness)
    }

    /// The locals that are live as a block starts.
    pub fn live_in(&self, block: BlockId) -> &LocalSet {
        &self.live_in[block.index()]
    }

    /// The locals that are live before each instruction of a block, in the order of the instructions.
    pub fn before_each(&self, flow: &ControlFlow<'_>, block: BlockId) -> Vec<LocalSet> {
        let mut sets = Vec::with_capacity(flow.instructions(block).len());
        self.walk_back(flow, block, |_, live| sets.push(live.clone()));
        sets.reverse();
        sets
    }

    /// Shows `visit` what is live before each instruction of a block, last first. Returns the block's live-in set.
    pub fn walk_back(&self, flow: &ControlFlow<'_>, block: BlockId, mut visit: impl FnMut(Bci, &LocalSet)) -> LocalSet {
        let mut in_handlers = LocalSet::with_capacity(self.after_ret.len());
        flow.handlers(block).for_each(|entry| in_handlers.union_with(self.live_in(flow.block_at(entry.handler))));
        let mut live = in_handlers.clone();
        flow[block].successors.iter().for_each(|&successor| live.union_with(self.live_in(successor)));
        if let (_, Instruction::Ret(_)) = flow.last_instruction(block) {
            live.union_with(&self.after_ret);
        }
        for &(bci, instruction) in flow.instructions(block).iter().rev() {
            let reads = !matches!(instruction, Instruction::Store(..));
            for slot in instruction.locals().unwrap_or_default() {
                live.set(slot, reads || in_handlers.contains(slot));
            }
            visit(bci, &live);
        }
        live
    }
}
