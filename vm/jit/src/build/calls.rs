//! Dispatch and inlining.

use std::sync::Arc;

use weft_classfile::{AccessFlags, Hints, Instruction, Kind};
use weft_runtime::Body;
use weft_runtime::class::HIDDEN_WORD_OFFSET;

use super::Parser;
use super::plan::Plan;
use crate::emit::Edge;
use crate::graph::{Access, COLD, Constancy, Facts, Leaf, OnNull, Op, Order, Place, Reason, Test, Value};
use crate::history::Treatment;
use crate::world::{self, Callee, ClassId, MethodId};
use crate::{Refusal, routines};

/// The most bytecode that is inlined at a site that is cold, that runs now and then, and that runs often.
const TINY_BYTES: usize = 8;
const SMALL_BYTES: usize = 35;
const HOT_BYTES: usize = 325;
const HOT_FREQUENCY: f32 = 0.2;
/// A method that compiled to more machine code than this on its own is better shared. A loop puts up with more.
const LARGE_CODE_BYTES: usize = 2500;
const LARGE_IN_LOOP_CODE_BYTES: usize = 6000;
const LOOP_FREQUENCY: f32 = 3.0;
/// Once a graph has this many nodes, only tiny and forced methods are inlined, and then none.
const NODE_BUDGET: usize = 1500;
const FORCED_NODE_BUDGET: usize = 10_000;
/// Forced methods do not count towards the first.
const DEEPEST: usize = 12;
const DEEPEST_FORCED: usize = 48;
/// The share of a site's calls below which a receiver's class is not worth a test of its own.
const LEAST_SHARE: f32 = 0.15;

