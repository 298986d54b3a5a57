//! A stack with what the VM knows of it.
//!
//! A thread begins in its root continuation, which is a root of the heap too. A `jdk.internal.vm.Continuation` has a
//! nested one, which lives as long as that object does. A nursery collection scans only the continuations that have
//! run since the last collection.

use std::cell::{Cell, UnsafeCell};
use std::io;
use std::iter::successors;
use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use weft_continuations::{Stack, StackPool};
use weft_heap::{Collection, Ref, SlotVisitor};

use crate::execution::walker::Frames;
use crate::memory::known::hidden_word;
use crate::{Context, vm};

/// While the process has no more roomy stacks than this, a nested continuation keeps its own when it yields.
const MAX_ROOMY_STACKS: usize = 1024;
/// So does one that was last run again within this many yields, since it would only be unpacked at once.
const SHORT_REST: u32 = 256;

/// What belongs to a thread, and so cannot go with a continuation to another.
#[derive(Clone, Copy, Default)]
pub struct Holdings {
    pub monitors: u32,
    /// Classes that it is initialising.
    pub initializations: u32,
}

#[repr(C)]
pub struct Continuation {
    pub(crate) stack: UnsafeCell<Stack>,
    /// The continuation that is running this one.
    parent: Cell<Option<&'static Continuation>>,
    /// The `Thread` or the `Continuation`, or null while the record is free.
    object: Cell<Ref>,
    scoped_value_cache: Cell<Ref>,
    /// The depth at which the stack overflows.
    max_bytes: Cell<u32>,
    /// How many calls from Rust or C are in progress on the stack.
    entries: Cell<u32>,
    /// The depth of `Continuation.pin`.
    pub critical_sections: Cell<u32>,
    held_outside: Cell<Holdings>,
    /// `Context::nested_switches` when a nested continuation was last left.
    left_at: Cell<u32>,
    /// Whether its last rest was a short one.
    is_busy: Cell<bool>,
    is_nested: bool,
    /// Whether a nested continuation is part of a thread's stack, and so a root of the heap.
    is_mounted: Cell<bool>,
    /// Whether it is all of a [guest](Context::set_guest), whose stack traces therefore end with it.
    pub is_guest: Cell<bool>,
    is_remembered: Cell<bool>,
    /// Whether the full collection in progress has reached a nested continuation's object.
    was_traced: Cell<bool>,
}

// SAFETY: a continuation is used only by the OS thread on which it is mounted, or in a pause.
unsafe impl Sync for Continuation {}

/// The nested continuations' records. A free one is reused until the next full collection.
struct Nested {
    all: Vec<&'static Continuation>,
    free: Vec<&'static Continuation>,
}

static NESTED: Mutex<Nested> = Mutex::new(Nested { all: Vec::new(), free: Vec::new() });

/// What contexts that have since ended had remembered.
static ORPHANED: Mutex<Vec<&'static Continuation>> = Mutex::new(Vec::new());

impl Continuation {
    /// Of a reference, which may be written with no barrier while the continuation is the current one.
    pub const SCOPED_VALUE_CACHE_OFFSET: usize = offset_of!(Self, scoped_value_cache);

    fn new_nested() -> Self {
        Self {
            stack: UnsafeCell::new(Stack::EMPTY),
            parent: Cell::new(None),
            object: Cell::new(Ref::NULL),
            scoped_value_cache: Cell::new(Ref::NULL),
            max_bytes: Cell::new(vm().default_stack_bytes()),
            entries: Cell::new(0),
            critical_sections: Cell::new(0),
            held_outside: Cell::default(),
            left_at: Cell::new(0),
            is_busy: Cell::new(false),
            is_nested: true,
            is_mounted: Cell::new(false),
            is_guest: Cell::new(false),
            is_remembered: Cell::new(false),
            was_traced: Cell::new(false),
        }
    }

