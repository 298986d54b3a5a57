//! From a class, a name and a type to a member: what an instruction's resolution does, for `MethodHandles.Lookup`.

use weft_runtime::classfile::{FieldType, InvokeKind, MethodDescriptor, ReferenceKind};
use weft_runtime::resolve::{self, CallTarget, Refusal, linker};
use weft_runtime::{Class, Context, Exception, Field, Local, Method, Result, Symbol, Thrown, known_class};

use super::member_name::{self, Query};

/// `MethodHandles.Lookup.UNCONDITIONAL`.
const UNCONDITIONAL_MODE: i32 = 0x20;

/// Resolves `member` in place. With no `caller`, access is not checked. A speculative failure is null.
pub(super) fn resolve(
    cx: &mut Context,
    member: Local,
    caller: Option<&'static Class>,
    lookup_mode: i32,
    is_speculative: bool,
) -> Result<Local> {
    if linker::target_of(member).is_some() {
        return Ok(member);
    }
    let Some(query) = Query::of(member) else { return Err(cx.throw(Exception::IllegalArgument, "nothing to resolve")) };
    query.class.link(cx)?;
    // As on HotSpot, a public or trusted look-up imposes no loader constraints.
    let user = caller.filter(|_| lookup_mode & UNCONDITIONAL_MODE == 0);
    let resolved = if query.kind.is_field() {
        let writes = matches!(query.kind, ReferenceKind::PutField | ReferenceKind::PutStatic);
        find_field(&query).map(|field| {
            user.map_or(Ok(()), |user| user.constrain_field(cx, field))?;
            member_name::set_field(cx, member, field, writes);
            Ok(member)
        })
    } else {
        let dispatches = matches!(query.kind, ReferenceKind::InvokeVirtual | ReferenceKind::InvokeInterface);
        find_method(cx, &query, caller)?.map(|method| {
            user.map_or(Ok(()), |user| user.constrain_method(cx, method))?;
            member_name::set_method(cx, member, query.class, method, dispatches);
            Ok(member)
        })
    };
    match resolved {
        Ok(Err(Thrown)) if is_speculative => {
            cx.take_exception();
            Ok(Local::NULL)
        }
        Ok(constrained) => constrained,
        Err(_) if is_speculative => Ok(Local::NULL),
        Err((exception, message)) => Err(cx.throw(exception, message)),
    }
}

/// A member, or why there is none. A speculative look-up fails often, and makes no exception.
type Found<T> = Result<&'static T, Refusal>;

/// The JDK checks access to a field itself.
fn find_field(query: &Query) -> Found<Field> {
    let named = query.class;
    query.symbols().and_then(|(name, of_type)| resolve::look_up_field(named, name, of_type)).ok_or_else(|| {
        let (of_type, name) = (FieldType::new(&query.descriptor), String::from_utf8_lossy(&query.name));
        (Exception::NoSuchField, format!("Class {named} does not have member field '{of_type} {name}'"))
    })
}

fn find_method(cx: &mut Context, query: &Query, caller: Option<&'static Class>) -> Result<Found<Method>> {
    let named = if query.class.is_array() { known_class!("java/lang/Object").get() } else { query.class };
    let kind = match query.kind {
        ReferenceKind::InvokeStatic => InvokeKind::Static,
        ReferenceKind::InvokeVirtual => InvokeKind::Virtual,
        ReferenceKind::InvokeInterface => InvokeKind::Interface,
        _ => InvokeKind::Special,
    };
    if kind == if named.is_interface() { InvokeKind::Virtual } else { InvokeKind::Interface } {
        return Ok(Err(resolve::wrong_sort(named)));
    }
    let Some(method) = look_up_method(named, query) else {
        let (name, descriptor) = (String::from_utf8_lossy(&query.name), MethodDescriptor::new(&query.descriptor));
        return Ok(Err((Exception::NoSuchMethod, weft_runtime::class::describe_signature(named, name, descriptor))));
    };
    let is_array_clone = query.class.is_array() && method.name == "clone";
    if let Some(caller) = caller
        && !is_array_clone
        && !caller.can_access_member(cx, named, method.class, method.flags)?
    {
        let message = format!("class {caller} tried to access {}method {method}", resolve::visibility(method.flags));
        return Ok(Err((Exception::IllegalAccess, message)));
    }
    let target = CallTarget { method, named, appendix: None, is_adapter: false };
    Ok(match resolve::bind_call(caller.unwrap_or(named), kind, &target) {
        // It fails when it is called.
        Err((Exception::AbstractMethod, _)) => Ok(method),
        bound => bound,
    })
}

/// Of the signature-polymorphic methods it finds only the linkers. The JDK makes handles for the others itself.
fn look_up_method(named: &'static Class, query: &Query) -> Option<&'static Method> {
    if let Some(declaration) = linker::polymorphic_declaration(named, Symbol::existing(&query.name)?) {
        return linker::instance(declaration, Symbol::intern(&query.descriptor));
    }
    let (name, descriptor) = query.symbols()?;
    let is_callable = |it: &&Method| it.name != "<clinit>" && (!it.is_constructor() || it.class == named);
    resolve::look_up_method(named, name, descriptor).filter(is_callable)
}
