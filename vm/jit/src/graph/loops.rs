//! Natural loops.

use cranelift_codegen::entity::EntityRef;

use super::{BlockId, Graph, Value};

pub struct Loop {
    pub header: BlockId,
    /// In order, with the header and the blocks of inner loops.
    pub blocks: Vec<BlockId>,
}

impl Loop {
    pub fn contains(&self, block: BlockId) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }

    pub fn nodes(&self, graph: &Graph) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|&block| &graph[block].nodes).copied()
    }
}

/// In the order of their headers, so a loop comes before those inside it.
pub fn find_loops(graph: &Graph) -> Vec<Loop> {
    let predecessors = |block: usize| graph[BlockId::new(block)].predecessors.iter().map(|block| block.index());
    let headers = graph.blocks.iter().filter(|(id, block)| block.predecessors.last().is_some_and(|last| last >= id));
    let loops = headers.map(|(header, _)| {
        let body = loop_body(header.index(), predecessors).expect("the graph is reducible");
        Loop { header, blocks: body.into_iter().map(BlockId::new).collect() }
    });
    loops.collect()
}

/// The sorted blocks of the loop at `header`, in a graph that is numbered in reverse post-order. `None` if the loop
/// has another entry.
pub fn loop_body<I: Iterator<Item = usize>>(header: usize, predecessors: impl Fn(usize) -> I) -> Option<Vec<usize>> {
    let mut body = rustc_hash::FxHashSet::from_iter([header]);
    let mut pending: Vec<usize> = predecessors(header).filter(|&block| block >= header).collect();
    while let Some(block) = pending.pop() {
        if block < header {
            return None;
        }
        if body.insert(block) {
            pending.extend(predecessors(block));
        }
    }
    let mut body = Vec::from_iter(body);
    body.sort_unstable();
    Some(body)
}
