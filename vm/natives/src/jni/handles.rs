//! What a `jobject` is: the address of a handle's slot, with the kind of handle in its low bits.

use std::ptr;

use jni_sys::{JNI_ERR, JNI_OK, jobjectRefType};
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
        Self(cx.local_frames.new_local(&mut cx.locals, object).slot())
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

/// Runs `body`, which calls C, in a frame of its own.
#[inline]
pub(super) fn in_frame<R>(cx: &mut Context, body: impl FnOnce(&mut Context) -> R) -> R {
    let depth = cx.local_frames.push(&cx.locals, false);
    let result = body(cx);
    cx.local_frames.pop_to(&mut cx.locals, depth);
    result
}

pub(super) fn ensure_local_capacity(_: &mut Context, capacity: i32) -> Result<i32> {
    Ok(if (0..=MAX_LOCAL_CAPACITY).contains(&capacity) { JNI_OK } else { JNI_ERR })
}

pub(super) extern "C" fn push_local_frame(env: Env, capacity: i32) -> i32 {
    if !(0..=MAX_LOCAL_CAPACITY).contains(&capacity) {
        return JNI_ERR;
    }
    env.enter(|cx| cx.local_frames.push(&cx.locals, true));
    JNI_OK
}

pub(super) extern "C" fn pop_local_frame(env: Env, result: Handle) -> Handle {
    env.enter(|cx| {
        let result = result.get();
        cx.local_frames.pop_explicit(&mut cx.locals);
        Handle::new(cx, result)
    })
}

pub(super) fn new_local(_: &mut Context, object: Local) -> Result<Local> {
    Ok(object)
}

pub(super) fn delete_local(cx: &mut Context, handle: Handle) -> Result<()> {
    if handle.tag() == Some(LOCAL) {
        // SAFETY: C passes only valid references, and does not use one that it has deleted.
        unsafe { cx.local_frames.delete(Local::from_slot(handle.slot())) };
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
