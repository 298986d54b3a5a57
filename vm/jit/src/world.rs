//! What the compiler may know of the running program. It only looks: it loads, links and initialises nothing.

use std::fmt;
use std::ops::Deref;
use std::ptr;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weft_classfile::{AccessFlags, Bci, Constant, FieldType, Hints, Instruction, InvokeKind, Kind, Symbol};
use weft_heap::Ref;
use weft_runtime::class::State;
use weft_runtime::resolve::{self, Loaded, Resolved, linker};
use weft_runtime::{Body, Class, Dispatch, Field, Loader, Method, Slot, class_of, known_class, known_field, object};

use crate::graph::{Access, Constancy, Facts, Order, Place};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ClassId(&'static Class);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MethodId(pub &'static Method);

/// A field instruction, linked.
pub struct FieldUse {
    pub holder: ClassId,
    pub access: Access,
    pub facts: Facts,
}

/// A call instruction, linked.
#[derive(Clone, Copy)]
pub struct Callee {
    pub method: MethodId,
    pub has_receiver: bool,
    /// Whether the receiver's class selects the method that runs.
    pub dispatches: bool,
    /// An interface that the receiver must be checked against.
    pub receiver_class: Option<ClassId>,
    pub appendix: Option<Ref>,
}

impl Callee {
    fn of(method: &'static Method, dispatches: bool) -> Self {
        let dispatches = dispatches && method.dispatch != Dispatch::Direct;
        Self {
            method: MethodId(method),
            has_receiver: !method.is_static(),
            dispatches,
            receiver_class: None,
            appendix: None,
        }
    }
}

/// The bits of a value in an object, as `Op::Constant` holds them.
pub fn read(object: Ref, offset: usize, kind: Kind) -> i64 {
    assert!(offset < object.size(), "a {} has no field at {offset}", class_of(object));
    // SAFETY: verified code reads only fields that its object has.
    let slot = unsafe { object::load(object, offset, kind) };
    std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
    slot.0 as i64
}

pub fn referent_offset() -> u32 {
    known_field!(Ref, "java/lang/ref/Reference", "referent").field().offset
}

/// The fields that lead from a `MethodHandle` to the `MemberName` that `invokeBasic` calls.
pub fn entry_offsets() -> [u32; 2] {
    let form = known_field!(Ref, "java/lang/invoke/MethodHandle", "form");
    [form, known_field!(Ref, "java/lang/invoke/LambdaForm", "vmentry")].map(|it| it.field().offset)
}

impl ClassId {
    pub fn of(object: Ref) -> Self {
        Self(class_of(object))
    }

    /// The class at an address that [`ClassId::address`] gave.
    pub fn at(address: i64) -> Self {
        // SAFETY: a graph has a class's address only from `address`, of a class that its code depends on, or from a header.
        Self(unsafe { &*ptr::with_exposed_provenance(address as usize) })
    }

    /// The class that an object stands for, if it is a `Class`.
    pub fn of_mirror(object: Ref) -> Option<Self> {
        (object.shape().kind() == weft_heap::Kind::Mirror).then(|| Self(Class::from_mirror(object)))
    }

    pub fn object() -> Self {
        Self(known_class!("java/lang/Object").get())
    }

    pub fn of_mirrors() -> Self {
        Self(known_class!("java/lang/Class").get())
    }

    pub fn primitive_array(element: Kind) -> Self {
        Self(Class::primitive_array(element))
    }

