//! A declared field.

use std::fmt;

use weft_classfile::{AccessFlags, Kind, RomField, Symbol};

use crate::Class;

pub struct Field {
    pub class: &'static Class,
    pub rom: &'static RomField,
    /// From the start of the instance or, for a static field, of the class's mirror.
    pub offset: u32,
    pub kind: Kind,
    pub flags: AccessFlags,
}

impl Field {
    pub fn name(&self) -> Symbol {
        self.rom.name()
    }

    pub fn descriptor(&self) -> Symbol {
        self.rom.descriptor()
    }

    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }

    pub fn is_final(&self) -> bool {
        self.flags.contains(AccessFlags::FINAL)
    }

    pub fn is_volatile(&self) -> bool {
        self.flags.contains(AccessFlags::VOLATILE)
    }

    /// Whether not even reflection may change it: a final field that is static, or of a record or a hidden class.
    pub fn is_trusted_final(&self) -> bool {
        self.is_final() && (self.is_static() || self.class.is_hidden || self.class.is_record())
    }
}

impl Class {
    pub fn is_record(&self) -> bool {
        self.flags.contains(AccessFlags::FINAL)
            && self.rom().is_some_and(|rom| rom.record_components().is_some())
            && self.superclass.is_some_and(|superclass| superclass.name == "java/lang/Record")
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.class, self.name())
    }
}
