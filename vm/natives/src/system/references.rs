//! `java.lang.ref`. The collector stops every thread, so a referent is read and cleared like any other field.

use parking_lot::{Condvar, Mutex};
use weft_runtime::memory::known::KnownField;
use weft_runtime::{Context, Ref, leaf, native, vm};

use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/lang/ref/Reference" {
        optional "get0" => leaf!(|_: &mut Context, this: Ref| REFERENT.get(this)),
        "refersTo0" => leaf!(refers_to),
        "clear0" => leaf!(clear),
        "hasReferencePendingList" => leaf!(|_: &mut Context| vm().heap.has_pending_references()),
        "getAndClearReferencePendingList" => leaf!(|_: &mut Context| vm().heap.take_pending_references()),
        "waitForReferencePendingList" => native!(wait_for_pending),
    }
    "java/lang/ref/PhantomReference" {
        "refersTo0" => leaf!(refers_to),
        "clear0" => leaf!(clear),
    }
};

static REFERENT: KnownField<Ref> = KnownField::new("java/lang/ref/Reference", "referent");

/// Whether a collection has left references since the handler last woke.
static NEWS: Mutex<bool> = Mutex::new(false);
static NEWS_ARRIVED: Condvar = Condvar::new();

fn refers_to(_: &mut Context, this: Ref, object: Ref) -> bool {
    REFERENT.get(this) == object
}

fn clear(cx: &mut Context, this: Ref) {
    REFERENT.set(cx, this, Ref::NULL);
}

/// Only the JDK's reference handler calls this, and that is a platform thread.
fn wait_for_pending(cx: &mut Context) {
    cx.stopped(|| {
        let mut news = NEWS.lock();
        NEWS_ARRIVED.wait_while(&mut news, |news| !*news);
        *news = false;
    });
}

pub fn references_pending() {
    *NEWS.lock() = true;
    NEWS_ARRIVED.notify_one();
}
