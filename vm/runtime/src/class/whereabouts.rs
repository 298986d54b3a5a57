//! How an error's message says which module and loader a class is in. Two classes may share a name.

use std::fmt::Display;

use weft_heap::Ref;

use crate::thread::monitor::identity_hash;
use crate::{Class, Context, Loader, Module, known_field};

/// The name of a class or a package, with dots for slashes.
pub fn dotted(name: &[u8]) -> String {
    String::from_utf8_lossy(name).replace('/', ".")
}

impl Module {
    /// Such as `module app@1.2 of loader 'app'`. The JDK's own modules go without their version.
    fn place(&self) -> String {
        let is_jdk = self.location.get().is_some_and(|location| {
            location.bytes().starts_with(b"jrt:/java.") || location.bytes().starts_with(b"jrt:/jdk.")
        });
        let version = self.version.get().filter(|_| !is_jdk).map(|version| format!("@{version}"));
        format!("{self}{} of loader {}", version.unwrap_or_default(), self.loader)
    }

    /// Its name or, for an unnamed module, its identity. It does not collect.
    pub(super) fn identify(&self, cx: &mut Context) -> String {
        match self.object().non_null().filter(|_| self.name.is_none()) {
            Some(object) => format!("{self} @{:#010x}", identity_hash(cx, object.get())),
            None => self.to_string(),
        }
    }
}

/// Where two classes are, given as names and modules since one may still be unmade.
pub(super) fn of_both((one, in_one): (impl Display, &Module), (other, in_other): (impl Display, &Module)) -> String {
    if in_one == in_other {
        format!("{one} and {other} are in {}", in_one.place())
    } else {
        format!("{one} is in {}; {other} is in {}", in_one.place(), in_other.place())
    }
}

impl Class {
    pub(crate) fn whereabouts(&self) -> String {
        format!("{self} is in {}", self.module.place())
    }

    pub(crate) fn whereabouts_with(&self, other: &Class) -> String {
        of_both((self, self.module), (other, other.module))
    }

    /// With the parent of a loader that is not one of the JDK's three. It does not collect.
    pub(super) fn whereabouts_and_parent(&self, cx: &Context) -> String {
        let is_custom = |loader| !crate::known_class!("jdk/internal/loader/BuiltinClassLoader").is_instance(loader);
        let Some(loader) = self.loader.object().non_null().filter(|&loader| is_custom(loader)) else {
            return self.whereabouts();
        };
        let parent = Loader::of(cx, known_field!(Ref, "java/lang/ClassLoader", "parent").get(loader));
        format!("{}, parent loader {parent}", self.whereabouts())
    }

    /// `class` or `interface`, and whether the class is abstract.
    pub(super) fn sort(&self) -> &'static str {
        match (self.is_interface(), self.is_instantiable()) {
            (true, _) => "interface",
            (false, true) => "class",
            (false, false) => "abstract class",
        }
    }
}
