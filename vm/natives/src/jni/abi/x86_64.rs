//! The System V convention for x86-64.

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use super::{Arguments, FLOAT_REGISTERS, Results, THUNK_BYTES, THUNK_DISTANCE, ThunkHeader};

pub const INTEGER_REGISTERS: usize = 6;

const INTEGER_AREA: usize = INTEGER_REGISTERS * 8;
const REGISTER_AREA: usize = INTEGER_AREA + FLOAT_REGISTERS * 16;

/// # Safety
/// `function` is safe to call with these arguments, and `stack` has an even length.
#[inline]
pub unsafe fn call(function: usize, Arguments { integers, floats }: &Arguments, stack: &[u64]) -> Results {
    let mut results = Results::default();
    // SAFETY: the caller's promise. The function preserves r12, which holds the stack pointer.
    unsafe {
        asm!(
            "mov r12, rsp",
            "jmp 3f",
            "2: push qword ptr [r10 + r13 * 8]",
            "3: dec r13",
            "jns 2b",
            "call r11",
            "mov rsp, r12",
            in("r11") function, in("r10") stack.as_ptr(), inout("r13") stack.len() => _, out("r12") _,
            in("rdi") integers[0], in("rsi") integers[1], inout("rdx") integers[2] => results.integers[1],
            in("rcx") integers[3], in("r8") integers[4], in("r9") integers[5],
            inout("rax") integers[6] => results.integers[0],
            inout("xmm0") floats[0] => results.floats[0], inout("xmm1") floats[1] => results.floats[1],
            in("xmm2") floats[2], in("xmm3") floats[3],
            in("xmm4") floats[4], in("xmm5") floats[5], in("xmm6") floats[6], in("xmm7") floats[7],
            clobber_abi("C"),
        );
    }
    results
}

/// Code to be copied. Each copy jumps to the entry in its own data, with the address of that in r11.
///
/// # Safety
/// Only copies run.
#[unsafe(naked)]
pub unsafe extern "C" fn thunk() {
    naked_asm!(
        "2: lea r11, [rip + 2b + {distance}]",
        "jmp [r11]",
        ".skip {bytes}, 0xcc",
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
        "push rbp",
        "mov rbp, rsp",
        "sub rsp, {frame}",
        "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9", "mov [rsp + 48], rax",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movsd [rsp + {floats} + 8 * \\n], xmm\\n",
        ".endr",
        "mov rdi, r11",
        "mov rsi, rsp",
        "lea rdx, [rbp + 16]",
        "lea rcx, [rsp + {results}]",
        "call [r11 + {handler}]",
        "mov rax, [rsp + {results}]", "mov rdx, [rsp + {results} + 8]",
        "movsd xmm0, [rsp + {float_results}]", "movsd xmm1, [rsp + {float_results} + 8]",
        "leave",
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
    context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize
}

/// C passes a `va_list` as a pointer to this.
#[derive(Clone)]
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u8,
}

impl VaList {
    /// # Safety
    /// The next argument is an integer or a pointer.
    pub unsafe fn integer(&mut self) -> u64 {
        let offset = self.integer_offset as usize;
        // SAFETY: the caller's promise.
        unsafe {
            if offset == INTEGER_AREA {
                return self.next_on_stack();
            }
            self.integer_offset += 8;
            self.registers.add(offset).cast::<u64>().read()
        }
    }

    /// # Safety
    /// The next argument is a `double`.
    pub unsafe fn double(&mut self) -> f64 {
        let offset = self.float_offset as usize;
        // SAFETY: the caller's promise.
        unsafe {
            if offset == REGISTER_AREA {
                return f64::from_bits(self.next_on_stack());
            }
            self.float_offset += 16;
            self.registers.add(offset).cast::<f64>().read()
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
        std::arch::naked_asm!("lea r11, [rip + {}]", "jmp {}", sym $target, sym $crate::jni::abi::collect_arguments)
    };
}
pub(crate) use variadic_body;

/// Saves the argument registers, with a [`VaList`] above them, and calls r11 with that.
///
/// # Safety
/// Only [`variadic_body`] enters it.
#[unsafe(naked)]
pub unsafe extern "C" fn collect_arguments() {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "sub rsp, {frame}",
        "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movaps [rsp + {integers} + 16 * \\n], xmm\\n",
        ".endr",
        "lea rdi, [rsp + {list}]",
        "mov dword ptr [rdi + {integer_offset}], 0",
        "mov dword ptr [rdi + {float_offset}], {integers}",
        "lea rax, [rbp + 16]",
        "mov [rdi + {stack}], rax",
        "mov [rdi + {registers}], rsp",
        "call r11",
        "leave",
        "ret",
        frame = const (REGISTER_AREA + size_of::<VaList>()).next_multiple_of(16),
        integers = const INTEGER_AREA,
        list = const REGISTER_AREA,
        integer_offset = const offset_of!(VaList, integer_offset),
        float_offset = const offset_of!(VaList, float_offset),
        stack = const offset_of!(VaList, stack),
        registers = const offset_of!(VaList, registers),
    )
}
