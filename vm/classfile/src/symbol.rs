//! Interned names in modified UTF-8.

use std::borrow::Cow;
use std::ffi::CStr;
use std::fmt;
use std::hash::BuildHasher;
use std::ptr::NonNull;

use hashbrown::HashTable;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxBuildHasher;
use simd_cesu8::mutf8;

/// An interned string in the class file's modified UTF-8. Equality and hashing look only at its address.
///
/// It points into memory that is never freed: `[length: u32][bytes][0]`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Symbol(NonNull<u8>);

// SAFETY: the memory behind a symbol is never changed or freed.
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
const CHUNK_BYTES: usize = 64 * 1024;
/// Room for the JDK's start-up, so that the table does not grow during it.
const BOOT_SYMBOLS: usize = 50_000;

impl Symbol {
    /// Interns bytes that are already modified UTF-8.
    pub fn intern(bytes: &[u8]) -> Symbol {
        SymbolTable::lock().intern(bytes)
    }

    /// The symbol for these bytes, if there is one. Use it to look up names that a program makes up, since
    /// symbols are never freed.
    pub fn existing(bytes: &[u8]) -> Option<Symbol> {
        SymbolTable::lock().find(FxBuildHasher.hash_one(bytes), bytes)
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
        // SAFETY: `SymbolTable::store` wrote a length, that many bytes and a zero. They lie in leaked memory, or were copied
        // to the archive.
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

/// The slots of an archive's index in which a text may be, in order.
pub(crate) fn probe(bytes: &[u8], slots: usize) -> impl Iterator<Item = usize> + use<> {
    probe_from(FxBuildHasher.hash_one(bytes), slots)
}

fn probe_from(hash: u64, slots: usize) -> impl Iterator<Item = usize> {
    let first = (hash as usize).checked_rem(slots).unwrap_or(0);
    (first..slots).chain(0..first)
}

/// All symbols. The parser holds the lock for a whole constant pool.
pub(crate) struct SymbolTable {
    /// Those of the archive, each in the first free slot that [`probe`] gives.
    archived: &'static [Option<Symbol>],
    symbols: HashTable<Symbol>,
    unused: Option<&'static mut [u8]>,
}

impl SymbolTable {
    pub(crate) fn lock() -> MutexGuard<'static, SymbolTable> {
        static TABLE: Mutex<SymbolTable> =
            Mutex::new(SymbolTable { archived: &[], symbols: HashTable::new(), unused: None });
        TABLE.lock()
    }

    /// Takes the archive's symbols. It is too late once there is any other, which might have the same text.
    pub(crate) fn adopt(&mut self, index: &'static [Option<Symbol>]) -> bool {
        let is_in_time = self.archived.is_empty() && self.symbols.is_empty();
        if is_in_time {
            self.archived = index;
        }
        is_in_time
    }

    pub(crate) fn intern(&mut self, bytes: &[u8]) -> Symbol {
        let hash = FxBuildHasher.hash_one(bytes);
        self.find(hash, bytes).unwrap_or_else(|| {
            if self.symbols.is_empty() {
                let expected = if self.archived.is_empty() { BOOT_SYMBOLS } else { BOOT_SYMBOLS / 16 };
                self.symbols = HashTable::with_capacity(expected);
            }
            let symbol = self.store(bytes);
            self.symbols.insert_unique(hash, symbol, |symbol| FxBuildHasher.hash_one(symbol.bytes()));
            symbol
        })
    }

    fn find(&self, hash: u64, bytes: &[u8]) -> Option<Symbol> {
        let is_it = |symbol: &Symbol| symbol.bytes() == bytes;
        let mut archived = probe_from(hash, self.archived.len()).map_while(|slot| self.archived[slot]);
        archived.find(is_it).or_else(|| self.symbols.find(hash, is_it).copied())
    }

    fn store(&mut self, bytes: &[u8]) -> Symbol {
        let length = u32::try_from(bytes.len()).expect("a symbol is shorter than 4 GiB");
        let size = LENGTH_BYTES + bytes.len() + 1;
        let chunk = self.unused.take().filter(|unused| unused.len() >= size);
        let (record, unused) = chunk.unwrap_or_else(|| vec![0; size.max(CHUNK_BYTES)].leak()).split_at_mut(size);
        self.unused = Some(unused);
        record[..LENGTH_BYTES].copy_from_slice(&length.to_ne_bytes());
        record[LENGTH_BYTES..size - 1].copy_from_slice(bytes);
        Symbol(NonNull::from(record).cast())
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
        assert_eq!(Symbol::intern(&[b'x'; 2 * CHUNK_BYTES]).bytes().len(), 2 * CHUNK_BYTES);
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
