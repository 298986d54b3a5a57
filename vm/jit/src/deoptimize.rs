//! Puts interpreted frames in the place of a compiled one that has given up.
//!
//! The compiled frame is gone by then: it has passed the values that its state needs, and left by a tail call.

use weft_classfile::{Bci, Instruction, Kind};
use weft_heap::{LOCK_WORD_OFFSET, Ref, order_stores};
use weft_runtime::continuations::{FrameLink, REGISTER_SLOTS};
use weft_runtime::execution::frame::Pending;
use weft_runtime::thread::monitor;
use weft_runtime::{Class, Context, Global, Local, Method, Result, Slot, Step, Value, object};

use crate::history::Guess;
use crate::reclaim::Lease;
use crate::tiering::Version;
use crate::world::MethodId;

/// How many values fit in the slots of one call, beside a few words of its own.
pub const MOST_VALUES: usize = 250;

/// One way to fail. Its address is the routine's first argument.
pub struct Site {
    pub recipe: &'static Recipe,
    pub version: &'static Version,
    pub guess: Guess,
}

/// How to rebuild a state.
pub struct Recipe {
    /// Innermost first.
    pub frames: Box<[FrameRecipe]>,
    /// The objects that were never allocated, each after those that it refers to.
    pub objects: Box<[ObjectRecipe]>,
    /// The kinds of the values that the exit passes.
    pub passed: Box<[Kind]>,
    /// What the innermost frame's instruction has thrown, if it is not to be run.
    pub exception: Option<Source>,
}

pub struct FrameRecipe {
    pub method: &'static Method,
    pub bci: Bci,
    pub stack_depth: u16,
    pub monitor: Option<Source>,
    /// Any other slot is dead, and gets zero.
    pub slots: Box<[(u32, Source)]>,
}

pub struct ObjectRecipe {
    pub class: &'static Class,
    pub length: Option<u32>,
    pub fields: Box<[(u32, Kind, Source)]>,
}

#[derive(Clone, Copy)]
pub enum Source {
    Bits(u64),
    Constant(Global),
    Passed(u32),
    Object(u32),
}

struct Values {
    passed: Vec<Value>,
    objects: Vec<Local>,
}

impl Values {
    fn get(&self, source: Source) -> Slot {
        match source {
            Source::Bits(bits) => Slot(bits),
            Source::Constant(object) => object.get().into(),
            Source::Passed(index) => self.passed[index as usize].slot(),
            Source::Object(index) => self.objects[index as usize].get().into(),
        }
    }
}

pub fn routine(cx: &mut Context) -> Step {
    // SAFETY: every exit passes the address of a site, and no collection has come since its frame left.
    let Site { recipe, version, guess } = unsafe { &*std::ptr::with_exposed_provenance(cx.port.arguments[0] as usize) };
    let _lease = Lease::of(version);
    let passed =
        recipe.passed.iter().zip(REGISTER_SLOTS..).map(|(&kind, slot)| Value::new(cx, kind, cx.arguments()[slot]));
    let mut values = Values { passed: passed.collect(), objects: Vec::new() };
    version.has_failed(*guess);
    cx.pop_idle_exit_frame();

    if allocate(cx, recipe, &mut values).and_then(|()| push_frames(cx, recipe, &values)).is_err() {
        // With no memory for the frames, none of their handlers can run.
        for source in recipe.frames.iter().filter_map(|frame| frame.monitor) {
            if !matches!(source, Source::Object(index) if index as usize >= values.objects.len()) {
                monitor::try_exit(cx, values.get(source).reference());
            }
        }
        return Step::Throw;
    }
    recipe.exception.map_or(Step::CONTINUE, |source| cx.throw_object(values.get(source).reference()).into())
}

fn allocate(cx: &mut Context, recipe: &Recipe, values: &mut Values) -> Result<()> {
    for &ObjectRecipe { class, length, ref fields } in &recipe.objects {
        let object = match length {
            Some(length) => cx.allocate_array(class, length as i32)?,
            None => cx.allocate_instance(class)?,
        };
        for &(offset, kind, source) in fields {
            if offset as usize == LOCK_WORD_OFFSET {
                // No other thread knows the object, so no entry has to wait.
                (0..values.get(source).get::<i32>()).for_each(|_| _ = monitor::try_enter(cx, object));
            } else {
                // SAFETY: compiled code would have stored such a value there.
                unsafe { object::store(cx, object, offset as usize, kind, values.get(source)) };
            }
        }
        values.objects.push(cx.local(object));
    }
    // For these objects' final fields, and for a barrier that the compiled code had put off.
    order_stores();
    Ok(())
}

fn push_frames(cx: &mut Context, recipe: &Recipe, values: &Values) -> Result<()> {
    cx.make_room(recipe.frames.iter().map(|frame| size_of::<FrameLink>() + frame.method.frame_bytes as usize).sum())?;
    for (depth, FrameRecipe { method, bci, stack_depth, monitor, slots }) in recipe.frames.iter().enumerate().rev() {
        let frame = cx.push_method_frame(method)?;
        (0..usize::from(method.max_locals) + usize::from(*stack_depth))
            .for_each(|slot| frame.set_slot(slot, Slot::VOID));
        slots.iter().for_each(|&(slot, source)| frame.set_slot(slot as usize, values.get(source)));
        frame.set_monitor(monitor.map_or(Ref::NULL, |source| values.get(source).reference()));
        let pending = if depth == 0 {
            Pending::RETRY
        } else {
            let (_, length) = Instruction::decode(method.code().bytecode(), *bci).expect("the compiler decoded it");
            Pending { advance: length as u8, result_slots: MethodId(method).result_slots(*bci) as u8 }
        };
        frame.set_position(*bci, *stack_depth, pending);
    }
    Ok(())
}
