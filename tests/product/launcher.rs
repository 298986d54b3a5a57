//! Ways to start a program, and bad input. Every file lives in a folder whose name has a space and accents.

use std::ffi::OsString;
use std::fs;
use std::net::TcpListener;
use std::process::Command;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::support::{Program, in_project, jdk_tool, run, trials, weft};

pub fn trials() -> Vec<Trial> {
    trials![
        runs_a_class_from_the_current_folder,
        runs_a_jar,
        runs_a_class_from_a_wildcard,
        runs_a_module,
        runs_a_source_file,
        reads_an_argument_file_with_crlf,
        splits_random_argument_files_as_java_does,
        reads_a_manifest_as_java_does,
        runs_a_script_with_options_in_its_first_line,
        reads_options_from_the_environment,
        runs_despite_tuning_options,
        prints_its_version_and_help,
        reports_on_modules_as_java_does,
        shows_its_settings,
        a_dry_run_loads_and_does_not_run,
        reports_a_missing_module,
        reports_a_missing_class,
        reports_a_missing_or_damaged_jar,
        reports_a_damaged_class,
        reports_an_uncaught_exception,
        refuses_an_unknown_option,
        refuses_an_agent,
        refuses_a_wrong_jdk,
        refuses_a_bad_or_used_metrics_address,
    ]
}

const ECHO: &str = "tests/programs/launcher/Echo.java";

/// A folder that holds `Echo.class`.
fn folder() -> TempDir {
    let folder = tempfile::Builder::new().prefix("déjà vu ").tempdir().unwrap();
    let classes = Program::read(in_project(ECHO)).classes();
    fs::copy(classes.join("Echo.class"), folder.path().join("Echo.class")).unwrap();
    folder
}

fn folder_with_jar() -> TempDir {
    let folder = folder();
    run(jdk_tool("jar").current_dir(&folder).args(["cfe", "echo.jar", "Echo", "Echo.class"])).success();
    folder
}

fn weft_in(folder: &TempDir) -> Command {
    let mut command = weft();
    command.current_dir(folder);
    command
}

fn runs_a_class_from_the_current_folder() {
    let output = run(weft_in(&folder()).args(["-Dword=naïve 語", "-ea", "Echo", "a b", "", "😀", "-Xint"])).success();
    assert_eq!(output, "naïve 語|on|a b||😀|-Xint\n");
}

fn runs_a_jar() {
    let folder = folder_with_jar();
    assert_eq!(run(weft().arg("-jar").arg(folder.path().join("echo.jar")).arg("x")).success(), "none|off|x\n");
}

fn runs_a_class_from_a_wildcard() {
    let folder = folder_with_jar();
    assert_eq!(run(weft().env("CLASSPATH", folder.path().join("*")).args(["Echo", "x"])).success(), "none|off|x\n");
}

fn runs_a_module() {
    let folder = folder();
    let main = "package app; class Main { void main() { IO.println(getClass().getModule()); } }";
    fs::write(folder.path().join("Main.java"), main).unwrap();
    fs::write(folder.path().join("module-info.java"), "module app {}").unwrap();
    run(jdk_tool("javac").current_dir(&folder).args(["-d", "mods/app", "module-info.java", "Main.java"])).success();
    assert_eq!(run(weft_in(&folder).args(["-p", "mods", "-m", "app/app.Main"])).success(), "module app\n");
}

fn runs_a_source_file() {
    assert_eq!(run(weft().arg(in_project(ECHO)).arg("x")).success(), "none|off|x\n");
}

fn reads_an_argument_file_with_crlf() {
    let folder = folder();
    let file = folder.path().join("options");
    fs::write(&file, format!("# é\r\n-cp \"{}\"\r\n-Dword=é\r\nEcho one\r\n", folder.path().display())).unwrap();
    let mut argument = OsString::from("@");
    argument.push(file);
    assert_eq!(run(weft().arg(argument).arg("@two")).success(), "é|off|one|@two\n");
}

