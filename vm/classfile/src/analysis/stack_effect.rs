//! What an instruction does to the operand stack.

use crate::{Constant, Instruction, InvokeKind, Kind, RomClass, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackEffect {
    pub popped_slots: usize,
    /// `Void` if nothing is pushed. The address that `jsr` pushes counts as an `Int`.
    pub pushed: Kind,
}

impl Constant {
    /// The kind of value that `ldc` makes of it, if it is loadable.
    pub fn loaded_kind(self) -> Option<Kind> {
        Some(match self {
            Constant::Integer(_) => Kind::Int,
            Constant::Float(_) => Kind::Float,
            Constant::Long(_) => Kind::Long,
            Constant::Double(_) => Kind::Double,
            Constant::Class(_) | Constant::String(_) | Constant::MethodType(_) | Constant::MethodHandle { .. } => {
                Kind::Reference
            }
            Constant::Dynamic(constant) => constant.descriptor.as_field_type().kind(),
            _ => return None,
        })
    }
}

impl Instruction<'_> {
    /// `None` for a [`Shuffle`](crate::Shuffle), and if the instruction names a constant of the wrong sort.
    pub fn stack_effect(&self, class: &RomClass) -> Option<StackEffect> {
        use Instruction as I;
        use Kind::{Double, Float, Int, Long, Reference, Void};
        let field = |index| Some(class.member_ref(index)?.descriptor.as_field_type().kind());
        let call = |descriptor: Symbol, has_receiver: bool| {
            let descriptor = descriptor.as_method_descriptor();
            (descriptor.parameter_slots() + usize::from(has_receiver), descriptor.result().kind())
        };
        let (popped_slots, pushed) = match *self {
            I::Shuffle(_) => return None,
            I::Nop | I::Increment { .. } | I::Goto(_) | I::Ret(_) => (0, Void),
            I::ConstNull | I::New(_) => (0, Reference),
            I::ConstInt(_) | I::Jsr(_) => (0, Int),
            I::ConstLong(_) => (0, Long),
            I::ConstFloat(_) => (0, Float),
            I::ConstDouble(_) => (0, Double),
            I::Ldc(index) | I::Ldc2(index) => (0, class.constant(index).loaded_kind()?),
            I::Load(kind, _) => (0, kind),
            I::Store(kind, _) | I::Return(kind) => (kind.slots(), Void),
            I::ArrayLoad(kind) => (2, kind),
            I::ArrayStore(kind) => (2 + kind.slots(), Void),
            I::Binary(kind, operator) => (kind.slots() + if operator.is_shift() { 1 } else { kind.slots() }, kind),
            I::Negate(kind) => (kind.slots(), kind),
            I::Convert { from, to } => (from.slots(), to),
            I::Compare { kind, .. } => (2 * kind.slots(), Int),
            I::If { .. } | I::Switch(_) | I::Throw | I::MonitorEnter | I::MonitorExit => (1, Void),
            I::IfCompare { .. } => (2, Void),
            I::GetStatic(index) => (0, field(index)?),
            I::PutStatic(index) => (field(index)?.slots(), Void),
            I::GetField(index) => (1, field(index)?),
            I::PutField(index) => (1 + field(index)?.slots(), Void),
            I::Invoke(kind, index) => call(class.member_ref(index)?.descriptor, kind != InvokeKind::Static),
            I::InvokeDynamic(index) => call(class.dynamic_ref(index)?.descriptor, false),
            I::NewArray(_) | I::NewReferenceArray(_) | I::CheckCast(_) => (1, Reference),
            I::NewMultiArray { dimensions, .. } => (dimensions.into(), Reference),
            I::ArrayLength | I::InstanceOf(_) => (1, Int),
        };
        Some(StackEffect { popped_slots, pushed: pushed.on_stack() })
    }
}
