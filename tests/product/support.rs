//! Running commands and compiling Java.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use libtest_mimic::Trial;

/// Ends a run that hangs. It is far above what any run needs.
const DEADLINE_SECONDS: &str = "300";

/// Variables through which a developer's settings would reach the programs under test.
const OPTION_VARIABLES: [&str; 5] =
    ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "WEFT_OPTIONS"];

/// The JDK that weft picks.
pub static JDK: LazyLock<PathBuf> =
    LazyLock::new(|| run(command(env!("CARGO_BIN_EXE_weft")).arg("--print-jdk")).success().trim_end().into());

/// Makes a trial of each function, named `module::function`.
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        vec![$($crate::support::trial(format!("{}::{}", module_path!().trim_start_matches("product::"), stringify!($test)), $test)),*]
    };
}
pub(crate) use trials;

pub fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// Skips a trial on a machine that lacks the Debian `packages` that it needs. Under CI, nothing is skipped.
pub fn needing(trial: Trial, packages: &str, installed: bool) -> Trial {
    match installed || env::var_os("CI").is_some() {
        true => trial,
        false => trial.with_kind(format!("needs {packages}")).with_ignored_flag(true),
    }
}

pub fn is_on_path(tool: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(tool).is_file())
}

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn weft_path() -> PathBuf {
    env::var_os("WEFT_UNDER_TEST").map_or_else(|| env!("CARGO_BIN_EXE_weft").into(), PathBuf::from)
}

pub fn weft() -> Command {
    command(weft_path())
}

pub fn jdk_tool(name: &str) -> Command {
    command(JDK.join("bin").join(name))
}

/// A command with a deadline, in a clean environment.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = endless_command("timeout");
    let deadline = env::var_os("WEFT_TEST_SECONDS").unwrap_or_else(|| DEADLINE_SECONDS.into());
    command.args(["--foreground", "--verbose", "--signal=KILL"]).arg(deadline).arg(program);
    command
}

/// A command in a clean environment, whose child is the program itself.
pub fn endless_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).env("LC_ALL", "C.UTF-8").env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    for variable in OPTION_VARIABLES {
        command.env_remove(variable);
    }
    command
}

pub struct Outcome {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Outcome {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Outcome { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Outcome {
    /// The stdout of a run that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn assert_fails_with(&self, message: &str) {
        assert_eq!(self.status, Some(1), "{}{}", self.stdout, self.stderr);
        assert!(self.stderr.contains(message), "expected {message:?} in:\n{}", self.stderr);
    }
}

/// A Java source file. Its `// java:` and `// javac:` lines hold options, its `// jars:` lines the libraries that
/// it needs, and its `// apt:` lines the Debian packages that bring them.
#[derive(Clone)]
pub struct Program {
    source: PathBuf,
    text: String,
}

impl Program {
    pub fn read(source: PathBuf) -> Self {
        Self { text: fs::read_to_string(&source).unwrap(), source }
    }

    pub fn name(&self) -> &str {
        self.source.file_stem().unwrap().to_str().unwrap()
    }

    pub fn header(&self, key: &str) -> Vec<&str> {
        let prefix = format!("// {key}: ");
        self.text.lines().filter_map(|line| line.strip_prefix(&prefix)).flat_map(str::split_whitespace).collect()
    }

    /// The folder of its classes.
    pub fn classes(&self) -> PathBuf {
        self.cached("classes", |folder| {
            let mut javac = jdk_tool("javac");
            javac.args(self.header("javac")).arg("-cp").arg(self.class_path(folder));
            run(javac.arg("-d").arg(folder).arg(&self.source)).success();
        })
    }

    /// Adds what makes a JVM run this program.
    pub fn launch<'a>(&self, jvm: &'a mut Command) -> &'a mut Command {
        jvm.args(self.header("java")).arg("-cp").arg(self.class_path(&self.classes())).arg(self.name())
    }

    /// The path of something that `make` derives from this source and the JDK. It is made once, even when test
    /// processes race, and a failed attempt leaves nothing under that path.
    pub fn cached(&self, name: &str, make: impl FnOnce(&Path)) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        (&self.text, &*JDK, fs::read(JDK.join("release")).unwrap()).hash(&mut hasher);
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{:x}", self.name(), hasher.finish()));
        fs::create_dir_all(&folder).unwrap();

        let path = folder.join(name);
        let lock = fs::File::create(path.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        if !path.exists() {
            let draft = path.with_extension("draft");
            make(&draft);
            fs::rename(draft, &path).unwrap();
        }
        path
    }

    fn class_path(&self, classes: &Path) -> std::ffi::OsString {
        env::join_paths([classes].into_iter().chain(self.header("jars").into_iter().map(Path::new))).unwrap()
    }
}
