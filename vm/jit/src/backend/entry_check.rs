//! The instructions before Cranelift's prologue.
//!
//! A call that finds the stack pointer below the limit goes to the exit stub instead, with its arguments untouched, as
//! if the method were not compiled. So the check needs no frame, no stack map and no register, and works for a frame of
//! any size.

use std::mem::offset_of;

use weft_continuations::{FrameLink, Port, UNCHECKED_FRAME_BYTES, stubs};

use crate::arch;

const _: () = assert!(offset_of!(Port, stack_limit) == 0);

/// Cranelift aligns constants and functions to at most this, from the start of the body.
const BODY_ALIGNMENT: usize = 32;

/// The bytes that go before a body whose frame has this size, and the offset of the entry among them.
pub fn emit(frame_bytes: u32) -> (Vec<u8>, usize) {
    let excess = (frame_bytes + size_of::<FrameLink>() as u32).saturating_sub(UNCHECKED_FRAME_BYTES as u32);
    let (detour, check) = arch::entry_check(excess, stubs::exit().addr() as u64);
    let length = detour.len() + check.len();
    let mut bytes = vec![0; length.next_multiple_of(BODY_ALIGNMENT) - length];
    bytes.extend(detour);
    let entry = bytes.len();
    bytes.extend(check);
    (bytes, entry)
}
