//! The values of options. A parser that fails says what it expected.

use std::ffi::OsString;
use std::fs;
use std::num::NonZeroUsize;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use weft_vm::{MIN_HEAP_BYTES, Monitors, Stress};

pub type Parsed<T> = Result<T, &'static str>;

fn number_and_unit(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|character: char| character.is_ascii_alphabetic() || character == 'µ').unwrap_or(text.len()),
    )
}

/// The user's cache folder. Under `sudo` the variables may name another user's, which must not get files of root's.
pub fn cache_folder(cache: Option<OsString>, home: Option<OsString>) -> Option<PathBuf> {
    let absolute = |path: Option<OsString>| path.map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = absolute(cache).or_else(|| Some(absolute(home).filter(|home| home.is_dir())?.join(".cache")))?;
    let owner = folder.ancestors().find_map(|folder| folder.metadata().ok())?.uid();
    let user = fs::metadata("/proc/self").ok()?.uid();
    (owner == user || user != 0).then_some(folder)
}

pub fn bytes(text: &str) -> Parsed<usize> {
    const EXPECTED: &str = "a size, such as 512m or 2g";
    let (radix, text) = text.strip_prefix("0x").or(text.strip_prefix("0X")).map_or((10, text), |digits| (16, digits));
    let (number, unit) = text.split_at(text.find(|digit: char| !digit.is_digit(radix)).unwrap_or(text.len()));
    let shift = match unit {
        "" => 0,
        "k" | "K" => 10,
        "m" | "M" => 20,
        "g" | "G" => 30,
        "t" | "T" => 40,
        _ => return Err(EXPECTED),
    };
    usize::from_str_radix(number, radix).ok().and_then(|number| number.checked_mul(1 << shift)).ok_or(EXPECTED)
}

pub fn max_heap_bytes(text: &str) -> Parsed<usize> {
    Some(bytes(text)?).filter(|&bytes| bytes >= MIN_HEAP_BYTES).ok_or("a heap of at least 2m")
}

/// Zero asks for the default, as on HotSpot.
pub fn stack_bytes(bytes: usize) -> Parsed<Option<usize>> {
    match bytes {
        0 => Ok(None),
        _ if (64 << 10..=1 << 30).contains(&bytes) => Ok(Some(bytes)),
        _ => Err("a stack size from 64k to 1g"),
    }
}

pub fn percentage(text: &str) -> Parsed<f64> {
    text.parse().ok().filter(|share| (0.0..=100.0).contains(share)).ok_or("a percentage from 0 to 100")
}

/// The JDK's scheduler has the same upper limit.
pub fn carriers(text: &str) -> Parsed<NonZeroUsize> {
    text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= 32767).ok_or("a number from 1 to 32767")
}

/// As on HotSpot, a count below one asks for the default.
pub fn processors(text: &str) -> Parsed<Option<NonZeroUsize>> {
    if text.parse::<i32>().is_ok_and(|count| count < 1) { Ok(None) } else { carriers(text).map(Some) }
}

pub fn time_slice(text: &str) -> Parsed<Option<Duration>> {
    const EXPECTED: &str = "a duration, such as 500us, 1ms or 2s, or off";
    let (number, units_per_second) = match number_and_unit(text) {
        ("", "off") => return Ok(None),
        (number, "us" | "µs") => (number, 1e6),
        (number, "ms") => (number, 1e3),
        (number, "s") => (number, 1.0),
        _ => return Err(EXPECTED),
    };
    let seconds = number.parse::<f64>().map_err(|_| EXPECTED)? / units_per_second;
    match Duration::try_from_secs_f64(seconds) {
        Ok(slice) if (Duration::from_micros(1)..=Duration::from_secs(3600)).contains(&slice) => Ok(Some(slice)),
        _ => Err("a duration from 1us to 3600s, or off"),
    }
}

pub fn monitors(text: &str) -> Parsed<Monitors> {
    match text {
        "unmount" => Ok(Monitors::Unmount),
        "pin" => Ok(Monitors::Pin),
        _ => Err("unmount or pin"),
    }
}

pub fn stress(text: &str) -> Parsed<Stress> {
    let mut stress = Stress::default();
    for kind in text.split(',') {
        match kind {
            "gc" => stress.gc = true,
            "stacks" => stress.stacks = true,
            "preempt" => stress.preempt = true,
            "guards" => stress.guards = true,
            _ => return Err("a list of gc, stacks, preempt and guards"),
        }
    }
    Ok(stress)
}

pub fn paths(text: &str) -> impl Iterator<Item = PathBuf> {
    text.split(':').filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Replaces each `folder/*` by the jars in that folder. They keep the folder's own order, as with `java`, so that the
/// same one wins where two have a class.
pub fn expand_wildcards(class_path: &str) -> String {
    let entries = class_path.split(':').map(|entry| match entry.strip_suffix('*') {
        Some(folder) if (folder.is_empty() || folder.ends_with('/')) && !Path::new(entry).exists() => {
            let jars = jars_in(folder);
            if jars.is_empty() { entry.to_owned() } else { jars.join(":") }
        }
        _ => entry.to_owned(),
    });
    entries.collect::<Vec<_>>().join(":")
}

fn jars_in(folder: &str) -> Vec<String> {
    fs::read_dir(Path::new(".").join(folder))
        .into_iter()
        .flatten()
        .filter_map(|file| file.ok()?.file_name().into_string().ok())
        .filter(|name| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':'))
        .map(|name| format!("{folder}{name}"))
        .collect()
}
