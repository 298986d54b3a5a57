//! The immutable form of a class. It holds nothing that running the class would change.

mod code;
mod constants;
mod flags;
mod members;
mod part;
mod span;

use std::fmt;
use std::sync::Arc;

pub(crate) use code::rows;
pub use code::{Code, ExceptionHandler, LocalVariable};
pub use constants::{Constant, DynamicRef, MemberRef, ReferenceKind};
pub(crate) use constants::{ConstantPool, Entry};
pub use flags::{AccessFlags, Hints};
pub(crate) use members::{Annotations, Metadata, MethodMetadata};
pub use members::{MethodParameter, RecordComponent, RomField, RomMethod};
pub use part::Part;
pub(crate) use span::Span;

use crate::archive::Source;
use crate::{FormatError, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
}

#[derive(Debug)]
pub struct BootstrapMethod {
    /// The index of a `MethodHandle` constant.
    pub method_handle: u16,
    /// The indices of loadable constants.
    pub arguments: Part<[u16]>,
}

/// An entry of `InnerClasses`. The indices are those of `Class` constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InnerClass {
    pub inner_class_index: u16,
    pub outer_class_index: Option<u16>,
    pub simple_name: Option<Symbol>,
    pub flags: AccessFlags,
}

#[derive(Clone, Copy, Debug)]
pub struct EnclosingMethod {
    pub class_index: u16,
    /// The name and the descriptor, unless the class is in an initialiser.
    pub method: Option<(Symbol, Symbol)>,
}

/// A parsed class file.
pub struct RomClass {
    pub(crate) version: Version,
    pub(crate) flags: AccessFlags,
    pub(crate) name: Symbol,
    pub(crate) this_class_index: u16,
    pub(crate) super_name: Option<Symbol>,
    pub(crate) interfaces: Part<[Symbol]>,
    pub(crate) pool: ConstantPool,
    pub(crate) fields: Part<[RomField]>,
    pub(crate) methods: Part<[RomMethod]>,
    pub(crate) attributes: ClassAttributes,
    /// What every [`Span`] in the class points into.
    pub(crate) bytes: Span,
    /// Keeps those bytes alive. The archive's own copy of a class has none.
    pub(crate) source: Option<Arc<Source>>,
}

#[derive(Default)]
pub(crate) struct ClassAttributes {
    pub(crate) metadata: Metadata,
    pub(crate) source_file: Option<Symbol>,
    pub(crate) bootstrap_methods: Part<[BootstrapMethod]>,
    pub(crate) inner_classes: Part<[InnerClass]>,
    pub(crate) enclosing_method: Option<EnclosingMethod>,
    pub(crate) nest_host: Option<u16>,
    pub(crate) nest_members: Part<[u16]>,
    pub(crate) permitted_subclasses: Option<Part<[u16]>>,
    pub(crate) record_components: Option<Part<[RecordComponent]>>,
}

impl RomClass {
    /// The class file that it was parsed from.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.get()
    }

    pub fn version(&self) -> Version {
        self.version
    }

    pub fn flags(&self) -> AccessFlags {
        self.flags
    }

    pub fn is_interface(&self) -> bool {
        self.flags.contains(AccessFlags::INTERFACE)
    }

    pub fn hints(&self) -> Hints {
        self.attributes.metadata.hints
    }

    pub fn name(&self) -> Symbol {
        self.name
    }

    /// Gives a class that is to be hidden a name other than its file's. Its own `Class` constant follows.
    pub fn rename(&mut self, name: Symbol) -> Result<(), FormatError> {
        let index = self.constant_count();
        if index == u16::MAX {
            return Err(FormatError::ClassFormat(format!("Overflow in constant pool size for hidden class {name}")));
        }
        self.pool.0 = self.pool.0.iter().copied().chain([Entry::Utf8(name)]).collect();
        self.pool.0[usize::from(self.this_class_index)] = Entry::Class(index);
        self.name = name;
        Ok(())
    }

    /// The `Class` constant that names this class. In a hidden class, only that constant resolves to it.
    pub fn this_class_index(&self) -> u16 {
        self.this_class_index
    }

    /// `None` only for `java/lang/Object`.
    pub fn super_name(&self) -> Option<Symbol> {
        self.super_name
    }

    pub fn interfaces(&self) -> &[Symbol] {
        &self.interfaces
    }

    /// One more than the highest constant-pool index.
    pub fn constant_count(&self) -> u16 {
        self.pool.0.len() as u16
    }

    /// [`Constant::Unusable`] if the index is out of range.
    pub fn constant(&self, index: u16) -> Constant {
        self.pool.constant(index).unwrap_or(Constant::Unusable)
    }

    pub fn utf8(&self, index: u16) -> Option<Symbol> {
        self.pool.utf8(index)
    }

    pub fn class_name(&self, index: u16) -> Option<Symbol> {
        self.pool.class_name(index)
    }

    /// A `Fieldref`, `Methodref` or `InterfaceMethodref`.
    pub fn member_ref(&self, index: u16) -> Option<MemberRef> {
        self.pool.member_ref(index)
    }

    /// A `Dynamic` or `InvokeDynamic` constant.
    pub fn dynamic_ref(&self, index: u16) -> Option<DynamicRef> {
        self.pool.dynamic_ref(index)
    }

    /// The index of the `NameAndType` that a member reference or a dynamic constant refers to.
    pub fn name_and_type_index(&self, index: u16) -> Option<u16> {
        match self.pool.entry(index) {
            Entry::FieldRef(_, index)
            | Entry::MethodRef(_, index)
            | Entry::InterfaceMethodRef(_, index)
            | Entry::Dynamic(_, index)
            | Entry::InvokeDynamic(_, index) => Some(index),
            _ => None,
        }
    }

    pub fn fields(&self) -> &[RomField] {
        &self.fields
    }

    pub fn methods(&self) -> &[RomMethod] {
        &self.methods
    }

    pub fn find_field(&self, name: Symbol, descriptor: Symbol) -> Option<&RomField> {
        self.fields.iter().find(|field| field.name == name && field.descriptor == descriptor)
    }

    pub fn find_method(&self, name: Symbol, descriptor: Symbol) -> Option<&RomMethod> {
        self.methods.iter().find(|method| method.name == name && method.descriptor == descriptor)
    }

    pub fn bootstrap_methods(&self) -> &[BootstrapMethod] {
        &self.attributes.bootstrap_methods
    }

    pub fn inner_classes(&self) -> &[InnerClass] {
        &self.attributes.inner_classes
    }

    pub fn enclosing_method(&self) -> Option<EnclosingMethod> {
        self.attributes.enclosing_method
    }

    /// The index of a `Class` constant.
    pub fn nest_host(&self) -> Option<u16> {
        self.attributes.nest_host
    }

    /// The indices of `Class` constants.
    pub fn nest_members(&self) -> &[u16] {
        &self.attributes.nest_members
    }

    /// The indices of `Class` constants, if the class is sealed.
    pub fn permitted_subclasses(&self) -> Option<&[u16]> {
        self.attributes.permitted_subclasses.as_deref()
    }

    /// `None` unless the class has a `Record` attribute.
    pub fn record_components(&self) -> Option<&[RecordComponent]> {
        self.attributes.record_components.as_deref()
    }

    pub fn source_file(&self) -> Option<Symbol> {
        self.attributes.source_file
    }

    members::metadata_accessors!(attributes.metadata);
}

impl fmt::Debug for RomClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RomClass({})", self.name)
    }
}
