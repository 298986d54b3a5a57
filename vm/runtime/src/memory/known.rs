//! The JDK's classes, fields and methods that weft names. Each is looked up on first use, and then costs one load.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use weft_classfile::{Kind, Symbol};
use weft_heap::Ref;

use super::arena::AtomicLow;
use crate::class::HIDDEN_WORD_OFFSET;
use crate::{Class, Context, Field, Loader, Method, Primitive, Result, ToRef, class_of};

/// A [`KnownClass`] of the boot loader: `known_class!("java/lang/Thread")`.
#[macro_export]
macro_rules! known_class {
    ($name:expr) => {{
        static KNOWN: $crate::memory::known::KnownClass = $crate::memory::known::KnownClass::new($name);
        &KNOWN
    }};
}

/// A [`KnownField`]: `known_field!(i64, "java/lang/Thread", "tid")`. A reference's type is `Ref`.
#[macro_export]
macro_rules! known_field {
    ($type:ty, $class:expr, $name:expr) => {{
        static KNOWN: $crate::memory::known::KnownField<$type> = $crate::memory::known::KnownField::new($class, $name);
        &KNOWN
    }};
}

/// A [`KnownMethod`]: `known_method!("java/lang/Thread", "run", "()V")`. A unique name needs no descriptor.
#[macro_export]
macro_rules! known_method {
    ($class:expr, $name:expr) => {
        $crate::known_method!($class, $name, "")
    };
    ($class:expr, $name:expr, $descriptor:expr) => {{
        static KNOWN: $crate::memory::known::KnownMethod =
            $crate::memory::known::KnownMethod::new($class, $name, $descriptor);
        &KNOWN
    }};
}

pub struct KnownClass {
    name: &'static str,
    class: AtomicLow<Class>,
}

impl KnownClass {
    pub const fn new(name: &'static str) -> Self {
        Self { name, class: AtomicLow::none() }
    }

    /// The class, if it has been loaded. If not, nothing is an instance of it.
    #[inline]
    pub fn loaded(&self) -> Option<&'static Class> {
        self.class.get().or_else(|| Some(self.class.set_once(Loader::boot().find_loaded(Symbol::new(self.name))?)))
    }

    /// A class that is certain to be loaded: the boot loads it, or there is an instance at hand.
    #[inline]
    pub fn get(&self) -> &'static Class {
        self.loaded().unwrap_or_else(|| panic!("{} is not loaded", self.name))
    }

    #[inline]
    pub fn load(&self, cx: &mut Context) -> Result<&'static Class> {
        match self.class.get() {
            Some(class) => Ok(class),
            None => Ok(self.class.set_once(Loader::boot().load(cx, Symbol::new(self.name))?)),
        }
    }

    /// False for null.
    pub fn is_instance(&self, object: impl ToRef) -> bool {
        !object.to_ref().is_null() && self.loaded().is_some_and(|class| class_of(object).is_subtype_of(class))
    }
}

/// A field of a loaded class. The object given to an accessor must have it: for a static field, that is the mirror.
pub struct KnownField<T> {
    class: KnownClass,
    name: &'static str,
    offset: AtomicU32,
    of_type: PhantomData<fn() -> T>,
}

impl<T> KnownField<T> {
    pub const fn new(class: &'static str, name: &'static str) -> Self {
        Self { class: KnownClass::new(class), name, offset: AtomicU32::new(0), of_type: PhantomData }
    }

    pub fn field(&self) -> &'static Field {
        let found = self.class.get().fields().iter().find(|field| field.name() == self.name);
        found.unwrap_or_else(|| {
            crate::fatal(format_args!("unsupported JDK: {} has no field {}", self.class.name, self.name))
        })
    }

    #[inline]
    fn offset_in(&self, object: Ref, kind: Kind) -> usize {
        assert!(!object.is_null(), "{}.{} of null", self.class.name, self.name);
        debug_assert!(
            object == self.class.get().mirror() || class_of(object).is_subtype_of(self.class.get()),
            "a {} has no field {}",
            class_of(object),
            self.name
        );
        match self.offset.load(Ordering::Relaxed) {
            0 => self.find_offset(kind),
            offset => offset as usize,
        }
    }

    #[cold]
    fn find_offset(&self, kind: Kind) -> usize {
        let field = self.field();
        assert_eq!(field.kind, kind, "the type of {field}");
        self.offset.store(field.offset, Ordering::Relaxed);
        field.offset as usize
    }
}

