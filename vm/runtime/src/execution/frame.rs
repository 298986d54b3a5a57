//! The frames that Rust makes on a movable stack.
//!
//! ```text
//!           method frame          resume frame      entry frame
//!           +----------------+    +------------+    +------------+
//!           | return_to_host |    | (the same) |    | (the same) |
//! fp ->     | caller's fp    |    |            |    |            |
//!           +----------------+    +------------+    +------------+
//!           | method, pc     |    | kind, count|    | kind       |
//!           | top, ...       |    | resume     |    +------------+
//!           | monitor        |    | word       |
//!           | operand stack  |    | object     |
//! sp ->     | locals         |    +------------+
//!           +----------------+
//! ```
//!
//! The 32 bits at `fp - 8` tell the kinds apart: a small number, or the address of a method. Locals and operands
//! ascend from `sp`, so a call's arguments are a slice.

use std::ptr;

use weft_classfile::Bci;
use weft_continuations::{ALIGNMENT, EXIT_KIND, FIRST_HOST_KIND, FrameLink, PRESERVING_KIND, Top, stubs};
use weft_heap::Ref;

use crate::memory::arena::Low;
use crate::{Context, Method, Result, Slot, Step};

const ENTRY_KIND: u32 = FIRST_HOST_KIND as u32;
const RESUME_KIND: u32 = ENTRY_KIND + 1;

/// The top of an interpreted or native method's frame. It ends at the frame pointer.
#[repr(C)]
pub struct MethodHeader {
    /// What a synchronized method has locked.
    pub monitor: Ref,
    /// How many slots, locals included, are in use. A callee's arguments are not among them.
    pub top: u32,
    pub pending: Pending,
    /// Whether the caller is an interpreted frame, which the interpreter can go back to without the driver.
    pub caller_is_interpreted: bool,
    pub method: Low<Method>,
    /// The address of the current instruction's [cell](super::sites), or 0 in a native method.
    pub pc: u32,
}

/// What is left of the current instruction when a value comes back to an interpreted frame.
#[derive(Clone, Copy)]
#[repr(C, align(2))]
pub struct Pending {
    /// The length of the instruction, or 0 to run it again.
    pub advance: u8,
    pub result_slots: u8,
}

impl Pending {
    pub const RETRY: Self = Self { advance: 0, result_slots: 0 };
}

/// The bytes between the frame pointer and the stack pointer of a method frame.
pub const fn method_frame_bytes(slots: usize) -> usize {
    (size_of::<MethodHeader>() + slots * size_of::<Slot>()).next_multiple_of(ALIGNMENT)
}

/// What a routine keeps while it waits, or while Java code runs for it.
#[derive(Clone, Copy)]
pub struct Saved {
    /// Updated by the collector while it lies in the frame.
    pub object: Ref,
    pub word: u64,
    pub count: u32,
}

impl Saved {
    pub const NOTHING: Self = Self { object: Ref::NULL, word: 0, count: 0 };
    /// What [`Context::then`] pushes.
    pub const FRAME_BYTES: usize = size_of::<FrameLink>() + size_of::<ResumeFrame>();
}

/// The rest of a routine. It gets what was handed to its frame, which is already popped.
pub type Resume = fn(&mut Context, Saved, Result<Slot>) -> Step;

/// A routine in the middle of its work: the reason why blocking and class initialisation need not pin.
#[repr(C)]
pub struct ResumeFrame {
    pub object: Ref,
    pub word: u64,
    pub resume: Resume,
    kind: u32,
    pub count: u32,
}

/// Where Rust called into Java, or the bottom of a thread. Results and exceptions stop here.
#[repr(C)]
struct EntryFrame {
    _padding: u64,
    kind: u64,
}

/// A frame that is not compiled code's. It is valid until it is popped or its stack moves.
#[derive(Clone, Copy)]
pub enum HostFrame {
    Method(MethodFrame),
    Resume(*mut ResumeFrame),
    Entry,
    /// Compiled code called a routine, or a method that is not compiled.
    Exit,
    /// Compiled code failed its stack check or poll.
    Preserving,
}

