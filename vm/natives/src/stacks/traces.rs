//! `Throwable` and `StackTraceElement`.

use weft_runtime::backtrace::{self, Position};
use weft_runtime::{Class, Context, Exception, Local, Ref, Result, known_class, known_field, native, object, string};

use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "java/lang/Throwable" {
        "fillInStackTrace" "(I)Ljava/lang/Throwable;" => native!(fill_in_stack_trace),
    }
    "java/lang/StackTraceElement" {
        "initStackTraceElements" => native!(init_elements),
    }
};

const ELEMENT: &str = "java/lang/StackTraceElement";

fn fill_in_stack_trace(cx: &mut Context, throwable: Local) -> Result<Local> {
    backtrace::fill_in(cx, throwable).map(|()| throwable)
}

fn init_elements(cx: &mut Context, elements: Local, backtrace: Local) -> Result<()> {
    if backtrace.is_null() {
        return Err(cx.throw_bare(Exception::NullPointer));
    }
    // SAFETY: the JDK passes the value of `Throwable.backtrace`.
    let positions = unsafe { backtrace::positions(backtrace) };
    positions.into_iter().take(object::length(elements)).enumerate().try_for_each(|(index, position)| {
        cx.scoped(|cx| {
            let element = cx.local(object::element(elements, index));
            describe(cx, element, position)
        })
    })
}

/// A `StackTraceElement[]` as the JDK expects it of a VM: it has yet to go through `StackTraceElement.of`.
pub(crate) fn new_stack_trace(cx: &mut Context, positions: &[Position]) -> Result<Local> {
    let class = known_class!(ELEMENT).load(cx)?;
    object::new_array_with(cx, class, positions, |cx, &position| {
        let element = cx.new_instance(class)?;
        describe(cx, element, position).map(|()| element)
    })
}

/// Fills in a `StackTraceElement`.
pub(super) fn describe(cx: &mut Context, element: Local, position: Position) -> Result<()> {
    let class = position.method.class;
    let texts = [
        (known_field!(Ref, ELEMENT, "methodName"), Some(position.method.name)),
        (known_field!(Ref, ELEMENT, "fileName"), class.rom().and_then(|rom| rom.source_file())),
        (known_field!(Ref, ELEMENT, "moduleName"), class.module.name),
        (known_field!(Ref, ELEMENT, "moduleVersion"), class.module.version.get().copied()),
    ];
    for (field, text) in texts {
        if let Some(text) = text {
            let text = string::literal(cx, text)?;
            field.set(cx, element, text);
        }
    }
    let class_name = class_name(cx, class)?;
    known_field!(Ref, ELEMENT, "declaringClass").set(cx, element, class_name);
    known_field!(Ref, ELEMENT, "declaringClassObject").set(cx, element, class.mirror());
    known_field!(i32, ELEMENT, "lineNumber").set(element, position.line_number());
    if let Some(loader) = class.loader.object().non_null() {
        let name = known_field!(Ref, "java/lang/ClassLoader", "name").get(loader);
        known_field!(Ref, ELEMENT, "classLoaderName").set(cx, element, name);
    }
    Ok(())
}

/// As `Class.getName`, with which it shares the cached string.
fn class_name(cx: &mut Context, class: &'static Class) -> Result<Ref> {
    let cache = known_field!(Ref, "java/lang/Class", "name");
    if cache.get(class.mirror()).is_null() {
        let name = string::intern(string::from_utf16(cx, &class.java_name())?);
        cache.set(cx, class.mirror(), name);
    }
    Ok(cache.get(class.mirror()))
}
