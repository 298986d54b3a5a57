//! Bytecode to specialized instructions.
//!
//! Threads may race to specialize one instruction. They write the same values, and the first cell last.

use std::sync::atomic::Ordering::{Relaxed, Release};

use weft_runtime::classfile::{Bci, Condition, Instruction, InvokeKind, Operator, Shuffle, Switch};
use weft_runtime::execution::sites::Cell;
use weft_runtime::memory::arena::Low;
use weft_runtime::resolve::{self, CallTarget, Loaded, Refusal};
use weft_runtime::{Class, Context, Dispatch, Exception, Global, Kind, Method, Step, class};

use crate::op::{CallShape, Op, Word};

/// Resolves the instruction at which the top frame stands, and gives the word to run. An error is a step after which
/// the instruction is tried again, or an exception.
#[inline(never)]
pub fn specialize(cx: &mut Context) -> Result<Word, Step> {
    let frame = cx.method_frame();
    let (method, bci) = (frame.method(), frame.bci().expect("the frame is interpreted"));
    let (instruction, length) = Instruction::decode(method.code().bytecode(), bci)
        .map_err(|error| cx.throw(Exception::Verify, format_args!("{error} in {method}")))?;
    let cells = &method.sites().cells()[bci as usize..][..length as usize];
    let _ = cells[0].compare_exchange(0, Word::new(Op::Unspecialized, 1).bits(), Relaxed, Relaxed);
    let mut site = Site { method, bci, cells, is_lasting: true };
    let word = cx.scoped(|cx| site.word(cx, instruction))?;
    if site.is_lasting {
        cells[0].store(word.bits(), Release);
    }
    Ok(word)
}

struct Site {
    method: &'static Method,
    bci: Bci,
    cells: &'static [Cell],
    /// False while a class that the instruction needs is being initialised, since other threads must still wait.
    is_lasting: bool,
}

fn bare(op: Op) -> Word {
    Word::new(op, 0)
}

fn refuse(cx: &mut Context, (exception, message): Refusal) -> Step {
    cx.throw(exception, message).into()
}

