//! Loading constraints (JVMS 5.3.4): two loaders whose classes share a member must agree on the types that it names.
//!
//! The verifier compares types by name. Without these, an object of one loader's class could pass for another's.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weft_classfile::{FieldType, Symbol};

use super::dispatch::{can_override, is_selectable};
use crate::{Class, Context, Exception, Field, Loader, Method, Result, resolve};

/// Loaders in which one name must mean one class: a set of a union-find forest.
struct Group {
    parent: GroupId,
    /// Of a root: the class, once any of the loaders has it.
    class: Option<&'static Class>,
}

impl Group {
    fn add(groups: &mut Vec<Group>, class: Option<&'static Class>) -> GroupId {
        let id = GroupId(groups.len());
        groups.push(Group { parent: id, class });
        id
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct GroupId(usize);

#[derive(Default)]
struct Constraints {
    members: FxHashMap<(Symbol, &'static Loader), GroupId>,
    groups: Vec<Group>,
}

static CONSTRAINTS: LazyLock<Mutex<Constraints>> = LazyLock::new(Mutex::default);

impl Constraints {
    fn root(&mut self, mut id: GroupId) -> GroupId {
        while self.groups[id.0].parent != id {
            let grandparent = self.groups[self.groups[id.0].parent.0].parent;
            self.groups[id.0].parent = grandparent;
            id = grandparent;
        }
        id
    }

    fn group_of(&mut self, name: Symbol, loader: &'static Loader) -> GroupId {
        let alone = || Group::add(&mut self.groups, loader.find_loaded(name));
        let id = *self.members.entry((name, loader)).or_insert_with(alone);
        self.root(id)
    }

    /// False if it is too late: the loaders have different classes of this name.
    fn bind(&mut self, name: Symbol, one: &'static Loader, other: &'static Loader) -> bool {
        let (one, other) = (self.group_of(name, one), self.group_of(name, other));
        let classes = (self.groups[one.0].class, self.groups[other.0].class);
        if matches!(classes, (Some(one), Some(other)) if one != other) {
            return false;
        }
        self.groups[one.0].parent = other;
        self.groups[other.0].class = classes.0.or(classes.1);
        true
    }
}

/// The loaders that are left of a group stay bound to each other.
pub(super) fn forget_unloaded() {
    let constraints = &mut *CONSTRAINTS.lock();
    let (mut old, mut renamed) = (std::mem::take(constraints), FxHashMap::default());
    let members = std::mem::take(&mut old.members);
    for (member, id) in members.into_iter().filter(|((_, loader), _)| !loader.cohort.is_unloaded()) {
        let root = old.root(id).0;
        let class = old.groups[root].class.filter(|class| !class.is_unloaded());
        let id = *renamed.entry(root).or_insert_with(|| Group::add(&mut constraints.groups, class));
        constraints.members.insert(member, id);
    }
}

/// Only the JDK defines classes in `java`, so such a name means the same everywhere.
fn is_universal(name: &[u8]) -> bool {
    name.starts_with(b"java/")
}

/// Runs `enter`, which gives `class`'s name a meaning in `loader` and returns it, unless a constraint forbids that.
pub(super) fn admit(
    cx: &mut Context,
    loader: &'static Loader,
    class: &'static Class,
    enter: impl FnOnce() -> &'static Class,
) -> Result<&'static Class> {
    if is_universal(class.name.bytes()) {
        return Ok(enter());
    }
    let mut constraints = CONSTRAINTS.lock();
    let Some(&id) = constraints.members.get(&(class.name, loader)) else { return Ok(enter()) };
    let root = constraints.root(id);
    let promised = &mut constraints.groups[root.0].class;
    let Some(other) = promised.filter(|&other| other != class && loader.find_loaded(class.name).is_none()) else {
        return Ok(*promised.insert(enter()));
    };
    drop(constraints);
    let message = format!(
        "loader constraint violation: loader {loader} wants to load {} {class}. A different {} with the same name was \
         previously loaded by {}. ({})",
        class.sort(),
        other.sort(),
        other.loader,
        other.whereabouts_and_parent(cx)
    );
    Err(cx.throw(Exception::Linkage, message))
}

/// The name of the class in this type, or of its elements, if loaders could disagree on it.
fn contested_name(descriptor: FieldType<'_>) -> Option<&[u8]> {
    descriptor.element().class_name().filter(|name| !is_universal(name))
}

fn types_of(method: &Method) -> impl Iterator<Item = FieldType<'static>> + use<> {
    let descriptor = method.descriptor.as_method_descriptor();
    descriptor.parameters().chain([descriptor.result()])
}

/// Binds the loaders of two classes on each of these types. Returns the first one on which they already disagree.
fn disagreement<'a>(one: &Class, other: &Class, types: impl IntoIterator<Item = FieldType<'a>>) -> Option<String> {
    if one.loader == other.loader {
        return None;
    }
    let agree = |name| match (one.loader.find_loaded(name), other.loader.find_loaded(name)) {
        (Some(one), Some(other)) => one == other,
        _ => CONSTRAINTS.lock().bind(name, one.loader, other.loader),
    };
    let differs = |&it: &FieldType<'a>| contested_name(it).is_some_and(|name| !agree(Symbol::intern(name)));
    types.into_iter().find(differs).map(|it| it.element().to_string())
}

