//! How argument files and variables are split into words.

use std::ffi::OsString;
use std::mem;
use std::os::unix::ffi::OsStringExt;

/// `java` reads a file in blocks of this size, which shows in what a comment takes away.
const BLOCK_BYTES: usize = 4096;

/// C's `isspace`.
pub fn is_space(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == b'\x0b'
}

/// Splits at white space. Quotes group, and nothing escapes. `None` if a quote is left open.
pub fn split_variable(value: &[u8]) -> Option<Vec<OsString>> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    for &byte in value {
        match (quote, byte) {
            (None, b'"' | b'\'') => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (None, _) if is_space(&byte) => words.extend(word.take()),
            _ if quote == Some(byte) => quote = None,
            _ => word.get_or_insert_default().push(byte),
        }
    }
    quote.is_none().then(|| words.into_iter().chain(word).map(OsString::from_vec).collect())
}

/// A word of a file, so far.
#[derive(Default)]
struct Word {
    bytes: Vec<u8>,
    /// Whether white space would end it. After a comment it would not, and the next word goes on from these bytes.
    is_open: bool,
    /// How many of the bytes a comment leaves: those up to the latest quote.
    kept: usize,
    has_backslash: bool,
}

/// Splits by the rules of `java`'s manual page, and where that is silent, as `java` does.
pub fn split_file(file: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word = Word::default();
    let mut quote = None;
    let mut rest = file;
    let skip = |rest: &mut &[u8], is_skipped: fn(&u8) -> bool| {
        *rest = &rest[rest.iter().take_while(|byte| is_skipped(byte)).count()..];
    };
    while let Some(&byte) = rest.split_off_first() {
        match (quote, byte) {
            (None, b'#') => {
                word.bytes.truncate(word.kept);
                word.is_open = false;
                skip(&mut rest, |byte| !matches!(byte, b'\n' | b'\r'));
            }
            (None, b' ' | b'\t' | b'\x0c') | (_, b'\n' | b'\r') => {
                quote = None;
                if word.is_open {
                    words.push(mem::take(&mut word).bytes);
                }
            }
            (Some(_), b'\\') => {
                let escaped = rest.split_off_first();
                match escaped {
                    Some(b'\n' | b'\r') | None => skip(&mut rest, u8::is_ascii_whitespace),
                    Some(b'n') => word.bytes.push(b'\n'),
                    Some(b'r') => word.bytes.push(b'\r'),
                    Some(b't') => word.bytes.push(b'\t'),
                    Some(b'f') => word.bytes.push(b'\x0c'),
                    Some(&other) => word.bytes.push(other),
                }
                word.has_backslash = true;
                // A file that ends where the word was to go on loses the word.
                word.is_open = !(rest.is_empty() && matches!(escaped, Some(b'\n' | b'\r') | None));
            }
            (None, b'"' | b'\'') => (quote, word.is_open) = (Some(byte), true),
            _ if quote == Some(byte) => (quote, word.kept) = (None, word.bytes.len()),
            _ => {
                word.bytes.push(byte);
                word.is_open = true;
            }
        }
        if (file.len() - rest.len()).is_multiple_of(BLOCK_BYTES) {
            word.kept = word.bytes.len();
        }
    }
    if word.is_open && (word.has_backslash || !word.bytes.is_empty()) {
        words.push(word.bytes);
    }
    words.into_iter().map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(cases: &[(&str, &[&str])]) {
        for &(file, words) in cases {
            assert_eq!(split_file(file.as_bytes()), words, "{file:?}");
        }
    }

    #[test]
    fn files_follow_the_quoting_rules() {
        check(&[
            ("a  b\r\n\tc\r\n", &["a", "b", "c"]),
            ("a # 'comment\r\nb '#c'", &["a", "b", "#c"]),
            (r#"x" "y "" 'say "é"'"#, &["x y", "", "say \"é\""]),
            (r#""a\tb\\c\"" d\e"#, &["a\tb\\c\"", "d\\e"]),
            ("\"one:\\\r\n    two\" three", &["one:two", "three"]),
            ("\"open ended\nnext", &["open ended", "next"]),
            ("", &[]),
        ]);
    }

    #[test]
    fn a_comment_takes_the_end_of_a_word_and_joins_what_was_quoted_to_the_next() {
        check(&[
            ("-Dcolour=#fff\nb", &["b"]),
            ("'a'# comment\n\n  b c", &["ab", "c"]),
            ("x'a'y#\nb", &["xab"]),
            ("a 'b'#\n", &["a"]),
            (&format!("{}abc#\nd", " ".repeat(BLOCK_BYTES - 2)), &["abd"]),
        ]);
    }

    #[test]
    fn the_end_of_a_file_drops_an_empty_or_unfinished_word() {
        check(&[
            ("a ''", &["a"]),
            ("a ''\n", &["a", ""]),
            ("a 'b\\", &["a"]),
            ("a 'b\\\n ", &["a"]),
            ("'\\\n'", &[""]),
        ]);
    }

    #[test]
    fn variables_group_by_quotes() {
        assert_eq!(split_variable(b" -Da=\"b c\"\x0b'-Dd=\"\\' ''").unwrap(), ["-Da=b c", "-Dd=\"\\", ""]);
        assert_eq!(split_variable(b"-Da='b"), None);
    }
}
