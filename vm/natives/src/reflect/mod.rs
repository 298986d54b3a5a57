//! Classes, loaders, modules and core reflection.
//!
//! | Module | Job |
//! |---|---|
//! | `classes` | what a `Class` says of itself |
//! | `nesting` | inner classes, nests and permitted subclasses |
//! | `members` | `Field`, `Method`, `Constructor` and `RecordComponent` objects |
//! | `accessors` | reflective calls that use no method handle |
//! | `callers` | who called a caller-sensitive method |
//! | `constants` | the constant pool, which annotations refer to |
//! | `arrays` | `java.lang.reflect.Array` |
//! | `widening` | the conversions of reflective arguments and elements |
//! | `loaders` | finding and defining classes |
//! | `modules` | defining modules, and the boot loader's packages |

mod accessors;
mod arrays;
mod callers;
mod classes;
mod constants;
pub(crate) mod loaders;
pub(crate) mod members;
mod modules;
mod nesting;
mod widening;

use weft_runtime::execution::frame::Saved;
use weft_runtime::{Body, Class, Context, Exception, Local, Result, Slot, Step, Symbol, ToRef, class, object, string};

use crate::table::Table;

pub(crate) const TABLES: &[Table] = &[
    accessors::TABLE,
    arrays::TABLE,
    callers::TABLE,
    classes::TABLE,
    constants::TABLE,
    loaders::TABLE,
    members::TABLE,
    modules::TABLE,
    nesting::TABLE,
];

/// The body of a `registerNatives`: the table has done its work.
fn nothing(_: &mut Context) {}

fn non_null<T: ToRef>(cx: &mut Context, object: T) -> Result<T> {
    if object.to_ref().is_null() { Err(cx.throw_bare(Exception::NullPointer)) } else { Ok(object) }
}

/// The step that initialises `class`, and then runs the current native method again from its start.
fn initialize_and_retry(cx: &mut Context, class: &'static Class) -> Result<Step> {
    let retry = |cx: &mut Context, _, result: Result<Slot>| match (result, cx.method_frame().method().body) {
        (Ok(_), Body::Native(native)) => native(cx),
        _ => Step::Throw,
    };
    cx.then(retry, Saved::NOTHING)?;
    Ok(class::initialize(cx, class))
}

fn string_or_null(cx: &mut Context, text: Option<Symbol>) -> Result<Local> {
    text.map_or(Ok(Local::NULL), |text| string::from_modified_utf8(cx, text.bytes()))
}

fn bytes_or_null(cx: &mut Context, bytes: Option<&[u8]>) -> Result<Local> {
    bytes.map_or(Ok(Local::NULL), |bytes| object::new_byte_array(cx, bytes))
}

fn new_string_array(cx: &mut Context, texts: &[&[u8]]) -> Result<Local> {
    let component = weft_runtime::known_class!("java/lang/String").get();
    object::new_array_with(cx, component, texts, |cx, text| string::from_modified_utf8(cx, text))
}
