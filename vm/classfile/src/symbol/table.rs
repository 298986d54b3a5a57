//! The table of all symbols: the archive's, the permanent ones, and those that leases hold.

use std::hash::BuildHasher;
use std::ptr::NonNull;

use hashbrown::HashTable;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxBuildHasher;

use super::{LENGTH_BYTES, Symbol};

const CHUNK_BYTES: usize = 64 * 1024;
/// Room for the JDK's start-up, so that the table does not grow during it.
const BOOT_SYMBOLS: usize = 50_000;

fn hash_of(bytes: &[u8]) -> u64 {
    FxBuildHasher.hash_one(bytes)
}

/// The slots of an archive's index in which a text may be, in order.
pub(crate) fn probe(bytes: &[u8], slots: usize) -> impl Iterator<Item = usize> + use<> {
    probe_from(hash_of(bytes), slots)
}

fn probe_from(hash: u64, slots: usize) -> impl Iterator<Item = usize> {
    let first = (hash as usize).checked_rem(slots).unwrap_or(0);
    (first..slots).chain(0..first)
}

/// A symbol whose record is a box of its own.
struct Counted {
    symbol: Symbol,
    leases: u32,
    /// It has since been interned for good.
    is_permanent: bool,
    is_listed: bool,
}

/// The parser holds the lock for a whole constant pool.
pub(crate) struct SymbolTable {
    /// Those of the archive, each in the first free slot that [`probe`] gives.
    archived: &'static [Option<Symbol>],
    permanent: HashTable<Symbol>,
    unused: Option<&'static mut [u8]>,
    counted: HashTable<Counted>,
    /// Those that have lost their last lease since the last sweep.
    listed: Vec<Symbol>,
}

impl SymbolTable {
    pub(crate) fn lock() -> MutexGuard<'static, SymbolTable> {
        static TABLE: Mutex<SymbolTable> = Mutex::new(SymbolTable {
            archived: &[],
            permanent: HashTable::new(),
            unused: None,
            counted: HashTable::new(),
            listed: Vec::new(),
        });
        TABLE.lock()
    }

    /// Takes the archive's symbols. It is too late once there is any other, which might have the same text.
    pub(crate) fn adopt(&mut self, index: &'static [Option<Symbol>]) -> bool {
        let is_in_time = self.archived.is_empty() && self.permanent.is_empty() && self.counted.is_empty();
        if is_in_time {
            self.archived = index;
        }
        is_in_time
    }

    pub(super) fn existing(&mut self, bytes: &[u8]) -> Option<Symbol> {
        let hash = hash_of(bytes);
        self.find_permanent(hash, bytes).or_else(|| Some(self.find_counted(hash, bytes)?.symbol))
    }

    pub(super) fn intern(&mut self, bytes: &[u8]) -> Symbol {
        let hash = hash_of(bytes);
        if let Some(symbol) = self.find_permanent(hash, bytes) {
            return symbol;
        }
        if let Some(counted) = self.find_counted(hash, bytes) {
            counted.is_permanent = true;
            return counted.symbol;
        }
        if self.permanent.is_empty() {
            let expected = if self.archived.is_empty() { BOOT_SYMBOLS } else { BOOT_SYMBOLS / 16 };
            self.permanent = HashTable::with_capacity(expected);
        }
        let size = record_size(bytes);
        let chunk = self.unused.take().filter(|unused| unused.len() >= size);
        let (record, unused) = chunk.unwrap_or_else(|| vec![0; size.max(CHUNK_BYTES)].leak()).split_at_mut(size);
        self.unused = Some(unused);
        *self.permanent.insert_unique(hash, fill(record, bytes), |symbol| hash_of(symbol.bytes())).get()
    }

    /// Unless the symbol is permanent, it counts one more lease if `is_new_to_lease` says so.
    pub(super) fn lease(&mut self, bytes: &[u8], is_new_to_lease: impl FnOnce(Symbol) -> bool) -> Symbol {
        let hash = hash_of(bytes);
        self.find_permanent(hash, bytes).unwrap_or_else(|| {
            let entry = self.counted.entry(hash, |it| it.symbol.bytes() == bytes, |it| hash_of(it.symbol.bytes()));
            let new = || {
                let symbol = fill(Box::leak(vec![0; record_size(bytes)].into_boxed_slice()), bytes);
                Counted { symbol, leases: 0, is_permanent: false, is_listed: false }
            };
            let counted = entry.or_insert_with(new).into_mut();
            counted.leases += u32::from(is_new_to_lease(counted.symbol));
            counted.symbol
        })
    }

    pub(super) fn release(&mut self, symbol: Symbol) {
        let counted = self.find_counted(hash_of(symbol.bytes()), symbol.bytes()).expect("a lease has counted it");
        counted.leases -= 1;
        if counted.leases == 0 && !std::mem::replace(&mut counted.is_listed, true) {
            self.listed.push(symbol);
        }
    }

    /// # Safety
    /// As for [`SymbolLease::sweep`](super::SymbolLease::sweep).
    pub(super) unsafe fn sweep(&mut self) {
        for symbol in std::mem::take(&mut self.listed) {
            let entry = self.counted.find_entry(hash_of(symbol.bytes()), |it| it.symbol == symbol);
            let mut entry = entry.ok().expect("only a sweep removes a symbol");
            entry.get_mut().is_listed = false;
            if entry.get().leases == 0 && !entry.get().is_permanent {
                entry.remove();
                let record = NonNull::slice_from_raw_parts(symbol.0, symbol.record().len());
                // SAFETY: `lease` leaked the box, and the caller vouches that the symbol has no user.
                drop(unsafe { Box::from_raw(record.as_ptr()) });
            }
        }
    }

    fn find_permanent(&self, hash: u64, bytes: &[u8]) -> Option<Symbol> {
        let is_it = |symbol: &Symbol| symbol.bytes() == bytes;
        let mut archived = probe_from(hash, self.archived.len()).map_while(|slot| self.archived[slot]);
        archived.find(is_it).or_else(|| self.permanent.find(hash, is_it).copied())
    }

    fn find_counted(&mut self, hash: u64, bytes: &[u8]) -> Option<&mut Counted> {
        self.counted.find_mut(hash, |it| it.symbol.bytes() == bytes)
    }
}

fn record_size(bytes: &[u8]) -> usize {
    LENGTH_BYTES + bytes.len() + 1
}

/// `record` is zeroed.
fn fill(record: &'static mut [u8], bytes: &[u8]) -> Symbol {
    let length = u32::try_from(bytes.len()).expect("a symbol is shorter than 4 GiB");
    record[..LENGTH_BYTES].copy_from_slice(&length.to_ne_bytes());
    record[LENGTH_BYTES..][..bytes.len()].copy_from_slice(bytes);
    Symbol(NonNull::from(record).cast())
}
