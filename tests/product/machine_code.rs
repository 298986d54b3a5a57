//! What compiled code is made of. A missing barrier seldom shows in a run, and never under qemu on x86-64.

use std::fs;

use libtest_mimic::Trial;

use crate::support::{Program, command, in_project, is_on_path, needing, run, trial, weft};

/// A method of `Ordered.java`, and its [`landmarks`] on AArch64 and on x86-64.
const EXPECTED: &[(&str, &str, &str)] = &[
    ("Ordered.readVolatile", "ldarh", ""),
    ("Ordered.writeVolatile", "stlrh", "xchg"),
    ("Ordered.writeThenRead", "strh, dmb ish", "mfence"),
    ("Ordered.writeThenRelease", "strh, dmb ish", ""),
    ("Ordered.writeLocked", "casal, strh, casal", "lock, lock"),
    ("Ordered.writePlain", "strh", ""),
    ("Ordered.shareNew", "strh, dmb ishst, str", ""),
    ("Ordered.shareChain", "strh, str, dmb ishst, str", ""),
    ("Ordered$Frozen.<init>", "strh, dmb ishst", ""),
];

pub fn trials() -> Vec<Trial> {
    let test = trial("machine_code::orders_memory".into(), orders_memory);
    vec![needing(test, "binutils", is_on_path("objdump"))]
}

fn orders_memory() {
    let classes = |name| Program::read(in_project("tests/programs/white_box").join(name)).classes();
    let mut weft = weft();
    weft.env("WEFT_JIT_PRINT", "Ordered").arg("-XX:+WhiteBoxAPI").arg("-cp").arg(classes("Ordered.java"));
    weft.arg(format!("-Xbootclasspath/a:{}", classes("WhiteBox.java").display()));
    let outcome = run(weft.args(["jdk.test.whitebox.WhiteBox", "Ordered"]));
    let log = outcome.stderr.clone();
    let is_arm = outcome.success() == "aarch64\n";

    for &(method, on_arm, on_x86) in EXPECTED {
        let line = log.lines().find(|line| line.starts_with(&format!("bytes of {method}: ")));
        let (_, hex) = line.and_then(|line| line.rsplit_once(' ')).unwrap_or_else(|| panic!("no {method} in:\n{log}"));
        let listing = disassemble(hex, is_arm);
        assert_eq!(landmarks(&listing).join(", "), if is_arm { on_arm } else { on_x86 }, "{method}:\n{listing}");
    }
}

fn disassemble(hex: &str, is_arm: bool) -> String {
    let byte = |at: usize| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, (0..hex.len()).step_by(2).map(byte).collect::<Vec<_>>()).unwrap();
    let is_foreign = is_arm != cfg!(target_arch = "aarch64");
    let mut objdump = command(if is_foreign { "aarch64-linux-gnu-objdump" } else { "objdump" });
    objdump.args(["-D", "-b", "binary", "-m", if is_arm { "aarch64" } else { "i386:x86-64" }]);
    run(objdump.args(["--no-addresses", "--no-show-raw-insn"]).arg(file.path())).success()
}

/// Up to the first return: the instructions that order memory, that sign a return address or that call by a distance,
/// the stores of a `char`, and after one of those each run of stores of references.
fn landmarks(listing: &str) -> Vec<String> {
    const NOTABLE: [&str; 11] = ["lda", "stl", "cas", "swp", "pac", "aut", "strh", "xchg", "lock", "mfence", "sfence"];
    let instructions = listing.lines().filter(|line| line.starts_with('\t'));
    let mut found: Vec<String> = Vec::new();
    for instruction in instructions.map(|line| line.split_whitespace().collect::<Vec<_>>()) {
        let is_watching = found.last().is_some_and(|last| last == "strh" || last == "dmb ishst");
        match instruction[..] {
            ["ret", ..] => break,
            ["dmb", kind] => found.push(format!("dmb {kind}")),
            ["sturh", ..] => found.push("strh".into()),
            ["str" | "stur", value, place, ..]
                if is_watching && value.starts_with('x') && !place.starts_with("[sp") =>
            {
                found.push("str".into())
            }
            [name, ..] if name == "bl" || NOTABLE.iter().any(|it| name.starts_with(it)) => found.push(name.into()),
            _ => {}
        }
    }
    found
}
