//! weft as a process: signals, child processes, standard streams, and running out of things.

use libtest_mimic::Trial;

use crate::support::{Outcome, Program, command, in_project, run, trials, weft_path};

pub fn trials() -> Vec<Trial> {
    trials![
        a_signal_runs_the_shutdown_hooks,
        a_virtual_thread_can_end_the_process,
        a_child_starts_with_default_signals,
        reads_standard_input_and_outlives_its_reader,
        goes_on_after_running_out_of_descriptors,
        goes_on_after_running_out_of_heap,
        goes_on_after_running_out_of_os_threads,
        exits_on_a_full_heap_if_asked_to,
        runs_commands_on_a_full_heap_once,
        aborts_on_a_full_heap_if_asked_to,
        generated_classes_leave_nothing_behind,
        a_larger_stack_holds_more_frames,
        explains_a_limit_on_address_space,
        no_mapping_is_writable_and_executable,
        maps_memory_in_large_pages,
        a_native_crash_prints_the_java_stack,
    ]
}

/// Runs a case of `Lifetime.java` from a shell script, in which `"$@"` is weft's command.
fn run_in_shell(script: &str, options: &[&str], case: &[&str]) -> Outcome {
    let program = Program::read(in_project("tests/programs/launcher/Lifetime.java"));
    run(program.launch(command("sh").args(["-c", script, "sh"]).arg(weft_path()).args(options)).args(case))
}

