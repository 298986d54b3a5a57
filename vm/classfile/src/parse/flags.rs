//! Which access flags may go together (JVMS 4.1, 4.5, 4.6).

use super::{FormatError, Parser, Result, java};
use crate::{AccessFlags as F, Symbol, symbol};

const VISIBILITY: F = F::PUBLIC.union(F::PRIVATE).union(F::PROTECTED);

// The bits that have a meaning. The others are ignored.
const CLASS_BITS: u16 = 0x7631;
const MEMBER_CLASS_BITS: u16 = CLASS_BITS | VISIBILITY.bits() | F::STATIC.bits();
const FIELD_BITS: u16 = 0x50df;
const METHOD_BITS: u16 = 0x1dff;

fn has_one_visibility(flags: F) -> bool {
    (flags & VISIBILITY).bits().count_ones() <= 1
}

impl Parser<'_> {
    pub(super) fn class_flags(&self, bits: u16) -> Result<F> {
        self.masked_class_flags(bits, CLASS_BITS)
    }

    pub(super) fn inner_class_flags(&self, bits: u16) -> Result<F> {
        self.masked_class_flags(bits, MEMBER_CLASS_BITS)
    }

    fn masked_class_flags(&self, bits: u16, mask: u16) -> Result<F> {
        let class = self.name;
        if self.since(java::V9) && bits & F::MODULE.bits() != 0 {
            let message = format!("{class} is not a class because access_flag ACC_MODULE is set");
            return Err(FormatError::NoClassDefFound(message));
        }
        let mut flags = F::from_bits_retain(bits & mask);
        if flags.contains(F::INTERFACE) && !self.since(java::V6) {
            // Early compilers left it out.
            flags |= F::ABSTRACT;
        }
        let (required, forbidden_since_5) =
            if flags.contains(F::INTERFACE) { (F::ABSTRACT, F::SUPER | F::ENUM) } else { (F::empty(), F::ANNOTATION) };
        let legal = flags.contains(required)
            && !flags.contains(F::ABSTRACT | F::FINAL)
            && !(self.since(java::V5) && flags.intersects(forbidden_since_5));
        self.legal_flags(flags, legal, || format!("Illegal class modifiers in class {class}"))
    }

    pub(super) fn field_flags(&self, bits: u16) -> Result<F> {
        let flags = F::from_bits_retain(bits & FIELD_BITS);
        let legal = if self.is_interface() {
            let optional = if self.since(java::V5) { F::SYNTHETIC } else { F::SYNTHETIC | F::ENUM };
            flags - optional == F::PUBLIC | F::STATIC | F::FINAL
        } else {
            has_one_visibility(flags) && !flags.contains(F::FINAL | F::VOLATILE)
        };
        self.legal_flags(flags, legal, || format!("Illegal field modifiers in class {}", self.name))
    }

    pub(super) fn method_flags(&self, name: Symbol, bits: u16) -> Result<F> {
        let flags = F::from_bits_retain(bits & METHOD_BITS);
        if name == symbol!("<clinit>") {
            if self.since(java::V7) && !flags.contains(F::STATIC) {
                return Err(self.error(format_args!("Method <clinit> is not static in class file")));
            }
            return Ok(F::STATIC);
        }
        let only_if = |condition: bool, flags: F| if condition { flags } else { F::empty() };
        let mut forbidden = F::empty();
        if flags.contains(F::ABSTRACT) {
            forbidden |= F::FINAL | F::NATIVE | F::PRIVATE | F::STATIC;
            forbidden |= only_if(self.since(java::V5), F::SYNCHRONIZED | only_if(!self.since(java::V17), F::STRICT));
        }
        if name == symbol!("<init>") {
            forbidden |= F::STATIC | F::FINAL | F::SYNCHRONIZED | F::NATIVE | F::ABSTRACT;
            forbidden |= only_if(self.since(java::V5), F::BRIDGE);
        }
        let visibility_is_legal = if !self.is_interface() {
            has_one_visibility(flags)
        } else if self.since(java::V8) {
            forbidden |= F::NATIVE | F::FINAL | F::SYNCHRONIZED;
            [F::PUBLIC, F::PRIVATE].contains(&(flags & VISIBILITY))
        } else {
            forbidden |= only_if(self.since(java::V5), F::PROTECTED);
            flags.contains(F::PUBLIC | F::ABSTRACT)
        };
        let legal = visibility_is_legal && !flags.intersects(forbidden);
        self.legal_flags(flags, legal, || format!("Method {name} in class {} has illegal modifiers", self.name))
    }

    fn legal_flags(&self, flags: F, legal: bool, complaint: impl FnOnce() -> String) -> Result<F> {
        if legal || !self.is_strict() {
            return Ok(flags);
        }
        Err(FormatError::ClassFormat(format!("{}: 0x{:X}", complaint(), flags.bits())))
    }
}
