//! The graph: a method, with all that is inlined into it, in SSA form.
//!
//! Blocks are numbered in reverse post-order and all loops are reducible, so a walk in block order meets every
//! definition before its uses, except for a loop phi's. A block with several predecessors is only reached by `Goto`.
//! Constants belong to no block. A guard does not end its block: it leaves the graph.

mod facts;
mod loops;
mod op;
mod print;
mod state;

use std::ops::{Index, IndexMut};

use cranelift_codegen::entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
use weft_classfile::Kind;

pub use facts::Facts;
pub use loops::{Loop, find_loops, loop_body};
pub use op::{Access, Atomic, Binary, Constancy, Layout, Leaf, OnNull, Op, Order, Place, Test, Unary};
pub use state::{FrameShape, Position, Reason, State, Trap};

/// A node, and the value that it computes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "b");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StateId(u32);
entity_impl!(StateId, "s");

pub type Inputs = SmallVec<[Value; 4]>;

/// Below this frequency, code is laid out of line and is not worth inlining into.
pub const COLD: f32 = 0.01;

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    /// `Int`, `Long`, `Float`, `Double`, `Reference` or `Void`.
    pub kind: Kind,
    pub inputs: Inputs,
    /// Where the interpreter takes over if this node fails.
    pub state: Option<StateId>,
    pub block: BlockId,
    /// What is true of the value wherever it is used.
    pub facts: Facts,
}

pub struct Block {
    pub phis: Vec<Value>,
    /// Ends with a terminator.
    pub nodes: Vec<Value>,
    /// In the order of the phis' inputs. A loop header's first is the only one outside the loop.
    pub predecessors: SmallVec<[BlockId; 2]>,
    pub successors: SmallVec<[BlockId; 2]>,
    /// An estimate of its executions for each entry to the method.
    pub frequency: f32,
    dominator: BlockId,
    /// A farther dominator, chosen so that any dominator is a logarithmic number of steps away.
    shortcut: BlockId,
    depth: u32,
}

impl Block {
    pub fn terminator(&self) -> Value {
        self.nodes[self.nodes.len() - 1]
    }

    pub fn is_cold(&self) -> bool {
        self.frequency < COLD
    }
}

#[derive(Default)]
pub struct Graph {
    pub nodes: PrimaryMap<Value, Node>,
    pub blocks: PrimaryMap<BlockId, Block>,
    pub states: PrimaryMap<StateId, State>,
}

impl Graph {
    pub const ENTRY: BlockId = BlockId(0);

    /// Adds a block with all of its forward predecessors.
    pub fn add_block(&mut self, predecessors: &[BlockId], frequency: f32) -> BlockId {
        let id = self.blocks.next_key();
        let (dominator, shortcut, depth) = match predecessors.iter().copied().reduce(|a, b| self.common_dominator(a, b))
        {
            None => (id, id, 0),
            Some(parent) => {
                let (near, far) = (self[parent].shortcut, self[self[parent].shortcut].shortcut);
                let even = self[parent].depth - self[near].depth == self[near].depth - self[far].depth;
                (parent, if even { far } else { parent }, self[parent].depth + 1)
            }
        };
        predecessors.iter().for_each(|&predecessor| self.blocks[predecessor].successors.push(id));
        let (phis, nodes, successors) = Default::default();
        let predecessors = predecessors.into();
        self.blocks.push(Block { phis, nodes, predecessors, successors, frequency, dominator, shortcut, depth })
    }

    pub fn dominates(&self, above: BlockId, mut below: BlockId) -> bool {
        while below > above {
            let block = &self[below];
            below = if block.shortcut >= above { block.shortcut } else { block.dominator };
        }
        below == above
    }

    fn common_dominator(&self, mut a: BlockId, b: BlockId) -> BlockId {
        while !self.dominates(a, b) {
            a = if self.dominates(self[a].shortcut, b) { self[a].dominator } else { self[a].shortcut };
        }
        a
    }

    /// The bits of a primitive constant, or zero for null.
    pub fn bits(&self, value: Value) -> Option<i64> {
        if let Op::Constant(bits) = self[value].op { Some(bits) } else { None }
    }

    /// Visits the values that a state needs, looking through objects that were never allocated.
    pub fn for_each_in_state(&self, state: StateId, mut visit: impl FnMut(Value)) {
        let mut objects = Inputs::new();
        let mut pending: &[Value] = &self.states[state].values;
        for next in 0.. {
            for &value in pending {
                if !matches!(self[value].op, Op::Virtual(_)) {
                    visit(value);
                } else if !objects.contains(&value) {
                    objects.push(value);
                }
            }
            let Some(&object) = objects.get(next) else { break };
            pending = &self[object].inputs;
        }
    }

    /// Visits a node's inputs and the values of its state.
    pub fn for_each_use(&self, value: Value, mut visit: impl FnMut(Value)) {
        self[value].inputs.iter().copied().for_each(&mut visit);
        if let Some(state) = self[value].state {
            self.for_each_in_state(state, visit);
        }
    }

    /// The inputs that the phis of `target` take from `source`.
    pub fn phi_inputs(&self, source: BlockId, target: BlockId) -> impl Iterator<Item = (Value, Value)> {
        let edge = self[target].predecessors.iter().position(|&block| block == source).expect("an edge of the graph");
        self[target].phis.iter().map(move |&phi| (phi, self[phi].inputs[edge]))
    }
}

impl Index<Value> for Graph {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

impl IndexMut<Value> for Graph {
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value]
    }
}

impl Index<BlockId> for Graph {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dominance_matches_its_definition_on_random_graphs() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20 {
            let mut graph = Graph::default();
            graph.add_block(&[], 1.0);
            // Bit `a` of `dominators[b]` is set if every path to `b` passes `a`.
            let mut dominators = vec![1u128];
            for id in 1..128u32 {
                let earlier = (0..random.u32(1..3)).map(|_| BlockId(random.u32(id.saturating_sub(3)..id)));
                let predecessors: Vec<BlockId> = earlier.collect();
                graph.add_block(&predecessors, 1.0);
                dominators
                    .push(predecessors.iter().fold(!0, |all, block| all & dominators[block.0 as usize]) | 1 << id);
            }
            for (above, below) in (0..128).flat_map(|a| (0..128).map(move |b| (a, b))) {
                assert_eq!(
                    graph.dominates(BlockId(above), BlockId(below)),
                    dominators[below as usize] >> above & 1 == 1
                );
            }
        }
    }
}
