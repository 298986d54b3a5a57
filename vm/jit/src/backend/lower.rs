//! The walk over a graph, and its control flow.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::condcodes::CondCode;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, StackSlotData, StackSlotKind};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch};
use rustc_hash::FxHashMap;
use weft_continuations::REGISTER_SLOTS;

use super::calls::signature;
use super::exits::Exits;
use super::ordering::Publication;
use super::roots::{Roots, is_frequent_call};
use super::values::{Place, type_of};
use super::{Lowered, Safepoint};
use crate::Refusal;
use crate::graph::{BlockId, Graph, Loop, Op, Value, find_loops};
use crate::optimize::Usage;
use crate::tiering::Version;

pub struct Lowering<'a> {
    pub graph: &'a Graph,
    pub usage: &'a Usage,
    pub roots: &'a Roots,
    pub builder: FunctionBuilder<'a>,
    pub blocks: SecondaryMap<BlockId, Option<ir::Block>>,
    pub places: SecondaryMap<Value, Place>,
    pub reference_slots: ir::StackSlot,
    pub safepoints: Vec<Safepoint>,
    pub exits: Exits,
    pub signatures: FxHashMap<ir::Signature, ir::SigRef>,
    pub path: PathState,
    /// What holds on every edge into a block that has been lowered so far.
    arriving: FxHashMap<BlockId, PathState>,
    loops: FxHashMap<BlockId, Loop>,
}

#[derive(Clone, Default)]
pub struct PathState {
    /// The residents whose variables are up to date.
    pub loaded: Vec<Value>,
    /// An object that was allocated since the last safepoint, and so needs no write barrier.
    pub fresh: Option<Value>,
}

pub fn lower(
    graph: &Graph,
    version: &'static Version,
    function: &mut ir::Function,
    scratch: &mut FunctionBuilderContext,
    isa: &dyn TargetIsa,
) -> Result<Lowered, Refusal> {
    let usage = Usage::of(graph);
    let roots = Roots::find(graph, &usage);
    function.signature = signature(CallConv::Tail, &[I64; 1 + REGISTER_SLOTS], Some(I64));
    let slots = StackSlotData::new(StackSlotKind::ExplicitSlot, roots.slot_count * 8, 3);
    let reference_slots = function.create_sized_stack_slot(slots);
    let mut lowering = Lowering {
        graph,
        usage: &usage,
        roots: &roots,
        builder: FunctionBuilder::new(function, scratch),
        blocks: SecondaryMap::new(),
        places: SecondaryMap::new(),
        reference_slots,
        safepoints: Vec::new(),
        exits: Exits::new(version),
        signatures: FxHashMap::default(),
        path: PathState::default(),
        arriving: FxHashMap::default(),
        loops: find_loops(graph).into_iter().map(|found| (found.header, found)).collect(),
    };
    graph.blocks.keys().for_each(|block| lowering.lower_block(block));
    let exits = lowering.lower_exits();
    lowering.builder.seal_all_blocks();
    lowering.builder.finalize(isa.frontend_config());
    exits.map(|()| Lowered {
        safepoints: lowering.safepoints,
        references: reference_slots,
        constants: lowering.exits.constants,
    })
}

