//! The state of one OS thread that runs Java. The pinned register of compiled code points to it.

use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomPinned;
use std::mem::{MaybeUninit, offset_of};
use std::ptr;
use std::sync::atomic::Ordering;

use weft_classfile::Symbol;
use weft_continuations::{POLL, Port, SLACK, Stack, StackPool, Top};
use weft_heap::{Mutator, Ref};
use weft_metrics::PinReason;

use crate::memory::handle::Locals;
use crate::memory::local_frames::LocalFrames;
use crate::thread::safepoint::{self, Gate};
use crate::thread::{Continuation, OsThread, Suspension};
use crate::{Loader, Local, Result, Slot, Thread, ToRef, vm};

/// What Rust and C may use of an OS thread's own stack between two checks.
const HOST_STACK_RESERVE: usize = 192 * 1024;

#[repr(C)]
pub struct Context {
    /// First, so that the pinned register points to both.
    pub port: Port,
    pub mutator: Mutator,
    /// `Thread.currentThread()`.
    pub(crate) thread_object: Ref,
    /// The lock word of an object that the current thread has locked once.
    pub(crate) thin_lock: u32,
    /// How many times the current thread has entered monitors that it has not left.
    pub monitors_held: u32,
    pub(crate) exception: Ref,
    pub(crate) thread: &'static Thread,
    pub(crate) continuation: &'static Continuation,
    pub locals: Locals,
    pub(crate) gate: Gate,
    pub(crate) suspension: Suspension,
    pub(crate) os_thread: OsThread,
    pub(crate) pin_reason: PinReason,
    /// Whether the thread has called a program's own native code since it was mounted. That may have left state in the
    /// OS thread, such as `errno`, so the thread must not move to another until it blocks or yields.
    pub has_native_state: bool,
    pub(crate) is_out_of_memory: bool,
    /// The thread that is owed the error for a [truncated](crate::memory::truncated) file.
    pub(crate) faulted: Option<&'static Thread>,
    /// The continuations that have run here since the last collection.
    pub(crate) remembered: Vec<&'static Continuation>,
    /// How many times a nested continuation has been left here. It wraps.
    pub(crate) nested_switches: u32,
    /// The classes whose supertypes are being loaded.
    pub(crate) defining: Vec<(&'static Loader, Symbol)>,
    /// A `JNIEnv` is the address of this word, which points to JNI's function table.
    pub jni_functions: *const c_void,
    pub local_frames: LocalFrames,
    host_stack_limit: usize,
    pub(crate) stacks: StackPool,
    /// Other threads reach into a context, so `&mut Context` must not promise the compiler that it is unique.
    _shared: PhantomPinned,
}

thread_local! {
    static CURRENT: Cell<*mut Context> = const { Cell::new(ptr::null_mut()) };
}

impl Context {
    /// Of a reference.
    pub const THREAD_OBJECT_OFFSET: usize = offset_of!(Context, thread_object);
    /// Of a `u32`.
    pub const THIN_LOCK_OFFSET: usize = offset_of!(Context, thin_lock);
    /// Of the address of a [`Continuation`].
    pub const CONTINUATION_OFFSET: usize = offset_of!(Context, continuation);

    /// Lets the calling OS thread run Java as `thread`, until [`Context::detach`]. It comes back running.
    pub fn attach(thread: &'static Thread) -> std::io::Result<&'static mut Context> {
        let cx = Box::leak(Box::new(Context {
            port: Port::new(),
            mutator: Mutator::new(vm().heap),
            thread_object: Ref::NULL,
            thin_lock: 0,
            monitors_held: 0,
            exception: Ref::NULL,
            thread,
            continuation: &thread.root,
            locals: Locals::new()?,
            gate: Gate::default(),
            suspension: Suspension::default(),
            os_thread: OsThread::new(),
            pin_reason: PinReason::Native,
            has_native_state: false,
            is_out_of_memory: false,
            faulted: None,
            remembered: Vec::new(),
            nested_switches: 0,
            defining: Vec::new(),
            jni_functions: ptr::null(),
            local_frames: LocalFrames::default(),
            host_stack_limit: host_stack_bottom() + HOST_STACK_RESERVE,
            stacks: StackPool::new(),
            _shared: PhantomPinned,
        }));
        CURRENT.set(cx);
        safepoint::register(cx);
        cx.mount(thread);
        Ok(cx)
    }

    /// Ends the context of the calling OS thread, which is running.
    pub fn detach(&'static mut self) {
        crate::thread::continuation::orphan(&mut self.remembered);
        CURRENT.set(ptr::null_mut());
        let this = ptr::from_mut(self);
        // SAFETY: `attach` leaked the box, and this consumes the only lasting reference to it.
        safepoint::unregister(this, || drop(unsafe { Box::from_raw(this) }));
    }

    /// The calling OS thread's context, for code that is entered from C or from the collector.
    ///
    /// # Safety
    /// Every other reference to it belongs to a caller that is waiting for this code to return.
    #[inline]
    pub unsafe fn current() -> Option<&'static mut Context> {
        // SAFETY: the pointer is null or this thread's live context.
        unsafe { CURRENT.get().as_mut() }
    }

