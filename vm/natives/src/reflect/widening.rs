//! The conversions that reflection applies to arguments and array elements.

use weft_runtime::{Context, Exception, Kind, Result, Slot, Thrown, ToRef, object};

/// The identity, or a widening primitive conversion (JLS 5.1.2).
fn convert(from: Kind, to: Kind, value: Slot) -> Option<Slot> {
    use Kind::*;
    let int = value.get::<i32>();
    Some(match (from, to) {
        _ if from == to => value,
        (Byte, Short) | (Byte | Short | Char, Int) => value,
        (Byte | Short | Char | Int, Long) => Slot::of(i64::from(int)),
        (Byte | Short | Char | Int, Float) => Slot::of(int as f32),
        (Byte | Short | Char | Int, Double) => Slot::of(f64::from(int)),
        (Long, Float) => Slot::of(value.get::<i64>() as f32),
        (Long, Double) => Slot::of(value.get::<i64>() as f64),
        (Float, Double) => Slot::of(f64::from(value.get::<f32>())),
        _ => return None,
    })
}

pub(super) fn throw_mismatch(cx: &mut Context) -> Thrown {
    cx.throw(Exception::IllegalArgument, "argument type mismatch")
}

/// It does not collect unless it fails.
pub(super) fn widen(cx: &mut Context, from: Kind, to: Kind, value: Slot) -> Result<Slot> {
    convert(from, to, value).ok_or_else(|| throw_mismatch(cx))
}

/// What a box holds, as a primitive of the kind `to`. It does not collect unless it fails.
pub(super) fn unbox(cx: &mut Context, boxed: impl ToRef, to: Kind) -> Result<Slot> {
    match object::unbox(boxed) {
        Some((from, value)) => widen(cx, from, to, value),
        None if boxed.to_ref().is_null() => Err(cx.throw_bare(Exception::IllegalArgument)),
        None => Err(throw_mismatch(cx)),
    }
}
