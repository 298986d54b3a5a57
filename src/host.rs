//! The processors and memory of the machine, and the limits that control groups set on them.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{fs, mem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host {
    /// Those that the process may be scheduled on.
    pub processors: NonZeroUsize,
    pub memory_bytes: usize,
    pub limits: Limits,
}

/// The tightest of any group that the process is in, directly or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// The quota of CPU time, rounded up, as on HotSpot.
    pub processors: Option<NonZeroUsize>,
    pub memory_bytes: Option<usize>,
}

impl Host {
    pub fn survey() -> Self {
        // SAFETY: an empty set is all zeros, and its size goes with it. `sysconf` has no precondition.
        let (processors, memory_bytes) = unsafe {
            let mut set: libc::cpu_set_t = mem::zeroed();
            let processors = match libc::sched_getaffinity(0, size_of_val(&set), &mut set) {
                0 => libc::CPU_COUNT(&set) as usize,
                _ => libc::sysconf(libc::_SC_NPROCESSORS_ONLN) as usize,
            };
            (processors, libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE))
        };
        let read = |file| String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned();
        Self {
            processors: NonZeroUsize::new(processors).unwrap_or(NonZeroUsize::MIN),
            memory_bytes: memory_bytes as usize,
            limits: Limits::of(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo")),
        }
    }
}

impl Limits {
    fn of(groups: &str, mounts: &str) -> Self {
        // No limit is `max` or `-1`, which do not parse.
        let numbers = |folder: &Path, files: &[&str]| -> Vec<usize> {
            let texts = files.iter().map_while(|file| fs::read_to_string(folder.join(file)).ok());
            texts.collect::<String>().split_whitespace().map_while(|number| number.parse().ok()).collect()
        };
        let processors = |folder: PathBuf, files| match numbers(&folder, files)[..] {
            [quota, period @ (1..)] => NonZeroUsize::new(quota.div_ceil(period)),
            _ => None,
        };
        let bytes = |folder: PathBuf, file| numbers(&folder, &[file]).first().copied();
        let of = |controller| folders(groups, mounts, controller).into_iter();
        let old_quotas = of("cpu").map(|folder| processors(folder, &["cpu.cfs_quota_us", "cpu.cfs_period_us"]));
        let old_sizes = of("memory").map(|folder| bytes(folder, "memory.limit_in_bytes"));
        Self {
            processors: of("").map(|folder| processors(folder, &["cpu.max"])).chain(old_quotas).flatten().min(),
            memory_bytes: of("").map(|folder| bytes(folder, "memory.max")).chain(old_sizes).flatten().min(),
        }
    }
}

/// The folders of the process's group for a controller of version 1, and of the groups around it. Version 2 has one
/// hierarchy, whose controller is the empty name.
fn folders(groups: &str, mounts: &str, controller: &str) -> Vec<PathBuf> {
    let is_in = |list: &str| list.split(',').any(|name| name == controller);
    let group = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        is_in(controllers).then_some(Path::new(group))
    });
    let Some(group) = group else { return Vec::new() };
    let mount = |line: &str| {
        let (place, source) = line.split_once(" - ")?;
        let (kind, options) = (source.split(' ').next()?, source.rsplit(' ').next()?);
        let fits = if controller.is_empty() { kind == "cgroup2" } else { kind == "cgroup" && is_in(options) };
        let mut paths = place.split(' ').skip(3).map(|path| path.replace(r"\040", " ").replace(r"\134", r"\"));
        fits.then(|| paths.next().zip(paths.next()))?
    };
    let within = |(root, mount_point): (String, String)| {
        // A container is shown its own group as the root, and may be told a name for it that the mount does not know.
        let inside = group.strip_prefix(root).unwrap_or(Path::new(""));
        inside.ancestors().map(|group| Path::new(&mount_point).join(group)).collect::<Vec<_>>()
    };
    mounts.lines().filter_map(mount).flat_map(within).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `mounts` has the root, the folder and the kernel's description of each hierarchy.
    fn limits(groups: &str, mounts: &[(&str, &str, &str)], files: &[(&str, &str)]) -> (Option<usize>, Option<usize>) {
        let top = tempfile::Builder::new().prefix("control groups").tempdir().unwrap();
        for (file, text) in files {
            let path = top.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let top = top.path().to_str().unwrap().replace(' ', r"\040");
        let line =
            |(root, folder, source): &(_, _, _)| format!("3 2 0:9 {root} {top}/{folder} rw shared:4 - {source}\n");
        let limits = Limits::of(groups, &mounts.iter().map(line).collect::<String>());
        (limits.processors.map(usize::from), limits.memory_bytes)
    }

    #[test]
    fn the_tightest_limit_of_any_enclosing_group_applies() {
        let files = [
            ("pod/memory.max", "4000"),
            ("pod/cpu.max", "150000 100000"),
            ("pod/app/memory.max", "max"),
            ("pod/app/cpu.max", "max 100000"),
            ("pod/side:car/memory.max", "3000"),
            ("pod/side:car/cpu.max", "1000 100000"),
        ];
        let of = |groups| limits(groups, &[("/", "", "cgroup2 cgroup2 rw,nsdelegate")], &files);
        assert_eq!(of("0::/pod/app\n"), (Some(2), Some(4000)));
        assert_eq!(of("0::/pod/side:car\n"), (Some(1), Some(3000)));
        assert_eq!(of("0::/\n"), (None, None));
        assert_eq!(of(""), (None, None));
    }

    #[test]
    fn version_1_has_a_hierarchy_for_each_controller() {
        let mounts = [
            ("/docker/1f", "cpuset", "cgroup cgroup rw,cpuset"),
            ("/docker/1f", "cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct"),
            ("/docker/1f", "memory", "cgroup cgroup rw,memory"),
            ("/", "unified", "cgroup2 cgroup2 rw"),
        ];
        let files = [
            ("cpu,cpuacct/cpu.cfs_quota_us", "-1"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000"),
            ("cpu,cpuacct/inner/cpu.cfs_quota_us", "125000"),
            ("cpu,cpuacct/inner/cpu.cfs_period_us", "50000"),
            ("memory/memory.limit_in_bytes", "5000"),
            ("memory/inner/memory.limit_in_bytes", "2000"),
        ];
        let of =
            |group| limits(&format!("6:cpuset:/\n5:cpu,cpuacct:{group}\n4:memory:{group}\n0::/\n"), &mounts, &files);
        assert_eq!(of("/docker/1f"), (None, Some(5000)));
        assert_eq!(of("/docker/1f/inner"), (Some(3), Some(2000)));
        assert_eq!(of("/"), (None, Some(5000)));
    }
}
