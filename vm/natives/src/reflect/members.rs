//! `Field`, `Method`, `Constructor`, `Parameter` and `RecordComponent` objects.
//!
//! The `slot` of a reflected member is its index among its class's fields or methods.

use weft_runtime::classfile::{AccessFlags, RecordComponent, RomClass};
use weft_runtime::{
    Class, Context, Field, Local, Method, Ref, Result, Symbol, ToRef, known_class, known_field, native, object, string,
};

use super::{bytes_or_null, string_or_null};
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "java/lang/Class" {
        "getDeclaredFields0" => native!(declared_fields),
        "getDeclaredMethods0" => native!(declared_methods),
        "getDeclaredConstructors0" => native!(declared_constructors),
        "getRecordComponents0" => native!(record_components),
    }
    "java/lang/reflect/Executable" {
        "getParameters0" => native!(parameters),
        "getTypeAnnotationBytes0" => native!(executable_type_annotations),
    }
    "java/lang/reflect/Field" {
        "getTypeAnnotationBytes0" => native!(field_type_annotations),
    }
};

const FIELD: &str = "java/lang/reflect/Field";
const METHOD: &str = "java/lang/reflect/Method";
const CONSTRUCTOR: &str = "java/lang/reflect/Constructor";
const PARAMETER: &str = "java/lang/reflect/Parameter";
const RECORD_COMPONENT: &str = "java/lang/reflect/RecordComponent";

/// The bits that JVMS 4.5 and 4.6 give a meaning.
const FIELD_MODIFIERS: u16 = 0x50df;
const METHOD_MODIFIERS: u16 = 0x1dff;

/// An instance of a JDK class with these reference fields set, and no constructor run. Each value may collect.
macro_rules! instance {
    ($cx:ident, $class:ident { $($field:literal: $value:expr,)* }) => {{
        let class = known_class!($class).load($cx)?;
        let instance = $cx.new_instance(class)?;
        $(
            let value: Local = $value;
            known_field!(Ref, $class, $field).set($cx, instance, value);
        )*
        instance
    }};
}

/// What `Method` and `Constructor` have in common, though each declares it for itself.
macro_rules! executable {
    ($cx:ident, $method:ident, $class:ident { $($own:tt)* }) => {{
        let reflected = instance!($cx, $class {
            "clazz": $method.class.mirror_handle(),
            "parameterTypes": parameter_types($cx, $method)?,
            $($own)*
            "exceptionTypes": exception_types($cx, $method)?,
            "signature": string_or_null($cx, $method.rom.signature())?,
            "annotations": bytes_or_null($cx, $method.rom.annotations())?,
            "parameterAnnotations": bytes_or_null($cx, $method.rom.parameter_annotations())?,
        });
        known_field!(i32, $class, "slot").set(reflected, slot_of(rom_of($method.class).methods(), $method.rom));
        known_field!(i32, $class, "modifiers").set(reflected, ($method.flags.bits() & METHOD_MODIFIERS).into());
        reflected
    }};
}

/// The declaring class and the slot of a reflected member.
macro_rules! place {
    ($class:ident, $reflected:ident) => {
        (
            Class::from_mirror(known_field!(Ref, $class, "clazz").get($reflected)),
            known_field!(i32, $class, "slot").get($reflected) as usize,
        )
    };
}

fn rom_of(class: &Class) -> &'static RomClass {
    class.rom().expect("a class with members comes from a file")
}

fn slot_of<T>(members: &[T], member: &T) -> i32 {
    members.element_offset(member).expect("a member is among those of its class") as i32
}

/// What a `Method` or a `Constructor` stands for.
pub(crate) fn method_of(reflected: impl ToRef) -> &'static Method {
    let is_method = known_class!(METHOD).is_instance(reflected);
    let (class, slot) = if is_method { place!(METHOD, reflected) } else { place!(CONSTRUCTOR, reflected) };
    &class.methods()[slot]
}

/// What a `Field` stands for.
pub(crate) fn field_of(reflected: impl ToRef) -> &'static Field {
    let (class, slot) = place!(FIELD, reflected);
    &class.fields()[slot]
}

/// A `Method` or a `Constructor`. It loads the classes that the method's declaration names.
pub(crate) fn new_executable(cx: &mut Context, method: &'static Method) -> Result<Local> {
    if method.is_constructor() {
        return Ok(executable!(cx, method, CONSTRUCTOR {}));
    }
    let result = method.descriptor.as_method_descriptor().result();
    Ok(executable!(cx, method, METHOD {
        "name": string::interned(cx, method.name)?,
        "returnType": method.class.loader.load_type(cx, result)?.mirror_handle(),
        "annotationDefault": bytes_or_null(cx, method.rom.annotation_default())?,
    }))
}

