use std::fs;
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use weft_vm::{Execution, LaunchMode, Monitors, Stress};

use super::*;
use crate::host::Limits;

const HOST: Host = Host {
    processors: NonZeroUsize::new(8).unwrap(),
    memory_bytes: 16 << 30,
    limits: Limits { processors: None, memory_bytes: None },
};

fn parse_with(line: &str, variables: &[(&str, &str)]) -> Result<Command, Error> {
    let variable = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into());
    parse(line.split_whitespace().map(OsString::from), variable, HOST)
}

fn options(line: &str) -> Options {
    parse_with(line, &[]).unwrap().options
}

#[test]
fn words_after_the_main_class_belong_to_the_program() {
    let options = options("-cp a:b -Dx=1=2 -Dflag Main -Xint @file --help");
    assert_eq!((options.main.mode, &*options.main.name), (LaunchMode::Class, "Main"));
    assert_eq!(options.arguments, ["-Xint", "@file", "--help"]);
    assert_eq!(options.execution, Execution::Mixed);
    assert_eq!(options.vm_arguments, ["-Dx=1=2", "-Dflag"]);
    assert_eq!(options.properties["java.class.path"], "a:b");
    assert_eq!(options.properties["x"], "1=2");
    assert_eq!(options.properties["flag"], "");
    assert_eq!(options.properties["sun.java.command"], "Main -Xint @file --help");
}

#[test]
fn words_need_not_be_utf8() {
    let [option, latin1] = [&b"-Da=\xe9"[..], b"caf\xe9"].map(|word| OsString::from_vec(word.to_vec()));
    let options = parse([option, "Main".into(), latin1.clone()], |_| None, HOST).unwrap().options;
    assert_eq!((&*options.properties["a"], options.arguments), ("\u{fffd}", vec![latin1]));
}

#[test]
fn the_class_path_of_a_class_is_the_current_folder_by_default() {
    let tool = ("JAVA_TOOL_OPTIONS", "-Djava.class.path=tool");
    for (line, variables, expected) in [
        ("Main", &[][..], Some(".")),
        ("-m app", &[], None),
        ("-Djava.class.path=line Main", &[], Some("line")),
        ("Main", &[tool], Some(".")),
        ("Main", &[tool, ("CLASSPATH", "variable")], Some("variable")),
        ("-jar a.jar", &[("_JAVA_OPTIONS", "-Djava.class.path=last")], Some("last")),
        ("line Main", &[("JDK_JAVA_OPTIONS", "-cp")], Some("line")),
    ] {
        let options = parse_with(line, variables).unwrap().options;
        assert_eq!(options.properties.get("java.class.path").map(String::as_str), expected, "{line} {variables:?}");
        assert!(!options.vm_arguments.iter().any(|option| option.contains("class.path")));
    }
}

/// The sizes are those that HotSpot takes with G1.
#[test]
fn processors_and_heap_follow_the_control_groups() {
    for (quota, mebibytes, line, expected) in [
        (1, 100, "", (1, 50, None)),
        (2, 200, "-XX:MaxRAMPercentage=75", (2, 100, None)),
        (2, 300, "", (2, 126, None)),
        (2, 400, "-XX:MaxRAMPercentage=10", (2, 126, None)),
        (99, 1024, "", (8, 256, None)),
        (2, 1024, "-XX:MaxRAMPercentage=75.0 -XX:InitialRAMPercentage=50", (2, 768, Some(512))),
        (2, 200, "-XX:MinRAMPercentage=20 -XX:ActiveProcessorCount=-1", (2, 40, None)),
        (1, 400, "-XX:InitialRAMPercentage=50 -Xmx100m", (1, 100, Some(100))),
        (1, 400, "-Xms300m", (1, 300, Some(300))),
        (1, 400, "-XX:-UseContainerSupport", (8, 4096, None)),
        (1, 400, "-XX:ActiveProcessorCount=7 -XX:MaxRAM=2g", (7, 512, None)),
    ] {
        let limits = Limits { processors: NonZeroUsize::new(quota), memory_bytes: Some(mebibytes << 20) };
        let words = line.split_whitespace().chain(["Main"]).map(OsString::from);
        let Options { allowance, memory, scheduling, .. } =
            parse(words, |_| None, Host { limits, ..HOST }).unwrap().options;
        let initial = memory.initial_heap_bytes.map(|bytes| bytes >> 20);
        assert_eq!((allowance.processors.get(), allowance.heap_bytes >> 20, initial), expected, "{mebibytes}: {line}");
        assert_eq!(
            (scheduling.carriers, allowance.is_contained),
            (allowance.processors, allowance.heeds_control_groups)
        );
    }
}

#[test]
fn a_file_of_vm_options_stands_for_them() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let option = format!("-XX:VMOptionsFile={}", file.path().display());
    fs::write(&file, "-Da='b c'\r\n-Xmx0x40m\r\n").unwrap();
    let options = options(&format!("{option} -ss1m Main"));
    assert_eq!(options.vm_arguments, ["-Da=b c", "-Xmx0x40m", "-Xss1m"]);
    assert_eq!(options.allowance.heap_bytes, 64 << 20);
    fs::write(&file, &option).unwrap();
    assert!(matches!(parse_with(&option, &[]), Err(Error::Conflict(_))));
}

