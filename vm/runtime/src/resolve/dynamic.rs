//! Constants and call sites that Java code computes (JVMS 5.4.3.5 and 5.4.3.6).

use weft_classfile::{Bci, Constant, DynamicRef, FieldType, Kind, ReferenceKind, Symbol};

use super::{CallTarget, Loaded, Resolved, constant_at, entry, linker, once, wrong_constant};
use crate::{
    Class, Context, Exception, Local, Method, Result, Slot, arguments, known_class, known_method, object, string,
};

/// The value that `ldc` loads from `index`.
pub fn constant(cx: &mut Context, current: &'static Class, index: u16) -> Result<Loaded> {
    let constant = constant_at(current, index);
    let primitive = |slot| Ok(Loaded::Primitive(slot));
    match constant {
        Constant::Integer(value) => return primitive(Slot::of(value)),
        Constant::Float(value) => return primitive(Slot::of(value)),
        Constant::Long(value) => return primitive(Slot::of(value)),
        Constant::Double(value) => return primitive(Slot::of(value)),
        Constant::Class(_) => return Ok(Loaded::Reference(super::class(cx, current, index)?.mirror_root())),
        Constant::String(_) | Constant::MethodType(_) | Constant::MethodHandle { .. } | Constant::Dynamic(_) => {}
        _ => return Err(wrong_constant(cx, current, index)),
    }
    let resolved = once(cx, current, entry(current, index), |cx| {
        let object = match constant {
            Constant::String(text) => string::literal(cx, text)?,
            Constant::MethodType(descriptor) => method_type(cx, current, descriptor)?.get(),
            Constant::MethodHandle { kind, member_index } => method_handle(cx, current, kind, member_index)?.get(),
            Constant::Dynamic(dynamic) => return compute_constant(cx, current, dynamic).map(Resolved::Constant),
            _ => unreachable!("the other constants need no resolution"),
        };
        Ok(Resolved::Constant(Loaded::Reference(current.cohort.handles.add(object))))
    })?;
    let &Resolved::Constant(loaded) = resolved else { unreachable!("a loadable constant resolves to a value") };
    Ok(loaded)
}

/// The type that a descriptor in `current` names, which `current` must be able to access.
fn accessible_type(cx: &mut Context, current: &'static Class, descriptor: FieldType<'_>) -> Result<&'static Class> {
    let is_own_name = descriptor.class_name() == Some(current.name.bytes());
    let class = if is_own_name { current } else { current.loader.load_type(cx, descriptor)? };
    current.check_class_access(cx, class)?;
    Ok(class)
}

/// The `MethodType` of a descriptor in `current`.
pub fn method_type(cx: &mut Context, current: &'static Class, descriptor: Symbol) -> Result<Local> {
    let signature = descriptor.as_method_descriptor();
    let parameters: Vec<_> =
        signature.parameters().map(|it| accessible_type(cx, current, it)).collect::<Result<_>>()?;
    let result = accessible_type(cx, current, signature.result())?;
    let parameters = object::new_class_array(cx, &parameters)?;
    let find = known_method!("java/lang/invoke/MethodHandleNatives", "findMethodHandleType").get(cx)?;
    cx.call(find, arguments![result, parameters])
}

fn method_handle(cx: &mut Context, current: &'static Class, kind: ReferenceKind, index: u16) -> Result<Local> {
    let (Constant::FieldRef(member) | Constant::MethodRef(member)) = constant_at(current, index) else {
        return Err(wrong_constant(cx, current, index));
    };
    let named = super::class(cx, current, member.class_index)?;
    let of_type = match kind.is_field() {
        true => accessible_type(cx, current, member.descriptor.as_field_type())?.mirror_handle(),
        false => method_type(cx, current, member.descriptor)?,
    };
    let name = string::interned(cx, member.name)?;
    let link = known_method!("java/lang/invoke/MethodHandleNatives", "linkMethodHandleConstant").get(cx)?;
    cx.call(link, arguments![current, kind as i32, named, name, of_type])
}

/// The bootstrap method, the name and the static arguments, as `MethodHandleNatives` takes them.
fn bootstrap_arguments(cx: &mut Context, current: &'static Class, dynamic: DynamicRef) -> Result<[Local; 3]> {
    // A dynamic constant may be an argument of itself.
    if !cx.host_stack_has_room() {
        return Err(cx.throw_stack_overflow());
    }
    let rom = current.rom().expect("a class with constants comes from a file");
    let bootstrap = &rom.bootstrap_methods()[usize::from(dynamic.bootstrap_index)];
    let handle = boxed_constant(cx, current, bootstrap.method_handle)?;
    let values: Vec<_> =
        bootstrap.arguments.iter().map(|&it| boxed_constant(cx, current, it)).collect::<Result<_>>()?;
    let statics = match values[..] {
        [] => Local::NULL,
        [only] if !only.is_null() && !crate::class_of(only).is_array() => only,
        _ => object::new_array_of(cx, known_class!("java/lang/Object").get(), &values)?,
    };
    Ok([handle, string::interned(cx, dynamic.name)?, statics])
}

