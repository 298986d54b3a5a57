//! Which frames hold which monitors.
//!
//! Entering a monitor records nothing but the owner, so this is worked out when someone asks. The bytecode tells which
//! frames hold one: a `synchronized` block is a range with a catch-all handler that begins by exiting the monitor.

use std::ptr;

use smallvec::SmallVec;
use weft_classfile::{Bci, Instruction, Kind};
use weft_heap::Ref;

use super::frame::HostFrame;
use super::walker::{Activation, FrameKind, for_each_reference_slot};
use crate::backtrace::Position;
use crate::thread::monitor;
use crate::{Method, Thread};

/// The locals in which the `synchronized` blocks around `position` keep their objects, innermost first.
fn blocks_around(Position { method, bci }: Position) -> SmallVec<[u16; 2]> {
    let mut locals = SmallVec::new();
    let Some(bci) = bci else { return locals };
    let handlers = method.code().exception_table().filter(|it| it.catch_type.is_none() && it.covers(bci));
    for local in handlers.filter_map(|it| local_unlocked_by(method, it.handler)) {
        if !locals.contains(&local) {
            locals.push(local);
        }
    }
    locals
}

/// The local whose monitor the handler exits, before it does anything but put the exception aside.
fn local_unlocked_by(method: &Method, mut bci: Bci) -> Option<u16> {
    let mut next = || {
        let (instruction, length) = Instruction::decode(method.code().bytecode(), bci).ok()?;
        bci += length;
        Some(instruction)
    };
    let first = next()?;
    let load = if matches!(first, Instruction::Store(Kind::Reference, _)) { next()? } else { first };
    match (load, next()?) {
        (Instruction::Load(Kind::Reference, local), Instruction::MonitorExit) => Some(local),
        _ => None,
    }
}

impl Position {
    /// How many `synchronized` methods and blocks of its own the frame is in. `is_entering` says that it is the top
    /// frame of a thread that waits to enter a monitor.
    pub fn monitors_held(self, is_entering: bool) -> usize {
        let is_at_the_door = is_entering && self.bci.is_none_or(|bci| bci == 0);
        usize::from(self.method.is_synchronized() && !is_at_the_door) + blocks_around(self).len()
    }
}

/// A monitor that a frame has entered.
#[derive(Clone, Copy)]
pub struct Held {
    /// The index of the frame.
    pub depth: usize,
    /// `None` where compiled code does not tell which object it is. It goes stale at the next safepoint.
    pub object: Option<Ref>,
}

/// The monitors that `thread`, which is stopped, holds in `stack`, newest first.
pub fn monitors_in(thread: &Thread, stack: &[Activation], is_entering: bool) -> Vec<Held> {
    let is_owned = |object: &Ref| !object.is_null() && monitor::owner(*object).is_some_and(|it| ptr::eq(it, thread));
    let mut held: Vec<Held> = Vec::new();
    for (depth, &activation) in stack.iter().enumerate() {
        let Activation { method, frame, .. } = activation;
        let count = Position::from(activation).monitors_held(is_entering && depth == 0);
        match frame.kind {
            _ if count == 0 => {}
            FrameKind::Host(HostFrame::Method(own)) => {
                let mut references = SmallVec::<[usize; 16]>::new();
                for_each_reference_slot(own, |index| references.push(index));
                let locals = blocks_around(activation.into()).into_iter().map(usize::from);
                let objects = locals.filter(|it| references.contains(it)).map(|it| own.slot(it).reference());
                held.extend(objects.chain([own.monitor()]).filter(is_owned).map(|it| Held { depth, object: Some(it) }));
            }
            _ if count == 1 && method.is_synchronized() && method.is_static() => {
                held.extend(Some(method.class.mirror()).filter(is_owned).map(|it| Held { depth, object: Some(it) }));
            }
            _ => held.extend((0..count).map(|_| Held { depth, object: None })),
        }
    }
    // A compiled frame keeps the object among its references, unless it is a constant. Older frames choose first.
    for index in (0..held.len()).rev() {
        let frame = stack[held[index].depth].frame;
        let is_alone = |other: usize| held.get(other).is_none_or(|other| stack[other.depth].frame.fp != frame.fp);
        if held[index].object.is_some() || !is_alone(index + 1) || !is_alone(index.wrapping_sub(1)) {
            continue;
        }
        let mut candidates = SmallVec::<[Ref; 2]>::new();
        frame.for_each_reference(|slot| {
            // SAFETY: the slot lies in a frame of a stopped thread.
            let object = unsafe { *slot };
            if is_owned(&object) && !candidates.contains(&object) && held.iter().all(|it| it.object != Some(object)) {
                candidates.push(object);
            }
        });
        if let [object] = candidates[..] {
            held[index].object = Some(object);
        }
    }
    held
}
