//! Finding and defining classes.

use weft_runtime::class::define::{self, Definition};
use weft_runtime::class::dotted;
use weft_runtime::classfile::SymbolLease;
use weft_runtime::execution::frame::Saved;
use weft_runtime::execution::native::Argument;
use weft_runtime::string::internal_name;
use weft_runtime::{
    Class, Context, Exception, Loader, Local, Ref, Result, Slot, Step, Symbol, class, known_class, known_field, leaf,
    native, object, string, vm,
};

use super::{non_null, nothing};
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "java/lang/Class" {
        "forName0" => native!(for_name),
    }
    "java/lang/ClassLoader" {
        "registerNatives" => leaf!(nothing),
        "defineClass0" => native!(define_for_lookup),
        "defineClass1" => native!(define_from_array),
        "defineClass2" => native!(define_from_buffer),
        "findBootstrapClass" => native!(find_bootstrap_class),
        "findLoadedClass0" => leaf!(find_loaded_class),
        "retrieveDirectives" => native!(assertion_directives),
    }
    "jdk/internal/misc/Unsafe" {
        "defineClass0" => native!(define_unsafely),
    }
};

/// The flags of `ClassLoader.defineClass0`.
const NESTMATE_CLASS: i32 = 1;
const HIDDEN_CLASS: i32 = 2;
const STRONG_LOADER_LINK: i32 = 4;
const ACCESS_VM_ANNOTATIONS: i32 = 8;

/// Whether a class or an interface could have this name.
fn is_class_name(name: &[u8]) -> bool {
    let is_identifier = |part: &[u8]| !part.is_empty() && !part.iter().any(|byte| b";[".contains(byte));
    name.len() <= u16::MAX.into() && name.split(|&byte| byte == b'/').all(is_identifier)
}

/// The step that returns `class` from a native method, initialised if that is asked for.
fn return_class(cx: &mut Context, class: &'static Class, initialize: bool) -> Result<Step> {
    if !initialize || class.is_usable_by(cx) {
        return Ok(Step::Return(class.mirror().into()));
    }
    let hand_over = |_: &mut Context, saved: Saved, result: Result<Slot>| result.map(|_| saved.object.into()).into();
    cx.then(hand_over, Saved { object: class.mirror(), ..Saved::NOTHING })?;
    Ok(class::initialize(cx, class))
}

/// Neither `loadClass` nor the initialiser pins, since each is a step.
fn for_name(cx: &mut Context, binary_name: Local, initialize: bool, loader: Ref) -> Result<Step> {
    let loader = Loader::of(cx, loader);
    let spelled = string::to_rust(non_null(cx, binary_name)?);
    if spelled.contains('/') {
        return Err(cx.throw(Exception::ClassNotFound, spelled));
    }
    let name = internal_name(binary_name);
    let found = if name.starts_with(b"[") {
        loader.find(cx, loader.symbols.intern(&name))?
    } else if loader.is_boot() {
        find_in_boot_loader(cx, &name)?
    } else if let Some(loaded) = Symbol::existing(&name).and_then(|name| loader.find_loaded(name)) {
        Some(loaded)
    } else if is_class_name(&name) {
        cx.then(|cx, _, answer| finish_for_name(cx, answer).unwrap_or(Step::Throw), Saved::NOTHING)?;
        return loader.ask(cx, binary_name);
    } else {
        None
    };
    return_found(cx, &name, found, initialize)
}

fn finish_for_name(cx: &mut Context, answer: Result<Slot>) -> Result<Step> {
    let (found, frame) = (Argument::from_slot(cx, answer?), cx.method_frame());
    return_found(cx, &internal_name(frame.slot(0).reference()), found, frame.slot(1).get())
}

fn return_found(cx: &mut Context, name: &[u8], found: Option<&'static Class>, initialize: bool) -> Result<Step> {
    let class = found.ok_or_else(|| cx.throw(Exception::ClassNotFound, String::from_utf8_lossy(name)))?;
    return_class(cx, class, initialize)
}