/// A long file holds thousands of cases, which become the program's arguments.
fn splits_random_argument_files_as_java_does() {
    const PIECES: [&str; 16] =
        ["a", "n", "t", "é", "@", " ", "\t", "\x0c", "\x0b", "\n", "\r\n", "\"", "'", "\\", "#", "''"];
    let folder = folder();
    for seed in 0..2 {
        let mut random = fastrand::Rng::with_seed(seed);
        let cases: String = (0..40_000).filter_map(|_| random.choice(PIECES)).collect();
        fs::write(folder.path().join("options"), format!("Echo {cases}")).unwrap();
        let [ours, theirs] =
            [weft(), jdk_tool("java")].map(|mut jvm| run(jvm.current_dir(&folder).arg("@options")).success());
        let difference = ours.split('|').zip(theirs.split('|')).find(|(ours, theirs)| ours != theirs);
        assert!(ours == theirs, "seed {seed}: {difference:?}");
    }
}

fn reads_a_manifest_as_java_does() {
    let folder = folder_with_jar();
    fs::rename(folder.path().join("echo.jar"), folder.path().join("écho 2.jar")).unwrap();
    fs::create_dir(folder.path().join("META-INF")).unwrap();
    let manifest = "Manifest-Version: 1.0\r\nClass-Path: absent.jar écho%20\r\n 2.jar\r\nmain-class: Echo \r\n\r\n\r\n";
    fs::write(folder.path().join("META-INF/MANIFEST.MF"), manifest).unwrap();
    run(jdk_tool("jar").current_dir(&folder).args(["cfM", "app.jar", "META-INF"])).success();
    assert_eq!(run(weft_in(&folder).args(["-jar", "app.jar", "x"])).success(), "none|off|x\n");
}

/// The kernel makes one word of them.
fn runs_a_script_with_options_in_its_first_line() {
    let folder = folder();
    let source = fs::read_to_string(in_project(ECHO)).unwrap();
    fs::write(folder.path().join("echo"), format!("#!/usr/bin/java --source 25 -Dword=w\n{source}")).unwrap();
    assert_eq!(run(weft_in(&folder).args(["--source 25 -Dword=w", "echo", "x"])).success(), "w|off|x\n");
}

fn reads_options_from_the_environment() {
    let variables = [("JAVA_TOOL_OPTIONS", "-Dword='a b'"), ("JDK_JAVA_OPTIONS", "-ea:Echo")];
    let outcome = run(weft_in(&folder()).envs(variables).arg("Echo"));
    assert!(outcome.stderr.contains("Picked up JAVA_TOOL_OPTIONS: -Dword='a b'"), "{}", outcome.stderr);
    assert_eq!(outcome.success(), "a b|on|\n");
}

fn runs_despite_tuning_options() {
    let outcome = run(weft_in(&folder()).args(["-XX:+UseG1GC", "-Xshare:auto", "Echo"]));
    assert_eq!(outcome.stderr, "weft: ignored HotSpot options: -XX:+UseG1GC -Xshare:auto\n");
    assert_eq!(outcome.success(), "none|off|\n");
}

/// Start scripts read the Java version from the first line.
fn prints_its_version_and_help() {
    assert!(run(weft().arg("--version")).success().starts_with("openjdk 25"));
    assert!(run(weft().arg("-version")).stderr.starts_with("openjdk version \"25"));
    assert!(run(weft().arg("-fullversion")).stderr.starts_with("openjdk full version \"25"));
    assert!(run(weft().arg("--help")).success().starts_with("Usage: "));
}

fn reports_on_modules_as_java_does() {
    // The JDK lists a module's requirements in the order of a `Set.of`, which changes from run to run.
    let sorted_lines = |command: &mut Command| {
        let mut lines: Vec<_> = run(command).success().lines().map(String::from).collect();
        lines.sort();
        lines
    };
    for options in [&["--list-modules"][..], &["-d", "java.sql"], &["--validate-modules"]] {
        assert_eq!(sorted_lines(weft().args(options)), sorted_lines(jdk_tool("java").args(options)));
    }
}

