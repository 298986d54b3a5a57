//! The one way to add to a graph, which optimises as it goes.
//!
//! Each node is folded, matched with an equal one that dominates it, and checked against what earlier tests proved and
//! what memory is known to hold. The builder emits from bytecode, so it inlines with all that knowledge. The optimiser
//! emits from the previous graph, so each finding of an analysis has its consequences drawn.

mod arithmetic;
mod constants;
mod control;
mod fold;
mod knowledge;
mod memory;

use cranelift_codegen::entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weft_classfile::Kind;
use weft_heap::Ref;

pub use constants::{Constants, Known};
pub use control::{Edge, Path};
pub use memory::Writes;

use crate::graph::{Binary, BlockId, Facts, Graph, Inputs, Node, Op, State, StateId, Test, Trap, Unary, Value};
use crate::world::ClassId;

/// How many earlier nodes or facts a look-up tries, which keeps its cost constant in a huge `switch`.
const CANDIDATES: usize = 16;

/// Most graphs have fewer.
const USUAL_NODES: usize = 256;

pub struct Emitter {
    pub graph: Graph,
    /// `None` in code that cannot be reached, where emitting does nothing and gives zeros.
    path: Option<Path>,
    numbering: FxHashMap<(Op, Kind, Inputs), SmallVec<[Value; 2]>>,
    primitives: FxHashMap<(Kind, i64), Value>,
    /// Facts that hold from some point in a block, and in all that it dominates.
    learned: SecondaryMap<Value, SmallVec<[(BlockId, Facts); 1]>>,
    pub constants: Constants,
}

impl Emitter {
    pub fn new(constants: Constants) -> Self {
        let mut graph = Graph::default();
        let path = Some(Path::at(graph.add_block(&[], 1.0)));
        graph.nodes.reserve(USUAL_NODES);
        let (numbering, primitives, learned) = Default::default();
        let mut emitter = Self { graph, path, numbering, primitives, learned, constants };
        emitter.numbering.reserve(USUAL_NODES / 2);
        emitter
    }

    /// Hands over the graph, and starts a new one about the same constants.
    pub fn restart(&mut self) -> Graph {
        let constants = self.constants.take();
        std::mem::replace(self, Self::new(constants)).graph
    }

    pub fn is_reachable(&self) -> bool {
        self.path.is_some()
    }

    pub fn frequency(&self) -> f32 {
        self.path.as_ref().map_or(0.0, |path| self.graph[path.block].frequency)
    }

    pub fn constant(&mut self, kind: Kind, bits: i64) -> Value {
        let bits = match kind {
            Kind::Int => bits as i32 as i64,
            Kind::Float => bits as u32 as i64,
            _ => bits,
        };
        let facts = if kind == Kind::Int { Facts::range(bits as i32, bits as i32) } else { Facts::NONE };
        let nodes = &mut self.graph.nodes;
        *self
            .primitives
            .entry((kind, bits))
            .or_insert_with(|| nodes.push(Node::constant(Op::Constant(bits), kind, facts)))
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.constant(Kind::Int, value.into())
    }

    pub fn null(&mut self) -> Value {
        self.constant(Kind::Reference, 0)
    }

    pub fn object(&mut self, object: Ref) -> Value {
        if object.is_null() {
            return self.null();
        }
        let known = self.constants.intern(object);
        self.known(known)
    }

    pub fn known(&mut self, object: Known) -> Value {
        let known = self.numbering.entry((Op::Object(object), Kind::Reference, Inputs::new())).or_default();
        if known.is_empty() {
            let node = Node::constant(Op::Object(object), Kind::Reference, Facts::exactly(object.class));
            known.push(self.graph.nodes.push(node));
        }
        known[0]
    }

    /// The object that a value is known to be.
    pub fn known_object(&self, value: Value) -> Option<Known> {
        if let Op::Object(object) = self.graph[value].op { Some(object) } else { None }
    }

    /// A node that belongs to no block.
    pub fn floating(&mut self, op: Op, inputs: Inputs) -> Value {
        let (kind, block, facts) = (Kind::Reference, Graph::ENTRY, Facts::NON_NULL);
        self.graph.nodes.push(Node { op, kind, inputs, state: None, block, facts })
    }

    /// Emits anything but a phi, a terminator or a node with a state.
    pub fn emit(&mut self, op: Op, kind: Kind, inputs: &[Value]) -> Value {
        let Some(block) = self.path.as_ref().map(|path| path.block) else { return self.constant(kind, 0) };
        match op {
            Op::Load(access) => self.load(access, inputs),
            Op::Store(access) => self.store(access, inputs),
            _ if op.is_pure() => self.pure(op, kind, inputs.into(), block),
            _ => self.append(op, kind, inputs, None),
        }
    }

    /// Emits a node that comes with facts which its operation does not show.
    pub fn emit_with(&mut self, op: Op, kind: Kind, inputs: &[Value], facts: Facts) -> Value {
        let first_new = self.graph.nodes.next_key();
        let value = self.emit(op, kind, inputs);
        if value >= first_new && !self.graph[value].op.is_constant() {
            self.graph[value].facts = facts.and(self.graph[value].facts);
        }
        value
    }