/// Every loader asks the boot loader first, so a name that it lacks must leave nothing behind.
fn find_in_boot_loader(cx: &mut Context, name: &[u8]) -> Result<Option<&'static Class>> {
    let boot = Loader::boot();
    let package = &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
    let has_source = boot.named_module_of_package(package).is_some() || !vm().options.boot_class_path.is_empty();
    if has_source && is_class_name(name) {
        let lease = SymbolLease::temporary();
        return boot.find(cx, lease.intern(name));
    }
    Ok(Symbol::existing(name).and_then(|name| boot.find_loaded(name)))
}

fn find_bootstrap_class(cx: &mut Context, name: Ref) -> Result<Option<&'static Class>> {
    if name.is_null() { Ok(None) } else { find_in_boot_loader(cx, &internal_name(name)) }
}

fn find_loaded_class(cx: &mut Context, loader: Ref, name: Ref) -> Option<&'static Class> {
    let name = (!name.is_null()).then(|| internal_name(name))?;
    Loader::of(cx, loader).find_loaded(Symbol::existing(&name)?)
}

/// Defines a class that has no protection domain. With a name, the class file must agree.
pub(crate) fn define_class(
    cx: &mut Context,
    loader: &'static Loader,
    name: Option<&[u8]>,
    bytes: Vec<u8>,
) -> Result<&'static Class> {
    define_with(cx, name, bytes, Definition::new(loader), false)
}

fn define_with(
    cx: &mut Context,
    name: Option<&[u8]>,
    bytes: Vec<u8>,
    definition: Definition,
    is_privileged: bool,
) -> Result<&'static Class> {
    let Definition { loader, is_hidden, is_weak, .. } = definition;
    let lease = if is_weak { SymbolLease::temporary() } else { loader.symbols.clone() };
    let name = name.map(|name| lease.intern(name));
    let mut rom =
        define::parse(cx, bytes.into(), name.filter(|_| !is_hidden), is_privileged || loader.is_trusted(), lease)?;
    // The JDK makes hidden classes of several names from one template.
    if let Some(name) = name.filter(|&name| name != rom.name()) {
        rom.rename(name).map_err(|error| cx.throw(Exception::ClassFormat, error))?;
    }
    if !loader.is_trusted() && rom.name().bytes().starts_with(b"java/") {
        let package = dotted(rom.name().package());
        let message = format!("Class loader (instance of): {loader} tried to load prohibited package name: {package}");
        return Err(cx.throw(Exception::Security, message));
    }
    define::define(cx, rom, definition)
}

fn copy_range(cx: &mut Context, array: Ref, offset: i32, length: i32) -> Result<Vec<u8>> {
    let array = non_null(cx, array)?;
    if length < 0 {
        return Err(cx.throw_bare(Exception::ArrayIndexOutOfBounds));
    }
    let (bytes, end) = (object::bytes(&array), i64::from(offset) + i64::from(length));
    let range = usize::try_from(offset).ok().and_then(|start| bytes.get(start..end as usize));
    range.map(<[u8]>::to_vec).ok_or_else(|| {
        let message = format!("Array region {offset}..{end} out of bounds for length {}", bytes.len());
        cx.throw(Exception::ArrayIndexOutOfBounds, message)
    })
}

fn define_in_domain(
    cx: &mut Context,
    loader: Local,
    name: Local,
    bytes: Vec<u8>,
    domain: Local,
) -> Result<&'static Class> {
    let definition = Definition { protection_domain: domain, ..Definition::new(Loader::of(cx, loader)) };
    define_with(cx, name.non_null().map(internal_name).as_deref(), bytes, definition, false)
}

fn define_from_array(
    cx: &mut Context,
    loader: Local,
    name: Local,
    array: Ref,
    offset: i32,
    length: i32,
    domain: Local,
) -> Result<&'static Class> {
    let bytes = copy_range(cx, array, offset, length)?;
    define_in_domain(cx, loader, name, bytes, domain)
}

