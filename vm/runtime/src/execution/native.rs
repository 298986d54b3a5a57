//! Rust functions as Java methods.
//!
//! [`native!`](crate::native) adapts a function that takes the context and then the Java arguments, the receiver first.
//! It may allocate, throw, call Java and return a [`Step`]. [`leaf!`](crate::leaf) adapts one that does none of that,
//! and so needs no frame.

use weft_heap::{Ref, order_stores};

use crate::{Body, Class, Context, Global, Local, Primitive, Result, Slot, Step};

/// A method of the JDK that weft implements, whether or not the JDK declares it `native`.
#[derive(Clone, Copy)]
pub struct Replacement {
    pub name: &'static str,
    /// Empty for a method whose name is unique in its class.
    pub descriptor: &'static str,
    /// Whether some updates of JDK 25 lack the method.
    pub is_optional: bool,
    pub body: Body,
}

/// A type in which a native method takes an argument, or Rust takes a call's result.
///
/// A [`Ref`] goes stale at the first allocation or call, and a [`Local`] does not. A `&Class` must not be null.
pub trait Argument: Sized {
    const SLOTS: usize = 1;
    fn from_slot(cx: &mut Context, slot: Slot) -> Self;
}

/// A type in which a Java method gives its result.
pub trait Returned {
    fn into_slot(self) -> Slot;
}

impl<T: Primitive> Argument for T {
    const SLOTS: usize = T::KIND.slots();

    #[inline(always)]
    fn from_slot(_: &mut Context, slot: Slot) -> Self {
        slot.get()
    }
}

impl<T: Primitive> Returned for T {
    #[inline(always)]
    fn into_slot(self) -> Slot {
        self.to_slot()
    }
}

macro_rules! arguments {
    ($($type:ty => |$cx:pat_param, $slot:pat_param| $convert:expr;)*) => {$(
        impl Argument for $type {
            #[inline(always)]
            fn from_slot($cx: &mut Context, $slot: Slot) -> Self {
                $convert
            }
        }
    )*};
}

arguments! {
    () => |_, _| {};
    Slot => |_, slot| slot;
    Ref => |_, slot| slot.reference();
    Local => |cx, slot| cx.local(slot.reference());
    &'static Class => |_, slot| Class::from_mirror(slot.reference());
    Option<&'static Class> => |_, slot| (!slot.reference().is_null()).then(|| Class::from_mirror(slot.reference()));
}

macro_rules! results {
    ($($type:ty => |$value:pat_param| $convert:expr;)*) => {$(
        impl Returned for $type {
            #[inline(always)]
            fn into_slot(self) -> Slot {
                let $value = self;
                $convert
            }
        }
    )*};
}

results! {
    () => |()| Slot::VOID;
    Slot => |slot| slot;
    Ref => |object| object.into();
    Local => |handle| handle.get().into();
    Global => |handle| handle.get().into();
    &'static Class => |class| class.mirror().into();
    Option<&'static Class> => |class| class.map_or(Ref::NULL, Class::mirror).into();
}

/// What a native method may return: a value or a step, bare or in a `Result`.
pub trait Completion {
    fn into_step(self) -> Step;
}

impl<T: Returned> Completion for T {
    #[inline(always)]
    fn into_step(self) -> Step {
        Step::Return(self.into_slot())
    }
}

impl Completion for Step {
    #[inline(always)]
    fn into_step(self) -> Step {
        self
    }
}

impl<T: Completion> Completion for Result<T> {
    #[inline(always)]
    fn into_step(self) -> Step {
        self.map_or(Step::Throw, T::into_step)
    }
}

/// A function that can take its arguments from slots.
pub trait Function<Arguments, R> {
    /// `slot` gives the argument slot of an index.
    fn apply(self, cx: &mut Context, slot: impl Fn(usize) -> Slot) -> R;
}

