//! Throwing. The exception in flight lies in the context, where the collector finds it.

use std::fmt::Display;
use std::sync::OnceLock;

use weft_classfile::symbol;
use weft_heap::{Placement, Ref};

use crate::memory::known::KnownClass;
use crate::{Class, Context, Global, Local, ToRef, arguments, backtrace, class_of, known_field, string};

/// Proof that the context holds an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Thrown;

pub type Result<T, E = Thrown> = std::result::Result<T, E>;

macro_rules! exceptions {
    ($($variant:ident = $name:literal,)*) => {
        /// The exceptions that weft throws.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Exception { $($variant,)* }

        impl Exception {
            pub fn class(self) -> &'static KnownClass {
                match self { $(Self::$variant => $crate::known_class!($name),)* }
            }
        }
    };
}

exceptions! {
    AbstractMethod = "java/lang/AbstractMethodError",
    Arithmetic = "java/lang/ArithmeticException",
    ArrayIndexOutOfBounds = "java/lang/ArrayIndexOutOfBoundsException",
    ArrayStore = "java/lang/ArrayStoreException",
    BootstrapMethod = "java/lang/BootstrapMethodError",
    ClassCast = "java/lang/ClassCastException",
    ClassCircularity = "java/lang/ClassCircularityError",
    ClassFormat = "java/lang/ClassFormatError",
    ClassNotFound = "java/lang/ClassNotFoundException",
    CloneNotSupported = "java/lang/CloneNotSupportedException",
    ExceptionInInitializer = "java/lang/ExceptionInInitializerError",
    IllegalAccess = "java/lang/IllegalAccessError",
    IllegalArgument = "java/lang/IllegalArgumentException",
    IllegalMonitorState = "java/lang/IllegalMonitorStateException",
    IllegalState = "java/lang/IllegalStateException",
    IllegalThreadState = "java/lang/IllegalThreadStateException",
    IncompatibleClassChange = "java/lang/IncompatibleClassChangeError",
    IndexOutOfBounds = "java/lang/IndexOutOfBoundsException",
    Instantiation = "java/lang/InstantiationError",
    Internal = "java/lang/InternalError",
    Interrupted = "java/lang/InterruptedException",
    Io = "java/io/IOException",
    Linkage = "java/lang/LinkageError",
    NegativeArraySize = "java/lang/NegativeArraySizeException",
    NoClassDefFound = "java/lang/NoClassDefFoundError",
    NoSuchField = "java/lang/NoSuchFieldError",
    NoSuchMethod = "java/lang/NoSuchMethodError",
    NullPointer = "java/lang/NullPointerException",
    OutOfMemory = "java/lang/OutOfMemoryError",
    ReflectiveIllegalAccess = "java/lang/IllegalAccessException",
    ReflectiveInstantiation = "java/lang/InstantiationException",
    Runtime = "java/lang/RuntimeException",
    Security = "java/lang/SecurityException",
    StackOverflow = "java/lang/StackOverflowError",
    StringIndexOutOfBounds = "java/lang/StringIndexOutOfBoundsException",
    UnsatisfiedLink = "java/lang/UnsatisfiedLinkError",
    UnsupportedClassVersion = "java/lang/UnsupportedClassVersionError",
    UnsupportedOperation = "java/lang/UnsupportedOperationException",
    Verify = "java/lang/VerifyError",
}

/// Thrown when there is no room for a new one. It has no stack trace.
static SPARE_OUT_OF_MEMORY: OnceLock<Global> = OnceLock::new();

/// Readies the errors that must be thrown without running Java code.
pub(crate) fn bootstrap(cx: &mut Context) -> Result<()> {
    let overflow = Exception::StackOverflow.class().load(cx)?;
    cx.initialize(overflow)?;
    let class = Exception::OutOfMemory.class().load(cx)?;
    let spare = cx.new_instance(class)?;
    let message = string::from_rust(cx, "Java heap space")?;
    known_field!(Ref, "java/lang/Throwable", "detailMessage").set(cx, spare, message);
    SPARE_OUT_OF_MEMORY.get_or_init(|| Global::new(spare));
    Ok(())
}

impl Context {
    #[inline]
    pub fn throw_object(&mut self, exception: impl ToRef) -> Thrown {
        self.exception = exception.to_ref();
        Thrown
    }

    #[cold]
    pub fn throw(&mut self, exception: Exception, message: impl Display) -> Thrown {
        self.throw_caused(exception, message, Local::NULL)
    }

    /// With no message.
    #[cold]
    pub fn throw_bare(&mut self, exception: Exception) -> Thrown {
        exception.class().load(self).map_or(Thrown, |class| self.throw_new(class, None, Local::NULL))
    }

