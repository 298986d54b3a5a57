//! Whether a class that is being defined may have the supertypes that it names (JVMS 5.3.5).

use weft_classfile::{AccessFlags, RomClass};

use super::dispatch::{can_override, is_selectable};
use super::{access, dotted, whereabouts};
use crate::{Class, Context, Exception, Module, Result};

/// A class that is not yet made.
struct Heir<'a> {
    rom: &'a RomClass,
    name: String,
    module: &'static Module,
}

pub(super) fn check(
    cx: &mut Context,
    rom: &RomClass,
    module: &'static Module,
    superclass: Option<&'static Class>,
    interfaces: &[&'static Class],
) -> Result<()> {
    let heir = Heir { rom, name: dotted(rom.name().bytes()), module };
    let unfit = superclass.and_then(|it| heir.why_not_extend(it)).or_else(|| heir.why_not_implement(interfaces));
    if let Some(why) = unfit {
        return Err(cx.throw(Exception::IncompatibleClassChange, format!("class {} {why}", heir.name)));
    }
    for &supertype in superclass.iter().chain(interfaces) {
        if let Some(why) = heir.why_not_permitted(supertype) {
            return Err(cx.throw(Exception::IncompatibleClassChange, why));
        }
        heir.check_access(cx, supertype)?;
    }
    Ok(())
}

impl Heir<'_> {
    fn is_in_package_of(&self, other: &'static Class) -> bool {
        other.loader == self.module.loader && other.package() == self.rom.name().package()
    }

    fn why_not_extend(&self, superclass: &'static Class) -> Option<String> {
        if superclass.is_interface() {
            return Some(format!("has interface {superclass} as super class"));
        }
        if superclass.flags.contains(AccessFlags::FINAL) {
            return Some(format!("cannot inherit from final class {superclass}"));
        }
        let fixed = superclass.lineage().flat_map(Class::methods).find(|inherited| {
            inherited.flags.contains(AccessFlags::FINAL)
                && is_selectable(inherited.rom)
                && self.rom.find_method(inherited.name, inherited.descriptor).is_some_and(is_selectable)
                && can_override(self.rom, self.module.loader, inherited)
        });
        fixed.map(|fixed| format!("overrides final method {fixed:?}"))
    }

    fn why_not_implement(&self, interfaces: &[&'static Class]) -> Option<String> {
        let other = interfaces.iter().find(|interface| !interface.is_interface())?;
        Some(format!("can not implement {other}, because it is not an interface ({})", other.whereabouts()))
    }

    fn why_not_permitted(&self, sealed: &'static Class) -> Option<String> {
        let Self { rom, name, module } = self;
        let sealed_rom = sealed.rom()?;
        let permitted = sealed_rom.permitted_subclasses()?;
        if sealed.module != *module {
            let place = |module: &Module| {
                let name = module.name.map_or(module.to_string(), |name| name.to_string());
                format!("is in module '{name}' with loader {}", module.loader)
            };
            let (ours, theirs) = (place(module), place(sealed.module));
            return Some(format!(
                "Failed same module check: subclass {name} {ours}, and sealed class {sealed} {theirs}"
            ));
        }
        if !rom.flags().contains(AccessFlags::PUBLIC) && !self.is_in_package_of(sealed) {
            let place = |package| format!("is in package '{}' with classloader {}", dotted(package), module.loader);
            let (ours, theirs) = (place(rom.name().package()), place(sealed.package()));
            return Some(format!(
                "Failed same package check: non-public subclass {name} {ours}, and sealed class {sealed} {theirs}"
            ));
        }
        let is_listed = permitted.iter().any(|&index| sealed_rom.class_name(index) == Some(rom.name()));
        (!is_listed).then(|| {
            format!("Failed listed permitted subclass check: class {name} is not a permitted subclass of {sealed}")
        })
    }

    fn check_access(&self, cx: &mut Context, supertype: &'static Class) -> Result<()> {
        let Self { name, module, .. } = self;
        if self.is_in_package_of(supertype) || access::is_exported(supertype, module) {
            return Ok(());
        }
        let message = if supertype.flags.contains(AccessFlags::PUBLIC) {
            let check = if supertype.is_interface() { "superinterface" } else { "superclass access" };
            format!("{check} check failed: {}", access::explain_barrier(cx, name, module, supertype))
        } else {
            let role = match supertype.sort() {
                "interface" => "superinterface",
                "class" => "superclass",
                _ => "abstract superclass",
            };
            let places = whereabouts::of_both((name, module), (supertype, supertype.module));
            format!("class {name} cannot access its {role} {supertype} ({places})")
        };
        Err(cx.throw(Exception::IllegalAccess, message))
    }
}
