//! A `java.lang.Thread` and its record. While the thread is alive, `eetop` holds the record's number.

use std::cell::Cell;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering};

use weft_runtime::memory::known::{KnownClass, KnownField};
use weft_runtime::thread::monitor;
use weft_runtime::{Context, Ref, Slot, Thread, ToRef, class_of, known_field, leaf};

use crate::table::{Table, table};

pub const THREAD: &str = "java/lang/Thread";
pub const FIELD_HOLDER: &str = "java/lang/Thread$FieldHolder";
pub const BOUND_THREAD: &str = "java/lang/ThreadBuilders$BoundVirtualThread";

pub static BOUND_CLASS: KnownClass = KnownClass::new(BOUND_THREAD);
pub static HOLDER: KnownField<Ref> = KnownField::new(THREAD, "holder");
pub static NAME: KnownField<Ref> = KnownField::new(THREAD, "name");
pub static ID: KnownField<i64> = KnownField::new(THREAD, "tid");
/// A virtual thread's. It is cleared when the thread ends.
pub static TASK: KnownField<Ref> = KnownField::new(BOUND_THREAD, "task");
pub static CONTAINER: KnownField<Ref> = KnownField::new(THREAD, "container");

/// The values of `threadStatus`, which are JVMTI's.
pub mod status {
    pub const NEW: u32 = 0;
    pub const TERMINATED: u32 = 0x2;
    pub const RUNNABLE: u32 = 0x5;
    pub const WAITING: u32 = 0x91;
    pub const TIMED_WAITING: u32 = 0xa1;
    pub const BLOCKED: u32 = 0x401;
}

/// The bit of `eetop` that says that the record's queue of joiners has been used.
pub const JOINED: u64 = 1 << 32;

/// HotSpot gives the main thread 3, and counts on from there.
static NEXT_ID: AtomicI64 = AtomicI64::new(4);

pub const TABLE: Table = table! {
    "java/lang/Thread" {
        "registerNatives" => leaf!(|_: &mut Context| ()),
        "currentThread" => leaf!(|cx: &mut Context| cx.thread_object()),
        // Carriers are invisible: what the JDK keeps for each one would not survive preemption.
        "currentCarrierThread" => leaf!(|cx: &mut Context| cx.thread().object()),
        "scopedValueCache" => leaf!(|cx: &mut Context| cx.scoped_value_cache()),
        "setScopedValueCache" => leaf!(|cx: &mut Context, cache: Ref| cx.set_scoped_value_cache(cache)),
        "getNextThreadIdOffset" => leaf!(|_: &mut Context| NEXT_ID.as_ptr().expose_provenance() as i64),
    }
    // The JDK keeps the probe on the carrier, so that cores spread over the cells and new threads do not all collide.
    "java/util/concurrent/ThreadLocalRandom" {
        "getProbe" => leaf!(|cx: &mut Context| *cx.probe() as i32),
        "advanceProbe" => leaf!(advance_probe),
    }
};

fn advance_probe(cx: &mut Context, probe: i32) -> i32 {
    *cx.probe() = monitor::next_random((probe as u32).max(1));
    *cx.probe() as i32
}

/// An OS thread that has made many threads takes ids in blocks, so that cores do not fight over the counter.
#[inline]
pub fn next_id() -> i64 {
    const BLOCK: i64 = 256;
    thread_local! {
        /// The next id in hand, the end of those, and how many times the OS thread has taken some.
        static IDS: [Cell<i64>; 3] = const { [const { Cell::new(0) }; 3] };
    }
    IDS.with(|[next, end, visits]| {
        if next == end {
            let count = if visits.replace(visits.get() + 1) < 16 * BLOCK { 1 } else { BLOCK };
            next.set(NEXT_ID.fetch_add(count, Ordering::Relaxed));
            end.set(next.get() + count);
        }
        next.replace(next.get() + 1)
    })
}

/// For [`frameless!`](weft_runtime::frameless).
#[inline]
pub fn on_carrier(cx: &Context, _: Slot) -> bool {
    cx.carrier().is_some()
}

/// Likewise.
#[inline]
pub fn of_virtual(_: &Context, receiver: Slot) -> bool {
    is_virtual(receiver.reference())
}

/// The borrow is a reminder that the result goes stale as the reference does.
#[inline]
pub fn eetop(thread: &Ref) -> &AtomicU64 {
    // SAFETY: the field is an aligned `long`.
    unsafe { AtomicU64::from_ptr(known_field!(i64, THREAD, "eetop").address(*thread).cast()) }
}

/// Of a platform thread. While it is alive this stays [`status::RUNNABLE`].
#[inline]
pub fn stored_status(thread: &Ref) -> &AtomicU32 {
    // SAFETY: the field is an aligned `int`.
    unsafe { AtomicU32::from_ptr(known_field!(i32, FIELD_HOLDER, "threadStatus").address(HOLDER.get(*thread)).cast()) }
}

/// The record of a thread that is alive. It may end, and the record pass to another, at any moment.
#[inline]
pub fn record_of(thread: impl ToRef) -> Option<&'static Thread> {
    // `SeqCst`, or it could pass the volatile store that the thread is to be woken for.
    Thread::numbered(eetop(&thread.to_ref()).load(Ordering::SeqCst) as u32)
}

#[inline]
pub fn set_record(thread: impl ToRef, record: &Thread) {
    eetop(&thread.to_ref()).store(record.number().into(), Ordering::Release);
}

/// Parts the thread from its record, so that it is no longer alive. Returns whether it has been joined.
#[inline]
pub fn clear_record(thread: Ref) -> bool {
    eetop(&thread).swap(0, Ordering::AcqRel) & JOINED != 0
}

/// [`status::NEW`], [`status::RUNNABLE`] for any thread that is alive, or [`status::TERMINATED`].
pub fn stage_of(thread: Ref) -> u32 {
    if !is_virtual(thread) {
        return stored_status(&thread).load(Ordering::Acquire);
    }
    match record_of(thread) {
        Some(_) => status::RUNNABLE,
        None if TASK.get(thread).is_null() => status::TERMINATED,
        None => status::NEW,
    }
}

/// Whether the thread is one of those that weft's scheduler runs.
#[inline]
pub fn is_virtual(thread: impl ToRef) -> bool {
    BOUND_CLASS.loaded().is_some_and(|class| class_of(thread) == class)
}
