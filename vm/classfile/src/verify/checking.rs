//! Verification by type checking (JVMS 4.10.1): one pass, against the frames that the method declares.

use super::stack_map::StackMap;
use super::transfer::Transfer;
use super::types::{Frame, Type};
use super::{Failure, Hierarchy, Outcome};
use crate::{Bci, Instruction, InvokeKind};

pub(super) fn check<H: Hierarchy>(method: &mut Transfer<'_, '_, H>) -> Outcome<(), H> {
    let flow = method.flow;
    let is_boundary = |bci: Bci| bci as usize == flow.code().bytecode().len() || flow.instruction_at(bci).is_some();
    let mut variables = flow.code().local_variables(method.types.class);
    if let Some(variable) = variables.find(|variable| !is_boundary(variable.start) || !is_boundary(variable.end)) {
        return Err(Failure::VariableRange(variable.name));
    }
    let mut frame = method.entry_frame()?;
    let map = StackMap::read(method)?;
    let mut falls_in = true;
    for block in flow.block_ids() {
        let handlers = flow.handlers(block).map(|entry| Ok((entry.handler, method.catch_type(entry)?)));
        let handlers = handlers.collect::<Outcome<Vec<_>, H>>()?;
        let mut locals_changed = true;
        for &(bci, instruction) in flow.instructions(block) {
            method.bci = bci;
            if let Some(declared) = map.at(bci) {
                if falls_in {
                    method.check_jump(&map, bci, &frame, &frame.stack)?;
                }
                let max_locals = frame.locals.len();
                frame.clone_from(declared);
                frame.locals.resize(max_locals, Type::Top);
                locals_changed = true;
            } else {
                method.require(falls_in, "Expecting a stack map frame")?;
            }
            if locals_changed {
                method.check_handlers(&map, &handlers, &frame)?;
            }

            method.require(!matches!(instruction, Instruction::Jsr(_) | Instruction::Ret(_)), "Bad instruction")?;
            let was_uninitialized = frame.this_uninitialized;
            method.apply(&mut frame, bci, instruction)?;
            locals_changed = matches!(instruction, Instruction::Store(..) | Instruction::New(_));
            if let Instruction::Invoke(InvokeKind::Special, _) = instruction {
                // A constructor that throws may have initialised its object or not.
                let is_uninitialized = std::mem::replace(&mut frame.this_uninitialized, was_uninitialized);
                method.check_handlers(&map, &handlers, &frame)?;
                frame.this_uninitialized = is_uninitialized;
            }
            instruction.targets().try_for_each(|target| method.check_jump(&map, target, &frame, &frame.stack))?;
            falls_in = instruction.falls_through();
        }
    }
    method.require(!falls_in, "Control flow falls through code end")
}

impl<H: Hierarchy> Transfer<'_, '_, H> {
    fn check_handlers(&mut self, map: &StackMap, handlers: &[(Bci, Type)], frame: &Frame) -> Outcome<(), H> {
        handlers.iter().try_for_each(|&(handler, caught)| self.check_jump(map, handler, frame, &[caught]))
    }

    /// Checks that the frame, with this stack, is assignable to the one that is declared at `target`.
    fn check_jump(&mut self, map: &StackMap, target: Bci, frame: &Frame, stack: &[Type]) -> Outcome<(), H> {
        let Some(declared) = map.at(target) else {
            return Err(self.reject(format_args!("Expecting a stackmap frame at branch target {target}")));
        };
        let inconsistent = format_args!("Inconsistent stackmap frames at branch target {target}");
        if stack.len() != declared.stack.len() {
            return Err(self.reject(format_args!("{inconsistent}\nThe stack sizes differ")));
        }
        if frame.this_uninitialized && !declared.this_uninitialized {
            return Err(self.reject(format_args!("{inconsistent}\nThe constructor has yet to call super() or this()")));
        }
        for (&found, &wanted) in frame.locals.iter().zip(&declared.locals).chain(stack.iter().zip(&declared.stack)) {
            if !self.types.is_assignable(found, wanted)? {
                return Err(self.mismatch(inconsistent, found, wanted));
            }
        }
        Ok(())
    }
}
