//! The report of a fatal signal. The crash may be inside `malloc`, so nothing here allocates.

use std::ffi::{CStr, c_int};
use std::io::{self, Write};
use std::sync::atomic::{AtomicI32, Ordering};
use std::{mem, ptr};

use libc::{siginfo_t, ucontext_t};
use weft_runtime::backtrace::{MAX_DEPTH, Position};
use weft_runtime::execution::code::CompiledMethod;
use weft_runtime::memory::truncated;
use weft_runtime::thread::safepoint;
use weft_runtime::{Context, Method, Ref, known_field, string};

use super::abi::interrupted_pc;
use super::env::is_critical;
use super::signals::{name_of, swap_handler};
use crate::threads;

/// A report that is stuck, on a lock that the crash left held, must not keep the process alive.
const PATIENCE_SECONDS: u32 = 10;

pub(super) fn report_fatal_signals() {
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGABRT] {
        swap_handler(signal, Some(handle as *const () as usize), libc::SA_SIGINFO);
    }
}

extern "C" fn handle(signal: c_int, info: &siginfo_t, context: &ucontext_t) {
    if signal == libc::SIGBUS
        && info.si_code == libc::BUS_ADRERR
        // SAFETY: the code that was interrupted waits for this, and the kernel gives an address with this signal.
        && let (Some(cx), address) = unsafe { (Context::current(), info.si_addr()) }
        && !is_in_c(cx)
        && truncated::survive(cx, address.addr())
    {
        return;
    }
    report_and_die(signal, info, context);
}

fn is_in_c(cx: &Context) -> bool {
    !cx.is_running() || is_critical()
}

fn report_and_die(signal: c_int, info: &siginfo_t, context: &ucontext_t) {
    static REPORTER: AtomicI32 = AtomicI32::new(0);
    // SAFETY: these calls have no precondition.
    unsafe {
        let this = libc::gettid();
        match REPORTER.compare_exchange(0, this, Ordering::Relaxed, Ordering::Relaxed) {
            Ok(_) => {
                swap_handler(libc::SIGALRM, Some(libc::SIG_DFL), 0);
                libc::alarm(PATIENCE_SECONDS);
                let _nowhere_to_report = report(&mut io::stderr().lock(), signal, info, interrupted_pc(context));
            }
            Err(reporter) if reporter == this => {}
            Err(_) => _ = libc::sleep(PATIENCE_SECONDS),
        }
        // It arrives as this returns, so a core dump shows the crash itself.
        swap_handler(signal, Some(libc::SIG_DFL), 0);
        libc::raise(signal);
    }
}

fn report(out: &mut impl Write, signal: c_int, info: &siginfo_t, pc: usize) -> io::Result<()> {
    write!(out, "\nweft: fatal {}", name_of(signal))?;
    if info.si_code > 0 {
        // SAFETY: the kernel gives an address with each of these signals that it sends itself.
        write!(out, " for address {:p}", unsafe { info.si_addr() })?;
    }
    write_code_location(out, pc)?;
    // SAFETY: `gettid` has no precondition.
    write!(out, "\nOS thread {}", unsafe { libc::gettid() })?;
    // SAFETY: the code that was interrupted never goes on.
    let Some(cx) = (unsafe { Context::current() }) else { return writeln!(out, " runs no Java") };

    let is_in_c = is_in_c(cx);
    let role = if cx.carrier().is_some() { "a carrier" } else { "not a carrier" };
    let activity = if is_in_c { "in native code or waiting" } else { "running Java" };
    write!(out, " is {role}, is {activity}, and holds {} monitors", cx.monitors_held)?;
    let is_paused = safepoint::is_paused();
    writeln!(out, "{}", if is_paused { ". A pause is in force" } else { "" })?;
    // In a pause, objects may be moving.
    if let Some(thread) = cx.thread_object().non_null().filter(|_| !is_paused) {
        write_thread(out, thread)?;
    }
    // Both tiers save the top of the stack only as they leave Java.
    if !is_in_c {
        return writeln!(out, "\tits Java stack cannot be read");
    }
    for activation in cx.activations().filter(|it| !it.method.is_hidden()).take(MAX_DEPTH) {
        write_frame(out, activation.into())?;
    }
    Ok(())
}

fn write_code_location(out: &mut impl Write, pc: usize) -> io::Result<()> {
    write!(out, " at {pc:#x}")?;
    if let Some(compiled) = CompiledMethod::at(pc) {
        write!(out, " in the compiled code of ")?;
        return write_method(out, compiled.method);
    }
    // SAFETY: `found` can be written, and each of its names is null or a C string.
    unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        libc::dladdr(ptr::without_provenance(pc), &mut found);
        for (name, start) in [(found.dli_sname, found.dli_saddr), (found.dli_fname, found.dli_fbase)] {
            if !name.is_null() {
                write!(out, " in ")?;
                out.write_all(CStr::from_ptr(name).to_bytes())?;
                write!(out, "+{:#x}", pc - start.addr())?;
            }
        }
    }
    Ok(())
}

fn write_thread(out: &mut impl Write, thread: Ref) -> io::Result<()> {
    const THREAD: &str = "java/lang/Thread";
    let sort = if threads::is_virtual(thread) { "Virtual" } else { "Platform" };
    write!(out, "{sort} thread #{} \"", known_field!(i64, THREAD, "tid").get(thread))?;
    if let Some(name) = known_field!(Ref, THREAD, "name").get(thread).non_null() {
        for letter in char::decode_utf16((0..string::length(name)).map(|index| string::unit_at(name, index))) {
            write!(out, "{}", letter.unwrap_or(char::REPLACEMENT_CHARACTER).escape_debug())?;
        }
    }
    writeln!(out, "\"")
}

fn write_method(out: &mut impl Write, method: &Method) -> io::Result<()> {
    for part in method.class.name.bytes().split(|&byte| byte == b'/') {
        out.write_all(part)?;
        out.write_all(b".")?;
    }
    out.write_all(method.name.bytes())
}

fn write_frame(out: &mut impl Write, position: Position) -> io::Result<()> {
    write!(out, "\tat ")?;
    write_method(out, position.method)?;
    writeln!(out, "({})", position.source())
}
