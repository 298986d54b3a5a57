//! Symbols that are freed with the classes that use them. A program may generate names and literals without end.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::{Symbol, SymbolTable};

/// The symbols that it interns last for as long as it does, or any clone of it.
#[derive(Clone)]
pub struct SymbolLease(Option<Arc<Leased>>);

struct Leased(Mutex<FxHashSet<Symbol>>);

impl SymbolLease {
    /// Its symbols are never freed, and take less memory.
    pub const PERMANENT: Self = Self(None);

    pub fn temporary() -> Self {
        Self(Some(Arc::new(Leased(Mutex::default()))))
    }

    /// The bytes are already modified UTF-8.
    pub fn intern(&self, bytes: &[u8]) -> Symbol {
        self.intern_in(&mut SymbolTable::lock(), bytes)
    }

    pub(crate) fn intern_in(&self, table: &mut SymbolTable, bytes: &[u8]) -> Symbol {
        match &self.0 {
            Some(leased) => table.lease(bytes, |symbol| leased.0.lock().insert(symbol)),
            None => table.intern(bytes),
        }
    }

    /// Frees the symbols whose leases have all ended.
    ///
    /// # Safety
    /// None of them is used again, even if it came from [`Symbol::existing`].
    pub unsafe fn sweep() {
        // SAFETY: the caller's promise.
        unsafe { SymbolTable::lock().sweep() };
    }
}

impl Drop for Leased {
    fn drop(&mut self) {
        let mut table = SymbolTable::lock();
        self.0.get_mut().iter().for_each(|&symbol| table.release(symbol));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_goes_with_its_last_lease() {
        let texts: [&[u8]; 4] = [b"leased once", b"leased twice", b"leased again", b"leased and then interned"];
        let survivors = || {
            // SAFETY: this test keeps no symbol, and no other has a lease.
            unsafe { SymbolLease::sweep() };
            texts.map(|text| Symbol::existing(text).is_some())
        };
        let (first, second) = (SymbolLease::temporary(), SymbolLease::temporary());
        let symbols = texts.map(|text| first.intern(text));
        assert_eq!(texts.map(|text| first.intern(text)), symbols);
        assert_eq!((second.intern(texts[1]), Symbol::intern(texts[3])), (symbols[1], symbols[3]));
        drop(first);
        assert_eq!(second.intern(texts[2]), symbols[2]);
        assert_eq!(survivors(), [false, true, true, true]);
        drop(second);
        assert_eq!(survivors(), [false, false, false, true]);
    }
}
