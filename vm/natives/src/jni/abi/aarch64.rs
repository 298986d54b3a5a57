//! The procedure call standard for AArch64.

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use super::{Arguments, FLOAT_REGISTERS, Results, THUNK_BYTES, THUNK_DISTANCE, ThunkHeader};

pub const INTEGER_REGISTERS: usize = 8;

const INTEGER_AREA: usize = INTEGER_REGISTERS * 8;
const FLOAT_AREA: usize = FLOAT_REGISTERS * 16;

/// # Safety
/// `function` is safe to call with these arguments, and `stack` has an even length.
#[inline]
pub unsafe fn call(function: usize, Arguments { integers, floats }: &Arguments, stack: &[u64]) -> Results {
    let mut results = Results::default();
    let stack = stack.as_ptr_range();
    // SAFETY: the caller's promise. The function preserves x20, which holds the stack pointer.
    unsafe {
        asm!(
            "mov x20, sp",
            "b 3f",
            "2: ldp x12, x13, [x11, #-16]!",
            "stp x12, x13, [sp, #-16]!",
            "3: cmp x11, x10",
            "b.ne 2b",
            "blr x9",
            "mov sp, x20",
            in("x9") function, in("x10") stack.start, in("x11") stack.end, out("x20") _,
            inout("x0") integers[0] => results.integers[0], inout("x1") integers[1] => results.integers[1],
            in("x2") integers[2], in("x3") integers[3], in("x4") integers[4], in("x5") integers[5],
            in("x6") integers[6], in("x7") integers[7], in("x8") integers[8],
            inout("v0") floats[0] => results.floats[0], inout("v1") floats[1] => results.floats[1],
            inout("v2") floats[2] => results.floats[2], inout("v3") floats[3] => results.floats[3],
            in("v4") floats[4], in("v5") floats[5], in("v6") floats[6], in("v7") floats[7],
            clobber_abi("C"),
        );
    }
    results
}

/// Code to be copied. Each copy jumps to the entry in its own data, with the address of that in x9.
///
/// # Safety
/// Only copies run.
#[unsafe(naked)]
pub unsafe extern "C" fn thunk() {
    naked_asm!(
        "2: adr x9, 2b + {distance}",
        "ldr x16, [x9]",
        "br x16",
        ".skip {bytes}",
        distance = const THUNK_DISTANCE,
        bytes = const THUNK_BYTES,
    )
}

/// Saves the argument registers, calls a thunk's handler, and loads the result registers.
///
/// # Safety
/// Only a [`thunk`] enters it.
#[unsafe(naked)]
pub unsafe extern "C" fn upcall_entry() {
    naked_asm!(
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        "sub sp, sp, #{frame}",
        "stp x0, x1, [sp]", "stp x2, x3, [sp, #16]", "stp x4, x5, [sp, #32]", "stp x6, x7, [sp, #48]",
        "str x8, [sp, #64]",
        "stp d0, d1, [sp, #{floats}]", "stp d2, d3, [sp, #{floats} + 16]",
        "stp d4, d5, [sp, #{floats} + 32]", "stp d6, d7, [sp, #{floats} + 48]",
        "mov x0, x9",
        "mov x1, sp",
        "add x2, x29, #16",
        "add x3, sp, #{results}",
        "ldr x9, [x9, #{handler}]",
        "blr x9",
        "ldp x0, x1, [sp, #{results}]",
        "ldp d0, d1, [sp, #{float_results}]", "ldp d2, d3, [sp, #{float_results} + 16]",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        "ret",
        frame = const (size_of::<Arguments>() + size_of::<Results>()).next_multiple_of(16),
        floats = const offset_of!(Arguments, floats),
        results = const size_of::<Arguments>(),
        float_results = const size_of::<Arguments>() + offset_of!(Results, floats),
        handler = const offset_of!(ThunkHeader, handler),
    )
}

/// The instruction at which a signal arrived.
pub fn interrupted_pc(context: &libc::ucontext_t) -> usize {
    context.uc_mcontext.pc as usize
}

/// C passes a `va_list` as a pointer to a copy of this. The offsets count up to zero.
#[derive(Clone)]
#[repr(C)]
pub struct VaList {
    stack: *const u64,
    integers_end: *const u8,
    floats_end: *const u8,
    integer_offset: i32,
    float_offset: i32,
}

impl VaList {
    /// # Safety
    /// The next argument is an integer or a pointer.
    pub unsafe fn integer(&mut self) -> u64 {
        let offset = self.integer_offset as isize;
        // SAFETY: the caller's promise.
        unsafe {
            if offset >= 0 {
                return self.next_on_stack();
            }
            self.integer_offset += 8;
            self.integers_end.offset(offset).cast::<u64>().read()
        }
    }

    /// # Safety
    /// The next argument is a `double`.
    pub unsafe fn double(&mut self) -> f64 {
        let offset = self.float_offset as isize;
        // SAFETY: the caller's promise.
        unsafe {
            if offset >= 0 {
                return f64::from_bits(self.next_on_stack());
            }
            self.float_offset += 16;
            self.floats_end.offset(offset).cast::<f64>().read()
        }
    }

    /// # Safety
    /// There is another argument on the stack.
    unsafe fn next_on_stack(&mut self) -> u64 {
        let next = self.stack;
        self.stack = next.wrapping_add(1);
        // SAFETY: the caller's promise.
        unsafe { next.read() }
    }
}

/// The body of a naked function that gives all its arguments to `extern "C" fn(&mut VaList) -> R`.
macro_rules! variadic_body {
    ($target:path) => {
        std::arch::naked_asm!("adrp x9, {0}", "add x9, x9, :lo12:{0}", "b {1}", sym $target, sym $crate::jni::abi::collect_arguments)
    };
}
pub(crate) use variadic_body;

/// Saves the argument registers, with a [`VaList`] above them, and calls x9 with that.
///
/// # Safety
/// Only [`variadic_body`] enters it.
#[unsafe(naked)]
pub unsafe extern "C" fn collect_arguments() {
    naked_asm!(
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        "sub sp, sp, #{list}",
        "mov x10, sp",
        "stp x6, x7, [sp, #-16]!", "stp x4, x5, [sp, #-16]!", "stp x2, x3, [sp, #-16]!", "stp x0, x1, [sp, #-16]!",
        "mov x11, sp",
        "stp q6, q7, [sp, #-32]!", "stp q4, q5, [sp, #-32]!", "stp q2, q3, [sp, #-32]!", "stp q0, q1, [sp, #-32]!",
        "mov x0, x10",
        "str x10, [x0, #{integers_end}]",
        "str x11, [x0, #{floats_end}]",
        "add x10, x29, #16",
        "str x10, [x0, #{stack}]",
        "mov w10, #-{integers}",
        "str w10, [x0, #{integer_offset}]",
        "mov w10, #-{floats}",
        "str w10, [x0, #{float_offset}]",
        "blr x9",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        "ret",
        list = const size_of::<VaList>().next_multiple_of(16),
        integers = const INTEGER_AREA,
        floats = const FLOAT_AREA,
        stack = const offset_of!(VaList, stack),
        integers_end = const offset_of!(VaList, integers_end),
        floats_end = const offset_of!(VaList, floats_end),
        integer_offset = const offset_of!(VaList, integer_offset),
        float_offset = const offset_of!(VaList, float_offset),
    )
}