fn define_from_buffer(
    cx: &mut Context,
    loader: Local,
    name: Local,
    buffer: Ref,
    offset: i32,
    length: i32,
    domain: Local,
) -> Result<&'static Class> {
    let start = known_field!(i64, "java/nio/Buffer", "address").get(buffer) + i64::from(offset);
    let bytes = match length {
        ..=0 => Vec::new(),
        // SAFETY: `ClassLoader` passes a direct buffer that it keeps open, with its position and what remains of it.
        _ => unsafe { std::slice::from_raw_parts(start as *const u8, length as usize) }.to_vec(),
    };
    define_in_domain(cx, loader, name, bytes, domain)
}

#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
fn define_unsafely(
    cx: &mut Context,
    _: Ref,
    name: Local,
    array: Ref,
    offset: i32,
    length: i32,
    loader: Local,
    domain: Local,
) -> Result<&'static Class> {
    define_from_array(cx, loader, name, array, offset, length, domain)
}

#[expect(clippy::too_many_arguments, reason = "they are the Java method's")]
fn define_for_lookup(
    cx: &mut Context,
    _: Ref,
    lookup: &'static Class,
    name: Local,
    array: Ref,
    offset: i32,
    length: i32,
    protection_domain: Local,
    initialize: bool,
    flags: i32,
    class_data: Local,
) -> Result<Step> {
    let bytes = copy_range(cx, array, offset, length)?;
    let nest_host = (flags & NESTMATE_CLASS != 0).then(|| lookup.nest_host(cx)).transpose()?;
    let is_hidden = flags & HIDDEN_CLASS != 0;
    let is_weak = is_hidden && flags & STRONG_LOADER_LINK == 0;
    let definition = Definition { loader: lookup.loader, protection_domain, class_data, is_hidden, is_weak, nest_host };
    let class = define_with(
        cx,
        name.non_null().map(internal_name).as_deref(),
        bytes,
        definition,
        flags & ACCESS_VM_ANNOTATIONS != 0,
    )?;
    if !class.is_in_package_of(lookup) && (!is_hidden || nest_host.is_some()) {
        return Err(cx.throw(Exception::IllegalArgument, "Lookup class and defined class are in different packages"));
    }
    class.link(cx)?;
    return_class(cx, class, initialize)
}

/// The command line's `-ea` and `-da`, for a loader whose program adds switches of its own.
fn assertion_directives(cx: &mut Context) -> Result<Local> {
    const DIRECTIVES: &str = "java/lang/AssertionStatusDirectives";
    fn new_arrays(cx: &mut Context, switches: &[(String, bool)]) -> Result<(Local, Local)> {
        let component = known_class!("java/lang/String").get();
        let names = object::new_array_with(cx, component, switches, |cx, (name, _)| string::from_rust(cx, name))?;
        let enabled: Vec<bool> = switches.iter().map(|&(_, enabled)| enabled).collect();
        Ok((names, object::new_primitive_array(cx, &enabled)?))
    }

    let assertions = &vm().options.assertions;
    let class = known_class!(DIRECTIVES).load(cx)?;
    let directives = cx.new_instance(class)?;
    let (classes, class_enabled) = new_arrays(cx, &assertions.classes)?;
    let (packages, package_enabled) = new_arrays(cx, &assertions.packages)?;
    known_field!(Ref, DIRECTIVES, "classes").set(cx, directives, classes);
    known_field!(Ref, DIRECTIVES, "classEnabled").set(cx, directives, class_enabled);
    known_field!(Ref, DIRECTIVES, "packages").set(cx, directives, packages);
    known_field!(Ref, DIRECTIVES, "packageEnabled").set(cx, directives, package_enabled);
    known_field!(bool, DIRECTIVES, "deflt").set(directives, assertions.user);
    Ok(directives)
}
