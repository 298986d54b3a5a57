//! The JNI functions on arrays.

use jni_sys::{JNI_ABORT, JNI_COMMIT};
use weft_runtime::heap::ARRAY_ELEMENTS_OFFSET;
use weft_runtime::memory::blocks;
use weft_runtime::{Class, Context, Exception, Local, Primitive, Ref, Result, class_of, object};

use super::env::{begin_critical, end_critical};
use super::objects::require;

fn report_copy(is_copy: *mut bool, answer: bool) {
    if !is_copy.is_null() {
        // SAFETY: JNI's contract.
        unsafe { is_copy.write(answer) };
    }
}

/// A copy that is released with `free`, or null if there is no memory for it.
pub(super) fn lend_copy<T: Copy>(values: &[T], is_copy: *mut bool) -> *mut T {
    report_copy(is_copy, true);
    // SAFETY: the new memory has room for the values, and `malloc` aligns it for any primitive.
    unsafe {
        let copy = libc::malloc(size_of_val(values).max(1)).cast::<T>();
        if !copy.is_null() {
            blocks::copy(values.as_ptr().cast(), copy.cast(), size_of_val(values));
        }
        copy
    }
}

pub(super) fn length(cx: &mut Context, array: Local) -> Result<i32> {
    Ok(object::length(require(cx, array)?) as i32)
}

pub(super) fn new_of_objects(cx: &mut Context, length: i32, component: &'static Class, initial: Local) -> Result<Ref> {
    let class = component.array_class(cx)?;
    cx.initialize(component.element())?;
    let array = cx.allocate_array(class, length)?;
    if !initial.is_null() {
        check_store(cx, class, initial)?;
        (0..length as usize).for_each(|index| object::set_element(cx, array, index, initial));
    }
    Ok(array)
}

/// It does not collect unless it fails.
fn check_store(cx: &mut Context, array_class: &'static Class, value: Local) -> Result<()> {
    if value.is_null() || array_class.component().is_some_and(|component| class_of(value).is_subtype_of(component)) {
        return Ok(());
    }
    Err(cx.throw(
        Exception::ArrayStore,
        format_args!("type mismatch: can not store {} to {array_class}", class_of(value)),
    ))
}

fn check_index(cx: &mut Context, array: Local, index: i32) -> Result<usize> {
    let length = length(cx, array)?;
    if (0..length).contains(&index) {
        Ok(index as usize)
    } else {
        Err(cx.throw_index_out_of_bounds(index, length as u32))
    }
}

pub(super) fn get_element(cx: &mut Context, array: Local, index: i32) -> Result<Ref> {
    check_index(cx, array, index).map(|index| object::element(array, index))
}

pub(super) fn set_element(cx: &mut Context, array: Local, index: i32, value: Local) -> Result<()> {
    let index = check_index(cx, array, index)?;
    check_store(cx, class_of(array), value)?;
    object::set_element(cx, array, index, value);
    Ok(())
}

pub(super) fn new<T: Primitive>(cx: &mut Context, length: i32) -> Result<Ref> {
    let class = Class::primitive(T::KIND).array_class(cx)?;
    cx.allocate_array(class, length)
}

pub(super) fn get_elements<T: Primitive>(cx: &mut Context, array: Local, is_copy: *mut bool) -> Result<*mut T> {
    Ok(lend_copy(object::elements(&require(cx, array)?.get()), is_copy))
}

pub(super) fn release_elements<T: Primitive>(cx: &mut Context, array: Local, copy: *mut T, mode: i32) -> Result<()> {
    if mode != JNI_ABORT {
        let length = length(cx, array)?;
        set_region(cx, array, 0, length, copy)?;
    }
    if mode != JNI_COMMIT {
        // SAFETY: JNI's contract.
        unsafe { libc::free(copy.cast()) };
    }
    Ok(())
}

/// The address of the first of `count` elements.
fn region<T: Primitive>(cx: &mut Context, array: Local, start: i32, count: i32) -> Result<*mut T> {
    let (length, end) = (length(cx, array)?, i64::from(start) + i64::from(count));
    if count < 0 {
        return Err(cx.throw(Exception::ArrayIndexOutOfBounds, format_args!("Length {count} is negative")));
    }
    if start < 0 || end > length.into() {
        let message = format_args!("Array region {start}..{end} out of bounds for length {length}");
        return Err(cx.throw(Exception::ArrayIndexOutOfBounds, message));
    }
    Ok(object::elements_mut(&mut array.get())[start as usize..].as_mut_ptr())
}

pub(super) fn get_region<T: Primitive>(
    cx: &mut Context,
    array: Local,
    start: i32,
    count: i32,
    buffer: *mut T,
) -> Result<()> {
    let first = region::<T>(cx, array, start, count)?;
    // SAFETY: the region is in bounds, and the buffer is by JNI's contract. C need not align it.
    unsafe { blocks::copy(first.cast(), buffer.cast(), count as usize * size_of::<T>()) };
    Ok(())
}

pub(super) fn set_region<T: Primitive>(
    cx: &mut Context,
    array: Local,
    start: i32,
    count: i32,
    buffer: *const T,
) -> Result<()> {
    let first = region::<T>(cx, array, start, count)?;
    // SAFETY: as in `get_region`.
    unsafe { blocks::copy(buffer.cast(), first.cast(), count as usize * size_of::<T>()) };
    Ok(())
}

/// Never a copy. A large array does not move, and a small one keeps collections off until it is released.
pub(super) fn get_critical(cx: &mut Context, array: Local, is_copy: *mut bool) -> Result<*mut u8> {
    if !require(cx, array)?.get().is_large() {
        begin_critical();
    }
    report_copy(is_copy, false);
    Ok(array.get().field_address(ARRAY_ELEMENTS_OFFSET))
}

pub(super) fn release_critical(cx: &mut Context, array: Local) -> Result<()> {
    if !require(cx, array)?.get().is_large() {
        end_critical();
    }
    Ok(())
}
