//! Edges, loops, returns and exceptions.

use weft_classfile::{Bci, Hints, Kind, Switch};

use super::Parser;
use crate::Refusal;
use crate::arch::IS_STRONGLY_ORDERED;
use crate::emit::{Edge, Writes};
use crate::graph::{Facts, OnNull, Op, Reason, Value};
use crate::world::ClassId;

/// The most trips that a loop is taken to make.
const TRIPS: f32 = 8.0;
/// With fewer executions than this, a branch's profile says nothing.
const FEWEST_SAMPLES: u32 = 16;
/// The likelihood of what the profile has never seen.
const UNSEEN: f32 = 0.001;

impl Parser<'_> {
    /// Ends the path with an edge to a later block of the plan.
    pub(super) fn wait_at(&mut self, target: usize) {
        let Some(path) = self.emitter().suspend() else { return };
        let mut values = self.frame.clone();
        let start = self.plan.blocks[target].start;
        (0..self.method.max_locals)
            .filter(|&local| !self.plan.is_live(start, local))
            .for_each(|dead| values[usize::from(dead)] = None);
        self.waiting[target].push(Edge { path, values });
    }

    /// Goes on where the edges to the current block meet.
    pub(super) fn start_block(&mut self) {
        let (edges, plan) = (std::mem::take(&mut self.waiting[self.block]), self.plan.clone());
        self.frame = self.emitter().merge(edges);
        let block = &plan.blocks[self.block];
        let Some(assigned) = block.assigned_in_loop.as_ref().filter(|_| self.shared.emitter.is_reachable()) else {
            return;
        };

        self.bci = block.start;
        self.checkpoint();
        let reason = if self.may_guess(Reason::Hoisted) { Reason::Hoisted } else { Reason::Delegated };
        self.emit_fallible(Op::LoopEntry(self.trap(reason)), Kind::Void, &[]);
        let trips = self.trips(&block.loop_exits);
        let Some(header) = self.emitter().open_loop(trips, &Writes::EVERYTHING) else { return };
        let changing = assigned.ones().chain(self.stack_base()..self.frame.len());
        let slots: Vec<usize> = changing.filter(|&slot| self.frame[slot].is_some()).collect();
        for &slot in &slots {
            self.frame[slot] = self.frame[slot].map(|initial| self.emitter().loop_phi(header, initial, Facts::NONE));
        }
        self.loops.insert(self.block, (header, slots));
    }

    /// So many that what follows a loop with these exits runs about as often as the loop is entered.
    fn trips(&self, exits: &[(Bci, bool)]) -> f32 {
        let staying = exits.iter().map(|&(bci, leaves_if_taken)| {
            let (taken, not_taken) = self.method.sites().branch_counts(bci);
            let stays = if leaves_if_taken { not_taken } else { taken };
            let is_profiled = taken.saturating_add(not_taken) >= FEWEST_SAMPLES;
            if is_profiled { stays as f32 / (taken as f32 + not_taken as f32) } else { 1.0 }
        });
        (1.0 / (1.0 - staying.product::<f32>())).min(TRIPS)
    }

    /// Ends the path with an edge to `bci`.
    pub(super) fn jump(&mut self, bci: Bci) -> Result<(), Refusal> {
        if !self.shared.emitter.is_reachable() {
            return Ok(());
        }
        let target = self.plan.target(self.block, bci).ok_or(Refusal::Unstructured)?;
        if target > self.block {
            self.wait_at(target);
            return Ok(());
        }
        let position = self.position();
        // Stopping inside a scoped access would let another thread free its memory.
        if !position.chain().any(|position| position.method.hints.contains(Hints::SCOPED)) {
            self.emitter().emit(Op::Poll(position), Kind::Void, &[]);
        }
        let (header, slots) = self.loops.get(&target).ok_or(Refusal::Unstructured)?;
        let phis = &self.shared.emitter.graph[*header].phis;
        let values = slots.iter().zip(phis).map(|(&slot, &phi)| {
            self.frame.get(slot).copied().flatten().filter(|&value| self.kind_of(value) == self.kind_of(phi))
        });
        let values: Vec<Value> = values.collect::<Option<_>>().ok_or(Refusal::Unstructured)?;
        self.shared.emitter.close_loop(*header, &values);
        Ok(())
    }

    /// A conditional branch, which is taken if the condition has this truth.
    pub(super) fn parse_branch(&mut self, condition: Value, truth: bool, target: Bci) -> Result<(), Refusal> {
        let (taken, not_taken) = self.method.sites().branch_counts(self.bci);
        // The branches of a lambda form are shared by every method handle of its shape.
        let is_profiled = taken.saturating_add(not_taken) >= FEWEST_SAMPLES
            && !self.method.hints.contains(Hints::LAMBDA_FORM_COMPILED);
        let is_open = self.shared.emitter.facts(condition).truth().is_none();
        if is_open && is_profiled && (taken == 0 || not_taken == 0) && self.may_guess(Reason::Unreached) {
            self.guard(condition, truth == (not_taken == 0), Reason::Unreached);
            return if not_taken == 0 { self.jump(target) } else { Ok(()) };
        }
        let mut likelihood = match (
            is_profiled,
            self.method.sites().was_reached(target),
            self.method.sites().was_reached(self.next_bci),
        ) {
            (true, ..) => taken as f32 / (taken as f32 + not_taken as f32),
            (_, true, false) if self.shared.speculates => 1.0,
            (_, false, true) if self.shared.speculates => 0.0,
            _ => 0.5,
        };
        // What follows a loop runs as often as the loop is entered, however long the loop is.
        let floor = |bci| if self.plan.leaves_loop(self.block, bci) { 1.0 / TRIPS } else { UNSEEN };
        likelihood = likelihood.clamp(floor(target), 1.0 - floor(self.next_bci));

        let mut paths = self.emitter().branch(condition, if truth { likelihood } else { 1.0 - likelihood });
        self.emitter().resume(paths[usize::from(!truth)].take());
        self.jump(target)?;
        self.emitter().resume(paths[usize::from(truth)].take());
        Ok(())
    }

    pub(super) fn parse_switch(&mut self, key: Value, switch: Switch) -> Result<(), Refusal> {
        let mut targets: Vec<Bci> =
            switch.cases().map(|case| case.1).filter(|&bci| bci != switch.default_target()).collect();
        targets.sort_unstable();
        targets.dedup();
        let cases =
            switch.cases().filter_map(|(key, bci)| Some((key, targets.binary_search(&bci).ok()? as u32 + 1))).collect();
        targets.insert(0, switch.default_target());

        let sites = self.method.sites();
        let reached = targets.iter().filter(|&&bci| sites.was_reached(bci)).count();
        let is_unseen = |bci: Bci| reached > 0 && !sites.was_reached(bci);
        let even = 1.0 / if reached > 0 { reached } else { targets.len() } as f32;
        let shares: Vec<f32> = targets.iter().map(|&bci| if is_unseen(bci) { UNSEEN } else { even }).collect();
        for (path, bci) in self.emitter().switch(key, cases, &shares).into_iter().zip(targets) {
            self.emitter().resume(path);
            if is_unseen(bci) && self.may_guess(Reason::Unreached) {
                self.deoptimize(Reason::Unreached)
            } else {
                self.jump(bci)?
            }
        }
        Ok(())
    }

    pub(super) fn parse_return(&mut self, kind: Kind) {
        let declared = self.method.result;
        let value = (kind != Kind::Void).then(|| self.pop()).map(|value| self.emitter().narrow(declared, value));
        if let Some(object) = self.monitor() {
            self.emit_fallible(Op::MonitorExit(self.trap(Reason::Delegated)), Kind::Void, &[object]);
        }
        if !IS_STRONGLY_ORDERED && self.method.freezes_fields() {
            let object = self.receiver.unwrap_or_else(|| self.emitter().null());
            self.emitter().emit(Op::Publish, Kind::Void, &[object]);
        }
        if self.caller.is_none() {
            self.emitter().leave(Op::Return, value.as_slice());
        } else if let Some(path) = self.emitter().suspend() {
            self.returns.push(Edge { path, values: vec![value] });
        }
    }

    /// Follows a call with what happens if it throws, and goes on where it returns.
    pub(super) fn catch(&mut self) -> Result<(), Refusal> {
        if !self.intercepts() {
            return Ok(());
        }
        let [returned, thrown] = self.emitter().catch();
        self.emitter().resume(thrown);
        let exception = self.emitter().emit(Op::Exception, Kind::Reference, &[]);
        if self.may_guess(Reason::Exception) && !self.handlers().any(|it| self.method.sites().was_reached(it.handler)) {
            self.leave_throwing(exception, Reason::Exception);
        } else {
            self.throw(exception)?;
        }
        self.emitter().resume(returned);
        Ok(())
    }

    fn leave_throwing(&mut self, exception: Value, reason: Reason) {
        let (op, state) = (Op::Deoptimize(self.trap(reason)), self.throwing_state(exception));
        self.emitter().emit_with_state(op, Kind::Void, &[], state);
    }

    /// Ends the path with the search for a handler of what this instruction has thrown.
    pub(super) fn throw(&mut self, exception: Value) -> Result<(), Refusal> {
        let operands = self.frame.split_off(self.stack_base());
        self.push(exception);
        for handler in self.handlers() {
            let class = match handler.catch_type.map(|index| self.method.resolved_class(index)) {
                Some(Some(class)) => class,
                Some(None) => {
                    self.leave_throwing(exception, Reason::Unresolved);
                    break;
                }
                None => ClassId::object(),
            };
            let matches = self.emitter().emit(Op::IsInstance(class, OnNull::Impossible), Kind::Int, &[exception]);
            let [caught, passed] = self.emitter().branch(matches, 0.5);
            self.emitter().resume(caught);
            self.jump(handler.handler)?;
            self.emitter().resume(passed);
        }
        if let Some(object) = self.monitor() {
            let (op, state) = (Op::MonitorExit(self.trap(Reason::Delegated)), self.throwing_state(exception));
            self.emitter().emit_with_state(op, Kind::Void, &[object], state);
        }
        if !self.caller.as_ref().is_some_and(|caller| caller.intercepts) {
            self.emitter().leave(Op::Throw, &[exception]);
        } else if let Some(path) = self.emitter().suspend() {
            self.throws.push(Edge { path, values: vec![Some(exception)] });
        }
        self.frame.splice(self.stack_base().., operands);
        Ok(())
    }
}
