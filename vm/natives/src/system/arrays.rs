//! `System.arraycopy`, with HotSpot's messages.

use weft_runtime::{Class, Context, Exception, Kind, Ref, Result, Thrown, class_of, native, object};

use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "java/lang/System" {
        "arraycopy" => native!(copy),
    }
};

fn copy(cx: &mut Context, from: Ref, from_start: i32, to: Ref, to_start: i32, count: i32) -> Result<()> {
    if object::try_copy_elements(cx, (from, from_start), (to, to_start), count) {
        return Ok(());
    }
    if from.is_null() || to.is_null() {
        return Err(cx.throw_bare(Exception::NullPointer));
    }
    let (source, target) = match (class_of(from).component(), class_of(to).component()) {
        (Some(source), Some(target)) if source.kind() == target.kind() => (source, target),
        _ => return Err(throw_wrong_types(cx, class_of(from), class_of(to))),
    };
    if !object::has_run(from, from_start, count) || !object::has_run(to, to_start, count) {
        return Err(throw_out_of_bounds(cx, source, [(from, from_start), (to, to_start)], count));
    }
    Err(throw_wrong_element(cx, source, target))
}

fn element_name(component: &Class) -> &'static str {
    match component.kind() {
        Kind::Reference => "object array",
        primitive => primitive.name(),
    }
}

#[cold]
fn throw_wrong_types(cx: &mut Context, from: &Class, to: &Class) -> Thrown {
    let problem = match (from.component(), to.component()) {
        (None, _) => format!("source type {from} is not an array"),
        (_, None) => format!("destination type {to} is not an array"),
        (Some(source), Some(target)) => {
            format!("type mismatch: can not copy {}[] into {}[]", element_name(source), element_name(target))
        }
    };
    cx.throw(Exception::ArrayStore, format_args!("arraycopy: {problem}"))
}

#[cold]
fn throw_wrong_element(cx: &mut Context, source: &'static Class, target: &'static Class) -> Thrown {
    let problem = match target.is_subtype_of(source) {
        true => format!(
            "element type mismatch: can not cast one of the elements of {source}[] to the type of the destination \
             array, {target}"
        ),
        false => format!("type mismatch: can not copy {source}[] into {target}[]"),
    };
    cx.throw(Exception::ArrayStore, format_args!("arraycopy: {problem}"))
}

/// `runs` has the array and the start of the source, and then of the destination.
#[cold]
fn throw_out_of_bounds(cx: &mut Context, component: &Class, runs: [(Ref, i32); 2], count: i32) -> Thrown {
    let sides = || ["source", "destination"].into_iter().zip(runs);
    let outside = |what: &str, index: i64, array: Ref| {
        format!("{what} index {index} out of bounds for {}[{}]", element_name(component), array.array_length())
    };
    let negative_start = sides().find(|(_, (_, start))| *start < 0);
    let problem = match negative_start {
        Some((side, (array, start))) => outside(side, start.into(), array),
        None if count < 0 => format!("length {count} is negative"),
        None => sides()
            .map(|(side, (array, start))| (side, array, i64::from(start) + i64::from(count)))
            .find(|&(_, array, end)| end > array.array_length().into())
            .map(|(side, array, end)| outside(&format!("last {side}"), end, array))
            .expect("one of the runs is too long"),
    };
    cx.throw(Exception::ArrayIndexOutOfBounds, format_args!("arraycopy: {problem}"))
}
