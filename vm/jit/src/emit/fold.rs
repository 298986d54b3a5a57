//! Pure operations whose results are known, or are simpler operations.

use weft_classfile::Kind;

use super::Emitter;
use super::arithmetic::{self, is_real};
use crate::graph::{Binary, Facts, Inputs, OnNull, Op, Test, Unary, Value};
use crate::world::ClassId;

impl Emitter {
    /// Picks one of an operation's equal forms, so that value numbering finds the others.
    pub(super) fn canonicalize(&mut self, op: &mut Op, kind: Kind, inputs: &mut Inputs) {
        for input in inputs.iter_mut() {
            let Facts { min, max, .. } = self.facts(*input);
            if min == max {
                *input = self.int(min);
            }
        }
        let commutes = match op {
            Op::Binary(binary) => binary.commutes() && !is_real(kind),
            Op::Test(test) => *test == Test::Equal,
            Op::IsInstance(_, on_null) if self.facts(inputs[0]).is_non_null => {
                *on_null = OnNull::Impossible;
                false
            }
            _ => false,
        };
        let rank = |value: Value| (self.graph.bits(value).is_some(), self.graph[value].op.is_constant(), value);
        if commutes && rank(inputs[0]) > rank(inputs[1]) {
            inputs.swap(0, 1);
        }
    }

    pub(super) fn fold(&mut self, op: &Op, kind: Kind, inputs: &[Value]) -> Option<Value> {
        let first = *inputs.first()?;
        match *op {
            Op::Unary(unary) => self.fold_unary(unary, kind, first),
            Op::Binary(binary) => self.fold_binary(binary, kind, first, inputs[1]),
            Op::Test(test) => self.fold_test(test, first, inputs[1]),
            Op::Compare { unordered } => {
                let order =
                    arithmetic::order(self.graph[first].kind, self.graph.bits(first)?, self.graph.bits(inputs[1])?);
                Some(self.int(order.map_or(unordered, |order| order as i8).into()))
            }
            Op::Select if inputs[1] == inputs[2] => Some(inputs[1]),
            Op::Select => Some(inputs[if self.facts(first).truth()? { 1 } else { 2 }]),
            Op::ClassOf => Some(self.int(self.facts(first).exact_class()?.address())),
            Op::Length => match self.graph[first].op {
                Op::New(..) => self.graph[first].inputs.first().copied(),
                Op::Object(array) if array.class.is_array() => Some(self.int(array.handle.get().array_length() as i32)),
                _ => None,
            },
            Op::Mirror => Some(self.object(ClassId::at(self.graph.bits(first)?).mirror())),
            Op::Dispatch(method) => {
                let target = ClassId::at(self.graph.bits(first)?).select(method)?;
                Some(self.constant(Kind::Long, target.address()))
            }
            Op::IsInstance(class, on_null) => self.fold_type_test(class, on_null, first),
            Op::IsStorable if self.graph.bits(inputs[1]).is_some() => Some(self.int(1)),
            Op::IsStorable => {
                let component = self.facts(first).exact_class()?.component()?;
                Some(self.emit(Op::IsInstance(component, OnNull::True), Kind::Int, &[inputs[1]]))
            }
            _ => None,
        }
    }

    fn fold_type_test(&mut self, class: ClassId, on_null: OnNull, object: Value) -> Option<Value> {
        if self.graph.bits(object).is_some() {
            return Some(self.int((on_null == OnNull::True).into()));
        }
        let verdict = if class.is_object() { Some(true) } else { self.facts(object).is_instance(class) };
        Some(match (verdict, on_null) {
            (None, OnNull::Impossible) if class.has_no_subtypes() => self.has_class(object, class),
            (None, _) => return None,
            (Some(true), OnNull::False) => {
                let is_null = self.is_zero(object);
                self.is_zero(is_null)
            }
            (Some(false), OnNull::True) => self.is_zero(object),
            (Some(verdict), _) => self.int(verdict.into()),
        })
    }

    fn fold_unary(&mut self, unary: Unary, kind: Kind, operand: Value) -> Option<Value> {
        let node = &self.graph[operand];
        match (unary, &node.op) {
            (_, &Op::Constant(bits)) => Some(self.constant(kind, arithmetic::unary(unary, node.kind, kind, bits)?)),
            (Unary::Narrow(narrow), _) => self.facts(operand).is_within(Facts::of_kind(narrow)).then_some(operand),
            (Unary::Convert, Op::Unary(Unary::Convert)) if (kind, node.kind) == (Kind::Int, Kind::Long) => {
                Some(node.inputs[0]).filter(|&original| self.graph[original].kind == Kind::Int)
            }
            (Unary::Reinterpret, Op::Unary(Unary::Reinterpret)) => Some(node.inputs[0]),
            _ => None,
        }
    }

