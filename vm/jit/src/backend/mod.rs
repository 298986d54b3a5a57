//! A graph to machine code, through Cranelift.
//!
//! | Module | Job |
//! |---|---|
//! | `lower` | the walk over a graph, and its control flow |
//! | `roots`, `values` | where each value is, above all each reference at a safepoint |
//! | `arithmetic`, `objects`, `monitors`, `copies`, `types`, `calls` | each kind of node |
//! | `ordering` | fences, and where a new object needs one |
//! | `exits` | the ways out to the interpreter |
//! | `entry_check` | the instructions before Cranelift's prologue |

mod arithmetic;
mod calls;
mod copies;
mod entry_check;
mod exits;
mod lower;
mod monitors;
mod objects;
mod ordering;
mod roots;
mod types;
mod values;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self, InstBuilder, Opcode};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedMachExceptionHandler};
use cranelift_frontend::FunctionBuilderContext;
use rustc_hash::{FxHashMap, FxHashSet};
use weft_runtime::execution::code::{CallSite, Scope};

use self::roots::FrameSlot;
use crate::Refusal;
use crate::emit::Known;
use crate::graph::{Graph, Position};
use crate::tiering::Version;

/// Cranelift, and the memory that it reuses from one method to the next.
pub struct Backend {
    optimizing: OwnedTargetIsa,
    plain: OwnedTargetIsa,
    context: Context,
    scratch: FunctionBuilderContext,
}

/// What is left of a graph once it is in Cranelift's form.
struct Lowered {
    constants: FxHashSet<Known>,
    /// A call's source location is its index here.
    safepoints: Vec<Safepoint>,
    references: ir::StackSlot,
}

struct Safepoint {
    position: Position,
    references: Vec<FrameSlot>,
}

/// Position-independent code, and what the stack walker needs to know of it.
pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// Where a call enters. It checks the stack there.
    pub entry_offset: usize,
    /// Where the prologue starts, for a caller that has made room.
    pub body_offset: usize,
    pub frame_bytes: usize,
    pub sites: Vec<CallSite>,
    pub scopes: Vec<Scope>,
    pub references: Vec<u32>,
    /// The objects that it uses.
    pub constants: FxHashSet<Known>,
}

fn isa(level: &str) -> Result<OwnedTargetIsa, Refusal> {
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", level),
        ("enable_verifier", if level == "none" { verify } else { "false" }),
        ("enable_pinned_reg", "true"),
        ("preserve_frame_pointers", "true"),
        ("unwind_info", "false"),
    ] {
        flags.set(name, value).map_err(Refusal::backend)?;
    }
    cranelift_native::builder().map_err(Refusal::backend)?.finish(settings::Flags::new(flags)).map_err(Refusal::backend)
}

impl Backend {
    pub fn new() -> Result<Self, Refusal> {
        let (context, scratch) = (Context::new(), FunctionBuilderContext::new());
        Ok(Self { optimizing: isa("speed")?, plain: isa("none")?, context, scratch })
    }

    /// It touches no object, so a collection may run meanwhile.
    pub fn compile(
        &mut self,
        graph: &Graph,
        version: &'static Version,
        is_printed: bool,
    ) -> Result<MachineCode, Refusal> {
        self.context.clear();
        let lowered = lower::lower(graph, version, &mut self.context.func, &mut self.scratch, &*self.plain)?;
        self.context.optimize(&*self.optimizing, &mut Default::default()).map_err(Refusal::backend)?;
        localize_stack_addresses(&mut self.context.func);
        self.context.set_disasm(is_printed);
        let compiled = self.context.compile(&*self.plain, &mut Default::default());
        let compiled = compiled.map_err(|error| Refusal::backend(error.inner))?;
        compiled.vcode.iter().for_each(|assembly| eprintln!("{assembly}"));
        let buffer = &compiled.buffer;
        if !buffer.relocs().is_empty() {
            return Err(Refusal::backend("the processor lacks an instruction, and a library call would stand in"));
        }
        let layout = buffer.frame_layout().expect("every function has a frame");
        let frame_bytes = layout.frame_to_fp_offset;
        let first_slot_depth = frame_bytes - layout.stackslots[lowered.references].offset;

        let (mut bytes, entry_offset) = entry_check::emit(frame_bytes);
        let body_offset = bytes.len();
        bytes.extend_from_slice(buffer.data());
        ordering::weaken_store_barriers(&mut bytes[body_offset..], buffer.get_srclocs_sorted());
        let (sites, scopes, references) = Default::default();
        let frame_bytes = frame_bytes as usize;
        let mut code = MachineCode {
            bytes,
            entry_offset,
            body_offset,
            frame_bytes,
            sites,
            scopes,
            references,
            constants: lowered.constants,
        };

        let (locations, mut scope_numbers) = (buffer.get_srclocs_sorted(), FxHashMap::default());
        for call in buffer.call_sites() {
            let location = locations.get(locations.partition_point(|location| location.end < call.ret_addr));
            let location = location.filter(|location| location.start < call.ret_addr && !location.loc.is_default());
            let Some(safepoint) = location.map(|location| &lowered.safepoints[location.loc.bits() as usize]) else {
                continue;
            };
            let first = code.references.len() as u32;
            code.references.extend(safepoint.references.iter().map(|slot| first_slot_depth - slot.0 * 8));
            code.sites.push(CallSite {
                return_offset: body_offset as u32 + call.ret_addr,
                landing_offset: match call.exception_handlers {
                    [FinalizedMachExceptionHandler::Default(pad)] => body_offset as u32 + pad,
                    _ => 0,
                },
                frame_bytes: call.frame_offset.unwrap_or(layout.frame_to_fp_offset),
                scope: scope_of(&safepoint.position, &mut code.scopes, &mut scope_numbers),
                references: first..code.references.len() as u32,
            });
        }
        Ok(code)
    }
}

fn scope_of<'a>(position: &'a Position, scopes: &mut Vec<Scope>, numbers: &mut FxHashMap<&'a Position, u32>) -> u32 {
    if let Some(&number) = numbers.get(position) {
        return number;
    }
    let caller = position.caller.as_deref().map(|caller| scope_of(caller, scopes, numbers));
    scopes.push(Scope { method: position.method.get(), bci: position.bci, caller });
    *numbers.entry(position).or_insert(scopes.len() as u32 - 1)
}

/// Makes frames movable. The optimiser merges equal stack addresses, which would then sit in a register across a call.
/// A copy just before each use becomes an addressing mode, as long as the optimiser does not run again.
fn localize_stack_addresses(function: &mut ir::Function) {
    let mut cursor = FuncCursor::new(function);
    while cursor.next_block().is_some() {
        while let Some(user) = cursor.next_inst() {
            for index in 0..cursor.func.dfg.inst_args(user).len() {
                let graph = &cursor.func.dfg;
                let definition = graph.value_def(graph.inst_args(user)[index]).inst().map(|inst| graph.insts[inst]);
                if let Some(ir::InstructionData::StackAddr { opcode: Opcode::StackAddr, stack_slot, offset }) =
                    definition
                {
                    let copy = cursor.ins().stack_addr(ir::types::I64, stack_slot, offset);
                    cursor.func.dfg.inst_args_mut(user)[index] = copy;
                }
            }
        }
    }
}
