//! The one VM of the process, and the table through which it reaches the crates above.

use std::sync::OnceLock;
use std::{fmt, thread};

use weft_classfile::{Bci, Symbol};
use weft_heap::{Heap, Ref, Report, SlotVisitor};
use weft_scheduler::Wait;

use crate::class::archive;
use crate::class::boot_path::BootPath;
use crate::execution::Routine;
use crate::execution::native::Replacement;
use crate::memory::roots;
use crate::options::{Execution, Options, Stress};
use crate::{Context, Loader, Method, Result, Slot, Step, Thread};

/// The JIT, as the runtime and the interpreter see it.
pub trait Compiler: Sync {
    /// The [countdown](Method::set_countdown) that a method starts with.
    fn first_countdown(&self) -> i32;

    /// A call has found the method's countdown run out. Its arguments are in flight, so this must not collect or touch
    /// `Port::arguments`. The call goes to compiled code if the method has some when this returns.
    fn method_is_hot(&self, cx: &mut Context, method: &'static Method);

    /// A loop has found its method's countdown run out. The top frame is interpreted, and stands at the loop's header
    /// `bci`. Returns the step that goes on, in compiled code or as `Step::CONTINUE`.
    fn loop_is_hot(&self, cx: &mut Context, bci: Bci) -> Step;

    /// Of a method with bytecode.
    fn standing(&self, method: &'static Method) -> Standing;

    /// Overrules the compiler's own choices for a method with bytecode, for a test.
    fn direct(&self, method: &'static Method, directive: Directive);

    /// In a full collection: traces the constants of the code that is in use with no frame.
    fn scan_roots(&self, visit: &mut SlotVisitor<'_>);

    /// After the trace: frees the code that can never run again, and lets go of [unloaded](crate::Class::is_unloaded)
    /// classes.
    fn sweep(&self, forward: &dyn Fn(Ref) -> Option<Ref>);
}

/// How far a method has come with the compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Interpreted,
    Queued,
    Compiled,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    /// Compile it soon, with as few guesses as can be, so that it stays compiled.
    Compile,
    /// Discard its code, and never compile or inline it.
    Refuse,
    /// Send its calls back to the interpreter.
    Discard,
    /// Forget its failed guesses, and that it was refused.
    Forget,
}

/// The native methods.
pub struct Natives {
    /// The methods that weft implements of the JDK class with this name.
    pub replacements: fn(Symbol) -> &'static [Replacement],
    /// The body of every other native method: finds its C function and calls it.
    pub call_foreign: fn(&mut Context) -> Step,
    /// The body of `MethodHandle.linkToNative`: a foreign function's downcall.
    pub downcall: fn(&mut Context, &'static Method) -> Step,
    /// This is called in the pause, on the collector's thread.
    pub collection_finished: fn(&Report),
    /// A virtual thread's first step.
    pub begin_thread: Routine,
    /// Its next step once the first has a result. It ends when this one has. Neither needs a frame while the thread runs.
    pub end_thread: fn(&mut Context, Result<Slot>) -> Step,
    /// The step that takes a [guest](Context::set_guest) off its host for a wait, unless it must stay.
    pub unmount_guest: fn(&mut Context, &'static Thread, Wait) -> Option<Step>,
}

pub struct Vm {
    pub options: Options,
    pub heap: &'static Heap,
    /// Hands a value to the top frame, which is interpreted, and runs it.
    pub interpret: fn(&mut Context, Slot) -> Step,
    /// `None` under `-Xint`.
    pub compiler: Option<&'static dyn Compiler>,
    pub natives: Natives,
    pub boot_path: BootPath,
}

static VM: OnceLock<Vm> = OnceLock::new();

#[inline(always)]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has started")
}

/// Ends the process for a reason that no Java code could handle.
#[cold]
pub fn fatal(reason: fmt::Arguments<'_>) -> ! {
    eprintln!("weft: {reason}");
    // SAFETY: `_exit` has no precondition. Unlike `exit`, it destroys nothing under the other threads.
    unsafe { libc::_exit(1) }
}

/// Why the VM could not start.
pub type StartError = Box<dyn std::error::Error + Send + Sync>;

/// HotSpot's default on Linux.
const DEFAULT_STACK_BYTES: usize = 1 << 20;

impl Vm {
    /// Starts the heap, attaches the calling OS thread, and loads the classes that the runtime itself needs.
    pub fn start(
        options: Options,
        interpret: fn(&mut Context, Slot) -> Step,
        compiler: Option<&'static dyn Compiler>,
        natives: Natives,
    ) -> Result<&'static mut Context, StartError> {
        crate::thread::start_scheduler(&options.scheduling)?;
        let sizes = weft_heap::Options {
            max_bytes: options.allowance.heap_bytes,
            initial_bytes: options.memory.initial_heap_bytes.unwrap_or(0),
            memory_bytes: options.allowance.memory_bytes,
            workers: options.allowance.processors,
        };
        // Each takes some milliseconds.
        let heap = thread::scope(|scope| {
            let _runs_without = thread::Builder::new().spawn_scoped(scope, || archive::open(&options));
            Heap::init(sizes, &roots::Runtime)
        })?;
        let boot_path = BootPath::open(&options)?;
        let compiler = compiler.filter(|_| options.execution != Execution::Interpreted);
        VM.set(Vm { options, heap, interpret, compiler, natives, boot_path }).map_err(|_| "a process has one VM")?;

        let cx = Context::attach(Thread::allocate())?;
        cx.scoped(load_core).map_err(|_| "the JDK's core classes cannot be loaded")?;
        if vm().options.stress != Stress::default() {
            crate::thread::stress::start()?;
        }
        Ok(cx)
    }

    /// The depth at which a stack of this nominal size overflows. Slots and frames are wider than HotSpot's, so a
    /// program that fits there is given more here.
    pub fn stack_bytes(&self, nominal: usize) -> u32 {
        nominal.saturating_mul(2).clamp(64 << 10, 1 << 30) as u32
    }

    pub fn default_stack_bytes(&self) -> u32 {
        self.stack_bytes(self.options.memory.max_stack_bytes.unwrap_or(DEFAULT_STACK_BYTES))
    }

    pub(crate) fn first_countdown(&self) -> i32 {
        self.compiler.map_or(i32::MAX, Compiler::first_countdown)
    }

    /// Asks the compiler about a method whose countdown has run out, and tells whether it now has compiled code.
    #[cold]
    pub fn method_is_hot(&self, cx: &mut Context, method: &'static Method) -> bool {
        match self.compiler {
            Some(compiler) => compiler.method_is_hot(cx, method),
            None => method.set_countdown(i32::MAX),
        }
        method.compiled_entry().is_some()
    }

    /// The same for a loop. See [`Compiler::loop_is_hot`].
    #[cold]
    pub fn loop_is_hot(&self, cx: &mut Context, bci: Bci) -> Step {
        let Some(compiler) = self.compiler else {
            cx.method_frame().method().set_countdown(i32::MAX);
            return Step::CONTINUE;
        };
        compiler.loop_is_hot(cx, bci)
    }
}

/// What the runtime takes for loaded, beyond the classes of the objects that it is given.
const CORE_CLASSES: [&str; 6] = [
    "java/lang/String",
    "java/lang/Module",
    "java/lang/ClassLoader",
    "java/lang/LinkageError",
    "java/lang/VirtualMachineError",
    "java/lang/ClassNotFoundException",
];

fn load_core(cx: &mut Context) -> Result<()> {
    crate::class::define::bootstrap(cx)?;
    for name in CORE_CLASSES {
        Loader::boot().load(cx, Symbol::new(name))?;
    }
    crate::exception::bootstrap(cx)
}
