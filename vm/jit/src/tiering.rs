//! When to compile a method, and when to throw its code away.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;
use weft_classfile::Bci;
use weft_heap::{Ref, SlotVisitor};
use weft_runtime::options::Execution;
use weft_runtime::{Compiler, Context, Directive, Method, Slot, Standing, Step, vm};

use crate::build::Request;
use crate::graph::Reason;
use crate::history::{Guess, Sites};
use crate::pipeline::Pipeline;
use crate::queue::Queue;
use crate::reclaim::{self, Belongings, Lease};
use crate::world::{self, MethodId};
use crate::{Refusal, Statistics, switches};

/// In turns of a loop. See [`Method::CALL_WEIGHT`].
const WARM_UP: i32 = 1000 * Method::CALL_WEIGHT;
/// How long the interpreter goes on before it asks again about a method that waits in the queue.
const PATIENCE: i32 = 100 * Method::CALL_WEIGHT;
/// How often a method's first code may leave to the interpreter before it is replaced. That costs far less than a
/// compilation does, and shows the profile where the new path leads. Each later code may do so twice as often.
const TOLERANCE: u32 = 64;
/// What one request adds to a method's demand, so that halving leaves something of it.
const DEMAND_STEP: u32 = 256;
/// After this many retirements a method is compiled with no guesses, which bounds its recompilations.
const MOST_GUESSES: u32 = 12;

static JIT: OnceLock<Jit> = OnceLock::new();
static COMPILED: AtomicUsize = AtomicUsize::new(0);
static DEOPTIMIZATIONS: AtomicU64 = AtomicU64::new(0);

pub fn statistics() -> Statistics {
    Statistics {
        compiled_methods: COMPILED.load(Ordering::Relaxed),
        deoptimizations: DEOPTIMIZATIONS.load(Ordering::Relaxed),
    }
}

/// What the compiler remembers of a method.
pub struct Record {
    pub method: MethodId,
    /// How often the interpreter has asked for it since it was queued.
    pub demand: AtomicU32,
    pub sites: Mutex<Sites>,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    retirements: u32,
    code_bytes: usize,
    is_queued: bool,
    is_refused: bool,
    /// The code that the method was last given.
    version: Option<&'static Version>,
    /// By loop header. `None` if the loop cannot be compiled.
    loops: Vec<(Bci, Option<LoopEntry>)>,
}

#[derive(Clone, Copy)]
struct LoopEntry {
    address: usize,
    frame_bytes: usize,
}

/// One compilation of a method or of a loop in it.
pub struct Version {
    record: &'static Record,
    loop_entry: Option<Bci>,
    /// How many more of its guesses may fail.
    tolerance: AtomicU32,
    has_failed: AtomicBool,
    /// From when the code is installed until it is retired.
    is_in_use: AtomicBool,
    pub belongings: Belongings,
}

impl Record {
    pub fn existing(method: MethodId) -> Option<&'static Self> {
        // SAFETY: only `of` writes the attachment of a method with bytecode, with a record that lasts as long as it.
        unsafe { ptr::with_exposed_provenance::<Self>(method.attachment.load(Ordering::Acquire)).as_ref() }
    }

    pub fn of(method: MethodId) -> &'static Self {
        Self::existing(method).unwrap_or_else(|| {
            let (demand, sites, history) = Default::default();
            let record = method.class.cohort.store.keep(Self { method, demand, sites, history });
            let address = ptr::from_ref(record).expose_provenance();
            let _ = method.attachment.compare_exchange(0, address, Ordering::AcqRel, Ordering::Acquire);
            Self::of(method)
        })
    }

    /// Compiles the method or a loop in it, and puts the code to use. `cx` is given if it may stop meanwhile.
    pub fn compile(&'static self, loop_entry: Option<Bci>, pipeline: &mut Pipeline, cx: Option<&mut Context>) {
        let (retirements, is_eager) = (self.history.lock().retirements, vm().options.execution == Execution::Compiled);
        let tolerance = AtomicU32::new(if is_eager { 0 } else { TOLERANCE << retirements.min(20) });
        let (has_failed, is_in_use, belongings) = Default::default();
        let lease = Lease::of_new(Version { record: self, loop_entry, tolerance, has_failed, is_in_use, belongings });
        let version = lease.0;
        let speculates = retirements < MOST_GUESSES && !is_eager;
        let request = Request { method: self.method, loop_entry, speculates };
        let compiled =
            if switches().admits_another() { pipeline.compile(request, version, cx) } else { Err(Refusal::Excluded) };
        if let Err(refusal) = &compiled {
            switches().log(format_args!("refused {:?}: {refusal}", self.method));
        }

        let mut history = self.history.lock();
        history.is_queued = false;
        if history.is_refused && loop_entry.is_none() {
            return;
        }
        if loop_entry.is_none() {
            history.version.into_iter().for_each(|outgrown| outgrown.retire(&mut history));
            self.method.set_countdown(if is_eager { 0 } else { WARM_UP });
        }
        version.is_in_use.store(compiled.is_ok(), Ordering::Relaxed);
        COMPILED.fetch_add(compiled.is_ok().into(), Ordering::Relaxed);
        match (loop_entry, compiled.ok()) {
            (Some(bci), code) => {
                history
                    .loops
                    .push((bci, code.map(|code| LoopEntry { address: code.body, frame_bytes: code.frame_bytes })));
            }
            (None, Some(code)) => {
                history.code_bytes = code.bytes;
                history.version = Some(version);
                // SAFETY: the pipeline has registered the code, which it made from this method.
                unsafe { self.method.set_compiled_entry(Some(ptr::with_exposed_provenance(code.entry))) };
            }
            (None, None) => history.is_refused = true,
        }
    }

    fn discard(&self) {
        let mut history = self.history.lock();
        history.version.take().into_iter().for_each(|version| version.retire(&mut history));
        self.method.set_countdown(WARM_UP);
    }
}

