//! The VM's face: boot, run, inspect, shut down.
//!
//! - `boot`: brings the JDK's class library up, in the order that it expects.
//! - `inspect`: what the endpoints may ask.
//! - `launch`: finds the program's `main` and calls it, or prints the report that was asked for.
//!
//! This file wires the tiers and the natives into the runtime, and sets out the life of the main thread.

mod boot;
mod inspect;
mod launch;

use std::process::ExitCode;
use std::{hint, panic, thread};

use weft_natives::threads;
use weft_runtime::{Context, Vm, known_method};

pub use inspect::probes;
pub use weft_runtime::StartError;
pub use weft_runtime::heap::{MAX_HEAP_BYTES, MIN_HEAP_BYTES};
pub use weft_runtime::options::{
    Allowance, Assertions, Execution, LaunchMode, Main, Memory, Monitors, Options, Scheduling, Stress, Task,
};

/// For Rust and C alone: Java's frames lie on movable stacks.
const MAIN_OS_STACK_BYTES: usize = 16 << 20;

/// It comes before [`run`], and before any other thread starts, after which it would take milliseconds.
pub fn prepare_process() -> Result<(), StartError> {
    abort_on_panic();
    check_address_space()?;
    weft_natives::prepare_process();
    Ok(weft_runtime::scheduler::Scheduler::prepare_process()?)
}

/// Boots the VM and runs the program. It returns the status that the process should end with, unless the program ends
/// the process itself. Daemon threads are still running then.
pub fn run(options: Options) -> Result<ExitCode, StartError> {
    // The process's first thread has whatever stack `ulimit` gave it.
    let main = thread::Builder::new()
        .name("main".into())
        .stack_size(MAIN_OS_STACK_BYTES)
        .spawn(|| run_main_thread(options))?;
    main.join().expect("a panic aborts the process")
}

/// A thread that unwound would leave the others waiting for it at the next safepoint.
fn abort_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

/// The collector reserves terabytes of addresses whatever the heap's size, and panics if it cannot.
fn check_address_space() -> Result<(), StartError> {
    const ENOUGH_BYTES: libc::rlim_t = 1 << 47;
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for the write.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    if limit.rlim_cur < ENOUGH_BYTES {
        return Err("the heap needs unlimited address space: lift `ulimit -v`, and limit memory with -Xmx".into());
    }
    // The first stack lies at the top. Some kernels for small Arm boards give a process only 39 or 42 bits.
    if (&raw const limit).addr() < 1 << 45 {
        return Err("the heap needs a kernel that gives a process addresses of 47 bits or more".into());
    }
    Ok(())
}

/// glibc grows a thread's arena by a system call for each page, and keeps what it has once had. Blocks that are just too
/// small for mappings of their own get there in few steps.
fn widen_malloc_arena() {
    const BLOCK_BYTES: usize = 120 << 10;
    const BOOT_BYTES: usize = 12 << 20;
    let blocks = (0..BOOT_BYTES / BLOCK_BYTES).map(|_| Vec::<u8>::with_capacity(BLOCK_BYTES));
    hint::black_box(blocks.collect::<Vec<_>>());
}

fn run_main_thread(options: Options) -> Result<ExitCode, StartError> {
    widen_malloc_arena();
    let compiler = (options.execution != Execution::Interpreted).then(|| weft_jit::compiler(&options)).transpose()?;
    let cx = Vm::start(options, weft_interpreter::interpret, compiler, weft_natives::NATIVES)?;
    inspect::begin()?;
    let status = if boot::boot(cx)? { run_program(cx) } else { ExitCode::FAILURE };
    weft_runtime::class::archive::save(cx);
    // A daemon thread may want a collection before the process has ended.
    cx.stop_running();
    Ok(status)
}

fn run_program(cx: &mut Context) -> ExitCode {
    let outcome = launch::perform_task(cx);
    threads::end_main_thread(cx, outcome);
    // As on HotSpot, a failure to run the shutdown hooks does not change the status.
    let _ = known_method!("java/lang/Shutdown", "shutdown").get(cx).and_then(|shutdown| cx.call::<()>(shutdown, &[]));
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
