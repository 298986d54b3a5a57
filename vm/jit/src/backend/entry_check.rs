//! The instructions before Cranelift's prologue.
//!
//! A call that finds the stack pointer below the limit goes to the exit stub instead, with its arguments untouched, as
//! if the method were not compiled. So the check needs no frame, no stack map and no register, and works for a frame of
//! any size.

use std::mem::offset_of;

use weft_continuations::{FrameLink, Port, UNCHECKED_FRAME_BYTES, stubs};

const _: () = assert!(offset_of!(Port, stack_limit) == 0);

/// Cranelift aligns constants and functions to at most this, from the start of the body.
const BODY_ALIGNMENT: usize = 32;

/// The bytes that go before a body whose frame has this size, and the offset of the entry among them.
pub fn emit(frame_bytes: u32) -> (Vec<u8>, usize) {
    let excess = (frame_bytes + size_of::<FrameLink>() as u32).saturating_sub(UNCHECKED_FRAME_BYTES as u32);
    let (detour, check) = instructions(excess, stubs::exit().addr() as u64);
    let length = detour.len() + check.len();
    let mut bytes = vec![0; length.next_multiple_of(BODY_ALIGNMENT) - length];
    bytes.extend(detour);
    let entry = bytes.len();
    bytes.extend(check);
    (bytes, entry)
}

#[cfg(target_arch = "x86_64")]
fn instructions(excess: u32, exit: u64) -> (Vec<u8>, Vec<u8>) {
    // mov rax, exit; jmp rax
    let detour = [&[0x48, 0xb8][..], &exit.to_le_bytes(), &[0xff, 0xe0]].concat();
    let mut check = match excess {
        // cmp rsp, [r15]
        0 => vec![0x49, 0x3b, 0x27],
        // lea rax, [rsp - excess]; cmp rax, [r15]
        _ => [&[0x48, 0x8d, 0x84, 0x24][..], &excess.wrapping_neg().to_le_bytes(), &[0x49, 0x3b, 0x07]].concat(),
    };
    // jb detour
    check.extend([0x72, ((detour.len() + check.len() + 2) as u8).wrapping_neg()]);
    (detour, check)
}

#[cfg(target_arch = "aarch64")]
fn instructions(excess: u32, exit: u64) -> (Vec<u8>, Vec<u8>) {
    let bytes = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
    // ldr x16, the two words after; br x16
    let detour = [0x5800_0050, 0xd61f_0200, exit as u32, (exit >> 32) as u32];
    // ldr x16, [x21]
    let mut check = vec![0xf940_02b0];
    if excess == 0 {
        // cmp sp, x16
        check.push(0xeb30_63ff);
    } else {
        // sub x17, sp, #low; sub x17, x17, #high, lsl #12; cmp x17, x16
        check.extend([0xd100_03f1 | (excess & 0xfff) << 10, 0xd140_0231 | (excess >> 12) << 10, 0xeb10_023f]);
    }
    // b.lo detour
    check.push(0x5400_0003 | (((detour.len() + check.len()) as u32).wrapping_neg() & 0x7_ffff) << 5);
    (bytes(&detour), bytes(&check))
}
