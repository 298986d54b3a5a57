//! Which waits unmount, and waiting in place.

use std::iter::successors;

use weft_metrics::{Cause, PinReason};
use weft_scheduler::{Outcome, Wait};

use super::{Place, Suspension, pin_sites, scheduler};
use crate::options::Monitors;
use crate::{Context, Step, vm};

/// What the scheduler is told if the current virtual thread unmounts now, at the outermost driver. `None` if it has
/// carried out its suspension in place instead.
#[inline(always)]
pub(super) fn try_unmount(cx: &mut Context) -> Option<Outcome> {
    let is_plain = cx.monitors_held == 0
        && cx.continuation.critical_sections.get() == 0
        && cx.continuation.parent().is_none()
        && cx.thread.initializations.get() == 0;
    match cx.suspension {
        Suspension::Yield if is_plain => Some(Outcome::Yielded),
        Suspension::Wait(wait @ Wait { cause: Cause::Park | Cause::Sleep | Cause::Io, .. }) if is_plain => {
            Some(Outcome::Waits(wait))
        }
        _ => weigh_pins(cx),
    }
}

#[inline(never)]
fn weigh_pins(cx: &mut Context) -> Option<Outcome> {
    let (thread, place) = (cx.thread, cx.thread.place());
    let (outcome, awaits_class) = match cx.suspension {
        Suspension::Yield => (Outcome::Yielded, false),
        Suspension::Preempt if !is_preemption_due(cx) => return None,
        Suspension::Preempt if cx.has_native_state => {
            stay(cx, PinReason::Native);
            return None;
        }
        Suspension::Preempt => (Outcome::Preempted, false),
        Suspension::Wait(wait) => (Outcome::Waits(wait), wait.cause == Cause::Wait && thread.awaits_class.get()),
    };
    let uses_monitor = cx.monitors_held != 0 || matches!(place, Place::Entering | Place::Waiting);
    if successors(Some(cx.continuation), |it| it.parent()).any(|it| it.critical_sections.get() != 0) {
        stay(cx, PinReason::CriticalSection);
        return None;
    }
    if uses_monitor && vm().options.scheduling.monitors == Monitors::Pin {
        stay(cx, PinReason::Monitor);
        return None;
    }
    // JDK 21 has no preemption, and so no pin for one to avoid.
    if outcome != Outcome::Preempted
        && let Some(carrier) = cx.carrier()
    {
        let initializes = awaits_class || thread.initializations.get() != 0;
        if initializes || uses_monitor {
            let reason = if initializes { PinReason::ClassInit } else { PinReason::Monitor };
            carrier.count_pin_avoided(reason);
            pin_sites::count_avoided(cx, reason);
        }
    }
    Some(outcome)
}

fn is_preemption_due(cx: &Context) -> bool {
    cx.carrier().is_some_and(|carrier| carrier.should_preempt() || vm().options.stress.preempt)
}

/// Carries out the context's suspension without leaving the OS thread, and gives the next step. For a virtual thread
/// that is a pin, but a guest may leave its host instead.
pub fn suspend_in_place(cx: &mut Context) -> Step {
    if let (Some(guest), Suspension::Wait(wait)) = (cx.guest(), cx.suspension)
        && let Some(step) = (vm().natives.unmount_guest)(cx, guest, wait)
    {
        return step;
    }
    stay(cx, cx.pin_reason);
    Step::CONTINUE
}

#[cold]
fn stay(cx: &mut Context, reason: PinReason) {
    let thread = cx.thread;
    // SAFETY: as in `Context::carrier`. This reference is not tied to the context, which `stopped` borrows.
    let carrier = unsafe { cx.os_thread.carrier.as_ref() };
    match (cx.suspension, carrier) {
        (Suspension::Preempt, None) => {}
        (Suspension::Preempt, Some(carrier)) => cx.gate.set_pinned(carrier.should_preempt()),
        (Suspension::Yield, _) => {
            if carrier.is_some() {
                scheduler().count_pin(reason);
                pin_sites::count_pin(cx, reason);
            }
            cx.stopped(std::thread::yield_now);
        }
        (Suspension::Wait(wait), None) => cx.stopped(|| thread.header.block(wait)),
        (Suspension::Wait(wait), Some(carrier)) => {
            let pin = pin_sites::InForce::begin(cx, reason);
            cx.stopped(|| pin.end(carrier.block_pinned(thread, wait, reason)));
        }
    }
}
