//! `Unsafe`: blocks of memory, and closing a shared arena. The Java caller vouches for every address and length.

use std::ptr;

use weft_runtime::memory::blocks;
use weft_runtime::thread::safepoint;
use weft_runtime::{Context, Ref, leaf, native};

use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "jdk/internal/misc/Unsafe" {
        "allocateMemory0" => leaf!(|cx: &mut Context, this: Ref, bytes: i64| reallocate(cx, this, 0, bytes)),
        "reallocateMemory0" => leaf!(reallocate),
        "freeMemory0" => leaf!(free),
        "setMemory0" => leaf!(fill),
        "copyMemory0" => leaf!(copy),
        "copySwapMemory0" => leaf!(copy_swapping),
    }
    "jdk/internal/misc/ScopedMemoryAccess" {
        "registerNatives" => leaf!(super::nothing),
        "closeScope0" => native!(wait_for_scoped_accesses),
    }
};

/// Zero if there is no memory.
fn reallocate(_: &mut Context, _this: Ref, address: i64, bytes: i64) -> i64 {
    // SAFETY: the address is zero or came from here.
    let block = unsafe { libc::realloc(ptr::with_exposed_provenance_mut(address as usize), bytes as usize) };
    block.expose_provenance() as i64
}

fn free(_: &mut Context, _this: Ref, address: i64) {
    // SAFETY: the address came from `reallocate`.
    unsafe { libc::free(ptr::with_exposed_provenance_mut(address as usize)) }
}

fn fill(_: &mut Context, _this: Ref, object: Ref, offset: i64, bytes: i64, value: i8) {
    // SAFETY: the caller vouches for the block.
    unsafe { blocks::fill(object.field_address(offset as usize), value as u8, bytes as usize) }
}

fn copy(_: &mut Context, _this: Ref, from: Ref, from_offset: i64, to: Ref, to_offset: i64, bytes: i64) {
    let (from, to) = (from.field_address(from_offset as usize), to.field_address(to_offset as usize));
    // SAFETY: the caller vouches for both blocks, and neither holds references.
    unsafe { blocks::copy(from, to, bytes as usize) }
}

/// Copies, and reverses the bytes of each element.
#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn copy_swapping(
    cx: &mut Context,
    this: Ref,
    from: Ref,
    from_offset: i64,
    to: Ref,
    to_offset: i64,
    bytes: i64,
    element_size: i64,
) {
    fn swap_each<const SIZE: usize>(block: &mut [u8]) {
        block.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|element| element.reverse());
    }
    copy(cx, this, from, from_offset, to, to_offset, bytes);
    // SAFETY: the caller vouches for the block, which has just been written.
    let block = unsafe { std::slice::from_raw_parts_mut(to.field_address(to_offset as usize), bytes as usize) };
    match element_size {
        2 => swap_each::<2>(block),
        4 => swap_each::<4>(block),
        _ => swap_each::<8>(block),
    }
}

/// The arena is marked as closed, and its memory is freed when this returns. A `@Scoped` method checks the mark and then
/// uses the memory, so each thread must first be seen outside such a method.
fn wait_for_scoped_accesses(cx: &mut Context) {
    let mut awaited: Option<Vec<*const Context>> = None;
    loop {
        let mut inside = Vec::new();
        // SAFETY: this thread began the pause.
        cx.with_world_stopped(|_| unsafe {
            safepoint::for_each_context(|other| {
                if awaited.as_ref().is_none_or(|awaited| awaited.contains(&ptr::from_ref(other)))
                    && other.is_in_scoped_access()
                {
                    inside.push(ptr::from_ref(other));
                }
            });
        });
        if inside.is_empty() {
            return;
        }
        awaited = Some(inside);
        cx.stopped(std::thread::yield_now);
    }
}
