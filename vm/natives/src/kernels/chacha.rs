//! ChaCha20 and Poly1305 (RFC 8439).

use chacha20::cipher::StreamCipherCore;
use chacha20::cipher::array::Array;
use chacha20::variants::Ietf;
use chacha20::{ChaChaCore, KeyIvInit, R20};
use weft_runtime::object::{bytes, bytes_mut, elements, elements_mut};
use weft_runtime::{Context, Ref, leaf};

use super::run;
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "com/sun/crypto/provider/ChaCha20Cipher" {
        "implChaCha20Block" => leaf!(key_stream),
    }
    "com/sun/crypto/provider/Poly1305" {
        "processMultipleBlocks" "([BII[J[J)V" => leaf!(authenticate),
    }
};

/// Writes some blocks of the stream, and gives their length.
fn key_stream(_: &mut Context, state: Ref, mut stream: Ref) -> i32 {
    /// More would be wasted on a short message.
    const MOST_BLOCKS: u32 = 8;
    let state = elements::<i32>(&state);
    let byte = |index: usize| state[index / 4].to_le_bytes()[index % 4];
    let (key, nonce) = (Array::from_fn(|index| byte(16 + index)), Array::from_fn(|index| byte(52 + index)));
    let (mut cipher, counter) = (ChaChaCore::<R20, Ietf>::new(&key, &nonce), state[12] as u32);
    cipher.set_block_pos(counter);
    // The library does not let the counter wrap.
    let count = (u32::MAX - counter).clamp(1, MOST_BLOCKS) as usize;
    let blocks = &mut Array::slice_as_chunks_mut(bytes_mut(&mut stream)).0[..count];
    cipher.write_keystream_blocks(blocks);
    size_of_val(blocks) as i32
}

/// Adds each block to the sum and multiplies by the factor, modulo 2^130 - 5. No library takes a running sum.
///
/// The JDK keeps both numbers in five signed limbs of 26 bits. Here they are paired into limbs of 52, 52 and 26.
fn authenticate(_: &mut Context, _this: Ref, array: Ref, start: i32, count: i32, mut sum: Ref, factor: Ref) {
    const NARROW: i64 = (1 << 26) - 1;
    const WIDE: i64 = (1 << 52) - 1;
    /// What 2^156, the weight of a fourth limb, comes to.
    const WRAPPED: i64 = 5 << 26;
    let paired = |limbs: &[i64]| [limbs[0] + (limbs[1] << 26), limbs[2] + (limbs[3] << 26), limbs[4]];
    let times = |a: i64, b: i64| i128::from(a) * i128::from(b);
    let ([mut h0, mut h1, mut h2], [r0, r1, r2]) = (paired(elements(&sum)), paired(elements(&factor)));
    for &block in run(bytes(&array), start, count).as_chunks().0 {
        let block = u128::from_le_bytes(block);
        h0 += block as i64 & WIDE;
        h1 += (block >> 52) as i64 & WIDE;
        h2 += (block >> 104) as i64 | 1 << 24;
        let low = times(h0, r0) + times(h1, r2 * WRAPPED) + times(h2 * WRAPPED, r1);
        let middle = times(h0, r1) + times(h1, r0) + times(h2, r2 * WRAPPED) + (low >> 52);
        let high = times(h0, r2) + times(h1, r1) + times(h2, r0) + (middle >> 52);
        let folded = (high >> 26) * 5 + i128::from(low as i64 & WIDE);
        (h0, h1, h2) = (folded as i64 & WIDE, (middle as i64 & WIDE) + (folded >> 52) as i64, high as i64 & NARROW);
    }
    elements_mut(&mut sum).copy_from_slice(&[h0 & NARROW, h0 >> 26, h1 & NARROW, h1 >> 26, h2]);
}
