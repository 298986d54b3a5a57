//! Running virtual threads for the scheduler.

use std::io;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use weft_continuations::{Stack, StackPool};
use weft_scheduler::{Carrier, Config, Fetch, Host, Outcome, Remote, Runner, Scheduler};

use super::record::prefetch;
use super::safepoint::{self, RemoteContext, Requests};
use super::{Place, Thread, patterns, pin, stress};
use crate::execution::driver::{Stop, drive};
use crate::options::Scheduling;
use crate::{Context, Step, fatal, vm};

/// With more roomy stacks than this, a thread that unmounts has its stack folded or packed, unless it is hot.
const FEW_ROOMY_STACKS: usize = 8192;
/// With more than this, even a hot one has: it may be about to wait for long.
const MANY_ROOMY_STACKS: usize = 65536;
/// A stack that is larger is shrunk at an unmount if most of it is free.
const LARGE_STACK_BYTES: usize = 64 << 10;

const PREFETCHED_STACK_BYTES: usize = 512;
const THREAD_OBJECT_BYTES: usize = 160;
/// What was allocated this close to a new thread is likely to be its task, or its place in an executor.
const NEIGHBOUR_BYTES: usize = 96;

static SCHEDULER: OnceLock<&'static Scheduler> = OnceLock::new();

#[inline]
pub fn scheduler() -> &'static Scheduler {
    SCHEDULER.get().expect("the VM has started")
}

/// Best called while the process has one thread: see [`Scheduler::prepare_process`].
pub(crate) fn start_scheduler(options: &Scheduling) -> io::Result<()> {
    let config = Config {
        carriers: options.carriers,
        max_carriers: options.max_carriers.get(),
        bind_carriers: options.bind_carriers,
        time_slice: options.time_slice,
        ..Config::default()
    };
    // SAFETY: the only task is `&Thread`, which is what `Mounter` takes.
    let scheduler = unsafe { Scheduler::start(config, Runtime) }?;
    SCHEDULER.get_or_init(|| scheduler);
    Ok(())
}

struct Runtime;

impl Host for Runtime {
    fn carry(&self, carrier: &Carrier) {
        static CARRIERS: AtomicU32 = AtomicU32::new(1);
        let idle = Thread::allocate();
        let cx = Context::attach(idle).unwrap_or_else(|error| fatal(format_args!("cannot start a carrier: {error}")));
        cx.os_thread.carrier = carrier;
        cx.os_thread.number = CARRIERS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the scheduler drops its copies before `serve` returns.
        let remote = unsafe { RemoteContext::new(cx) };
        let moves_stacks = vm().options.stress.stacks;
        carrier.serve(&mut Mounter { cx, idle, remote, mounts: 0, moves_stacks, shape: Vec::new() });
        cx.end();
    }

    fn is_paused(&self) -> bool {
        safepoint::is_paused()
    }
}

impl Remote for RemoteContext {
    fn preempt(&self) {
        self.request(Requests::PREEMPT);
    }

    fn is_stuck(&self) -> bool {
        !self.is_running() || self.is_pinned()
    }
}

/// Whether there are so many threads that stacks are packed, and few records are in the cache.
#[inline(always)]
pub(super) fn is_crowded() -> bool {
    StackPool::usage().roomy_blocks > FEW_ROOMY_STACKS
}

#[inline(always)]
fn prefetch_data(thread: &Thread) {
    // SAFETY: the thread is runnable and this carrier has it, so nothing changes its stack.
    let stack = unsafe { &*thread.root.stack.get() };
    let object = thread.object().field_address(0);
    if stack.size() == 0 {
        prefetch(object.wrapping_byte_sub(NEIGHBOUR_BYTES), THREAD_OBJECT_BYTES + 2 * NEIGHBOUR_BYTES);
    } else {
        prefetch(stack.sp(), (stack.used() + stack.sp().addr() % 64).min(PREFETCHED_STACK_BYTES));
        prefetch(object, THREAD_OBJECT_BYTES);
    }
}

/// How often a thread has been mounted in quick succession. Packing the stack of a hot one would be wasted work.
#[derive(Clone, Copy, Default)]
pub(super) struct Heat {
    /// The carrier's count of mounts at the latest one.
    last_mount: u16,
    streak: u8,
}

impl Heat {
    /// How many other mounts may come between two in a streak.
    const GAP: u16 = 1024;
    const HOT_STREAK: u8 = 8;

    fn after_mount(self, mounts: u16) -> Self {
        let is_quick = mounts.wrapping_sub(self.last_mount) < Self::GAP;
        Self { last_mount: mounts, streak: if is_quick { self.streak.saturating_add(1) } else { 0 } }
    }
}

