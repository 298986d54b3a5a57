//! The JDK's hottest inner loops, in Rust that uses vector and cryptographic instructions where the processor has them.
//!
//! | Module | Job |
//! |---|---|
//! | `text` | searching, comparing, hashing and recoding strings and arrays |
//! | `base64` | encoding and decoding it |
//! | `filling` | filling arrays of integers |
//! | `sorting` | sorting arrays of numbers |
//! | `digests` | checksums and message digests |
//! | `aes` | AES and its modes, and GCM's hash |
//! | `chacha` | ChaCha20 and Poly1305 |
//! | `big_integers` | multiplication, plain and modular |
//!
//! Their callers have checked the bounds. A program that races on a `StringBuilder` or a digest can still slip a bad
//! run past those checks, and then only the part of it that lies in the array is used.

mod aes;
mod base64;
mod big_integers;
mod chacha;
mod digests;
mod filling;
mod sorting;
mod text;

use std::ops::Range;

use crate::table::Table;

pub(crate) const TABLES: &[Table] = &[
    aes::TABLE,
    base64::TABLE,
    big_integers::TABLE,
    chacha::TABLE,
    digests::TABLE,
    filling::TABLE,
    sorting::TABLE,
    text::TABLE,
];

fn clamp(length: usize, start: i32, count: i32) -> Range<usize> {
    let start = (start as u32 as usize).min(length);
    start..length.min(start + count.max(0) as usize)
}

fn run<T>(all: &[T], start: i32, count: i32) -> &[T] {
    &all[clamp(all.len(), start, count)]
}

fn run_mut<T>(all: &mut [T], start: i32, count: i32) -> &mut [T] {
    let range = clamp(all.len(), start, count);
    &mut all[range]
}
