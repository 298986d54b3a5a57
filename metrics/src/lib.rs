//! What the scheduler measures: recorded by each carrier on its own, and merged on a scrape.
//!
//! - `labels`: the [`Cause`] of an unmount and the [`PinReason`] of a pin.
//! - `clock`: the monotonic clock behind every timing and deadline.
//! - `recorder`: one carrier's counters and histograms. Writing takes no lock and no shared cache line.
//! - `sampler`: decides which switches are timed.
//! - `timings`: a histogram of durations, as recorded and as merged.
//! - `pins`: the pins in force, and those that have ended.
//! - `snapshot`: every series at one moment, as plain data.

mod clock;
mod labels;
mod pins;
mod recorder;
mod sampler;
mod snapshot;
mod timings;

pub use clock::Time;
pub use labels::{Cause, PinReason};
pub use pins::{Pin, Pins};
pub use recorder::{Counter, Recorder, SharedRecorder};
pub use sampler::{Sampler, Stamp};
pub use snapshot::{CarrierCounts, CauseSeries, PinSeries, Snapshot, ThreadCounts};
pub use timings::{TimingRecorder, Timings};
