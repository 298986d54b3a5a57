//! Who called a caller-sensitive method.

use weft_runtime::classfile::Hints;
use weft_runtime::{Class, Context, Exception, Method, Result, native};

use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "jdk/internal/reflect/Reflection" {
        "getCallerClass" => native!(caller_class),
    }
};

/// Whether the method only passes on a call that reflection or a method handle makes for another.
fn is_go_between(method: &Method) -> bool {
    let class = method.class;
    let is_reflection = || {
        (class.name == "java/lang/reflect/Method" && method.name == "invoke")
            || class.lineage().any(|ancestor| ancestor.name == "jdk/internal/reflect/MethodAccessorImpl")
    };
    method.hints.contains(Hints::LAMBDA_FORM_COMPILED) || (class.loader.is_boot() && is_reflection())
}

/// Null if native code made the call on a thread that has no Java frame.
fn caller_class(cx: &mut Context) -> Result<Option<&'static Class>> {
    let mut methods = cx.activations().map(|activation| activation.method).skip(1);
    if methods.next().is_some_and(|asker| !asker.hints.contains(Hints::CALLER_SENSITIVE)) {
        return Err(cx.throw(Exception::Internal, "CallerSensitive annotation expected at frame 1"));
    }
    Ok(methods.find(|method| !is_go_between(method)).map(|method| method.class))
}
