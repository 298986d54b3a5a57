//! `synchronized` and identity hashes, which share the upper half of an object's header.
//!
//! ```text
//!  31                    6 5     2 1 0
//! | 0                                 |  neutral
//! | owner                 | depth |0 0|  locked `depth + 1` times by the thread of that number
//! | hash                          |0 1|  hashed
//! | index                         |1 0|  inflated: a monitor record has the owner, the waiters and the hash
//! ```
//!
//! Compiled code inlines one case each way: it swaps zero for `Context::thin_lock` to enter, and back to exit, and
//! counts that in `Context::monitors_held`. If the swap fails it calls [`enter`] or [`exit`].

use std::sync::atomic::{AtomicU32, Ordering};

use weft_heap::{Collection, Ref};

use super::Thread;
use crate::{Context, Exception, Result, Step};

pub const TAG_BITS: u32 = 2;
pub const TAG_MASK: u32 = (1 << TAG_BITS) - 1;
pub const HASHED: u32 = 1;
const DEPTH_ONE: u32 = 1 << TAG_BITS;
const OWNER_SHIFT: u32 = 6;
const DEPTH_MASK: u32 = (1 << OWNER_SHIFT) - DEPTH_ONE;

pub(super) fn thin_lock_of(thread: &Thread) -> u32 {
    thread.number << OWNER_SHIFT
}

/// Enters the monitor of an object that is not null, if that takes no waiting. It does not collect.
#[inline]
pub fn try_enter(cx: &mut Context, object: Ref) -> bool {
    let word = object.lock_word();
    let entered = match word.compare_exchange(0, cx.thin_lock, Ordering::Acquire, Ordering::Relaxed) {
        Ok(_) => true,
        Err(seen) => {
            seen & !DEPTH_MASK == cx.thin_lock
                && seen & DEPTH_MASK != DEPTH_MASK
                && word.compare_exchange(seen, seen + DEPTH_ONE, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        }
    };
    cx.monitors_held += u32::from(entered);
    entered
}

/// The step that enters the monitor of an object that is not null, and then hands nothing to the top frame.
pub fn enter(cx: &mut Context, object: Ref) -> Step {
    if try_enter(cx, object) {
        Step::CONTINUE
    } else {
        crate::fatal(format_args!("inflated monitors are not supported yet"))
    }
}

/// Exits the monitor of an object that is not null, and tells whether the thread held it. It does not collect.
#[inline]
pub fn try_exit(cx: &mut Context, object: Ref) -> bool {
    let word = object.lock_word();
    let seen = word.load(Ordering::Relaxed);
    let left = if seen == cx.thin_lock { 0 } else { seen.wrapping_sub(DEPTH_ONE) };
    let exited = seen & !DEPTH_MASK == cx.thin_lock
        && word.compare_exchange(seen, left, Ordering::Release, Ordering::Relaxed).is_ok();
    cx.monitors_held -= u32::from(exited);
    exited
}

/// As [`try_exit`], but it throws if the thread did not hold the monitor.
#[inline]
pub fn exit(cx: &mut Context, object: Ref) -> Result<()> {
    if try_exit(cx, object) {
        Ok(())
    } else {
        Err(cx.throw(Exception::IllegalMonitorState, "current thread is not owner"))
    }
}

/// `System.identityHashCode` of an object that is not null. It does not collect.
pub fn identity_hash(_: &mut Context, object: Ref) -> i32 {
    static SEED: AtomicU32 = AtomicU32::new(1);
    let word = object.lock_word();
    if word.load(Ordering::Relaxed) == 0 {
        let hash = SEED.fetch_add(1, Ordering::Relaxed).wrapping_mul(0x9e37_79b9);
        let _ = word.compare_exchange(0, hash & !TAG_MASK | HASHED, Ordering::Relaxed, Ordering::Relaxed);
    }
    match word.load(Ordering::Relaxed) {
        seen if seen & TAG_MASK == HASHED => (seen >> TAG_BITS) as i32,
        _ => crate::fatal(format_args!("inflated monitors are not supported yet")),
    }
}

pub(crate) fn sweep(_: Collection, _: &dyn Fn(Ref) -> Option<Ref>) {}
