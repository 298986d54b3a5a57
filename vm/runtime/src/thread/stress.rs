//! `--stress`: rare events, as often as is bearable.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weft_heap::Collection;

use super::safepoint::{self, Requests};
use crate::{Context, vm};

const TICK: Duration = Duration::from_micros(100);
/// The program runs this many times as long as a slow event took, before the next of its kind.
const REST_FACTOR: u32 = 2;
/// Moving a stack that is deeper than this is a slow event: it could take the whole of every tick.
const DEEP_STACK_BYTES: usize = 32 << 10;
const NURSERY_COLLECTIONS_PER_FULL: u32 = 15;

/// Starts the thread that has every running thread poll.
pub(crate) fn start() -> io::Result<()> {
    let tick = || loop {
        std::thread::sleep(TICK);
        safepoint::request_all(Requests::STRESS);
    };
    std::thread::Builder::new().name("weft-stress".into()).spawn(tick).map(drop)
}

/// Returns whether to preempt the thread.
pub(super) fn at_poll(cx: &mut Context) -> bool {
    let stress = vm().options.stress;
    if stress.stacks {
        move_stack(cx);
    }
    if stress.gc {
        collect();
    }
    stress.preempt
}

pub(crate) fn move_stack(cx: &mut Context) {
    static DEEP_MOVES: Pace = Pace::new();
    let is_deep = cx.stack().used() > DEEP_STACK_BYTES;
    // With no memory for the move, the stack stays where it is.
    let mut move_it = || _ = cx.change_stack(|stack, pool| stack.move_and_poison(pool));
    if is_deep { DEEP_MOVES.run_if_rested(move_it) } else { move_it() }
}

fn collect() {
    static COLLECTIONS: Pace = Pace::new();
    static COUNT: AtomicU32 = AtomicU32::new(1);
    COLLECTIONS.run_if_rested(|| {
        let is_full = COUNT.fetch_add(1, Ordering::Relaxed).is_multiple_of(NURSERY_COLLECTIONS_PER_FULL + 1);
        vm().heap.collect(if is_full { Collection::Full } else { Collection::Nursery });
    });
}

/// When a slow event may next happen.
struct Pace(Mutex<Option<Instant>>);

impl Pace {
    const fn new() -> Self {
        Self(Mutex::new(None))
    }

    fn run_if_rested(&self, event: impl FnOnce()) {
        let start = Instant::now();
        // Never waited for, so it may be held across a collection.
        let Some(mut next) = self.0.try_lock().filter(|next| next.is_none_or(|next| next <= start)) else { return };
        event();
        *next = Some(Instant::now() + start.elapsed() * REST_FACTOR);
    }
}
