//! What each instruction needs of the frame, and what it leaves there (JVMS 4.10.1.9).

use std::fmt::Display;

use super::subtyping::{Subtyping, object};
use super::types::{Frame, Type, array_of};
use super::{Failure, Hierarchy, Outcome};
use crate::parse::java;
use crate::{
    Bci, CodeError, Constant, ControlFlow, ExceptionHandler, FieldType, Instruction, Kind, RomMethod, Shuffle, Symbol,
    symbol,
};

const MAX_DIMENSIONS: usize = 255;
pub(super) const BAD_OPERAND: &str = "Bad type on operand stack";
const BAD_LOCAL: &str = "Bad local variable type";

/// The verification of one method.
pub(super) struct Transfer<'a, 'c, H: Hierarchy> {
    pub(super) types: &'a mut Subtyping<'c, H>,
    pub(super) method: &'a RomMethod,
    pub(super) flow: &'a ControlFlow<'a>,
    /// Where a failure is reported.
    pub(super) bci: Bci,
}

fn throwable() -> Type {
    Type::Named(symbol!("java/lang/Throwable"))
}

impl<'a, 'c, H: Hierarchy> Transfer<'a, 'c, H> {
    pub(super) fn new(types: &'a mut Subtyping<'c, H>, method: &'a RomMethod, flow: &'a ControlFlow<'a>) -> Self {
        Transfer { types, method, flow, bci: 0 }
    }

    pub(super) fn type_of(&self, descriptor: FieldType<'_>) -> Type {
        Type::of(descriptor, self.types.class)
    }

    /// The types of the receiver and the parameters, as slots.
    pub(super) fn arguments(&self) -> Vec<Type> {
        let is_constructor = self.method.name() == symbol!("<init>") && self.types.class.super_name().is_some();
        let this = if is_constructor { Type::UninitializedThis } else { self.own_type() };
        let parameters = self.method.descriptor().as_method_descriptor().parameters().map(|it| self.type_of(it));
        (!self.method.is_static()).then_some(this).into_iter().chain(parameters).flat_map(Type::slots).collect()
    }

    pub(super) fn entry_frame(&self) -> Outcome<Frame, H> {
        let (mut locals, max_locals) = (self.arguments(), self.flow.code().max_locals().into());
        self.require(locals.len() <= max_locals, "Arguments can't fit into locals")?;
        locals.resize(max_locals, Type::Top);
        Ok(Frame { this_uninitialized: locals.contains(&Type::UninitializedThis), locals, stack: Vec::new() })
    }

    pub(super) fn catch_type(&mut self, entry: ExceptionHandler) -> Outcome<Type, H> {
        let Some(index) = entry.catch_type else { return Ok(throwable()) };
        let caught = Type::Named(self.class_name(index)?);
        if !self.types.is_assignable(caught, throwable())? {
            let reason = format!("Catch type is not a subclass of Throwable in exception handler {}", entry.handler);
            return Err(self.reject(reason));
        }
        Ok(caught)
    }

    pub(super) fn apply(&mut self, frame: &mut Frame, bci: Bci, instruction: Instruction<'_>) -> Outcome<(), H> {
        self.bci = bci;
        let fits = instruction.locals().is_none_or(|slots| slots.end <= frame.locals.len());
        self.require(fits, "Illegal local variable number")?;
        if let Some(result) = self.result_of(frame, instruction)? {
            frame.stack.extend(result.slots());
        }
        self.require(frame.stack.len() <= self.flow.code().max_stack().into(), "Operand stack overflow")
    }

