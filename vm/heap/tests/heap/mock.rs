//! The least runtime that a heap needs: threads that stop, roots, stacks and weak handles.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, OnceLock};

use parking_lot::{Condvar, Mutex};
use weft_heap::{
    ARRAY_ELEMENTS_OFFSET, Collection, Heap, Hooks, Mutator, Options, Placement, Ref, Report, RootShare, Shape,
    SlotVisitor,
};

pub const MIB: usize = 1 << 20;

/// The fields of a node.
pub const LEFT: usize = 8;
pub const RIGHT: usize = 16;
pub const VALUE: usize = 24;
/// A continuation's one field points to its stack, a `Vec<Ref>`.
pub const STACK: usize = 8;

pub static NODE: LazyLock<&Shape> = LazyLock::new(|| define(Shape::instance(32, &[8, 16])));
pub static BYTES: LazyLock<&Shape> = LazyLock::new(|| define(Shape::primitive_array(0)));
pub static OBJECTS: LazyLock<&Shape> = LazyLock::new(|| define(Shape::reference_array()));

/// Moves a shape below 2 GiB.
pub fn define(shape: Shape) -> &'static Shape {
    static NEXT_PAGE: AtomicUsize = AtomicUsize::new(1 << 30);
    let wanted = ptr::without_provenance_mut(NEXT_PAGE.fetch_add(64 * 1024, Relaxed));
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: the mapping replaces nothing, is checked, and is never unmapped.
    unsafe {
        let page = libc::mmap(wanted, size_of::<Shape>(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        assert_eq!(page, wanted);
        page.cast::<Shape>().write(shape);
        &*page.cast()
    }
}

pub fn element(index: usize) -> usize {
    ARRAY_ELEMENTS_OFFSET + index * size_of::<Ref>()
}

pub fn field(object: Ref, offset: usize) -> Ref {
    assert!(!object.is_null() && offset < object.size());
    // SAFETY: the word is within the object.
    unsafe { object.load(offset) }
}

pub fn value(node: Ref) -> u64 {
    assert!(!node.is_null() && ptr::eq(node.shape_address(), *NODE));
    // SAFETY: it is a node.
    unsafe { node.load(VALUE) }
}

struct ThreadAddress(*const Thread);

// SAFETY: the collector looks at a thread only while that thread is stopped.
unsafe impl Send for ThreadAddress {}

#[derive(Default)]
struct World {
    is_paused: bool,
    running: usize,
    threads: Vec<ThreadAddress>,
}

#[derive(Default)]
pub struct Runtime {
    heap: OnceLock<&'static Heap>,
    world: Mutex<World>,
    changed: Condvar,
    wants_pause: AtomicBool,
    pub weak_handles: Mutex<Vec<Ref>>,
    pub reports: Mutex<Vec<Report>>,
    pub stacks_scanned: AtomicUsize,
}

impl Runtime {
    pub fn start(options: Options) -> &'static Runtime {
        let runtime: &Runtime = Box::leak(Box::default());
        runtime.heap.get_or_init(|| Heap::init(options, runtime).unwrap());
        runtime
    }

    pub fn heap(&self) -> &'static Heap {
        self.heap.get().unwrap()
    }

    /// Runs `body` with the calling thread as a running mutator.
    pub fn attach<R>(&'static self, body: impl FnOnce(&Thread) -> R) -> R {
        self.enter();
        let thread = Box::new(Thread { runtime: self, mutator: Mutator::new(self.heap()), roots: RefCell::default() });
        self.world.lock().threads.push(ThreadAddress(&*thread));
        let result = body(&thread);
        self.world.lock().threads.retain(|other| !ptr::eq(other.0, &*thread));
        drop(thread);
        self.leave();
        result
    }

    fn enter(&self) {
        let mut world = self.world.lock();
        self.changed.wait_while(&mut world, |world| world.is_paused);
        world.running += 1;
    }

    fn leave(&self) {
        self.world.lock().running -= 1;
        self.changed.notify_all();
    }

    fn for_each_thread(&self, mut visit: impl FnMut(usize, &Thread)) {
        for (index, thread) in self.world.lock().threads.iter().enumerate() {
            // SAFETY: a listed thread is alive, and stopped in a pause.
            visit(index, unsafe { &*thread.0 });
        }
    }
}

impl Hooks for Runtime {
    fn block_for_collection(&self, wait: &dyn Fn()) {
        self.leave();
        wait();
        self.enter();
    }

    fn stop_mutators(&self) {
        let mut world = self.world.lock();
        world.is_paused = true;
        self.wants_pause.store(true, Relaxed);
        self.changed.wait_while(&mut world, |world| world.running > 0);
    }

