//! Virtual threads that run on an `Executor` of the program's own.
//!
//! Such a *guest* is the JDK's `VirtualThread`: a `Continuation` that a platform thread, its *host*, runs for a while.
//! The JDK parks and schedules it. What is left to the VM is its monitors, and its waits for monitors and sockets.
//!
//! So a guest has a record, which owns its monitors and stands in queues for it. To the scheduler that record is a
//! virtual thread that runs no Java code. It passes each wake-up on: to the host, in case the guest is pinned there,
//! and to the JDK's unblocker thread, which submits a guest that has unmounted.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst, fence};

use parking_lot::Mutex;
use weft_runtime::execution::frame::Saved;
use weft_runtime::memory::known::KnownField;
use weft_runtime::metrics::{Cause, Time};
use weft_runtime::options::Monitors;
use weft_runtime::scheduler::{Wait, Waiting};
use weft_runtime::thread::{Place, Suspension};
use weft_runtime::{
    Context, Continuation, Global, Ref, Result, Slot, Step, Thread, known_class, known_field, leaf, native, vm,
};

use super::object;
use crate::stacks::continuation;
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/lang/Thread" {
        "setCurrentThread" => native!(set_current_thread),
    }
    "java/lang/VirtualThread" {
        "registerNatives" => leaf!(|_: &mut Context| ()),
        "notifyJvmtiStart" => leaf!(|_: &mut Context| ()),
        "notifyJvmtiEnd" => leaf!(|_: &mut Context| ()),
        "notifyJvmtiMount" => leaf!(|_: &mut Context| ()),
        "notifyJvmtiUnmount" => leaf!(|_: &mut Context| ()),
        "notifyJvmtiDisableSuspend" => leaf!(|_: &mut Context| ()),
        "postPinnedEvent" => leaf!(|_: &mut Context| ()),
        "takeVirtualThreadListToUnblock" => native!(take_woken),
    }
};

const GUEST: &str = "java/lang/VirtualThread";
static CONTINUATION: KnownField<Ref> = KnownField::new(GUEST, "cont");
static HOST: KnownField<Ref> = KnownField::new(GUEST, "carrierThread");
static NOTIFIED: KnownField<bool> = KnownField::new(GUEST, "notified");

/// The values of `VirtualThread.state` that the VM sets or reads.
mod state {
    pub const STARTED: i32 = 1;
    pub const PARKED: i32 = 4;
    pub const TIMED_PARKED: i32 = 7;
    pub const BLOCKING: i32 = 12;
    pub const BLOCKED: i32 = 13;
    pub const WAITING: i32 = 15;
    pub const WAIT: i32 = 16;
    pub const TIMED_WAITING: i32 = 17;
    pub const TIMED_WAIT: i32 = 18;
}

struct Unblocker {
    /// Once it has asked for work.
    thread: Option<&'static Thread>,
    woken: VecDeque<Global>,
}

static UNBLOCKER: Mutex<Unblocker> = Mutex::new(Unblocker { thread: None, woken: VecDeque::new() });

/// It goes stale as the reference does.
fn state_of(guest: &Ref) -> &AtomicI32 {
    // SAFETY: the field is an aligned, volatile `int`.
    unsafe { AtomicI32::from_ptr(known_field!(i32, GUEST, "state").address(*guest).cast()) }
}

pub fn is_guest(thread: Ref) -> bool {
    known_class!(GUEST).is_instance(thread)
}

/// Whether it is a guest that has been started and has yet to run, and so has no record.
pub fn is_new_guest(thread: Ref) -> bool {
    is_guest(thread) && state_of(&thread).load(SeqCst) == state::STARTED
}

/// The `Thread` that a guest is mounted on.
pub fn host_of(guest: Ref) -> Option<Ref> {
    HOST.get(guest).non_null()
}

/// The continuation that a guest with no host has stopped in.
pub fn resting_place(guest: Ref) -> Option<&'static Continuation> {
    continuation::record_of(CONTINUATION.get(guest)).map(continuation::suspended_in)
}

