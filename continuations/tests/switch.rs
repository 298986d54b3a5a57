//! The stubs against guests that Cranelift compiled, so that they are held to its conventions and not to a reading
//! of them.

use std::ptr;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{
    AbiParam, BlockArg, BlockCall, ExceptionTableData, ExceptionTableItem, InstBuilder, SigRef, Signature, Value,
};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedMachExceptionHandler};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use memmap2::{Mmap, MmapMut};
use weft_continuations::*;

fn signature(convention: CallConv, parameters: usize) -> Signature {
    let returns = if convention == CallConv::Tail { vec![AbiParam::new(I64)] } else { vec![] };
    Signature { params: vec![AbiParam::new(I64); parameters], returns, call_conv: convention }
}

fn prepare(builder: &mut FunctionBuilder, convention: CallConv, stub: *const u8, count: usize) -> (SigRef, Value) {
    (builder.import_signature(signature(convention, count)), builder.ins().iconst(I64, stub as i64))
}

fn call_stub(builder: &mut FunctionBuilder, convention: CallConv, stub: *const u8, words: &[Value]) -> Option<Value> {
    let (signature, target) = prepare(builder, convention, stub, words.len());
    let call = builder.ins().call_indirect(signature, target, words);
    builder.inst_results(call).first().copied()
}

struct Guest {
    code: Mmap,
    /// The offset of its landing pad and the size of its frame, if it has one.
    landing_pad: Option<(usize, usize)>,
}

/// Compiles `(callee, five slots) -> word`.
fn compile(body: impl FnOnce(&mut FunctionBuilder, &[Value]) -> Value) -> Guest {
    let mut flags = settings::builder();
    flags.enable("enable_pinned_reg").unwrap();
    flags.enable("preserve_frame_pointers").unwrap();
    let isa = cranelift_native::builder().unwrap().finish(settings::Flags::new(flags)).unwrap();
    let (mut context, mut scratch) = (Context::new(), FunctionBuilderContext::new());
    context.func.signature = signature(CallConv::Tail, 1 + REGISTER_SLOTS);
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let parameters = builder.block_params(entry).to_vec();
    let result = body(&mut builder, &parameters);
    builder.ins().return_(&[result]);
    builder.seal_all_blocks();
    builder.finalize(isa.frontend_config());
    let compiled = context.compile(&*isa, &mut Default::default()).unwrap();
    let landing_pad = compiled.buffer.call_sites().find_map(|site| match site.exception_handlers {
        [FinalizedMachExceptionHandler::Default(pad)] => Some((*pad as usize, site.frame_offset? as usize)),
        _ => None,
    });
    let mut code = MmapMut::map_anon(compiled.code_buffer().len()).unwrap();
    code.copy_from_slice(compiled.code_buffer());
    Guest { code: code.make_exec().unwrap(), landing_pad }
}

struct Host {
    port: Box<Port>,
    stack: Stack,
    pool: StackPool,
}

impl Host {
    fn new() -> Self {
        Self { port: Box::default(), stack: Stack::EMPTY, pool: StackPool::new() }
    }

    /// Runs a switch, then moves the stack, as a runtime may after any exit.
    fn switch(&mut self, switch: impl FnOnce(*mut Port, Top) -> (Exit, Top)) -> Exit {
        self.stack.grow(&mut self.pool, 1024).unwrap();
        let (exit, top) = switch(&raw mut *self.port, self.stack.top());
        // SAFETY: the guest ran on this stack and keeps its frame chain.
        unsafe { self.stack.set_top(top) };
        self.stack.move_and_poison(&mut self.pool).unwrap();
        self.stack.pack(&mut self.pool).unwrap();
        exit
    }

    fn call(&mut self, guest: &Guest, callee: usize, slots: [u64; REGISTER_SLOTS]) -> Exit {
        self.port.arguments[..REGISTER_SLOTS].copy_from_slice(&slots);
        // SAFETY: the stack has room, and every guest here takes a callee and five slots.
        self.switch(|port, top| unsafe { call(port, top.sp, top.fp, guest.code.as_ptr(), callee as *const ()) })
    }

