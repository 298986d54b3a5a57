//! Value kinds, field types and method descriptors (JVMS 4.3).
//!
//! These are views of descriptors that the parser has checked. On other bytes they give arbitrary answers, but
//! never panic.

use std::fmt;

use simd_cesu8::mutf8;

use crate::Symbol;

/// What a value is, as far as instructions and storage care.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Reference,
    Void,
}

impl Kind {
    pub const ALL: [Kind; 10] = {
        use Kind::*;
        [Boolean, Byte, Char, Short, Int, Long, Float, Double, Reference, Void]
    };

    /// The kind of a descriptor that starts with this byte.
    #[inline]
    pub const fn from_descriptor(first: u8) -> Option<Kind> {
        Some(match first {
            b'Z' => Kind::Boolean,
            b'B' => Kind::Byte,
            b'C' => Kind::Char,
            b'S' => Kind::Short,
            b'I' => Kind::Int,
            b'J' => Kind::Long,
            b'F' => Kind::Float,
            b'D' => Kind::Double,
            b'L' | b'[' => Kind::Reference,
            b'V' => Kind::Void,
            _ => return None,
        })
    }

    /// The element kind that the operand of `newarray` stands for.
    #[inline]
    pub fn from_array_type(code: u8) -> Option<Kind> {
        use Kind::*;
        [Boolean, Char, Float, Double, Byte, Short, Int, Long].get(usize::from(code.wrapping_sub(4))).copied()
    }

    /// The letter that stands for this kind in a descriptor.
    pub const fn descriptor(self) -> u8 {
        b"ZBCSIJFDLV"[self as usize]
    }

    /// The Java keyword, or `reference`.
    pub const fn name(self) -> &'static str {
        ["boolean", "byte", "char", "short", "int", "long", "float", "double", "reference", "void"][self as usize]
    }

    /// How many slots a value takes in locals and on the operand stack.
    #[inline]
    pub const fn slots(self) -> usize {
        match self {
            Kind::Void => 0,
            Kind::Long | Kind::Double => 2,
            _ => 1,
        }
    }

    /// The base-2 logarithm of the bytes that a field or an array element takes.
    #[inline]
    pub const fn size_log2(self) -> u32 {
        match self {
            Kind::Boolean | Kind::Byte | Kind::Void => 0,
            Kind::Char | Kind::Short => 1,
            Kind::Int | Kind::Float => 2,
            Kind::Long | Kind::Double | Kind::Reference => 3,
        }
    }

    /// The kind on the operand stack, where the small integers are all `Int`.
    #[inline]
    pub const fn on_stack(self) -> Kind {
        match self {
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short => Kind::Int,
            other => other,
        }
    }
}

/// The descriptor of one type, such as `I`, `Ljava/lang/String;` or `[[J`. As a method's result it may be `V`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldType<'a>(&'a [u8]);

impl<'a> FieldType<'a> {
    #[inline]
    pub fn new(descriptor: &'a [u8]) -> Self {
        FieldType(descriptor)
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.0.first().and_then(|&first| Kind::from_descriptor(first)).unwrap_or(Kind::Void)
    }

    /// For a reference type, its name as a `Class` constant spells it: `java/lang/String` or `[[J`.
    pub fn class_name(self) -> Option<&'a [u8]> {
        match self.0 {
            [b'L', name @ .., b';'] => Some(name),
            [b'[', ..] => Some(self.0),
            _ => None,
        }
    }

    /// For an array type, the type with one dimension fewer.
    pub fn component(self) -> Option<FieldType<'a>> {
        self.0.strip_prefix(b"[").map(FieldType)
    }

    /// The type without any of its dimensions.
    pub fn element(self) -> FieldType<'a> {
        FieldType(&self.0[self.dimensions()..])
    }

    #[inline]
    pub fn dimensions(self) -> usize {
        self.0.iter().take_while(|&&byte| byte == b'[').count()
    }
}

/// As source code spells it: `java.lang.String[]`.
impl fmt::Display for FieldType<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = self.element();
        let name = element.class_name().map_or(element.kind().name().into(), mutf8::decode_lossy);
        write!(f, "{}{}", name.replace('/', "."), "[]".repeat(self.dimensions()))
    }
}

/// A descriptor such as `(IJ)V`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodDescriptor<'a>(&'a [u8]);

impl<'a> MethodDescriptor<'a> {
    #[inline]
    pub fn new(descriptor: &'a [u8]) -> Self {
        MethodDescriptor(descriptor)
    }

    #[inline]
    pub fn parameters(self) -> Parameters<'a> {
        Parameters(self.0.get(1..).unwrap_or_default())
    }

    pub fn parameter_kinds(self) -> impl Iterator<Item = Kind> + Clone + 'a {
        self.parameters().map(FieldType::kind)
    }

    /// The slots that the parameters take, without a receiver.
    pub fn parameter_slots(self) -> usize {
        self.parameter_kinds().map(Kind::slots).sum()
    }

    pub fn result(self) -> FieldType<'a> {
        // A class name may hold `)`, so the parameters have to be stepped over.
        let mut parameters = self.parameters();
        parameters.by_ref().for_each(drop);
        FieldType(parameters.0.get(1..).unwrap_or_default())
    }
}

/// The parameter types of a [`MethodDescriptor`], left to right.
#[derive(Clone, Debug)]
pub struct Parameters<'a>(&'a [u8]);

impl<'a> Iterator for Parameters<'a> {
    type Item = FieldType<'a>;

    #[inline]
    fn next(&mut self) -> Option<FieldType<'a>> {
        let dimensions = FieldType(self.0).dimensions();
        let last = match self.0.get(dimensions)? {
            b')' => return None,
            b'L' => self.0.iter().position(|&byte| byte == b';')?,
            _ => dimensions,
        };
        let (parameter, rest) = self.0.split_at(last + 1);
        self.0 = rest;
        Some(FieldType(parameter))
    }
}

impl Symbol {
    #[inline]
    pub fn as_field_type(self) -> FieldType<'static> {
        FieldType(self.bytes())
    }

    #[inline]
    pub fn as_method_descriptor(self) -> MethodDescriptor<'static> {
        MethodDescriptor(self.bytes())
    }

    /// The package of a class with this name, such as `java/lang`. It is empty for the unnamed package.
    pub fn package(self) -> &'static [u8] {
        let name = self.bytes();
        &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_descriptor_splits_into_types() {
        let descriptor = MethodDescriptor::new(b"(IJ[[DLa)b;[La;)Lc);");
        let parameters: Vec<_> = descriptor.parameters().map(FieldType::bytes).collect();
        assert_eq!(parameters, [&b"I"[..], b"J", b"[[D", b"La)b;", b"[La;"]);
        assert_eq!(descriptor.parameter_slots(), 6);
        assert_eq!(descriptor.result().class_name(), Some(&b"c)"[..]));
        assert_eq!(MethodDescriptor::new(b"()V").result().kind(), Kind::Void);
    }

    #[test]
    fn kinds_match_their_letters() {
        for kind in Kind::ALL {
            assert_eq!(Kind::from_descriptor(kind.descriptor()), Some(kind));
        }
    }
}
