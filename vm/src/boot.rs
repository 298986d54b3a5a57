//! Brings the JDK's class library up. Its early classes depend on each other, so the order matters.

use std::fmt::Write;

use weft_natives::threads;
use weft_runtime::{
    Class, Context, Loader, Ref, Result, StartError, Symbol, Thrown, arguments, backtrace, class_of, known_field,
    known_method, string,
};

const BEFORE_THREADS: &[&str] = &["java/lang/String", "java/lang/System", "java/lang/Class"];

/// `Method` hands out its shared secrets as it is initialised, and the first phase needs them.
const BEFORE_PHASE_1: &[&str] = &["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"];

/// The initialisers of these refer to each other, so two threads that raced to run them could deadlock.
const BEFORE_PHASE_2: &[&str] = &[
    "java/lang/invoke/MethodHandle",
    "java/lang/invoke/ResolvedMethodName",
    "java/lang/invoke/MemberName",
    "java/lang/invoke/MethodHandleNatives",
];

/// Returns false if the module system refused the command line, and has said why.
pub fn boot(cx: &mut Context) -> Result<bool, StartError> {
    cx.scoped(run_phases).map_err(|Thrown| format!("the JDK failed to start: {}", describe(cx.take_exception())).into())
}

fn run_phases(cx: &mut Context) -> Result<bool> {
    set_unsafe_constants(cx)?;
    initialize_all(cx, BEFORE_THREADS)?;
    threads::create_main_thread(cx)?;

    // Properties, the standard streams, and the reference handler.
    initialize_all(cx, BEFORE_PHASE_1)?;
    let phase = known_method!("java/lang/System", "initPhase1").get(cx)?;
    cx.call::<()>(phase, &[])?;

    // The module system.
    initialize_all(cx, BEFORE_PHASE_2)?;
    let phase = known_method!("java/lang/System", "initPhase2").get(cx)?;
    let (print_to_stderr, print_stack_trace) = (true, false);
    if cx.call::<i32>(phase, arguments![print_to_stderr, print_stack_trace])? != 0 {
        return Ok(false);
    }

    // The system class loader.
    let phase = known_method!("java/lang/System", "initPhase3").get(cx)?;
    cx.call::<()>(phase, &[])?;
    Ok(true)
}

fn initialize(cx: &mut Context, name: &str) -> Result<&'static Class> {
    let class = Loader::boot().load(cx, Symbol::new(name))?;
    cx.initialize(class)?;
    Ok(class)
}

fn initialize_all(cx: &mut Context, names: &[&str]) -> Result<()> {
    names.iter().try_for_each(|name| initialize(cx, name).map(drop))
}

/// Their initialiser sets them to zero, for the VM to overwrite.
fn set_unsafe_constants(cx: &mut Context) -> Result<()> {
    const CLASS: &str = "jdk/internal/misc/UnsafeConstants";
    let statics = initialize(cx, CLASS)?.mirror();
    // SAFETY: `sysconf` has no precondition.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    known_field!(i32, CLASS, "ADDRESS_SIZE0").set(statics, size_of::<usize>() as i32);
    known_field!(i32, CLASS, "PAGE_SIZE").set(statics, page_size as i32);
    known_field!(bool, CLASS, "BIG_ENDIAN").set(statics, cfg!(target_endian = "big"));
    known_field!(bool, CLASS, "UNALIGNED_ACCESS").set(statics, true);
    Ok(())
}

/// A stack trace with its causes, made without the Java code that may be what failed.
fn describe(mut exception: Ref) -> String {
    const THROWABLE: &str = "java/lang/Throwable";
    const MAX_CAUSES: usize = 8;
    let mut text = String::new();
    for _ in 0..MAX_CAUSES {
        let _ = write!(text, "{}", class_of(exception));
        let message = known_field!(Ref, THROWABLE, "detailMessage").get(exception);
        if !message.is_null() {
            let _ = write!(text, ": {}", string::to_rust(message));
        }
        let trace = known_field!(Ref, THROWABLE, "backtrace").get(exception);
        // SAFETY: `trace` is the value of that field, and is not null.
        for position in if trace.is_null() { Vec::new() } else { unsafe { backtrace::positions(trace) } } {
            let method = position.method;
            let _ = write!(text, "\n\tat {}.{}, line {}", method.class, method.name, position.line_number());
        }
        let cause = known_field!(Ref, THROWABLE, "cause").get(exception);
        if cause.is_null() || cause == exception {
            break;
        }
        text += "\nCaused by: ";
        exception = cause;
    }
    text
}
