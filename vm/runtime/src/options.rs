//! What the VM is asked to do, as plain data. The launcher fills it in; nothing here parses text.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// Everything that a run of the VM depends on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// The home folder of a JDK 25, absolute and with no symbolic links: `java.home`.
    pub jdk: PathBuf,
    pub task: Task,
    /// `-XshowSettings`, as it was given: the report to print before the task.
    pub show_settings: Option<String>,
    pub main: Main,
    /// The arguments of `main`, still in the platform's encoding.
    pub arguments: Vec<OsString>,
    /// The system properties that follow from the command line: `-D`, `java.class.path`, `sun.java.command`,
    /// `sun.java.launcher` and the `jdk.module.*` family. They override the VM's own.
    pub properties: BTreeMap<String, String>,
    /// The options as they were given, for `RuntimeMXBean.getInputArguments`.
    pub vm_arguments: Vec<String>,
    /// `-Xbootclasspath/a`: folders and jars that the boot loader searches after the JDK's modules.
    pub boot_class_path: Vec<PathBuf>,
    /// `--patch-module`: for each module, folders and jars that are searched before it.
    pub patched_modules: BTreeMap<String, Vec<PathBuf>>,
    /// `--archive`: the folder for archives of ROM classes.
    pub archive: Option<PathBuf>,
    pub assertions: Assertions,
    /// `--enable-preview`.
    pub preview: bool,
    /// `-XX:+WhiteBoxAPI`.
    pub white_box: bool,
    /// Whether some `-Dcom.sun.management` option asks for the JDK's JMX agent.
    pub management_agent: bool,
    /// `--print-specializations`.
    pub print_specializations: bool,
    pub execution: Execution,
    pub memory: Memory,
    pub on_exhaustion: OnExhaustion,
    pub allowance: Allowance,
    pub scheduling: Scheduling,
    pub stress: Stress,
}

/// What to do once the JDK has booted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Task {
    #[default]
    CallMain,
    /// `--dry-run`: load and check the main class, and do not initialise it.
    LoadMain,
    ListModules,
    DescribeModule(String),
    /// Booting is the whole job, as for `--validate-modules`.
    Nothing,
}

/// Where the main class comes from: the arguments of `LauncherHelper.checkAndLoadMain`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Main {
    pub mode: LaunchMode,
    /// A class name, the path of a jar, or `module[/class]`. For a source file it names the JDK's source
    /// launcher, and the file is the first argument.
    pub name: String,
}

/// Numbered as the `LM_*` constants of `sun.launcher.LauncherHelper`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(i32)]
pub enum LaunchMode {
    #[default]
    Class = 1,
    Jar = 2,
    Module = 3,
    Source = 4,
}

/// `-ea`, `-da`, `-esa` and `-dsa`, in the form of `java.lang.AssertionStatusDirectives`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assertions {
    /// The default for classes that have a loader.
    pub user: bool,
    /// The default for the boot loader's classes.
    pub system: bool,
    /// Dotted class names in command-line order: a later entry overrides an earlier one.
    pub classes: Vec<(String, bool)>,
    /// Dotted package names, likewise. The unnamed package is the empty string.
    pub packages: Vec<(String, bool)>,
}

impl Assertions {
    /// Whether the class of this dotted name runs with assertions. The most specific rule decides.
    pub fn enabled_for(&self, class: &str, in_boot_loader: bool) -> bool {
        fn rule(rules: &[(String, bool)], name: &str) -> Option<bool> {
            rules.iter().rev().find(|(ruled, _)| ruled == name).map(|&(_, enabled)| enabled)
        }
        let package_rule = || match class.contains('.') {
            true => class.rmatch_indices('.').find_map(|(end, _)| rule(&self.packages, &class[..end])),
            false => rule(&self.packages, ""),
        };
        rule(&self.classes, class).or_else(package_rule).unwrap_or(if in_boot_loader { self.system } else { self.user })
    }
}

/// Which tiers run Java code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Execution {
    /// Interpret first, and compile what is hot.
    #[default]
    Mixed,
    /// `-Xint`: never compile.
    Interpreted,
    /// `-Xcomp`: compile each method before its first call.
    Compiled,
}

/// Sizes that the user chose. The VM picks those that are `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory {
    /// `-Xms`. It never exceeds `max_heap_bytes`.
    pub initial_heap_bytes: Option<usize>,
    /// `-Xmx`.
    pub max_heap_bytes: Option<usize>,
    /// `-Xss`: the size at which a Java stack overflows.
    pub max_stack_bytes: Option<usize>,
    /// `-XX:+DisableExplicitGC`.
    pub ignores_explicit_collections: bool,
}

/// What to do when memory first runs out, before the error is thrown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OnExhaustion {
    /// `-XX:OnOutOfMemoryError`: shell commands, in which `%p` stands for the process id.
    pub commands: Vec<String>,
    /// `-XX:+CrashOnOutOfMemoryError`.
    pub aborts: bool,
    /// `-XX:+ExitOnOutOfMemoryError`.
    pub exits: bool,
}

/// What the process may use, by its machine, its control groups and its options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    pub processors: NonZeroUsize,
    pub memory_bytes: usize,
    /// The heap's limit.
    pub heap_bytes: usize,
    /// False under `-XX:-UseContainerSupport`.
    pub heeds_control_groups: bool,
    /// Whether a control group limits its processors or memory.
    pub is_contained: bool,
}

impl Default for Allowance {
    fn default() -> Self {
        Self {
            processors: NonZeroUsize::MIN,
            memory_bytes: 0,
            heap_bytes: 0,
            heeds_control_groups: true,
            is_contained: false,
        }
    }
}

/// How virtual threads share carriers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scheduling {
    pub carriers: NonZeroUsize,
    /// The most OS threads that pins and blocking native calls may take. It is at least `carriers`.
    pub max_carriers: NonZeroUsize,
    /// Whether each carrier is bound to a core.
    pub bind_carriers: bool,
    pub monitors: Monitors,
    /// How long a virtual thread may run while others wait. `None` turns preemption off.
    pub time_slice: Option<Duration>,
}

impl Default for Scheduling {
    fn default() -> Self {
        Self {
            carriers: NonZeroUsize::MIN,
            max_carriers: const { NonZeroUsize::new(4096).unwrap() },
            bind_carriers: false,
            monitors: Monitors::default(),
            time_slice: Some(Duration::from_millis(1)),
        }
    }
}

/// What a continuation that holds a monitor does when it blocks or yields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Monitors {
    #[default]
    Unmount,
    /// It stays on its carrier, as in JDK 21.
    Pin,
}

/// Rare events to bring about as often as is bearable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stress {
    /// Collect.
    pub gc: bool,
    /// Move stacks, and poison the blocks that they leave.
    pub stacks: bool,
    /// Preempt virtual threads.
    pub preempt: bool,
    /// Fail the guards of compiled code at random.
    pub guards: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_then_the_latest_assertion_rule_decides() {
        let rules = |rules: &[(&str, bool)]| rules.iter().map(|&(name, enabled)| (name.to_owned(), enabled)).collect();
        let assertions = Assertions {
            user: false,
            system: true,
            classes: rules(&[("a.b.Kept", false), ("a.b.Kept", true)]),
            packages: rules(&[("a.b", false), ("a", true), ("", true)]),
        };
        for (class, expected) in
            [("a.b.Kept", true), ("a.b.c.Deep", false), ("a.bc.Near", true), ("Unnamed", true), ("z.Other", false)]
        {
            assert_eq!(assertions.enabled_for(class, false), expected, "{class}");
        }
        assert!(assertions.enabled_for("java.lang.String", true));
    }
}
