//! `jdk.internal.vm.Continuation`.
//!
//! `run` and `yield` are replaced whole, so each is one switch of stacks, through however many nested scopes. Neither
//! has a frame: a switch goes straight from the caller of one to the caller of the other.
//!
//! The object's `mounted` is the lock on its record. A continuation that is suspended inside another stays mounted,
//! and the two are linked by `parent` and `child`.

use std::iter::successors;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use weft_runtime::execution::frame::Saved;
use weft_runtime::memory::known::KnownField;
use weft_runtime::metrics::PinReason;
use weft_runtime::options::Monitors;
use weft_runtime::thread::scheduler;
use weft_runtime::{
    Context, Continuation, Exception, Local, Ref, Result, Slot, Step, Thrown, arguments, class_of, frameless,
    known_class, known_method, leaf, native, vm,
};

use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "jdk/internal/vm/Continuation" {
        "registerNatives" => leaf!(|_: &mut Context| ()),
        "run" => frameless!(|_, _| true, run),
        "yield" => frameless!(|_, _| true, yield_to),
        "getCurrentContinuation" => leaf!(current_in_scope),
        "wrapWalk" => native!(wrap_walk),
        "pin" => leaf!(pin),
        "unpin" => native!(unpin),
        "isPinned0" => leaf!(pin_code),
    }
    "jdk/internal/vm/ContinuationSupport" {
        "isSupported0" => leaf!(|_: &mut Context| true),
    }
};

const CONTINUATION: &str = "jdk/internal/vm/Continuation";
static SCOPE: KnownField<Ref> = KnownField::new(CONTINUATION, "scope");
static PARENT: KnownField<Ref> = KnownField::new(CONTINUATION, "parent");
static CHILD: KnownField<Ref> = KnownField::new(CONTINUATION, "child");
static DONE: KnownField<bool> = KnownField::new(CONTINUATION, "done");
static MOUNTED: KnownField<bool> = KnownField::new(CONTINUATION, "mounted");

/// Why a continuation cannot yield, as `Continuation.pinnedReason` numbers it.
#[derive(Clone, Copy)]
enum Pinned {
    CriticalSection = 2,
    Native = 3,
    Monitor = 4,
}

/// It goes stale as the reference does.
#[inline]
fn mounted_flag(object: &Ref) -> &AtomicBool {
    // SAFETY: the field is a `boolean` of this object, and all that could write it is replaced here.
    unsafe { AtomicBool::from_ptr(MOUNTED.address(*object)) }
}

#[inline]
fn try_mount(object: Ref) -> bool {
    !mounted_flag(&object).swap(true, Ordering::Acquire)
}

/// After this, another thread may run the continuation.
#[inline]
fn unmount(object: Ref) {
    mounted_flag(&object).store(false, Ordering::Release);
}

#[cold]
fn already_mounted(cx: &mut Context) -> Thrown {
    cx.throw(Exception::IllegalState, "Mounted!!!!")
}

#[inline]
pub(crate) fn record_of(object: Ref) -> Option<&'static Continuation> {
    // SAFETY: callers have no other objects than instances of `Continuation`.
    unsafe { Continuation::of(object) }
}

