//! `Unsafe`: offsets, initialisation, and instances with no constructor.

use weft_runtime::execution::frame::Saved;
use weft_runtime::heap::ARRAY_ELEMENTS_OFFSET;
use weft_runtime::{Class, Context, Exception, Field, Local, Ref, Result, Slot, Step, class, leaf, native, string};

use crate::reflect::members::field_of;
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "jdk/internal/misc/Unsafe" {
        "objectFieldOffset0" => native!(|cx: &mut Context, _: Ref, field: Local| offset(cx, field, false)),
        "objectFieldOffset1" => native!(offset_by_name),
        "staticFieldOffset0" => native!(|cx: &mut Context, _: Ref, field: Local| offset(cx, field, true)),
        "staticFieldBase0" => native!(|cx: &mut Context, _: Ref, field: Local| Ok(checked(cx, field, true)?.class)),
        "arrayBaseOffset0" => native!(array_base_offset),
        "arrayIndexScale0" => native!(array_index_scale),
        "shouldBeInitialized0" => leaf!(|_: &mut Context, _: Ref, class: &'static Class| !class.is_initialized()),
        "ensureClassInitialized0" => native!(|cx: &mut Context, _: Ref, it: &'static Class| class::initialize(cx, it)),
        "allocateInstance" => native!(allocate_instance),
        "throwException" => native!(throw),
    }
};

fn checked(cx: &mut Context, reflected: Local, is_static: bool) -> Result<&'static Field> {
    let field = field_of(reflected);
    if field.is_static() == is_static { Ok(field) } else { Err(cx.throw_bare(Exception::IllegalArgument)) }
}

fn offset(cx: &mut Context, reflected: Local, is_static: bool) -> Result<i64> {
    Ok(checked(cx, reflected, is_static)?.offset.into())
}

fn offset_by_name(cx: &mut Context, _this: Ref, class: &'static Class, name: Ref) -> Result<i64> {
    let bytes = string::to_modified_utf8(name);
    match class.fields().iter().find(|field| field.name().bytes() == bytes) {
        Some(field) => Ok(field.offset.into()),
        None => Err(cx.throw(Exception::Internal, string::to_rust(name))),
    }
}

fn array_base_offset(cx: &mut Context, this: Ref, class: &'static Class) -> Result<i32> {
    array_index_scale(cx, this, class).map(|_| ARRAY_ELEMENTS_OFFSET as i32)
}

fn array_index_scale(cx: &mut Context, _this: Ref, class: &'static Class) -> Result<i32> {
    if !class.is_array() {
        return Err(cx.throw(Exception::IllegalArgument, format_args!("{class} is not an array type")));
    }
    Ok(1 << class.shape.element_size_log2())
}

/// Method handles make their objects with this, so it runs an initialiser with no pin.
fn allocate_instance(cx: &mut Context, _this: Ref, class: Option<&'static Class>) -> Result<Step> {
    fn allocate(cx: &mut Context, Saved { object: mirror, .. }: Saved, initialized: Result<Slot>) -> Step {
        initialized.and_then(|_| cx.new_instance(Class::from_mirror(mirror))).map(|made| made.get().into()).into()
    }
    let class = class.ok_or_else(|| cx.throw_bare(Exception::NullPointer))?;
    let saved = Saved { object: class.mirror(), ..Saved::NOTHING };
    if class.is_usable_by(cx) || !class.is_instantiable() {
        return Ok(allocate(cx, saved, Ok(Slot::VOID)));
    }
    cx.then(allocate, saved)?;
    Ok(class::initialize(cx, class))
}

fn throw(cx: &mut Context, _this: Ref, exception: Ref) -> Step {
    if exception.is_null() { cx.throw_bare(Exception::NullPointer) } else { cx.throw_object(exception) }.into()
}
