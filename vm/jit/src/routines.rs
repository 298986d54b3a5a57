//! What compiled code calls when its fast path fails. Each only unpacks its arguments for the runtime.

use std::cell::RefCell;
use std::ptr;

use weft_heap::{MAX_NURSERY_OBJECT_SIZE, Placement, Ref};
use weft_runtime::thread::monitor;
use weft_runtime::{Body, Class, Context, Exception, Method, Slot, Step, Thrown, class_of, known_class, object};

use crate::world::ClassId;

fn class_in(slot: Slot) -> &'static Class {
    ClassId::at(slot.get::<i32>().into()).get()
}

/// `(class, length)`. Gives null if memory is out, so that the interpreter tries again and throws.
pub fn allocate(cx: &mut Context) -> Step {
    let (class, length) = (class_in(cx.arguments()[0]), cx.arguments()[1].get::<i32>());
    let object = if class.is_array() {
        cx.try_allocate_array(class, length)
    } else {
        cx.mutator.new_instance(&class.shape, Placement::Movable)
    };
    Step::Return(object.unwrap_or(Ref::NULL).into())
}

/// `(class, dimensions, lengths...)`.
pub fn new_multi_array(cx: &mut Context) -> Step {
    let [class, dimensions, lengths @ ..] = cx.arguments();
    let lengths: Vec<i32> = lengths[..dimensions.get::<i32>() as usize].iter().map(|length| length.get()).collect();
    cx.allocate_multi_array(class_in(*class), &lengths).map(Slot::from).into()
}

pub fn enter_monitor(cx: &mut Context) -> Step {
    monitor::enter(cx, cx.arguments()[0].reference())
}

/// Gives what has just been thrown, for compiled code to throw itself.
fn hand_over(cx: &mut Context, _: Thrown) -> Step {
    Step::Return(cx.take_exception().into())
}

pub fn null_pointer(cx: &mut Context) -> Step {
    let thrown = cx.throw_bare(Exception::NullPointer);
    hand_over(cx, thrown)
}

pub fn division_by_zero(cx: &mut Context) -> Step {
    let thrown = cx.throw_division_by_zero();
    hand_over(cx, thrown)
}

/// `(index, length)`.
pub fn index_out_of_bounds(cx: &mut Context) -> Step {
    let thrown = cx.throw_index_out_of_bounds(cx.arguments()[0].get(), cx.arguments()[1].get::<i32>() as u32);
    hand_over(cx, thrown)
}

/// `(object, class)`.
pub fn class_cast(cx: &mut Context) -> Step {
    let thrown = cx.throw_class_cast(class_of(cx.arguments()[0].reference()), class_in(cx.arguments()[1]));
    hand_over(cx, thrown)
}

pub fn throw(cx: &mut Context) -> Step {
    cx.throw_object(cx.arguments()[0].reference()).into()
}

pub extern "C" fn run_leaf(cx: &mut Context, method: &'static Method) -> Slot {
    let Body::Leaf(leaf) = method.body else { unreachable!("{method} is not a leaf") };
    let arguments = cx.arguments().as_ptr();
    // SAFETY: a leaf calls no Java code, so nothing overwrites the arguments while it reads them.
    leaf(cx, unsafe { std::slice::from_raw_parts(arguments, method.argument_slots.into()) })
}

/// `starts` has the source's in its low half, and the destination's in its high half.
pub extern "C" fn try_copy_elements(cx: &Context, from: Ref, to: Ref, starts: i64, count: i32) -> i32 {
    object::try_copy_elements(cx, (from, starts as i32), (to, (starts >> 32) as i32), count).into()
}

/// # Safety
/// Each address is that of `count` bytes in an array of primitives.
pub unsafe extern "C" fn move_bytes(from: *const u8, to: *mut u8, count: usize) {
    // SAFETY: the caller vouches for both runs.
    unsafe { from.copy_to(to, count) }
}

/// For elements of more than one byte.
///
/// # Safety
/// As for [`move_bytes`].
pub unsafe extern "C" fn move_whole(from: *const u8, to: *mut u8, count: usize) {
    // SAFETY: the caller vouches for both runs.
    unsafe { weft_runtime::memory::blocks::copy(from, to, count) }
}

