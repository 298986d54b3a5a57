//! `jdk.internal.reflect.ConstantPool`, through which the JDK parses annotations. Its `constantPoolOop` is the class.

use weft_runtime::classfile::{Constant, MemberRef};
use weft_runtime::{
    Class, Context, Exception, Local, Ref, Result, Slot, Symbol, known_class, known_field, leaf, native, resolve,
    string,
};

use super::{members, new_string_array};
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "java/lang/Class" {
        "getConstantPool" => native!(constant_pool),
    }
    "jdk/internal/reflect/ConstantPool" {
        "getSize0" => leaf!(|_: &mut Context, _: Ref, class: &'static Class| size(class)),
        "getTagAt0" => native!(tag_at),
        "getIntAt0" => native!(number_at::<INTEGER>),
        "getFloatAt0" => native!(number_at::<FLOAT>),
        "getLongAt0" => native!(number_at::<LONG>),
        "getDoubleAt0" => native!(number_at::<DOUBLE>),
        "getUTF8At0" => native!(utf8_at),
        "getStringAt0" => native!(string_at),
        "getClassAt0" => native!(class_at::<true>),
        "getClassAtIfLoaded0" => native!(class_at::<false>),
        "getFieldAt0" => native!(field_at::<true>),
        "getFieldAtIfLoaded0" => native!(field_at::<false>),
        "getMethodAt0" => native!(method_at::<true>),
        "getMethodAtIfLoaded0" => native!(method_at::<false>),
        "getClassRefIndexAt0" => native!(class_index_at),
        "getMemberRefInfoAt0" => native!(member_at),
        "getNameAndTypeRefIndexAt0" => native!(name_and_type_index_at),
        "getNameAndTypeRefInfoAt0" => native!(name_and_type_at),
    }
};

const INTEGER: i8 = 3;
const FLOAT: i8 = 4;
const LONG: i8 = 5;
const DOUBLE: i8 = 6;

/// JVMS 4.4.
fn tag(constant: Constant) -> i8 {
    match constant {
        Constant::Unusable => 0,
        Constant::Utf8(_) => 1,
        Constant::Integer(_) => INTEGER,
        Constant::Float(_) => FLOAT,
        Constant::Long(_) => LONG,
        Constant::Double(_) => DOUBLE,
        Constant::Class(_) => 7,
        Constant::String(_) => 8,
        Constant::FieldRef(_) => 9,
        Constant::MethodRef(MemberRef { is_interface: false, .. }) => 10,
        Constant::MethodRef(_) => 11,
        Constant::NameAndType { .. } => 12,
        Constant::MethodHandle { .. } => 15,
        Constant::MethodType(_) => 16,
        Constant::Dynamic(_) => 17,
        Constant::InvokeDynamic(_) => 18,
    }
}

/// Takes apart the constant at `index`, which must fit the pattern.
macro_rules! constant {
    ($cx:ident, $class:ident, $index:ident, $pattern:pat => $value:expr) => {
        constant($cx, $class, $index, |constant| if let $pattern = constant { Some($value) } else { None })
    };
}

/// What `select` makes of the constant at `index`. `None` means that the constant has the wrong type.
fn constant<T>(cx: &mut Context, class: &Class, index: i32, select: impl FnOnce(Constant) -> Option<T>) -> Result<T> {
    let Some(rom) = class.rom().filter(|_| (1..size(class)).contains(&index)) else {
        return Err(cx.throw(Exception::IllegalArgument, "Constant pool index out of bounds"));
    };
    select(rom.constant(index as u16))
        .ok_or_else(|| cx.throw(Exception::IllegalArgument, "Wrong type at constant pool index"))
}

fn size(class: &Class) -> i32 {
    class.rom().map_or(0, |rom| rom.constant_count().into())
}

pub(super) fn utf8(cx: &mut Context, class: &Class, index: i32) -> Result<Symbol> {
    constant!(cx, class, index, Constant::Utf8(text) => text)
}

fn constant_pool(cx: &mut Context, class: &'static Class) -> Result<Local> {
    if class.rom().is_none() {
        return Ok(Local::NULL);
    }
    let pool_class = known_class!("jdk/internal/reflect/ConstantPool").load(cx)?;
    let pool = cx.new_instance(pool_class)?;
    known_field!(Ref, "jdk/internal/reflect/ConstantPool", "constantPoolOop").set(cx, pool, class.mirror());
    Ok(pool)
}

