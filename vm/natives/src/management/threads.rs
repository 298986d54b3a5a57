//! Platform threads. As on HotSpot, virtual ones are left out.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_runtime::metrics::threads::Awaiting;
use weft_runtime::thread::inspection::Pause;
use weft_runtime::{
    Context, Local, Result, Thread, arguments, known_class, known_field, known_method, leaf, native, object,
};

use super::capture::Capture;
use crate::diagnosis::deadlocks::{Search, is_all_monitors};
use crate::diagnosis::view::{Awaited, View};
use crate::stacks::traces::new_stack_trace;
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
        "findDeadlockedThreads0" => native!(|cx: &mut Context| deadlocked(cx, |_| true)),
        "findMonitorDeadlockedThreads0" => native!(|cx: &mut Context| deadlocked(cx, is_all_monitors)),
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

/// What a `ThreadInfo` is to have.
#[derive(Clone, Copy)]
struct Detail {
    /// A negative one asks for the whole stack.
    depth: i32,
    monitors: bool,
    synchronizers: bool,
}

/// By the number of the owner, the `java.util.concurrent` locks that a thread waits for. Finding those that none waits
/// for would take a walk of the whole heap.
fn contended_synchronizers(cx: &mut Context, pause: &Pause) -> FxHashMap<u32, Vec<Local>> {
    let awaited = Thread::all().filter_map(|record| View::of(pause, record)?.awaited());
    let mut seen = FxHashSet::default();
    let mut by_owner = FxHashMap::<_, Vec<_>>::default();
    for Awaited { object, owner, .. } in awaited.filter(|it| it.awaiting == Awaiting::Unpark) {
        if let Some(owner) = owner.and_then(threads::record_of)
            && seen.insert(object.to_bits())
        {
            by_owner.entry(owner.number()).or_default().push(cx.local(object));
        }
    }
    by_owner
}

/// A `ThreadInfo[]` of one moment, with null for a thread that is not alive.
fn describe_all(cx: &mut Context, ids: Local, detail: Detail) -> Result<Local> {
    let component = known_class!(THREAD_INFO).load(cx)?;
    let threads = select(cx, ids);
    let captures: Vec<_> = cx.inspect_threads(|cx, pause| {
        let synchronizers = if detail.synchronizers { contended_synchronizers(cx, pause) } else { Default::default() };
        let capture = |thread: Local| {
            let view = View::of_object(pause, thread.get().non_null()?)?;
            Some((
                Capture::for_thread_info(cx, view, detail.depth),
                synchronizers.get(&view.record.number()).cloned().unwrap_or_default(),
            ))
        };
        threads.into_iter().map(capture).collect()
    });
    object::new_array_with(cx, component, captures, |cx, capture| {
        capture.map_or(Ok(Local::NULL), |(capture, synchronizers)| new_info(cx, capture, &synchronizers, detail))
    })
}

fn new_info(cx: &mut Context, mut capture: Capture, synchronizers: &[Local], detail: Detail) -> Result<Local> {
    capture.stack.truncate(detail.depth.try_into().unwrap_or(usize::MAX));
    let trace = new_stack_trace(cx, &capture.stack)?;
    let is_shown =
        |&(depth, object): &(usize, Local)| detail.monitors && depth < capture.stack.len() && !object.is_null();
    let (depths, monitors): (Vec<_>, Vec<_>) =
        capture.monitors.iter().copied().filter(is_shown).map(|(depth, object)| (depth as i32, object)).unzip();
    let any = known_class!("java/lang/Object").get();
    let monitors = object::new_array_of(cx, any, &monitors)?;
    let depths = object::new_primitive_array(cx, &depths)?;
    let synchronizers = object::new_array_of(cx, any, synchronizers)?;

    const DESCRIPTOR: &str = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ\
        [Ljava/lang/StackTraceElement;[Ljava/lang/Object;[I[Ljava/lang/Object;)V";
    let constructor = known_method!(THREAD_INFO, "<init>", DESCRIPTOR).get(cx)?;
    let Capture { thread, status, blocker, owner, .. } = capture;
    let lock = blocker.map_or(Local::NULL, |(_, object)| object);
    cx.construct(
        constructor,
        arguments![
            thread,
            status,
            lock,
            owner,
            UNKNOWN,
            UNKNOWN,
            UNKNOWN,
            UNKNOWN,
            trace,
            monitors,
            depths,
            synchronizers
        ],
    )
}

fn describe_into(cx: &mut Context, ids: Local, depth: i32, results: Local) -> Result<()> {
    let infos = describe_all(cx, ids, Detail { depth, monitors: false, synchronizers: false })?;
    let count = object::length(infos).min(object::length(results));
    (0..count).for_each(|index| object::set_element(cx, results, index, object::element(infos, index)));
    Ok(())
}

fn dump(cx: &mut Context, ids: Local, monitors: bool, synchronizers: bool, depth: i32) -> Result<Local> {
    describe_all(cx, ids, Detail { depth, monitors, synchronizers })
}

/// The platform threads of each cycle that `is_wanted`. Unlike HotSpot, this sees a cycle with virtual threads in it.
fn deadlocked(cx: &mut Context, is_wanted: fn(&[View<'_>]) -> bool) -> Result<Local> {
    let found: Vec<_> = cx.inspect_threads(|cx, pause| {
        let mut search = Search::default();
        let records = threads::platform_records().into_iter();
        let cycles = records.filter_map(|record| search.follow(View::of(pause, record)?)).filter(|it| is_wanted(it));
        cycles.flatten().filter(|view| !view.is_virtual()).map(|view| cx.local(view.object)).collect()
    });
    object::new_array_of(cx, known_class!(THREAD).get(), &found)
}
