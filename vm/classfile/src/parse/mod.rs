//! Bytes to a ROM class, with the format checks of JVMS 4.8.
//!
//! Every class has its structure checked. Names, descriptors, flags and debug tables are checked only in classes
//! that are not trusted.

mod attributes;
mod class_attributes;
mod code;
mod constants;
mod flags;
mod members;
mod names;

use std::fmt::Arguments;
use std::hash::Hash;

use rustc_hash::FxHashSet;

use crate::archive::Source;
use crate::reader::{Reader, Truncated};
use crate::rom::{ConstantPool, Part, Span};
use crate::{AccessFlags, RomClass, Symbol, SymbolLease, Version, symbol};

/// All that parsing depends on, besides the bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ParseOptions {
    /// The class is the JDK's: its VM annotations count, and the costlier checks are skipped.
    pub trusted: bool,
    /// Its VM annotations count even if it is not trusted.
    pub hinted: bool,
    /// `--enable-preview` was given.
    pub preview: bool,
    /// The name that the class must have.
    pub expected_name: Option<Symbol>,
}

/// Why bytes are not a class. Each variant is a Java error, with its message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("{0}")]
    ClassFormat(String),
    #[error("{0}")]
    UnsupportedClassVersion(String),
    #[error("{0}")]
    NoClassDefFound(String),
}

impl From<Truncated> for FormatError {
    #[cold]
    fn from(_: Truncated) -> Self {
        FormatError::ClassFormat("Truncated class file".into())
    }
}

type Result<T> = std::result::Result<T, FormatError>;

/// The major versions in which the format changed.
pub(crate) mod java {
    pub const V1_1: u16 = 45;
    pub const V1_4: u16 = 48;
    pub const V5: u16 = 49;
    pub const V6: u16 = 50;
    pub const V7: u16 = 51;
    pub const V8: u16 = 52;
    pub const V9: u16 = 53;
    pub const V11: u16 = 55;
    pub const V12: u16 = 56;
    pub const V16: u16 = 60;
    pub const V17: u16 = 61;
    pub const LATEST: u16 = 69;
}

const MAGIC: u32 = 0xcafe_babe;
const PREVIEW_MINOR: u16 = u16::MAX;

/// # Safety
///
/// The class points into the source's bytes, and is not used once they are freed.
pub(crate) unsafe fn parse(source: &Source) -> Result<RomClass> {
    let parser = Parser {
        file: &source.bytes,
        lease: &source.lease,
        options: source.options,
        name: source.options.expected_name.unwrap_or(symbol!("<Unknown>")),
        version: Version { major: 0, minor: 0 },
        flags: AccessFlags::empty(),
        pool: ConstantPool(Part::default()),
    };
    parser.class()
}

/// What is known of the class so far.
struct Parser<'a> {
    file: &'a [u8],
    lease: &'a SymbolLease,
    options: ParseOptions,
    name: Symbol,
    version: Version,
    flags: AccessFlags,
    pool: ConstantPool,
}

/// Fails with a `ClassFormatError` unless the condition holds. The message ends with the class's name.
macro_rules! ensure {
    ($parser:expr, $condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($parser.error(format_args!($($message)+)));
        }
    };
}
use ensure;

impl<'a> Parser<'a> {
    fn class(mut self) -> Result<RomClass> {
        let input = &mut Reader::new(self.file);
        let magic = input.u32()?;
        ensure!(self, magic == MAGIC, "Incompatible magic value {magic} in class file");
        self.version = Version { minor: input.u16()?, major: input.u16()? };
        self.check_version()?;

        let module_tag = self.constant_pool(input)?;
        self.flags = self.class_flags(input.u16()?)?;
        if let Some(tag) = module_tag {
            return Err(self.error(format_args!("Unknown constant tag {tag} in class file")));
        }
        self.check_constants()?;

        let this_class_index = input.u16()?;
        self.name = self.own_name(this_class_index)?;
        let super_name = self.super_name(input.u16()?)?;
        let interfaces = self.table(input, |input| self.interface(input.u16()?))?;
        if let Some(name) = self.duplicate(interfaces.iter()) {
            return Err(self.error(format_args!("Duplicate interface name \"{name}\" in class file")));
        }
        let fields = self.fields(input)?;
        let methods = self.methods(input)?;
        let (attributes, synthetic) = self.class_attributes(input)?;
        ensure!(self, input.rest().is_empty(), "Extra bytes at the end of class file");

        let (flags, bytes) = (self.flags | synthetic, self.span(self.file));
        let Parser { version, name, pool, .. } = self;
        Ok(RomClass {
            version,
            flags,
            name,
            this_class_index,
            super_name,
            interfaces,
            pool,
            fields,
            methods,
            attributes,
            bytes,
            source: None,
        })
    }

