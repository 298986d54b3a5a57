//! What the scheduler needs from the program that embeds it.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::time::Duration;

use crate::{Carrier, Cause, Header, Time};

/// A handle to something that can be scheduled: a record that embeds a [`Header`].
///
/// The record is never unmapped, but may be zeroed or reused once the task has ended. A wake-up that was meant for the earlier
/// task then reaches the later one as a spurious wake-up.
pub trait Task: Copy {
    fn header(self) -> &'static Header;

    /// # Safety
    ///
    /// `header` came from [`Task::header`] of this type.
    unsafe fn from_header(header: &'static Header) -> Self;
}

/// What a task waits for. Any wait but a park with no deadline may end early, so the task checks its own condition
/// again when it resumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    /// Only a wait for [`Cause::Park`] is ended by an unpark.
    pub cause: Cause,
    /// [`Time::NEVER`] for none. Unlike an `Option`, that lets a wait travel in two registers.
    pub deadline: Time,
}

impl Wait {
    pub const fn untimed(cause: Cause) -> Self {
        Self { cause, deadline: Time::NEVER }
    }

    /// The deadline, if there is one.
    #[inline]
    pub fn timeout(self) -> Option<Time> {
        (self.deadline != Time::NEVER).then_some(self.deadline)
    }
}

/// Why a task stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The scheduler does not touch the task again, so its record may already have been reused.
    Ended,
    /// It runs again after those that are runnable now.
    Yielded,
    /// It overran its time slice, and gives way to tasks that did not.
    Preempted,
    Waits(Wait),
}

/// The parts of a task, in the order in which they are fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetch {
    Record,
    /// What the record points to.
    Data,
}

/// The program that embeds the scheduler.
pub trait Host: Send + Sync + 'static {
    /// The body of a new carrier's OS thread: sets the thread up, calls [`Carrier::serve`], and tidies up after it.
    fn carry(&self, carrier: &Carrier);

    /// Whether the host has stopped all carriers, as a collector does. None then counts as stuck.
    fn is_paused(&self) -> bool {
        false
    }

    /// Called the first time that a lane is left without a carrier, at the limit or because the system refuses a thread.
    fn report_carrier_shortage(&self, reason: &io::Error) {
        let _ = writeln!(io::stderr(), "weft: cannot add a carrier, so blocked ones may delay other threads: {reason}");
    }
}

/// The host's side of one carrier.
pub trait Runner {
    type Task: Task;

    /// Runs `task` until it stops. It must be fit to resume on another carrier by the time this returns.
    fn run(&mut self, task: Self::Task, carrier: &Carrier) -> Outcome;

    /// Lets the host fetch into the cache a part of a task that is runnable and will run here soon.
    fn prefetch(&mut self, _task: Self::Task, _part: Fetch) {}

    /// Calls `sleep`, which may block for any length of time and touches no more of any task than its [`Header`].
    fn blocking(&mut self, sleep: &mut dyn FnMut()) {
        sleep();
    }

    /// The watchdog's view of this carrier. It is dropped before [`Carrier::serve`] returns.
    fn remote(&self) -> Box<dyn Remote>;
}

/// One carrier, as the watchdog's thread sees it. Neither method may block or call the scheduler.
pub trait Remote: Send {
    /// Asks the running task to stop soon with [`Outcome::Preempted`]. The request may be ignored, and may arrive after
    /// that task has gone: [`Carrier::should_preempt`] tells.
    fn preempt(&self);

    /// Whether the running task cannot be preempted now, because it is pinned or in native code.
    fn is_stuck(&self) -> bool;
}

/// The scheduler's settings.
#[derive(Clone, Debug)]
pub struct Config {
    /// How many tasks run at once, until [`Scheduler::set_parallelism`](crate::Scheduler::set_parallelism).
    pub carriers: NonZeroUsize,
    /// The most OS threads that pins and blocking native calls may take. It is never less than `carriers`.
    pub max_carriers: usize,
    /// Whether each carrier is bound to a core.
    pub bind_carriers: bool,
    /// How long a task may run while others wait. `None` turns preemption off.
    pub time_slice: Option<Duration>,
    /// How long a spare carrier stays without work before its OS thread ends.
    pub spare_lifetime: Duration,
    /// The size of each carrier's own stack.
    pub stack_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            carriers: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            max_carriers: 4096,
            bind_carriers: false,
            time_slice: Some(Duration::from_millis(1)),
            spare_lifetime: Duration::from_secs(5),
            stack_bytes: 8 << 20,
        }
    }
}
