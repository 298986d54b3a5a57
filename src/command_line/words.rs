//! The words of a command line, with `@files` spliced in, and the quoting rules of files and variables.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::Error;

/// Expands `@files` only as far as it is read, since those among a program's arguments are the program's own.
pub struct Words {
    given: VecDeque<OsString>,
    /// What remains of the last file. Files do not nest.
    from_file: VecDeque<OsString>,
    expand_files: bool,
}

impl Words {
    pub fn new(given: impl IntoIterator<Item = OsString>) -> Self {
        Self { given: given.into_iter().collect(), from_file: VecDeque::new(), expand_files: true }
    }

    /// Splits a variable's value at white space. Quotes group, and nothing escapes.
    pub fn of_variable(name: &'static str, value: &str) -> Result<Self, Error> {
        let mut words = Vec::new();
        let mut word: Option<String> = None;
        let mut quote = None;
        for character in value.chars() {
            match (quote, character) {
                (None, '"' | '\'') => {
                    quote = Some(character);
                    word.get_or_insert_default();
                }
                (None, _) if character.is_ascii_whitespace() => words.extend(word.take()),
                _ if quote == Some(character) => quote = None,
                _ => word.get_or_insert_default().push(character),
            }
        }
        match quote {
            Some(_) => Err(Error::UnmatchedQuote(name)),
            None => Ok(Self::new(words.into_iter().chain(word).map(OsString::from))),
        }
    }

    pub fn disable_files(&mut self) {
        self.expand_files = false;
    }

    pub fn next(&mut self) -> Result<Option<OsString>, Error> {
        while self.from_file.is_empty() {
            let Some(word) = self.given.pop_front() else { return Ok(None) };
            match word.as_bytes() {
                [b'@', rest @ ..] if self.expand_files && !rest.is_empty() => {
                    let path = OsStr::from_bytes(rest);
                    if rest[0] == b'@' {
                        return Ok(Some(path.into()));
                    }
                    let bytes = fs::read(path).map_err(|source| Error::ArgumentFile { path: path.into(), source })?;
                    self.from_file = split_file(&bytes);
                }
                _ => return Ok(Some(word)),
            }
        }
        Ok(self.from_file.pop_front())
    }

    /// The words not yet read, as they are.
    pub fn rest(self) -> impl Iterator<Item = OsString> {
        self.from_file.into_iter().chain(self.given)
    }
}

/// Splits an argument file by the rules of `java`'s manual page.
fn split_file(file: &[u8]) -> VecDeque<OsString> {
    let mut words = VecDeque::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut previous = b'\n';
    let mut bytes = file.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (None, b'#') => {
                // As in `java`, a comment that starts inside a word takes the word with it, unless a quote has just ended.
                word.take_if(|_| !matches!(previous, b'"' | b'\''));
                while bytes.next_if(|next| !matches!(next, b'\n' | b'\r')).is_some() {}
            }
            (None, b' ' | b'\t' | b'\x0c') | (_, b'\n' | b'\r') => {
                quote = None;
                words.extend(word.take().map(OsString::from_vec));
            }
            (None, b'"' | b'\'') => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (Some(_), b'\\') => match bytes.next() {
                Some(b'\n' | b'\r') | None => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
                Some(escaped) => word.get_or_insert_default().push(match escaped {
                    b'n' => b'\n',
                    b'r' => b'\r',
                    b't' => b'\t',
                    b'f' => b'\x0c',
                    other => other,
                }),
            },
            _ if quote == Some(byte) => quote = None,
            _ => word.get_or_insert_default().push(byte),
        }
        previous = byte;
    }
    words.extend(word.map(OsString::from_vec));
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_follow_the_quoting_rules() {
        let cases: [(&str, &[&str]); 8] = [
            ("a  b\r\n\tc\r\n", &["a", "b", "c"]),
            ("a # 'comment\r\nb '#c'", &["a", "b", "#c"]),
            (r#"x" "y 'say "é"' """#, &["x y", "say \"é\"", ""]),
            (r#""a\tb\\c\"" d\e"#, &["a\tb\\c\"", "d\\e"]),
            ("\"one:\\\r\n    two\" three", &["one:two", "three"]),
            ("\"open ended\nnext", &["open ended", "next"]),
            ("-Dcolour=#fff\n'a'# b", &["a"]),
            ("", &[]),
        ];
        for (file, words) in cases {
            assert_eq!(split_file(file.as_bytes()), words, "{file:?}");
        }
    }

    #[test]
    fn variables_group_by_quotes() {
        let words = Words::of_variable("V", r#" -Da="b c"  '-Dd="\' "#).unwrap();
        assert_eq!(words.rest().collect::<Vec<_>>(), ["-Da=b c", "-Dd=\"\\"]);
        assert!(matches!(Words::of_variable("V", "-Da='b"), Err(Error::UnmatchedQuote("V"))));
    }
}
