//! Which slots of an interpreted frame hold references.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::dataflow::{self, Callers, Frame, Semantics, Value};
use super::{BlockId, CodeError, ControlFlow, Liveness, LocalSet};
use crate::{Bci, ExceptionHandler, Instruction, Kind, RomClass, RomMethod};

/// For each reachable instruction of a method, the state of the frame before it runs.
///
/// A slot counts as a reference if it is one on every path. A local must also be live, except on entry, where
/// the arguments count as their descriptor says. A slot that has stopped counting does not count again until it
/// is written, so the collector may leave it stale.
pub struct ReferenceMaps {
    /// For each bytecode index, the number of its map, or `NO_MAP`.
    numbers: Box<[u32]>,
    /// The distinct maps, each a stack depth and then one bit a slot.
    words: Box<[Word]>,
    words_a_map: usize,
    /// Inside a subroutine, the caller's locals depend on who the caller is. Sorted by index.
    by_caller: Box<[(Bci, Callers, u32)]>,
}

type Word = u32;
const WORD_BITS: usize = Word::BITS as usize;
const NO_MAP: u32 = u32::MAX;

/// Slots are counted over all `max_locals` locals, and then up the operand stack.
#[derive(Clone, Copy, Debug)]
pub struct ReferenceMap<'a> {
    words: &'a [Word],
}

impl ReferenceMap<'_> {
    #[inline]
    pub fn stack_depth(self) -> usize {
        self.words[0] as usize
    }

    #[inline]
    pub fn is_reference(self, slot: usize) -> bool {
        self.words.get(1 + slot / WORD_BITS).is_some_and(|word| word >> (slot % WORD_BITS) & 1 != 0)
    }

    #[inline]
    pub fn for_each_reference(self, mut visit: impl FnMut(usize)) {
        for (index, mut word) in self.words[1..].iter().copied().enumerate() {
            while word != 0 {
                visit(index * WORD_BITS + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }
}

impl ReferenceMaps {
    pub fn compute(class: &RomClass, method: &RomMethod) -> Result<ReferenceMaps, CodeError> {
        let code = method.code().ok_or_else(|| CodeError::new(0, "Method has no code"))?;
        let flow = ControlFlow::new(code)?;
        let liveness = Liveness::new(&flow)?;
        let mut semantics = SlotSemantics { class, flow: &flow };
        let mut states = dataflow::solve(&flow, &liveness, &mut semantics, entry_frame(method, code.max_locals())?)?;
        states.sort_by_key(|&(block, _)| block);

        let slots = usize::from(code.max_locals()) + usize::from(code.max_stack());
        let mut builder = Builder {
            numbers: vec![NO_MAP; code.bytecode().len()],
            words_a_map: 1 + slots.div_ceil(WORD_BITS),
            ..Builder::default()
        };
        for states in states.chunk_by_mut(|first, second| first.0 == second.0) {
            let block = states[0].0;
            for (&(bci, instruction), mut live) in
                flow.instructions(block).iter().zip(liveness.before_each(&flow, block))
            {
                if bci == 0 {
                    live.insert_range(..);
                }
                builder.record(bci, states, &live)?;
                states.iter_mut().try_for_each(|(_, frame)| semantics.execute(frame, bci, instruction))?;
            }
        }
        let Builder { numbers, words, words_a_map, by_caller, .. } = builder;
        Ok(ReferenceMaps { numbers: numbers.into(), words: words.into(), words_a_map, by_caller: by_caller.into() })
    }

    /// The map of any frame at `bci`. `None` if no reachable instruction starts there, and inside a subroutine that
    /// has several callers: the collector needs [`in_frame`](Self::in_frame).
    #[inline]
    pub fn at(&self, bci: Bci) -> Option<ReferenceMap<'_>> {
        self.numbers.get(bci as usize).filter(|&&number| number != NO_MAP).map(|&number| self.map(number))
    }

    /// The map of one frame at `bci`. Inside a subroutine, `return_address` is asked what a slot that was filled by
    /// `jsr` holds: the index of the instruction after that `jsr`.
    #[inline]
    pub fn in_frame(&self, bci: Bci, return_address: impl Fn(usize) -> Bci) -> Option<ReferenceMap<'_>> {
        self.at(bci).or_else(|| {
            let first = self.by_caller.partition_point(|&(at, ..)| at < bci);
            let mut candidates = self.by_caller[first..].iter().take_while(|&&(at, ..)| at == bci);
            let is_this_frame =
                |callers: &Callers| callers.iter().all(|&(slot, address)| return_address(slot) == address);
            candidates.find(|(_, callers, _)| is_this_frame(callers)).map(|&(.., number)| self.map(number))
        })
    }

    #[inline]
    fn map(&self, number: u32) -> ReferenceMap<'_> {
        ReferenceMap { words: &self.words[number as usize * self.words_a_map..][..self.words_a_map] }
    }
}

