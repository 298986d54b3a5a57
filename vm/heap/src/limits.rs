//! The memory that the process may use.

use std::fs;
use std::path::Path;

/// The machine's memory, or the tightest limit of the process's control groups if that is less.
pub fn available_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let physical = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit = cgroup_limit(Path::new("/sys/fs/cgroup"), &groups);
    limit.unwrap_or(usize::MAX).min(physical as usize)
}

/// `groups` has a line `id:controllers:path` for each hierarchy. Version 2 names no controllers.
fn cgroup_limit(mount: &Path, groups: &str) -> Option<usize> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = if controllers.is_empty() {
            (mount.to_owned(), "memory.max")
        } else if controllers.split(',').any(|name| name == "memory") {
            (mount.join("memory"), "memory.limit_in_bytes")
        } else {
            return None;
        };
        let read = |group| fs::read_to_string(root.join(group).join(file)).ok();
        let limits = Path::new(group).ancestors().filter_map(read);
        limits.filter_map(|text| text.trim().parse().ok()).min()
    };
    groups.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_of_any_enclosing_group_applies() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in
            [("pod/memory.max", "4000\n"), ("pod/app/memory.max", "max\n"), ("memory/memory.limit_in_bytes", "3000\n")]
        {
            let path = mount.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, limit).unwrap();
        }
        let limit = |groups| cgroup_limit(mount.path(), groups);
        assert_eq!(limit("0::/pod/app\n"), Some(4000));
        // In a container, version 1 names a group of the host's that is mounted as the root.
        assert_eq!(limit("5:cpu:/pod\n4:memory:/docker/1f\n"), Some(3000));
        assert_eq!(limit("5:cpu:/pod\n0::/\n"), None);
    }
}