fn tag_at(cx: &mut Context, _: Ref, class: &'static Class, index: i32) -> Result<i8> {
    constant(cx, class, index, |constant| Some(tag(constant)))
}

fn number_at<const TAG: i8>(cx: &mut Context, _: Ref, class: &'static Class, index: i32) -> Result<Slot> {
    constant(cx, class, index, |constant| match constant {
        _ if tag(constant) != TAG => None,
        Constant::Integer(value) => Some(Slot::of(value)),
        Constant::Float(value) => Some(Slot::of(value)),
        Constant::Long(value) => Some(Slot::of(value)),
        Constant::Double(value) => Some(Slot::of(value)),
        _ => None,
    })
}

fn utf8_at(cx: &mut Context, _: Ref, class: &'static Class, index: i32) -> Result<Local> {
    let text = utf8(cx, class, index)?;
    string::from_modified_utf8(cx, text.bytes())
}

fn string_at(cx: &mut Context, _: Ref, class: &'static Class, index: i32) -> Result<Ref> {
    let text = constant!(cx, class, index, Constant::String(text) => text)?;
    string::literal(cx, text)
}

/// Without `LOAD`, null unless the class's loader already knows the name.
fn class_at<const LOAD: bool>(
    cx: &mut Context,
    _: Ref,
    class: &'static Class,
    index: i32,
) -> Result<Option<&'static Class>> {
    let name = constant!(cx, class, index, Constant::Class(name) => name)?;
    if LOAD { resolve::class(cx, class, index as u16).map(Some) } else { Ok(class.loader.find_loaded(name)) }
}

fn field_at<const LOAD: bool>(cx: &mut Context, _: Ref, class: &'static Class, index: i32) -> Result<Local> {
    let member = constant!(cx, class, index, Constant::FieldRef(member) => member)?;
    let Some(named) = class_at::<LOAD>(cx, Ref::NULL, class, member.class_index.into())? else {
        return Ok(Local::NULL);
    };
    let field = resolve::look_up_field(named, member.name, member.descriptor);
    let field = field.ok_or_else(|| cx.throw(Exception::Runtime, "Unable to look up field in target class"))?;
    members::new_field(cx, field)
}

fn method_at<const LOAD: bool>(cx: &mut Context, _: Ref, class: &'static Class, index: i32) -> Result<Local> {
    let member = constant!(cx, class, index, Constant::MethodRef(member) => member)?;
    let Some(named) = class_at::<LOAD>(cx, Ref::NULL, class, member.class_index.into())? else {
        return Ok(Local::NULL);
    };
    let method = resolve::look_up_method(named, member.name, member.descriptor);
    let method = method.ok_or_else(|| cx.throw(Exception::Runtime, "Unable to look up method in target class"))?;
    members::new_executable(cx, method)
}

fn member(cx: &mut Context, class: &Class, index: i32) -> Result<MemberRef> {
    constant!(cx, class, index, Constant::FieldRef(member) | Constant::MethodRef(member) => member)
}

fn class_index_at(cx: &mut Context, _: Ref, class: &'static Class, index: i32) -> Result<i32> {
    member(cx, class, index).map(|member| member.class_index.into())
}

fn member_at(cx: &mut Context, _: Ref, class: &'static Class, index: i32) -> Result<Local> {
    let MemberRef { class_name, name, descriptor, .. } = member(cx, class, index)?;
    new_string_array(cx, &[class_name, name, descriptor].map(Symbol::bytes))
}

fn name_and_type_index_at(cx: &mut Context, _: Ref, class: &'static Class, index: i32) -> Result<i32> {
    constant(cx, class, index, |_| class.rom()?.name_and_type_index(index as u16).map(i32::from))
}

fn name_and_type_at(cx: &mut Context, _: Ref, class: &'static Class, index: i32) -> Result<Local> {
    let parts = constant!(cx, class, index, Constant::NameAndType { name, descriptor } => [name, descriptor])?;
    new_string_array(cx, &parts.map(Symbol::bytes))
}