    fn pure(&mut self, mut op: Op, kind: Kind, mut inputs: Inputs, block: BlockId) -> Value {
        self.canonicalize(&mut op, kind, &mut inputs);
        if let Some(folded) = self.fold(&op, kind, &inputs) {
            return folded;
        }
        let key = (op, kind, inputs);
        let mut equals = self.numbering.get(&key).into_iter().flatten().rev().take(CANDIDATES);
        if let Some(&equal) = equals.find(|&&equal| self.graph.dominates(self.graph[equal].block, block)) {
            let Facts { min, max, .. } = self.facts(equal);
            return if min == max { self.int(min) } else { equal };
        }
        let value = self.append(key.0.clone(), kind, &key.2, None);
        self.numbering.entry(key).or_default().push(value);
        value
    }

    fn append(&mut self, op: Op, kind: Kind, inputs: &[Value], state: Option<StateId>) -> Value {
        let facts = self.infer(&op, kind, inputs);
        let Some(path) = &mut self.path else { return self.constant(kind, 0) };
        if op.clobbers_memory() {
            path.memory.clobber();
        } else if op.clobbers_primitive_elements() {
            path.memory.forget_primitive_elements();
        }
        // Stores into an object that is younger than the checkpoint are forgotten with it.
        let is_private =
            |first_new| matches!(op, Op::Store(_)) && inputs[0] >= first_new && self.graph[inputs[0]].is_new();
        if op.has_effect() && !path.checkpoint.is_some_and(|(_, first_new)| is_private(first_new)) {
            path.checkpoint = None;
        }
        let value = self.graph.nodes.push(Node { op, kind, inputs: inputs.into(), state, block: path.block, facts });
        self.graph.blocks[path.block].nodes.push(value);
        value
    }

    /// The latest state from which the interpreter can take over here.
    pub fn checkpoint(&self) -> Option<StateId> {
        Some(self.path.as_ref()?.checkpoint?.0)
    }

    pub fn set_checkpoint(&mut self, state: State) -> StateId {
        let id = self.graph.states.push(state);
        if let Some(path) = &mut self.path {
            path.checkpoint = Some((id, self.graph.nodes.next_key()));
        }
        id
    }

    /// Emits a node that can give way to the interpreter.
    pub fn emit_with_state(&mut self, op: Op, kind: Kind, inputs: &[Value], state: StateId) -> Value {
        match op {
            Op::Guard(expected, trap) => self.guard(inputs[0], expected, trap, state),
            Op::Deoptimize(_) => {
                self.append(op, kind, inputs, Some(state));
                self.path = None;
            }
            _ => return self.append(op, kind, inputs, Some(state)),
        }
        self.constant(Kind::Void, 0)
    }

    fn guard(&mut self, condition: Value, expected: bool, trap: Trap, state: StateId) {
        let (condition, is_inverted) = self.strip_negations(condition);
        let expected = expected != is_inverted;
        match self.facts(condition).truth() {
            Some(truth) if truth == expected => {}
            Some(_) => _ = self.emit_with_state(Op::Deoptimize(trap), Kind::Void, &[], state),
            None => {
                self.append(Op::Guard(expected, trap), Kind::Void, &[condition], Some(state));
                self.assume(condition, expected);
            }
        }
    }

    pub fn unary(&mut self, unary: Unary, kind: Kind, value: Value) -> Value {
        self.emit(Op::Unary(unary), kind, &[value])
    }

    pub fn binary(&mut self, binary: Binary, left: Value, right: Value) -> Value {
        self.emit(Op::Binary(binary), self.graph[left].kind, &[left, right])
    }

    pub fn test(&mut self, test: Test, left: Value, right: Value) -> Value {
        self.emit(Op::Test(test), Kind::Int, &[left, right])
    }

    pub fn is_zero(&mut self, value: Value) -> Value {
        let zero = self.constant(self.graph[value].kind, 0);
        self.test(Test::Equal, value, zero)
    }

    /// Whether a non-null object has exactly this class.
    pub fn has_class(&mut self, object: Value, class: ClassId) -> Value {
        let (actual, expected) = (self.emit(Op::ClassOf, Kind::Int, &[object]), self.int(class.address()));
        self.test(Test::Equal, actual, expected)
    }

    /// Wraps an `Int` as a store or a return of this kind does.
    pub fn narrow(&mut self, kind: Kind, value: Value) -> Value {
        if kind == kind.on_stack() { value } else { self.unary(Unary::Narrow(kind), Kind::Int, value) }
    }
}

impl Node {
    fn constant(op: Op, kind: Kind, facts: Facts) -> Self {
        Self { op, kind, inputs: Inputs::new(), state: None, block: Graph::ENTRY, facts }
    }

    fn is_new(&self) -> bool {
        matches!(self.op, Op::New(..))
    }
}
