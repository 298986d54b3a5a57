//! Java threads.
//!
//! | Module | Job |
//! |---|---|
//! | `record` | weft's record of a thread |
//! | `continuation` | a stack with what the VM knows of it |
//! | `mount` | putting a thread on an OS thread, and waiting |
//! | `safepoint` | stopping the threads that run Java |
//! | `monitor` | `synchronized`, `wait` and identity hashes |
//! | `stress` | `--stress` |

pub mod continuation;
pub mod monitor;
mod mount;
mod record;
pub mod safepoint;
pub(crate) mod stress;

pub use continuation::Continuation;
pub use mount::{Suspension, suspend_in_place};
pub use record::Thread;
