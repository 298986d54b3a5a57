//! A method's instructions as the interpreter specializes and profiles them.
//!
//! There is one 32-bit cell for each byte of bytecode, so a cell's address and its bytecode index convert by a shift.
//! All start at zero. When an instruction first runs, the interpreter resolves it and writes a specialized form into
//! its first cell. The cells that follow hold:
//!
//! | Instruction | Second cell | Third cell |
//! |---|---|---|
//! | conditional branch | times taken | times not taken |
//! | call that does not dispatch | the method | times called |
//! | virtual or interface call | the resolved method | its receivers' [`TypeProfile`] |
//! | `checkcast`, `instanceof` | the class | its operands' [`TypeProfile`] |
//!
//! Counts are updated without a lock, and may lose increments.

use std::sync::atomic::{AtomicU32, Ordering::Acquire, Ordering::Relaxed};

use weft_classfile::Bci;

use crate::Class;
use crate::memory::arena::{AtomicLow, Low};
use crate::memory::store::Store;

pub type Cell = AtomicU32;

/// The cells of one method.
#[derive(Clone, Copy)]
pub struct Sites {
    first: Low<Cell>,
    length: u32,
}

impl Sites {
    pub(crate) fn allocate(store: &Store, length: u32) -> &'static Cell {
        &store.keep_all((0..length).map(|_| Cell::new(0)))[0]
    }

    /// # Safety
    /// `first` came from [`Sites::allocate`] with this length.
    #[inline(always)]
    pub(crate) unsafe fn new(first: &'static Cell, length: u32) -> Self {
        Self { first: Low::new(first), length }
    }

    #[inline]
    pub fn cells(self) -> &'static [Cell] {
        // SAFETY: by the contract of `new`.
        unsafe { std::slice::from_raw_parts(self.first.bits() as usize as *const Cell, self.length as usize) }
    }

    /// The address of an instruction's first cell.
    #[inline(always)]
    pub fn pc_of(self, bci: Bci) -> u32 {
        self.first.bits() + bci * size_of::<Cell>() as u32
    }

    #[inline(always)]
    pub fn bci_of(self, pc: u32) -> Bci {
        (pc - self.first.bits()) / size_of::<Cell>() as u32
    }

    /// Whether the interpreter has ever begun the instruction at `bci`. It may still be unresolved.
    pub fn was_reached(self, bci: Bci) -> bool {
        self.cells()[bci as usize].load(Acquire) != 0
    }

    /// For a conditional branch: how often it was taken, and how often not.
    pub fn branch_counts(self, bci: Bci) -> (u32, u32) {
        let cells = &self.cells()[bci as usize..];
        (cells[1].load(Relaxed), cells[2].load(Relaxed))
    }

    /// For a call that does not dispatch: how often it ran.
    pub fn call_count(self, bci: Bci) -> u32 {
        self.cells()[bci as usize + 2].load(Relaxed)
    }

    /// The types seen at `bci`, if it has been resolved.
    ///
    /// # Safety
    /// The instruction is a `checkcast`, an `instanceof`, or an `invokevirtual` or `invokeinterface` whose
    /// [target](crate::resolve::CallTarget) has no appendix and whose method is not [`Direct`](crate::Dispatch).
    pub unsafe fn type_profile(self, bci: Bci) -> Option<&'static TypeProfile> {
        // SAFETY: in such an instruction the third cell is zero or a profile.
        unsafe { Low::from_bits(self.cells()[bci as usize + 2].load(Acquire)) }.map(Low::get)
    }
}

/// Adds one to a count. It stops rather than wrap.
#[inline(always)]
pub fn bump(count: &AtomicU32) {
    count.store(count.load(Relaxed).saturating_add(1), Relaxed);
}

/// The classes that one site has seen. It does not keep them from being unloaded.
#[derive(Default)]
pub struct TypeProfile {
    rows: [(AtomicLow<Class>, AtomicU32); 3],
    others: AtomicU32,
    nulls: AtomicU32,
}

impl TypeProfile {
    #[inline(always)]
    pub fn record(&self, class: &'static Class) {
        let (first, count) = &self.rows[0];
        if first.get().is_some_and(|first| first == class) { bump(count) } else { self.record_other(class) }
    }

    fn record_other(&self, class: &'static Class) {
        let row = self.rows.iter().find(|(seen, _)| seen.get().unwrap_or_else(|| seen.set_once(class)) == class);
        bump(row.map_or(&self.others, |(_, count)| count));
    }

    #[inline]
    pub fn record_null(&self) {
        bump(&self.nulls);
    }

    /// The first few classes seen, each with its count.
    pub fn classes(&self) -> impl Iterator<Item = (&'static Class, u32)> {
        self.rows.iter().filter_map(|(class, count)| Some((class.get()?, count.load(Relaxed))))
    }

    /// In a pause: frees the rows of unloaded classes, so that the site learns their successors.
    pub(crate) fn forget_unloaded(&self) {
        if self.classes().any(|(class, _)| class.is_unloaded()) {
            let mut kept = self.classes().filter(|(class, _)| !class.is_unloaded()).collect::<Vec<_>>().into_iter();
            for (class, count) in &self.rows {
                let row = kept.next();
                class.replace(row.map(|row| row.0));
                count.store(row.map_or(0, |row| row.1), Relaxed);
            }
            self.others.store(0, Relaxed);
        }
    }

    /// How often a class beyond those was seen.
    pub fn others(&self) -> u32 {
        self.others.load(Relaxed)
    }

    pub fn nulls(&self) -> u32 {
        self.nulls.load(Relaxed)
    }
}
