//! Java values as they lie in frames, and as Rust passes them.

use weft_classfile::Kind;
use weft_heap::Ref;

use crate::{Context, Global, Local};

/// One local variable, operand or argument. A `long` or `double` lies in the first of its two slots, and only the
/// low half of a smaller value's slot has a meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Slot(pub u64);

impl Slot {
    pub const VOID: Self = Self(0);

    #[inline(always)]
    pub fn get<T: Primitive>(self) -> T {
        T::from_slot(self)
    }

    #[inline(always)]
    pub fn of<T: Primitive>(value: T) -> Self {
        value.to_slot()
    }

    #[inline(always)]
    pub fn reference(self) -> Ref {
        Ref::from_bits(self.0)
    }
}

impl From<Ref> for Slot {
    #[inline(always)]
    fn from(object: Ref) -> Self {
        Self(object.to_bits())
    }
}

/// The Rust type of a Java primitive. `u16` is `char`.
pub trait Primitive: Copy + 'static {
    const KIND: Kind;
    fn from_slot(slot: Slot) -> Self;
    fn to_slot(self) -> Slot;
}

macro_rules! primitives {
    ($($type:ty: $kind:ident, $from:expr, $to:expr;)*) => {$(
        impl Primitive for $type {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn from_slot(slot: Slot) -> Self {
                const FROM: fn(u64) -> $type = $from;
                FROM(slot.0)
            }

            #[inline(always)]
            fn to_slot(self) -> Slot {
                const TO: fn($type) -> u64 = $to;
                Slot(TO(self))
            }
        }
    )*};
}

primitives! {
    bool: Boolean, |bits| bits as u8 != 0, u64::from;
    i8: Byte, |bits| bits as i8, |value| value as u64;
    u16: Char, |bits| bits as u16, u64::from;
    i16: Short, |bits| bits as i16, |value| value as u64;
    i32: Int, |bits| bits as i32, |value| value as u32 as u64;
    i64: Long, |bits| bits as i64, |value| value as u64;
    f32: Float, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64: Double, f64::from_bits, f64::to_bits;
}

/// An argument of a call from Rust. Unlike a slot, it is safe to hold across a collection.
#[derive(Clone, Copy)]
pub enum Value {
    Narrow(Slot),
    Wide(Slot),
    Object(Local),
}

impl Value {
    pub fn new(cx: &mut Context, kind: Kind, slot: Slot) -> Self {
        match kind {
            Kind::Reference => Self::Object(cx.local(slot.reference())),
            Kind::Long | Kind::Double => Self::Wide(slot),
            _ => Self::Narrow(slot),
        }
    }

    #[inline]
    pub fn slot(self) -> Slot {
        match self {
            Self::Narrow(slot) | Self::Wide(slot) => slot,
            Self::Object(handle) => handle.get().into(),
        }
    }
}

impl<T: Primitive> From<T> for Value {
    #[inline]
    fn from(value: T) -> Self {
        if T::KIND.slots() == 2 { Self::Wide(value.to_slot()) } else { Self::Narrow(value.to_slot()) }
    }
}

impl From<Local> for Value {
    fn from(handle: Local) -> Self {
        Self::Object(handle)
    }
}

impl From<Global> for Value {
    fn from(handle: Global) -> Self {
        Self::Object(handle.as_local())
    }
}

/// The arguments of [`Context::call`]: primitives, handles and classes.
#[macro_export]
macro_rules! arguments {
    ($($argument:expr),* $(,)?) => { &[$($crate::Value::from($argument)),*] };
}