impl Site {
    fn word(&mut self, cx: &mut Context, instruction: Instruction<'_>) -> Result<Word, Step> {
        let length = self.cells.len() as i32;
        let by_length = |one, two, more| [one, two].get(self.cells.len() - 1).copied().unwrap_or(more);
        let current = self.method.class;
        Ok(match instruction {
            Instruction::Nop => bare(Op::Nop),
            Instruction::ConstNull => bare(Op::Const1),
            Instruction::ConstInt(value) => Word::new(by_length(Op::Const1, Op::Const2, Op::Const3), value),
            Instruction::ConstLong(value) => Word::new(Op::ConstLong, value as i32),
            Instruction::ConstFloat(value) => Word::new(Op::ConstFloat, (value.to_bits() >> 8) as i32),
            Instruction::ConstDouble(value) => Word::new(Op::ConstDouble, (value.to_bits() >> 40) as i32),
            Instruction::Ldc(index) | Instruction::Ldc2(index) => match resolve::constant(cx, current, index)? {
                Loaded::Reference(root) => self.with(1, root_bits(root), Word::new(Op::LdcReference, length)),
                Loaded::Primitive(value) if matches!(instruction, Instruction::Ldc(_)) => {
                    self.with(1, value.0 as u32, Word::new(Op::LdcNarrow, length))
                }
                Loaded::Primitive(value) => {
                    self.with(1, value.0 as u32, self.with(2, (value.0 >> 32) as u32, bare(Op::LdcWide)))
                }
            },
            Instruction::Load(kind, local) => match kind.slots() {
                1 => Word::new(by_length(Op::Load1, Op::Load2, Op::Load4), local.into()),
                _ => Word::new(by_length(Op::LoadWide1, Op::LoadWide2, Op::LoadWide4), local.into()),
            },
            Instruction::Store(kind, local) => match kind.slots() {
                1 => Word::new(by_length(Op::Store1, Op::Store2, Op::Store4), local.into()),
                _ => Word::new(by_length(Op::StoreWide1, Op::StoreWide2, Op::StoreWide4), local.into()),
            },
            Instruction::Increment { local, delta } => {
                let op = if length == 3 { Op::Increment3 } else { Op::Increment6 };
                self.with(1, delta as u32, Word::new(op, local.into()))
            }
            Instruction::ArrayLoad(kind) => bare(array_ops(kind).0),
            Instruction::ArrayStore(kind) => bare(array_ops(kind).1),
            Instruction::ArrayLength => bare(Op::ArrayLength),
            Instruction::Shuffle(shuffle) => bare(shuffle_op(shuffle)),
            Instruction::Binary(kind, operator) => bare(binary_op(kind, operator)),
            Instruction::Negate(kind) => {
                bare(by_kind(kind, [Op::IntNegate, Op::LongNegate, Op::FloatNegate, Op::DoubleNegate]))
            }
            Instruction::Convert { from, to } => bare(convert_op(from, to)),
            Instruction::Compare { kind, unordered } => Word::new(
                by_kind(kind, [Op::Nop, Op::LongCompare, Op::FloatCompare, Op::DoubleCompare]),
                unordered.into(),
            ),
            Instruction::If { kind, condition, target } => {
                Word::new(branch_ops(kind, condition).0, self.distance(target))
            }
            Instruction::IfCompare { kind, condition, target } => {
                Word::new(branch_ops(kind, condition).1, self.distance(target))
            }
            Instruction::Goto(target) => Word::new(Op::Goto, self.distance(target)),
            Instruction::Jsr(target) => {
                self.with(1, self.bci + length as u32, Word::new(Op::Jsr, self.distance(target)))
            }
            Instruction::Ret(local) => Word::new(Op::Ret, local.into()),
            Instruction::Switch(switch) => self.switch(switch),
            Instruction::Return(Kind::Void) => bare(Op::ReturnVoid),
            Instruction::Return(kind) => match self.method.result {
                narrow if narrow != narrow.on_stack() => Word::new(Op::ReturnNarrowed, narrow as i32),
                _ => Word::new(Op::Return, kind.slots() as i32),
            },
            Instruction::GetField(index) => self.field(cx, index, false, false)?,
            Instruction::PutField(index) => self.field(cx, index, false, true)?,
            Instruction::GetStatic(index) => self.field(cx, index, true, false)?,
            Instruction::PutStatic(index) => self.field(cx, index, true, true)?,
            Instruction::Invoke(kind, index) => {
                let target = resolve::method(cx, current, index)?;
                self.call(cx, kind, target)?
            }
            Instruction::InvokeDynamic(index) => {
                let target = resolve::call_site(cx, self.method, self.bci, index)?;
                self.call(cx, InvokeKind::Static, target)?
            }
            Instruction::New(index) => {
                let class = resolve::class(cx, current, index)?;
                if !class.is_instantiable() {
                    return Err(cx.throw(Exception::Instantiation, class).into());
                }
                self.need_initialized(cx, class)?;
                self.with_class(class, bare(Op::New))
            }
            Instruction::NewArray(kind) => {
                self.with_class(Class::primitive_array(kind), Word::new(Op::NewArray, length))
            }
            Instruction::NewReferenceArray(index) => {
                let class = resolve::class(cx, current, index)?.array_class(cx)?;
                self.with_class(class, Word::new(Op::NewArray, length))
            }
            Instruction::NewMultiArray { class, dimensions } => {
                self.with_class(resolve::class(cx, current, class)?, Word::new(Op::NewMultiArray, dimensions.into()))
            }
            Instruction::CheckCast(index) => {
                self.with_class(resolve::class(cx, current, index)?, self.profiled(bare(Op::CheckCast)))
            }
            Instruction::InstanceOf(index) => {
                self.with_class(resolve::class(cx, current, index)?, self.profiled(bare(Op::InstanceOf)))
            }
            Instruction::Throw => bare(Op::Throw),
            Instruction::MonitorEnter => bare(Op::MonitorEnter),
            Instruction::MonitorExit => bare(Op::MonitorExit),
        })
    }

    /// Fills one of the cells after the first.
    fn with(&self, cell: usize, value: u32, word: Word) -> Word {
        self.cells[cell].store(value, Relaxed);
        word
    }

    fn with_class(&self, class: &'static Class, word: Word) -> Word {
        self.with(1, Low::new(class).bits(), word)
    }

    fn profiled(&self, word: Word) -> Word {
        if self.cells[2].load(Relaxed) == 0 {
            let profile = self.method.class.cohort.new_profile();
            let _ = self.cells[2].compare_exchange(0, profile.bits(), Release, Relaxed);
        }
        word
    }

    fn distance(&self, target: Bci) -> i32 {
        target as i32 - self.bci as i32
    }

