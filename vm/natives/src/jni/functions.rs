//! The table of JNI functions.

use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr;
use std::sync::LazyLock;

use jni_sys::JNINativeInterface__24 as Interface;
use weft_runtime::Local;

use super::env::entry;
use super::members::{NEW, NONVIRTUAL, STATIC, VIRTUAL, call_entries};
use super::{arrays, binding, classes, exceptions, handles, java_vm, members, objects, strings};

/// A table of C functions.
pub(super) struct Functions<const LENGTH: usize>(pub [*const c_void; LENGTH]);

// SAFETY: the addresses are those of functions.
unsafe impl<const LENGTH: usize> Sync for Functions<LENGTH> {}
// SAFETY: as above.
unsafe impl<const LENGTH: usize> Send for Functions<LENGTH> {}

const LENGTH: usize = size_of::<Interface>() / size_of::<usize>();

static TABLE: LazyLock<Functions<LENGTH>> = LazyLock::new(build);

pub(super) fn table() -> *const c_void {
    TABLE.0.as_ptr().cast()
}

/// An array with `$make` for `$T` as each primitive type, and as any others, in the order of JNI's families.
macro_rules! each_type {
    ($T:ident in $([$first:ty],)? primitives $(, $last:ty)? => $make:expr) => {
        each_type!(@ $T, $make, $($first,)? bool, i8, u16, i16, i32, i64, f32, f64 $(, $last)?)
    };
    (@ $T:ident, $make:expr, $($type:ty),*) => {
        [$({
            type $T = $type;
            $make
        }),*]
    };
}

#[rustfmt::skip]
fn build() -> Functions<LENGTH> {
    let mut table = [ptr::null(); LENGTH];
    /// Puts a run of functions in the table, from the one that is named.
    macro_rules! from {
        ($($name:ident => $functions:expr;)*) => {$(
            let functions: &[*const c_void] = &$functions;
            table[offset_of!(Interface, $name) / size_of::<usize>()..][..functions.len()].copy_from_slice(functions);
        )*};
    }
    from! {
        GetVersion => [java_vm::version as _];
        GetJavaVM => [java_vm::get_java_vm as _];

        DefineClass => [entry(classes::define)];
        FindClass => [entry(classes::find)];
        GetSuperclass => [entry(classes::superclass)];
        IsAssignableFrom => [entry(classes::is_assignable)];
        GetModule => [entry(classes::module)];
        RegisterNatives => [entry(binding::register_natives)];
        UnregisterNatives => [entry(binding::unregister_natives)];

        Throw => [entry(exceptions::throw)];
        ThrowNew => [entry(exceptions::throw_new)];
        ExceptionOccurred => [exceptions::occurred as _];
        ExceptionCheck => [exceptions::check as _];
        ExceptionDescribe => [exceptions::describe as _];
        ExceptionClear => [exceptions::clear as _];
        FatalError => [entry(exceptions::fatal_error)];

        PushLocalFrame => [handles::push_local_frame as _];
        PopLocalFrame => [handles::pop_local_frame as _];
        EnsureLocalCapacity => [entry(handles::ensure_local_capacity)];
        NewLocalRef => [entry(handles::new_local)];
        DeleteLocalRef => [entry(handles::delete_local)];
        NewGlobalRef => [entry(handles::new_global)];
        DeleteGlobalRef => [entry(handles::delete_lasting)];
        NewWeakGlobalRef => [entry(handles::new_weak)];
        DeleteWeakGlobalRef => [entry(handles::delete_lasting)];
        GetObjectRefType => [handles::reference_type as _];

        IsSameObject => [entry(objects::is_same)];
        AllocObject => [entry(objects::allocate)];
        GetObjectClass => [entry(objects::class)];
        IsInstanceOf => [entry(objects::is_instance)];
        IsVirtualThread => [entry(objects::is_virtual_thread)];
        MonitorEnter => [entry(objects::enter_monitor)];
        MonitorExit => [entry(objects::exit_monitor)];
        NewDirectByteBuffer => [entry(objects::new_direct_buffer)];
        GetDirectBufferAddress => [entry(objects::direct_buffer_address)];
        GetDirectBufferCapacity => [entry(objects::direct_buffer_capacity)];

        GetMethodID => [entry(members::method_id::<false>)];
        GetStaticMethodID => [entry(members::method_id::<true>)];
        FromReflectedMethod => [entry(members::from_reflected_method)];
        ToReflectedMethod => [entry(members::to_reflected_method)];
        NewObject => call_entries::<NEW, Local>();
        CallObjectMethod => each_type!(T in [Local], primitives, () => call_entries::<VIRTUAL, T>()).concat();
        CallNonvirtualObjectMethod => each_type!(T in [Local], primitives, () => call_entries::<NONVIRTUAL, T>()).concat();
        CallStaticObjectMethod => each_type!(T in [Local], primitives, () => call_entries::<STATIC, T>()).concat();

        GetFieldID => [entry(members::field_id::<false>)];
        GetStaticFieldID => [entry(members::field_id::<true>)];
        FromReflectedField => [entry(members::from_reflected_field)];
        ToReflectedField => [entry(members::to_reflected_field)];
        GetObjectField => each_type!(T in [Local], primitives => entry(members::get_field::<T>));
        SetObjectField => each_type!(T in [Local], primitives => entry(members::set_field::<T>));
        GetStaticObjectField => each_type!(T in [Local], primitives => entry(members::get_field::<T>));
        SetStaticObjectField => each_type!(T in [Local], primitives => entry(members::set_field::<T>));

        NewString => [entry(strings::new)];
        NewStringUTF => [entry(strings::new_utf)];
        GetStringLength => [entry(strings::length)];
        GetStringUTFLength => [entry(strings::utf_length)];
        GetStringUTFLengthAsLong => [entry(strings::long_utf_length)];
        GetStringChars => [entry(strings::chars), strings::release as _];
        GetStringCritical => [entry(strings::chars), strings::release as _];
        GetStringUTFChars => [entry(strings::utf_chars), strings::release as _];
        GetStringRegion => [entry(strings::region)];
        GetStringUTFRegion => [entry(strings::utf_region)];

        GetArrayLength => [entry(arrays::length)];
        NewObjectArray => [entry(arrays::new_of_objects)];
        GetObjectArrayElement => [entry(arrays::get_element)];
        SetObjectArrayElement => [entry(arrays::set_element)];
        NewBooleanArray => each_type!(T in primitives => entry(arrays::new::<T>));
        GetBooleanArrayElements => each_type!(T in primitives => entry(arrays::get_elements::<T>));
        ReleaseBooleanArrayElements => each_type!(T in primitives => entry(arrays::release_elements::<T>));
        GetBooleanArrayRegion => each_type!(T in primitives => entry(arrays::get_region::<T>));
        SetBooleanArrayRegion => each_type!(T in primitives => entry(arrays::set_region::<T>));
        GetPrimitiveArrayCritical => [entry(arrays::get_critical), entry(arrays::release_critical)];
    }
    Functions(table)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_reserved_entries_are_empty() {
        let empty: Vec<_> = (0..super::LENGTH).filter(|&index| super::TABLE.0[index].is_null()).collect();
        assert_eq!(empty, [0, 1, 2, 3]);
    }
}
