//! Reflective calls that use no method handle: those early in the boot, and those that a handle cannot express.
//!
//! The callee is one more frame on the same stack, so such a call does not pin.

use weft_runtime::execution::frame::Saved;
use weft_runtime::{
    Class, Context, Exception, Kind, Local, Method, Ref, Result, Slot, Step, Thrown, Value, arguments, class_of,
    known_field, known_method, native, object,
};

use super::members::method_of;
use super::{initialize_and_retry, non_null, widening};
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor" {
        "invoke0" => native!(invoke),
    }
    "jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor" {
        "newInstance0" => native!(new_instance),
    }
};

fn invoke(cx: &mut Context, reflected: Local, receiver: Local, arguments: Local) -> Result<Step> {
    let method = method_of(reflected);
    if !method.class.is_usable_by(cx) {
        return initialize_and_retry(cx, method.class);
    }
    let receiver = (!method.is_static()).then_some(receiver);
    let callee = receiver.map_or(Ok(method), |receiver| select(cx, method, receiver))?;
    let types = known_field!(Ref, "java/lang/reflect/Method", "parameterTypes").get(reflected);
    let values = convert_arguments(cx, receiver, types, arguments)?;
    let box_result = |cx: &mut Context, _, result: Result<Slot>| match result {
        Ok(value) => {
            let kind = method_of(cx.method_frame().slot(0).reference()).result;
            object::box_value(cx, kind, value).map(|boxed| boxed.get().into()).into()
        }
        Err(Thrown) => wrap_exception(cx).into(),
    };
    cx.then(box_result, Saved::NOTHING)?;
    Ok(cx.call_step(callee, &values))
}

fn select(cx: &mut Context, method: &'static Method, receiver: Local) -> Result<&'static Method> {
    let class = class_of(non_null(cx, receiver)?);
    if !class.is_subtype_of(method.class) {
        return Err(cx.throw(Exception::IllegalArgument, "object is not an instance of declaring class"));
    }
    class.select(cx, method).map_err(|Thrown| wrap_exception(cx))
}

fn new_instance(cx: &mut Context, reflected: Local, arguments: Local) -> Result<Step> {
    let constructor = method_of(reflected);
    if !constructor.class.is_usable_by(cx) {
        return initialize_and_retry(cx, constructor.class);
    }
    let instance = cx.new_instance(constructor.class)?;
    let types = known_field!(Ref, "java/lang/reflect/Constructor", "parameterTypes").get(reflected);
    let values = convert_arguments(cx, Some(instance), types, arguments)?;
    let return_instance = |cx: &mut Context, saved: Saved, result: Result<Slot>| match result {
        Ok(_) => Step::Return(saved.object.into()),
        Err(Thrown) => wrap_exception(cx).into(),
    };
    cx.then(return_instance, Saved { object: instance.get(), ..Saved::NOTHING })?;
    Ok(cx.call_step(constructor, &values))
}

/// `types` is a `Class[]`, and `arguments` an `Object[]` or null. It does not collect unless it fails.
fn convert_arguments(cx: &mut Context, receiver: Option<Local>, types: Ref, arguments: Local) -> Result<Vec<Value>> {
    let expected = object::length(types);
    if arguments.non_null().map_or(0, object::length) != expected {
        return Err(cx.throw(Exception::IllegalArgument, "wrong number of arguments"));
    }
    let converted = (0..expected).map(|index| {
        let (class, argument) = (Class::from_mirror(object::element(types, index)), object::element(arguments, index));
        let slot = match class.kind() {
            Kind::Reference if argument.is_null() || class_of(argument).is_subtype_of(class) => argument.into(),
            Kind::Reference => return Err(widening::throw_mismatch(cx)),
            kind => widening::unbox(cx, argument, kind)?,
        };
        Ok(Value::new(cx, class.kind(), slot))
    });
    receiver.map(|receiver| Ok(receiver.into())).into_iter().chain(converted).collect()
}

/// Puts the exception in flight inside an `InvocationTargetException`.
fn wrap_exception(cx: &mut Context) -> Thrown {
    let target = cx.catch();
    let constructor =
        known_method!("java/lang/reflect/InvocationTargetException", "<init>", "(Ljava/lang/Throwable;)V");
    match constructor.get(cx).and_then(|constructor| cx.construct(constructor, arguments![target])) {
        Ok(wrapper) => cx.throw_object(wrapper),
        Err(thrown) => thrown,
    }
}
