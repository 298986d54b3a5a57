//! `Unsafe`: single values, plain and atomic.
//!
//! A place is an object and an offset or, with a null object, an address. The Java caller vouches that it holds a value
//! of the accessor's type, aligned if the access is atomic: that is the contract of `Unsafe`.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI8, AtomicI16, AtomicI32, AtomicI64, AtomicU16, fence};

use weft_runtime::execution::native::{Argument, Returned};
use weft_runtime::{Context, Ref, leaf};

use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "jdk/internal/misc/Unsafe" {
        "registerNatives" => leaf!(super::nothing),
        "fullFence" => leaf!(|_: &mut Context| fence(SeqCst)),

        "getBoolean" "(Ljava/lang/Object;J)Z" => leaf!(get::<bool>),
        "getByte" "(Ljava/lang/Object;J)B" => leaf!(get::<i8>),
        "getChar" "(Ljava/lang/Object;J)C" => leaf!(get::<u16>),
        "getShort" "(Ljava/lang/Object;J)S" => leaf!(get::<i16>),
        "getInt" "(Ljava/lang/Object;J)I" => leaf!(get::<i32>),
        "getLong" "(Ljava/lang/Object;J)J" => leaf!(get::<i64>),
        "getFloat" "(Ljava/lang/Object;J)F" => leaf!(get::<f32>),
        "getDouble" "(Ljava/lang/Object;J)D" => leaf!(get::<f64>),
        "getReference" => leaf!(get::<Ref>),

        "putBoolean" "(Ljava/lang/Object;JZ)V" => leaf!(put::<bool>),
        "putByte" "(Ljava/lang/Object;JB)V" => leaf!(put::<i8>),
        "putChar" "(Ljava/lang/Object;JC)V" => leaf!(put::<u16>),
        "putShort" "(Ljava/lang/Object;JS)V" => leaf!(put::<i16>),
        "putInt" "(Ljava/lang/Object;JI)V" => leaf!(put::<i32>),
        "putLong" "(Ljava/lang/Object;JJ)V" => leaf!(put::<i64>),
        "putFloat" "(Ljava/lang/Object;JF)V" => leaf!(put::<f32>),
        "putDouble" "(Ljava/lang/Object;JD)V" => leaf!(put::<f64>),
        "putReference" => leaf!(put::<Ref>),

        "getBooleanVolatile" => leaf!(get_volatile::<bool>),
        "getByteVolatile" => leaf!(get_volatile::<i8>),
        "getCharVolatile" => leaf!(get_volatile::<u16>),
        "getShortVolatile" => leaf!(get_volatile::<i16>),
        "getIntVolatile" => leaf!(get_volatile::<i32>),
        "getLongVolatile" => leaf!(get_volatile::<i64>),
        "getFloatVolatile" => leaf!(get_volatile::<f32>),
        "getDoubleVolatile" => leaf!(get_volatile::<f64>),
        "getReferenceVolatile" => leaf!(get_volatile::<Ref>),

        "putBooleanVolatile" => leaf!(put_volatile::<bool>),
        "putByteVolatile" => leaf!(put_volatile::<i8>),
        "putCharVolatile" => leaf!(put_volatile::<u16>),
        "putShortVolatile" => leaf!(put_volatile::<i16>),
        "putIntVolatile" => leaf!(put_volatile::<i32>),
        "putLongVolatile" => leaf!(put_volatile::<i64>),
        "putFloatVolatile" => leaf!(put_volatile::<f32>),
        "putDoubleVolatile" => leaf!(put_volatile::<f64>),
        "putReferenceVolatile" => leaf!(put_volatile::<Ref>),

        "compareAndSetInt" => leaf!(compare_and_set::<i32>),
        "compareAndSetLong" => leaf!(compare_and_set::<i64>),
        "compareAndSetReference" => leaf!(compare_and_set::<Ref>),
        "compareAndExchangeInt" => leaf!(compare_and_exchange::<i32>),
        "compareAndExchangeLong" => leaf!(compare_and_exchange::<i64>),
        "compareAndExchangeReference" => leaf!(compare_and_exchange::<Ref>),
    }
};

/// An integer that can be accessed atomically.
///
/// # Safety
/// Each method needs a valid, aligned `place`.
trait Word: Copy + Eq {
    unsafe fn load(place: *mut Self) -> Self;
    unsafe fn store(place: *mut Self, value: Self);
    /// Returns the value that was there.
    unsafe fn compare_exchange(place: *mut Self, expected: Self, value: Self) -> Self;
}

