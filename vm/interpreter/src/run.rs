//! The loop.

use weft_runtime::execution::frame::Pending;
use weft_runtime::execution::sites::{TypeProfile, bump};
use weft_runtime::heap::{ARRAY_ELEMENTS_OFFSET, order_stores};
use weft_runtime::memory::arena::Low;
use weft_runtime::thread::monitor;
use weft_runtime::{Body, Class, Context, Field, Kind, Method, Ref, Slot, Step, class_of, object};

use crate::op::{Op, Word};
use crate::registers::Registers;
use crate::slow;
use crate::specialize::specialize;

/// Hands `value` to the top frame, which is interpreted, and runs until there is a step for the driver.
pub fn interpret(cx: &mut Context, value: Slot) -> Step {
    let frame = cx.method_frame();
    assert!(frame.method().is_bytecode());
    // SAFETY: the frame is the top one, and its code was verified or is the JDK's.
    unsafe {
        let mut registers = Registers::of(frame);
        registers.receive(value);
        run(cx, registers)
    }
}

/// # Safety
/// `r` describes the top frame, whose code is well typed. Each arm then does only what its instruction allows.
#[inline(always)]
#[allow(unsafe_op_in_unsafe_fn, reason = "every arm rests on the one contract")]
unsafe fn run(cx: &mut Context, mut r: Registers) -> Step {
    let mut word = r.word();

    /// Saves the frame and returns a step, after which the instruction is finished as given, or else tried again.
    macro_rules! leave {
        ($step:expr) => {
            leave!(0, 0, $step)
        };
        ($advance:expr, $result_slots:expr, $step:expr) => {{
            r.record(Pending { advance: $advance, result_slots: $result_slots });
            r.publish(cx);
            return Step::from($step);
        }};
    }
    macro_rules! next {
        ($length:expr) => {{
            r.advance($length as isize);
            word = r.word();
        }};
    }
    macro_rules! push {
        ($length:expr, $value:expr, $slots:expr) => {{
            let value = $value;
            r.push_slots(value, $slots);
            next!($length)
        }};
    }
    macro_rules! store_local {
        ($length:expr, $slots:expr) => {{
            *r.local(word.unsigned()) = r.pop_slots($slots);
            next!($length)
        }};
    }
    macro_rules! increment {
        ($length:expr) => {{
            let local = r.local(word.unsigned());
            *local = Slot::of((*local).get::<i32>().wrapping_add(r.int(1)));
            next!($length)
        }};
    }
    macro_rules! shuffle {
        ($popped:literal, $order:expr) => {{
            r.shuffle::<$popped>(&$order);
            next!(1)
        }};
    }
    macro_rules! unary {
        (|$a:ident: $type:ty| $result:expr) => {{
            let $a = r.pop::<$type>();
            r.push($result);
            next!(1)
        }};
    }
    macro_rules! binary {
        (|$a:ident: $left:ty, $b:ident: $right:ty| $result:expr) => {{
            let $b = r.pop::<$right>();
            unary!(|$a: $left| $result)
        }};
        ($type:ty, $function:path) => {
            binary!(|a: $type, b: $type| $function(a, b))
        };
    }
    macro_rules! divide {
        ($type:ty, $function:path) => {
            binary!(|a: $type, b: $type| if b == 0 { leave!(cx.throw_division_by_zero()) } else { $function(a, b) })
        };
    }
    macro_rules! jump {
        ($distance:expr) => {{
            let distance: i32 = $distance;
            r.advance(distance as isize);
            if distance <= 0 && (r.frame.method().count_loop() | cx.is_polled()) {
                leave!(slow::loop_interrupted(cx, r.bci()));
            }
            word = r.word();
        }};
    }
    macro_rules! branch {
        (|$a:ident: $type:ty| $taken:expr) => {{
            let $a = r.pop::<$type>();
            if $taken {
                bump(r.cell(1));
                jump!(word.signed())
            } else {
                bump(r.cell(2));
                next!(3)
            }
        }};
        ($type:ty, $comparison:tt) => {{
            let b = r.pop::<$type>();
            branch!(|a: $type| a $comparison b)
        }};
    }
    macro_rules! non_null {
        ($object:expr) => {{
            let object: Ref = $object;
            if object.is_null() {
                leave!(slow::null_pointer(cx));
            }
            object
        }};
    }
    /// Pops an index and an array, and gives the array with the element's offset.
    macro_rules! element {
        ($type:ty) => {{
            let index = r.pop::<i32>();
            let array = r.pop::<Ref>();
            if array.is_null() || index as u32 >= array.array_length() {
                leave!(slow::bad_element(cx, array, index));
            }
            (array, ARRAY_ELEMENTS_OFFSET + index as u32 as usize * size_of::<$type>())
        }};
    }
    macro_rules! load_element {
        ($type:ty) => {{
            let (array, offset) = element!($type);
            r.push(array.load::<$type>(offset));
            next!(1)
        }};
    }
    macro_rules! store_element {
        ($type:ty) => {{
            let value = r.pop::<$type>();
            let (array, offset) = element!($type);
            array.store(offset, value);
            next!(1)
        }};
    }
    macro_rules! get {
        ($type:ty, $holder:expr) => {{
            let holder = $holder;
            r.push(holder.load::<$type>(word.unsigned()));
            next!(3)
        }};
    }
    macro_rules! put {
        ($type:ty) => {{
            let value = r.pop::<$type>();
            non_null!(r.pop()).store(word.unsigned(), value);
            next!(3)
        }};
    }
    macro_rules! get_any {
        ($holder:expr) => {{
            let field = r.low::<Field>(1).get();
            push!(3, object::load_field($holder, field), field.kind.slots())
        }};
    }
    macro_rules! put_any {
        ($holder:expr) => {{
            let field = r.low::<Field>(1).get();
            let value = r.pop_slots(field.kind.slots());
            object::store_field(cx, $holder, field, value);
            next!(3)
        }};
    }
    macro_rules! finish_method {
        ($value:expr) => {{
            let value = $value;
            if !r.try_leave() {
                leave!(slow::leave(cx, value));
            }
            r.receive(value);
            word = r.word();
        }};
    }
    /// Leaves with a call's arguments, which have been dropped, in flight.
    macro_rules! leave_calling {
        ($callee:expr, $step:expr) => {{
            r.copy_dropped(cx.port.arguments.as_mut_ptr().cast(), $callee.argument_slots.into());
            leave!(word.call_shape().length, word.call_shape().result_slots, $step)
        }};
    }
    macro_rules! call {
        ($callee:expr) => {{
            let low: Low<Method> = $callee;
            let (callee, shape) = (low.get(), word.call_shape());
            r.record(Pending { advance: shape.length, result_slots: shape.result_slots });
            match callee.body {
                Body::Bytecode if stays_interpreted(callee) && r.try_enter(cx, low) => word = r.word(),
                Body::Leaf(leaf) => {
                    push!(shape.length, leaf(cx, r.dropped(callee.argument_slots.into())), shape.result_slots.into())
                }
                _ => leave_calling!(callee, Step::Call(callee)),
            }
        }};
    }
    /// Drops a call's arguments, and gives the receiver.
    macro_rules! receiver {
        () => {
            non_null!(r.pop_slots(word.call_shape().argument_slots.into()).reference())
        };
    }
    macro_rules! dispatch {
        (|$class:ident, $resolved:ident| $named:expr, $is_checked:expr) => {{
            let $class = class_of(receiver!());
            let $resolved = r.low::<Method>(1).get();
            r.low::<TypeProfile>(2).get().record($class);
            match $class.selected($resolved) {
                Some(selected) if $is_checked => call!(Low::new(selected)),
                _ => leave_calling!($resolved, slow::select(cx, $resolved, $named)),
            }
        }};
    }

    loop {
        use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Sub};
        match word.op() {
            Op::Unspecialized => {
                r.record(Pending::RETRY);
                r.publish(cx);
                word = match specialize(cx) {
                    Ok(word) => word,
                    Err(step) => return step,
                };
                r = Registers::of(cx.method_frame());
            }
            Op::Nop => next!(1),

            Op::Const1 => push!(1, Slot::of(word.signed()), 1),
            Op::Const2 => push!(2, Slot::of(word.signed()), 1),
            Op::Const3 => push!(3, Slot::of(word.signed()), 1),
            Op::ConstLong => push!(1, Slot::of(word.signed()), 2),
            Op::ConstFloat => push!(1, Slot(word.high_bits().into()), 1),
            Op::ConstDouble => push!(1, Slot(u64::from(word.high_bits()) << 32), 2),
            Op::LdcNarrow => push!(word.unsigned(), Slot::of(r.int(1)), 1),
            Op::LdcWide => push!(3, Slot(Slot::of(r.int(1)).0 | Slot::of(r.int(2)).0 << 32), 2),
            Op::LdcReference => push!(word.unsigned(), root(r.int(1)), 1),

            Op::Load1 => push!(1, *r.local(word.unsigned()), 1),
            Op::Load2 => push!(2, *r.local(word.unsigned()), 1),
            Op::Load4 => push!(4, *r.local(word.unsigned()), 1),
            Op::LoadWide1 => push!(1, *r.local(word.unsigned()), 2),
            Op::LoadWide2 => push!(2, *r.local(word.unsigned()), 2),
            Op::LoadWide4 => push!(4, *r.local(word.unsigned()), 2),
            Op::Store1 => store_local!(1, 1),
            Op::Store2 => store_local!(2, 1),
            Op::Store4 => store_local!(4, 1),
            Op::StoreWide1 => store_local!(1, 2),
            Op::StoreWide2 => store_local!(2, 2),
            Op::StoreWide4 => store_local!(4, 2),
            Op::Increment3 => increment!(3),
            Op::Increment6 => increment!(6),

            Op::LoadByte => load_element!(i8),
            Op::LoadChar => load_element!(u16),
            Op::LoadShort => load_element!(i16),
            Op::LoadInt => load_element!(i32),
            Op::LoadLong => load_element!(i64),
            Op::LoadReference => load_element!(Ref),
            Op::StoreByte => {
                let value = r.pop::<i8>();
                let (array, offset) = element!(i8);
                let holds_booleans = || class_of(array).component().is_some_and(|it| it.kind() == Kind::Boolean);
                array.store(offset, if value as u8 > 1 && holds_booleans() { value & 1 } else { value });
                next!(1)
            }
            Op::StoreShort => store_element!(i16),
            Op::StoreInt => store_element!(i32),
            Op::StoreLong => store_element!(i64),
            Op::StoreReference => {
                let value = r.pop::<Ref>();
                let (array, offset) = element!(Ref);
                if !value.is_null() && !class_of(value).is_subtype_of(class_of(array).component().unwrap_unchecked()) {
                    leave!(slow::array_store(cx, value));
                }
                cx.mutator.write_reference(array, offset, value);
                next!(1)
            }
            Op::ArrayLength => unary!(|array: Ref| non_null!(array).array_length() as i32),

            Op::Pop => shuffle!(1, []),
            Op::Pop2 => shuffle!(2, []),
            Op::Dup => push!(1, r.peek(1), 1),
            Op::DupX1 => shuffle!(2, [1, 0, 1]),
            Op::DupX2 => shuffle!(3, [2, 0, 1, 2]),
            Op::Dup2 => shuffle!(2, [0, 1, 0, 1]),
            Op::Dup2X1 => shuffle!(3, [1, 2, 0, 1, 2]),
            Op::Dup2X2 => shuffle!(4, [2, 3, 0, 1, 2, 3]),
            Op::Swap => shuffle!(2, [1, 0]),

            Op::IntAdd => binary!(i32, i32::wrapping_add),
            Op::IntSub => binary!(i32, i32::wrapping_sub),
            Op::IntMul => binary!(i32, i32::wrapping_mul),
            Op::IntDiv => divide!(i32, i32::wrapping_div),
            Op::IntRem => divide!(i32, i32::wrapping_rem),
            Op::IntShl => binary!(|a: i32, b: i32| a.wrapping_shl(b as u32)),
            Op::IntShr => binary!(|a: i32, b: i32| a.wrapping_shr(b as u32)),
            Op::IntUshr => binary!(|a: i32, b: i32| (a as u32).wrapping_shr(b as u32) as i32),
            Op::IntAnd => binary!(i32, i32::bitand),
            Op::IntOr => binary!(i32, i32::bitor),
            Op::IntXor => binary!(i32, i32::bitxor),
            Op::IntNegate => unary!(|a: i32| a.wrapping_neg()),
            Op::LongAdd => binary!(i64, i64::wrapping_add),
            Op::LongSub => binary!(i64, i64::wrapping_sub),
            Op::LongMul => binary!(i64, i64::wrapping_mul),
            Op::LongDiv => divide!(i64, i64::wrapping_div),
            Op::LongRem => divide!(i64, i64::wrapping_rem),
            Op::LongShl => binary!(|a: i64, b: i32| a.wrapping_shl(b as u32)),
            Op::LongShr => binary!(|a: i64, b: i32| a.wrapping_shr(b as u32)),
            Op::LongUshr => binary!(|a: i64, b: i32| (a as u64).wrapping_shr(b as u32) as i64),
            Op::LongAnd => binary!(i64, i64::bitand),
            Op::LongOr => binary!(i64, i64::bitor),
            Op::LongXor => binary!(i64, i64::bitxor),
            Op::LongNegate => unary!(|a: i64| a.wrapping_neg()),
            Op::FloatAdd => binary!(f32, f32::add),
            Op::FloatSub => binary!(f32, f32::sub),
            Op::FloatMul => binary!(f32, f32::mul),
            Op::FloatDiv => binary!(f32, f32::div),
            Op::FloatRem => binary!(f32, f32::rem),
            Op::FloatNegate => unary!(|a: f32| -a),
            Op::DoubleAdd => binary!(f64, f64::add),
            Op::DoubleSub => binary!(f64, f64::sub),
            Op::DoubleMul => binary!(f64, f64::mul),
            Op::DoubleDiv => binary!(f64, f64::div),
            Op::DoubleRem => binary!(f64, f64::rem),
            Op::DoubleNegate => unary!(|a: f64| -a),

            Op::IntToByte => unary!(|a: i32| a as i8),
            Op::IntToChar => unary!(|a: i32| a as u16),
            Op::IntToShort => unary!(|a: i32| a as i16),
            Op::IntToLong => unary!(|a: i32| i64::from(a)),
            Op::IntToFloat => unary!(|a: i32| a as f32),
            Op::IntToDouble => unary!(|a: i32| f64::from(a)),
            Op::LongToInt => unary!(|a: i64| a as i32),
            Op::LongToFloat => unary!(|a: i64| a as f32),
            Op::LongToDouble => unary!(|a: i64| a as f64),
            Op::FloatToInt => unary!(|a: f32| a as i32),
            Op::FloatToLong => unary!(|a: f32| a as i64),
            Op::FloatToDouble => unary!(|a: f32| f64::from(a)),
            Op::DoubleToInt => unary!(|a: f64| a as i32),
            Op::DoubleToLong => unary!(|a: f64| a as i64),
            Op::DoubleToFloat => unary!(|a: f64| a as f32),

            Op::LongCompare => binary!(|a: i64, b: i64| a.cmp(&b) as i32),
            Op::FloatCompare => binary!(|a: f32, b: f32| a.partial_cmp(&b).map_or(word.signed(), |order| order as i32)),
            Op::DoubleCompare => {
                binary!(|a: f64, b: f64| a.partial_cmp(&b).map_or(word.signed(), |order| order as i32))
            }

            Op::IfZero => branch!(|a: i32| a == 0),
            Op::IfNotZero => branch!(|a: i32| a != 0),
            Op::IfNegative => branch!(|a: i32| a < 0),
            Op::IfNotNegative => branch!(|a: i32| a >= 0),
            Op::IfPositive => branch!(|a: i32| a > 0),
            Op::IfNotPositive => branch!(|a: i32| a <= 0),
            Op::IfEq => branch!(i32, ==),
            Op::IfNe => branch!(i32, !=),
            Op::IfLt => branch!(i32, <),
            Op::IfGe => branch!(i32, >=),
            Op::IfGt => branch!(i32, >),
            Op::IfLe => branch!(i32, <=),
            Op::IfNull => branch!(|a: Ref| a.is_null()),
            Op::IfNotNull => branch!(|a: Ref| !a.is_null()),
            Op::IfSame => branch!(Ref, ==),
            Op::IfNotSame => branch!(Ref, !=),
            Op::Goto => jump!(word.signed()),
            Op::Jsr => {
                r.push(r.int(1));
                next!(word.signed())
            }
            Op::Ret => jump!((*r.local(word.unsigned())).get::<i32>() - r.bci() as i32),
            Op::TableSwitch => {
                let index = r.pop::<i32>().wrapping_sub(r.int(2)) as u32;
                jump!(if index < r.int(1) as u32 { r.int(3 + index as usize) } else { word.signed() })
            }
            Op::LookupSwitch => {
                let key = r.pop();
                jump!(look_up(r, word, key))
            }

            Op::Return => finish_method!(r.peek(word.unsigned())),
            Op::ReturnVoid => {
                // Publishes a constructor's final fields.
                order_stores();
                finish_method!(Slot::VOID)
            }
            Op::ReturnNarrowed => finish_method!(narrow(r.peek(1), Kind::ALL[word.unsigned()])),

            Op::GetByte => get!(i8, non_null!(r.pop())),
            Op::GetChar => get!(u16, non_null!(r.pop())),
            Op::GetInt => get!(i32, non_null!(r.pop())),
            Op::GetLong => get!(i64, non_null!(r.pop())),
            Op::GetReference => get!(Ref, non_null!(r.pop())),
            Op::GetField => get_any!(non_null!(r.pop())),
            Op::PutInt => put!(i32),
            Op::PutLong => put!(i64),
            Op::PutReference => {
                let value = r.pop();
                let holder = non_null!(r.pop());
                cx.mutator.write_reference(holder, word.unsigned(), value);
                next!(3)
            }
            Op::PutField => put_any!(non_null!(r.pop())),
            Op::GetStaticInt => get!(i32, r.low::<Class>(2).get().mirror()),
            Op::GetStaticReference => get!(Ref, r.low::<Class>(2).get().mirror()),
            Op::GetStatic => get_any!(r.low::<Class>(2).get().mirror()),
            Op::PutStatic => put_any!(r.low::<Class>(2).get().mirror()),

            Op::CallStatic => {
                r.pop_slots(word.call_shape().argument_slots.into());
                bump(r.cell(2));
                call!(r.low(1))
            }
            Op::CallDirect => {
                receiver!();
                bump(r.cell(2));
                call!(r.low(1))
            }
            Op::CallVirtual => dispatch!(|class, resolved| resolved.class, true),
            Op::CallThroughInterface => {
                let named = r.low::<Class>(3).get();
                dispatch!(|class, resolved| named, class.is_subtype_of(named))
            }
            Op::CallWithAppendix => {
                r.push_slots(root(r.int(2)), 0);
                r.pop_slots(word.call_shape().argument_slots.into());
                call!(r.low(1))
            }

            Op::New => {
                let class = r.low::<Class>(1).get();
                let Some(object) = cx.mutator.try_new_instance(&class.shape) else {
                    leave!(3, 1, slow::new_instance(cx, class))
                };
                push!(3, object.into(), 1)
            }
            Op::NewArray => {
                let (class, length) = (r.low::<Class>(1).get(), r.pop::<i32>());
                let array =
                    u32::try_from(length).ok().and_then(|length| cx.mutator.try_new_array(&class.shape, length));
                let Some(array) = array else {
                    leave!(word.unsigned() as u8, 1, slow::new_array(cx, class, r.dropped(1)))
                };
                push!(word.unsigned(), array.into(), 1)
            }
            Op::NewMultiArray => {
                r.pop_slots(word.unsigned());
                leave!(4, 1, slow::new_array(cx, r.low(1).get(), r.dropped(word.unsigned())))
            }
            Op::CheckCast => {
                let object = r.peek(1).reference();
                if test_type(r, object) == Some(false) {
                    leave!(cx.throw_class_cast(class_of(object), r.low(1).get()));
                }
                next!(3)
            }
            Op::InstanceOf => {
                let object = r.pop();
                push!(3, Slot::of(test_type(r, object) == Some(true)), 1)
            }

            Op::Throw => {
                let exception = non_null!(r.pop());
                leave!(cx.throw_object(exception))
            }
            Op::MonitorEnter => {
                let object = non_null!(r.pop());
                if !monitor::try_enter(cx, object) {
                    leave!(1, 0, monitor::enter(cx, object));
                }
                next!(1)
            }
            Op::MonitorExit => {
                let object = non_null!(r.pop());
                if !monitor::try_exit(cx, object) {
                    leave!(1, 0, monitor::exit(cx, object).map(|()| Slot::VOID));
                }
                next!(1)
            }
        }
    }
}

