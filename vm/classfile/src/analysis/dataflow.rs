//! Forward dataflow over frames, for the reference maps, type inference and the origins of null.
//!
//! Subroutines need no rules of their own: two frames are joined only if they hold the same return addresses in
//! the same slots. So a subroutine is analysed once for each caller, and `ret` has a single target.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{BlockId, Budget, CodeError, ControlFlow, Liveness};
use crate::{Bci, ExceptionHandler, Instruction, InvokeKind, Kind, RomClass};

/// What an analysis knows of a slot.
pub(crate) trait Value: Copy + PartialEq {
    /// Nothing is known, and nothing may be done with it.
    const UNUSABLE: Self;

    fn return_address(self) -> Option<Bci>;
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Frame<V> {
    pub(crate) locals: Vec<V>,
    pub(crate) stack: Vec<V>,
    /// In a constructor: the call to `super()` or `this()` may be yet to come.
    pub(crate) this_uninitialized: bool,
}

/// The slots, counted over the locals and then the stack, that hold return addresses, each with its address.
pub(crate) type Callers = Vec<(usize, Bci)>;

/// Blocks with their first frames. A block of a subroutine comes once for each caller.
pub(crate) type BlockFrames<V> = Vec<(BlockId, Frame<V>)>;

impl<V: Value> Frame<V> {
    pub(crate) fn slots(&self) -> impl Iterator<Item = V> {
        self.locals.iter().chain(&self.stack).copied()
    }

    pub(crate) fn callers(&self) -> Callers {
        self.slots().enumerate().filter_map(|(slot, value)| Some((slot, value.return_address()?))).collect()
    }

    /// Applies an instruction with no regard to types. Stores and shuffles move values, and `pushed` makes the rest.
    pub(super) fn step(
        &mut self,
        class: &RomClass,
        bci: Bci,
        instruction: Instruction<'_>,
        pushed: impl FnOnce(Kind) -> V,
    ) -> Result<(), CodeError> {
        let underflow = || CodeError::new(bci, "Operand stack underflow");
        if let Instruction::Shuffle(shuffle) = instruction {
            return shuffle.apply(&mut self.stack).ok_or_else(underflow);
        }
        let effect =
            instruction.stack_effect(class).ok_or_else(|| CodeError::new(bci, "Illegal type in constant pool"))?;
        let base = self.stack.len().checked_sub(effect.popped_slots).ok_or_else(underflow)?;
        if let Instruction::Store(_, local) = instruction {
            self.locals[local.into()..][..effect.popped_slots].copy_from_slice(&self.stack[base..]);
        }
        self.stack.truncate(base);
        self.stack.resize(base + effect.pushed.slots(), pushed(effect.pushed));
        Ok(())
    }

    pub(crate) fn replace(&mut self, old: V, new: V) {
        self.locals.iter_mut().chain(&mut self.stack).filter(|value| **value == old).for_each(|value| *value = new);
    }
}

pub(crate) trait Semantics {
    type Value: Value;
    type Error: From<CodeError>;

    /// Applies an instruction to the frame. The solver follows its jumps.
    fn execute(
        &mut self,
        frame: &mut Frame<Self::Value>,
        bci: Bci,
        instruction: Instruction<'_>,
    ) -> Result<(), Self::Error>;

    /// What a handler finds on the stack.
    fn caught(&mut self, handler: ExceptionHandler) -> Result<Self::Value, Self::Error>;

    /// What is known of a slot that may hold either of two different values.
    fn join(&mut self, first: Self::Value, second: Self::Value) -> Result<Self::Value, Self::Error>;
}

/// The frames with which each reachable block can start. Locals that are dead after a jump are unusable.
pub(crate) fn solve<S: Semantics>(
    flow: &ControlFlow<'_>,
    liveness: &Liveness,
    semantics: &mut S,
    entry: Frame<S::Value>,
) -> Result<BlockFrames<S::Value>, S::Error> {
    let mut solver = Solver {
        flow,
        liveness,
        semantics,
        states: Vec::new(),
        state_indices: FxHashMap::default(),
        pending: BTreeSet::new(),
        budget: Budget::new(flow.code()),
    };
    solver.merge(BlockId::ENTRY, entry)?;
    while let Some((block, state)) = solver.pending.pop_first() {
        solver.run(block, solver.states[state].1.clone())?;
    }
    Ok(solver.states)
}

struct Solver<'a, S: Semantics> {
    flow: &'a ControlFlow<'a>,
    liveness: &'a Liveness,
    semantics: &'a mut S,
    states: BlockFrames<S::Value>,
    state_indices: FxHashMap<(BlockId, Callers), usize>,
    pending: BTreeSet<(BlockId, usize)>,
    budget: Budget,
}

