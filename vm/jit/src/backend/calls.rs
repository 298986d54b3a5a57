//! Calls of methods, routines and leaves, and the ways out of a frame.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, AbiParam, BlockArg, BlockCall, ExceptionTableData, ExceptionTableItem, InstBuilder};
use cranelift_codegen::isa::CallConv;
use smallvec::SmallVec;
use weft_classfile::Kind;
use weft_continuations::{POLL, Port, REGISTER_SLOTS, stubs};
use weft_runtime::Method;
use weft_runtime::execution::{Routine, routine_word};

use super::lower::Lowering;
use super::values::type_of;
use crate::graph::{BlockId, Graph, Leaf, Node, Position, Value};
use crate::routines;
use crate::world::MethodId;

type Words = SmallVec<[ir::Value; 6]>;

pub fn signature(call_conv: CallConv, parameters: &[ir::Type], result: Option<ir::Type>) -> ir::Signature {
    let params = parameters.iter().copied().map(AbiParam::new).collect();
    ir::Signature { params, returns: result.into_iter().map(AbiParam::new).collect(), call_conv }
}

pub fn argument_offset(slot: usize) -> usize {
    offset_of!(Port, arguments) + slot * size_of::<u64>()
}

impl Lowering<'_> {
    fn signature_for(&mut self, convention: CallConv, arguments: &[ir::Value], result: Option<ir::Type>) -> ir::SigRef {
        let types: SmallVec<[ir::Type; 6]> = arguments.iter().map(|&argument| self.type_of_value(argument)).collect();
        let entry = self.signatures.entry(signature(convention, &types, result));
        *entry.or_insert_with_key(|signature| self.builder.import_signature(signature.clone()))
    }

    fn address(&mut self, pointer: *const impl Sized) -> ir::Value {
        self.word(pointer.expose_provenance() as i64)
    }

    pub fn lower_parameter(&mut self, slot: usize, kind: Kind) -> ir::Value {
        if slot >= REGISTER_SLOTS {
            let context = self.context();
            return self.load(type_of(kind), context, argument_offset(slot));
        }
        let entry = self.block(Graph::ENTRY);
        self.value_in_slot(self.builder.block_params(entry)[1 + slot], kind)
    }

    /// Each argument with its slot.
    fn number_slots(&mut self, arguments: &[Value]) -> Vec<(usize, ir::Value)> {
        let mut next = 0;
        let numbered = arguments.iter().map(|&argument| {
            let slot = next;
            next += self.graph[argument].kind.slots();
            (slot, self.slot_of(argument))
        });
        numbered.collect()
    }

    /// Stores the slots that do not fit in `registers`, and gives the words that do, after `callee`.
    fn pass(&mut self, callee: ir::Value, slots: &[(usize, ir::Value)], registers: usize) -> Words {
        let (mut words, mut context) = (Words::from_slice(&[callee]), None);
        for &(slot, word) in slots {
            if slot < registers {
                // The second slot of a `long` or a `double` may hold anything.
                words.resize(slot + 2, word);
            } else {
                let context = *context.get_or_insert_with(|| self.context());
                self.store(word, context, argument_offset(slot));
            }
        }
        words
    }

    /// `pads` are where the call returns to and throws to, if it is followed by a `Catch`.
    pub fn lower_call(&mut self, value: Value, position: &Position, pads: Option<&[BlockId]>) {
        let node = &self.graph[value];
        let (callee, slots) = (self.get(node.inputs[0]), self.number_slots(&node.inputs[1..]));
        let words = self.pass(callee, &slots, REGISTER_SLOTS);
        let is_routine = self.graph.bits(node.inputs[0]).is_some_and(|word| word < 0);
        let entry = if is_routine { self.address(stubs::exit()) } else { self.load(I64, callee, Method::ENTRY_OFFSET) };
        let signature = self.signature_for(CallConv::Tail, &words, Some(I64));
        let result = self.at_safepoint(value, position, |this| {
            let Some(pads) = pads else {
                let call = this.builder.ins().call_indirect(signature, entry, &words);
                return this.builder.inst_results(call)[0];
            };
            let (returned, pad) = (this.inner_block(), this.block(pads[1]));
            this.builder.append_block_param(pad, I64);
            let result = this.builder.append_block_param(returned, I64);
            let graph = &mut this.builder.func.dfg;
            let on_return = BlockCall::new(returned, [BlockArg::TryCallRet(0)], &mut graph.value_lists);
            let on_throw = BlockCall::new(pad, [BlockArg::TryCallExn(0)], &mut graph.value_lists);
            let table = ExceptionTableData::new(signature, on_return, [ExceptionTableItem::Default(on_throw)]);
            let table = graph.exception_tables.push(table);
            this.builder.ins().try_call_indirect(entry, &words, table);
            this.enter(returned);
            result
        });
        if node.kind != Kind::Void {
            let result = self.value_in_slot(result, node.kind);
            self.define(value, result);
        }
        if let Some(pads) = pads {
            let next = self.block(pads[0]);
            self.builder.ins().jump(next, &[]);
        }
    }

    /// Calls a routine as a node's slow path, and gives its result. It must not throw.
    pub fn call_routine(
        &mut self,
        node: Value,
        position: &Position,
        routine: Routine,
        slots: &[ir::Value],
    ) -> ir::Value {
        let mut words = Words::from_slice(slots);
        words.insert(0, self.word(routine_word(routine) as i64));
        self.call_preserving_at_safepoint(node, position, stubs::call_preserving(), &words);
        let context = self.context();
        self.load(I64, context, argument_offset(0))
    }

    fn call_preserving_at_safepoint(&mut self, node: Value, position: &Position, stub: *const u8, words: &[ir::Value]) {
        let (signature, stub) = (self.signature_for(CallConv::PreserveAll, words, None), self.address(stub));
        self.at_safepoint(node, position, |this| this.builder.ins().call_indirect(signature, stub, words));
    }

    pub fn lower_poll(&mut self, node: Value, position: &Position) {
        // Without it the optimiser would take the limit for unchanged, and drop the load.
        self.builder.ins().sequence_point();
        let context = self.context();
        let limit = self.load(I64, context, offset_of!(Port, stack_limit));
        let is_polled = self.builder.ins().icmp_imm_s(IntCC::Equal, limit, POLL as i64);
        let (slow, next) = (self.cold_block(), self.inner_block());
        self.builder.ins().brif(is_polled, slow, &[], next, &[]);
        self.enter(slow);
        self.call_preserving_at_safepoint(node, position, stubs::exit_preserving(), &[]);
        self.builder.ins().jump(next, &[]);
        self.enter(next);
    }

    /// Calls an `extern "C"` function.
    pub fn call_leaf(&mut self, function: *const (), arguments: &[ir::Value], result: ir::Type) -> ir::Value {
        let mut words = Words::from_slice(arguments);
        words.insert(0, self.address(function));
        let (signature, stub) =
            (self.signature_for(CallConv::Tail, &words, Some(result)), self.address(stubs::call_leaf()));
        let call = self.builder.ins().call_indirect(signature, stub, &words);
        self.builder.inst_results(call)[0]
    }

    /// Calls an `extern "C"` function of two words from a slow path, at no cost in registers to the fast path.
    pub fn call_leaf_preserving(&mut self, function: *const (), [first, second]: [ir::Value; 2]) {
        let words = [self.address(function), first, second];
        let signature = self.signature_for(CallConv::PreserveAll, &words, None);
        let stub = self.address(stubs::call_leaf_preserving());
        self.builder.ins().call_indirect(signature, stub, &words);
    }

    /// As `call_leaf_preserving`, for a function that takes the context and leaves its answer in the first argument.
    pub fn ask(&mut self, function: routines::Question, first: ir::Value, second: ir::Value) -> ir::Value {
        let context = self.context();
        self.store(second, context, argument_offset(0));
        self.call_leaf_preserving(function as *const (), [context, first]);
        self.load(I64, context, argument_offset(0))
    }

    pub fn lower_leaf(&mut self, leaf: Leaf, node: &Node) -> ir::Value {
        let mut arguments: Words = node.inputs.iter().map(|&input| self.get(input)).collect();
        if leaf.takes_context {
            arguments.insert(0, self.context());
        }
        self.call_leaf(leaf.function, &arguments, type_of(node.kind))
    }

    pub fn lower_leaf_method(&mut self, method: MethodId, node: &Node) -> ir::Value {
        let (callee, slots) = (self.word(method.address()), self.number_slots(&node.inputs));
        self.pass(callee, &slots, 0);
        let context = self.context();
        let result = self.call_leaf(routines::run_leaf as *const (), &[context, callee], I64);
        self.value_in_slot(result, node.kind)
    }

    pub fn lower_return(&mut self, value: Option<Value>) {
        let word = match value {
            Some(value) => self.slot_of(value),
            None => self.word(0),
        };
        self.builder.ins().return_(&[word]);
    }

    pub fn lower_throw(&mut self, exception: Value) {
        let exception = self.get(exception);
        self.leave_by(routines::throw, exception);
    }

    /// Gives up the frame, and has a routine take its place.
    pub fn leave_by(&mut self, routine: Routine, argument: ir::Value) {
        let words = [self.word(routine_word(routine) as i64), argument];
        let (signature, stub) = (self.signature_for(CallConv::Tail, &words, Some(I64)), self.address(stubs::exit()));
        self.builder.ins().return_call_indirect(signature, stub, &words);
    }
}
