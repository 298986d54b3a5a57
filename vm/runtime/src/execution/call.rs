//! Calls from Rust into Java. Each nests a driver on the OS thread's stack, and so pins the current continuation.

use std::ops::ControlFlow;

use weft_metrics::PinReason;

use super::driver::{Stop, drive};
use super::native::Argument;
use crate::{Class, Context, Exception, Local, Method, Result, Slot, Step, Value, class_of, thread};

impl Context {
    /// Runs the step that `begin` gives, and all that follows from it, to its end.
    pub fn nest(&mut self, begin: impl FnOnce(&mut Context) -> Step) -> Result<Slot> {
        if !self.host_stack_has_room() {
            return Err(self.throw_stack_overflow());
        }
        self.push_entry_frame()?;
        self.continuation().count_entries(1);
        let step = begin(self);
        let result = run_nested(self, step);
        self.continuation().count_entries(-1);
        result
    }

    /// Runs `body`, and blames `reason` for any pin inside it.
    pub fn pinned_by<R>(&mut self, reason: PinReason, body: impl FnOnce(&mut Context) -> R) -> R {
        let outer = std::mem::replace(&mut self.pin_reason, reason);
        let result = body(self);
        self.pin_reason = outer;
        result
    }

    /// The step that calls `method`. A routine that returns it lets Java run with no pin.
    pub fn call_step(&mut self, method: &'static Method, arguments: &[Value]) -> Step {
        let mut index = 0;
        for &argument in arguments {
            self.port.arguments[index] = argument.slot().0;
            index += if matches!(argument, Value::Wide(_)) { 2 } else { 1 };
        }
        assert_eq!(index, usize::from(method.argument_slots), "wrong arguments for {method}");
        Step::Call(method)
    }

    /// Calls exactly `method`. The class of a static method is initialised first.
    pub fn call<R: Argument>(&mut self, method: &'static Method, arguments: &[Value]) -> Result<R> {
        if method.is_static() {
            self.initialize(method.class)?;
        }
        let result = self.nest(|cx| cx.call_step(method, arguments))?;
        Ok(R::from_slot(self, result))
    }

    /// Calls what `method` selects in its receiver, the first argument.
    pub fn call_virtual<R: Argument>(&mut self, method: &'static Method, arguments: &[Value]) -> Result<R> {
        let receiver = arguments[0].slot().reference();
        if receiver.is_null() {
            return Err(self.throw_bare(Exception::NullPointer));
        }
        let selected = class_of(receiver).select(self, method)?;
        self.call(selected, arguments)
    }

    /// Makes an instance of the constructor's class, and runs the constructor with `arguments`.
    pub fn construct(&mut self, constructor: &'static Method, arguments: &[Value]) -> Result<Local> {
        let object = self.new_instance(constructor.class)?;
        let all: smallvec::SmallVec<[Value; 8]> =
            std::iter::once(object.into()).chain(arguments.iter().copied()).collect();
        self.call::<()>(constructor, &all)?;
        Ok(object)
    }

    /// Initialises `class` if need be. Where a step can be returned, [`crate::class::initialize`] avoids the pin.
    #[inline]
    pub fn initialize(&mut self, class: &'static Class) -> Result<()> {
        if !class.is_usable_by(self) {
            self.pinned_by(PinReason::ClassInit, |cx| cx.nest(|cx| crate::class::initialize(cx, class)))?;
        }
        Ok(())
    }
}

#[inline(never)]
fn run_nested(cx: &mut Context, step: Step) -> Result<Slot> {
    drive(cx, step, |cx, stop| match stop {
        Stop::Finished(result) => ControlFlow::Break(result),
        Stop::Suspended => ControlFlow::Continue(thread::suspend_in_place(cx)),
    })
}
