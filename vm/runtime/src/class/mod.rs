//! Loaded classes.
//!
//! | Module | Job |
//! |---|---|
//! | `method`, `field` | a class's members |
//! | `loader`, `module` | who defines a class, and who may see it |
//! | `boot_path` | where the boot loader finds class files |
//! | `archive` | which archive of ROM classes a run uses, and when it is written |
//! | `load_class` | asking a `ClassLoader` for a class |
//! | `define` | a ROM class, an array type or a primitive type to a [`Class`] |
//! | `supertypes` | whether a new class may have its supertypes |
//! | `constraints` | the names on which two loaders must agree |
//! | `whereabouts` | how messages say where a class is |
//! | `layout` | where fields lie |
//! | `mirror` | the `java.lang.Class` object, which also holds the static fields |
//! | `dispatch` | virtual and interface tables, and method selection |
//! | `subtype` | casts |
//! | `access` | access checks and nests |
//! | `link`, `init` | verification and initialisation |
//! | `cohort`, `unloading` | which classes die together, and freeing them |

/// For a record that stands for one thing, and is never copied.
macro_rules! compared_by_address {
    ($record:ty) => {
        impl PartialEq for $record {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $record {}

        impl std::hash::Hash for $record {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self, state);
            }
        }
    };
}

pub mod access;
pub mod archive;
pub mod boot_path;
pub mod cohort;
mod constraints;
pub mod define;
pub mod dispatch;
mod field;
mod init;
mod layout;
mod link;
mod load_class;
pub mod loader;
mod method;
mod mirror;
pub mod module;
mod subtype;
mod supertypes;
pub mod unloading;
mod whereabouts;

use std::fmt;
use std::mem::offset_of;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};

use weft_classfile::{AccessFlags, Kind, RomClass, Symbol};
use weft_heap::{Ref, Shape};

use self::cohort::Cohort;
pub use self::dispatch::Dispatch;
use self::dispatch::InterfaceTable;
pub use self::field::Field;
pub use self::init::initialize;
pub use self::layout::HIDDEN_WORD_OFFSET;
pub use self::method::{Body, Method, Shortcut, describe, describe_signature};
pub use self::subtype::{DISPLAY_DEPTH, SubtypeTest};
pub use self::whereabouts::dotted;
use crate::memory::arena::AtomicLow;
use crate::resolve::ResolvedTable;
use crate::{Loader, Module};

/// How far a class has come. It only moves forwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum State {
    Loaded,
    Linked,
    Initializing,
    Failed,
    Initialized,
}

/// What a class was made from.
#[derive(Clone, Copy)]
pub enum Origin {
    File(&'static RomClass),
    ArrayOf(&'static Class),
    Primitive(Kind),
}

/// A class, interface, array type or primitive type. It lies in the low arena, followed by its virtual table.
#[repr(C)]
pub struct Class {
    /// First, so that an object's header names its shape and its class at once.
    pub shape: Shape,
    /// The superclass at each depth, this class included.
    display: [AtomicLow<Class>; DISPLAY_DEPTH],
    interface_table: InterfaceTable,
    /// Of an array type, the component. Compiled code reads it to check a store.
    component: AtomicLow<Class>,
    /// How to test that a class is a subtype of this one.
    pub subtype_test: SubtypeTest,
    state: AtomicU8,
    has_subclasses: AtomicBool,
    pub flags: AccessFlags,
    pub is_hidden: bool,
    virtual_table_length: u32,
    /// The first offset that no instance field takes.
    fields_end: u32,
    mirror: AtomicU64,
    /// As in a class file: `java/lang/String`, `[I`. A primitive type has its keyword.
    pub name: Symbol,
    pub origin: Origin,
    pub superclass: Option<&'static Class>,
    /// The direct superinterfaces.
    pub interfaces: &'static [&'static Class],
    pub loader: &'static Loader,
    pub module: &'static Module,
    pub cohort: &'static Cohort,
    statics: Option<Shape>,
    members: OnceLock<(&'static [Field], &'static [Method])>,
    pub(crate) resolved: ResolvedTable,
    array_class: AtomicLow<Class>,
    nest_host: AtomicLow<Class>,
}

/// The class of an object that is not null.
#[inline(always)]
pub fn class_of(object: impl crate::ToRef) -> &'static Class {
    // SAFETY: objects are only allocated with the shape that starts a class, and they keep it loaded.
    unsafe { &*object.to_ref().shape_address().cast() }
}

