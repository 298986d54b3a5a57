//! Finds the objects that need not be allocated: those whose only uses are their own fields and monitor, and states.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use weft_classfile::Kind;
use weft_heap::{ARRAY_ELEMENTS_OFFSET, LOCK_WORD_OFFSET};

use super::Usage;
use crate::graph::{Graph, Layout, Node, Op, Place, Value};

/// Each field is a variable that every edge carries, so their number is bounded.
const MOST_FIELDS: usize = 256;
const LONGEST_ARRAY: i64 = 16;

/// The objects whose fields become variables.
#[derive(Default)]
pub struct Replaced {
    /// With the number of each one's first variable.
    objects: FxHashMap<Value, (Rc<Layout>, usize)>,
    pub variable_count: usize,
}

impl Replaced {
    pub fn find(graph: &Graph, usage: &Usage) -> Self {
        let all = graph.blocks.values().flat_map(|block| block.phis.iter().chain(&block.nodes)).copied();
        let mut candidates: FxHashMap<Value, Layout> = FxHashMap::default();
        let mut escaped = Vec::new();
        for value in all.filter(|&value| usage.is_needed(graph, value)) {
            let node = &graph[value];
            let mut escaping = &node.inputs[..];
            match node.op {
                Op::New(class, _) => {
                    let length = node.inputs.first().map(|&length| graph.bits(length).unwrap_or(-1));
                    if length.is_none_or(|length| (0..=LONGEST_ARRAY).contains(&length)) {
                        let length = length.map(|length| length as u32);
                        candidates.insert(value, Layout { class, length, fields: Vec::new() });
                    }
                }
                Op::Publish => escaping = &[],
                _ => {
                    if let Some(field) = field_of(graph, node)
                        && let Some(layout) = candidates.get_mut(&node.inputs[0])
                    {
                        if !layout.fields.contains(&field) {
                            layout.fields.push(field);
                        }
                        escaping = &node.inputs[1..];
                    }
                }
            }
            // A loop phi comes before its inputs, so the verdicts wait.
            escaped.extend(escaping.iter().filter(|&&input| matches!(graph[input].op, Op::New(..))));
        }
        escaped.iter().for_each(|value: &Value| _ = candidates.remove(value));

        let mut replaced = Self::default();
        for (value, layout) in candidates {
            let first = replaced.variable_count;
            if first + layout.fields.len() < MOST_FIELDS {
                replaced.variable_count += layout.fields.len();
                replaced.objects.insert(value, (Rc::new(layout), first));
            }
        }
        replaced
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// The layout of a replaced object, and its variables.
    pub fn get(&self, object: Value) -> Option<(&Rc<Layout>, Range<usize>)> {
        self.objects.get(&object).map(|(layout, first)| (layout, *first..first + layout.fields.len()))
    }

    /// The variable that a node reads or writes, if its object is replaced.
    pub fn variable(&self, graph: &Graph, node: &Node) -> Option<usize> {
        let (layout, first) = self.objects.get(node.inputs.first()?)?;
        let field = field_of(graph, node)?;
        Some(first + layout.fields.iter().position(|&other| other == field)?)
    }
}

/// The offset and kind of the one place that a node touches in its first input.
fn field_of(graph: &Graph, node: &Node) -> Option<(u32, Kind)> {
    let access = match node.op {
        Op::Load(access) | Op::Store(access) => access,
        Op::MonitorEnter(_) | Op::MonitorExit(_) => return Some((LOCK_WORD_OFFSET as u32, Kind::Int)),
        _ => return None,
    };
    match access.place {
        Place::Field { offset, .. } => Some((offset, access.kind)),
        Place::Element => {
            let index = graph.bits(node.inputs[1]).filter(|index| (0..LONGEST_ARRAY).contains(index))?;
            Some((ARRAY_ELEMENTS_OFFSET as u32 + ((index as u32) << access.kind.size_log2()), access.kind))
        }
        Place::Raw | Place::Bytes => None,
    }
}
