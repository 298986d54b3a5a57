//! The order in which a method's blocks are parsed, and its loops.
//!
//! A block of the bytecode may be planned more than once. A subroutine is copied for each `jsr`. And when parsing starts
//! inside nested loops, the rest of each outer loop's current trip is a copy, so that every loop has one entry.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weft_classfile::{Bci, BlockId, ControlFlow, Instruction, Kind, Liveness};
use weft_runtime::class::unloading;

use crate::Refusal;
use crate::graph::loop_body;
use crate::world::MethodId;

const MOST_BYTES: usize = 16 << 10;
const MOST_BLOCKS: usize = 4000;
/// Instructions times locals, which is the size of the liveness table.
const MOST_LIVENESS_BITS: usize = 1 << 23;

/// The plans of the methods that were inlined lately. Most are small, and are inlined again and again.
#[derive(Default)]
pub struct Plans {
    by_method: FxHashMap<MethodId, Option<Arc<Plan>>>,
    bytecode_bytes: usize,
    /// Once this is out of date, a new method may have the address of an old one.
    unloaded_count: u64,
}

impl Plans {
    /// A plan takes some tens of bytes for each byte of bytecode.
    const MOST_BYTECODE_BYTES: usize = 96 << 10;

    pub fn of(&mut self, method: MethodId) -> Option<Arc<Plan>> {
        let unloaded_count = unloading::unloaded_count();
        if self.bytecode_bytes > Self::MOST_BYTECODE_BYTES || self.unloaded_count != unloaded_count {
            *self = Self { unloaded_count, ..Self::default() };
        }
        let make = || {
            self.bytecode_bytes += method.code().bytecode().len();
            Plan::new(method, 0).ok().map(Arc::new)
        };
        self.by_method.entry(method).or_insert_with(make).clone()
    }
}

pub struct Plan {
    /// In reverse post-order.
    pub blocks: Vec<PlannedBlock>,
    flow: ControlFlow<'static>,
    /// For each index, a bit for each local: whether it is live before the instruction there.
    live: FixedBitSet,
    locals: usize,
}

pub struct PlannedBlock {
    pub start: Bci,
    pub end: Bci,
    /// For a loop's header: the locals that the loop writes.
    pub assigned_in_loop: Option<FixedBitSet>,
    /// And the branches that can leave it, each with whether it does so when taken.
    pub loop_exits: Vec<(Bci, bool)>,
    /// Handlers included, sorted by where they start.
    successors: Vec<(Bci, usize)>,
    loop_depth: u32,
}

/// Tells the copies of a block apart.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Copy {
    block: BlockId,
    /// The lowest index that has been jumped to. A jump below it starts a fresh copy of the method.
    floor: Bci,
    /// Where the subroutines in progress return to.
    returns: SmallVec<[Bci; 2]>,
}

impl Copy {
    fn successors(&self, flow: &ControlFlow) -> Result<Vec<Copy>, Refusal> {
        let mut returns = self.returns.clone();
        let normal = match flow.last_instruction(self.block).1 {
            Instruction::Jsr(target) => {
                returns.push(flow[self.block].end);
                vec![flow.block_at(target)]
            }
            Instruction::Ret(_) => vec![flow.block_at(returns.pop().ok_or(Refusal::Unstructured)?)],
            _ => flow[self.block].successors.to_vec(),
        };
        let copy = |block: BlockId, returns: &SmallVec<_>| Copy {
            block,
            floor: self.floor.min(flow[block].start),
            returns: returns.clone(),
        };
        let handlers = flow.handlers(self.block).map(|entry| copy(flow.block_at(entry.handler), &self.returns));
        Ok(normal.into_iter().map(|block| copy(block, &returns)).chain(handlers).collect())
    }
}

impl Plan {
    pub fn new(method: MethodId, entry: Bci) -> Result<Self, Refusal> {
        let code = method.code();
        let length = code.bytecode().len();
        if length > MOST_BYTES || length * usize::from(code.max_locals()) > MOST_LIVENESS_BITS {
            return Err(Refusal::TooLarge);
        }
        let flow = ControlFlow::new(code).map_err(|_| Refusal::Unstructured)?;
        let liveness = Liveness::new(&flow).map_err(|_| Refusal::Unstructured)?;
        let locals = usize::from(code.max_locals());
        let mut live = FixedBitSet::with_capacity((length + 1) * locals);
        for block in flow.block_ids() {
            liveness.walk_back(&flow, block, |bci, set| {
                set.ones().for_each(|local| live.insert(bci as usize * locals + local))
            });
        }
        let first = flow.block_starting_at(entry).ok_or(Refusal::Unstructured)?;
        let blocks = order(&flow, Copy { block: first, floor: entry, returns: SmallVec::new() })?;
        let mut plan = Self { blocks, flow, live, locals };
        plan.find_loops()?;
        Ok(plan)
    }

