//! Where the boot loader finds class files.

use std::borrow::Cow;
use std::io;

use weft_classfile::Symbol;

use crate::options::Options;

pub struct BootPath;

impl BootPath {
    pub fn open(_: &Options) -> io::Result<Self> {
        Err(io::Error::other("reading the JDK's runtime image is not supported yet"))
    }

    /// The class file of `name`, in a module of the boot loader or else on the boot class path.
    pub fn read(&self, _module: Option<Symbol>, _name: Symbol) -> io::Result<Option<Cow<'static, [u8]>>> {
        Ok(None)
    }
}
