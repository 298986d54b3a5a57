//! The patterns on which the stacks of waiting threads are folded.
//!
//! The first stack of each shape becomes its pattern. The table is bounded, and a full collection frees the patterns
//! that no stack is folded on.

use std::hash::BuildHasher;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use rustc_hash::FxBuildHasher;
use weft_continuations::{FrameLink, Pattern, Stack, StackPool, stubs};

use crate::execution::frame::HostFrame;
use crate::execution::walker::{FrameKind, Frames};

const SLOTS: usize = 4096;
/// How many slots in a row a shape may be in.
const PROBES: usize = 4;
const MOST_BYTES: usize = 8 << 20;

struct Entry {
    shape: Box<[u64]>,
    pattern: Pattern,
}

static TABLE: [AtomicPtr<Entry>; SLOTS] = [const { AtomicPtr::new(ptr::null_mut()) }; SLOTS];
static BYTES: AtomicUsize = AtomicUsize::new(0);

/// Folds the stack of a thread that is unmounting, and tells whether it did. `shape` is scratch space.
pub(super) fn fold(stack: &mut Stack, pool: &mut StackPool, shape: &mut Vec<u64>) -> bool {
    if stack.used() > Stack::MOST_FOLDED_BYTES {
        return false;
    }
    read_shape(stack, shape);
    let first = FxBuildHasher.hash_one(&shape) as usize;
    for slot in (0..PROBES).map(|probe| &TABLE[first.wrapping_add(probe) % SLOTS]) {
        // SAFETY: an entry is freed only in a pause, and the caller is running.
        match unsafe { slot.load(Acquire).as_ref() }.or_else(|| add(slot, stack, pool, shape)) {
            // SAFETY: equal shapes have equal frames, and `sweep` keeps a pattern that a stack is folded on.
            Some(entry) if *entry.shape == **shape => return unsafe { stack.fold(pool, &entry.pattern) }.is_ok(),
            Some(_) => {}
            None => break,
        }
    }
    false
}

/// Reads all that decides the sizes of a stack's frames, and which of their words are references.
fn read_shape(stack: &Stack, shape: &mut Vec<u64>) {
    shape.clear();
    let (mut fp, mut pc) = (stack.fp(), stubs::return_to_host());
    // SAFETY: as in `Frames`, which this spares the search for each compiled frame's site.
    while let Some(link) = unsafe { fp.cast::<FrameLink>().as_ref() } {
        if pc == stubs::return_to_host() {
            // SAFETY: as above.
            shape.extend(unsafe { HostFrame::shape_at(fp) });
        } else {
            shape.push(pc.addr() as u64);
        }
        (fp, pc) = (link.caller, link.return_address);
    }
}

#[cold]
fn add(slot: &AtomicPtr<Entry>, model: &Stack, pool: &mut StackPool, shape: &[u64]) -> Option<&'static Entry> {
    if BYTES.load(Relaxed) > MOST_BYTES {
        return None;
    }
    let mut references = Vec::new();
    for frame in Frames::of(model) {
        // Inside a subroutine, the values in a frame decide which are references.
        if let FrameKind::Host(HostFrame::Method(own)) = frame.kind
            && let Some(bci) = own.bci()
        {
            own.method().reference_maps().at(bci)?;
        }
        frame.for_each_reference(|slot| references.push(slot.cast()));
    }
    let pattern = Pattern::new(model, &references, pool).ok()?;
    BYTES.fetch_add(model.used(), Relaxed);
    let entry = Box::into_raw(Box::new(Entry { shape: shape.into(), pattern }));
    let winner = slot.compare_exchange(ptr::null_mut(), entry, AcqRel, Acquire).err();
    // SAFETY: an entry that lost the race was never shared. The other lasts until a pause.
    unsafe {
        winner.inspect(|_| free(entry, pool));
        Some(&*winner.unwrap_or(entry))
    }
}

/// # Safety
/// The entry came from `add`, is in no slot, and has no stack folded on it.
unsafe fn free(entry: *mut Entry, pool: &mut StackPool) {
    // SAFETY: the caller's promise.
    let Entry { pattern, .. } = *unsafe { Box::from_raw(entry) };
    BYTES.fetch_sub(pattern.stack().used(), Relaxed);
    pattern.release(pool);
}

/// After the trace of a full collection, which has marked the pattern of each folded stack.
pub(crate) fn sweep() {
    if BYTES.load(Relaxed) == 0 {
        return;
    }
    let mut pool = StackPool::new();
    for slot in &TABLE {
        // SAFETY: this is a pause, and the collection has scanned every stack.
        unsafe {
            if slot.load(Relaxed).as_ref().is_some_and(|it| !it.pattern.is_used.swap(false, Relaxed)) {
                free(slot.swap(ptr::null_mut(), Relaxed), &mut pool);
            }
        }
    }
}
