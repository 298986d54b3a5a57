//! Classes, linking, threads, monitors, frames and the stack walker: all that both tiers share.
//!
//! | Module | Job |
//! |---|---|
//! | [`class`] | loaded classes, their members, loaders and modules |
//! | [`resolve`] | what constant-pool entries mean |
//! | [`memory`] | objects, strings and handles |
//! | [`execution`] | frames, the walker, the driver, and native methods |
//! | [`thread`] | threads, continuations, safepoints and monitors |
//! | [`backtrace`] | a throwable's record of its stack |
//! | [`options`] | what the VM is asked to do |
//! | `context` | the state of one OS thread |
//! | `exception` | throwing |
//! | `machine` | the [`Vm`], and its table of the crates above |
//! | `value` | slots and values |
//!
//! # Three rules for code that uses it
//!
//! 1. A [`Ref`] goes stale at a *safepoint*: any call that takes `&mut Context`, unless it says that it does not
//!    collect. Hold a [`Local`] across one. A call into Java may move the stack too, so frames are looked up anew.
//! 2. No Rust lock is held across a safepoint. A thread that waits for the lock would hold up the pause.
//! 3. A routine that must wait, or that wants Java code run, returns a [`Step`], after [`Context::then`] if it has more
//!    to do. [`Context::call`] is simpler, and pins.

pub mod backtrace;
pub mod class;
mod context;
mod exception;
pub mod execution;
mod machine;
pub mod memory;
pub mod options;
pub mod resolve;
pub mod thread;
mod value;

pub use weft_classfile::{self as classfile, Kind, Symbol, symbol};
pub use weft_heap::{self as heap, Ref};
pub use {weft_continuations as continuations, weft_metrics as metrics, weft_scheduler as scheduler};

pub use crate::class::loader::Loader;
pub use crate::class::module::Module;
pub use crate::class::{Body, Class, Dispatch, Field, Method, class_of};
pub use crate::context::Context;
pub use crate::exception::{Exception, Result, Thrown};
pub use crate::execution::Step;
pub use crate::machine::{Compiler, Directive, Natives, Standing, StartError, Vm, fatal, vm};
pub use crate::memory::handle::{Global, Local, ToRef, Weak};
pub use crate::memory::{object, string};
pub use crate::thread::{Continuation, Thread};
pub use crate::value::{Primitive, Slot, Value};