/// One carrier's side of the scheduler.
struct Mounter<'a> {
    cx: &'a mut Context,
    /// The thread that is current while the carrier sleeps. It has no object, and never runs.
    idle: &'static Thread,
    remote: RemoteContext,
    mounts: u16,
    moves_stacks: bool,
    /// Scratch space for folding.
    shape: Vec<u64>,
}

impl Runner for Mounter<'_> {
    type Task = &'static Thread;

    /// Inlined, so that no return comes between one thread's exit and the next one's resumption: the processor then
    /// predicts the returns of the Java frames.
    #[inline(always)]
    fn run(&mut self, thread: &'static Thread, _: &Carrier) -> Outcome {
        let cx = &mut *self.cx;
        cx.mount(thread);
        cx.gate.set_pinned(false);
        cx.has_native_state = false;
        self.mounts = self.mounts.wrapping_add(1);
        let step = if cx.stack().has_room(0) && !self.moves_stacks { Step::CONTINUE } else { prepare_stack(cx) };
        let outcome = drive(cx, step, |cx, stop| match stop {
            Stop::Finished(_) if thread.is_ending.replace(false) => ControlFlow::Break(Outcome::Ended),
            Stop::Finished(result) => {
                thread.is_ending.set(true);
                ControlFlow::Continue((vm().natives.end_thread)(cx, result))
            }
            Stop::Suspended => pin::try_unmount(cx).map_or(ControlFlow::Continue(Step::CONTINUE), ControlFlow::Break),
        });
        cx.unmount();
        if outcome == Outcome::Ended {
            cx.take_exception();
            cx.free_thread(thread);
        } else if is_crowded() || cx.stack().size() > LARGE_STACK_BYTES || self.moves_stacks {
            self.trim_stack();
        }
        outcome
    }

    #[inline(always)]
    fn prefetch(&mut self, thread: &'static Thread, part: Fetch) {
        match part {
            Fetch::Record => thread.prefetch(),
            Fetch::Data => prefetch_data(thread),
        }
    }

    fn blocking(&mut self, sleep: &mut dyn FnMut()) {
        self.cx.mount(self.idle);
        self.cx.stacks.publish();
        self.cx.stopped(sleep);
    }

    fn remote(&self) -> Box<dyn Remote> {
        Box::new(self.remote)
    }
}

/// Readies a stack that is empty, packed or folded, and gives the thread's first step on it.
#[inline(never)]
fn prepare_stack(cx: &mut Context) -> Step {
    let is_new = cx.stack().size() == 0;
    let prepared = cx.change_stack(|stack, pool| match is_new {
        true => Stack::roomy(pool).map(|roomy| *stack = roomy),
        false => stack.grow(pool, Context::WAIT_BYTES),
    });
    // The thread may be in a monitor's queue, so it is in no state to take an exception.
    if let Err(error) = prepared {
        fatal(format_args!("no memory for a virtual thread's stack: {error}"));
    }
    if is_new {
        return (vm().natives.begin_thread)(cx);
    }
    if vm().options.stress.stacks {
        stress::move_stack(cx);
    }
    Step::CONTINUE
}

impl Mounter<'_> {
    /// Gives back what the stack of a thread that is unmounting does not need.
    #[inline(never)]
    fn trim_stack(&mut self) {
        let thread = self.cx.thread;
        let heat = thread.heat.get().after_mount(self.mounts);
        thread.heat.set(heat);
        let limit = if heat.streak >= Heat::HOT_STREAK { MANY_ROOMY_STACKS } else { FEW_ROOMY_STACKS };
        let gives_up_block = StackPool::usage().roomy_blocks > limit
            || self.moves_stacks && self.cx.stack().used() <= Stack::MOST_FOLDED_BYTES;
        // A dump finds in the frames themselves which monitors and classes a thread holds or awaits.
        let may_fold = thread.innermost.get().is_none()
            && thread.monitors_held.get() == 0
            && matches!(thread.place(), Place::Nowhere | Place::Joining)
            && !thread.awaits_class.get();
        // With no memory for the move, the stack stays where it is.
        let _ = self.cx.change_stack(|stack, pool| match stack.size() {
            _ if gives_up_block && may_fold && patterns::fold(stack, pool, &mut self.shape) => Ok(()),
            _ if gives_up_block => stack.pack(pool),
            LARGE_STACK_BYTES.. => stack.shrink(pool),
            _ => Ok(()),
        });
    }
}