    fn resume(&mut self, value: u64) -> Exit {
        // SAFETY: the tests resume only after an exit by a stub.
        self.switch(|port, top| unsafe { resume(port, top.fp, value) })
    }

    fn top_frame(&self) -> (u64, usize) {
        // SAFETY: the top frame is a stub's, which has a kind word.
        (unsafe { *self.stack.fp().sub(1) }, self.stack.fp().addr() - self.stack.sp().addr())
    }
}

/// Returns its arguments as the digits of a number.
fn digits() -> Guest {
    compile(|builder, parameters| {
        parameters[1..].iter().fold(parameters[0], |number, &digit| {
            let shifted = builder.ins().imul_imm_s(number, 10);
            builder.ins().iadd(shifted, digit)
        })
    })
}

const LIVE: i64 = 34;

/// Keeps more values live across `middle` than there are registers. Adds `crowded_sum(first slot)` to its result.
fn crowded(middle: impl FnOnce(&mut FunctionBuilder, &[Value]) -> Option<Value>) -> Guest {
    compile(|builder, parameters| {
        let integers: Vec<Value> = (1..=LIVE).map(|n| builder.ins().imul_imm_s(parameters[1], n)).collect();
        let floats: Vec<Value> = integers.iter().map(|&value| builder.ins().fcvt_from_sint(F64, value)).collect();
        let mut sum = middle(builder, parameters).unwrap_or_else(|| builder.ins().iconst(I64, 0));
        for (integer, float) in integers.into_iter().zip(floats) {
            let converted = builder.ins().fcvt_to_sint_sat(I64, float);
            let product = builder.ins().imul(integer, converted);
            sum = builder.ins().iadd(sum, product);
        }
        sum
    })
}

fn crowded_sum(seed: u64) -> u64 {
    (1..=LIVE as u64).map(|n| (seed * n).pow(2)).sum()
}

fn calls_out() -> Guest {
    crowded(|builder, parameters| call_stub(builder, CallConv::Tail, stubs::exit(), parameters))
}

#[test]
fn a_call_passes_its_slots_and_returns() {
    let mut host = Host::new();
    assert_eq!(host.call(&digits(), 1, [2, 3, 4, 5, 6]), Exit::Returned(123_456));
    assert_eq!((host.stack.used(), host.stack.fp()), (0, ptr::null_mut()));
}

#[test]
fn nested_exits_resume_on_another_thread_with_their_registers() {
    let (mut host, guest) = (Host::new(), calls_out());
    for depth in 1..=50 {
        assert_eq!(host.call(&guest, 8, [depth, 2, 3, 4, 5]), Exit::Called(8 as *const ()));
        assert_eq!(host.top_frame(), (EXIT_KIND, EXIT_FRAME_BYTES));
    }
    let resumer = move || {
        for depth in (1..=50).rev() {
            assert_eq!(host.resume(depth), Exit::Returned(depth + crowded_sum(depth)));
        }
        assert_eq!(host.stack.used(), 0);
    };
    std::thread::spawn(resumer).join().unwrap();
}

#[test]
fn an_exit_stores_the_slots_and_can_be_redirected() {
    let guest = crowded(|builder, parameters| {
        let reversed: Vec<Value> = parameters.iter().rev().copied().collect();
        call_stub(builder, CallConv::Tail, stubs::exit(), &reversed)
    });
    let (mut host, target) = (Host::new(), digits());
    assert_eq!(host.call(&guest, 1, [2, 3, 4, 5, 6]), Exit::Called(6 as *const ()));
    assert_eq!(host.port.arguments[..5], [5, 4, 3, 2, 1]);
    // SAFETY: the top frame is an exit frame.
    let exit = host.switch(|port, top| unsafe { redirect(port, top.fp, target.code.as_ptr(), 9 as *const ()) });
    assert_eq!(exit, Exit::Returned(954_321 + crowded_sum(2)));
}

