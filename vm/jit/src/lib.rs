//! Bytecode to an optimised graph to Cranelift.
//!
//! | Module | Job |
//! |---|---|
//! | `tiering`, `queue` | when to compile, on which thread, and when to throw code away |
//! | `history`, `report` | what has become of each instruction, and the specialization report |
//! | `pipeline` | one compilation, through the next five |
//! | `graph` | the intermediate form |
//! | `emit` | adds to a graph, and folds, numbers and forwards as it does |
//! | `build` | bytecode to a graph, with inlining and intrinsics |
//! | `optimize` | scalar replacement, lock removal and loop-invariant motion |
//! | `backend` | a graph to machine code with movable frames |
//! | `world` | what the compiler may know of the running program |
//! | `memory`, `reclaim` | executable memory, and freeing code |
//! | `arch` | what differs between processors, one file an architecture |
//! | `routines`, `deoptimize` | what compiled code calls when it cannot go on |
//!
//! Compiled code guesses, and guards each guess. When a guard fails the frame rebuilds itself as interpreted frames.
//! Nothing is assumed without a guard, so no frame is ever changed from outside.
//!
//! # Looking inside
//!
//! | Environment variable | Effect |
//! |---|---|
//! | `WEFT_JIT_LOG` | a line on stderr for each method that is compiled, refused or retired, or first fails |
//! | `WEFT_JIT_PRINT=TEXT` | the graph and the assembly of each method whose `package.Class.name` has this text |
//! | `WEFT_JIT_LIMIT=N` | only the first `N` compilations happen: bisect on it to find a wrong one |

#[cfg_attr(target_arch = "aarch64", path = "arch/aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "arch/x86_64.rs")]
mod arch;
mod backend;
mod build;
mod deoptimize;
mod emit;
mod graph;
mod history;
mod memory;
mod optimize;
mod pipeline;
mod queue;
mod reclaim;
mod report;
mod routines;
mod tiering;
mod world;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::{env, fmt, io};

use parking_lot::Mutex;
use weft_runtime::Compiler;
use weft_runtime::options::{Execution, Options};

use crate::queue::Queue;
pub use crate::report::specializations;
use crate::tiering::Jit;
pub use crate::tiering::statistics;
use crate::world::MethodId;

/// The one compiler of the process.
pub fn compiler(options: &Options) -> io::Result<&'static dyn Compiler> {
    memory::reserve()?;
    let jit = match options.execution {
        Execution::Compiled => Jit::Eager(Mutex::default()),
        _ => Jit::Background(Queue::new()),
    };
    Ok(Box::leak(Box::new(jit.install())))
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    /// The methods and loops that have compiled code in use.
    pub compiled_methods: usize,
    /// How often a compiled frame has given way to the interpreter.
    pub deoptimizations: u64,
}

/// Why a method stays interpreted.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("it is too large")]
    TooLarge,
    #[error("it has a loop with two entries, or a subroutine that does not nest")]
    Unstructured,
    #[error("the code region is full")]
    Full,
    #[error("it is beyond WEFT_JIT_LIMIT")]
    Excluded,
    #[error("Cranelift failed: {0}")]
    Backend(String),
}

impl Refusal {
    fn backend(error: impl fmt::Debug) -> Self {
        Self::Backend(format!("{error:?}"))
    }
}

struct Switches {
    logs: bool,
    printed: Option<String>,
    compilations_left: AtomicI64,
}

fn switches() -> &'static Switches {
    static SWITCHES: LazyLock<Switches> = LazyLock::new(|| Switches {
        logs: env::var_os("WEFT_JIT_LOG").is_some(),
        printed: env::var("WEFT_JIT_PRINT").ok(),
        compilations_left: env::var("WEFT_JIT_LIMIT")
            .ok()
            .and_then(|limit| limit.parse().ok())
            .unwrap_or(i64::MAX)
            .into(),
    });
    &SWITCHES
}

impl Switches {
    fn log(&self, line: fmt::Arguments<'_>) {
        if self.logs {
            eprintln!("weft-jit: {line}");
        }
    }

    fn prints(&self, method: MethodId) -> bool {
        self.printed.as_ref().is_some_and(|text| format!("{method:?}").contains(text))
    }

    fn admits_another(&self) -> bool {
        self.compilations_left.fetch_sub(1, Ordering::Relaxed) > 0
    }
}
