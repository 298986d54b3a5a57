//! The switch on x86-64.
//!
//! ```text
//!           exit frame                 preserving frame
//!          +----------------+         +-------------------+
//! fp + 8   | return address |         | return address    |
//! fp       | caller's rbp   |         | caller's rbp      |
//! fp - 8   | kind = 1       |         | kind = 2          |
//!          | rbx r12-r14    |         | rbx r12-r14       |
//! sp ->    | padding        |         | padding           |
//!          +----------------+         | other registers   |
//!                               sp -> | xmm0-15, low half |
//!                                     +-------------------+
//! ```
//!
//! | | callee | slots | result, payload | pinned |
//! |---|---|---|---|---|
//! | guest | `rdi` | `rsi rdx rcx r8 r9` | `rax` | `r15` |
//!
//! Into a stub, the host passes `rsi` = sp, `rcx` = fp, `r11` = pc and `rdi` = a word. Back come `rsi` = sp, `rcx` =
//! fp, `rdx` = the reason and `rdi` = a word.

use std::arch::global_asm;
use std::mem::offset_of;

use crate::{EXIT_KIND, PRESERVING_KIND, Port, Top};

/// What the exit stub pushes below its frame pointer.
#[repr(C)]
pub struct ExitFrame {
    padding: u64,
    callee_saved: [u64; 4],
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
    floats: [u64; 16],
    integers: [u64; 9],
}

/// The registers with which a guest left.
pub(crate) struct Left {
    /// `EXIT_KIND` for a call, `PRESERVING_KIND` for a poll, 0 for a return.
    pub reason: u64,
    pub word: u64,
    pub top: Top,
}

/// Saves the host's place in the port and jumps to a stub. `rbx` and `rbp` cannot be named as clobbers.
macro_rules! switch {
    ($stub:path, $port:expr, $sp:expr, $fp:expr, $pc:expr, $word:expr) => {{
        let (reason, word, sp, fp);
        std::arch::asm!(
            "push rbp",
            "push rbx",
            "lea rax, [rip + 2f]",
            "mov [r15 + {host_sp}], rsp",
            "mov [r15 + {host_pc}], rax",
            "jmp {stub}",
            "2:",
            "pop rbx",
            "pop rbp",
            stub = sym $stub,
            host_sp = const std::mem::offset_of!($crate::Port, host_sp),
            host_pc = const std::mem::offset_of!($crate::Port, host_pc),
            in("r15") $port,
            inout("rsi") $sp => sp,
            inout("rcx") $fp => fp,
            inout("r11") $pc => _,
            inout("rdi") $word => word,
            out("rdx") reason,
            out("r12") _,
            out("r13") _,
            out("r14") _,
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
        .type \name, @function
    \name:
    .endm

    .macro weft_stub name
        .p2align 4
        weft_label \name
    .endm

    .macro weft_store base, offset, registers:vararg
        .set .Lweft_at, \offset
        .irp register, \registers
            mov [\base + .Lweft_at], \register
            .set .Lweft_at, .Lweft_at + 8
        .endr
    .endm

    .macro weft_load base, offset, registers:vararg
        .set .Lweft_at, \offset
        .irp register, \registers
            mov \register, [\base + .Lweft_at]
            .set .Lweft_at, .Lweft_at + 8
        .endr
    .endm

    .macro weft_save_caller_saved
        weft_store rsp, {integers}, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            movsd qword ptr [rsp + {floats} + 8 * \n], xmm\n
        .endr
    .endm

    .macro weft_restore_caller_saved
        weft_load rsp, {integers}, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            movsd xmm\n, qword ptr [rsp + {floats} + 8 * \n]
        .endr
    .endm

    .macro weft_push_exit_frame kind, size
        push rbp
        mov rbp, rsp
        sub rsp, \size
        mov qword ptr [rbp + {kind}], \kind
        weft_store rbp, {callee_saved}, rbx, r12, r13, r14
    .endm

    .macro weft_leave reason
        mov edx, \reason
        mov rsi, rsp
        mov rcx, rbp
        mov rsp, [r15 + {host_sp}]
        jmp [r15 + {host_pc}]
    .endm

    .text
    weft_stub weft_call
        mov rsp, rsi
        mov rbp, rcx
        weft_load r15, {arguments}, rsi, rdx, rcx, r8, r9
        call r11
    weft_label weft_return_to_host
        mov rdi, rax
        weft_leave 0

    weft_stub weft_exit
        weft_push_exit_frame {exit_kind}, {exit_size}
        weft_store r15, {arguments}, rsi, rdx, rcx, r8, r9
        weft_leave {exit_kind}

    weft_stub weft_exit_preserving
        weft_push_exit_frame {preserving_kind}, {preserving_size}
        weft_save_caller_saved
        weft_leave {preserving_kind}

    weft_stub weft_call_preserving
        weft_push_exit_frame {preserving_kind}, {preserving_size}
        weft_save_caller_saved
        weft_store r15, {arguments}, rsi, rdx
        weft_leave {exit_kind}

    weft_stub weft_resume
        mov rbp, rcx
        mov rax, rdi
        weft_load rbp, {callee_saved}, rbx, r12, r13, r14
        cmp qword ptr [rbp + {kind}], {preserving_kind}
        je 2f
        leave
        ret
    2:  lea rsp, [rbp - {preserving_size}]
        mov [r15 + {arguments}], rdi
        weft_restore_caller_saved
        leave
        ret

    weft_stub weft_redirect
        mov rbp, rcx
        weft_load rbp, {callee_saved}, rbx, r12, r13, r14
        weft_load r15, {arguments}, rsi, rdx, rcx, r8, r9
        leave
        jmp r11

    weft_stub weft_jump
        mov rsp, rsi
        mov rbp, rcx
        mov rax, rdi
        jmp r11

    weft_stub weft_call_leaf
        mov rax, rsp
        mov rsp, [r15 + {host_sp}]
        push rax
        push rax
        mov rax, rdi
        mov rdi, rsi
        mov rsi, rdx
        mov rdx, rcx
        mov rcx, r8
        mov r8, r9
        call rax
        mov rsp, [rsp]
        ret

    weft_stub weft_call_leaf_preserving
        push rbx
        mov rbx, rsp
        mov rsp, [r15 + {host_sp}]
        sub rsp, {caller_saved_size}
        weft_save_caller_saved
        mov rax, rdi
        mov rdi, rsi
        mov rsi, rdx
        call rax
        weft_restore_caller_saved
        mov rsp, rbx
        pop rbx
        ret
    ",
    host_sp = const offset_of!(Port, host_sp),
    host_pc = const offset_of!(Port, host_pc),
    arguments = const offset_of!(Port, arguments),
    kind = const offset_of!(ExitFrame, kind) as isize - size_of::<ExitFrame>() as isize,
    callee_saved = const offset_of!(ExitFrame, callee_saved) as isize - size_of::<ExitFrame>() as isize,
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
    unsafe { std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// The same for a line that is about to be written.
#[inline(always)]
pub fn prefetch_for_write(address: usize) {
    // SAFETY: as above.
    unsafe { std::arch::asm!("prefetchw [{}]", in(reg) address, options(nomem, nostack, preserves_flags)) };
}
