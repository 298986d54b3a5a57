//! The message of a `NullPointerException` (JEP 358), worded as HotSpot words it.

use super::dataflow::{self, BlockFrames, Frame, Semantics, Value};
use super::{CodeError, ControlFlow, Liveness};
use crate::{Bci, ExceptionHandler, Instruction, InvokeKind, Kind, MemberRef, RomClass, RomMethod, Symbol};

/// How many links of a chain such as `a.b.c` are spelt out.
const MAX_LINKS: u32 = 5;
/// How deeply indices, as in `a[b[c[0]]]`, are followed.
const MAX_NESTING: u32 = 16;

/// What the instruction at `bci` could not do, and which expression was null. `None` if that instruction uses no
/// reference, or makes the exception itself.
pub fn describe_null_pointer(class: &RomClass, method: &RomMethod, bci: Bci) -> Option<String> {
    let flow = ControlFlow::new(method.code()?).ok()?;
    let instruction = flow.instruction_at(bci)?;
    let element = |kind: Kind| match kind {
        Kind::Byte => "byte/boolean",
        Kind::Reference => "object",
        other => other.name(),
    };
    let action = match instruction {
        Instruction::ArrayLoad(kind) => format!("load from {} array", element(kind)),
        Instruction::ArrayStore(kind) => format!("store to {} array", element(kind)),
        Instruction::ArrayLength => "read the array length".into(),
        Instruction::Throw => "throw exception".into(),
        Instruction::MonitorEnter => "enter synchronized block".into(),
        Instruction::MonitorExit => "exit synchronized block".into(),
        Instruction::GetField(index) => format!("read field \"{}\"", class.member_ref(index)?.name),
        Instruction::PutField(index) => format!("assign field \"{}\"", class.member_ref(index)?.name),
        Instruction::Invoke(kind, index) if kind != InvokeKind::Static => {
            format!("invoke \"{}\"", method_name(class.member_ref(index).filter(|callee| callee.name != "<init>")?))
        }
        _ => return None,
    };
    let cause = Origins::new(class, method, &flow).and_then(|origins| origins.cause(bci));
    Some(format!("Cannot {action}{}", cause.unwrap_or_default()))
}

/// Where the value in a slot came from.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    /// A local that has not been written since the method was entered.
    Argument,
    /// An operand, pushed by the instruction at this index.
    Pushed(Bci),
    ReturnAddress(Bci),
    Unknown,
}

impl Value for Origin {
    const UNUSABLE: Origin = Origin::Unknown;

    fn return_address(self) -> Option<Bci> {
        let Origin::ReturnAddress(address) = self else { return None };
        Some(address)
    }
}

#[derive(Clone, Copy)]
struct Tracing<'a> {
    class: &'a RomClass,
    flow: &'a ControlFlow<'a>,
}

impl Semantics for Tracing<'_> {
    type Value = Origin;
    type Error = CodeError;

    fn execute(&mut self, frame: &mut Frame<Origin>, bci: Bci, instruction: Instruction<'_>) -> Result<(), CodeError> {
        match instruction {
            Instruction::CheckCast(_) => Ok(()),
            Instruction::Jsr(_) => {
                frame.step(self.class, bci, instruction, |_| Origin::ReturnAddress(self.flow.return_address(bci)))
            }
            _ => frame.step(self.class, bci, instruction, |_| Origin::Pushed(bci)),
        }
    }

    fn caught(&mut self, _: ExceptionHandler) -> Result<Origin, CodeError> {
        Ok(Origin::Unknown)
    }

    fn join(&mut self, _: Origin, _: Origin) -> Result<Origin, CodeError> {
        Ok(Origin::Unknown)
    }
}

struct Origins<'a> {
    tracing: Tracing<'a>,
    method: &'a RomMethod,
    block_frames: BlockFrames<Origin>,
}

impl<'a> Origins<'a> {
    fn new(class: &'a RomClass, method: &'a RomMethod, flow: &'a ControlFlow<'a>) -> Option<Self> {
        let mut tracing = Tracing { class, flow };
        let locals = vec![Origin::Argument; flow.code().max_locals().into()];
        let entry = Frame { locals, stack: Vec::new(), this_uninitialized: false };
        let block_frames = dataflow::solve(flow, &Liveness::new(flow).ok()?, &mut tracing, entry).ok()?;
        Some(Origins { tracing, method, block_frames })
    }