impl Parser<'_> {
    pub(super) fn parse_invoke(&mut self, instruction: Instruction) -> Result<(), Refusal> {
        let Some(callee) = self.method.resolved_call(self.bci, instruction) else {
            self.deoptimize(Reason::Unresolved);
            return Ok(());
        };
        let Callee { method, appendix, receiver_class, .. } = callee;
        if method.is_static() && self.require_usable(method.holder()).is_none() {
            self.deoptimize(Reason::Unresolved);
            return Ok(());
        }
        let mut arguments = self.pop_slots(usize::from(method.argument_slots) - usize::from(appendix.is_some()));
        arguments.extend(appendix.map(|appendix| self.emitter().object(appendix)));
        if callee.has_receiver {
            self.check_non_null(arguments[0]);
        }
        let result = if callee.dispatches {
            let profile = self.method.receivers(self.bci);
            self.dispatch(method, receiver_class, profile, &arguments)?
        } else {
            self.require_class(arguments.first(), receiver_class);
            self.call(method, &arguments)?
        };
        if self.method.result_slots(self.bci) > 0 {
            self.push(result);
        }
        Ok(())
    }

    /// The verifier does not check interface types, so calls do.
    fn require_class(&mut self, receiver: Option<&Value>, class: Option<ClassId>) {
        if let (Some(&receiver), Some(class)) = (receiver, class) {
            let is_instance = self.emitter().emit(Op::IsInstance(class, OnNull::Impossible), Kind::Int, &[receiver]);
            self.guard(is_instance, true, Reason::Delegated);
        }
    }

    /// A call that selects its target. `profile` has the likely classes of the receiver with their shares.
    fn dispatch(
        &mut self,
        method: MethodId,
        required: Option<ClassId>,
        mut profile: Vec<(ClassId, f32)>,
        arguments: &[Value],
    ) -> Result<Value, Refusal> {
        let (receiver, facts) = (arguments[0], self.shared.emitter.facts(arguments[0]));
        let inherited =
            facts.class.filter(|&class| !class.is_interface() && required.is_none_or(|it| class.is_subtype_of(it)));
        if let Some(target) =
            inherited.and_then(|class| class.select(method)).filter(|it| it.flags.contains(AccessFlags::FINAL))
        {
            return self.call_selected(target, arguments);
        }
        let is_complete = profile.iter().map(|row| row.1).sum::<f32>() > 0.9999 && self.may_guess(Reason::Class);
        if let Some(class) = facts.exact_class() {
            profile = vec![(class, 1.0)];
        }
        let admits = |bound: Option<ClassId>, class: ClassId| bound.is_none_or(|bound| class.is_subtype_of(bound));
        profile.retain(|&(class, _)| admits(facts.class.filter(|bound| !bound.is_interface()), class));
        let selections =
            profile.iter().filter(|&&(class, share)| admits(required, class) && (is_complete || share >= LEAST_SHARE));
        let mut rows: Vec<_> =
            selections.filter_map(|&(class, share)| Some((class, share, class.select(method)?))).collect();
        let is_complete = is_complete && rows.len() == profile.len();

        // One test of the selected method covers every class that inherits it.
        if rows.len() != 1 && method.has_one_implementation() && self.may_guess(Reason::Class) {
            let (selected, expected) =
                (self.select(method, receiver), self.emitter().constant(Kind::Long, method.address()));
            let is_expected = self.emitter().test(Test::Equal, selected, expected);
            self.guard(is_expected, true, Reason::Class);
            return self.call_selected(method, arguments);
        }
        if self.shared.emitter.frequency() < COLD && rows.len() > 1 {
            rows.clear();
        }

        rows.iter().for_each(|&(class, ..)| self.emitter().constants.depend_on(class));
        let (mut results, mut remaining, inlined_before) = (Vec::new(), 1.0f32, self.inlined_calls);
        for (index, &(class, share, target)) in rows.iter().enumerate() {
            let has_class = self.emitter().has_class(receiver, class);
            let mut others = None;
            if is_complete && index + 1 == rows.len() {
                self.guard(has_class, true, Reason::Class);
            } else {
                let [matched, unmatched] = self.emitter().branch(has_class, (share / remaining).clamp(0.01, 0.99));
                self.emitter().resume(matched);
                others = unmatched;
            }
            let result = self.call(target, arguments)?;
            results.extend(self.result_edge(result));
            self.emitter().resume(others);
            remaining = (remaining - share).max(0.01);
        }
        let treatment = match self.shared.emitter.is_reachable() {
            true if rows.is_empty() => Treatment::Dispatched,
            true => Treatment::PartlyDirect,
            false if self.inlined_calls > inlined_before => Treatment::Inlined,
            false => Treatment::Direct,
        };
        treatment.note(self.method, self.bci);
        // Selection itself proves that the receiver has the interface that declares the method.
        self.require_class(Some(&receiver), required.filter(|&class| class != method.holder()));
        let selected = self.select(method, receiver);
        if method.holder().is_interface() {
            self.require_non_zero(selected, Reason::Delegated);
        }
        let result = self.emit_call(selected, method.result, method.result_facts(), arguments)?;
        results.extend(self.result_edge(result));
        Ok(self.merge_results(results, method.result))
    }

    /// A call that dispatches, but can only have this target.
    fn call_selected(&mut self, target: MethodId, arguments: &[Value]) -> Result<Value, Refusal> {
        let inlined_before = self.inlined_calls;
        let result = self.call(target, arguments);
        if self.inlined_calls > inlined_before { Treatment::Inlined } else { Treatment::Direct }
            .note(self.method, self.bci);
        result
    }

    fn select(&mut self, method: MethodId, receiver: Value) -> Value {
        let class = self.emitter().emit(Op::ClassOf, Kind::Int, &[receiver]);
        self.emitter().emit(Op::Dispatch(method), Kind::Long, &[class])
    }

    pub(super) fn result_edge(&mut self, result: Value) -> Option<Edge> {
        self.emitter().suspend().map(|path| Edge { path, values: vec![Some(result)] })
    }

    pub(super) fn merge_results(&mut self, mut results: Vec<Edge>, kind: Kind) -> Value {
        if kind == Kind::Void {
            results.iter_mut().for_each(|edge| edge.values.clear());
        }
        let merged = self.emitter().merge(results).pop().flatten();
        merged.unwrap_or_else(|| self.emitter().constant(kind.on_stack(), 0))
    }

    /// A call whose target is known. The result of a `void` method is of kind `Void`.
    pub(super) fn call(&mut self, method: MethodId, arguments: &[Value]) -> Result<Value, Refusal> {
        let kind = method.result;
        if !self.shared.emitter.is_reachable() {
            return Ok(self.emitter().constant(kind.on_stack(), 0));
        }
        if let Some(result) = self.intrinsic(method, arguments)? {
            self.inlined_calls += 1;
            return Ok(result);
        }
        if let Some((callee, count)) = method.linked_target(arguments.len(), |index| {
            self.shared.emitter.known_object(arguments[index]).map(|known| known.handle.get())
        }) {
            self.emitter().constants.depend_on(callee.method.holder());
            let arguments = &arguments[..count];
            if callee.has_receiver {
                self.require_non_zero(arguments[0], Reason::Delegated);
            }
            return match callee.dispatches {
                true => self.dispatch(callee.method, None, Vec::new(), arguments),
                false => self.call(callee.method, arguments),
            };
        }
        if let Some((target, count)) = self.load_linked_target(method, arguments) {
            return self.emit_call(target, kind, Facts::of_kind(kind), &arguments[..count]);
        }
        let result = match self.plan_inlining(method) {
            Some(plan) => self.inline(method, plan, arguments)?,
            None => self.call_out_of_line(method, arguments)?,
        };
        // A box may come from the cache or be new, so no one store shows what it holds.
        method.boxed_offset().into_iter().for_each(|offset| self.emitter().assume_field(result, offset, arguments[0]));
        Ok(result)
    }

    /// Of a method handle's linker whose handle or member is not constant: what it calls, and with how many arguments.
    fn load_linked_target(&mut self, linker: MethodId, arguments: &[Value]) -> Option<(Value, usize)> {
        let (Body::Linker(_), name) = (linker.body, linker.name.bytes()) else { return None };
        let (mut member, path, count) = match name {
            b"invokeBasic" => (arguments[0], &world::entry_offsets()[..], arguments.len()),
            b"linkToNative" => return None,
            _ => (arguments[arguments.len() - 1], &[][..], arguments.len() - 1),
        };
        let mut load = |object: Value, offset: u32, kind: Kind| {
            self.require_non_zero(object, Reason::Delegated);
            let place = Place::Field { offset, constancy: Constancy::Mutable };
            self.emitter().emit(Op::Load(Access { kind, place, order: Order::Plain }), kind, &[object])
        };
        path.iter().for_each(|&offset| member = load(member, offset, Kind::Reference));
        let mut target = load(member, HIDDEN_WORD_OFFSET as u32, Kind::Long);
        self.require_non_zero(target, Reason::Delegated);
        if name != b"linkToStatic" {
            self.require_non_zero(arguments[0], Reason::Delegated);
        }
        if matches!(name, b"linkToVirtual" | b"linkToInterface") {
            let select = Op::Leaf(Leaf::pure(routines::select_for as *const ()));
            target = self.emitter().emit(select, Kind::Long, &[arguments[0], target]);
            self.require_non_zero(target, Reason::Delegated);
        }
        Some((target, count))
    }

    pub(super) fn call_out_of_line(&mut self, method: MethodId, arguments: &[Value]) -> Result<Value, Refusal> {
        if method.is_leaf() {
            let kind = method.result;
            return Ok(self.emitter().emit_with(
                Op::LeafMethod(method),
                kind.on_stack(),
                arguments,
                method.result_facts(),
            ));
        }
        let callee = self.emitter().constant(Kind::Long, method.address());
        self.emit_call(callee, method.result, method.result_facts(), arguments)
    }

    pub(super) fn emit_call(
        &mut self,
        callee: Value,
        result: Kind,
        facts: Facts,
        arguments: &[Value],
    ) -> Result<Value, Refusal> {
        let (op, inputs) = (Op::Call(self.position()), [&[callee], arguments].concat());
        let value = self.emitter().emit_with(op, result.on_stack(), &inputs, facts);
        self.catch()?;
        Ok(value)
    }

    fn plan_inlining(&mut self, method: MethodId) -> Option<Arc<Plan>> {
        if !method.is_bytecode() || method.hints.contains(Hints::DONT_INLINE) || !method.sites().was_reached(0) {
            return None;
        }
        if weft_runtime::vm().options.white_box && crate::tiering::is_refused(method) {
            return None;
        }
        let is_forced = |method: MethodId| method.hints.intersects(Hints::FORCE_INLINE | Hints::LAMBDA_FORM_COMPILED);
        let (position, bytes) = (self.position(), method.code().bytecode().len());
        let (nodes, frequency) = (self.shared.emitter.graph.nodes.len(), self.shared.emitter.frequency());
        let is_worth_it = if is_forced(method) || bytes <= TINY_BYTES {
            nodes < FORCED_NODE_BUDGET && (frequency >= COLD / 10.0 || bytes <= TINY_BYTES)
        } else {
            let is_hot = frequency >= HOT_FREQUENCY && bytes <= HOT_BYTES;
            let large = if frequency >= LOOP_FREQUENCY { LARGE_IN_LOOP_CODE_BYTES } else { LARGE_CODE_BYTES };
            (is_hot || (frequency >= COLD && bytes <= SMALL_BYTES))
                && nodes < NODE_BUDGET
                && crate::tiering::code_bytes(method) < large
                && position.chain().filter(|position| !is_forced(position.method)).count() < DEEPEST
        };
        let recursions = position.chain().filter(|position| position.method == method).count();
        let may_recurse = recursions < 2 || method.hints.contains(Hints::LAMBDA_FORM_COMPILED);
        if !is_worth_it || !may_recurse || position.chain().count() >= DEEPEST_FORCED {
            return None;
        }
        self.shared.plans.of(method)
    }

    fn inline(&mut self, method: MethodId, plan: Arc<Plan>, arguments: &[Value]) -> Result<Value, Refusal> {
        self.inlined_calls += 1;
        let caller = self.as_caller();
        let mut callee = Parser::new(self.shared, method, plan, Some(caller));
        callee.enter_method(arguments);
        callee.parse()?;
        let Parser { returns, throws, .. } = callee;
        if let [Some(exception)] = self.emitter().merge(throws)[..] {
            self.throw(exception)?;
        }
        Ok(self.merge_results(returns, method.result))
    }
}
