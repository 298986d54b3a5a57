//! Reports on threads, as plain data. Their text is the program's, so whoever prints it escapes it.

use std::sync::Arc;

use crate::Cause;

/// One method in progress.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// As a line of a Java stack trace, without the `at`.
    pub text: Arc<str>,
    /// Whether it is inside a `synchronized` method or block of its own. `Object.wait` may have let the monitor go.
    pub holds_monitor: bool,
}

/// Which thread.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub id: i64,
    pub name: String,
    pub is_virtual: bool,
}

/// `Thread.State`, for a thread that is alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    Runnable,
    Blocked,
    Waiting,
    TimedWaiting,
}

impl State {
    pub const COUNT: usize = 4;

    /// Every state, each at the index of its discriminant.
    pub const ALL: [Self; Self::COUNT] = [Self::Runnable, Self::Blocked, Self::Waiting, Self::TimedWaiting];

    pub fn label(self) -> &'static str {
        match self {
            Self::Runnable => "RUNNABLE",
            Self::Blocked => "BLOCKED",
            Self::Waiting => "WAITING",
            Self::TimedWaiting => "TIMED_WAITING",
        }
    }
}

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Activity {
    pub state: State,
    /// What it waits for.
    pub cause: Option<Cause>,
    pub is_virtual: bool,
    /// Whether it has an OS thread.
    pub is_mounted: bool,
}

impl Activity {
    pub fn is_pinned(self) -> bool {
        self.is_virtual && self.is_mounted && self.cause.is_some()
    }

    pub fn describe(self) -> &'static str {
        match self.cause {
            Some(Cause::Park) => "parked",
            Some(Cause::Sleep) => "asleep",
            Some(Cause::Monitor) => "entering a monitor",
            Some(Cause::Io) => "waiting for a socket",
            Some(_) => "waiting",
            None if self.is_virtual && !self.is_mounted => "waiting for a carrier",
            None => "running",
        }
    }
}

/// How a thread waits for an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaiting {
    /// To enter its monitor.
    Entry,
    /// In `Object.wait`.
    Notification,
    /// In `LockSupport.park`, with the object as the blocker.
    Unpark,
    /// For another thread to initialise the class that the object stands for.
    Initialization,
}

/// The object that a thread waits for.
#[derive(Clone, Debug)]
pub struct Blocker {
    pub awaiting: Awaiting,
    /// As `Objects.toIdentityString` or, for [`Awaiting::Initialization`], the name of the class.
    pub object: String,
    pub owner: Option<Identity>,
}

/// A thread and what it waits for.
#[derive(Clone, Debug)]
pub struct Member {
    pub identity: Identity,
    pub blocker: Option<Blocker>,
}

/// Threads that are doing the same thing with the same stack.
#[derive(Clone, Debug)]
pub struct Group {
    pub activity: Activity,
    /// Newest frame first. `None` if it could not be read.
    pub stack: Option<Vec<Frame>>,
    pub count: u64,
    /// The first few.
    pub members: Vec<Member>,
}

/// Every thread.
#[derive(Clone, Debug, Default)]
pub struct ThreadSummary {
    /// In each, a group is one thread, which waits for the next one. The last waits for the first.
    pub deadlocks: Vec<Vec<Group>>,
    /// Pinned threads come first, then blocked ones, and otherwise the largest group.
    pub groups: Vec<Group>,
    /// The threads that are in no group, because there are too many different stacks.
    pub ungrouped: u64,
    /// Whether threads are left out, because another pause did not end in time.
    pub is_cut_short: bool,
}

/// A monitor that a thread holds.
#[derive(Clone, Debug)]
pub struct HeldMonitor {
    /// The index of the frame that entered it.
    pub depth: usize,
    /// As `Objects.toIdentityString`. `None` if compiled code does not tell which object it is.
    pub object: Option<String>,
}

/// One thread of a full dump.
#[derive(Clone, Debug)]
pub struct DumpedThread {
    pub member: Member,
    pub state: State,
    /// Newest frame first. `None` if it could not be read.
    pub stack: Option<Vec<Frame>>,
    pub monitors: Vec<HeldMonitor>,
}

/// An executor, a structured scope, or the root of them all.
#[derive(Clone, Debug, Default)]
pub struct Container {
    pub name: String,
    pub parent: Option<String>,
    /// The id of the thread that opened it.
    pub owner: Option<i64>,
}

/// A full dump is a stream of these. Each thread belongs to the latest container.
#[derive(Clone, Debug)]
pub enum DumpItem {
    Container(Container),
    Thread(DumpedThread),
    /// Threads are left out from here on, because another pause did not end in time.
    CutShort,
}
