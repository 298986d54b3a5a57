//! The `jni` natives.

pub(crate) const TABLES: &[crate::table::Table] = &[];

pub(crate) fn call_foreign(cx: &mut weft_runtime::Context) -> weft_runtime::Step {
    let method = cx.method_frame().method();
    cx.throw(weft_runtime::Exception::UnsatisfiedLink, method).into()
}
