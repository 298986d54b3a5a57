//! The symbolic frame, and the states and guards that are made from it.

use std::rc::Rc;

use weft_classfile::{Bci, Kind};

use super::Parser;
use crate::graph::{FrameShape, Op, Position, Reason, State, StateId, Trap, Value};
use crate::history::Guess;

/// The frames that an inlined method was called through.
#[derive(Clone)]
pub struct Caller {
    pub position: Rc<Position>,
    shape: Rc<FrameShape>,
    values: Vec<Value>,
    /// Whether one of them has something to do about an exception.
    pub intercepts: bool,
}

impl Parser<'_> {
    pub(super) fn kind_of(&self, value: Value) -> Kind {
        self.shared.emitter.graph[value].kind
    }

    /// Where the operand stack starts in `frame`.
    pub(super) fn stack_base(&self) -> usize {
        usize::from(self.method.max_locals) + 1
    }

    pub(super) fn monitor(&self) -> Option<Value> {
        self.frame[self.stack_base() - 1]
    }

    pub(super) fn set_monitor(&mut self, object: Option<Value>) {
        self.frame[usize::from(self.method.max_locals)] = object;
    }

    pub(super) fn push(&mut self, value: Value) {
        let slots = self.kind_of(value).slots();
        self.frame.extend([Some(value), None].into_iter().take(slots));
    }

    pub(super) fn pop(&mut self) -> Value {
        self.frame.pop().flatten().or_else(|| self.frame.pop().flatten()).expect("verified code has its operands")
    }

    /// The values in the top `slots` slots, deepest first.
    pub(super) fn pop_slots(&mut self, slots: usize) -> Vec<Value> {
        self.frame.drain(self.frame.len() - slots..).flatten().collect()
    }

    pub(super) fn position(&self) -> Position {
        Position { method: self.method, bci: self.bci, caller: self.caller.as_ref().map(|it| it.position.clone()) }
    }

    pub(super) fn trap(&self, reason: Reason) -> Trap {
        Trap { reason, position: self.position() }
    }

    /// Whether to guess at this instruction that there will be no such reason to leave.
    pub(super) fn may_guess(&self, reason: Reason) -> bool {
        self.shared.speculates && !self.has_failed(reason)
    }

    pub(super) fn has_failed(&self, reason: Reason) -> bool {
        Guess { method: self.method, bci: self.bci, reason }.has_failed()
    }

    /// The handlers that cover this instruction.
    pub(super) fn handlers(&self) -> impl Iterator<Item = weft_classfile::ExceptionHandler> + use<> {
        let bci = self.bci;
        self.method.code().exception_table().filter(move |handler| handler.covers(bci))
    }

    /// Whether this frame or one that it is inlined into has something to do about an exception here.
    pub(super) fn intercepts(&self) -> bool {
        self.monitor().is_some()
            || self.handlers().next().is_some()
            || self.caller.as_ref().is_some_and(|it| it.intercepts)
    }

    /// This frame and its callers. It keeps the locals that are live at one of `resumptions`, and `depth` operands.
    fn capture(&self, resumptions: &[Bci], depth: usize) -> (Rc<FrameShape>, Vec<Value>) {
        let locals = usize::from(self.method.max_locals);
        let is_live = |&local: &usize| resumptions.iter().any(|&bci| self.plan.is_live(bci, local as u16));
        let live_locals = (0..locals).filter(is_live).map(|local| (local, self.frame[local]));
        let operands = (locals..).zip(self.frame[self.stack_base()..][..depth].iter().copied());
        let mut values = self.caller.as_ref().map_or_else(Vec::new, |caller| caller.values.clone());
        let slots = live_locals.chain(operands).filter_map(|(slot, value)| {
            values.push(value?);
            Some(slot as u32)
        });
        let shape = FrameShape {
            method: self.method,
            bci: self.bci,
            slots: slots.collect(),
            stack_depth: depth as u32,
            has_monitor: self.monitor().is_some(),
            caller: self.caller.as_ref().map(|caller| caller.shape.clone()),
        };
        values.extend(self.monitor());
        (Rc::new(shape), values)
    }

    /// This frame as an inlined callee sees it, once the arguments are popped.
    pub(super) fn as_caller(&self) -> Caller {
        let resumptions: Vec<Bci> = self.handlers().map(|handler| handler.handler).chain([self.next_bci]).collect();
        let (shape, values) = self.capture(&resumptions, self.frame.len() - self.stack_base());
        Caller { position: Rc::new(self.position()), shape, values, intercepts: self.intercepts() }
    }

    /// Makes sure that there is a state to leave by. It comes before an instruction pops anything.
    pub(super) fn checkpoint(&mut self) {
        // Run again from an earlier state, a race may take another path, and leave the instruction unlinked for ever.
        let stayed_unlinked = !self.method.sites().was_reached(self.bci) && self.has_failed(Reason::Unresolved);
        if self.shared.emitter.checkpoint().is_none() || stayed_unlinked {
            let (frame, values) = self.capture(&[self.bci], self.frame.len() - self.stack_base());
            self.emitter().set_checkpoint(State { frame, values, is_throwing: false });
        }
    }

    /// The state in which this instruction has thrown.
    pub(super) fn throwing_state(&mut self, exception: Value) -> StateId {
        let (frame, mut values) = self.capture(&self.handlers().map(|handler| handler.handler).collect::<Vec<_>>(), 0);
        values.push(exception);
        self.emitter().graph.states.push(State { frame, values, is_throwing: true })
    }

    /// Emits a node that can fail to the checkpoint.
    pub(super) fn emit_fallible(&mut self, op: Op, kind: Kind, inputs: &[Value]) -> Value {
        let emitter = self.emitter();
        match emitter.checkpoint() {
            Some(state) => emitter.emit_with_state(op, kind, inputs, state),
            None if emitter.is_reachable() => unreachable!("an instruction has an effect before a guard"),
            None => emitter.constant(kind, 0),
        }
    }

    pub(super) fn guard(&mut self, condition: Value, expected: bool, reason: Reason) {
        self.emit_fallible(Op::Guard(expected, self.trap(reason)), Kind::Void, &[condition]);
    }

    pub(super) fn deoptimize(&mut self, reason: Reason) {
        self.emit_fallible(Op::Deoptimize(self.trap(reason)), Kind::Void, &[]);
    }

    /// Leaves for this reason if the value is zero or null.
    pub(super) fn require_non_zero(&mut self, value: Value, reason: Reason) {
        let is_zero = self.emitter().is_zero(value);
        self.guard(is_zero, false, reason);
    }
}
