//! Clocks, standard streams, the heap's size, and exit.

use std::time::{Duration, SystemTime};

use weft_runtime::heap::Collection;
use weft_runtime::memory::known::KnownField;
use weft_runtime::metrics::Time;
use weft_runtime::{
    Context, Exception, Local, Ref, Result, known_class, known_field, leaf, native, object, string, vm,
};

use super::nothing;
use crate::table::{Table, table};

const SYSTEM: &str = "java/lang/System";

pub const TABLE: Table = table! {
    "java/lang/System" {
        "registerNatives" => leaf!(nothing),
        "nanoTime" => leaf!(nano_time),
        "currentTimeMillis" => leaf!(|_: &mut Context| since_epoch().as_millis() as i64),
        "setIn0" => leaf!(|cx: &mut Context, stream: Ref| set_stream(cx, known_field!(Ref, SYSTEM, "in"), stream)),
        "setOut0" => leaf!(|cx: &mut Context, stream: Ref| set_stream(cx, known_field!(Ref, SYSTEM, "out"), stream)),
        "setErr0" => leaf!(|cx: &mut Context, stream: Ref| set_stream(cx, known_field!(Ref, SYSTEM, "err"), stream)),
        "mapLibraryName" => native!(library_file_name),
    }
    "java/lang/Runtime" {
        "availableProcessors" => leaf!(|_: &mut Context| vm().options.allowance.processors.get() as i32),
        "freeMemory" => leaf!(free_memory),
        "totalMemory" => leaf!(|_: &mut Context| vm().heap.statistics().committed_bytes as i64),
        "maxMemory" => leaf!(|_: &mut Context| vm().heap.max_bytes() as i64),
        "gc" => native!(collect),
    }
    "java/lang/Shutdown" {
        "beforeHalt" => leaf!(nothing),
        "halt0" => native!(halt),
    }
    "jdk/internal/misc/VM" {
        "initialize" => leaf!(nothing),
        "getNanoTimeAdjustment" => leaf!(nanos_since),
        "latestUserDefinedLoader0" => native!(latest_user_defined_loader),
    }
    "jdk/internal/misc/Unsafe" {
        "getLoadAverage0" => leaf!(load_averages),
    }
    "jdk/internal/perf/Perf" {
        "highResCounter" => leaf!(nano_time),
        "highResFrequency" => leaf!(|_: &mut Context| NANOS_PER_SECOND),
    }
};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

fn nano_time(_: &mut Context) -> i64 {
    Time::now().as_nanos() as i64
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The wall clock, counted from a second of the epoch, or -1 if that second is too far off.
fn nanos_since(_: &mut Context, epoch_second: i64) -> i64 {
    let now = since_epoch();
    match (now.as_secs() as i64).saturating_sub(epoch_second) {
        seconds if seconds.unsigned_abs() < 1 << 32 => seconds * NANOS_PER_SECOND + i64::from(now.subsec_nanos()),
        _ => -1,
    }
}

fn set_stream(cx: &Context, field: &KnownField<Ref>, stream: Ref) {
    field.set(cx, known_class!(SYSTEM).get().mirror(), stream);
}

fn library_file_name(cx: &mut Context, name: Ref) -> Result<Local> {
    if name.is_null() {
        return Err(cx.throw_bare(Exception::NullPointer));
    }
    let units: Vec<u16> = "lib".encode_utf16().chain(string::to_utf16(name)).chain(".so".encode_utf16()).collect();
    string::from_utf16(cx, &units)
}

fn collect(_: &mut Context) {
    if !vm().options.memory.ignores_explicit_collections {
        vm().heap.collect(Collection::Full);
    }
}

fn free_memory(_: &mut Context) -> i64 {
    let heap = vm().heap.statistics();
    (heap.committed_bytes - heap.used_bytes) as i64
}

fn halt(cx: &mut Context, status: i32) {
    weft_runtime::class::archive::save(cx);
    // Native libraries' exit handlers may call Java, or wait for a thread that does.
    cx.stopped(|| std::process::exit(status))
}

/// The loader of the newest method that is not the JDK's own. Serialisation resolves class names with it.
fn latest_user_defined_loader(cx: &mut Context) -> Local {
    let mut loaders = cx.activations().map(|activation| activation.method.class.loader);
    loaders.find(|loader| !loader.is_trusted()).map_or(Local::NULL, |loader| loader.object())
}

fn load_averages(_: &mut Context, _this: Ref, mut averages: Ref, count: i32) -> i32 {
    let averages = &mut object::elements_mut::<f64>(&mut averages)[..count as usize];
    // SAFETY: the slice has room for `count` values.
    unsafe { libc::getloadavg(averages.as_mut_ptr(), count) }
}
