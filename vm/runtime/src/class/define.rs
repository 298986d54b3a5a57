//! A ROM class, an array type or a primitive type to a [`Class`] (JVMS 5.3.3 and 5.3.5).

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering};

use weft_classfile::{AccessFlags, FormatError, Kind, ParseOptions, RomClass, RomMethod, Symbol, SymbolLease, symbol};
use weft_heap::{HEADER_SIZE, Shape};

use super::cohort::Cohort;
use super::dispatch::{InterfaceTable, VirtualPlan};
use super::layout::Layout;
use super::{DISPLAY_DEPTH, Origin, State, SubtypeTest, supertypes, unloading};
use crate::execution::native::Replacement;
use crate::memory::arena::AtomicLow;
use crate::resolve::ResolvedTable;
use crate::{Body, Class, Context, Exception, Field, Loader, Local, Method, Module, Result, known_class, vm};

/// What a class is defined with, besides its class file.
pub struct Definition {
    pub loader: &'static Loader,
    pub protection_domain: Local,
    pub class_data: Local,
    /// A hidden class cannot be found by name.
    pub is_hidden: bool,
    /// Whether a hidden class may be unloaded while its loader lives.
    pub is_weak: bool,
    /// The nest that a hidden class joins.
    pub nest_host: Option<&'static Class>,
}

impl Definition {
    pub fn new(loader: &'static Loader) -> Self {
        let (protection_domain, class_data) = (Local::NULL, Local::NULL);
        Self { loader, protection_domain, class_data, is_hidden: false, is_weak: false, nest_host: None }
    }
}

/// Parses a class file, or throws what is wrong with it.
pub fn parse(
    cx: &mut Context,
    bytes: Cow<'static, [u8]>,
    name: Option<Symbol>,
    trusted: bool,
    lease: SymbolLease,
) -> Result<RomClass> {
    // A test that directs the compiler uses `@DontInline` too.
    let (hinted, preview) = (vm().options.white_box, vm().options.preview);
    RomClass::parse_with(bytes, ParseOptions { trusted, hinted, preview, expected_name: name }, lease).map_err(
        |error| {
            let exception = match error {
                FormatError::ClassFormat(_) => Exception::ClassFormat,
                FormatError::UnsupportedClassVersion(_) => Exception::UnsupportedClassVersion,
                FormatError::NoClassDefFound(_) => Exception::NoClassDefFound,
            };
            cx.throw(exception, error)
        },
    )
}

/// Loads the supertypes of `rom` and makes its class. Unless it is hidden, its loader then knows it by name.
pub fn define(cx: &mut Context, rom: RomClass, definition: Definition) -> Result<&'static Class> {
    let Definition { loader, is_hidden, .. } = definition;
    let name = rom.name();
    let already_defined = |cx: &mut Context, existing: &'static Class| {
        // The boot loader takes no lock, so threads may race to the same class.
        if loader.is_boot() {
            return Ok(existing);
        }
        let (sort, place) = (existing.sort(), existing.whereabouts_and_parent(cx));
        let message = format!("loader {loader} attempted duplicate {sort} definition for {existing}. ({place})");
        Err(cx.throw(Exception::Linkage, message))
    };
    if !is_hidden && let Some(existing) = loader.find_loaded(name) {
        return already_defined(cx, existing);
    }
    unloading::make_room(cx)?;
    let module = loader.module_of_package(name.package());
    let (superclass, interfaces) = load_supertypes(cx, &rom, &definition)?;
    if !loader.is_boot() {
        supertypes::check(cx, &rom, module, superclass, &interfaces)?;
    }

    let cohort = if definition.is_weak { Cohort::mortal() } else { loader.cohort };
    let rom = cohort.store.keep(rom);
    let layout = Layout::new(rom, superclass, loader.is_boot());
    let plan = VirtualPlan::new(rom, superclass, loader);
    let outline =
        Outline { name, origin: Origin::File(rom), flags: rom.flags(), superclass, interfaces, loader, module, cohort };
    let class = outline.build(layout.shape, &plan, |class| {
        class.is_hidden = is_hidden;
        class.fields_end = layout.fields_end;
        class.statics = layout.statics;
    });
    let fields = rom.fields().iter().zip(layout.offsets);
    let fields = fields.map(|(rom, offset)| Field { class, rom, offset, kind: rom.kind(), flags: rom.flags() });
    let replacements = if loader.is_trusted() && !is_hidden { (vm().natives.replacements)(name) } else { &[] };
    check_replacements(rom, replacements);
    let methods = rom.methods().iter().zip(&plan.dispatch);
    let methods = methods.map(|(rom, &dispatch)| Method::new(class, rom, body_of(rom, replacements), dispatch));
    class.members.get_or_init(|| (cohort.store.keep_all(fields), cohort.store.keep_all(methods)));
    plan.fill(class);
    if let Some(host) = definition.nest_host.or(is_hidden.then_some(class)) {
        class.nest_host.set(host);
        cohort.need(host);
    }

    // The few classes that come before `java.lang.Class` get their mirrors in `bootstrap`.
    let create_mirror = |_| class.create_mirror(cx, definition.protection_domain, definition.class_data);
    let created = PRIMITIVES.get().map(create_mirror);
    if definition.is_weak {
        // Until the caller has passed the mirror on, nothing else reaches the cohort.
        cx.local(class.mirror());
        unloading::enroll(cohort);
    }
    created.transpose()?;
    unloading::admit(class);
    if is_hidden {
        return Ok(class);
    }
    let recorded = loader.record(cx, class)?;
    if recorded == class { Ok(class) } else { already_defined(cx, recorded) }
}

