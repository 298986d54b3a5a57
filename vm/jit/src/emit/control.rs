//! Branches, merges and loops.

use std::rc::Rc;

use weft_classfile::Kind;

use super::memory::Memory;
use super::{Emitter, Writes};
use crate::graph::{BlockId, Facts, Inputs, Node, Op, StateId, Value};

/// A block that has no terminator yet, and what is known at its end.
pub struct Path {
    pub(super) block: BlockId,
    pub(super) memory: Memory,
    /// With the first value that was made after it.
    pub(super) checkpoint: Option<(StateId, Value)>,
}

impl Path {
    pub(super) fn at(block: BlockId) -> Self {
        Self { block, memory: Memory::default(), checkpoint: None }
    }
}

/// A path that waits to be merged, with the values of its owner's variables.
pub struct Edge {
    pub path: Path,
    pub values: Vec<Option<Value>>,
}

impl Emitter {
    /// Sets the current path aside.
    pub fn suspend(&mut self) -> Option<Path> {
        self.path.take()
    }

    /// Goes on with a path that was set aside, or in unreachable code.
    pub fn resume(&mut self, path: Option<Path>) {
        debug_assert!(self.path.is_none(), "a path was left without an end");
        self.path = path;
    }

    /// Ends the path with a `Return` or a `Throw`.
    pub fn leave(&mut self, op: Op, inputs: &[Value]) {
        self.append(op, Kind::Void, inputs, None);
        self.path = None;
    }

    /// Ends the path with a terminator that has one successor for each share of the frequency.
    fn fork(&mut self, op: Op, inputs: &[Value], shares: &[f32]) -> Vec<Option<Path>> {
        self.append(op, Kind::Void, inputs, None);
        let Some(path) = self.path.take() else { return shares.iter().map(|_| None).collect() };
        let frequency = self.graph[path.block].frequency;
        let blocks = shares.iter().map(|share| self.graph.add_block(&[path.block], frequency * share));
        blocks.map(|block| Some(Path { block, memory: path.memory.clone(), checkpoint: path.checkpoint })).collect()
    }

    /// The paths on which a condition is true and false. `likelihood` is that of the first.
    pub fn branch(&mut self, condition: Value, likelihood: f32) -> [Option<Path>; 2] {
        let (condition, is_inverted) = self.strip_negations(condition);
        let likelihood = if is_inverted { 1.0 - likelihood } else { likelihood };
        let mut paths = [None, None];
        match self.facts(condition).truth() {
            Some(truth) => paths[usize::from(!truth)] = self.suspend(),
            None => {
                let forked = self.fork(Op::Branch, &[condition], &[likelihood, 1.0 - likelihood]);
                for (index, path) in forked.into_iter().enumerate() {
                    self.resume(path);
                    self.assume(condition, index == 0);
                    paths[index] = self.suspend();
                }
            }
        }
        if is_inverted {
            paths.reverse();
        }
        paths
    }

    /// One path for each share. `cases` name them by index, and the first is the default.
    pub fn switch(&mut self, key: Value, cases: Rc<[(i32, u32)]>, shares: &[f32]) -> Vec<Option<Path>> {
        let Facts { min, max, .. } = self.facts(key);
        if min != max {
            return self.fork(Op::Switch(cases), &[key], shares);
        }
        let taken = cases.iter().find(|case| case.0 == min).map_or(0, |case| case.1 as usize);
        (0..shares.len()).map(|index| if index == taken { self.suspend() } else { None }).collect()
    }

    /// The paths on which the call just emitted returns and throws.
    pub fn catch(&mut self) -> [Option<Path>; 2] {
        let mut paths = self.fork(Op::Catch, &[], &[1.0, 0.001]).into_iter();
        [paths.next().flatten(), paths.next().flatten()]
    }

    /// Goes on where the edges meet. A variable has a value if it has one of the same kind on every edge.
    pub fn merge(&mut self, mut edges: Vec<Edge>) -> Vec<Option<Value>> {
        if edges.len() <= 1 {
            let (path, values) = edges.pop().map(|edge| (edge.path, edge.values)).unzip();
            self.resume(path);
            return values.unwrap_or_default();
        }
        let sources: Vec<BlockId> = edges.iter().map(|edge| edge.path.block).collect();
        let frequency = sources.iter().map(|&source| self.graph[source].frequency).sum();
        let block = self.graph.add_block(&sources, frequency);
        let values = (0..edges[0].values.len()).map(|variable| {
            let inputs: Inputs = edges.iter().map(|edge| edge.values[variable]).collect::<Option<_>>()?;
            self.merge_variable(block, &sources, inputs)
        });
        let values = values.collect();
        let mut merged = Path { block, memory: edges[0].path.memory.clone(), checkpoint: edges[0].path.checkpoint };
        for Edge { path, .. } in edges {
            merged.memory.intersect(&path.memory);
            merged.checkpoint = merged.checkpoint.filter(|&checkpoint| Some(checkpoint) == path.checkpoint);
            self.resume(Some(path));
            self.leave(Op::Goto, &[]);
        }
        self.resume(Some(merged));
        values
    }

    fn merge_variable(&mut self, block: BlockId, sources: &[BlockId], inputs: Inputs) -> Option<Value> {
        let (first, kind) = (inputs[0], self.graph[inputs[0]].kind);
        if inputs.iter().any(|&input| self.graph[input].kind != kind) {
            return None;
        }
        let facts =
            inputs.iter().zip(sources).map(|(&input, &source)| self.facts_in(input, source)).reduce(Facts::or)?;
        if inputs.iter().all(|&input| input == first) {
            self.learn_in(first, facts, block);
            return Some(first);
        }
        let twin =
            self.graph[block].phis.iter().rev().take(super::CANDIDATES).find(|&&phi| self.graph[phi].inputs == inputs);
        Some(twin.copied().unwrap_or_else(|| self.add_phi(block, inputs, facts)))
    }

    fn add_phi(&mut self, block: BlockId, inputs: Inputs, facts: Facts) -> Value {
        let kind = self.graph[inputs[0]].kind;
        let phi = self.graph.nodes.push(Node { op: Op::Phi, kind, inputs, state: None, block, facts });
        self.graph.blocks[block].phis.push(phi);
        phi
    }

    /// Goes on in the header of a new loop, which runs about `trips` times and makes these writes.
    pub fn open_loop(&mut self, trips: f32, writes: &Writes) -> Option<BlockId> {
        let mut path = self.fork(Op::Goto, &[], &[trips]).pop()??;
        path.memory.forget(writes);
        path.checkpoint = None;
        Some(self.path.insert(path).block)
    }

    /// A variable that the loop changes. `facts` must hold on every trip.
    pub fn loop_phi(&mut self, header: BlockId, initial: Value, facts: Facts) -> Value {
        self.add_phi(header, Inputs::from_slice(&[initial]), facts)
    }

    /// Ends the path with a jump back to `header`, with a value for each of its phis.
    pub fn close_loop(&mut self, header: BlockId, values: &[Value]) {
        let Some(source) = self.path.as_ref().map(|path| path.block) else { return };
        self.leave(Op::Goto, &[]);
        self.graph.blocks[source].successors.push(header);
        self.graph.blocks[header].predecessors.push(source);
        for (&phi, &value) in self.graph.blocks[header].phis.iter().zip(values) {
            self.graph.nodes[phi].inputs.push(value);
        }
    }
}
