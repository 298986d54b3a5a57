//! Finds the slots of an object.

use std::ops::Range;
use std::ptr;

use crate::object::{ARRAY_ELEMENTS_OFFSET, REFERENCE_SIZE};
use crate::{Heap, Kind, Ref};

/// Visits each slot that keeps an object alive in the current collection, null or not.
#[inline(always)]
pub(crate) fn scan_object(object: Ref, mut visit: impl FnMut(*mut Ref)) {
    let shape = object.shape();
    shape.for_each_reference_offset(
        #[inline(always)]
        |offset| visit(object.slot(offset)),
    );
    match shape.kind() {
        Kind::Instance | Kind::PrimitiveArray => {}
        Kind::ReferenceArray => scan_elements(element_addresses(object), visit),
        _ => scan_special(object, &mut visit),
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
fn scan_special(object: Ref, visit: &mut dyn FnMut(*mut Ref)) {
    let heap = Heap::get();
    match object.shape().kind() {
        Kind::Instance | Kind::PrimitiveArray | Kind::ReferenceArray => {}
        Kind::Mirror => {
            if let Some(statics) = object.statics() {
                statics.for_each_reference_offset(|offset| visit(object.slot(offset)));
            }
        }
        Kind::Continuation => heap.hooks.scan_continuation(object, visit),
        Kind::SoftReference if !heap.references.clears_soft() => {
            visit(object.slot(object.shape().referent_offset()));
        }
        Kind::SoftReference | Kind::WeakReference | Kind::PhantomReference => {
            heap.references.discover(object);
        }
    }
}
