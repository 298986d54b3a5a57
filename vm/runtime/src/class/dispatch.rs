//! Virtual and interface tables, and method selection (JVMS 5.4.5 and 5.4.6).

use std::alloc::Layout;
use std::mem::offset_of;

use weft_classfile::{AccessFlags, RomClass, RomMethod, Symbol};

use super::SubtypeTest;
use crate::memory::arena::{AtomicLow, Low};
use crate::memory::store::Store;
use crate::{Class, Context, Exception, Loader, Method, Result};

/// How a call of a method finds its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dispatch {
    /// Nothing can override the method.
    Direct,
    /// An index into the receiver's virtual table.
    Virtual(u32),
    /// An index into the receiver's methods for the declaring interface.
    Interface(u32),
}

/// All the interfaces of a class, in a hash table with linear probing that always has an empty entry. A probe starts
/// at the interface's [number](SubtypeTest::Interface), masked.
#[repr(C)]
pub struct InterfaceTable {
    entries: Low<InterfaceEntry>,
    mask: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct InterfaceEntry {
    interface: Option<Low<Class>>,
    /// A 32-bit method address for each [`Dispatch::Interface`] index. Each is zero until [`Class::select`] fills it.
    /// A class with no instances has none.
    methods: Option<Low<AtomicLow<Method>>>,
}

impl InterfaceEntry {
    pub const INTERFACE_OFFSET: usize = offset_of!(Self, interface);
    pub const METHODS_OFFSET: usize = offset_of!(Self, methods);
}

impl InterfaceTable {
    pub const ENTRIES_OFFSET: usize = offset_of!(Self, entries);
    pub const MASK_OFFSET: usize = offset_of!(Self, mask);

    pub(super) fn new(
        store: &Store,
        superclass: Option<&Class>,
        direct: &[&'static Class],
        has_instances: bool,
    ) -> Self {
        let inherited = superclass.into_iter().chain(direct.iter().copied()).flat_map(Class::all_interfaces);
        let mut interfaces: Vec<_> = inherited.chain(direct.iter().copied()).collect();
        interfaces.sort_unstable_by_key(|interface| number_of(interface));
        interfaces.dedup();
        let mask = (2 * interfaces.len()).next_power_of_two() - 1;
        let mut entries = vec![InterfaceEntry { interface: None, methods: None }; mask + 1];
        for interface in interfaces {
            let mut index = number_of(interface) as usize & mask;
            while entries[index].interface.is_some() {
                index = (index + 1) & mask;
            }
            let count = interface.methods().iter().filter(|method| method.dispatch != Dispatch::Direct).count();
            let methods = (has_instances && count > 0)
                .then(|| Low::new(&store.keep_all((0..count).map(|_| AtomicLow::none()))[0]));
            entries[index] = InterfaceEntry { interface: Some(Low::new(interface)), methods };
        }
        Self { entries: Low::new(&store.keep_all(entries.into_iter())[0]), mask: mask as u32 }
    }

    #[inline(always)]
    fn entries(&self) -> &'static [InterfaceEntry] {
        // SAFETY: `new` stored this many entries.
        unsafe { std::slice::from_raw_parts(self.entries.bits() as usize as *const _, self.mask as usize + 1) }
    }

    #[inline(always)]
    pub(super) fn find(&self, interface: &Class) -> Option<&'static InterfaceEntry> {
        let mut index = number_of(interface);
        loop {
            let entry = &self.entries()[(index & self.mask) as usize];
            if entry.interface?.get() == interface {
                return Some(entry);
            }
            index += 1;
        }
    }
}

#[inline(always)]
fn number_of(interface: &Class) -> u32 {
    match interface.subtype_test {
        SubtypeTest::Interface(number) => number,
        _ => 0,
    }
}

/// How a new class's methods fit into the virtual table that it inherits.
pub(super) struct VirtualPlan {
    /// For each method of the class file.
    pub dispatch: Vec<Dispatch>,
    /// Each table index that one of those methods takes, with the method's position.
    entries: Vec<(u32, usize)>,
    pub length: u32,
}

