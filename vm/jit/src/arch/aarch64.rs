//! What the compiler must know of AArch64, beyond what Cranelift does.
//!
//! A branch reaches only 128 MiB, so code leaves a method through a register alone. Return addresses stay unsigned: a
//! signature would tie a frame to its address.

use std::io;
use std::ops::Range;
use std::sync::Once;

/// Whether the processor keeps stores in order, and loads too.
pub const IS_STRONGLY_ORDERED: bool = false;

pub fn has_rounding() -> bool {
    true
}

pub fn has_multiply_add() -> bool {
    true
}

/// A jump to `exit`, and the check that follows it: it takes that jump if the stack pointer, less `excess`, is below the
/// limit.
pub fn entry_check(excess: u32, exit: u64) -> (Vec<u8>, Vec<u8>) {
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

/// Makes the fence with which `code` starts order only stores. Cranelift has no such fence.
pub fn weaken_to_store_barrier(code: &mut [u8]) {
    const DMB_ISH: [u8; 4] = 0xd503_3bbf_u32.to_le_bytes();
    const DMB_ISHST: [u8; 4] = 0xd503_3abf_u32.to_le_bytes();
    if let Some(fence @ &mut DMB_ISH) = code.first_chunk_mut() {
        *fence = DMB_ISHST;
    }
}

/// After this, any core that jumps to the code runs what was written, and sees all that this thread wrote before.
///
/// Cache maintenance reaches every core's caches, but not what a core has already fetched. Only an instruction barrier
/// on that core drops that, and the kernel makes each one run it.
pub fn show_to_all_cores(code: Range<usize>) {
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    // SAFETY: it changes no memory, and the range is mapped.
    unsafe { __clear_cache(code.start, code.end) };
    static REGISTRATION: Once = Once::new();
    REGISTRATION.call_once(|| membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE));
    membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
}

fn membarrier(command: libc::c_int) {
    // SAFETY: the call takes no pointer.
    if unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } != 0 {
        weft_runtime::fatal(format_args!("compiled code needs membarrier's SYNC_CORE: {}", io::Error::last_os_error()));
    }
}
