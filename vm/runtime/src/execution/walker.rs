//! The one stack walker. It serves the collector, exceptions, traces and pin sites.

use std::ptr;

use weft_classfile::{Bci, Hints, Kind, symbol};
use weft_continuations::{FrameLink, Stack, stubs};
use weft_heap::{Ref, SlotVisitor};

use super::code::{CallSite, CompiledMethod};
use super::frame::{HostFrame, MethodFrame};
use crate::{Context, Continuation, Method};

/// A frame as it lies on the stack. It is valid until it is popped or the stack moves.
#[derive(Clone, Copy)]
pub struct Frame {
    pub fp: *mut u64,
    pub kind: FrameKind,
}

#[derive(Clone, Copy)]
pub enum FrameKind {
    Host(HostFrame),
    Compiled(&'static CompiledMethod, &'static CallSite),
}

/// The frames of one stack, newest first. The stack must not run or move while this is in use.
#[derive(Clone)]
pub struct Frames {
    fp: *mut u64,
    pc: *const u8,
}

impl Frames {
    #[inline]
    pub fn of(stack: &Stack) -> Self {
        Self { fp: stack.fp(), pc: stubs::return_to_host() }
    }
}

impl Iterator for Frames {
    type Item = Frame;

    #[inline]
    fn next(&mut self) -> Option<Frame> {
        let fp = self.fp;
        // SAFETY: a stack's saved frame pointer starts a chain of links that ends in null.
        let link = unsafe { fp.cast::<FrameLink>().as_ref() }?;
        let kind = if self.pc == stubs::return_to_host() {
            // SAFETY: that return address means that Rust or a stub made the frame.
            FrameKind::Host(unsafe { HostFrame::at(fp) })
        } else {
            let (compiled, site) = CompiledMethod::find(self.pc.addr());
            FrameKind::Compiled(compiled, site)
        };
        (self.fp, self.pc) = (link.caller, link.return_address);
        Some(Frame { fp, kind })
    }
}

impl Frame {
    /// Visits each slot that holds a reference, or null.
    #[inline]
    pub fn for_each_reference(self, mut visit: impl FnMut(*mut Ref)) {
        match self.kind {
            FrameKind::Compiled(compiled, site) => {
                let below = |&bytes: &u32| self.fp.wrapping_byte_sub(bytes as usize).cast();
                compiled.references_at(site).iter().map(below).for_each(visit);
            }
            FrameKind::Host(HostFrame::Method(frame)) => {
                // SAFETY: the frame is live.
                visit(unsafe { &raw mut (*frame.header()).monitor });
                let slots = frame.slots();
                for_each_reference_slot(frame, |index| visit(slots.wrapping_add(index).cast()));
            }
            // SAFETY: the frame is live.
            FrameKind::Host(HostFrame::Resume(frame)) => visit(unsafe { &raw mut (*frame).object }),
            FrameKind::Host(HostFrame::Entry | HostFrame::Exit | HostFrame::Preserving) => {}
        }
    }

    /// In a full collection: keeps the code that the frame runs, and all that it needs.
    #[inline]
    pub(crate) fn trace_code(self, visit: &mut SlotVisitor<'_>) {
        match self.kind {
            FrameKind::Compiled(compiled, _) => compiled.constants.trace(visit),
            FrameKind::Host(HostFrame::Method(frame)) => frame.method().class.cohort.handles.trace(visit),
            FrameKind::Host(_) => {}
        }
    }
}

/// Visits the index of each local and operand that holds a reference.
pub fn for_each_reference_slot(frame: MethodFrame, mut visit: impl FnMut(usize)) {
    let method = frame.method();
    if let Some(bci) = frame.bci() {
        let in_use = frame.slots_in_use();
        let map = method.reference_maps().in_frame(bci, |index| frame.slot(index).get::<i32>() as Bci);
        map.expect("a frame stands at a reachable instruction").for_each_reference(|index| {
            if index < in_use {
                visit(index);
            }
        });
    } else {
        let mut index = 0;
        for kind in method.argument_kinds() {
            if kind == Kind::Reference {
                visit(index);
            }
            index += kind.slots();
        }
    }
}

/// A method in progress. A compiled frame holds one for each method that is inlined at its current site.
#[derive(Clone, Copy)]
pub struct Activation {
    pub method: &'static Method,
    /// `None` in a native method.
    pub bci: Option<Bci>,
    pub frame: Frame,
    pub continuation: &'static Continuation,
}

/// The methods in progress in a continuation and then in those that run it, newest first. None of their stacks may run
/// or move while this is in use.
#[derive(Clone)]
pub struct Activations {
    continuation: &'static Continuation,
    frames: Frames,
    /// The compiled frame being taken apart, and its next scope.
    inlined: Option<(Frame, &'static CompiledMethod, u32)>,
}

impl Activations {
    pub fn of(continuation: &'static Continuation) -> Self {
        Self { continuation, frames: continuation.frames(), inlined: None }
    }
}

impl Iterator for Activations {
    type Item = Activation;

    #[inline(always)]
    fn next(&mut self) -> Option<Activation> {
        loop {
            let continuation = self.continuation;
            if let Some((frame, compiled, index)) = self.inlined {
                let scope = compiled.scopes[index as usize];
                self.inlined = scope.caller.map(|caller| (frame, compiled, caller));
                return Some(Activation { method: scope.method, bci: Some(scope.bci), frame, continuation });
            }
            let Some(frame) = self.frames.next() else {
                *self = Self::of(continuation.parent().filter(|_| !continuation.is_guest.get())?);
                return Some(Activation::of_run(self.continuation));
            };
            match frame.kind {
                FrameKind::Compiled(compiled, site) => self.inlined = Some((frame, compiled, site.scope)),
                FrameKind::Host(HostFrame::Method(own)) => {
                    return Some(Activation { method: own.method(), bci: own.bci(), frame, continuation });
                }
                FrameKind::Host(_) => {}
            }
        }
    }
}

impl Activation {
    /// The call of `Continuation.run` on top of `parent`, which has no frame.
    fn of_run(parent: &'static Continuation) -> Self {
        let run =
            crate::known_class!("jdk/internal/vm/Continuation").get().declared_method(symbol!("run"), symbol!("()V"));
        let frame = Frame { fp: ptr::null_mut(), kind: FrameKind::Host(HostFrame::Entry) };
        Self { method: run.expect("a continuation is running"), bci: None, frame, continuation: parent }
    }

    pub fn is_in(&self, continuation: &Continuation) -> bool {
        ptr::eq(self.continuation, continuation)
    }
}

impl Context {
    /// The current thread's methods in progress, newest first. A native method sees itself first.
    pub fn activations(&self) -> Activations {
        Activations::of(self.continuation())
    }

    /// Whether the thread may have checked that a shared arena is open, and not yet finished with its memory.
    pub fn is_in_scoped_access(&self) -> bool {
        let has_shared_arenas = crate::known_class!("jdk/internal/foreign/SharedSession").loaded().is_some();
        has_shared_arenas && self.activations().any(|activation| activation.method.hints.contains(Hints::SCOPED))
    }
}
