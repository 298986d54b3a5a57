//! What Java code sees of its stacks, and does with them.
//!
//! | Module | Job |
//! |---|---|
//! | `traces` | `Throwable` and `StackTraceElement` |
//! | `walker` | `StackWalker`: which frames it gets, batch by batch |
//! | `frames` | what a walker is told of one frame |
//! | `continuation` | `jdk.internal.vm.Continuation` |
//! | `scoped_values` | bindings that end with the frame that made them |

pub(crate) mod continuation;
mod frames;
mod scoped_values;
pub(crate) mod traces;
mod walker;

pub(crate) const TABLES: &[crate::table::Table] =
    &[traces::TABLE, walker::TABLE, frames::TABLE, continuation::TABLE, scoped_values::TABLE];
