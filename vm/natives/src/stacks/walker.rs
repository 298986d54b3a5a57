//! `StackWalker`: which frames it gets, batch by batch.
//!
//! Java code runs between batches, and may move the stack or resume the continuation that is being walked. So a walk
//! keeps nothing but a count, in the walker's `anchor`, and each batch finds its place anew. Batches double, which
//! keeps a whole walk linear.

use weft_runtime::execution::frame::HostFrame;
use weft_runtime::execution::walker::{Activation, Activations, FrameKind};
use weft_runtime::memory::known::KnownField;
use weft_runtime::{
    Context, Exception, Local, Ref, Result, Step, arguments, known_class, known_method, leaf, native, object,
};

use super::continuation;
use super::frames::{Detail, Snapshot};
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "java/lang/StackStreamFactory" {
        "checkStackWalkModes" => native!(check_modes),
    }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        "callStackWalk" => native!(begin),
        "fetchStackFrames" "(IJIII[Ljava/lang/Object;)I" => native!(fetch),
        "setContinuation" "(J[Ljava/lang/Object;Ljdk/internal/vm/Continuation;)V" => leaf!(rewind),
    }
    "java/lang/StackStreamFactory$StackFrameTraverser" {
        "batchSize" => native!(batch_size),
    }
};

const WALKER: &str = "java/lang/StackStreamFactory$AbstractStackWalker";
/// One more than the number of frames that have been handed out, since the JDK takes 0 for a walk that has not begun.
static ANCHOR: KnownField<i64> = KnownField::new(WALKER, "anchor");
static SCOPE: KnownField<Ref> = KnownField::new(WALKER, "contScope");
static CONTINUATION: KnownField<Ref> = KnownField::new(WALKER, "continuation");

const CLASS_INFO_ONLY: i32 = 0x2;
const SHOW_HIDDEN_FRAMES: i32 = 0x20;
const FILL_LIVE_STACK_FRAMES: i32 = 0x100;

/// Up to this many frames, the JDK sizes the batches.
const SHORT_WALK: i64 = 64;

fn check_modes(_: &mut Context) -> bool {
    const FACTORY: &str = "java/lang/StackStreamFactory";
    let value = |name| KnownField::<i32>::new(FACTORY, name).get(known_class!(FACTORY).get().mirror());
    ["CLASS_INFO_ONLY", "SHOW_HIDDEN_FRAMES", "FILL_LIVE_STACK_FRAMES"].map(value)
        == [CLASS_INFO_ONLY, SHOW_HIDDEN_FRAMES, FILL_LIVE_STACK_FRAMES]
}

/// Fills the first batch, and lets the walker consume the frames. This method's frame marks where the walk starts.
#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
fn begin(
    cx: &mut Context,
    walker: Local,
    mode: i32,
    skipped: i32,
    _scope: Ref,
    _continuation: Ref,
    end: i32,
    start: i32,
    frames: Local,
) -> Result<Step> {
    let count = fill(cx, walker, mode, 0, frames, start, end)?;
    let consume = known_method!(WALKER, "doStackWalk").get(cx)?;
    Ok(cx.call_step(consume, arguments![walker, i64::from(count) + 1, skipped, count, start, start + count]))
}

#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
fn fetch(
    cx: &mut Context,
    walker: Local,
    mode: i32,
    anchor: i64,
    _last_count: i32,
    end: i32,
    start: i32,
    frames: Local,
) -> Result<i32> {
    let count = fill(cx, walker, mode, (anchor - 1) as usize, frames, start, end)?;
    ANCHOR.set(walker, anchor + i64::from(count));
    Ok(count)
}

/// The walker has gone on to the next of some suspended continuations.
fn rewind(_: &mut Context, walker: Ref) {
    ANCHOR.set(walker, 1);
}

fn batch_size(cx: &mut Context, walker: Ref) -> Step {
    match ANCHOR.get(walker) {
        ..=SHORT_WALK => cx.run_original(),
        walked => Step::Return(weft_runtime::Slot::of(walked as i32)),
    }
}

/// Describes the frames after the first `walked` in `frames[start..end]`, and tells how many there were.
fn fill(cx: &mut Context, walker: Local, mode: i32, walked: usize, frames: Local, start: i32, end: i32) -> Result<i32> {
    let detail = match mode {
        _ if mode & FILL_LIVE_STACK_FRAMES != 0 => Detail::Live,
        _ if mode & CLASS_INFO_ONLY != 0 => Detail::Class,
        _ => Detail::Method,
    };
    let take_batch = |cx: &mut Context, activations: &mut dyn Iterator<Item = Activation>| -> Vec<Snapshot> {
        let shown = activations.filter(|it| mode & SHOW_HIDDEN_FRAMES != 0 || !it.method.is_hidden());
        shown.skip(walked).take((end - start) as usize).map(|it| Snapshot::take(cx, it, detail)).collect()
    };
    let batch = match cx.local(CONTINUATION.get(walker)).non_null() {
        Some(object) => continuation::while_at_rest(cx, object, |cx, record| {
            let own = |record| Activations::of(record).take_while(move |it| it.is_in(record));
            take_batch(cx, &mut record.into_iter().flat_map(own))
        })?,
        None => {
            let mut activations = beneath_walk(cx, walker)?;
            take_batch(cx, &mut activations)
        }
    };
    for (index, snapshot) in (start as usize..).zip(&batch) {
        cx.scoped(|cx| {
            let info = cx.local(object::element(frames, index));
            snapshot.describe(cx, info)
        })?;
    }
    Ok(batch.len() as i32)
}

/// The current thread's methods from the one that asked for the walk to the end of the walker's scope.
fn beneath_walk(cx: &mut Context, walker: Local) -> Result<impl Iterator<Item = Activation> + use<>> {
    let walker_class = known_class!(WALKER).get();
    let is_start = |it: Activation| {
        let FrameKind::Host(HostFrame::Method(frame)) = it.frame.kind else { return false };
        it.method.class == walker_class
            && it.method.name == "callStackWalk"
            && frame.slot(0).reference() == walker.get()
    };
    let mut activations = cx.activations();
    let Some(start) = activations.find(|&it| is_start(it)) else {
        return Err(cx.throw(Exception::IllegalState, "This stack stream is not valid for walking."));
    };
    let beyond = continuation::enclosing(start.continuation, SCOPE.get(walker)).and_then(|last| last.parent());
    let is_machinery = move |it: &Activation| {
        it.method.class.is_subtype_of(walker_class) || it.method.class == known_class!("java/lang/StackWalker").get()
    };
    Ok(activations.skip_while(is_machinery).take_while(move |it| !beyond.is_some_and(|beyond| it.is_in(beyond))))
}
