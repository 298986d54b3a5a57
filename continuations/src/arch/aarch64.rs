//! The switch on AArch64.
//!
//! ```text
//!           exit frame                 preserving frame
//!          +----------------+         +-------------------+
//! fp + 8   | return address |         | return address    |
//! fp       | caller's x29   |         | caller's x29      |
//! fp - 8   | kind = 1       |         | kind = 2          |
//!          | x19 x20 x22-28 |         | x19 x20 x22-28    |
//! sp ->    | d8-15          |         | d8-15             |
//!          +----------------+         | x0-17             |
//!                               sp -> | d0-7 d16-31       |
//!                                     +-------------------+
//! ```
//!
//! | | callee | slots | result | payload | pinned |
//! |---|---|---|---|---|---|
//! | guest | `x2` | `x3`-`x7` | `x2` | `x0` | `x21` |
//!
//! Into a stub, the host passes `x9` = sp, `x10` = fp, `x11` = pc and `x2` = a word. Back come `x9` = sp, `x10` = fp,
//! `x11` = the reason and `x2` = a word.

use std::arch::global_asm;
use std::mem::offset_of;

use crate::{EXIT_KIND, PRESERVING_KIND, Port, Top};

/// What the exit stub pushes below its frame pointer.
#[repr(C)]
pub struct ExitFrame {
    floats: [u64; 8],
    integers: [u64; 9],
    kind: u64,
}

/// What the preserving stub pushes below its frame pointer. Guests hold no vector across a preserving call.
#[repr(C)]
pub struct PreservingFrame {
    caller_saved: CallerSaved,
    exit: ExitFrame,
}

#[repr(C, align(16))]
struct CallerSaved {
    floats: [u64; 24],
    integers: [u64; 18],
}

/// The registers with which a guest left.
pub(crate) struct Left {
    /// `EXIT_KIND` for a call, `PRESERVING_KIND` for a poll, 0 for a return.
    pub reason: u64,
    pub word: u64,
    pub top: Top,
}

/// Saves the host's place in the port and jumps to a stub. `x19` and `x29` cannot be named as clobbers.
macro_rules! switch {
    ($stub:path, $port:expr, $sp:expr, $fp:expr, $pc:expr, $word:expr) => {{
        let (reason, word, sp, fp);
        std::arch::asm!(
            "stp x19, x29, [sp, #-16]!",
            "mov x12, sp",
            "adr x13, 2f",
            "str x12, [x21, #{host_sp}]",
            "str x13, [x21, #{host_pc}]",
            "b {stub}",
            "2:",
            "ldp x19, x29, [sp], #16",
            stub = sym $stub,
            host_sp = const std::mem::offset_of!($crate::Port, host_sp),
            host_pc = const std::mem::offset_of!($crate::Port, host_pc),
            in("x21") $port,
            inout("x9") $sp => sp,
            inout("x10") $fp => fp,
            inout("x11") $pc => reason,
            inout("x2") $word => word,
            out("x20") _,
            out("x22") _,
            out("x23") _,
            out("x24") _,
            out("x25") _,
            out("x26") _,
            out("x27") _,
            out("x28") _,
            clobber_abi("C"),
        );
        $crate::arch::Left { reason, word, top: $crate::Top { sp, fp } }
    }};
}
pub(crate) use switch;

unsafe extern "C" {
    pub(crate) fn weft_call();
    pub(crate) fn weft_resume();
    pub(crate) fn weft_redirect();
    pub(crate) fn weft_jump();
    pub(crate) fn weft_return_to_host();
    pub(crate) fn weft_exit();
    pub(crate) fn weft_exit_preserving();
    pub(crate) fn weft_call_preserving();
    pub(crate) fn weft_call_leaf();
    pub(crate) fn weft_call_leaf_preserving();
}

