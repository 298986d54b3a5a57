//! Which nodes are needed.

use cranelift_codegen::entity::SecondaryMap;

use crate::graph::{Graph, Value};

/// How often each value is used by nodes that are needed.
pub struct Usage(SecondaryMap<Value, u32>);

impl Usage {
    pub fn of(graph: &Graph) -> Self {
        let mut counts = SecondaryMap::with_capacity(graph.nodes.len());
        let nodes = graph.blocks.values().flat_map(|block| &block.nodes).copied();
        let mut pending: Vec<Value> = nodes.filter(|&value| !graph[value].op.is_removable()).collect();
        while let Some(user) = pending.pop() {
            graph.for_each_use(user, |used| {
                counts[used] += 1;
                if counts[used] == 1 && graph[used].op.is_removable() {
                    pending.push(used);
                }
            });
        }
        Self(counts)
    }

    pub fn count(&self, value: Value) -> u32 {
        self.0[value]
    }

    pub fn is_needed(&self, graph: &Graph, value: Value) -> bool {
        self.0[value] > 0 || !graph[value].op.is_removable()
    }
}
