//! Where the boot loader finds class files.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;
use weft_classfile::{RuntimeImage, SearchPath, Symbol};

use crate::options::Options;

pub struct BootPath {
    image: RuntimeImage,
    patches: FxHashMap<Symbol, SearchPath>,
    appended: SearchPath,
}

impl BootPath {
    pub fn open(options: &Options) -> io::Result<Self> {
        let patches = options.patched_modules.iter();
        Ok(Self {
            image: RuntimeImage::open(options.jdk.join("lib/modules")).map_err(io::Error::other)?,
            patches: patches.map(|(module, paths)| (Symbol::new(module), SearchPath::new(paths))).collect(),
            appended: SearchPath::new(&options.boot_class_path),
        })
    }

    /// The folder or jar of the boot class path that has the class `name`.
    pub fn appended_entry_of(&self, name: Symbol) -> Option<&Path> {
        Some(self.appended.find_class(name.bytes()).ok()??.source)
    }

    /// All of `lib/modules`.
    pub fn image_bytes(&self) -> &'static [u8] {
        self.image.bytes
    }

    /// The class file of `name`, in a module of the boot loader or else on the boot class path.
    pub fn read(&self, module: Option<Symbol>, name: Symbol) -> io::Result<Option<Cow<'static, [u8]>>> {
        let first = module.map_or(Some(&self.appended), |module| self.patches.get(&module));
        if let Some(path) = first
            && let Some(found) = path.find_class(name.bytes())?
        {
            return Ok(Some(found.bytes.into()));
        }
        Ok(module.and_then(|module| self.image.find_in(&module.as_str_lossy(), name.bytes())).map(Cow::Borrowed))
    }
}
