//! Turns `java`'s command line, and weft's additions to it, into a [`Command`].
//!
//! - `words`: the words of the command line, with `@files` and environment variables spliced in.
//! - `parser`: what each option means.
//! - `values`: sizes, durations and paths.
//! - `foreign`: HotSpot's options that weft ignores or refuses.

mod foreign;
mod parser;
#[cfg(test)]
mod tests;
mod values;
mod words;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use weft_vm::Options;

use parser::Parser;
use words::Words;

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
    UnmatchedQuote(&'static str),
    #[error("cannot read the argument file {}: {source}", path.display())]
    ArgumentFile { path: PathBuf, source: io::Error },
    #[error("{0:?} is not valid UTF-8")]
    NotUtf8(OsString),
}

/// Parses the arguments that follow the program's name. `variable` reads the environment.
pub fn parse(
    arguments: impl IntoIterator<Item = OsString>,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Result<Command, Error> {
    let mut parser = Parser::default();
    // A later option overrides an earlier one, so this is the order of precedence.
    parser.class_path_variable(variable("CLASSPATH"))?;
    parser.cache_variables(variable("XDG_CACHE_HOME"), variable("HOME"));
    for name in ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "WEFT_OPTIONS"] {
        parser.options_variable(name, variable(name))?;
    }
    parser.command_line(Words::new(arguments))?;
    parser.options_variable("_JAVA_OPTIONS", variable("_JAVA_OPTIONS"))?;
    parser.finish()
}

fn text(word: OsString) -> Result<String, Error> {
    word.into_string().map_err(Error::NotUtf8)
}
