//! The CPU time and the allocation of each platform thread.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;
use weft_runtime::{Context, Ref, leaf, object, vm};

use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "sun/management/VMManagementImpl" {
        "isThreadCpuTimeEnabled" => leaf!(|_: &mut Context| TELLS_TIME.load(Relaxed)),
        "isThreadAllocatedMemoryEnabled" => leaf!(|_: &mut Context| TELLS_BYTES.load(Relaxed)),
    }
    "sun/management/ThreadImpl" {
        "setThreadCpuTimeEnabled0" => leaf!(|_: &mut Context, on: bool| TELLS_TIME.store(on, Relaxed)),
        "setThreadAllocatedMemoryEnabled0" => leaf!(|_: &mut Context, on: bool| TELLS_BYTES.store(on, Relaxed)),
        "getThreadTotalCpuTime0" => leaf!(|cx: &mut Context, id: i64| read(cx, id, Meter::cpu_time)),
        "getThreadUserCpuTime0" => leaf!(|cx: &mut Context, id: i64| read(cx, id, Meter::user_time)),
        "getThreadAllocatedMemory0" => leaf!(|cx: &mut Context, id: i64| read(cx, id, Meter::allocated)),
        "getThreadTotalCpuTime1" => leaf!(|cx: &mut Context, ids: Ref, to: Ref| read_all(cx, ids, to, Meter::cpu_time)),
        "getThreadUserCpuTime1" => leaf!(|cx: &mut Context, ids: Ref, to: Ref| read_all(cx, ids, to, Meter::user_time)),
        "getThreadAllocatedMemory1" => leaf!(|cx: &mut Context, ids: Ref, to: Ref| read_all(cx, ids, to, Meter::allocated)),
        "getTotalThreadAllocatedMemory" => leaf!(|_: &mut Context| vm().heap.statistics().allocated_bytes as i64),
    }
};

const UNKNOWN: i64 = -1;

static TELLS_TIME: AtomicBool = AtomicBool::new(true);
static TELLS_BYTES: AtomicBool = AtomicBool::new(true);
/// By thread id.
static METERS: Mutex<BTreeMap<i64, Meter>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
struct Meter {
    cpu_clock: libc::clockid_t,
    tally: Arc<AtomicUsize>,
}

impl Meter {
    fn of_current(cx: &Context) -> Self {
        let mut cpu_clock = 0;
        // SAFETY: the thread is alive, and `cpu_clock` can be written.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut cpu_clock) };
        Self { cpu_clock, tally: cx.mutator.tally().clone() }
    }

    fn cpu_time(&self) -> i64 {
        nanos_of(self.cpu_clock)
    }

    /// The low two bits of a CPU clock say what it counts, and 1 is Linux's `CPUCLOCK_VIRT`.
    fn user_time(&self) -> i64 {
        nanos_of(self.cpu_clock & !3 | 1)
    }

    fn allocated(&self) -> i64 {
        self.tally.load(Relaxed) as i64
    }
}

/// The calling OS thread now runs the platform thread with this id.
pub(crate) fn start_metering(cx: &Context, id: i64) {
    METERS.lock().insert(id, Meter::of_current(cx));
}

pub(crate) fn stop_metering(id: i64) {
    METERS.lock().remove(&id);
}

/// An id of 0 is the current thread.
fn read(cx: &Context, id: i64, reading: fn(&Meter) -> i64) -> i64 {
    let meter = if id == 0 { Some(Meter::of_current(cx)) } else { METERS.lock().get(&id).cloned() };
    meter.as_ref().map_or(UNKNOWN, reading)
}

fn read_all(cx: &Context, ids: Ref, mut results: Ref, reading: fn(&Meter) -> i64) {
    let pairs = object::elements_mut::<i64>(&mut results).iter_mut().zip(object::elements::<i64>(&ids));
    pairs.for_each(|(result, &id)| *result = read(cx, id, reading));
}

fn nanos_of(clock: libc::clockid_t) -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` can be written.
    if unsafe { libc::clock_gettime(clock, &mut time) } == 0 {
        time.tv_sec * 1_000_000_000 + time.tv_nsec
    } else {
        UNKNOWN
    }
}
