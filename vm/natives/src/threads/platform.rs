//! The start and end of platform threads.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::io::{self, Write};
use std::sync::atomic::Ordering;
use std::sync::{OnceLock, mpsc};

use parking_lot::{Condvar, Mutex};
use weft_runtime::thread::{monitor, scheduler};
use weft_runtime::{
    Context, Global, Local, Ref, Result, Thread, Thrown, arguments, class_of, known_class, known_field, known_method,
    leaf, native, string, vm,
};

use super::object::{self, FIELD_HOLDER, HOLDER, ID, NAME, THREAD, status};
use crate::management;
use crate::table::{Table, table};

/// The OS thread's own stack, for Rust and C. Java frames are not on it.
const HOST_STACK_BYTES: usize = 4 << 20;
const MAX_PRIORITY: i32 = 10;

pub const TABLE: Table = table! {
    "java/lang/Thread" {
        "start0" => native!(start_platform),
        // Linux has no priorities for an unprivileged process's threads, and HotSpot sets none.
        "setPriority0" => leaf!(|_: &mut Context| ()),
        "setNativeName" => leaf!(|_: &mut Context, _: Ref, name: Ref| set_os_name(&string::to_rust(name))),
    }
};

struct Living {
    /// By thread id.
    threads: BTreeMap<i64, &'static Thread>,
    non_daemons: usize,
    started: usize,
    peak: usize,
}

static LIVING: Mutex<Living> = Mutex::new(Living { threads: BTreeMap::new(), non_daemons: 0, started: 0, peak: 0 });
static LAST_NON_DAEMON_ENDED: Condvar = Condvar::new();
static MAIN_GROUP: OnceLock<Global> = OnceLock::new();

/// The platform threads that are alive, oldest first.
pub fn all(cx: &mut Context) -> Vec<Local> {
    LIVING.lock().threads.values().map(|thread| cx.local(thread.object())).collect()
}

/// Their records, for a caller that need not be running.
pub fn platform_records() -> Vec<&'static Thread> {
    LIVING.lock().threads.values().copied().collect()
}

/// Counts of platform threads.
pub struct Census {
    pub started: usize,
    pub living: usize,
    pub daemons: usize,
    pub peak: usize,
}

pub fn census() -> Census {
    let Living { ref threads, non_daemons, started, peak } = *LIVING.lock();
    Census { started, living: threads.len(), daemons: threads.len() - non_daemons, peak }
}

pub fn reset_peak() {
    let mut living = LIVING.lock();
    living.peak = living.threads.len();
}

fn is_daemon(thread: Ref) -> bool {
    known_field!(bool, FIELD_HOLDER, "daemon").get(HOLDER.get(thread))
}

fn enlist(thread: Ref, record: &'static Thread) {
    object::set_record(thread, record);
    object::stored_status(&thread).store(status::RUNNABLE, Ordering::Release);
    let mut living = LIVING.lock();
    living.threads.insert(ID.get(thread), record);
    living.non_daemons += usize::from(!is_daemon(thread));
    living.started += 1;
    living.peak = living.peak.max(living.threads.len());
}

fn delist(thread: Ref) {
    management::stop_metering(ID.get(thread));
    let mut living = LIVING.lock();
    living.threads.remove(&ID.get(thread));
    living.non_daemons -= usize::from(!is_daemon(thread));
    if living.non_daemons == 0 {
        LAST_NON_DAEMON_ENDED.notify_all();
    }
}

fn set_os_name(name: &str) {
    let name = CString::new(name.replace('\0', "")).unwrap_or_default();
    // The first thread's name is the process's. The kernel cuts a long name short.
    // SAFETY: the string outlives the call.
    unsafe {
        if libc::gettid() != libc::getpid() {
            libc::prctl(libc::PR_SET_NAME, name.as_ptr());
        }
    }
}

/// Starts an OS thread that runs `thread`, which is new.
pub fn start_platform(cx: &mut Context, thread: Local) -> Result<()> {
    let record = Thread::allocate();
    record.root.set_object(cx, thread.get());
    let stack_size = known_field!(i64, FIELD_HOLDER, "stackSize").get(HOLDER.get(thread));
    let name = string::to_rust(NAME.get(thread));
    enlist(thread.get(), record);

    let (report, attached) = mpsc::sync_channel(1);
    let spawned = std::thread::Builder::new().stack_size(HOST_STACK_BYTES).spawn(move || {
        if stack_size > 0 {
            record.root.set_max_bytes(vm().stack_bytes(stack_size as usize));
        }
        let Ok(cx) = Context::attach(record) else { return };
        management::start_metering(cx, ID.get(cx.thread_object()));
        let _ = report.send(());
        set_os_name(&name);
        scheduler().unbind_current_thread();
        let result = cx.scoped(run);
        finish(cx, result);
        cx.end();
    });
    if spawned.is_ok() && cx.stopped(|| attached.recv()).is_ok() {
        return Ok(());
    }
    delist(thread.get());
    object::clear_record(thread.get());
    object::stored_status(&thread.get()).store(status::NEW, Ordering::Release);
    record.root.set_max_bytes(vm().default_stack_bytes());
    cx.free_thread(record);
    Err(out_of_os_threads(cx))
}

