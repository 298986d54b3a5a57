//! Entering and leaving a monitor that no other thread wants.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, InstBuilder};
use weft_heap::LOCK_WORD_OFFSET;
use weft_runtime::Context;
use weft_runtime::thread::monitor::{self, RecordLayout};

use super::lower::Lowering;
use super::values::MEMORY;
use crate::graph::{Position, Trap, Value};
use crate::routines;

impl Lowering<'_> {
    pub fn lower_monitor_enter(&mut self, node: Value, position: &Position) {
        let (object, done) = self.swap_lock_word(node, 1);
        let has_entered = self.ask(routines::try_enter_monitor, object, object);
        self.leave_if(has_entered, true, done);
        self.call_routine(node, position, routines::enter_monitor, &[object]);
        self.builder.ins().jump(done, &[]);
        self.enter(done);
    }

    pub fn lower_monitor_exit(&mut self, node: Value, trap: &Trap) {
        let (object, done) = self.swap_lock_word(node, -1);
        let was_owner = self.ask(routines::try_exit_monitor, object, object);
        let failure = self.failure(node, trap);
        self.builder.ins().brif(was_owner, done, &[], failure, &[]);
        self.enter(done);
    }

    /// Enters or exits if that takes one swap, and goes on in the slow path. Gives the object, and the block in which the
    /// paths meet.
    fn swap_lock_word(&mut self, node: Value, entries: i64) -> (ir::Value, ir::Block) {
        let object = self.get(self.graph[node].inputs[0]);
        let (used, inflated, slow) = (self.cold_block(), self.cold_block(), self.cold_block());
        let (swapped, done) = (self.inner_block(), self.inner_block());
        let word = self.builder.ins().iadd_imm_s(object, LOCK_WORD_OFFSET as i64);
        let change = self.outermost_change(entries);
        let seen = self.try_swap(word, change, swapped, used);

        self.enter(used);
        let has_record = self.builder.ins().band_imm_u(seen, i64::from(monitor::INFLATED));
        self.leave_if(has_record, true, inflated);
        let change = self.nested_change(seen, entries, slow);
        self.try_swap(word, change, swapped, slow);

        self.enter(inflated);
        let state = self.state_of_record(seen, entries, slow);
        let change = self.outermost_change(entries);
        self.try_swap(state, change, swapped, slow);

        self.enter(swapped);
        let context = self.context();
        let held = self.load(I32, context, offset_of!(Context, monitors_held));
        let held = self.builder.ins().iadd_imm_s(held, entries);
        self.store(held, context, offset_of!(Context, monitors_held));
        self.builder.ins().jump(done, &[]);
        self.enter(slow);
        (object, done)
    }

    fn thin_lock(&mut self) -> ir::Value {
        let context = self.context();
        self.load(I32, context, Context::THIN_LOCK_OFFSET)
    }

    /// From free to locked once, or back.
    fn outermost_change(&mut self, entries: i64) -> [ir::Value; 2] {
        let (free, locked) = (self.int(0), self.thin_lock());
        if entries > 0 { [free, locked] } else { [locked, free] }
    }

    /// Of the depth in a thin lock. It leaves unless this thread owns the lock both before and after.
    fn nested_change(&mut self, seen: ir::Value, entries: i64, slow: ir::Block) -> [ir::Value; 2] {
        let (new, me) =
            (self.builder.ins().iadd_imm_s(seen, entries * i64::from(monitor::DEPTH_ONE)), self.thin_lock());
        let [before, after] = [seen, new].map(|word| self.builder.ins().bxor(word, me));
        let differences = self.builder.ins().bor(before, after);
        let is_foreign = self.builder.ins().band_imm_u(differences, i64::from(!monitor::DEPTH_MASK));
        self.leave_if(is_foreign, true, slow);
        [seen, new]
    }

    /// The address of the state in the record that `word` names. An exit leaves unless it is the outermost.
    fn state_of_record(&mut self, word: ir::Value, entries: i64, slow: ir::Block) -> ir::Value {
        let RecordLayout { first_address, bytes, state_offset, depth_offset } = monitor::record_layout();
        let (first_address, word) = (self.word(first_address as i64), self.builder.ins().uextend(I64, word));
        let number = self.builder.ins().ushr_imm_u(word, i64::from(monitor::TAG_BITS));
        let (first, index) = (self.load(I64, first_address, 0), self.builder.ins().iadd_imm_s(number, -1));
        let distance = self.builder.ins().imul_imm_u(index, bytes as i64);
        let record = self.builder.ins().iadd(first, distance);
        if entries < 0 {
            let depth = self.load(I32, record, depth_offset);
            self.leave_if(depth, true, slow);
        }
        self.builder.ins().iadd_imm_s(record, state_offset as i64)
    }

    /// Ends the block, and gives what was there.
    fn try_swap(&mut self, address: ir::Value, [old, new]: [ir::Value; 2], yes: ir::Block, no: ir::Block) -> ir::Value {
        let seen = self.builder.ins().atomic_cas(MEMORY, address, old, new);
        let has_swapped = self.builder.ins().icmp(IntCC::Equal, seen, old);
        self.builder.ins().brif(has_swapped, yes, &[], no, &[]);
        seen
    }
}
