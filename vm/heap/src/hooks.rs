//! What a collection needs from the runtime.

use std::time::Duration;

use crate::{Mutator, Ref};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    /// Collects the objects allocated since the last collection. Every survivor becomes old, so
    /// roots that have not been written since then may be left out.
    Nursery,
    Full,
}

/// Takes the address of an off-heap slot, which may hold null and may be reported twice.
///
/// The slot is updated at once or at any time before `Hooks::sweep_weak`, and must stay where it is
/// until then. Meanwhile any object may be moving: a hook reads no header but the one it is given.
pub type SlotVisitor<'a> = dyn FnMut(*mut Ref) + 'a;

/// One of `count` shares of the roots, which may be scanned in parallel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RootShare {
    pub index: usize,
    pub count: usize,
}

impl RootShare {
    /// This share's part of a list.
    pub fn of<T>(self, all: &[T]) -> &[T] {
        &all[all.len() * self.index / self.count..all.len() * (self.index + 1) / self.count]
    }
}

/// What one collection did.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    pub collection: Collection,
    /// From the request to stop the mutators until this report.
    pub pause: Duration,
    pub used_bytes_before: usize,
    pub used_bytes_after: usize,
    /// Whether `Heap::take_pending_references` has something to return.
    pub has_pending_references: bool,
}

/// The runtime, as the collector sees it.
///
/// A mutator's thread is *running* while it may touch the heap, and *stopped* otherwise. All hooks
/// but `block_for_collection` run on the collector's threads, in the order of their declaration.
pub trait Hooks: Sync {
    /// Called on the running thread that wants a collection. Counts that thread as stopped, with
    /// its roots ready to be scanned, calls `wait`, and makes it running again as soon as no pause
    /// is in force: what a call to native code does. `wait` returns when the collection has ended.
    fn block_for_collection(&self, wait: &dyn Fn());

    /// Returns when no thread is running. None starts to until `resume_mutators`.
    fn stop_mutators(&self);

    /// Visits every mutator that has allocated or written, and has not been dropped.
    fn for_each_mutator(&self, visit: &mut dyn FnMut(&Mutator));

    /// Reports one share of the strong roots. Each share is asked for once.
    fn scan_roots(&self, collection: Collection, share: RootShare, visit: &mut SlotVisitor<'_>);

    /// Reports the slots of the stack that `continuation`, already at its new address, owns. In a
    /// nursery collection an old one is scanned only if `Mutator::post_write` was called on it.
    fn scan_continuation(&self, collection: Collection, continuation: Ref, visit: &mut SlotVisitor<'_>);

    /// In a full collection: reports the slots that the runtime keeps for a mirror or a loader.
    fn scan_metadata(&self, owner: Ref, visit: &mut SlotVisitor<'_>);

    /// In a full collection: whether a soft reference has gone unused for so long that it is to act as a weak one.
    fn is_stale(&self, soft_reference: Ref) -> bool;

    /// Updates or drops the runtime's weak pointers. `forward` takes an address from before the
    /// collection and gives the object's new one, or `None` if it died. Null gives `None`. The
    /// fields of a dead object, and its header, can still be read.
    fn sweep_weak(&self, collection: Collection, forward: &dyn Fn(Ref) -> Option<Ref>);

    /// The heap is whole again, and the mutators are still stopped.
    fn collection_finished(&self, report: &Report);

    fn resume_mutators(&self);
}
