//! Every class of `java.base` comes back from the archive as it went in.

use std::env;
use std::path::Path;
use std::process::Command;

use weft_classfile::{Code, ParseOptions, RomClass, Symbol, archive, verify};

use crate::jdk::{IMAGE, OnJdk};

/// A process opens its archive before its first symbol, so the test runs itself again with these set.
const FOLDER: &str = "WEFT_TEST_ARCHIVE";
const PHASE: &str = "WEFT_TEST_PHASE";

#[test]
fn java_base_makes_the_round_trip() {
    if let Some(folder) = env::var_os(FOLDER) {
        return run_phase(Path::new(&folder), env::var(PHASE).unwrap() == "read");
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    for phase in ["write", "read"] {
        let mut again = Command::new(env::current_exe().unwrap());
        again.arg("java_base_makes_the_round_trip").env(FOLDER, folder.path().join("weft")).env(PHASE, phase);
        let output = again.output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && report.contains("1 passed"), "{phase}: {report}");
    }
}

fn run_phase(folder: &Path, is_reading: bool) {
    archive::open(folder, "java.base").unwrap();
    let mut classes = Vec::new();
    for file in IMAGE.classes().filter(|file| file.module == "java.base") {
        // With no name to look for, a class is parsed.
        let options = ParseOptions { hinted: true, ..ParseOptions::default() };
        let Ok(parsed) = RomClass::parse(file.bytes, options) else { continue };
        let class =
            RomClass::parse(file.bytes, ParseOptions { expected_name: Some(parsed.name()), ..options }).unwrap();
        assert_eq!((parsed.is_archived(), class.is_archived()), (false, is_reading), "{class:?}");
        let loaded = verify_and_list_loads(&class);
        if is_reading {
            assert_eq!(loaded, verify_and_list_loads(&parsed), "{class:?}");
            assert_same(&class, &parsed);
        }
        classes.push(class);
    }
    assert!(classes.len() > 7000);
    // A class that had to be verified again would count as new.
    assert_eq!(archive::is_outdated(), !is_reading);
    if is_reading {
        let other_options = ParseOptions { expected_name: Some(classes[0].name()), ..ParseOptions::default() };
        assert!(!RomClass::parse(classes[0].bytes().to_vec(), other_options).unwrap().is_archived());
    } else {
        archive::save().unwrap();
    }
}

fn verify_and_list_loads(class: &RomClass) -> Vec<Symbol> {
    let mut hierarchy = OnJdk::new(class);
    verify(class, &mut hierarchy).unwrap();
    hierarchy.loaded
}

macro_rules! assert_agree {
    ($first:expr, $second:expr; $($accessor:ident),+) => {
        $(assert_eq!($first.$accessor(), $second.$accessor(), stringify!($accessor));)+
    };
}

fn assert_same(archived: &RomClass, parsed: &RomClass) {
    assert_agree!(archived, parsed; bytes, version, flags, name, super_name, interfaces, constant_count, inner_classes);
    assert_agree!(archived, parsed; nest_host, nest_members, permitted_subclasses, source_file, signature, annotations);
    for index in 0..parsed.constant_count() {
        assert_eq!(archived.utf8(index), parsed.utf8(index));
        assert_eq!(archived.member_ref(index), parsed.member_ref(index));
    }
    let rest = |class: &RomClass| format!("{:?}", (class.bootstrap_methods(), class.enclosing_method()));
    assert_eq!(rest(archived), rest(parsed));
    assert_eq!((archived.fields().len(), archived.methods().len()), (parsed.fields().len(), parsed.methods().len()));
    for (first, second) in archived.fields().iter().zip(parsed.fields()) {
        assert_agree!(first, second; name, descriptor, flags, hints, constant_value, signature, annotations);
    }
    for (first, second) in archived.methods().iter().zip(parsed.methods()) {
        assert_agree!(first, second; name, descriptor, flags, hints, exceptions, parameters, signature, annotations);
        assert_agree!(first, second; parameter_annotations, annotation_default, type_annotations);
        assert_eq!(first.code().map(Code::bytecode), second.code().map(Code::bytecode));
        let (Some(first), Some(second)) = (first.code(), second.code()) else { continue };
        assert_agree!(first, second; max_stack, max_locals, stack_map_table);
        assert!(first.exception_table().eq(second.exception_table()));
        assert!(first.local_variables(archived).eq(second.local_variables(parsed)));
        assert!(second.instructions().all(|(bci, _)| first.line_number(bci) == second.line_number(bci)));
    }
}
