//! Facts: those that an operation shows, and those that a test proves.

use weft_classfile::Kind;

use super::{CANDIDATES, Emitter};
use crate::graph::{Access, Binary, BlockId, Facts, OnNull, Op, Place, Test, Unary, Value};
use crate::world::ClassId;

impl Emitter {
    /// What is known of a value here.
    pub fn facts(&self, value: Value) -> Facts {
        self.path.as_ref().map_or(self.graph[value].facts, |path| self.facts_in(value, path.block))
    }

    pub(super) fn facts_in(&self, value: Value, block: BlockId) -> Facts {
        let mut learned = self.learned[value].iter().rev().take(CANDIDATES);
        learned.find(|(from, _)| self.graph.dominates(*from, block)).map_or(self.graph[value].facts, |found| found.1)
    }

    /// Records facts that hold from here on.
    pub fn learn(&mut self, value: Value, facts: Facts) {
        if let Some(block) = self.path.as_ref().map(|path| path.block) {
            self.learn_in(value, facts, block);
        }
    }

    pub(super) fn learn_in(&mut self, value: Value, facts: Facts, block: BlockId) {
        let before = self.facts_in(value, block);
        let after = before.and(facts);
        if after != before && !self.graph[value].op.is_constant() {
            self.learned[value].push((block, after));
        }
    }

    /// The plainest condition that decides this one, and whether it is its opposite.
    pub(super) fn strip_negations(&self, mut condition: Value) -> (Value, bool) {
        let mut is_inverted = false;
        while let (Op::Test(Test::Equal), &[left, right]) = (&self.graph[condition].op, &*self.graph[condition].inputs)
            && self.graph[left].kind == Kind::Int
            && self.graph.bits(right) == Some(0)
        {
            (condition, is_inverted) = (left, !is_inverted);
        }
        (condition, is_inverted)
    }

    /// Records what follows from a condition having this truth.
    pub(super) fn assume(&mut self, condition: Value, truth: bool) {
        let zero = self.int(0);
        self.assume_test(Test::Equal, condition, zero, !truth);
        let node = &self.graph[condition];
        match (&node.op, &*node.inputs) {
            (&Op::Test(test), &[left, right]) => self.assume_test(test, left, right, truth),
            (&Op::IsInstance(class, on_null), &[object]) if truth => {
                self.learn(object, Facts { is_non_null: on_null != OnNull::True, ..Facts::instance_or_null(class) });
            }
            _ => {}
        }
    }

    fn assume_test(&mut self, test: Test, left: Value, right: Value, truth: bool) {
        let (a, b) = (self.facts(left), self.facts(right));
        let at_most = |max: i32| Facts::range(i32::MIN, max);
        let at_least = |min: i32| Facts::range(min, i32::MAX);
        let (of_left, of_right) = match (self.graph[left].kind, test, truth) {
            (Kind::Reference, _, false) if self.graph.bits(right).is_some() => (Facts::NON_NULL, Facts::NONE),
            (Kind::Int, Test::Equal, true) => {
                if let (Op::ClassOf, Some(address)) = (&self.graph[left].op, self.graph.bits(right)) {
                    self.learn(self.graph[left].inputs[0], Facts::exactly(ClassId::at(address)));
                }
                (b, a)
            }
            (Kind::Int, Test::Equal, false) if b.min == b.max && a.min == b.min => {
                (at_least(a.min.saturating_add(1)), Facts::NONE)
            }
            (Kind::Int, Test::Less, true) => (at_most(b.max.saturating_sub(1)), at_least(a.min.saturating_add(1))),
            (Kind::Int, Test::Less, false) => (at_least(b.min), at_most(a.max)),
            (Kind::Int, Test::Below, true) if b.min >= 0 && b.max > 0 => {
                (Facts::range(0, b.max - 1), at_least(a.min.max(0).saturating_add(1)))
            }
            _ => return,
        };
        self.learn(left, of_left);
        self.learn(right, of_right);
    }