    #[inline(always)]
    pub(crate) fn port_address(&mut self) -> *mut Port {
        ptr::from_mut(self).cast()
    }

    /// The slots of the call in flight.
    #[inline(always)]
    pub fn arguments(&self) -> &[Slot; 256] {
        // SAFETY: a slot is a transparent `u64`.
        unsafe { &*ptr::from_ref(&self.port.arguments).cast() }
    }

    #[inline]
    pub fn local(&mut self, object: impl ToRef) -> Local {
        self.locals.push(object.to_ref())
    }

    /// Runs `body`, and then ends the handles that it made.
    #[inline]
    pub fn scoped<R>(&mut self, body: impl FnOnce(&mut Context) -> R) -> R {
        let mark = self.locals.mark();
        let result = body(self);
        self.locals.release(mark);
        result
    }

    #[inline(always)]
    pub fn thread(&self) -> &'static Thread {
        self.thread
    }

    /// `Thread.currentThread()`. It is null early in the boot.
    #[inline(always)]
    pub fn thread_object(&self) -> Ref {
        self.thread_object
    }

    /// The innermost continuation, whose stack is the current one.
    #[inline(always)]
    pub fn continuation(&self) -> &'static Continuation {
        self.continuation
    }

    #[inline(always)]
    pub fn stack(&self) -> &Stack {
        // SAFETY: a mounted continuation's stack is changed only through its context, which is borrowed.
        unsafe { &*self.continuation.stack.get() }
    }

    /// Saves the top of the current stack.
    ///
    /// # Safety
    /// As for [`Stack::set_top`].
    #[inline(always)]
    pub unsafe fn set_top(&mut self, top: Top) {
        // SAFETY: as in `stack`, and the caller vouches for the top.
        unsafe { (*self.continuation.stack.get()).set_top(top) }
    }

    /// Moves or releases the current stack, and updates the limit.
    #[inline]
    pub(crate) fn change_stack<R>(&mut self, change: impl FnOnce(&mut Stack, &mut StackPool) -> R) -> R {
        // SAFETY: as in `stack`.
        let result = change(unsafe { &mut *self.continuation.stack.get() }, &mut self.stacks);
        self.reset_stack_limit();
        result
    }

    /// Makes sure that `bytes` can be pushed, which may move the stack. It does not collect unless it fails.
    #[inline(always)]
    pub fn make_room(&mut self, bytes: usize) -> Result<()> {
        if self.stack().has_room(bytes) { Ok(()) } else { self.grow_stack(bytes) }
    }

    #[inline(never)]
    fn grow_stack(&mut self, bytes: usize) -> Result<()> {
        self.try_make_room(bytes).map_err(|_| self.throw_out_of_memory("unable to grow a thread's stack"))
    }

    /// As [`Context::make_room`], for a routine that is in no state to take an exception.
    pub fn try_make_room(&mut self, bytes: usize) -> std::io::Result<()> {
        self.change_stack(|stack, pool| stack.grow(pool, bytes))
    }

    /// Sets the limit that both tiers compare the stack pointer with.
    #[inline(always)]
    pub(crate) fn reset_stack_limit(&mut self) {
        let stack = self.stack();
        let lowest = stack.base().addr().wrapping_sub(self.continuation.max_bytes());
        let limit = if stack.size() > self.continuation.max_bytes() + SLACK { lowest } else { stack.limit() };
        self.port.stack_limit.store(limit, Ordering::Relaxed);
        // With no fence, this can miss a request that is just being made. Whoever makes one repeats it until it is seen.
        if self.gate.has_requests() {
            self.port.stack_limit.store(POLL, Ordering::Relaxed);
        }
    }

    /// Whether the thread has been asked to call [`safepoint::poll`].
    #[inline(always)]
    pub fn is_polled(&self) -> bool {
        self.port.stack_limit.load(Ordering::Relaxed) == POLL
    }

    /// Whether Rust may recurse further on the OS thread's own stack.
    #[inline]
    pub fn host_stack_has_room(&self) -> bool {
        let marker = 0u8;
        ptr::from_ref(&marker).addr() > self.host_stack_limit
    }

    pub(crate) fn for_each_root(&mut self, mut visit: impl FnMut(*mut Ref)) {
        visit(&raw mut self.thread_object);
        visit(&raw mut self.exception);
        self.locals.for_each_slot(visit);
    }
}

/// The lowest address of the calling OS thread's own stack.
fn host_stack_bottom() -> usize {
    let mut attributes = MaybeUninit::uninit();
    let (mut bottom, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are read only if they were initialised, and are then destroyed.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    bottom.addr()
}
