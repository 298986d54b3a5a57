//! What can be learnt from a method's code without loading any class.

mod control_flow;
pub(crate) mod dataflow;
mod liveness;
mod null_pointer;
mod reference_maps;
mod stack_effect;

pub use control_flow::{Block, BlockId, ControlFlow};
pub use liveness::{Liveness, LocalSet};
pub use null_pointer::describe_null_pointer;
pub use reference_maps::{ReferenceMap, ReferenceMaps, primitive_slots};
pub use stack_effect::StackEffect;

use crate::Bci;

/// Why code makes no sense. Code that the verifier accepts never causes one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason} at bytecode index {bci}")]
pub struct CodeError {
    pub bci: Bci,
    pub reason: String,
}

impl CodeError {
    #[cold]
    pub(crate) fn new(bci: Bci, reason: impl ToString) -> CodeError {
        CodeError { bci, reason: reason.to_string() }
    }
}

/// How many slots an analysis may still keep. Blocks times slots has no useful bound in the class file format,
/// but the largest methods that compilers write stay well under this one.
struct Budget {
    remaining: usize,
    slots_a_frame: usize,
}

impl Budget {
    const SLOTS: usize = 1 << 25;
    const FRAME_OVERHEAD: usize = 64;
    /// A block keeps a whole frame, but an instruction only a bit for each slot.
    const INSTRUCTIONS_A_FRAME: usize = 16;

    fn new(code: &crate::Code) -> Budget {
        let slots = usize::from(code.max_locals()) + usize::from(code.max_stack());
        Budget { remaining: Budget::SLOTS, slots_a_frame: slots + Budget::FRAME_OVERHEAD }
    }

    fn spend_on(&mut self, block: &Block) -> Result<(), CodeError> {
        let cost = self.slots_a_frame * (1 + block.instructions.len() / Budget::INSTRUCTIONS_A_FRAME);
        let too_complex = || CodeError::new(block.start, "Method has too many blocks, locals or subroutine calls");
        self.remaining = self.remaining.checked_sub(cost).ok_or_else(too_complex)?;
        Ok(())
    }
}
