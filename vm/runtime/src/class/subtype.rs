//! Casts.

use crate::Class;

/// How many of its superclasses a class lists for a test of one load.
pub const DISPLAY_DEPTH: usize = 8;

/// How to test that a class is a subtype of a given one, once it is known not to be that very class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubtypeTest {
    /// Its display has the given class at this depth.
    Display(u8),
    /// Its interface table, probed from this number, has the given interface.
    Interface(u32),
    /// The given class lies too deep for the display.
    Lineage,
    /// It is an array of a subtype of the given class's component.
    Component,
    /// The given class is a primitive type or an array of one, and has no other subtype.
    Never,
}

impl Class {
    #[inline]
    pub fn is_subtype_of(&'static self, target: &'static Class) -> bool {
        self == target
            || match target.subtype_test {
                SubtypeTest::Display(depth) => self.display[usize::from(depth) % DISPLAY_DEPTH].get() == Some(target),
                SubtypeTest::Interface(_) => self.interface_table.find(target).is_some(),
                SubtypeTest::Lineage | SubtypeTest::Component => self.is_distant_subtype_of(target),
                SubtypeTest::Never => false,
            }
    }

    fn is_distant_subtype_of(&'static self, target: &'static Class) -> bool {
        match target.component() {
            Some(wanted) => self.component().is_some_and(|component| component.is_subtype_of(wanted)),
            None => self.lineage().any(|class| class == target),
        }
    }

    /// The message of a `ClassCastException`.
    pub fn describe_failed_cast(&'static self, target: &'static Class) -> String {
        format!("class {self} cannot be cast to class {target} ({})", self.whereabouts_with(target))
    }
}
