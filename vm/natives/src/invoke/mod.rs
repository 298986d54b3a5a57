//! `java.lang.invoke`. Calls through handles and the linking of call sites are the runtime's.
//!
//! | Module | Job |
//! |---|---|
//! | `member_name` | what a `MemberName` says of its member |
//! | `lookup` | from a class, a name and a type to a member |

mod lookup;
mod member_name;

use std::sync::atomic::{Ordering, fence};

use weft_runtime::{Body, Context, Exception, Ref, Step, known_field, leaf, native};

pub(crate) use self::member_name::MemberFlags;
use crate::table::{Table, table};

/// The signature-polymorphic methods of a class. Only reflection and JNI reach their declarations.
macro_rules! polymorphic {
    ($class:literal: $($name:literal)*) => { table! { $class { $($name => REFUSED,)* } } };
}

pub(crate) const TABLES: &[Table] = &[
    table! {
        "java/lang/invoke/MethodHandleNatives" {
            "registerNatives" => leaf!(|_: &mut Context| ()),
            "init" => native!(member_name::init),
            "expand" => native!(member_name::expand),
            "resolve" => native!(lookup::resolve),
            "objectFieldOffset" => native!(member_name::field_offset),
            "staticFieldOffset" => native!(member_name::field_offset),
            "staticFieldBase" => native!(member_name::static_field_base),
            "getMemberVMInfo" => native!(member_name::vm_info),
            "getNamedCon" => native!(member_name::named_constant),
            "setCallSiteTargetNormal" => leaf!(set_call_site_target),
            "setCallSiteTargetVolatile" => leaf!(set_call_site_target),
        }
    },
    polymorphic!("java/lang/invoke/MethodHandle": "invoke" "invokeExact"),
    polymorphic!("java/lang/invoke/VarHandle":
        "get" "set" "getVolatile" "setVolatile" "getOpaque" "setOpaque" "getAcquire" "setRelease"
        "compareAndSet" "compareAndExchange" "compareAndExchangeAcquire" "compareAndExchangeRelease"
        "weakCompareAndSetPlain" "weakCompareAndSet" "weakCompareAndSetAcquire" "weakCompareAndSetRelease"
        "getAndSet" "getAndSetAcquire" "getAndSetRelease" "getAndAdd" "getAndAddAcquire" "getAndAddRelease"
        "getAndBitwiseOr" "getAndBitwiseOrAcquire" "getAndBitwiseOrRelease"
        "getAndBitwiseAnd" "getAndBitwiseAndAcquire" "getAndBitwiseAndRelease"
        "getAndBitwiseXor" "getAndBitwiseXorAcquire" "getAndBitwiseXorRelease"
    ),
];

const REFUSED: Body = Body::Native(refuse_reflective_call);

fn refuse_reflective_call(cx: &mut Context) -> Step {
    let method = cx.method_frame().method();
    let subject = match method.class.name == "java/lang/invoke/VarHandle" {
        true => "VarHandle access mode methods".to_owned(),
        false => format!("MethodHandle.{}", method.name),
    };
    cx.throw(Exception::UnsupportedOperation, format!("{subject} cannot be invoked reflectively")).into()
}

/// Compiled code loads a mutable site's target anew, so there is no code to invalidate.
fn set_call_site_target(cx: &mut Context, site: Ref, target: Ref) {
    fence(Ordering::Release);
    known_field!(Ref, "java/lang/invoke/CallSite", "target").set(cx, site, target);
    fence(Ordering::SeqCst);
}
