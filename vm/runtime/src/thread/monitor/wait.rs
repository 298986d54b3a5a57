//! `Object.wait` and `Object.notify`.

use std::sync::atomic::Ordering::Acquire;

use weft_heap::Ref;
use weft_metrics::{Cause, Time};

use super::table::{inflate, record_in};
use super::{enter_or_queue, is_held, throw_not_owner};
use crate::execution::frame::Saved;
use crate::thread::{Place, Suspension};
use crate::{Context, Result, Slot, Step};

/// The step that waits on an object that is not null, until a notification, an interrupt or `deadline`.
pub fn wait(cx: &mut Context, object: Ref, deadline: Time) -> Result<Step> {
    if !is_held(cx, object) {
        return Err(throw_not_owner(cx));
    }
    cx.check_interrupt(None)?;
    cx.make_room(Context::WAIT_BYTES)?;
    let (depth, successor) = inflate(object).begin_wait(cx.waiter());
    cx.monitors_held -= depth + 1;
    if let Some(successor) = successor {
        cx.wake(successor);
    }
    Ok(go_on_waiting(cx, Saved { object, word: deadline.as_nanos(), count: depth }))
}

fn go_on_waiting(cx: &mut Context, saved: Saved) -> Step {
    cx.suspend_then(Suspension::until(Cause::Wait, Time::from_nanos(saved.word)), woken, saved)
}

fn woken(cx: &mut Context, saved: Saved, _: Result<Slot>) -> Step {
    let deadline = Time::from_nanos(saved.word);
    let mut is_notified = cx.waiter().place() != Place::Waiting;
    if !is_notified {
        if !cx.is_interrupted() && (deadline == Time::NEVER || Time::now() < deadline) {
            return go_on_waiting(cx, saved);
        }
        is_notified = !inflate(saved.object).give_up_waiting(cx.waiter());
    }
    let saved = Saved { word: is_notified.into(), ..saved };
    cx.then(reentered, saved).map_or(Step::Throw, |()| enter_or_queue(cx, saved.object, is_notified))
}

fn reentered(cx: &mut Context, Saved { object, word: is_notified, count: depth }: Saved, result: Result<Slot>) -> Step {
    if result.is_err() {
        return Step::Throw;
    }
    inflate(object).set_depth(depth);
    cx.monitors_held += depth;
    // A thread that took a notification returns normally, or the notification would be lost.
    if is_notified == 0 && cx.check_interrupt(None).is_err() { Step::Throw } else { Step::CONTINUE }
}

/// `notify` or `notifyAll` on an object that is not null. It does not collect unless it fails.
pub fn notify(cx: &mut Context, object: Ref, all: bool) -> Result<()> {
    if !is_held(cx, object) {
        return Err(throw_not_owner(cx));
    }
    if let Some(monitor) = record_in(object.lock_word().load(Acquire)) {
        monitor.notify(all);
    }
    Ok(())
}
