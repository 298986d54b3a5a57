//! `java.lang.management`.
//!
//! The JDK's libraries answer for the operating system. They would pass everything else to a private table of
//! HotSpot's, so weft replaces those Java methods instead. The ones that are left, such as contention times,
//! memory thresholds and heap dumps, throw `UnsupportedOperationException`.
//!
//! | Module | Job |
//! |---|---|
//! | `memory` | the heap, its pool and its collectors |
//! | `threads` | platform threads, their locks and their deadlocks |
//! | `capture` | one thread at one moment, for a `ThreadInfo` or a dump |
//! | `scheduler` | `VirtualThreadSchedulerMXBean` |

mod capture;
mod memory;
mod scheduler;
mod threads;

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use weft_runtime::class::unloading;
use weft_runtime::{Context, Local, Result, known_class, known_field, leaf, native, string};

use crate::table::{Table, table};

pub(crate) const TABLES: &[Table] = &[TABLE, memory::TABLE, threads::TABLE, capture::TABLE, scheduler::TABLE];

const VM_MANAGEMENT: &str = "sun/management/VMManagementImpl";

const TABLE: Table = table! {
    "sun/management/VMManagementImpl" {
        "getVersion0" => native!(|cx: &mut Context| string::from_rust(cx, "4.0")),
        "initOptionalSupportFields" => leaf!(declare_support),
        "getProcessId" => leaf!(|_: &mut Context| std::process::id() as i32),
        "getStartupTime" => leaf!(start_time),
        "getUptime0" => leaf!(|_: &mut Context| STARTED.0.elapsed().as_millis() as i64),
        "getTotalClassCount" => leaf!(|_: &mut Context| unloading::loaded_count() as i64),
        "getUnloadedClassCount" => leaf!(|_: &mut Context| unloading::unloaded_count() as i64),
        "getVerboseClass" => leaf!(|_: &mut Context| false),
        "getVerboseGC" => leaf!(|_: &mut Context| false),
        "isThreadAllocatedMemoryEnabled" => leaf!(|_: &mut Context| false),
        "isThreadCpuTimeEnabled" => leaf!(|_: &mut Context| true),
    }
    // weft has none of HotSpot's flags.
    "com/sun/management/internal/Flag" {
        "getInternalFlagCount" => leaf!(|_: &mut Context| 0),
        "getAllFlagNames" => native!(no_strings),
        "getFlags" "([Ljava/lang/String;[Lcom/sun/management/internal/Flag;I)I" => leaf!(|_: &mut Context| 0),
    }
};

static STARTED: LazyLock<(Instant, SystemTime)> = LazyLock::new(|| (Instant::now(), SystemTime::now()));

pub(crate) fn note_start() {
    LazyLock::force(&STARTED);
}

fn start_time(_: &mut Context) -> i64 {
    STARTED.1.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

/// The other optional features stay false.
fn declare_support(_: &mut Context) {
    let features = [
        known_field!(bool, VM_MANAGEMENT, "currentThreadCpuTimeSupport"),
        known_field!(bool, VM_MANAGEMENT, "objectMonitorUsageSupport"),
        known_field!(bool, VM_MANAGEMENT, "synchronizerUsageSupport"),
    ];
    features.into_iter().for_each(|feature| feature.set(known_class!(VM_MANAGEMENT).get().mirror(), true));
}

fn no_strings(cx: &mut Context) -> Result<Local> {
    cx.new_array(known_class!("java/lang/String").get(), 0)
}
