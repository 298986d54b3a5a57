//! Base64, in whole groups of three bytes. The JDK's own code sees to padding, line breaks and errors.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::Simd;
use base64::engine::general_purpose::NO_PAD;
use weft_runtime::object::{bytes, bytes_mut};
use weft_runtime::{Context, Ref, leaf};

use super::{run, run_mut};
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/util/Base64$Encoder" {
        "encodeBlock" => leaf!(encode),
    }
    "java/util/Base64$Decoder" {
        "decodeBlock" => leaf!(decode),
    }
};

fn engine(is_url: bool) -> &'static Simd {
    static ENGINES: LazyLock<[Simd; 2]> = LazyLock::new(|| [Simd::standard(NO_PAD), Simd::url_safe(NO_PAD)]);
    &ENGINES[usize::from(is_url)]
}

#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
fn encode(_: &mut Context, _: Ref, from: Ref, start: i32, end: i32, mut to: Ref, to_start: i32, is_url: bool) {
    let plain = apart(from, run(bytes(&from), start, end - start), to);
    let _has_room = engine(is_url).encode_slice(plain, run_mut(bytes_mut(&mut to), to_start, i32::MAX));
}

/// Stops before the first group with a byte that is no digit, and returns how many bytes it has written.
#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
fn decode(_: &mut Context, _: Ref, from: Ref, start: i32, end: i32, mut to: Ref, to_start: i32, is_url: bool) -> i32 {
    let [plus, slash] = if is_url { *b"-_" } else { *b"+/" };
    let is_digit = |&byte: &u8| {
        ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10) | (byte == plus) | (byte == slash)
    };
    let text = run(bytes(&from), start, end - start);
    let are_digits = |chunk: &&[u8; 32]| chunk.iter().fold(true, |all, byte| all & is_digit(byte));
    let whole = text.as_chunks().0.iter().take_while(are_digits).count() * 32;
    let digits = whole + text[whole..].iter().take_while(|byte| is_digit(byte)).count();
    let groups = apart(from, &text[..digits / 4 * 4], to);
    engine(is_url).decode_slice(groups, run_mut(bytes_mut(&mut to), to_start, i32::MAX)).unwrap_or(0) as i32
}

/// A program may decode an array into itself.
fn apart(from: Ref, input: &[u8], to: Ref) -> std::borrow::Cow<'_, [u8]> {
    if from == to { input.to_vec().into() } else { input.into() }
}
