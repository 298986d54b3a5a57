//! Reads the attributes of the class itself.

use super::attributes::{Attribute, Outcome};
use super::{Parser, Result, ensure, is_array, java};
use crate::reader::Reader;
use crate::rom::{ClassAttributes, Entry};
use crate::{AccessFlags, BootstrapMethod, EnclosingMethod, InnerClass, RecordComponent};

impl<'a> Parser<'a> {
    /// Also returns the flags that attributes stand for.
    pub(super) fn class_attributes(&self, input: &mut Reader<'a>) -> Result<(ClassAttributes, AccessFlags)> {
        let mut class = ClassAttributes::default();
        let classes = |body: &mut Reader<'a>, role| self.table(body, |body| self.class_index(body.u16()?, role));
        let (metadata, flags) = self.attributes_with_metadata(input, |attribute, body| {
            match attribute {
                Attribute::SourceFile => class.source_file = Some(self.utf8(body.u16()?, "SourceFile")?),
                Attribute::InnerClasses => class.inner_classes = self.table(body, |body| self.inner_class(body))?,
                Attribute::EnclosingMethod => class.enclosing_method = Some(self.enclosing_method(body)?),
                Attribute::BootstrapMethods => {
                    class.bootstrap_methods = self.table(body, |body| self.bootstrap_method(body))?
                }
                Attribute::NestHost => class.nest_host = Some(self.class_index(body.u16()?, "nest host")?),
                Attribute::NestMembers => class.nest_members = classes(body, "nest member")?,
                Attribute::PermittedSubclasses => {
                    class.permitted_subclasses = Some(classes(body, "permitted subclass")?)
                }
                Attribute::Record => class.record_components = Some(self.table(body, |body| self.component(body))?),
                _ => return Ok(Outcome::Ignored),
            }
            Ok(Outcome::Read)
        })?;
        class.metadata = metadata;
        self.check_class_attributes(&class)?;
        Ok((class, flags))
    }

    fn check_class_attributes(&self, class: &ClassAttributes) -> Result<()> {
        ensure!(
            self,
            class.nest_host.is_none() || class.nest_members.is_empty(),
            "Conflicting NestHost and NestMembers attributes in class file"
        );
        if let Some(permitted) = &class.permitted_subclasses {
            ensure!(self, !permitted.is_empty(), "PermittedSubclasses attribute is empty in class file");
            ensure!(self, !self.flags.contains(AccessFlags::FINAL), "PermittedSubclasses attribute in final class");
        }
        ensure!(
            self,
            !self.since(java::V5) || self.duplicate(class.inner_classes.iter()).is_none(),
            "Duplicate entry in InnerClasses attribute in class file"
        );
        for entry in self.pool.0.iter() {
            if let Entry::Dynamic(index, _) | Entry::InvokeDynamic(index, _) = *entry {
                let exists = usize::from(index) < class.bootstrap_methods.len();
                ensure!(self, exists, "Missing bootstrap method {index} in class file");
            }
        }
        Ok(())
    }

    fn inner_class(&self, input: &mut Reader<'a>) -> Result<InnerClass> {
        let inner_class_index = self.class_index(input.u16()?, "inner class")?;
        let outer_class_index = optional(input.u16()?, |index| {
            ensure!(
                self,
                !is_array(self.class_name(index, "outer class")?),
                "Outer class is an array class in InnerClasses attribute in class file"
            );
            ensure!(self, index != inner_class_index, "Class is both outer and inner class in class file");
            Ok(index)
        })?;
        let simple_name = optional(input.u16()?, |index| self.utf8(index, "inner class name"))?;
        Ok(InnerClass {
            inner_class_index,
            outer_class_index,
            simple_name,
            flags: self.inner_class_flags(input.u16()?)?,
        })
    }

    fn enclosing_method(&self, input: &mut Reader<'a>) -> Result<EnclosingMethod> {
        let class_index = self.class_index(input.u16()?, "enclosing class")?;
        let method = optional(input.u16()?, |index| {
            self.pool.name_and_type(index).ok_or_else(|| self.bad_index(index, "enclosing method"))
        })?;
        Ok(EnclosingMethod { class_index, method })
    }

    fn bootstrap_method(&self, input: &mut Reader<'a>) -> Result<BootstrapMethod> {
        use Entry::*;
        let method_handle = input.u16()?;
        if !matches!(self.pool.entry(method_handle), MethodHandle(..)) {
            return Err(self.bad_index(method_handle, "bootstrap method"));
        }
        let arguments = self.table(input, |input| {
            let index = input.u16()?;
            match self.pool.entry(index) {
                Integer(_) | Float(_) | Long(_) | Double(_) | Class(_) | String(_) => Ok(index),
                MethodHandle(..) | MethodType(_) | Dynamic(..) => Ok(index),
                _ => Err(self.bad_index(index, "bootstrap argument")),
            }
        })?;
        Ok(BootstrapMethod { method_handle, arguments })
    }

    fn component(&self, input: &mut Reader<'a>) -> Result<RecordComponent> {
        let name = self.utf8(input.u16()?, "record component name")?;
        let descriptor = self.utf8(input.u16()?, "record component descriptor")?;
        self.check_field(name, descriptor)?;
        let (metadata, _) = self.attributes_with_metadata(input, |_, _| Ok(Outcome::Ignored))?;
        Ok(RecordComponent { name, descriptor, metadata })
    }
}

/// Index 0 stands for nothing.
fn optional<T>(index: u16, look_up: impl FnOnce(u16) -> Result<T>) -> Result<Option<T>> {
    (index != 0).then(|| look_up(index)).transpose()
}
