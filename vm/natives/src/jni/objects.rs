//! The JNI functions on any object, on monitors, and on direct buffers.

use std::ffi::c_void;
use std::ptr;

use weft_runtime::thread::monitor;
use weft_runtime::{
    Class, Context, Exception, Local, Result, arguments, class_of, known_class, known_field, known_method,
};

use super::env::Status;

pub(super) fn require(cx: &mut Context, object: Local) -> Result<Local> {
    object.non_null().ok_or_else(|| cx.throw_bare(Exception::NullPointer))
}

pub(super) fn is_same(_: &mut Context, first: Local, second: Local) -> Result<bool> {
    Ok(first.get() == second.get())
}

pub(super) fn allocate(cx: &mut Context, class: &'static Class) -> Result<Local> {
    cx.new_instance(class)
}

pub(super) fn class(cx: &mut Context, object: Local) -> Result<&'static Class> {
    require(cx, object).map(class_of)
}

pub(super) fn is_instance(_: &mut Context, object: Local, class: &'static Class) -> Result<bool> {
    Ok(object.is_null() || class_of(object).is_subtype_of(class))
}

pub(super) fn is_virtual_thread(_: &mut Context, object: Local) -> Result<bool> {
    Ok(known_class!("java/lang/BaseVirtualThread").is_instance(object))
}

pub(super) fn enter_monitor(cx: &mut Context, object: Local) -> Result<Status> {
    require(cx, object)?;
    if !monitor::try_enter(cx, object.get()) {
        cx.nest(|cx| monitor::enter(cx, object.get()))?;
    }
    Ok(Status)
}

pub(super) fn exit_monitor(cx: &mut Context, object: Local) -> Result<Status> {
    require(cx, object)?;
    monitor::exit(cx, object.get()).map(|()| Status)
}

pub(super) fn new_direct_buffer(cx: &mut Context, address: *mut c_void, capacity: i64) -> Result<Local> {
    let constructor = known_method!("java/nio/DirectByteBuffer", "<init>", "(JJ)V").get(cx)?;
    cx.construct(constructor, arguments![address.expose_provenance() as i64, capacity])
}

fn is_direct(buffer: Local) -> bool {
    known_class!("sun/nio/ch/DirectBuffer").is_instance(buffer)
}

pub(super) fn direct_buffer_address(_: &mut Context, buffer: Local) -> Result<*mut c_void> {
    let address = if is_direct(buffer) { known_field!(i64, "java/nio/Buffer", "address").get(buffer) } else { 0 };
    Ok(ptr::with_exposed_provenance_mut(address as usize))
}

pub(super) fn direct_buffer_capacity(_: &mut Context, buffer: Local) -> Result<i64> {
    Ok(if is_direct(buffer) { known_field!(i32, "java/nio/Buffer", "capacity").get(buffer).into() } else { -1 })
}
