//! What each option of the launcher means.

use std::num::NonZeroUsize;
use std::path::Path;

use weft_vm::{LaunchMode, Main, Task};

use super::values::{self, Parsed};
use super::vm_options::{CLASS_PATH, Gathered, property_of};
use super::words::Words;
use super::{Action, Command, Error, Stream};
use crate::host::Host;

const DEFAULT_METRICS_ADDRESS: &str = "127.0.0.1:9464";
const SOURCE_LAUNCHER: &str = "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher";

#[derive(Default)]
pub struct Parser {
    pub(super) command: Command,
    pub(super) gathered: Gathered,
    /// Set by `-jar` and `--source`, which say what the first word that is not an option will be.
    mode: LaunchMode,
    has_main: bool,
    carriers: Option<NonZeroUsize>,
    max_carriers: Option<NonZeroUsize>,
    has_class_path: bool,
}

impl Parser {
    pub fn command_line(&mut self, mut words: Words) -> Result<(), Error> {
        let mut main = None;
        while let Some(word) = words.next()? {
            let is_option = word.starts_with('-') && word != "-jar" && !is_module_option(&word);
            if let Some(variable) =
                words.variable.filter(|_| !is_option || word == "--dry-run" || action(&word).is_some())
            {
                return Err(Error::NotAllowedIn { word, variable });
            } else if let Some(action) = action(&word) {
                self.command.action = action;
                return Ok(());
            } else if is_option {
                self.option(word, &mut words)?;
            } else if word == "-jar" {
                self.set_mode(LaunchMode::Jar)?;
            } else if is_module_option(&word) {
                self.set_mode(LaunchMode::Module)?;
                main = Some(value_of(&word, &mut words)?);
                break;
            } else {
                main = Some(word);
                break;
            }
        }
        self.command.options.arguments.extend(words.rest());
        main.map_or(Ok(()), |name| self.settle_main(name))
    }

    pub fn finish(mut self, host: Host) -> Result<Command, Error> {
        self.settle_foreign_options()?;
        let Command { action, options, show_version, .. } = &mut self.command;
        // Build tools learn about a JVM from `-XshowSettings -version`, which has to boot it.
        if let (Action::Version(stream), Some(_)) = (*action, &options.show_settings) {
            (*action, *show_version, options.task) = (Action::Run, Some(stream), Task::Nothing);
        }
        if *action == Action::Run && matches!(options.task, Task::CallMain | Task::LoadMain) && !self.has_main {
            return Err(if self.mode == LaunchMode::Jar {
                Error::MissingValue("-jar".into())
            } else {
                Error::NothingToRun
            });
        }
        options.allowance = self.gathered.sizing.settle(host, &mut options.memory);
        self.settle_carriers()?;
        let memory = self.command.options.memory;
        if memory.initial_heap_bytes.zip(memory.max_heap_bytes).is_some_and(|(initial, max)| initial > max) {
            return Err(Error::Conflict("the initial heap size (-Xms) is larger than the maximum (-Xmx)"));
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
            "--disable-@files" => words.leaves_files = true,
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
            _ if word.starts_with("-Djava.class.path=") => {
                self.has_class_path = true;
                self.vm_option(word)?;
            }
            _ if ["-mx", "-ms", "-ss"].iter().any(|old| word.starts_with(old)) => {
                self.vm_option(format!("-X{}", &word[1..]))?
            }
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

    fn set_mode(&mut self, mode: LaunchMode) -> Result<(), Error> {
        if ![LaunchMode::Class, mode].contains(&self.mode) {
            return Err(Error::Conflict("only one of -jar, --module and --source may be given"));
        }
        self.mode = mode;
        Ok(())
    }

    pub(super) fn set_property(&mut self, key: &str, value: &str) {
        self.command.options.properties.insert(key.into(), value.into());
    }

    pub fn set_class_path(&mut self, path: &str) {
        self.has_class_path = true;
        self.set_property(CLASS_PATH, &values::expand_wildcards(path));
    }

    fn settle_main(&mut self, mut name: String) -> Result<(), Error> {
        self.has_main = true;
        if self.mode == LaunchMode::Class && !self.has_class_path {
            self.set_class_path(".");
        }
        if self.mode == LaunchMode::Class && name.ends_with(".java") && Path::new(&name).exists() {
            self.mode = LaunchMode::Source;
        }
        match self.mode {
            LaunchMode::Class => {}
            LaunchMode::Jar => self.set_property(CLASS_PATH, &name),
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
        let carriers = carriers.unwrap_or(options.allowance.processors);
        scheduling.max_carriers = max_carriers.unwrap_or(scheduling.max_carriers.max(carriers));
        scheduling.carriers = carriers.min(scheduling.max_carriers);
        Ok(())
    }
}

/// What an option asks for in place of running a program.
fn action(option: &str) -> Option<Action> {
    match option {
        "--help" | "--help-extra" => Some(Action::Help(Stream::Stdout)),
        "-help" | "-h" | "-?" | "-X" => Some(Action::Help(Stream::Stderr)),
        "--version" => Some(Action::Version(Stream::Stdout)),
        "-version" => Some(Action::Version(Stream::Stderr)),
        "--full-version" | "-Xinternalversion" => Some(Action::FullVersion(Stream::Stdout)),
        "-fullversion" => Some(Action::FullVersion(Stream::Stderr)),
        "--print-jdk" => Some(Action::PrintJdk),
        _ => None,
    }
}

fn is_module_option(option: &str) -> bool {
    matches!(name_of(option), "-m" | "--module")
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
        None => words.next()?.filter(|word| !word.starts_with('-')),
    };
    let may_be_empty = matches!(name, "-cp" | "-classpath" | "--class-path");
    value.filter(|value| may_be_empty || !value.is_empty()).ok_or_else(|| Error::MissingValue(name.into()))
}
