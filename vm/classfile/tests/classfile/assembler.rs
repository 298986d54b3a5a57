//! Writes a class `Test` with one method.

use weft_classfile::{FormatError, ParseOptions, RomClass};

pub const PUBLIC: u16 = 0x01;
pub const STATIC: u16 = 0x08;
pub const CURRENT: u16 = 69;
/// A version with no `StackMapTable`.
pub const OLD: u16 = 49;

#[derive(Clone)]
pub struct Test {
    pub major: u16,
    pub class_flags: u16,
    pub superclass: &'static str,
    pub flags: u16,
    pub name: &'static str,
    pub descriptor: &'static str,
    pub max_stack: u16,
    pub max_locals: u16,
    pub code: Vec<u8>,
    /// Start, end, handler and catch type.
    pub handlers: Vec<[u16; 4]>,
    pub frames: Vec<Vec<u8>>,
    code_attributes: Vec<Vec<u8>>,
    constants: Vec<Vec<u8>>,
}

fn words(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

/// The index of `Test` in its own constant pool. All constants have indices below 256.
pub const THIS: u8 = 2;

impl Test {
    pub fn new(descriptor: &'static str, code: &[u8]) -> Test {
        let mut test = Test {
            major: CURRENT,
            class_flags: PUBLIC,
            superclass: "java/lang/Object",
            flags: STATIC,
            name: "run",
            descriptor,
            max_stack: 4,
            max_locals: 4,
            code: code.to_vec(),
            handlers: Vec::new(),
            frames: Vec::new(),
            code_attributes: Vec::new(),
            constants: Vec::new(),
        };
        test.class("Test");
        test
    }

    pub fn with(mut self, change: impl FnOnce(&mut Test)) -> Test {
        change(&mut self);
        self
    }

    pub fn constant(&mut self, tag: u8, body: &[u8]) -> u8 {
        let constant = [&[tag], body].concat();
        if !self.constants.contains(&constant) {
            self.constants.push(constant.clone());
        }
        1 + self.constants.iter().position(|other| *other == constant).unwrap() as u8
    }

    fn utf8(&mut self, text: &str) -> u8 {
        self.constant(1, &[&words(&[text.len() as u16]), text.as_bytes()].concat())
    }

    pub fn class(&mut self, name: &str) -> u8 {
        let name = self.utf8(name);
        self.constant(7, &[0, name])
    }

    /// A field or a method, as the descriptor says.
    pub fn member(&mut self, class: &str, name: &str, descriptor: &str) -> u8 {
        let tag = if descriptor.starts_with('(') { 10 } else { 9 };
        let (class, name, descriptor) = (self.class(class), self.utf8(name), self.utf8(descriptor));
        let name_and_type = self.constant(12, &[0, name, 0, descriptor]);
        self.constant(tag, &[0, class, 0, name_and_type])
    }

    fn attribute(&mut self, name: &str, body: &[u8]) -> Vec<u8> {
        [&[0, self.utf8(name)], &(body.len() as u32).to_be_bytes()[..], body].concat()
    }

    /// Adds a `LocalVariableTable` or `LocalVariableTypeTable` that names local 0.
    pub fn variable(&mut self, table: &str, start: u16, length: u16) {
        let body = words(&[1, start, length, self.utf8("x").into(), self.utf8("I").into(), 0]);
        let attribute = self.attribute(table, &body);
        self.code_attributes.push(attribute);
    }

    pub fn bytes(mut self) -> Vec<u8> {
        let frames = [words(&[self.frames.len() as u16]), self.frames.concat()].concat();
        let code = [
            words(&[self.max_stack, self.max_locals, 0, self.code.len() as u16]),
            self.code.clone(),
            words(&[self.handlers.len() as u16]),
            words(self.handlers.as_flattened()),
            words(&[1 + self.code_attributes.len() as u16]),
            self.code_attributes.concat(),
            self.attribute("StackMapTable", &frames),
        ];
        let body = [
            words(&[self.class_flags, THIS.into(), self.class(self.superclass).into(), 0, 0, 1]),
            words(&[self.flags, self.utf8(self.name).into(), self.utf8(self.descriptor).into(), 1]),
            self.attribute("Code", &code.concat()),
            words(&[0]),
        ];
        let header = words(&[0xcafe, 0xbabe, 0, self.major, self.constants.len() as u16 + 1]);
        [header, self.constants.concat(), body.concat()].concat()
    }

    pub fn parse(self) -> Result<RomClass, FormatError> {
        RomClass::parse(self.bytes(), ParseOptions::default())
    }
}

/// `try { return argument; } finally { }`, as compilers wrote it before Java 6. Local 1 holds the result on one
/// call of the subroutine, and local 2 the exception on the other.
pub fn try_finally() -> Test {
    use weft_classfile::opcodes::*;
    let code = [
        &[ALOAD_0, ASTORE_1, JSR, 0, 11, ALOAD_1, ARETURN][..],
        &[ASTORE_2, JSR, 0, 5, ALOAD_2, ATHROW],
        &[ASTORE_3, NOP, RET, 3],
    ];
    Test::new("(Ljava/lang/Object;)Ljava/lang/Object;", &code.concat()).with(|test| {
        test.major = OLD;
        test.handlers.push([0, 2, 7, 0]);
    })
}
