//! Bytecode to a graph, by running it on symbolic values. An inlined call runs a parser of its own.
//!
//! Only what has been seen to happen is compiled. A check that never failed, an instruction that was never linked, and a
//! branch that was never taken all leave to the interpreter, which is so the only place that knows how to link.
//!
//! | Module | Job |
//! |---|---|
//! | `plan` | the order of a method's blocks, and its loops |
//! | `frame` | the symbolic frame, and states made from it |
//! | `flow` | edges, loops, returns and exceptions |
//! | `instructions` | the instructions that are neither flow nor calls |
//! | `checks` | the checks after which an instruction throws, and casts |
//! | `calls` | dispatch and inlining |
//! | `intrinsics`, `copies` | methods that become nodes |

mod calls;
mod checks;
mod copies;
mod flow;
mod frame;
mod instructions;
mod intrinsics;
mod plan;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weft_classfile::{Bci, Instruction, Kind};

use self::frame::Caller;
use self::plan::Plan;
pub use self::plan::Plans;
use crate::Refusal;
use crate::emit::{Constants, Edge, Emitter};
use crate::graph::{BlockId, Facts, Op, Value};
use crate::world::MethodId;

/// A graph may not outgrow this many nodes, which bounds the time and memory of one compilation.
const MOST_NODES: usize = 40_000;

/// What to compile.
#[derive(Clone, Copy)]
pub struct Request {
    pub method: MethodId,
    /// For code that takes over an interpreted frame: the loop header at which it starts. It gets each local in the
    /// argument slot of the same number, and after those the monitor of a synchronized method.
    pub loop_entry: Option<Bci>,
    /// Whether to leave out what the profile has never seen.
    pub speculates: bool,
}

/// What all the parsers of one graph share.
struct Compilation {
    emitter: Emitter,
    speculates: bool,
    plans: Plans,
    /// Of a step that cannot return one.
    refusal: Option<Refusal>,
}

/// Parses one method, once.
struct Parser<'a> {
    shared: &'a mut Compilation,
    method: MethodId,
    plan: Arc<Plan>,
    caller: Option<Caller>,
    /// The first argument, unless the method was taken over at a loop.
    receiver: Option<Value>,
    /// An index into the plan.
    block: usize,
    bci: Bci,
    next_bci: Bci,
    /// The locals, the monitor, and then the operand stack. The second slot of a `long` or a `double` is empty.
    frame: Vec<Option<Value>>,
    /// The edges that wait at each block of the plan.
    waiting: Vec<Vec<Edge>>,
    /// For each open loop: its header in the graph, and the slot of each of its phis.
    loops: FxHashMap<usize, (BlockId, Vec<usize>)>,
    /// How many calls it has inlined, not counting theirs.
    inlined_calls: usize,
    /// The ways out of an inlined method, each with its one value.
    returns: Vec<Edge>,
    throws: Vec<Edge>,
}

pub fn build(request: Request, constants: Constants, plans: &mut Plans) -> Result<Emitter, Refusal> {
    let Request { method, loop_entry, speculates } = request;
    let plan = Arc::new(Plan::new(method, loop_entry.unwrap_or(0))?);
    let mut shared =
        Compilation { emitter: Emitter::new(constants), speculates, plans: std::mem::take(plans), refusal: None };
    let mut parser = Parser::new(&mut shared, method, plan, None);
    match loop_entry {
        Some(bci) => parser.take_over_frame(bci)?,
        None => {
            let arguments = parser.parameters();
            parser.enter_method(&arguments);
        }
    }
    parser.parse()?;
    *plans = shared.plans;
    shared.refusal.map_or(Ok(shared.emitter), Err)
}

impl<'a> Parser<'a> {
    fn new(shared: &'a mut Compilation, method: MethodId, plan: Arc<Plan>, caller: Option<Caller>) -> Self {
        let frame = vec![None; usize::from(method.max_locals) + 1];
        let waiting = plan.blocks.iter().map(|_| Vec::new()).collect();
        let (bci, (receiver, loops, inlined_calls, returns, throws)) = (plan.blocks[0].start, Default::default());
        Self {
            shared,
            method,
            plan,
            caller,
            receiver,
            block: 0,
            bci,
            next_bci: bci,
            frame,
            waiting,
            loops,
            inlined_calls,
            returns,
            throws,
        }
    }

    fn emitter(&mut self) -> &mut Emitter {
        &mut self.shared.emitter
    }

    fn parameter(&mut self, slot: usize, kind: Kind, facts: Facts) -> Value {
        self.emitter().emit_with(Op::Parameter(slot as u16), kind, &[], facts)
    }

    fn parameters(&mut self) -> Vec<Value> {
        let method = self.method;
        let receiver =
            (!method.is_static()).then(|| (Kind::Reference, Facts::declared(method.holder()).and(Facts::NON_NULL)));
        // The verifier lets any `int` be passed as a narrower type.
        let others = method.descriptor.as_method_descriptor().parameters().map(|declared| match declared.kind() {
            Kind::Reference => (Kind::Reference, method.holder().facts_of(declared)),
            kind => (kind.on_stack(), Facts::NONE),
        });
        let mut slot = 0;
        let parameters = receiver.into_iter().chain(others).map(|(kind, facts)| {
            slot += kind.slots();
            self.parameter(slot - kind.slots(), kind, facts)
        });
        parameters.collect()
    }

    fn enter_method(&mut self, arguments: &[Value]) {
        self.receiver = arguments.first().copied();
        let mut slot = 0;
        for &argument in arguments {
            self.frame[slot] = Some(argument);
            slot += self.kind_of(argument).slots();
        }
        if self.method.is_synchronized() {
            let mirror = self.method.holder().mirror();
            let object = if self.method.is_static() { self.emitter().object(mirror) } else { arguments[0] };
            let position = self.position();
            self.emitter().emit(Op::MonitorEnter(position), Kind::Void, &[object]);
            self.set_monitor(Some(object));
        }
    }

    fn take_over_frame(&mut self, bci: Bci) -> Result<(), Refusal> {
        let locals = usize::from(self.method.max_locals);
        if locals >= crate::deoptimize::MOST_VALUES {
            return Err(Refusal::TooLarge);
        }
        for local in 0..locals {
            if let Some(kind) = self.plan.kind_read_from(bci, local as u16) {
                self.frame[local] = Some(self.parameter(local, kind, Facts::NONE));
            }
        }
        if self.method.is_synchronized() {
            let object = self.parameter(locals, Kind::Reference, Facts::NON_NULL);
            self.set_monitor(Some(object));
        }
        Ok(())
    }

    /// Parses every block that can be reached from the current path and frame.
    fn parse(&mut self) -> Result<(), Refusal> {
        self.wait_at(0);
        let (plan, code) = (self.plan.clone(), self.method.code().bytecode());
        for (index, block) in plan.blocks.iter().enumerate() {
            (self.block, self.next_bci) = (index, block.start);
            self.emitter().constants.allow_pause();
            self.start_block();
            while self.shared.emitter.is_reachable() {
                if self.next_bci == block.end {
                    self.jump(block.end)?;
                    break;
                }
                let (instruction, length) =
                    Instruction::decode(code, self.next_bci).map_err(|_| Refusal::Unstructured)?;
                (self.bci, self.next_bci) = (self.next_bci, self.next_bci + length);
                self.parse_instruction(instruction)?;
            }
            if self.shared.emitter.graph.nodes.len() > MOST_NODES {
                return Err(Refusal::TooLarge);
            }
        }
        Ok(())
    }
}