impl Version {
    /// Notes that this code has left to the interpreter. It stays in use until that has happened too often, and even
    /// then frames that are still in it go on, as each of its guesses is guarded.
    pub fn has_failed(&self, guess: Guess) {
        DEOPTIMIZATIONS.fetch_add(1, Ordering::Relaxed);
        guess.count_failure();
        if guess.reason == Reason::Delegated || !self.is_in_use() {
            return;
        }
        let method = self.record.method;
        if !self.has_failed.swap(true, Ordering::Relaxed) {
            switches().log(format_args!("failed {method:?}: {:?} at {:?}@{}", guess.reason, guess.method, guess.bci));
        }
        if self.tolerance.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_ok() {
            return;
        }
        let jit = JIT.get().expect("the compiler made this code");
        if matches!(jit, Jit::Background(_)) && self.loop_entry.is_none() {
            // It is better than none while its successor waits in the queue.
            return jit.request(self.record, None);
        }
        let mut history = self.record.history.lock();
        self.retire(&mut history);
        // The wait doubles each time, so that a link that always fails costs little.
        let first = if matches!(jit, Jit::Eager(_)) { 1_i32 } else { PATIENCE };
        method.set_countdown(first << history.retirements.min(20));
    }

    pub fn is_in_use(&self) -> bool {
        self.is_in_use.load(Ordering::Relaxed)
    }

    /// Makes its method forget it. If it was still in use, no guess of its own was to blame.
    pub fn withdraw(&self) {
        let mut history = self.record.history.lock();
        let retirements = history.retirements;
        self.retire(&mut history);
        history.retirements = retirements;
        history.version.take_if(|version| ptr::eq(*version, self));
    }

    fn retire(&self, history: &mut History) {
        if !self.is_in_use.swap(false, Ordering::Relaxed) {
            return;
        }
        switches().log(format_args!("retired {:?}", self.record.method));
        COMPILED.fetch_sub(1, Ordering::Relaxed);
        history.retirements += 1;
        match self.loop_entry {
            Some(header) => history.loops.retain(|&(bci, _)| bci != header),
            // SAFETY: no code is installed.
            None => unsafe { self.record.method.set_compiled_entry(None) },
        }
    }
}

pub fn is_refused(method: MethodId) -> bool {
    Record::existing(method).is_some_and(|record| record.history.lock().is_refused)
}

/// The size of the machine code that a method last compiled to, or zero.
pub fn code_bytes(method: MethodId) -> usize {
    Record::existing(method).map_or(0, |record| record.history.lock().code_bytes)
}

pub enum Jit {
    Background(Queue),
    /// For `-Xcomp`: the thread that wants the code compiles it.
    Eager(Mutex<Pipeline>),
}

