//! The words of a command line, after those of the launcher's variables, with `@files` spliced in.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;

use super::{Error, quoting, text};

/// Expands `@files` only as far as it is read, since those among a program's arguments are the program's own.
#[derive(Default)]
pub struct Words {
    /// Each with the variable that it comes from, if any.
    given: VecDeque<(OsString, Option<&'static str>)>,
    /// What remains of the last file. Files do not nest.
    from_file: VecDeque<OsString>,
    /// Where the latest word comes from.
    pub variable: Option<&'static str>,
    pub leaves_files: bool,
}

impl Words {
    pub fn add(&mut self, words: impl IntoIterator<Item = OsString>, variable: Option<&'static str>) {
        self.given.extend(words.into_iter().map(|word| (word, variable)));
    }

    pub fn next(&mut self) -> Result<Option<String>, Error> {
        while self.from_file.is_empty() {
            let Some((word, variable)) = self.given.pop_front() else { return Ok(None) };
            self.variable = variable;
            match word.as_bytes() {
                _ if self.leaves_files => return Ok(Some(text(word))),
                [b'@', escaped @ ..] if escaped.starts_with(b"@") => return Ok(Some(text(OsStr::from_bytes(escaped)))),
                [b'@', path @ ..] if !path.is_empty() => {
                    self.from_file = quoting::split_file(&read_file(OsStr::from_bytes(path))?).into();
                }
                // The kernel passes all the options of a script's `#!` line as one word.
                line if variable.is_none() && line.starts_with(b"--source") && line.contains(&b' ') => {
                    for part in line.rsplit(quoting::is_space).filter(|part| !part.is_empty()) {
                        self.given.push_front((OsStr::from_bytes(part).into(), None));
                    }
                }
                _ => return Ok(Some(text(word))),
            }
        }
        Ok(self.from_file.pop_front().map(text))
    }

    /// The words not yet read, as they are.
    pub fn rest(self) -> impl Iterator<Item = OsString> {
        self.from_file.into_iter().chain(self.given.into_iter().map(|(word, _)| word))
    }
}

pub fn read_file(path: &OsStr) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(|source| Error::ArgumentFile { path: path.into(), source })
}
