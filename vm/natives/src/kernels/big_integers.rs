//! `BigInteger`'s multiplications, plain and modular, on 64-bit limbs where the JDK's Java code has 32.
//!
//! The JDK's arrays begin with the most significant word. Limbs here begin with the least.

use smallvec::{SmallVec, smallvec};
use weft_runtime::object::{elements, elements_mut};
use weft_runtime::{Context, Ref, leaf};

use super::{run, run_mut};
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/math/BigInteger" {
        "implMultiplyToLen" => leaf!(multiply),
        "implSquareToLen" => leaf!(|cx: &mut Context, x: Ref, words: i32, product: Ref| {
            multiply(cx, x, words, x, words, product)
        }),
        "implMontgomeryMultiply" => leaf!(multiply_modulo),
        "implMontgomerySquare" => leaf!(|cx: &mut Context, x: Ref, modulus: Ref, words: i32, inverse: i64, to: Ref| {
            multiply_modulo(cx, x, x, modulus, words, inverse, to)
        }),
    }
};

/// Numbers of up to 4,096 bits need no allocation.
type Limbs = SmallVec<[u64; 64]>;

fn read(array: Ref, words: i32) -> Limbs {
    let limb = |words: &[i32]| words.iter().fold(0, |limb, &word| limb << 32 | u64::from(word as u32));
    run(elements(&array), 0, words).rchunks(2).map(limb).collect()
}

fn write(limbs: &[u64], mut array: Ref, words: i32) -> Ref {
    let halves = limbs.iter().flat_map(|&limb| [limb as i32, (limb >> 32) as i32]);
    run_mut(elements_mut(&mut array), 0, words).iter_mut().rev().zip(halves).for_each(|(word, half)| *word = half);
    array
}

/// Adds a multiple of `limbs` to as many limbs of `sum`, and gives the carry.
fn add_multiple(sum: &mut [u64], limbs: &[u64], factor: u64) -> u64 {
    sum.iter_mut().zip(limbs).fold(0, |mut carry, (sum, &limb)| {
        (*sum, carry) = limb.carrying_mul_add(factor, *sum, carry);
        carry
    })
}

fn product_of(x: &[u64], y: &[u64]) -> Limbs {
    let mut product: Limbs = smallvec![0; x.len() + y.len()];
    for (index, &factor) in x.iter().enumerate() {
        product[index + y.len()] = add_multiple(&mut product[index..], y, factor);
    }
    product
}

fn multiply(_: &mut Context, x: Ref, x_words: i32, y: Ref, y_words: i32, product: Ref) -> Ref {
    write(&product_of(&read(x, x_words), &read(y, y_words)), product, x_words + y_words)
}

/// Montgomery's product of two numbers below the modulus. `inverse` times the modulus is -1 in the lowest limb.
fn multiply_modulo(_: &mut Context, x: Ref, y: Ref, modulus: Ref, words: i32, inverse: i64, to: Ref) -> Ref {
    let (mut product, modulus) = (product_of(&read(x, words), &read(y, words)), read(modulus, words));
    let (length, mut overflows) = (modulus.len(), false);
    for index in 0..length {
        let factor = product[index].wrapping_mul(inverse as u64);
        let carry = add_multiple(&mut product[index..], &modulus, factor);
        (product[index + length], overflows) = product[index + length].carrying_add(carry, overflows);
    }
    // The low half is now zero, and takes the high half less the modulus.
    let (difference, quotient) = product.split_at_mut(length);
    let mut borrows = false;
    for ((difference, limb), &subtrahend) in difference.iter_mut().zip(&*quotient).zip(&modulus) {
        (*difference, borrows) = limb.borrowing_sub(subtrahend, borrows);
    }
    write(if borrows && !overflows { quotient } else { difference }, to, words)
}
