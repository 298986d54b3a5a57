//! The instructions that are neither flow nor calls.

use weft_classfile::{Condition, Instruction, Kind, Operator};
use weft_heap::Ref;
use weft_runtime::execution::routine_word;

use super::Parser;
use crate::graph::{Access, Binary, Facts, Leaf, OnNull, Op, Order, Place, Reason, Test, Unary, Value};
use crate::world::{ClassId, FieldUse};
use crate::{Refusal, routines};

/// Whether an instruction may need a state to leave by.
fn may_leave(instruction: &Instruction) -> bool {
    use Instruction::*;
    match instruction {
        Nop | ConstNull | ConstInt(_) | ConstLong(_) | ConstFloat(_) | ConstDouble(_) | Goto(_) => false,
        Load(..) | Store(..) | Increment { .. } | Shuffle(_) | Negate(_) | Convert { .. } | Compare { .. } => false,
        Binary(_, operator) => matches!(operator, Operator::Div | Operator::Rem),
        _ => true,
    }
}

impl Parser<'_> {
    pub(super) fn parse_instruction(&mut self, instruction: Instruction) -> Result<(), Refusal> {
        if may_leave(&instruction) && (self.monitor().is_some() || !matches!(instruction, Instruction::Return(_))) {
            self.checkpoint();
        }
        match instruction {
            Instruction::If { kind, condition, target } => {
                let (left, zero) = (self.pop(), self.emitter().constant(kind, 0));
                let (test, truth) = self.compare(condition, left, zero);
                self.parse_branch(test, truth, target)
            }
            Instruction::IfCompare { condition, target, .. } => {
                let (right, left) = (self.pop(), self.pop());
                let (test, truth) = self.compare(condition, left, right);
                self.parse_branch(test, truth, target)
            }
            Instruction::Goto(target) => self.jump(target),
            Instruction::Jsr(target) => {
                let next = self.next_bci as i32;
                let address = self.emitter().int(next);
                self.push(address);
                self.jump(target)
            }
            Instruction::Ret(local) => {
                let address =
                    self.frame[usize::from(local)].and_then(|address| self.shared.emitter.graph.bits(address));
                self.jump(address.ok_or(Refusal::Unstructured)? as u32)
            }
            Instruction::Switch(switch) => {
                let key = self.pop();
                self.parse_switch(key, switch)
            }
            Instruction::Throw => {
                let exception = self.pop_non_null();
                self.throw(exception)
            }
            Instruction::Invoke(..) | Instruction::InvokeDynamic(_) => self.parse_invoke(instruction),
            Instruction::NewMultiArray { class, dimensions } => self.parse_multi_array(class, dimensions),
            _ => {
                if self.parse_simple(instruction).is_none() {
                    self.deoptimize(Reason::Unresolved);
                }
                Ok(())
            }
        }
    }

    /// `None` if the instruction has yet to be linked.
    fn parse_simple(&mut self, instruction: Instruction) -> Option<()> {
        use Instruction::*;
        let nothing = self.emitter().constant(Kind::Void, 0);
        let result = match instruction {
            ConstNull => self.emitter().null(),
            ConstInt(value) => self.emitter().int(value),
            ConstLong(value) => self.emitter().constant(Kind::Long, value),
            ConstFloat(value) => self.emitter().constant(Kind::Float, value.to_bits().into()),
            ConstDouble(value) => self.emitter().constant(Kind::Double, value.to_bits() as i64),
            Ldc(index) | Ldc2(index) => match self.method.resolved_constant(index)? {
                (Kind::Reference, bits) => self.emitter().object(Ref::from_bits(bits as u64)),
                (kind, bits) => self.emitter().constant(kind.on_stack(), bits),
            },
            Load(_, local) => self.frame[usize::from(local)].expect("verified code reads only what it has written"),
            Store(kind, local) => {
                let (local, value) = (usize::from(local), self.pop());
                self.frame[local..local + kind.slots()].fill(None);
                self.frame[local] = Some(value);
                nothing
            }
            Increment { local, delta } => {
                let (local, delta) = (usize::from(local), self.emitter().int(delta.into()));
                self.frame[local] =
                    self.frame[local].map(|value| self.emitter().binary(self::Binary::Add, value, delta));
                nothing
            }
            Shuffle(shuffle) => shuffle.apply(&mut self.frame).map(|()| nothing)?,
            Binary(kind, operator) => self.parse_binary(kind, operator),
            Negate(kind) => self.apply(Op::Unary(Unary::Negate), kind, 1),
            Convert { to, .. } if to != to.on_stack() => self.apply(Op::Unary(Unary::Narrow(to)), Kind::Int, 1),
            Convert { to, .. } => self.apply(Op::Unary(Unary::Convert), to, 1),
            Compare { unordered, .. } => self.apply(Op::Compare { unordered }, Kind::Int, 2),
            ArrayLength => {
                let array = self.pop_non_null();
                self.emitter().emit(Op::Length, Kind::Int, &[array])
            }
            ArrayLoad(kind) => {
                let place = self.pop_element();
                self.emitter().emit(Op::Load(element(kind)), kind.on_stack(), &place)
            }
            ArrayStore(kind) => self.parse_array_store(kind),
            GetStatic(index) | GetField(index) | PutStatic(index) | PutField(index) => {
                let is_static = matches!(instruction, GetStatic(_) | PutStatic(_));
                let is_put = matches!(instruction, PutStatic(_) | PutField(_));
                self.parse_field(self.method.resolved_field(index, is_static, is_put)?, is_static, is_put)?
            }
            New(index) => {
                let class = self.method.resolved_class(index).filter(|class| class.is_instantiable())?;
                self.require_usable(class)?;
                self.allocate(class, None)
            }
            NewArray(kind) => self.parse_new_array(ClassId::primitive_array(kind)),
            NewReferenceArray(index) => self.parse_new_array(self.method.resolved_class(index)?.array_class()?),
            CheckCast(index) => {
                let object = self.pop();
                self.check_cast(index, object);
                object
            }
            InstanceOf(index) => {
                let object = self.pop();
                self.test_type(index, object, OnNull::False)
            }
            MonitorEnter => {
                let (object, position) = (self.pop_non_null(), self.position());
                self.emitter().emit(Op::MonitorEnter(position), Kind::Void, &[object])
            }
            MonitorExit => {
                let object = self.pop_non_null();
                self.emit_fallible(Op::MonitorExit(self.trap(Reason::Delegated)), Kind::Void, &[object])
            }
            Return(kind) => {
                self.parse_return(kind);
                nothing
            }
            _ => nothing,
        };
        self.push(result);
        Some(())
    }

    fn apply(&mut self, op: Op, kind: Kind, count: usize) -> Value {
        let mut inputs: Vec<Value> = (0..count).map(|_| self.pop()).collect();
        inputs.reverse();
        self.emitter().emit(op, kind, &inputs)
    }

    fn pop_non_null(&mut self) -> Value {
        let object = self.pop();
        self.check_non_null(object);
        object
    }

    /// A test, and the truth that it has when the condition holds.
    fn compare(&mut self, condition: Condition, left: Value, right: Value) -> (Value, bool) {
        let (test, left, right, truth) = match condition {
            Condition::Eq => (Test::Equal, left, right, true),
            Condition::Ne => (Test::Equal, left, right, false),
            Condition::Lt => (Test::Less, left, right, true),
            Condition::Ge => (Test::Less, left, right, false),
            Condition::Gt => (Test::Less, right, left, true),
            Condition::Le => (Test::Less, right, left, false),
        };
        (self.emitter().test(test, left, right), truth)
    }

    fn parse_binary(&mut self, kind: Kind, operator: Operator) -> Value {
        let (right, left) = (self.pop(), self.pop());
        let binary = match (operator, kind) {
            (Operator::Rem, Kind::Float | Kind::Double) => {
                let (float, double) = (routines::float_remainder as *const (), routines::double_remainder as *const ());
                let leaf = Leaf::pure(if kind == Kind::Float { float } else { double });
                return self.emitter().emit(Op::Leaf(leaf), kind, &[left, right]);
            }
            (Operator::Add, _) => Binary::Add,
            (Operator::Sub, _) => Binary::Sub,
            (Operator::Mul, _) => Binary::Mul,
            (Operator::Div, _) => Binary::Div,
            (Operator::Rem, _) => Binary::Rem,
            (Operator::Shl, _) => Binary::Shl,
            (Operator::Shr, _) => Binary::Shr,
            (Operator::Ushr, _) => Binary::Ushr,
            (Operator::And, _) => Binary::And,
            (Operator::Or, _) => Binary::Or,
            (Operator::Xor, _) => Binary::Xor,
        };
        if matches!(binary, Binary::Div | Binary::Rem) && matches!(kind, Kind::Int | Kind::Long) {
            self.check_divisor(right);
        }
        self.emitter().binary(binary, left, right)
    }

    /// An array and an index within its bounds.
    fn pop_element(&mut self) -> [Value; 2] {
        let (index, array) = (self.pop(), self.pop_non_null());
        self.check_bounds(array, index);
        [array, index]
    }

    fn parse_array_store(&mut self, kind: Kind) -> Value {
        let mut value = self.pop();
        let [array, index] = self.pop_element();
        if kind == Kind::Reference {
            let is_storable = self.emitter().emit(Op::IsStorable, Kind::Int, &[array, value]);
            self.guard(is_storable, true, Reason::Delegated);
        }
        let emitter = self.emitter();
        if kind == Kind::Byte && !emitter.facts(value).is_within(Facts::BOOLEAN) {
            let is_boolean = emitter.has_class(array, ClassId::primitive_array(Kind::Boolean));
            let lowest_bit = emitter.narrow(Kind::Boolean, value);
            value = emitter.emit(Op::Select, Kind::Int, &[is_boolean, lowest_bit, value]);
        }
        let value = emitter.narrow(kind, value);
        emitter.emit(Op::Store(element(kind)), Kind::Void, &[array, index, value])
    }

    fn parse_field(&mut self, field: FieldUse, is_static: bool, is_put: bool) -> Option<Value> {
        let FieldUse { holder, access, facts } = field;
        let value = is_put.then(|| self.pop());
        let object = if is_static {
            self.require_usable(holder)?;
            self.emitter().object(holder.mirror())
        } else {
            self.pop_non_null()
        };
        let emitter = self.emitter();
        let Some(value) = value else {
            return Some(emitter.emit_with(Op::Load(access), access.kind.on_stack(), &[object], facts));
        };
        let value = emitter.narrow(access.kind, value);
        Some(emitter.emit(Op::Store(access), Kind::Void, &[object, value]))
    }

    /// Lets only a thread pass that may use the class. `None` if its initialisation has not begun, or has failed.
    pub(super) fn require_usable(&mut self, class: ClassId) -> Option<()> {
        if class.is_initializing() {
            let is_usable = self.emitter().emit(Op::IsUsable(class), Kind::Int, &[]);
            self.guard(is_usable, true, Reason::Delegated);
            return Some(());
        }
        class.is_initialized().then_some(())
    }

    pub(super) fn allocate(&mut self, class: ClassId, length: Option<Value>) -> Value {
        if let Some(length) = length {
            let zero = self.emitter().int(0);
            let is_negative = self.emitter().test(Test::Less, length, zero);
            self.guard(is_negative, false, Reason::Delegated);
        }
        self.emit_fallible(Op::New(class, self.trap(Reason::Delegated)), Kind::Reference, length.as_slice())
    }

    fn parse_new_array(&mut self, class: ClassId) -> Value {
        let length = self.pop();
        self.allocate(class, Some(length))
    }

    fn parse_multi_array(&mut self, index: u16, dimensions: u8) -> Result<(), Refusal> {
        let Some(class) = self.method.resolved_class(index) else {
            self.deoptimize(Reason::Unresolved);
            return Ok(());
        };
        if usize::from(dimensions) > crate::deoptimize::MOST_VALUES {
            return Err(Refusal::TooLarge);
        }
        let routine = self.emitter().constant(Kind::Long, routine_word(routines::new_multi_array) as i64);
        let mut arguments = vec![self.emitter().int(class.address()), self.emitter().int(dimensions.into())];
        arguments.extend(self.pop_slots(dimensions.into()));
        let array = self.emit_call(routine, Kind::Reference, Facts::exactly(class), &arguments)?;
        self.push(array);
        Ok(())
    }
}

fn element(kind: Kind) -> Access {
    Access { kind, place: Place::Element, order: Order::Plain }
}
