//! Moves what a loop does not change to before the loop.
//!
//! Nodes do not name the tests that make them safe. Instead, a load stays where it is if any test of its object stays
//! in the loop ahead of it. A guard that moves may fail though the loop would never have reached it, and then the loop
//! is compiled again with its guards in place.

use rustc_hash::FxHashSet;
use weft_classfile::Kind;

use crate::emit::Writes;
use crate::graph::{Binary, Graph, Loop, Op, Order, Place, Reason, Test, Value, find_loops};

/// Hoists, and removes the `LoopEntry` nodes.
pub fn hoist(graph: &mut Graph) {
    for found in find_loops(graph).iter().rev() {
        hoist_from(graph, found);
    }
    for block in graph.blocks.values_mut() {
        block.nodes.retain(|&value| !matches!(graph.nodes[value].op, Op::LoopEntry(_)));
    }
}

struct Hoister<'a> {
    body: &'a Loop,
    writes: Writes,
    may_move_guards: bool,
    /// Objects whose type or nullness the loop tests.
    tested: FxHashSet<Value>,
    /// Arrays and indexes whose bounds checks have moved.
    within_bounds: FxHashSet<(Value, Value)>,
}

fn hoist_from(graph: &mut Graph, body: &Loop) {
    let before = graph[body.header].predecessors[0];
    let entry = graph[before].nodes.iter().rev().nth(1).and_then(|&value| match &graph[value].op {
        Op::LoopEntry(trap) => Some((trap.clone(), graph[value].state)),
        _ => None,
    });
    let mut hoister = Hoister {
        body,
        writes: Writes::of(body.nodes(graph).map(|value| &graph[value].op)),
        may_move_guards: entry.as_ref().is_some_and(|(trap, _)| trap.reason == Reason::Hoisted),
        tested: FxHashSet::default(),
        within_bounds: FxHashSet::default(),
    };
    // Across a call a hoisted value lives in the frame, and loading it from there is no cheaper.
    if body.nodes(graph).any(|value| matches!(graph[value].op, Op::Call(_)) && !graph[graph[value].block].is_cold()) {
        return;
    }
    let mut moved = Vec::new();
    for &block in &body.blocks {
        let is_frequent = graph[block].frequency >= graph[body.header].frequency / 4.0;
        let mut nodes = std::mem::take(&mut graph.blocks[block].nodes);
        nodes.retain(|&value| {
            let moves = is_frequent && hoister.can_move(graph, value);
            hoister.note(graph, value, moves);
            if moves {
                let node = &mut graph[value];
                node.block = before;
                if let (Op::Guard(_, trap), Some((entry_trap, state))) = (&mut node.op, &entry) {
                    (*trap, node.state) = (entry_trap.clone(), *state);
                }
                moved.push(value);
            }
            !moves
        });
        graph.blocks[block].nodes = nodes;
    }
    let nodes = &mut graph.blocks[before].nodes;
    nodes.splice(nodes.len() - 1..nodes.len() - 1, moved);
}

impl Hoister<'_> {
    fn can_move(&self, graph: &Graph, value: Value) -> bool {
        let node = &graph[value];
        if node.inputs.iter().any(|&input| self.body.contains(graph[input].block)) {
            return false;
        }
        let is_safe = || !node.inputs.iter().any(|input| self.tested.contains(input));
        match node.op {
            Op::Guard(..) => self.may_move_guards,
            Op::Load(access) if access.order == Order::Plain && !self.writes.may_change(access) => {
                is_safe()
                    && (access.place != Place::Element
                        || self.within_bounds.contains(&(node.inputs[0], node.inputs[1])))
            }
            Op::ClassOf | Op::Length | Op::IsInstance(..) | Op::IsStorable => is_safe(),
            Op::Binary(Binary::Div | Binary::Rem) => graph.bits(node.inputs[1]).is_some_and(|divisor| divisor != 0),
            Op::Unary(_) | Op::Binary(_) | Op::Test(_) => true,
            _ => false,
        }
    }

    fn note(&mut self, graph: &Graph, value: Value, moves: bool) {
        let (Op::Guard(..) | Op::Branch) = graph[value].op else { return };
        let condition = &graph[graph[value].inputs[0]];
        if !moves {
            for &input in &condition.inputs {
                let object = if graph[input].op == Op::ClassOf { graph[input].inputs[0] } else { input };
                if graph[object].kind == Kind::Reference {
                    self.tested.insert(object);
                }
            }
        } else if let (Op::Guard(true, _), Op::Test(Test::Below)) = (&graph[value].op, &condition.op)
            && graph[condition.inputs[1]].op == Op::Length
        {
            self.within_bounds.insert((graph[condition.inputs[1]].inputs[0], condition.inputs[0]));
        }
    }
}