fn boxed_constant(cx: &mut Context, current: &'static Class, index: u16) -> Result<Local> {
    let slot = match constant(cx, current, index)? {
        Loaded::Reference(object) => return Ok(cx.local(object)),
        Loaded::Primitive(slot) => slot,
    };
    let kind = match constant_at(current, index) {
        Constant::Float(_) => Kind::Float,
        Constant::Long(_) => Kind::Long,
        Constant::Double(_) => Kind::Double,
        Constant::Dynamic(dynamic) => dynamic.descriptor.as_field_type().kind(),
        _ => Kind::Int,
    };
    object::box_value(cx, kind, slot)
}

fn compute_constant(cx: &mut Context, current: &'static Class, dynamic: DynamicRef) -> Result<Loaded> {
    let of_type = accessible_type(cx, current, dynamic.descriptor.as_field_type())?;
    let [bootstrap, name, statics] = bootstrap_arguments(cx, current, dynamic)?;
    let link = known_method!("java/lang/invoke/MethodHandleNatives", "linkDynamicConstant").get(cx)?;
    let value: Local = cx.call(link, arguments![current, bootstrap, name, of_type, statics])?;
    if !of_type.is_primitive() {
        return Ok(Loaded::Reference(current.cohort.handles.add(value)));
    }
    match object::unbox(value) {
        Some((_, slot)) => Ok(Loaded::Primitive(slot)),
        None => Err(cx.throw(Exception::BootstrapMethod, format!("the constant {} is not a {of_type}", dynamic.name))),
    }
}

/// Calls a linking method of `MethodHandleNatives`, which gives an adapter and leaves its appendix in an array.
fn link_adapter(
    cx: &mut Context,
    current: &'static Class,
    named: &'static Class,
    link: impl FnOnce(&mut Context, Local) -> Result<Local>,
) -> Result<CallTarget> {
    let appendix = object::new_array_of(cx, known_class!("java/lang/Object").get(), &[Local::NULL])?;
    let adapter = link(cx, appendix)?;
    let Some(method) = adapter.non_null().and_then(linker::target_of) else {
        return Err(cx.throw(Exception::Linkage, "a call site was linked to no method"));
    };
    current.cohort.need(method.class);
    let appendix = object::element(appendix, 0).non_null().map(|appendix| current.cohort.handles.add(appendix));
    Ok(CallTarget { method, named, appendix, is_adapter: true })
}

/// Links a call such as `MethodHandle.invokeExact` or `VarHandle.get`.
pub(super) fn link_polymorphic(
    cx: &mut Context,
    current: &'static Class,
    named: &'static Class,
    name: Symbol,
    descriptor: Symbol,
) -> Result<CallTarget> {
    let of_type = method_type(cx, current, descriptor)?;
    let name = string::interned(cx, name)?;
    let link = known_method!("java/lang/invoke/MethodHandleNatives", "linkMethod").get(cx)?;
    let kind = ReferenceKind::InvokeVirtual as i32;
    link_adapter(cx, current, named, |cx, appendix| {
        cx.call(link, arguments![current, kind, named, name, of_type, appendix])
    })
}

/// Links the `invokedynamic` at `bci`, whose operand is `index`.
pub fn call_site(cx: &mut Context, caller: &'static Method, bci: Bci, index: u16) -> Result<&'static CallTarget> {
    let current = caller.class;
    let Constant::InvokeDynamic(dynamic) = constant_at(current, index) else {
        return Err(wrong_constant(cx, current, index));
    };
    let unlinked = || current.cohort.store.keep(Default::default());
    let site = *current.resolved.call_sites.lock().entry((caller, bci)).or_insert_with(unlinked);
    let resolved = once(cx, current, site, |cx| {
        let [bootstrap, name, statics] = bootstrap_arguments(cx, current, dynamic)?;
        let of_type = method_type(cx, current, dynamic.descriptor)?;
        let link = known_method!("java/lang/invoke/MethodHandleNatives", "linkCallSite").get(cx)?;
        let link = |cx: &mut Context, appendix| {
            cx.call(link, arguments![current, bootstrap, name, of_type, statics, appendix])
        };
        link_adapter(cx, current, current, link).map(Resolved::Method)
    })?;
    let Resolved::Method(target) = resolved else { unreachable!("a call site resolves to a method") };
    Ok(target)
}

/// What the `invokedynamic` at `bci` has been linked to so far.
pub fn peek_call_site(caller: &'static Method, bci: Bci) -> Option<&'static CallTarget> {
    match caller.class.resolved.call_sites.lock().get(&(caller, bci))?.get()? {
        Resolved::Method(target) => Some(target),
        _ => None,
    }
}
