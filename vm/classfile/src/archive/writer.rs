//! Copies ROM classes to the addresses that they will have once the archive is mapped.
//!
//! A copy's pointers mean nothing in this process, so a copy is only ever moved into the file's bytes.

use std::mem::{self, ManuallyDrop};
use std::num::NonZero;
use std::ptr::NonNull;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::layout::{self, BASE, Build, Header};
use super::{Contents, FULL_BYTES, Record};
use crate::rom::{Annotations, ClassAttributes, ConstantPool, Entry, Metadata, MethodMetadata, Part, Span};
use crate::symbol::probe;
use crate::verify::{Answer, Fact, Question};
use crate::{
    AccessFlags, BootstrapMethod, Code, EnclosingMethod, Hints, InnerClass, MethodParameter, ParseOptions,
    RecordComponent, RomClass, RomField, RomMethod, Symbol, Version,
};

pub(super) struct Writer {
    file: Vec<u8>,
    /// Each symbol's copy.
    symbols: FxHashMap<Symbol, Symbol>,
    records: Vec<ManuallyDrop<Record>>,
    /// From an address in the class file at hand to the same place in its copy.
    shift: usize,
}

/// A method with two tables of a sort keeps them on the heap. No compiler in use writes one.
pub(super) fn can_copy(class: &RomClass) -> bool {
    let is_inline = |code: &Code| !code.line_tables.spilled() && !code.variable_tables.spilled();
    class.methods().iter().filter_map(RomMethod::code).all(is_inline)
}

fn pointer<T>(address: usize) -> NonNull<T> {
    NonNull::with_exposed_provenance(NonZero::new(address).expect("the archive does not start at zero"))
}

impl Writer {
    pub(super) fn new() -> Writer {
        Writer { file: vec![0; size_of::<Header>()], symbols: FxHashMap::default(), records: Vec::new(), shift: 0 }
    }

    pub(super) fn is_full(&self) -> bool {
        self.file.len() >= FULL_BYTES
    }

    pub(super) fn add(&mut self, class: &RomClass, options: ParseOptions, facts: Option<&[Fact]>) {
        self.shift = self.append(class.bytes()).wrapping_sub(class.bytes().as_ptr().addr());
        let record = Record {
            options: options.copy(self),
            class: class.copy(self),
            facts: facts.map(|facts| self.table(facts)),
        };
        self.records.push(ManuallyDrop::new(record));
    }

    pub(super) fn finish(mut self, build: Build) -> Vec<u8> {
        let is_full = self.is_full();
        let mut records = mem::take(&mut self.records);
        records.sort_by_key(|record| record.key());
        let records = self.place(records.into_iter().map(ManuallyDrop::into_inner).collect());

        let mut index = vec![None; 2 * self.symbols.len() + 1];
        for (symbol, &copy) in &self.symbols {
            let free = probe(symbol.bytes(), index.len()).find(|&slot| index[slot].is_none());
            index[free.expect("the index is half empty")] = Some(copy);
        }
        let contents = Contents { symbols: self.place(index), records, is_full };
        self.write(0, Header { checksum: 0, build, contents });
        // The padding in the values is whatever the memory held, which the checksum may read.
        layout::seal(std::hint::black_box(&mut self.file));
        self.file
    }

    /// Returns the address.
    fn append(&mut self, bytes: &[u8]) -> usize {
        self.file.extend_from_slice(bytes);
        BASE + self.file.len() - bytes.len()
    }

    fn write<T>(&mut self, offset: usize, copy: T) {
        // SAFETY: the slice has the size of a `T`.
        unsafe { self.file[offset..][..size_of::<T>()].as_mut_ptr().cast::<T>().write_unaligned(copy) }
    }

    /// Moves copies into the file, and returns the address of the first.
    fn lay<T>(&mut self, copies: impl ExactSizeIterator<Item = T>) -> NonNull<T> {
        let start = self.file.len().next_multiple_of(align_of::<T>());
        self.file.resize(start + copies.len() * size_of::<T>(), 0);
        copies.enumerate().for_each(|(index, copy)| self.write(start + index * size_of::<T>(), copy));
        pointer(BASE + start)
    }

    fn place<T>(&mut self, copies: Vec<T>) -> Part<[T]> {
        let count = copies.len();
        // SAFETY: the copies will be mapped there.
        unsafe { Part::archived(NonNull::slice_from_raw_parts(self.lay(copies.into_iter()), count)) }
    }

    fn table<T: Archivable>(&mut self, items: &[T]) -> Part<[T]> {
        let copies = items.iter().map(|item| item.copy(self)).collect();
        self.place(copies)
    }
}

trait Archivable {
    /// Appends what the value points to, and returns a copy that points there.
    fn copy(&self, writer: &mut Writer) -> Self;
}

