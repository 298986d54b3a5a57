//! Fields and methods (JVMS 5.4.3.2 to 5.4.3.4), and the checks that each instruction adds.

use std::fmt::Arguments;

use weft_classfile::{AccessFlags, Constant, InvokeKind, Symbol};

use super::{CallTarget, Refusal, Resolved, constant_at, dynamic, entry, linker, once, wrong_constant};
use crate::class::describe;
use crate::{Class, Context, Exception, Field, Method, Result, Thrown};

/// The field that `named` declares or inherits.
pub fn look_up_field(named: &'static Class, name: Symbol, descriptor: Symbol) -> Option<&'static Field> {
    named.lineage().find_map(|class| {
        let in_interfaces = || class.interfaces.iter().find_map(|interface| look_up_field(interface, name, descriptor));
        class.declared_field(name, descriptor).or_else(in_interfaces)
    })
}

/// The method that `named`, a class or an interface, declares or inherits.
pub fn look_up_method(named: &'static Class, name: Symbol, descriptor: Symbol) -> Option<&'static Method> {
    let is_inherited = |method: &&Method| {
        method.class == named
            || !named.is_interface()
            || (method.flags.contains(AccessFlags::PUBLIC) && !method.is_static())
    };
    let declared = named.lineage().find_map(|class| class.declared_method(name, descriptor)).filter(is_inherited);
    declared.or_else(|| match named.default_methods(name, descriptor)[..] {
        [only] => Some(only),
        _ => named.interface_methods(name, descriptor).first().copied(),
    })
}

/// As an `IllegalAccessError` puts it before "field" or "method".
pub fn visibility(flags: AccessFlags) -> &'static str {
    match flags {
        _ if flags.contains(AccessFlags::PRIVATE) => "private ",
        _ if flags.contains(AccessFlags::PROTECTED) => "protected ",
        _ => "",
    }
}

fn refuse_access(
    cx: &mut Context,
    current: &Class,
    holder: &Class,
    flags: AccessFlags,
    member: Arguments<'_>,
) -> Thrown {
    let (visibility, places) = (visibility(flags), current.whereabouts_with(holder));
    cx.throw(Exception::IllegalAccess, format!("class {current} tried to access {visibility}{member} ({places})"))
}

/// The field that the constant at `index` names.
pub fn field(cx: &mut Context, current: &'static Class, index: u16) -> Result<&'static Field> {
    let Constant::FieldRef(member) = constant_at(current, index) else {
        return Err(wrong_constant(cx, current, index));
    };
    let resolved = once(cx, current, entry(current, index), |cx| {
        let named = super::class(cx, current, member.class_index)?;
        let Some(field) = look_up_field(named, member.name, member.descriptor) else {
            let described = format!("{} {}", member.descriptor.as_field_type(), member.name);
            return Err(
                cx.throw(Exception::NoSuchField, format!("Class {named} does not have member field '{described}'"))
            );
        };
        if !current.loader.is_boot() && !current.can_access_member(cx, named, field.class, field.flags)? {
            return Err(refuse_access(cx, current, field.class, field.flags, format_args!("field {field}")));
        }
        current.constrain_field(cx, field)?;
        Ok(Resolved::Field(field))
    })?;
    let &Resolved::Field(field) = resolved else { unreachable!("a field constant resolves to a field") };
    Ok(field)
}

/// Whether an instruction in `user` may read or write `field` in this way.
pub fn check_field_use(user: &Method, field: &Field, as_static: bool, writes: bool) -> Result<(), Refusal> {
    let sort = if as_static { "static" } else { "non-static" };
    if field.is_static() != as_static {
        return Err((Exception::IncompatibleClassChange, format!("Expected {sort} field {field}")));
    }
    if writes && field.is_final() {
        let is_old = user.class.rom().is_some_and(|rom| rom.version().major < 53);
        let initializer = if as_static { "<clinit>" } else { "<init>" };
        if user.class != field.class || !(user.name == initializer || is_old) {
            let culprit = match user.class == field.class {
                true => format!("method ({}) than the initializer method {initializer} ", user.name),
                false => format!("class ({}) than the field's declaring class", user.class),
            };
            let message = format!("Update to {sort} final field {field} attempted from a different {culprit}");
            return Err((Exception::IllegalAccess, message));
        }
    }
    Ok(())
}

/// The error for a reference to a method that takes a class for an interface, or an interface for a class.
pub fn wrong_sort(named: &Class) -> Refusal {
    let (found, expected) = if named.is_interface() { ("interface", "class") } else { ("class", "interface") };
    (Exception::IncompatibleClassChange, format!("Found {found} {named}, but {expected} was expected"))
}

/// The method that the constant at `index` names.
pub fn method(cx: &mut Context, current: &'static Class, index: u16) -> Result<&'static CallTarget> {
    let Constant::MethodRef(member) = constant_at(current, index) else {
        return Err(wrong_constant(cx, current, index));
    };
    let resolved = once(cx, current, entry(current, index), |cx| {
        let named = super::class(cx, current, member.class_index)?;
        if named.is_interface() != member.is_interface {
            let (exception, message) = wrong_sort(named);
            return Err(cx.throw(exception, message));
        }
        let polymorphic = linker::polymorphic_declaration(named, member.name);
        let found = polymorphic.or_else(|| look_up_method(named, member.name, member.descriptor));
        let Some(method) = found.filter(|method| !method.is_constructor() || method.class == named) else {
            return Err(cx.throw(Exception::NoSuchMethod, describe(named, member.name, member.descriptor)));
        };
        let is_array_clone = named.is_array() && member.name == "clone";
        if !current.loader.is_boot()
            && !is_array_clone
            && !current.can_access_member(cx, named, method.class, method.flags)?
        {
            return Err(refuse_access(cx, current, method.class, method.flags, format_args!("method {method}")));
        }
        current.constrain_method(cx, method)?;
        let target = CallTarget { method, named, appendix: None, is_adapter: false };
        Ok(Resolved::Method(match polymorphic.map(|declaration| linker::instance(declaration, member.descriptor)) {
            None => target,
            Some(Some(method)) => CallTarget { method, is_adapter: true, ..target },
            Some(None) => dynamic::link_polymorphic(cx, current, named, member.name, member.descriptor)?,
        }))
    })?;
    let Resolved::Method(target) = resolved else { unreachable!("a method constant resolves to a method") };
    Ok(target)
}

/// The method that an instruction of `current` calls, or for a virtual or interface call dispatches on.
pub fn bind_call(current: &'static Class, kind: InvokeKind, target: &CallTarget) -> Result<&'static Method, Refusal> {
    let CallTarget { method, named, .. } = *target;
    if target.is_adapter {
        return Ok(method);
    }
    if method.is_static() != (kind == InvokeKind::Static) {
        let expected = if method.is_static() { "Expecting non-static" } else { "Expected static" };
        return Err((Exception::IncompatibleClassChange, format!("{expected} method {method}")));
    }
    if kind != InvokeKind::Special || method.is_constructor() {
        return Ok(method);
    }
    let is_super_call = !named.is_interface() && named != current && current.is_subtype_of(named);
    let start = current.superclass.filter(|_| is_super_call).unwrap_or(named);
    let selected = look_up_method(start, method.name, method.descriptor).filter(|it| !it.is_static()).unwrap_or(method);
    if selected.class != start && selected.class.is_interface() {
        return match start.default_methods(method.name, method.descriptor)[..] {
            [only] => Ok(only),
            [] => Err((Exception::AbstractMethod, method.to_string())),
            _ => Err((Exception::IncompatibleClassChange, format!("Conflicting default methods for {method}"))),
        };
    }
    Ok(selected)
}
