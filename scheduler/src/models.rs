//! loom models of the scheduler's protocols, which run the real code under every interleaving.
//!
//! Each protocol also has a model that breaks it on purpose, and must fail. That shows that the first can fail at all.

mod idle;
mod sockets;
mod stacks;
mod tenure;
mod timers;
mod waiting;

use std::sync::Arc;

use crate::Header;
use crate::queues::TaskRef;

fn new_task() -> TaskRef {
    Box::leak(Box::new(Header::new()))
}

/// Runs `work` on another thread, with a share of `state`.
fn spawn_with<S: 'static, R: 'static>(
    state: &Arc<S>,
    work: impl FnOnce(&S) -> R + 'static,
) -> loom::thread::JoinHandle<R> {
    let state = state.clone();
    loom::thread::spawn(move || work(&state))
}

/// Explores the interleavings with at most three preemptions, for models that are too large to explore in full.
fn bounded_model(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}

fn break_fences() {
    crate::sync::FENCES_WORK.set(false);
}
