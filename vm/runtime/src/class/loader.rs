//! Class loaders: which class a name means.

use std::fmt;
use std::sync::{LazyLock, OnceLock};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use weft_classfile::{FieldType, Kind, Symbol, SymbolLease};
use weft_heap::Ref;
use weft_metrics::PinReason;

use super::cohort::Cohort;
use super::define::{self, Definition};
use super::{constraints, unloading};
use crate::execution::native::Argument;
use crate::memory::known::hidden_word;
use crate::{
    Class, Context, Exception, Global, Local, Module, Result, Step, ToRef, class_of, known_class, known_field, string,
    vm,
};

/// weft's record of a `java.lang.ClassLoader`, or of the boot loader.
pub struct Loader {
    pub cohort: &'static Cohort,
    /// Of the names in its classes and modules.
    pub symbols: SymbolLease,
    object: Option<Global>,
    is_trusted: bool,
    /// The classes that it defined, and those that it was asked for and got from another loader.
    classes: RwLock<FxHashMap<Symbol, &'static Class>>,
    modules: Mutex<Vec<&'static Module>>,
    /// The packages of its named modules.
    packages: RwLock<FxHashMap<&'static [u8], &'static Module>>,
    unnamed_module: OnceLock<&'static Module>,
}

/// Why a loader cannot have a module.
pub enum Clash {
    /// It has one of that name.
    Name,
    /// This package belongs to this other module.
    Package(Symbol, &'static Module),
}

impl Loader {
    fn new(cohort: &'static Cohort, object: Option<Global>, is_trusted: bool) -> Self {
        Self {
            cohort,
            symbols: if cohort == Cohort::permanent() { SymbolLease::PERMANENT } else { SymbolLease::temporary() },
            object,
            is_trusted,
            classes: RwLock::default(),
            modules: Mutex::default(),
            packages: RwLock::default(),
            unnamed_module: OnceLock::new(),
        }
    }

    pub fn boot() -> &'static Loader {
        static BOOT: LazyLock<Loader> = LazyLock::new(|| Loader::new(Cohort::permanent(), None, true));
        &BOOT
    }

