//! Intrinsics that make and copy arrays.

use weft_classfile::Kind;
use weft_heap::ARRAY_ELEMENTS_OFFSET;

use super::Parser;
use crate::graph::{Binary, Facts, Op, Reason, Test, Unary, Value};
use crate::world::{ClassId, MethodId};
use crate::{Refusal, routines};

impl Parser<'_> {
    /// The class of a value that is known to be an array of primitives, or null.
    pub(super) fn primitive_array_class(&self, array: Value) -> Option<ClassId> {
        self.shared.emitter.facts(array).class.filter(|class| class.component().is_some_and(|it| it.is_primitive()))
    }

    pub(super) fn clone_object(&mut self, method: MethodId, original: Value) -> Result<Value, Refusal> {
        let copy = if let Some(class) = self.primitive_array_class(original) {
            let (zero, length) = (self.emitter().int(0), self.emitter().emit(Op::Length, Kind::Int, &[original]));
            let copy = self.allocate(class, Some(length));
            self.move_elements(class, [(original, zero), (copy, zero)], length);
            copy
        } else {
            self.try_leaf(routines::try_clone as *const (), Kind::Reference, &[original], method, &[original])?
        };
        let facts = self.shared.emitter.facts(original);
        self.emitter().learn(copy, facts);
        self.emitter().emit(Op::Publish, Kind::Void, &[copy]);
        Ok(copy)
    }

    pub(super) fn copy_array(&mut self, method: MethodId, arguments: &[Value]) -> Result<Value, Refusal> {
        let &[from, from_start, to, to_start, count] = arguments else { unreachable!("arraycopy has five arguments") };
        let class = self.primitive_array_class(from).filter(|&class| Some(class) == self.primitive_array_class(to));
        if let Some(class) = class.filter(|_| self.may_guess(Reason::Intrinsic)) {
            let runs = [(from, from_start), (to, to_start)];
            self.guard_runs(runs, count);
            return Ok(self.move_elements(class, runs, count));
        }
        let emitter = self.emitter();
        let [low, high] = [from_start, to_start].map(|start| emitter.unary(Unary::Convert, Kind::Long, start));
        let (mask, half) = (emitter.constant(Kind::Long, u32::MAX.into()), emitter.int(32));
        let (low, high) = (emitter.binary(Binary::And, low, mask), emitter.binary(Binary::Shl, high, half));
        let inputs = [from, to, emitter.binary(Binary::Or, low, high), count];
        self.try_leaf(routines::try_copy_elements as *const (), Kind::Int, &inputs, method, arguments)
    }

    /// Each array must have `count` elements from its start.
    fn guard_runs(&mut self, runs: [(Value, Value); 2], count: Value) {
        let emitter = self.emitter();
        let signs = runs.iter().fold(count, |signs, &(_, start)| emitter.binary(Binary::Or, signs, start));
        let zero = emitter.int(0);
        let is_negative = emitter.test(Test::Less, signs, zero);
        self.guard(is_negative, false, Reason::Intrinsic);
        for (array, start) in runs {
            self.require_non_zero(array, Reason::Intrinsic);
            let emitter = self.emitter();
            let (length, end) =
                (emitter.emit(Op::Length, Kind::Int, &[array]), emitter.binary(Binary::Add, start, count));
            let is_beyond = emitter.test(Test::Below, length, end);
            self.guard(is_beyond, false, Reason::Intrinsic);
        }
    }

    /// Copies from the first array and start to the second, within bounds.
    fn move_elements(&mut self, class: ClassId, runs: [(Value, Value); 2], count: Value) -> Value {
        let emitter = self.emitter();
        let shift = emitter.int(class.shape.element_size_log2().into());
        let [from, to, bytes] = [(runs[0].1, ARRAY_ELEMENTS_OFFSET), (runs[1].1, ARRAY_ELEMENTS_OFFSET), (count, 0)]
            .map(|(elements, header)| {
                let elements = emitter.unary(Unary::Convert, Kind::Long, elements);
                let (bytes, header) =
                    (emitter.binary(Binary::Shl, elements, shift), emitter.constant(Kind::Long, header as i64));
                emitter.binary(Binary::Add, bytes, header)
            });
        emitter.emit(Op::Copy(class.shape.element_size_log2()), Kind::Void, &[runs[0].0, from, runs[1].0, to, bytes])
    }

    pub(super) fn new_array_of_any(&mut self, method: MethodId, arguments: &[Value]) -> Result<Value, Refusal> {
        let array =
            self.try_leaf(routines::try_new_array as *const (), Kind::Reference, arguments, method, arguments)?;
        self.emitter().learn(array, Facts::NON_NULL);
        self.emitter().emit(Op::Publish, Kind::Void, &[array]);
        Ok(array)
    }
}
