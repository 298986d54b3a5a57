//! Finds the slots of an object.

use std::ops::Range;
use std::ptr;

use crate::object::{ARRAY_ELEMENTS_OFFSET, REFERENCE_SIZE};
use crate::{Collection, Heap, Kind, Ref};

/// Visits each slot that keeps an object alive in the current collection, null or not.
#[inline(always)]
pub(crate) fn scan_object(collection: Collection, object: Ref, mut visit: impl FnMut(*mut Ref)) {
    let shape = object.shape();
    scan_anchor(collection, object, &mut visit);
    shape.for_each_reference_offset(
        #[inline(always)]
        |offset| visit(object.slot(offset)),
    );
    match shape.kind() {
        Kind::Instance | Kind::PrimitiveArray => {}
        Kind::ReferenceArray => scan_elements(element_addresses(object), visit),
        _ => scan_special(collection, object, &mut visit),
    }
}

#[inline(always)]
pub(crate) fn scan_anchor(collection: Collection, object: Ref, visit: impl FnOnce(*mut Ref)) {
    if collection == Collection::Full
        && let Some(anchor) = object.shape().anchor()
    {
        visit(anchor);
    }
}

#[inline(always)]
pub(crate) fn element_addresses(array: Ref) -> Range<usize> {
    let start = array.address() + ARRAY_ELEMENTS_OFFSET;
    start..start + array.array_length() as usize * REFERENCE_SIZE
}

#[inline(always)]
pub(crate) fn scan_elements(addresses: Range<usize>, mut visit: impl FnMut(*mut Ref)) {
    for address in addresses.step_by(REFERENCE_SIZE) {
        visit(ptr::with_exposed_provenance_mut(address));
    }
}

/// Visits the slots that a shape's list of fields does not cover.
#[inline(never)]
fn scan_special(collection: Collection, object: Ref, visit: &mut dyn FnMut(*mut Ref)) {
    let (heap, kind, is_full) = (Heap::get(), object.shape().kind(), collection == Collection::Full);
    if kind == Kind::Mirror
        && let Some(statics) = object.statics()
    {
        statics.for_each_reference_offset(|offset| visit(object.slot(offset)));
    }
    match kind {
        Kind::Mirror | Kind::Loader if is_full => heap.hooks.scan_metadata(object, visit),
        Kind::Mirror | Kind::Loader | Kind::Instance | Kind::PrimitiveArray | Kind::ReferenceArray => {}
        Kind::Continuation => heap.hooks.scan_continuation(collection, object, visit),
        Kind::SoftReference if !is_full || !(heap.references.clears_soft() || heap.hooks.is_stale(object)) => {
            visit(object.slot(object.shape().referent_offset()));
        }
        Kind::SoftReference | Kind::WeakReference | Kind::PhantomReference => heap.references.discover(object),
    }
}
