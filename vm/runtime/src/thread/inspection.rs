//! Pauses in which threads are looked at, and the record of all pauses.

use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weft_heap::Ref;
use weft_metrics::jvm::{PauseKind, PauseSeries};
use weft_metrics::threads::Identity;
use weft_metrics::{TimingRecorder, Timings};

use super::{Continuation, Thread, safepoint};
use crate::{Context, known_class, known_field, string};

/// Reports cut a name short at this many characters, so that their size follows the number of threads.
const MAX_NAME_LENGTH: usize = 256;

/// A pause. While it lasts no object moves, and the threads that have stopped stay as they are.
#[derive(Default)]
pub struct Pause {
    /// By the number of each thread that is mounted on a stopped OS thread: the continuation that it is in.
    mounted: FxHashMap<u32, &'static Continuation>,
    /// By the number of each stopped host: its guest.
    guests: FxHashMap<u32, &'static Thread>,
    has_stragglers: bool,
    /// A carrier that has not stopped may mount any thread.
    has_straggling_carrier: bool,
}

impl Pause {
    /// Runs `body` in a pause, on an OS thread that runs no Java. `None` if another pause outlasts `for_turn`. Threads
    /// that have not stopped after `for_threads` are left running.
    pub fn take<R>(for_turn: Duration, for_threads: Duration, body: impl FnOnce(&Pause) -> R) -> Option<R> {
        let mut pause = Self::default();
        let began = safepoint::try_stop_the_world(for_turn, for_threads, |it| pause.note(it))?;
        let result = body(&pause);
        safepoint::resume_the_world();
        record(PauseKind::Inspection, began.elapsed());
        Some(result)
    }

    fn note(&mut self, sighting: Sighting<'_>) {
        match sighting {
            Sighting::Stopped(cx) => {
                self.mounted.insert(cx.thread.number(), cx.continuation);
                self.guests.extend(cx.guest().map(|guest| (cx.thread.number(), guest)));
            }
            Sighting::Running { is_carrier } => {
                self.has_stragglers = true;
                self.has_straggling_carrier |= is_carrier;
            }
        }
    }

    /// Whether some OS thread is still running.
    pub fn has_stragglers(&self) -> bool {
        self.has_stragglers
    }

    /// The [guest](Context::set_guest) of a platform thread that has stopped.
    pub fn guest_of(&self, host: &Thread) -> Option<&'static Thread> {
        self.guests.get(&host.number()).copied()
    }

    /// The continuation that `thread` is in. `None` if its stack may change, because an OS thread is still running.
    pub fn innermost(&self, thread: &'static Thread) -> Option<&'static Continuation> {
        match thread.mounted_on() {
            Some(_) => self.mounted.get(&thread.number()).copied(),
            None if self.has_straggling_carrier => None,
            None => Some(thread.innermost.get().unwrap_or(&thread.root)),
        }
    }
}

/// An OS thread, as a pause finds it.
pub(super) enum Sighting<'a> {
    Stopped(&'a Context),
    Running { is_carrier: bool },
}

impl Context {
    /// Runs `body` in a pause that every thread has joined. It must not allocate. This is a safepoint.
    pub fn inspect_threads<R>(&mut self, body: impl FnOnce(&mut Context, &Pause) -> R) -> R {
        self.with_world_stopped(|cx| {
            let mut pause = Pause::default();
            // SAFETY: this thread began the pause.
            unsafe { safepoint::for_each_context(|it| pause.note(Sighting::Stopped(it))) };
            body(cx, &pause)
        })
    }
}

/// Of a `java.lang.Thread`. The caller is running, or holds a pause.
pub fn identity_of(thread: Ref) -> Identity {
    const THREAD: &str = "java/lang/Thread";
    let name = known_field!(Ref, THREAD, "name").get(thread).non_null();
    let name = name.map(|name| string::units_in(name, 0..string::length(name).min(MAX_NAME_LENGTH)));
    Identity {
        id: known_field!(i64, THREAD, "tid").get(thread),
        name: String::from_utf16_lossy(&name.unwrap_or_default()),
        is_virtual: known_class!("java/lang/BaseVirtualThread").is_instance(thread),
    }
}

#[derive(Default)]
struct History {
    time_to_safepoint: TimingRecorder,
    lengths: [TimingRecorder; PauseKind::COUNT],
}

static HISTORY: LazyLock<Mutex<Box<History>>> = LazyLock::new(Mutex::default);

pub(crate) fn record(kind: PauseKind, length: Duration) {
    HISTORY.lock().lengths[kind as usize].record(length.as_nanos() as u64, 1);
}

pub(super) fn record_time_to_safepoint(time: Duration) {
    HISTORY.lock().time_to_safepoint.record(time.as_nanos() as u64, 1);
}

/// The pauses so far.
pub fn pause_series() -> PauseSeries {
    let read = |recorder: &TimingRecorder| {
        let mut timings = Timings::default();
        recorder.add_to(&mut timings);
        timings
    };
    let history = HISTORY.lock();
    PauseSeries { time_to_safepoint: read(&history.time_to_safepoint), lengths: history.lengths.each_ref().map(read) }
}
