//! The primitives under method handles: `invokeBasic` and the `linkTo` methods.
//!
//! Each takes any descriptor. It finds a method through a `MemberName` and calls it with the arguments as they lie.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weft_classfile::{AccessFlags, Symbol};
use weft_heap::Ref;

use crate::memory::known::hidden_word;
use crate::{Body, Class, Context, Exception, Method, Step, ToRef, class_of, known_field, vm};

/// The signature-polymorphic method of this name, if `class` declares one (JVMS 2.9.3).
pub fn polymorphic_declaration(class: &'static Class, name: Symbol) -> Option<&'static Method> {
    if !class.loader.is_boot()
        || (class.name != "java/lang/invoke/MethodHandle" && class.name != "java/lang/invoke/VarHandle")
    {
        return None;
    }
    let is_polymorphic = |method: &Method| method.flags.contains(AccessFlags::NATIVE | AccessFlags::VARARGS);
    class.methods().iter().find(|method| method.name == name && is_polymorphic(method))
}

/// The linker for a call of `declaration` with this descriptor, or `None` if Java code links such calls.
pub fn instance(declaration: &'static Method, descriptor: Symbol) -> Option<&'static Method> {
    type Instances = FxHashMap<(Symbol, Symbol), &'static Method>;
    static INSTANCES: LazyLock<Mutex<Instances>> = LazyLock::new(Mutex::default);
    let linker = match declaration.name.bytes() {
        b"invokeBasic" => invoke_basic,
        b"linkToStatic" => link_to_static,
        b"linkToSpecial" => link_to_special,
        b"linkToVirtual" | b"linkToInterface" => link_to_selected,
        b"linkToNative" => vm().natives.downcall,
        _ => return None,
    };
    // The class that names it may be unloaded.
    let descriptor = Symbol::intern(descriptor.bytes());
    let make = || declaration.class.cohort.store.keep(declaration.instantiate(descriptor, Body::Linker(linker)));
    Some(*INSTANCES.lock().entry((declaration.name, descriptor)).or_insert_with(make))
}

/// The method that a resolved `MemberName` or a `ResolvedMethodName` stands for.
#[inline]
pub fn target_of(member: impl ToRef) -> Option<&'static Method> {
    // SAFETY: only `set_target` writes the hidden word of these classes.
    unsafe { hidden_word::<Method>(member.to_ref()) }.get()
}

pub fn set_target(member: impl ToRef, method: &'static Method) {
    // SAFETY: as in `target_of`.
    unsafe { hidden_word::<Method>(member.to_ref()) }.set(method);
}

/// The method that `invokeBasic` runs for a `MethodHandle`.
#[inline]
pub fn entry_of(handle: Ref) -> Option<&'static Method> {
    let form = known_field!(Ref, "java/lang/invoke/MethodHandle", "form").get(handle);
    let entry = known_field!(Ref, "java/lang/invoke/LambdaForm", "vmentry").get(form);
    if entry.is_null() { None } else { target_of(entry) }
}

fn receiver(cx: &mut Context) -> crate::Result<Ref> {
    let receiver = cx.arguments()[0].reference();
    if receiver.is_null() { Err(cx.throw_bare(Exception::NullPointer)) } else { Ok(receiver) }
}

fn unlinked(cx: &mut Context, linker: &Method) -> crate::Thrown {
    cx.throw(Exception::Internal, format!("{} has no resolved target", linker.name))
}

/// The method of the `MemberName` that is the last argument.
fn trailing_target(cx: &mut Context, linker: &Method) -> crate::Result<&'static Method> {
    let member = cx.arguments()[usize::from(linker.argument_slots) - 1].reference();
    (!member.is_null()).then(|| target_of(member)).flatten().ok_or_else(|| unlinked(cx, linker))
}

fn invoke_basic(cx: &mut Context, linker: &'static Method) -> Step {
    receiver(cx).and_then(|handle| entry_of(handle).ok_or_else(|| unlinked(cx, linker))).map_or(Step::Throw, Step::Call)
}

fn link_to_static(cx: &mut Context, linker: &'static Method) -> Step {
    trailing_target(cx, linker).map_or(Step::Throw, Step::Call)
}

fn link_to_special(cx: &mut Context, linker: &'static Method) -> Step {
    receiver(cx).and_then(|_| trailing_target(cx, linker)).map_or(Step::Throw, Step::Call)
}

fn link_to_selected(cx: &mut Context, linker: &'static Method) -> Step {
    let selected = receiver(cx).and_then(|receiver| {
        let resolved = trailing_target(cx, linker)?;
        class_of(receiver).select(cx, resolved)
    });
    selected.map_or(Step::Throw, Step::Call)
}