macro_rules! words {
    ($($word:ty => $atomic:ty),*) => {$(
        impl Word for $word {
            unsafe fn load(place: *mut Self) -> Self {
                // SAFETY: the caller vouches for the place.
                unsafe { <$atomic>::from_ptr(place) }.load(SeqCst)
            }

            unsafe fn store(place: *mut Self, value: Self) {
                // SAFETY: as in `load`.
                unsafe { <$atomic>::from_ptr(place) }.store(value, SeqCst)
            }

            unsafe fn compare_exchange(place: *mut Self, expected: Self, value: Self) -> Self {
                // SAFETY: as in `load`.
                let (Ok(found) | Err(found)) = unsafe { <$atomic>::from_ptr(place) }.compare_exchange(expected, value, SeqCst, SeqCst);
                found
            }
        }
    )*};
}

words!(i8 => AtomicI8, u16 => AtomicU16, i16 => AtomicI16, i32 => AtomicI32, i64 => AtomicI64);

/// A Java value, and the word that it is stored as.
trait Stored: Argument + Returned + Copy {
    type Word: Word;
    const IS_REFERENCE: bool = false;
    fn from_word(word: Self::Word) -> Self;
    fn to_word(self) -> Self::Word;
}

macro_rules! stored {
    ($($type:ty as $word:ty: $from:expr, $to:expr $(, $is_reference:ident)?;)*) => {$(
        impl Stored for $type {
            type Word = $word;
            $(const $is_reference: bool = true;)?

            fn from_word(word: $word) -> Self {
                const FROM: fn($word) -> $type = $from;
                FROM(word)
            }

            fn to_word(self) -> $word {
                const TO: fn($type) -> $word = $to;
                TO(self)
            }
        }
    )*};
}

stored! {
    bool as i8: |word| word != 0, i8::from;
    i8 as i8: i8::from, i8::from;
    u16 as u16: u16::from, u16::from;
    i16 as i16: i16::from, i16::from;
    i32 as i32: i32::from, i32::from;
    i64 as i64: i64::from, i64::from;
    f32 as i32: |word| f32::from_bits(word as u32), |value| value.to_bits() as i32;
    f64 as i64: |word| f64::from_bits(word as u64), |value| value.to_bits() as i64;
    Ref as i64: |word| Ref::from_bits(word as u64), |object| object.to_bits() as i64, IS_REFERENCE;
}

fn place<T: Stored>(object: Ref, offset: i64) -> *mut T::Word {
    object.field_address(offset as usize).cast()
}

fn after_store<T: Stored>(cx: &Context, object: Ref, offset: i64) {
    if T::IS_REFERENCE {
        cx.mutator.post_write_slot(object, offset as usize);
    }
}

fn get<T: Stored>(_: &mut Context, _this: Ref, object: Ref, offset: i64) -> T {
    // SAFETY: the contract of `Unsafe`.
    T::from_word(unsafe { place::<T>(object, offset).read_unaligned() })
}

fn put<T: Stored>(cx: &mut Context, _this: Ref, object: Ref, offset: i64, value: T) {
    // SAFETY: the contract of `Unsafe`.
    unsafe { place::<T>(object, offset).write_unaligned(value.to_word()) };
    after_store::<T>(cx, object, offset);
}

fn get_volatile<T: Stored>(_: &mut Context, _this: Ref, object: Ref, offset: i64) -> T {
    // SAFETY: the contract of `Unsafe`.
    T::from_word(unsafe { Word::load(place::<T>(object, offset)) })
}

fn put_volatile<T: Stored>(cx: &mut Context, _this: Ref, object: Ref, offset: i64, value: T) {
    // SAFETY: the contract of `Unsafe`.
    unsafe { Word::store(place::<T>(object, offset), value.to_word()) };
    after_store::<T>(cx, object, offset);
}

fn compare_and_exchange<T: Stored>(cx: &mut Context, _this: Ref, object: Ref, offset: i64, expected: T, value: T) -> T {
    // SAFETY: the contract of `Unsafe`.
    let found = unsafe { Word::compare_exchange(place::<T>(object, offset), expected.to_word(), value.to_word()) };
    if found == expected.to_word() {
        after_store::<T>(cx, object, offset);
    }
    T::from_word(found)
}

fn compare_and_set<T: Stored>(cx: &mut Context, this: Ref, object: Ref, offset: i64, expected: T, value: T) -> bool {
    compare_and_exchange(cx, this, object, offset, expected, value).to_word() == expected.to_word()
}