    #[cold]
    pub fn throw_caused(&mut self, exception: Exception, message: impl Display, cause: Local) -> Thrown {
        let message = message.to_string();
        exception.class().load(self).map_or(Thrown, |class| self.throw_new(class, Some(&message), cause))
    }

    /// Throws a new `class`, or whatever prevents that. `cause` may be null.
    pub fn throw_new(&mut self, class: &'static Class, message: Option<&str>, cause: Local) -> Thrown {
        self.scoped(|cx| {
            let Ok(exception) = cx.construct_exception(class, message) else { return Thrown };
            if !cause.is_null() {
                known_field!(Ref, "java/lang/Throwable", "cause").set(cx, exception, cause);
            }
            cx.throw_object(exception)
        })
    }

    pub fn new_exception(&mut self, exception: Exception, message: Option<&str>) -> Result<Local> {
        let class = exception.class().load(self)?;
        self.construct_exception(class, message)
    }

    fn construct_exception(&mut self, class: &'static Class, message: Option<&str>) -> Result<Local> {
        if SPARE_OUT_OF_MEMORY.get().is_none() {
            crate::fatal(format_args!("cannot boot the JDK: {class}: {}", message.unwrap_or_default()));
        }
        self.exception = Ref::NULL;
        let descriptor = if message.is_some() { symbol!("(Ljava/lang/String;)V") } else { symbol!("()V") };
        let Some(constructor) = class.declared_method(symbol!("<init>"), descriptor) else {
            return Err(
                self.throw(Exception::NoSuchMethod, crate::class::describe(class, symbol!("<init>"), descriptor))
            );
        };
        match message.map(|message| string::from_rust(self, message)).transpose()? {
            Some(message) => self.construct(constructor, arguments![message]),
            None => self.construct(constructor, &[]),
        }
    }

    #[cold]
    pub fn throw_stack_overflow(&mut self) -> Thrown {
        self.throw_without_constructor(Exception::StackOverflow.class().get(), None)
    }

    #[cold]
    pub fn throw_out_of_memory(&mut self, message: &str) -> Thrown {
        let Some(&spare) = SPARE_OUT_OF_MEMORY.get() else {
            crate::fatal(format_args!("cannot boot the JDK: out of memory: {message}"));
        };
        crate::memory::exhaustion::react(self, message);
        if std::mem::replace(&mut self.is_out_of_memory, true) {
            return self.throw_object(spare);
        }
        let thrown = self.throw_without_constructor(Exception::OutOfMemory.class().get(), Some(message));
        self.is_out_of_memory = false;
        thrown
    }

    /// It pushes no frame. `Throwable` allows for such instances.
    fn throw_without_constructor(&mut self, class: &'static Class, message: Option<&str>) -> Thrown {
        let made = self.scoped(|cx| {
            let error = cx.mutator.new_instance(&class.shape, Placement::Movable);
            let error = error.map(|error| cx.local(error)).ok_or_else(|| cx.throw_out_of_memory("Java heap space"))?;
            if let Some(message) = message {
                let message = string::from_rust(cx, message)?;
                known_field!(Ref, "java/lang/Throwable", "detailMessage").set(cx, error, message);
            }
            backtrace::fill_in(cx, error)?;
            Ok(error.get())
        });
        made.map_or_else(|thrown: Thrown| thrown, |error| self.throw_object(error))
    }

    pub fn throw_index_out_of_bounds(&mut self, index: i32, length: u32) -> Thrown {
        self.throw(Exception::ArrayIndexOutOfBounds, format_args!("Index {index} out of bounds for length {length}"))
    }

    pub fn throw_class_cast(&mut self, actual: &'static Class, target: &'static Class) -> Thrown {
        self.throw(Exception::ClassCast, actual.describe_failed_cast(target))
    }

    pub fn throw_division_by_zero(&mut self) -> Thrown {
        self.throw(Exception::Arithmetic, "/ by zero")
    }

    /// The exception in flight, or null.
    #[inline]
    pub fn exception(&self) -> Ref {
        self.exception
    }

    pub fn exception_is(&self, class: &'static Class) -> bool {
        !self.exception.is_null() && class_of(self.exception).is_subtype_of(class)
    }

    /// Clears the exception, and returns it.
    #[inline]
    pub fn take_exception(&mut self) -> Ref {
        std::mem::replace(&mut self.exception, Ref::NULL)
    }

    /// [`Context::take_exception`] as a handle.
    pub fn catch(&mut self) -> Local {
        let exception = self.take_exception();
        self.local(exception)
    }
}
