//! The format checks.

use weft_classfile::opcodes::RETURN;
use weft_classfile::{Constant, FormatError, ParseOptions, RomClass, Symbol};

use crate::assembler::{CURRENT, PUBLIC, Test};

const VARIABLES: &str = "LocalVariableTable";

fn valid() -> Test {
    Test::new("()V", &[RETURN])
}

#[test]
fn each_fault_is_named() {
    type Fault = fn(&mut Test);
    let faults: [(Fault, &str); _] = [
        (|test| test.name = "a.b", "Illegal method name \"a.b\""),
        (|test| test.name = "<run>", "Illegal method name"),
        (|test| test.descriptor = "(V)V", "has illegal signature \"(V)V\""),
        (|test| test.descriptor = "(L;)V", "has illegal signature"),
        (|test| test.descriptor = "(I", "has illegal signature"),
        (|test| test.descriptor = "()VV", "has illegal signature"),
        (|test| test.descriptor = "(JJI)V", "Arguments can't fit into locals"),
        (|test| test.flags = 0x3, "has illegal modifiers: 0x3"),
        (|test| test.flags = 0x100, "Code attribute in native or abstract methods"),
        (|test| test.name = "<init>", "has illegal modifiers"),
        (|test| (test.name, test.flags) = ("<clinit>", PUBLIC), "Method <clinit> is not static"),
        (|test| test.class_flags = 0x410, "Illegal class modifiers in class Test: 0x410"),
        (|test| test.superclass = "[I", "Bad superclass name"),
        (|test| test.superclass = "a//b", "Illegal class name \"a//b\""),
        (|test| test.variable(VARIABLES, 0, 2), "Invalid length 2 in LocalVariableTable"),
        (|test| (0..2).for_each(|_| test.variable(VARIABLES, 0, 1)), "Duplicated LocalVariableTable"),
        (
            |test| {
                test.variable(VARIABLES, 0, 1);
                test.variable("LocalVariableTypeTable", 0, 0)
            },
            "does not match any",
        ),
        (|test| test.code.clear(), "Invalid method Code length 0"),
        (|test| test.handlers.push([0, 2, 0, 0]), "Illegal exception table range"),
        (|test| test.handlers.push([0, 1, 0, 1]), "Catch type in exception table has bad constant type"),
        (|test| _ = test.constant(2, &[]), "Unknown constant tag 2"),
        (|test| _ = test.constant(7, &[0, 99]), "Invalid constant pool index"),
        (|test| _ = test.constant(1, &[0, 1, 0]), "Illegal UTF8 string"),
        (|test| _ = test.constant(1, &[0, 2, 0xc1, 0x81]), "Illegal UTF8 string"),
        (|test| _ = test.constant(15, &[6, 0, 1]), "for a method handle"),
        (|test| _ = test.member("Test", "<clinit>", "()V"), "Bad method name"),
    ];
    for (fault, expected) in faults {
        let options = ParseOptions { expected_name: Some(Symbol::new("Test")), ..ParseOptions::default() };
        let outcome = RomClass::parse(valid().with(fault).bytes(), options);
        assert!(
            matches!(&outcome, Err(FormatError::ClassFormat(why)) if why.contains(expected)),
            "{expected}: {outcome:?}"
        );
    }
}

#[test]
fn a_file_must_be_whole_and_no_more() {
    let bytes = valid().bytes();
    let error = |bytes: &[u8]| RomClass::parse(bytes.to_vec(), ParseOptions::default()).unwrap_err().to_string();
    for length in 0..bytes.len() {
        assert_eq!(error(&bytes[..length]), "Truncated class file");
    }
    assert_eq!(error(&[&bytes[..], &[0]].concat()), "Extra bytes at the end of class file Test");
    assert!(error(b"not a class").starts_with("Incompatible magic value 1852797984"));
}

#[test]
fn versions_are_checked() {
    let is_supported = |major, minor: u16, preview| {
        let mut bytes = valid().with(|test| test.major = major).bytes();
        bytes[4..6].copy_from_slice(&minor.to_be_bytes());
        let outcome = RomClass::parse(bytes, ParseOptions { preview, ..ParseOptions::default() });
        !matches!(outcome, Err(FormatError::UnsupportedClassVersion(_)))
    };
    assert!(is_supported(45, 3, false) && is_supported(CURRENT, 0, false) && is_supported(CURRENT, u16::MAX, true));
    assert!(!is_supported(44, 0, false) && !is_supported(CURRENT + 1, 0, false) && !is_supported(CURRENT, 1, true));
    assert!(!is_supported(CURRENT, u16::MAX, false) && !is_supported(CURRENT - 1, u16::MAX, true));
}

#[test]
fn a_wrong_name_is_no_class_def_found() {
    let options = ParseOptions { expected_name: Some(Symbol::new("a/Test")), ..ParseOptions::default() };
    let error = RomClass::parse(valid().bytes(), options).unwrap_err();
    assert_eq!(error, FormatError::NoClassDefFound("a/Test (wrong name: Test)".into()));
}

#[test]
fn an_index_out_of_range_is_unusable() {
    let class = valid().parse().unwrap();
    assert_eq!([0, class.constant_count(), u16::MAX].map(|index| class.constant(index)), [Constant::Unusable; 3]);
}
