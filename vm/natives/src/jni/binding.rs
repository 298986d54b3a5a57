//! Finds a native method's C function, whose address is then kept as the method's attachment.

use std::ffi::{CStr, c_void};
use std::fmt::Write;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use jni_sys::JNINativeMethod;
use libloading::os::unix::{Library, RTLD_LAZY};
use weft_runtime::classfile::{AccessFlags, decode_modified_utf8};
use weft_runtime::{Class, Context, Exception, Method, Result, Symbol, arguments, fatal, known_method, string, vm};

use super::env::Status;

#[inline]
pub(super) fn function_of(cx: &mut Context, method: &'static Method) -> Result<usize> {
    match method.attachment.load(Ordering::Acquire) {
        0 => bind(cx, method),
        function => Ok(function),
    }
}

#[cold]
fn bind(cx: &mut Context, method: &'static Method) -> Result<usize> {
    let names = c_names(method.class.name.bytes(), method.name.bytes(), method.descriptor.bytes());
    for name in names.into_iter().flatten() {
        let function = find(cx, method, &name)?;
        if function != 0 {
            // `RegisterNatives` wins a race.
            let bound = method.attachment.compare_exchange(0, function, Ordering::AcqRel, Ordering::Acquire);
            return Ok(bound.err().unwrap_or(function));
        }
    }
    Err(cx.throw(Exception::UnsatisfiedLink, method))
}

/// Zero if no library of the method's loader has a function of this name.
fn find(cx: &mut Context, method: &'static Method, name: &str) -> Result<usize> {
    let class = method.class;
    if class.loader.is_boot() {
        // SAFETY: only the address is taken.
        if let Ok(function) = unsafe { libjava().get::<*const c_void>(name) } {
            return Ok(function.addr());
        }
    }
    let find_native = known_method!("java/lang/ClassLoader", "findNative").get(cx)?;
    let entry_name = string::from_rust(cx, name)?;
    let java_name = string::from_rust(cx, &format!("{class}::{}", method.name))?;
    let address: i64 = cx.call(find_native, arguments![class.loader.object(), class, entry_name, java_name])?;
    Ok(address as usize)
}

/// The JDK needs this library before it can load any.
fn libjava() -> &'static Library {
    static LIBJAVA: OnceLock<Library> = OnceLock::new();
    LIBJAVA.get_or_init(|| open_jdk_library("libjava.so"))
}

pub(super) fn open_jdk_library(name: &str) -> Library {
    let path = vm().options.jdk.join("lib").join(name);
    // SAFETY: the JDK's libraries have no initialisers that call the VM.
    let opened = unsafe { Library::open(Some(&path), RTLD_LAZY) };
    opened.unwrap_or_else(|error| {
        let reason = std::error::Error::source(&error).unwrap_or(&error);
        fatal(format_args!("cannot load {}: {reason}", path.display()))
    })
}

/// The short name of a method's function, and the long one, which tells overloads apart.
fn c_names(class: &[u8], name: &[u8], descriptor: &[u8]) -> [Option<String>; 2] {
    let parameters = descriptor[1..].split(|&byte| byte == b')').next().unwrap_or_default();
    let short = mangle(class).zip(mangle(name)).map(|(class, name)| format!("Java_{class}_{name}"));
    let long = short.as_ref().zip(mangle(parameters)).map(|(short, parameters)| format!("{short}__{parameters}"));
    [short, long]
}

/// `None` if a part of the name starts with a digit that would read as an escape.
fn mangle(name: &[u8]) -> Option<String> {
    let mut mangled = String::new();
    let mut starts_part = true;
    for unit in decode_modified_utf8(name) {
        match u8::try_from(unit).unwrap_or(0) {
            b'0'..=b'3' if starts_part => return None,
            byte if byte.is_ascii_alphanumeric() => mangled.push(byte.into()),
            b'/' => mangled.push('_'),
            b'_' => mangled.push_str("_1"),
            b';' => mangled.push_str("_2"),
            b'[' => mangled.push_str("_3"),
            _ => write!(mangled, "_0{unit:04x}").ok()?,
        }
        starts_part = unit == u16::from(b'/');
    }
    Some(mangled)
}

fn is_native(method: &Method) -> bool {
    method.flags.contains(AccessFlags::NATIVE)
}

pub(super) fn register_natives(
    cx: &mut Context,
    class: &'static Class,
    entries: *const JNINativeMethod,
    count: i32,
) -> Result<Status> {
    for index in 0..count.max(0) as usize {
        // SAFETY: JNI's contract.
        let (function, [name, descriptor]) = unsafe {
            let entry = &*entries.add(index);
            (entry.fnPtr, [entry.name, entry.signature].map(|text| Symbol::intern(CStr::from_ptr(text).to_bytes())))
        };
        let Some(method) = class.lineage().find_map(|class| class.declared_method(name, descriptor)) else {
            let message = format_args!("Method '{class}.{name}{descriptor}' name or signature does not match");
            return Err(cx.throw(Exception::NoSuchMethod, message));
        };
        if !is_native(method) {
            return Err(cx.throw(Exception::NoSuchMethod, format_args!("Method {method} is not declared as native")));
        }
        method.attachment.store(function.expose_provenance(), Ordering::Release);
    }
    Ok(Status)
}

pub(super) fn unregister_natives(_: &mut Context, class: &'static Class) -> Result<Status> {
    for method in class.methods().iter().filter(|method| is_native(method)) {
        method.attachment.store(0, Ordering::Release);
    }
    Ok(Status)
}

#[cfg(test)]
mod tests {
    use super::c_names;

    #[test]
    fn names_are_escaped() {
        let [short, long] = c_names(b"p/A$B", "r\u{e9}ad_0".as_bytes(), b"(I[Ljava/lang/String;)V");
        assert_eq!(short.unwrap(), "Java_p_A_00024B_r_000e9ad_10");
        assert_eq!(long.unwrap(), "Java_p_A_00024B_r_000e9ad_10__I_3Ljava_lang_String_2");
    }

    #[test]
    fn a_name_cannot_pose_as_an_escape() {
        assert_eq!(c_names(b"p/1A", b"f", b"()V"), [None, None]);
        assert_eq!(c_names(b"p/A", b"f", b"(Lq/2;)V"), [Some("Java_p_A_f".to_owned()), None]);
    }
}