    /// The record of a `ClassLoader`. Null is the boot loader. It does not collect.
    pub fn of(cx: &Context, object: impl ToRef) -> &'static Loader {
        static CREATING: Mutex<()> = Mutex::new(());
        let object = object.to_ref();
        if object.is_null() {
            return Self::boot();
        }
        Self::existing(object).unwrap_or_else(|| {
            let _alone = CREATING.lock();
            Self::existing(object).unwrap_or_else(|| Self::create(cx, object))
        })
    }

    /// The record of a `ClassLoader`, unless the VM has yet to need one.
    pub(super) fn existing(object: Ref) -> Option<&'static Loader> {
        // SAFETY: only `create` writes a loader's hidden word.
        unsafe { hidden_word(object) }.get()
    }

    fn create(cx: &Context, object: Ref) -> &'static Loader {
        let is_a = |name: &str| class_of(object).loader.is_boot() && class_of(object).name == name;
        let is_platform = is_a("jdk/internal/loader/ClassLoaders$PlatformClassLoader");
        let is_permanent = is_platform || is_a("jdk/internal/loader/ClassLoaders$AppClassLoader");
        let cohort = if is_permanent { Cohort::permanent() } else { Cohort::mortal() };
        let loader = cohort.store.keep(Loader::new(cohort, Some(cohort.handles.add(object)), is_platform));
        let unnamed = known_field!(Ref, "java/lang/ClassLoader", "unnamedModule").get(object);
        if !unnamed.is_null() {
            loader.unnamed_module().set_object(cx, unnamed);
        }
        // SAFETY: as in `existing`.
        unsafe { hidden_word(object) }.set(loader);
        if !is_permanent {
            unloading::enroll(cohort);
        }
        loader
    }

    pub fn is_boot(&self) -> bool {
        self.object.is_none()
    }

    /// Whether it is the boot or the platform loader, whose classes may use the JDK's VM annotations.
    pub fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    /// The `ClassLoader`, or null for the boot loader.
    pub fn object(&self) -> Local {
        self.object.map_or(Local::NULL, Global::as_local)
    }

    pub fn unnamed_module(&'static self) -> &'static Module {
        self.unnamed_module.get_or_init(|| Module::new(None, self, true))
    }

    /// The named module that has this package, if any.
    pub fn named_module_of_package(&self, package: &[u8]) -> Option<&'static Module> {
        if self.is_boot() && Module::java_base().object().is_null() {
            return Some(Module::java_base());
        }
        self.packages.read().get(package).copied()
    }

    pub fn module_of_package(&'static self, package: &[u8]) -> &'static Module {
        self.named_module_of_package(package).unwrap_or_else(|| self.unnamed_module())
    }

    /// Enters a named module with its packages. On a clash, nothing changes.
    pub fn add_module(&self, module: &'static Module, added: &[Symbol]) -> Result<(), Clash> {
        let mut modules = self.modules.lock();
        if modules.iter().any(|other| other.name == module.name) {
            return Err(Clash::Name);
        }
        let is_unnamed = |class: &&&Class| class.loader == self && class.module.name.is_none();
        let unnamed: FxHashMap<_, _> =
            self.classes.read().values().filter(is_unnamed).map(|class| (class.package(), class.module)).collect();
        let mut packages = self.packages.write();
        for &package in added {
            if let Some(owner) = packages.get(package.bytes()).or_else(|| unnamed.get(package.bytes())) {
                return Err(Clash::Package(package, owner));
            }
        }
        packages.extend(added.iter().map(|package| (package.bytes(), module)));
        modules.push(module);
        Ok(())
    }

    /// The class or interface that this name already means here. It runs no Java code.
    pub fn find_loaded(&self, name: Symbol) -> Option<&'static Class> {
        self.classes.read().get(&name).copied()
    }

    /// Every class that has a name here.
    pub fn classes(&self) -> Vec<&'static Class> {
        self.classes.read().values().copied().collect()
    }

    /// Makes the class's name mean it, unless it means another already. Returns the one that stands.
    pub(super) fn record(&'static self, cx: &mut Context, class: &'static Class) -> Result<&'static Class> {
        self.cohort.need(class);
        constraints::admit(cx, self, class, || self.classes.write().entry(class.name).or_insert(class))
    }

    /// The class or array type of this name. One that cannot be found is a `NoClassDefFoundError`.
    pub fn load(&'static self, cx: &mut Context, name: Symbol) -> Result<&'static Class> {
        let cause = match self.find(cx, name) {
            Ok(Some(class)) => return Ok(class),
            Ok(None) => Local::NULL,
            Err(_) if cx.exception_is(known_class!("java/lang/ClassNotFoundException").get()) => cx.catch(),
            Err(thrown) => return Err(thrown),
        };
        Err(cx.throw_caused(Exception::NoClassDefFound, name, cause))
    }

    /// The type that a descriptor names.
    pub fn load_type(&'static self, cx: &mut Context, descriptor: FieldType<'_>) -> Result<&'static Class> {
        match descriptor.class_name() {
            Some(name) => self.load(cx, self.symbols.intern(name)),
            None => Ok(Class::primitive(descriptor.kind())),
        }
    }

    /// As [`Loader::load`], but a missing class is `None`, or whatever `loadClass` threw.
    pub fn find(&'static self, cx: &mut Context, name: Symbol) -> Result<Option<&'static Class>> {
        if let Some(class) = self.find_loaded(name) {
            return Ok(Some(class));
        }
        if name.bytes().starts_with(b"[") {
            return self.find_array(cx, name.as_field_type());
        }
        let mark = cx.locals.mark();
        let found = cx.pinned_by(PinReason::ClassLoad, |cx| match self.is_boot() {
            true => self.find_in_boot_path(cx, name),
            false => self.ask_and_wait(cx, name),
        });
        cx.locals.release(mark);
        found
    }

    fn find_array(&'static self, cx: &mut Context, descriptor: FieldType<'_>) -> Result<Option<&'static Class>> {
        let element = match descriptor.element().bytes() {
            _ if descriptor.dimensions() > 255 => None,
            [b'L', name @ .., b';'] if !name.is_empty() && !name.starts_with(b"[") => {
                self.find(cx, self.symbols.intern(name))?
            }
            &[letter] => Kind::from_descriptor(letter)
                .filter(|kind| !matches!(kind, Kind::Reference | Kind::Void))
                .map(Class::primitive),
            _ => None,
        };
        element.map(|element| (0..descriptor.dimensions()).try_fold(element, |it, _| it.array_class(cx))).transpose()
    }

    fn find_in_boot_path(&'static self, cx: &mut Context, name: Symbol) -> Result<Option<&'static Class>> {
        let module = self.named_module_of_package(name.package()).and_then(|module| module.name);
        let bytes = match vm().boot_path.read(module, name) {
            Ok(Some(bytes)) => bytes,
            Ok(None) => return Ok(None),
            Err(error) => return Err(cx.throw(Exception::NoClassDefFound, format!("{name}: {error}"))),
        };
        let rom = define::parse(cx, bytes, Some(name), true, SymbolLease::PERMANENT)?;
        define::define(cx, rom, Definition::new(self)).map(Some)
    }

    fn ask_and_wait(&'static self, cx: &mut Context, name: Symbol) -> Result<Option<&'static Class>> {
        let binary_name = string::binary_name(cx, name)?;
        let answer = cx.nest(|cx| self.ask(cx, binary_name).unwrap_or(Step::Throw))?;
        Ok(Argument::from_slot(cx, answer))
    }
}

compared_by_address!(Loader);

/// As linkage errors name it. The thread must be running.
impl fmt::Display for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(object) = self.object else { return f.write_str("'bootstrap'") };
        match known_field!(Ref, "java/lang/ClassLoader", "nameAndId").get(object) {
            name if name.is_null() => write!(f, "{}", class_of(object)),
            name => f.write_str(&string::to_rust(name)),
        }
    }
}