/// Counts a call of a method with bytecode, and tells whether the loop can make it without the driver.
#[inline(always)]
fn stays_interpreted(callee: &Method) -> bool {
    callee.compiled_entry().is_none() && !callee.is_synchronized() && !callee.count_call()
}

/// # Safety
/// `address` is that of a root.
#[inline(always)]
unsafe fn root(address: i32) -> Slot {
    // SAFETY: roots that instructions name are never released.
    unsafe { *std::ptr::with_exposed_provenance(address as u32 as usize) }
}

#[inline(always)]
fn narrow(value: Slot, kind: Kind) -> Slot {
    match kind {
        Kind::Boolean => Slot(value.0 & 1),
        Kind::Byte => Slot::of(value.get::<i8>()),
        Kind::Char => Slot::of(value.get::<u16>()),
        _ => Slot::of(value.get::<i16>()),
    }
}

/// Profiles the operand of a cast, and tells whether it is an instance. Null gives `None`.
///
/// # Safety
/// `r` stands at a specialized cast.
#[inline(always)]
unsafe fn test_type(r: Registers, object: Ref) -> Option<bool> {
    // SAFETY: a cast has these in its cells.
    let (class, profile) = unsafe { (r.low::<Class>(1).get(), r.low::<TypeProfile>(2).get()) };
    if object.is_null() {
        profile.record_null();
        return None;
    }
    profile.record(class_of(object));
    Some(class_of(object).is_subtype_of(class))
}

/// The distance to the case for `key`.
///
/// # Safety
/// `r` stands at a specialized `lookupswitch`.
#[inline(always)]
unsafe fn look_up(r: Registers, word: Word, key: i32) -> i32 {
    // SAFETY: the cells hold a count and that many pairs, which no longer change.
    let cases = unsafe { std::slice::from_raw_parts(r.cell(2).as_ptr().cast::<[i32; 2]>(), r.int(1) as usize) };
    cases.binary_search_by_key(&key, |&[key, _]| key).map_or(word.signed(), |index| cases[index][1])
}
