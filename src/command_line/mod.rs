//! Turns `java`'s command line, and weft's additions to it, into a [`Command`].
//!
//! - `words`: the words of the command line, with `@files` and environment variables spliced in.
//! - `quoting`: how files and variables are split into words.
//! - `parser`: what each option of the launcher means.
//! - `vm_options`: what each option of the VM means.
//! - `sizing`: how many processors to use, and how large a heap.
//! - `values`: sizes, durations and paths.
//! - `foreign`: HotSpot's options that weft ignores or refuses.

mod foreign;
mod parser;
mod quoting;
mod sizing;
#[cfg(test)]
mod tests;
mod values;
mod vm_options;
mod words;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;

use weft_vm::Options;

use parser::Parser;
use words::Words;

use crate::host::Host;

pub const HELP: &str = include_str!("help.txt");

/// What the user asked for.
#[derive(Debug, Default)]
pub struct Command {
    pub action: Action,
    /// Complete but for `jdk`, which is looked up afterwards.
    pub options: Options,
    /// `--jdk`.
    pub jdk: Option<PathBuf>,
    /// `--metrics`: the address to serve on.
    pub metrics: Option<String>,
    /// Where to print the version before the program runs.
    pub show_version: Option<Stream>,
    /// Lines for stderr: options picked up from the environment, and options ignored.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Run,
    Help(Stream),
    Version(Stream),
    /// `-fullversion`, which is one line.
    FullVersion(Stream),
    PrintJdk,
}

/// As in `java`, `--version` and `--help` print on stdout, and `-version` and `-help` on stderr.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("nothing to run: name a class, a source file, -jar FILE or -m MODULE (see weft --help)")]
    NothingToRun,
    #[error("unrecognized option: {0} (see weft --help)")]
    Unrecognized(String),
    #[error("{option} is not supported: weft has no {feature}")]
    Unsupported { option: String, feature: &'static str },
    #[error("{0} needs a value")]
    MissingValue(String),
    #[error("invalid option {option}: expected {expected}")]
    Invalid { option: String, expected: &'static str },
    #[error("{0}")]
    Conflict(&'static str),
    #[error("{word} is not allowed in {variable}")]
    NotAllowedIn { word: String, variable: &'static str },
    #[error("unmatched quote in {0}")]
    UnmatchedQuote(String),
    #[error("cannot read the argument file {}: {source}", path.display())]
    ArgumentFile { path: PathBuf, source: io::Error },
}

/// Parses the arguments that follow the program's name. `variable` reads the environment.
pub fn parse(
    arguments: impl IntoIterator<Item = OsString>,
    variable: impl Fn(&str) -> Option<OsString>,
    host: Host,
) -> Result<Command, Error> {
    let (mut parser, mut words) = (Parser::default(), Words::default());
    parser.command.options.archive =
        values::cache_folder(variable("XDG_CACHE_HOME"), variable("HOME")).map(|folder| folder.join("weft"));
    let mut notes = Vec::new();
    let mut words_of = |name: &str, note: Option<&str>| {
        let Some(value) = variable(name) else { return Ok(Vec::new()) };
        notes.extend(note.map(|note| format!("{note} {name}: {}", value.display())));
        quoting::split_variable(value.as_encoded_bytes()).ok_or_else(|| Error::UnmatchedQuote(name.into()))
    };
    for (name, note) in [("JDK_JAVA_OPTIONS", Some("NOTE: Picked up")), ("WEFT_OPTIONS", None)] {
        words.add(words_of(name, note)?, Some(name));
    }
    words.add(arguments, None);

    // A later option overrides an earlier one, so this is the order of precedence.
    parser.vm_options(words_of("JAVA_TOOL_OPTIONS", Some("Picked up"))?)?;
    if let Some(path) = variable("CLASSPATH") {
        parser.set_class_path(&text(path));
    }
    parser.command_line(words)?;
    parser.vm_options(words_of("_JAVA_OPTIONS", Some("Picked up"))?)?;
    parser.command.notes = notes;
    parser.finish(host)
}

/// As in `java`, bytes that are not UTF-8 become U+FFFD.
fn text(word: impl AsRef<OsStr>) -> String {
    word.as_ref().to_string_lossy().into_owned()
}