fn violation(cx: &mut Context, what: String, one: &Class, other: &Class) -> Result<()> {
    let (one, other) = (one.whereabouts_and_parent(cx), other.whereabouts_and_parent(cx));
    Err(cx.throw(Exception::Linkage, format!("loader constraint violation{what} ({one}; {other})")))
}

impl Class {
    /// Imposes what this class's use of `field` needs.
    pub fn constrain_field(&self, cx: &mut Context, field: &Field) -> Result<()> {
        let (holder, descriptor) = (field.class, field.descriptor().as_field_type());
        let Some(contested) = disagreement(self, holder, [descriptor]) else { return Ok(()) };
        let what = format!(
            ": when resolving field \"{}\" of type {contested}, the class loader {} of the current class, {self}, and \
             the class loader {} for the field's defining {}, {holder}, have different Class objects for type \
             {contested}",
            field.name(),
            self.loader,
            holder.loader,
            holder.sort()
        );
        violation(cx, what, self, holder)
    }

    /// Imposes what this class's use of `method` needs.
    pub fn constrain_method(&self, cx: &mut Context, method: &Method) -> Result<()> {
        let holder = method.class;
        let Some(contested) = disagreement(self, holder, types_of(method)) else { return Ok(()) };
        let what = format!(
            ": when resolving {}method {method} the class loader {} of the current class, {self}, and the class loader \
             {} for the method's defining class, {holder}, have different Class objects for the type {contested} used \
             in the signature",
            if holder.is_interface() { "interface " } else { "" },
            self.loader,
            holder.loader
        );
        violation(cx, what, self, holder)
    }

    /// Imposes what virtual and interface calls on this class's instances need (JVMS 5.4.2).
    pub(super) fn constrain_overrides(&'static self, cx: &mut Context) -> Result<()> {
        let Some(rom) = self.rom().filter(|_| !self.is_interface() && !self.loader.is_boot()) else { return Ok(()) };
        let is_at_risk = |it: &&Method| is_selectable(it.rom) && types_of(it).any(|it| contested_name(it).is_some());
        for own in self.methods().iter().filter(is_at_risk) {
            let foreign = self.lineage().filter(|ancestor| ancestor.loader != self.loader);
            let inherited = foreign.filter_map(|ancestor| ancestor.declared_method(own.name, own.descriptor));
            for overridden in inherited.filter(|it| is_selectable(it.rom) && can_override(rom, self.loader, it)) {
                self.constrain_override(cx, own, overridden.class)?;
            }
        }
        for declared in self.all_interfaces().flat_map(Class::methods).filter(is_at_risk) {
            if let Some(selected) = resolve::look_up_method(self, declared.name, declared.descriptor) {
                self.constrain_implementation(cx, selected.class, declared)?;
            }
        }
        Ok(())
    }

    fn constrain_override(&self, cx: &mut Context, own: &Method, ancestor: &Class) -> Result<()> {
        let Some(contested) = disagreement(self, ancestor, types_of(own)) else { return Ok(()) };
        let what = format!(
            " for class {self}: when selecting overriding method {own} the class loader {} of the selected method's \
             type {self}, and the class loader {} for its super type {ancestor} have different Class objects for the \
             type {contested} used in the signature",
            self.loader, ancestor.loader
        );
        violation(cx, what, self, ancestor)
    }

    fn constrain_implementation(&self, cx: &mut Context, holder: &Class, declared: &Method) -> Result<()> {
        let interface = declared.class;
        let Some(contested) = disagreement(holder, interface, types_of(declared)) else { return Ok(()) };
        let what = format!(
            " in interface itable initialization for class {self}: when selecting method {declared} the class loader \
             {} for super interface {interface}, and the class loader {} of the selected method's {}, {holder} have \
             different Class objects for the type {contested} used in the signature",
            interface.loader,
            holder.loader,
            holder.sort()
        );
        violation(cx, what, interface, holder)
    }
}
