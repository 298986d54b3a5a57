//! The invocation interface: how a thread that C made joins the VM.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::sync::LazyLock;
use std::{io, ptr};

use jni_sys::*;
use weft_runtime::Context;
use weft_runtime::classfile::decode_modified_utf8;

use super::env::Env;
use super::functions::Functions;
use super::signals;
use crate::threads;

type JavaVm = &'static &'static Functions<8>;

static JAVA_VM: &Functions<8> = &Functions([
    ptr::null(),
    ptr::null(),
    ptr::null(),
    destroy as _,
    attach::<false> as _,
    detach as _,
    get_env as _,
    attach::<true> as _,
]);

thread_local! {
    static WAS_ATTACHED_BY_C: Cell<bool> = const { Cell::new(false) };
}

pub(super) extern "C" fn version(_: Env) -> i32 {
    JNI_VERSION_24
}

pub(super) fn is_supported(version: i32) -> bool {
    let early = [JNI_VERSION_1_1, JNI_VERSION_1_2, JNI_VERSION_1_4, JNI_VERSION_1_6, JNI_VERSION_1_8];
    let later = [JNI_VERSION_9, JNI_VERSION_10, JNI_VERSION_19, JNI_VERSION_20, JNI_VERSION_21, JNI_VERSION_24];
    early.contains(&version) || later.contains(&version)
}

/// # Safety
/// `result` can be written.
pub(super) unsafe extern "C" fn get_java_vm(_: Env, result: *mut JavaVm) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { result.write(&JAVA_VM) };
    JNI_OK
}

/// Only the program that created a VM may destroy it, and that is weft's own launcher.
extern "C" fn destroy(_: JavaVm) -> i32 {
    JNI_ERR
}

/// # Safety
/// `result` can be written.
unsafe extern "C" fn get_env(_: JavaVm, result: *mut *mut *const c_void, version: i32) -> i32 {
    let (env, status) = match Env::current() {
        None => (ptr::null_mut(), JNI_EDETACHED),
        Some(_) if !is_supported(version) => (ptr::null_mut(), JNI_EVERSION),
        Some(env) => (env.0, JNI_OK),
    };
    // SAFETY: the caller's promise.
    unsafe { result.write(env) };
    status
}

/// # Safety
/// `result` can be written, and the name in `options` is null or a C string.
unsafe extern "C" fn attach<const DAEMON: bool>(
    vm: JavaVm,
    result: *mut *mut *const c_void,
    options: Option<&JavaVMAttachArgs>,
) -> i32 {
    if Env::current().is_none() {
        let name = options.map(|options| options.name).filter(|name| !name.is_null());
        // SAFETY: the caller's promise.
        let name = name
            .map(|name| String::from_utf16_lossy(&decode_modified_utf8(unsafe { CStr::from_ptr(name) }.to_bytes())));
        if attach_for_c(name.as_deref(), DAEMON).is_err() {
            return JNI_ENOMEM;
        }
    }
    // SAFETY: the caller's promise.
    unsafe { get_env(vm, result, JNI_VERSION_24) }
}

fn attach_for_c(name: Option<&str>, daemon: bool) -> io::Result<Env> {
    signals::provide_stack()?;
    let cx = threads::attach_current(name, daemon).inspect_err(|_| signals::withdraw_stack())?;
    let env = Env::of(cx);
    cx.stop_running();
    WAS_ATTACHED_BY_C.set(true);
    Ok(env)
}

/// Makes the calling thread, which has no context, a daemon until it ends.
pub(super) fn attach_for_life() -> io::Result<Env> {
    extern "C" fn at_thread_end(_: *mut c_void) {
        detach(&JAVA_VM);
    }
    static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: `key` can be written.
        (unsafe { libc::pthread_key_create(&mut key, Some(at_thread_end)) } == 0).then_some(key)
    });
    let key = KEY.ok_or(io::ErrorKind::OutOfMemory)?;
    // SAFETY: the key exists. Any value but null has its destructor run.
    match unsafe { libc::pthread_setspecific(key, ptr::dangling()) } {
        0 => attach_for_c(None, true),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

/// Libraries call it from the destructor of a pthread key. Rust's thread-locals are destroyed before that, so nothing
/// that a thread needs in order to run Java lies in one that has a destructor.
extern "C" fn detach(_: JavaVm) -> i32 {
    // SAFETY: the code that called C, if any, is waiting for it.
    let Some(cx) = (unsafe { Context::current() }) else { return JNI_OK };
    cx.resume_running();
    if !WAS_ATTACHED_BY_C.get() || cx.activations().next().is_some() {
        cx.stop_running();
        return JNI_ERR;
    }
    WAS_ATTACHED_BY_C.set(false);
    threads::detach_current(cx);
    signals::withdraw_stack();
    JNI_OK
}

/// # Safety
/// `vms` has room for `capacity` entries, and `count` is null or can be written.
#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_GetCreatedJavaVMs(vms: *mut JavaVm, capacity: i32, count: *mut i32) -> i32 {
    // SAFETY: the caller's promise.
    unsafe {
        if capacity > 0 {
            vms.write(&JAVA_VM);
        }
        if !count.is_null() {
            count.write(1);
        }
    }
    JNI_OK
}

/// C code runs only once the process has its one VM.
#[unsafe(no_mangle)]
extern "C" fn JNI_CreateJavaVM() -> i32 {
    JNI_EEXIST
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetDefaultJavaVMInitArgs(options: &JavaVMInitArgs) -> i32 {
    if is_supported(options.version) { JNI_OK } else { JNI_EVERSION }
}
