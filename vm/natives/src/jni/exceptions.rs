//! The JNI functions on exceptions. The pending one is the context's.

use std::ffi::CStr;

use weft_runtime::Ref;
use weft_runtime::{
    Class, Context, Exception, Local, Result, arguments, fatal, known_field, known_method, string, symbol,
};

use super::env::{Env, Status};
use super::handles::Handle;
use super::objects::require;

pub(super) fn throw(cx: &mut Context, exception: Local) -> Result<Status> {
    require(cx, exception)?;
    let _ = cx.throw_object(exception);
    Ok(Status)
}

pub(super) fn throw_new(cx: &mut Context, class: &'static Class, message: Option<&CStr>) -> Result<Status> {
    let descriptor = if message.is_some() { symbol!("(Ljava/lang/String;)V") } else { symbol!("()V") };
    let Some(constructor) = class.declared_method(symbol!("<init>"), descriptor) else {
        return Err(cx.throw(Exception::NoSuchMethod, format_args!("{class}.<init>{descriptor}")));
    };
    let exception = match message.map(|message| string::from_modified_utf8(cx, message.to_bytes())).transpose()? {
        Some(message) => cx.construct(constructor, arguments![message])?,
        None => cx.construct(constructor, &[])?,
    };
    throw(cx, exception)
}

pub(super) extern "C" fn occurred(env: Env) -> Handle {
    env.enter(|cx| Handle::new(cx, cx.exception()))
}

pub(super) extern "C" fn check(env: Env) -> bool {
    env.enter(|cx| !cx.exception().is_null())
}

pub(super) extern "C" fn clear(env: Env) {
    env.enter(Context::take_exception);
}

pub(super) extern "C" fn describe(env: Env) {
    env.enter(|cx| {
        cx.scoped(|cx| {
            if let Some(exception) = cx.catch().non_null()
                && print(cx, exception).is_err()
            {
                cx.take_exception();
            }
        });
    });
}

fn print(cx: &mut Context, exception: Local) -> Result<()> {
    if !cx.thread_object().is_null() {
        let name = known_field!(Ref, "java/lang/Thread", "name").get(cx.thread_object());
        eprint!("Exception in thread \"{}\" ", string::to_rust(name));
    }
    let print = known_method!("java/lang/Throwable", "printStackTrace", "()V").get(cx)?;
    cx.call_virtual(print, arguments![exception])
}

pub(super) fn fatal_error(_: &mut Context, message: &CStr) -> Result<()> {
    fatal(format_args!("FATAL ERROR in native method: {}", message.to_string_lossy()))
}