impl<T: Primitive> KnownField<T> {
    /// For an atomic access. It goes stale as the reference does.
    #[inline]
    pub fn address(&self, object: Ref) -> *mut T {
        object.field_address(self.offset_in(object, T::KIND)).cast()
    }

    /// With no ordering, even if the field is volatile.
    #[inline]
    pub fn get(&self, object: impl ToRef) -> T {
        let object = object.to_ref();
        // SAFETY: the object has the field, whose type `offset_in` checks.
        unsafe { object.load(self.offset_in(object, T::KIND)) }
    }

    /// With no ordering, even if the field is volatile.
    #[inline]
    pub fn set(&self, object: impl ToRef, value: T) {
        let object = object.to_ref();
        // SAFETY: as in `get`.
        unsafe { object.store(self.offset_in(object, T::KIND), value) }
    }
}

impl KnownField<Ref> {
    /// With no ordering, even if the field is volatile.
    #[inline]
    pub fn get(&self, object: impl ToRef) -> Ref {
        let object = object.to_ref();
        // SAFETY: the object has the field, whose type `offset_in` checks.
        unsafe { object.load(self.offset_in(object, Kind::Reference)) }
    }

    /// For an object that was allocated since the last safepoint, and so needs no barrier.
    #[inline]
    pub fn initialize(&self, object: Ref, value: Ref) {
        // SAFETY: as in `get`.
        unsafe { object.store(self.offset_in(object, Kind::Reference), value) }
    }

    /// With the write barrier, and no ordering.
    #[inline]
    pub fn set(&self, cx: &Context, object: impl ToRef, value: impl ToRef) {
        let object = object.to_ref();
        // SAFETY: as in `get`.
        unsafe { cx.mutator.write_reference(object, self.offset_in(object, Kind::Reference), value.to_ref()) }
    }
}

pub struct KnownMethod {
    class: KnownClass,
    name: &'static str,
    descriptor: &'static str,
    method: AtomicLow<Method>,
}

impl KnownMethod {
    pub const fn new(class: &'static str, name: &'static str, descriptor: &'static str) -> Self {
        Self { class: KnownClass::new(class), name, descriptor, method: AtomicLow::none() }
    }

    /// The method, if [`KnownMethod::get`] has found it.
    #[inline]
    pub fn found(&self) -> Option<&'static Method> {
        self.method.get()
    }

    /// The first call may load the class, and so collect.
    #[inline]
    pub fn get(&self, cx: &mut Context) -> Result<&'static Method> {
        self.method.get().map_or_else(|| self.find(cx), Ok)
    }

    #[cold]
    fn find(&self, cx: &mut Context) -> Result<&'static Method> {
        let fits =
            |it: &&Method| it.name == self.name && (self.descriptor.is_empty() || it.descriptor == self.descriptor);
        let mut found = self.class.load(cx)?.methods().iter().filter(fits);
        match (found.next(), found.next()) {
            (Some(method), None) => Ok(self.method.set_once(method)),
            _ => crate::fatal(format_args!(
                "unsupported JDK: {} lacks {}{}",
                self.class.name, self.name, self.descriptor
            )),
        }
    }
}

/// The word in which an object keeps the address of weft's record of it. It goes stale as a `Ref` does.
pub struct HiddenWord<T: 'static>(&'static AtomicPtr<T>);

/// # Safety
/// The object's class has a hidden word, which is only ever used for a `T`.
#[inline]
pub unsafe fn hidden_word<T>(object: Ref) -> HiddenWord<T> {
    // SAFETY: the caller vouches for the word, which is aligned.
    HiddenWord(unsafe { AtomicPtr::from_ptr(object.field_address(HIDDEN_WORD_OFFSET).cast()) })
}

impl<T> HiddenWord<T> {
    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the word is null or came from `set`.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    #[inline]
    pub fn set(&self, record: &'static T) {
        self.0.store(std::ptr::from_ref(record).cast_mut(), Ordering::Release);
    }

    pub fn clear(&self) {
        self.0.store(std::ptr::null_mut(), Ordering::Release);
    }
}
