//! Where fields lie.

use weft_classfile::{Hints, Kind, RomClass, RomField};
use weft_heap::{HEADER_SIZE, MIRROR_STATICS_OFFSET, Shape, Strength};

use super::mirror::MIRROR_BYTES;
use crate::Class;

/// Where an instance of one of a few JDK classes keeps the address of weft's own record of it.
pub const HIDDEN_WORD_OFFSET: usize = HEADER_SIZE;

/// The padding on each side of the JDK's `@Contended` fields.
const CACHE_LINE_BYTES: u32 = 64;

/// The words after the header that no Java field takes. Each of these classes extends `Object`.
fn hidden_words(name: &[u8]) -> u32 {
    const _: () = assert!(MIRROR_STATICS_OFFSET == HIDDEN_WORD_OFFSET);
    match name {
        b"java/lang/Class" => 2,
        b"java/lang/ClassLoader"
        | b"java/lang/Module"
        | b"java/lang/invoke/MemberName"
        | b"java/lang/invoke/ResolvedMethodName"
        | b"jdk/internal/vm/Continuation" => 1,
        _ => 0,
    }
}

pub(super) struct Layout {
    /// For each field of the class file.
    pub offsets: Vec<u32>,
    pub fields_end: u32,
    pub shape: Shape,
    pub statics: Option<Shape>,
}

impl Layout {
    pub fn new(rom: &RomClass, superclass: Option<&'static Class>, is_boot: bool) -> Self {
        let name = if is_boot { rom.name().bytes() } else { b"" };
        let mut offsets = vec![0; rom.fields().len()];
        let start = superclass.map_or(HEADER_SIZE as u32, |superclass| superclass.fields_end) + 8 * hidden_words(name);
        let is_contended = |field: &RomField| {
            is_boot && !field.is_static() && (rom.hints() | field.hints()).contains(Hints::CONTENDED)
        };
        let (mut fields_end, mut references) =
            place(rom.fields(), |it| !it.is_static() && !is_contended(it), start, &mut offsets);
        if rom.fields().iter().any(is_contended) {
            let (end, more) = place(rom.fields(), is_contended, fields_end + CACHE_LINE_BYTES, &mut offsets);
            fields_end = end + CACHE_LINE_BYTES;
            references.extend(more);
        }
        let (statics_end, static_references) = place(rom.fields(), RomField::is_static, MIRROR_BYTES, &mut offsets);
        let inherited = superclass.into_iter().flat_map(Class::lineage).flat_map(Class::fields);
        references.extend(inherited.filter(|it| !it.is_static() && it.kind == Kind::Reference).map(|it| it.offset));
        references.sort_unstable();

        let size = fields_end as usize;
        let inherited_kind = superclass.map(|superclass| superclass.shape.kind());
        let reference = |strength| {
            let base = superclass.into_iter().flat_map(Class::lineage).find(|it| it.name == "java/lang/ref/Reference");
            let offset = |name: &str| {
                let field = base.and_then(|base| base.fields().iter().find(|field| field.name() == name));
                field.expect("java.lang.ref.Reference has the fields of JDK 25").offset
            };
            Shape::reference(strength, size, &references, offset("referent"), offset("discovered"))
        };
        use weft_heap::Kind as Shaped;
        let shape = match (name, inherited_kind) {
            (b"java/lang/Class", _) => {
                assert!(fields_end <= MIRROR_BYTES, "java.lang.Class has more fields than in JDK 25");
                Shape::mirror(MIRROR_BYTES as usize, &references)
            }
            (b"java/lang/ref/SoftReference", _) | (_, Some(Shaped::SoftReference)) => reference(Strength::Soft),
            (b"java/lang/ref/WeakReference", _) | (_, Some(Shaped::WeakReference)) => reference(Strength::Weak),
            (b"java/lang/ref/PhantomReference", _) | (_, Some(Shaped::PhantomReference)) => {
                reference(Strength::Phantom)
            }
            (b"jdk/internal/vm/Continuation", _) | (_, Some(Shaped::Continuation)) => {
                Shape::continuation(size, &references)
            }
            (b"java/lang/ClassLoader", _) | (_, Some(Shaped::Loader)) => Shape::loader(size, &references),
            _ => Shape::instance(size, &references),
        };
        let statics = (statics_end > MIRROR_BYTES).then(|| Shape::instance(statics_end as usize, &static_references));
        Self { offsets, fields_end, shape, statics }
    }
}

/// Gives offsets from `start` to the chosen fields. Returns their end, and those of references.
fn place(
    fields: &[RomField],
    is_chosen: impl Fn(&RomField) -> bool,
    start: u32,
    offsets: &mut [u32],
) -> (u32, Vec<u32>) {
    let mut by_size: [Vec<usize>; 4] = Default::default();
    for (index, field) in fields.iter().enumerate().rev().filter(|(_, field)| is_chosen(field)) {
        by_size[field.kind().size_log2() as usize].push(index);
    }
    let (mut end, mut references) = (start, Vec::new());
    while by_size.iter().any(|waiting| !waiting.is_empty()) {
        // The largest field that is aligned here, so that small ones fill the gap after a superclass.
        let fitting = (0..4).rev().filter(|log2| end.is_multiple_of(1 << log2));
        match fitting.into_iter().find_map(|log2| Some((by_size[log2].pop()?, 1 << log2))) {
            Some((index, size)) => {
                offsets[index] = end;
                if fields[index].kind() == Kind::Reference {
                    references.push(end);
                }
                end += size;
            }
            None => end += 1,
        }
    }
    (end, references)
}