/// For a debugger's view of a frame at `bci`: the kind of primitive in each local that is live, and then in each
/// operand. Both slots of a `long` or a `double` have its kind. It analyses the whole method.
pub fn primitive_slots(class: &RomClass, method: &RomMethod, bci: Bci) -> Result<Vec<Option<Kind>>, CodeError> {
    let code = method.code().ok_or_else(|| CodeError::new(0, "Method has no code"))?;
    let flow = ControlFlow::new(code)?;
    let liveness = Liveness::new(&flow)?;
    let mut semantics = SlotSemantics { class, flow: &flow };
    let states = dataflow::solve(&flow, &liveness, &mut semantics, entry_frame(method, code.max_locals())?)?;
    let block = flow.block_at(bci);
    let mut kinds: Option<Vec<_>> = None;
    // A subroutine has a state for each of its callers.
    for (_, mut frame) in states.into_iter().filter(|&(at, _)| at == block) {
        let before = flow.instructions(block).partition_point(|&(at, _)| at < bci);
        for &(at, instruction) in &flow.instructions(block)[..before] {
            semantics.execute(&mut frame, at, instruction)?;
        }
        let live = liveness.before_each(&flow, block).swap_remove(before);
        let found = frame.slots().enumerate().map(|(index, slot)| match slot {
            Slot::Primitive(kind) if index >= frame.locals.len() || live.contains(index) => Some(kind),
            _ => None,
        });
        kinds = Some(match kinds {
            Some(others) => found.zip(others).map(|(kind, other)| kind.filter(|_| kind == other)).collect(),
            None => found.collect(),
        });
    }
    kinds.ok_or_else(|| CodeError::new(bci, "Unreachable code"))
}

#[derive(Default)]
struct Builder {
    numbers: Vec<u32>,
    words: Vec<Word>,
    words_a_map: usize,
    by_caller: Vec<(Bci, Callers, u32)>,
    known: FxHashMap<Vec<Word>, u32>,
}

impl Builder {
    fn record(&mut self, bci: Bci, states: &[(BlockId, Frame<Slot>)], live: &LocalSet) -> Result<(), CodeError> {
        let frames = || states.iter().map(|(_, frame)| frame);
        let first = &states[0].1;
        if states.len() == 1 {
            self.numbers[bci as usize] = self.number(self.encode(first, live));
            return Ok(());
        }
        if frames().any(|frame| frame.stack.len() != first.stack.len()) {
            return Err(CodeError::new(bci, "Inconsistent stack height"));
        }
        // Only a slot that holds a return address on every path can tell the paths apart. Paths that it does not
        // tell apart stay together from here on, so what is not a reference on all of them is never read as one.
        let mut telling = first.callers();
        for frame in frames() {
            telling.retain(|&(slot, _)| frame.slot(slot).return_address().is_some());
        }
        let mut maps = BTreeMap::<Callers, Vec<Word>>::new();
        for frame in frames() {
            let callers = telling.iter().filter_map(|&(slot, _)| Some((slot, frame.slot(slot).return_address()?)));
            let map = self.encode(frame, live);
            let common = maps.entry(callers.collect()).or_insert_with(|| map.clone());
            common.iter_mut().zip(map).for_each(|(common, word)| *common &= word);
        }
        let is_unique = maps.len() == 1;
        for (callers, map) in maps {
            let number = self.number(map);
            if is_unique {
                self.numbers[bci as usize] = number;
            } else {
                self.by_caller.push((bci, callers, number));
            }
        }
        Ok(())
    }

