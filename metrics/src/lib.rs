//! What the scheduler measures, recorded by each carrier on its own and merged on a scrape, and the VM's reports.
//!
//! - `labels`: the [`Cause`] of an unmount and the [`PinReason`] of a pin.
//! - `clock`: the monotonic clock behind every timing and deadline.
//! - `recorder`: one carrier's counters and histograms. Writing takes no lock and no shared cache line.
//! - `sampler`: decides which switches are timed.
//! - `timings`: a histogram of durations, as recorded and as merged.
//! - `pins`: the pins in force, and those that have ended.
//! - `stopwatch`: time that adds up.
//! - `snapshot`: every series at one moment, as plain data. [`jvm`]: those of the VM above the scheduler.
//! - [`pin_report`], [`threads`]: the reports that have stacks. `thread_text`: a summary of threads as text.
//! - [`specializations`]: the types that calls and casts have seen.
//! - `probes`: the functions through which a VM gives all this.

mod clock;
pub mod jvm;
mod labels;
pub mod pin_report;
mod pins;
mod probes;
mod recorder;
mod sampler;
mod snapshot;
pub mod specializations;
mod stopwatch;
mod thread_text;
pub mod threads;
mod timings;

pub use clock::Time;
pub use labels::{Cause, PinReason};
pub use pins::{Pin, Pins};
pub use probes::{DumpSink, Probes};
pub use recorder::{Counter, Recorder, SharedRecorder};
pub use sampler::{Sampler, Stamp};
pub use snapshot::{CarrierCounts, CarrierLoad, CauseSeries, PinSeries, Snapshot, ThreadCounts};
pub use stopwatch::Stopwatch;
pub use timings::{TimingRecorder, Timings};
