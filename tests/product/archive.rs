//! The archive of ROM classes: it fills by itself, follows its sources, and no fault of it shows in a run.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::support::{Program, command, endless_command, in_project, jdk_tool, run, trials, weft, weft_path};

pub fn trials() -> Vec<Trial> {
    trials![
        fills_by_itself_and_is_private,
        follows_a_jar_with_the_same_size_and_time,
        follows_a_change_in_the_jdk,
        verifies_again_when_a_relation_changes,
        outlasts_racing_writers,
        outlasts_a_kill_in_mid_write,
        outlasts_a_full_disk,
        is_not_written_when_memory_is_short,
        outlasts_a_home_that_cannot_be_written,
        replaces_a_damaged_file,
        refuses_that_of_another_weft,
        is_bounded,
    ]
}

const COLD: &str = "cold woof Optional.empty\n";
const WARM: &str = "warm woof Optional.empty\n";
const DRAFT: &str = "weft-archive.draft";

/// A home folder that holds the classes of `Kennel`.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("déjà vu ").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        for class in Program::read(in_project("tests/subjects/Kennel.java")).classes().read_dir().unwrap().flatten() {
            fs::copy(class.path(), folder.path().join(class.file_name())).unwrap();
        }
        Home(folder)
    }

    fn warmed() -> Self {
        let home = Self::new();
        assert_eq!([home.run(), home.run()], [COLD, WARM]);
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn cache(&self) -> PathBuf {
        self.path(".cache/weft")
    }

    fn enter(&self, mut command: Command) -> Command {
        command.current_dir(&self.0).env("HOME", self.0.path()).env_remove("XDG_CACHE_HOME");
        command.env("JAVA_HOME", &*crate::support::JDK);
        command
    }

    fn run_with(&self, arguments: &[&str]) -> String {
        let outcome = run(self.enter(weft()).args(arguments));
        assert_eq!(outcome.stderr, "");
        outcome.success()
    }

    fn run(&self) -> String {
        self.run_with(&["Kennel"])
    }

    fn files(&self) -> Vec<PathBuf> {
        self.cache().read_dir().unwrap().map(|file| file.unwrap().path()).collect()
    }

    fn only_file(&self) -> PathBuf {
        let [file] = self.files().try_into().unwrap();
        file
    }

    /// Replaces a word in a class file with one as long.
    fn alter(&self, class: &str, old: &str, new: &str) {
        let mut bytes = fs::read(self.path(class)).unwrap();
        let start = bytes.windows(old.len()).position(|word| word == old.as_bytes()).unwrap();
        bytes[start..][..old.len()].copy_from_slice(new.as_bytes());
        fs::write(self.path(class), bytes).unwrap();
    }
}

fn is_not_written_when_memory_is_short() {
    let home = Home::new();
    assert_eq!([home.run_with(&["-XX:MaxRAM=4m", "-Xmx32m", "Kennel"]), home.run(), home.run()], [COLD, COLD, WARM]);
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn overwrite(file: &Path, bytes: &[u8]) {
    set_mode(file, 0o600);
    fs::write(file, bytes).unwrap();
}

fn fills_by_itself_and_is_private() {
    let home = Home::new();
    assert_eq!(home.run_with(&["--archive=off", "Kennel"]), COLD);
    assert!(!home.path(".cache").exists());
    assert_eq!(home.run(), COLD);
    let (file, written) = (home.only_file(), home.only_file().metadata().unwrap());
    assert_eq!((home.cache().metadata().unwrap().mode() & 0o777, written.mode() & 0o777), (0o700, 0o400));

    // Its classes are found there, so there is nothing to add.
    assert_eq!(home.run(), WARM);
    assert_eq!(file.metadata().unwrap().modified().unwrap(), written.modified().unwrap());
    assert_eq!(home.run_with(&["--archive=off", "Kennel"]), COLD);
    assert_eq!([(); 2].map(|()| home.run_with(&["--archive=other/place", "Kennel"])), [COLD, WARM]);

    set_mode(&file, 0o666);
    assert_eq!([home.run(), home.run()], [COLD, WARM]);
    set_mode(&home.cache(), 0o777);
    assert_eq!([home.run(), home.run()], [COLD, COLD]);
}

fn follows_a_jar_with_the_same_size_and_time() {
    let home = Home::new();
    let pack = || {
        let options =
            ["--create", "--no-compress", "--date=2020-01-01T00:00:00Z", "--file=new.jar", "--main-class=Kennel"];
        let classes = ["Kennel", "Breeder", "Animal", "Dog"].map(|name| format!("{name}.class"));
        run(home.enter(jdk_tool("jar")).args(options).args(classes)).success();
        let bytes = fs::read(home.path("new.jar")).unwrap();
        fs::write(home.path("kennel.jar"), &bytes).unwrap();
        File::open(home.path("kennel.jar")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        bytes.len()
    };
    let launch = || home.run_with(&["-jar", "kennel.jar"]);
    let size = pack();
    assert_eq!([launch(), launch()], [COLD, WARM]);
    home.alter("Dog.class", "woof", "meow");
    assert_eq!(pack(), size);
    assert_eq!(launch(), "warm meow Optional.empty\n");
}

fn follows_a_change_in_the_jdk() {
    const CLASS: &str = "patch/java/util/Optional.class";
    let home = Home::new();
    fs::create_dir_all(home.path(CLASS).parent().unwrap()).unwrap();
    // This run ends in `System.exit`.
    assert_eq!(home.run_with(&["Kennel", CLASS]), COLD);
    home.alter(CLASS, "Optional.empty", "Optional.EMPTY");
    assert_eq!(home.run_with(&["--patch-module=java.base=patch", "Kennel"]), "warm woof Optional.EMPTY\n");
    assert_eq!(home.run(), WARM);
}

fn verifies_again_when_a_relation_changes() {
    let home = Home::warmed();
    let fails_as_without = |message| {
        let [with, without] = [&[][..], &["--archive=off"]].map(|it| run(home.enter(weft()).args(it).arg("Kennel")));
        with.assert_fails_with(message);
        assert_eq!(with.stderr, without.stderr);
    };
    home.alter("Dog.class", "Animal", "Fungus");
    fails_as_without("java.lang.VerifyError");
    fs::remove_file(home.path("Animal.class")).unwrap();
    fails_as_without("java.lang.NoClassDefFoundError: Animal");
}

fn outlasts_racing_writers() {
    let home = Home::new();
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert!([COLD, WARM].contains(&&*home.run())));
        }
    });
    assert_eq!((home.run(), home.files().len()), (WARM.into(), 1));
}

