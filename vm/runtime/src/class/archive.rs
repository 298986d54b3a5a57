//! Which archive of ROM classes a run uses, and when it is written. It is a cache, so its failures go unreported.

use std::{env, fs, path};

use weft_classfile::archive;

use crate::options::Options;
use crate::{Context, vm};

/// It must come before the first symbol.
pub(crate) fn open(options: &Options) {
    let Some(folder) = &options.archive else { return };
    let search_paths = ["java.class.path", "jdk.module.path"].into_iter().filter_map(|key| options.properties.get(key));
    let entries: Vec<_> = search_paths.flat_map(env::split_paths).map(|entry| path::absolute(entry).ok()).collect();
    let _ = archive::open(folder, (&options.jdk, &options.main.name, entries));
}

/// For the end of a run. Daemon threads get no more time than they would have had without it.
pub fn save(cx: &mut Context) {
    if archive::is_outdated() && has_room_to_save() {
        let _ = cx.with_world_stopped(|_| archive::save());
    }
}

/// Saving copies the classes, which are part of what the process holds. A cgroup would kill it for going past its limit.
fn has_room_to_save() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let held = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB")?.trim().parse().ok());
    held.is_none_or(|kibibytes: usize| kibibytes * 1024 <= vm().options.allowance.memory_bytes / 2)
}