    /// Gives a `jdk.internal.vm.Continuation` a record with an empty stack.
    ///
    /// # Safety
    /// `object` is an instance of that class.
    pub unsafe fn create(cx: &mut Context, object: Ref) -> &'static Continuation {
        let mut nested = NESTED.lock();
        let continuation = nested.free.pop().unwrap_or_else(|| {
            let fresh = &*Box::leak(Box::new(Self::new_nested()));
            nested.all.push(fresh);
            fresh
        });
        continuation.set_object(cx, object);
        continuation.left_at.set(cx.nested_switches.wrapping_sub(SHORT_REST));
        // SAFETY: the caller vouches for the class, whose hidden word is only used in this file.
        unsafe { hidden_word(object) }.set(continuation);
        continuation
    }

    /// The record of a `jdk.internal.vm.Continuation` that has started and not ended.
    ///
    /// # Safety
    /// As for [`Continuation::create`].
    #[inline]
    pub unsafe fn of(object: Ref) -> Option<&'static Continuation> {
        // SAFETY: as in `create`.
        unsafe { hidden_word(object) }.get()
    }

    /// Frees a nested continuation that has ended, and is no longer the current one.
    pub fn destroy(&'static self, cx: &mut Context) {
        // SAFETY: as in `create`.
        unsafe { hidden_word::<Continuation>(self.object()) }.clear();
        self.clear(&mut cx.stacks);
        NESTED.lock().free.push(self);
    }

    /// Drops the stack and every reference, so that the record can be reused.
    #[inline]
    pub(super) fn clear(&self, pool: &mut StackPool) {
        // SAFETY: nothing runs on the stack any more.
        unsafe { (*self.stack.get()).release(pool) };
        self.parent.set(None);
        self.object.set(Ref::NULL);
        self.scoped_value_cache.set(Ref::NULL);
        self.critical_sections.set(0);
    }

    #[inline]
    pub fn parent(&self) -> Option<&'static Continuation> {
        self.parent.get()
    }

    /// Whether it belongs to a `jdk.internal.vm.Continuation`, and is no thread's root.
    #[inline]
    pub fn is_nested(&self) -> bool {
        self.is_nested
    }

    /// Of a mounted, nested continuation: what the thread held when it entered.
    #[inline]
    pub fn held_outside(&self) -> Holdings {
        self.held_outside.get()
    }

    #[inline]
    pub fn object(&self) -> Ref {
        self.object.get()
    }

    #[inline]
    pub fn set_object(&'static self, cx: &mut Context, object: Ref) {
        self.object.set(object);
        self.remember(cx);
    }

    #[inline]
    pub fn scoped_value_cache(&self) -> Ref {
        self.scoped_value_cache.get()
    }

    #[inline(always)]
    pub fn max_bytes(&self) -> usize {
        self.max_bytes.get() as usize
    }

    /// Takes effect when the continuation is next mounted.
    pub fn set_max_bytes(&self, bytes: u32) {
        self.max_bytes.set(bytes);
    }

    /// Whether Rust or C has called Java on this stack and is waiting for it, so that the stack cannot be left.
    #[inline]
    pub fn has_entries(&self) -> bool {
        self.entries.get() != 0
    }

    pub(crate) fn count_entries(&self, change: i32) {
        self.entries.set(self.entries.get().wrapping_add_signed(change));
    }

    /// The stack must not run or move while the result is in use.
    #[inline]
    fn resting_stack(&self) -> &Stack {
        // SAFETY: the stack is only read.
        unsafe { &*self.stack.get() }
    }

    /// The stack must not run or move while the result is in use. If it is folded, the frames are its pattern's: at the
    /// same positions, but with other values and no references.
    #[inline]
    pub fn frames(&self) -> Frames {
        let stack = self.resting_stack();
        Frames::of(stack.folded().map_or(stack, |(pattern, _)| pattern.stack()))
    }

    pub(crate) fn for_each_reference(&self, collection: Collection, visit: &mut SlotVisitor<'_>) {
        let is_full = collection == Collection::Full;
        visit(self.object.as_ptr());
        visit(self.scoped_value_cache.as_ptr());
        let Some((pattern, references)) = self.resting_stack().folded() else {
            return self.frames().for_each(|frame| {
                frame.for_each_reference(&mut *visit);
                if is_full {
                    frame.trace_code(visit);
                }
            });
        };
        if is_full && !pattern.is_used.load(Relaxed) {
            pattern.is_used.store(true, Relaxed);
            self.frames().for_each(|frame| frame.trace_code(visit));
        }
        (0..references.len()).for_each(|index| visit(references.cast::<Ref>().wrapping_add(index)));
    }

    /// The collector has reached the object that owns this nested continuation.
    pub(crate) fn trace(&self, collection: Collection, visit: &mut SlotVisitor<'_>) {
        self.was_traced.set(collection == Collection::Full);
        self.for_each_reference(collection, visit);
    }

    #[inline(always)]
    fn remember(&'static self, cx: &mut Context) {
        if !self.is_remembered.replace(true) {
            cx.remembered.push(self);
        }
    }

    /// The stack must not be running.
    #[inline]
    pub(crate) fn prefetch_frames(&self) {
        self.resting_stack().prefetch();
    }

    pub(crate) fn forget(&self) {
        self.is_remembered.set(false);
    }
}

