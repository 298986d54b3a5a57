//! Yield, sleep, park, join, `wait` and interrupts: the same steps for platform and virtual threads.

use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use weft_runtime::execution::frame::Saved;
use weft_runtime::metrics::{Cause, Time};
use weft_runtime::thread::{Place, Suspension, monitor};
use weft_runtime::{Context, Exception, Ref, Result, Slot, Step, Thread, frameless, leaf, native};

use super::object::{self, JOINED};
use super::virtual_threads;
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/lang/Object" {
        "wait0" => native!(wait),
        "notify" => frameless!(is_held, |cx: &mut Context, object: Ref| monitor::notify(cx, object, false)),
        "notifyAll" => frameless!(is_held, |cx: &mut Context, object: Ref| monitor::notify(cx, object, true)),
    }
    "java/lang/Thread" {
        "yield0" => frameless!(object::on_carrier, |cx: &mut Context| cx.suspend(Suspension::Yield)),
        // This would make an event for a flight recorder, which weft does not have.
        "beforeSleep" => leaf!(|_: &mut Context| Ref::NULL),
        "sleepNanos0" => frameless!(object::on_carrier, sleep),
        "join" "(J)V" => frameless!(object::of_virtual, join, has_nothing_to_join),
        "holdsLock" => native!(holds_lock),
        "interrupt0" => leaf!(interrupt),
        "clearInterruptEvent" => leaf!(|_: &mut Context| ()),
    }
    // The JDK would pass a span of zero on to `Unsafe.park`, for which that means no timeout.
    "java/lang/ThreadBuilders$BoundVirtualThread" {
        "parkNanos" => frameless!(object::on_carrier, |cx: &mut Context, thread: Ref, nanos: i64| {
            park(cx, thread, false, if nanos == 0 { -1 } else { nanos })
        }),
    }
    "jdk/internal/misc/Unsafe" {
        "park" => frameless!(object::on_carrier, park),
        "unpark" => leaf!(unpark),
    }
};

/// [`Time::NEVER`] stands for no timeout at all, so a timed wait ends just before it.
pub fn deadline_after(span: Duration) -> Time {
    (Time::now() + span).min(Time::from_nanos(u64::MAX - 1))
}

#[inline]
pub fn has_passed(deadline: Time) -> bool {
    deadline != Time::NEVER && Time::now() >= deadline
}

fn until(deadline: Time) -> Saved {
    Saved { word: deadline.as_nanos(), ..Saved::NOTHING }
}

/// For a timeout in which 0 means none.
fn deadline_after_millis(cx: &mut Context, millis: i64) -> Result<Time> {
    match millis {
        ..0 => Err(cx.throw(Exception::IllegalArgument, "timeout value is negative")),
        0 => Ok(Time::NEVER),
        _ => Ok(deadline_after(Duration::from_millis(millis as u64))),
    }
}

fn wait(cx: &mut Context, object: Ref, millis: i64) -> Result<Step> {
    let deadline = deadline_after_millis(cx, millis)?;
    monitor::wait(cx, object, deadline)
}

fn is_held(cx: &Context, receiver: Slot) -> bool {
    monitor::is_held(cx, receiver.reference())
}

fn holds_lock(cx: &mut Context, object: Ref) -> Result<bool> {
    if object.is_null() { Err(cx.throw_bare(Exception::NullPointer)) } else { Ok(monitor::is_held(cx, object)) }
}

fn check_sleep_interrupt(cx: &mut Context) -> Result<()> {
    cx.check_interrupt(cx.carrier().is_none().then_some("sleep interrupted"))
}

fn sleep(cx: &mut Context, nanos: i64) -> Result<Step> {
    check_sleep_interrupt(cx)?;
    Ok(match nanos {
        ..=0 => cx.suspend(Suspension::Yield),
        _ => sleep_until(cx, deadline_after(Duration::from_nanos(nanos as u64))),
    })
}

