//! Verification types (JVMS 4.10.1.2).

use std::fmt;

use crate::analysis::dataflow::{self, Value};
use crate::{Bci, FieldType, Kind, RomClass, Symbol};

/// What one slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The slot after a `Long` or a `Double`.
    SecondHalf,
    Null,
    UninitializedThis,
    /// Made by the `new` at this index.
    Uninitialized(Bci),
    /// A class or an array type, named as in a `Class` constant.
    Named(Symbol),
    ReturnAddress(Bci),
}

pub(super) type Frame = dataflow::Frame<Type>;

impl Type {
    /// The type of a primitive. Any other kind says too little, and gives `Top`.
    pub(super) fn of_kind(kind: Kind) -> Type {
        match kind.on_stack() {
            Kind::Int => Type::Int,
            Kind::Float => Type::Float,
            Kind::Long => Type::Long,
            Kind::Double => Type::Double,
            _ => Type::Top,
        }
    }

    pub(super) fn of(descriptor: FieldType<'_>, class: &RomClass) -> Type {
        match descriptor.class_name() {
            Some(name) => Type::Named(class.intern(name)),
            None => Type::of_kind(descriptor.kind()),
        }
    }

    pub(super) fn is_wide(self) -> bool {
        matches!(self, Type::Long | Type::Double)
    }

    /// The one or two slots that a value of this type takes.
    pub(super) fn slots(self) -> impl Iterator<Item = Type> {
        [self, Type::SecondHalf].into_iter().take(1 + usize::from(self.is_wide()))
    }

    /// Whether it is a reference, initialised or not.
    pub(super) fn is_reference(self) -> bool {
        matches!(self, Type::Null | Type::UninitializedThis | Type::Uninitialized(_) | Type::Named(_))
    }

    /// For an array type, the descriptor of its component.
    pub(super) fn component(self) -> Option<FieldType<'static>> {
        let Type::Named(name) = self else { return None };
        name.as_field_type().component()
    }
}

/// The name of the array type whose component is this class or array type.
pub(super) fn array_of(component: Symbol, class: &RomClass) -> Symbol {
    let name = component.bytes();
    class.intern(&if name.starts_with(b"[") { [b"[", name].concat() } else { [b"[L", name, b";"].concat() })
}

impl Value for Type {
    const UNUSABLE: Type = Type::Top;

    fn return_address(self) -> Option<Bci> {
        let Type::ReturnAddress(address) = self else { return None };
        Some(address)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::Top => "top",
            Type::Int => "integer",
            Type::Float => "float",
            Type::Long => "long",
            Type::Double => "double",
            Type::SecondHalf => "half of a long or double",
            Type::Null => "null",
            Type::UninitializedThis => "uninitializedThis",
            Type::ReturnAddress(_) => "returnAddress",
            Type::Uninitialized(bci) => return write!(f, "uninitialized {bci}"),
            Type::Named(name) => return write!(f, "'{name}'"),
        })
    }
}
