//! The questions that need other classes.

use rustc_hash::FxHashMap;

use super::types::{Type, array_of};
use super::{Failure, Hierarchy, Outcome};
use crate::{AccessFlags, RomClass, Symbol, symbol};

pub(super) struct Subtyping<'a, H: Hierarchy> {
    pub(super) class: &'a RomClass,
    /// The name of the class's own type. For a hidden class, it is one that no class file can spell.
    pub(super) own_name: Symbol,
    hierarchy: &'a mut H,
    loaded: FxHashMap<Symbol, H::Class>,
}

pub(super) fn object() -> Symbol {
    symbol!("java/lang/Object")
}

impl<'a, H: Hierarchy> Subtyping<'a, H> {
    pub(super) fn new(class: &'a RomClass, hierarchy: &'a mut H) -> Self {
        let own_name = if hierarchy.is_hidden() { symbol!("<this.hidden.class>") } else { class.name() };
        let loaded = FxHashMap::from_iter([(own_name, hierarchy.current())]);
        Subtyping { class, own_name, hierarchy, loaded }
    }

    /// The type that a `Class` constant names.
    pub(super) fn class_name(&self, index: u16) -> Option<Symbol> {
        if index == self.class.this_class_index() { Some(self.own_name) } else { self.class.class_name(index) }
    }

    fn load(&mut self, name: Symbol) -> Outcome<H::Class, H> {
        if let Some(&class) = self.loaded.get(&name) {
            return Ok(class);
        }
        let class = self.hierarchy.load(name).map_err(Failure::Load)?;
        self.loaded.insert(name, class);
        Ok(class)
    }

    /// A class, and then each of its superclasses.
    fn lineage(&self, class: H::Class) -> impl Iterator<Item = H::Class> {
        std::iter::successors(Some(class), |&class| self.hierarchy.superclass(class))
    }

    pub(super) fn is_assignable(&mut self, from: Type, to: Type) -> Outcome<bool, H> {
        match (from, to) {
            _ if from == to => Ok(true),
            (_, Type::Top) | (Type::Null, Type::Named(_)) => Ok(true),
            (Type::Named(from), Type::Named(to)) => self.is_subtype(from, to),
            _ => Ok(false),
        }
    }

    /// Any class passes for any interface: `invokeinterface` and `aastore` check at run time.
    fn is_subtype(&mut self, from: Symbol, to: Symbol) -> Outcome<bool, H> {
        if to == object() {
            return Ok(true);
        }
        match (Type::Named(from).component(), Type::Named(to).component()) {
            (Some(from), Some(to)) if from.class_name().is_some() && to.class_name().is_some() => {
                self.is_assignable(Type::of(from), Type::of(to))
            }
            (_, Some(_)) => Ok(false),
            (Some(_), None) => Ok(to == "java/lang/Cloneable" || to == "java/io/Serializable"),
            (None, None) => {
                let to = self.load(to)?;
                if self.hierarchy.rom(to).is_interface() {
                    return Ok(true);
                }
                let from = self.load(from)?;
                Ok(self.lineage(from).any(|class| class == to))
            }
        }
    }

    /// The nearest type that is no interface and that both types are assignable to.
    pub(super) fn common_supertype(&mut self, first: Symbol, second: Symbol) -> Outcome<Symbol, H> {
        if first == object() || second == object() {
            return Ok(object());
        }
        match (Type::Named(first).component().map(Type::of), Type::Named(second).component().map(Type::of)) {
            (Some(Type::Named(first)), Some(Type::Named(second))) => self.common_supertype(first, second).map(array_of),
            (None, None) => {
                let (first_class, second_class) = (self.load(first)?, self.load(second)?);
                let is_common = |&class: &H::Class| self.lineage(second_class).any(|other| other == class);
                let common = self.lineage(first_class).find(is_common);
                Ok(match common {
                    Some(common) if common == first_class => first,
                    Some(common) if common == second_class => second,
                    Some(common) => {
                        // The name must mean the same to this class's loader, or it would be another type.
                        let name = self.hierarchy.rom(common).name();
                        if self.load(name)? == common { name } else { object() }
                    }
                    None => object(),
                })
            }
            _ => Ok(object()),
        }
    }

    /// Whether a member, looked up from the superclass named `holder`, is protected and in another run-time package.
    /// It may then be used only on instances of this class (JVMS 4.10.1.8).
    pub(super) fn is_protected(&self, holder: Symbol, flags_in: impl Fn(&RomClass) -> Option<AccessFlags>) -> bool {
        let rom = |class| self.hierarchy.rom(class);
        let superclasses = self.lineage(self.hierarchy.current()).skip(1);
        let mut candidates = superclasses.skip_while(|&class| rom(class).name() != holder);
        candidates.find_map(|class| Some((class, flags_in(rom(class))?))).is_some_and(|(class, flags)| {
            let same_package =
                self.hierarchy.shares_loader(class) && rom(class).name().package() == self.class.name().package();
            flags.contains(AccessFlags::PROTECTED) && !same_package
        })
    }
}
