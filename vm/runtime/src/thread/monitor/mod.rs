//! `synchronized` and identity hashes, which share the upper half of an object's header.
//!
//! ```text
//!  31                    6 5     2 1 0
//! | 0                                 |  neutral
//! | owner                 | depth |0 0|  locked `depth + 1` times by the thread of that number
//! | hash                          |0 1|  hashed
//! | number                        |1 0|  inflated: a monitor record has the owner, the waiters and the hash
//! ```
//!
//! Compiled code swaps zero for `Context::thin_lock` to enter, and back to exit, and counts that in
//! `Context::monitors_held`. Failing that, it changes the depth of its own thin lock, or tries the same swap in the
//! record. Only then does it call [`enter`] or [`exit`].
//!
//! Every change of the word is such a swap, so any thread may inflate it at any time: one that must wait, or that needs
//! a lock and a hash at once. Only a collection deflates it, so a record is looked up anew after each safepoint.

mod inflated;
#[cfg(test)]
mod models;
mod table;
mod wait;
mod word;

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use weft_heap::Ref;
use weft_metrics::Cause;

pub(crate) use self::table::sweep;
pub use self::table::{RecordLayout, record_layout};
use self::table::{inflate, record_in};
pub use self::wait::{notify, wait};
use self::word::LockWord;
use super::{Place, Suspension, Thread};
use crate::execution::frame::Saved;
use crate::{Context, Exception, Result, Slot, Step, Thrown};

pub const TAG_BITS: u32 = 2;
pub const TAG_MASK: u32 = (1 << TAG_BITS) - 1;
pub const HASHED: u32 = 1;
pub const INFLATED: u32 = 2;
pub const DEPTH_ONE: u32 = 1 << TAG_BITS;
const OWNER_SHIFT: u32 = 6;
pub const DEPTH_MASK: u32 = (1 << OWNER_SHIFT) - DEPTH_ONE;
pub(super) const MAX_OWNER: u32 = u32::MAX >> OWNER_SHIFT;

/// How many times a thread looks again before it queues, pausing twice as long each time: some microseconds in all.
const SPINS: u32 = 7;

#[inline(always)]
pub(super) fn thin_lock_of(thread: &Thread) -> u32 {
    thread.number() << OWNER_SHIFT
}

/// The owner's thin lock, or 0.
fn owner_of(object: Ref) -> u32 {
    let word = object.lock_word().load(Acquire);
    match record_in(word) {
        Some(monitor) => monitor.owner(),
        None if word & TAG_MASK == HASHED => 0,
        None => word & !DEPTH_MASK,
    }
}

/// `Thread.holdsLock` of an object that is not null.
pub fn is_held(cx: &Context, object: Ref) -> bool {
    owner_of(object) == cx.thin_lock
}

/// The thread that holds the monitor of an object that is not null. Outside a pause it may be out of date at once.
pub fn owner(object: Ref) -> Option<&'static Thread> {
    Thread::numbered(owner_of(object) >> OWNER_SHIFT)
}

/// Enters the monitor of an object that is not null, if that takes no waiting. It does not collect.
#[inline]
pub fn try_enter(cx: &mut Context, object: Ref) -> bool {
    let entered = object.try_enter(cx.thin_lock);
    cx.monitors_held += u32::from(entered);
    entered
}

/// The step that enters the monitor of an object that is not null, and then hands nothing to the top frame.
#[inline]
pub fn enter(cx: &mut Context, object: Ref) -> Step {
    if try_enter(cx, object) { Step::CONTINUE } else { contend(cx, object) }
}

#[cold]
fn contend(cx: &mut Context, object: Ref) -> Step {
    for round in 0..SPINS {
        let is_running = |owner: &Thread| owner.mounted_on().is_some() && owner.header.waiting().is_none();
        if !owner(object).is_none_or(is_running) {
            break;
        }
        (0..1 << round).for_each(|_| std::hint::spin_loop());
        if try_enter(cx, object) {
            return Step::CONTINUE;
        }
    }
    cx.make_room(Context::WAIT_BYTES).map_or(Step::Throw, |()| enter_or_queue(cx, object, false))
}

fn enter_or_queue(cx: &mut Context, object: Ref, has_queued: bool) -> Step {
    if inflate(object).enter_or_queue(cx.waiter(), has_queued) {
        cx.monitors_held += 1;
        return Step::CONTINUE;
    }
    let again = |cx: &mut Context, saved: Saved, _: Result<Slot>| enter_or_queue(cx, saved.object, true);
    debug_assert!(matches!(cx.waiter().place(), Place::Entering | Place::Nowhere));
    cx.suspend_then(Suspension::until_woken(Cause::Monitor), again, Saved { object, ..Saved::NOTHING })
}

/// Exits the monitor of an object that is not null, and tells whether the thread held it. It does not collect.
#[inline]
pub fn try_exit(cx: &mut Context, object: Ref) -> bool {
    let Ok(successor) = object.exit(cx.thin_lock) else { return false };
    cx.monitors_held -= 1;
    if let Some(successor) = successor {
        cx.wake(successor);
    }
    true
}

/// As [`try_exit`], but it throws if the thread did not hold the monitor.
#[inline]
pub fn exit(cx: &mut Context, object: Ref) -> Result<()> {
    if try_exit(cx, object) { Ok(()) } else { Err(throw_not_owner(cx)) }
}

#[cold]
fn throw_not_owner(cx: &mut Context) -> Thrown {
    cx.throw(Exception::IllegalMonitorState, "current thread is not owner")
}

/// `System.identityHashCode` of an object that is not null. It does not collect.
#[inline]
pub fn identity_hash(cx: &mut Context, object: Ref) -> i32 {
    let seen = object.lock_word().load(Acquire);
    let hashed = if seen & TAG_MASK == HASHED { seen } else { find_hash(&mut cx.os_thread.hash_state, object, seen) };
    (hashed >> TAG_BITS) as i32
}

/// As [`identity_hash`], for an OS thread that holds a pause and has no context.
pub fn identity_hash_in_pause(object: Ref) -> i32 {
    static STATE: parking_lot::Mutex<u32> = parking_lot::Mutex::new(0x2545_f491);
    let seen = object.lock_word().load(Acquire);
    let hashed = if seen & TAG_MASK == HASHED { seen } else { find_hash(&mut STATE.lock(), object, seen) };
    (hashed >> TAG_BITS) as i32
}

/// Chooses the identity hash of an object that no other code has seen. The hash is the low 30 bits of `hash`.
#[inline]
pub fn preset_hash(object: Ref, hash: u32) {
    object.lock_word().store(hash << TAG_BITS | HASHED, Relaxed);
}

/// Marsaglia's xorshift, which never gives zero unless it is given zero.
#[inline]
pub fn next_random(mut state: u32) -> u32 {
    state ^= state << 13;
    state ^= state >> 17;
    state ^ state << 5
}

/// The word of the object as hashed and not locked.
fn find_hash(state: &mut u32, object: Ref, seen: u32) -> u32 {
    *state = next_random(*state);
    object.hash_or(seen, *state & !TAG_MASK | HASHED)
}