/// Types that hold no pointer.
macro_rules! plain {
    ($($type:ty),+) => {$(
        impl Archivable for $type {
            fn copy(&self, _: &mut Writer) -> Self {
                *self
            }
        }
    )+};
}

plain!(bool, u16, AccessFlags, Hints, Version);

/// A field that is left out does not compile.
macro_rules! by_fields {
    ($($type:ident { $($field:tt),+ $(; $absent:ident)? })+) => {$(
        impl Archivable for $type {
            fn copy(&self, writer: &mut Writer) -> Self {
                $type { $($field: self.$field.copy(writer),)+ $($absent: None)? }
            }
        }
    )+};
}

by_fields! {
    RomClass { version, flags, name, this_class_index, super_name, interfaces, pool, fields, methods, attributes, bytes; source }
    ClassAttributes {
        metadata, source_file, bootstrap_methods, inner_classes, enclosing_method, nest_host, nest_members,
        permitted_subclasses, record_components
    }
    ConstantPool { 0 }
    BootstrapMethod { method_handle, arguments }
    InnerClass { inner_class_index, outer_class_index, simple_name, flags }
    EnclosingMethod { class_index, method }
    RecordComponent { name, descriptor, metadata }
    Metadata { hints, signature, annotations }
    Annotations { of_declaration, of_types }
    RomField { name, descriptor, flags, constant_value, metadata }
    RomMethod { name, descriptor, flags, code, metadata, rare }
    MethodMetadata { exceptions, parameters, parameter_annotations, annotation_default }
    MethodParameter { name_index, flags }
    Code { max_stack, max_locals, bytecode, exception_table, stack_map_table, line_tables, variable_tables }
    ParseOptions { trusted, hinted, preview, expected_name }
}

impl Archivable for Symbol {
    fn copy(&self, writer: &mut Writer) -> Self {
        writer.symbols.get(self).copied().unwrap_or_else(|| {
            // SAFETY: the record will be mapped there, and the index will make it the one symbol of its text.
            let copy = unsafe { Symbol::archived(pointer(writer.append(self.record()))) };
            writer.symbols.insert(*self, copy);
            copy
        })
    }
}

impl Archivable for Span {
    fn copy(&self, writer: &mut Writer) -> Self {
        let start = pointer(self.get().as_ptr().addr().wrapping_add(writer.shift));
        // SAFETY: a span lies in its class file, whose copy will be mapped for good.
        unsafe { Span::archived(NonNull::slice_from_raw_parts(start, self.get().len())) }
    }
}

impl Archivable for SmallVec<[Span; 1]> {
    fn copy(&self, writer: &mut Writer) -> Self {
        assert!(self.len() <= 1, "`can_copy` refuses the class");
        self.first().map_or_else(SmallVec::new, |span| SmallVec::from_buf([span.copy(writer)]))
    }
}

impl<T: Archivable> Archivable for Part<T> {
    fn copy(&self, writer: &mut Writer) -> Self {
        let copy = T::copy(self, writer);
        // SAFETY: the copy will be mapped there.
        unsafe { Part::archived(writer.lay([copy].into_iter())) }
    }
}

impl<T: Archivable> Archivable for Part<[T]> {
    fn copy(&self, writer: &mut Writer) -> Self {
        writer.table(self)
    }
}

impl<T: Archivable> Archivable for Option<T> {
    fn copy(&self, writer: &mut Writer) -> Self {
        self.as_ref().map(|value| value.copy(writer))
    }
}

impl<A: Archivable, B: Archivable> Archivable for (A, B) {
    fn copy(&self, writer: &mut Writer) -> Self {
        (self.0.copy(writer), self.1.copy(writer))
    }
}

impl Archivable for Entry {
    fn copy(&self, writer: &mut Writer) -> Self {
        match self {
            Entry::Utf8(text) => Entry::Utf8(text.copy(writer)),
            numbers => *numbers,
        }
    }
}

impl Archivable for Question {
    fn copy(&self, writer: &mut Writer) -> Self {
        let mut copy = |name: &Symbol| name.copy(writer);
        match self {
            Question::IsSubclass(from, to) => Question::IsSubclass(copy(from), copy(to)),
            Question::CommonSuperclass(first, second) => Question::CommonSuperclass(copy(first), copy(second)),
            Question::IsProtected { holder, name, descriptor } => {
                Question::IsProtected { holder: copy(holder), name: copy(name), descriptor: copy(descriptor) }
            }
        }
    }
}

impl Archivable for Answer {
    fn copy(&self, writer: &mut Writer) -> Self {
        match self {
            Answer::Class(name) => Answer::Class(name.copy(writer)),
            Answer::Truth(truth) => Answer::Truth(*truth),
        }
    }
}
