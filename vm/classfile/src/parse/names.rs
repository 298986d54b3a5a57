//! What names and descriptors may look like (JVMS 4.2, 4.3).

use super::{FormatError, Parser, Result, java};
use crate::symbol::first_unit;
use crate::{FieldType, Kind, Symbol};

const MAX_DIMENSIONS: usize = 255;

/// Whether `bytes` is modified UTF-8. Early compilers wrote `overlong` sequences.
pub(super) fn is_modified_utf8(mut bytes: &[u8], overlong: bool) -> bool {
    while !bytes.is_empty() {
        let Some((unit, length)) = first_unit(bytes) else { return false };
        if !overlong && matches!((length, unit), (2, 1..=0x7f) | (3, ..=0x7ff)) {
            return false;
        }
        bytes = &bytes[length..];
    }
    true
}

fn is_unqualified_name(name: &[u8]) -> bool {
    !name.is_empty() && !name.iter().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
}

fn is_class_name(name: &[u8]) -> bool {
    name.split(|&byte| byte == b'/').all(is_unqualified_name)
}

fn is_field_type(field_type: FieldType<'_>) -> bool {
    field_type.dimensions() <= MAX_DIMENSIONS
        && match field_type.element().bytes() {
            [b'L', name @ .., b';'] => is_class_name(name),
            &[letter] => !matches!(Kind::from_descriptor(letter), None | Some(Kind::Reference | Kind::Void)),
            _ => false,
        }
}

fn is_method_descriptor(descriptor: Symbol) -> bool {
    let (bytes, method) = (descriptor.bytes(), descriptor.as_method_descriptor());
    let close = 1 + method.parameters().map(|parameter| parameter.bytes().len()).sum::<usize>();
    bytes.starts_with(b"(")
        && bytes.get(close) == Some(&b')')
        && method.parameters().all(is_field_type)
        && (method.result().bytes() == b"V" || is_field_type(method.result()))
}

impl Parser<'_> {
    pub(super) fn check_class_name(&self, name: Symbol) -> Result<()> {
        let legal = || is_class_name(name.bytes()) || (super::is_array(name) && is_field_type(name.as_field_type()));
        if self.is_strict() && !legal() {
            return Err(self.error(format_args!("Illegal class name \"{name}\" in class file")));
        }
        Ok(())
    }

    /// Checks the name and descriptor of a field, local variable or record component.
    pub(super) fn check_field(&self, name: Symbol, descriptor: Symbol) -> Result<()> {
        self.check_field_name(name)?;
        if self.is_strict() && !is_field_type(descriptor.as_field_type()) {
            return Err(self.bad_descriptor("Field", name, descriptor));
        }
        Ok(())
    }

    pub(super) fn check_field_name(&self, name: Symbol) -> Result<()> {
        if self.is_strict() && !is_unqualified_name(name.bytes()) {
            return Err(self.error(format_args!("Illegal field name \"{name}\" in class")));
        }
        Ok(())
    }

    pub(super) fn check_method(&self, name: Symbol, descriptor: Symbol) -> Result<()> {
        if !self.is_strict() {
            return Ok(());
        }
        self.check_method_descriptor(name, descriptor)?;
        let returns_void = descriptor.bytes().ends_with(b"V");
        let fits_name = match name.bytes() {
            b"<init>" => returns_void,
            b"<clinit>" => descriptor == "()V" || (returns_void && !self.since(java::V7)),
            other if is_unqualified_name(other) && !other.contains(&b'<') && !other.contains(&b'>') => true,
            _ => return Err(self.error(format_args!("Illegal method name \"{name}\" in class"))),
        };
        if fits_name { Ok(()) } else { Err(self.bad_descriptor("Method", name, descriptor)) }
    }

    pub(super) fn check_method_descriptor(&self, name: Symbol, descriptor: Symbol) -> Result<()> {
        if self.is_strict() && !is_method_descriptor(descriptor) {
            return Err(self.bad_descriptor("Method", name, descriptor));
        }
        Ok(())
    }

    #[cold]
    pub(super) fn bad_descriptor(&self, member: &str, name: Symbol, descriptor: Symbol) -> FormatError {
        let class = self.name;
        FormatError::ClassFormat(format!("{member} \"{name}\" in class {class} has illegal signature \"{descriptor}\""))
    }
}