global_asm!(
    r"
    .macro weft_label name
        .globl \name
        .hidden \name
        .type \name, %function
    \name:
    .endm

    .macro weft_stub name
        .p2align 4
        weft_label \name
    .endm

    // Applies `pair` (stp or ldp) to consecutive words, two registers at a time.
    .macro weft_pairs pair, base, offset, first, second, rest:vararg
        \pair \first, \second, [\base, #\offset]
        .ifnb \rest
            weft_pairs \pair, \base, (\offset+16), \rest
        .endif
    .endm

    .macro weft_slots pair, single
        weft_pairs \pair, x21, {arguments}, x3, x4, x5, x6
        \single x7, [x21, #{arguments} + 32]
    .endm

    .macro weft_callee_saved pair, single
        weft_pairs \pair, x29, {saved_floats}, d8, d9, d10, d11, d12, d13, d14, d15
        weft_pairs \pair, x29, {saved_integers}, x19, x20, x22, x23, x24, x25, x26, x27
        \single x28, [x29, #{saved_integers} + 64]
    .endm

    .macro weft_caller_saved pair
        weft_pairs \pair, sp, {floats}, d0, d1, d2, d3, d4, d5, d6, d7
        weft_pairs \pair, sp, ({floats}+64), d16, d17, d18, d19, d20, d21, d22, d23
        weft_pairs \pair, sp, ({floats}+128), d24, d25, d26, d27, d28, d29, d30, d31
        weft_pairs \pair, sp, {integers}, x0, x1, x2, x3, x4, x5, x6, x7, x8, x9
        weft_pairs \pair, sp, ({integers}+80), x10, x11, x12, x13, x14, x15, x16, x17
    .endm

    .macro weft_push_frame size
        stp x29, x30, [sp, #-16]!
        mov x29, sp
        sub sp, sp, #\size
    .endm

    .macro weft_pop_frame
        mov sp, x29
        ldp x29, x30, [sp], #16
    .endm

    .macro weft_leave
        mov x9, sp
        mov x10, x29
        ldr x12, [x21, #{host_sp}]
        ldr x13, [x21, #{host_pc}]
        mov sp, x12
        br x13
    .endm

    .macro weft_leave_frame kind, reason
        weft_callee_saved stp, stur
        mov x11, #\kind
        stur x11, [x29, #{kind}]
        mov x11, #\reason
        weft_leave
    .endm

    .text
    weft_stub weft_call
        mov sp, x9
        mov x29, x10
        weft_slots ldp, ldr
        blr x11
    weft_label weft_return_to_host
        mov x11, #0
        weft_leave

    weft_stub weft_exit
        weft_push_frame {exit_size}
        weft_slots stp, str
        weft_leave_frame {exit_kind}, {exit_kind}

    weft_stub weft_exit_preserving
        weft_push_frame {preserving_size}
        weft_caller_saved stp
        weft_leave_frame {preserving_kind}, {preserving_kind}

    weft_stub weft_call_preserving
        weft_push_frame {preserving_size}
        weft_caller_saved stp
        stp x1, x2, [x21, #{arguments}]
        mov x2, x0
        weft_leave_frame {preserving_kind}, {exit_kind}

    weft_stub weft_resume
        mov x29, x10
        weft_callee_saved ldp, ldur
        ldur x11, [x29, #{kind}]
        cmp x11, #{preserving_kind}
        b.ne 2f
        sub sp, x29, #{preserving_size}
        str x2, [x21, #{arguments}]
        weft_caller_saved ldp
    2:  weft_pop_frame
        ret

    weft_stub weft_redirect
        mov x29, x10
        weft_callee_saved ldp, ldur
        weft_slots ldp, ldr
        weft_pop_frame
        br x11

    weft_stub weft_jump
        mov sp, x9
        mov x29, x10
        mov x0, x2
        br x11

    weft_stub weft_call_leaf
        weft_push_frame 0
        ldr x9, [x21, #{host_sp}]
        mov sp, x9
        mov x9, x2
        mov x0, x3
        mov x1, x4
        mov x2, x5
        mov x3, x6
        mov x4, x7
        blr x9
        mov x2, x0
        weft_pop_frame
        ret

    // x30 is free once the link is pushed.
    weft_stub weft_call_leaf_preserving
        weft_push_frame 0
        ldr x30, [x21, #{host_sp}]
        sub sp, x30, #{caller_saved_size}
        weft_caller_saved stp
        mov x9, x0
        mov x0, x1
        mov x1, x2
        blr x9
        weft_caller_saved ldp
        weft_pop_frame
        ret
    ",
    host_sp = const offset_of!(Port, host_sp),
    host_pc = const offset_of!(Port, host_pc),
    arguments = const offset_of!(Port, arguments),
    kind = const offset_of!(ExitFrame, kind) as isize - size_of::<ExitFrame>() as isize,
    saved_integers = const offset_of!(ExitFrame, integers) as isize - size_of::<ExitFrame>() as isize,
    saved_floats = const offset_of!(ExitFrame, floats) as isize - size_of::<ExitFrame>() as isize,
    integers = const offset_of!(CallerSaved, integers),
    floats = const offset_of!(CallerSaved, floats),
    exit_kind = const EXIT_KIND,
    exit_size = const size_of::<ExitFrame>(),
    preserving_kind = const PRESERVING_KIND,
    preserving_size = const size_of::<PreservingFrame>(),
    caller_saved_size = const size_of::<CallerSaved>(),
);

/// Starts to bring the line of any address into the cache.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch changes nothing, and never faults.
    unsafe { std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// The same for a line that is about to be written.
#[inline(always)]
pub fn prefetch_for_write(address: usize) {
    // SAFETY: as above.
    unsafe { std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nomem, nostack, preserves_flags)) };
}
