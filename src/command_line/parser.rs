//! What each option means.

use std::collections::HashMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;

use weft_vm::{Execution, LaunchMode, Main, Task};

use super::values::{self, Parsed};
use super::words::Words;
use super::{Action, Command, Error, Stream, foreign, text};

const DEFAULT_METRICS_ADDRESS: &str = "127.0.0.1:9464";
const SOURCE_LAUNCHER: &str = "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher";

/// How a long option of `java` reaches the class library.
#[derive(Clone, Copy)]
enum Property {
    /// The last value given is the property's.
    Single(&'static str),
    /// Each value is a property of its own, numbered from `.0`.
    Numbered(&'static str),
}

/// These take their value after `=` or in the next word.
const PROPERTY_OPTIONS: &[(&str, Property)] = &[
    ("--add-exports", Property::Numbered("jdk.module.addexports")),
    ("--add-modules", Property::Numbered("jdk.module.addmods")),
    ("--add-opens", Property::Numbered("jdk.module.addopens")),
    ("--add-reads", Property::Numbered("jdk.module.addreads")),
    ("--enable-native-access", Property::Numbered("jdk.module.enable.native.access")),
    ("--illegal-native-access", Property::Single("jdk.module.illegal.native.access")),
    ("--limit-modules", Property::Single("jdk.module.limitmods")),
    ("--module-path", Property::Single("jdk.module.path")),
    ("--patch-module", Property::Numbered("jdk.module.patch")),
    ("--sun-misc-unsafe-memory-access", Property::Single("sun.misc.unsafe.memory.access")),
    ("--upgrade-module-path", Property::Single("jdk.module.upgrade.path")),
];

impl Property {
    fn covers(self, key: &str) -> bool {
        let (Self::Single(name) | Self::Numbered(name)) = self;
        key.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

#[derive(Default)]
pub struct Parser {
    command: Command,
    /// Set by `-jar` and `--source`, which say what the first word that is not an option will be.
    mode: LaunchMode,
    main: Option<String>,
    carriers: Option<NonZeroUsize>,
    max_carriers: Option<NonZeroUsize>,
    /// How many values each numbered property has so far.
    counts: HashMap<&'static str, usize>,
    ignored: Vec<String>,
}

impl Parser {
    pub fn class_path_variable(&mut self, value: Option<OsString>) -> Result<(), Error> {
        self.set_class_path(&text(value.unwrap_or_default())?);
        Ok(())
    }

    pub fn cache_variables(&mut self, cache: Option<OsString>, home: Option<OsString>) {
        self.command.options.archive = values::cache_folder(cache, home).map(|folder| folder.join("weft"));
    }

    /// Reads a variable that holds options. It cannot say what to run.
    pub fn options_variable(&mut self, variable: &'static str, value: Option<OsString>) -> Result<(), Error> {
        let Some(value) = value.map(text).transpose()? else { return Ok(()) };
        match variable {
            "WEFT_OPTIONS" => {}
            "JDK_JAVA_OPTIONS" => self.command.notes.push(format!("NOTE: Picked up {variable}: {value}")),
            _ => self.command.notes.push(format!("Picked up {variable}: {value}")),
        }
        let mut words = Words::of_variable(variable, &value)?;
        let task = self.command.options.task.clone();
        while let Some(word) = words.next()?.map(text).transpose()? {
            if !word.starts_with('-') || is_module_option(&word) || word == "-jar" || action(&word).is_some() {
                return Err(Error::NotAllowedIn { word, variable });
            }
            self.option(word.clone(), &mut words)?;
            if self.command.options.task != task {
                return Err(Error::NotAllowedIn { word, variable });
            }
        }
        Ok(())
    }

    pub fn command_line(&mut self, mut words: Words) -> Result<(), Error> {
        while let Some(word) = words.next()?.map(text).transpose()? {
            if let Some(action) = action(&word) {
                self.command.action = action;
                return Ok(());
            } else if word == "-jar" {
                self.set_mode(LaunchMode::Jar)?;
            } else if is_module_option(&word) {
                self.set_mode(LaunchMode::Module)?;
                self.main = Some(value_of(&word, &mut words)?);
                break;
            } else if word.starts_with('-') {
                self.option(word, &mut words)?;
            } else {
                self.main = Some(word);
                break;
            }
        }
        self.command.options.arguments.extend(words.rest());
        Ok(())
    }

    pub fn finish(mut self) -> Result<Command, Error> {
        let Command { action, options, show_version, .. } = &mut self.command;
        // Build tools learn about a JVM from `-XshowSettings -version`, which has to boot it.
        if let (Action::Version(stream), Some(_)) = (*action, &options.show_settings) {
            (*action, *show_version, options.task) = (Action::Run, Some(stream), Task::Nothing);
        }
        if *action == Action::Run && matches!(options.task, Task::CallMain | Task::LoadMain) {
            self.settle_main()?;
        }
        self.settle_carriers()?;
        let memory = self.command.options.memory;
        if memory.initial_heap_bytes.zip(memory.max_heap_bytes).is_some_and(|(initial, max)| initial > max) {
            return Err(Error::Conflict("the initial heap size (-Xms) is larger than the maximum (-Xmx)"));
        }
        if !self.ignored.is_empty() {
            self.command.notes.push(format!("weft: ignored HotSpot options: {}", self.ignored.join(" ")));
        }
        Ok(self.command)
    }

    /// Applies an option, which may take its value from `words`.
    fn option(&mut self, word: String, words: &mut Words) -> Result<(), Error> {
        let name = match name_of(&word) {
            "-p" => "--module-path",
            "-d" => "--describe-module",
            name => name,
        };
        match name {
            "-cp" | "-classpath" | "--class-path" => self.set_class_path(&value_of(&word, words)?),
            "--disable-@files" => words.disable_files(),
            "-showversion" => self.command.show_version = Some(Stream::Stderr),
            "--show-version" => self.command.show_version = Some(Stream::Stdout),
            "--show-module-resolution" => self.vm_option("-Djdk.module.showModuleResolution=true".into())?,
            "--dry-run" => self.command.options.task = Task::LoadMain,
            "--list-modules" => self.command.options.task = Task::ListModules,
            "--describe-module" => self.command.options.task = Task::DescribeModule(value_of(&word, words)?),
            "--validate-modules" => {
                self.command.options.task = Task::Nothing;
                self.set_property("jdk.module.validation", "true");
            }
            _ if name.split(':').next() == Some("-XshowSettings") => self.command.options.show_settings = Some(word),
            "--source" => {
                self.set_mode(LaunchMode::Source)?;
                self.vm_option(format!("-Djdk.internal.javac.source={}", value_of(&word, words)?))?;
            }
            _ if property_of(name).is_some() => self.vm_option(format!("{name}={}", value_of(&word, words)?))?,
            // Programs pass their VM's arguments on to child JVMs, so weft's own are kept out of that list.
            _ => match self.weft_option(&word) {
                Ok(true) => {}
                Ok(false) => self.vm_option(word)?,
                Err(expected) => return Err(Error::Invalid { option: word, expected }),
            },
        }
        Ok(())
    }

    /// Applies an option that `java` does not have, and says whether `option` was one.
    fn weft_option(&mut self, option: &str) -> Parsed<bool> {
        let options = &mut self.command.options;
        match option.split_once('=').unwrap_or((option, "")) {
            _ if option == "--print-specializations" => options.print_specializations = true,
            ("--metrics", "") if option == "--metrics" => self.command.metrics = Some(DEFAULT_METRICS_ADDRESS.into()),
            ("--metrics", "") => return Err("an address, as in --metrics=127.0.0.1:9464"),
            ("--metrics", address) => self.command.metrics = Some(address.into()),
            ("--jdk", "") => return Err("the home folder of a JDK, as in --jdk=PATH"),
            ("--jdk", path) => self.command.jdk = Some(path.into()),
            ("--archive", "") => return Err("a folder or off, as in --archive=PATH"),
            ("--archive", "off") => options.archive = None,
            ("--archive", path) => options.archive = Some(path.into()),
            ("--carriers", count) => self.carriers = Some(values::carriers(count)?),
            ("--max-carriers", count) => self.max_carriers = Some(values::carriers(count)?),
            ("--bind-carriers", "") => options.scheduling.bind_carriers = true,
            ("--monitors", mode) => options.scheduling.monitors = values::monitors(mode)?,
            ("--time-slice", slice) => options.scheduling.time_slice = values::time_slice(slice)?,
            ("--stress", kinds) => options.stress = values::stress(kinds)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Applies an option that `java` hands to its VM, in the one-word form that the VM gets it in.
    fn vm_option(&mut self, option: String) -> Result<(), Error> {
        if let Some(feature) = foreign::missing_feature(&option) {
            return Err(Error::Unsupported { option, feature });
        }
        match self.implemented_vm_option(&option) {
            Ok(true) => {}
            Ok(false) if foreign::is_ignored(&option) => self.ignored.push(option.clone()),
            Ok(false) => return Err(Error::Unrecognized(option)),
            Err(expected) => return Err(Error::Invalid { option, expected }),
        }
        self.command.options.vm_arguments.push(option);
        Ok(())
    }

    fn implemented_vm_option(&mut self, option: &str) -> Parsed<bool> {
        let options = &mut self.command.options;
        let after = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| option.strip_prefix(prefix));
        if let Some(definition) = after(&["-D"]) {
            let (key, value) = definition.split_once('=').unwrap_or((definition, ""));
            // The module system trusts these to be well formed, so only their own options set them.
            if key.starts_with("jdk.module.") && PROPERTY_OPTIONS.iter().any(|(_, property)| property.covers(key)) {
                self.ignored.push(option.into());
            } else {
                self.set_property(key, value);
            }
        } else if let Some(size) = after(&["-Xmx", "-XX:MaxHeapSize="]) {
            options.memory.max_heap_bytes = Some(values::max_heap_bytes(size)?);
        } else if let Some(size) = after(&["-Xms", "-XX:InitialHeapSize="]) {
            options.memory.initial_heap_bytes = Some(values::bytes(size)?).filter(|&bytes| bytes != 0);
        } else if let Some(size) = after(&["-Xss"]) {
            options.memory.max_stack_bytes = values::stack_bytes(values::bytes(size)?)?;
        } else if let Some(kibibytes) = after(&["-XX:ThreadStackSize="]) {
            options.memory.max_stack_bytes = values::stack_bytes(values::bytes(kibibytes)?.saturating_mul(1024))?;
        } else if let Some(share) = after(&["-XX:MaxRAMPercentage="]) {
            options.memory.max_ram_percentage = Some(values::percentage(share)?);
        } else if let Some(size) = after(&["-XX:MaxDirectMemorySize="]) {
            self.set_property("sun.nio.MaxDirectMemorySize", &values::bytes(size)?.to_string());
        } else if let Some(path) = after(&["-Xbootclasspath/a:"]) {
            options.boot_class_path.extend(values::paths(path));
            let joined = options.properties.entry("jdk.boot.class.path.append".into());
            joined.and_modify(|joined| *joined += &format!(":{path}")).or_insert_with(|| path.into());
        } else if let Some((name, value)) = option.split_once('=')
            && let Some(property) = property_of(name)
        {
            self.property_option(name, property, value)?;
        } else {
            return Ok(self.switch(option));
        }
        Ok(true)
    }

    /// Applies an option that cannot be malformed, and says whether `option` was one.
    fn switch(&mut self, option: &str) -> bool {
        let options = &mut self.command.options;
        let on = option.starts_with("-e") || option.starts_with("-XX:+");
        match option.split_once(':').unwrap_or((option, "")) {
            ("-Xmixed", "") => options.execution = Execution::Mixed,
            ("-Xint", "") => options.execution = Execution::Interpreted,
            ("-Xcomp", "") => options.execution = Execution::Compiled,
            ("--enable-preview", "") => options.preview = true,
            ("-XX", "+WhiteBoxAPI" | "-WhiteBoxAPI") => options.white_box = on,
            ("-XX", "+ExitOnOutOfMemoryError" | "-ExitOnOutOfMemoryError") => options.memory.exit_on_out_of_memory = on,
            // Nothing is locked.
            ("-XX", "+UnlockDiagnosticVMOptions" | "+UnlockExperimentalVMOptions") => {}
            ("-esa" | "-dsa" | "-enablesystemassertions" | "-disablesystemassertions", "") => {
                options.assertions.system = on;
            }
            ("-ea" | "-da" | "-enableassertions" | "-disableassertions", scope) => match scope.strip_suffix("...") {
                Some(package) => options.assertions.packages.push((package.into(), on)),
                None if scope.is_empty() => options.assertions.user = on,
                None => options.assertions.classes.push((scope.into(), on)),
            },
            _ => return false,
        }
        true
    }

    fn property_option(&mut self, name: &str, property: Property, value: &str) -> Parsed<()> {
        match name {
            "--patch-module" => {
                let (module, path) = value.split_once('=').ok_or("MODULE=PATH")?;
                if self.command.options.patched_modules.insert(module.into(), values::paths(path).collect()).is_some() {
                    return Err("each module to be patched only once");
                }
            }
            "--illegal-native-access" if !["allow", "warn", "deny"].contains(&value) => {
                return Err("allow, warn or deny");
            }
            "--sun-misc-unsafe-memory-access" if !["allow", "warn", "debug", "deny"].contains(&value) => {
                return Err("allow, warn, debug or deny");
            }
            _ => {}
        }
        match property {
            Property::Single(key) => self.set_property(key, value),
            Property::Numbered(family) => {
                let count = self.counts.entry(family).or_default();
                let key = format!("{family}.{count}");
                *count += 1;
                self.set_property(&key, value);
            }
        }
        Ok(())
    }

    fn set_mode(&mut self, mode: LaunchMode) -> Result<(), Error> {
        if ![LaunchMode::Class, mode].contains(&self.mode) {
            return Err(Error::Conflict("only one of -jar, --module and --source may be given"));
        }
        self.mode = mode;
        Ok(())
    }

    fn set_property(&mut self, key: &str, value: &str) {
        self.command.options.properties.insert(key.into(), value.into());
    }

    fn set_class_path(&mut self, path: &str) {
        self.set_property("java.class.path", &values::expand_wildcards(path));
    }

    fn settle_main(&mut self) -> Result<(), Error> {
        let mut name = self.main.take().ok_or(match self.mode {
            LaunchMode::Jar => Error::MissingValue("-jar".into()),
            _ => Error::NothingToRun,
        })?;
        if self.mode == LaunchMode::Class && name.ends_with(".java") && Path::new(&name).exists() {
            self.mode = LaunchMode::Source;
        }
        match self.mode {
            LaunchMode::Class => {}
            LaunchMode::Jar => self.set_property("java.class.path", &name),
            LaunchMode::Module => {
                let module = name.split_once('/').map_or(&*name, |(module, _)| module);
                self.vm_option(format!("-Djdk.module.main={module}"))?;
            }
            LaunchMode::Source => {
                self.vm_option("--add-modules=ALL-DEFAULT".into())?;
                let file = std::mem::replace(&mut name, SOURCE_LAUNCHER.into());
                self.command.options.arguments.insert(0, file.into());
            }
        }
        let arguments = self.command.options.arguments.iter();
        let command = arguments.fold(name.clone(), |command, argument| command + " " + &argument.to_string_lossy());
        self.set_property("sun.java.command", &command);
        self.set_property("sun.java.launcher", "SUN_STANDARD");
        self.command.options.main = Main { mode: self.mode, name };
        Ok(())
    }

    /// weft's options win over the JDK's properties. As in the JDK, a chosen maximum caps the number of carriers.
    fn settle_carriers(&mut self) -> Result<(), Error> {
        let options = &mut self.command.options;
        let property = |key: &str| {
            let count = options.properties.get(key).map(|value| {
                values::carriers(value)
                    .map_err(|expected| Error::Invalid { option: format!("-D{key}={value}"), expected })
            });
            count.transpose()
        };
        let carriers = self.carriers.or(property("jdk.virtualThreadScheduler.parallelism")?);
        let max_carriers = self.max_carriers.or(property("jdk.virtualThreadScheduler.maxPoolSize")?);
        let scheduling = &mut options.scheduling;
        let carriers = carriers.unwrap_or(scheduling.carriers);
        scheduling.max_carriers = max_carriers.unwrap_or(scheduling.max_carriers.max(carriers));
        scheduling.carriers = carriers.min(scheduling.max_carriers);
        Ok(())
    }
}

/// What an option asks for in place of running a program.
fn action(option: &str) -> Option<Action> {
    match option {
        "--help" => Some(Action::Help(Stream::Stdout)),
        "-help" | "-h" | "-?" => Some(Action::Help(Stream::Stderr)),
        "--version" => Some(Action::Version(Stream::Stdout)),
        "-version" => Some(Action::Version(Stream::Stderr)),
        "--print-jdk" => Some(Action::PrintJdk),
        _ => None,
    }
}

fn is_module_option(option: &str) -> bool {
    matches!(name_of(option), "-m" | "--module")
}

fn property_of(name: &str) -> Option<Property> {
    PROPERTY_OPTIONS.iter().find(|(option, _)| *option == name).map(|&(_, property)| property)
}

/// Only an option with two dashes can carry its value after `=`.
fn name_of(option: &str) -> &str {
    option.split_once('=').filter(|_| option.starts_with("--")).map_or(option, |(name, _)| name)
}

/// The value after an option's `=`, or else the next word. Only a class path may be empty.
fn value_of(option: &str, words: &mut Words) -> Result<String, Error> {
    let name = name_of(option);
    let value = match option[name.len()..].strip_prefix('=') {
        Some(value) => Some(value.to_owned()),
        None => words.next()?.map(text).transpose()?.filter(|word| !word.starts_with('-')),
    };
    let may_be_empty = matches!(name, "-cp" | "-classpath" | "--class-path");
    value.filter(|value| may_be_empty || !value.is_empty()).ok_or_else(|| Error::MissingValue(name.into()))
}