    fn find_loops(&mut self) -> Result<(), Refusal> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            block.successors.iter().for_each(|&(_, successor)| predecessors[successor].push(index));
        }
        for header in
            (0..self.blocks.len()).filter(|&block| predecessors[block].last().is_some_and(|&last| last >= block))
        {
            let mut assigned = FixedBitSet::with_capacity(self.flow.code().max_locals().into());
            let body = loop_body(header, |block| predecessors[block].iter().copied()).ok_or(Refusal::Unstructured)?;
            self.blocks[header].loop_exits = body.iter().filter_map(|&block| self.exit_from(block, &body)).collect();
            for block in body {
                self.blocks[block].loop_depth += 1;
                let instructions = self.flow.instructions(self.flow.block_at(self.blocks[block].start)).iter();
                let writes =
                    instructions.filter(|(_, it)| matches!(it, Instruction::Store(..) | Instruction::Increment { .. }));
                assigned.extend(writes.filter_map(|(_, instruction)| instruction.locals()).flatten());
            }
            self.blocks[header].assigned_in_loop = Some(assigned);
        }
        Ok(())
    }

    fn exit_from(&self, block: usize, body: &[usize]) -> Option<(Bci, bool)> {
        let PlannedBlock { start, end, .. } = self.blocks[block];
        let (bci, Instruction::If { target, .. } | Instruction::IfCompare { target, .. }) =
            self.flow.last_instruction(self.flow.block_at(start))
        else {
            return None;
        };
        let leaves = |to: Bci| self.target(block, to).is_some_and(|next| body.binary_search(&next).is_err());
        (leaves(target) || leaves(end)).then(|| (bci, leaves(target)))
    }

    pub fn is_live(&self, bci: Bci, local: u16) -> bool {
        self.live.contains(bci as usize * self.locals + usize::from(local))
    }

    /// The planned block that an edge from `source` to `bci` leads to.
    pub fn target(&self, source: usize, bci: Bci) -> Option<usize> {
        let successors = &self.blocks[source].successors;
        Some(successors[successors.binary_search_by_key(&bci, |edge| edge.0).ok()?].1)
    }

    pub fn leaves_loop(&self, source: usize, bci: Bci) -> bool {
        self.target(source, bci).is_some_and(|target| self.blocks[target].loop_depth < self.blocks[source].loop_depth)
    }

    /// The kind as which a local is next read after the block that starts at `bci` is entered, if it is read at all.
    pub fn kind_read_from(&self, bci: Bci, local: u16) -> Option<Kind> {
        let (flow, mut pending, mut seen) = (&self.flow, vec![self.flow.block_at(bci)], FixedBitSet::new());
        while let Some(block) = pending.pop() {
            if seen.contains(block.index()) || !self.is_live(flow[block].start, local) {
                continue;
            }
            seen.grow_and_insert(block.index());
            pending.extend(flow.handlers(block).map(|entry| flow.block_at(entry.handler)));
            let touches =
                |instruction: &&Instruction| instruction.locals().is_some_and(|slots| slots.contains(&local.into()));
            match flow.instructions(block).iter().map(|(_, instruction)| instruction).find(touches) {
                Some(&Instruction::Load(kind, first)) => return (first == local).then_some(kind),
                Some(Instruction::Store(..)) => {}
                Some(_) => return Some(Kind::Int),
                None if matches!(flow.last_instruction(block).1, Instruction::Ret(_)) => {
                    pending.extend(flow.return_points())
                }
                None => pending.extend(&flow[block].successors),
            }
        }
        None
    }
}

fn order(flow: &ControlFlow, entry: Copy) -> Result<Vec<PlannedBlock>, Refusal> {
    let mut edges: FxHashMap<Copy, Vec<Copy>> = FxHashMap::from_iter([(entry.clone(), entry.successors(flow)?)]);
    let (mut finished, mut open) = (Vec::new(), vec![(entry, 0)]);
    while let Some((copy, visited)) = open.pop() {
        // Later successors are visited first, which keeps the order close to that of the bytecode.
        let Some(next) = edges[&copy].iter().rev().nth(visited).cloned() else {
            finished.push(copy);
            continue;
        };
        open.push((copy, visited + 1));
        if !edges.contains_key(&next) {
            if edges.len() == MOST_BLOCKS {
                return Err(Refusal::TooLarge);
            }
            edges.insert(next.clone(), next.successors(flow)?);
            open.push((next, 0));
        }
    }
    finished.reverse();
    let numbers: FxHashMap<&Copy, usize> = finished.iter().zip(0..).collect();
    let blocks = finished.iter().map(|copy| {
        let mut successors: Vec<_> = edges[copy].iter().map(|next| (flow[next.block].start, numbers[next])).collect();
        successors.sort_unstable();
        PlannedBlock {
            start: flow[copy.block].start,
            end: flow[copy.block].end,
            assigned_in_loop: None,
            loop_exits: Vec::new(),
            successors,
            loop_depth: 0,
        }
    });
    Ok(blocks.collect())
}