    fn frame_before(&self, bci: Bci) -> Option<Frame<Origin>> {
        let mut tracing = self.tracing;
        let block = tracing.flow.block_at(bci);
        let mut frame = self.block_frames.iter().find(|&&(other, _)| other == block)?.1.clone();
        for &(earlier, instruction) in tracing.flow.instructions(block).iter().take_while(|&&(at, _)| at < bci) {
            tracing.execute(&mut frame, earlier, instruction).ok()?;
        }
        Some(frame)
    }

    /// The instruction that pushed an operand of the one at `user`. Operand 0 is the deepest.
    fn source(&self, user: Bci, operand: usize) -> Option<(Bci, Instruction<'a>)> {
        let Tracing { class, flow } = self.tracing;
        let (stack, effect) = (self.frame_before(user)?.stack, flow.instruction_at(user)?.stack_effect(class)?);
        let Origin::Pushed(bci) = *stack.get(stack.len().checked_sub(effect.popped_slots)? + operand)? else {
            return None;
        };
        Some((bci, flow.instruction_at(bci)?))
    }

    fn cause(&self, bci: Bci) -> Option<String> {
        let is_call = matches!(self.source(bci, 0)?.1, Instruction::Invoke(..));
        let expression = self.operand(bci, 0, MAX_LINKS, MAX_NESTING)?;
        Some(format!(" because {}\"{expression}\" is null", if is_call { "the return value of " } else { "" }))
    }

    /// Source code for an operand of the instruction at `user`.
    fn operand(&self, user: Bci, operand: usize, links: u32, nesting: u32) -> Option<String> {
        let class = self.tracing.class;
        let (fewer_links, less_nesting) = (links.checked_sub(1)?, nesting.checked_sub(1)?);
        let (bci, instruction) = self.source(user, operand)?;
        let owner = || self.operand(bci, 0, fewer_links, less_nesting);
        Some(match instruction {
            Instruction::ConstNull => "null".into(),
            Instruction::ConstInt(value) => value.to_string(),
            Instruction::Load(Kind::Int | Kind::Reference, local) => self.local(bci, local)?,
            Instruction::ArrayLoad(Kind::Int | Kind::Reference) => {
                let index = self.operand(bci, 1, links, less_nesting);
                format!("{}[{}]", owner().as_deref().unwrap_or("..."), index.as_deref().unwrap_or("..."))
            }
            Instruction::GetStatic(index) => {
                class.member_ref(index).map(|field| format!("{}.{}", class_name(field.class_name), field.name))?
            }
            Instruction::GetField(index) => {
                format!("{}{}", owner().map(|owner| owner + ".").unwrap_or_default(), class.member_ref(index)?.name)
            }
            Instruction::Invoke(_, index) => method_name(class.member_ref(index)?),
            _ => return None,
        })
    }

    fn local(&self, bci: Bci, slot: u16) -> Option<String> {
        let Tracing { class, flow } = self.tracing;
        let mut variables = flow.code().local_variables(class);
        if let Some(variable) = variables.find(|it| it.slot == slot && (it.start..=it.end).contains(&bci)) {
            return Some(variable.name.to_string());
        }
        let is_argument = self.frame_before(bci)?.locals[usize::from(slot)] == Origin::Argument;
        let Some(past_receiver) = usize::from(slot).checked_sub((!self.method.is_static()).into()) else {
            return Some(if is_argument { "this" } else { "<local0>" }.into());
        };
        let kinds = self.method.descriptor().as_method_descriptor().parameter_kinds();
        let mut numbers = kinds.zip(1..).flat_map(|(kind, number)| std::iter::repeat_n(number, kind.slots()));
        Some(match numbers.nth(past_receiver) {
            Some(number) if is_argument => format!("<parameter{number}>"),
            _ => format!("<local{slot}>"),
        })
    }
}

/// The two classes that go without their package.
const FAMILIAR: [&str; 2] = ["java.lang.Object", "java.lang.String"];

fn without_package(name: String, is_familiar: impl Fn(&str, &str) -> bool) -> String {
    if FAMILIAR.iter().any(|familiar| is_familiar(&name, familiar)) { name.replacen("java.lang.", "", 1) } else { name }
}

fn class_name(name: Symbol) -> String {
    without_package(name.as_str_lossy().replace('/', "."), |name, familiar| name == familiar)
}

fn method_name(method: MemberRef) -> String {
    let parameters = method.descriptor.as_method_descriptor().parameters();
    // Among parameters HotSpot goes by prefix, so `StringBuilder` loses its package too.
    let parameters = parameters.map(|it| without_package(it.to_string(), |name, familiar| name.starts_with(familiar)));
    format!("{}.{}({})", class_name(method.class_name), method.name, Vec::from_iter(parameters).join(", "))
}