    pub fn get(self) -> &'static Class {
        self.0
    }

    pub fn address(self) -> i32 {
        ptr::from_ref(self.0).expose_provenance() as i32
    }

    pub fn is_object(self) -> bool {
        self == Self::object()
    }

    pub fn is_initializing(self) -> bool {
        self.state() == State::Initializing
    }

    pub fn is_subtype_of(self, other: Self) -> bool {
        self.0.is_subtype_of(other.0)
    }

    /// What holds of a field or a result that this class declares with this type.
    pub fn facts_of(self, declared: FieldType<'_>) -> Facts {
        match declared.kind() {
            Kind::Reference => self.find_type(declared).map_or(Facts::NONE, Facts::declared),
            kind => Facts::of_kind(kind),
        }
    }

    fn find_type(self, declared: FieldType<'_>) -> Option<Self> {
        if let Some(component) = declared.component() {
            return self.find_type(component)?.array_class();
        }
        let Some(name) = declared.class_name() else { return Some(Self(Class::primitive(declared.kind()))) };
        // Every loader gets the same class for such a name, whether or not it has asked yet.
        let loader = if name.starts_with(b"java/") { Loader::boot() } else { self.0.loader };
        loader.find_loaded(Symbol::existing(name)?).map(Self)
    }

    /// Now or ever.
    pub fn has_no_subtypes(self) -> bool {
        let element = self.0.element();
        element.is_primitive() || element.flags.contains(AccessFlags::FINAL)
    }

    pub fn component(self) -> Option<Self> {
        self.0.component().map(Self)
    }

    pub fn array_class(self) -> Option<Self> {
        self.existing_array_class().map(Self)
    }

    /// What a call of `method` runs on an instance of this class, unless the call throws.
    pub fn select(self, method: MethodId) -> Option<MethodId> {
        let selected = self.is_subtype_of(method.holder()).then(|| self.0.try_select(method.0).ok())?;
        selected.map(MethodId)
    }
}

