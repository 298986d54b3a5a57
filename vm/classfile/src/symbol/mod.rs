//! Interned names in modified UTF-8.

mod lease;
mod table;

use std::borrow::Cow;
use std::ffi::CStr;
use std::fmt;
use std::ptr::NonNull;

use simd_cesu8::mutf8;

pub use self::lease::SymbolLease;
pub(crate) use self::table::{SymbolTable, probe};

/// An interned string in the class file's modified UTF-8. Equality and hashing look only at its address.
///
/// It points to a record, `[length: u32][bytes][0]`, which is never freed unless it came from a [`SymbolLease`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Symbol(NonNull<u8>);

// SAFETY: the memory behind a symbol is never changed.
unsafe impl Send for Symbol {}
// SAFETY: as above.
unsafe impl Sync for Symbol {}

/// The [`Symbol`] of a constant string, interned on first use.
#[macro_export]
macro_rules! symbol {
    ($text:expr) => {{
        static SYMBOL: ::std::sync::LazyLock<$crate::Symbol> =
            ::std::sync::LazyLock::new(|| $crate::Symbol::new($text));
        *SYMBOL
    }};
}

const LENGTH_BYTES: usize = size_of::<u32>();

impl Symbol {
    /// Interns bytes that are already modified UTF-8, for good.
    pub fn intern(bytes: &[u8]) -> Symbol {
        SymbolTable::lock().intern(bytes)
    }

    /// The symbol for these bytes, if there is one. It is for looking up a name, and may go stale at the next
    /// [sweep](SymbolLease::sweep).
    pub fn existing(bytes: &[u8]) -> Option<Symbol> {
        SymbolTable::lock().existing(bytes)
    }

    pub fn new(text: &str) -> Symbol {
        Symbol::intern(&mutf8::encode(text))
    }

    /// Interns a Java string. Unpaired surrogates are kept.
    pub fn from_utf16(units: &[u16]) -> Symbol {
        Symbol::intern(&encode_modified_utf8(units))
    }

    #[inline]
    pub fn bytes(self) -> &'static [u8] {
        let terminated = self.bytes_with_nul();
        &terminated[..terminated.len() - 1]
    }

    #[inline]
    fn bytes_with_nul(self) -> &'static [u8] {
        // SAFETY: a record begins with its length.
        unsafe { self.record().get_unchecked(LENGTH_BYTES..) }
    }

    #[inline]
    pub(crate) fn record(self) -> &'static [u8] {
        // SAFETY: the table wrote a length, that many bytes and a zero, which may since have been copied to the archive.
        unsafe {
            let length = self.0.cast::<u32>().read_unaligned() as usize;
            std::slice::from_raw_parts(self.0.as_ptr(), LENGTH_BYTES + length + 1)
        }
    }

    /// # Safety
    ///
    /// The symbol is not used until an archive with a [record](Symbol::record) there has been adopted.
    pub(crate) unsafe fn archived(record: NonNull<u8>) -> Symbol {
        Symbol(record)
    }

    pub(crate) fn address(self) -> usize {
        self.0.addr().get()
    }

    /// The text, with U+FFFD in place of unpaired surrogates.
    pub fn as_str_lossy(self) -> Cow<'static, str> {
        mutf8::decode_lossy(self.bytes())
    }

    /// The form that JNI uses. Modified UTF-8 has no zero byte, so nothing is lost.
    pub fn as_c_str(self) -> &'static CStr {
        CStr::from_bytes_until_nul(self.bytes_with_nul()).unwrap_or_default()
    }

    pub fn to_utf16(self) -> Vec<u16> {
        decode_modified_utf8(self.bytes())
    }
}

/// Java's UTF-16 to modified UTF-8. Unlike Rust's strings, both can hold unpaired surrogates.
pub fn encode_modified_utf8(units: &[u16]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(units.len());
    let tail = |bits: u16| 0x80 | (bits & 0x3f) as u8;
    for &unit in units {
        match unit {
            1..=0x7f => bytes.push(unit as u8),
            0 | 0x80..=0x7ff => bytes.extend([0xc0 | (unit >> 6) as u8, tail(unit)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, tail(unit >> 6), tail(unit)]),
        }
    }
    bytes
}

/// Modified UTF-8 to UTF-16. As in HotSpot, a byte that starts no valid sequence stands for itself.
pub fn decode_modified_utf8(mut bytes: &[u8]) -> Vec<u16> {
    let mut units = Vec::with_capacity(bytes.len());
    while let Some(&first) = bytes.first() {
        let (unit, length) = first_unit(bytes).unwrap_or((first.into(), 1));
        units.push(unit);
        bytes = &bytes[length..];
    }
    units
}

/// The UTF-16 unit that `bytes` starts with, and how many bytes encode it.
#[inline]
pub(crate) fn first_unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let bits = |byte: u8, mask: u8| u16::from(byte & mask);
    match *bytes {
        [a @ 1..=0x7f, ..] => Some((a.into(), 1)),
        [a @ 0xc0..=0xdf, b @ 0x80..=0xbf, ..] => Some((bits(a, 0x1f) << 6 | bits(b, 0x3f), 2)),
        [a @ 0xe0..=0xef, b @ 0x80..=0xbf, c @ 0x80..=0xbf, ..] => {
            Some((bits(a, 0x0f) << 12 | bits(b, 0x3f) << 6 | bits(c, 0x3f), 3))
        }
        _ => None,
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.as_str_lossy())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str_lossy().fmt(f)
    }
}

impl PartialEq<str> for Symbol {
    #[inline]
    fn eq(&self, text: &str) -> bool {
        match self.bytes().iter().zip(text.bytes()).find(|&(&own, other)| own != other) {
            None => self.bytes().len() == text.len(),
            // The two encodings differ only in NUL and in four-byte sequences.
            Some((_, 0 | 0xf0..)) => self.bytes() == &*mutf8::encode(text),
            Some(_) => false,
        }
    }
}

impl PartialEq<&str> for Symbol {
    #[inline]
    fn eq(&self, text: &&str) -> bool {
        *self == **text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_text_is_one_symbol() {
        assert_eq!(Symbol::new("java/lang/Object"), symbol!("java/lang/Object"));
        assert_ne!(Symbol::new("a"), Symbol::new("b"));
        assert_eq!(Symbol::new("").as_c_str(), c"");
        assert_eq!(Symbol::existing(b"never interned"), None);
        assert_eq!(Symbol::intern(&[b'x'; 200_000]).bytes().len(), 200_000);
    }

    #[test]
    fn text_is_modified_utf8() {
        let text = "a\0é€😀";
        let symbol = Symbol::new(text);
        assert_eq!(symbol.bytes().len(), 1 + 2 + 2 + 3 + 6);
        assert_eq!(symbol, text);
        assert_eq!(symbol.to_string(), text);
        assert_eq!(symbol.to_utf16(), text.encode_utf16().collect::<Vec<_>>());
        assert_eq!(Symbol::from_utf16(&symbol.to_utf16()), symbol);
    }

    #[test]
    fn every_utf16_unit_survives() {
        let units: Vec<u16> = (0..=u16::MAX).rev().collect();
        assert_eq!(Symbol::from_utf16(&units).to_utf16(), units);
    }
}
