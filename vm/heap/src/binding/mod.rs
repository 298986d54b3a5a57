//! The MMTk binding.
//!
//! | Module | Job |
//! |---|---|
//! | `object_model` | where MMTk keeps its bits |
//! | `spaces` | memory from each space, and which objects survived |
//! | `collection` | the steps of a pause, and the trigger |
//! | `scanning` | starts weft's trace, and settles weak pointers |
//! | `defragment` | chooses the blocks that a full collection empties |
//! | `footprint` | gives free memory back to the system |
//! | `trace` | shares a trace among the workers |
//! | `tracer` | one worker's part: promotes and marks |

mod collection;
mod defragment;
mod footprint;
mod object_model;
mod scanning;
mod spaces;
mod trace;
mod tracer;

use mmtk::util::{Address, ObjectReference};
use mmtk::vm::VMBinding;
use mmtk::vm::slot::{SimpleSlot, UnimplementedMemorySlice};

use crate::{OBJECT_ALIGNMENT, Ref};
pub(crate) use spaces::{Allocator, BLOCK_SIZE, Spaces};

const NO_TRACE: &str = "MMTk is given no root, and so traces nothing";

/// Implements all of MMTk's traits.
#[derive(Default)]
pub(crate) struct Weft;

impl VMBinding for Weft {
    type VMObjectModel = Weft;
    type VMScanning = Weft;
    type VMCollection = Weft;
    type VMActivePlan = Weft;
    type VMReferenceGlue = Weft;
    type VMSlot = SimpleSlot;
    /// Only MMTk's own barrier takes slices.
    type VMMemorySlice = UnimplementedMemorySlice<SimpleSlot>;

    const ALIGNMENT_VALUE: u8 = 0;
    const MIN_ALIGNMENT: usize = OBJECT_ALIGNMENT;
    const MAX_ALIGNMENT: usize = OBJECT_ALIGNMENT;
    const USE_ALLOCATION_OFFSET: bool = false;
    const ALLOC_END_ALIGNMENT: usize = OBJECT_ALIGNMENT;
}

#[inline(always)]
fn from_mmtk(object: ObjectReference) -> Ref {
    Ref::from_bits(object.to_raw_address().as_usize() as u64)
}

/// `object` is not null.
#[inline(always)]
fn to_mmtk(object: Ref) -> ObjectReference {
    debug_assert!(!object.is_null());
    // SAFETY: an object's address is aligned and not zero.
    unsafe { ObjectReference::from_raw_address_unchecked(Address::from_usize(object.address())) }
}
