//! A graph as text, for whoever works on the compiler.

use std::fmt;

use super::{Graph, Op, Value};

impl Graph {
    fn write_values(&self, f: &mut fmt::Formatter<'_>, values: &[Value]) -> fmt::Result {
        values.iter().try_for_each(|&value| match &self[value].op {
            Op::Constant(bits) => write!(f, " #{bits}"),
            Op::Object(object) => write!(f, " {object:?}"),
            Op::Virtual(layout) => write!(f, " virtual {:?}", layout.class),
            _ => write!(f, " {value}"),
        })
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (id, block) in &self.blocks {
            writeln!(f, "{id}: {:?} -> {:?}, {:.3}", block.predecessors, block.successors, block.frequency)?;
            for &value in block.phis.iter().chain(&block.nodes) {
                let node = &self[value];
                write!(f, "    {value}: {:?} = {:?}", node.kind, node.op)?;
                self.write_values(f, &node.inputs)?;
                if let Some(state) = node.state {
                    write!(f, " | {state}:")?;
                    self.write_values(f, &self.states[state].values)?;
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}