#[test]
fn a_jar_is_the_whole_class_path() {
    let options = options("-cp other -jar -Xint app.jar one");
    assert_eq!((options.main.mode, &*options.main.name), (LaunchMode::Jar, "app.jar"));
    assert_eq!(options.properties["java.class.path"], "app.jar");
    assert_eq!(options.execution, Execution::Interpreted);
}

#[test]
fn module_options_become_properties() {
    let options = options(
        "-p mods --add-opens a/b=c --add-opens=d/e=f --patch-module java.base=x:y -Djdk.module.addopens.2=no \
         -Xbootclasspath/a:one -Xbootclasspath/a:two --enable-native-access=ALL-UNNAMED -m app/app.Main -ea",
    );
    for (key, value) in [
        ("jdk.module.path", "mods"),
        ("jdk.module.addopens.0", "a/b=c"),
        ("jdk.module.addopens.1", "d/e=f"),
        ("jdk.module.patch.0", "java.base=x:y"),
        ("jdk.module.enable.native.access.0", "ALL-UNNAMED"),
        ("jdk.module.main", "app"),
        ("jdk.boot.class.path.append", "one:two"),
    ] {
        assert_eq!(options.properties[key], value, "{key}");
    }
    assert!(!options.properties.contains_key("jdk.module.addopens.2"));
    assert_eq!(options.patched_modules["java.base"], [PathBuf::from("x"), PathBuf::from("y")]);
    assert_eq!(options.vm_arguments[..2], ["--module-path=mods", "--add-opens=a/b=c"]);
    assert_eq!((options.main.mode, &*options.main.name), (LaunchMode::Module, "app/app.Main"));
    assert_eq!(options.arguments, ["-ea"]);
}

#[test]
fn a_source_file_goes_to_the_source_launcher() {
    let file = tempfile::Builder::new().suffix(".java").tempfile().unwrap();
    let by_name = parse([file.path().into(), "one".into()], |_| None, HOST).unwrap().options;
    assert_eq!(by_name.main.mode, LaunchMode::Source);
    assert_eq!(by_name.arguments, [file.path().as_os_str(), "one".as_ref()]);
    assert_eq!(by_name.properties["jdk.module.addmods.0"], "ALL-DEFAULT");

    let by_option = options("--source 25 script");
    assert_eq!(by_option.main, by_name.main);
    assert_eq!(by_option.properties["jdk.internal.javac.source"], "25");
    let by_script =
        parse(["--source 25  -Da=b".into(), "script".into(), "--source x".into()], |_| None, HOST).unwrap().options;
    assert_eq!((&*by_script.properties["a"], by_script.arguments), ("b", vec!["script".into(), "--source x".into()]));
    assert_eq!(options("absent.java").main.mode, LaunchMode::Class);
}

#[test]
fn wildcards_stand_for_the_jars_of_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["b.JAR", "a é.jar", "c.zip"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let listed = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path().display().to_string());
    let jars = listed.filter(|path| !path.ends_with("c.zip")).collect::<Vec<_>>().join(":");
    let folder = folder.path().display();
    let command = parse_with("Main", &[("CLASSPATH", &format!("first::{folder}/*:absent/*"))]).unwrap();
    assert_eq!(command.options.properties["java.class.path"], format!("first::{jars}:absent/*"));
}

#[test]
fn argument_files_are_read_up_to_the_main_class() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "# options\r\n-cp \"a b\"\r\nMain @one\r\n").unwrap();
    let at_file = format!("@{}", file.path().display());
    let expanded = parse([(&at_file).into(), "@two".into()], |_| None, HOST).unwrap().options;
    assert_eq!(expanded.properties["java.class.path"], "a b");
    assert_eq!(expanded.arguments, ["@one", "@two"]);
    assert_eq!(options("@@Main").main.name, "@Main");
    assert_eq!(options("--disable-@files @Main").main.name, "@Main");
    assert_eq!(parse_with("@Main", &[("JDK_JAVA_OPTIONS", "--disable-@files")]).unwrap().options.main.name, "@Main");
    assert!(matches!(parse_with("", &[("JDK_JAVA_OPTIONS", &at_file)]), Err(Error::NotAllowedIn { .. })));
    assert!(matches!(parse_with("Main", &[("JAVA_TOOL_OPTIONS", &at_file)]), Err(Error::Unrecognized(_))));
}

