//! One thread, as a pause finds it.

use rustc_hash::FxHashMap;
use weft_runtime::backtrace::{MAX_DEPTH, Position};
use weft_runtime::execution::frame::HostFrame;
use weft_runtime::execution::held::{self, Held};
use weft_runtime::execution::walker::{Activation, Activations, FrameKind};
use weft_runtime::metrics::Cause;
use weft_runtime::metrics::threads::{Activity, Awaiting, Blocker, Frame, Member, State};
use weft_runtime::thread::inspection::{Pause, identity_of};
use weft_runtime::thread::{Place, monitor};
use weft_runtime::{Class, Ref, Thread, class_of, known_class, known_field};

use crate::threads;

const THREAD: &str = "java/lang/Thread";
const OWNABLE: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";

/// It needs no pause, but without one it may be out of date at once.
pub fn activity_of(record: &Thread, is_virtual: bool) -> Activity {
    let waiting = record.header.waiting();
    // A notification moves a thread to the entrants without waking it.
    let cause = waiting.map(|it| if record.place() == Place::Entering { Cause::Monitor } else { it.cause });
    let state = match waiting {
        None => State::Runnable,
        Some(_) if cause == Some(Cause::Monitor) => State::Blocked,
        Some(waiting) if waiting.timed => State::TimedWaiting,
        Some(_) => State::Waiting,
    };
    Activity { state, cause, is_virtual, is_mounted: record.mounted_on().is_some() }
}

/// As `Objects.toIdentityString`.
pub fn identity_string(object: Ref) -> String {
    format!("{}@{:x}", class_of(object), monitor::identity_hash_in_pause(object))
}

/// The object that a thread waits for, and the `Thread` that holds it.
#[derive(Clone, Copy)]
pub struct Awaited {
    pub awaiting: Awaiting,
    pub object: Ref,
    pub owner: Option<Ref>,
}

/// A living thread. Its references go stale when the pause ends.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub pause: &'a Pause,
    pub record: &'static Thread,
    pub object: Ref,
}

impl<'a> View<'a> {
    /// `None` if the record is free, or its thread is not alive.
    pub fn of(pause: &'a Pause, record: &'static Thread) -> Option<Self> {
        Self::of_object(pause, record.object().non_null()?)
    }

    /// A thread with a custom scheduler has no view, since its record holds neither its stack nor its state.
    pub fn of_object(pause: &'a Pause, object: Ref) -> Option<Self> {
        let record = threads::record_of(object)?;
        (!known_class!("java/lang/VirtualThread").is_instance(object)).then_some(Self { pause, record, object })
    }

    pub fn activity(self) -> Activity {
        activity_of(self.record, threads::is_virtual(self.object))
    }

    /// The frames that a stack trace shows. `None` if the stack may be changing.
    pub fn stack(self) -> Option<impl Iterator<Item = Activation>> {
        let activations = Activations::of(self.pause.innermost(self.record)?);
        Some(activations.filter(|it| !it.method.is_hidden()).take(MAX_DEPTH))
    }

    /// The monitors that it holds in `stack`, which is its own.
    pub fn monitors(self, stack: &[Activation]) -> Vec<Held> {
        held::monitors_in(self.record, stack, self.record.place() == Place::Entering)
    }

    pub fn awaited(self) -> Option<Awaited> {
        let cause = self.record.header.waiting()?.cause;
        let owning = |awaiting, object, owner: Option<&Thread>| {
            Some(Awaited { awaiting, object, owner: owner.and_then(|owner| owner.object().non_null()) })
        };
        match self.record.place() {
            Place::Entering => self.saved_object().and_then(|it| owning(Awaiting::Entry, it, monitor::owner(it))),
            Place::Waiting => self.saved_object().and_then(|it| owning(Awaiting::Notification, it, monitor::owner(it))),
            _ if cause == Cause::Park => {
                let object = known_field!(Ref, THREAD, "parkBlocker").get(self.object).non_null()?;
                let is_ownable = known_class!(OWNABLE).is_instance(object);
                let owner = is_ownable.then(|| known_field!(Ref, OWNABLE, "exclusiveOwnerThread").get(object));
                Some(Awaited { awaiting: Awaiting::Unpark, object, owner: owner.and_then(Ref::non_null) })
            }
            Place::Nowhere if cause == Cause::Wait => {
                let mirror = self.saved_object().filter(|&it| known_class!("java/lang/Class").is_instance(it))?;
                owning(Awaiting::Initialization, mirror, Some(Class::from_mirror(mirror).initializing_thread()?))
            }
            _ => None,
        }
    }

    /// What the routine that waits keeps in its frame.
    fn saved_object(self) -> Option<Ref> {
        match self.pause.innermost(self.record)?.frames().next()?.kind {
            // SAFETY: the frame is on a stack that the pause keeps still.
            FrameKind::Host(HostFrame::Resume(frame)) => unsafe { (*frame).object }.non_null(),
            _ => None,
        }
    }

    pub fn member(self) -> Member {
        let describe = |Awaited { awaiting, object, owner }| {
            let object = match awaiting {
                Awaiting::Initialization => Class::from_mirror(object).to_string(),
                _ => identity_string(object),
            };
            Blocker { awaiting, object, owner: owner.map(identity_of) }
        };
        Member { identity: identity_of(self.object), blocker: self.awaited().map(describe) }
    }
}

/// Puts stacks into words after a pause, and each position only once.
#[derive(Default)]
pub struct Narrator(FxHashMap<(Position, bool), Frame>);

impl Narrator {
    pub fn describe(&mut self, stack: &[Position], state: State) -> Vec<Frame> {
        let describe = |(depth, &position): (usize, &Position)| {
            let is_entering = depth == 0 && state == State::Blocked;
            self.0.entry((position, is_entering)).or_insert_with(|| position.describe(is_entering)).clone()
        };
        stack.iter().enumerate().map(describe).collect()
    }
}
