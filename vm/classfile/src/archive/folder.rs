//! The folder of archives, one for each program. An archive is trusted as the executable is, so only its user may have
//! written it. It gets its name when it is complete, and is never changed after that.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};

/// For all the archives in a folder.
const MOST_BYTES: u64 = 256 << 20;
const EXTENSION: &str = "weft-archive";

pub(super) struct Place {
    folder: PathBuf,
    file: PathBuf,
}

/// The right to write in the folder, which one process has at a time.
pub(super) struct Draft<'a> {
    place: &'a Place,
    path: PathBuf,
    file: File,
    _locked_folder: File,
}

fn require_private(metadata: &Metadata) -> io::Result<()> {
    // SAFETY: `geteuid` has no precondition.
    let is_private = metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0;
    if is_private { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

impl Place {
    pub(super) fn new(folder: &Path, key: impl Hash) -> io::Result<Place> {
        let (folder, mut hasher) = (path::absolute(folder)?, DefaultHasher::new());
        key.hash(&mut hasher);
        Ok(Place { file: folder.join(format!("{:016x}.{EXTENSION}", hasher.finish())), folder })
    }

    pub(super) fn open(&self) -> io::Result<File> {
        require_private(&self.folder.metadata()?)?;
        let file = File::open(&self.file)?;
        require_private(&file.metadata()?)?;
        Ok(file)
    }

    /// Fails at once if another process is writing.
    pub(super) fn draft(&self) -> io::Result<Draft<'_>> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let folder = File::open(&self.folder)?;
        require_private(&folder.metadata()?)?;
        folder.try_lock()?;
        // A writer that was killed leaves its draft.
        let path = self.folder.join(format!("{EXTENSION}.draft"));
        let _usually_absent = fs::remove_file(&path);
        let file = File::options().write(true).create_new(true).mode(0o400).open(&path)?;
        Ok(Draft { place: self, path, file, _locked_folder: folder })
    }

    /// Removes the oldest archives until `bytes` more fit.
    fn make_room(&self, mut bytes: u64) -> io::Result<()> {
        let mut others = Vec::new();
        for entry in self.folder.read_dir()? {
            let path = entry?.path();
            if path != self.file && path.extension().is_some_and(|extension| extension == EXTENSION) {
                let metadata = path.symlink_metadata()?;
                others.push((metadata.modified()?, metadata.len(), path));
            }
        }
        others.sort();
        for (_, length, path) in others.iter().rev() {
            bytes = bytes.saturating_add(*length);
            if bytes > MOST_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

impl Draft<'_> {
    /// It does not wait for the disk: the checksum refuses what a power cut leaves.
    pub(super) fn commit(mut self, bytes: &[u8]) -> io::Result<()> {
        self.place.make_room(bytes.len() as u64)?;
        self.file.write_all(bytes)?;
        fs::rename(&self.path, &self.place.file)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        let _gone_if_committed = fs::remove_file(&self.path);
    }
}
