//! `Arrays.fill` of integers. The JDK's own code throws for a bad range.

use weft_runtime::object::{elements_mut, has_run};
use weft_runtime::{Context, Primitive, Ref, Step, frameless};

use super::run_mut;
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/util/Arrays" {
        "fill" "([BB)V" => whole!(i8),
        "fill" "([ZZ)V" => whole!(bool),
        "fill" "([CC)V" => whole!(u16),
        "fill" "([SS)V" => whole!(i16),
        "fill" "([II)V" => whole!(i32),
        "fill" "([JJ)V" => whole!(i64),
        "fill" "([BIIB)V" => part!(i8),
        "fill" "([ZIIZ)V" => part!(bool),
        "fill" "([CIIC)V" => part!(u16),
        "fill" "([SIIS)V" => part!(i16),
        "fill" "([IIII)V" => part!(i32),
        "fill" "([JIIJ)V" => part!(i64),
    }
};

macro_rules! or_original {
    (|$($name:ident: $of_type:ty),*| $attempt:expr) => {
        frameless!(
            |_, _| false,
            |cx: &mut Context, $($name: $of_type),*| if $attempt { Step::CONTINUE } else { cx.run_original() },
            |_: &mut Context, $($name: $of_type),*| $attempt
        )
    };
}

macro_rules! whole {
    ($element:ty) => {
        or_original!(
            |array: Ref, value: $element| !array.is_null() && fill(array, 0, array.array_length() as i32, value)
        )
    };
}

macro_rules! part {
    ($element:ty) => {
        or_original!(
            |array: Ref, start: i32, end: i32, value: $element| !array.is_null() && fill(array, start, end, value)
        )
    };
}

use {or_original, part, whole};

/// False if the range is bad.
fn fill<T: Primitive>(mut array: Ref, start: i32, end: i32, value: T) -> bool {
    let is_within = start <= end && has_run(array, start, end.wrapping_sub(start));
    if is_within {
        run_mut(elements_mut(&mut array), start, end - start).fill(value);
    }
    is_within
}
