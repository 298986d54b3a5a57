//! A method's code. Its tables stay as the class file has them, and are decoded when asked for.

use smallvec::SmallVec;

use super::{RomClass, Span};
use crate::{Bci, Instructions, Symbol};

pub struct Code {
    pub(crate) max_stack: u16,
    pub(crate) max_locals: u16,
    pub(crate) bytecode: Span,
    pub(crate) exception_table: Span,
    pub(crate) stack_map_table: Option<Span>,
    /// The rows of each `LineNumberTable`.
    pub(crate) line_tables: SmallVec<[Span; 1]>,
    /// The rows of each `LocalVariableTable`.
    pub(crate) variable_tables: SmallVec<[Span; 1]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExceptionHandler {
    pub start: Bci,
    /// Exclusive.
    pub end: Bci,
    pub handler: Bci,
    /// The index of a `Class` constant. `None` catches everything.
    pub catch_type: Option<u16>,
}

impl ExceptionHandler {
    #[inline]
    pub fn covers(&self, bci: Bci) -> bool {
        (self.start..self.end).contains(&bci)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalVariable {
    pub start: Bci,
    /// Exclusive.
    pub end: Bci,
    pub name: Symbol,
    pub descriptor: Symbol,
    pub slot: u16,
}

/// The rows of a table whose `N` columns are big-endian `u16`s.
pub(crate) fn rows<const N: usize>(table: &[u8]) -> impl ExactSizeIterator<Item = [u16; N]> + Clone {
    table.as_chunks::<2>().0.as_chunks::<N>().0.iter().map(|row| row.map(u16::from_be_bytes))
}

impl Code {
    #[inline]
    pub fn max_stack(&self) -> u16 {
        self.max_stack
    }

    #[inline]
    pub fn max_locals(&self) -> u16 {
        self.max_locals
    }

    #[inline]
    pub fn bytecode(&self) -> &[u8] {
        self.bytecode.get()
    }

    pub fn instructions(&self) -> Instructions<'_> {
        Instructions::new(self.bytecode())
    }

    /// The handlers, in the order in which they are tried.
    pub fn exception_table(&self) -> impl ExactSizeIterator<Item = ExceptionHandler> + Clone {
        rows(self.exception_table.get()).map(|[start, end, handler, catch_type]| ExceptionHandler {
            start: start.into(),
            end: end.into(),
            handler: handler.into(),
            catch_type: (catch_type != 0).then_some(catch_type),
        })
    }

    /// The body of `StackMapTable`.
    pub fn stack_map_table(&self) -> Option<&[u8]> {
        self.stack_map_table.as_ref().map(Span::get)
    }

    /// The source line of the instruction at `bci`.
    pub fn line_number(&self, bci: Bci) -> Option<u16> {
        // Among rows with the same start, HotSpot takes the first on an exact match and otherwise the last.
        let mut lines = self.line_tables.iter().flat_map(|table| rows(table.get()));
        let nearest = lines.clone().filter(|&[start, _]| Bci::from(start) < bci).max_by_key(|&[start, _]| start);
        lines.find(|&[start, _]| Bci::from(start) == bci).or(nearest).map(|[_, line]| line)
    }

    /// The named locals. `class` is the class that has this code.
    pub fn local_variables(&self, class: &RomClass) -> impl Iterator<Item = LocalVariable> {
        let variables = self.variable_tables.iter().flat_map(|table| rows(table.get()));
        variables.filter_map(|[start, length, name, descriptor, slot]| {
            let (start, end) = (Bci::from(start), Bci::from(start) + Bci::from(length));
            Some(LocalVariable { start, end, name: class.utf8(name)?, descriptor: class.utf8(descriptor)?, slot })
        })
    }
}
