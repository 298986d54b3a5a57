//! States, lists and stack traces of threads.

use weft_runtime::backtrace::{MAX_DEPTH, Position};
use weft_runtime::class::unloading::Hold;
use weft_runtime::metrics::Cause;
use weft_runtime::scheduler::Waiting;
use weft_runtime::thread::Place;
use weft_runtime::{
    Context, Local, Ref, Result, Step, Thread, arguments, known_class, known_method, native, object as objects, string,
};

use super::object::{self, CONTAINER, ID, NAME, THREAD, status};
use super::platform;
use crate::diagnosis::view::View;
use crate::stacks::traces::new_stack_trace;
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/lang/Thread" {
        "threadState" => native!(thread_state),
        "getThreads" => native!(get_threads),
        "getStackTrace0" => native!(get_stack_trace),
        "dumpThreads" => native!(dump_threads),
    }
    "java/lang/VirtualThread" {
        "threadState" => native!(guest_state),
    }
    "java/lang/ThreadBuilders$BoundVirtualThread" {
        "toString" => native!(describe),
    }
    "jdk/internal/vm/ThreadContainers$RootContainer" {
        "platformThreads" => native!(uncontained_threads),
    }
};

pub fn status_of(thread: Ref) -> u32 {
    let waiting = object::record_of(thread).map(|record| (record.place(), record.header.waiting()));
    // Read last: if the thread has ended meanwhile, the record may be another's.
    let stored = object::stage_of(thread);
    match waiting {
        _ if stored != status::RUNNABLE => stored,
        Some((Place::Entering, _)) => status::BLOCKED,
        Some((_, Some(Waiting { cause: Cause::Monitor, .. }))) => status::BLOCKED,
        Some((_, Some(Waiting { timed: true, .. }))) => status::TIMED_WAITING,
        Some((_, Some(_))) => status::WAITING,
        Some((_, None)) | None => status::RUNNABLE,
    }
}

fn thread_state(cx: &mut Context, thread: Local) -> Result<Step> {
    to_state(cx, status_of(thread.get()))
}

/// A notification moves a guest to a monitor's entrants without a word to the JDK.
fn guest_state(cx: &mut Context, guest: Ref) -> Result<Step> {
    // It may have ended since the first look, and the record be another's.
    let is_entering =
        object::record_of(guest).is_some_and(|it| it.place() == Place::Entering) && object::record_of(guest).is_some();
    if is_entering { to_state(cx, status::BLOCKED) } else { Ok(cx.run_original()) }
}

fn to_state(cx: &mut Context, status: u32) -> Result<Step> {
    let convert = known_method!("jdk/internal/misc/VM", "toThreadState").get(cx)?;
    cx.initialize(convert.class)?;
    Ok(cx.call_step(convert, arguments![status as i32]))
}

/// As HotSpot's, whose carriers are the workers of a pool.
fn describe(cx: &mut Context, thread: Ref) -> Result<Local> {
    let mut text: Vec<u16> = format!("VirtualThread[#{}", ID.get(thread)).encode_utf16().collect();
    if string::length(NAME.get(thread)) > 0 {
        text.push(b','.into());
        text.extend(string::to_utf16(NAME.get(thread)));
    }
    let state = match status_of(thread) {
        status::NEW => "new",
        status::TERMINATED => "terminated",
        status::BLOCKED => "blocked",
        status::WAITING => "waiting",
        status::TIMED_WAITING => "timed_waiting",
        _ => "runnable",
    };
    let carrier = object::record_of(thread).and_then(Thread::mounted_on);
    let carrier = carrier.map(|number| format!("@ForkJoinPool-1-worker-{number}")).unwrap_or_default();
    text.extend(format!("]/{state}{carrier}").encode_utf16());
    string::from_utf16(cx, &text)
}

fn get_threads(cx: &mut Context) -> Result<Local> {
    let threads = platform::all(cx);
    objects::new_array_of(cx, known_class!(THREAD).get(), &threads)
}

/// The root container's threads. Finding the virtual ones here spares each start and end a visit to a global set.
fn uncontained_threads(cx: &mut Context) -> Result<Step> {
    let stream =
        known_method!("java/util/Arrays", "stream", "([Ljava/lang/Object;)Ljava/util/stream/Stream;").get(cx)?;
    cx.initialize(stream.class)?;
    let uncontained = || {
        let is_wanted = |thread: &Ref| {
            !thread.is_null() && object::record_of(*thread).is_some() && CONTAINER.get(*thread).is_null()
        };
        Thread::all().map(Thread::object).filter(is_wanted)
    };
    loop {
        let count = cx.with_world_stopped(|_| uncontained().count());
        let roomy = cx.new_array(known_class!(THREAD).get(), count + count / 8 + 64)?;
        let filled = cx.with_world_stopped(|cx| {
            let fill = |index, thread| {
                (index < objects::length(roomy)).then(|| objects::set_element(cx, roomy, index, thread))
            };
            uncontained().enumerate().try_fold(0, |_, (index, thread)| fill(index, thread).map(|()| index + 1))
        });
        let Some(filled) = filled else { continue };
        let threads = objects::new_array_with(cx, known_class!(THREAD).get(), 0..filled, |_, index| {
            Ok(objects::element(roomy, index))
        })?;
        return Ok(cx.call_step(stream, arguments![threads]));
    }
}

/// The newest `depth` frames of each thread, all at one moment, or `None` for one that is not alive.
fn stacks_of(cx: &mut Context, threads: &[Local], depth: usize) -> Vec<Option<Vec<Position>>> {
    cx.inspect_threads(|_, pause| {
        let stack_of = |it: &Local| Some(View::of_object(pause, it.get())?.stack(depth)?.map(Position::from).collect());
        threads.iter().map(stack_of).collect()
    })
}

fn to_trace(cx: &mut Context, stack: Option<Vec<Position>>) -> Result<Local> {
    stack.map_or(Ok(Local::NULL), |stack| new_stack_trace(cx, &stack))
}

fn get_stack_trace(cx: &mut Context, thread: Local) -> Result<Local> {
    let _hold = Hold::take();
    // HotSpot gives all of the stack of a virtual thread that waits.
    let depth = if object::is_virtual(thread) { usize::MAX } else { MAX_DEPTH };
    let stack = stacks_of(cx, &[thread], depth).pop().flatten();
    to_trace(cx, stack)
}

fn dump_threads(cx: &mut Context, threads: Local) -> Result<Local> {
    let trace_class = known_class!("java/lang/StackTraceElement").load(cx)?.array_class(cx)?;
    let threads: Vec<_> =
        (0..objects::length(threads)).map(|index| cx.local(objects::element(threads, index))).collect();
    let _hold = Hold::take();
    let stacks = stacks_of(cx, &threads, usize::MAX);
    objects::new_array_with(cx, trace_class, stacks, to_trace)
}