    /// Pops the instruction's operands, and returns what it pushes.
    fn result_of(&mut self, frame: &mut Frame, instruction: Instruction<'_>) -> Outcome<Option<Type>, H> {
        use Instruction as I;
        use Kind::{Int, Reference};
        let any_object = Type::Named(object());
        let nothing = |()| None;
        match instruction {
            I::Nop | I::Goto(_) | I::Ret(_) => Ok(None),
            I::Jsr(_) => Ok(Some(Type::ReturnAddress(self.flow.return_address(self.bci)))),
            I::ConstNull => Ok(Some(Type::Null)),
            I::ConstInt(_) => Ok(Some(Type::Int)),
            I::ConstLong(_) => Ok(Some(Type::Long)),
            I::ConstFloat(_) => Ok(Some(Type::Float)),
            I::ConstDouble(_) => Ok(Some(Type::Double)),
            I::Ldc(index) => self.constant(index, false).map(Some),
            I::Ldc2(index) => self.constant(index, true).map(Some),
            I::Load(kind, local) => self.local(frame, kind, local).map(Some),
            I::Increment { local, .. } => self.local(frame, Int, local).map(|_| None),
            I::Store(kind, local) => self.store(frame, kind, local.into()).map(nothing),
            I::Shuffle(shuffle) => self.shuffle(frame, shuffle).map(nothing),
            I::ArrayLoad(kind) => self.pop_element(frame, kind).map(Some),
            I::ArrayStore(kind) => {
                self.pop(frame, if kind == Reference { any_object } else { Type::of_kind(kind) })?;
                self.pop_element(frame, kind).map(|_| None)
            }
            I::ArrayLength => {
                let array = self.pop_slot(frame)?;
                self.expect(array == Type::Null || array.component().is_some(), BAD_OPERAND, array, "an array")?;
                Ok(Some(Type::Int))
            }
            I::Binary(kind, operator) => {
                self.compute(frame, &[kind, if operator.is_shift() { Int } else { kind }], kind)
            }
            I::Negate(kind) => self.compute(frame, &[kind], kind),
            I::Convert { from, to } => self.compute(frame, &[from], to),
            I::Compare { kind, .. } => self.compute(frame, &[kind, kind], Int),
            I::If { kind, .. } => self.compute(frame, &[kind], Kind::Void),
            I::IfCompare { kind, .. } => self.compute(frame, &[kind, kind], Kind::Void),
            I::MonitorEnter | I::MonitorExit => self.compute(frame, &[Reference], Kind::Void),
            I::Switch(switch) => {
                let ascends = switch.cases().is_sorted_by(|first, second| first.0 < second.0);
                self.require(ascends, "Bad lookupswitch instruction")?;
                self.compute(frame, &[Int], Kind::Void)
            }
            I::Return(kind) => self.leave(frame, kind).map(nothing),
            I::Throw => self.pop(frame, throwable()).map(|_| None),
            I::GetStatic(index) => self.field(index).map(|field| Some(field.value)),
            I::PutStatic(index) => self.pop(frame, self.field(index)?.value).map(|_| None),
            I::GetField(index) => self.get_field(frame, self.field(index)?).map(Some),
            I::PutField(index) => self.put_field(frame, self.field(index)?).map(nothing),
            I::Invoke(kind, index) => self.invoke(frame, kind, index),
            I::InvokeDynamic(index) => self.invoke_dynamic(frame, index),
            I::New(index) => {
                let made = Type::Uninitialized(self.bci);
                let is_class = Type::Named(self.class_name(index)?).component().is_none();
                self.require(is_class && !frame.stack.contains(&made), "Illegal new instruction")?;
                // An earlier object from this instruction must not be initialised along with this one.
                frame.replace(made, Type::Top);
                Ok(Some(made))
            }
            I::NewArray(kind) => self.new_array(frame, Symbol::intern(&[b'[', kind.descriptor()]), 1),
            I::NewReferenceArray(index) => {
                self.new_array(frame, array_of(self.class_name(index)?, self.types.class), 1)
            }
            I::NewMultiArray { class, dimensions } => self.new_array(frame, self.class_name(class)?, dimensions.into()),
            I::CheckCast(index) | I::InstanceOf(index) => {
                let target = Type::Named(self.class_name(index)?);
                self.pop(frame, any_object)?;
                Ok(Some(if let I::CheckCast(_) = instruction { target } else { Type::Int }))
            }
        }
    }