impl<S: Semantics> Solver<'_, S> {
    fn run(&mut self, block: BlockId, mut frame: Frame<S::Value>) -> Result<(), S::Error> {
        let flow = self.flow;
        let handlers: Vec<_> = flow.handlers(block).collect();
        let mut locals_changed = true;
        for &(bci, instruction) in flow.instructions(block) {
            if locals_changed {
                self.throw(&handlers, &frame)?;
            }
            self.semantics.execute(&mut frame, bci, instruction)?;
            locals_changed = matches!(instruction, Instruction::Store(..) | Instruction::New(_));
            if let Instruction::Invoke(InvokeKind::Special, _) = instruction {
                // A constructor that throws may have initialised its object or not.
                self.throw(&handlers, &frame)?;
            }
        }

        let (bci, last) = flow.last_instruction(block);
        let falls_off = || CodeError::new(bci, "Control flow falls through code end");
        if let Instruction::Ret(local) = last {
            let address = frame.locals[usize::from(local)];
            let target = address.return_address().ok_or_else(|| CodeError::new(bci, "Local is no return address"))?;
            // An address can be returned to only once.
            frame.replace(address, Value::UNUSABLE);
            return self.jump(flow.block_starting_at(target).ok_or_else(falls_off)?, frame);
        }
        if last.falls_through() && flow.block_starting_at(flow[block].end).is_none() {
            return Err(falls_off().into());
        }
        flow[block].successors.iter().try_for_each(|&successor| self.jump(successor, frame.clone()))
    }

    fn throw(&mut self, handlers: &[ExceptionHandler], frame: &Frame<S::Value>) -> Result<(), S::Error> {
        handlers.iter().try_for_each(|&entry| {
            let caught = Frame { locals: frame.locals.clone(), stack: vec![self.semantics.caught(entry)?], ..*frame };
            self.jump(self.flow.block_at(entry.handler), caught)
        })
    }

    fn jump(&mut self, block: BlockId, mut frame: Frame<S::Value>) -> Result<(), S::Error> {
        self.liveness.live_in(block).zeroes().for_each(|dead| frame.locals[dead] = Value::UNUSABLE);
        self.merge(block, frame)
    }

    fn merge(&mut self, block: BlockId, frame: Frame<S::Value>) -> Result<(), S::Error> {
        let start = self.flow[block].start;
        if frame.stack.len() > self.flow.code().max_stack().into() {
            return Err(CodeError::new(start, "Operand stack overflow").into());
        }
        let callers = if self.flow.has_subroutines() { frame.callers() } else { Callers::new() };
        let state = match self.state_indices.entry((block, callers)) {
            Entry::Occupied(state) => *state.get(),
            Entry::Vacant(state) => {
                self.budget.spend_on(&self.flow[block])?;
                self.pending.insert((block, *state.insert(self.states.len())));
                self.states.push((block, frame));
                return Ok(());
            }
        };
        let known = &mut self.states[state].1;
        if known.stack.len() != frame.stack.len() {
            return Err(CodeError::new(start, "Inconsistent stack height").into());
        }
        let mut changed = frame.this_uninitialized && !known.this_uninitialized;
        known.this_uninitialized |= frame.this_uninitialized;
        for (slot, value) in known.locals.iter_mut().chain(&mut known.stack).zip(frame.slots()) {
            if *slot != value {
                let joined = self.semantics.join(*slot, value)?;
                changed |= *slot != joined;
                *slot = joined;
            }
        }
        if changed {
            self.pending.insert((block, state));
        }
        Ok(())
    }
}