type Supertypes = (Option<&'static Class>, Vec<&'static Class>);

fn load_supertypes(cx: &mut Context, rom: &RomClass, definition: &Definition) -> Result<Supertypes> {
    let loader = definition.loader;
    let refuse_circle = |cx: &mut Context, name| match cx.defining.contains(&(loader, name)) {
        true => Err(cx.throw(Exception::ClassCircularity, name)),
        false => Ok(()),
    };
    let load = |cx: &mut Context, name| refuse_circle(cx, name).and_then(|()| loader.load(cx, name));
    let depth = cx.defining.len();
    // A hidden class may extend the class whose name it bears.
    if !definition.is_hidden {
        refuse_circle(cx, rom.name())?;
        cx.defining.push((loader, rom.name()));
    }
    let supertypes = (|| {
        let interfaces = rom.interfaces().iter().map(|&name| load(cx, name)).collect::<Result<_>>()?;
        Ok((rom.super_name().map(|name| load(cx, name)).transpose()?, interfaces))
    })();
    cx.defining.truncate(depth);
    supertypes
}

impl Replacement {
    fn matches(&self, method: &RomMethod) -> bool {
        method.name() == self.name && (self.descriptor.is_empty() || method.descriptor() == self.descriptor)
    }
}

/// A replacement that fits no method, or several, means that this is not the JDK that weft was written for.
fn check_replacements(rom: &RomClass, replacements: &[Replacement]) {
    for replacement in replacements {
        let count = rom.methods().iter().filter(|method| replacement.matches(method)).count();
        if count > 1 || (count == 0 && !replacement.is_optional) {
            let Replacement { name, descriptor, .. } = replacement;
            crate::fatal(format_args!("unsupported JDK: {} has {count} methods {name}{descriptor}", rom.name()));
        }
    }
}

fn body_of(method: &RomMethod, replacements: &[Replacement]) -> Body {
    match replacements.iter().find(|replacement| replacement.matches(method)) {
        Some(replacement) => replacement.body,
        None if method.flags().contains(AccessFlags::NATIVE) => Body::Native(vm().natives.call_foreign),
        None if method.code().is_some() => Body::Bytecode,
        None => Body::Abstract,
    }
}

/// What every sort of class has.
struct Outline {
    name: Symbol,
    origin: Origin,
    flags: AccessFlags,
    superclass: Option<&'static Class>,
    interfaces: Vec<&'static Class>,
    loader: &'static Loader,
    module: &'static Module,
    cohort: &'static Cohort,
}

impl Outline {
    fn build(self, shape: Shape, plan: &VirtualPlan, finish: impl FnOnce(&mut Class)) -> &'static Class {
        static INTERFACES: AtomicU32 = AtomicU32::new(0);
        let Self { name, origin, flags, superclass, interfaces, loader, module, cohort } = self;
        let depth = superclass.map_or(0, |superclass| superclass.lineage().count());
        let subtype_test = match origin {
            Origin::Primitive(_) => SubtypeTest::Never,
            Origin::ArrayOf(component) if component.is_primitive() => SubtypeTest::Never,
            Origin::ArrayOf(_) => SubtypeTest::Component,
            _ if flags.contains(AccessFlags::INTERFACE) => {
                SubtypeTest::Interface(INTERFACES.fetch_add(1, Ordering::Relaxed))
            }
            _ if depth < DISPLAY_DEPTH => SubtypeTest::Display(depth as u8),
            _ => SubtypeTest::Lineage,
        };
        let (state, constants) = match origin {
            Origin::File(rom) => (State::Loaded, rom.constant_count()),
            _ => (State::Initialized, 0),
        };
        let mut class = Class {
            shape,
            display: Default::default(),
            interface_table: InterfaceTable::new(
                &cohort.store,
                superclass,
                &interfaces,
                !flags.contains(AccessFlags::INTERFACE),
            ),
            component: AtomicLow::none(),
            subtype_test,
            state: AtomicU8::new(state as u8),
            has_subclasses: AtomicBool::new(false),
            flags,
            is_hidden: false,
            virtual_table_length: plan.length,
            fields_end: HEADER_SIZE as u32,
            mirror: AtomicU64::new(0),
            name,
            origin,
            superclass,
            interfaces: cohort.store.keep_all(interfaces.into_iter()),
            loader,
            module,
            cohort,
            statics: None,
            members: OnceLock::new(),
            resolved: ResolvedTable::new(constants),
            array_class: AtomicLow::none(),
            nest_host: AtomicLow::none(),
        };
        finish(&mut class);
        let class = cohort.store.keep_with_tail(class, plan.class_layout());
        for ancestor in class.lineage() {
            if let SubtypeTest::Display(depth) = ancestor.subtype_test {
                class.display[usize::from(depth)].set(ancestor);
            }
        }
        for supertype in superclass.iter().chain(class.interfaces) {
            supertype.has_subclasses.store(true, Ordering::Release);
        }
        class
    }
}