/// `innermost` and those that run it, as long as they are nested ones.
#[inline]
fn nest(innermost: &'static Continuation) -> impl Iterator<Item = &'static Continuation> {
    successors(Some(innermost), |it| it.parent()).take_while(|it| it.is_nested())
}

/// The `ContinuationScope` of a nested continuation, or null.
pub(super) fn scope_of(record: &Continuation) -> Ref {
    if record.is_nested() { SCOPE.get(record.object()) } else { Ref::NULL }
}

/// The first continuation of this scope, from `innermost` outwards.
#[inline]
pub(super) fn enclosing(innermost: &'static Continuation, scope: Ref) -> Option<&'static Continuation> {
    nest(innermost).find(|it| SCOPE.get(it.object()) == scope)
}

fn current_in_scope(cx: &mut Context, scope: Ref) -> Ref {
    enclosing(cx.continuation(), scope).map_or(Ref::NULL, Continuation::object)
}

/// The continuation in which one that is at rest was suspended: itself, or one inside it.
#[inline(always)]
pub(crate) fn suspended_in(outermost: &'static Continuation) -> &'static Continuation {
    successors(Some(outermost), |it| CHILD.get(it.object()).non_null().and_then(record_of)).last().unwrap_or(outermost)
}

#[inline(always)]
fn run(cx: &mut Context, object: Ref) -> Result<Step> {
    if !try_mount(object) {
        return Err(already_mounted(cx));
    }
    let Some(outermost) = record_of(object) else { return start(cx, object) };
    let innermost = suspended_in(outermost);
    enter(cx, outermost, innermost, 0)?;
    for inner in nest(innermost).take_while(|&it| !ptr::eq(it, outermost)) {
        CHILD.set(cx, PARENT.get(inner.object()), Ref::NULL);
    }
    let on_continue = known_method!(CONTINUATION, "onContinue").get(cx)?;
    if on_continue.is_overridden() {
        let object = cx.local(innermost.object());
        let selected = class_of(object).select(cx, on_continue)?;
        if selected != on_continue {
            cx.then(|_, _, result| result.map(|_| Slot::of(true)).into(), Saved::NOTHING)?;
            return Ok(cx.call_step(selected, arguments![object]));
        }
    }
    Ok(Step::Return(Slot::of(true)))
}

/// Switches to a mounted continuation, or else unmounts it.
#[inline]
fn enter(
    cx: &mut Context,
    outermost: &'static Continuation,
    innermost: &'static Continuation,
    room: usize,
) -> Result<()> {
    let parent = cx.continuation();
    if cx.enter_nested(outermost, innermost, room).is_err() {
        let object = outermost.object();
        if outermost.frames().next().is_none() {
            outermost.destroy(cx);
        }
        unmount(object);
        return Err(cx.throw_out_of_memory("unable to allocate a continuation's stack"));
    }
    if parent.is_nested() {
        PARENT.set(cx, outermost.object(), parent.object());
    }
    Ok(())
}

#[inline(never)]
fn start(cx: &mut Context, object: Ref) -> Result<Step> {
    if DONE.get(object) {
        unmount(object);
        return Err(cx.throw(Exception::IllegalState, "Continuation terminated"));
    }
    // SAFETY: it is the receiver of `run`.
    let record = unsafe { Continuation::create(cx, object) };
    record.is_guest.set(cx.guest().is_some() && class_of(object).name == "java/lang/VirtualThread$VThreadContinuation");
    enter(cx, record, record, Saved::FRAME_BYTES)?;
    cx.then(finish, Saved::NOTHING)?;
    let body = known_method!(CONTINUATION, "enter0").get(cx)?;
    let object = cx.local(record.object());
    Ok(cx.call_step(body, arguments![object]))
}

/// The bottom frame: hands the continuation's outcome to `run`.
fn finish(cx: &mut Context, _: Saved, result: Result<Slot>) -> Step {
    let record = cx.continuation();
    let object = record.object();
    cx.leave_nested(record);
    record.destroy(cx);
    DONE.set(object, true);
    release(cx, object).and(result).into()
}

/// Unmounts a continuation that has just been left, and readies the stack of the one that ran it.
#[inline]
fn release(cx: &mut Context, object: Ref) -> Result<()> {
    if cx.continuation().is_nested() {
        PARENT.set(cx, object, Ref::NULL);
    }
    unmount(object);
    cx.make_room(0)
}

#[inline]
fn yield_to(cx: &mut Context, scope: Ref) -> Result<Step> {
    let Some(outermost) = enclosing(cx.continuation(), scope) else { return Err(not_in_scope(cx, scope)) };
    if let Some(reason) = pinned(cx, outermost) {
        return report_pin(cx, reason);
    }
    suspend(cx, outermost)
}

/// The record of a continuation that the current code runs in, unless that is pinned.
pub(crate) fn free_to_yield(cx: &Context, object: Ref) -> Option<&'static Continuation> {
    nest(cx.continuation()).find(|it| it.object() == object).filter(|&it| pinned(cx, it).is_none())
}

pub(crate) fn is_done(object: Ref) -> bool {
    DONE.get(object)
}

/// The step that returns from the `run` of `outermost`. The next `run` hands `true` to the frame that is now on top.
#[inline]
pub(crate) fn suspend(cx: &mut Context, outermost: &'static Continuation) -> Result<Step> {
    for inner in nest(cx.continuation()).take_while(|&it| !ptr::eq(it, outermost)) {
        CHILD.set(cx, PARENT.get(inner.object()), inner.object());
    }
    cx.leave_nested(outermost);
    release(cx, outermost.object()).map(|()| Step::CONTINUE)
}

#[cold]
fn not_in_scope(cx: &mut Context, scope: Ref) -> Thrown {
    let scope = cx.local(scope);
    let value_of = known_method!("java/lang/String", "valueOf", "(Ljava/lang/Object;)Ljava/lang/String;").get(cx);
    match value_of.and_then(|value_of| cx.call::<Ref>(value_of, arguments![scope])) {
        Ok(name) if name.is_null() => cx.throw(Exception::IllegalState, "Not in scope null"),
        Ok(name) => cx.throw(Exception::IllegalState, format!("Not in scope {}", weft_runtime::string::to_rust(name))),
        Err(thrown) => thrown,
    }
}

/// What keeps the current continuation, or one that runs it up to `outermost`, from being left.
#[inline]
fn pinned(cx: &Context, outermost: &'static Continuation) -> Option<Pinned> {
    for continuation in nest(cx.continuation()) {
        if continuation.critical_sections.get() != 0 {
            return Some(Pinned::CriticalSection);
        }
        if continuation.has_entries() {
            return Some(Pinned::Native);
        }
        if ptr::eq(continuation, outermost) {
            break;
        }
    }
    let (inside, outside) = (cx.holdings(), outermost.held_outside());
    if inside.initializations > outside.initializations {
        return Some(Pinned::Native);
    }
    (inside.monitors > outside.monitors && vm().options.scheduling.monitors == Monitors::Pin).then_some(Pinned::Monitor)
}

#[cold]
fn report_pin(cx: &mut Context, reason: Pinned) -> Result<Step> {
    scheduler().count_pin(match reason {
        Pinned::CriticalSection => PinReason::CriticalSection,
        Pinned::Native => PinReason::Native,
        Pinned::Monitor => PinReason::Monitor,
    });
    let on_pinned = known_method!(CONTINUATION, "onPinned0").get(cx)?;
    cx.then(|_, _, result| result.map(|_| Slot::of(false)).into(), Saved::NOTHING)?;
    let object = cx.local(cx.continuation().object());
    Ok(cx.call_step(on_pinned, arguments![object, reason as i32]))
}

fn pin_code(cx: &mut Context, scope: Ref) -> i32 {
    let outermost = enclosing(cx.continuation(), scope).or_else(|| nest(cx.continuation()).last());
    outermost.and_then(|outermost| pinned(cx, outermost)).map_or(0, |reason| reason as i32)
}

fn pin(cx: &mut Context) {
    cx.continuation().critical_sections.update(|depth| depth.saturating_add(1));
}

fn unpin(cx: &mut Context) -> Result<()> {
    let continuation = cx.continuation();
    let depth = continuation.critical_sections.get();
    // A platform thread has nothing to pin, so the JDK lets it unpin freely.
    if depth == 0
        && (continuation.is_nested() || known_class!("java/lang/BaseVirtualThread").is_instance(cx.thread_object()))
    {
        return Err(cx.throw(Exception::IllegalState, "Not pinned"));
    }
    continuation.critical_sections.set(depth.saturating_sub(1));
    Ok(())
}

/// Just runs the walk, which mounts the continuation for as long as it reads its frames: see [`while_at_rest`].
fn wrap_walk(cx: &mut Context, _innermost: Ref, _scope: Ref, walk: Local) -> Result<Step> {
    let get = known_method!("java/util/function/Supplier", "get").get(cx)?;
    let selected = class_of(walk).select(cx, get)?;
    Ok(cx.call_step(selected, arguments![walk]))
}

/// Lets `read`, which must not collect, see a continuation's record while no other thread can run it. One that has not
/// started, or has ended, has no record.
pub(super) fn while_at_rest<R>(
    cx: &mut Context,
    object: Local,
    read: impl FnOnce(&mut Context, Option<&'static Continuation>) -> R,
) -> Result<R> {
    let object = object.get();
    let outermost = || successors(Some(object), |&it| Some(PARENT.get(it)).filter(|it| !it.is_null())).last();
    let lock = outermost().unwrap_or(object);
    if nest(cx.continuation()).any(|it| it.object() == lock) {
        return Ok(read(cx, record_of(object)));
    }
    if !try_mount(lock) {
        return Err(already_mounted(cx));
    }
    // It may have run elsewhere just before the lock was taken.
    let result = (outermost() == Some(lock)).then(|| read(cx, record_of(object)));
    unmount(lock);
    result.ok_or_else(|| already_mounted(cx))
}