/// Gives null if `Object.clone` must throw or collect.
pub extern "C" fn try_clone(cx: &Context, original: Ref) -> Ref {
    let is_cloneable = original.shape().is_array() || known_class!("java/lang/Cloneable").is_instance(original);
    is_cloneable.then(|| cx.try_allocate_copy(original)).flatten().unwrap_or(Ref::NULL)
}

/// Gives null if `Array.newInstance` must throw, collect or make the array's class.
pub extern "C" fn try_new_array(cx: &Context, component: Ref, length: i32) -> Ref {
    let class = (!component.is_null()).then(|| Class::from_mirror(component).existing_array_class()).flatten();
    let is_small = (0..=MAX_NURSERY_OBJECT_SIZE as i32).contains(&length);
    class
        .filter(|_| is_small)
        .and_then(|class| cx.mutator.try_new_array(&class.shape, length as u32))
        .unwrap_or(Ref::NULL)
}

pub extern "C" fn is_instance(mirror: Ref, object: Ref) -> i32 {
    (!object.is_null() && class_of(object).is_subtype_of(Class::from_mirror(mirror))).into()
}

pub extern "C" fn is_assignable_from(mirror: Ref, other: Ref) -> i32 {
    Class::from_mirror(other).is_subtype_of(Class::from_mirror(mirror)).into()
}

pub extern "C" fn float_remainder(dividend: f32, divisor: f32) -> f32 {
    dividend % divisor
}

pub extern "C" fn double_remainder(dividend: f64, divisor: f64) -> f64 {
    // The library divides bit by bit, and scripts mostly take remainders of whole numbers.
    let whole = |value: f64| Some(value as i64).filter(|&it| it as f64 == value && it != i64::MAX);
    let remainder = whole(dividend).zip(whole(divisor)).and_then(|(dividend, divisor)| dividend.checked_rem(divisor));
    remainder.map_or_else(|| dividend % divisor, |remainder| (remainder as f64).copysign(dividend))
}

/// What a call of `method` runs on `receiver`, or zero if the call must throw.
pub extern "C" fn select_for(receiver: Ref, method: &'static Method) -> Option<&'static Method> {
    class_of(receiver).try_select(method).ok()
}

/// A leaf that is called with every register preserved. It finds a second word in the first of `Port::arguments`, and
/// leaves its answer there.
pub type Question = extern "C" fn(&mut Context, Slot);

/// `(object, address of the slot)`.
pub extern "C" fn remember(cx: &mut Context, object: Slot) {
    let slot = ptr::with_exposed_provenance_mut(cx.port.arguments[0] as usize);
    weft_heap::write_barrier_slow(&cx.mutator, object.reference(), slot);
}

pub extern "C" fn try_enter_monitor(cx: &mut Context, object: Slot) {
    cx.port.arguments[0] = monitor::try_enter(cx, object.reference()).into();
}

/// Gives whether the thread owned the monitor.
pub extern "C" fn try_exit_monitor(cx: &mut Context, object: Slot) {
    cx.port.arguments[0] = monitor::try_exit(cx, object.reference()).into();
}

/// `(class, target)`.
pub extern "C" fn is_subtype(cx: &mut Context, class: Slot) {
    cx.port.arguments[0] = class_in(class).is_subtype_of(class_in(cx.arguments()[0])).into();
}

pub extern "C" fn is_usable(cx: &mut Context, class: Slot) {
    cx.port.arguments[0] = class_in(class).is_usable_by(cx).into();
}

/// True for one guard in a few dozen, in an order that each OS thread repeats from run to run.
pub extern "C" fn is_unlucky(cx: &mut Context, _: Slot) {
    thread_local! {
        static DICE: RefCell<fastrand::Rng> = const { RefCell::new(fastrand::Rng::with_seed(0)) };
    }
    cx.port.arguments[0] = DICE.with_borrow_mut(|dice| dice.u32(..48) == 0).into();
}

/// `(class, method)`. Gives zero if the call must throw.
pub extern "C" fn select(cx: &mut Context, class: Slot) {
    // SAFETY: compiled code passes the address of a method that it depends on.
    let method = unsafe { &*ptr::with_exposed_provenance::<Method>(cx.port.arguments[0] as usize) };
    let selected = class_in(class).try_select(method);
    cx.port.arguments[0] = selected.map_or(0, |selected| ptr::from_ref(selected).expose_provenance() as u64);
}
