//! Access checks and nests (JVMS 5.4.4).

use std::fmt::Display;

use weft_classfile::AccessFlags;

use crate::{Class, Context, Exception, Module, Result, known_class, resolve};

/// Whether code in `module` that is outside the class's package may name it.
pub(super) fn is_exported(class: &'static Class, module: &Module) -> bool {
    class.flags.contains(AccessFlags::PUBLIC)
        && module.reads(class.module)
        && class.module.exports(class.package(), module)
}

/// Why the class `name` in `module` may not name `target`, which is public.
pub(super) fn explain_barrier(cx: &mut Context, name: impl Display, module: &Module, target: &'static Class) -> String {
    let (ours, theirs) = (module.identify(cx), target.module.identify(cx));
    let reason = match module.reads(target.module) {
        true => {
            let package = super::dotted(target.package());
            format!("{theirs} does not export {package} to {ours}")
        }
        false => format!("{ours} does not read {theirs}"),
    };
    format!("class {name} (in {ours}) cannot access class {target} (in {theirs}) because {reason}")
}

impl Class {
    pub fn is_in_package_of(&'static self, other: &'static Class) -> bool {
        self.loader == other.loader && self.package() == other.package()
    }

    /// Throws `IllegalAccessError` unless this class may name `target`. The JDK's core is taken on trust.
    pub fn check_class_access(&'static self, cx: &mut Context, target: &'static Class) -> Result<()> {
        let target = target.element();
        if self.loader.is_boot()
            || target.is_primitive()
            || self.is_in_package_of(target)
            || is_exported(target, self.module)
        {
            return Ok(());
        }
        let message = match target.flags.contains(AccessFlags::PUBLIC) {
            true => explain_barrier(cx, self, self.module, target),
            false => format!("failed to access class {target} from class {self} ({})", target.whereabouts_with(self)),
        };
        Err(cx.throw(Exception::IllegalAccess, message))
    }

    /// Whether this class may use a member with `flags` that `holder` declares, and that it names through `named`.
    pub fn can_access_member(
        &'static self,
        cx: &mut Context,
        named: &'static Class,
        holder: &'static Class,
        flags: AccessFlags,
    ) -> Result<bool> {
        if flags.contains(AccessFlags::PUBLIC) || self == holder {
            return Ok(true);
        }
        if flags.contains(AccessFlags::PRIVATE) {
            return Ok(self.nest_host(cx)? == holder.nest_host(cx)?);
        }
        let is_related = flags.contains(AccessFlags::STATIC) || named.is_subtype_of(self) || self.is_subtype_of(named);
        let is_heir = flags.contains(AccessFlags::PROTECTED) && !self.is_interface() && self.is_subtype_of(holder);
        Ok((is_heir && is_related) || self.is_in_package_of(holder))
    }

    /// A class whose claim to a nest does not hold is its own host. Only a `VirtualMachineError` is passed on.
    pub fn nest_host(&'static self, cx: &mut Context) -> Result<&'static Class> {
        if let Some(host) = self.nest_host.get() {
            return Ok(host);
        }
        let claimed = match self.rom().and_then(|rom| rom.nest_host()).map(|index| resolve::class(cx, self, index)) {
            Some(Err(thrown)) if cx.exception_is(known_class!("java/lang/VirtualMachineError").get()) => {
                return Err(thrown);
            }
            Some(Err(_)) => {
                cx.take_exception();
                None
            }
            Some(Ok(host)) => Some(host),
            None => None,
        };
        let lists_this = |host: &&'static Class| {
            let listed = |rom: &weft_classfile::RomClass| {
                rom.nest_members().iter().any(|&it| rom.class_name(it) == Some(self.name))
            };
            host.is_in_package_of(self) && host.rom().is_some_and(listed)
        };
        Ok(self.nest_host.set_once(claimed.filter(lists_this).unwrap_or(self)))
    }
}