fn sleep_until(cx: &mut Context, deadline: Time) -> Step {
    let woken = |cx: &mut Context, saved: Saved, _| match Time::from_nanos(saved.word) {
        _ if check_sleep_interrupt(cx).is_err() => Step::Throw,
        deadline if has_passed(deadline) => Step::CONTINUE,
        deadline => sleep_until(cx, deadline),
    };
    cx.suspend_then(Suspension::until(Cause::Sleep, deadline), woken, until(deadline))
}

fn park(cx: &mut Context, _: Ref, is_absolute: bool, time: i64) -> Step {
    if cx.thread().header.take_permit() || cx.is_interrupted() {
        return Step::CONTINUE;
    }
    let span = match (is_absolute, u64::try_from(time)) {
        (false, Ok(0)) => return cx.suspend(Suspension::until_woken(Cause::Park)),
        (false, Ok(nanos)) => Duration::from_nanos(nanos),
        (true, Ok(millis)) => {
            Duration::from_millis(millis).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
        }
        (_, Err(_)) => Duration::ZERO,
    };
    if span.is_zero() { Step::CONTINUE } else { park_until(cx, deadline_after(span)) }
}

#[inline]
fn park_until(cx: &mut Context, deadline: Time) -> Step {
    let woken = |cx: &mut Context, saved: Saved, _| match Time::from_nanos(saved.word) {
        deadline if cx.thread().header.take_permit() || cx.is_interrupted() || has_passed(deadline) => Step::CONTINUE,
        deadline => park_until(cx, deadline),
    };
    cx.suspend_then(Suspension::until(Cause::Park, deadline), woken, until(deadline))
}

fn unpark(cx: &mut Context, _: Ref, thread: Ref) {
    match thread.non_null().map(object::record_of) {
        Some(Some(record)) => cx.unpark(record),
        Some(None) => virtual_threads::unpark_early(cx, thread),
        None => {}
    }
}

/// The JDK has set the status. As on HotSpot, the thread gets its permit too.
fn interrupt(cx: &mut Context, thread: Ref) {
    unpark(cx, Ref::NULL, thread);
    if let Some(record) = object::record_of(thread) {
        cx.wake(record);
    }
}

#[inline]
fn has_nothing_to_join(_: &mut Context, thread: Ref, millis: i64) -> bool {
    millis >= 0 && object::is_virtual(thread) && object::record_of(thread).is_none()
}

/// A virtual thread is joined without its monitor, as on HotSpot.
fn join(cx: &mut Context, thread: Ref, millis: i64) -> Result<Step> {
    if !object::is_virtual(thread) {
        return Ok(cx.run_original());
    }
    let deadline = deadline_after_millis(cx, millis)?;
    let Some(record) = object::record_of(thread) else { return Ok(Step::CONTINUE) };
    cx.check_interrupt(None)?;
    cx.make_room(Context::WAIT_BYTES)?;
    let mut joiners = record.joiners.lock();
    let mark = |eetop: u64| (eetop != 0).then_some(eetop | JOINED);
    if object::eetop(&thread).fetch_update(Ordering::AcqRel, Ordering::Acquire, mark).is_err() {
        return Ok(Step::CONTINUE);
    }
    joiners.push_back(cx.waiter(), Place::Joining);
    drop(joiners);
    Ok(await_end(cx, Saved { object: thread, word: deadline.as_nanos(), count: record.number() }))
}

fn await_end(cx: &mut Context, saved: Saved) -> Step {
    cx.suspend_then(Suspension::until(Cause::Wait, Time::from_nanos(saved.word)), joiner_woken, saved)
}

fn joiner_woken(cx: &mut Context, saved: Saved, _: Result<Slot>) -> Step {
    let mut joiners = Thread::numbered(saved.count).expect("records are never unmapped").joiners.lock();
    if cx.waiter().place() != Place::Joining {
        return Step::CONTINUE;
    }
    if !cx.is_interrupted() && !has_passed(Time::from_nanos(saved.word)) {
        drop(joiners);
        return await_end(cx, saved);
    }
    joiners.remove(cx.waiter());
    drop(joiners);
    cx.check_interrupt(None).map(|()| Slot::VOID).into()
}
