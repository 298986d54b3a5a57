//! Modules, as far as linking needs them.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxHashMap, FxHashSet};
use weft_classfile::{Symbol, symbol};
use weft_heap::Ref;

use super::cohort::Cohort;
use crate::memory::known::hidden_word;
use crate::{Class, Context, Global, Loader, Local, ToRef, known_field};

/// To whom a package is exported.
#[derive(Clone, Copy)]
pub enum Audience {
    Everyone,
    AllUnnamed,
    Module(&'static Module),
}

/// weft's record of a `java.lang.Module`. It lasts as long as its loader.
pub struct Module {
    /// `None` for a loader's unnamed module.
    pub name: Option<Symbol>,
    pub loader: &'static Loader,
    pub version: OnceLock<Symbol>,
    /// Where it came from, as a URI.
    pub location: OnceLock<Symbol>,
    /// An open module exports everything, as far as linking goes.
    is_open: bool,
    object: OnceLock<Global>,
    /// Classes that were made before `object` was, and whose mirrors still lack it.
    orphans: Mutex<Vec<&'static Class>>,
    reads_all_unnamed: AtomicBool,
    reads: RwLock<FxHashSet<&'static Module>>,
    exports: RwLock<FxHashMap<&'static [u8], Vec<Audience>>>,
}

impl Module {
    pub fn new(name: Option<Symbol>, loader: &'static Loader, is_open: bool) -> &'static Module {
        loader.cohort.store.keep(Self {
            name,
            loader,
            version: OnceLock::new(),
            location: OnceLock::new(),
            is_open,
            object: OnceLock::new(),
            orphans: Mutex::default(),
            reads_all_unnamed: AtomicBool::new(false),
            reads: RwLock::default(),
            exports: RwLock::default(),
        })
    }

    /// It exists before its `Module` object does.
    pub fn java_base() -> &'static Module {
        static BASE: LazyLock<&Module> =
            LazyLock::new(|| Module::new(Some(symbol!("java.base")), Loader::boot(), false));
        &BASE
    }

    /// The record of a `java.lang.Module`, or `None` for a named one that was never defined.
    pub fn of(cx: &Context, object: impl ToRef) -> Option<&'static Module> {
        let object = object.to_ref();
        if known_field!(Ref, "java/lang/Module", "name").get(object).is_null() {
            return Some(Loader::of(cx, known_field!(Ref, "java/lang/Module", "loader").get(object)).unnamed_module());
        }
        // SAFETY: only `set_object` writes a module's hidden word.
        unsafe { hidden_word::<Module>(object) }.get()
    }

    /// The `java.lang.Module`, or null early in the boot.
    pub fn object(&self) -> Local {
        self.object.get().map_or(Local::NULL, |object| object.as_local())
    }

    /// Ties the record to its `java.lang.Module`, once.
    pub fn set_object(&'static self, cx: &Context, object: impl ToRef) {
        let object = *self.object.get_or_init(|| self.loader.cohort.handles.add(object));
        // SAFETY: as in `of`.
        unsafe { hidden_word::<Module>(object.get()) }.set(self);
        let orphans = std::mem::take(&mut *self.orphans.lock());
        orphans.into_iter().for_each(|class| self.adopt(cx, class));
    }

    /// Puts this module in the mirror of `class`, now or as soon as it has an object.
    pub(super) fn adopt(&self, cx: &Context, class: &'static Class) {
        let mut orphans = self.orphans.lock();
        match self.object.get() {
            Some(&object) => known_field!(Ref, "java/lang/Class", "module").set(cx, class.mirror(), object),
            None => orphans.push(class),
        }
    }

    /// `None` stands for all unnamed modules.
    pub fn add_reads(&'static self, other: Option<&'static Module>) {
        match other {
            Some(other) => {
                self.note_link_to(other);
                self.reads.write().insert(other);
            }
            None => self.reads_all_unnamed.store(true, Ordering::Release),
        }
    }

    pub fn add_export(&'static self, package: Symbol, audience: Audience) {
        if let Audience::Module(other) = audience {
            self.note_link_to(other);
        }
        self.exports.write().entry(package.bytes()).or_default().push(audience);
    }

    fn note_link_to(&'static self, other: &Module) {
        if other.loader != self.loader && other.loader.cohort != Cohort::permanent() {
            LINKED_TO_MORTALS.lock().insert(self);
        }
    }

    pub fn reads(&self, other: &Module) -> bool {
        self.name.is_none()
            || self == other
            || other == Self::java_base()
            || (other.name.is_none() && self.reads_all_unnamed.load(Ordering::Acquire))
            || self.reads.read().contains(other)
    }

    pub fn exports(&self, package: &[u8], to: &Module) -> bool {
        let admits = |audience: &Audience| match *audience {
            Audience::Everyone => true,
            Audience::AllUnnamed => to.name.is_none(),
            Audience::Module(module) => module == to,
        };
        self.is_open || self == to || self.exports.read().get(package).is_some_and(|all| all.iter().any(admits))
    }
}

/// The modules that read, or export to, one that may be unloaded before them.
static LINKED_TO_MORTALS: LazyLock<Mutex<FxHashSet<&'static Module>>> = LazyLock::new(Mutex::default);

pub(super) fn forget_unloaded() {
    let lives = |module: &&Module| !module.loader.cohort.is_unloaded();
    let mut linked = LINKED_TO_MORTALS.lock();
    linked.retain(lives);
    for module in linked.iter() {
        module.reads.write().retain(lives);
        for audiences in module.exports.write().values_mut() {
            audiences.retain(|audience| !matches!(audience, Audience::Module(other) if !lives(other)));
        }
    }
}

compared_by_address!(Module);

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Some(name) => write!(f, "module {name}"),
            None => f.write_str("unnamed module"),
        }
    }
}