impl HostFrame {
    /// # Safety
    /// `fp` is the frame pointer of a frame that Rust or an exit stub made.
    #[inline(always)]
    pub unsafe fn at(fp: *mut u64) -> Self {
        const EXIT: u32 = EXIT_KIND as u32;
        const PRESERVING: u32 = PRESERVING_KIND as u32;
        // SAFETY: each such frame has its kind below the frame pointer.
        match unsafe { *fp.sub(1).cast::<u32>() } {
            EXIT => Self::Exit,
            PRESERVING => Self::Preserving,
            ENTRY_KIND => Self::Entry,
            RESUME_KIND => Self::Resume(fp.cast::<ResumeFrame>().wrapping_sub(1)),
            _ => Self::Method(MethodFrame(fp)),
        }
    }

    /// Two words that are equal for frames of one size with their references in the same places. The first is too small
    /// to be an address of code.
    ///
    /// # Safety
    /// As for [`HostFrame::at`].
    #[inline(always)]
    pub(crate) unsafe fn shape_at(fp: *mut u64) -> [u64; 2] {
        // SAFETY: the caller vouches for the frame.
        unsafe {
            let position = match Self::at(fp) {
                Self::Method(frame) => u64::from((*frame.header()).pc) << 32 | u64::from((*frame.header()).top),
                _ => 0,
            };
            [(*fp.sub(1).cast::<u32>()).into(), position]
        }
    }
}

/// The frame of an interpreted or native method. It is valid until it is popped or its stack moves.
#[derive(Clone, Copy)]
pub struct MethodFrame(*mut u64);

impl MethodFrame {
    /// Lays out a frame for `method` below `top`, with no slot filled.
    ///
    /// # Safety
    /// The stack has room for the link and `method.frame_bytes`.
    #[inline(always)]
    pub unsafe fn lay_out(top: Top, method: Low<Method>, pc: u32, caller_is_interpreted: bool) -> Self {
        // SAFETY: the caller vouches for the room.
        unsafe {
            let frame = Self(link(top));
            let (monitor, pending, top) = (Ref::NULL, Pending::RETRY, method.get().max_locals.into());
            frame.header().write(MethodHeader { monitor, top, pending, caller_is_interpreted, method, pc });
            frame
        }
    }

    /// # Safety
    /// `fp` is the frame pointer of a method frame.
    #[inline(always)]
    pub unsafe fn at(fp: *mut u64) -> Self {
        Self(fp)
    }

    #[inline(always)]
    pub fn fp(self) -> *mut u64 {
        self.0
    }

    #[inline(always)]
    pub fn header(self) -> *mut MethodHeader {
        self.0.cast::<MethodHeader>().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn method(self) -> &'static Method {
        // SAFETY: `self` is a live method frame.
        unsafe { (*self.header()).method.get() }
    }

    /// Local 0, which is also the frame's stack pointer.
    #[inline(always)]
    pub fn slots(self) -> *mut Slot {
        self.0.wrapping_byte_sub(self.method().frame_bytes as usize).cast()
    }

    #[inline]
    pub fn slot(self, index: usize) -> Slot {
        debug_assert!(method_frame_bytes(index + 1) <= self.method().frame_bytes as usize);
        // SAFETY: the slot lies in this live frame.
        unsafe { *self.slots().add(index) }
    }

    #[inline]
    pub fn set_slot(self, index: usize, value: Slot) {
        assert!(method_frame_bytes(index + 1) <= self.method().frame_bytes as usize);
        // SAFETY: the slot lies in this live frame.
        unsafe { *self.slots().add(index) = value };
    }

    /// How many slots, locals included, are in use.
    #[inline]
    pub fn slots_in_use(self) -> usize {
        // SAFETY: `self` is a live method frame.
        unsafe { (*self.header()).top as usize }
    }

    /// The current instruction, or `None` in a native method.
    #[inline]
    pub fn bci(self) -> Option<Bci> {
        // SAFETY: `self` is a live method frame.
        let pc = unsafe { (*self.header()).pc };
        (pc != 0).then(|| self.method().sites().bci_of(pc))
    }

    /// Puts an interpreted frame at `bci` with `operands` slots on its operand stack.
    pub fn set_position(self, bci: Bci, operands: u16, pending: Pending) {
        let method = self.method();
        // SAFETY: `self` is a live method frame.
        let header = unsafe { &mut *self.header() };
        header.pc = method.sites().pc_of(bci);
        header.top = u32::from(method.max_locals) + u32::from(operands);
        header.pending = pending;
    }

    #[inline]
    pub fn monitor(self) -> Ref {
        // SAFETY: `self` is a live method frame.
        unsafe { (*self.header()).monitor }
    }

    #[inline]
    pub fn set_monitor(self, object: Ref) {
        // SAFETY: `self` is a live method frame.
        unsafe { (*self.header()).monitor = object };
    }
}