    fn fold_binary(&mut self, binary: Binary, kind: Kind, left: Value, right: Value) -> Option<Value> {
        use Binary::*;
        let constant = self.graph.bits(right);
        if let (Some(a), Some(b)) = (self.graph.bits(left), constant) {
            return Some(self.constant(kind, arithmetic::binary(binary, kind, a, b)?));
        }
        if is_real(kind) {
            return None;
        }
        match (binary, constant) {
            (Add | Sub | Or | Xor | Shl | Shr | Ushr, Some(0)) | (Mul | Div, Some(1)) | (And, Some(-1)) => Some(left),
            (Mul | And, Some(0)) | (Or, Some(-1)) => Some(right),
            (And | Or | Min | Max, _) if left == right => Some(left),
            (Sub | Xor, _) if left == right => Some(self.constant(kind, 0)),
            (Sub, Some(b)) => {
                let negated = self.constant(kind, b.wrapping_neg());
                Some(self.binary(Add, left, negated))
            }
            _ => None,
        }
    }

    fn fold_test(&mut self, test: Test, left: Value, right: Value) -> Option<Value> {
        if self.graph.bits(right) == Some(0)
            && let Op::Compare { unordered } = self.graph[left].op
            && matches!(test, Test::Equal | Test::Less)
        {
            let [a, b] = [0, 1].map(|index| self.graph[left].inputs[index]);
            return Some(if test == Test::Equal { self.test(test, a, b) } else { self.less(a, b, unordered < 0) });
        }
        if self.graph.bits(left) == Some(0)
            && let (Op::Compare { unordered }, Test::Less) = (&self.graph[right].op, test)
        {
            let [a, b] = [0, 1].map(|index| self.graph[right].inputs[index]);
            return Some(self.less(b, a, *unordered > 0));
        }
        if test == Test::Equal
            && let Some(same_class) = self.compare_mirrors(left, right)
        {
            return Some(same_class);
        }
        let verdict = self.decide(test, left, right)?;
        Some(self.int(verdict.into()))
    }

    fn less(&mut self, left: Value, right: Value, or_unordered: bool) -> Value {
        if or_unordered && is_real(self.graph[left].kind) {
            let opposite = self.test(Test::LessOrEqual, right, left);
            self.is_zero(opposite)
        } else {
            self.test(Test::Less, left, right)
        }
    }

    /// Turns `a.getClass() == b` into a test of classes, which needs no mirror and proves a type.
    fn compare_mirrors(&mut self, left: Value, right: Value) -> Option<Value> {
        if self.graph[left].op != Op::Mirror {
            return None;
        }
        let class = match self.graph[right].op {
            Op::Mirror => self.graph[right].inputs[0],
            Op::Object(mirror) => self.int(mirror.mirrored?.address()),
            _ => return None,
        };
        Some(self.test(Test::Equal, self.graph[left].inputs[0], class))
    }

    fn decide(&mut self, test: Test, left: Value, right: Value) -> Option<bool> {
        let kind = self.graph[left].kind;
        if let (Some(a), Some(b)) = (self.graph.bits(left), self.graph.bits(right)) {
            return Some(arithmetic::test(test, kind, a, b));
        }
        if left == right && !is_real(kind) {
            return Some(test == Test::Equal);
        }
        let (a, b) = (self.facts(left), self.facts(right));
        match (kind, test) {
            (Kind::Reference, _) if self.graph.bits(right).is_some() => a.is_non_null.then_some(false),
            (Kind::Reference, _) => {
                let has_identity = |value: Value| matches!(self.graph[value].op, Op::Object(_) | Op::New(..));
                (has_identity(left) && has_identity(right)).then_some(false)
            }
            (Kind::Int, Test::Equal) => (a.max < b.min || b.max < a.min).then_some(false),
            (Kind::Int, Test::Less) if a.max < b.min => Some(true),
            (Kind::Int, Test::Less) => (a.min >= b.max).then_some(false),
            // This is what removes a bounds check under `i < array.length`.
            (Kind::Int, Test::Below) if a.min >= 0 && b.min >= 0 => {
                let less = self.test(Test::Less, left, right);
                self.facts(less).truth()
            }
            _ => None,
        }
    }
}
