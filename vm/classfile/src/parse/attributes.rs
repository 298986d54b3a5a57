//! Attribute lists (JVMS 4.7), and the attributes that classes and members share.

use super::{Parser, Result, ensure, java};
use crate::reader::{Reader, Truncated};
use crate::rom::{ConstantPool, Metadata, Span};
use crate::{AccessFlags, Hints};

macro_rules! attributes {
    ($($name:ident since $version:ident,)+) => {
        /// The attributes that mean something to the VM, named as in the class file.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Attribute {
            $($name,)+
        }

        impl Attribute {
            /// In a class file older than the attribute, the name has no meaning.
            fn named(name: &[u8], major: u16) -> Option<Attribute> {
                $(if name == stringify!($name).as_bytes() {
                    return (major >= java::$version).then_some(Attribute::$name);
                })+
                None
            }
        }
    };
}

attributes! {
    Code since V1_1,
    LineNumberTable since V1_1,
    LocalVariableTable since V1_1,
    StackMapTable since V6,
    LocalVariableTypeTable since V5,
    Signature since V5,
    Exceptions since V1_1,
    ConstantValue since V1_1,
    RuntimeVisibleAnnotations since V5,
    RuntimeVisibleParameterAnnotations since V5,
    RuntimeVisibleTypeAnnotations since V5,
    AnnotationDefault since V5,
    MethodParameters since V1_1,
    Synthetic since V1_1,
    Deprecated since V1_1,
    SourceFile since V1_1,
    InnerClasses since V1_1,
    EnclosingMethod since V5,
    BootstrapMethods since V7,
    NestHost since V11,
    NestMembers since V11,
    Record since V16,
    PermittedSubclasses since V17,
}

impl Attribute {
    fn may_repeat(self) -> bool {
        use Attribute::*;
        matches!(self, LineNumberTable | LocalVariableTable | LocalVariableTypeTable | Synthetic | Deprecated)
    }
}

/// Whether an attribute means anything in the place where it was found.
#[derive(PartialEq)]
pub(super) enum Outcome {
    Read,
    Ignored,
}

/// How deeply annotation values may nest before the search for hints gives up.
const MAX_ANNOTATION_DEPTH: u32 = 32;

impl<'a> Parser<'a> {
    /// Reads an attribute list. `read` must use up the body of each attribute that it does not ignore.
    pub(super) fn attributes(
        &self,
        input: &mut Reader<'a>,
        mut read: impl FnMut(Attribute, &mut Reader<'a>) -> Result<Outcome>,
    ) -> Result<()> {
        let mut seen = 0u32;
        for _ in 0..input.u16()? {
            let name = self.utf8(input.u16()?, "attribute name")?;
            let length = input.u32()?;
            let mut body = Reader::new(input.bytes(length as usize)?);
            let Some(attribute) = Attribute::named(name.bytes(), self.version.major) else { continue };
            if read(attribute, &mut body)? == Outcome::Read {
                let bit = 1 << attribute as u32;
                ensure!(self, body.rest().is_empty(), "Wrong {name} attribute length {length} in class file");
                ensure!(self, seen & bit == 0 || attribute.may_repeat(), "Multiple '{name}' attributes in class file");
                seen |= bit;
            }
        }
        Ok(())
    }

    /// Reads the attribute list of a class or member. `read` gets those that not all of them can have.
    /// Also returns the flags that attributes stand for.
    pub(super) fn attributes_with_metadata(
        &self,
        input: &mut Reader<'a>,
        mut read: impl FnMut(Attribute, &mut Reader<'a>) -> Result<Outcome>,
    ) -> Result<(Metadata, AccessFlags)> {
        let (mut metadata, mut flags) = (Metadata::default(), AccessFlags::empty());
        self.attributes(input, |attribute, body| {
            match attribute {
                Attribute::Signature => metadata.signature = Some(self.utf8(body.u16()?, "Signature")?),
                Attribute::RuntimeVisibleAnnotations => {
                    if self.options.trusted || self.options.hinted {
                        metadata.hints = hints(&self.pool, body.clone()).unwrap_or_default();
                    }
                    metadata.annotations.get_or_insert_default().of_declaration = Some(self.whole(body));
                }
                Attribute::RuntimeVisibleTypeAnnotations => {
                    metadata.annotations.get_or_insert_default().of_types = Some(self.whole(body))
                }
                Attribute::Synthetic => flags |= AccessFlags::SYNTHETIC,
                Attribute::Deprecated => {}
                _ => return read(attribute, body),
            }
            Ok(Outcome::Read)
        })?;
        Ok((metadata, flags))
    }

    /// Keeps an attribute's body undecoded.
    pub(super) fn whole(&self, body: &mut Reader<'a>) -> Span {
        self.span(std::mem::replace(body, Reader::new(&[])).rest())
    }
}

/// Damaged annotations are no format error: reflection reports them.
fn hints(pool: &ConstantPool, mut input: Reader<'_>) -> std::result::Result<Hints, Truncated> {
    let mut hints = Hints::empty();
    for _ in 0..input.u16()? {
        hints |= pool.utf8(input.u16()?).map_or(Hints::empty(), |descriptor| Hints::of_annotation(descriptor.bytes()));
        skip_element_pairs(&mut input, 0)?;
    }
    Ok(hints)
}

fn skip_element_pairs(input: &mut Reader<'_>, depth: u32) -> std::result::Result<(), Truncated> {
    (0..input.u16()?).try_for_each(|_| input.u16().and_then(|_name| skip_element_value(input, depth)))
}

fn skip_element_value(input: &mut Reader<'_>, depth: u32) -> std::result::Result<(), Truncated> {
    if depth > MAX_ANNOTATION_DEPTH {
        return Err(Truncated);
    }
    match (input.u8()?, input.u16()?) {
        (b'@', _) => skip_element_pairs(input, depth + 1),
        (b'[', count) => (0..count).try_for_each(|_| skip_element_value(input, depth + 1)),
        (b'e', _) => input.u16().map(drop),
        _ => Ok(()),
    }
}
