//! The instructions that use fields and methods.

use smallvec::SmallVec;

use super::subtyping::object;
use super::transfer::{BAD_OPERAND, Transfer};
use super::types::{Frame, Type};
use super::{Hierarchy, Outcome};
use crate::parse::java;
use crate::{Constant, Instruction, InvokeKind, Kind, MemberRef, Symbol, symbol};

/// The offset of the `count` operand in `invokeinterface`.
const COUNT_OFFSET: usize = 3;

/// The field that an instruction names.
pub(super) struct Field {
    member: MemberRef,
    holder: Symbol,
    pub(super) value: Type,
}

impl<H: Hierarchy> Transfer<'_, '_, H> {
    pub(super) fn field(&self, index: u16) -> Outcome<Field, H> {
        let Constant::FieldRef(member) = self.types.class.constant(index) else { return Err(self.bad_constant(index)) };
        let holder = self.class_name(member.class_index)?;
        if Type::Named(holder).component().is_some() {
            return Err(self.bad_constant(index));
        }
        Ok(Field { member, holder, value: self.type_of(member.descriptor.as_field_type()) })
    }

    pub(super) fn get_field(&mut self, frame: &mut Frame, field: Field) -> Outcome<Type, H> {
        self.pop_owner(frame, &field).map(|()| field.value)
    }

    pub(super) fn put_field(&mut self, frame: &mut Frame, field: Field) -> Outcome<(), H> {
        self.pop(frame, field.value)?;
        // A constructor may set its class's own fields before it calls `super()`.
        let MemberRef { name, descriptor, .. } = field.member;
        let is_own = || field.holder == self.types.own_name && self.types.class.find_field(name, descriptor).is_some();
        match frame.stack.pop_if(|owner| *owner == Type::UninitializedThis && is_own()) {
            Some(_) => Ok(()),
            None => self.pop_owner(frame, &field),
        }
    }

    fn pop_owner(&mut self, frame: &mut Frame, field: &Field) -> Outcome<(), H> {
        let owner = self.pop(frame, Type::Named(field.holder))?;
        if owner != self.own_type() && self.types.is_protected(field.holder, field.member)? {
            self.check_protected_receiver(owner)?;
        }
        Ok(())
    }

    pub(super) fn invoke_dynamic(&mut self, frame: &mut Frame, index: u16) -> Outcome<Option<Type>, H> {
        let Constant::InvokeDynamic(site) = self.types.class.constant(index) else {
            return Err(self.bad_constant(index));
        };
        self.require(!site.name.bytes().starts_with(b"<"), "Illegal call to internal method")?;
        self.pop_arguments(frame, site.descriptor)
    }

    pub(super) fn invoke(&mut self, frame: &mut Frame, kind: InvokeKind, index: u16) -> Outcome<Option<Type>, H> {
        let class = self.types.class;
        let takes = |method: MemberRef| match kind {
            InvokeKind::Virtual => !method.is_interface,
            InvokeKind::Interface => method.is_interface,
            InvokeKind::Special | InvokeKind::Static => !method.is_interface || class.version().major >= java::V8,
        };
        let method = match class.constant(index) {
            Constant::MethodRef(method) if takes(method) => method,
            _ => return Err(self.bad_constant(index)),
        };
        let holder = self.class_name(method.class_index)?;
        let constructs = kind == InvokeKind::Special && method.name == symbol!("<init>");
        self.require(constructs || !method.name.bytes().starts_with(b"<"), "Illegal call to internal method")?;

        let result = self.pop_arguments(frame, method.descriptor)?;
        match kind {
            InvokeKind::Static => {}
            InvokeKind::Special if constructs => self.construct(frame, holder, method)?,
            InvokeKind::Special => {
                self.check_special_holder(holder, method)?;
                self.pop(frame, self.own_type())?;
            }
            InvokeKind::Interface => {
                let count = self.flow.code().bytecode()[self.bci as usize + COUNT_OFFSET];
                let fits = usize::from(count) == 1 + method.descriptor.as_method_descriptor().parameter_slots();
                self.require(fits, "Inconsistent args count operand in invokeinterface")?;
                self.pop(frame, Type::Named(holder))?;
            }
            InvokeKind::Virtual => {
                let receiver = self.pop(frame, Type::Named(holder))?;
                // An array's `clone` is public, though it is found in `Object`.
                let clones_array = holder == object() && receiver.component().is_some() && method.name == "clone";
                if receiver != self.own_type() && !clones_array && self.types.is_protected(holder, method)? {
                    self.check_protected_receiver(receiver)?;
                }
            }
        }
        Ok(result)
    }

    /// Returns the type of the result.
    fn pop_arguments(&mut self, frame: &mut Frame, descriptor: Symbol) -> Outcome<Option<Type>, H> {
        let descriptor = descriptor.as_method_descriptor();
        let parameters: SmallVec<[Type; 8]> = descriptor.parameters().map(|it| self.type_of(it)).collect();
        parameters.iter().rev().try_for_each(|&parameter| self.pop(frame, parameter).map(drop))?;
        let result = descriptor.result();
        Ok((result.kind() != Kind::Void).then(|| self.type_of(result)))
    }

    fn construct(&mut self, frame: &mut Frame, holder: Symbol, constructor: MemberRef) -> Outcome<(), H> {
        let receiver = self.pop_value(frame)?;
        let made = match receiver {
            Type::UninitializedThis => {
                let is_next = holder == self.types.own_name || Some(holder) == self.types.class.super_name();
                self.require(is_next, "Bad <init> method call")?;
                frame.this_uninitialized = false;
                self.own_type()
            }
            Type::Uninitialized(bci) => {
                let Some(Instruction::New(index)) = self.flow.instruction_at(bci) else {
                    return Err(self.reject("Expecting new instruction"));
                };
                self.require(self.class_name(index)? == holder, "Call to wrong <init> method")?;
                let is_protected = self.types.is_protected(holder, constructor)?;
                self.require(!is_protected, "Bad access to protected <init> method")?;
                Type::Named(holder)
            }
            _ => return Err(self.mismatch(BAD_OPERAND, receiver, "an uninitialized object")),
        };
        frame.replace(receiver, made);
        Ok(())
    }

    fn check_special_holder(&mut self, holder: Symbol, method: MemberRef) -> Outcome<(), H> {
        let class = self.types.class;
        if holder == self.types.own_name || Some(holder) == class.super_name() || class.interfaces().contains(&holder) {
            return Ok(());
        }
        let is_supertype = self.types.is_assignable(self.own_type(), Type::Named(holder))?;
        self.require(
            is_supertype,
            "Bad invokespecial instruction: current class isn't assignable to reference class.",
        )?;
        self.require(
            !method.is_interface,
            "Bad invokespecial instruction: interface method reference is in an indirect superinterface.",
        )
    }

    fn check_protected_receiver(&mut self, receiver: Type) -> Outcome<(), H> {
        // Any class passes for an interface, which must not open `Object`'s protected methods to it.
        let is_loophole = self.types.class.is_interface() && receiver == Type::Named(object());
        let fits = !is_loophole && self.types.is_assignable(receiver, self.own_type())?;
        self.expect(fits, "Bad access to protected data", receiver, self.own_type())
    }
}