    fn need_initialized(&mut self, cx: &mut Context, class: &'static Class) -> Result<(), Step> {
        self.is_lasting = class.is_initialized();
        if class.is_usable_by(cx) { Ok(()) } else { Err(class::initialize(cx, class)) }
    }

    fn switch(&self, switch: Switch<'_>) -> Word {
        let cases = switch.cases().map(|(key, target)| [key, self.distance(target)]);
        let mut values = vec![cases.len() as i32];
        let op = if switch.is_table() {
            values.extend(cases.clone().take(1).map(|[key, _]| key).chain(cases.map(|[_, distance]| distance)));
            Op::TableSwitch
        } else {
            values.extend(cases.flatten());
            Op::LookupSwitch
        };
        self.cells[1..].iter().zip(values).for_each(|(cell, value)| cell.store(value as u32, Relaxed));
        Word::new(op, self.distance(switch.default_target()))
    }

    fn field(&mut self, cx: &mut Context, index: u16, is_static: bool, writes: bool) -> Result<Word, Step> {
        let field = resolve::field(cx, self.method.class, index)?;
        resolve::check_field_use(self.method, field, is_static, writes).map_err(|refusal| refuse(cx, refusal))?;
        if is_static {
            self.need_initialized(cx, field.class)?;
        }
        let quick_kind = (!field.is_volatile() && field.offset <= Word::MAX_OPERAND).then_some(field.kind);
        let op = match (is_static, writes, quick_kind) {
            (false, false, Some(Kind::Boolean | Kind::Byte)) => Op::GetByte,
            (false, false, Some(Kind::Char)) => Op::GetChar,
            (false, false, Some(Kind::Int | Kind::Float)) => Op::GetInt,
            (false, false, Some(Kind::Long | Kind::Double)) => Op::GetLong,
            (false, false, Some(Kind::Reference)) => Op::GetReference,
            (false, false, _) => Op::GetField,
            (false, true, Some(Kind::Int | Kind::Float)) => Op::PutInt,
            (false, true, Some(Kind::Long | Kind::Double)) => Op::PutLong,
            (false, true, Some(Kind::Reference)) => Op::PutReference,
            (false, true, _) => Op::PutField,
            (true, false, Some(Kind::Int | Kind::Float)) => Op::GetStaticInt,
            (true, false, Some(Kind::Reference)) => Op::GetStaticReference,
            (true, false, _) => Op::GetStatic,
            (true, true, _) => Op::PutStatic,
        };
        let word = self.with(2, Low::new(field.class).bits(), Word::new(op, field.offset as i32));
        Ok(self.with(1, Low::new(field).bits(), word))
    }

    fn call(&mut self, cx: &mut Context, kind: InvokeKind, target: &CallTarget) -> Result<Word, Step> {
        let method = resolve::bind_call(self.method.class, kind, target).map_err(|refusal| refuse(cx, refusal))?;
        if method.is_static() {
            self.need_initialized(cx, method.class)?;
        }
        let shape = CallShape {
            argument_slots: (method.argument_slots - u16::from(target.appendix.is_some())) as u8,
            length: self.cells.len() as u8,
            result_slots: self.result_slots(),
        };
        let word = |op| self.with(1, Low::new(method).bits(), Word::new(op, shape.operand()));
        // Dispatch on a method of the named interface checks the receiver by itself.
        let needs_check =
            kind == InvokeKind::Interface && (method.class != target.named || method.dispatch == Dispatch::Direct);
        Ok(match (kind, target.appendix) {
            (_, Some(appendix)) => self.with(2, root_bits(appendix), word(Op::CallWithAppendix)),
            (InvokeKind::Static, _) => word(Op::CallStatic),
            _ if needs_check => {
                self.with(3, Low::new(target.named).bits(), self.profiled(word(Op::CallThroughInterface)))
            }
            _ if kind == InvokeKind::Special || method.dispatch == Dispatch::Direct => word(Op::CallDirect),
            _ => self.profiled(word(Op::CallVirtual)),
        })
    }

    /// By the descriptor that the instruction names. An adapter may return a value that the call site drops.
    fn result_slots(&self) -> u8 {
        let operand = &self.method.code().bytecode()[self.bci as usize + 1..];
        let index = u16::from_be_bytes([operand[0], operand[1]]);
        let rom = self.method.class.rom().expect("a class with bytecode comes from a file");
        let descriptor =
            rom.member_ref(index).map(|it| it.descriptor).or_else(|| Some(rom.dynamic_ref(index)?.descriptor));
        descriptor.expect("the call has been resolved").as_method_descriptor().result().kind().slots() as u8
    }
}