/// Each primitive type with its array type, at the index of its kind.
static PRIMITIVES: OnceLock<[[AtomicLow<Class>; 2]; Kind::ALL.len()]> = OnceLock::new();

/// Loads `java.lang.Class` and what it needs, gives them their mirrors, and makes the primitive types.
pub(crate) fn bootstrap(cx: &mut Context) -> Result<()> {
    let boot = Loader::boot();
    for name in [symbol!("java/lang/Class"), symbol!("java/lang/Cloneable")] {
        boot.load(cx, name)?;
    }
    let primitives = PRIMITIVES.get_or_init(Default::default);
    for class in boot.classes() {
        class.create_mirror(cx, Local::NULL, Local::NULL)?;
    }
    for kind in Kind::ALL.into_iter().filter(|&kind| kind != Kind::Reference) {
        let outline = Outline {
            name: Symbol::new(kind.name()),
            origin: Origin::Primitive(kind),
            flags: AccessFlags::PUBLIC | AccessFlags::FINAL | AccessFlags::ABSTRACT,
            superclass: None,
            interfaces: Vec::new(),
            loader: boot,
            module: Module::java_base(),
            cohort: boot.cohort,
        };
        let class = outline.build(Shape::instance(HEADER_SIZE, &[]), &VirtualPlan::inherited(None), |_| {});
        class.create_mirror(cx, Local::NULL, Local::NULL)?;
        primitives[kind as usize][0].set(class);
        if kind != Kind::Void {
            primitives[kind as usize][1].set(class.array_class(cx)?);
        }
    }
    Ok(())
}

impl Class {
    /// A primitive type, or `void`.
    pub fn primitive(kind: Kind) -> &'static Class {
        PRIMITIVES.get().and_then(|all| all[kind as usize][0].get()).expect("the kind is a primitive type")
    }

    #[inline]
    pub fn primitive_array(element: Kind) -> &'static Class {
        PRIMITIVES.get().and_then(|all| all[element as usize][1].get()).expect("the kind is a primitive type")
    }

    /// The type of arrays of this one, if it has been made.
    pub fn existing_array_class(&self) -> Option<&'static Class> {
        self.array_class.get()
    }

    /// The type of arrays of this one, which is not `void`.
    pub fn array_class(&'static self, cx: &mut Context) -> Result<&'static Class> {
        if let Some(existing) = self.array_class.get() {
            return Ok(existing);
        }
        let own = self.name.bytes();
        if self.name.as_field_type().dimensions() >= 255 {
            return Err(cx.throw(Exception::IllegalArgument, "an array type has at most 255 dimensions"));
        }
        let (name, shape) = match self.origin {
            Origin::Primitive(kind) => (vec![b'[', kind.descriptor()], Shape::primitive_array(kind.size_log2() as u8)),
            Origin::ArrayOf(_) => ([b"[", own].concat(), Shape::reference_array()),
            Origin::File(_) => ([b"[L", own, b";"].concat(), Shape::reference_array()),
        };
        let object = known_class!("java/lang/Object").get();
        let outline = Outline {
            name: self.element().rom().map_or_else(|| Symbol::intern(&name), |rom| rom.intern(&name)),
            origin: Origin::ArrayOf(self),
            flags: self.flags & AccessFlags::PUBLIC | AccessFlags::FINAL | AccessFlags::ABSTRACT,
            superclass: Some(object),
            interfaces: vec![known_class!("java/lang/Cloneable").get(), known_class!("java/io/Serializable").get()],
            loader: self.loader,
            module: self.module,
            cohort: self.cohort,
        };
        let plan = VirtualPlan::inherited(Some(object));
        let class = outline.build(shape, &plan, |class| class.component.set(self));
        plan.fill(class);
        class.create_mirror(cx, Local::NULL, Local::NULL)?;
        Ok(self.array_class.set_once(class))
    }
}
