//! JNI, foreign functions, native libraries, and the symbols that stand in for `libjvm.so`.
//!
//! C code runs on the OS thread's own stack, with the thread stopped, so a collection does not wait for it.
//!
//! | Module | Job |
//! |---|---|
//! | `foreign` | calls a native method's C function |
//! | `binding` | finds that function |
//! | `abi` | C's calling convention, for each architecture |
//! | `env` | the way in from C, and Rust functions as JNI functions |
//! | `functions` | the table of JNI functions |
//! | `handles` | what a `jobject` is |
//! | `classes`, `members`, `strings`, `arrays`, `exceptions`, `objects` | the JNI functions |
//! | `linker` | the downcalls and upcalls of `java.lang.foreign` |
//! | `java_vm` | the invocation interface |
//! | `exports`, `absent` | the `JVM_*` and `jio_*` symbols |
//! | `image` | stands in for libjimage |
//! | `signals` | the process's signal handlers |
//! | `crash` | the report of a fatal signal |

mod abi;
mod absent;
mod arrays;
mod binding;
mod classes;
mod crash;
mod env;
mod exceptions;
mod exports;
mod foreign;
mod functions;
mod handles;
mod image;
mod java_vm;
mod linker;
mod members;
mod objects;
mod signals;
mod strings;

use std::mem::MaybeUninit;

pub(crate) use self::foreign::call_foreign;
pub(crate) use self::linker::downcall;
pub use self::signals::dump_threads_on_quit;

pub(crate) const TABLES: &[crate::table::Table] = &[image::TABLE, linker::TABLE, signals::TABLE];

/// Sets the process up as the JDK's native libraries expect to find it.
pub fn prepare_process() {
    crate::management::note_start();
    signals::ignore_write_failures();
    crash::report_fatal_signals();
    raise_descriptor_limit();
}

/// As HotSpot does, so that a server can have more than 1,024 connections.
fn raise_descriptor_limit() {
    let mut limit = MaybeUninit::uninit();
    // SAFETY: the limit is read only if it was written.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, limit.as_mut_ptr()) == 0 {
            let hard = limit.assume_init().rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: hard, rlim_max: hard });
        }
    }
}
