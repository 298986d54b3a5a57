//! What the VM tells an operator. None of it runs Java code or needs a carrier, so it works on a VM that is wedged.
//!
//! | Module | Job |
//! |---|---|
//! | `series` | the numbers of a scrape |
//! | `survey` | visiting any number of threads in short pauses |
//! | `view` | one thread, as a pause finds it |
//! | `deadlocks` | cycles of threads that wait for each other |
//! | `summary` | threads grouped by stack, for `/threads` and SIGQUIT |
//! | `buffers` | the counts of direct and mapped buffers |
//! | `dump` | every thread, container by container |

mod buffers;
pub(crate) mod deadlocks;
mod dump;
mod series;
mod summary;
mod survey;
pub(crate) mod view;

pub use self::deadlocks::watch_for_deadlocks;
pub use self::dump::dump;
pub use self::series::snapshot;
pub use self::summary::summary;
