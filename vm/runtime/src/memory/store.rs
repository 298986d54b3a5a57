//! Values in the low arena that are all freed at once.
//!
//! Metadata is named by `&'static` references. That stands for "until its store is freed", which the collector allows
//! only when nothing can reach the metadata. See [`cohort`](crate::class::cohort).

use std::alloc::Layout;
use std::ptr::{self, NonNull};

use parking_lot::Mutex;

use super::arena;
use super::pool::Pool;

const SMALLEST_BLOCK: usize = 1 << 10;
const LARGEST_BLOCK: usize = 64 << 10;

#[derive(Default)]
pub struct Store(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    blocks: Vec<NonNull<[u8]>>,
    /// What is left of the block that is being filled.
    unused: std::ops::Range<usize>,
    used_bytes: usize,
    destructors: Vec<Destructor>,
}

// SAFETY: the blocks belong to no thread, and only values that are `Send` have destructors.
unsafe impl Send for Contents {}

struct Destructor {
    first: NonNull<u8>,
    count: usize,
    run: unsafe fn(NonNull<u8>, usize),
}

impl Store {
    fn allocate(&self, layout: Layout) -> NonNull<u8> {
        debug_assert!(layout.align() <= 8);
        let (size, contents) = (layout.size().next_multiple_of(8), &mut *self.0.lock());
        contents.used_bytes += size;
        if contents.unused.len() < size.max(1) {
            // Blocks grow with the store, so a quarter of it is unused at most.
            let usual = (contents.used_bytes / 8).next_power_of_two().clamp(SMALLEST_BLOCK, LARGEST_BLOCK);
            let is_large = size > usual / 2;
            let block = arena::allocate(if is_large { size } else { usual - Pool::HEADER_BYTES });
            contents.blocks.push(block);
            if is_large {
                return block.cast();
            }
            contents.unused = block.addr().get()..block.addr().get() + block.len();
        }
        contents.unused.start += size;
        NonNull::new(ptr::with_exposed_provenance_mut(contents.unused.start - size)).expect("the arena is above zero")
    }

    /// For a value that is followed by zeroed memory, up to the size of `layout`.
    pub fn keep_with_tail<T: Send>(&self, value: T, layout: Layout) -> &'static T {
        assert!(layout.size() >= size_of::<T>());
        let place = self.allocate(layout);
        // SAFETY: the memory is fresh and large enough.
        unsafe {
            place.write_bytes(0, layout.size());
            &self.fill(place.cast(), [value].into_iter())[0]
        }
    }

    pub fn keep<T: Send>(&self, value: T) -> &'static T {
        &self.keep_all([value].into_iter())[0]
    }

    pub fn keep_all<T: Send>(&self, items: impl ExactSizeIterator<Item = T>) -> &'static [T] {
        let capacity = items.len();
        let first = self.allocate(Layout::array::<T>(capacity).expect("metadata tables are small"));
        // SAFETY: there is room for `capacity` items.
        unsafe { self.fill(first.cast(), items.take(capacity)) }
    }

    /// # Safety
    /// `first` is fresh memory of this store, with room for all the items.
    unsafe fn fill<T: Send>(&self, first: NonNull<T>, items: impl Iterator<Item = T>) -> &'static [T] {
        // SAFETY: the caller's promise. The slice and the destructor cover only the items that were written.
        unsafe {
            let count = items.enumerate().map(|(index, item)| first.add(index).write(item)).count();
            if std::mem::needs_drop::<T>() && count > 0 {
                let run = |first: NonNull<u8>, count| {
                    NonNull::<[T]>::slice_from_raw_parts(first.cast(), count).drop_in_place()
                };
                self.0.lock().destructors.push(Destructor { first: first.cast(), count, run });
            }
            std::slice::from_raw_parts(first.as_ptr(), count)
        }
    }

    /// Drops every value.
    ///
    /// # Safety
    /// No reference to any of them is used again.
    pub unsafe fn free(&self) {
        let Contents { blocks, destructors, .. } = std::mem::take(&mut *self.0.lock());
        // SAFETY: the caller's promise. Each destructor was made for its values.
        unsafe {
            destructors.into_iter().for_each(|Destructor { first, count, run }| run(first, count));
            blocks.into_iter().for_each(|block| arena::free(block));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn freeing_drops_the_values_and_lets_their_memory_be_reused() {
        let witness = Arc::new(());
        let fill_and_free = || {
            let store = Store::default();
            let slices: Vec<_> =
                (0..300).map(|count| store.keep_all((0..count).map(|it| (it, witness.clone())))).collect();
            assert!(slices.iter().all(|slice| slice.iter().map(|item| item.0).eq(0..slice.len())));
            let highest = slices.iter().map(|slice| slice.as_ptr().addr()).max();
            // SAFETY: the slices are not used again.
            unsafe { store.free() };
            highest
        };
        let first = fill_and_free();
        assert!((0..20).all(|_| fill_and_free() <= first));
        assert_eq!(Arc::strong_count(&witness), 1);
    }
}
