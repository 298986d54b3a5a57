//! Searching, comparing, hashing and recoding strings and arrays, in forms that the Rust compiler vectorises.

use std::ops::BitOr;

use weft_runtime::object::{bytes, bytes_mut, elements, elements_mut};
use weft_runtime::{Context, Kind, Ref, class_of, leaf};

use super::{run, run_mut};
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "jdk/internal/util/ArraysSupport" {
        "vectorizedMismatch" => leaf!(mismatch),
        "vectorizedHashCode" => leaf!(hash_code),
    }
    "java/lang/StringCoding" {
        "countPositives" => leaf!(count_ascii),
        "implEncodeAsciiArray" => leaf!(narrow::<0x7f>),
        "implEncodeISOArray" => leaf!(narrow::<0xff>),
    }
    "java/lang/StringLatin1" {
        "equals" => leaf!(|_: &mut Context, left: Ref, right: Ref| bytes(&left) == bytes(&right)),
        "indexOfChar" => leaf!(find_byte),
        "indexOf" "([BI[BII)I" => leaf!(find_bytes),
        "inflate" "([BI[CII)V" => leaf!(widen),
        "inflate" "([BI[BII)V" => leaf!(widen),
    }
    "java/lang/StringUTF16" {
        "compress" "([CI[BII)I" => leaf!(narrow::<0xff>),
        "compress" "([BI[BII)I" => leaf!(narrow::<0xff>),
        "getChars" "([BII[CI)V" => leaf!(copy_units),
        "compareValues" => leaf!(compare_units),
        "indexOfChar" => leaf!(find_unit),
        "indexOfUnsafe" => leaf!(|_: &mut Context, array: Ref, end: i32, pattern: Ref, length: i32, start: i32| {
            find_units(array, start, end, run(units(&pattern), 0, length))
        }),
        "indexOfLatin1Unsafe" => leaf!(|_: &mut Context, array: Ref, end: i32, pattern: Ref, length: i32, start: i32| {
            find_units(array, start, end, run(bytes(&pattern), 0, length))
        }),
    }
    "sun/nio/cs/ISO_8859_1$Encoder" {
        "implEncodeISOArray" => leaf!(narrow::<0xff>),
    }
};

/// How many elements are tested at once, with no branch between them.
const LANES: usize = 16;

/// The `char`s of a `char[]`, or of a string's `byte[]` that holds UTF-16.
fn units(array: &Ref) -> &[u16] {
    if array.shape().element_size_log2() == 1 {
        return elements(array);
    }
    // SAFETY: any two bytes are a `u16`.
    unsafe { bytes(array).align_to().1 }
}

fn units_mut(array: &mut Ref) -> &mut [u16] {
    if array.shape().element_size_log2() == 1 {
        return elements_mut(array);
    }
    // SAFETY: any two bytes are a `u16`, and the other way round.
    unsafe { bytes_mut(array).align_to_mut().1 }
}

/// The length of the longest prefix with no value above `highest`, which is one less than a power of two.
fn prefix_up_to<T: Copy + Default + Ord + BitOr<Output = T>>(values: &[T], highest: T) -> usize {
    let fits = |chunk: &[T]| chunk.iter().fold(T::default(), |bits, &value| bits | value) <= highest;
    let whole = values.as_chunks::<LANES>().0.iter().take_while(|&chunk| fits(chunk)).count() * LANES;
    // Chunks that overlap settle the rest at once if it fits, as it mostly does.
    let rest_fits = match (values.first_chunk::<{ LANES / 2 }>(), values.last_chunk::<{ LANES / 2 }>()) {
        _ if values.len() - whole >= LANES => false,
        _ if let Some(last) = values.last_chunk::<LANES>() => fits(last),
        (Some(first), Some(last)) => fits(first) && fits(last),
        _ => false,
    };
    if rest_fits { values.len() } else { whole + values[whole..].iter().take_while(|&&value| value <= highest).count() }
}

fn count_ascii(_: &mut Context, array: Ref, start: i32, count: i32) -> i32 {
    let text = run(bytes(&array), start, count);
    (if text.is_ascii() { text.len() } else { prefix_up_to(text, 0x7f) }) as i32
}

/// Copies `char`s to bytes up to the first one above `HIGHEST`, and returns how many it copied.
fn narrow<const HIGHEST: u16>(
    _: &mut Context,
    from: Ref,
    from_start: i32,
    mut to: Ref,
    to_start: i32,
    count: i32,
) -> i32 {
    let from = run(units(&from), from_start, count);
    let to = run_mut(bytes_mut(&mut to), to_start, prefix_up_to(from, HIGHEST) as i32);
    to.iter_mut().zip(from).for_each(|(byte, &unit)| *byte = unit as u8);
    to.len() as i32
}

fn widen(_: &mut Context, from: Ref, from_start: i32, mut to: Ref, to_start: i32, count: i32) {
    let to = run_mut(units_mut(&mut to), to_start, count);
    to.iter_mut().zip(run(bytes(&from), from_start, count)).for_each(|(unit, &byte)| *unit = byte.into());
}

fn copy_units(_: &mut Context, from: Ref, start: i32, end: i32, mut to: Ref, to_start: i32) {
    let from = run(units(&from), start, end.saturating_sub(start));
    let to = run_mut(units_mut(&mut to), to_start, from.len() as i32);
    to.copy_from_slice(&from[..to.len()]);
}

