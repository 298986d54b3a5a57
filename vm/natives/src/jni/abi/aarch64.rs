//! The procedure call standard for AArch64.

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use super::{FLOAT_REGISTERS, Results};

pub const INTEGER_REGISTERS: usize = 8;

const INTEGER_AREA: usize = INTEGER_REGISTERS * 8;
const FLOAT_AREA: usize = FLOAT_REGISTERS * 16;

/// # Safety
/// `function` is safe to call with these arguments, and `stack` has an even length.
#[inline]
pub unsafe fn call(
    function: usize,
    integers: &[u64; INTEGER_REGISTERS],
    floats: &[f64; FLOAT_REGISTERS],
    stack: &[u64],
) -> Results {
    let (integer, float);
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
            inout("x0") integers[0] => integer, in("x1") integers[1], in("x2") integers[2], in("x3") integers[3],
            in("x4") integers[4], in("x5") integers[5], in("x6") integers[6], in("x7") integers[7],
            inout("v0") floats[0] => float, in("v1") floats[1], in("v2") floats[2], in("v3") floats[3],
            in("v4") floats[4], in("v5") floats[5], in("v6") floats[6], in("v7") floats[7],
            clobber_abi("C"),
        );
    }
    Results { integer, float }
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
