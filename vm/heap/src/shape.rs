//! What the collector knows about a class.

use std::mem::offset_of;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Ref;
use crate::object::{ARRAY_ELEMENTS_OFFSET, HEADER_SIZE, OBJECT_ALIGNMENT, REFERENCE_SIZE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Instance,
    PrimitiveArray,
    ReferenceArray,
    /// An instance that is followed by its class's static fields.
    Mirror,
    SoftReference,
    WeakReference,
    PhantomReference,
    /// An instance that owns an off-heap stack.
    Continuation,
    /// An instance that owns classes.
    Loader,
}

/// The subclasses of `java.lang.ref.Reference` that the collector clears.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Soft,
    Weak,
    Phantom,
}

/// The size of a class's objects and the places of their references.
///
/// A shape that objects are allocated with lies below 2 GiB, and neither moves nor changes while
/// any of them lives. Sizes and offsets count from the start of the header.
#[derive(Debug)]
#[repr(C, align(8))]
pub struct Shape {
    kind: Kind,
    element_size_log2: u8,
    referent_offset: u8,
    discovered_offset: u8,
    instance_size: u32,
    /// Bit `i` is set if word `i` is a strong reference, so most objects are scanned with no list.
    near_references: u64,
    /// The offsets of the strong references that lie beyond `near_references`.
    far_references: Box<[u32]>,
    /// See [`Shape::set_anchor`].
    anchor: AtomicU64,
}

impl Shape {
    /// Of the [`Kind`], a `u8`.
    pub const KIND_OFFSET: usize = offset_of!(Shape, kind);
    /// Of a `u8`.
    pub const ELEMENT_SIZE_LOG2_OFFSET: usize = offset_of!(Shape, element_size_log2);
    /// Of a `u32`.
    pub const INSTANCE_SIZE_OFFSET: usize = offset_of!(Shape, instance_size);

    /// An ordinary object. Also describes a mirror's statics: `size` is then the whole mirror's,
    /// and the offsets are those of the static references alone. `size` is rounded up.
    pub fn instance(size: usize, reference_offsets: &[u32]) -> Shape {
        let size = size.max(HEADER_SIZE).next_multiple_of(OBJECT_ALIGNMENT);
        let mut near_references = 0;
        let mut far_references = Vec::new();
        for &offset in reference_offsets {
            let start = offset as usize;
            assert!(
                start.is_multiple_of(REFERENCE_SIZE) && (HEADER_SIZE..size).contains(&start),
                "no reference fits at offset {offset} of {size} bytes"
            );
            match 1u64.checked_shl(offset / REFERENCE_SIZE as u32) {
                Some(bit) => near_references |= bit,
                None => far_references.push(offset),
            }
        }
        Shape {
            kind: Kind::Instance,
            element_size_log2: 0,
            referent_offset: 0,
            discovered_offset: 0,
            instance_size: size.try_into().expect("an instance is smaller than 4 GiB"),
            near_references,
            far_references: far_references.into(),
            anchor: AtomicU64::new(0),
        }
    }

    pub fn primitive_array(element_size_log2: u8) -> Shape {
        assert!(element_size_log2 <= 3, "an element has at most 8 bytes");
        Shape { kind: Kind::PrimitiveArray, element_size_log2, ..Shape::instance(ARRAY_ELEMENTS_OFFSET, &[]) }
    }

    pub fn reference_array() -> Shape {
        Shape { kind: Kind::ReferenceArray, ..Shape::primitive_array(REFERENCE_SIZE.ilog2() as u8) }
    }

    /// `java.lang.Class`. Its fields leave the word at `MIRROR_STATICS_OFFSET` free.
    pub fn mirror(size: usize, reference_offsets: &[u32]) -> Shape {
        Shape { kind: Kind::Mirror, ..Shape::instance(size, reference_offsets) }
    }

    /// Scanning such an object also calls `Hooks::scan_continuation`.
    pub fn continuation(size: usize, reference_offsets: &[u32]) -> Shape {
        Shape { kind: Kind::Continuation, ..Shape::instance(size, reference_offsets) }
    }

    /// A `java.lang.ClassLoader`.
    pub fn loader(size: usize, reference_offsets: &[u32]) -> Shape {
        Shape { kind: Kind::Loader, ..Shape::instance(size, reference_offsets) }
    }

    /// A `java.lang.ref.Reference`. Whether or not `reference_offsets` lists them, the referent is
    /// not strong and the `discovered` field is.
    pub fn reference(
        strength: Strength,
        size: usize,
        reference_offsets: &[u32],
        referent_offset: u32,
        discovered_offset: u32,
    ) -> Shape {
        let narrow = |offset| u8::try_from(offset).expect("the fields of Reference come first");
        let bit = |offset: u32| 1u64 << (offset as usize / REFERENCE_SIZE);
        let mut shape = Shape {
            kind: match strength {
                Strength::Soft => Kind::SoftReference,
                Strength::Weak => Kind::WeakReference,
                Strength::Phantom => Kind::PhantomReference,
            },
            referent_offset: narrow(referent_offset),
            discovered_offset: narrow(discovered_offset),
            ..Shape::instance(size, reference_offsets)
        };
        shape.near_references &= !bit(referent_offset);
        shape.near_references |= bit(discovered_offset);
        shape
    }

    /// Makes each object of this shape keep `anchor` alive, which is a fixed object. So a shape whose anchor has died has
    /// no objects, and may be freed.
    pub fn set_anchor(&self, anchor: Ref) {
        self.anchor.store(anchor.to_bits(), Ordering::Relaxed);
    }

    /// The slot of the anchor, if there is one.
    #[inline(always)]
    pub fn anchor(&self) -> Option<*mut Ref> {
        (self.anchor.load(Ordering::Relaxed) != 0).then(|| self.anchor.as_ptr().cast())
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    #[inline(always)]
    pub fn is_array(&self) -> bool {
        matches!(self.kind, Kind::PrimitiveArray | Kind::ReferenceArray)
    }

    /// For an array, the size when it is empty.
    #[inline(always)]
    pub fn instance_size(&self) -> usize {
        self.instance_size as usize
    }

    #[inline(always)]
    pub fn element_size_log2(&self) -> u8 {
        self.element_size_log2
    }

    #[inline(always)]
    pub fn array_size(&self, length: u32) -> usize {
        let end = ARRAY_ELEMENTS_OFFSET + ((length as usize) << self.element_size_log2);
        (end + OBJECT_ALIGNMENT - 1) & !(OBJECT_ALIGNMENT - 1)
    }

    /// The header of a new object of this shape.
    #[inline(always)]
    pub fn header(&self) -> u64 {
        let address = ptr::from_ref(self).expose_provenance();
        debug_assert!(address < 1 << 31, "a class lies below 2 GiB");
        address as u64
    }

    /// Calls `visit` with the offset of each strong reference field.
    #[inline(always)]
    pub fn for_each_reference_offset(&self, mut visit: impl FnMut(usize)) {
        let mut near = self.near_references;
        while near != 0 {
            visit(near.trailing_zeros() as usize * REFERENCE_SIZE);
            near &= near - 1;
        }
        for &offset in &self.far_references {
            visit(offset as usize);
        }
    }

    #[inline(always)]
    pub(crate) fn may_hold_references(&self) -> bool {
        self.near_references != 0
            || !self.far_references.is_empty()
            || !matches!(self.kind, Kind::Instance | Kind::PrimitiveArray)
    }

    pub(crate) fn referent_offset(&self) -> usize {
        self.referent_offset.into()
    }

    pub(crate) fn discovered_offset(&self) -> usize {
        self.discovered_offset.into()
    }
}
