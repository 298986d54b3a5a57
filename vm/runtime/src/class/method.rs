//! A method, and which code runs it.

use std::fmt;
use std::mem::offset_of;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};

use weft_classfile::{AccessFlags, Code, Hints, Kind, MethodDescriptor, ReferenceMaps, RomMethod, Symbol};
use weft_continuations::stubs;

use super::Dispatch;
use crate::execution::frame::method_frame_bytes;
use crate::execution::sites::{Cell, Sites};
use crate::memory::arena::{AtomicLow, Low};
use crate::{Class, Context, Slot, Step, vm};

/// What runs a method that has no compiled code.
#[derive(Clone, Copy)]
pub enum Body {
    Bytecode,
    Abstract,
    /// Rust, with a frame that holds the arguments. See [`native!`](crate::native).
    Native(fn(&mut Context) -> Step),
    /// The same, unless `attempt` takes the call with no frame. See [`frameless!`](crate::frameless).
    Frameless {
        attempt: fn(&mut Context) -> Option<Step>,
        native: fn(&mut Context) -> Step,
        shortcut: Option<Shortcut>,
    },
    /// Rust that never collects, throws, blocks or walks the stack. See [`leaf!`](crate::leaf).
    Leaf(fn(&mut Context, &[Slot]) -> Slot),
    /// `invokeBasic` or a `linkTo` method: picks the real callee from `Port::arguments`, and has no frame.
    Linker(fn(&mut Context, &'static Method) -> Step),
}

/// The usual case of a method, which compiled code tries first. It is a leaf that takes the first four arguments, none of
/// them floating-point. It gives zero if it has done nothing, and otherwise the result, or 1 for `void`.
pub type Shortcut = extern "C" fn(&mut Context, Slot, Slot, Slot, Slot) -> Slot;

/// It lies in the low arena.
#[repr(C)]
pub struct Method {
    /// Compiled code, or the exit stub.
    entry: AtomicUsize,
    sites: AtomicLow<Cell>,
    /// What is left until the compiler is asked. Calls and loops count it down.
    countdown: AtomicI32,
    /// See [`method_frame_bytes`].
    pub frame_bytes: u32,
    pub max_locals: u16,
    /// The receiver included.
    pub argument_slots: u16,
    pub flags: AccessFlags,
    pub hints: Hints,
    pub result: Kind,
    overridden: AtomicBool,
    pub dispatch: Dispatch,
    pub body: Body,
    pub name: Symbol,
    pub descriptor: Symbol,
    pub class: &'static Class,
    /// For a linker, the declaration that it is an instance of.
    pub rom: &'static RomMethod,
    code_length: u32,
    original: Option<Low<Method>>,
    reference_maps: OnceLock<Box<ReferenceMaps>>,
    /// A word for the tier that supplies the body: a JNI method's binding, or the compiler's record.
    pub attachment: AtomicUsize,
}

impl Method {
    /// Of the address that compiled code calls.
    pub const ENTRY_OFFSET: usize = offset_of!(Method, entry);
    /// Of the `bool` behind [`Method::is_overridden`].
    pub const OVERRIDDEN_OFFSET: usize = offset_of!(Method, overridden);
    /// How many turns of a loop a call counts for.
    pub const CALL_WEIGHT: i32 = 8;

    pub(crate) fn new(class: &'static Class, rom: &'static RomMethod, body: Body, dispatch: Dispatch) -> Self {
        let code = rom.code().filter(|_| matches!(body, Body::Bytecode));
        let argument_slots = rom.argument_slots() as u16;
        let max_locals = code.map_or(argument_slots, Code::max_locals);
        // One more operand than the class file asks for holds a call's appendix.
        let operands = code.map_or(0, |code| usize::from(code.max_stack()) + 1);
        let replaces_bytecode = code.is_none() && rom.code().is_some();
        Self {
            entry: AtomicUsize::new(stubs::exit().addr()),
            sites: AtomicLow::none(),
            countdown: AtomicI32::new(vm().first_countdown()),
            frame_bytes: method_frame_bytes(usize::from(max_locals) + operands) as u32,
            max_locals,
            argument_slots,
            flags: rom.flags(),
            hints: rom.hints(),
            result: rom.descriptor().as_method_descriptor().result().kind(),
            overridden: AtomicBool::new(false),
            dispatch,
            body,
            name: rom.name(),
            descriptor: rom.descriptor(),
            class,
            rom,
            code_length: code.map_or(0, |code| code.bytecode().len() as u32),
            original: replaces_bytecode
                .then(|| Low::new(class.cohort.store.keep(Self::new(class, rom, Body::Bytecode, Dispatch::Direct)))),
            reference_maps: OnceLock::new(),
            attachment: AtomicUsize::new(0),
        }
    }

    /// An instance of a signature-polymorphic declaration.
    pub(crate) fn instantiate(&self, descriptor: Symbol, body: Body) -> Self {
        let signature = descriptor.as_method_descriptor();
        Self {
            descriptor,
            argument_slots: (signature.parameter_slots() + usize::from(!self.is_static())) as u16,
            result: signature.result().kind(),
            hints: Hints::HIDDEN,
            ..Self::new(self.class, self.rom, body, Dispatch::Direct)
        }
    }

    #[inline(always)]
    pub fn is_bytecode(&self) -> bool {
        matches!(self.body, Body::Bytecode)
    }

    #[inline(always)]
    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }

    #[inline(always)]
    pub fn is_synchronized(&self) -> bool {
        self.flags.contains(AccessFlags::SYNCHRONIZED)
    }

    pub fn is_private(&self) -> bool {
        self.flags.contains(AccessFlags::PRIVATE)
    }

    pub fn is_abstract(&self) -> bool {
        self.flags.contains(AccessFlags::ABSTRACT)
    }

    pub fn is_constructor(&self) -> bool {
        self.name == "<init>"
    }

    /// Whether stack traces leave it out.
    pub fn is_hidden(&self) -> bool {
        self.hints.contains(Hints::HIDDEN) || self.class.is_hidden
    }

    /// Whether a loaded class overrides this method of a class. It is set before that class can have an instance.
    #[inline]
    pub fn is_overridden(&self) -> bool {
        self.overridden.load(Ordering::Acquire)
    }

    pub(super) fn mark_overridden(&self) {
        self.overridden.store(true, Ordering::Release);
    }

    /// Of a method with bytecode.
    pub fn code(&self) -> &'static Code {
        self.rom.code().expect("the method has bytecode")
    }

