//! Java threads.
//!
//! | Module | Job |
//! |---|---|
//! | `record` | weft's record of a thread |
//! | `continuation` | a stack with what the VM knows of it |
//! | `mount` | putting a thread on an OS thread, and waking one |
//! | `carrier` | running virtual threads for the scheduler |
//! | `pin` | which waits unmount, and waiting in place |
//! | `pin_sites` | the stacks at which threads pin |
//! | `patterns` | what the stacks of waiting threads are folded on |
//! | `safepoint` | stopping the threads that run Java |
//! | `handshake` | how a pause and a thread that starts to run see each other |
//! | `inspection` | pauses in which threads are looked at, and the record of all pauses |
//! | `monitor` | `synchronized`, `wait` and identity hashes |
//! | `queue` | the threads that wait for a monitor or for a thread's end |
//! | `slab` | numbered records that are reused, and whose memory is given back after a peak |
//! | `sync` | the primitives that the unit tests swap for loom's |
//! | `stress` | `--stress` |

mod carrier;
pub mod continuation;
mod handshake;
pub mod inspection;
pub mod monitor;
mod mount;
pub(crate) mod patterns;
mod pin;
pub mod pin_sites;
mod queue;
mod record;
pub mod safepoint;
mod slab;
pub(crate) mod stress;
mod sync;

pub use carrier::scheduler;
pub(crate) use carrier::start_scheduler;
pub use continuation::Continuation;
pub(crate) use mount::OsThread;
pub use mount::Suspension;
pub use pin::suspend_in_place;
pub use queue::{Place, Queue};
pub use record::Thread;
