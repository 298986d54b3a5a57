//! The functions of `libjvm.so` that the JDK's C code calls. Those on signals are in `signals`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use parking_lot::{RawMutex, RawThreadId, lock_api::RawReentrantMutex};
use weft_runtime::{Exception, known_class, object, string, vm};

use super::abi::{VaList, variadic_body};
use super::env::Env;
use super::handles::Handle;
use super::{binding, java_vm};

/// # Safety
/// `path` is a C string that names a library which is safe to load.
#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(path: *const c_char, throws: bool) -> *mut c_void {
    // SAFETY: the caller's promise. After a failure, `dlerror` gives a C string.
    unsafe {
        let library = libc::dlopen(path, libc::RTLD_LAZY);
        if library.is_null()
            && throws
            && let Some(env) = Env::current()
        {
            let [path, reason] =
                [path, libc::dlerror()].map(|text| CStr::from_ptr(text).to_string_lossy().into_owned());
            env.run::<()>(|cx| Err(cx.throw(Exception::UnsatisfiedLink, format_args!("{path}: {reason}"))));
        }
        library
    }
}

/// # Safety
/// `library` is loaded, and nothing uses it any more.
#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(library: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe { libc::dlclose(library) };
}

/// # Safety
/// `library` is loaded, and `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { libc::dlsym(library, name) }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> *mut c_void {
    static LIBZIP: OnceLock<usize> = OnceLock::new();
    let address = LIBZIP.get_or_init(|| binding::open_jdk_library("libzip.so").into_raw().expose_provenance());
    std::ptr::with_exposed_provenance_mut(*address)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: i32) -> bool {
    java_vm::is_supported(version)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsStaticallyLinked() -> bool {
    false
}

/// Linux takes any path as it is.
#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}

#[unsafe(no_mangle)]
extern "C" fn JVM_GetTemporaryDirectory(env: Env) -> Handle {
    env.run(|cx| string::from_rust(cx, "/tmp"))
}

#[unsafe(no_mangle)]
extern "C" fn JVM_GetVmArguments(env: Env) -> Handle {
    let (component, arguments) = (known_class!("java/lang/String").get(), &vm().options.vm_arguments);
    env.run(|cx| object::new_array_with(cx, component, arguments, |cx, argument| string::from_rust(cx, argument)))
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` can be written.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

#[unsafe(no_mangle)]
extern "C" fn JVM_ActiveProcessorCount() -> i32 {
    vm().options.allowance.processors.get() as i32
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsUseContainerSupport() -> bool {
    vm().options.allowance.heeds_control_groups
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsContainerized() -> bool {
    vm().options.allowance.is_contained
}

type RawMonitor = RawReentrantMutex<RawMutex, RawThreadId>;

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMonitor> {
    Box::new(RawMonitor::INIT)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_: Option<Box<RawMonitor>>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(monitor: &RawMonitor) -> i32 {
    monitor.lock();
    jni_sys::JNI_OK
}

/// # Safety
/// The calling thread has entered the monitor.
#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(monitor: &RawMonitor) {
    // SAFETY: the caller's promise.
    unsafe { monitor.unlock() }
}

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: &mut VaList) -> c_int;
    fn vfprintf(file: *mut libc::FILE, format: *const c_char, arguments: &mut VaList) -> c_int;
    fn vprintf(format: *const c_char, arguments: &mut VaList) -> c_int;
}

/// Unlike `vsnprintf`, it gives -1 if the text does not fit.
///
/// # Safety
/// As for `vsnprintf`.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(
    buffer: *mut c_char,
    size: usize,
    format: *const c_char,
    arguments: &mut VaList,
) -> c_int {
    if size as isize <= 0 {
        return -1;
    }
    // SAFETY: the caller's promise.
    let length = unsafe { vsnprintf(buffer, size, format, arguments) };
    if (length as usize) < size { length } else { -1 }
}

/// # Safety
/// As for `vfprintf`.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut libc::FILE, format: *const c_char, arguments: &mut VaList) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { vfprintf(file, format, arguments) }
}

macro_rules! variadic_exports {
    ($($name:ident via $helper:ident = |$list:ident| $call:expr;)*) => {$(
        /// # Safety
        /// As for the C function of nearly this name.
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            variadic_body!($helper)
        }

        /// # Safety
        /// The list holds all of that function's arguments.
        unsafe extern "C" fn $helper($list: &mut VaList) -> c_int {
            // SAFETY: the caller's promise.
            unsafe { $call }
        }
    )*};
}

variadic_exports! {
    jio_snprintf via print_to_buffer = |list| jio_vsnprintf(list.pointer(), list.integer() as usize, list.pointer(), list);
    jio_fprintf via print_to_file = |list| vfprintf(list.pointer(), list.pointer(), list);
    jio_printf via print = |list| vprintf(list.pointer(), list);
}