impl Lowering<'_> {
    pub fn block(&mut self, id: BlockId) -> ir::Block {
        if let Some(block) = self.blocks[id] {
            return block;
        }
        let block = self.builder.create_block();
        if id == Graph::ENTRY {
            self.builder.append_block_params_for_function_params(block);
        } else if self.graph[id].is_cold() {
            self.builder.set_cold_block(block);
        }
        for &phi in self.graph[id].phis.iter().filter(|&&phi| self.usage.count(phi) > 0) {
            self.builder.append_block_param(block, type_of(self.graph[phi].kind));
        }
        *self.blocks[id].insert(block)
    }

    /// A block within one node's code, which is as cold as that is.
    pub fn inner_block(&mut self) -> ir::Block {
        let is_cold = self.builder.current_block().is_some_and(|block| self.builder.func.layout.is_cold(block));
        if is_cold { self.cold_block() } else { self.builder.create_block() }
    }

    pub fn cold_block(&mut self) -> ir::Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    /// Goes on in a block whose predecessors have all been emitted.
    pub fn enter(&mut self, block: ir::Block) {
        self.builder.switch_to_block(block);
        self.builder.seal_block(block);
    }

    /// Leaves for `target` if the condition has this truth, and otherwise goes on.
    pub fn leave_if(&mut self, condition: ir::Value, truth: bool, target: ir::Block) {
        let next = self.inner_block();
        let (yes, no) = if truth { (target, next) } else { (next, target) };
        self.builder.ins().brif(condition, yes, &[], no, &[]);
        self.enter(next);
    }

    fn lower_block(&mut self, id: BlockId) {
        let (graph, usage, block) = (self.graph, self.usage, self.block(id));
        self.builder.switch_to_block(block);
        if self.loops.contains_key(&id) {
            self.path = self.arriving[&id].clone();
        } else {
            self.builder.seal_block(block);
            self.path = self.arriving.remove(&id).unwrap_or_default();
        }
        for (index, &phi) in graph[id].phis.iter().filter(|&&phi| usage.count(phi) > 0).enumerate() {
            self.define(phi, self.builder.block_params(block)[index]);
        }
        let mut nodes = graph[id].nodes.iter().copied().filter(|&value| usage.is_needed(graph, value)).peekable();
        let mut publication = Publication::default();
        while let Some(value) = nodes.next() {
            if publication.needs_barrier_before(graph, value) {
                self.order_stores();
            }
            let next = nodes.peek().map(|&next| &graph[next]);
            let only_steers =
                next.is_some_and(|next| matches!(next.op, Op::Guard(..) | Op::Branch) && next.inputs[0] == value);
            match &graph[value].op {
                // Left for `branch_on`, which needs no value.
                Op::IsInstance(..) | Op::IsStorable | Op::IsUsable(_) if only_steers && usage.count(value) == 1 => {}
                Op::Call(position) => {
                    let pads = next.is_some_and(|next| next.op == Op::Catch).then(|| &graph[id].successors[..]);
                    self.lower_call(value, position, pads);
                }
                _ => self.lower_node(value),
            }
        }
        for &successor in graph[id].successors.iter().filter(|&&successor| successor > id) {
            let arriving = self.arriving.entry(successor).or_insert_with(|| self.path.clone());
            arriving.loaded.retain(|value| self.path.loaded.contains(value));
            arriving.fresh = arriving.fresh.filter(|&fresh| Some(fresh) == self.path.fresh);
        }
    }

    fn lower_node(&mut self, value: Value) {
        let node = &self.graph[value];
        let successors = &self.graph[node.block].successors;
        let result = match &node.op {
            Op::Constant(_) | Op::Object(_) | Op::Virtual(_) | Op::Phi | Op::Call(_) => unreachable!("{:?}", node.op),
            &Op::Parameter(slot) => self.lower_parameter(slot.into(), node.kind),
            Op::Exception => self.builder.current_block().map(|pad| self.builder.block_params(pad)[0]).expect("a pad"),
            Op::Unary(_) | Op::Binary(_) | Op::Test(_) | Op::Compare { .. } | Op::Select | Op::MultiplyAdd => {
                self.lower_arithmetic(node)
            }
            Op::ClassOf | Op::Length | Op::Mirror | Op::ThreadWord(_) | Op::LockWord => self.lower_lookup(node),
            Op::IsInstance(..) | Op::IsStorable | Op::IsUsable(_) => self.lower_type_test(value),
            &Op::Dispatch(method) => self.lower_dispatch(method, node.inputs[0]),
            &Op::Load(access) => self.lower_load(access, &node.inputs),
            &Op::Store(access) => return self.lower_store(access, &node.inputs),
            &Op::Copy(size_log2) => return self.lower_copy(size_log2, node),
            &Op::Atomic(access, atomic) => self.lower_atomic(access, atomic, &node.inputs),
            &Op::Fence(order) => return self.lower_fence(order),
            Op::Publish | Op::KeepAlive | Op::LoopEntry(_) | Op::Catch => return,
            Op::New(class, trap) => return self.lower_new(value, *class, trap),
            Op::MonitorEnter(position) => return self.lower_monitor_enter(value, position),
            Op::MonitorExit(trap) => return self.lower_monitor_exit(value, trap),
            Op::Poll(position) => return self.lower_poll(value, position),
            &Op::Leaf(leaf) => self.lower_leaf(leaf, node),
            &Op::LeafMethod(method) => self.lower_leaf_method(method, node),
            Op::Guard(expected, trap) => {
                let (failure, next) = (self.failure(value, trap), self.inner_block());
                let (yes, no) = if *expected { (next, failure) } else { (failure, next) };
                self.branch_on(node.inputs[0], yes, no);
                self.enter(next);
                return self.fail_under_stress(value, trap);
            }
            Op::Goto => return self.lower_goto(node.block, successors[0]),
            Op::Branch => {
                let (yes, no) = (self.block(successors[0]), self.block(successors[1]));
                // Cranelift lays a branch's second target right after it.
                if self.graph[successors[0]].frequency > self.graph[successors[1]].frequency
                    && let Some(opposite) = self.opposite_of(node.inputs[0])
                {
                    self.builder.ins().brif(opposite, no, &[], yes, &[]);
                    return;
                }
                return self.branch_on(node.inputs[0], yes, no);
            }
            Op::Switch(cases) => return self.lower_switch(node.inputs[0], cases, successors),
            Op::Return => return self.lower_return(node.inputs.first().copied()),
            Op::Throw => return self.lower_throw(node.inputs[0]),
            Op::Deoptimize(trap) => {
                let failure = self.failure(value, trap);
                self.builder.ins().jump(failure, &[]);
                return;
            }
        };
        self.define(value, result);
    }

    fn branch_on(&mut self, condition: Value, yes: ir::Block, no: ir::Block) {
        match self.places[condition] {
            Place::Fixed(flag) => _ = self.builder.ins().brif(flag, yes, &[], no, &[]),
            _ => self.branch_on_type(condition, yes, no),
        }
    }

    /// The negation of a comparison of integers or references.
    fn opposite_of(&mut self, condition: Value) -> Option<ir::Value> {
        let (Place::Fixed(flag), graph) = (self.places[condition], &self.builder.func.dfg) else { return None };
        match graph.insts[graph.value_def(flag).inst()?] {
            ir::InstructionData::IntCompare { cond, args: [left, right], .. } => {
                Some(self.builder.ins().icmp(cond.complement(), left, right))
            }
            _ => None,
        }
    }

    fn lower_switch(&mut self, key: Value, cases: &[(i32, u32)], successors: &[BlockId]) {
        // Cranelift's keys are unsigned, so a dense range around zero would be split in two.
        let lowest = cases.iter().map(|case| case.0).min().unwrap_or(0).min(0);
        let key = self.get(key);
        let key = self.builder.ins().iadd_imm_s(key, i64::from(lowest.wrapping_neg()));
        let mut switch = Switch::new();
        for &(case, successor) in cases {
            switch.set_entry((case.wrapping_sub(lowest) as u32).into(), self.block(successors[successor as usize]));
        }
        let default = self.block(successors[0]);
        switch.emit(&mut self.builder, key, default);
    }

    fn lower_goto(&mut self, source: BlockId, target: BlockId) {
        let (graph, usage) = (self.graph, self.usage);
        let inputs = graph.phi_inputs(source, target).filter(|&(phi, _)| usage.count(phi) > 0);
        let arguments: Vec<BlockArg> = inputs.map(|(_, input)| self.get(input).into()).collect();
        if let Some(body) = self.loops.get(&target) {
            let wanted = if target > source { self.residents_for(body) } else { self.arriving[&target].loaded.clone() };
            wanted.iter().for_each(|&value| _ = self.get(value));
            self.path = PathState { loaded: wanted, fresh: None };
        }
        let block = self.block(target);
        self.builder.ins().jump(block, &arguments);
    }

    /// The residents that are worth keeping in registers throughout a loop.
    fn residents_for(&self, body: &Loop) -> Vec<Value> {
        let graph = self.graph;
        let nodes = || body.nodes(graph).filter(|&value| self.usage.is_needed(graph, value));
        if nodes().any(|value| is_frequent_call(graph, value) && !graph[graph[value].block].is_cold()) {
            return Vec::new();
        }
        let inputs =
            nodes().filter(|&value| !graph[graph[value].block].is_cold()).flat_map(|value| &graph[value].inputs);
        let mut residents: Vec<Value> = inputs
            .copied()
            .filter(|&input| self.roots.home(input).is_some() && !body.contains(graph[input].block))
            .collect();
        residents.sort_unstable();
        residents.dedup();
        residents
    }
}
