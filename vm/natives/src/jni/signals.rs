//! The process's signal handlers.
//!
//! A movable stack has no room for a signal frame, so every handler runs on the thread's alternate stack. Rust gives
//! one to each thread that it starts, and [`provide_stack`] to the others.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::{self, PipeReader, Read, Write};
use std::mem;
use std::os::fd::IntoRawFd;
use std::sync::OnceLock;
use std::{ptr, thread};

use libc::{SIG_ERR, SIG_IGN, sighandler_t};
use weft_runtime::{Context, arguments, known_method, leaf};

use crate::table::{Table, table};
use crate::{diagnosis, threads};

pub(super) const TABLE: Table = table! {
    "sun/nio/ch/NativeThread" {
        "init" => leaf!(install_wake_up),
    }
};

/// How `jdk.internal.misc.Signal` names the handler that calls Java.
const JAVA_HANDLER: sighandler_t = 2;

macro_rules! signals {
    ($($signal:ident)*) => { &[$((stringify!($signal), libc::$signal)),*] };
}

const NAMES: &[(&str, c_int)] = signals! {
    SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGIOT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE SIGALRM
    SIGTERM SIGSTKFLT SIGCHLD SIGCONT SIGSTOP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGWINCH
    SIGIO SIGPOLL SIGPWR SIGSYS
};

/// The pipe through which a handler hands a signal's number to the dispatcher.
static TO_DISPATCHER: OnceLock<Option<c_int>> = OnceLock::new();

pub(super) fn name_of(signal: c_int) -> &'static str {
    NAMES.iter().find(|&&(_, number)| number == signal).map_or("a signal", |&(name, _)| name)
}

/// Returns the previous handler, or `SIG_ERR`. With no `handler`, nothing changes.
pub(super) fn swap_handler(signal: c_int, handler: Option<sighandler_t>, flags: c_int) -> sighandler_t {
    // SAFETY: a zeroed action has an empty mask, and the handlers are weft's own or ones that this returned before.
    unsafe {
        let action = handler.map(|handler| libc::sigaction {
            sa_sigaction: handler,
            sa_flags: flags | libc::SA_ONSTACK,
            ..mem::zeroed()
        });
        let mut previous: libc::sigaction = mem::zeroed();
        match libc::sigaction(signal, action.as_ref().map_or(ptr::null(), ptr::from_ref), &mut previous) {
            0 => previous.sa_sigaction,
            _ => SIG_ERR,
        }
    }
}

fn address(handler: extern "C" fn(c_int)) -> sighandler_t {
    handler as sighandler_t
}

extern "C" fn do_nothing(_: c_int) {}

/// Makes a failed write an error code. Unlike ignoring the signals, a handler is not passed on to child processes.
pub(super) fn ignore_write_failures() {
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        swap_handler(signal, Some(address(do_nothing)), libc::SA_RESTART);
    }
}

/// libnio interrupts a thread's system call with this signal, which may arrive when the thread is back in Java.
fn install_wake_up(_: &mut Context) {
    swap_handler(libc::SIGRTMAX() - 2, Some(address(do_nothing)), 0);
}

extern "C" fn hand_to_dispatcher(signal: c_int) {
    if let Some(&Some(pipe)) = TO_DISPATCHER.get() {
        // SAFETY: `write` may be called in a handler, and the interrupted code gets its `errno` back.
        unsafe {
            let errno = *libc::__errno_location();
            libc::write(pipe, [signal as u8].as_ptr().cast(), 1);
            *libc::__errno_location() = errno;
        }
    }
}

fn start_dispatcher() -> io::Result<c_int> {
    let (reader, writer) = io::pipe()?;
    thread::Builder::new().name("weft-signals".into()).spawn(|| dispatch(reader))?;
    let pipe = writer.into_raw_fd();
    // SAFETY: the descriptor is open. A handler must not block, so a full pipe drops signals.
    unsafe { libc::fcntl(pipe, libc::F_SETFL, libc::O_NONBLOCK) };
    Ok(pipe)
}

