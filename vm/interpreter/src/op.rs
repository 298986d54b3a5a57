//! The specialized instructions, and how a cell holds one.

/// A digit at the end of a name is the instruction's length. With the length in the op, the address of the next
/// instruction does not wait for a load.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Op {
    /// The operand is 1 once the instruction has been reached.
    Unspecialized,
    Nop,

    // The operand is the value.
    Const1,
    Const2,
    Const3,
    ConstLong,
    // The operand is the top of the value's bits.
    ConstFloat,
    ConstDouble,
    // The operand is the length. The next cells have the bits, or the address of a root.
    LdcNarrow,
    LdcWide,
    LdcReference,

    // The operand is the local.
    Load1,
    Load2,
    Load4,
    LoadWide1,
    LoadWide2,
    LoadWide4,
    Store1,
    Store2,
    Store4,
    StoreWide1,
    StoreWide2,
    StoreWide4,
    // The second cell has the amount.
    Increment3,
    Increment6,

    LoadByte,
    LoadChar,
    LoadShort,
    LoadInt,
    LoadLong,
    LoadReference,
    StoreByte,
    StoreShort,
    StoreInt,
    StoreLong,
    StoreReference,
    ArrayLength,

    Pop,
    Pop2,
    Dup,
    DupX1,
    DupX2,
    Dup2,
    Dup2X1,
    Dup2X2,
    Swap,

    IntAdd,
    IntSub,
    IntMul,
    IntDiv,
    IntRem,
    IntShl,
    IntShr,
    IntUshr,
    IntAnd,
    IntOr,
    IntXor,
    IntNegate,
    LongAdd,
    LongSub,
    LongMul,
    LongDiv,
    LongRem,
    LongShl,
    LongShr,
    LongUshr,
    LongAnd,
    LongOr,
    LongXor,
    LongNegate,
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    FloatRem,
    FloatNegate,
    DoubleAdd,
    DoubleSub,
    DoubleMul,
    DoubleDiv,
    DoubleRem,
    DoubleNegate,

    IntToByte,
    IntToChar,
    IntToShort,
    IntToLong,
    IntToFloat,
    IntToDouble,
    LongToInt,
    LongToFloat,
    LongToDouble,
    FloatToInt,
    FloatToLong,
    FloatToDouble,
    DoubleToInt,
    DoubleToLong,
    DoubleToFloat,

    LongCompare,
    // The operand is the result for NaN.
    FloatCompare,
    DoubleCompare,

    // The operand is the distance to the target.
    IfZero,
    IfNotZero,
    IfNegative,
    IfNotNegative,
    IfPositive,
    IfNotPositive,
    IfEq,
    IfNe,
    IfLt,
    IfGe,
    IfGt,
    IfLe,
    IfNull,
    IfNotNull,
    IfSame,
    IfNotSame,
    Goto,
    /// The second cell has the bytecode index to return to.
    Jsr,
    /// The operand is the local.
    Ret,
    /// The operand is the distance to the default. Then come the count, the first key, and each case's distance.
    TableSwitch,
    /// The operand is the distance to the default. Then come the count, and each case's key and distance.
    LookupSwitch,

    /// The operand is the number of slots that the value takes.
    Return,
    ReturnVoid,
    /// The operand is the kind to narrow an `int` to.
    ReturnNarrowed,

    // The operand is the offset, and the second cell has the field.
    GetByte,
    GetChar,
    GetInt,
    GetLong,
    GetReference,
    GetField,
    PutInt,
    PutLong,
    PutReference,
    PutField,
    // The same, and the third cell has the field's class.
    GetStaticInt,
    GetStaticReference,
    GetStatic,
    PutStatic,

    // The operand is a `CallShape`, and the second cell has the method.
    CallStatic,
    /// With a receiver, and no dispatch.
    CallDirect,
    CallVirtual,
    /// As `CallDirect` or `CallVirtual`. The fourth cell has the interface that the receiver must implement.
    CallThroughInterface,
    /// Pushes an appendix first. The third cell has the address of its root.
    CallWithAppendix,

    // The second cell has the class.
    New,
    /// The operand is the length of the instruction.
    NewArray,
    /// The operand is the number of dimensions.
    NewMultiArray,
    CheckCast,
    InstanceOf,

    Throw,
    MonitorEnter,
    MonitorExit,
}

/// An op below an operand of 24 bits: the first cell of an instruction.
#[derive(Clone, Copy)]
pub struct Word(u32);

impl Word {
    pub const MAX_OPERAND: u32 = (1 << 23) - 1;

    pub fn new(op: Op, operand: i32) -> Self {
        Self((operand << 8) as u32 | op as u32)
    }

    /// # Safety
    /// `bits` is zero or came from [`Word::bits`].
    #[inline(always)]
    pub unsafe fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub fn op(self) -> Op {
        // SAFETY: the low byte is always an op.
        unsafe { std::mem::transmute(self.0 as u8) }
    }

    #[inline(always)]
    pub fn signed(self) -> i32 {
        self.0 as i32 >> 8
    }

    #[inline(always)]
    pub fn unsigned(self) -> usize {
        (self.0 >> 8) as usize
    }

    /// The operand as the top 24 bits of a word.
    #[inline(always)]
    pub fn high_bits(self) -> u32 {
        self.0 & !0xff
    }

    #[inline(always)]
    pub fn call_shape(self) -> CallShape {
        let [_, argument_slots, length, result_slots] = self.0.to_le_bytes();
        CallShape { argument_slots, length, result_slots }
    }
}

#[derive(Clone, Copy)]
pub struct CallShape {
    /// With the receiver, and without an appendix.
    pub argument_slots: u8,
    /// Of the instruction.
    pub length: u8,
    pub result_slots: u8,
}

impl CallShape {
    pub fn operand(self) -> i32 {
        i32::from_le_bytes([self.argument_slots, self.length, self.result_slots, 0])
    }
}