impl Context {
    /// Makes the continuation's stack the current one. A packed stack needs [`Context::make_room`] before it runs.
    #[inline(always)]
    pub fn switch_to(&mut self, continuation: &'static Continuation) {
        self.continuation = continuation;
        self.remember_continuation();
        self.reset_stack_limit();
    }

    #[inline]
    pub fn holdings(&self) -> Holdings {
        Holdings { monitors: self.monitors_held, initializations: self.thread.initializations.get() }
    }

    /// Makes `outermost` a child of the current continuation, and switches to `innermost`: itself, or the one in which
    /// it was suspended. That has `room` to push frames. It does not collect, and on failure nothing has changed.
    #[inline]
    pub fn enter_nested(
        &mut self,
        outermost: &'static Continuation,
        innermost: &'static Continuation,
        room: usize,
    ) -> io::Result<()> {
        // SAFETY: the continuation is being mounted here, and nothing runs on its stack yet.
        unsafe { &mut *innermost.stack.get() }.grow(&mut self.stacks, room)?;
        for continuation in successors(Some(innermost), |it| it.parent()) {
            continuation.held_outside.set(self.holdings());
            continuation.is_mounted.set(true);
        }
        outermost.is_busy.set(self.nested_switches.wrapping_sub(outermost.left_at.get()) < SHORT_REST);
        outermost.parent.set(Some(self.continuation));
        self.switch_to(innermost);
        self.stress_stack();
        Ok(())
    }

    /// Suspends the continuations from the current one to `outermost`, and switches to the one that ran them. Its stack
    /// needs [`Context::make_room`] before it runs. It does not collect.
    #[inline]
    pub fn leave_nested(&mut self, outermost: &'static Continuation) {
        if !outermost.is_busy.get() {
            self.trim_resting_stack();
        }
        self.nested_switches = self.nested_switches.wrapping_add(1);
        outermost.left_at.set(self.nested_switches);
        let parent = outermost.parent.take().expect("a mounted, nested continuation has a parent");
        successors(Some(self.continuation), |it| it.parent()).for_each(|it| it.is_mounted.set(false));
        self.switch_to(parent);
        self.stress_stack();
    }

    /// With no memory for a move, the stack stays as it is.
    #[inline(never)]
    fn trim_resting_stack(&mut self) {
        let _ = self.change_stack(|stack, pool| match stack.used() {
            0 => Ok(()),
            _ if StackPool::usage().roomy_blocks > MAX_ROOMY_STACKS => stack.pack(pool),
            _ => stack.shrink(pool),
        });
    }

    #[inline(always)]
    fn stress_stack(&mut self) {
        if vm().options.stress.stacks {
            super::stress::move_stack(self);
        }
    }

    #[inline(always)]
    pub(crate) fn remember_continuation(&mut self) {
        self.continuation.remember(self);
    }

    #[inline]
    pub fn scoped_value_cache(&self) -> Ref {
        self.continuation.scoped_value_cache()
    }

    #[inline]
    pub fn set_scoped_value_cache(&mut self, cache: Ref) {
        self.continuation.scoped_value_cache.set(cache);
    }
}

pub(crate) fn orphan(remembered: &mut Vec<&'static Continuation>) {
    ORPHANED.lock().append(remembered);
}

pub(crate) fn take_orphaned() -> Vec<&'static Continuation> {
    std::mem::take(&mut ORPHANED.lock())
}

/// For a full collection: visits the objects of the nested continuations that threads are running.
pub(crate) fn for_each_mounted(visit: &mut SlotVisitor<'_>) {
    NESTED.lock().all.iter().filter(|it| it.is_mounted.get()).for_each(|it| visit(it.object.as_ptr()));
}

/// After the trace of a full collection, frees the nested continuations whose objects died.
pub(crate) fn sweep() {
    let mut pool = StackPool::new();
    let Nested { all, free } = &mut *NESTED.lock();
    for &continuation in all.iter().filter(|it| !it.object().is_null() && !it.was_traced.replace(false)) {
        continuation.clear(&mut pool);
        free.push(continuation);
    }
}

/// Gives back the memory of the nested continuations' free records.
///
/// # Safety
/// It is called at the end of a full collection, when no continuation is remembered.
pub(crate) unsafe fn trim_records() {
    let Nested { all, free } = &mut *NESTED.lock();
    all.retain(|it| !it.object().is_null());
    all.shrink_to_fit();
    // SAFETY: `create` leaked each, and only these lists know of a free one.
    std::mem::take(free).into_iter().for_each(|it| drop(unsafe { Box::from_raw(std::ptr::from_ref(it).cast_mut()) }));
}
