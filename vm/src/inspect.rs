//! What the endpoints may ask, at any time and from any OS thread that runs no Java.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use weft_metrics::specializations::Report;
use weft_metrics::{Probes, Snapshot};
use weft_natives::diagnosis;
use weft_runtime::thread::pin_sites;
use weft_runtime::vm;

static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// Call it before [`run`](crate::run), which then looks for deadlocks in the background. Until the VM has started,
/// every answer is empty.
pub fn probes() -> Probes {
    IS_WATCHED.store(true, Ordering::Relaxed);
    Probes {
        snapshot: || once_started(snapshot).unwrap_or_default(),
        pins: pin_sites::report,
        specializations: weft_jit::specializations,
        threads: || once_started(diagnosis::summary).unwrap_or_default(),
        dump: |sink| once_started(|| diagnosis::dump(sink)).unwrap_or(Ok(())),
    }
}

/// The runtime has started.
pub(crate) fn begin() -> io::Result<()> {
    HAS_STARTED.store(true, Ordering::Release);
    weft_natives::dump_threads_on_quit();
    // SAFETY: the handler runs no Java code, and waits for no Java thread.
    if vm().options.print_specializations && unsafe { libc::atexit(print_specializations) } != 0 {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    if IS_WATCHED.load(Ordering::Relaxed) { diagnosis::watch_for_deadlocks() } else { Ok(()) }
}

extern "C" fn print_specializations() {
    let text = weft_jit::specializations().ranked(Report::USUAL_LIMIT).to_string();
    let _nowhere_to_report = io::stderr().write_all(text.as_bytes());
}

fn once_started<R>(probe: impl FnOnce() -> R) -> Option<R> {
    HAS_STARTED.load(Ordering::Acquire).then(probe)
}

fn snapshot() -> Snapshot {
    let code = weft_jit::statistics();
    Snapshot {
        compiled_methods: code.compiled_methods as u64,
        deoptimizations: code.deoptimizations,
        ..diagnosis::snapshot()
    }
}
