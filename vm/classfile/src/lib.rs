//! Class files to verified, read-only ROM classes.
//!
//! | Module | Its job |
//! |---|---|
//! | `symbol` | interned names, and the leases that keep them |
//! | `descriptor` | value kinds, field types and method descriptors |
//! | `rom` | the immutable form of a class |
//! | `parse` | bytes to a ROM class, with the format checks |
//! | `bytecode` | opcodes and the one instruction decoder |
//! | `source` | class files from the JDK's image, folders and jars |
//! | `analysis` | basic blocks, liveness, which slots hold references, and where a null came from |
//! | `verify` | the verifier |
//! | `archive` | ROM classes and verification results that an earlier run left, mapped read-only |
//! | `reader` | a cursor over big-endian bytes |

mod analysis;
pub mod archive;
mod bytecode;
mod descriptor;
mod parse;
mod reader;
mod rom;
mod source;
mod symbol;
mod verify;

pub use analysis::{
    Block, BlockId, CodeError, ControlFlow, Liveness, LocalSet, ReferenceMap, ReferenceMaps, StackEffect,
    describe_null_pointer, primitive_slots,
};
pub use bytecode::{
    Bci, Condition, DecodeError, Instruction, Instructions, InvokeKind, Operator, Shuffle, Switch, opcodes,
};
pub use descriptor::{FieldType, Kind, MethodDescriptor, Parameters};
pub use parse::{FormatError, ParseOptions};
pub use rom::{
    AccessFlags, BootstrapMethod, Code, Constant, DynamicRef, EnclosingMethod, ExceptionHandler, Hints, InnerClass,
    LocalVariable, MemberRef, MethodParameter, Part, RecordComponent, ReferenceKind, RomClass, RomField, RomMethod,
    Version,
};
pub use source::{FoundClass, ImageClass, ImageError, RuntimeImage, SearchPath};
pub use symbol::{Symbol, SymbolLease, decode_modified_utf8, encode_modified_utf8};
pub use verify::{Hierarchy, VerifyError, verify};
