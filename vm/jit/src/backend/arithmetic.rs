//! Arithmetic and comparisons.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I32};
use cranelift_codegen::ir::{self, InstBuilder};
use smallvec::SmallVec;
use weft_classfile::Kind;

use super::lower::Lowering;
use super::values::type_of;
use crate::graph::{Binary, Node, Op, Test, Unary};

impl Lowering<'_> {
    pub fn lower_arithmetic(&mut self, node: &Node) -> ir::Value {
        let inputs: SmallVec<[ir::Value; 3]> = node.inputs.iter().map(|&input| self.get(input)).collect();
        match (&node.op, &inputs[..]) {
            (&Op::Unary(unary), &[operand]) => self.lower_unary(unary, operand, type_of(node.kind)),
            (Op::Binary(Binary::Div), &[left, right]) if type_of(node.kind).is_int() => {
                let divisor = &self.graph[node.inputs[1]];
                let never_minus_one =
                    divisor.facts.min >= 0 || self.graph.bits(node.inputs[1]).is_some_and(|bits| bits != -1);
                if never_minus_one { self.builder.ins().sdiv(left, right) } else { self.divide(left, right) }
            }
            (&Op::Binary(binary), &[left, right]) => self.lower_binary(binary, left, right),
            (&Op::Test(test), &[left, right]) => self.lower_test(test, left, right),
            (&Op::Compare { unordered }, &[left, right]) => self.lower_compare(unordered, left, right),
            (Op::Select, &[condition, yes, no]) => self.builder.ins().select(condition, yes, no),
            (Op::MultiplyAdd, &[a, b, c]) => self.builder.ins().fma(a, b, c),
            (op, _) => unreachable!("{op:?} is not arithmetic"),
        }
    }

    /// Widens a value that was loaded or cut down to `kind`.
    pub fn widen(&mut self, value: ir::Value, kind: Kind) -> ir::Value {
        match kind {
            Kind::Boolean | Kind::Char => self.builder.ins().uextend(I32, value),
            Kind::Byte | Kind::Short => self.builder.ins().sextend(I32, value),
            _ => value,
        }
    }

    fn lower_unary(&mut self, unary: Unary, operand: ir::Value, to: ir::Type) -> ir::Value {
        let from = self.type_of_value(operand);
        let ins = self.builder.ins();
        let result = match unary {
            Unary::Negate if from.is_float() => ins.fneg(operand),
            Unary::Negate => ins.ineg(operand),
            Unary::Absolute if from.is_float() => ins.fabs(operand),
            Unary::Absolute => ins.iabs(operand),
            Unary::Convert => match (from.is_float(), to.is_float()) {
                (true, true) if to == F64 => ins.fpromote(to, operand),
                (true, true) => ins.fdemote(to, operand),
                (true, false) => ins.fcvt_to_sint_sat(to, operand),
                (false, true) => ins.fcvt_from_sint(to, operand),
                (false, false) if to == I32 => operand,
                (false, false) => ins.sextend(to, operand),
            },
            Unary::Reinterpret => self.cast(operand, to),
            Unary::Narrow(Kind::Boolean) => ins.band_imm_u(operand, 1),
            Unary::Narrow(kind) => {
                let narrow = ins.ireduce(type_of(kind), operand);
                self.widen(narrow, kind)
            }
            Unary::LeadingZeros => ins.clz(operand),
            Unary::TrailingZeros => ins.ctz(operand),
            Unary::CountOnes => ins.popcnt(operand),
            Unary::ReverseBytes => ins.bswap(operand),
            Unary::SquareRoot => ins.sqrt(operand),
            Unary::Floor => ins.floor(operand),
            Unary::Ceiling => ins.ceil(operand),
            Unary::Nearest => ins.nearest(operand),
        };
        if self.type_of_value(result) == to { result } else { self.builder.ins().ireduce(to, result) }
    }

    fn lower_binary(&mut self, binary: Binary, left: ir::Value, right: ir::Value) -> ir::Value {
        let is_float = self.type_of_value(left).is_float();
        let ins = self.builder.ins();
        match (binary, is_float) {
            (Binary::Add, true) => ins.fadd(left, right),
            (Binary::Sub, true) => ins.fsub(left, right),
            (Binary::Mul, true) => ins.fmul(left, right),
            (Binary::Div, _) => ins.fdiv(left, right),
            (Binary::Min, true) => ins.fmin(left, right),
            (Binary::Max, true) => ins.fmax(left, right),
            (Binary::Add, _) => ins.iadd(left, right),
            (Binary::Sub, _) => ins.isub(left, right),
            (Binary::Mul, _) => ins.imul(left, right),
            (Binary::Rem, _) => ins.srem(left, right),
            (Binary::Shl, _) => ins.ishl(left, right),
            (Binary::Shr, _) => ins.sshr(left, right),
            (Binary::Ushr, _) => ins.ushr(left, right),
            (Binary::And, _) => ins.band(left, right),
            (Binary::Or, _) => ins.bor(left, right),
            (Binary::Xor, _) => ins.bxor(left, right),
            (Binary::Min, _) => ins.smin(left, right),
            (Binary::Max, _) => ins.smax(left, right),
            (Binary::MulHigh, _) => ins.smulhi(left, right),
            (Binary::UnsignedMulHigh, _) => ins.umulhi(left, right),
        }
    }

    /// Cranelift traps on the smallest integer over -1, where Java wraps. So both operands are negated first.
    fn divide(&mut self, dividend: ir::Value, divisor: ir::Value) -> ir::Value {
        let is_minus_one = self.builder.ins().icmp_imm_s(IntCC::Equal, divisor, -1);
        let [dividend, divisor] = [dividend, divisor].map(|operand| {
            let negated = self.builder.ins().ineg(operand);
            self.builder.ins().select(is_minus_one, negated, operand)
        });
        self.builder.ins().sdiv(dividend, divisor)
    }

    fn lower_test(&mut self, test: Test, left: ir::Value, right: ir::Value) -> ir::Value {
        let (integer, float) = match test {
            Test::Equal => (IntCC::Equal, FloatCC::Equal),
            Test::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
            Test::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Test::Below => (IntCC::UnsignedLessThan, FloatCC::LessThan),
        };
        if self.type_of_value(left).is_float() {
            self.builder.ins().fcmp(float, left, right)
        } else {
            self.builder.ins().icmp(integer, left, right)
        }
    }

    fn lower_compare(&mut self, unordered: i8, left: ir::Value, right: ir::Value) -> ir::Value {
        // The one ordered outcome that differs from `unordered` has a test of its own.
        let (low, high) = if unordered < 0 { (right, left) } else { (left, right) };
        let fallback = if unordered < 0 { -1 } else { 1 };
        let (is_less, is_equal) = (self.lower_test(Test::Less, low, high), self.lower_test(Test::Equal, left, right));
        let [zero, fallback, opposite] = [0, fallback, -fallback].map(|result| self.int(result));
        let unequal = self.builder.ins().select(is_less, opposite, fallback);
        self.builder.ins().select(is_equal, zero, unequal)
    }
}
