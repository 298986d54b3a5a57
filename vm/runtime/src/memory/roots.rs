//! The runtime as the collector sees it.

use parking_lot::RwLock;
use weft_classfile::SymbolLease;
use weft_heap::{Collection, Hooks, Mutator, Ref, Report, RootShare, SlotVisitor};
use weft_metrics::jvm::PauseKind;

use super::soft;
use crate::class::unloading;
use crate::thread::{continuation, inspection, monitor, patterns, safepoint};
use crate::{Context, Continuation, Global, Thread, Weak, vm};

pub(crate) struct Runtime;

/// In a collection: the continuations that have run since the one before.
static REMEMBERED: RwLock<Vec<&'static Continuation>> = RwLock::new(Vec::new());

/// Scans many stacks, few of which are in the cache, fetching each record and then its frames ahead of their turn.
fn scan_stacks<T>(
    collection: Collection,
    items: &[T],
    continuation_of: impl Fn(&T) -> &Continuation,
    visit: &mut SlotVisitor<'_>,
) {
    const AHEAD: usize = 4;
    for (index, item) in items.iter().enumerate() {
        if let Some([next, .., after]) = items.get(index + AHEAD..index + 3 * AHEAD) {
            weft_continuations::prefetch(continuation_of(after));
            continuation_of(next).prefetch_frames();
        }
        let continuation = continuation_of(item);
        continuation.forget();
        continuation.for_each_reference(collection, visit);
    }
}

impl Hooks for Runtime {
    fn block_for_collection(&self, wait: &dyn Fn()) {
        // SAFETY: the thread is inside an allocation or a collection that it began through its context.
        unsafe { Context::current() }.expect("only an attached thread allocates").stopped(wait);
    }

    fn stop_mutators(&self) {
        safepoint::stop_the_world();
        let mut remembered = continuation::take_orphaned();
        // SAFETY: the pause has begun.
        unsafe { safepoint::for_each_context(|cx| remembered.append(&mut cx.remembered)) };
        *REMEMBERED.write() = remembered;
    }

    fn for_each_mutator(&self, visit: &mut dyn FnMut(&Mutator)) {
        // SAFETY: the heap calls this in a pause.
        unsafe { safepoint::for_each_context(|cx| visit(&cx.mutator)) };
    }

    fn scan_roots(&self, collection: Collection, share: RootShare, visit: &mut SlotVisitor<'_>) {
        if share.index == 0 {
            Global::for_each_root(collection, &mut *visit);
            // SAFETY: the heap calls this in a pause.
            unsafe { safepoint::for_each_context(|cx| cx.for_each_root(&mut *visit)) };
        }
        let remembered = REMEMBERED.read();
        match collection {
            Collection::Nursery => scan_stacks(collection, share.of(&remembered), |continuation| continuation, visit),
            Collection::Full => {
                if share.index == 0 {
                    unloading::scan_roots(visit);
                    continuation::for_each_mounted(visit);
                }
                share.of(&remembered).iter().filter(|it| it.is_nested()).for_each(|it| it.forget());
                Thread::share(share)
                    .into_iter()
                    .for_each(|run| scan_stacks(collection, run, |thread| &thread.root, visit));
            }
        }
    }

    fn scan_continuation(&self, collection: Collection, object: Ref, visit: &mut SlotVisitor<'_>) {
        // SAFETY: the heap passes only instances of `Continuation`.
        if let Some(continuation) = unsafe { Continuation::of(object) } {
            continuation.trace(collection, visit);
        }
    }

    fn scan_metadata(&self, owner: Ref, visit: &mut SlotVisitor<'_>) {
        unloading::scan_metadata(owner, visit);
    }

    fn is_stale(&self, soft_reference: Ref) -> bool {
        soft::is_stale(soft_reference)
    }

    fn sweep_weak(&self, collection: Collection, forward: &dyn Fn(Ref) -> Option<Ref>) {
        Weak::sweep(collection, forward);
        monitor::sweep(collection, forward);
        if collection == Collection::Full {
            patterns::sweep();
            continuation::sweep();
            // Last, since the others may still read the classes of dead objects.
            unloading::sweep(forward);
        }
        // SAFETY: a thread keeps a symbol across a safepoint only with a class or a lease that has it.
        unsafe { SymbolLease::sweep() };
    }

    fn collection_finished(&self, report: &Report) {
        *REMEMBERED.write() = Vec::new();
        if report.collection == Collection::Full {
            // SAFETY: the list that was just dropped had every remembered continuation.
            unsafe {
                Thread::trim_records();
                continuation::trim_records();
            }
        }
        // SAFETY: the heap calls this in a pause.
        unsafe { safepoint::for_each_context(Context::remember_continuation) };
        let kind = if report.collection == Collection::Full { PauseKind::Full } else { PauseKind::Nursery };
        inspection::record(kind, report.pause);
        soft::tick(report.used_bytes_after);
        (vm().natives.collection_finished)(report);
    }

    fn resume_mutators(&self) {
        safepoint::resume_the_world();
    }
}
