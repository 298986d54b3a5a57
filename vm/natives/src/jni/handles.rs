//! What a `jobject` is: the address of a handle's slot, with the kind of handle in its low bits.
//!
//! C frames pin their thread, so the frames of local references can belong to the OS thread.

use std::cell::RefCell;
use std::ptr;

use jni_sys::{JNI_ERR, JNI_OK, jobjectRefType};
use weft_runtime::memory::handle::Mark;
use weft_runtime::{Context, Global, Local, Ref, Result, Weak};

use super::env::Env;

const TAG_MASK: usize = 0b11;
const LOCAL: usize = 0;
const GLOBAL: usize = 1;
const WEAK: usize = 2;

/// HotSpot's limit on what `EnsureLocalCapacity` promises.
const MAX_LOCAL_CAPACITY: i32 = 65536;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Handle(*mut Ref);

impl Handle {
    pub const NULL: Self = Self(ptr::null_mut());

    /// A local reference in the current frame.
    pub fn new(cx: &mut Context, object: Ref) -> Self {
        if object.is_null() {
            return Self::NULL;
        }
        let Some(slot) = FRAMES.with_borrow_mut(Frames::reuse) else { return Self(cx.local(object).slot()) };
        // SAFETY: a deleted slot stays a root until its frame ends.
        unsafe { slot.write(object) };
        Self(slot)
    }

    /// # Safety
    /// `bits` is a `jobject` that is still valid.
    pub unsafe fn from_bits(bits: u64) -> Self {
        Self(ptr::with_exposed_provenance_mut(bits as usize))
    }

    pub fn to_bits(self) -> u64 {
        self.0.expose_provenance() as u64
    }

    /// The thread must be running.
    pub fn get(self) -> Ref {
        // SAFETY: C passes only valid references.
        unsafe { Local::from_slot(self.slot()) }.get()
    }

    fn tagged(slot: *mut Ref, tag: usize) -> Self {
        Self(slot.map_addr(|address| address | tag))
    }

    fn slot(self) -> *mut Ref {
        self.0.map_addr(|address| address & !TAG_MASK)
    }

    fn tag(self) -> Option<usize> {
        (!self.0.is_null()).then_some(self.0.addr() & TAG_MASK)
    }
}

struct Frame {
    mark: Mark,
    /// Where its part of `Frames::deleted` starts.
    first_deleted: usize,
    /// Made by `PushLocalFrame`, and not by a call of a native method.
    is_explicit: bool,
}

struct Frames {
    frames: Vec<Frame>,
    /// Slots to use again, so that a long loop that deletes its references takes no more room as it goes.
    deleted: Vec<*mut Ref>,
}

thread_local! {
    static FRAMES: RefCell<Frames> = const { RefCell::new(Frames { frames: Vec::new(), deleted: Vec::new() }) };
}

impl Frames {
    fn push(&mut self, cx: &Context, is_explicit: bool) -> usize {
        self.frames.push(Frame { mark: cx.locals.mark(), first_deleted: self.deleted.len(), is_explicit });
        self.frames.len() - 1
    }

    /// Ends the frame at `depth`, and those above it.
    fn pop_to(&mut self, cx: &mut Context, depth: usize) {
        cx.locals.release(self.frames[depth].mark);
        self.deleted.truncate(self.frames[depth].first_deleted);
        self.frames.truncate(depth);
    }

    fn reuse(&mut self) -> Option<*mut Ref> {
        let first = self.frames.last().map_or(0, |frame| frame.first_deleted);
        if self.deleted.len() > first { self.deleted.pop() } else { None }
    }
}

/// Runs `body`, which calls C, in a frame of its own.
#[inline]
pub(super) fn in_frame<R>(cx: &mut Context, body: impl FnOnce(&mut Context) -> R) -> R {
    let depth = FRAMES.with_borrow_mut(|frames| frames.push(cx, false));
    let result = body(cx);
    FRAMES.with_borrow_mut(|frames| frames.pop_to(cx, depth));
    result
}

/// For a thread that detaches, and so loses its slots.
pub(super) fn forget_frames() {
    FRAMES.set(Frames { frames: Vec::new(), deleted: Vec::new() });
}

pub(super) fn ensure_local_capacity(_: &mut Context, capacity: i32) -> Result<i32> {
    Ok(if (0..=MAX_LOCAL_CAPACITY).contains(&capacity) { JNI_OK } else { JNI_ERR })
}

pub(super) extern "C" fn push_local_frame(env: Env, capacity: i32) -> i32 {
    if !(0..=MAX_LOCAL_CAPACITY).contains(&capacity) {
        return JNI_ERR;
    }
    env.enter(|cx| FRAMES.with_borrow_mut(|frames| frames.push(cx, true)));
    JNI_OK
}

pub(super) extern "C" fn pop_local_frame(env: Env, result: Handle) -> Handle {
    env.enter(|cx| {
        let result = result.get();
        FRAMES.with_borrow_mut(|frames| {
            if frames.frames.last().is_some_and(|frame| frame.is_explicit) {
                frames.pop_to(cx, frames.frames.len() - 1);
            }
        });
        Handle::new(cx, result)
    })
}

pub(super) fn new_local(_: &mut Context, object: Local) -> Result<Local> {
    Ok(object)
}

pub(super) fn delete_local(_: &mut Context, handle: Handle) -> Result<()> {
    if handle.tag() == Some(LOCAL) && !handle.get().is_null() {
        // SAFETY: C passes only valid references.
        unsafe { handle.slot().write(Ref::NULL) };
        FRAMES.with_borrow_mut(|frames| frames.deleted.push(handle.slot()));
    }
    Ok(())
}

pub(super) fn new_global(_: &mut Context, object: Local) -> Result<Handle> {
    Ok(object.non_null().map_or(Handle::NULL, |object| Handle::tagged(Global::new(object).slot(), GLOBAL)))
}

pub(super) fn new_weak(_: &mut Context, object: Local) -> Result<Handle> {
    Ok(object.non_null().map_or(Handle::NULL, |object| Handle::tagged(Weak::new(object).slot(), WEAK)))
}

/// `DeleteGlobalRef` and `DeleteWeakGlobalRef`.
pub(super) fn delete_lasting(_: &mut Context, handle: Handle) -> Result<()> {
    // SAFETY: the tag tells whose slot it is, and C deletes a reference once.
    unsafe {
        match handle.tag() {
            Some(GLOBAL) => Global::from_slot(handle.slot()).release(),
            Some(WEAK) => Weak::from_slot(handle.slot()).release(),
            _ => {}
        }
    }
    Ok(())
}

pub(super) extern "C" fn reference_type(_: Env, handle: Handle) -> jobjectRefType {
    match handle.tag() {
        Some(LOCAL) => jobjectRefType::JNILocalRefType,
        Some(GLOBAL) => jobjectRefType::JNIGlobalRefType,
        Some(WEAK) => jobjectRefType::JNIWeakGlobalRefType,
        _ => jobjectRefType::JNIInvalidRefType,
    }
}
