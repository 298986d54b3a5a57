//! The `java.lang.Class` object. It never moves, and its class's static fields follow its own.

use std::sync::atomic::Ordering;

use weft_classfile::AccessFlags;
use weft_heap::Ref;

use super::cohort::Cohort;
use super::{HIDDEN_WORD_OFFSET, Origin};
use crate::{Class, Context, Global, Local, Result, Value, known_class, known_field};

/// The size of a mirror without statics. It is fixed so that classes can be laid out before `Class` itself is.
pub(super) const MIRROR_BYTES: u32 = 176;

const CLASS_OFFSET: usize = HIDDEN_WORD_OFFSET + size_of::<usize>();

impl Class {
    /// The class that a `java.lang.Class` object stands for.
    #[inline]
    pub fn from_mirror(mirror: impl crate::ToRef) -> &'static Class {
        let mirror = mirror.to_ref();
        assert!(!mirror.is_null() && mirror.shape().kind() == weft_heap::Kind::Mirror, "not a java.lang.Class");
        // SAFETY: every mirror has its class in this word.
        unsafe { mirror.load(CLASS_OFFSET) }
    }

    /// Of the address of the class, in its mirror.
    pub const FROM_MIRROR_OFFSET: usize = CLASS_OFFSET;

    /// The mirror, for an interface that takes a root. It must not be released, and does not keep the class loaded.
    pub fn mirror_root(&'static self) -> Global {
        // SAFETY: the word lies in the arena, and its object never moves.
        unsafe { Global::from_slot(self.mirror.as_ptr().cast()) }
    }

    /// The mirror, for an interface that takes a handle.
    pub fn mirror_handle(&'static self) -> Local {
        self.mirror_root().as_local()
    }

    /// As `Class.getModifiers`.
    pub fn modifiers(&self) -> AccessFlags {
        let visibility = AccessFlags::PUBLIC | AccessFlags::PRIVATE | AccessFlags::PROTECTED;
        match self.origin {
            Origin::Primitive(_) => self.flags,
            Origin::ArrayOf(component) => {
                component.modifiers() & visibility | AccessFlags::ABSTRACT | AccessFlags::FINAL
            }
            Origin::File(rom) => {
                let names_this = |index| rom.class_name(index) == Some(rom.name());
                let own = rom.inner_classes().iter().find(|inner| names_this(inner.inner_class_index));
                own.map_or(self.flags, |inner| inner.flags) - AccessFlags::SUPER
            }
        }
    }

    pub fn protection_domain(&self) -> Ref {
        known_field!(Ref, "java/lang/Class", "protectionDomain").get(self.mirror())
    }

    pub(super) fn create_mirror(&'static self, cx: &mut Context, domain: Local, class_data: Local) -> Result<()> {
        let shape = &known_class!("java/lang/Class").get().shape;
        let Some(mirror) = cx.mutator.new_mirror(shape, self.statics.as_ref()) else {
            return Err(cx.throw_out_of_memory("Java heap space"));
        };
        // SAFETY: the layout of `java.lang.Class` keeps this word free.
        unsafe { mirror.store(CLASS_OFFSET, self) };
        self.cohort.handles.add(mirror);
        if self.cohort != Cohort::permanent() {
            self.shape.set_anchor(mirror);
        }
        self.mirror.store(mirror.to_bits(), Ordering::Relaxed);

        let component = self.component().map_or(Ref::NULL, Class::mirror);
        known_field!(Ref, "java/lang/Class", "classLoader").set(cx, mirror, self.loader.object());
        known_field!(Ref, "java/lang/Class", "componentType").set(cx, mirror, component);
        known_field!(Ref, "java/lang/Class", "protectionDomain").set(cx, mirror, domain);
        known_field!(Ref, "java/lang/Class", "classData").set(cx, mirror, class_data);
        known_field!(u16, "java/lang/Class", "modifiers").set(mirror, self.modifiers().bits());
        known_field!(bool, "java/lang/Class", "primitive").set(mirror, self.is_primitive());
        self.module.adopt(cx, self);
        Ok(())
    }
}

impl From<&'static Class> for Value {
    fn from(class: &'static Class) -> Self {
        Self::Object(class.mirror_handle())
    }
}
