//! Runs and profiles bytecode.
//!
//! The interpreter is one Rust loop over frames that lie on the movable stack. It does not recurse for a Java call. It
//! runs a method's [cells](weft_runtime::execution::sites) rather than its bytecode: the first execution of an
//! instruction resolves it and writes a specialized form, which later ones use with no check. Whatever may collect,
//! block or leave the interpreter is a step for the driver.
//!
//! | Module | Job |
//! |---|---|
//! | `op` | the specialized instructions, and how a cell holds one |
//! | `specialize` | bytecode to specialized instructions |
//! | `registers` | the running frame, as the loop keeps it in registers |
//! | `run` | the loop |
//! | `slow` | what the loop does out of line |

mod op;
mod registers;
mod run;
mod slow;
mod specialize;

pub use run::interpret;