    fn check_version(&self) -> Result<()> {
        let (name, Version { major, minor }, latest) = (self.name, self.version, java::LATEST);
        let message = if major < java::V1_1 {
            format!("{name} (class file version {major}.{minor}) was compiled with an invalid major version")
        } else if major > latest {
            format!(
                "{name} has been compiled by a more recent version of the Java Runtime (class file version \
                 {major}.{minor}), this version of the Java Runtime only recognizes class file versions up to {latest}.0"
            )
        } else if major < java::V12 || minor == 0 {
            return Ok(());
        } else if minor != PREVIEW_MINOR {
            format!("{name} (class file version {major}.{minor}) was compiled with an invalid non-zero minor version")
        } else if major != latest {
            format!(
                "{name} (class file version {major}.{minor}) was compiled with preview features that are unsupported. \
                 This version of the Java Runtime only recognizes preview features for class file version \
                 {latest}.{PREVIEW_MINOR}"
            )
        } else if !self.options.preview {
            format!(
                "Preview features are not enabled for {name} (class file version {major}.{minor}). \
                 Try running with '--enable-preview'"
            )
        } else {
            return Ok(());
        };
        Err(FormatError::UnsupportedClassVersion(message))
    }

    fn own_name(&self, index: u16) -> Result<Symbol> {
        let name = self.class_name(index, "this class")?;
        ensure!(self, !is_array(name), "Bad class name in class file");
        match self.options.expected_name {
            Some(expected) if expected != name => {
                Err(FormatError::NoClassDefFound(format!("{expected} (wrong name: {name})")))
            }
            _ => Ok(name),
        }
    }

    fn super_name(&self, index: u16) -> Result<Option<Symbol>> {
        let object = symbol!("java/lang/Object");
        if index == 0 && self.name == object {
            return Ok(None);
        }
        let name = self.class_name(index, "superclass")?;
        ensure!(self, !is_array(name), "Bad superclass name in class file");
        ensure!(
            self,
            name == object || !self.is_interface(),
            "Interfaces must have java.lang.Object as superclass in class file"
        );
        Ok(Some(name))
    }

    fn interface(&self, index: u16) -> Result<Symbol> {
        let name = self.class_name(index, "interface")?;
        ensure!(self, !is_array(name), "Bad interface name in class file");
        Ok(name)
    }

    fn is_interface(&self) -> bool {
        self.flags.contains(AccessFlags::INTERFACE)
    }

    fn is_strict(&self) -> bool {
        !self.options.trusted
    }

    fn since(&self, major: u16) -> bool {
        self.version.major >= major
    }

    #[cold]
    fn error(&self, message: Arguments<'_>) -> FormatError {
        FormatError::ClassFormat(format!("{message} {}", self.name))
    }

    #[cold]
    fn bad_index(&self, index: u16, role: &str) -> FormatError {
        self.error(format_args!("Invalid {role} index {index} in class file"))
    }

    #[inline]
    fn utf8(&self, index: u16, role: &str) -> Result<Symbol> {
        self.pool.utf8(index).ok_or_else(|| self.bad_index(index, role))
    }

    fn class_name(&self, index: u16, role: &str) -> Result<Symbol> {
        self.pool.class_name(index).ok_or_else(|| self.bad_index(index, role))
    }

    fn class_index(&self, index: u16, role: &str) -> Result<u16> {
        self.class_name(index, role).map(|_| index)
    }

    /// Reads a count, and then that many items.
    fn table<T>(
        &self,
        input: &mut Reader<'a>,
        mut item: impl FnMut(&mut Reader<'a>) -> Result<T>,
    ) -> Result<Part<[T]>> {
        let count = usize::from(input.u16()?);
        let mut items = Vec::with_capacity(count.min(input.rest().len()));
        for _ in 0..count {
            items.push(item(input)?);
        }
        Ok(items.into())
    }

    /// The first key that repeats an earlier one, in a class that is not trusted.
    fn duplicate<K: Copy + Eq + Hash>(&self, mut keys: impl Iterator<Item = K>) -> Option<K> {
        let mut seen = FxHashSet::default();
        self.is_strict().then(|| keys.find(|&key| !seen.insert(key)))?
    }

    fn span(&self, bytes: &'a [u8]) -> Span {
        // SAFETY: `'a` borrows the class file, which the caller of `parse` keeps for as long as the class.
        unsafe { Span::new(bytes) }
    }
}

fn is_array(class_name: Symbol) -> bool {
    class_name.bytes().starts_with(b"[")
}
