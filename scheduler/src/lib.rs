//! Runs many tasks on few OS threads. It knows nothing of Java, or of how a task keeps its stack.
//!
//! # Three nouns
//!
//! - A **task** is what gets scheduled: a [`Task`] handle to a record that embeds a [`Header`].
//! - A **lane** is the right to run one task at a time, with a run queue, timers and sockets. There are
//!   [`Config::carriers`] of them at first.
//! - A **carrier** is an OS thread that runs tasks. It holds a lane, unless it is a spare or has been relieved.
//!
//! # Using it
//!
//! The embedder implements [`Host`], [`Runner`] and [`Remote`], and calls [`Scheduler::start`]. Code that runs on a
//! [`Carrier`] calls its methods, which are the fast ones. Any thread may call those of [`Scheduler`].
//!
//! There is one way to wait. A task checks its condition, returns [`Outcome::Waits`], and checks again when it resumes.
//! Whoever makes the condition true calls `wake` afterwards. A wake-up that comes before the wait makes that wait
//! return at once, so none is lost, and any may be spurious. A task that cannot leave its OS thread waits in the same
//! way through [`Header::block`] or [`Carrier::block_pinned`].
//!
//! | To | the task checks | and waits for | which is ended by |
//! |---|---|---|---|
//! | park | nothing | [`Cause::Park`] | `unpark` alone, which it uses up |
//! | park until a deadline | [`Header::take_permit`] | [`Cause::Park`] | `unpark`, `wake` or the deadline |
//! | use a socket | [`Scheduler::wait_ready`] | [`Cause::Io`] | readiness, [`Scheduler::forget`], `wake` or the deadline |
//! | do anything else | its own condition | any other cause | `wake` or the deadline |
//!
//! # Who runs next
//!
//! A lane runs the task that its last task woke, then the children of a task that waits for them, and otherwise the
//! oldest in its queue. Every few dozen switches, and at least once a watchdog tick, it does its chores: it ends a chain
//! of hand-offs, and takes in timers, sockets and tasks from outside. Preempted tasks wait in a queue of their own, and
//! get every other time slice at worst.
//!
//! # Map
//!
//! - `host`: the traits and settings. `scheduler` and `carrier`: the two faces.
//! - `header`: a task's state machine.
//! - `lane`: scheduling by the holder of a lane. `search`: what it does when it runs dry.
//! - `queues`: the run queues. `brood`: new tasks that run in their parent's turn.
//!   `idle`: which lanes sleep and which search.
//! - `lookahead`: fetching the data of the next tasks early.
//! - `timers`: a lane's timer wheel. `poller`: its `epoll` instance. `sockets`: the readiness of each descriptor.
//! - `standby`: more or fewer lanes than the parallelism. `governor`: finding out when fewer lanes would get more done.
//! - `watchdog`: ends time slices and relieves stuck carriers. `tenure`: how a lane is taken from its holder.
//!   `crew`: the carriers' threads.
//! - `sync`: every primitive that the protocols use, which the unit tests swap for loom's. `models`: those
//!   tests. `os`: system calls.

mod brood;
mod carrier;
mod crew;
mod governor;
mod header;
mod host;
mod idle;
mod lane;
mod lookahead;
#[cfg(test)]
mod models;
mod os;
mod poller;
mod queues;
mod scheduler;
mod search;
mod sockets;
mod standby;
mod sync;
mod tenure;
mod timers;
mod watchdog;

pub use carrier::Carrier;
pub use header::{Header, Waiting};
pub use host::{Config, Fetch, Host, Outcome, Remote, Runner, Task, Wait};
pub use scheduler::Scheduler;
pub use sockets::{Interest, Readiness};
pub use weft_metrics::{Cause, PinReason, Snapshot, Time};
