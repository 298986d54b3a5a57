//! The list of [cohorts](super::cohort), and the part of a full collection that unloads those it did not reach.

use std::iter;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};
use weft_heap::{Collection, Ref, SlotVisitor};

use super::cohort::Cohort;
use super::{constraints, init, module};
use crate::memory::arena;
use crate::thread::pin_sites;
use crate::{Class, Context, Loader, Result, vm};

/// A class takes about this much, and this many times the size of its file.
const CLASS_BYTES: usize = 2 << 10;
const BYTES_PER_FILE_BYTE: usize = 3;
/// New classes of less weight than this never cause a collection.
const LEAST_ALLOWANCE: usize = 32 << 20;

static MORTALS: Mutex<Vec<&'static Cohort>> = Mutex::new(Vec::new());
static LOADED: AtomicU64 = AtomicU64::new(0);
static UNLOADED: AtomicU64 = AtomicU64::new(0);
/// Of all mortal cohorts now, and as the last full collection left them.
static WEIGHT: AtomicUsize = AtomicUsize::new(0);
static SURVIVING_WEIGHT: AtomicUsize = AtomicUsize::new(0);

/// From now on a full collection that does not reach the cohort frees it.
pub(super) fn enroll(cohort: &'static Cohort) {
    MORTALS.lock().push(cohort);
}

/// Lists a class or an interface that has been defined.
pub(super) fn admit(class: &'static Class) {
    class.cohort.classes.lock().push(class);
    LOADED.fetch_add(1, Relaxed);
    if class.is_mortal() {
        WEIGHT.fetch_add(weight_of(class), Relaxed);
    }
}

/// An estimate of its memory in bytes, most of which the heap knows nothing of.
fn weight_of(class: &Class) -> usize {
    CLASS_BYTES + BYTES_PER_FILE_BYTE * class.rom().map_or(0, |rom| rom.bytes().len())
}

/// Comes before a class is defined, since a program may define any number without ever filling the heap. What new
/// classes may weigh grows with all that a collection would have to trace.
pub(super) fn make_room(cx: &mut Context) -> Result<()> {
    let surviving = SURVIVING_WEIGHT.load(Relaxed);
    let added = WEIGHT.load(Relaxed).saturating_sub(surviving);
    if added > surviving.max(LEAST_ALLOWANCE) && added > vm().heap.statistics().surviving_bytes / 4 {
        vm().heap.collect(Collection::Full);
    }
    if !arena::has_room() {
        vm().heap.collect_as_last_resort();
    }
    if arena::has_room() { Ok(()) } else { Err(cx.throw_out_of_memory("Metaspace")) }
}

/// How many classes and interfaces have been defined since the start.
pub fn loaded_count() -> u64 {
    LOADED.load(Relaxed)
}

pub fn unloaded_count() -> u64 {
    UNLOADED.load(Relaxed)
}

/// While one exists no class is unloaded. It is for a report that names classes which it cannot keep alive.
pub struct Hold(());

struct Holds {
    count: usize,
    /// A full collection has found no hold, and has yet to sweep.
    is_unloading: bool,
}

static HOLDS: Mutex<Holds> = Mutex::new(Holds { count: 0, is_unloading: false });
static SWEPT: Condvar = Condvar::new();

impl Hold {
    /// A thread that is not running may have to wait for a collection.
    pub fn take() -> Self {
        let mut holds = HOLDS.lock();
        SWEPT.wait_while(&mut holds, |holds| holds.is_unloading);
        holds.count += 1;
        Self(())
    }

    /// Every class and interface, hidden ones included.
    pub fn classes(&self) -> Vec<&'static Class> {
        let mortals = MORTALS.lock().clone();
        iter::once(Cohort::permanent()).chain(mortals).flat_map(|cohort| cohort.classes.lock().clone()).collect()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        HOLDS.lock().count -= 1;
    }
}

pub(crate) fn scan_roots(visit: &mut SlotVisitor<'_>) {
    let mut holds = HOLDS.lock();
    let is_held = holds.count > 0;
    holds.is_unloading = !is_held;
    drop(holds);
    Cohort::permanent().handles.trace(visit);
    if is_held {
        MORTALS.lock().iter().for_each(|cohort| cohort.handles.trace(visit));
    }
    vm().compiler.into_iter().for_each(|compiler| compiler.scan_roots(visit));
}

/// The collection has reached a mirror or a loader.
pub(crate) fn scan_metadata(owner: Ref, visit: &mut SlotVisitor<'_>) {
    let cohort = match owner.shape().kind() {
        weft_heap::Kind::Mirror => Some(Class::from_mirror(owner).cohort),
        _ => Loader::existing(owner).map(|loader| loader.cohort),
    };
    cohort.into_iter().for_each(|cohort| cohort.handles.trace(visit));
}

/// After the trace.
pub(crate) fn sweep(forward: &dyn Fn(Ref) -> Option<Ref>) {
    Cohort::permanent().handles.take_reached();
    let mut mortals = MORTALS.lock();
    let dead: Vec<_> = mortals.extract_if(.., |cohort| !cohort.handles.take_reached()).collect();
    dead.iter().for_each(|cohort| cohort.is_unloaded.store(true, Relaxed));
    vm().compiler.into_iter().for_each(|compiler| compiler.sweep(forward));
    if !dead.is_empty() {
        for cohort in mortals.iter().chain([&Cohort::permanent()]) {
            cohort.profiles.lock().iter().for_each(|profile| profile.get().forget_unloaded());
        }
        constraints::forget_unloaded();
        init::forget_unloaded();
        module::forget_unloaded();
        pin_sites::forget_unloaded();
    }
    for cohort in dead {
        let classes = std::mem::take(&mut *cohort.classes.lock());
        UNLOADED.fetch_add(classes.len() as u64, Relaxed);
        WEIGHT.fetch_sub(classes.into_iter().map(weight_of).sum(), Relaxed);
        // SAFETY: the collection did not reach it, and all that named it weakly has let go.
        unsafe { Cohort::free(cohort) };
    }
    SURVIVING_WEIGHT.store(WEIGHT.load(Relaxed), Relaxed);
    HOLDS.lock().is_unloading = false;
    SWEPT.notify_all();
}