fn shows_its_settings() {
    let outcome = run(weft().args(["-XshowSettings:properties", "-Dword=x", "-version"]));
    for line in ["word = x", "java.specification.version = 25", "openjdk version"] {
        assert!(outcome.stderr.contains(line), "no {line} in:\n{}", outcome.stderr);
    }
    assert_eq!(outcome.success(), "");
}

fn a_dry_run_loads_and_does_not_run() {
    assert_eq!(run(weft_in(&folder()).args(["--dry-run", "Echo"])).success(), "");
    run(weft().args(["--dry-run", "Absent"])).assert_fails_with("Could not find or load main class Absent");
}

fn reports_a_missing_module() {
    run(weft_in(&folder()).args(["--add-modules=absent", "Echo"])).assert_fails_with("Module absent not found");
}

fn reports_a_missing_class() {
    run(weft_in(&folder()).arg("Absent")).assert_fails_with("Could not find or load main class Absent");
}

fn reports_a_missing_or_damaged_jar() {
    let folder = folder();
    run(weft_in(&folder).args(["-jar", "absent.jar"])).assert_fails_with("absent.jar");
    fs::write(folder.path().join("damaged.jar"), "PK, and no more").unwrap();
    run(weft_in(&folder).args(["-jar", "damaged.jar"])).assert_fails_with("damaged.jar");
}

fn reports_a_damaged_class() {
    const ICONST_0: u8 = 0x03;
    let folder = folder();
    let file = folder.path().join("Echo.class");
    let class = fs::read(&file).unwrap();
    let with_byte = |offset: usize, byte: u8| [&class[..offset], &[byte], &class[offset + 1..]].concat();
    // aload_0, invokespecial #1, return
    let constructor = class.windows(5).position(|code| code == [0x2a, 0xb7, 0, 1, 0xb1]).unwrap();
    for (damaged, error) in [
        (Vec::new(), "ClassFormatError"),
        (class[..class.len() / 2].to_vec(), "ClassFormatError"),
        (with_byte(0, 0), "ClassFormatError"),
        (with_byte(7, 99), "UnsupportedClassVersionError"),
        (with_byte(constructor, ICONST_0), "VerifyError"),
    ] {
        fs::write(&file, damaged).unwrap();
        run(weft_in(&folder).arg("Echo")).assert_fails_with(error);
    }
}

fn reports_an_uncaught_exception() {
    let program = Program::read(in_project("tests/programs/launcher/Fail.java"));
    let trace =
        "Exception in thread \"main\" java.lang.IllegalStateException: on purpose\n\tat Fail.main(Fail.java:4)\n";
    run(program.launch(&mut weft())).assert_fails_with(trace);
}

fn refuses_an_unknown_option() {
    run(weft().args(["--frobnicate", "Echo"])).assert_fails_with("option: --frobnicate");
}

fn refuses_an_agent() {
    run(weft().args(["-javaagent:agent.jar", "Echo"])).assert_fails_with("-javaagent:agent.jar is not supported");
}

fn refuses_a_wrong_jdk() {
    let folder = folder();
    let jdk = format!("--jdk={}", folder.path().display());
    run(weft().args([&jdk, "Echo"])).assert_fails_with("is not a JDK");
    fs::write(folder.path().join("release"), "JAVA_VERSION=\"21.0.2\"\n").unwrap();
    run(weft().args([&jdk, "Echo"])).assert_fails_with("holds Java 21.0.2, and weft needs a JDK 25");
}

fn refuses_a_bad_or_used_metrics_address() {
    run(weft().args(["--metrics=127.0.0.1:99999", "Echo"])).assert_fails_with("127.0.0.1:99999");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let used = format!("--metrics={}", listener.local_addr().unwrap());
    run(weft().args([&used, "Echo"])).assert_fails_with("in use");
}