macro_rules! functions {
    ($($first:ident $($rest:ident)*)?) => {
        impl<Callee, R $(, $first: Argument $(, $rest: Argument)*)?> Function<($($first, $($rest,)*)?), R> for Callee
        where
            Callee: FnOnce(&mut Context $(, $first $(, $rest)*)?) -> R,
        {
            #[inline(always)]
            #[allow(non_snake_case, unused_variables, unused_mut, unused_assignments)]
            fn apply(self, cx: &mut Context, slot: impl Fn(usize) -> Slot) -> R {
                let mut index = 0;
                $(
                    let $first = $first::from_slot(cx, slot(index));
                    index += $first::SLOTS;
                    $(
                        let $rest = $rest::from_slot(cx, slot(index));
                        index += $rest::SLOTS;
                    )*
                )?
                self(cx $(, $first $(, $rest)*)?)
            }
        }
        $(functions!($($rest)*);)?
    };
}

functions!(A B C D E F G H I J);

/// Calls a native method's function with the arguments in its frame.
#[inline(always)]
pub fn apply_to_frame<Arguments, R: Completion>(function: impl Function<Arguments, R>, cx: &mut Context) -> Step {
    let frame = cx.method_frame();
    let step = function.apply(cx, |index| frame.slot(index)).into_step();
    // It may have filled final fields, of a string or a clone say.
    order_stores();
    step
}

/// The [`Body`] of a method that is this Rust function. Trailing Java arguments may be left out.
#[macro_export]
macro_rules! native {
    ($function:expr) => {
        $crate::Body::Native(|cx| $crate::execution::native::apply_to_frame($function, cx))
    };
}

/// As [`native!`](crate::native), but a call for which `applies` holds, given the context and the first argument, gets no
/// frame. That is quicker and keeps a waiting thread's stack small, and the method is missing from stack traces. Such a
/// call cannot [run the original](Context::run_original).
///
/// A third function is a [shortcut](crate::class::Shortcut). It gives `false` or null if it has done nothing.
#[macro_export]
macro_rules! frameless {
    (@shortcut) => { None };
    (@shortcut $function:expr) => {{
        use $crate::Slot;
        extern "C" fn shortcut(cx: &mut $crate::Context, a: Slot, b: Slot, c: Slot, d: Slot) -> Slot {
            let result = $crate::execution::native::Function::apply($function, cx, |index| [a, b, c, d][index]);
            $crate::execution::native::Returned::into_slot(result)
        }
        Some(shortcut)
    }};
    ($applies:expr, $function:expr $(, $shortcut:expr)?) => {
        $crate::Body::Frameless {
            shortcut: $crate::frameless!(@shortcut $($shortcut)?),
            native: |cx| $crate::execution::native::apply_to_frame($function, cx),
            attempt: |cx| {
                let applies: fn(&$crate::Context, $crate::Slot) -> bool = $applies;
                applies(cx, cx.arguments()[0]).then(|| {
                    let arguments: [$crate::Slot; 8] = std::array::from_fn(|index| cx.arguments()[index]);
                    let result = $crate::execution::native::Function::apply($function, cx, |index| arguments[index]);
                    $crate::execution::native::Completion::into_step(result)
                })
            },
        }
    };
}

/// The [`Body`] of a method that is this Rust function, which never collects, throws, blocks or walks the stack.
#[macro_export]
macro_rules! leaf {
    ($function:expr) => {
        $crate::Body::Leaf(|cx, arguments| {
            let result = $crate::execution::native::Function::apply($function, cx, |index| arguments[index]);
            $crate::execution::native::Returned::into_slot(result)
        })
    };
}

impl Context {
    /// For a replacement that handles only the common case: the step that runs the JDK's own bytecode instead, with
    /// the same arguments.
    pub fn run_original(&mut self) -> Step {
        let frame = self.method_frame();
        let method = frame.method();
        for index in 0..usize::from(method.argument_slots) {
            self.port.arguments[index] = frame.slot(index).0;
        }
        let original = method.original().expect("only a replaced method with bytecode has an original");
        super::driver::leave_method(self, frame).map_or(Step::Throw, |()| Step::Call(original))
    }
}
