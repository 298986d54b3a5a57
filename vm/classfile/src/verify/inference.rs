//! Verification by type inference (JVMS 4.10.2), for class files from before `StackMapTable`.
//!
//! A subroutine is checked once for each caller. That is type-safe, and accepts some code that breaks the
//! specification's rules on how subroutines nest.

use super::transfer::Transfer;
use super::types::{Frame, Type};
use super::{Failure, Hierarchy, Outcome};
use crate::analysis::dataflow::{self, Semantics};
use crate::{Bci, ExceptionHandler, Instruction, Liveness, ReferenceMaps};

pub(super) fn infer<H: Hierarchy>(method: &mut Transfer<'_, '_, H>) -> Outcome<(), H> {
    let (flow, entry) = (method.flow, method.entry_frame()?);
    dataflow::solve(flow, &Liveness::new(flow)?, method, entry)?;
    if flow.has_subroutines() {
        // The collector needs one stack depth at each instruction, whoever called the subroutine.
        ReferenceMaps::compute(method.types.class, method.method)?;
    }
    Ok(())
}

impl<H: Hierarchy> Semantics for Transfer<'_, '_, H> {
    type Value = Type;
    type Error = Failure<H::Error>;

    fn execute(&mut self, frame: &mut Frame, bci: Bci, instruction: Instruction<'_>) -> Outcome<(), H> {
        self.apply(frame, bci, instruction)
    }

    fn caught(&mut self, handler: ExceptionHandler) -> Outcome<Type, H> {
        self.catch_type(handler)
    }

    fn join(&mut self, first: Type, second: Type) -> Outcome<Type, H> {
        Ok(match (first, second) {
            (Type::Null, named @ Type::Named(_)) | (named @ Type::Named(_), Type::Null) => named,
            (Type::Named(first), Type::Named(second)) => Type::Named(self.types.common_supertype(first, second)?),
            _ => Type::Top,
        })
    }
}
