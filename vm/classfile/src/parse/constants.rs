//! Reads and checks the constant pool (JVMS 4.4).

use super::{Parser, Result, ensure, java, names};
use crate::reader::Reader;
use crate::rom::{ConstantPool, Entry};
use crate::symbol::SymbolTable;
use crate::{Constant, ReferenceKind, Symbol, symbol};

mod tag {
    pub const UTF8: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD_REF: u8 = 9;
    pub const METHOD_REF: u8 = 10;
    pub const INTERFACE_METHOD_REF: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
    pub const MODULE: u8 = 19;
    pub const PACKAGE: u8 = 20;
}

impl<'a> Parser<'a> {
    /// Fills the pool. Returns a tag that only `module-info` may use, if there is one: the class's flags, which
    /// come next, decide which error that is.
    pub(super) fn constant_pool(&mut self, input: &mut Reader<'a>) -> Result<Option<u8>> {
        let count = usize::from(input.u16()?);
        ensure!(self, count > 0, "Illegal constant pool size 0 in class file");
        let mut entries = Vec::with_capacity(count);
        entries.push(Entry::Unusable);
        let mut module_tag = None;
        let mut symbols = SymbolTable::lock();
        while entries.len() < count {
            let tag = input.u8()?;
            let introduced = match tag {
                tag::METHOD_HANDLE | tag::METHOD_TYPE | tag::INVOKE_DYNAMIC => java::V7,
                tag::DYNAMIC => java::V11,
                _ => java::V1_1,
            };
            ensure!(
                self,
                self.since(introduced),
                "Class file version does not support constant tag {tag} in class file"
            );
            let entry = match tag {
                tag::UTF8 => Entry::Utf8(self.lease.intern_in(&mut symbols, self.text(input)?)),
                tag::INTEGER => Entry::Integer(input.i32()?),
                tag::FLOAT => Entry::Float(f32::from_be_bytes(input.array()?)),
                tag::LONG => Entry::Long(i64::from_be_bytes(input.array()?)),
                tag::DOUBLE => Entry::Double(f64::from_be_bytes(input.array()?)),
                tag::CLASS => Entry::Class(input.u16()?),
                tag::STRING => Entry::String(input.u16()?),
                tag::FIELD_REF => Entry::FieldRef(input.u16()?, input.u16()?),
                tag::METHOD_REF => Entry::MethodRef(input.u16()?, input.u16()?),
                tag::INTERFACE_METHOD_REF => Entry::InterfaceMethodRef(input.u16()?, input.u16()?),
                tag::NAME_AND_TYPE => Entry::NameAndType(input.u16()?, input.u16()?),
                tag::METHOD_HANDLE => match ReferenceKind::from_code(input.u8()?) {
                    Some(kind) => Entry::MethodHandle(kind, input.u16()?),
                    None => return Err(self.error(format_args!("Bad method handle kind in class file"))),
                },
                tag::METHOD_TYPE => Entry::MethodType(input.u16()?),
                tag::DYNAMIC => Entry::Dynamic(input.u16()?, input.u16()?),
                tag::INVOKE_DYNAMIC => Entry::InvokeDynamic(input.u16()?, input.u16()?),
                tag::MODULE | tag::PACKAGE if self.since(java::V9) => {
                    input.u16()?;
                    module_tag = Some(tag);
                    Entry::Unusable
                }
                _ => return Err(self.error(format_args!("Unknown constant tag {tag} in class file"))),
            };
            entries.push(entry);
            if matches!(entry, Entry::Long(_) | Entry::Double(_)) {
                ensure!(self, entries.len() < count, "Invalid constant pool entry {} in class file", count - 1);
                entries.push(Entry::Unusable);
            }
        }
        self.pool = ConstantPool(entries.into());
        Ok(module_tag)
    }

    fn text(&self, input: &mut Reader<'a>) -> Result<&'a [u8]> {
        let length = input.u16()?;
        let text = input.bytes(length.into())?;
        ensure!(
            self,
            !self.is_strict() || names::is_modified_utf8(text, !self.since(java::V1_4)),
            "Illegal UTF8 string in constant pool in class file"
        );
        Ok(text)
    }

    pub(super) fn check_constants(&self) -> Result<()> {
        if !self.is_strict() {
            return Ok(());
        }
        for index in 1..self.pool.0.len() as u16 {
            let Some(constant) = self.pool.constant(index) else {
                return Err(self.error(format_args!("Invalid constant pool index in constant {index} in class file")));
            };
            match constant {
                Constant::Class(name) => self.check_class_name(name)?,
                Constant::NameAndType { name, descriptor } if is_method(descriptor) => {
                    self.check_method(name, descriptor)?
                }
                Constant::NameAndType { name, descriptor } => self.check_field(name, descriptor)?,
                Constant::MethodType(descriptor) => self.check_method_descriptor(symbol!(""), descriptor)?,
                Constant::FieldRef(field) => self.check_sort(field.name, field.descriptor, false)?,
                Constant::Dynamic(value) => self.check_sort(value.name, value.descriptor, false)?,
                Constant::InvokeDynamic(site) => self.check_sort(site.name, site.descriptor, true)?,
                Constant::MethodRef(method) => {
                    self.check_sort(method.name, method.descriptor, true)?;
                    ensure!(
                        self,
                        method.is_interface || method.name != "<clinit>",
                        "Bad method name at constant pool index {index} in class file"
                    );
                }
                Constant::MethodHandle { kind, member_index } => {
                    ensure!(
                        self,
                        self.fits_method_handle(kind, member_index),
                        "Invalid constant pool index {member_index} for a method handle in class file"
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A `NameAndType` is checked as what it looks like. This checks that it is what its user wants.
    fn check_sort(&self, name: Symbol, descriptor: Symbol, wants_method: bool) -> Result<()> {
        if is_method(descriptor) == wants_method {
            return Ok(());
        }
        Err(self.bad_descriptor(if wants_method { "Method" } else { "Field" }, name, descriptor))
    }

    fn fits_method_handle(&self, kind: ReferenceKind, member_index: u16) -> bool {
        match self.pool.constant(member_index) {
            Some(Constant::FieldRef(_)) => kind.is_field(),
            Some(Constant::MethodRef(method)) => {
                let fits_holder = match kind {
                    ReferenceKind::InvokeVirtual | ReferenceKind::NewInvokeSpecial => !method.is_interface,
                    ReferenceKind::InvokeStatic | ReferenceKind::InvokeSpecial => {
                        !method.is_interface || self.since(java::V8)
                    }
                    ReferenceKind::InvokeInterface => method.is_interface,
                    _ => false,
                };
                fits_holder && (method.name == "<init>") == (kind == ReferenceKind::NewInvokeSpecial)
            }
            _ => false,
        }
    }
}

fn is_method(descriptor: Symbol) -> bool {
    descriptor.bytes().starts_with(b"(")
}
