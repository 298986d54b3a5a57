//! The way in from C, and Rust functions as JNI functions.
//!
//! [`entry`] adapts a function that takes the context and then [`Parameter`]s, and returns a `Result` of an
//! [`Outcome`]. Such a function trusts C to keep JNI's rules, as HotSpot does: pointers are valid, objects have the
//! types that it names, and only optional arguments are null. Its `SAFETY` comments call that "JNI's contract".

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::mem::offset_of;
use std::ptr;

use jni_sys::{JNI_ERR, JNI_OK};
use weft_runtime::memory::truncated;
use weft_runtime::{Class, Context, Field, Local, Method, Ref, Result};

use super::functions;
use super::handles::Handle;

thread_local! {
    /// How many movable arrays C holds critically. Meanwhile the thread stays running, which keeps collections off.
    static CRITICAL_DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// A `JNIEnv *`, on the thread that it belongs to, while C code runs there.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Env(pub *mut *const c_void);

impl Env {
    #[inline]
    pub fn of(cx: &mut Context) -> Self {
        if cx.jni_functions.is_null() {
            cx.jni_functions = functions::table();
        }
        Self(ptr::from_mut(cx).wrapping_byte_add(offset_of!(Context, jni_functions)).cast())
    }

    /// For a function that C calls with no `JNIEnv`. `None` on a thread that is not attached.
    pub fn current() -> Option<Self> {
        // SAFETY: the code that called C is waiting for it.
        unsafe { Context::current() }.map(Self::of)
    }

    /// Runs `body` as a running thread.
    #[inline]
    pub fn enter<R>(self, body: impl FnOnce(&mut Context) -> R) -> R {
        // SAFETY: the address is that of this thread's context's field, and the code that called C is waiting for it.
        let cx = unsafe { &mut *self.0.byte_sub(offset_of!(Context, jni_functions)).cast::<Context>() };
        if CRITICAL_DEPTH.get() == 0 {
            cx.resume_running();
        }
        let result = body(cx);
        if CRITICAL_DEPTH.get() == 0 {
            cx.stop_running();
        }
        result
    }

    /// As [`Env::enter`], with no exception pending meanwhile, and no handle left behind but the result's.
    #[inline]
    pub fn run<R: Outcome>(self, body: impl FnOnce(&mut Context) -> Result<R>) -> R::C {
        self.enter(|cx| {
            let mark = cx.locals.mark();
            let pending = cx.catch();
            let result = body(cx);
            if cx.exception().is_null() {
                let _ = cx.throw_object(pending);
            }
            // A slot keeps its value until the next handle is made, which is after `to_c` has read it.
            cx.locals.release(mark);
            result.map_or(R::FAILURE, |result| result.to_c(cx))
        })
    }
}

/// Runs `body`, which is C code, as a stopped thread.
#[inline]
pub(super) fn leave_for_c<R>(cx: &mut Context, body: impl FnOnce() -> R) -> R {
    truncated::restore_pages();
    cx.stop_running();
    let result = body();
    CRITICAL_DEPTH.set(0);
    cx.resume_running();
    result
}

pub(super) fn is_critical() -> bool {
    CRITICAL_DEPTH.get() != 0
}

pub(super) fn begin_critical() {
    CRITICAL_DEPTH.set(CRITICAL_DEPTH.get() + 1);
}

pub(super) fn end_critical() {
    CRITICAL_DEPTH.set(CRITICAL_DEPTH.get().saturating_sub(1));
}

/// A type in which a JNI function takes an argument.
pub(super) trait Parameter {
    type C;

    /// # Safety
    /// `value` is valid by JNI's contract.
    unsafe fn from_c(cx: &mut Context, value: Self::C) -> Self;
}

/// A type in which a JNI function gives its result.
pub(super) trait Outcome {
    type C;
    /// The result along with an exception.
    const FAILURE: Self::C;

    fn to_c(self, cx: &mut Context) -> Self::C;
}

/// `JNI_OK`, where a failure is `JNI_ERR`.
pub(super) struct Status;

macro_rules! parameters {
    ($($(<$generic:ident> for)? [$type:ty]: $c:ty => |$cx:pat_param, $value:ident| $convert:expr;)*) => {$(
        impl$(<$generic>)? Parameter for $type {
            type C = $c;

            #[inline(always)]
            unsafe fn from_c($cx: &mut Context, $value: $c) -> Self {
                $convert
            }
        }
    )*};
}

macro_rules! outcomes {
    ($($(<$generic:ident> for)? [$type:ty]: $c:ty = $failure:expr => |$cx:pat_param, $value:pat_param| $convert:expr;)*) => {$(
        impl$(<$generic>)? Outcome for $type {
            type C = $c;
            const FAILURE: $c = $failure;

            #[inline(always)]
            fn to_c(self, $cx: &mut Context) -> $c {
                let $value = self;
                $convert
            }
        }
    )*};
}

macro_rules! numbers {
    ($($type:ty)*) => {
        parameters! { $([$type]: $type => |_, value| value;)* }
        outcomes! { $([$type]: $type = 0 as $type => |_, value| value;)* }
    };
}

numbers!(i8 u16 i16 i32 i64 f32 f64);

parameters! {
    [bool]: u8 => |_, value| value != 0;
    <T> for [*const T]: *const T => |_, value| value;
    <T> for [*mut T]: *mut T => |_, value| value;
    [Handle]: Handle => |_, handle| handle;
    // A copy, so that the object of a weak reference cannot die during the call.
    [Local]: Handle => |cx, handle| cx.local(handle.get());
    [&'static Class]: Handle => |_, handle| Class::from_mirror(handle.get());
    [&'static Method]: &'static Method => |_, method| method;
    [&'static Field]: &'static Field => |_, field| field;
    // SAFETY: the caller's promise. No JNI function keeps the text.
    [Option<&'static CStr>]: *const c_char => |_, text| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    // SAFETY: as above.
    [&'static CStr]: *const c_char => |cx, text| unsafe { Option::from_c(cx, text) }.unwrap_or_default();
}

outcomes! {
    [()]: () = () => |_, ()| {};
    [bool]: bool = false => |_, value| value;
    [Status]: i32 = JNI_ERR => |_, Status| JNI_OK;
    <T> for [*mut T]: *mut T = ptr::null_mut() => |_, value| value;
    [Handle]: Handle = Handle::NULL => |_, handle| handle;
    [Ref]: Handle = Handle::NULL => |cx, object| Handle::new(cx, object);
    [Local]: Handle = Handle::NULL => |cx, object| Handle::new(cx, object.get());
    [&'static Class]: Handle = Handle::NULL => |cx, class| Handle::new(cx, class.mirror());
    [&'static Method]: *const Method = ptr::null() => |_, method| method;
    [&'static Field]: *const Field = ptr::null() => |_, field| field;
}

/// A function that C can call through an adapter.
pub(super) trait Adaptable<Signature> {
    const ADAPTER: *const c_void;
}

macro_rules! adapters {
    ($($first:ident $($rest:ident)*)?) => {
        adapters!(@ $($first $($rest)*)?);
        $(adapters!($($rest)*);)?
    };
    (@ $($name:ident)*) => {
        impl<F, R: Outcome, $($name: Parameter),*> Adaptable<(R, $($name),*)> for F
        where
            F: Copy + Fn(&mut Context, $($name),*) -> Result<R>,
        {
            const ADAPTER: *const c_void = {
                #[allow(non_snake_case)]
                unsafe extern "C" fn adapter<F, R: Outcome, $($name: Parameter),*>(env: Env, $($name: $name::C),*) -> R::C
                where
                    F: Copy + Fn(&mut Context, $($name),*) -> Result<R>,
                {
                    // SAFETY: `entry` had a value of this type, which has no bytes and can be copied.
                    let function: F = unsafe { std::mem::zeroed() };
                    env.run(|cx| {
                        // SAFETY: JNI's contract.
                        $(let $name = unsafe { $name::from_c(cx, $name) };)*
                        function(cx, $($name),*)
                    })
                }
                adapter::<F, R, $($name),*> as *const c_void
            };
        }
    };
}

adapters!(A B C D);

/// The JNI function that runs `function`.
pub(super) fn entry<F: Adaptable<Signature>, Signature>(_function: F) -> *const c_void {
    const { assert!(size_of::<F>() == 0) };
    F::ADAPTER
}
