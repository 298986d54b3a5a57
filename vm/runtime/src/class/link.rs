//! Linking (JVMS 5.4): verification of the classes that do not come from the boot loader.

use super::State;
use crate::{Class, Context, Result};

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
        self.constrain_overrides(cx)?;
        self.set_state(State::Linked);
        Ok(())
    }
}
