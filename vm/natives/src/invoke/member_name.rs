//! What a `MemberName` says of its member.
//!
//! One that names a method keeps it in its hidden word. One that names a field is asked for the offset once, so the
//! field is simply looked up again.

use weft_runtime::classfile::{AccessFlags, Hints, ReferenceKind};
use weft_runtime::memory::known::KnownField;
use weft_runtime::resolve::linker;
use weft_runtime::{
    Class, Context, Exception, Field, Kind, Local, Method, Ref, Result, Slot, Symbol, known_class, known_field, object,
    string,
};

use crate::reflect::members::{field_of, method_of};

const MEMBER_NAME: &str = "java/lang/invoke/MemberName";
static CLASS: KnownField<Ref> = KnownField::new(MEMBER_NAME, "clazz");
static NAME: KnownField<Ref> = KnownField::new(MEMBER_NAME, "name");
static TYPE: KnownField<Ref> = KnownField::new(MEMBER_NAME, "type");
static FLAGS: KnownField<i32> = KnownField::new(MEMBER_NAME, "flags");

/// `MemberName.flags`: a member's modifiers, its sort, and the kind of reference to it.
#[derive(Clone, Copy)]
pub(crate) struct MemberFlags(pub i32);

impl MemberFlags {
    const IS_METHOD: i32 = 1 << 16;
    const IS_CONSTRUCTOR: i32 = 1 << 17;
    const IS_FIELD: i32 = 1 << 18;
    const CALLER_SENSITIVE: i32 = 1 << 20;
    const TRUSTED_FINAL: i32 = 1 << 21;
    const HIDDEN_MEMBER: i32 = 1 << 22;
    const REFERENCE_KIND_SHIFT: i32 = 24;
    const REFERENCE_KIND_MASK: i32 = 0xf;

    /// With no reference kind.
    pub fn of_method(method: &Method) -> Self {
        let mut modifiers = method.flags;
        if matches!(method.body, weft_runtime::Body::Linker(_)) {
            // An instance has a descriptor of its own, and collects no arguments into an array.
            modifiers = (modifiers - AccessFlags::VARARGS) | AccessFlags::SYNTHETIC | AccessFlags::FINAL;
        }
        Self(modifiers.bits().into())
            .with(if method.is_constructor() { Self::IS_CONSTRUCTOR } else { Self::IS_METHOD }, true)
            .with(Self::CALLER_SENSITIVE, method.hints.contains(Hints::CALLER_SENSITIVE))
            .with(Self::HIDDEN_MEMBER, method.is_hidden())
    }

    fn of_field(field: &Field) -> Self {
        Self(i32::from(field.flags.bits()) | Self::IS_FIELD).with(Self::TRUSTED_FINAL, field.is_trusted_final())
    }

    fn with(self, flag: i32, is_set: bool) -> Self {
        Self(if is_set { self.0 | flag } else { self.0 })
    }

    fn referred_as(self, kind: ReferenceKind) -> i32 {
        self.0 | (kind as i32) << Self::REFERENCE_KIND_SHIFT
    }

    fn reference_kind(self) -> Option<ReferenceKind> {
        ReferenceKind::from_code((self.0 >> Self::REFERENCE_KIND_SHIFT & Self::REFERENCE_KIND_MASK) as u8)
    }
}

/// A member as a `MemberName` names it. Its name and its descriptor may be made up, so they are not interned.
pub(super) struct Query {
    pub class: &'static Class,
    pub kind: ReferenceKind,
    pub name: Vec<u8>,
    pub descriptor: Vec<u8>,
}

impl Query {
    /// `None` if a part is missing.
    pub fn of(member: Local) -> Option<Self> {
        let present = |field: &KnownField<Ref>| Some(field.get(member)).filter(|it| !it.is_null());
        Some(Self {
            class: Class::from_mirror(present(&CLASS)?),
            kind: MemberFlags(FLAGS.get(member)).reference_kind()?,
            name: string::to_modified_utf8(present(&NAME)?),
            descriptor: descriptor_of(present(&TYPE)?)?,
        })
    }

    /// `None` if no class has such a name and such a descriptor.
    pub fn symbols(&self) -> Option<(Symbol, Symbol)> {
        Symbol::existing(&self.name).zip(Symbol::existing(&self.descriptor))
    }
}

/// Of a `MethodType`, a `Class`, or a `String` that is a descriptor already.
fn descriptor_of(of_type: Ref) -> Option<Vec<u8>> {
    let mut descriptor = Vec::new();
    if known_class!("java/lang/Class").is_instance(of_type) {
        push_descriptor(&mut descriptor, of_type);
    } else if known_class!("java/lang/invoke/MethodType").is_instance(of_type) {
        let parameters = known_field!(Ref, "java/lang/invoke/MethodType", "ptypes").get(of_type);
        descriptor.push(b'(');
        (0..object::length(parameters))
            .for_each(|it| push_descriptor(&mut descriptor, object::element(parameters, it)));
        descriptor.push(b')');
        push_descriptor(&mut descriptor, known_field!(Ref, "java/lang/invoke/MethodType", "rtype").get(of_type));
    } else {
        return known_class!("java/lang/String").is_instance(of_type).then(|| string::to_modified_utf8(of_type));
    }
    Some(descriptor)
}

fn push_descriptor(descriptor: &mut Vec<u8>, mirror: Ref) {
    match Class::from_mirror(mirror) {
        class if class.is_primitive() => descriptor.push(class.kind().descriptor()),
        class if class.is_array() => descriptor.extend(class.name.bytes()),
        class => descriptor.extend([b"L", class.name.bytes(), b";"].into_iter().flatten()),
    }
}

