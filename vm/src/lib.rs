//! The VM's face: boot, run, inspect, shut down.
//!
//! - `options`: what the VM is asked to do, as plain data.

mod options;

pub use options::{Assertions, Execution, LaunchMode, Main, Memory, Monitors, Options, Scheduling, Stress};
