//! Inner classes, nests and permitted subclasses.

use weft_runtime::classfile::{InnerClass, RomClass};
use weft_runtime::{Class, Context, Exception, Local, Result, known_class, native, object, resolve, string};

use super::string_or_null;
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "java/lang/Class" {
        "getEnclosingMethod0" => native!(enclosing_method),
        "getDeclaringClass0" => native!(declaring_class),
        "getDeclaredClasses0" => native!(declared_classes),
        "getSimpleBinaryName0" => native!(simple_binary_name),
        "getNestHost0" => native!(|cx: &mut Context, class: &'static Class| class.nest_host(cx)),
        "getNestMembers0" => native!(nest_members),
        "getPermittedSubclasses0" => native!(permitted_subclasses),
    }
    "jdk/internal/reflect/Reflection" {
        "areNestMates" => native!(are_nest_mates),
    }
};

fn inner_classes(class: &Class) -> &'static [InnerClass] {
    class.rom().map_or(&[], RomClass::inner_classes)
}

/// Whether the constant at `index` of `holder` names `class`. It loads nothing.
fn names(holder: &Class, index: u16, class: &Class) -> bool {
    holder.rom().and_then(|rom| rom.class_name(index)) == Some(class.name)
}

/// What the class's own `InnerClasses` attribute says of it.
fn own_entry(class: &Class) -> Option<&'static InnerClass> {
    inner_classes(class).iter().find(|entry| names(class, entry.inner_class_index, class))
}

/// A class is a member only of one that says so too.
fn check_membership(cx: &mut Context, outer: &'static Class, inner: &'static Class) -> Result<()> {
    for entry in inner_classes(outer) {
        if names(outer, entry.inner_class_index, inner)
            && entry.outer_class_index.is_some_and(|index| names(outer, index, outer))
            && resolve::class(cx, outer, entry.inner_class_index)? == inner
        {
            return Ok(());
        }
    }
    let message = format!("{outer} and {inner} disagree on InnerClasses attribute");
    Err(cx.throw(Exception::IncompatibleClassChange, message))
}

/// The enclosing class, and the method's name and descriptor.
fn enclosing_method(cx: &mut Context, class: &'static Class) -> Result<Local> {
    let Some(enclosing) = class.rom().and_then(RomClass::enclosing_method) else { return Ok(Local::NULL) };
    let holder = resolve::class(cx, class, enclosing.class_index)?;
    let (name, descriptor) = enclosing.method.unzip();
    let parts = [holder.mirror_handle(), string_or_null(cx, name)?, string_or_null(cx, descriptor)?];
    object::new_array_of(cx, known_class!("java/lang/Object").get(), &parts)
}

fn declaring_class(cx: &mut Context, class: &'static Class) -> Result<Option<&'static Class>> {
    let Some(index) = own_entry(class).and_then(|entry| entry.outer_class_index) else { return Ok(None) };
    let outer = resolve::class(cx, class, index)?;
    check_membership(cx, outer, class)?;
    Ok(Some(outer))
}

fn declared_classes(cx: &mut Context, class: &'static Class) -> Result<Local> {
    let is_member = |entry: &&InnerClass| entry.outer_class_index.is_some_and(|index| names(class, index, class));
    let members = inner_classes(class).iter().filter(is_member);
    let members = members.map(|entry| resolve::class(cx, class, entry.inner_class_index));
    let members = members.collect::<Result<Vec<_>>>()?;
    object::new_class_array(cx, &members)
}

fn simple_binary_name(cx: &mut Context, class: &'static Class) -> Result<Local> {
    own_entry(class).and_then(|entry| entry.simple_name).map_or(Ok(Local::NULL), |name| string::interned(cx, name))
}

/// The classes that these constants name, without those that cannot be resolved.
fn resolvable(cx: &mut Context, holder: &'static Class, indices: &[u16]) -> Result<Vec<&'static Class>> {
    let mut classes = Vec::with_capacity(indices.len());
    for &index in indices {
        match resolve::class(cx, holder, index) {
            Ok(class) => classes.extend((!class.is_array()).then_some(class)),
            Err(thrown) if cx.exception_is(known_class!("java/lang/VirtualMachineError").get()) => return Err(thrown),
            Err(_) => _ = cx.take_exception(),
        }
    }
    Ok(classes)
}

fn nest_members(cx: &mut Context, class: &'static Class) -> Result<Local> {
    let host = class.nest_host(cx)?;
    let mut members = vec![host];
    for member in resolvable(cx, host, host.rom().map_or(&[], RomClass::nest_members))? {
        if member.nest_host(cx)? == host {
            members.push(member);
        }
    }
    object::new_class_array(cx, &members)
}

fn permitted_subclasses(cx: &mut Context, class: &'static Class) -> Result<Local> {
    let Some(indices) = class.rom().and_then(RomClass::permitted_subclasses) else { return Ok(Local::NULL) };
    let permitted = resolvable(cx, class, indices)?;
    object::new_class_array(cx, &permitted)
}

fn are_nest_mates(cx: &mut Context, one: &'static Class, other: &'static Class) -> Result<bool> {
    Ok(one.nest_host(cx)? == other.nest_host(cx)?)
}