/// Makes `member` stand for a call of `method` through `named`, with a dispatch on the receiver if one is asked for
/// and could select anything else.
pub(super) fn set_method(
    cx: &Context,
    member: Local,
    named: &'static Class,
    method: &'static Method,
    dispatches: bool,
) {
    let is_final = (method.flags | method.class.flags).contains(AccessFlags::FINAL);
    let (kind, class) = match method.class.is_interface() {
        _ if method.is_static() => (ReferenceKind::InvokeStatic, method.class),
        _ if !dispatches || is_final || method.is_private() || method.is_constructor() => {
            (ReferenceKind::InvokeSpecial, method.class)
        }
        true if named.is_interface() => (ReferenceKind::InvokeInterface, method.class),
        // The JDK wants a class behind every virtual call, also of a method that it inherits from an interface.
        true => (ReferenceKind::InvokeVirtual, named),
        false => (ReferenceKind::InvokeVirtual, method.class),
    };
    CLASS.set(cx, member, class.mirror());
    FLAGS.set(member, MemberFlags::of_method(method).referred_as(kind));
    linker::set_target(member, method);
}

pub(super) fn set_field(cx: &Context, member: Local, field: &Field, writes: bool) {
    let kind = match (field.is_static(), writes) {
        (false, false) => ReferenceKind::GetField,
        (false, true) => ReferenceKind::PutField,
        (true, false) => ReferenceKind::GetStatic,
        (true, true) => ReferenceKind::PutStatic,
    };
    CLASS.set(cx, member, field.class.mirror());
    FLAGS.set(member, MemberFlags::of_field(field).referred_as(kind));
}

/// Fills `member` from a `Field`, a `Method` or a `Constructor`. The JDK handles a signature-polymorphic method itself.
pub(super) fn init(cx: &mut Context, member: Local, reflected: Local) {
    if known_class!("java/lang/reflect/Field").is_instance(reflected) {
        return set_field(cx, member, field_of(reflected), false);
    }
    let method = method_of(reflected);
    if linker::polymorphic_declaration(method.class, method.name).is_none() {
        set_method(cx, member, method.class, method, true);
    }
}

/// Fills in what is missing of a resolved method's class, name and type.
pub(super) fn expand(cx: &mut Context, member: Local) -> Result<()> {
    let Some(method) = linker::target_of(member) else {
        return Err(cx.throw(Exception::Internal, "nothing to expand"));
    };
    if CLASS.get(member).is_null() {
        CLASS.set(cx, member, method.class.mirror());
    }
    for (field, text) in [(&NAME, method.name), (&TYPE, method.descriptor)] {
        if field.get(member).is_null() {
            let text = string::literal(cx, text)?;
            field.set(cx, member, text);
        }
    }
    Ok(())
}

fn resolved_field(cx: &mut Context, member: Local) -> Result<&'static Field> {
    let declared = |query: Query| query.symbols().and_then(|(name, of_type)| query.class.declared_field(name, of_type));
    Query::of(member).and_then(declared).ok_or_else(|| cx.throw(Exception::Internal, "mname not resolved"))
}

pub(super) fn field_offset(cx: &mut Context, member: Local) -> Result<i64> {
    Ok(resolved_field(cx, member)?.offset.into())
}

pub(super) fn static_field_base(cx: &mut Context, member: Local) -> Result<&'static Class> {
    Ok(resolved_field(cx, member)?.class)
}

/// For the JDK's assertions: a field's offset and class, or a method's table index and the member itself.
pub(super) fn vm_info(cx: &mut Context, member: Local) -> Result<Local> {
    use weft_runtime::Dispatch::{Interface, Virtual};
    let (index, target) = match (linker::target_of(member), MemberFlags(FLAGS.get(member)).reference_kind()) {
        (Some(method), Some(ReferenceKind::InvokeVirtual | ReferenceKind::InvokeInterface)) => match method.dispatch {
            Virtual(index) | Interface(index) => (index.into(), member),
            weft_runtime::Dispatch::Direct => (-1, member),
        },
        (Some(_), _) => (-1, member),
        (None, _) => resolved_field(cx, member).map(|field| (i64::from(field.offset), field.class.mirror_handle()))?,
    };
    let index = object::box_value(cx, Kind::Long, Slot::of(index))?;
    object::new_array_of(cx, known_class!("java/lang/Object").get(), &[index, target])
}

/// For the JDK's assertions: the constants on which it and weft must agree. The name goes into `name[0]`.
pub(super) fn named_constant(cx: &mut Context, index: i32, name: Local) -> Result<i32> {
    const CONSTANTS: [(&str, i32); 8] = [
        ("MN_IS_METHOD", MemberFlags::IS_METHOD),
        ("MN_IS_CONSTRUCTOR", MemberFlags::IS_CONSTRUCTOR),
        ("MN_IS_FIELD", MemberFlags::IS_FIELD),
        ("MN_CALLER_SENSITIVE", MemberFlags::CALLER_SENSITIVE),
        ("MN_TRUSTED_FINAL", MemberFlags::TRUSTED_FINAL),
        ("MN_HIDDEN_MEMBER", MemberFlags::HIDDEN_MEMBER),
        ("MN_REFERENCE_KIND_SHIFT", MemberFlags::REFERENCE_KIND_SHIFT),
        ("MN_REFERENCE_KIND_MASK", MemberFlags::REFERENCE_KIND_MASK),
    ];
    let Some(&(text, value)) = CONSTANTS.get(index as usize) else { return Ok(0) };
    let text = string::from_rust(cx, text)?;
    object::set_element(cx, name, 0, text);
    Ok(value)
}