    fn constant(&self, index: u16, is_wide: bool) -> Outcome<Type, H> {
        let class = self.types.class;
        let loaded = match class.constant(index) {
            Constant::String(_) => Type::Named(symbol!("java/lang/String")),
            Constant::Class(_) if class.version().major >= java::V5 => Type::Named(symbol!("java/lang/Class")),
            Constant::MethodType(_) => Type::Named(symbol!("java/lang/invoke/MethodType")),
            Constant::MethodHandle { .. } => Type::Named(symbol!("java/lang/invoke/MethodHandle")),
            Constant::Dynamic(constant) => self.type_of(constant.descriptor.as_field_type()),
            other => other.loaded_kind().map_or(Type::Top, Type::of_kind),
        };
        if loaded == Type::Top || loaded.is_wide() != is_wide {
            return Err(self.bad_constant(index));
        }
        Ok(loaded)
    }

    fn local(&self, frame: &Frame, kind: Kind, local: u16) -> Outcome<Type, H> {
        let found = frame.locals[usize::from(local)];
        let is_whole = !found.is_wide() || frame.locals.get(usize::from(local) + 1) == Some(&Type::SecondHalf);
        self.expect(has_kind(found, kind) && is_whole, BAD_LOCAL, found, kind.name())?;
        Ok(found)
    }

    fn store(&mut self, frame: &mut Frame, kind: Kind, local: usize) -> Outcome<(), H> {
        let value = match frame.stack.last() {
            Some(Type::ReturnAddress(_)) if kind == Kind::Reference => self.pop_slot(frame)?,
            _ => self.pop_kind(frame, kind)?,
        };
        for (slot, part) in (local..).zip(value.slots()) {
            // Writing over either half of a long or double spoils the other.
            match std::mem::replace(&mut frame.locals[slot], part) {
                Type::SecondHalf if slot == local => frame.locals[slot - 1] = Type::Top,
                Type::Long | Type::Double => frame.locals[slot + 1] = Type::Top,
                _ => {}
            }
        }
        Ok(())
    }

    fn shuffle(&self, frame: &mut Frame, shuffle: Shuffle) -> Outcome<(), H> {
        let (popped, pushed) = shuffle.effect();
        let moved = &frame.stack[frame.stack.len().checked_sub(popped).ok_or_else(|| self.underflow())?..];
        // The stack is cut below what is popped, and below what is copied. No cut may split a long or double.
        let cuts = [0, pushed.first().copied().unwrap_or(0)];
        self.require(
            !moved.contains(&Type::Top) && cuts.iter().all(|&cut| moved[cut] != Type::SecondHalf),
            BAD_OPERAND,
        )?;
        shuffle.apply(&mut frame.stack).ok_or_else(|| self.underflow())
    }

    fn compute(&mut self, frame: &mut Frame, operands: &[Kind], result: Kind) -> Outcome<Option<Type>, H> {
        operands.iter().rev().try_for_each(|&kind| self.pop_kind(frame, kind).map(drop))?;
        Ok((result != Kind::Void).then(|| Type::of_kind(result)))
    }

    /// Pops an array and an index, and returns the type of the element.
    fn pop_element(&mut self, frame: &mut Frame, kind: Kind) -> Outcome<Type, H> {
        self.pop(frame, Type::Int)?;
        let array = self.pop_slot(frame)?;
        if array == Type::Null {
            return Ok(if kind == Kind::Reference { Type::Null } else { Type::of_kind(kind) });
        }
        let fits = |found: Kind| found == kind || (found, kind) == (Kind::Boolean, Kind::Byte);
        let component = array.component().filter(|component| fits(component.kind()));
        component
            .map(|it| self.type_of(it))
            .ok_or_else(|| self.mismatch(BAD_OPERAND, array, format_args!("an array of {}", kind.name())))
    }