/// As on HotSpot, the options for running out of memory do not apply.
#[cold]
pub fn out_of_os_threads(cx: &mut Context) -> Thrown {
    cx.throw(
        weft_runtime::Exception::OutOfMemory,
        "unable to create native thread: possibly out of memory or process/resource limits reached",
    )
}

fn run(cx: &mut Context) -> Result<()> {
    let (run, thread) = (known_method!(THREAD, "run").get(cx)?, cx.local(cx.thread_object()));
    cx.call_virtual(run, arguments![thread])
}

/// Says, as HotSpot does, that the handler of an uncaught exception has thrown the one in flight, and clears that.
fn report_failed_handler(cx: &mut Context) {
    let (exception, name) = (class_of(cx.take_exception()), string::to_rust(NAME.get(cx.thread().object())));
    let _ = writeln!(
        io::stderr(),
        "\nException: {exception} thrown from the UncaughtExceptionHandler in thread \"{name}\""
    );
}

/// Ends the current thread as Java sees it.
fn finish(cx: &mut Context, result: Result<()>) {
    cx.scoped(|cx| {
        let thread = cx.local(cx.thread().object());
        if result.is_err() {
            let exception = cx.catch();
            let dispatch = known_method!(THREAD, "dispatchUncaughtException").get(cx);
            if dispatch.and_then(|dispatch| cx.call::<()>(dispatch, arguments![thread, exception])).is_err() {
                report_failed_handler(cx);
            }
        }
        // The thread ends whatever goes wrong from here on, and nobody is left to tell.
        if known_method!(THREAD, "exit").get(cx).and_then(|exit| cx.call::<()>(exit, arguments![thread])).is_err() {
            cx.take_exception();
        }
        let entered = cx.nest(|cx| monitor::enter(cx, thread.get()));
        delist(thread.get());
        object::stored_status(&thread.get()).store(status::TERMINATED, Ordering::Release);
        object::clear_record(thread.get());
        let _ = entered
            .and_then(|_| monitor::notify(cx, thread.get(), true))
            .and_then(|()| monitor::exit(cx, thread.get()));
        cx.take_exception();
    });
}

/// Gives the current OS thread a new `Thread`, which is current while its constructor runs.
fn create_current(cx: &mut Context, group: Local, name: Option<&str>, daemon: bool) -> Result<()> {
    let class = known_class!(THREAD).load(cx)?;
    let thread = cx.new_instance(class)?;
    cx.set_thread_object(thread);
    object::set_record(thread, cx.thread());
    let name = name.map_or(Ok(Local::NULL), |name| string::from_rust(cx, name))?;
    let constructor =
        known_method!(THREAD, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;ILjava/lang/Runnable;J)V")
            .get(cx)?;
    cx.call::<()>(constructor, arguments![thread, group, name, 0i32, Local::NULL, 0i64])?;
    known_field!(bool, FIELD_HOLDER, "daemon").set(HOLDER.get(thread), daemon);
    enlist(thread.get(), cx.thread());
    management::start_metering(cx, ID.get(thread));
    Ok(())
}

/// Makes the groups `system` and `main`, and the `Thread` of the OS thread that boots.
pub fn create_main_thread(cx: &mut Context) -> Result<()> {
    const GROUP: &str = "java/lang/ThreadGroup";
    cx.scoped(|cx| {
        let constructor = known_method!(GROUP, "<init>", "()V").get(cx)?;
        let (system, name) = (cx.construct(constructor, &[])?, string::from_rust(cx, "main")?);
        let constructor = known_method!(GROUP, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;IZ)V").get(cx)?;
        let main = cx.construct(constructor, arguments![system, name, MAX_PRIORITY, false])?;
        MAIN_GROUP.get_or_init(|| Global::new(main));
        create_current(cx, main, Some("main"), false)
    })
}

fn main_group() -> Local {
    MAIN_GROUP.get().expect("the main thread exists").as_local()
}

/// Ends the main thread, whose `main` gave `result`, and waits for every thread that is not a daemon. The context then
/// has a new `Thread`, on which the VM can shut down.
pub fn end_main_thread(cx: &mut Context, result: Result<()>) {
    finish(cx, result);
    if let Err(Thrown) = cx.scoped(|cx| create_current(cx, main_group(), Some("DestroyJavaVM"), true)) {
        cx.take_exception();
    }
    cx.stopped(|| LAST_NON_DAEMON_ENDED.wait_while(&mut LIVING.lock(), |living| living.non_daemons > 0));
}

/// Makes the calling OS thread, which has no context, a Java thread. It comes back running.
pub fn attach_current(name: Option<&str>, daemon: bool) -> io::Result<&'static mut Context> {
    let cx = Context::attach(Thread::allocate())?;
    if cx.scoped(|cx| create_current(cx, main_group(), name, daemon)).is_ok() {
        return Ok(cx);
    }
    cx.end();
    Err(io::ErrorKind::OutOfMemory.into())
}

/// Undoes [`attach_current`]. The thread is running, and has no Java frames.
pub fn detach_current(cx: &'static mut Context) {
    let result = if cx.exception().is_null() { Ok(()) } else { Err(Thrown) };
    finish(cx, result);
    cx.end();
}