impl MethodId {
    pub fn get(self) -> &'static Method {
        self.0
    }

    pub fn address(self) -> i64 {
        ptr::from_ref(self.0).expose_provenance() as i64
    }

    pub fn holder(self) -> ClassId {
        ClassId(self.class)
    }

    pub fn is_leaf(self) -> bool {
        matches!(self.body, Body::Leaf(_))
    }

    pub fn result_facts(self) -> Facts {
        self.holder().facts_of(self.descriptor.as_method_descriptor().result())
    }

    /// Of `Integer.valueOf(int)` and `Long.valueOf(long)`: the offset of the box's value.
    pub fn boxed_offset(self) -> Option<u32> {
        let is_boxing = matches!(self.descriptor.bytes(), b"(I)Ljava/lang/Integer;" | b"(J)Ljava/lang/Long;")
            && self.name == "valueOf"
            && (self.class.name == "java/lang/Integer" || self.class.name == "java/lang/Long");
        self.class.fields().iter().find(|field| is_boxing && !field.is_static()).map(|field| field.offset)
    }

    /// Among the classes loaded so far.
    pub fn has_one_implementation(self) -> bool {
        matches!(self.dispatch, Dispatch::Virtual(_)) && !self.is_abstract() && !self.is_overridden()
    }

    pub fn resolved_class(self, index: u16) -> Option<ClassId> {
        match resolve::peek(self.class, index)? {
            Resolved::Class(class) => Some(ClassId(class)),
            _ => None,
        }
    }

    /// The kind and bits of what `ldc` loads.
    pub fn resolved_constant(self, index: u16) -> Option<(Kind, i64)> {
        let constant = self.class.rom()?.constant(index);
        let (kind, slot) = match (constant, resolve::peek(self.class, index)) {
            (Constant::Integer(value), _) => (Kind::Int, Slot::of(value)),
            (Constant::Long(value), _) => (Kind::Long, Slot::of(value)),
            (Constant::Float(value), _) => (Kind::Float, Slot::of(value)),
            (Constant::Double(value), _) => (Kind::Double, Slot::of(value)),
            (_, Some(Resolved::Class(class))) => (Kind::Reference, class.mirror().into()),
            (_, Some(Resolved::Constant(Loaded::Reference(object)))) => (Kind::Reference, object.get().into()),
            (Constant::Dynamic(dynamic), Some(&Resolved::Constant(Loaded::Primitive(slot)))) => {
                (dynamic.descriptor.as_field_type().kind(), slot)
            }
            _ => return None,
        };
        Some((kind, slot.0 as i64))
    }

    /// Whether it is a constructor whose stores every reader of the new object must see. The JDK expects that of
    /// `@Stable` fields too.
    pub fn freezes_fields(self) -> bool {
        let is_frozen = |field: &Field| field.is_final() || field.rom.hints().contains(Hints::STABLE);
        self.is_constructor() && self.class.fields().iter().any(|field| !field.is_static() && is_frozen(field))
    }

    pub fn resolved_field(self, index: u16, is_static: bool, is_put: bool) -> Option<FieldUse> {
        let &Resolved::Field(field) = resolve::peek(self.class, index)? else { return None };
        resolve::check_field_use(self.0, field, is_static, is_put).ok()?;
        let place = Place::Field { offset: field.offset, constancy: constancy(field) };
        // Another thread may close a shared arena at any poll, so its state is read anew for each access.
        let is_arena_state = field.name() == "state" && field.class.name == "jdk/internal/foreign/MemorySessionImpl";
        let order = match field.is_volatile() {
            true => Order::Volatile,
            false if is_arena_state => Order::Ordered,
            false => Order::Plain,
        };
        Some(FieldUse {
            holder: ClassId(field.class),
            access: Access { kind: field.kind, place, order },
            facts: ClassId(field.class).facts_of(field.descriptor().as_field_type()),
        })
    }

    pub fn resolved_call(self, bci: Bci, instruction: Instruction) -> Option<Callee> {
        let (kind, target) = match instruction {
            Instruction::Invoke(kind, index) => match resolve::peek(self.class, index)? {
                Resolved::Method(target) => (kind, target),
                _ => return None,
            },
            _ => (InvokeKind::Static, resolve::peek_call_site(self.0, bci)?),
        };
        let method = resolve::bind_call(self.class, kind, target).ok()?;
        let receiver_class = match kind {
            _ if target.is_adapter => None,
            InvokeKind::Interface => Some(target.named),
            InvokeKind::Special if self.class.is_interface() => Some(self.class),
            _ => None,
        };
        Some(Callee {
            has_receiver: kind != InvokeKind::Static,
            receiver_class: receiver_class.map(ClassId),
            appendix: target.appendix.map(|appendix| appendix.get()),
            ..Callee::of(method, !target.is_adapter && matches!(kind, InvokeKind::Virtual | InvokeKind::Interface))
        })
    }

    /// The slots that the call at `bci` pushes. Its adapter may return a value that it drops.
    pub fn result_slots(self, bci: Bci) -> usize {
        let descriptor =
            self.class.rom().and_then(|rom| match Instruction::decode(self.code().bytecode(), bci).ok()?.0 {
                Instruction::Invoke(_, index) => Some(rom.member_ref(index)?.descriptor),
                Instruction::InvokeDynamic(index) => Some(rom.dynamic_ref(index)?.descriptor),
                _ => None,
            });
        descriptor.expect("the instruction is a linked call").as_method_descriptor().result().kind().slots()
    }

    /// The classes that a call which dispatches has seen, each with its share of the calls, the commonest first.
    pub fn receivers(self, bci: Bci) -> Vec<(ClassId, f32)> {
        // SAFETY: the callers ask only about a call whose `Callee` dispatches.
        let Some(profile) = (unsafe { self.sites().type_profile(bci) }) else { return Vec::new() };
        let mut rows: Vec<_> = profile.classes().map(|(class, count)| (ClassId(class), count as f32)).collect();
        let total = rows.iter().map(|row| row.1).sum::<f32>() + profile.others() as f32;
        rows.iter_mut().for_each(|row| row.1 /= total.max(1.0));
        rows.sort_by(|a, b| b.1.total_cmp(&a.1));
        rows
    }

    /// The class of all that a cast has seen, if that is enough to go by.
    pub fn only_operand_class(self, bci: Bci) -> Option<ClassId> {
        const FEWEST_SAMPLES: u32 = 64;
        // SAFETY: the callers ask only about a cast.
        let profile = unsafe { self.sites().type_profile(bci) }?;
        let mut classes = profile.classes();
        let ((class, count), None, 0) = (classes.next()?, classes.next(), profile.nulls()) else { return None };
        (count >= FEWEST_SAMPLES).then_some(ClassId(class))
    }

    /// Of a method handle's linker whose handle or member is constant: what it calls, and with how many arguments.
    pub fn linked_target(self, count: usize, constant: impl Fn(usize) -> Option<Ref>) -> Option<(Callee, usize)> {
        let Body::Linker(_) = self.body else { return None };
        let dispatches = match self.name.bytes() {
            b"invokeBasic" => return Some((Callee::of(linker::entry_of(constant(0)?)?, false), count)),
            b"linkToStatic" | b"linkToSpecial" => false,
            b"linkToVirtual" | b"linkToInterface" => true,
            _ => return None,
        };
        Some((Callee::of(linker::target_of(constant(count - 1)?)?, dispatches), count - 1))
    }
}

