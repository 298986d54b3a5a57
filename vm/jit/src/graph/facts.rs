//! What is known about a value.

use weft_classfile::Kind;

use crate::world::ClassId;

/// The first three are about a reference, and the range is about an `Int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// Unless the value is null, it is an instance of this.
    pub class: Option<ClassId>,
    /// And of no subclass.
    pub is_exact: bool,
    pub is_non_null: bool,
    pub min: i32,
    pub max: i32,
}

impl Facts {
    pub const NONE: Self = Self { class: None, is_exact: false, is_non_null: false, min: i32::MIN, max: i32::MAX };
    pub const NON_NULL: Self = Self { is_non_null: true, ..Self::NONE };
    pub const BOOLEAN: Self = Self::range(0, 1);
    pub const NON_NEGATIVE: Self = Self::range(0, i32::MAX);

    pub const fn range(min: i32, max: i32) -> Self {
        Self { min, max, ..Self::NONE }
    }

    /// The range of a sum or the like, which says nothing if it may have wrapped.
    pub fn wrapping_range(min: i64, max: i64) -> Self {
        match (min.try_into(), max.try_into()) {
            (Ok(min), Ok(max)) => Self::range(min, max),
            _ => Self::NONE,
        }
    }

    pub fn of_kind(kind: Kind) -> Self {
        match kind {
            Kind::Boolean => Self::BOOLEAN,
            Kind::Byte => Self::range(i8::MIN.into(), i8::MAX.into()),
            Kind::Char => Self::range(0, u16::MAX.into()),
            Kind::Short => Self::range(i16::MIN.into(), i16::MAX.into()),
            _ => Self::NONE,
        }
    }

    pub fn exactly(class: ClassId) -> Self {
        Self { class: Some(class), is_exact: true, ..Self::NON_NULL }
    }

    pub fn instance_or_null(class: ClassId) -> Self {
        Self { class: Some(class), is_exact: class.has_no_subtypes(), ..Self::NONE }
    }

    /// Of a variable of this type. The verifier does not check interfaces.
    pub fn declared(class: ClassId) -> Self {
        if class.get().element().is_interface() { Self::NONE } else { Self::instance_or_null(class) }
    }

    pub fn exact_class(self) -> Option<ClassId> {
        self.class.filter(|_| self.is_exact)
    }

    pub fn is_within(self, other: Self) -> bool {
        other.min <= self.min && self.max <= other.max
    }

    /// As a condition.
    pub fn truth(self) -> Option<bool> {
        if self.min > 0 || self.max < 0 { Some(true) } else { (self.min == self.max).then_some(false) }
    }

    /// Whether the value, unless it is null, is an instance of `class`.
    pub fn is_instance(self, class: ClassId) -> Option<bool> {
        let known = self.class?;
        if known.is_subtype_of(class) { Some(true) } else { self.is_exact.then_some(false) }
    }

    /// Both hold. Of two unrelated classes, the newer is kept.
    pub fn and(self, newer: Self) -> Self {
        let keeps_class = match (self.class, newer.class) {
            (Some(old), Some(new)) => self.is_exact || (!newer.is_exact && old.is_subtype_of(new)),
            (_, new) => new.is_none(),
        };
        let typed = if keeps_class { self } else { newer };
        let (min, max) = (self.min.max(newer.min), self.max.min(newer.max));
        // An empty range belongs to code that cannot run, where any range will do.
        let (min, max) = if min <= max { (min, max) } else { (newer.min, newer.max) };
        Self { is_non_null: self.is_non_null || newer.is_non_null, min, max, ..typed }
    }

    /// One of them holds.
    pub fn or(self, other: Self) -> Self {
        let class = match (self.class, other.class) {
            (Some(a), Some(b)) if a.is_subtype_of(b) => Some(b),
            (Some(a), Some(b)) if b.is_subtype_of(a) => Some(a),
            _ => None,
        };
        Self {
            class,
            is_exact: self.is_exact && other.is_exact && self.class == other.class,
            is_non_null: self.is_non_null && other.is_non_null,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }
}
