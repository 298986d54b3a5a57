//! Every thread, in the format of `jcmd Thread.dump_to_file -format=json`, written as it is gathered.
//!
//! As there, a `long` is a string. Two fields are weft's own, and appear only when something is wrong: a thread's
//! `stackMissing`, and the dump's `incomplete`.

use std::io::{self, Write};
use std::process;
use std::time::SystemTime;

use serde_json::{Value, json};
use weft_metrics::threads::{Awaiting, Container, DumpItem, DumpedThread, HeldMonitor, Member};

use crate::Settings;

pub fn write(out: &mut impl Write, settings: &Settings) -> io::Result<()> {
    let (pid, version) = (process::id(), Value::from(&*settings.java_version));
    write!(out, r#"{{"threadDump":{{"processId":"{pid}","time":"{}","runtimeVersion":{version},"#, now())?;
    out.write_all(br#""threadContainers":["#)?;
    // How many threads the container that is open has so far.
    let mut count: Option<u64> = None;
    let mut is_cut_short = false;
    (settings.probes.dump)(&mut |item| match item {
        DumpItem::Container(container) => {
            if let Some(count) = count.replace(0) {
                close_container(out, count)?;
                out.write_all(b",")?;
            }
            open_container(out, &container)
        }
        DumpItem::Thread(thread) => {
            out.write_all(if count == Some(0) { b"\n" } else { b",\n" })?;
            count = count.map(|count| count + 1);
            write_thread(out, &thread)
        }
        DumpItem::CutShort => {
            is_cut_short = true;
            Ok(())
        }
    })?;
    count.map_or(Ok(()), |count| close_container(out, count))?;
    writeln!(out, "]{}}}}}", if is_cut_short { r#","incomplete":true"# } else { "" })
}

fn now() -> humantime::Rfc3339Timestamp {
    humantime::format_rfc3339_micros(SystemTime::now())
}

fn open_container(out: &mut impl Write, Container { name, parent, owner }: &Container) -> io::Result<()> {
    let (name, parent, owner) = (json!(name), json!(parent), json!(owner.map(|id| id.to_string())));
    write!(out, "\n{{\"container\":{name},\"parent\":{parent},\"owner\":{owner},\"threads\":[")
}

fn close_container(out: &mut impl Write, count: u64) -> io::Result<()> {
    write!(out, r#"],"threadCount":"{count}"}}"#)
}

fn write_thread(out: &mut impl Write, thread: &DumpedThread) -> io::Result<()> {
    let Member { identity, blocker } = &thread.member;
    write!(out, r#"{{"tid":"{}","time":"{}","#, identity.id, now())?;
    if identity.is_virtual {
        out.write_all(br#""virtual":true,"#)?;
    }
    write!(out, r#""name":{},"state":"{}","#, json!(identity.name), thread.state.label())?;
    match blocker.as_ref().map(|blocker| (blocker.awaiting, json!(blocker.object))) {
        Some((Awaiting::Entry, object)) => write!(out, r#""blockedOn":{object},"#)?,
        Some((Awaiting::Notification, object)) => write!(out, r#""waitingOn":{object},"#)?,
        Some((Awaiting::Unpark, object)) => write!(out, r#""parkBlocker":{{"object":{object}}},"#)?,
        Some((Awaiting::Initialization, _)) | None => {}
    }
    if thread.stack.is_none() {
        out.write_all(br#""stackMissing":true,"#)?;
    }
    if !thread.monitors.is_empty() {
        let locks = |held: &[HeldMonitor]| held.iter().map(|it| json!(it.object)).collect::<Value>();
        let by_frame = thread.monitors.chunk_by(|one, other| one.depth == other.depth);
        let owned: Value = by_frame.map(|held| json!({ "depth": held[0].depth, "locks": locks(held) })).collect();
        write!(out, r#""monitorsOwned":{owned},"#)?;
    }
    out.write_all(br#""stack":"#)?;
    let stack: Vec<&str> = thread.stack.iter().flatten().map(|frame| &*frame.text).collect();
    serde_json::to_writer(&mut *out, &stack)?;
    out.write_all(b"}")
}
