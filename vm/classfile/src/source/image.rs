//! The JDK's `lib/modules`.
//!
//! ```text
//! header | redirects: [i32] | offsets: [u32] | locations | strings | resources
//! ```
//!
//! The redirects are a perfect hash from a path, such as `/java.base/java/lang/Object.class`, to an entry of the
//! offsets, which leads to the path's location. Words are in the byte order of the JDK's machine.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use memmap2::Mmap;

use crate::reader::Reader;

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error("cannot read {path}: {source}")]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{0} is damaged, or is not a runtime image of JDK 25")]
    Malformed(PathBuf),
    #[error("{0} is compressed, which is not supported: use a full JDK, or run jlink without --compress")]
    Compressed(PathBuf),
}

/// A mapped runtime image. The mapping lasts as long as the process, since ROM classes point into it.
#[derive(Clone, Copy)]
pub struct RuntimeImage {
    /// The whole file.
    pub bytes: &'static [u8],
    redirects: &'static [[u8; 4]],
    offsets: &'static [[u8; 4]],
    locations: &'static [u8],
    strings: &'static [u8],
    resources: &'static [u8],
}

#[derive(Clone, Copy)]
pub struct ImageClass {
    pub bytes: &'static [u8],
    /// Such as `java.base`.
    pub module: &'static str,
}

/// A path, in parts, and the place of its content.
#[derive(Default)]
struct Location {
    module: &'static [u8],
    parent: &'static [u8],
    base: &'static [u8],
    extension: &'static [u8],
    offset: usize,
    compressed_size: usize,
    size: usize,
}

const MAGIC: u32 = 0xcafe_dada;
const VERSION: u32 = 0x0001_0000;
const HASH_MULTIPLIER: u32 = 0x0100_0193;

impl RuntimeImage {
    pub fn open(path: impl AsRef<Path>) -> Result<RuntimeImage, ImageError> {
        let path = path.as_ref();
        // SAFETY: an installed JDK's image is not changed in place. The JDK's own reader maps it too.
        let map = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        let map = map.map_err(|source| ImageError::Unreadable { path: path.into(), source })?;
        let malformed = || ImageError::Malformed(path.into());
        let image = RuntimeImage::sections(Box::leak(Box::new(map))).ok_or_else(malformed)?;
        let object = image.locate(&[b"/java.base/java/lang/Object.class"]).ok_or_else(malformed)?;
        if object.compressed_size != 0 {
            return Err(ImageError::Compressed(path.into()));
        }
        image.content(&object).ok_or_else(malformed)?;
        Ok(image)
    }

    fn sections(file: &'static [u8]) -> Option<RuntimeImage> {
        let mut input = Reader::new(file);
        let header = input.array::<28>().ok()?;
        let header: [u32; 7] = std::array::from_fn(|word| u32::from_ne_bytes(header.as_chunks().0[word]));
        let [MAGIC, VERSION, _flags, _resources, entries @ 1..=u32::MAX, locations, strings] = header else {
            return None;
        };
        Some(RuntimeImage {
            bytes: file,
            redirects: input.bytes(entries as usize * 4).ok()?.as_chunks().0,
            offsets: input.bytes(entries as usize * 4).ok()?.as_chunks().0,
            locations: input.bytes(locations as usize).ok()?,
            strings: input.bytes(strings as usize).ok()?,
            resources: input.rest(),
        })
    }

    /// Finds a class, named like `java/lang/Object`, in whichever module has its package.
    pub fn find_class(&self, name: &[u8]) -> Option<ImageClass> {
        let package = &name[..name.iter().rposition(|&byte| byte == b'/')?];
        self.modules_with(package).find_map(|module| Some(ImageClass { bytes: self.find_in(module, name)?, module }))
    }