    fn new_array(&mut self, frame: &mut Frame, array: Symbol, lengths: usize) -> Outcome<Option<Type>, H> {
        let dimensions = array.as_field_type().dimensions();
        self.require(
            dimensions <= MAX_DIMENSIONS,
            "Illegal anewarray instruction, array has more than 255 dimensions",
        )?;
        self.require((1..=dimensions).contains(&lengths), "Illegal dimension in multianewarray instruction")?;
        (0..lengths).try_for_each(|_| self.pop(frame, Type::Int).map(drop))?;
        Ok(Some(Type::Named(array)))
    }

    fn leave(&mut self, frame: &mut Frame, kind: Kind) -> Outcome<(), H> {
        let result = self.method.descriptor().as_method_descriptor().result();
        match (kind, result.kind().on_stack()) {
            (Kind::Void, Kind::Void) => {
                self.require(!frame.this_uninitialized, "Constructor must call super() or this() before return")
            }
            (Kind::Void, _) => Err(self.reject("Method expects a return value")),
            (_, Kind::Void) => Err(self.reject("Method does not expect a return value")),
            _ => {
                let (value, wanted) = (self.pop_kind(frame, kind)?, self.type_of(result));
                let fits = self.types.is_assignable(value, wanted)?;
                self.expect(fits, "Bad return type", value, wanted)
            }
        }
    }

    fn pop_slot(&self, frame: &mut Frame) -> Outcome<Type, H> {
        frame.stack.pop().ok_or_else(|| self.underflow())
    }

    /// Pops one value, of one or two slots.
    pub(super) fn pop_value(&self, frame: &mut Frame) -> Outcome<Type, H> {
        match self.pop_slot(frame)? {
            Type::SecondHalf => self.pop_slot(frame).map(|first| if first.is_wide() { first } else { Type::Top }),
            value => Ok(if value.is_wide() { Type::Top } else { value }),
        }
    }

    /// Pops a primitive, or a reference that may be uninitialised.
    pub(super) fn pop_kind(&self, frame: &mut Frame, kind: Kind) -> Outcome<Type, H> {
        let found = self.pop_value(frame)?;
        self.expect(has_kind(found, kind), BAD_OPERAND, found, kind.name())?;
        Ok(found)
    }

    /// Pops a value that is assignable to `wanted`, and returns its own type.
    pub(super) fn pop(&mut self, frame: &mut Frame, wanted: Type) -> Outcome<Type, H> {
        let found = self.pop_value(frame)?;
        let fits = self.types.is_assignable(found, wanted)?;
        self.expect(fits, BAD_OPERAND, found, wanted)?;
        Ok(found)
    }

    pub(super) fn own_type(&self) -> Type {
        Type::Named(self.types.own_name)
    }

    pub(super) fn class_name(&self, index: u16) -> Outcome<Symbol, H> {
        self.types.class_name(index).ok_or_else(|| self.bad_constant(index))
    }

    #[inline]
    pub(super) fn require(&self, holds: bool, reason: &str) -> Outcome<(), H> {
        if holds { Ok(()) } else { Err(self.reject(reason)) }
    }

    #[inline]
    pub(super) fn expect(&self, holds: bool, reason: &str, found: Type, wanted: impl Display) -> Outcome<(), H> {
        if holds { Ok(()) } else { Err(self.mismatch(reason, found, wanted)) }
    }

    #[cold]
    pub(super) fn mismatch(&self, reason: impl Display, found: Type, wanted: impl Display) -> Failure<H::Error> {
        self.reject(format_args!("{reason}\nType {found} is not assignable to {wanted}"))
    }

    #[cold]
    pub(super) fn bad_constant(&self, index: u16) -> Failure<H::Error> {
        self.reject(format_args!("Illegal type at constant pool entry {index} in class {}", self.types.class.name()))
    }

    fn underflow(&self) -> Failure<H::Error> {
        self.reject("Operand stack underflow")
    }

    #[cold]
    pub(super) fn reject(&self, reason: impl Display) -> Failure<H::Error> {
        CodeError::new(self.bci, reason).into()
    }
}

fn has_kind(found: Type, kind: Kind) -> bool {
    if kind == Kind::Reference { found.is_reference() } else { found == Type::of_kind(kind) }
}
