//! The start and end of virtual threads. All of it is steps, so that none of it pins.

use std::sync::atomic::{Ordering, fence};

use weft_runtime::execution::frame::{Resume, Saved};
use weft_runtime::memory::known::{KnownField, KnownMethod};
use weft_runtime::thread::scheduler;
use weft_runtime::{
    Context, Exception, Local, Method, Ref, Result, Slot, Step, Thread, Thrown, class_of, frameless, known_field,
    known_method, leaf,
};

use super::object::{self, BOUND_THREAD, CONTAINER, FIELD_HOLDER, HOLDER, TASK, THREAD};
use super::{custom_schedulers, platform};
use crate::table::{Table, table};

const THREAD_CONTAINER: &str = "jdk/internal/vm/ThreadContainer";
static ON_START: KnownMethod = KnownMethod::new(THREAD_CONTAINER, "onStart", "");
static OWNER: KnownField<Ref> = KnownField::new("jdk/internal/vm/StackableScope", "owner");
/// Not zero if the thread was unparked before its start. The field is zero until the thread runs, and any value suits it.
static EARLY_PERMIT: KnownField<i32> = KnownField::new(THREAD, "threadLocalRandomSecondarySeed");

pub const TABLE: Table = table! {
    "java/lang/Thread" {
        "start" "()V" => frameless!(object::of_virtual, start, try_start),
        "start" "(Ljdk/internal/vm/ThreadContainer;)V" => frameless!(object::of_virtual, start_in_container, try_start_in_container),
    }
    "jdk/internal/vm/ContinuationSupport" {
        "pinIfSupported" => leaf!(|cx: &mut Context| guard_carrier(cx, 1)),
        "unpinIfSupported" => leaf!(|cx: &mut Context| guard_carrier(cx, -1)),
    }
};

/// The JDK pins around locks that a carrier may want too. Only the carriers of a custom scheduler run Java code.
fn guard_carrier(cx: &mut Context, change: i32) {
    if cx.guest().is_some() {
        cx.continuation().critical_sections.update(|depth| depth.saturating_add_signed(change));
    }
}

fn saved(object: Ref) -> Saved {
    Saved { object, ..Saved::NOTHING }
}

/// The step that calls a method whose arguments are all references, and then `resume` with the thread.
#[inline]
fn call_then(
    cx: &mut Context,
    method: &KnownMethod,
    arguments: &[Local],
    thread: Local,
    resume: Resume,
) -> Result<Step> {
    let method = method.get(cx)?;
    cx.then(resume, saved(thread.get()))?;
    for (slot, argument) in cx.port.arguments.iter_mut().zip(arguments) {
        *slot = argument.get().to_bits();
    }
    Ok(Step::Call(method))
}

/// Gives a thread its record, which makes it alive, unless it has been started before. It does not collect.
#[inline]
fn claim(cx: &mut Context, thread: Ref) -> Option<&'static Thread> {
    let has_ended = || TASK.get(thread).is_null();
    let record = cx.new_thread(thread);
    if !has_ended()
        && object::eetop(&thread)
            .compare_exchange(0, record.number().into(), Ordering::SeqCst, Ordering::Acquire)
            .is_ok()
    {
        // Another call may have started it, and it may have ended, since the first look.
        if !has_ended() {
            return Some(record);
        }
        terminate(cx, thread, record);
    }
    cx.free_thread(record);
    None
}

#[cold]
fn already_started(cx: &mut Context) -> Thrown {
    cx.throw(Exception::IllegalThreadState, "Already started")
}

fn start(cx: &mut Context, thread: Ref) -> Result<Step> {
    if !object::is_virtual(thread) {
        return Ok(cx.run_original());
    }
    need_carrier(cx, thread)?;
    if try_start(cx, thread) { Ok(Step::CONTINUE) } else { Err(already_started(cx)) }
}

