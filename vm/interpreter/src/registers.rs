//! The running frame, as the loop keeps it in registers.
//!
//! Every method here has one contract: the registers describe the top frame of the current stack, whose code is
//! verified, and the caller does only what that code's current instruction says.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use weft_runtime::continuations::{FrameLink, Top};
use weft_runtime::execution::frame::{MethodFrame, MethodHeader, Pending, beneath};
use weft_runtime::execution::sites::Cell;
use weft_runtime::memory::arena::Low;
use weft_runtime::{Context, Method, Primitive, Ref, Slot};

use crate::op::Word;

/// A value that lies on the operand stack.
pub trait Operand: Copy {
    const SLOTS: usize;
    fn read(slot: Slot) -> Self;
    fn slot(self) -> Slot;
}

macro_rules! operands {
    ($($type:ty),*) => {$(
        impl Operand for $type {
            const SLOTS: usize = <$type>::KIND.slots();

            #[inline(always)]
            fn read(slot: Slot) -> Self {
                slot.get()
            }

            #[inline(always)]
            fn slot(self) -> Slot {
                Slot::of(self)
            }
        }
    )*};
}

operands!(i8, u16, i16, i32, i64, f32, f64);

impl Operand for Ref {
    const SLOTS: usize = 1;

    #[inline(always)]
    fn read(slot: Slot) -> Self {
        slot.reference()
    }

    #[inline(always)]
    fn slot(self) -> Slot {
        self.into()
    }
}

#[derive(Clone, Copy)]
pub struct Registers {
    pub frame: MethodFrame,
    locals: *mut Slot,
    /// The first free slot of the operand stack.
    top: *mut Slot,
    pc: *const Cell,
}

#[allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, reason = "the module states the one contract")]
impl Registers {
    /// Takes up a frame where it was saved.
    #[inline(always)]
    pub unsafe fn of(frame: MethodFrame) -> Self {
        Self::at(frame, frame.slots())
    }

    #[inline(always)]
    unsafe fn at(frame: MethodFrame, locals: *mut Slot) -> Self {
        let header = &*frame.header();
        Self {
            frame,
            locals,
            top: locals.add(header.top as usize),
            pc: ptr::with_exposed_provenance(header.pc as usize),
        }
    }

    /// Finishes the instruction that was waiting for a value.
    #[inline(always)]
    pub unsafe fn receive(&mut self, value: Slot) {
        let Pending { advance, result_slots } = self.header().pending;
        // A frame has a spare slot, so there is room even if there is no result.
        *self.top = value;
        self.top = self.top.add(result_slots.into());
        self.pc = self.pc.add(advance.into());
    }

    #[inline(always)]
    unsafe fn header(&self) -> &MethodHeader {
        &*self.frame.header()
    }

    /// Writes the position into the frame.
    #[inline(always)]
    pub unsafe fn record(&self, pending: Pending) {
        let header = &mut *self.frame.header();
        header.pc = self.pc.addr() as u32;
        header.top = self.top.offset_from_unsigned(self.locals) as u32;
        header.pending = pending;
    }

    /// Makes the frame the top one for the rest of the VM.
    #[inline(always)]
    pub unsafe fn publish(&self, cx: &mut Context) {
        cx.set_top(self.stack_top());
    }

    #[inline(always)]
    fn stack_top(&self) -> Top {
        Top { sp: self.locals.cast(), fp: self.frame.fp() }
    }

    /// Pushes a frame for `callee`, whose arguments have just been dropped, unless the stack check fails.
    #[inline(always)]
    pub unsafe fn try_enter(&mut self, cx: &Context, callee: Low<Method>) -> bool {
        let method = callee.get();
        let locals = self.locals.wrapping_byte_sub(size_of::<FrameLink>() + method.frame_bytes as usize);
        if locals.addr() < cx.port.stack_limit.load(Relaxed) {
            return false;
        }
        self.copy_dropped(locals, method.argument_slots.into());
        let pc = method.sites().pc_of(0);
        let frame = MethodFrame::lay_out(self.stack_top(), callee, pc, true);
        *self = Self {
            frame,
            locals,
            top: locals.add(method.max_locals.into()),
            pc: ptr::with_exposed_provenance(pc as usize),
        };
        true
    }

    /// Goes back to the caller, unless only the driver can.
    #[inline(always)]
    pub unsafe fn try_leave(&mut self) -> bool {
        let is_inline = self.header().caller_is_interpreted;
        if is_inline {
            let Top { sp, fp } = beneath(self.frame.fp());
            *self = Self::at(MethodFrame::at(fp), sp.cast());
        }
        is_inline
    }

    /// `Acquire` pairs with the store that specialized the instruction, after its other cells.
    #[inline(always)]
    pub unsafe fn word(&self) -> Word {
        Word::from_bits((*self.pc).load(Acquire))
    }

    #[inline(always)]
    pub unsafe fn cell(&self, index: usize) -> &'static Cell {
        &*self.pc.add(index)
    }

    #[inline(always)]
    pub unsafe fn int(&self, index: usize) -> i32 {
        self.cell(index).load(Relaxed) as i32
    }

    /// The metadata whose address is in a cell.
    #[inline(always)]
    pub unsafe fn low<T>(&self, index: usize) -> Low<T> {
        Low::from_bits(self.cell(index).load(Relaxed)).unwrap_unchecked()
    }

    #[inline(always)]
    pub unsafe fn advance(&mut self, cells: isize) {
        self.pc = self.pc.offset(cells);
    }

    #[inline(always)]
    pub unsafe fn bci(&self) -> u32 {
        self.frame.method().sites().bci_of(self.pc.addr() as u32)
    }

    #[inline(always)]
    pub unsafe fn local(&self, index: usize) -> *mut Slot {
        self.locals.add(index)
    }

    #[inline(always)]
    pub unsafe fn push<T: Operand>(&mut self, value: T) {
        self.push_slots(value.slot(), T::SLOTS);
    }

    #[inline(always)]
    pub unsafe fn push_slots(&mut self, value: Slot, slots: usize) {
        *self.top = value;
        self.top = self.top.add(slots);
    }

    #[inline(always)]
    pub unsafe fn pop<T: Operand>(&mut self) -> T {
        T::read(self.pop_slots(T::SLOTS))
    }

    /// Drops slots, and gives the deepest of them.
    #[inline(always)]
    pub unsafe fn pop_slots(&mut self, slots: usize) -> Slot {
        self.top = self.top.sub(slots);
        *self.top
    }

    /// The slot that lies `depth` below the first free one.
    #[inline(always)]
    pub unsafe fn peek(&self, depth: usize) -> Slot {
        *self.top.sub(depth)
    }

    /// The slots that were last dropped.
    #[inline(always)]
    pub unsafe fn dropped<'a>(&self, count: usize) -> &'a [Slot] {
        std::slice::from_raw_parts(self.top, count)
    }

    #[inline(always)]
    pub unsafe fn copy_dropped(&self, to: *mut Slot, count: usize) {
        // Volatile, so that this short loop does not become a call of `memcpy`.
        (0..count).for_each(|index| to.add(index).write_volatile(*self.top.add(index)));
    }

    /// Pops `N` slots, and pushes them in `order`, in which 0 is the deepest.
    #[inline(always)]
    pub unsafe fn shuffle<const N: usize>(&mut self, order: &[usize]) {
        self.top = self.top.sub(N);
        let popped = *self.top.cast::<[Slot; N]>();
        order.iter().for_each(|&index| self.push_slots(popped[index], 1));
    }
}