/// Pushes a link to the frame at `top`, and returns the new frame pointer.
///
/// # Safety
/// There is room for the link.
#[inline(always)]
unsafe fn link(top: Top) -> *mut u64 {
    // SAFETY: the caller vouches for the room.
    unsafe {
        let link = top.sp.cast::<FrameLink>().sub(1);
        link.write(FrameLink { caller: top.fp, return_address: stubs::return_to_host() });
        link.cast()
    }
}

/// The top of the stack once the frame at `fp` is gone.
///
/// # Safety
/// `fp` is the frame pointer of a live frame.
#[inline(always)]
pub unsafe fn beneath(fp: *mut u64) -> Top {
    let link = fp.cast::<FrameLink>();
    // SAFETY: every frame pointer points to a link.
    unsafe { Top { sp: link.add(1).cast(), fp: (*link).caller } }
}

impl Context {
    /// The top frame of the current stack, which has one whenever Java code called Rust.
    #[inline(always)]
    pub fn top_frame(&self) -> HostFrame {
        let fp = self.stack().fp();
        assert!(!fp.is_null(), "the stack is empty");
        // SAFETY: while Rust runs, the top frame is never compiled code's.
        unsafe { HostFrame::at(fp) }
    }

    /// The top frame, for a native method or the interpreter, which know that it is theirs.
    #[inline(always)]
    pub fn method_frame(&self) -> MethodFrame {
        match self.top_frame() {
            HostFrame::Method(frame) => frame,
            _ => unreachable!("the top frame is not a method's"),
        }
    }

    /// Pushes a frame for `method` at its first instruction, and fills no slot. It does not check for overflow.
    #[inline]
    pub fn push_method_frame(&mut self, method: &'static Method) -> Result<MethodFrame> {
        self.make_room(size_of::<FrameLink>() + method.frame_bytes as usize)?;
        let pc = if method.is_bytecode() { method.sites().pc_of(0) } else { 0 };
        // SAFETY: the room was just made, and the new frame is the top.
        unsafe {
            let frame = MethodFrame::lay_out(self.stack().top(), Low::new(method), pc, false);
            self.set_top(Top { sp: frame.slots().cast(), fp: frame.0 });
            Ok(frame)
        }
    }

    /// Arranges for `resume` to get the next result or exception that is handed to the top frame. It does not collect
    /// unless it fails.
    #[inline]
    pub fn then(&mut self, resume: Resume, Saved { object, word, count }: Saved) -> Result<()> {
        self.push(ResumeFrame { object, word, resume, kind: RESUME_KIND, count })
    }

    #[inline]
    pub(crate) fn push_entry_frame(&mut self) -> Result<()> {
        self.push(EntryFrame { _padding: 0, kind: ENTRY_KIND.into() })
    }

    #[inline]
    fn push<T>(&mut self, frame: T) -> Result<()> {
        const { assert!(size_of::<T>().is_multiple_of(ALIGNMENT)) };
        self.make_room(size_of::<FrameLink>() + size_of::<T>())?;
        // SAFETY: the room was just made, and the new frame is the top.
        unsafe {
            let fp = link(self.stack().top());
            let sp = fp.cast::<T>().sub(1);
            ptr::write(sp, frame);
            self.set_top(Top { sp: sp.cast(), fp });
        }
        Ok(())
    }

    /// Pops the top frame, whose caller must not be compiled code. It does not release a method's monitor.
    #[inline(always)]
    pub fn pop_frame(&mut self) {
        let fp = self.stack().fp();
        assert!(!fp.is_null(), "the stack is empty");
        // SAFETY: `fp` is a live frame's, and what lies beneath it is intact.
        unsafe {
            debug_assert!((*fp.cast::<FrameLink>()).return_address == stubs::return_to_host());
            self.set_top(beneath(fp));
        }
    }

    /// Pops an exit frame that compiled code left by a tail call from a frame that Rust made. Such a frame saves
    /// nothing that anyone needs, and would pile up as a loop moves between the tiers.
    pub fn pop_idle_exit_frame(&mut self) {
        let link = self.stack().fp().cast::<FrameLink>();
        // SAFETY: `top_frame` has checked that there is a frame, and every frame pointer points to a link.
        if matches!(self.top_frame(), HostFrame::Exit) && unsafe { (*link).return_address } == stubs::return_to_host() {
            self.pop_frame();
        }
    }
}
