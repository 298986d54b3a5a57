//! One thread, as a pause finds it.

use std::iter::successors;

use rustc_hash::FxHashMap;
use weft_runtime::backtrace::Position;
use weft_runtime::execution::frame::HostFrame;
use weft_runtime::execution::held::{self, Held};
use weft_runtime::execution::walker::{Activation, Activations, FrameKind};
use weft_runtime::metrics::Cause;
use weft_runtime::metrics::threads::{Activity, Awaiting, Blocker, Frame, Member, State};
use weft_runtime::scheduler::Waiting;
use weft_runtime::thread::inspection::{Pause, identity_of};
use weft_runtime::thread::{Place, monitor};
use weft_runtime::{Class, Continuation, Ref, Thread, class_of, known_class, known_field};

use crate::threads;

const THREAD: &str = "java/lang/Thread";
const OWNABLE: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";

fn activity_in(waiting: Option<Waiting>, record: &Thread, is_virtual: bool, is_mounted: bool) -> Activity {
    // A notification moves a thread to the entrants without waking it.
    let cause = waiting.map(|it| if record.place() == Place::Entering { Cause::Monitor } else { it.cause });
    let state = match waiting {
        None => State::Runnable,
        Some(_) if cause == Some(Cause::Monitor) => State::Blocked,
        Some(waiting) if waiting.timed => State::TimedWaiting,
        Some(_) => State::Waiting,
    };
    Activity { state, cause, is_virtual, is_mounted }
}

/// It needs no pause, but may be out of date at once. To it a guest always waits, and a host waits when its guest does.
pub fn rough_activity(record: &Thread) -> Activity {
    activity_in(record.header.waiting(), record, false, false)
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
    /// Whether it has a custom scheduler.
    is_guest: bool,
}

impl<'a> View<'a> {
    /// `None` if the record is free, or its thread is not alive.
    pub fn of(pause: &'a Pause, record: &'static Thread) -> Option<Self> {
        Self::of_object(pause, record.object().non_null()?)
    }

    pub fn of_object(pause: &'a Pause, object: Ref) -> Option<Self> {
        let record = threads::record_of(object)?;
        Some(Self { pause, record, object, is_guest: threads::is_guest(object) })
    }

    pub fn is_virtual(self) -> bool {
        self.is_guest || threads::is_virtual(self.object)
    }

    /// The continuation of the guest that this platform thread is running.
    fn guest_continuation(self) -> Option<&'static Continuation> {
        successors(self.pause.innermost(self.record), |it| it.parent()).find(|it| it.is_guest.get())
    }

    /// The thread with a custom scheduler that this one is running.
    pub fn guest(self) -> Option<Self> {
        Self::of(self.pause, self.pause.guest_of(self.record)?)
    }

    /// The platform thread that is running this one, if that has a custom scheduler.
    pub fn host(self) -> Option<Self> {
        Self::of_object(self.pause, self.is_guest.then(|| threads::host_of(self.object))??)
    }

    /// A guest's record holds neither its state nor its stack. A host's may hold its guest's.
    fn waiting(self) -> Option<Waiting> {
        match self.host() {
            Some(host) => host.record.header.waiting(),
            None if self.is_guest => threads::wait_of(self.object, self.record),
            None => self.record.header.waiting().filter(|_| self.guest().is_none()),
        }
    }

    /// Where its own frames begin. `None` if they may be changing.
    fn innermost(self) -> Option<&'static Continuation> {
        match self.host() {
            Some(host) if host.guest_continuation().is_some() => self.pause.innermost(host.record),
            _ if self.is_guest => threads::resting_place(self.object).filter(|_| !self.pause.has_stragglers()),
            _ => self.guest_continuation().map_or_else(|| self.pause.innermost(self.record), Continuation::parent),
        }
    }

    pub fn activity(self) -> Activity {
        let is_mounted = if self.is_guest { self.host().is_some() } else { self.record.mounted_on().is_some() };
        activity_in(self.waiting(), self.record, self.is_virtual(), is_mounted)
    }

    /// The newest `depth` of the frames that a stack trace shows. `None` if the stack may be changing.
    pub fn stack(self, depth: usize) -> Option<impl Iterator<Item = Activation>> {
        Some(Activations::of(self.innermost()?).filter(|it| !it.method.is_hidden()).take(depth))
    }

    /// The monitors that it holds in `stack`, which is its own.
    pub fn monitors(self, stack: &[Activation]) -> Vec<Held> {
        held::monitors_in(self.record, stack, self.record.place() == Place::Entering)
    }

    pub fn awaited(self) -> Option<Awaited> {
        let cause = self.waiting()?.cause;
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
        // A guest that leaves its host in such a routine pushes one frame more.
        let above = usize::from(self.is_guest && self.host().is_none());
        match self.innermost()?.frames().nth(above)?.kind {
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
