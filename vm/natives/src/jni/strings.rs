//! The JNI functions on strings. C always gets a copy.

use std::ffi::{CStr, c_void};
use std::ptr;

use weft_runtime::classfile::encode_modified_utf8;
use weft_runtime::{Context, Exception, Local, Result, string};

use super::arrays::lend_copy;
use super::objects::require;

pub(super) fn new(cx: &mut Context, units: *const u16, length: i32) -> Result<Local> {
    match usize::try_from(length) {
        Ok(0) => string::from_rust(cx, ""),
        // SAFETY: JNI's contract.
        Ok(length) => string::from_utf16(cx, unsafe { std::slice::from_raw_parts(units, length) }),
        Err(_) => Err(cx.throw(Exception::NegativeArraySize, length)),
    }
}

pub(super) fn new_utf(cx: &mut Context, text: Option<&CStr>) -> Result<Local> {
    text.map_or(Ok(Local::NULL), |text| string::from_modified_utf8(cx, text.to_bytes()))
}

pub(super) fn length(cx: &mut Context, text: Local) -> Result<i32> {
    Ok(string::length(require(cx, text)?) as i32)
}

pub(super) fn utf_length(cx: &mut Context, text: Local) -> Result<i32> {
    Ok(long_utf_length(cx, text)?.try_into().unwrap_or(i32::MAX - 1))
}

pub(super) fn long_utf_length(cx: &mut Context, text: Local) -> Result<i64> {
    Ok(string::to_modified_utf8(require(cx, text)?).len() as i64)
}

pub(super) fn chars(cx: &mut Context, text: Local, is_copy: *mut bool) -> Result<*mut u16> {
    let mut units = string::to_utf16(require(cx, text)?);
    units.push(0);
    Ok(lend_copy(&units, is_copy))
}

pub(super) fn utf_chars(cx: &mut Context, text: Local, is_copy: *mut bool) -> Result<*mut u8> {
    let mut bytes = string::to_modified_utf8(require(cx, text)?);
    bytes.push(0);
    Ok(lend_copy(&bytes, is_copy))
}

/// # Safety
/// `copy` is null, or came from `chars` or `utf_chars`.
pub(super) unsafe extern "C" fn release(_env: *mut c_void, _text: *mut c_void, copy: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe { libc::free(copy) }
}

fn units_in(cx: &mut Context, text: Local, start: i32, count: i32) -> Result<Vec<u16>> {
    let length = string::length(require(cx, text)?);
    if start < 0 || count < 0 || start as usize + count as usize > length {
        return Err(cx.throw_bare(Exception::StringIndexOutOfBounds));
    }
    Ok(string::units_in(text, start as usize..start as usize + count as usize))
}

pub(super) fn region(cx: &mut Context, text: Local, start: i32, count: i32, buffer: *mut u16) -> Result<()> {
    let units = units_in(cx, text, start, count)?;
    // SAFETY: JNI's contract.
    unsafe { ptr::copy_nonoverlapping(units.as_ptr(), buffer, units.len()) };
    Ok(())
}

/// HotSpot ends the text with a zero, and the JDK's libraries rely on that.
pub(super) fn utf_region(cx: &mut Context, text: Local, start: i32, count: i32, buffer: *mut u8) -> Result<()> {
    let mut bytes = encode_modified_utf8(&units_in(cx, text, start, count)?);
    bytes.push(0);
    if !buffer.is_null() {
        // SAFETY: JNI's contract.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), buffer, bytes.len()) };
    }
    Ok(())
}
