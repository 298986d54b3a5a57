//! The ways out to the interpreter.
//!
//! Each trap has a stub that names it, and goes on to store the values of its state. States inside one inlined call
//! start with the same values, so the stores form a tree, whose root is the method's one tail call.

use std::rc::Rc;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder};
use rustc_hash::{FxHashMap, FxHashSet};
use weft_classfile::Kind;
use weft_continuations::REGISTER_SLOTS;
use weft_runtime::{Global, vm};

use super::calls::argument_offset;
use super::lower::Lowering;
use crate::deoptimize::{self, FrameRecipe, MOST_VALUES, ObjectRecipe, Recipe, Site, Source};
use crate::emit::Known;
use crate::graph::{FrameShape, Op, Reason, StateId, Trap, Value};
use crate::history::Guess;
use crate::tiering::Version;
use crate::{Refusal, routines};

pub struct Exits {
    version: &'static Version,
    stubs: FxHashMap<StateId, Vec<(Guess, ir::Block)>>,
    pub constants: FxHashSet<Known>,
}

impl Exits {
    pub fn new(version: &'static Version) -> Self {
        Self { version, stubs: FxHashMap::default(), constants: FxHashSet::default() }
    }

    /// The handle by which the code finds an object.
    pub fn constant(&mut self, object: Known) -> Global {
        self.constants.insert(object);
        object.handle
    }
}

struct Exit {
    recipe: &'static Recipe,
    passed: Vec<Value>,
    stubs: Vec<(Guess, ir::Block)>,
}

/// The parts of a recipe that its frames share.
#[derive(Default)]
struct Ingredients {
    sources: FxHashMap<Value, Source>,
    passed: Vec<Value>,
    objects: Vec<ObjectRecipe>,
}

impl Lowering<'_> {
    /// The block that a node goes to when it fails.
    pub fn failure(&mut self, node: Value, trap: &Trap) -> ir::Block {
        let (state, guess) = (self.graph[node].state.expect("a node that can fail has a state"), Guess::of(trap));
        let stubs = self.exits.stubs.entry(state).or_default();
        if let Some(&(_, stub)) = stubs.iter().rev().take(8).find(|(other, _)| *other == guess) {
            return stub;
        }
        let stub = self.builder.create_block();
        self.builder.set_cold_block(stub);
        stubs.push((guess, stub));
        stub
    }

    /// For `--stress=guards`: now and then leaves by the state of a guard that holds.
    pub fn fail_under_stress(&mut self, guard: Value, trap: &Trap) {
        if vm().options.stress.guards {
            let nothing = self.word(0);
            let should_fail = self.ask(routines::is_unlucky, nothing, nothing);
            let failure = self.failure(guard, &Trap { reason: Reason::Delegated, ..trap.clone() });
            self.leave_if(should_fail, true, failure);
        }
    }

    pub fn lower_exits(&mut self) -> Result<(), Refusal> {
        let mut exits = Vec::new();
        for (state, stubs) in std::mem::take(&mut self.exits.stubs) {
            let (recipe, passed) = self.recipe(state);
            exits.push(Exit { recipe: self.exits.version.belongings.store.keep(recipe), passed, stubs });
        }
        exits.sort_by(|a, b| a.passed.cmp(&b.passed));
        if !exits.is_empty() {
            let site = self.join_exits(&exits, 0);
            self.leave_by(deoptimize::routine, site);
        }
        if exits.iter().any(|exit| exit.passed.len() > MOST_VALUES) { Err(Refusal::TooLarge) } else { Ok(()) }
    }

    /// Goes on where sorted exits meet, once each has stored all but its first `pending` values. Gives the site.
    fn join_exits(&mut self, exits: &[Exit], pending: usize) -> ir::Value {
        let (first, last) = (&exits[0], &exits[exits.len() - 1]);
        let common = first.passed.iter().zip(&last.passed).take_while(|(a, b)| a == b).count();
        let site = if let ([only], &[stub]) = (exits, &first.stubs[..]) {
            self.enter_stub(only, stub)
        } else {
            let joined = self.cold_block();
            let site = self.builder.append_block_param(joined, I64);
            for group in exits.chunk_by(|a, b| a.passed.get(common) == b.passed.get(common)) {
                if group[0].passed.len() > common {
                    let site = self.join_exits(group, common);
                    self.builder.ins().jump(joined, &[site.into()]);
                    continue;
                }
                for (exit, &stub) in group.iter().flat_map(|exit| exit.stubs.iter().map(move |stub| (exit, stub))) {
                    let site = self.enter_stub(exit, stub);
                    self.builder.ins().jump(joined, &[site.into()]);
                }
            }
            self.enter(joined);
            site
        };
        self.path.loaded.clear();
        let context = self.context();
        for index in pending..common {
            let value = self.get(first.passed[index]);
            self.store(value, context, argument_offset(REGISTER_SLOTS + index));
        }
        site
    }

    fn enter_stub(&mut self, exit: &Exit, (guess, stub): (Guess, ir::Block)) -> ir::Value {
        self.enter(stub);
        let version = self.exits.version;
        let site = version.belongings.store.keep(Site { recipe: exit.recipe, version, guess });
        self.word(std::ptr::from_ref(site).expose_provenance() as i64)
    }

    /// How to rebuild a state, and the values that the exit must pass for that.
    fn recipe(&mut self, state: StateId) -> (Recipe, Vec<Value>) {
        let (state, mut ingredients) = (&self.graph.states[state], Ingredients::default());
        let mut sources: Vec<Source> = state.values.iter().map(|&value| self.source(value, &mut ingredients)).collect();
        let exception = if state.is_throwing { sources.pop() } else { None };
        let shapes = std::iter::successors(Some(&state.frame), |shape| shape.caller.as_ref());
        let frames = shapes.map(|shape: &Rc<FrameShape>| FrameRecipe {
            method: shape.method.get(),
            bci: shape.bci,
            stack_depth: shape.stack_depth as u16,
            monitor: if shape.has_monitor { sources.pop() } else { None },
            slots: shape.slots.iter().copied().zip(sources.split_off(sources.len() - shape.slots.len())).collect(),
        });
        let frames = frames.collect();
        let kinds = ingredients.passed.iter().map(|&value| self.graph[value].kind).collect();
        (Recipe { frames, objects: ingredients.objects.into(), passed: kinds, exception }, ingredients.passed)
    }

    fn source(&mut self, value: Value, ingredients: &mut Ingredients) -> Source {
        if let Some(&known) = ingredients.sources.get(&value) {
            return known;
        }
        let node = &self.graph[value];
        let source = match &node.op {
            &Op::Constant(bits) if node.kind == Kind::Int => Source::Bits(u64::from(bits as u32)),
            &Op::Constant(bits) => Source::Bits(bits as u64),
            &Op::Object(object) => Source::Constant(self.exits.constant(object)),
            Op::Virtual(layout) => {
                let fields = layout.fields.iter().zip(&node.inputs);
                let fields =
                    fields.map(|(&(offset, kind), &field)| (offset, kind, self.source(field, ingredients))).collect();
                ingredients.objects.push(ObjectRecipe { class: layout.class.get(), length: layout.length, fields });
                Source::Object(ingredients.objects.len() as u32 - 1)
            }
            _ => {
                ingredients.passed.push(value);
                Source::Passed(ingredients.passed.len() as u32 - 1)
            }
        };
        ingredients.sources.insert(value, source);
        source
    }
}
