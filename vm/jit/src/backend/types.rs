//! Type tests and method selection: the fast paths of the runtime's routines.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder};
use weft_heap::SHAPE_OFFSET;
use weft_runtime::class::dispatch::{InterfaceEntry, InterfaceTable};
use weft_runtime::class::{State, SubtypeTest};
use weft_runtime::{Class, Dispatch};

use super::lower::Lowering;
use crate::graph::{OnNull, Op, Value};
use crate::routines;
use crate::world::{ClassId, MethodId};

/// The size of a class's or a method's address in a table.
const LOW_BYTES: usize = size_of::<u32>();

impl Lowering<'_> {
    pub fn lower_type_test(&mut self, test: Value) -> ir::Value {
        let (yes, no, done) = (self.inner_block(), self.inner_block(), self.inner_block());
        let verdict = self.builder.append_block_param(done, I32);
        self.branch_on_type(test, yes, no);
        for (block, truth) in [(yes, 1), (no, 0)] {
            self.enter(block);
            let truth = self.int(truth);
            self.builder.ins().jump(done, &[truth.into()]);
        }
        self.enter(done);
        verdict
    }

    pub fn branch_on_type(&mut self, test: Value, yes: ir::Block, no: ir::Block) {
        let node = &self.graph[test];
        let inputs: Vec<ir::Value> = node.inputs.iter().map(|&input| self.get(input)).collect();
        match (&node.op, &inputs[..]) {
            (&Op::IsInstance(target, on_null), &[object]) => {
                if on_null != OnNull::Impossible {
                    self.leave_if(object, false, if on_null == OnNull::True { yes } else { no });
                }
                let class = self.load_low(object, SHAPE_OFFSET);
                self.branch_on_subtype(class, target, yes, no);
            }
            (Op::IsStorable, &[array, value]) => {
                self.leave_if(value, false, yes);
                let array_class = self.load_low(array, SHAPE_OFFSET);
                let component = self.load_low(array_class, Class::COMPONENT_OFFSET);
                let takes_anything = self.is_class(component, ClassId::object());
                self.leave_if(takes_anything, true, yes);
                let class = self.load_low(value, SHAPE_OFFSET);
                let is_same = self.builder.ins().icmp(IntCC::Equal, class, component);
                self.leave_if(is_same, true, yes);
                self.branch_on_answer(routines::is_subtype, [class, component], yes, no);
            }
            (&Op::IsUsable(class), _) => {
                let class = self.word(class.address().into());
                let address = self.builder.ins().iadd_imm_s(class, Class::STATE_OFFSET as i64);
                let state = self.builder.ins().atomic_load(I8, super::values::MEMORY, address);
                let is_initialized = self.builder.ins().icmp_imm_u(IntCC::Equal, state, State::Initialized as i64);
                self.leave_if(is_initialized, true, yes);
                self.branch_on_answer(routines::is_usable, [class, class], yes, no);
            }
            (op, _) => unreachable!("{op:?} is no type test"),
        }
    }

    fn is_class(&mut self, class: ir::Value, expected: ClassId) -> ir::Value {
        self.builder.ins().icmp_imm_u(IntCC::Equal, class, i64::from(expected.address()))
    }

    fn branch_on_answer(
        &mut self,
        question: routines::Question,
        [a, b]: [ir::Value; 2],
        yes: ir::Block,
        no: ir::Block,
    ) {
        let answer = self.ask(question, a, b);
        self.builder.ins().brif(answer, yes, &[], no, &[]);
    }

    fn branch_on_subtype(&mut self, class: ir::Value, target: ClassId, yes: ir::Block, no: ir::Block) {
        let candidate = match target.get().subtype_test {
            _ if target.has_no_subtypes() => class,
            SubtypeTest::Display(depth) => {
                self.load(I32, class, Class::DISPLAY_OFFSET + usize::from(depth) * LOW_BYTES)
            }
            SubtypeTest::Interface(_) => {
                self.find_interface(class, target, no);
                self.builder.ins().jump(yes, &[]);
                return;
            }
            SubtypeTest::Lineage | SubtypeTest::Component | SubtypeTest::Never => {
                let is_same = self.is_class(class, target);
                self.leave_if(is_same, true, yes);
                let target = self.word(target.address().into());
                return self.branch_on_answer(routines::is_subtype, [class, target], yes, no);
            }
        };
        let is_target = self.is_class(candidate, target);
        self.builder.ins().brif(is_target, yes, &[], no, &[]);
    }

    /// Probes a class's interface table, and goes on with the address of the entry that it finds.
    fn find_interface(&mut self, class: ir::Value, interface: ClassId, missing: ir::Block) -> ir::Value {
        let SubtypeTest::Interface(number) = interface.get().subtype_test else { unreachable!("not an interface") };
        let entries = self.load_low(class, Class::INTERFACE_TABLE_OFFSET + InterfaceTable::ENTRIES_OFFSET);
        let mask = self.load_low(class, Class::INTERFACE_TABLE_OFFSET + InterfaceTable::MASK_OFFSET);
        let (probe, other, found) = (self.inner_block(), self.inner_block(), self.inner_block());
        let (first, index) = (self.word(number.into()), self.builder.append_block_param(probe, I64));
        self.builder.ins().jump(probe, &[first.into()]);

        self.builder.switch_to_block(probe);
        let masked = self.builder.ins().band(index, mask);
        let offset = self.builder.ins().imul_imm_u(masked, size_of::<InterfaceEntry>() as i64);
        let entry = self.builder.ins().iadd(entries, offset);
        let seen = self.load(I32, entry, InterfaceEntry::INTERFACE_OFFSET);
        let is_found = self.is_class(seen, interface);
        self.builder.ins().brif(is_found, found, &[], other, &[]);

        self.enter(other);
        let next = self.builder.ins().iadd_imm_s(index, 1);
        self.builder.ins().brif(seen, probe, &[next.into()], missing, &[]);
        self.builder.seal_block(probe);
        self.enter(found);
        entry
    }

    pub fn lower_dispatch(&mut self, method: MethodId, class: Value) -> ir::Value {
        let class = self.slot_of(class);
        let index = match method.dispatch {
            Dispatch::Direct => return self.word(method.address()),
            Dispatch::Virtual(index) => {
                return self.load_low(class, Class::VIRTUAL_TABLE_OFFSET + index as usize * LOW_BYTES);
            }
            Dispatch::Interface(index) => index as usize,
        };
        let (slow, done) = (self.cold_block(), self.inner_block());
        let selected = self.builder.append_block_param(done, I64);
        let entry = self.find_interface(class, method.holder(), slow);
        let methods = self.load_low(entry, InterfaceEntry::METHODS_OFFSET);
        let known = self.load_low(methods, index * LOW_BYTES);
        self.builder.ins().brif(known, done, &[known.into()], slow, &[]);
        self.enter(slow);
        let method = self.word(method.address());
        let searched = self.ask(routines::select, class, method);
        self.builder.ins().jump(done, &[searched.into()]);
        self.enter(done);
        selected
    }
}
