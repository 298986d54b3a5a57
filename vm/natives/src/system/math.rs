//! The bits of floats, and the functions of `Math` for which the processor or the C library is quicker than the JDK's
//! Java code. glibc keeps these within the one unit in the last place that `Math` allows. `StrictMath` stays Java.

use weft_runtime::{Context, leaf};

use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/lang/Float" {
        "floatToRawIntBits" => leaf!(|_: &mut Context, value: f32| value.to_bits() as i32),
        "intBitsToFloat" => leaf!(|_: &mut Context, bits: i32| f32::from_bits(bits as u32)),
    }
    "java/lang/Double" {
        "doubleToRawLongBits" => leaf!(|_: &mut Context, value: f64| value.to_bits() as i64),
        "longBitsToDouble" => leaf!(|_: &mut Context, bits: i64| f64::from_bits(bits as u64)),
    }
    "java/lang/StrictMath" {
        "sqrt" => leaf!(|_: &mut Context, x: f64| x.sqrt()),
    }
    "java/lang/Math" {
        "sin" => leaf!(|_: &mut Context, x: f64| x.sin()),
        "cos" => leaf!(|_: &mut Context, x: f64| x.cos()),
        "tan" => leaf!(|_: &mut Context, x: f64| x.tan()),
        "exp" => leaf!(|_: &mut Context, x: f64| x.exp()),
        "log" => leaf!(|_: &mut Context, x: f64| x.ln()),
        "pow" => leaf!(power),
        "fma" "(DDD)D" => leaf!(|_: &mut Context, a: f64, b: f64, c: f64| a.mul_add(b, c)),
        "fma" "(FFF)F" => leaf!(|_: &mut Context, a: f32, b: f32, c: f32| a.mul_add(b, c)),
    }
};

fn power(_: &mut Context, base: f64, exponent: f64) -> f64 {
    match exponent {
        2.0 => base * base,
        // C gives 1 here.
        _ if base.abs() == 1.0 && !exponent.is_finite() => f64::NAN,
        _ => base.powf(exponent),
    }
}