fn compare_units(_: &mut Context, left: Ref, right: Ref, left_length: i32, right_length: i32) -> i32 {
    let (left, right) = (run(units(&left), 0, left_length), run(units(&right), 0, right_length));
    let difference = |index: usize| i32::from(left[index]) - i32::from(right[index]);
    first_difference(left, right).map_or(left_length - right_length, difference)
}

fn first_difference<T: PartialEq>(left: &[T], right: &[T]) -> Option<usize> {
    let chunks = left.as_chunks::<LANES>().0.iter().zip(right.as_chunks::<LANES>().0);
    let whole = chunks.take_while(|(left, right)| left == right).count() * LANES;
    Some(whole + left[whole..].iter().zip(&right[whole..]).position(|(left, right)| left != right)?)
}

fn position_of(text: &[u16], wanted: u16) -> Option<usize> {
    let lacks = |chunk: &&[u16; LANES]| !chunk.iter().fold(false, |has, &unit| has | (unit == wanted));
    let whole = text.as_chunks().0.iter().take_while(lacks).count() * LANES;
    Some(whole + text[whole..].iter().position(|&unit| unit == wanted)?)
}

fn find_unit(_: &mut Context, array: Ref, unit: i32, start: i32, end: i32) -> i32 {
    u16::try_from(unit).map_or(-1, |unit| find_units(array, start, end, &[unit]))
}

fn find_units<T: Copy + Into<u16>>(array: Ref, start: i32, end: i32, pattern: &[T]) -> i32 {
    let text = run(units(&array), start, end.saturating_sub(start));
    let Some(&first) = pattern.first() else { return start };
    let (starts, mut index) = (&text[..(text.len() + 1).saturating_sub(pattern.len())], 0);
    while let Some(skipped) = position_of(&starts[index..], first.into()) {
        index += skipped;
        if text[index..].iter().zip(pattern).all(|(&unit, &wanted)| unit == wanted.into()) {
            return start + index as i32;
        }
        index += 1;
    }
    -1
}

fn find_byte(_: &mut Context, array: Ref, byte: i32, start: i32, end: i32) -> i32 {
    let text = run(bytes(&array), start, end.saturating_sub(start));
    memchr::memchr(byte as u8, text).map_or(-1, |index| start + index as i32)
}

fn find_bytes(_: &mut Context, array: Ref, end: i32, pattern: Ref, pattern_length: i32, start: i32) -> i32 {
    /// Building a searcher costs more than a few false starts do. After them, its linear time matters.
    const FALSE_STARTS: usize = 8;
    let text = run(bytes(&array), start, end.saturating_sub(start));
    let pattern = run(bytes(&pattern), 0, pattern_length);
    let Some(&first) = pattern.first() else { return start };
    let found = memchr::memchr_iter(first, text).enumerate().find_map(|(attempt, index)| match attempt {
        FALSE_STARTS => Some(memchr::memmem::find(&text[index..], pattern).map(|further| index + further)),
        _ => text[index..].starts_with(pattern).then_some(Some(index)),
    });
    found.flatten().map_or(-1, |index| start + index as i32)
}

/// The index of the first element that differs, or -1. The places are as `Unsafe` has them.
fn mismatch(
    _: &mut Context,
    left: Ref,
    left_offset: i64,
    right: Ref,
    right_offset: i64,
    count: i32,
    size_log2: i32,
) -> i32 {
    let length = (count.max(0) as usize) << size_log2;
    if length == 0 {
        return -1;
    }
    let [left, right] = [(left, left_offset), (right, right_offset)].map(|(object, offset)| {
        // SAFETY: the Java caller vouches for both runs, as it does when the JDK's own code reads them with `Unsafe`.
        unsafe { std::slice::from_raw_parts(object.field_address(offset as usize), length) }
    });
    first_difference::<u8>(left, right).map_or(-1, |index| (index >> size_log2) as i32)
}

/// `element_type` is as in `newarray`, but `boolean` stands for unsigned bytes, and a `byte[]` may hold `char`s.
fn hash_code(_: &mut Context, array: Ref, start: i32, count: i32, initial: i32, element_type: i32) -> i32 {
    const BOOLEAN: i32 = 4;
    const CHAR: i32 = 5;
    match (class_of(array).component().map(|component| component.kind()), element_type) {
        (Some(Kind::Byte), BOOLEAN) => polynomial(initial, run(bytes(&array), start, count), i32::from),
        (Some(Kind::Byte), CHAR) | (Some(Kind::Char), _) => {
            polynomial(initial, run(units(&array), start, count), i32::from)
        }
        (Some(Kind::Byte), _) => polynomial(initial, run(elements::<i8>(&array), start, count), i32::from),
        (Some(Kind::Short), _) => polynomial(initial, run(elements::<i16>(&array), start, count), i32::from),
        _ => polynomial(initial, run(elements::<i32>(&array), start, count), i32::from),
    }
}

/// Folds with `31 * hash + value`. Each chunk is folded on its own, so that its multiplications overlap the next one's.
fn polynomial<T: Copy>(initial: i32, values: &[T], widen: impl Fn(T) -> i32) -> i32 {
    const CHUNK: usize = 8;
    const CHUNK_FACTOR: i32 = 31_i32.wrapping_pow(CHUNK as u32);
    let fold = |hash, values: &[T]| {
        values.iter().fold(hash, |hash: i32, &value| hash.wrapping_mul(31).wrapping_add(widen(value)))
    };
    let (chunks, rest) = values.as_chunks::<CHUNK>();
    fold(chunks.iter().fold(initial, |hash, chunk| hash.wrapping_mul(CHUNK_FACTOR).wrapping_add(fold(0, chunk))), rest)
}