fn outlasts_a_kill_in_mid_write() {
    let home = Home::new();
    let draft = home.cache().join(DRAFT);
    let mut writer = home.enter(endless_command(weft_path())).arg("Kennel").stdout(Stdio::null()).spawn().unwrap();
    while !draft.exists() && writer.try_wait().unwrap().is_none() {
        thread::yield_now();
    }
    writer.kill().unwrap();
    writer.wait().unwrap();
    // If the kill came too late, the whole archive is turned back into a draft.
    fs::rename(home.only_file(), &draft).unwrap();
    assert_eq!([home.run(), home.run()], [COLD, WARM]);
    assert_ne!(home.only_file(), draft);
}

/// A limit on the size of files fails the write part of the way through. It would also apply to compiled code's memory.
fn outlasts_a_full_disk() {
    let home = Home::new();
    let mut limited = home.enter(command("sh"));
    let outcome = run(limited.args(["-c", r#"ulimit -f 100 && exec "$0" -Xint Kennel"#]).arg(weft_path()));
    assert_eq!(outcome.stderr, "");
    assert_eq!((outcome.success(), home.files()), (COLD.into(), vec![]));
}

fn outlasts_a_home_that_cannot_be_written() {
    let home = Home::new();
    // Not even root can make a folder in the first.
    for place in [PathBuf::from("/proc"), home.path("absent"), home.path("Dog.class")] {
        let outcome = run(home.enter(weft()).env("HOME", place).arg("Kennel"));
        assert_eq!(outcome.stderr, "");
        assert_eq!(outcome.success(), COLD);
    }
    assert!(!home.path("absent").exists());
}

fn replaces_a_damaged_file() {
    let home = Home::warmed();
    let (file, whole) = (home.only_file(), fs::read(home.only_file()).unwrap());
    let flipped = [0, 60, whole.len() / 2, whole.len() - 1].map(|place| {
        let mut bytes = whole.clone();
        bytes[place] ^= 1;
        bytes
    });
    for damaged in flipped.into_iter().chain([Vec::new(), whole[..whole.len() / 2].to_vec(), vec![0; whole.len()]]) {
        overwrite(&file, &damaged);
        assert_eq!(home.run(), COLD);
    }
    assert_eq!(home.run(), WARM);
}

fn refuses_that_of_another_weft() {
    let home = Home::warmed();
    let first = home.only_file();
    run(command("cp").arg(weft_path()).arg(home.path("other"))).success();
    let other = || run(home.enter(command(home.path("other"))).arg("Kennel")).success();
    assert_eq!(other(), COLD);
    let second = home.files().into_iter().find(|file| *file != first).unwrap();
    overwrite(&second, &fs::read(first).unwrap());
    assert_eq!([other(), other(), home.run()], [COLD, WARM, WARM]);
}

fn is_bounded() {
    let home = Home::new();
    fs::create_dir_all(home.cache()).unwrap();
    set_mode(&home.cache(), 0o700);
    let names = ["notes.txt", "older.weft-archive", "newer.weft-archive"];
    for (second, name) in (0..).zip(names) {
        let file = File::create(home.cache().join(name)).unwrap();
        file.set_len(126 << 20).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(second)).unwrap();
    }
    assert_eq!([home.run(), home.run()], [COLD, WARM]);
    assert_eq!(names.map(|name| home.cache().join(name).exists()), [true, false, true]);
}
