//! The passes over a whole graph. Each analysis is applied by copying the graph through the emitter.

mod copy;
mod escape;
mod hoist;
mod usage;

pub use usage::Usage;

use crate::emit::Emitter;
use crate::graph::{Graph, Op};

/// An object that only another replaced object refers to is found one round later.
const ESCAPE_ROUNDS: usize = 4;

/// Takes the graph that `emitter` holds, and optimises it.
pub fn optimize(emitter: &mut Emitter) -> Graph {
    for round in 0..ESCAPE_ROUNDS {
        let graph = emitter.restart();
        let usage = Usage::of(&graph);
        let replaced = escape::Replaced::find(&graph, &usage);
        // The first copy is worth making anyway: it is the first that knows what each loop writes.
        if round > 0 && replaced.is_empty() {
            emitter.graph = graph;
            break;
        }
        copy::copy(&graph, &usage, &replaced, emitter);
    }
    let mut graph = emitter.restart();
    if !graph.nodes.values().any(|node| matches!(node.op, Op::LoopEntry(_))) {
        return graph;
    }
    hoist::hoist(&mut graph);
    copy::copy(&graph, &Usage::of(&graph), &escape::Replaced::default(), emitter);
    emitter.restart()
}
