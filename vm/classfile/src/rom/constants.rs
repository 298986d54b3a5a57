//! The constant pool.

use super::Part;
use crate::Symbol;

/// A constant, with the names that it refers to looked up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    /// Index 0, the slot after a `Long` or `Double`, or an index out of range.
    Unusable,
    Utf8(Symbol),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(Symbol),
    String(Symbol),
    FieldRef(MemberRef),
    /// A `Methodref` or an `InterfaceMethodref`: see [`MemberRef::is_interface`].
    MethodRef(MemberRef),
    NameAndType {
        name: Symbol,
        descriptor: Symbol,
    },
    MethodHandle {
        kind: ReferenceKind,
        member_index: u16,
    },
    MethodType(Symbol),
    Dynamic(DynamicRef),
    InvokeDynamic(DynamicRef),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef {
    pub class_index: u16,
    pub class_name: Symbol,
    pub name: Symbol,
    pub descriptor: Symbol,
    /// Whether it is an `InterfaceMethodref`.
    pub is_interface: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicRef {
    /// An index into [`RomClass::bootstrap_methods`](crate::RomClass::bootstrap_methods).
    pub bootstrap_index: u16,
    pub name: Symbol,
    pub descriptor: Symbol,
}

/// What a method handle does (JVMS 5.4.3.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum ReferenceKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl ReferenceKind {
    pub fn from_code(code: u8) -> Option<ReferenceKind> {
        use ReferenceKind::*;
        const ALL: [ReferenceKind; 9] = [
            GetField,
            GetStatic,
            PutField,
            PutStatic,
            InvokeVirtual,
            InvokeStatic,
            InvokeSpecial,
            NewInvokeSpecial,
            InvokeInterface,
        ];
        ALL.get(usize::from(code.wrapping_sub(1))).copied()
    }

    pub fn is_field(self) -> bool {
        self as u8 <= ReferenceKind::PutStatic as u8
    }
}

/// A constant as the class file has it, with indices for what it refers to.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    Unusable,
    Utf8(Symbol),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(u16),
    String(u16),
    FieldRef(u16, u16),
    MethodRef(u16, u16),
    InterfaceMethodRef(u16, u16),
    NameAndType(u16, u16),
    MethodHandle(ReferenceKind, u16),
    MethodType(u16),
    Dynamic(u16, u16),
    InvokeDynamic(u16, u16),
}

pub(crate) struct ConstantPool(pub(crate) Part<[Entry]>);

impl ConstantPool {
    #[inline]
    pub(crate) fn entry(&self, index: u16) -> Entry {
        self.0.get(usize::from(index)).copied().unwrap_or(Entry::Unusable)
    }

    /// `None` if the constant refers to one of the wrong sort.
    pub(crate) fn constant(&self, index: u16) -> Option<Constant> {
        Some(match self.entry(index) {
            Entry::Unusable => Constant::Unusable,
            Entry::Utf8(text) => Constant::Utf8(text),
            Entry::Integer(value) => Constant::Integer(value),
            Entry::Float(value) => Constant::Float(value),
            Entry::Long(value) => Constant::Long(value),
            Entry::Double(value) => Constant::Double(value),
            Entry::Class(name) => Constant::Class(self.utf8(name)?),
            Entry::String(text) => Constant::String(self.utf8(text)?),
            Entry::FieldRef(..) => Constant::FieldRef(self.member_ref(index)?),
            Entry::MethodRef(..) | Entry::InterfaceMethodRef(..) => Constant::MethodRef(self.member_ref(index)?),
            Entry::NameAndType(..) => {
                let (name, descriptor) = self.name_and_type(index)?;
                Constant::NameAndType { name, descriptor }
            }
            Entry::MethodHandle(kind, member_index) => Constant::MethodHandle { kind, member_index },
            Entry::MethodType(descriptor) => Constant::MethodType(self.utf8(descriptor)?),
            Entry::Dynamic(..) => Constant::Dynamic(self.dynamic_ref(index)?),
            Entry::InvokeDynamic(..) => Constant::InvokeDynamic(self.dynamic_ref(index)?),
        })
    }

    #[inline]
    pub(crate) fn utf8(&self, index: u16) -> Option<Symbol> {
        let Entry::Utf8(text) = self.entry(index) else { return None };
        Some(text)
    }

    #[inline]
    pub(crate) fn class_name(&self, index: u16) -> Option<Symbol> {
        let Entry::Class(name) = self.entry(index) else { return None };
        self.utf8(name)
    }

    #[inline]
    pub(crate) fn name_and_type(&self, index: u16) -> Option<(Symbol, Symbol)> {
        let Entry::NameAndType(name, descriptor) = self.entry(index) else { return None };
        Some((self.utf8(name)?, self.utf8(descriptor)?))
    }

    pub(crate) fn member_ref(&self, index: u16) -> Option<MemberRef> {
        let (class_index, name_and_type, is_interface) = match self.entry(index) {
            Entry::FieldRef(class, member) | Entry::MethodRef(class, member) => (class, member, false),
            Entry::InterfaceMethodRef(class, member) => (class, member, true),
            _ => return None,
        };
        let (name, descriptor) = self.name_and_type(name_and_type)?;
        Some(MemberRef { class_index, class_name: self.class_name(class_index)?, name, descriptor, is_interface })
    }

    pub(crate) fn dynamic_ref(&self, index: u16) -> Option<DynamicRef> {
        let (Entry::Dynamic(bootstrap_index, member) | Entry::InvokeDynamic(bootstrap_index, member)) =
            self.entry(index)
        else {
            return None;
        };
        let (name, descriptor) = self.name_and_type(member)?;
        Some(DynamicRef { bootstrap_index, name, descriptor })
    }
}
