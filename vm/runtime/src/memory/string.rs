//! `java.lang.String`, and interning. No function here takes null.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use weft_classfile::Symbol;
use weft_heap::Ref;

use super::object;
use crate::{Context, Local, Result, ToRef, Weak, known_class, known_field};

const LATIN_1: i8 = 0;
const UTF_16: i8 = 1;

/// A string's `byte[]`, and how it is coded.
fn contents(string: impl ToRef) -> (Ref, i8) {
    let value = known_field!(Ref, "java/lang/String", "value").get(string);
    (value, known_field!(i8, "java/lang/String", "coder").get(string))
}

fn from_coded(cx: &mut Context, bytes: &[u8], coder: i8) -> Result<Local> {
    let value = object::new_byte_array(cx, bytes)?;
    let string = cx.allocate_instance(known_class!("java/lang/String").get())?;
    known_field!(Ref, "java/lang/String", "value").set(cx, string, value);
    known_field!(i8, "java/lang/String", "coder").set(string, coder);
    Ok(cx.local(string))
}

pub fn from_utf16(cx: &mut Context, units: &[u16]) -> Result<Local> {
    match units.iter().map(|&unit| u8::try_from(unit)).collect::<Result<Vec<_>, _>>() {
        Ok(latin_1) => from_coded(cx, &latin_1, LATIN_1),
        Err(_) => from_coded(cx, &units.iter().flat_map(|unit| unit.to_ne_bytes()).collect::<Vec<_>>(), UTF_16),
    }
}

pub fn from_rust(cx: &mut Context, text: &str) -> Result<Local> {
    match text.is_ascii() {
        true => from_coded(cx, text.as_bytes(), LATIN_1),
        false => from_utf16(cx, &text.encode_utf16().collect::<Vec<_>>()),
    }
}

pub fn from_modified_utf8(cx: &mut Context, bytes: &[u8]) -> Result<Local> {
    match bytes.is_ascii() {
        true => from_coded(cx, bytes, LATIN_1),
        false => from_utf16(cx, &weft_classfile::decode_modified_utf8(bytes)),
    }
}

/// A class's name with dots for slashes.
pub fn binary_name(cx: &mut Context, name: Symbol) -> Result<Local> {
    let dotted: Vec<_> = name.bytes().iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
    from_modified_utf8(cx, &dotted)
}

/// The reverse of [`binary_name`], for a class or a package. It makes no symbol.
pub fn internal_name(binary_name: impl ToRef) -> Vec<u8> {
    let mut name = to_modified_utf8(binary_name);
    name.iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = b'/');
    name
}

/// The number of UTF-16 units.
pub fn length(string: impl ToRef) -> usize {
    let (value, coder) = contents(string);
    object::length(value) >> coder
}

pub fn to_utf16(string: impl ToRef) -> Vec<u16> {
    units_in(string, 0..length(string))
}

/// The index must be in bounds. It allocates nothing.
pub fn unit_at(string: impl ToRef, index: usize) -> u16 {
    let (value, coder) = contents(string);
    let bytes = object::bytes(&value);
    if coder == LATIN_1 { bytes[index].into() } else { u16::from_ne_bytes(bytes.as_chunks().0[index]) }
}

/// The range must be in bounds.
pub fn units_in(string: impl ToRef, range: std::ops::Range<usize>) -> Vec<u16> {
    let (value, coder) = contents(string);
    let bytes = &object::bytes(&value)[range.start << coder..range.end << coder];
    match coder {
        LATIN_1 => bytes.iter().map(|&byte| byte.into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&pair| u16::from_ne_bytes(pair)).collect(),
    }
}

/// With U+FFFD in place of unpaired surrogates.
pub fn to_rust(string: impl ToRef) -> String {
    String::from_utf16_lossy(&to_utf16(string))
}

pub fn to_modified_utf8(string: impl ToRef) -> Vec<u8> {
    weft_classfile::encode_modified_utf8(&to_utf16(string))
}

/// Each interned string with its hash. The entry of a dead one stays until the table would otherwise grow.
static INTERNED: Mutex<HashTable<(u64, Weak)>> = Mutex::new(HashTable::new());

/// `String.intern`. It does not collect.
pub fn intern(string: impl ToRef) -> Ref {
    let (value, coder) = contents(string);
    let bytes = object::bytes(&value);
    let hash = FxBuildHasher.hash_one(bytes);
    let is_equal = |&(other_hash, other): &(u64, Weak)| {
        other_hash == hash && !other.is_null() && {
            let (other_value, other_coder) = contents(other);
            other_coder == coder && object::bytes(&other_value) == bytes
        }
    };
    let mut table = INTERNED.lock();
    if let Some((_, existing)) = table.find(hash, is_equal) {
        return existing.get();
    }
    if table.len() == table.capacity() {
        table.extract_if(|(_, string)| string.is_null()).for_each(|(_, dead)| dead.release());
        let live = table.len();
        table.reserve(live, |&(hash, _)| hash);
    }
    table.insert_unique(hash, (hash, Weak::new(string)), |&(hash, _)| hash);
    string.to_ref()
}

/// The interned string with this text.
pub fn literal(cx: &mut Context, text: Symbol) -> Result<Ref> {
    cx.scoped(|cx| from_modified_utf8(cx, text.bytes()).map(intern))
}

/// [`literal`] as a handle.
pub fn interned(cx: &mut Context, text: Symbol) -> Result<Local> {
    literal(cx, text).map(|string| cx.local(string))
}
