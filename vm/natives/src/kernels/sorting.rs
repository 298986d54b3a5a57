//! Sorting arrays of numbers. The JDK's own code splits a long array, and comes back here with the parts.

use std::cmp::Ordering;

use weft_runtime::object::{elements, elements_mut, has_run};
use weft_runtime::{Context, Primitive, Ref, Step, native};

use super::{run, run_mut};
use crate::table::{Table, table};

macro_rules! sort {
    ($order:expr) => {
        native!(|cx: &mut Context, _sorter: Ref, array: Ref, _depth: i32, start: i32, end: i32| {
            sort(cx, array, start, end.wrapping_sub(start), $order)
        })
    };
}

pub const TABLE: Table = table! {
    "java/util/DualPivotQuicksort" {
        "sort" "(Ljava/util/DualPivotQuicksort$Sorter;[IIII)V" => sort!(i32::cmp),
        "sort" "(Ljava/util/DualPivotQuicksort$Sorter;[JIII)V" => sort!(i64::cmp),
        "sort" "(Ljava/util/DualPivotQuicksort$Sorter;[DIII)V" => sort!(f64::total_cmp),
    }
};

/// A thread cannot be stopped meanwhile, and this many take about a quarter of a time slice.
const MOST_ELEMENTS: i32 = 1 << 14;

fn sort<T: Primitive>(
    cx: &mut Context,
    mut array: Ref,
    start: i32,
    count: i32,
    order: impl FnMut(&T, &T) -> Ordering,
) -> Step {
    if count > MOST_ELEMENTS || !has_run(array, start, count) {
        return cx.run_original();
    }
    // A copy, since Rust's sort may panic if another thread changes what it compares.
    let mut values = run(elements::<T>(&array), start, count).to_vec();
    values.sort_unstable_by(order);
    run_mut(elements_mut(&mut array), start, count).copy_from_slice(&values);
    Step::CONTINUE
}