impl VirtualPlan {
    pub fn inherited(superclass: Option<&Class>) -> Self {
        Self { dispatch: Vec::new(), entries: Vec::new(), length: superclass.map_or(0, |it| it.virtual_table_length) }
    }

    pub fn new(rom: &RomClass, superclass: Option<&'static Class>, loader: &Loader) -> Self {
        let mut plan = Self::inherited(superclass);
        let inherited = superclass.map_or(&[][..], Class::virtual_table);
        let mut by_name: Vec<_> = (0..).zip(inherited).filter_map(|(index, it)| Some((it.get()?, index))).collect();
        let key = |name: Symbol| name.bytes().as_ptr();
        by_name.sort_unstable_by_key(|&(method, index)| (key(method.name), index));
        let mut interface_methods = 0;
        for (position, method) in rom.methods().iter().enumerate() {
            if !is_selectable(method) {
                plan.dispatch.push(Dispatch::Direct);
                continue;
            }
            if rom.is_interface() {
                plan.dispatch.push(Dispatch::Interface(interface_methods));
                interface_methods += 1;
                continue;
            }
            let mut own = None;
            let first = by_name.partition_point(|(other, _)| key(other.name) < key(method.name()));
            for &(other, index) in by_name[first..].iter().take_while(|(other, _)| other.name == method.name()) {
                if other.descriptor == method.descriptor() && can_override(rom, loader, other) {
                    plan.entries.push((index, position));
                    // A call of this method may share the entry only if whatever overrides it overrides `other` too.
                    if is_inheritable(other.flags) == is_inheritable(method.flags()) {
                        own = Some(index);
                    }
                }
            }
            let is_final = (method.flags() | rom.flags()).contains(AccessFlags::FINAL);
            if own.is_none() && !is_final {
                own = Some(plan.length);
                plan.entries.push((plan.length, position));
                plan.length += 1;
            }
            plan.dispatch.push(own.filter(|_| !is_final).map_or(Dispatch::Direct, Dispatch::Virtual));
        }
        plan
    }

    /// The size of a class with its table.
    pub fn class_layout(&self) -> Layout {
        let table = Layout::array::<AtomicLow<Method>>(self.length as usize);
        table.and_then(|table| Layout::new::<Class>().extend(table)).expect("the table is small").0
    }

    pub fn fill(&self, class: &'static Class) {
        let table = class.virtual_table();
        for (entry, inherited) in table.iter().zip(class.superclass.map_or(&[][..], Class::virtual_table)) {
            inherited.get().into_iter().for_each(|method| entry.set(method));
        }
        for &(index, position) in &self.entries {
            let entry = &table[index as usize];
            entry.get().into_iter().for_each(Method::mark_overridden);
            entry.set(&class.methods()[position]);
        }
    }
}

pub(super) fn is_selectable(method: &RomMethod) -> bool {
    !method.flags().intersects(AccessFlags::STATIC | AccessFlags::PRIVATE) && method.name() != "<init>"
}

fn is_inheritable(flags: AccessFlags) -> bool {
    flags.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
}

/// Whether a method of `rom` with the same name and descriptor overrides `other`.
pub(super) fn can_override(rom: &RomClass, loader: &Loader, other: &Method) -> bool {
    is_inheritable(other.flags) || (other.class.loader == loader && other.class.package() == rom.name().package())
}

impl Class {
    #[inline(always)]
    fn virtual_table(&'static self) -> &'static [AtomicLow<Method>] {
        let start = std::ptr::from_ref(self).addr() + Self::VIRTUAL_TABLE_OFFSET;
        // SAFETY: the class was allocated in the arena with a zeroed table of this length after it.
        unsafe { std::slice::from_raw_parts(start as *const _, self.virtual_table_length as usize) }
    }

    /// Every interface that it inherits, directly or not, in no particular order.
    pub fn all_interfaces(&self) -> impl Iterator<Item = &'static Class> + use<> {
        self.interface_table.entries().iter().filter_map(|entry| Some(entry.interface?.get()))
    }

