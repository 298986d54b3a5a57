//! Access flags, and the annotations through which the JDK speaks to its VM.

bitflags::bitflags! {
    /// The flags of a class, field, method or parameter. Some bits mean different things for each.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AccessFlags: u16 {
        const PUBLIC = 0x0001;
        const PRIVATE = 0x0002;
        const PROTECTED = 0x0004;
        const STATIC = 0x0008;
        const FINAL = 0x0010;
        const SUPER = 0x0020;
        const SYNCHRONIZED = 0x0020;
        const VOLATILE = 0x0040;
        const BRIDGE = 0x0040;
        const TRANSIENT = 0x0080;
        const VARARGS = 0x0080;
        const NATIVE = 0x0100;
        const INTERFACE = 0x0200;
        const ABSTRACT = 0x0400;
        const STRICT = 0x0800;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        const MODULE = 0x8000;
        const MANDATED = 0x8000;
    }

    /// The JDK's annotations for its VM. Only trusted classes have any.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Hints: u16 {
        const CALLER_SENSITIVE = 1 << 0;
        const HIDDEN = 1 << 1;
        const FORCE_INLINE = 1 << 2;
        const DONT_INLINE = 1 << 3;
        /// `LambdaForm.Compiled`, which also implies `HIDDEN`.
        const LAMBDA_FORM_COMPILED = 1 << 4;
        const STABLE = 1 << 5;
        const SCOPED = 1 << 6;
        const CHANGES_CURRENT_THREAD = 1 << 7;
        const INTRINSIC_CANDIDATE = 1 << 8;
        const CONTENDED = 1 << 9;
        const RESERVED_STACK_ACCESS = 1 << 10;
        const INJECTED_PROFILE = 1 << 11;
        const VALUE_BASED = 1 << 12;
    }
}

impl Hints {
    /// What an annotation with this type descriptor asks for.
    pub(crate) fn of_annotation(descriptor: &[u8]) -> Hints {
        match descriptor {
            b"Ljdk/internal/reflect/CallerSensitive;" => Hints::CALLER_SENSITIVE,
            b"Ljdk/internal/vm/annotation/Hidden;" => Hints::HIDDEN,
            b"Ljdk/internal/vm/annotation/ForceInline;" => Hints::FORCE_INLINE,
            b"Ljdk/internal/vm/annotation/DontInline;" => Hints::DONT_INLINE,
            b"Ljava/lang/invoke/LambdaForm$Compiled;" => Hints::LAMBDA_FORM_COMPILED | Hints::HIDDEN,
            b"Ljdk/internal/vm/annotation/Stable;" => Hints::STABLE,
            b"Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => Hints::SCOPED,
            b"Ljdk/internal/vm/annotation/ChangesCurrentThread;" => Hints::CHANGES_CURRENT_THREAD,
            b"Ljdk/internal/vm/annotation/IntrinsicCandidate;" => Hints::INTRINSIC_CANDIDATE,
            b"Ljdk/internal/vm/annotation/Contended;" => Hints::CONTENDED,
            b"Ljdk/internal/vm/annotation/ReservedStackAccess;" => Hints::RESERVED_STACK_ACCESS,
            b"Ljava/lang/invoke/InjectedProfile;" => Hints::INJECTED_PROFILE,
            b"Ljdk/internal/ValueBased;" => Hints::VALUE_BASED,
            _ => Hints::empty(),
        }
    }
}
