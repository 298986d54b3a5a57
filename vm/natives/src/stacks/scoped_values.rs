//! Scoped-value bindings that end with the frame that made them.
//!
//! The JDK undoes a binding in a `finally` block, which a stack overflow can cut short. HotSpot then forgets the
//! thread's bindings, and later searches its frames for them. Here a resume frame undoes the binding and cannot fail,
//! so a thread's bindings are never lost.

use std::iter::successors;

use weft_runtime::execution::frame::Saved;
use weft_runtime::memory::known::KnownField;
use weft_runtime::{
    Context, Local, Method, Ref, Result, Slot, Step, arguments, known_field, known_method, leaf, native, object,
};

use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "java/lang/ScopedValue$Carrier" {
        "runWith" "(Ljava/lang/ScopedValue$Snapshot;Ljava/lang/Runnable;)V" => native!(run_with),
        "runWith" "(Ljava/lang/ScopedValue$Snapshot;Ljava/lang/ScopedValue$CallableOp;)Ljava/lang/Object;" =>
            native!(call_with),
    }
    "java/lang/Thread" {
        "findScopedValueBindings" => leaf!(|cx: &mut Context| BINDINGS.get(cx.thread_object())),
        "ensureMaterializedForStackWalk" => leaf!(|_: &mut Context| ()),
    }
};

const CONTAINER: &str = "jdk/internal/vm/ScopedValueContainer";
static BINDINGS: KnownField<Ref> = KnownField::new("java/lang/Thread", "scopedValueBindings");

fn run_with(cx: &mut Context, carrier: Local, snapshot: Local, operation: Local) -> Result<Step> {
    let run = known_method!(CONTAINER, "run").get(cx)?;
    bind(cx, carrier, snapshot, run, operation)
}

fn call_with(cx: &mut Context, carrier: Local, snapshot: Local, operation: Local) -> Result<Step> {
    let call = known_method!(CONTAINER, "call").get(cx)?;
    bind(cx, carrier, snapshot, call, operation)
}

fn bind(cx: &mut Context, carrier: Local, snapshot: Local, runner: &'static Method, operation: Local) -> Result<Step> {
    cx.initialize(runner.class)?;
    let object = known_field!(Ref, "java/lang/ScopedValue$Snapshot", "prev").get(snapshot);
    let count = known_field!(i32, "java/lang/ScopedValue$Carrier", "bitmask").get(carrier) as u32;
    cx.then(unbind, Saved { object, count, ..Saved::NOTHING })?;
    BINDINGS.set(cx, cx.thread_object(), snapshot);
    Ok(cx.call_step(runner, arguments![operation]))
}

fn unbind(cx: &mut Context, Saved { object: previous, count: bitmask, .. }: Saved, result: Result<Slot>) -> Step {
    BINDINGS.set(cx, cx.thread_object(), previous);
    // A continuation that yields inside the scope lets those that run it see the binding, and cache it.
    let continuations = successors(Some(cx.continuation()), |it| it.parent());
    for cache in continuations.filter_map(|it| it.scoped_value_cache().non_null()) {
        // The cache holds pairs of a key and a value. Each half of the mask has a bit for a pair that a key may take.
        let mut pairs = (bitmask | bitmask >> u16::BITS) as u16;
        while pairs != 0 {
            let key = 2 * pairs.trailing_zeros() as usize % object::length(cache);
            object::set_element(cx, cache, key, Ref::NULL);
            object::set_element(cx, cache, key + 1, Ref::NULL);
            pairs &= pairs - 1;
        }
    }
    result.into()
}
