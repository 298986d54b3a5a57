//! The checks after which an instruction throws, and casts.
//!
//! A check that has never failed is a guard, so that the interpreter throws. One that has gets a path of its own, on
//! which the runtime makes the exception and the compiled code looks for its handler.

use weft_classfile::Kind;
use weft_runtime::class::SubtypeTest;
use weft_runtime::execution::{Routine, routine_word};

use super::Parser;
use crate::graph::{COLD, Facts, OnNull, Op, Reason, Test, Value};
use crate::history::Treatment;
use crate::routines;
use crate::world::ClassId;

impl Parser<'_> {
    /// Unless the condition has this truth, throws what `make` gives for `arguments`.
    fn check(&mut self, condition: Value, expected: bool, make: Routine, arguments: &[Value]) {
        if self.shared.emitter.facts(condition).truth() == Some(expected) || !self.has_failed(Reason::Throws) {
            return self.guard(condition, expected, Reason::Throws);
        }
        let (position, emitter) = (self.position(), self.emitter());
        let mut paths = emitter.branch(condition, if expected { 1.0 - COLD } else { COLD });
        emitter.resume(paths[usize::from(expected)].take());
        if emitter.is_reachable() {
            let inputs = [&[emitter.constant(Kind::Long, routine_word(make) as i64)], arguments].concat();
            let exception = emitter.emit_with(Op::Call(position), Kind::Reference, &inputs, Facts::NON_NULL);
            if let Err(refusal) = self.throw(exception) {
                self.shared.refusal = Some(refusal);
                self.emitter().suspend();
            }
        }
        self.emitter().resume(paths[usize::from(!expected)].take());
    }

    pub(super) fn check_non_null(&mut self, object: Value) {
        let is_null = self.emitter().is_zero(object);
        self.check(is_null, false, routines::null_pointer, &[]);
    }

    pub(super) fn check_divisor(&mut self, divisor: Value) {
        let is_zero = self.emitter().is_zero(divisor);
        self.check(is_zero, false, routines::division_by_zero, &[]);
    }

    pub(super) fn check_bounds(&mut self, array: Value, index: Value) {
        let length = self.emitter().emit(Op::Length, Kind::Int, &[array]);
        let is_within = self.emitter().test(Test::Below, index, length);
        self.check(is_within, true, routines::index_out_of_bounds, &[index, length]);
    }

    pub(super) fn check_cast(&mut self, index: u16, object: Value) {
        let is_castable = self.test_type(index, object, OnNull::True);
        if let Some(class) = self.method.resolved_class(index) {
            let class = self.emitter().int(class.address());
            self.check(is_castable, true, routines::class_cast, &[object, class]);
        }
    }

    /// A test of null needs no class, so a site that has seen only null has never resolved its own.
    pub(super) fn test_type(&mut self, index: u16, object: Value, on_null: OnNull) -> Value {
        let Some(class) = self.method.resolved_class(index) else {
            let is_null = self.emitter().is_zero(object);
            self.guard(is_null, true, Reason::Unresolved);
            return self.emitter().int((on_null == OnNull::True).into());
        };
        let is_known = self.shared.emitter.facts(object).is_instance(class).is_some();
        let treatment = match self.only_operand_class(class, object).filter(|_| !is_known) {
            Some(seen) => {
                self.emitter().constants.depend_on(seen);
                self.require_non_zero(object, Reason::Class);
                let has_class = self.emitter().has_class(object, seen);
                self.guard(has_class, true, Reason::Class);
                Treatment::Guessed
            }
            None if is_known => Treatment::Removed,
            None => Treatment::Tested,
        };
        treatment.note(self.method, self.bci);
        self.emitter().emit(Op::IsInstance(class, on_null), Kind::Int, &[object])
    }

    /// The one class that a test for `target` has seen, if a guard for it beats the test.
    fn only_operand_class(&self, target: ClassId, object: Value) -> Option<ClassId> {
        let is_slow = !matches!(target.subtype_test, SubtypeTest::Display(_)) && !target.has_no_subtypes();
        let bound = self.shared.emitter.facts(object).class;
        let seen = (is_slow && self.may_guess(Reason::Class)).then(|| self.method.only_operand_class(self.bci))?;
        seen.filter(|seen| bound.is_none_or(|bound| seen.is_subtype_of(bound)))
    }
}