/// As on HotSpot, a thread that nothing could run ends without running. It does not collect unless it fails.
#[inline]
fn need_carrier(cx: &mut Context, thread: Ref) -> Result<()> {
    if scheduler().has_carrier() || scheduler().start_first_carrier().is_ok() {
        return Ok(());
    }
    claim(cx, thread).ok_or_else(|| already_started(cx))?;
    abandon(cx, thread);
    Err(platform::out_of_os_threads(cx))
}

#[inline]
fn may_spawn(thread: Ref) -> bool {
    object::is_virtual(thread) && scheduler().has_carrier()
}

/// The thread joins no container: the root container finds its threads by their records.
#[inline]
fn try_start(cx: &mut Context, thread: Ref) -> bool {
    may_spawn(thread) && claim(cx, thread).map(|record| cx.spawn(record)).is_some()
}

/// Whether the container may do anything in this method of `ThreadContainer`.
#[inline]
fn overrides(container: Ref, hook: Option<&'static Method>) -> bool {
    hook.is_none_or(|hook| class_of(container).selected(hook) != Some(hook))
}

/// For a container that wants no word of the start, and has no scoped values to pass on.
#[inline]
fn try_start_in_container(cx: &mut Context, thread: Ref, container: Ref) -> bool {
    let is_plain = may_spawn(thread) && !overrides(container, ON_START.found()) && OWNER.get(container).is_null();
    let Some(record) = is_plain.then(|| claim(cx, thread)).flatten() else { return false };
    CONTAINER.set(cx, thread, container);
    cx.spawn(record);
    true
}

fn start_in_container(cx: &mut Context, thread: Local, container: Local) -> Result<Step> {
    if !object::is_virtual(thread) {
        return Ok(cx.run_original());
    }
    ON_START.get(cx)?;
    need_carrier(cx, thread.get())?;
    if try_start_in_container(cx, thread.get(), container.get()) {
        return Ok(Step::CONTINUE);
    }
    claim(cx, thread.get()).ok_or_else(|| already_started(cx))?;
    CONTAINER.set(cx, thread, container);
    call_then(cx, known_method!(THREAD_CONTAINER, "add"), &[container, thread], thread, added)
        .inspect_err(|_| abandon(cx, thread.get()))
}

fn added(cx: &mut Context, saved: Saved, result: Result<Slot>) -> Step {
    let (thread, container) = (cx.local(saved.object), cx.local(CONTAINER.get(saved.object)));
    if result.is_ok() && OWNER.get(container).is_null() {
        return inherited(cx, saved, result);
    }
    let inherit = known_method!(THREAD, "inheritScopedValueBindings");
    let step = result.and_then(|_| call_then(cx, inherit, &[thread, container], thread, inherited));
    step.inspect_err(|_| abandon(cx, thread.get())).unwrap_or(Step::Throw)
}

fn inherited(cx: &mut Context, Saved { object: thread, .. }: Saved, result: Result<Slot>) -> Step {
    if result.is_ok() {
        cx.spawn(object::record_of(thread).expect("the thread has not run"));
        return Step::CONTINUE;
    }
    abandon(cx, thread);
    let (thread, container, exception) = (cx.local(thread), cx.local(CONTAINER.get(thread)), cx.catch());
    let rethrow: Resume = |cx, saved, _| cx.throw_object(saved.object).into();
    call_then(cx, known_method!(THREAD_CONTAINER, "remove"), &[container, thread], exception, rethrow)
        .unwrap_or(Step::Throw)
}

/// Ends a thread that has a record and cannot be started.
fn abandon(cx: &mut Context, thread: Ref) {
    let record = object::record_of(thread).expect("the thread has not run");
    terminate(cx, thread, record);
    cx.free_thread(record);
}

#[inline]
fn terminate(cx: &mut Context, thread: Ref, record: &'static Thread) {
    TASK.set(cx, thread, Ref::NULL);
    if object::clear_record(thread) {
        let mut joiners = record.joiners.lock();
        while let Some(joiner) = joiners.pop_front() {
            cx.wake(joiner);
        }
    }
}