/// The thread is attached only while it has a signal to deliver, so it costs a program's start nothing.
fn dispatch(mut pipe: PipeReader) {
    let mut signal = [0];
    while pipe.read_exact(&mut signal).is_ok() {
        if c_int::from(signal[0]) == libc::SIGQUIT {
            let dump = format!("{}\n", diagnosis::summary());
            let _nowhere_to_report = io::stdout().write_all(dump.as_bytes());
            continue;
        }
        let Ok(cx) = threads::attach_current(Some("Signal Dispatcher"), true) else { continue };
        let method = known_method!("jdk/internal/misc/Signal", "dispatch").get(cx);
        if method.and_then(|method| cx.call::<()>(method, arguments![i32::from(signal[0])])).is_err() {
            cx.take_exception();
            eprintln!("weft: cannot start the handler of signal {}", signal[0]);
        }
        threads::detach_current(cx);
    }
}

/// Makes SIGQUIT print every thread on stdout. The VM has started.
pub fn dump_threads_on_quit() {
    if has_dispatcher() {
        swap_handler(libc::SIGQUIT, Some(address(hand_to_dispatcher)), libc::SA_RESTART);
    }
}

fn has_dispatcher() -> bool {
    TO_DISPATCHER.get_or_init(|| start_dispatcher().ok()).is_some()
}

/// As in HotSpot, a process that was started with one of the shutdown signals ignored, by `nohup` say, stays deaf to it.
fn stays_ignored(signal: c_int) -> bool {
    matches!(signal, libc::SIGHUP | libc::SIGINT | libc::SIGTERM) && swap_handler(signal, None, 0) == SIG_IGN
}

/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindSignal(name: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    NAMES
        .iter()
        .find(|(known, _)| known.as_bytes().strip_prefix(b"SIG") == Some(name))
        .map_or(-1, |&(_, signal)| signal)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RegisterSignal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    if matches!(signal, libc::SIGFPE | libc::SIGILL | libc::SIGSEGV | libc::SIGQUIT) {
        return SIG_ERR;
    }
    if stays_ignored(signal) {
        return SIG_IGN;
    }
    if handler == JAVA_HANDLER && !has_dispatcher() {
        return SIG_ERR;
    }
    let to_java = address(hand_to_dispatcher);
    let previous =
        swap_handler(signal, Some(if handler == JAVA_HANDLER { to_java } else { handler }), libc::SA_RESTART);
    if previous == to_java { JAVA_HANDLER } else { previous }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RaiseSignal(signal: c_int) -> bool {
    // SAFETY: `raise` has no precondition.
    !stays_ignored(signal) && unsafe { libc::raise(signal) } == 0
}

const ALTERNATE_STACK_BYTES: usize = 64 * 1024;

thread_local! {
    /// What [`provide_stack`] gave this thread, or null.
    static ALTERNATE_STACK: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) };
}

/// Gives the calling thread an alternate stack until [`withdraw_stack`], unless it has one.
pub(super) fn provide_stack() -> io::Result<()> {
    // SAFETY: the stack is taken out of use before it is freed.
    unsafe {
        let mut current: libc::stack_t = mem::zeroed();
        if libc::sigaltstack(ptr::null(), &mut current) == 0 && current.ss_flags & libc::SS_DISABLE == 0 {
            return Ok(());
        }
        let stack = libc::malloc(ALTERNATE_STACK_BYTES);
        let enabled = libc::stack_t { ss_sp: stack, ss_flags: 0, ss_size: ALTERNATE_STACK_BYTES };
        if stack.is_null() || libc::sigaltstack(&enabled, ptr::null_mut()) != 0 {
            let error = io::Error::last_os_error();
            libc::free(stack);
            return Err(error);
        }
        ALTERNATE_STACK.set(stack);
    }
    Ok(())
}

pub(super) fn withdraw_stack() {
    let stack = ALTERNATE_STACK.replace(ptr::null_mut());
    let disabled = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: the stack came from `malloc`, and is freed only once it is out of use.
    unsafe {
        if !stack.is_null() && libc::sigaltstack(&disabled, ptr::null_mut()) == 0 {
            libc::free(stack);
        }
    }
}
