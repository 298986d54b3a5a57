//! Calls from C to Java.

use smallvec::SmallVec;
use weft_runtime::resolve::linker;
use weft_runtime::{Context, Global, Ref, Slot, Value, class_of, fatal, known_field};

use super::plan::{Place, Plan};
use super::thunks;
use crate::jni::abi::{Arguments, Results, ThunkHeader, upcall_entry};
use crate::jni::env::Env;
use crate::jni::foreign::slot_from_c;
use crate::jni::java_vm;

/// A thunk's data.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Upcall {
    header: ThunkHeader,
    plan: &'static Plan,
    /// A method handle that takes and returns primitives.
    target: Global,
}

/// Returns the address for C to call, or zero if there is no memory.
pub(super) fn prepare(_: &mut Context, target: Ref, abi: Ref, registers: Ref) -> i64 {
    const REGISTERS: &str = "jdk/internal/foreign/abi/UpcallLinker$CallRegs";
    let method_type = known_field!(Ref, "java/lang/invoke/MethodHandle", "type").get(target);
    let arguments = known_field!(Ref, REGISTERS, "argRegs").get(registers);
    let plan = Plan::of(method_type, abi, arguments, known_field!(Ref, REGISTERS, "retRegs").get(registers), false);
    let header = ThunkHeader { entry: upcall_entry, handler: handle };
    thunks::allocate(|| Upcall { header, plan, target: Global::new(target) }).map_or(0, |address| address as i64)
}

pub(super) fn free(_: &mut Context, address: i64) -> bool {
    // SAFETY: an arena frees each of its stubs once.
    unsafe { thunks::free(address as usize) }.target.release();
    true
}

/// # Safety
/// `header` starts an [`Upcall`], whose plan fits the arguments. `results` can be written.
unsafe extern "C" fn handle(
    header: *const ThunkHeader,
    registers: &Arguments,
    stack: *const u64,
    results: *mut Results,
) {
    // SAFETY: the caller's promise. This is a copy, since the target may close the thunk's arena.
    let Upcall { plan, target, .. } = unsafe { *header.cast() };
    let env = Env::current().map_or_else(java_vm::attach_for_life, Ok);
    let env = env.unwrap_or_else(|error| fatal(format_args!("cannot attach a thread for an upcall: {error}")));

    let mut buffer = [0u64; 8];
    let buffer_address = buffer.as_mut_ptr().expose_provenance() as u64;
    let result = env.run(|cx| {
        let entry = linker::entry_of(target.get()).expect("a method handle's form is prepared");
        let mut arguments = SmallVec::<[Value; 8]>::new();
        arguments.push(cx.local(target).into());
        for &(kind, place) in &plan.arguments {
            let bits = match place {
                Place::Register(register) => register.get(&registers.integers, &registers.floats),
                // SAFETY: the caller's promise.
                Place::Stack(word) => unsafe { *stack.add(word.into()) },
                Place::ReturnBuffer => buffer_address,
                Place::Target | Place::CapturedState => unreachable!("only a downcall has these"),
            };
            // SAFETY: the argument is a primitive.
            arguments.push(Value::new(cx, kind, unsafe { slot_from_c(kind, bits) }));
        }
        // The JDK ends the process if the target throws. This is for an error before it gets that far.
        let result = cx.call::<Slot>(entry, &arguments).unwrap_or_else(|_| {
            fatal(format_args!("an upcall cannot throw its {} to C", class_of(cx.exception())));
        });
        Ok(result.0 as i64)
    });

    // A function that returns a structure through its first argument also returns that address.
    let mut filled = Results { integers: [registers.integers[0], 0], ..Results::default() };
    for (register, word) in plan.buffered_results() {
        let bits = if plan.results.len() == 1 { result as u64 } else { buffer[word] };
        register.set(&mut filled.integers, &mut filled.floats, bits);
    }
    // SAFETY: the caller's promise.
    unsafe { results.write(filled) };
}
