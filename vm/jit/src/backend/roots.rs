//! Where references are while the collector may move their objects.
//!
//! A reference that is live across a call is *resident*: it is stored to a slot of the frame once, where it is defined,
//! and loaded when it is next needed. Any other is only stored around a safepoint that is off the fast path, so a loop
//! without calls keeps its references in registers.

use cranelift_codegen::entity::SecondaryMap;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use weft_classfile::Kind;

use crate::graph::{BlockId, Graph, Op, Value};
use crate::optimize::Usage;

/// A word of the frame that holds references.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FrameSlot(pub u32);

#[derive(Default)]
pub struct Roots {
    /// The references that are live across each safepoint, and where they are during it.
    across: FxHashMap<Value, Vec<(Value, FrameSlot)>>,
    homes: SecondaryMap<Value, Option<FrameSlot>>,
    moves: SecondaryMap<Value, bool>,
    pub slot_count: u32,
}

impl Roots {
    pub fn find(graph: &Graph, usage: &Usage) -> Self {
        let liveness = Liveness::solve(graph, usage);
        let mut roots = Self::default();
        let mut residents = FixedBitSet::with_capacity(liveness.references.len());
        let mut safepoints = Vec::new();
        for block in graph.blocks.keys() {
            liveness.walk_back(block, |value, live| {
                if graph[value].op.is_safepoint() {
                    let mut live = live.clone();
                    graph[value]
                        .state
                        .iter()
                        .for_each(|&state| graph.for_each_in_state(state, liveness.adder(&mut live)));
                    if is_frequent_call(graph, value) {
                        residents.union_with(&live);
                    }
                    safepoints.push((value, live));
                }
            });
        }

        // What is live at a definition was defined before it, so one pass in order colours without conflict.
        for block in graph.blocks.keys() {
            let mut definitions = Vec::new();
            liveness.walk_back(block, |value, live| {
                if liveness.numbers[value].is_some_and(|number| residents[number]) {
                    definitions.push((value, live & &residents));
                }
            });
            for (value, neighbours) in definitions.into_iter().rev() {
                let slot = roots.free_slots(liveness.values(&neighbours)).next();
                roots.homes[value] = slot;
            }
        }

        for (safepoint, live) in safepoints {
            let mut free = roots.free_slots(liveness.values(&live));
            let places =
                liveness.values(&live).filter_map(|value| Some((value, roots.homes[value].or_else(|| free.next())?)));
            let places: Vec<_> = places.collect();
            for &(value, FrameSlot(slot)) in &places {
                roots.moves[value] = true;
                roots.slot_count = roots.slot_count.max(slot + 1);
            }
            roots.across.insert(safepoint, places);
        }
        roots
    }

    fn free_slots<I: Iterator<Item = Value>>(&self, live: I) -> impl Iterator<Item = FrameSlot> + use<I> {
        let taken: FixedBitSet = live.filter_map(|value| Some(self.homes[value]?.0 as usize)).collect();
        (0..).filter(move |&slot| !taken.contains(slot as usize)).map(FrameSlot)
    }

    pub fn across(&self, safepoint: Value) -> &[(Value, FrameSlot)] {
        &self.across[&safepoint]
    }

    /// The slot of a resident.
    pub fn home(&self, value: Value) -> Option<FrameSlot> {
        self.homes[value]
    }

    /// Whether the value is live across any safepoint.
    pub fn moves(&self, value: Value) -> bool {
        self.moves[value]
    }
}

/// Whether all that is live across this node is resident.
pub fn is_frequent_call(graph: &Graph, value: Value) -> bool {
    let block = &graph[graph[value].block];
    matches!(graph[value].op, Op::Call(_)) && (!block.is_cold() || graph[block.terminator()].op == Op::Catch)
}

struct Liveness<'a> {
    graph: &'a Graph,
    usage: &'a Usage,
    references: Vec<Value>,
    /// The inverse of `references`.
    numbers: SecondaryMap<Value, Option<usize>>,
    live_in: SecondaryMap<BlockId, FixedBitSet>,
}

impl<'a> Liveness<'a> {
    fn solve(graph: &'a Graph, usage: &'a Usage) -> Self {
        let placed = graph.blocks.values().flat_map(|block| block.phis.iter().chain(&block.nodes)).copied();
        let references: Vec<Value> =
            placed.filter(|&value| graph[value].kind == Kind::Reference && usage.count(value) > 0).collect();
        let mut numbers = SecondaryMap::new();
        references.iter().enumerate().for_each(|(number, &value)| numbers[value] = Some(number));
        let mut liveness = Self { graph, usage, references, numbers, live_in: SecondaryMap::new() };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for block in graph.blocks.keys().rev() {
                let live = liveness.walk_back(block, |_, _| {});
                let is_header = graph[block].predecessors.last().is_some_and(|&last| last >= block);
                has_changed |= is_header && live != liveness.live_in[block];
                liveness.live_in[block] = live;
            }
        }
        liveness
    }

    fn adder(&self, live: &mut FixedBitSet) -> impl FnMut(Value) {
        |value| {
            // A class's address does not keep it loaded, but the object that it came from does.
            let node = &self.graph[value];
            live.extend(self.numbers[if node.op == Op::ClassOf { node.inputs[0] } else { value }]);
        }
    }

    fn values(&self, set: &FixedBitSet) -> impl Iterator<Item = Value> {
        set.ones().map(|number| self.references[number])
    }

    /// Shows each node and phi, last first, with what is live after it besides itself. Gives what is live before all.
    fn walk_back(&self, block: BlockId, mut visit: impl FnMut(Value, &FixedBitSet)) -> FixedBitSet {
        let (graph, usage) = (self.graph, self.usage);
        let mut live = FixedBitSet::with_capacity(self.references.len());
        for &successor in &graph[block].successors {
            live.union_with(&self.live_in[successor]);
            let inputs = graph.phi_inputs(block, successor).filter(|&(phi, _)| usage.count(phi) > 0);
            inputs.map(|(_, input)| input).for_each(self.adder(&mut live));
        }
        for &value in graph[block].phis.iter().chain(&graph[block].nodes).rev() {
            if usage.is_needed(graph, value) {
                self.numbers[value].into_iter().for_each(|number| live.remove(number));
                visit(value, &live);
                if graph[value].op != Op::Phi {
                    graph.for_each_use(value, self.adder(&mut live));
                }
            }
        }
        live
    }
}
