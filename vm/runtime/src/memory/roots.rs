//! The runtime as the collector sees it.

use weft_heap::{Collection, Hooks, Mutator, Ref, Report, RootShare, SlotVisitor};

use crate::thread::{continuation, monitor, safepoint};
use crate::{Context, Continuation, Global, Thread, Weak, vm};

pub(crate) struct Runtime;

impl Hooks for Runtime {
    fn block_for_collection(&self, wait: &dyn Fn()) {
        // SAFETY: the thread is inside an allocation or a collection that it began through its context.
        unsafe { Context::current() }.expect("only an attached thread allocates").stopped(wait);
    }

    fn stop_mutators(&self) {
        safepoint::stop_the_world();
    }

    fn for_each_mutator(&self, visit: &mut dyn FnMut(&Mutator)) {
        // SAFETY: the heap calls this in a pause.
        unsafe { safepoint::for_each_context(|cx| visit(&cx.mutator)) };
    }

    fn scan_roots(&self, collection: Collection, share: RootShare, visit: &mut SlotVisitor<'_>) {
        if collection == Collection::Full {
            Thread::all()
                .skip(share.index)
                .step_by(share.count)
                .for_each(|thread| thread.root.for_each_reference(visit));
        }
        if share.index != 0 {
            return;
        }
        Global::for_each_slot(collection, &mut *visit);
        let mut remembered = continuation::take_orphaned();
        // SAFETY: the heap calls this in a pause.
        unsafe {
            safepoint::for_each_context(|cx| {
                cx.for_each_root(&mut *visit);
                remembered.append(&mut cx.remembered);
            });
        }
        for continuation in remembered {
            continuation.forget();
            if collection == Collection::Nursery {
                continuation.for_each_reference(visit);
            }
        }
    }

    fn scan_continuation(&self, object: Ref, visit: &mut SlotVisitor<'_>) {
        // SAFETY: the heap passes only instances of `Continuation`.
        if let Some(continuation) = unsafe { Continuation::of(object) } {
            continuation.trace(visit);
        }
    }

    fn sweep_weak(&self, collection: Collection, forward: &dyn Fn(Ref) -> Option<Ref>) {
        Weak::sweep(collection, forward);
        monitor::sweep(collection, forward);
        if collection == Collection::Full {
            continuation::sweep();
        }
    }

    fn collection_finished(&self, report: &Report) {
        // SAFETY: the heap calls this in a pause.
        unsafe { safepoint::for_each_context(Context::remember_continuation) };
        if report.has_pending_references {
            (vm().natives.references_pending)();
        }
    }

    fn resume_mutators(&self) {
        safepoint::resume_the_world();
    }
}
