//! Where MMTk keeps its bits, and how it copies an object.

use std::ptr;

use mmtk::util::copy::{CopySemantics, GCWorkerCopyContext};
use mmtk::util::{Address, ObjectReference, VMWorkerThread};
use mmtk::vm::{
    ObjectModel, ReferenceGlue, VMGlobalLogBitSpec, VMLocalForwardingBitsSpec, VMLocalForwardingPointerSpec,
    VMLocalLOSMarkNurserySpec, VMLocalMarkBitSpec,
};

use super::{Weft, from_mmtk};
use crate::object::FORWARDING_BITS;
use crate::{OBJECT_ALIGNMENT, SHAPE_OFFSET, Shape};

impl ObjectModel<Weft> for Weft {
    const GLOBAL_LOG_BIT_SPEC: VMGlobalLogBitSpec = VMGlobalLogBitSpec::side_first();
    const LOCAL_FORWARDING_POINTER_SPEC: VMLocalForwardingPointerSpec = VMLocalForwardingPointerSpec::in_header(0);
    const LOCAL_FORWARDING_BITS_SPEC: VMLocalForwardingBitsSpec = VMLocalForwardingBitsSpec::in_header(0);
    const LOCAL_MARK_BIT_SPEC: VMLocalMarkBitSpec = VMLocalMarkBitSpec::side_first();
    const LOCAL_LOS_MARK_NURSERY_SPEC: VMLocalLOSMarkNurserySpec =
        VMLocalLOSMarkNurserySpec::side_after(Self::LOCAL_MARK_BIT_SPEC.as_spec());

    const UNIFIED_OBJECT_REFERENCE_ADDRESS: bool = true;
    const OBJECT_REF_OFFSET_LOWER_BOUND: isize = 0;

    #[inline]
    fn copy(
        from: ObjectReference,
        semantics: CopySemantics,
        context: &mut GCWorkerCopyContext<Weft>,
    ) -> ObjectReference {
        let size = Self::get_current_size(from);
        let memory = context.alloc_copy(from, size, OBJECT_ALIGNMENT, 0, semantics);
        let to = Self::get_reference_when_copied_to(from, memory);
        // SAFETY: both are `size` bytes long, and the new memory is this worker's alone.
        unsafe { ptr::copy_nonoverlapping::<u8>(from.to_raw_address().to_ptr(), memory.to_mut_ptr(), size) };
        context.post_copy(to, size, semantics);
        to
    }

    fn copy_to(_: ObjectReference, _: ObjectReference, _: Address) -> Address {
        unreachable!("GenImmix does not slide objects")
    }

    #[inline]
    fn get_reference_when_copied_to(_: ObjectReference, to: Address) -> ObjectReference {
        ObjectReference::from_raw_address(to).expect("the old space has addresses to spare")
    }

    #[inline]
    fn get_current_size(object: ObjectReference) -> usize {
        let object = from_mmtk(object);
        // SAFETY: MMTk asks before it forwards an object, when it has at most tagged the header.
        let shape = unsafe {
            let address = object.load::<u32>(SHAPE_OFFSET) & !(FORWARDING_BITS as u32);
            &*ptr::with_exposed_provenance::<Shape>(address as usize)
        };
        object.size_as(shape)
    }

    fn get_size_when_copied(object: ObjectReference) -> usize {
        Self::get_current_size(object)
    }

    fn get_align_when_copied(_: ObjectReference) -> usize {
        OBJECT_ALIGNMENT
    }

    fn get_align_offset_when_copied(_: ObjectReference) -> usize {
        0
    }

    fn get_type_descriptor(_: ObjectReference) -> &'static [i8] {
        &[]
    }

    #[inline]
    fn ref_to_object_start(object: ObjectReference) -> Address {
        object.to_raw_address()
    }

    #[inline]
    fn ref_to_header(object: ObjectReference) -> Address {
        object.to_raw_address()
    }

    fn dump_object(object: ObjectReference) {
        eprintln!("{object}: {:?}", from_mmtk(object).shape());
    }
}

const NO_REFERENCE_PROCESSOR: &str = "MMTk's reference processor is turned off";

impl ReferenceGlue<Weft> for Weft {
    type FinalizableType = ObjectReference;

    fn clear_referent(_: ObjectReference) {
        unreachable!("{NO_REFERENCE_PROCESSOR}")
    }

    fn get_referent(_: ObjectReference) -> Option<ObjectReference> {
        unreachable!("{NO_REFERENCE_PROCESSOR}")
    }

    fn set_referent(_: ObjectReference, _: ObjectReference) {
        unreachable!("{NO_REFERENCE_PROCESSOR}")
    }

    fn enqueue_references(_: &[ObjectReference], _: VMWorkerThread) {
        unreachable!("{NO_REFERENCE_PROCESSOR}")
    }
}
