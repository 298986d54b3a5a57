//! A fuzzer of the parser, the verifier and the analyses. A damaged class gets an error: never a panic, a hang or
//! runaway memory. `WEFT_FUZZ_SECONDS` makes the run longer, and `WEFT_FUZZ_SEED` makes it another.
//!
//! It damages the JDK's classes and some that are made here. A class that meets a new fate joins them, so that damage
//! builds on damage that got far.

use std::collections::HashSet;
use std::ops::Range;
use std::panic;
use std::time::{Duration, Instant};

use fastrand::Rng;
use weft_classfile::{ParseOptions, ReferenceMaps, RomClass, describe_null_pointer};

use crate::assembler::{OLD, try_finally};
use crate::cost::Cost;
use crate::jdk::{IMAGE, verify_on_jdk};

const LEAST_ROUNDS: usize = 10_000;
const LARGEST_ORIGINAL_BYTES: usize = 6_000;
/// What the verifier's own limits allow one method, with room to spare.
const MOST_MEMORY_BYTES: usize = 1 << 30;
const MAJOR_VERSION: usize = 7;

/// Where a class file has its methods' limits, instructions and exception tables, and their stack maps.
fn code_regions(bytes: &[u8]) -> Vec<Range<usize>> {
    let Ok(class) = RomClass::parse(bytes.to_vec(), ParseOptions::default()) else { return Vec::new() };
    let place = |part: &[u8]| {
        let start = part.as_ptr().addr() - class.bytes().as_ptr().addr();
        start..start + part.len()
    };
    let mut regions = Vec::new();
    for code in class.methods().iter().filter_map(|method| method.code()) {
        let Range { start, end } = place(code.bytecode());
        regions.extend([start..end, start - 8..start - 4, end..end + 2 + 8 * code.exception_table().count()]);
        regions.extend(code.stack_map_table().map(place).filter(|table| !table.is_empty()));
    }
    regions
}

fn damage(original: &[u8], random: &mut Rng) -> Vec<u8> {
    const EDGES: [u16; 8] = [0, 1, 0x7f, 0xff, 0x100, 0x7fff, 0x8000, 0xffff];
    let (mut bytes, regions) = (original.to_vec(), code_regions(original));
    if random.u8(..4) == 0 {
        bytes[MAJOR_VERSION] = *random.choice(&[45, OLD as u8, 50, 51]).unwrap();
    }
    for _ in 0..random.u8(1..4) {
        let region = random.choice(&regions).filter(|_| random.u8(..3) > 0).cloned().unwrap_or(0..bytes.len());
        let (at, other) = (random.usize(region.clone()), random.usize(region.clone()));
        let length = random.usize(1..9).min(region.end - at.max(other));
        match random.u8(..6) {
            0 => bytes[at] = random.u8(..),
            1 => bytes[at] = bytes[at].wrapping_add_signed(random.i8(-3..4)),
            2 => bytes[at] ^= 1 << random.u8(..8),
            3 => {
                bytes.iter_mut().skip(at).zip(random.choice(EDGES).unwrap().to_be_bytes()).for_each(|(to, it)| *to = it)
            }
            4 => bytes.copy_within(other..other + length, at),
            _ => bytes[at..at + length].rotate_left(1),
        }
    }
    match random.u8(..50) {
        0 => bytes.truncate(random.usize(..bytes.len())),
        1 => bytes.insert(random.usize(..bytes.len()), random.u8(..)),
        _ => {}
    }
    bytes
}

#[derive(PartialEq, Eq, Hash)]
enum Fate {
    Malformed,
    /// With the start of the reason.
    Rejected(String),
    Accepted,
}

fn examine(bytes: &[u8], trusted: bool) -> Fate {
    let Ok(class) = RomClass::parse(bytes.to_vec(), ParseOptions { trusted, ..ParseOptions::default() }) else {
        return Fate::Malformed;
    };
    let verdict = verify_on_jdk(&class);
    for (method, code) in class.methods().iter().filter_map(|method| Some((method, method.code()?))) {
        let maps = ReferenceMaps::compute(&class, method);
        assert!(verdict.is_err() || trusted || maps.is_ok(), "verified code has no maps: {:?}", maps.err());
        describe_null_pointer(&class, method, code.bytecode().len() as u32 / 2);
    }
    let gist = |reason: String| reason.chars().take_while(|it| it.is_alphabetic() || *it == ' ').collect();
    verdict.map_or_else(|error| Fate::Rejected(gist(error.to_string())), |()| Fate::Accepted)
}

#[test]
fn damage_is_refused_or_harmless() {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let deadline = Instant::now() + Duration::from_secs(setting("WEFT_FUZZ_SECONDS").unwrap_or(0));
    let mut random = Rng::with_seed(setting("WEFT_FUZZ_SEED").unwrap_or(1));
    let jdk: Vec<_> =
        IMAGE.classes().map(|file| file.bytes).filter(|bytes| bytes.len() <= LARGEST_ORIGINAL_BYTES).collect();
    let mut kept = vec![try_finally().bytes()];
    let (mut fates, mut counts, mut worst) = (HashSet::new(), [0; 3], Cost::default());

    for round in (0..).take_while(|&round| round < LEAST_ROUNDS || Instant::now() < deadline) {
        let original = if random.bool() { jdk[random.usize(..jdk.len())] } else { &kept[random.usize(..kept.len())] };
        let (bytes, trusted) = (damage(original, &mut random), random.u8(..4) == 0);
        let (fate, cost) = Cost::of(|| panic::catch_unwind(|| examine(&bytes, trusted)));
        let Some(fate) = fate.ok().filter(|_| cost.peak_bytes < MOST_MEMORY_BYTES) else {
            let file = format!("{}/damaged.class", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&file, bytes).unwrap();
            panic!("round {round} failed on {file}, at {cost:?}");
        };
        let is_costliest = cost.peak_bytes > worst.peak_bytes;
        worst = worst.max_of_each(cost);
        let sort = match fate {
            Fate::Malformed => 0,
            Fate::Rejected(_) => 1,
            Fate::Accepted => 2,
        };
        counts[sort] += 1;
        if fate != Fate::Malformed && (fates.insert((fate, bytes[MAJOR_VERSION] > OLD as u8)) || is_costliest) {
            kept.push(bytes);
        }
    }
    println!("malformed, rejected, accepted: {counts:?}; {} fates; at worst {worst:?}", fates.len());
    assert!(counts.iter().all(|&count| count > LEAST_ROUNDS / 20), "{counts:?}");
}
