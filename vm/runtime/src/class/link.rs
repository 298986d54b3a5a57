//! Linking (JVMS 5.4): verification of the classes that do not come from the JDK.

use weft_classfile::{Hierarchy, RomClass, Symbol, VerifyError, verify};

use super::State;
use crate::{Class, Context, Exception, Result, Thrown};

impl Class {
    /// Links the class and its supertypes, if need be. It may load classes.
    pub fn link(&'static self, cx: &mut Context) -> Result<()> {
        if self.state() >= State::Linked {
            return Ok(());
        }
        if !cx.host_stack_has_room() {
            return Err(cx.throw_stack_overflow());
        }
        for supertype in self.superclass.iter().chain(self.interfaces) {
            supertype.link(cx)?;
        }
        if !self.is_from_jdk() {
            self.verify(cx)?;
        }
        self.constrain_overrides(cx)?;
        self.set_state(State::Linked);
        Ok(())
    }

    /// The unnamed modules of the JDK's loaders hold what `-Xbootclasspath/a` adds.
    pub fn is_from_jdk(&self) -> bool {
        self.loader.is_trusted() && self.module.name.is_some()
    }

    fn verify(&'static self, cx: &mut Context) -> Result<()> {
        let Some(rom) = self.rom() else { return Ok(()) };
        verify(rom, &mut LoadedClasses { cx, current: self }).map_err(|error| match error {
            VerifyError::Rejected(message) => cx.throw(Exception::Verify, message),
            VerifyError::ClassFormat(message) => cx.throw(Exception::ClassFormat, message),
            VerifyError::Load(thrown) => thrown,
        })
    }
}

struct LoadedClasses<'a> {
    cx: &'a mut Context,
    current: &'static Class,
}

impl Hierarchy for LoadedClasses<'_> {
    type Class = &'static Class;
    type Error = Thrown;

    fn current(&self) -> &'static Class {
        self.current
    }

    fn is_hidden(&self) -> bool {
        self.current.is_hidden
    }

    fn load(&mut self, name: Symbol) -> Result<&'static Class> {
        self.current.loader.load(self.cx, name)
    }

    fn rom(&self, class: &'static Class) -> &RomClass {
        class.rom().expect("the verifier asks only for classes and interfaces")
    }

    fn superclass(&self, class: &'static Class) -> Option<&'static Class> {
        class.superclass
    }

    fn shares_loader(&self, class: &'static Class) -> bool {
        class.loader == self.current.loader
    }
}