/// Gives its permit to a thread that had no record a moment ago. As on HotSpot, a new virtual thread keeps it.
#[cold]
pub fn unpark_early(cx: &mut Context, thread: Ref) {
    if !object::is_virtual(thread) || TASK.get(thread).is_null() {
        return;
    }
    EARLY_PERMIT.set(thread, object::ID.get(thread) as i32 | i32::MIN);
    // Against `claim`: either `begin` sees the mark, or this sees the record.
    fence(Ordering::SeqCst);
    if let Some(record) = object::record_of(thread) {
        cx.unpark(record);
    }
}

pub fn begin(cx: &mut Context) -> Step {
    if !object::is_virtual(cx.thread_object()) {
        return custom_schedulers::await_wake_up(cx);
    }
    if EARLY_PERMIT.get(cx.thread_object()) != 0 {
        cx.unpark(cx.thread());
    }
    let Ok(run) = known_method!(BOUND_THREAD, "run").get(cx) else { return Step::Throw };
    cx.port.arguments[0] = cx.thread_object().to_bits();
    Step::Call(run)
}

pub fn end(cx: &mut Context, result: Result<Slot>) -> Step {
    if !object::is_virtual(cx.thread_object()) {
        return Step::CONTINUE;
    }
    if result.is_ok() {
        return tidy_up(cx, Chore::CloseScopes);
    }
    let (exception, thread) = (cx.catch(), cx.local(cx.thread_object()));
    let handled: Resume = |cx, _, _| tidy_up(cx, Chore::CloseScopes);
    call_then(cx, known_method!(THREAD, "dispatchUncaughtException"), &[thread, exception], thread, handled)
        .unwrap_or_else(|thrown| handled(cx, Saved::NOTHING, Err(thrown)))
}

/// What is left to do when a thread's task has ended, in order. Most threads need no Java code for any of it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Chore {
    CloseScopes,
    FreeBuffers,
    Terminate,
}

fn tidy_up(cx: &mut Context, next: Chore) -> Step {
    // The thread ends whatever a chore throws, and nobody is left to tell.
    cx.take_exception();
    let thread = cx.thread_object();
    if next <= Chore::CloseScopes && !known_field!(Ref, THREAD, "headStackableScopes").get(thread).is_null() {
        let pop_all = known_method!("jdk/internal/vm/StackableScope", "popAll");
        return do_chore(cx, pop_all, &[], |cx, _, _| tidy_up(cx, Chore::FreeBuffers));
    }
    if next <= Chore::FreeBuffers
        && !known_field!(Ref, FIELD_HOLDER, "terminatingThreadLocals").get(HOLDER.get(thread)).is_null()
    {
        let terminated = known_method!("jdk/internal/misc/TerminatingThreadLocal", "threadTerminated", "()V");
        return do_chore(cx, terminated, &[], |cx, _, _| tidy_up(cx, Chore::Terminate));
    }
    let held = [
        known_field!(Ref, THREAD, "threadLocals"),
        known_field!(Ref, THREAD, "inheritableThreadLocals"),
        known_field!(Ref, THREAD, "uncaughtExceptionHandler"),
        known_field!(Ref, THREAD, "nioBlocker"),
    ];
    held.into_iter().filter(|field| !field.get(thread).is_null()).for_each(|field| field.set(cx, thread, Ref::NULL));
    terminate(cx, thread, cx.thread());

    // The container hears last, so that whoever it tells finds the thread terminated.
    let container = CONTAINER.get(thread);
    if container.is_null() {
        return Step::CONTINUE;
    }
    let arguments = [cx.local(container), cx.local(thread)];
    let on_exit = known_method!(THREAD_CONTAINER, "onExit").get(cx).ok();
    if !overrides(arguments[0].get(), on_exit) {
        return Step::CONTINUE;
    }
    do_chore(cx, known_method!(THREAD_CONTAINER, "remove"), &arguments, |_, _, _| Step::CONTINUE)
}

fn do_chore(cx: &mut Context, method: &KnownMethod, arguments: &[Local], rest: Resume) -> Step {
    call_then(cx, method, arguments, Local::NULL, rest).unwrap_or_else(|thrown| rest(cx, Saved::NOTHING, Err(thrown)))
}
