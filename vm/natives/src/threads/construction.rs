//! Making virtual threads.
//!
//! The JDK's constructor makes the first. Later ones are copies of a blank of that, which is quicker, and they share
//! its `FieldHolder`: all that it says of a virtual thread is the same for each.

use std::sync::OnceLock;

use weft_runtime::execution::frame::Saved;
use weft_runtime::heap::order_stores;
use weft_runtime::memory::known::{KnownField, KnownMethod};
use weft_runtime::thread::monitor;
use weft_runtime::{
    Context, Global, Local, Ref, Result, Slot, Step, arguments, class_of, frameless, known_class, known_field,
    known_method, native, string,
};

use super::object::{self, BOUND_CLASS, BOUND_THREAD, FIELD_HOLDER, HOLDER, ID, NAME, TASK, THREAD};
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/lang/ThreadBuilders" {
        "newVirtualThread" => frameless!(|cx, scheduler| is_for_weft(cx, scheduler.reference()), create, copy_blank),
    }
    "java/lang/Thread" {
        "setTerminatingThreadLocals" => native!(set_terminating_locals),
    }
};

static BLANK: OnceLock<Global> = OnceLock::new();
static LOADER_GETTER: KnownMethod = KnownMethod::new(THREAD, "getContextClassLoader", "");
static CONTEXT_LOADER: KnownField<Ref> = KnownField::new(THREAD, "contextClassLoader");
static INHERITABLE_LOCALS: KnownField<Ref> = KnownField::new(THREAD, "inheritableThreadLocals");

/// A thread inherits a custom scheduler from the one that makes it.
fn is_for_weft(cx: &Context, scheduler: Ref) -> bool {
    scheduler.is_null() && cx.guest().is_none()
}

fn create(cx: &mut Context, scheduler: Ref, name: Local, characteristics: i32, task: Local) -> Result<Step> {
    if !is_for_weft(cx, scheduler) {
        return Ok(cx.run_original());
    }
    LOADER_GETTER.get(cx)?;
    match copy_blank(cx, Ref::NULL, name.get(), characteristics, task.get()).non_null() {
        Some(thread) => Ok(Step::Return(thread.into())),
        None => construct(cx, name, characteristics, task),
    }
}

/// Null if the thread needs the constructor, or a collection.
#[inline]
fn copy_blank(cx: &mut Context, scheduler: Ref, name: Ref, characteristics: i32, task: Ref) -> Ref {
    let parent = cx.thread_object();
    let (Some(blank), Some(loader_getter)) = (BLANK.get(), LOADER_GETTER.found()) else { return Ref::NULL };
    let inherits_only_the_loader = characteristics == 0
        && INHERITABLE_LOCALS.get(parent).is_null()
        && (!loader_getter.is_overridden() || class_of(parent).selected(loader_getter) == Some(loader_getter));
    if !inherits_only_the_loader || !is_for_weft(cx, scheduler) {
        return Ref::NULL;
    }
    let lock = cx.mutator.try_new_instance(&known_class!("java/lang/Object").get().shape);
    let Some((lock, thread)) = lock.zip(cx.try_allocate_copy(blank.get())) else { return Ref::NULL };
    ID.set(thread, object::next_id());
    hash_by_id(thread);
    TASK.initialize(thread, task);
    known_field!(Ref, THREAD, "interruptLock").initialize(thread, lock);
    CONTEXT_LOADER.initialize(thread, CONTEXT_LOADER.get(parent));
    if !name.is_null() {
        NAME.initialize(thread, name);
    }
    // As at the end of a constructor that sets final fields.
    order_stores();
    thread
}

/// As `VirtualThread.hashCode` does. It keeps the threads of an executor side by side in its set.
#[inline]
fn hash_by_id(thread: Ref) {
    monitor::preset_hash(thread, ID.get(thread) as u32);
}

#[cold]
fn construct(cx: &mut Context, name: Local, characteristics: i32, task: Local) -> Result<Step> {
    let constructor = known_method!(BOUND_THREAD, "<init>").get(cx)?;
    let thread = cx.new_instance(BOUND_CLASS.get())?;
    let constructed = |cx: &mut Context, saved: Saved, result: Result<Slot>| {
        hash_by_id(saved.object);
        let thread = cx.local(saved.object);
        result.and_then(|_| keep_blank(cx, thread)).map(|()| Slot::from(thread.get())).into()
    };
    cx.then(constructed, Saved { object: thread.get(), ..Saved::NOTHING })?;
    Ok(cx.call_step(constructor, arguments![thread, name, characteristics, task]))
}

fn keep_blank(cx: &mut Context, thread: Local) -> Result<()> {
    if BLANK.get().is_none() {
        let no_name = string::from_rust(cx, "")?;
        let blank = cx.allocate_copy(thread)?;
        NAME.set(cx, blank, string::intern(no_name));
        [&TASK, &CONTEXT_LOADER, &INHERITABLE_LOCALS].into_iter().for_each(|field| field.set(cx, blank, Ref::NULL));
        BLANK.get_or_init(|| Global::new(blank));
    }
    Ok(())
}

/// This is the one thing that a virtual thread keeps in its holder, so it gets its own first.
fn set_terminating_locals(cx: &mut Context, thread: Local, map: Local) -> Result<()> {
    if object::is_virtual(thread) {
        let shared = cx.local(HOLDER.get(thread));
        let own = cx.allocate_copy(shared)?;
        HOLDER.set(cx, thread, own);
    }
    known_field!(Ref, FIELD_HOLDER, "terminatingThreadLocals").set(cx, HOLDER.get(thread), map);
    Ok(())
}