fn root_bits(root: Global) -> u32 {
    root.slot().expose_provenance().try_into().expect("roots lie in the low arena")
}

fn by_kind(kind: Kind, [int, long, float, double]: [Op; 4]) -> Op {
    match kind {
        Kind::Long => long,
        Kind::Float => float,
        Kind::Double => double,
        _ => int,
    }
}

/// The load and the store.
fn array_ops(kind: Kind) -> (Op, Op) {
    match kind {
        Kind::Boolean | Kind::Byte => (Op::LoadByte, Op::StoreByte),
        Kind::Char => (Op::LoadChar, Op::StoreShort),
        Kind::Short => (Op::LoadShort, Op::StoreShort),
        Kind::Int | Kind::Float => (Op::LoadInt, Op::StoreInt),
        Kind::Long | Kind::Double => (Op::LoadLong, Op::StoreLong),
        Kind::Reference | Kind::Void => (Op::LoadReference, Op::StoreReference),
    }
}

fn shuffle_op(shuffle: Shuffle) -> Op {
    match shuffle {
        Shuffle::Pop => Op::Pop,
        Shuffle::Pop2 => Op::Pop2,
        Shuffle::Dup => Op::Dup,
        Shuffle::DupX1 => Op::DupX1,
        Shuffle::DupX2 => Op::DupX2,
        Shuffle::Dup2 => Op::Dup2,
        Shuffle::Dup2X1 => Op::Dup2X1,
        Shuffle::Dup2X2 => Op::Dup2X2,
        Shuffle::Swap => Op::Swap,
    }
}

fn binary_op(kind: Kind, operator: Operator) -> Op {
    let integer = |int, long| if kind == Kind::Long { long } else { int };
    match operator {
        Operator::Add => by_kind(kind, [Op::IntAdd, Op::LongAdd, Op::FloatAdd, Op::DoubleAdd]),
        Operator::Sub => by_kind(kind, [Op::IntSub, Op::LongSub, Op::FloatSub, Op::DoubleSub]),
        Operator::Mul => by_kind(kind, [Op::IntMul, Op::LongMul, Op::FloatMul, Op::DoubleMul]),
        Operator::Div => by_kind(kind, [Op::IntDiv, Op::LongDiv, Op::FloatDiv, Op::DoubleDiv]),
        Operator::Rem => by_kind(kind, [Op::IntRem, Op::LongRem, Op::FloatRem, Op::DoubleRem]),
        Operator::Shl => integer(Op::IntShl, Op::LongShl),
        Operator::Shr => integer(Op::IntShr, Op::LongShr),
        Operator::Ushr => integer(Op::IntUshr, Op::LongUshr),
        Operator::And => integer(Op::IntAnd, Op::LongAnd),
        Operator::Or => integer(Op::IntOr, Op::LongOr),
        Operator::Xor => integer(Op::IntXor, Op::LongXor),
    }
}

fn convert_op(from: Kind, to: Kind) -> Op {
    match to {
        Kind::Byte => Op::IntToByte,
        Kind::Char => Op::IntToChar,
        Kind::Short => Op::IntToShort,
        Kind::Long => by_kind(from, [Op::IntToLong, Op::Nop, Op::FloatToLong, Op::DoubleToLong]),
        Kind::Float => by_kind(from, [Op::IntToFloat, Op::LongToFloat, Op::Nop, Op::DoubleToFloat]),
        Kind::Double => by_kind(from, [Op::IntToDouble, Op::LongToDouble, Op::FloatToDouble, Op::Nop]),
        _ => by_kind(from, [Op::Nop, Op::LongToInt, Op::FloatToInt, Op::DoubleToInt]),
    }
}

/// The op that compares one operand with zero or null, and the op that compares two.
fn branch_ops(kind: Kind, condition: Condition) -> (Op, Op) {
    match condition {
        Condition::Eq if kind == Kind::Reference => (Op::IfNull, Op::IfSame),
        Condition::Ne if kind == Kind::Reference => (Op::IfNotNull, Op::IfNotSame),
        Condition::Eq => (Op::IfZero, Op::IfEq),
        Condition::Ne => (Op::IfNotZero, Op::IfNe),
        Condition::Lt => (Op::IfNegative, Op::IfLt),
        Condition::Ge => (Op::IfNotNegative, Op::IfGe),
        Condition::Gt => (Op::IfPositive, Op::IfGt),
        Condition::Le => (Op::IfNotPositive, Op::IfLe),
    }
}
