//! `java.lang.reflect.Array`.

use weft_runtime::heap::ARRAY_ELEMENTS_OFFSET;
use weft_runtime::{Class, Context, Exception, Kind, Local, Primitive, Ref, Result, Slot, class_of, native, object};

use super::{non_null, widening};
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "java/lang/reflect/Array" {
        "newArray" => native!(new_array),
        "multiNewArray" => native!(new_multi_array),
        "getLength" => native!(length),
        "get" => native!(get),
        "getBoolean" => native!(get_primitive::<bool>),
        "getByte" => native!(get_primitive::<i8>),
        "getChar" => native!(get_primitive::<u16>),
        "getShort" => native!(get_primitive::<i16>),
        "getInt" => native!(get_primitive::<i32>),
        "getLong" => native!(get_primitive::<i64>),
        "getFloat" => native!(get_primitive::<f32>),
        "getDouble" => native!(get_primitive::<f64>),
        "set" => native!(set),
        "setBoolean" => native!(set_primitive::<bool>),
        "setByte" => native!(set_primitive::<i8>),
        "setChar" => native!(set_primitive::<u16>),
        "setShort" => native!(set_primitive::<i16>),
        "setInt" => native!(set_primitive::<i32>),
        "setLong" => native!(set_primitive::<i64>),
        "setFloat" => native!(set_primitive::<f32>),
        "setDouble" => native!(set_primitive::<f64>),
    }
};

const MAX_DIMENSIONS: usize = 255;

/// The type of arrays with these lengths, once they are checked.
fn array_class(cx: &mut Context, component: Option<&'static Class>, lengths: &[i32]) -> Result<&'static Class> {
    let component = component.ok_or_else(|| cx.throw_bare(Exception::NullPointer))?;
    if let Some(negative) = lengths.iter().find(|&&length| length < 0) {
        return Err(cx.throw(Exception::NegativeArraySize, negative));
    }
    let dimensions = component.name.as_field_type().dimensions() + lengths.len();
    if component.kind() == Kind::Void || lengths.is_empty() || dimensions > MAX_DIMENSIONS {
        return Err(cx.throw_bare(Exception::IllegalArgument));
    }
    lengths.iter().try_fold(component, |class, _| class.array_class(cx))
}

fn new_array(cx: &mut Context, component: Option<&'static Class>, length: i32) -> Result<Ref> {
    let class = match component.and_then(Class::existing_array_class) {
        Some(class) => class,
        None => array_class(cx, component, &[length])?,
    };
    cx.allocate_array(class, length)
}

fn new_multi_array(cx: &mut Context, component: Option<&'static Class>, lengths: Ref) -> Result<Ref> {
    let lengths = object::elements::<i32>(&non_null(cx, lengths)?).to_vec();
    let class = array_class(cx, component, &lengths)?;
    cx.allocate_multi_array(class, &lengths)
}

fn component_of(cx: &mut Context, array: Ref) -> Result<&'static Class> {
    let component = class_of(non_null(cx, array)?).component();
    component.ok_or_else(|| cx.throw(Exception::IllegalArgument, "Argument is not an array"))
}

fn length(cx: &mut Context, array: Ref) -> Result<i32> {
    component_of(cx, array).map(|_| array.array_length() as i32)
}

/// An element that exists. It goes stale as a [`Ref`] does.
struct Element {
    array: Ref,
    offset: usize,
    class: &'static Class,
}

impl Element {
    fn at(cx: &mut Context, array: Ref, index: i32) -> Result<Self> {
        let class = component_of(cx, array)?;
        if index as u32 >= array.array_length() {
            return Err(cx.throw_bare(Exception::ArrayIndexOutOfBounds));
        }
        Ok(Self { array, offset: ARRAY_ELEMENTS_OFFSET + ((index as usize) << class.kind().size_log2()), class })
    }

    fn primitive_at(cx: &mut Context, array: Ref, index: i32) -> Result<Self> {
        if !component_of(cx, array)?.is_primitive() {
            return Err(cx.throw(Exception::IllegalArgument, "Argument is not an array of primitive type"));
        }
        Self::at(cx, array, index)
    }

    fn read(&self) -> Slot {
        // SAFETY: `at` checked the index, and took the type from the array.
        unsafe { object::load(self.array, self.offset, self.class.kind()) }
    }

    fn write(&self, cx: &Context, value: Slot) {
        // SAFETY: as in `read`.
        unsafe { object::store(cx, self.array, self.offset, self.class.kind(), value) }
    }
}

fn get(cx: &mut Context, array: Ref, index: i32) -> Result<Local> {
    let element = Element::at(cx, array, index)?;
    object::box_value(cx, element.class.kind(), element.read())
}

fn get_primitive<T: Primitive>(cx: &mut Context, array: Ref, index: i32) -> Result<Slot> {
    let element = Element::primitive_at(cx, array, index)?;
    widening::widen(cx, element.class.kind(), T::KIND, element.read())
}

fn set(cx: &mut Context, array: Ref, index: i32, value: Ref) -> Result<()> {
    let element = Element::at(cx, array, index)?;
    let value = match element.class.kind() {
        Kind::Reference if value.is_null() || class_of(value).is_subtype_of(element.class) => value.into(),
        Kind::Reference => return Err(cx.throw(Exception::IllegalArgument, "array element type mismatch")),
        kind => widening::unbox(cx, value, kind)?,
    };
    element.write(cx, value);
    Ok(())
}

fn set_primitive<T: Primitive>(cx: &mut Context, array: Ref, index: i32, value: T) -> Result<()> {
    let element = Element::primitive_at(cx, array, index)?;
    let value = widening::widen(cx, T::KIND, element.class.kind(), Slot::of(value))?;
    element.write(cx, value);
    Ok(())
}
