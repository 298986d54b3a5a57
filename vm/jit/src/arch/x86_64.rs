//! What the compiler must know of x86-64, beyond what Cranelift does.

use std::ops::Range;

/// Whether the processor keeps stores in order, and loads too.
pub const IS_STRONGLY_ORDERED: bool = true;

pub fn has_rounding() -> bool {
    is_x86_feature_detected!("sse4.1")
}

pub fn has_multiply_add() -> bool {
    is_x86_feature_detected!("avx") && is_x86_feature_detected!("fma")
}

/// A jump to `exit`, and the check that follows it: it takes that jump if the stack pointer, less `excess`, is below the
/// limit.
pub fn entry_check(excess: u32, exit: u64) -> (Vec<u8>, Vec<u8>) {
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

/// Stores keep their order with no barrier, so there is none to weaken.
pub fn weaken_to_store_barrier(_: &mut [u8]) {}

/// Instruction fetch sees stores, and no core has fetched from these addresses before.
pub fn show_to_all_cores(_: Range<usize>) {}
