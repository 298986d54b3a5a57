//! The VM's face: boot, run, inspect, shut down.
//!


use std::process::ExitCode;

use weft_metrics::Snapshot;
// Only the JDK's native libraries call this crate's exports, and a crate that nothing names is not linked.
use weft_natives as _;

pub use weft_runtime::options::{Assertions, Execution, LaunchMode, Main, Memory, Monitors, Options, Scheduling, Stress};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run {0}: this build has no runtime")]
    NoRuntime(String),
}

/// Boots the VM, runs the program, and gives the status that the process should end with.
pub fn run(options: Options) -> Result<ExitCode, Error> {
    Err(Error::NoRuntime(options.main.name))
}

/// The series at this moment. All are zero until the VM has booted.
pub fn snapshot() -> Snapshot {
    Snapshot::default()
}