    /// Of a method that weft replaces: its twin that runs the JDK's bytecode.
    pub fn original(&self) -> Option<&'static Method> {
        self.original.map(Low::get)
    }

    /// The receiver included.
    pub fn argument_kinds(&self) -> impl Iterator<Item = Kind> + Clone + use<> {
        let receiver = (!self.is_static()).then_some(Kind::Reference);
        receiver.into_iter().chain(self.descriptor.as_method_descriptor().parameter_kinds())
    }

    #[inline(always)]
    pub fn compiled_entry(&self) -> Option<*const u8> {
        let entry = self.entry.load(Ordering::Acquire);
        (entry != stubs::exit().addr()).then_some(entry as *const u8)
    }

    /// Sends later calls to compiled code or, with `None`, back to the method's body.
    ///
    /// # Safety
    /// `entry` is registered code that does what the method does, by the compiled calling convention.
    pub unsafe fn set_compiled_entry(&self, entry: Option<*const u8>) {
        self.entry.store(entry.unwrap_or(stubs::exit()).addr(), Ordering::Release);
    }

    /// Counts a call in the interpreter, and tells whether the compiler should be asked.
    #[inline(always)]
    pub fn count_call(&self) -> bool {
        self.count_down(Self::CALL_WEIGHT)
    }

    /// The same for a turn of a loop.
    #[inline(always)]
    pub fn count_loop(&self) -> bool {
        self.count_down(1)
    }

    #[inline(always)]
    fn count_down(&self, weight: i32) -> bool {
        let left = self.countdown.load(Ordering::Relaxed) - weight;
        if left >= 0 {
            self.countdown.store(left, Ordering::Relaxed);
        }
        left < 0
    }

    /// Once the countdown has run out, the compiler is asked at every call and turn until it sets a new one.
    pub fn set_countdown(&self, countdown: i32) {
        self.countdown.store(countdown.max(0), Ordering::Relaxed);
    }

    /// Of a method with bytecode.
    #[inline(always)]
    pub fn sites(&self) -> Sites {
        let first = self.sites.get().unwrap_or_else(|| self.allocate_sites());
        // SAFETY: `allocate_sites` made them with this length.
        unsafe { Sites::new(first, self.code_length) }
    }

    /// Whether it has bytecode that either tier has begun with.
    pub fn has_sites(&self) -> bool {
        self.sites.get().is_some()
    }

    #[cold]
    fn allocate_sites(&self) -> &'static Cell {
        assert!(self.is_bytecode(), "{self} has no bytecode");
        self.sites.set_once(Sites::allocate(&self.class.cohort.store, self.code_length))
    }

    /// Of a method with bytecode.
    pub fn reference_maps(&self) -> &ReferenceMaps {
        let rom = self.class.rom().expect("a class with bytecode comes from a file");
        self.reference_maps.get_or_init(|| {
            // Only a class that was not verified can fail.
            let maps = ReferenceMaps::compute(rom, self.rom);
            Box::new(maps.unwrap_or_else(|error| crate::fatal(format_args!("{self:?} is malformed: {error}"))))
        })
    }
}

compared_by_address!(Method);

/// A method as linkage errors spell it: `'int java.lang.String.indexOf(int, int)'`.
pub fn describe(class: &Class, name: Symbol, descriptor: Symbol) -> String {
    describe_signature(class, name, descriptor.as_method_descriptor())
}

/// As [`describe`], for a name and a descriptor that are not interned.
pub fn describe_signature(class: &Class, name: impl fmt::Display, signature: MethodDescriptor<'_>) -> String {
    let parameters: Vec<_> = signature.parameters().map(|it| it.to_string()).collect();
    format!("'{} {class}.{name}({})'", signature.result(), parameters.join(", "))
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&describe(self.class, self.name, self.descriptor))
    }
}

impl fmt::Debug for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}{}", self.class, self.name, self.descriptor)
    }
}
