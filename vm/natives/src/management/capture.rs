//! One thread at one moment, for a `ThreadInfo` or for `HotSpotDiagnosticMXBean.dumpThreads`.

use weft_runtime::backtrace::{MAX_DEPTH, Position};
use weft_runtime::class::unloading::Hold;
use weft_runtime::execution::held::Held;
use weft_runtime::metrics::threads::{Awaiting, State};
use weft_runtime::{Context, Local, Ref, Result, arguments, known_class, known_field, known_method, native, object};

use crate::diagnosis::view::View;
use crate::stacks::traces::new_stack_trace;
use crate::table::{Table, table};
use crate::threads::{self, status};

pub(super) const TABLE: Table = table! {
    "jdk/internal/vm/ThreadSnapshot" {
        "create" => native!(new_snapshot),
    }
};

const SNAPSHOT: &str = "jdk/internal/vm/ThreadSnapshot";
const LOCK: &str = "jdk/internal/vm/ThreadSnapshot$ThreadLock";

pub struct Capture {
    pub thread: Local,
    /// As `threadStatus`.
    pub status: i32,
    pub blocker: Option<(Awaiting, Local)>,
    /// The thread that holds the blocker, or null.
    pub owner: Local,
    pub stack: Vec<Position>,
    /// The index of a frame, and an object that it has locked: null if compiled code does not tell which.
    pub monitors: Vec<(usize, Local)>,
    _hold: Hold,
}

impl Capture {
    /// It has at least `depth` frames, or all if that is negative. As on HotSpot, a host seems to wait for its guest.
    pub fn for_thread_info(cx: &mut Context, view: View<'_>, depth: i32) -> Self {
        let capture = Self::take(cx, view, usize::try_from(depth).map_or(usize::MAX, |depth| depth.max(MAX_DEPTH)));
        let Some(guest) = view.guest().map(|guest| cx.local(guest.object)) else { return capture };
        Self { status: status::WAITING as i32, blocker: Some((Awaiting::Unpark, guest)), owner: guest, ..capture }
    }

    fn before_first_run(thread: Local) -> Self {
        let status = status::RUNNABLE as i32;
        Self {
            thread,
            status,
            blocker: None,
            owner: Local::NULL,
            stack: Vec::new(),
            monitors: Vec::new(),
            _hold: Hold::take(),
        }
    }

    fn take(cx: &mut Context, view: View<'_>, depth: usize) -> Self {
        let status = match view.activity().state {
            State::Runnable => status::RUNNABLE,
            State::Blocked => status::BLOCKED,
            State::Waiting => status::WAITING,
            State::TimedWaiting => status::TIMED_WAITING,
        };
        let awaited = view.awaited().filter(|it| it.awaiting != Awaiting::Initialization);
        let stack: Vec<_> = view.stack(depth).into_iter().flatten().collect();
        let hold = |Held { depth, object }| (depth, cx.local(object.unwrap_or(Ref::NULL)));
        Self {
            monitors: view.monitors(&stack).into_iter().map(hold).collect(),
            thread: cx.local(view.object),
            status: status as i32,
            blocker: awaited.map(|it| (it.awaiting, cx.local(it.object))),
            owner: cx.local(awaited.and_then(|it| it.owner).unwrap_or(Ref::NULL)),
            stack: stack.into_iter().map(Position::from).collect(),
            _hold: Hold::take(),
        }
    }
}

/// Null for a thread that has ended.
fn new_snapshot(cx: &mut Context, thread: Local) -> Result<Local> {
    let found = cx.inspect_threads(|cx, pause| match View::of_object(pause, thread.get()) {
        Some(view) => {
            Some((Capture::take(cx, view, MAX_DEPTH), cx.local(view.host().map_or(Ref::NULL, |it| it.object))))
        }
        None => threads::is_new_guest(thread.get()).then(|| (Capture::before_first_run(thread), Local::NULL)),
    });
    let Some((Capture { status, blocker, stack, monitors, .. }, host)) = found else { return Ok(Local::NULL) };
    let trace = new_stack_trace(cx, &stack)?;
    const DESCRIPTOR: &str = "([Ljava/lang/StackTraceElement;)[Ljava/lang/StackTraceElement;";
    let format = known_method!("java/lang/StackTraceElement", "of", DESCRIPTOR).get(cx)?;
    let trace: Local = cx.call(format, arguments![trace])?;

    let lock_class = known_class!(LOCK).load(cx)?;
    let locks = object::new_array_with(cx, lock_class, monitors, |cx, (depth, object)| {
        let lock = cx.new_instance(lock_class)?;
        known_field!(i32, LOCK, "depth").set(lock, depth as i32);
        known_field!(Ref, LOCK, "obj").set(cx, lock, object);
        Ok(lock)
    })?;

    let snapshot = cx.new_instance(known_class!(SNAPSHOT).get())?;
    known_field!(Ref, SNAPSHOT, "name").set(cx, snapshot, known_field!(Ref, "java/lang/Thread", "name").get(thread));
    known_field!(i32, SNAPSHOT, "threadStatus").set(snapshot, status);
    known_field!(Ref, SNAPSHOT, "carrierThread").set(cx, snapshot, host);
    known_field!(Ref, SNAPSHOT, "stackTrace").set(cx, snapshot, trace);
    known_field!(Ref, SNAPSHOT, "locks").set(cx, snapshot, locks);
    if let Some((awaiting, object)) = blocker {
        // The ordinals of `BlockerLockType`.
        let kind = match awaiting {
            Awaiting::Unpark => 0,
            Awaiting::Entry => 1,
            Awaiting::Notification | Awaiting::Initialization => 2,
        };
        known_field!(i32, SNAPSHOT, "blockerTypeOrdinal").set(snapshot, kind);
        known_field!(Ref, SNAPSHOT, "blockerObject").set(cx, snapshot, object);
    }
    Ok(snapshot)
}