    fn for_each_mutator(&self, visit: &mut dyn FnMut(&Mutator)) {
        self.for_each_thread(|_, thread| visit(&thread.mutator));
    }

    fn scan_roots(&self, _: Collection, share: RootShare, visit: &mut SlotVisitor<'_>) {
        self.for_each_thread(|index, thread| {
            if index % share.count == share.index {
                for root in thread.roots.borrow().iter() {
                    visit(root.as_ptr());
                    visit(root.as_ptr());
                }
            }
        });
    }

    fn scan_continuation(&self, _: Collection, continuation: Ref, visit: &mut SlotVisitor<'_>) {
        self.stacks_scanned.fetch_add(1, Relaxed);
        // SAFETY: the tests keep a continuation's stack alive, and leave it alone in a pause.
        let stack = unsafe { &mut *continuation.load::<*mut Vec<Ref>>(STACK) };
        stack.iter_mut().for_each(|slot| visit(slot));
    }

    fn scan_metadata(&self, _: Ref, _: &mut SlotVisitor<'_>) {}

    fn is_stale(&self, _: Ref) -> bool {
        false
    }

    fn sweep_weak(&self, _: Collection, forward: &dyn Fn(Ref) -> Option<Ref>) {
        for handle in self.weak_handles.lock().iter_mut() {
            *handle = forward(*handle).unwrap_or(Ref::NULL);
        }
    }

    fn collection_finished(&self, report: &Report) {
        self.reports.lock().push(*report);
    }

    fn resume_mutators(&self) {
        self.wants_pause.store(false, Relaxed);
        self.world.lock().is_paused = false;
        self.changed.notify_all();
    }
}

#[derive(Clone, Copy)]
pub struct Root(usize);

pub struct Thread {
    pub runtime: &'static Runtime,
    pub mutator: Mutator,
    roots: RefCell<Vec<Cell<Ref>>>,
}

impl Thread {
    pub fn root(&self, object: Ref) -> Root {
        let mut roots = self.roots.borrow_mut();
        roots.push(Cell::new(object));
        Root(roots.len() - 1)
    }

    /// Drops the newest root.
    pub fn pop(&self) -> Ref {
        self.roots.borrow_mut().pop().unwrap().get()
    }

    pub fn get(&self, root: Root) -> Ref {
        self.roots.borrow()[root.0].get()
    }

    pub fn set(&self, root: Root, object: Ref) {
        self.roots.borrow()[root.0].set(object);
    }

    pub fn collect(&self, collection: Collection) {
        self.runtime.heap().collect(collection);
    }

    /// Runs `body` as a stopped thread.
    pub fn stopped(&self, body: impl Fn()) {
        self.runtime.block_for_collection(&body);
    }

    pub fn poll(&self) {
        if self.runtime.wants_pause.load(Relaxed) {
            self.stopped(|| ());
        }
    }

    #[inline]
    pub fn try_node(&self, value: u64, placement: Placement) -> Option<Ref> {
        let node = self.mutator.new_instance(*NODE, placement)?;
        // SAFETY: it is a node.
        unsafe { node.store(VALUE, value) };
        Some(node)
    }

    pub fn node(&self, value: u64) -> Ref {
        self.try_node(value, Placement::Movable).unwrap()
    }

    pub fn array(&self, shape: &Shape, length: usize) -> Ref {
        self.mutator.new_array(shape, length as u32, Placement::Movable).unwrap()
    }

    /// Stores into the object that `holder` has, with the barrier.
    pub fn write(&self, holder: Root, offset: usize, value: Ref) {
        let object = self.get(holder);
        assert!(offset < object.size());
        // SAFETY: the tests name reference fields only.
        unsafe { self.mutator.write_reference(object, offset, value) };
    }

    /// Puts a node at the front of the list that `head` has, linked through `LEFT`.
    pub fn try_push(&self, head: Root, value: u64) -> Option<()> {
        let node = self.try_node(value, Placement::Movable)?;
        // SAFETY: the node is new.
        unsafe { node.store(LEFT, self.get(head)) };
        self.set(head, node);
        Some(())
    }

    /// A complete binary tree whose nodes hold their heights.
    pub fn tree(&self, height: u64) -> Ref {
        if height == 0 {
            return self.node(0);
        }
        self.root(self.tree(height - 1));
        self.root(self.tree(height - 1));
        let node = self.node(height);
        for offset in [RIGHT, LEFT] {
            // SAFETY: the node is new.
            unsafe { node.store(offset, self.pop()) };
        }
        node
    }
}