#[test]
fn variables_take_their_place_in_the_order_of_precedence() {
    let variables = [
        ("JAVA_TOOL_OPTIONS", "-Da=tool -Db=tool"),
        ("JDK_JAVA_OPTIONS", "-Db=jdk -Dc=jdk"),
        ("WEFT_OPTIONS", "--metrics --carriers=3"),
        ("_JAVA_OPTIONS", "-Dd=last"),
    ];
    let command = parse_with("-Dc=line -Dd=line --carriers=5 Main", &variables).unwrap();
    assert_eq!(["a", "b", "c", "d"].map(|key| &command.options.properties[key]), ["tool", "jdk", "line", "last"]);
    assert_eq!(command.options.scheduling.carriers.get(), 5);
    assert_eq!(command.metrics.as_deref(), Some("127.0.0.1:9464"));
    assert_eq!(command.notes[1], "Picked up JAVA_TOOL_OPTIONS: -Da=tool -Db=tool");
    assert_eq!(command.notes.len(), 3);
    for forbidden in ["Main", "-jar", "--module=m", "--version", "--dry-run"] {
        assert!(matches!(parse_with("Main", &[("JDK_JAVA_OPTIONS", forbidden)]), Err(Error::NotAllowedIn { .. })));
    }
}

#[test]
fn sizes_switches_and_assertions() {
    let options =
        options("-Xmx2G -Xms512m -Xss256k -Xcomp --enable-preview -XX:+WhiteBoxAPI -ea -da:a.b... -ea:a.b.C -esa M");
    assert_eq!(options.memory.max_heap_bytes, Some(2 << 30));
    assert_eq!(options.memory.initial_heap_bytes, Some(512 << 20));
    assert_eq!(options.memory.max_stack_bytes, Some(256 << 10));
    assert_eq!((options.execution, options.preview, options.white_box), (Execution::Compiled, true, true));
    assert_eq!(["M", "a.b.D", "a.b.C"].map(|class| options.assertions.enabled_for(class, false)), [true, false, true]);
    assert!(options.assertions.system);
}

#[test]
fn scheduler_options() {
    let options = options("--bind-carriers --monitors=pin --time-slice=250us --stress=gc,preempt Main");
    assert!(options.scheduling.bind_carriers);
    assert_eq!(options.scheduling.monitors, Monitors::Pin);
    assert_eq!(options.scheduling.time_slice, Some(Duration::from_micros(250)));
    assert_eq!(options.stress, Stress { gc: true, stacks: false, preempt: true, guards: false });
    assert!(options.vm_arguments.is_empty());
    assert_eq!(self::options("--time-slice=off Main").scheduling.time_slice, None);
}

#[test]
fn carriers_never_exceed_their_maximum() {
    for (line, expected) in [
        ("-Djdk.virtualThreadScheduler.parallelism=7 Main", (7, 4096)),
        ("--carriers=3 -Djdk.virtualThreadScheduler.parallelism=7 Main", (3, 4096)),
        ("--carriers=8 -Djdk.virtualThreadScheduler.maxPoolSize=4 Main", (4, 4)),
        ("--carriers=5000 Main", (5000, 5000)),
    ] {
        let scheduling = options(line).scheduling;
        assert_eq!((scheduling.carriers.get(), scheduling.max_carriers.get()), expected, "{line}");
    }
}

#[test]
fn tuning_options_are_named_in_one_line() {
    let command = parse_with("-server -XX:+UseG1GC -Xmx1g -Xlog:gc*:file=gc.log Main", &[]).unwrap();
    assert_eq!(command.notes, ["weft: ignored HotSpot options: -server -XX:+UseG1GC -Xlog:gc*:file=gc.log"]);
    let command = parse_with("--bygone -XX:+IgnoreUnrecognizedVMOptions Main", &[]).unwrap();
    assert_eq!(command.notes, ["weft: ignored HotSpot options: --bygone"]);
}

#[test]
fn errors_name_what_is_wrong() {
    for (line, expected) in [
        ("", "nothing to run"),
        ("--frobnicate Main", "unrecognized option: --frobnicate"),
        ("-javaagent:a.jar Main", "-javaagent:a.jar is not supported"),
        ("-XX:StartFlightRecording Main", "Flight Recorder"),
        ("--archive Main", "expected a folder or off"),
        ("-cp", "-cp needs a value"),
        ("-jar", "-jar needs a value"),
        ("--add-opens -ea Main", "--add-opens needs a value"),
        ("--patch-module java.base Main", "MODULE=PATH"),
        ("-Xmx1x Main", "-Xmx1x: expected a size"),
        ("-Xmx99999999999t Main", "expected a size"),
        ("-Xmx1k Main", "at least 2m"),
        ("-Xss1 Main", "from 64k"),
        ("-Xms2g -Xmx1g Main", "larger than the maximum"),
        ("--carriers=0 Main", "--carriers=0: expected a number"),
        ("-Djdk.virtualThreadScheduler.parallelism=x Main", "parallelism=x: expected a number"),
        ("--time-slice=5 Main", "expected a duration"),
        ("--time-slice=-1ms Main", "expected a duration"),
        ("--stress=heap Main", "gc, stacks, preempt and guards"),
        ("--source 25 -jar a.jar", "only one of"),
        ("@/absent/file Main", "cannot read the argument file /absent/file"),
    ] {
        let message = parse_with(line, &[]).unwrap_err().to_string();
        assert!(message.contains(expected), "{line}: {message}");
    }
}