impl Jit {
    pub fn install(self) -> &'static Self {
        JIT.get_or_init(|| self)
    }

    /// Has a method or a loop compiled, unless something of that method is already waiting.
    fn request(&'static self, record: &'static Record, loop_entry: Option<Bci>) {
        record.method.set_countdown(PATIENCE);
        if let Self::Background(queue) = self {
            queue.count_request();
        }
        if std::mem::replace(&mut record.history.lock().is_queued, true) {
            record.demand.fetch_add(DEMAND_STEP, Ordering::Relaxed);
            return;
        }
        match self {
            Self::Background(queue) => queue.push(record, loop_entry),
            Self::Eager(pipeline) => {
                record.method.set_countdown(0);
                record.compile(loop_entry, &mut pipeline.lock(), None);
            }
        }
    }
}

impl Compiler for &'static Jit {
    fn first_countdown(&self) -> i32 {
        match self {
            Jit::Eager(_) => 0,
            Jit::Background(_) => WARM_UP,
        }
    }

    fn method_is_hot(&self, _: &mut Context, method: &'static Method) {
        let record = Record::of(MethodId(method));
        if record.history.lock().is_refused {
            method.set_countdown(i32::MAX);
        } else if method.compiled_entry().is_none() {
            self.request(record, None);
        }
    }

    fn loop_is_hot(&self, cx: &mut Context, bci: Bci) -> Step {
        let frame = cx.method_frame();
        let (method, record) = (frame.method(), Record::of(MethodId(frame.method())));
        let history = record.history.lock();
        let known = history.loops.iter().find(|(header, _)| *header == bci).map(|&(_, entry)| entry);
        let has_failed = history.version.is_some_and(|version| version.has_failed.load(Ordering::Relaxed));
        let is_outgrown = has_failed && history.retirements < MOST_GUESSES;
        drop(history);
        match known {
            _ if frame.slots_in_use() != usize::from(method.max_locals) => method.set_countdown(WARM_UP),
            Some(Some(entry)) => return enter_loop(cx, entry),
            Some(None) => method.set_countdown(WARM_UP),
            // The frame may be one that the method's code has given up.
            None if is_outgrown && method.compiled_entry().is_some() => self.request(record, None),
            // Most loops end soon. One that is still interpreted when its method has been compiled does not.
            None if method.compiled_entry().is_some() || matches!(self, Jit::Eager(_)) => {
                self.request(record, Some(bci))
            }
            None => self.method_is_hot(cx, method),
        }
        Step::CONTINUE
    }

    fn standing(&self, method: &'static Method) -> Standing {
        let history = Record::of(MethodId(method)).history.lock();
        match method.compiled_entry() {
            Some(_) => Standing::Compiled,
            None if history.is_refused => Standing::Refused,
            None if history.is_queued => Standing::Queued,
            None => Standing::Interpreted,
        }
    }

    fn direct(&self, method: &'static Method, directive: Directive) {
        let record = Record::of(MethodId(method));
        match directive {
            Directive::Compile if self.standing(method) == Standing::Interpreted => {
                record.history.lock().retirements = MOST_GUESSES;
                self.request(record, None);
            }
            Directive::Compile => {}
            Directive::Refuse => {
                record.history.lock().is_refused = true;
                record.discard();
            }
            Directive::Discard => record.discard(),
            Directive::Forget => {
                let mut history = record.history.lock();
                record.sites.lock().clear();
                (history.retirements, history.is_refused) = (0, false);
                method.set_countdown(self.first_countdown());
            }
        }
    }

    fn scan_roots(&self, visit: &mut SlotVisitor<'_>) {
        reclaim::scan_roots(visit);
    }

    fn sweep(&self, forward: &dyn Fn(Ref) -> Option<Ref>) {
        reclaim::sweep(forward);
        world::forget_unloaded();
        if let Jit::Background(queue) = self {
            queue.forget_unloaded();
        }
    }
}

/// Replaces the interpreted frame on top with compiled code.
fn enter_loop(cx: &mut Context, entry: LoopEntry) -> Step {
    if cx.make_room(entry.frame_bytes).is_err() {
        return Step::Throw;
    }
    let frame = cx.method_frame();
    let locals = (0..usize::from(frame.method().max_locals)).map(|local| frame.slot(local));
    for (argument, slot) in cx.port.arguments.iter_mut().zip(locals.chain([Slot::from(frame.monitor())])) {
        *argument = slot.0;
    }
    cx.pop_frame();
    Step::Enter(ptr::with_exposed_provenance(entry.address))
}
