//! Finds the JDK whose class library weft runs.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The feature release whose class library weft implements the VM's side of.
const RELEASE: &str = "25";

/// Folders that hold one JDK in each subfolder. Relative ones are in the user's home folder.
const INSTALL_FOLDERS: &[&str] = &[
    "/usr/lib/jvm",
    "/usr/lib64/jvm",
    "/usr/java",
    "/opt/java",
    "/opt",
    ".sdkman/candidates/java",
    ".jdks",
    ".local/share/mise/installs/java",
    ".asdf/installs/java",
];

#[derive(Debug)]
pub struct Jdk {
    /// Absolute, with no symbolic links.
    pub home: PathBuf,
    /// Such as `25.0.3`.
    pub version: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not a JDK: cannot read {file}: {source}", home.display())]
    NotAJdk { home: PathBuf, file: &'static str, source: io::Error },
    #[error("{} holds Java {version}, and weft needs a JDK {RELEASE}", home.display())]
    WrongVersion { home: PathBuf, version: String },
    #[error(
        "no JDK {RELEASE} in JAVA_HOME, on PATH or in the usual install folders\n\
         Install one (the package openjdk-{RELEASE}-jdk-headless on Debian and Ubuntu, or openjdk={RELEASE} from \
         conda-forge), or name one with --jdk=PATH."
    )]
    NotFound,
}

impl Jdk {
    /// The JDK that the user chose, or else the first one that fits.
    pub fn find(chosen: Option<&Path>) -> Result<Self, Error> {
        match chosen {
            Some(home) => Self::open(home),
            None => candidates().find_map(|home| Self::open(&home).ok()).ok_or(Error::NotFound),
        }
    }

    fn open(folder: &Path) -> Result<Self, Error> {
        // A conda environment keeps its JDK one level down.
        let nested = folder.join("lib/jvm");
        let home = if nested.join("release").is_file() { &nested } else { folder };
        let unreadable = |file| move |source| Error::NotAJdk { home: home.into(), file, source };

        let release = fs::read_to_string(home.join("release")).map_err(unreadable("release"))?;
        let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="));
        let version = version.map_or("of an unknown version", |quoted| quoted.trim_matches('"')).to_owned();
        if version.split(['.', '-', '+']).next() != Some(RELEASE) {
            return Err(Error::WrongVersion { home: home.into(), version });
        }
        for file in ["lib/modules", "lib/libjava.so"] {
            fs::File::open(home.join(file)).map_err(unreadable(file))?;
        }
        Ok(Self { home: home.canonicalize().map_err(unreadable("its path"))?, version })
    }
}

/// Folders that may be a JDK, in order of preference. Each is looked for only when those before it have failed.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let java_home = env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let path: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let on_path = path
        .into_iter()
        .filter(|bin| bin.is_absolute())
        .filter_map(|bin| Some(bin.join("java").canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let user_home = env::home_dir().unwrap_or_else(|| "/".into());
    let installed = INSTALL_FOLDERS.iter().flat_map(move |folder| {
        let entries = fs::read_dir(user_home.join(folder)).into_iter().flatten().flatten();
        let mut homes: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        homes.sort();
        homes
    });
    java_home.into_iter().chain(on_path).chain(installed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lay_out(home: &Path, version: &str) {
        fs::create_dir_all(home.join("lib")).unwrap();
        fs::write(home.join("release"), format!("JAVA_VERSION_DATE=\"x\"\r\nJAVA_VERSION=\"{version}\"\r\n")).unwrap();
        fs::write(home.join("lib/modules"), "").unwrap();
        fs::write(home.join("lib/libjava.so"), "").unwrap();
    }

    #[test]
    fn only_release_25_fits() {
        let folder = tempfile::tempdir().unwrap();
        for (version, fits) in [("25", true), ("25.0.3", true), ("25-ea", true), ("21.0.25", false), ("250", false)] {
            lay_out(folder.path(), version);
            assert_eq!(Jdk::open(folder.path()).is_ok(), fits, "{version}");
        }
    }

    #[test]
    fn a_conda_environment_stands_for_its_jdk() {
        let folder = tempfile::tempdir().unwrap();
        lay_out(&folder.path().join("lib/jvm"), "25");
        assert!(Jdk::open(folder.path()).unwrap().home.ends_with("lib/jvm"));
    }

    #[test]
    fn an_incomplete_jdk_says_what_it_lacks() {
        let folder = tempfile::tempdir().unwrap();
        lay_out(folder.path(), "25");
        fs::remove_file(folder.path().join("lib/modules")).unwrap();
        assert!(Jdk::open(folder.path()).unwrap_err().to_string().contains("cannot read lib/modules"));
    }
}
