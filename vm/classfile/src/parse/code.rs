//! Reads the `Code` attribute (JVMS 4.7.3). The instructions themselves are the verifier's business.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::attributes::{Attribute, Outcome};
use super::{Parser, Result, ensure, java};
use crate::reader::Reader;
use crate::rom::rows;
use crate::{Bci, Code};

impl<'a> Parser<'a> {
    pub(super) fn code(&self, input: &mut Reader<'a>) -> Result<Code> {
        let (max_stack, max_locals, length) = (input.u16()?, input.u16()?, input.u32()?);
        ensure!(self, (1..=u16::MAX.into()).contains(&length), "Invalid method Code length {length} in class file");
        let mut code = Code {
            max_stack,
            max_locals,
            bytecode: self.span(input.bytes(length as usize)?),
            exception_table: self.span(table_rows(input, 4)?),
            stack_map_table: None,
            line_tables: SmallVec::new(),
            variable_tables: SmallVec::new(),
        };
        let mut type_tables = SmallVec::<[_; 1]>::new();
        self.attributes(input, |attribute, body| {
            match attribute {
                Attribute::StackMapTable => code.stack_map_table = Some(self.whole(body)),
                Attribute::LineNumberTable => code.line_tables.push(self.span(table_rows(body, 2)?)),
                Attribute::LocalVariableTable | Attribute::LocalVariableTypeTable => {
                    let table = table_rows(body, 5)?;
                    if self.is_strict() {
                        self.check_variables(&code, attribute, table)?;
                    }
                    if attribute == Attribute::LocalVariableTable {
                        code.variable_tables.push(self.span(table));
                    } else {
                        type_tables.push(table);
                    }
                }
                _ => return Ok(Outcome::Ignored),
            }
            Ok(Outcome::Read)
        })?;
        if self.is_strict() {
            self.check_tables(&code)?;
            self.check_variable_keys(&code, &type_tables)?;
        }
        Ok(code)
    }

    fn check_tables(&self, code: &Code) -> Result<()> {
        let length = code.bytecode().len() as Bci;
        for entry in code.exception_table() {
            ensure!(
                self,
                entry.start < entry.end && entry.end <= length,
                "Illegal exception table range in class file"
            );
            ensure!(self, entry.handler < length, "Illegal exception table handler in class file");
            ensure!(
                self,
                entry.catch_type.is_none_or(|index| self.pool.class_name(index).is_some()),
                "Catch type in exception table has bad constant type in class file"
            );
        }
        for [start, _line] in code.line_tables.iter().flat_map(|table| rows(table.get())) {
            ensure!(self, Bci::from(start) < length, "Invalid pc in LineNumberTable in class file");
        }
        Ok(())
    }

    /// A `LocalVariableTypeTable` only adds to variables that a `LocalVariableTable` lists.
    fn check_variable_keys(&self, code: &Code, type_tables: &[&[u8]]) -> Result<()> {
        let key = |[start, length, name, _descriptor, slot]: [u16; 5]| (start, length, name, slot);
        let mut variables = FxHashSet::default();
        for row in code.variable_tables.iter().flat_map(|table| rows(table.get())) {
            let is_new = variables.insert(key(row));
            ensure!(
                self,
                is_new || !self.since(java::V5),
                "Duplicated LocalVariableTable attribute entry in class file"
            );
        }
        let mut typed = type_tables.iter().flat_map(|table| rows(table));
        ensure!(
            self,
            variables.is_empty() || typed.all(|row| variables.remove(&key(row))),
            "LocalVariableTypeTable entry does not match any LocalVariableTable entry in class file"
        );
        Ok(())
    }

    fn check_variables(&self, code: &Code, attribute: Attribute, table: &[u8]) -> Result<()> {
        let code_length = code.bytecode().len();
        for [start, length, name, descriptor, slot] in rows(table) {
            ensure!(self, usize::from(start) < code_length, "Invalid pc {start} in {attribute:?} in class file");
            let end = usize::from(start) + usize::from(length);
            ensure!(self, end <= code_length, "Invalid length {length} in {attribute:?} in class file");
            let (name, descriptor) = (self.utf8(name, "variable name")?, self.utf8(descriptor, "variable signature")?);
            let slots = if attribute == Attribute::LocalVariableTable {
                self.check_field(name, descriptor)?;
                descriptor.as_field_type().kind().slots()
            } else {
                self.check_field_name(name)?;
                1
            };
            let fits = usize::from(slot) + slots <= code.max_locals.into();
            ensure!(self, fits, "Invalid index {slot} in {attribute:?} in class file");
        }
        Ok(())
    }
}

/// Reads a count, and then that many rows of `u16` columns.
fn table_rows<'a>(input: &mut Reader<'a>, columns: usize) -> Result<&'a [u8]> {
    let count = usize::from(input.u16()?);
    Ok(input.bytes(count * columns * size_of::<u16>())?)
}
