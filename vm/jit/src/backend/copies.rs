//! Copying between arrays of primitives. Most copies are a few bytes of text, which take less time than a call.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I8X16, I16, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder};

use super::lower::Lowering;
use super::objects::UNALIGNED;
use crate::graph::Node;
use crate::routines;

/// A run of between one and two of these is copied as one from each of its ends.
const WIDTHS: [ir::Type; 5] = [I8X16, I64, I32, I16, I8];
const MOST_INLINE_BYTES: i64 = 32;

impl Lowering<'_> {
    pub fn lower_copy(&mut self, size_log2: u8, node: &Node) {
        let [from, from_offset, to, to_offset, count] = std::array::from_fn(|index| self.get(node.inputs[index]));
        let [from, to] = [(from, from_offset), (to, to_offset)].map(|(array, at)| self.builder.ins().iadd(array, at));
        let routine = if size_log2 == 0 { routines::move_bytes } else { routines::move_whole };
        let call = |this: &mut Self| _ = this.call_leaf(routine as *const (), &[from, to, count], I64);
        let mut widths = WIDTHS.into_iter().filter(|width| width.bytes() >= 1 << size_log2);
        match self.graph.bits(node.inputs[4]) {
            Some(bytes @ ..=MOST_INLINE_BYTES) => {
                let fitting = widths.find(|width| i64::from(width.bytes()) <= bytes);
                return fitting.into_iter().for_each(|width| self.copy_ends(width, from, to, count));
            }
            // Wider elements seldom come in runs that short.
            None if size_log2 <= 1 && !self.graph[node.block].is_cold() => {}
            _ => return call(self),
        }
        let (long, done) = (self.cold_block(), self.inner_block());
        let is_long = self.builder.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, count, MOST_INLINE_BYTES);
        self.leave_if(is_long, true, long);
        for width in widths {
            let shorter = self.inner_block();
            let is_shorter = self.builder.ins().icmp_imm_u(IntCC::UnsignedLessThan, count, i64::from(width.bytes()));
            self.leave_if(is_shorter, true, shorter);
            self.copy_ends(width, from, to, count);
            self.builder.ins().jump(done, &[]);
            self.enter(shorter);
        }
        self.builder.ins().jump(done, &[]);
        self.enter(long);
        call(self);
        self.builder.ins().jump(done, &[]);
        self.enter(done);
    }

    /// Both loads come first, since the runs may overlap.
    fn copy_ends(&mut self, width: ir::Type, from: ir::Value, to: ir::Value, count: ir::Value) {
        let ends =
            |this: &mut Self, start| [(start, 0), (this.builder.ins().iadd(start, count), -(width.bytes() as i32))];
        let values = ends(self, from).map(|(base, offset)| self.builder.ins().load(width, UNALIGNED, base, offset));
        for (value, (base, offset)) in values.into_iter().zip(ends(self, to)) {
            self.builder.ins().store(UNALIGNED, value, base, offset);
        }
    }
}
