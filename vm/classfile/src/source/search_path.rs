//! Folders and jars, as `-Xbootclasspath/a` and `--patch-module` list them.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use simd_cesu8::mutf8;
use zip::ZipArchive;
use zip::result::ZipError;

/// A Java array, and so a class file, holds no more.
const MAX_CLASS_BYTES: u64 = i32::MAX as u64;

#[derive(Default)]
pub struct SearchPath {
    entries: Vec<Entry>,
}

struct Entry {
    path: PathBuf,
    /// `None` for a folder.
    jar: Option<Mutex<ZipArchive<BufReader<File>>>>,
}

pub struct FoundClass<'a> {
    pub bytes: Vec<u8>,
    /// The folder or jar that had it.
    pub source: &'a Path,
}

impl SearchPath {
    /// Like `java`, this leaves out each path that is neither a folder nor a readable jar.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> SearchPath {
        let open = |path: PathBuf| {
            let jar = match path.is_dir() {
                true => None,
                false => Some(Mutex::new(ZipArchive::new(BufReader::new(File::open(&path).ok()?)).ok()?)),
            };
            Some(Entry { path, jar })
        };
        SearchPath { entries: paths.into_iter().map(Into::into).filter_map(open).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Finds a class named like `java/lang/Object`. An error means that its file is there but cannot be read.
    pub fn find_class(&self, name: &[u8]) -> io::Result<Option<FoundClass<'_>>> {
        let name = mutf8::decode_lossy(name);
        // No class has such a name, and as a path it could lead out of the folder.
        if name.contains(['.', '\0']) || name.split('/').any(str::is_empty) {
            return Ok(None);
        }
        let file = format!("{name}.class");
        for entry in &self.entries {
            let in_context =
                |error: io::Error| io::Error::new(error.kind(), format!("{file} in {}: {error}", entry.path.display()));
            if let Some(bytes) = entry.read(&file).map_err(in_context)? {
                return Ok(Some(FoundClass { bytes, source: &entry.path }));
            }
        }
        Ok(None)
    }
}

impl Entry {
    fn read(&self, file: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(jar) = &self.jar else {
            let path = self.path.join(file);
            return path.is_file().then(|| fs::read(path)).transpose();
        };
        match jar.lock().by_name(file) {
            Ok(member) if member.size() > MAX_CLASS_BYTES => Err(ErrorKind::FileTooLarge.into()),
            Ok(member) => {
                let (size, mut bytes) = (member.size(), Vec::new());
                // One byte more than is due, so that the reader comes to the end and checks the CRC.
                member.take(size + 1).read_to_end(&mut bytes)?;
                Ok(Some(bytes))
            }
            Err(ZipError::FileNotFound) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
