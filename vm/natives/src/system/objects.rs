//! What every object can do, and interning.

use weft_runtime::classfile::describe_null_pointer;
use weft_runtime::thread::monitor;
use weft_runtime::{
    Class, Context, Exception, Local, Ref, Result, backtrace, class_of, known_class, leaf, native, string,
};

use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/lang/Object" {
        "getClass" => leaf!(get_class),
        "hashCode" => leaf!(monitor::identity_hash),
        "clone" => native!(clone),
    }
    "java/lang/System" {
        "identityHashCode" => leaf!(identity_hash_code),
    }
    "java/lang/String" {
        "intern" => leaf!(|_: &mut Context, this: Ref| string::intern(this)),
    }
    "java/lang/NullPointerException" {
        "getExtendedNPEMessage" => native!(null_pointer_message),
    }
};

fn null_pointer_message(cx: &mut Context, this: Local) -> Result<Local> {
    let message =
        backtrace::origin(this).and_then(|at| describe_null_pointer(at.method.class.rom()?, at.method.rom, at.bci?));
    message.map_or(Ok(Local::NULL), |message| string::from_rust(cx, &message))
}

fn get_class(_: &mut Context, this: Ref) -> &'static Class {
    class_of(this)
}

fn identity_hash_code(cx: &mut Context, object: Ref) -> i32 {
    if object.is_null() { 0 } else { monitor::identity_hash(cx, object) }
}

fn clone(cx: &mut Context, this: Local) -> Result<Ref> {
    if !known_class!("java/lang/Cloneable").is_instance(this) {
        return Err(cx.throw(Exception::CloneNotSupported, class_of(this)));
    }
    cx.allocate_copy(this)
}