    fn encode(&self, frame: &Frame<Slot>, live: &LocalSet) -> Vec<Word> {
        let mut words = vec![0; self.words_a_map];
        words[0] = frame.stack.len() as Word;
        for slot in live.ones().chain(frame.locals.len()..frame.locals.len() + frame.stack.len()) {
            words[1 + slot / WORD_BITS] |= Word::from(frame.slot(slot) == Slot::Reference) << (slot % WORD_BITS);
        }
        words
    }

    fn number(&mut self, map: Vec<Word>) -> u32 {
        let next = self.known.len() as u32;
        *self.known.entry(map).or_insert_with_key(|map| {
            self.words.extend(map);
            next
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Slot {
    Reference,
    /// Both slots of a `long` or a `double` have it.
    Primitive(Kind),
    ReturnAddress(u16),
    Other,
}

impl Slot {
    fn of(kind: Kind) -> Slot {
        if kind == Kind::Reference { Slot::Reference } else { Slot::Primitive(kind.on_stack()) }
    }
}

impl Value for Slot {
    const UNUSABLE: Slot = Slot::Other;

    fn return_address(self) -> Option<Bci> {
        let Slot::ReturnAddress(address) = self else { return None };
        Some(address.into())
    }
}

impl Frame<Slot> {
    fn slot(&self, slot: usize) -> Slot {
        self.locals.get(slot).copied().unwrap_or_else(|| self.stack[slot - self.locals.len()])
    }
}

fn entry_frame(method: &RomMethod, max_locals: u16) -> Result<Frame<Slot>, CodeError> {
    let receiver = (!method.is_static()).then_some(Kind::Reference);
    let arguments = receiver.into_iter().chain(method.descriptor().as_method_descriptor().parameter_kinds());
    let mut locals: Vec<_> = arguments.flat_map(|kind| std::iter::repeat_n(Slot::of(kind), kind.slots())).collect();
    if locals.len() > max_locals.into() {
        return Err(CodeError::new(0, "Arguments can't fit into locals"));
    }
    locals.resize(max_locals.into(), Slot::Other);
    Ok(Frame { locals, stack: Vec::new(), this_uninitialized: false })
}

struct SlotSemantics<'a> {
    class: &'a RomClass,
    flow: &'a ControlFlow<'a>,
}

impl Semantics for SlotSemantics<'_> {
    type Value = Slot;
    type Error = CodeError;

    fn execute(&mut self, frame: &mut Frame<Slot>, bci: Bci, instruction: Instruction<'_>) -> Result<(), CodeError> {
        frame.step(self.class, bci, instruction, |kind| match instruction {
            Instruction::Jsr(_) => Slot::ReturnAddress(self.flow.return_address(bci) as u16),
            _ => Slot::of(kind),
        })?;
        if frame.stack.len() > self.flow.code().max_stack().into() {
            return Err(CodeError::new(bci, "Operand stack overflow"));
        }
        Ok(())
    }

    fn caught(&mut self, _: ExceptionHandler) -> Result<Slot, CodeError> {
        Ok(Slot::Reference)
    }

    fn join(&mut self, _: Slot, _: Slot) -> Result<Slot, CodeError> {
        Ok(Slot::Other)
    }
}
