//! The collectors, and what each collection did: for `GcInfo`, for listeners, and for RMI's distributed collector.

use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use weft_runtime::heap::{Collection, Report, Totals};
use weft_runtime::metrics::jvm::{FULL_COLLECTOR, NURSERY_COLLECTOR};
use weft_runtime::{
    Context, Exception, Local, Ref, Result, ToRef, arguments, known_class, known_field, known_method, leaf, native,
    object, string, vm,
};

use super::{memory, uptime};
use crate::table::{Table, table};
use crate::threads;

pub(super) const TABLE: Table = table! {
    "sun/management/GarbageCollectorImpl" {
        "getCollectionCount" => leaf!(|_: &mut Context, this: Ref| totals(kind_of(this)).count as i64),
        "getCollectionTime" => leaf!(|_: &mut Context, this: Ref| totals(kind_of(this)).time.as_millis() as i64),
    }
    "com/sun/management/internal/GarbageCollectorExtImpl" {
        "getLastGcInfo" => native!(latest_info),
        "setNotificationEnabled" => native!(start_notifier),
    }
    "com/sun/management/internal/GcInfoBuilder" {
        "getNumGcExtAttributes" => leaf!(|_: &mut Context| 0),
        "fillGcAttributeInfo" => leaf!(|_: &mut Context| {}),
    }
    "sun/rmi/transport/GC" {
        "maxObjectInspectionAge" => leaf!(millis_since_full_collection),
    }
};

const COLLECTOR: &str = "com/sun/management/internal/GarbageCollectorExtImpl";
/// Each at the index of its [`Collection`].
const NAMES: [&str; 2] = [NURSERY_COLLECTOR, FULL_COLLECTOR];
/// Listeners that fall further behind miss some collections.
const MOST_UNDELIVERED: usize = 1024;

#[derive(Clone, Copy)]
struct Event {
    report: Report,
    /// Among those of its kind, from 1.
    number: u64,
    /// The uptime.
    ended: Duration,
}

/// Indexed by [`Collection`].
static LATEST: Mutex<[Option<Event>; 2]> = Mutex::new([None; 2]);
static TO_NOTIFIER: OnceLock<SyncSender<Event>> = OnceLock::new();

pub(crate) fn note_collection(report: &Report) {
    let event = Event { report: *report, number: totals(report.collection).count, ended: uptime() };
    LATEST.lock()[report.collection as usize] = Some(event);
    let _missed = TO_NOTIFIER.get().map(|notifier| notifier.try_send(event));
}

fn latest(kind: Collection) -> Option<Event> {
    LATEST.lock()[kind as usize]
}

/// Without the module `jdk.management`, they have no `GcInfo` and send nothing.
pub(super) fn new_collectors(cx: &mut Context) -> Result<Local> {
    let constructor = match weft_runtime::Loader::boot().named_module_of_package(b"com/sun/management/internal") {
        Some(_) => known_method!(COLLECTOR, "<init>").get(cx)?,
        None => known_method!("sun/management/GarbageCollectorImpl", "<init>").get(cx)?,
    };
    let component = known_class!("java/lang/management/MemoryManagerMXBean").load(cx)?;
    object::new_array_with(cx, component, NAMES, |cx, name| {
        let name = string::from_rust(cx, name)?;
        cx.construct(constructor, arguments![name])
    })
}

fn name_of(collector: impl ToRef) -> Ref {
    known_field!(Ref, "sun/management/MemoryManagerImpl", "name").get(collector)
}

fn kind_of(collector: impl ToRef) -> Collection {
    if string::to_rust(name_of(collector)) == NURSERY_COLLECTOR { Collection::Nursery } else { Collection::Full }
}

fn totals(kind: Collection) -> Totals {
    let heap = vm().heap.statistics();
    if kind == Collection::Nursery { heap.nursery } else { heap.full }
}

fn millis_since_full_collection(_: &mut Context) -> i64 {
    let ended = latest(Collection::Full).map_or(Duration::ZERO, |event| event.ended);
    (uptime() - ended).as_millis() as i64
}

fn latest_info(cx: &mut Context, collector: Local) -> Result<Local> {
    latest(kind_of(collector)).map_or(Ok(Local::NULL), |event| new_info(cx, collector, event))
}

fn new_info(cx: &mut Context, collector: Local, Event { report, number, ended }: Event) -> Result<Local> {
    let component = known_class!("java/lang/management/MemoryUsage").load(cx)?;
    let of_pools = |cx: &mut Context, used| {
        let usage = memory::heap_usage(cx, |_| used)?;
        object::new_array_of(cx, component, &[usage])
    };
    let (before, after) = (of_pools(cx, report.used_bytes_before)?, of_pools(cx, report.used_bytes_after)?);
    let [start, end] = [ended.saturating_sub(report.pause), ended].map(|time| time.as_millis() as i64);
    let extras = cx.new_array(known_class!("java/lang/Object").get(), 0)?;
    let get_builder = known_method!(COLLECTOR, "getGcInfoBuilder").get(cx)?;
    let builder: Local = cx.call(get_builder, arguments![collector])?;

    const DESCRIPTOR: &str = "(Lcom/sun/management/internal/GcInfoBuilder;JJJ\
        [Ljava/lang/management/MemoryUsage;[Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    let constructor = known_method!("com/sun/management/GcInfo", "<init>", DESCRIPTOR).get(cx)?;
    cx.construct(constructor, arguments![builder, number as i64, start, end, before, after, extras])
}

/// The first listener starts the thread, which stays.
fn start_notifier(cx: &mut Context) -> Result<()> {
    if TO_NOTIFIER.get().is_none() {
        let (sender, events) = mpsc::sync_channel(MOST_UNDELIVERED);
        let spawned = thread::Builder::new().name("weft-notifier".into()).spawn(|| deliver(events));
        spawned
            .map_err(|error| cx.throw(Exception::OutOfMemory, format!("unable to create native thread: {error}")))?;
        // The loser of a race drops its sender, which ends its thread.
        let _ = TO_NOTIFIER.set(sender);
    }
    Ok(())
}

fn deliver(events: Receiver<Event>) {
    let Ok(cx) = threads::attach_current(Some("Notification Thread"), true) else { return };
    while let Ok(event) = cx.stopped(|| events.recv()) {
        // The JDK has printed what a listener threw.
        if cx.scoped(|cx| notify(cx, event)).is_err() {
            cx.take_exception();
        }
    }
    threads::detach_current(cx);
}

fn notify(cx: &mut Context, event: Event) -> Result<()> {
    let (kind, collectors) = (event.report.collection, memory::collectors(cx)?);
    let collector = cx.local(object::element(collectors, kind as usize));
    let (info, name) = (new_info(cx, collector, event)?, cx.local(name_of(collector)));
    let action = string::from_rust(cx, if kind == Collection::Full { "end of major GC" } else { "end of minor GC" })?;
    let cause = string::from_rust(cx, "unknown GCCause")?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    let send = known_method!(COLLECTOR, "createGCNotification").get(cx)?;
    cx.call(send, arguments![collector, now, name, action, cause, info])
}