#[test]
fn preserving_exits_keep_every_register() {
    let guest = crowded(|builder, parameters| {
        call_stub(builder, CallConv::PreserveAll, stubs::exit_preserving(), &[]);
        call_stub(builder, CallConv::PreserveAll, stubs::call_preserving(), &parameters[3..])
    });
    let mut host = Host::new();
    assert_eq!(host.call(&guest, 0, [3, 0, 16, 7, 8]), Exit::Polled);
    assert_eq!(host.top_frame(), (PRESERVING_KIND, PRESERVING_FRAME_BYTES));
    assert_eq!(host.resume(0), Exit::Called(16 as *const ()));
    assert_eq!((host.top_frame().0, &host.port.arguments[..2]), (PRESERVING_KIND, &[7, 8][..]));
    assert_eq!(host.resume(42), Exit::Returned(crowded_sum(3)));
    assert_eq!(host.port.arguments[0], 42);
}

#[test]
fn leaves_run_on_the_hosts_stack() {
    /// Uses far more stack than the guest has, and many registers.
    extern "C" fn leaf(a: u64, b: u64, c: u64, d: u64, e: u64) -> u64 {
        std::hint::black_box([0u8; 64 << 10]);
        format!("{a}{b}{c}{d}{e}").parse::<f64>().unwrap() as u64
    }
    extern "C" fn store(place: &mut u64, value: u64) {
        *place = leaf(0, 0, 0, value, value);
    }
    let guest = crowded(|builder, parameters| {
        let mut stored = [store as *const () as i64, 0, 7].map(|word| builder.ins().iconst(I64, word));
        stored[1] = parameters[0];
        call_stub(builder, CallConv::PreserveAll, stubs::call_leaf_preserving(), &stored);
        let mut words = parameters.to_vec();
        words[0] = builder.ins().iconst(I64, leaf as *const () as i64);
        call_stub(builder, CallConv::Tail, stubs::call_leaf(), &words)
    });
    let mut place = 0u64;
    let exit = Host::new().call(&guest, (&raw mut place).expose_provenance(), [1, 2, 3, 4, 5]);
    assert_eq!((exit, place), (Exit::Returned(12_345 + crowded_sum(1)), 77));
}

#[test]
fn a_jump_reaches_the_landing_pad_with_its_payload() {
    let guest = crowded(|builder, parameters| {
        let (signature, target) = prepare(builder, CallConv::Tail, stubs::exit(), parameters.len());
        let (normal, pad) = (builder.create_block(), builder.create_block());
        let (result, payload) = (builder.append_block_param(normal, I64), builder.append_block_param(pad, I64));
        let graph = &mut builder.func.dfg;
        let on_return = BlockCall::new(normal, [BlockArg::TryCallRet(0)], &mut graph.value_lists);
        let on_throw = BlockCall::new(pad, [BlockArg::TryCallExn(0)], &mut graph.value_lists);
        let table = ExceptionTableData::new(signature, on_return, [ExceptionTableItem::Default(on_throw)]);
        let table = graph.exception_tables.push(table);
        builder.ins().try_call_indirect(target, parameters, table);
        builder.switch_to_block(pad);
        let is_nine = builder.ins().icmp_imm_s(IntCC::Equal, payload, 9);
        let verdict = builder.ins().uextend(I64, is_nine);
        builder.ins().jump(normal, &[verdict.into()]);
        builder.switch_to_block(normal);
        Some(result)
    });
    let (mut host, (pad, frame_bytes)) = (Host::new(), guest.landing_pad.unwrap());
    assert_eq!(host.call(&guest, 0, [5; 5]), Exit::Called(ptr::null()));
    // SAFETY: the exit frame's caller stopped at the call that has this landing pad.
    let exit = host.switch(|port, top| unsafe {
        let fp = (*top.fp.cast::<FrameLink>()).caller;
        jump(port, fp.byte_sub(frame_bytes), fp, guest.code.as_ptr().add(pad), 9)
    });
    assert_eq!(exit, Exit::Returned(1 + crowded_sum(5)));
}