impl Class {
    /// Of [`DISPLAY_DEPTH`] 32-bit class addresses.
    pub const DISPLAY_OFFSET: usize = offset_of!(Class, display);
    /// Of an [`InterfaceTable`].
    pub const INTERFACE_TABLE_OFFSET: usize = offset_of!(Class, interface_table);
    /// Of a 32-bit class address.
    pub const COMPONENT_OFFSET: usize = offset_of!(Class, component);
    /// Of a [`State`].
    pub const STATE_OFFSET: usize = offset_of!(Class, state);
    /// Of a reference that never changes.
    pub const MIRROR_OFFSET: usize = offset_of!(Class, mirror);
    /// Of 32-bit method addresses.
    pub const VIRTUAL_TABLE_OFFSET: usize = size_of::<Class>();

    #[inline]
    pub fn rom(&self) -> Option<&'static RomClass> {
        match self.origin {
            Origin::File(rom) => Some(rom),
            _ => None,
        }
    }

    #[inline]
    pub fn component(&self) -> Option<&'static Class> {
        self.component.get()
    }

    /// The type without any of its dimensions.
    pub fn element(&'static self) -> &'static Class {
        std::iter::successors(Some(self), |class| class.component()).last().unwrap_or(self)
    }

    /// What a variable of this type holds.
    #[inline]
    pub fn kind(&self) -> Kind {
        match self.origin {
            Origin::Primitive(kind) => kind,
            _ => Kind::Reference,
        }
    }

    #[inline]
    pub fn is_array(&self) -> bool {
        self.shape.is_array()
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self.origin, Origin::Primitive(_))
    }

    #[inline]
    pub fn is_interface(&self) -> bool {
        self.flags.contains(AccessFlags::INTERFACE)
    }

    /// Whether `new` may make one.
    pub fn is_instantiable(&self) -> bool {
        !self.flags.intersects(AccessFlags::INTERFACE | AccessFlags::ABSTRACT)
    }

    /// Whether a subclass, or for an interface a subtype, has been loaded so far.
    pub fn has_subclasses(&self) -> bool {
        self.has_subclasses.load(Ordering::Acquire)
    }

    #[inline]
    pub fn state(&self) -> State {
        // SAFETY: only `set_state` writes the byte.
        unsafe { std::mem::transmute::<u8, State>(self.state.load(Ordering::Acquire)) }
    }

    fn set_state(&self, state: State) {
        self.state.fetch_max(state as u8, Ordering::Release);
    }

    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.state() == State::Initialized
    }

    /// The `java.lang.Class` object. It never moves, so it needs no handle.
    #[inline]
    pub fn mirror(&self) -> Ref {
        Ref::from_bits(self.mirror.load(Ordering::Relaxed))
    }

    /// The declared fields, in the order of the class file.
    pub fn fields(&self) -> &'static [Field] {
        self.members.get().map_or(&[], |members| members.0)
    }

    /// The declared methods, in the order of the class file.
    pub fn methods(&self) -> &'static [Method] {
        self.members.get().map_or(&[], |members| members.1)
    }

    pub fn declared_field(&self, name: Symbol, descriptor: Symbol) -> Option<&'static Field> {
        self.fields().iter().find(|field| field.name() == name && field.descriptor() == descriptor)
    }

    pub fn declared_method(&self, name: Symbol, descriptor: Symbol) -> Option<&'static Method> {
        self.methods().iter().find(|method| method.name == name && method.descriptor == descriptor)
    }

    /// This class, and then each of its superclasses.
    pub fn lineage(&'static self) -> impl Iterator<Item = &'static Class> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    /// Such as `java/lang`. An array type is in the package of its elements.
    pub fn package(&'static self) -> &'static [u8] {
        let element = self.element();
        if element.is_primitive() { b"java/lang" } else { element.name.package() }
    }

    /// The name in UTF-16, as `Class.getName` gives it.
    pub fn java_name(&'static self) -> Vec<u16> {
        let mut name = self.name.to_utf16();
        name.iter_mut().filter(|unit| **unit == u16::from(b'/')).for_each(|unit| *unit = b'.'.into());
        let element = self.element();
        if element.is_hidden {
            let end = name.len() - usize::from(self.is_array());
            name.splice(end..end, format!("/{:#018x}", std::ptr::from_ref(element).addr()).encode_utf16());
        }
        name
    }
}

compared_by_address!(Class);

/// As `Class.getName`.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the reference is not used beyond this call.
        let class: &'static Class = unsafe { &*std::ptr::from_ref(self) };
        f.write_str(&String::from_utf16_lossy(&class.java_name()))
    }
}

impl fmt::Debug for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
