//! What a `java.lang.Class` says of itself.

use weft_runtime::classfile::{RomClass, Version};
use weft_runtime::{
    Class, Context, Exception, Kind, Local, Ref, Result, Slot, Step, class_of, known_field, leaf, native, object,
    string, symbol, vm,
};

use super::{bytes_or_null, initialize_and_retry, nothing, string_or_null};
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "java/lang/Class" {
        "registerNatives" => leaf!(nothing),
        "isInstance" => leaf!(is_instance),
        "isAssignableFrom" => native!(is_assignable_from),
        "isHidden" => leaf!(|_: &mut Context, class: &'static Class| class.is_hidden),
        "isRecord0" => leaf!(|_: &mut Context, class: &'static Class| class.is_record()),
        "initClassName" => native!(init_class_name),
        "getSuperclass" => leaf!(superclass),
        "getInterfaces0" => native!(interfaces),
        "getPrimitiveClass" => native!(primitive_class),
        "getGenericSignature0" => native!(generic_signature),
        "getRawAnnotations" => native!(annotations),
        "getRawTypeAnnotations" => native!(type_annotations),
        "getClassFileVersion0" => leaf!(file_version),
        optional "getClassAccessFlagsRaw0" => leaf!(file_flags),
        "desiredAssertionStatus0" => leaf!(desired_assertion_status),
    }
    "jdk/internal/reflect/Reflection" {
        "getClassAccessFlags" => leaf!(file_flags),
    }
    "java/io/ObjectStreamClass" {
        "initNative" => leaf!(nothing),
        "hasStaticInitializer" => native!(has_static_initializer),
    }
};

fn is_instance(_: &mut Context, class: &'static Class, object: Ref) -> bool {
    !object.is_null() && class_of(object).is_subtype_of(class)
}

fn is_assignable_from(cx: &mut Context, class: &'static Class, other: Option<&'static Class>) -> Result<bool> {
    other.map(|other| other.is_subtype_of(class)).ok_or_else(|| cx.throw_bare(Exception::NullPointer))
}

fn init_class_name(cx: &mut Context, class: &'static Class) -> Result<Ref> {
    let name = string::intern(string::from_utf16(cx, &class.java_name())?);
    known_field!(Ref, "java/lang/Class", "name").set(cx, class.mirror(), name);
    Ok(name)
}

fn superclass(_: &mut Context, class: &'static Class) -> Option<&'static Class> {
    class.superclass.filter(|_| !class.is_interface())
}

fn interfaces(cx: &mut Context, class: &'static Class) -> Result<Local> {
    object::new_class_array(cx, class.interfaces)
}

fn primitive_class(cx: &mut Context, name: Ref) -> Result<&'static Class> {
    let name = string::to_rust(name);
    let kind = Kind::ALL.into_iter().find(|&kind| kind != Kind::Reference && kind.name() == name);
    kind.map(Class::primitive).ok_or_else(|| cx.throw(Exception::ClassNotFound, name))
}

fn generic_signature(cx: &mut Context, class: &'static Class) -> Result<Local> {
    string_or_null(cx, class.rom().and_then(RomClass::signature))
}

fn annotations(cx: &mut Context, class: &'static Class) -> Result<Local> {
    bytes_or_null(cx, class.rom().and_then(RomClass::annotations))
}

fn type_annotations(cx: &mut Context, class: &'static Class) -> Result<Local> {
    bytes_or_null(cx, class.rom().and_then(RomClass::type_annotations))
}

/// The minor version in the high half. A primitive type has the version of the JDK.
fn file_version(_: &mut Context, class: &'static Class) -> i32 {
    let Version { major, minor } = class.rom().map_or(Version { major: 69, minor: 0 }, RomClass::version);
    i32::from(minor) << 16 | i32::from(major)
}

/// Unlike its modifiers, they owe nothing to `InnerClasses`.
fn file_flags(_: &mut Context, class: &'static Class) -> i32 {
    class.flags.bits().into()
}

fn desired_assertion_status(_: &mut Context, class: &'static Class) -> bool {
    class.rom().is_some() && vm().options.assertions.enabled_for(&class.to_string(), class.loader.is_boot())
}

/// The JDK asks JNI for the initialiser, and so initialises the class.
fn has_static_initializer(cx: &mut Context, class: &'static Class) -> Result<Step> {
    if !class.is_usable_by(cx) {
        return initialize_and_retry(cx, class);
    }
    Ok(Step::Return(Slot::of(class.declared_method(symbol!("<clinit>"), symbol!("()V")).is_some())))
}
