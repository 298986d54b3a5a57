//! Java's arithmetic on constants, which are bits as `Op::Constant` holds them. `None` leaves it to run time.

use std::cmp::Ordering;

use weft_classfile::Kind;

use crate::graph::{Binary, Test, Unary};

/// Every `float` is a `double`.
fn real(kind: Kind, bits: i64) -> f64 {
    if kind == Kind::Float { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// Rounding twice is harmless for one basic operation, as a `double` has over twice the digits of a `float`. The bits
/// of a NaN are the processor's to choose.
fn real_bits(kind: Kind, value: f64) -> Option<i64> {
    let bits = if kind == Kind::Float { (value as f32).to_bits().into() } else { value.to_bits() };
    (!value.is_nan()).then_some(bits as i64)
}

pub fn is_real(kind: Kind) -> bool {
    matches!(kind, Kind::Float | Kind::Double)
}

pub fn unary(unary: Unary, from: Kind, to: Kind, a: i64) -> Option<i64> {
    let is_int = from == Kind::Int;
    Some(match (unary, is_real(from)) {
        (Unary::Reinterpret, _) => a,
        (Unary::Negate, true) => real_bits(to, -real(from, a))?,
        (Unary::Negate, false) => a.wrapping_neg(),
        (Unary::Absolute, false) => a.wrapping_abs(),
        (Unary::Convert, true) if to == Kind::Int => (real(from, a) as i32).into(),
        (Unary::Convert, true) if to == Kind::Long => real(from, a) as i64,
        (Unary::Convert, true) => real_bits(to, real(from, a))?,
        (Unary::Convert, false) if to == Kind::Float => (a as f32).to_bits().into(),
        (Unary::Convert, false) if to == Kind::Double => (a as f64).to_bits() as i64,
        (Unary::Convert, false) => a,
        (Unary::Narrow(Kind::Boolean), _) => a & 1,
        (Unary::Narrow(Kind::Byte), _) => (a as i8).into(),
        (Unary::Narrow(Kind::Char), _) => (a as u16).into(),
        (Unary::Narrow(Kind::Short), _) => (a as i16).into(),
        (Unary::LeadingZeros, _) => if is_int { (a as i32).leading_zeros() } else { a.leading_zeros() }.into(),
        (Unary::TrailingZeros, _) => if is_int { (a as i32).trailing_zeros() } else { a.trailing_zeros() }.into(),
        _ => return None,
    })
}

pub fn binary(binary: Binary, kind: Kind, a: i64, b: i64) -> Option<i64> {
    if is_real(kind) {
        let (a, b) = (real(kind, a), real(kind, b));
        let result = match binary {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
            _ => return None,
        };
        return real_bits(kind, result);
    }
    let (shift, unsigned) = if kind == Kind::Int { (b & 31, u64::from(a as u32)) } else { (b & 63, a as u64) };
    Some(match binary {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div if b != 0 => a.wrapping_div(b),
        Binary::Rem if b != 0 => a.wrapping_rem(b),
        Binary::Shl => a << shift,
        Binary::Shr => a >> shift,
        Binary::Ushr => (unsigned >> shift) as i64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        _ => return None,
    })
}

/// `None` if either is a NaN.
pub fn order(kind: Kind, a: i64, b: i64) -> Option<Ordering> {
    if is_real(kind) { real(kind, a).partial_cmp(&real(kind, b)) } else { Some(a.cmp(&b)) }
}

pub fn test(test: Test, kind: Kind, a: i64, b: i64) -> bool {
    order(kind, a, b).is_some_and(|order| match test {
        Test::Equal => order.is_eq(),
        Test::Less => order.is_lt(),
        Test::LessOrEqual => order.is_le(),
        // Sign extension keeps the unsigned order of `Int`s.
        Test::Below => (a as u64) < b as u64,
    })
}
