//! The system calls that the standard library and mio lack.
#![cfg_attr(test, expect(dead_code, reason = "loom stands in for the futex and the fence"))]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use core_affinity::CoreId;

use crate::Time;

/// Sleeps while `word` holds `expected`, and may wake for no reason. Returns false if the deadline has passed.
pub(crate) fn futex_wait(word: &AtomicU32, expected: u32, deadline: Option<Time>) -> bool {
    let timeout = deadline.map(Time::as_timespec);
    let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
    // Only the bitset form takes an absolute time.
    let operation = libc::FUTEX_WAIT_BITSET | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the word and the timeout outlive the call, which only reads them.
    let result = unsafe {
        libc::syscall(libc::SYS_futex, word.as_ptr(), operation, expected, timeout, 0, libc::FUTEX_BITSET_MATCH_ANY)
    };
    result == 0 || io::Error::last_os_error().kind() != io::ErrorKind::TimedOut
}

pub(crate) fn futex_wake(word: &AtomicU32) {
    // SAFETY: the kernel uses the address only as a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, 1) };
}

fn membarrier(command: libc::c_int) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    match unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } {
        0 => Ok(()),
        _ => Err(io::Error::other(format!("membarrier failed: {}", io::Error::last_os_error()))),
    }
}

/// Allows [`heavy_fence`]. In a process that already has several threads, this takes some milliseconds.
pub(crate) fn enable_heavy_fence() -> io::Result<()> {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
}

/// Makes every running thread of the process execute a full fence.
pub(crate) fn heavy_fence() {
    membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED).expect("the process has registered for it");
}

/// Lets the calling thread run on all of `cores`.
pub(crate) fn allow_cores(cores: &[CoreId]) {
    // SAFETY: zeroes are an empty set, the ids came from such a set, and the call only reads it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        cores.iter().for_each(|core| libc::CPU_SET(core.id, &mut set));
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
}

/// A thread, as the kernel knows it.
pub(crate) struct OsThread {
    id: libc::pid_t,
    clock: libc::clockid_t,
}

impl OsThread {
    pub(crate) fn current() -> Self {
        let mut clock = 0;
        // SAFETY: the thread is alive, and `clock` is valid for the write.
        unsafe {
            libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock);
            Self { id: libc::gettid(), clock }
        }
    }

    /// Whether it is on a processor or waits for one. False if `/proc` does not tell.
    pub(crate) fn is_runnable(&self) -> bool {
        let status = std::fs::read(format!("/proc/self/task/{}/stat", self.id)).unwrap_or_default();
        // The state follows the thread's name, which is in brackets and may have any bytes.
        status.rsplit(|&byte| byte == b')').next().is_some_and(|rest| rest.starts_with(b" R"))
    }

    pub(crate) fn cpu_used(&self) -> Duration {
        let mut used = Time::default().as_timespec();
        // SAFETY: `used` is valid for the write.
        unsafe { libc::clock_gettime(self.clock, &mut used) };
        Duration::new(used.tv_sec as u64, used.tv_nsec as u32)
    }
}

/// A descriptor that becomes readable at a given moment. `epoll`'s own timeout counts in whole milliseconds.
pub(crate) struct Alarm(OwnedFd);

impl Alarm {
    pub(crate) fn new() -> io::Result<Self> {
        // SAFETY: the call takes no pointer.
        match unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC | libc::TFD_NONBLOCK) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, and nothing else owns it.
            fd => Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) })),
        }
    }

    /// Replaces the earlier setting. `moment` is not zero, which would turn the alarm off.
    pub(crate) fn set(&self, moment: Time) {
        let setting = libc::itimerspec { it_interval: Time::default().as_timespec(), it_value: moment.as_timespec() };
        // SAFETY: the call only reads `setting`.
        unsafe { libc::timerfd_settime(self.as_raw_fd(), libc::TFD_TIMER_ABSTIME, &setting, ptr::null_mut()) };
    }
}

impl AsRawFd for Alarm {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

pub(crate) fn is_open(fd: RawFd) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::fcntl(fd, libc::F_GETFD) != -1 }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    #[test]
    fn a_thread_is_runnable_until_it_blocks() {
        let ((tell, told), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let sleeper = thread::Builder::new().name("a) R (b".into()).spawn(move || {
            tell.send((OsThread::current().is_runnable(), OsThread::current())).unwrap();
            released.recv().unwrap_err();
        });
        let (was_runnable, os_thread) = told.recv().unwrap();
        assert!(was_runnable);
        while os_thread.is_runnable() {
            thread::yield_now();
        }
        drop(release);
        sleeper.unwrap().join().unwrap();
    }
}
