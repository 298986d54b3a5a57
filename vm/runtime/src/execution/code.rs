//! What the runtime knows of compiled frames: enough to scan, trace and unwind them.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use memmap2::{MmapMut, MmapOptions};
use weft_classfile::Bci;

use crate::Method;
use crate::memory::handle::HandleSet;

/// Each compiled method starts at a multiple of this many bytes from the start of the code region.
pub const CODE_ALIGNMENT: usize = 64;

/// One method's machine code, as the stack walker sees it.
pub struct CompiledMethod {
    pub method: &'static Method,
    /// The executable addresses of the code.
    pub code: Range<usize>,
    /// What the method needs below its link.
    pub frame_bytes: usize,
    /// Sorted by return offset.
    pub sites: Box<[CallSite]>,
    pub scopes: Box<[Scope]>,
    /// For each site in turn, the distances in bytes below the frame pointer of the slots that hold references.
    pub references: Box<[u32]>,
    /// The objects that the code uses, and the mirrors of the classes that it names and that may be unloaded.
    pub constants: &'static HandleSet,
}

/// A place where a compiled frame can stand while Rust looks at it.
pub struct CallSite {
    /// The return address, from the start of the code.
    pub return_offset: u32,
    /// Where an exception lands, from the start of the code. With 0 it passes the frame by.
    pub landing_offset: u32,
    /// The distance from the frame pointer down to the stack pointer that the landing pad expects.
    pub frame_bytes: u32,
    /// The innermost of the methods that were inlined here: an index into [`CompiledMethod::scopes`].
    pub scope: u32,
    /// A range of [`CompiledMethod::references`].
    pub references: Range<u32>,
}

/// One method's place in a chain of inlined calls.
#[derive(Clone, Copy)]
pub struct Scope {
    pub method: &'static Method,
    pub bci: Bci,
    /// An index into [`CompiledMethod::scopes`], or `None` in the outermost method.
    pub caller: Option<u32>,
}

/// From each granule of the code region to the method that covers it.
struct CodeMap {
    region: Range<usize>,
    table: MmapMut,
}

static CODE_MAP: OnceLock<CodeMap> = OnceLock::new();

impl CodeMap {
    #[inline]
    fn cell(&self, address: usize) -> &AtomicPtr<CompiledMethod> {
        assert!(self.region.contains(&address), "{address:#x} is not in compiled code");
        let index = (address - self.region.start) / CODE_ALIGNMENT;
        // SAFETY: the table has a zero-initialised, aligned word for each granule, which is only used atomically.
        unsafe { &*self.table.as_ptr().cast::<AtomicPtr<CompiledMethod>>().add(index) }
    }
}

/// Names the one region in which all compiled code will lie.
pub fn set_region(region: Range<usize>) -> std::io::Result<()> {
    let bytes = region.len().div_ceil(CODE_ALIGNMENT) * size_of::<usize>();
    let table = MmapOptions::new().len(bytes).no_reserve_swap().map_anon()?;
    CODE_MAP.set(CodeMap { region, table }).map_err(|_| std::io::ErrorKind::AlreadyExists.into())
}

fn code_map() -> &'static CodeMap {
    CODE_MAP.get().expect("the code region is set before any code is compiled")
}

impl CompiledMethod {
    /// Makes the method's frames walkable. This comes before the code can run.
    pub fn register(&'static self) {
        self.fill_cells(std::ptr::from_ref(self).cast_mut());
    }

    /// This comes before the method is freed.
    pub fn unregister(&self) {
        self.fill_cells(std::ptr::null_mut());
    }

    fn fill_cells(&self, with: *mut Self) {
        self.code.clone().step_by(CODE_ALIGNMENT).for_each(|at| code_map().cell(at).store(with, Ordering::Release));
    }

    #[inline]
    pub fn containing(address: usize) -> &'static Self {
        let compiled = code_map().cell(address).load(Ordering::Acquire);
        // SAFETY: a cell is null unless its method is registered.
        unsafe { compiled.as_ref() }.expect("code is registered before it runs")
    }

    /// As [`CompiledMethod::containing`], for any address.
    pub fn at(address: usize) -> Option<&'static Self> {
        let map = CODE_MAP.get().filter(|map| map.region.contains(&address))?;
        (!map.cell(address).load(Ordering::Acquire).is_null()).then(|| Self::containing(address))
    }

    /// The method and the site of a return address in compiled code.
    #[inline]
    pub fn find(return_address: usize) -> (&'static Self, &'static CallSite) {
        // A call may be the last instruction, so that its return address is already the next method's.
        let compiled = Self::containing(return_address - 1);
        let offset = (return_address - compiled.code.start) as u32;
        match compiled.sites.binary_search_by_key(&offset, |site| site.return_offset) {
            Ok(index) => (compiled, &compiled.sites[index]),
            Err(_) => unreachable!("{} has no call site at {offset:#x}", compiled.method),
        }
    }

    #[inline]
    pub fn references_at(&self, site: &CallSite) -> &[u32] {
        &self.references[site.references.start as usize..site.references.end as usize]
    }
}
