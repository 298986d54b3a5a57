//! What the JDK's class library and its native libraries need from a VM.
//!
//! | Module | Job |
//! |---|---|
//! | `table` | the one table of the JDK methods that weft implements in Rust |
//! | `system` | objects, arrays, `Unsafe`, references, properties and the process |
//! | `kernels` | the inner loops of strings, checksums, digests, ciphers and big integers |
//! | `reflect` | classes, loaders, modules and core reflection |
//! | `invoke` | `java.lang.invoke` |
//! | `stacks` | stack traces, stack walkers and `Continuation` |
//! | `threads` | threads, monitors, and the sockets of virtual threads |
//! | `diagnosis` | the series, thread dumps and deadlocks that an operator sees |
//! | `management` | `java.lang.management` |
//! | `jni` | JNI, foreign functions, crash reports, and the symbols that stand in for `libjvm.so` |
//! | `white_box` | how a test decides which methods are compiled |

pub mod diagnosis;
mod invoke;
mod jni;
mod kernels;
mod management;
mod reflect;
mod stacks;
mod system;
mod table;
pub mod threads;
mod white_box;

use weft_runtime::Natives;

pub use crate::jni::{dump_threads_on_quit, prepare_process};

const TABLES: &[&[table::Table]] = &[
    system::TABLES,
    kernels::TABLES,
    reflect::TABLES,
    invoke::TABLES,
    stacks::TABLES,
    threads::TABLES,
    jni::TABLES,
    management::TABLES,
    white_box::TABLES,
];

pub const NATIVES: Natives = Natives {
    replacements: table::replacements,
    call_foreign: jni::call_foreign,
    downcall: jni::downcall,
    collection_finished: |report| {
        if report.has_pending_references {
            system::references_pending();
        }
        management::note_collection(report);
    },
    begin_thread: threads::begin_virtual,
    end_thread: threads::end_virtual,
    unmount_guest: threads::unmount_guest,
};
