//! When to compile a method, and when to throw its code away.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use weft_classfile::Bci;
use weft_runtime::options::Execution;
use weft_runtime::{Compiler, Context, Directive, Method, Slot, Standing, Step, vm};

use crate::build::Request;
use crate::graph::{Reason, Trap};
use crate::pipeline::Pipeline;
use crate::queue::Queue;
use crate::world::MethodId;
use crate::{Refusal, Statistics, switches};

/// In turns of a loop. See [`Method::CALL_WEIGHT`].
const WARM_UP: i32 = 1000 * Method::CALL_WEIGHT;
/// How long the interpreter goes on before it asks again about a method that waits in the queue.
const PATIENCE: i32 = 100 * Method::CALL_WEIGHT;
/// After this many failures a method is compiled with no guesses, which bounds its recompilations.
const MOST_GUESSES: u32 = 12;

static COMPILED: AtomicUsize = AtomicUsize::new(0);
static DEOPTIMIZATIONS: AtomicU64 = AtomicU64::new(0);

pub fn statistics() -> Statistics {
    Statistics {
        compiled_methods: COMPILED.load(Ordering::Relaxed),
        deoptimizations: DEOPTIMIZATIONS.load(Ordering::Relaxed),
    }
}

/// What compiled code took for granted at one instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guess {
    pub method: MethodId,
    pub bci: Bci,
    pub reason: Reason,
}

impl Guess {
    pub fn of(trap: &Trap) -> Self {
        Self { method: trap.position.method, bci: trap.position.bci, reason: trap.reason }
    }
}

/// What the compiler remembers of a method.
pub struct Record {
    pub method: MethodId,
    /// How often the interpreter has asked for it since it was queued.
    pub demand: AtomicU32,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    failed: FxHashSet<(Bci, Reason)>,
    failures: u32,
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
    is_retired: AtomicBool,
}

impl Record {
    fn existing(method: MethodId) -> Option<&'static Self> {
        // SAFETY: only `of` writes the attachment of a method with bytecode, with a leaked record.
        unsafe { ptr::with_exposed_provenance::<Self>(method.attachment.load(Ordering::Acquire)).as_ref() }
    }

    fn of(method: MethodId) -> &'static Self {
        Self::existing(method).unwrap_or_else(|| {
            let record = Box::leak(Box::new(Self { method, demand: AtomicU32::new(0), history: Mutex::default() }));
            let address = ptr::from_ref(record).expose_provenance();
            let _ = method.attachment.compare_exchange(0, address, Ordering::AcqRel, Ordering::Acquire);
            Self::of(method)
        })
    }

    /// Compiles the method or a loop in it, and puts the code to use. `cx` is given if it may stop meanwhile.
    pub fn compile(&'static self, loop_entry: Option<Bci>, pipeline: &mut Pipeline, cx: Option<&mut Context>) {
        let version = &*Box::leak(Box::new(Version { record: self, loop_entry, is_retired: AtomicBool::new(false) }));
        let speculates = self.history.lock().failures < MOST_GUESSES && vm().options.execution != Execution::Compiled;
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
        if history.version.take().is_some_and(|version| !version.is_retired.swap(true, Ordering::Relaxed)) {
            COMPILED.fetch_sub(1, Ordering::Relaxed);
            // SAFETY: no code is installed.
            unsafe { self.method.set_compiled_entry(None) };
        }
        self.method.set_countdown(WARM_UP);
    }
}

impl Version {
    /// Notes that this code has left to the interpreter. Frames that are still in it go on, as each of its guesses is
    /// guarded.
    pub fn has_failed(&self, guess: Guess) {
        DEOPTIMIZATIONS.fetch_add(1, Ordering::Relaxed);
        if guess.reason == Reason::Throws {
            return;
        }
        Record::of(guess.method).history.lock().failed.insert((guess.bci, guess.reason));
        if self.is_retired.swap(true, Ordering::Relaxed) {
            return;
        }
        let method = self.record.method;
        switches().log(format_args!("retired {method:?}: {:?} at {:?}@{}", guess.reason, guess.method, guess.bci));
        COMPILED.fetch_sub(1, Ordering::Relaxed);
        let mut history = self.record.history.lock();
        history.failures += 1;
        match self.loop_entry {
            Some(header) => history.loops.retain(|&(bci, _)| bci != header),
            // SAFETY: no code is installed.
            None => unsafe { method.set_compiled_entry(None) },
        }
        // The profile gets longer to see what was new each time, so a link that always fails costs little.
        let first = if vm().options.execution == Execution::Compiled { 2 } else { WARM_UP / 4 };
        method.set_countdown(first.saturating_mul(1 << history.failures.saturating_sub(1).min(20)));
    }
}

pub fn has_failed(method: MethodId, bci: Bci, reason: Reason) -> bool {
    Record::existing(method).is_some_and(|record| record.history.lock().failed.contains(&(bci, reason)))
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
    /// Has a method or a loop compiled, unless something of that method is already waiting.
    fn request(&'static self, record: &'static Record, loop_entry: Option<Bci>) {
        record.method.set_countdown(PATIENCE);
        if std::mem::replace(&mut record.history.lock().is_queued, true) {
            record.demand.fetch_add(1, Ordering::Relaxed);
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
        let known = record.history.lock().loops.iter().find(|(header, _)| *header == bci).map(|&(_, entry)| entry);
        match known {
            _ if frame.slots_in_use() != usize::from(method.max_locals) => method.set_countdown(WARM_UP),
            Some(Some(entry)) => return enter_loop(cx, entry),
            Some(None) => method.set_countdown(WARM_UP),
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
                record.history.lock().failures = MOST_GUESSES;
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
                history.failed.clear();
                (history.failures, history.is_refused) = (0, false);
                method.set_countdown(self.first_countdown());
            }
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
