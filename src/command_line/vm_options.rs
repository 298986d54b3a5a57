//! What each option of the VM means. `java` hands these on, and only these may stand in `JAVA_TOOL_OPTIONS`,
//! `_JAVA_OPTIONS` and an `-XX:VMOptionsFile`.

use std::collections::HashMap;
use std::ffi::OsString;

use weft_vm::Execution;

use super::parser::Parser;
use super::sizing::Sizing;
use super::values::{self, Parsed};
use super::{Error, foreign, quoting, text, words};

pub const CLASS_PATH: &str = "java.class.path";
const OPTIONS_FILE: &str = "-XX:VMOptionsFile=";

/// How a long option of `java` reaches the class library.
#[derive(Clone, Copy)]
pub enum Property {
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

pub fn property_of(name: &str) -> Option<Property> {
    PROPERTY_OPTIONS.iter().find(|(option, _)| *option == name).map(|&(_, property)| property)
}

/// What counts only once every option has been read.
#[derive(Default)]
pub struct Gathered {
    pub sizing: Sizing,
    /// How many values each numbered property has so far.
    counts: HashMap<&'static str, usize>,
    ignored: Vec<String>,
    unrecognized: Vec<String>,
    ignores_unrecognized: bool,
}

impl Parser {
    pub fn vm_options(&mut self, options: Vec<OsString>) -> Result<(), Error> {
        options.into_iter().try_for_each(|option| self.vm_option(text(option)))
    }

    /// Applies an option that `java` hands to its VM, in the one-word form that the VM gets it in.
    pub(super) fn vm_option(&mut self, option: String) -> Result<(), Error> {
        if let Some(path) = option.strip_prefix(OPTIONS_FILE) {
            return self.options_file(path);
        }
        if let Some(feature) = foreign::missing_feature(&option) {
            return Err(Error::Unsupported { option, feature });
        }
        match self.implemented_vm_option(&option) {
            Ok(true) => {}
            Ok(false) if foreign::is_ignored(&option) => self.gathered.ignored.push(option.clone()),
            Ok(false) => self.gathered.unrecognized.push(option.clone()),
            Err(expected) => return Err(Error::Invalid { option, expected }),
        }
        if !option.starts_with("-Djava.class.path") {
            self.command.options.vm_arguments.push(option);
        }
        Ok(())
    }

    fn options_file(&mut self, path: &str) -> Result<(), Error> {
        let options = quoting::split_variable(&words::read_file(path.as_ref())?);
        let options = options.ok_or_else(|| Error::UnmatchedQuote(path.into()))?;
        if options.iter().any(|option| text(option).starts_with(OPTIONS_FILE)) {
            return Err(Error::Conflict("an -XX:VMOptionsFile cannot name another"));
        }
        self.vm_options(options)
    }

    fn implemented_vm_option(&mut self, option: &str) -> Parsed<bool> {
        let (options, sizing) = (&mut self.command.options, &mut self.gathered.sizing);
        let after = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| option.strip_prefix(prefix));
        if let Some(definition) = after(&["-D"]) {
            let (key, value) = definition.split_once('=').unwrap_or((definition, ""));
            // The module system trusts these to be well formed, so only their own options set them.
            if key.starts_with("jdk.module.") && PROPERTY_OPTIONS.iter().any(|(_, property)| property.covers(key)) {
                self.gathered.ignored.push(option.into());
            } else {
                self.set_property(key, value);
            }
            if key.starts_with("com.sun.management")
                && !std::mem::replace(&mut self.command.options.management_agent, true)
            {
                self.implemented_vm_option("--add-modules=jdk.management.agent")?;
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
            sizing.max_ram_percentage = values::percentage(share)?;
        } else if let Some(share) = after(&["-XX:MinRAMPercentage="]) {
            sizing.min_ram_percentage = values::percentage(share)?;
        } else if let Some(share) = after(&["-XX:InitialRAMPercentage="]) {
            sizing.initial_ram_percentage = Some(values::percentage(share)?);
        } else if let Some(size) = after(&["-XX:MaxRAM="]) {
            sizing.max_ram = Some(values::bytes(size)?);
        } else if let Some(count) = after(&["-XX:ActiveProcessorCount="]) {
            sizing.active_processor_count = values::processors(count)?;
        } else if let Some(command) = after(&["-XX:OnOutOfMemoryError="]) {
            options.on_exhaustion.commands.push(command.into());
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
            ("-XX", flag) => match flag.strip_prefix(['+', '-']).unwrap_or_default() {
                "WhiteBoxAPI" => options.white_box = on,
                "ExitOnOutOfMemoryError" => options.on_exhaustion.exits = on,
                "CrashOnOutOfMemoryError" => options.on_exhaustion.aborts = on,
                "DisableExplicitGC" => options.memory.ignores_explicit_collections = on,
                "UseContainerSupport" => self.gathered.sizing.use_container_support = on,
                "IgnoreUnrecognizedVMOptions" => self.gathered.ignores_unrecognized = on,
                // Nothing is locked.
                "UnlockDiagnosticVMOptions" | "UnlockExperimentalVMOptions" => {}
                _ => return false,
            },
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
                let count = self.gathered.counts.entry(family).or_default();
                let key = format!("{family}.{count}");
                *count += 1;
                self.set_property(&key, value);
            }
        }
        Ok(())
    }

    pub(super) fn settle_foreign_options(&mut self) -> Result<(), Error> {
        let Gathered { ignored, unrecognized, ignores_unrecognized, .. } = &mut self.gathered;
        if let Some(option) = unrecognized.first().filter(|_| !*ignores_unrecognized) {
            return Err(Error::Unrecognized(option.clone()));
        }
        ignored.append(unrecognized);
        if !ignored.is_empty() {
            self.command.notes.push(format!("weft: ignored HotSpot options: {}", ignored.join(" ")));
        }
        Ok(())
    }
}
