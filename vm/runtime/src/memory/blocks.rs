//! Copying and filling memory so that a racing thread never sees part of an element.
//!
//! glibc's vector loops move aligned elements whole. From 2 KiB it may use `rep movsb` or `rep stosb`, which do not. So
//! a long block goes in shorter pieces, which is about as fast.

/// Whole cache lines, and fewer bytes than any of glibc's default thresholds.
const PIECE_BYTES: usize = 31 * 64;

/// As `memmove`.
///
/// # Safety
/// `from` can be read and `to` written, for `bytes`.
#[inline]
pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { if bytes <= PIECE_BYTES { from.copy_to(to, bytes) } else { copy_in_pieces(from, to, bytes) } }
}

/// # Safety
/// As for [`copy`].
#[inline(never)]
unsafe fn copy_in_pieces(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: each piece lies within both blocks, and is read before another overwrites it.
    let copy_piece = |(start, length)| unsafe { from.add(start).copy_to(to.add(start), length) };
    if to.addr().wrapping_sub(from.addr()) < bytes {
        pieces(bytes).rev().for_each(copy_piece);
    } else {
        pieces(bytes).for_each(copy_piece);
    }
}

/// As `memset`.
///
/// # Safety
/// `to` can be written for `bytes`.
pub unsafe fn fill(to: *mut u8, value: u8, bytes: usize) {
    // SAFETY: each piece lies within the block.
    pieces(bytes).for_each(|(start, length)| unsafe { to.add(start).write_bytes(value, length) });
}

/// The start and the length of each.
fn pieces(bytes: usize) -> impl DoubleEndedIterator<Item = (usize, usize)> {
    let starts = (0..bytes.div_ceil(PIECE_BYTES)).map(|index| index * PIECE_BYTES);
    starts.map(move |start| (start, PIECE_BYTES.min(bytes - start)))
}
