//! The JNI functions on fields and methods. A `jfieldID` is the address of a [`Field`], and a `jmethodID` of a
//! [`Method`].

use std::ffi::{CStr, c_void};

use smallvec::SmallVec;
use weft_runtime::execution::native::{Argument, Returned};
use weft_runtime::resolve::{look_up_field, look_up_method};
use weft_runtime::{Class, Context, Exception, Field, Kind, Local, Method, Result, Slot, Symbol, Value, object};

use super::abi::{VaList, variadic_body};
use super::env::{Env, Outcome, entry};
use super::foreign::slot_from_c;
use super::handles::Handle;
use super::objects::require;
use crate::reflect::members as reflected;

pub(super) fn field_id<const STATIC: bool>(
    cx: &mut Context,
    class: &'static Class,
    name: &CStr,
    descriptor: &CStr,
) -> Result<&'static Field> {
    cx.initialize(class)?;
    let [name, descriptor] = [name, descriptor].map(|text| Symbol::intern(text.to_bytes()));
    let fits = |field: &&Field| field.is_static() == STATIC;
    let inherited = || class.lineage().find_map(|class| class.declared_field(name, descriptor).filter(fits));
    let found = look_up_field(class, name, descriptor).filter(fits).or_else(inherited);
    found.ok_or_else(|| match STATIC {
        true => cx.throw(Exception::NoSuchField, name),
        false => cx.throw(Exception::NoSuchField, format_args!("{class}.{name} {descriptor}")),
    })
}

pub(super) fn method_id<const STATIC: bool>(
    cx: &mut Context,
    class: &'static Class,
    name: &CStr,
    descriptor: &CStr,
) -> Result<&'static Method> {
    cx.initialize(class)?;
    let [name, descriptor] = [name, descriptor].map(|text| Symbol::intern(text.to_bytes()));
    let is_inherited = !name.bytes().starts_with(b"<");
    let found =
        if is_inherited { look_up_method(class, name, descriptor) } else { class.declared_method(name, descriptor) };
    found.filter(|method| method.is_static() == STATIC).ok_or_else(|| cx.throw(Exception::NoSuchMethod, name))
}

pub(super) fn from_reflected_field(cx: &mut Context, object: Local) -> Result<&'static Field> {
    let field = reflected::field_of(object);
    cx.initialize(field.class).map(|()| field)
}

pub(super) fn from_reflected_method(cx: &mut Context, object: Local) -> Result<&'static Method> {
    let method = reflected::method_of(object);
    cx.initialize(method.class).map(|()| method)
}

pub(super) fn to_reflected_field(cx: &mut Context, _: Handle, field: &'static Field) -> Result<Local> {
    reflected::new_field(cx, field)
}

pub(super) fn to_reflected_method(cx: &mut Context, _: Handle, method: &'static Method) -> Result<Local> {
    reflected::new_executable(cx, method)
}

/// A static field lies in the mirror of the class that declares it, whichever class C names.
fn holder(cx: &mut Context, object: Local, field: &Field) -> Result<Local> {
    if field.is_static() { Ok(field.class.mirror_handle()) } else { require(cx, object) }
}

pub(super) fn get_field<T: Argument>(cx: &mut Context, object: Local, field: &'static Field) -> Result<T> {
    let value = object::read_field(holder(cx, object, field)?, field);
    Ok(T::from_slot(cx, value))
}

pub(super) fn set_field<T: Returned>(cx: &mut Context, object: Local, field: &'static Field, value: T) -> Result<()> {
    let holder = holder(cx, object, field)?;
    object::write_field(cx, holder, field, value.into_slot());
    Ok(())
}

/// How a call chooses its method. Constants, since an enum cannot be a generic parameter.
pub(super) type Mode = u8;
pub(super) const VIRTUAL: Mode = 0;
pub(super) const NONVIRTUAL: Mode = 1;
pub(super) const STATIC: Mode = 2;
pub(super) const NEW: Mode = 3;

/// Where C put the arguments of a call.
enum Arguments {
    List(VaList),
    /// Of `jvalue`s.
    Array(*const u64),
}

impl Arguments {
    /// # Safety
    /// The next argument is of this kind.
    unsafe fn next(&mut self, kind: Kind) -> Slot {
        // SAFETY: the caller's promise.
        unsafe {
            let bits = match (self, kind) {
                (Self::List(list), Kind::Float) => (list.double() as f32).to_bits().into(),
                (Self::List(list), Kind::Double) => list.double().to_bits(),
                (Self::List(list), _) => list.integer(),
                (Self::Array(next), _) => std::mem::replace(next, next.add(1)).read_volatile(),
            };
            slot_from_c(kind, bits)
        }
    }
}

/// `target` is the receiver, or the class of a static method or a new object.
fn call<const MODE: Mode, T: Argument>(
    cx: &mut Context,
    target: Local,
    method: &'static Method,
    mut arguments: Arguments,
) -> Result<T> {
    let mut values = SmallVec::<[Value; 8]>::new();
    let receiver = match MODE {
        STATIC => None,
        NEW => Some(cx.new_instance(Class::from_mirror(target))?),
        _ => Some(require(cx, target)?),
    };
    values.extend(receiver.map(Value::from));
    for kind in method.descriptor.as_method_descriptor().parameter_kinds() {
        // SAFETY: JNI's contract.
        let slot = unsafe { arguments.next(kind) };
        values.push(Value::new(cx, kind, slot));
    }
    match MODE {
        VIRTUAL => cx.call_virtual(method, &values),
        NEW => cx.call::<()>(method, &values).map(|()| T::from_slot(cx, values[0].slot())),
        _ => cx.call(method, &values),
    }
}

/// # Safety
/// `list` holds the arguments of the JNI function for this mode.
unsafe extern "C" fn call_with_all_in_list<const MODE: Mode, T: Argument + Outcome>(list: &mut VaList) -> T::C {
    // SAFETY: the caller's promise.
    let (env, target, method) = unsafe {
        let (env, target) = (Env(list.pointer()), Handle::from_bits(list.integer()));
        if MODE == NONVIRTUAL {
            list.integer();
        }
        (env, target, &*list.pointer::<Method>())
    };
    env.run(|cx| {
        let target = cx.local(target.get());
        call::<MODE, T>(cx, target, method, Arguments::List(list.clone()))
    })
}

/// # Safety
/// C calls it as the JNI function for this mode.
#[unsafe(naked)]
unsafe extern "C" fn call_variadic<const MODE: Mode, T: Argument + Outcome>() {
    variadic_body!(call_with_all_in_list::<MODE, T>)
}

/// The three forms of a call, in the table's order: variadic, with a `va_list`, and with an array.
pub(super) fn call_entries<const MODE: Mode, T: Argument + Outcome>() -> [*const c_void; 3] {
    let with_list = |cx: &mut Context, target, method, list: *mut VaList| {
        // SAFETY: JNI's contract.
        call::<MODE, T>(cx, target, method, Arguments::List(unsafe { &*list }.clone()))
    };
    let with_array =
        |cx: &mut Context, target, method, array| call::<MODE, T>(cx, target, method, Arguments::Array(array));
    let variadic = call_variadic::<MODE, T> as *const c_void;
    if MODE != NONVIRTUAL {
        return [variadic, entry(with_list), entry(with_array)];
    }
    [
        variadic,
        entry(move |cx: &mut Context, target, _: Handle, method, list| with_list(cx, target, method, list)),
        entry(move |cx: &mut Context, target, _: Handle, method, array| with_array(cx, target, method, array)),
    ]
}
