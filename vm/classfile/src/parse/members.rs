//! Reads fields and methods (JVMS 4.5, 4.6).

use super::attributes::{Attribute, Outcome};
use super::{Parser, Result, ensure};
use crate::reader::Reader;
use crate::rom::{Entry, MethodMetadata, Part};
use crate::{AccessFlags, MethodParameter, RomField, RomMethod, Symbol};

const MAX_ARGUMENT_SLOTS: usize = 255;

impl<'a> Parser<'a> {
    pub(super) fn fields(&self, input: &mut Reader<'a>) -> Result<Part<[RomField]>> {
        let fields = self.table(input, |input| self.field(input))?;
        self.check_distinct("field", fields.iter().map(|field| (field.name, field.descriptor)))?;
        Ok(fields)
    }

    pub(super) fn methods(&self, input: &mut Reader<'a>) -> Result<Part<[RomMethod]>> {
        let methods = self.table(input, |input| self.method(input))?;
        self.check_distinct("method", methods.iter().map(|method| (method.name, method.descriptor)))?;
        Ok(methods)
    }

    fn check_distinct(&self, sort: &str, members: impl Iterator<Item = (Symbol, Symbol)>) -> Result<()> {
        let Some((name, descriptor)) = self.duplicate(members) else { return Ok(()) };
        Err(self.error(format_args!("Duplicate {sort} name \"{name}\" with signature \"{descriptor}\" in class file")))
    }

    fn field(&self, input: &mut Reader<'a>) -> Result<RomField> {
        let flags = self.field_flags(input.u16()?)?;
        let name = self.utf8(input.u16()?, "field name")?;
        let descriptor = self.utf8(input.u16()?, "field signature")?;
        self.check_field(name, descriptor)?;
        let mut constant_value = None;
        let (metadata, synthetic) = self.attributes_with_metadata(input, |attribute, body| {
            if attribute != Attribute::ConstantValue || !flags.contains(AccessFlags::STATIC) {
                return Ok(Outcome::Ignored);
            }
            let index = body.u16()?;
            let fits = matches!(
                (descriptor.bytes(), self.pool.entry(index)),
                (b"Z" | b"B" | b"C" | b"S" | b"I", Entry::Integer(_))
                    | (b"J", Entry::Long(_))
                    | (b"F", Entry::Float(_))
                    | (b"D", Entry::Double(_))
                    | (b"Ljava/lang/String;", Entry::String(_))
            );
            ensure!(self, fits, "Inconsistent constant value type in class file");
            constant_value = Some(index);
            Ok(Outcome::Read)
        })?;
        Ok(RomField { name, descriptor, flags: flags | synthetic, constant_value, metadata })
    }

    fn method(&self, input: &mut Reader<'a>) -> Result<RomMethod> {
        let bits = input.u16()?;
        let name = self.utf8(input.u16()?, "method name")?;
        let descriptor = self.utf8(input.u16()?, "method signature")?;
        self.check_method(name, descriptor)?;
        let flags = self.method_flags(name, bits)?;
        ensure!(
            self,
            !self.is_interface() || name != "<init>",
            "Interface cannot have a method named <init> in class file"
        );

        let mut code = None;
        let mut rare: Option<Part<MethodMetadata>> = None;
        let (metadata, synthetic) = self.attributes_with_metadata(input, |attribute, body| {
            match attribute {
                Attribute::Code => code = Some(self.code(body)?),
                Attribute::Exceptions => {
                    rare.get_or_insert_default().exceptions =
                        self.table(body, |body| self.class_index(body.u16()?, "exception name"))?
                }
                Attribute::MethodParameters => {
                    let parameters =
                        (0..body.u8()?).map(|_| Ok(MethodParameter { name_index: body.u16()?, flags: body.u16()? }));
                    rare.get_or_insert_default().parameters = Some(parameters.collect::<Result<_>>()?);
                }
                Attribute::RuntimeVisibleParameterAnnotations => {
                    rare.get_or_insert_default().parameter_annotations = Some(self.whole(body))
                }
                Attribute::AnnotationDefault => {
                    rare.get_or_insert_default().annotation_default = Some(self.whole(body))
                }
                _ => return Ok(Outcome::Ignored),
            }
            Ok(Outcome::Read)
        })?;

        if flags.intersects(AccessFlags::NATIVE | AccessFlags::ABSTRACT) {
            ensure!(self, code.is_none(), "Code attribute in native or abstract methods in class file");
        } else {
            ensure!(
                self,
                code.is_some(),
                "Absent Code attribute in method that is not native or abstract in class file"
            );
        }
        let method = RomMethod { name, descriptor, flags: flags | synthetic, code, metadata, rare };
        if self.is_strict() {
            let slots = method.argument_slots();
            ensure!(self, slots <= MAX_ARGUMENT_SLOTS, "Too many arguments in method signature in class file");
            ensure!(
                self,
                method.code().is_none_or(|code| slots <= code.max_locals.into()),
                "Arguments can't fit into locals in class file"
            );
        }
        Ok(method)
    }
}
