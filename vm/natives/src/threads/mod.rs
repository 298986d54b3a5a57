//! Threads, monitors, and the sockets of virtual threads.
//!
//! A virtual thread is the JDK's `BoundVirtualThread`, which reaches the same natives as a platform thread, mounted on
//! weft's scheduler. One that is given a scheduler of its own is the JDK's `VirtualThread`, and runs as it is written.
//!
//! | Module | Job |
//! |---|---|
//! | `object` | a `java.lang.Thread` and its record |
//! | `platform` | the start and end of platform threads |
//! | `virtual_threads` | the same for virtual threads |
//! | `construction` | making virtual threads |
//! | `custom_schedulers` | the monitors and waits of the JDK's own `VirtualThread` |
//! | `waits` | yield, sleep, park, join, `wait` and interrupts |
//! | `sockets` | waiting for sockets, and reading and writing them |
//! | `inspect` | states, lists and stack traces of threads |

mod construction;
mod custom_schedulers;
mod inspect;
mod object;
mod platform;
mod sockets;
mod virtual_threads;
mod waits;

pub(crate) use self::custom_schedulers::{host_of, is_guest, is_new_guest, resting_place, unmount_guest, wait_of};
pub(crate) use self::object::{is_virtual, record_of, status};
pub(crate) use self::platform::{all, census, platform_records, reset_peak};
pub use self::platform::{attach_current, create_main_thread, detach_current, end_main_thread, start_platform};
pub(crate) use self::virtual_threads::{begin as begin_virtual, end as end_virtual};
use crate::table::Table;

pub const TABLES: &[Table] = &[
    object::TABLE,
    platform::TABLE,
    virtual_threads::TABLE,
    construction::TABLE,
    custom_schedulers::TABLE,
    waits::TABLE,
    inspect::TABLE,
    sockets::TABLE,
];
