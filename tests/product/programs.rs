//! Each program in `tests/programs` gives the stdout and exit status that it gives on HotSpot, in each mode.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;

use crate::support::{Outcome, Program, in_project, jdk_tool, needing, run, trial, weft};

/// A name, and the options that select it.
type Mode = (&'static str, &'static [&'static str]);

const DEFAULT: Mode = ("default", &[]);
const INTERPRETED: Mode = ("interpreted", &["-Xint"]);
const COMPILED: Mode = ("compiled", &["-Xcomp"]);
const STRESSED: Mode = ("stressed", &["--stress=gc,stacks"]);
const PREEMPTED: Mode = ("preempted", &["--stress=gc,stacks,preempt", "--carriers=32"]);
const ONE_CARRIER: Mode = ("one_carrier", &["--carriers=1"]);
const FAILING_GUARDS: Mode = ("failing_guards", &["--stress=gc,stacks,guards"]);

const FOLDERS: &[(&str, &[Mode])] = &[
    ("compiler", &[DEFAULT, INTERPRETED, COMPILED, FAILING_GUARDS]),
    ("language", &[DEFAULT, INTERPRETED, COMPILED]),
    ("reflection", &[DEFAULT, STRESSED]),
    ("threads", &[DEFAULT, INTERPRETED, COMPILED, STRESSED, PREEMPTED, ONE_CARRIER]),
    ("servers", &[DEFAULT]),
];

const ENDED_BY_SIGTERM: i32 = 143;

const STALLS: [&str; 7] = ["compute", "yield", "rally", "monitor", "initializer", "loader", "file"];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for &(folder, modes) in FOLDERS {
        for program in programs_in(folder) {
            let installed = program.header("jars").iter().all(|jar| Path::new(jar).exists());
            let packages = program.header("apt").join(" ");
            for &(mode, options) in modes {
                let (name, program) = (format!("{folder}::{}::{mode}", program.name()), program.clone());
                trials.push(needing(trial(name, move || matches_hotspot(&program, options)), &packages, installed));
            }
        }
    }
    for monitors in ["unmount", "pin"] {
        let stall = |case| trial(format!("stalls::{case}::{monitors}"), move || a_late_thread_runs(case, monitors));
        trials.extend(STALLS.map(stall));
    }
    let fuzzer = Program::read(in_project("tests/programs/threads/TraceFuzzer.java"));
    let (mode, options) = FAILING_GUARDS;
    trials.push(trial(format!("threads::TraceFuzzer::{mode}"), move || matches_hotspot(&fuzzer, options)));
    trials.push(trial("white_box::directs_the_compiler".into(), white_box_directs_the_compiler));
    trials
}

fn programs_in(folder: &str) -> Vec<Program> {
    let files = fs::read_dir(in_project("tests/programs").join(folder)).unwrap().map(|file| file.unwrap().path());
    let mut sources: Vec<_> = files.filter(|file| file.extension().is_some_and(|kind| kind == "java")).collect();
    sources.sort();
    sources.into_iter().map(Program::read).collect()
}

fn transcript(outcome: &Outcome) -> String {
    format!("{}exit status {:?}\n", outcome.stdout, outcome.status)
}

fn matches_hotspot(program: &Program, options: &[&str]) {
    let reference = program.cached("hotspot.txt", |file| {
        let outcome = run(program.launch(&mut jdk_tool("java")));
        // The deadline's status, and a crash's, are from 124 up.
        let is_own = |status| status < 124 || status == ENDED_BY_SIGTERM;
        let is_sound = outcome.status.is_some_and(is_own) && !outcome.stdout.is_empty();
        assert!(is_sound, "the program fails on HotSpot:\n{}{}", transcript(&outcome), outcome.stderr);
        fs::write(file, transcript(&outcome)).unwrap();
    });
    let expected = fs::read_to_string(reference).unwrap();

    let mut command = weft();
    let outcome = run(program.launch(command.args(options)));
    let actual = transcript(&outcome);
    let same = expected.lines().zip(actual.lines()).take_while(|(expected, actual)| expected == actual).count();
    assert!(
        actual == expected,
        "line {} differs\nHotSpot: {}\n   weft: {}\ncommand: {command:?}\n{}",
        same + 1,
        expected.lines().nth(same).unwrap_or_default(),
        actual.lines().nth(same).unwrap_or_default(),
        outcome.stderr,
    );
}

/// HotSpot stalls on most of these cases, so it is no reference.
fn a_late_thread_runs(case: &str, monitors: &str) {
    let program = Program::read(in_project("tests/programs/stalls/Stalls.java"));
    let report = run(program.launch(weft().arg(format!("--monitors={monitors}"))).arg(case)).success();
    assert!(report.starts_with(&format!("{case} ran after")), "{report}");
}

fn white_box_directs_the_compiler() {
    let classes = Program::read(in_project("tests/programs/white_box/WhiteBox.java")).classes();
    let arguments = [format!("-Xbootclasspath/a:{}", classes.display()), "jdk.test.whitebox.WhiteBox".into()];
    assert_eq!(
        run(weft().arg("-XX:+WhiteBoxAPI").args(&arguments)).success(),
        "at first: false true 42\ncompiled: true true 42\ndiscarded: false true 42\nrefused: false false 42\n\
         cleared: true true 42\n"
    );
    run(weft().args(&arguments)).assert_fails_with("WhiteBox needs -XX:+WhiteBoxAPI");
}
