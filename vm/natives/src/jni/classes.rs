//! The JNI functions on classes.

use std::ffi::CStr;

use weft_runtime::{Class, Context, Exception, Loader, Local, Ref, Result, known_method};

use crate::reflect::loaders;

pub(super) fn define(
    cx: &mut Context,
    name: Option<&CStr>,
    loader: Local,
    bytes: *const u8,
    length: i32,
) -> Result<&'static Class> {
    let Ok(length @ 1..) = usize::try_from(length) else {
        return Err(cx.throw(Exception::ClassFormat, "Truncated class file"));
    };
    // SAFETY: JNI's contract.
    let bytes = unsafe { std::slice::from_raw_parts(bytes, length) }.to_vec();
    let loader = Loader::of(cx, loader);
    loaders::define_class(cx, loader, name.map(CStr::to_bytes), bytes)
}

pub(super) fn find(cx: &mut Context, name: &CStr) -> Result<&'static Class> {
    let name = name.to_bytes();
    // HotSpot also takes a descriptor, and libraries rely on that.
    let name = name.strip_prefix(b"L").and_then(|name| name.strip_suffix(b";")).unwrap_or(name);
    let loader = calling_loader(cx)?;
    let class = loader.load(cx, loader.symbols.intern(name))?;
    cx.initialize(class)?;
    Ok(class)
}

/// The loader of the native method in progress or, in `JNI_OnLoad`, of the class that asked for the library.
fn calling_loader(cx: &mut Context) -> Result<&'static Loader> {
    const NATIVE_LIBRARIES: &str = "jdk/internal/loader/NativeLibraries";
    let Some(caller) = cx.activations().next().map(|activation| activation.method.class) else {
        let system_loader = known_method!("java/lang/ClassLoader", "getSystemClassLoader").get(cx)?;
        let loader: Ref = cx.call(system_loader, &[])?;
        return Ok(Loader::of(cx, loader));
    };
    if caller.loader.is_boot() && caller.name == NATIVE_LIBRARIES {
        let from_class = known_method!(NATIVE_LIBRARIES, "getFromClass").get(cx)?;
        return Ok(cx.call::<Option<&Class>>(from_class, &[])?.unwrap_or(caller).loader);
    }
    Ok(caller.loader)
}

pub(super) fn superclass(_: &mut Context, class: &'static Class) -> Result<Ref> {
    Ok(class.superclass.filter(|_| !class.is_interface()).map_or(Ref::NULL, Class::mirror))
}

pub(super) fn is_assignable(_: &mut Context, from: &'static Class, to: &'static Class) -> Result<bool> {
    Ok(from.is_subtype_of(to))
}

pub(super) fn module(cx: &mut Context, mirror: Local) -> Result<Local> {
    if mirror.is_null() {
        return Err(cx.throw(Exception::NullPointer, "class is null"));
    }
    if mirror.get().shape().kind() != weft_runtime::heap::Kind::Mirror {
        return Err(cx.throw(Exception::IllegalArgument, "Invalid class"));
    }
    Ok(Class::from_mirror(mirror).module.object())
}