    /// Finds a class in one module.
    pub fn find_in(&self, module: &str, name: &[u8]) -> Option<&'static [u8]> {
        self.content(&self.locate(&[b"/", module.as_bytes(), b"/", name, b".class"])?)
    }

    /// The module that has a package named like `java/lang`.
    pub fn module_of_package(&self, package: &[u8]) -> Option<&'static str> {
        self.modules_with(package).next()
    }

    /// Every class file, those of `module-info` included.
    pub fn classes(&self) -> impl Iterator<Item = ImageClass> {
        (0..self.offsets.len()).filter_map(|entry| {
            let location = self.location(entry)?;
            let module = str::from_utf8(location.module).ok()?;
            let is_class = location.extension == b"class" && !matches!(module, "modules" | "packages");
            is_class.then_some(ImageClass { bytes: self.content(&location)?, module })
        })
    }

    fn modules_with(&self, package: &[u8]) -> impl Iterator<Item = &'static str> {
        let dotted: Vec<u8> = package.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        let listing = self.locate(&[b"/packages/", &dotted]).and_then(|location| self.content(&location));
        // A module that only has packages below this one is listed too, as empty.
        let rows = listing.unwrap_or_default().as_chunks::<4>().0.as_chunks::<2>().0;
        rows.iter()
            .filter(|[is_empty, _]| *is_empty == [0; 4])
            .filter_map(|&[_, name]| str::from_utf8(self.string(u32::from_ne_bytes(name) as usize)?).ok())
    }

    fn locate(&self, path: &[&[u8]]) -> Option<Location> {
        let path = path.concat();
        let bucket = |seed: u32| {
            let hash = path.iter().fold(seed, |hash, &byte| hash.wrapping_mul(HASH_MULTIPLIER) ^ u32::from(byte));
            (hash & i32::MAX as u32) as usize % self.redirects.len()
        };
        let entry = match i32::from_ne_bytes(self.redirects[bucket(HASH_MULTIPLIER)]) {
            0 => return None,
            seed @ 1.. => bucket(seed as u32),
            complement => !complement as usize,
        };
        // The hash is perfect only for the paths that exist.
        self.location(entry).filter(|location| location.has_path(&path))
    }

    /// A location is a list of attributes: a byte with the kind and the length, and then a big-endian value.
    fn location(&self, entry: usize) -> Option<Location> {
        let offset = u32::from_ne_bytes(*self.offsets.get(entry)?);
        let mut input = Reader::new(self.locations.get(offset as usize..)?);
        let mut location = Location::default();
        while let head @ 8.. = input.u8().ok()? {
            let digits = input.bytes(usize::from(head & 7) + 1).ok()?;
            let value = digits.iter().fold(0, |value, &digit| value << 8 | usize::from(digit));
            match head >> 3 {
                1 => location.module = self.string(value)?,
                2 => location.parent = self.string(value)?,
                3 => location.base = self.string(value)?,
                4 => location.extension = self.string(value)?,
                5 => location.offset = value,
                6 => location.compressed_size = value,
                7 => location.size = value,
                _ => return None,
            }
        }
        Some(location)
    }

    fn string(&self, offset: usize) -> Option<&'static [u8]> {
        CStr::from_bytes_until_nul(self.strings.get(offset..)?).ok().map(CStr::to_bytes)
    }

    fn content(&self, location: &Location) -> Option<&'static [u8]> {
        self.resources.get(location.offset..)?.get(..location.size).filter(|_| location.compressed_size == 0)
    }
}

impl Location {
    fn has_path(&self, path: &[u8]) -> bool {
        let parts = [
            [&b"/"[..], self.module, b"/"],
            [b"", self.parent, b"/"],
            [b"", self.base, b""],
            [b".", self.extension, b""],
        ];
        let mut pieces = parts.iter().filter(|[_, part, _]| !part.is_empty()).flatten();
        pieces.try_fold(path, |rest, &piece| rest.strip_prefix(piece)).is_some_and(<[u8]>::is_empty)
    }
}
