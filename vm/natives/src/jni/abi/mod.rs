//! C's calling convention on Linux: calls whose signature is known only at run time, in both directions, and
//! variadic entries.
//!
//! Both architectures fill integer and floating-point registers separately, and put what is left on the stack in
//! order, eight bytes each.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod arch;

use smallvec::SmallVec;

pub(super) use self::arch::{VaList, collect_arguments, interrupted_pc, thunk, upcall_entry, variadic_body};

const FLOAT_REGISTERS: usize = 8;

/// From a [`thunk`] to its data. It is a whole number of pages of any size.
pub(super) const THUNK_DISTANCE: usize = 64 << 10;
/// A [`thunk`] with its padding.
pub(super) const THUNK_BYTES: usize = 32;

/// The argument registers, in the order in which C fills them.
#[derive(Default)]
#[repr(C)]
pub(super) struct Arguments {
    /// The last is no ordinary argument: on x86-64 it counts a variadic call's floats, and on AArch64 it points to the
    /// room for a large result.
    pub integers: [u64; arch::INTEGER_REGISTERS + 1],
    pub floats: [f64; FLOAT_REGISTERS],
}

/// The result registers. Only the bits of the function's own result have a meaning.
#[derive(Default)]
#[repr(C)]
pub(super) struct Results {
    pub integers: [u64; 2],
    pub floats: [f64; 4],
}

/// The arguments of a call of a C function.
#[derive(Default)]
pub(super) struct Call {
    pub registers: Arguments,
    pub stack: SmallVec<[u64; 8]>,
    integer_count: usize,
    float_count: usize,
}

impl Call {
    #[inline]
    pub fn push_integer(&mut self, bits: u64) {
        match self.registers.integers[..arch::INTEGER_REGISTERS].get_mut(self.integer_count) {
            Some(register) => *register = bits,
            None => self.stack.push(bits),
        }
        self.integer_count += 1;
    }

    /// A `float` is the low half.
    #[inline]
    pub fn push_float(&mut self, bits: u64) {
        match self.registers.floats.get_mut(self.float_count) {
            Some(register) => *register = f64::from_bits(bits),
            None => self.stack.push(bits),
        }
        self.float_count += 1;
    }

    /// # Safety
    /// `function` is a C function that is safe to call with these arguments.
    #[inline]
    pub unsafe fn make(&mut self, function: usize) -> Results {
        // The stack pointer stays a multiple of 16.
        if self.stack.len() % 2 == 1 {
            self.stack.push(0);
        }
        // SAFETY: the caller's promise.
        unsafe { arch::call(function, &self.registers, &self.stack) }
    }
}

/// The start of a [`thunk`]'s data.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct ThunkHeader {
    /// [`upcall_entry`].
    pub entry: unsafe extern "C" fn(),
    /// What that calls, with this header, the caller's arguments, and room for the results.
    pub handler: unsafe extern "C" fn(*const ThunkHeader, &Arguments, *const u64, *mut Results),
}

impl VaList {
    /// # Safety
    /// The next argument is a pointer.
    pub unsafe fn pointer<T>(&mut self) -> *mut T {
        // SAFETY: the caller's promise.
        std::ptr::with_exposed_provenance_mut(unsafe { self.integer() } as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads a count and then that many pairs of an integer and a double, and gives a sum that depends on their order.
    unsafe extern "C" fn weigh(arguments: &mut VaList) -> f64 {
        // SAFETY: the tests pass such arguments.
        unsafe {
            (0..arguments.integer()).fold(0.0, |sum, _| sum * 2.0 + arguments.integer() as f64 * arguments.double())
        }
    }

    #[unsafe(naked)]
    unsafe extern "C" fn weigh_variadic() {
        variadic_body!(weigh)
    }

    #[test]
    fn a_variadic_entry_reads_what_the_compiler_passes() {
        // SAFETY: it takes any arguments, and is given those that `weigh` reads.
        let sum = unsafe {
            let function: unsafe extern "C" fn(u64, ...) -> f64 = std::mem::transmute(weigh_variadic as *const ());
            function(
                9, 1u64, 0.5, 2u64, 0.5, 3u64, 0.5, 4u64, 0.5, 5u64, 0.5, 6u64, 0.5, 7u64, 0.5, 8u64, 0.5, 9u64, 1.0,
            )
        };
        assert_eq!(sum, 511.0);
    }

    #[test]
    fn a_call_passes_any_number_of_arguments() {
        for count in 0..20 {
            let mut call = Call::default();
            call.push_integer(count);
            let mut expected = 0.0;
            for index in 0..count {
                let weight = index as f64 + 0.25;
                call.push_integer(index);
                call.push_float(weight.to_bits());
                expected = expected * 2.0 + index as f64 * weight;
            }
            // SAFETY: these are the arguments that `weigh` reads.
            assert_eq!(unsafe { call.make(weigh_variadic as *const () as usize) }.floats[0], expected);
        }
    }
}
