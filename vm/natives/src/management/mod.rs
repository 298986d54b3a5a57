//! `java.lang.management`.
//!
//! The JDK's libraries answer for the operating system. They would pass everything else to a private table of
//! HotSpot's, so weft replaces those Java methods instead. The ones that are left, such as contention times,
//! memory thresholds and heap dumps, throw `UnsupportedOperationException`.
//!
//! | Module | Job |
//! |---|---|
//! | `memory` | the heap and its pool |
//! | `collections` | the collectors, and what each collection did |
//! | `flags` | the `-XX` options whose values programs ask for |
//! | `threads` | platform threads, their locks and their deadlocks |
//! | `usage` | their CPU time and allocation |
//! | `capture` | one thread at one moment, for a `ThreadInfo` or a dump |
//! | `scheduler` | `VirtualThreadSchedulerMXBean` |

mod capture;
mod collections;
mod flags;
mod memory;
mod scheduler;
mod threads;
mod usage;

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use weft_runtime::class::unloading;
use weft_runtime::{Context, Exception, Ref, Result, known_class, known_field, leaf, native, string};

pub(crate) use collections::note_collection;
pub(crate) use usage::{start_metering, stop_metering};

use crate::table::{Table, table};

pub(crate) const TABLES: &[Table] = &[
    TABLE,
    memory::TABLE,
    collections::TABLE,
    flags::TABLE,
    threads::TABLE,
    usage::TABLE,
    capture::TABLE,
    scheduler::TABLE,
];

const VM_MANAGEMENT: &str = "sun/management/VMManagementImpl";

const TABLE: Table = table! {
    "sun/management/VMManagementImpl" {
        "getVersion0" => native!(|cx: &mut Context| string::from_rust(cx, "4.0")),
        "initOptionalSupportFields" => leaf!(declare_support),
        "getProcessId" => leaf!(|_: &mut Context| std::process::id() as i32),
        "getStartupTime" => leaf!(start_time),
        "getUptime0" => leaf!(|_: &mut Context| uptime().as_millis() as i64),
        "getTotalClassCount" => leaf!(|_: &mut Context| unloading::loaded_count() as i64),
        "getUnloadedClassCount" => leaf!(|_: &mut Context| unloading::unloaded_count() as i64),
        "getVerboseClass" => leaf!(|_: &mut Context| false),
        "getVerboseGC" => leaf!(|_: &mut Context| false),
    }
    "sun/management/MemoryImpl" {
        "setVerboseGC" => native!(|cx: &mut Context, _this: Ref, on: bool| set_verbose(cx, on)),
    }
    "sun/management/ClassLoadingImpl" {
        "setVerboseClass" => native!(set_verbose),
    }
    // Tools find the local connector through the attach API, which weft lacks. So it would be a port that serves no one.
    "jdk/internal/agent/Agent" {
        "startLocalManagementAgent" => leaf!(|_: &mut Context| {}),
    }
};

static STARTED: LazyLock<(Instant, SystemTime)> = LazyLock::new(|| (Instant::now(), SystemTime::now()));

pub(crate) fn note_start() {
    LazyLock::force(&STARTED);
}

fn set_verbose(cx: &mut Context, on: bool) -> Result<()> {
    if on { Err(cx.throw(Exception::UnsupportedOperation, "weft has no verbose output")) } else { Ok(()) }
}

fn uptime() -> Duration {
    STARTED.0.elapsed()
}

fn start_time(_: &mut Context) -> i64 {
    STARTED.1.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

/// The other optional features stay false.
fn declare_support(_: &mut Context) {
    let features = [
        known_field!(bool, VM_MANAGEMENT, "currentThreadCpuTimeSupport"),
        known_field!(bool, VM_MANAGEMENT, "otherThreadCpuTimeSupport"),
        known_field!(bool, VM_MANAGEMENT, "threadAllocatedMemorySupport"),
        known_field!(bool, VM_MANAGEMENT, "objectMonitorUsageSupport"),
        known_field!(bool, VM_MANAGEMENT, "synchronizerUsageSupport"),
    ];
    features.into_iter().for_each(|feature| feature.set(known_class!(VM_MANAGEMENT).get().mirror(), true));
}