/// The wait that a guest with no host is in.
pub fn wait_of(guest: Ref, record: &Thread) -> Option<Waiting> {
    let state = state_of(&guest).load(SeqCst);
    let cause = match state {
        state::PARKED | state::TIMED_PARKED => Cause::Park,
        state::BLOCKING | state::BLOCKED => Cause::Monitor,
        state::WAITING..=state::TIMED_WAIT if record.place() == Place::Nowhere => Cause::Io,
        state::WAITING..=state::TIMED_WAIT => Cause::Wait,
        _ => return None,
    };
    Some(Waiting { cause, timed: matches!(state, state::TIMED_PARKED | state::TIMED_WAITING | state::TIMED_WAIT) })
}

/// Mounts a guest or, given the host itself, unmounts it.
fn set_current_thread(cx: &mut Context, host: Ref, thread: Ref) {
    let left = cx.guest();
    let guest = (thread != host).then(|| object::record_of(thread).unwrap_or_else(|| give_record(cx, thread)));
    cx.set_guest(guest);
    if let Some(left) = left.filter(|left| continuation::is_done(CONTINUATION.get(left.object()))) {
        object::eetop(&left.object()).store(0, SeqCst);
        cx.wake(left);
    }
}

fn give_record(cx: &mut Context, guest: Ref) -> &'static Thread {
    let record = cx.new_thread(guest);
    object::set_record(guest, record);
    cx.spawn(record);
    record
}

pub fn await_wake_up(cx: &mut Context) -> Step {
    cx.suspend_then(Suspension::until_woken(Cause::Sleep), pass_on_wake_up, Saved::NOTHING)
}

fn pass_on_wake_up(cx: &mut Context, _: Saved, _: Result<Slot>) -> Step {
    let guest = cx.thread_object();
    if object::record_of(guest).is_none() {
        return Step::CONTINUE;
    }
    let host = host_of(guest).and_then(object::record_of);
    let unblocker = {
        let mut unblocker = UNBLOCKER.lock();
        unblocker.woken.push_back(Global::new(guest));
        unblocker.thread
    };
    host.into_iter().chain(unblocker).for_each(|thread| cx.wake(thread));
    await_wake_up(cx)
}

/// Waits for a guest to be woken, and gives it as a list of one.
fn take_woken(cx: &mut Context) -> Step {
    let woken = {
        let mut unblocker = UNBLOCKER.lock();
        unblocker.thread = Some(cx.thread());
        unblocker.woken.pop_front()
    };
    let Some(woken) = woken else {
        return cx.suspend_then(Suspension::until_woken(Cause::Wait), |cx, _, _| take_woken(cx), Saved::NOTHING);
    };
    let guest = woken.get();
    woken.release();
    known_field!(bool, GUEST, "onWaitingList").set(guest, true);
    // The JDK unblocks only a blocked guest. One that has yet to reach its waiting state will see the flag.
    NOTIFIED.set(guest, true);
    fence(SeqCst);
    let end_wait = |state| matches!(state, state::WAIT | state::TIMED_WAIT).then_some(state::BLOCKED);
    let _ = state_of(&guest).fetch_update(SeqCst, SeqCst, end_wait);
    Step::Return(guest.into())
}

/// The step that unmounts the current guest for a wait that its record is queued for, unless the guest is pinned.
pub fn unmount_guest(cx: &mut Context, guest: &'static Thread, wait: Wait) -> Option<Step> {
    let state = match guest.place() {
        Place::Entering | Place::Waiting if vm().options.scheduling.monitors == Monitors::Pin => return None,
        Place::Entering => state::BLOCKING,
        Place::Nowhere if wait.cause != Cause::Io => return None,
        _ if wait.timeout().is_some() => state::TIMED_WAITING,
        _ => state::WAITING,
    };
    let guest = guest.object();
    let outermost = continuation::free_to_yield(cx, CONTINUATION.get(guest))?;
    if let Some(deadline) = wait.timeout() {
        let nanos = deadline.as_nanos().saturating_sub(Time::now().as_nanos());
        known_field!(i64, GUEST, "timeout").set(guest, nanos.div_ceil(1_000_000).max(1) as i64);
    }
    // The routine that waits looks at its condition after this, so no wake-up is lost with the flag.
    let resumed = |cx: &mut Context, _, _| {
        NOTIFIED.set(cx.thread_object(), false);
        fence(SeqCst);
        Step::CONTINUE
    };
    cx.try_make_room(Saved::FRAME_BYTES).ok()?;
    cx.then(resumed, Saved::NOTHING).expect("the room was just made");
    state_of(&guest).store(state, SeqCst);
    Some(continuation::suspend(cx, outermost).unwrap_or(Step::Throw))
}
