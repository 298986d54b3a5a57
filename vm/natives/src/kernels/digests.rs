//! Checksums and message digests. A digest takes one block a call, so that a long message does not delay a pause.

use weft_runtime::object::{bytes, elements_mut};
use weft_runtime::{Context, Ref, known_field, leaf};

use super::run;
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/util/zip/CRC32" {
        "update" "(II)I" => leaf!(|_: &mut Context, sum: i32, byte: i32| crc32(sum, &[byte as u8])),
        "updateBytes0" => leaf!(|_: &mut Context, sum: i32, array: Ref, start: i32, count: i32| {
            crc32(sum, run(bytes(&array), start, count))
        }),
        "updateByteBuffer0" => leaf!(|_: &mut Context, sum: i32, address: i64, start: i32, count: i32| {
            of_buffer(crc32, sum, address, start, count)
        }),
    }
    "java/util/zip/CRC32C" {
        "updateBytes" => leaf!(|_: &mut Context, sum: i32, array: Ref, start: i32, end: i32| {
            crc32c(sum, run(bytes(&array), start, end.saturating_sub(start)))
        }),
        "updateDirectByteBuffer" => leaf!(|_: &mut Context, sum: i32, address: i64, start: i32, end: i32| {
            of_buffer(crc32c, sum, address, start, end.saturating_sub(start))
        }),
    }
    "java/util/zip/Adler32" {
        "update" "(II)I" => leaf!(|_: &mut Context, sum: i32, byte: i32| adler32(sum, &[byte as u8])),
        "updateBytes" => leaf!(|_: &mut Context, sum: i32, array: Ref, start: i32, count: i32| {
            adler32(sum, run(bytes(&array), start, count))
        }),
        "updateByteBuffer" => leaf!(|_: &mut Context, sum: i32, address: i64, start: i32, count: i32| {
            of_buffer(adler32, sum, address, start, count)
        }),
    }
    "sun/security/provider/MD5" {
        "implCompress0" => leaf!(|_: &mut Context, this: Ref, array: Ref, start: i32| {
            let state = known_field!(Ref, "sun/security/provider/MD5", "state").get(this);
            compress_ints(md5::block_api::compress, state, array, start)
        }),
    }
    "sun/security/provider/SHA" {
        "implCompress0" => leaf!(|_: &mut Context, this: Ref, array: Ref, start: i32| {
            let state = known_field!(Ref, "sun/security/provider/SHA", "state").get(this);
            compress_ints(sha1::block_api::compress, state, array, start)
        }),
    }
    "sun/security/provider/SHA2" {
        "implCompress0" => leaf!(|_: &mut Context, this: Ref, array: Ref, start: i32| {
            let state = known_field!(Ref, "sun/security/provider/SHA2", "state").get(this);
            compress_ints(sha2::block_api::compress256, state, array, start)
        }),
    }
    "sun/security/provider/SHA5" {
        "implCompress0" => leaf!(compress_sha512),
    }
};

fn crc32(sum: i32, data: &[u8]) -> i32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(sum as u32);
    hasher.update(data);
    hasher.finalize() as i32
}

/// The JDK keeps the complement of the sum.
fn crc32c(sum: i32, data: &[u8]) -> i32 {
    !crc32c::crc32c_append(!sum as u32, data) as i32
}

fn adler32(sum: i32, data: &[u8]) -> i32 {
    let mut hasher = simd_adler32::Adler32::from_checksum(sum as u32);
    hasher.write(data);
    hasher.finish() as i32
}

fn of_buffer(update: fn(i32, &[u8]) -> i32, sum: i32, address: i64, start: i32, count: i32) -> i32 {
    if count <= 0 {
        return sum;
    }
    let first = std::ptr::with_exposed_provenance((address + i64::from(start)) as usize);
    // SAFETY: the JDK passes the remaining bytes of a direct buffer, whose session it holds open.
    update(sum, unsafe { std::slice::from_raw_parts(first, count as usize) })
}

fn compress_ints<const N: usize>(compress: fn(&mut [u32; N], &[[u8; 64]]), mut state: Ref, array: Ref, start: i32) {
    let state: &mut [i32; N] = elements_mut(&mut state).try_into().expect("the digest has this many words");
    let mut words = state.map(i32::cast_unsigned);
    compress(&mut words, run(bytes(&array), start, 64).as_chunks().0);
    *state = words.map(u32::cast_signed);
}

fn compress_sha512(_: &mut Context, this: Ref, array: Ref, start: i32) {
    let mut state = known_field!(Ref, "sun/security/provider/SHA5", "state").get(this);
    let state: &mut [i64; 8] = elements_mut(&mut state).try_into().expect("the digest has eight words");
    let mut words = state.map(i64::cast_unsigned);
    sha2::block_api::compress512(&mut words, run(bytes(&array), start, 128).as_chunks().0);
    *state = words.map(u64::cast_signed);
}