    /// The entry for an interface method, if this class implements the interface and has instances.
    #[inline(always)]
    fn interface_entry(&self, interface: &Class, index: u32) -> Option<&'static AtomicLow<Method>> {
        let first = self.interface_table.find(interface)?.methods?.bits() as usize as *const AtomicLow<Method>;
        // SAFETY: there is an entry for each index that the interface gave out.
        Some(unsafe { &*first.add(index as usize) })
    }

    /// What a call of `resolved` runs on an instance of this class, if that is known without a search.
    #[inline(always)]
    pub fn selected(&'static self, resolved: &'static Method) -> Option<&'static Method> {
        match resolved.dispatch {
            Dispatch::Direct => Some(resolved),
            Dispatch::Virtual(index) => self.virtual_table().get(index as usize)?.get(),
            Dispatch::Interface(index) => self.interface_entry(resolved.class, index)?.get(),
        }
    }

    /// What a call of `resolved` runs on an instance of this class. It does not collect unless it fails.
    pub fn select(&'static self, cx: &mut Context, resolved: &'static Method) -> Result<&'static Method> {
        self.try_select(resolved).map_err(|(exception, message)| cx.throw(exception, message))
    }

    /// [`Class::select`] with no exception, for a compiler.
    pub fn try_select(&'static self, resolved: &'static Method) -> Result<&'static Method, (Exception, String)> {
        if let Some(selected) = self.selected(resolved) {
            return Ok(selected);
        }
        let entry = match resolved.dispatch {
            Dispatch::Interface(index) => self.interface_entry(resolved.class, index),
            _ => None,
        };
        let Some(entry) = entry else {
            let message = format!("Class {self} does not implement the requested interface {}", resolved.class);
            return Err((Exception::IncompatibleClassChange, message));
        };
        let declared = self.lineage().filter_map(|class| class.declared_method(resolved.name, resolved.descriptor));
        let selected = match declared.into_iter().find(|method| is_selectable(method.rom)) {
            Some(method) if !method.flags.contains(AccessFlags::PUBLIC) => {
                return Err((Exception::IllegalAccess, method.to_string()));
            }
            Some(method) => method,
            None => match self.default_methods(resolved.name, resolved.descriptor)[..] {
                [only] => only,
                [] => return Err((Exception::AbstractMethod, self.describe_unimplemented(resolved))),
                [first, second, ..] => {
                    return Err((
                        Exception::IncompatibleClassChange,
                        format!("Conflicting default methods: {first} {second}"),
                    ));
                }
            },
        };
        entry.set(selected);
        Ok(selected)
    }

    /// The message of an `AbstractMethodError`, for a call on an instance of this class.
    pub(crate) fn describe_unimplemented(&self, method: &Method) -> String {
        let signature = method.descriptor.as_method_descriptor();
        let parameters: Vec<_> = signature.parameters().map(|it| it.to_string()).collect();
        format!(
            "Receiver class {self} does not define or inherit an implementation of the resolved method \
             'abstract {} {}({})' of {} {}.",
            signature.result(),
            method.name,
            parameters.join(", "),
            method.class.sort(),
            method.class
        )
    }

    /// The methods of superinterfaces that a call with this name and descriptor could mean.
    pub(crate) fn interface_methods(&self, name: Symbol, descriptor: Symbol) -> Vec<&'static Method> {
        let declared = self.all_interfaces().filter_map(|interface| interface.declared_method(name, descriptor));
        declared.filter(|method| is_selectable(method.rom)).collect()
    }

    /// The maximally specific ones among them that are not abstract.
    pub(crate) fn default_methods(&self, name: Symbol, descriptor: Symbol) -> Vec<&'static Method> {
        let all = self.interface_methods(name, descriptor);
        let is_shadowed =
            |method: &Method| all.iter().any(|&other| other != method && other.class.is_subtype_of(method.class));
        all.iter().copied().filter(|method| !method.is_abstract() && !is_shadowed(method)).collect()
    }
}
