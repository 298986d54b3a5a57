//! Defining modules, and the boot loader's packages.

use std::collections::BTreeSet;

use weft_runtime::class::dotted;
use weft_runtime::class::loader::Clash;
use weft_runtime::class::module::Audience;
use weft_runtime::string::internal_name;
use weft_runtime::{
    Class, Context, Exception, Loader, Local, Module, Ref, Result, Symbol, known_field, leaf, native, object, string,
    vm,
};

use super::{new_string_array, non_null, string_or_null};
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "java/lang/Module" {
        "defineModule0" => native!(define_module),
        "addReads0" => native!(add_reads),
        "addExports0" => native!(export_to_module),
        "addExportsToAll0" => native!(export_to_everyone),
        "addExportsToAllUnnamed0" => native!(export_to_all_unnamed),
    }
    "jdk/internal/loader/BootLoader" {
        "setBootLoaderUnnamedModule0" => leaf!(set_boot_unnamed_module),
        "getSystemPackageNames" => native!(boot_package_names),
        "getSystemPackageLocation" => native!(boot_package_location),
    }
};

fn define_module(cx: &mut Context, object: Ref, is_open: bool, version: Ref, location: Ref, names: Ref) -> Result<()> {
    let loader = Loader::of(cx, known_field!(Ref, "java/lang/Module", "loader").get(object));
    let symbol_of = |text: Ref| loader.symbols.intern(&string::to_modified_utf8(text));
    let name = symbol_of(known_field!(Ref, "java/lang/Module", "name").get(object));
    let package_at = |index| loader.symbols.intern(&internal_name(object::element(names, index)));
    let packages: Vec<_> = (0..object::length(names)).map(package_at).collect();
    let is_reserved = |package: &&Symbol| **package == "java" || package.bytes().starts_with(b"java/");
    if let Some(package) = packages.iter().find(is_reserved).filter(|_| !loader.is_trusted()) {
        let package = dotted(package.bytes());
        let message =
            format!("Class loader (instance of): {loader} tried to define prohibited package name: {package}");
        return Err(cx.throw(Exception::IllegalArgument, message));
    }

    let is_base = loader.is_boot() && name == "java.base";
    let module = if is_base { Module::java_base() } else { Module::new(Some(name), loader, is_open) };
    for (text, cell) in [(version, &module.version), (location, &module.location)] {
        if !text.is_null() {
            cell.get_or_init(|| symbol_of(text));
        }
    }
    loader.add_module(module, &packages).map_err(|clash| cx.throw(Exception::IllegalState, describe(name, clash)))?;
    module.set_object(cx, object);
    Ok(())
}

fn describe(module: Symbol, clash: Clash) -> String {
    let Clash::Package(package, owner) = clash else { return format!("Module {module} is already defined") };
    let owner = owner.name.map_or("the unnamed module".into(), |name| format!("another module, {name},"));
    format!("Package {package} for module {module} is already in {owner} defined to the class loader")
}

/// It does not collect unless it fails.
fn module_of(cx: &mut Context, object: Ref) -> Result<&'static Module> {
    let object = non_null(cx, object)?;
    Module::of(cx, object).ok_or_else(|| cx.throw(Exception::IllegalArgument, "The module has not been defined"))
}

/// Null stands for all unnamed modules.
fn add_reads(cx: &mut Context, from: Ref, to: Ref) -> Result<()> {
    let to = (!to.is_null()).then(|| module_of(cx, to)).transpose()?;
    module_of(cx, from).map(|from| from.add_reads(to))
}

fn export(cx: &mut Context, from: Ref, package: Ref, audience: Audience) -> Result<()> {
    let package = internal_name(non_null(cx, package)?);
    module_of(cx, from).map(|from| from.add_export(from.loader.symbols.intern(&package), audience))
}

fn export_to_module(cx: &mut Context, from: Ref, package: Ref, to: Ref) -> Result<()> {
    let to = module_of(cx, to)?;
    export(cx, from, package, Audience::Module(to))
}

fn export_to_everyone(cx: &mut Context, from: Ref, package: Ref) -> Result<()> {
    export(cx, from, package, Audience::Everyone)
}

fn export_to_all_unnamed(cx: &mut Context, from: Ref, package: Ref) -> Result<()> {
    export(cx, from, package, Audience::AllUnnamed)
}

fn set_boot_unnamed_module(cx: &mut Context, object: Ref) {
    Loader::boot().unnamed_module().set_object(cx, object);
}

/// The packages from which the boot loader has loaded a class.
fn boot_package_names(cx: &mut Context) -> Result<Local> {
    let mut packages = BTreeSet::new();
    for class in Loader::boot().classes() {
        if !class.package().is_empty() && !packages.contains(class.package()) && location_of(class).is_some() {
            packages.insert(class.package());
        }
    }
    new_string_array(cx, &Vec::from_iter(packages))
}

/// Null until one of the package's classes is loaded.
fn boot_package_location(cx: &mut Context, package: Ref) -> Result<Local> {
    let package = internal_name(package);
    let classes = Loader::boot().classes().into_iter();
    let location = classes.filter(|class| class.package() == package).find_map(location_of);
    string_or_null(cx, location)
}

/// The URI of a boot class's module, or its entry of the boot class path. A class that was made in memory has none.
fn location_of(class: &'static Class) -> Option<Symbol> {
    match class.module.name {
        Some(_) => class.module.location.get().copied(),
        None => vm().boot_path.appended_entry_of(class.name).map(|path| Symbol::new(&path.to_string_lossy())),
    }
}