fn run_case(options: &[&str], case: &[&str]) -> Outcome {
    run_in_shell(r#"exec "$@""#, options, case)
}

fn a_signal_runs_the_shutdown_hooks() {
    let outcome = run_case(&[], &["signal", "TERM"]);
    assert_eq!((outcome.status, &*outcome.stdout), (Some(128 + 15), "hook ran\n"), "{}", outcome.stderr);
}

fn a_virtual_thread_can_end_the_process() {
    let outcome = run_case(&[], &["exit"]);
    assert_eq!((outcome.status, &*outcome.stdout), (Some(7), "hook ran\n"), "{}", outcome.stderr);
}

/// A child that inherited an ignored `SIGPIPE` would survive it.
fn a_child_starts_with_default_signals() {
    assert_eq!(run_case(&[], &["child"]).success(), "echoed é\nstatus 141\n");
}

fn reads_standard_input_and_outlives_its_reader() {
    let outcome = run_in_shell(r#"echo hello | "$@" | head -n 1"#, &[], &["streams"]);
    assert_eq!(outcome.stderr, "stdout is closed\n");
    assert_eq!(outcome.success(), "hello\n");
}

fn goes_on_after_running_out_of_descriptors() {
    let outcome = run_in_shell(r#"ulimit -n 100 && exec "$@""#, &["--carriers=2"], &["descriptors"]);
    assert_eq!(outcome.success(), "connected\nToo many open files\nconnected\n");
}

fn goes_on_after_running_out_of_heap() {
    assert_eq!(run_case(&["-Xmx32m"], &["heap"]).success(), "Java heap space\n".repeat(3));
}

/// The kernel's limit is on all of a user's threads, and root has none. So a preloaded library stands in for it.
fn goes_on_after_running_out_of_os_threads() {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (in_project("tests/programs/launcher/few_threads.c"), folder.path().join("few_threads.so"));
    run(command("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source])).success();
    let script = format!(r#"LD_PRELOAD='{}' exec "$@""#, library.display());
    let outcome = run_in_shell(&script, &["--carriers=2", "-XX:+ExitOnOutOfMemoryError"], &["threads"]);
    assert_eq!(outcome.success(), "connected\nunable to create native thread\nconnected\nstarted\n");
    let outcome = run_in_shell(&script, &["--carriers=8", "-Xint"], &["carriers"]);
    assert_eq!(outcome.success(), "unable to create native thread\n".repeat(2) + "TERMINATED\nstarted\nshared\n");
}

fn a_native_crash_prints_the_java_stack() {
    for (function, pointer, signal) in [("strlen", "8", "SIGSEGV for address 0x"), ("abort", "0", "SIGABRT at")] {
        let options = ["--enable-native-access=ALL-UNNAMED"];
        let outcome = run_in_shell(r#"ulimit -c 0 && exec "$@""#, &options, &["crash", function, pointer]);
        assert_ne!(outcome.status, Some(0));
        for part in [
            &format!("weft: fatal {signal}"),
            "/libc.so",
            "is a carrier, is in native code or waiting, and holds 1 monitors\nVirtual thread #",
            "\"reckless\"\n\tat Lifetime.crash(Lifetime.java:",
        ] {
            assert!(outcome.stderr.contains(part), "no {part:?} in:\n{}", outcome.stderr);
        }
    }
}

fn exits_on_a_full_heap_if_asked_to() {
    let outcome = run_case(&["-Xmx32m", "-XX:+ExitOnOutOfMemoryError"], &["heap"]);
    let message = "Terminating due to java.lang.OutOfMemoryError: Java heap space\n";
    assert_eq!((outcome.status, &*outcome.stdout), (Some(3), message), "{}", outcome.stderr);
}

fn runs_commands_on_a_full_heap_once() {
    let output =
        run_case(&["-Xmx32m", "-XX:OnOutOfMemoryError=echo 100%%; test %p = $PPID && echo mine"], &["heap"]).success();
    let printed: Vec<_> = output.lines().filter(|line| !line.starts_with('#')).collect();
    assert_eq!(printed, ["100%", "mine", "Java heap space", "Java heap space", "Java heap space"], "{output}");
}

fn aborts_on_a_full_heap_if_asked_to() {
    let outcome = run_in_shell(r#"ulimit -c 0 && exec "$@""#, &["-Xmx32m", "-XX:+CrashOnOutOfMemoryError"], &["heap"]);
    assert_eq!(outcome.stdout, "Aborting due to java.lang.OutOfMemoryError: Java heap space\n");
    assert!(outcome.stderr.contains("weft: fatal SIGABRT"), "{}", outcome.stderr);
}

/// The further 9,000 classes have 180 MB of literals. The heap is too large ever to need a full collection.
fn generated_classes_leave_nothing_behind() {
    let program = Program::read(in_project("tests/programs/launcher/Scripts.java"));
    let peak_kib = |count: &str| -> u64 {
        let outcome = run(program.launch(command(weft_path()).args(["-Xint", "-Xmx4g"])).arg(count));
        outcome.success().parse().expect("it prints a number")
    };
    let (few, many) = (peak_kib("1000"), peak_kib("10000"));
    assert!(many < few + 60_000, "{few} KiB, and then {many} KiB");
}

fn a_larger_stack_holds_more_frames() {
    let depth = |size| run_case(&["-Xint", size], &["stack"]).success().trim().parse::<u32>().unwrap();
    assert!(depth("-Xss16m") > 8 * depth("-Xss1m"));
}

fn explains_a_limit_on_address_space() {
    run_in_shell(r#"ulimit -v 16000000 && exec "$@""#, &[], &["stack"]).assert_fails_with("ulimit -v");
}

fn no_mapping_is_writable_and_executable() {
    let mappings = run_case(&[], &["mappings"]).success();
    let permissions = |line: &&str| line.split(' ').nth(1).unwrap().to_owned();
    let executable: Vec<_> = mappings.lines().filter(|line| permissions(line).contains('x')).collect();
    assert!(executable.iter().any(|line| line.contains("weft-code")), "{mappings}");
    assert_eq!(executable.into_iter().find(|line| permissions(line).contains('w')), None);
}

/// Many AArch64 kernels have such pages, and the collector counts in 4 KiB. What is aligned to 64 KiB is to 16 KiB too.
fn maps_memory_in_large_pages() {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (in_project("tests/subjects/large_pages.c"), folder.path().join("large_pages.so"));
    run(command("cc").args(["-shared", "-fPIC", "-DPAGE=65536", "-o"]).arg(&library).arg(source)).success();
    for case in ["heap", "stack"] {
        let outcome = run_in_shell(&format!(r#"LD_PRELOAD={} exec "$@""#, library.display()), &["-Xmx32m"], &[case]);
        assert_eq!((outcome.status, &*outcome.stderr), (Some(0), ""));
    }
}
