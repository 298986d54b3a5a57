//! What a VM offers to those who watch it.

use std::io;

use crate::pin_report::PinReport;
use crate::threads::{DumpItem, ThreadSummary};
use crate::{Snapshot, specializations};

/// Takes the items of a full dump, and ends it by failing. The VM runs while this is called.
pub type DumpSink<'a> = &'a mut dyn FnMut(DumpItem) -> io::Result<()>;

/// Any OS thread that runs no Java may call these. All of them return while every carrier is stuck.
#[derive(Clone, Copy)]
pub struct Probes {
    /// It stops no thread and waits for none.
    pub snapshot: fn() -> Snapshot,
    /// Nor does this.
    pub pins: fn() -> PinReport,
    /// Nor this, which takes time in line with the bytecode that has run.
    pub specializations: fn() -> specializations::Report,
    /// It takes short pauses, as many as the number of threads needs.
    pub threads: fn() -> ThreadSummary,
    /// So does this.
    pub dump: fn(DumpSink<'_>) -> io::Result<()>,
}
