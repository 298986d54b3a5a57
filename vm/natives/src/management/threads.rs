//! Platform threads. As on HotSpot, virtual ones are left out.

use std::mem::MaybeUninit;

use rustc_hash::FxHashMap;
use weft_runtime::{
    Context, Local, Ref, Result, arguments, known_class, known_field, known_method, leaf, native, object,
};

use crate::table::{Table, table};
use crate::threads::{self, census};

pub(super) const TABLE: Table = table! {
    "sun/management/VMManagementImpl" {
        "getTotalThreadCount" => leaf!(|_: &mut Context| census().started as i64),
        "getLiveThreadCount" => leaf!(|_: &mut Context| census().living as i32),
        "getPeakThreadCount" => leaf!(|_: &mut Context| census().peak as i32),
        "getDaemonThreadCount" => leaf!(|_: &mut Context| census().daemons as i32),
    }
    "sun/management/ThreadImpl" {
        "resetPeakThreadCount0" => leaf!(|_: &mut Context| threads::reset_peak()),
        "getThreads" => native!(all),
        "getThreadInfo1" => native!(describe_into),
        "dumpThreads0" => native!(dump),
        // The JDK asks only about the current thread, since no other is declared to be supported.
        "getThreadTotalCpuTime0" => leaf!(cpu_time),
        "getThreadUserCpuTime0" => leaf!(user_time),
    }
};

const THREAD: &str = "java/lang/Thread";
const THREAD_INFO: &str = "java/lang/management/ThreadInfo";
/// For the counts and times of contention, which weft does not keep.
const UNKNOWN: i64 = -1;

fn all(cx: &mut Context) -> Result<Local> {
    let threads = threads::all(cx);
    object::new_array_of(cx, known_class!(THREAD).get(), &threads)
}

/// The thread that has each id, or null. With no ids, every thread.
fn select(cx: &mut Context, ids: Local) -> Vec<Local> {
    let threads = threads::all(cx);
    if ids.is_null() {
        return threads;
    }
    let id_of = |thread: Local| known_field!(i64, THREAD, "tid").get(thread);
    let by_id: FxHashMap<_, _> = threads.into_iter().map(|thread| (id_of(thread), thread)).collect();
    object::elements::<i64>(&ids.get()).iter().map(|id| by_id.get(id).copied().unwrap_or(Local::NULL)).collect()
}

/// A `ThreadInfo`, or null. A negative `depth` asks for the whole stack.
fn describe(cx: &mut Context, thread: Local, depth: i32) -> Result<Local> {
    if thread.is_null() {
        return Ok(Local::NULL);
    }
    let status = threads::status_of(thread.get()) as i32;
    let blocker = cx.local(known_field!(Ref, THREAD, "parkBlocker").get(thread));
    let mut trace = Local::NULL;
    if depth != 0 {
        let get_trace = known_method!(THREAD, "getStackTrace", "()[Ljava/lang/StackTraceElement;").get(cx)?;
        let whole: Local = cx.call(get_trace, arguments![thread])?;
        let component = known_class!("java/lang/StackTraceElement").load(cx)?;
        let length = object::length(whole).min(depth.try_into().unwrap_or(usize::MAX));
        trace = object::new_array_with(cx, component, 0..length, |_, index| Ok(object::element(whole, index)))?;
    }
    const DESCRIPTOR: &str =
        "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;)V";
    let constructor = known_method!(THREAD_INFO, "<init>", DESCRIPTOR).get(cx)?;
    cx.construct(
        constructor,
        arguments![thread, status, blocker, Local::NULL, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, trace],
    )
}

fn describe_into(cx: &mut Context, ids: Local, depth: i32, results: Local) -> Result<()> {
    for (index, thread) in select(cx, ids).into_iter().enumerate() {
        cx.scoped(|cx| describe(cx, thread, depth).map(|info| object::set_element(cx, results, index, info)))?;
    }
    Ok(())
}

fn dump(cx: &mut Context, ids: Local, _monitors: bool, _synchronizers: bool, depth: i32) -> Result<Local> {
    let component = known_class!(THREAD_INFO).load(cx)?;
    let threads = select(cx, ids);
    object::new_array_with(cx, component, threads, |cx, thread| describe(cx, thread, depth))
}

fn cpu_time(_: &mut Context) -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` can be written.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

fn user_time(_: &mut Context) -> i64 {
    let mut usage = MaybeUninit::zeroed();
    // SAFETY: the structure can be written, and is valid when it is zero.
    let time = unsafe {
        libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
        usage.assume_init().ru_utime
    };
    time.tv_sec * 1_000_000_000 + time.tv_usec * 1000
}