/// JDK packages that do not change their final fields behind the compiler's back.
const TRUSTED_PACKAGES: [&[u8]; 6] = [
    b"java/lang",
    b"java/lang/invoke",
    b"sun/invoke",
    b"java/lang/foreign",
    b"jdk/internal/foreign",
    b"jdk/internal/reflect",
];

fn constancy(field: &Field) -> Constancy {
    let class = field.class;
    let is_changed_by_the_vm = class.loader.is_boot()
        && match class.name.bytes() {
            b"java/lang/System" => field.is_static() && matches!(field.name().bytes(), b"in" | b"out" | b"err"),
            b"java/lang/invoke/CallSite" => field.name() == "target",
            _ => false,
        };
    let is_trusted = class.loader.is_boot()
        && (TRUSTED_PACKAGES.contains(&class.package()) || class.name.bytes().ends_with(b"FieldUpdaterImpl"));
    if is_changed_by_the_vm || (field.is_static() && !class.is_initialized()) {
        Constancy::Mutable
    } else if field.rom.hints().contains(Hints::STABLE) {
        Constancy::Stable(field.descriptor().as_field_type().dimensions() as u8)
    } else if (field.is_trusted_final() && !is_reassigned(field)) || (field.is_final() && is_trusted) {
        Constancy::Final
    } else {
        Constancy::Mutable
    }
}

/// The names of the fields that each class writes outside its initialiser.
static REASSIGNED: LazyLock<Mutex<FxHashMap<ClassId, Vec<Symbol>>>> = LazyLock::new(Mutex::default);

pub fn forget_unloaded() {
    REASSIGNED.lock().retain(|class, _| !class.is_unloaded());
}

/// Before Java 9, any method of a class could write its static final fields.
fn is_reassigned(field: &Field) -> bool {
    let Some(rom) = field.class.rom().filter(|rom| rom.version().major < 53) else { return false };
    let written = || {
        let others = field.class.methods().iter().filter(|method| method.name != "<clinit>");
        let instructions = others.filter_map(|method| method.rom.code()).flat_map(|code| code.instructions());
        let names = instructions.filter_map(|(_, decoded)| match decoded {
            Ok(Instruction::PutStatic(index)) => Some(rom.member_ref(index)?.name),
            _ => None,
        });
        names.collect()
    };
    REASSIGNED.lock().entry(ClassId(field.class)).or_insert_with(written).contains(&field.name())
}

impl Deref for ClassId {
    type Target = Class;

    fn deref(&self) -> &Class {
        self.0
    }
}

impl Deref for MethodId {
    type Target = Method;

    fn deref(&self) -> &Method {
        self.0
    }
}

impl fmt::Debug for ClassId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for MethodId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.class, self.name)
    }
}