    /// The facts of a new node.
    pub(super) fn infer(&self, op: &Op, kind: Kind, inputs: &[Value]) -> Facts {
        match *op {
            Op::Test(_) | Op::IsInstance(..) | Op::IsStorable | Op::IsUsable(_) => Facts::BOOLEAN,
            Op::Compare { .. } => Facts::range(-1, 1),
            Op::Length => Facts::NON_NEGATIVE,
            Op::Load(Access { kind: Kind::Reference, place: Place::Element, .. }) => {
                self.facts(inputs[0]).class.and_then(ClassId::component).map_or(Facts::NONE, Facts::instance_or_null)
            }
            Op::Load(access) => Facts::of_kind(access.kind),
            Op::Unary(Unary::Narrow(narrow)) => Facts::of_kind(narrow),
            Op::Unary(Unary::LeadingZeros | Unary::TrailingZeros | Unary::CountOnes) => Facts::range(0, 64),
            Op::New(class, _) => Facts::exactly(class),
            Op::Mirror => Facts::exactly(ClassId::of_mirrors()),
            Op::Exception => Facts::NON_NULL,
            Op::Select => self.facts(inputs[1]).or(self.facts(inputs[2])),
            Op::Binary(binary) if kind == Kind::Int => range_of(binary, self.facts(inputs[0]), self.facts(inputs[1])),
            _ => Facts::NONE,
        }
    }
}

/// The range of an `Int` operation.
pub(super) fn range_of(binary: Binary, a: Facts, b: Facts) -> Facts {
    let wide = |facts: Facts| (i64::from(facts.min), i64::from(facts.max));
    let ((a_min, a_max), (b_min, b_max)) = (wide(a), wide(b));
    let shift = (b.min == b.max).then_some(b.min & 31);
    match (binary, shift) {
        (Binary::Add, _) => Facts::wrapping_range(a_min + b_min, a_max + b_max),
        (Binary::Sub, _) => Facts::wrapping_range(a_min - b_max, a_max - b_min),
        (Binary::Mul, _) if a.min >= 0 && b.min >= 0 => Facts::wrapping_range(a_min * b_min, a_max * b_max),
        (Binary::Div, _) if a.min >= 0 && b.min > 0 => Facts::range(0, a.max / b.min),
        (Binary::Rem, _) if b.min > 0 => Facts::range(if a.min >= 0 { 0 } else { 1 - b.max }, b.max - 1),
        (Binary::And, _) if a.min >= 0 && b.min >= 0 => Facts::range(0, a.max.min(b.max)),
        (Binary::And, _) if a.min >= 0 => Facts::range(0, a.max),
        (Binary::And, _) if b.min >= 0 => Facts::range(0, b.max),
        (Binary::Or | Binary::Xor, _) if a.min >= 0 && b.min >= 0 => {
            Facts::range(0, ((a.max.max(b.max) as u32 + 1).next_power_of_two() - 1) as i32)
        }
        (Binary::Shl, Some(shift)) => Facts::wrapping_range(a_min << shift, a_max << shift),
        (Binary::Shr, Some(shift)) => Facts::range(a.min >> shift, a.max >> shift),
        (Binary::Shr | Binary::Ushr, None) if a.min >= 0 => Facts::range(0, a.max),
        (Binary::Ushr, Some(shift)) if a.min >= 0 => Facts::range(a.min >> shift, a.max >> shift),
        (Binary::Ushr, Some(shift @ 1..)) => Facts::range(0, (u32::MAX >> shift) as i32),
        (Binary::Min, _) => Facts::range(a.min.min(b.min), a.max.min(b.max)),
        (Binary::Max, _) => Facts::range(a.min.max(b.min), a.max.max(b.max)),
        _ => Facts::NONE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::emit::arithmetic;

    #[test]
    fn every_result_lies_in_its_range() {
        use Binary::*;
        let mut random = fastrand::Rng::with_seed(5);
        let mut operand = || {
            let mut points = [0; 3].map(|_| match random.u32(..8) {
                0 => i32::MIN + random.i32(0..3),
                1 => i32::MAX - random.i32(0..3),
                _ => random.i32(..) >> random.u32(..32),
            });
            points.sort_unstable();
            let [min, value, max] = if random.u32(..3) == 0 { [points[1]; 3] } else { points };
            (Facts::range(min, max), [min, value, max][random.usize(..3)])
        };
        for _ in 0..50_000 {
            let ((a, left), (b, right)) = (operand(), operand());
            for binary in [Add, Sub, Mul, Div, Rem, Shl, Shr, Ushr, And, Or, Xor, Min, Max] {
                if let Some(result) = arithmetic::binary(binary, Kind::Int, left.into(), right.into()) {
                    let range = range_of(binary, a, b);
                    assert!(
                        (range.min..=range.max).contains(&(result as i32)),
                        "{left} {binary:?} {right} in {range:?}"
                    );
                }
            }
        }
    }
}