/// A `Field`. It loads the field's type.
pub(crate) fn new_field(cx: &mut Context, field: &'static Field) -> Result<Local> {
    let reflected = instance!(cx, FIELD {
        "clazz": field.class.mirror_handle(),
        "name": string::interned(cx, field.name())?,
        "type": field.class.loader.load_type(cx, field.descriptor().as_field_type())?.mirror_handle(),
        "signature": string_or_null(cx, field.rom.signature())?,
        "annotations": bytes_or_null(cx, field.rom.annotations())?,
    });
    known_field!(i32, FIELD, "slot").set(reflected, slot_of(field.class.fields(), field));
    known_field!(i32, FIELD, "modifiers").set(reflected, (field.flags.bits() & FIELD_MODIFIERS).into());
    known_field!(bool, FIELD, "trustedFinal").set(reflected, field.is_trusted_final());
    Ok(reflected)
}

fn parameter_types(cx: &mut Context, method: &'static Method) -> Result<Local> {
    let parameters = method.descriptor.as_method_descriptor().parameters();
    let types = parameters.map(|parameter| method.class.loader.load_type(cx, parameter)).collect::<Result<Vec<_>>>()?;
    object::new_class_array(cx, &types)
}

fn exception_types(cx: &mut Context, method: &'static Method) -> Result<Local> {
    let names = method.rom.exceptions().iter().filter_map(|&index| rom_of(method.class).class_name(index));
    let types = names.map(|name| method.class.loader.load(cx, name)).collect::<Result<Vec<_>>>()?;
    object::new_class_array(cx, &types)
}

fn is_listed(flags: AccessFlags, public_only: bool) -> bool {
    !public_only || flags.contains(AccessFlags::PUBLIC)
}

fn declared_fields(cx: &mut Context, class: &'static Class, public_only: bool) -> Result<Local> {
    class.link(cx)?;
    let fields: Vec<_> = class.fields().iter().filter(|field| is_listed(field.flags, public_only)).collect();
    let component = known_class!(FIELD).load(cx)?;
    object::new_array_with(cx, component, fields, new_field)
}

fn declared_methods(cx: &mut Context, class: &'static Class, public_only: bool) -> Result<Local> {
    let component = known_class!(METHOD).load(cx)?;
    let is_method = |method: &Method| !method.name.bytes().starts_with(b"<");
    declared_executables(cx, class, component, |method| is_method(method) && is_listed(method.flags, public_only))
}

fn declared_constructors(cx: &mut Context, class: &'static Class, public_only: bool) -> Result<Local> {
    let component = known_class!(CONSTRUCTOR).load(cx)?;
    declared_executables(cx, class, component, |method| method.is_constructor() && is_listed(method.flags, public_only))
}

fn declared_executables(
    cx: &mut Context,
    class: &'static Class,
    component: &'static Class,
    is_wanted: impl Fn(&Method) -> bool,
) -> Result<Local> {
    class.link(cx)?;
    let methods: Vec<_> = class.methods().iter().filter(|method| is_wanted(method)).collect();
    object::new_array_with(cx, component, methods, new_executable)
}

fn record_components(cx: &mut Context, class: &'static Class) -> Result<Local> {
    let Some(components) = class.rom().and_then(RomClass::record_components) else { return Ok(Local::NULL) };
    let element = known_class!(RECORD_COMPONENT).load(cx)?;
    object::new_array_with(cx, element, components, |cx, component| new_record_component(cx, class, component))
}

fn new_record_component(cx: &mut Context, class: &'static Class, component: &RecordComponent) -> Result<Local> {
    let descriptor = Symbol::existing(&[b"()", component.descriptor().bytes()].concat());
    let accessor = descriptor.and_then(|descriptor| class.declared_method(component.name(), descriptor));
    Ok(instance!(cx, RECORD_COMPONENT {
        "clazz": class.mirror_handle(),
        "name": string::interned(cx, component.name())?,
        "type": class.loader.load_type(cx, component.descriptor().as_field_type())?.mirror_handle(),
        "accessor": accessor.map_or(Ok(Local::NULL), |accessor| new_executable(cx, accessor))?,
        "signature": string_or_null(cx, component.signature())?,
        "annotations": bytes_or_null(cx, component.annotations())?,
        "typeAnnotations": bytes_or_null(cx, component.type_annotations())?,
    }))
}

/// Null without a `MethodParameters` attribute.
fn parameters(cx: &mut Context, executable: Local) -> Result<Local> {
    let method = method_of(executable);
    let Some(parameters) = method.rom.parameters() else { return Ok(Local::NULL) };
    let component = known_class!(PARAMETER).load(cx)?;
    object::new_array_with(cx, component, parameters.iter().enumerate(), |cx, (index, parameter)| {
        let name = match parameter.name_index {
            0 => None,
            index => Some(super::constants::utf8(cx, method.class, index.into())?),
        };
        let reflected = instance!(cx, PARAMETER {
            "name": string_or_null(cx, name)?,
            "executable": executable,
        });
        known_field!(i32, PARAMETER, "modifiers").set(reflected, parameter.flags.into());
        known_field!(i32, PARAMETER, "index").set(reflected, index as i32);
        Ok(reflected)
    })
}

fn executable_type_annotations(cx: &mut Context, executable: Ref) -> Result<Local> {
    bytes_or_null(cx, method_of(executable).rom.type_annotations())
}

fn field_type_annotations(cx: &mut Context, field: Ref) -> Result<Local> {
    bytes_or_null(cx, field_of(field).rom.type_annotations())
}
