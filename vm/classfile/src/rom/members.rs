//! Fields, methods and record components.

use super::{AccessFlags, Code, Hints, Part, Span};
use crate::{Kind, Symbol};

/// The attributes that classes and all their members may have.
#[derive(Default)]
pub(crate) struct Metadata {
    pub(crate) hints: Hints,
    pub(crate) signature: Option<Symbol>,
    /// Out of line, since most members have none.
    pub(crate) annotations: Option<Part<Annotations>>,
}

#[derive(Default)]
pub(crate) struct Annotations {
    pub(crate) of_declaration: Option<Span>,
    pub(crate) of_types: Option<Span>,
}

macro_rules! metadata_accessors {
    ($($path:ident).+) => {
        /// The generic signature.
        pub fn signature(&self) -> Option<Symbol> {
            self.$($path).+.signature
        }

        /// The body of `RuntimeVisibleAnnotations`.
        pub fn annotations(&self) -> Option<&[u8]> {
            self.$($path).+.annotations.as_ref()?.of_declaration.as_ref().map(Span::get)
        }

        /// The body of `RuntimeVisibleTypeAnnotations`.
        pub fn type_annotations(&self) -> Option<&[u8]> {
            self.$($path).+.annotations.as_ref()?.of_types.as_ref().map(Span::get)
        }
    };
}
pub(super) use metadata_accessors;

macro_rules! member_accessors {
    () => {
        #[inline]
        pub fn name(&self) -> Symbol {
            self.name
        }

        #[inline]
        pub fn descriptor(&self) -> Symbol {
            self.descriptor
        }

        metadata_accessors!(metadata);
    };
}

pub struct RomField {
    pub(crate) name: Symbol,
    pub(crate) descriptor: Symbol,
    pub(crate) flags: AccessFlags,
    pub(crate) constant_value: Option<u16>,
    pub(crate) metadata: Metadata,
}

impl RomField {
    member_accessors!();

    #[inline]
    pub fn flags(&self) -> AccessFlags {
        self.flags
    }

    #[inline]
    pub fn hints(&self) -> Hints {
        self.metadata.hints
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }

    pub fn kind(&self) -> Kind {
        self.descriptor.as_field_type().kind()
    }

    /// For a static field, the index of the constant that it starts with.
    pub fn constant_value(&self) -> Option<u16> {
        self.constant_value
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodParameter {
    /// The index of a `Utf8` constant, or 0. Reflection, not the parser, rejects a bad one.
    pub name_index: u16,
    pub flags: u16,
}

/// The attributes that few methods have.
#[derive(Default)]
pub(crate) struct MethodMetadata {
    pub(crate) exceptions: Part<[u16]>,
    pub(crate) parameters: Option<Part<[MethodParameter]>>,
    pub(crate) parameter_annotations: Option<Span>,
    pub(crate) annotation_default: Option<Span>,
}

pub struct RomMethod {
    pub(crate) name: Symbol,
    pub(crate) descriptor: Symbol,
    pub(crate) flags: AccessFlags,
    pub(crate) code: Option<Code>,
    pub(crate) metadata: Metadata,
    pub(crate) rare: Option<Part<MethodMetadata>>,
}

impl RomMethod {
    member_accessors!();

    #[inline]
    pub fn flags(&self) -> AccessFlags {
        self.flags
    }

    #[inline]
    pub fn hints(&self) -> Hints {
        self.metadata.hints
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }

    /// The slots that the arguments take, with the receiver.
    pub fn argument_slots(&self) -> usize {
        self.descriptor.as_method_descriptor().parameter_slots() + usize::from(!self.is_static())
    }

    /// `None` for native and abstract methods.
    #[inline]
    pub fn code(&self) -> Option<&Code> {
        self.code.as_ref()
    }

    /// The `throws` clause, as indices of `Class` constants.
    pub fn exceptions(&self) -> &[u16] {
        self.rare.as_ref().map_or(&[], |rare| &rare.exceptions)
    }

    /// The `MethodParameters` attribute.
    pub fn parameters(&self) -> Option<&[MethodParameter]> {
        self.rare.as_ref()?.parameters.as_deref()
    }

    /// The body of `RuntimeVisibleParameterAnnotations`.
    pub fn parameter_annotations(&self) -> Option<&[u8]> {
        self.rare.as_ref()?.parameter_annotations.as_ref().map(Span::get)
    }

    /// The body of `AnnotationDefault`.
    pub fn annotation_default(&self) -> Option<&[u8]> {
        self.rare.as_ref()?.annotation_default.as_ref().map(Span::get)
    }
}

pub struct RecordComponent {
    pub(crate) name: Symbol,
    pub(crate) descriptor: Symbol,
    pub(crate) metadata: Metadata,
}

impl RecordComponent {
    member_accessors!();
}
