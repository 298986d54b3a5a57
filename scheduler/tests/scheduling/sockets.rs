//! Readiness of real sockets.

use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use weft_scheduler::{Cause, Interest, Outcome, Readiness, Task, Wait};

use crate::harness::{Job, Mount, Rig, eventually, leak, waits};

/// A blocking end and a non-blocking one.
pub fn socket_pair() -> (UnixStream, UnixStream) {
    let (near, far) = UnixStream::pair().unwrap();
    far.set_nonblocking(true).unwrap();
    (near, far)
}

/// Reads or writes some of `buffer` as an embedder would. Returns `None` if the task must wait.
pub fn transfer(mount: &Mount, mut socket: &UnixStream, interest: Interest, buffer: &mut [u8]) -> Option<usize> {
    let (scheduler, fd) = (mount.carrier.scheduler(), socket.as_raw_fd());
    loop {
        if scheduler.begin_attempt(fd, interest) {
            match if interest == Interest::Read { socket.read(buffer) } else { socket.write(buffer) } {
                Ok(count) => {
                    if count < buffer.len() {
                        scheduler.note_drained(fd, interest);
                    }
                    return Some(count);
                }
                Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
            }
        }
        if scheduler.wait_ready(fd, interest, mount.job).unwrap() == Readiness::Pending {
            return None;
        }
    }
}

/// A task that reads `bytes` bytes, or to the end of the stream.
pub fn spawn_reader(rig: Rig, socket: UnixStream, mut bytes: usize) -> Job {
    rig.spawn(move |mount| {
        while bytes > 0 {
            match transfer(mount, &socket, Interest::Read, &mut [0; 4096]) {
                Some(0) => break,
                Some(count) => bytes -= count,
                None => return waits(Cause::Io),
            }
        }
        Outcome::Ended
    })
}

#[test]
fn many_connections_echo() {
    const TRIPS: usize = 200;
    let (rig, received) = (Rig::new(3), leak(AtomicUsize::new(0)));
    let spawn_end = |socket: UnixStream, mut my_turn: bool| {
        socket.set_nonblocking(true).unwrap();
        let mut steps = 2 * TRIPS;
        rig.spawn(move |mount| {
            while steps > 0 {
                let (interest, length) = if my_turn { (Interest::Write, 1) } else { (Interest::Read, 2) };
                let Some(count) = transfer(mount, &socket, interest, &mut [0; 2][..length]) else {
                    return waits(Cause::Io);
                };
                received.fetch_add(if my_turn { 0 } else { count }, SeqCst);
                (my_turn, steps) = (!my_turn, steps - 1);
            }
            Outcome::Ended
        })
    };
    let connect = |_| {
        let (near, far) = socket_pair();
        [spawn_end(near, true), spawn_end(far, false)]
    };
    (0..40).flat_map(connect).collect::<Vec<_>>().into_iter().for_each(Job::join);
    assert_eq!(received.load(SeqCst), 40 * 2 * TRIPS);
}

#[test]
fn a_writer_waits_for_room() {
    const BYTES: usize = 8 << 20;
    let (rig, (mut near, far)) = (Rig::new(1), socket_pair());
    let mut left = vec![0; BYTES];
    let writer = rig.spawn(move |mount| {
        while !left.is_empty() {
            let Some(count) = transfer(mount, &far, Interest::Write, &mut left) else { return waits(Cause::Io) };
            left.truncate(left.len() - count);
        }
        Outcome::Ended
    });
    writer.await_wait(Cause::Io);
    near.read_exact(&mut vec![0; BYTES]).unwrap();
    writer.join();
}

#[test]
fn the_end_of_a_stream_is_read_after_a_short_read() {
    let rig = Rig::new(1);
    for _ in 0..50 {
        let (mut near, far) = socket_pair();
        let reader = spawn_reader(rig, far, usize::MAX);
        reader.await_wait(Cause::Io);
        near.write_all(b"last").unwrap();
        near.shutdown(Shutdown::Write).unwrap();
        reader.join();
    }
}

#[test]
fn forgetting_wakes_the_waiter_and_the_number_can_be_used_again() {
    let (rig, (_old_near, far), (mut near, new_far)) = (Rig::new(2), socket_pair(), socket_pair());
    let fd = far.as_raw_fd();
    let mut has_waited = false;
    let waiter = rig.spawn(move |mount| {
        if std::mem::replace(&mut has_waited, true) {
            return Outcome::Ended;
        }
        assert_eq!(rig.scheduler.wait_ready(fd, Interest::Read, mount.job).unwrap(), Readiness::Pending);
        waits(Cause::Io)
    });
    waiter.await_wait(Cause::Io);
    rig.scheduler.forget(fd);
    waiter.join();

    // SAFETY: both descriptors are open, and this test owns them.
    assert_eq!(unsafe { libc::dup2(new_far.as_raw_fd(), fd) }, fd);
    let reader = spawn_reader(rig, far, 1);
    reader.await_wait(Cause::Io);
    near.write_all(b"x").unwrap();
    reader.join();
}

#[test]
fn a_thread_off_the_carriers_can_wait_for_a_socket() {
    let (rig, (mut near, far)) = (Rig::new(2), socket_pair());
    let [platform, gone] = [(); 2].map(|()| Job::new(|_| unreachable!("it is never spawned")));
    for job in [gone, platform] {
        assert_eq!(rig.scheduler.wait_ready(far.as_raw_fd(), Interest::Read, job).unwrap(), Readiness::Pending);
    }
    rig.scheduler.stop_waiting(far.as_raw_fd(), Interest::Read, gone);
    let [platform_thread, gone_thread] = [platform, gone].map(|job| {
        let thread = std::thread::spawn(move || job.header().block(Wait::untimed(Cause::Io)));
        job.await_wait(Cause::Io);
        thread
    });
    near.write_all(b"x").unwrap();
    eventually("the thread wakes", || platform_thread.is_finished());
    assert!(gone.header().waiting().is_some());
    rig.scheduler.wake(gone);
    gone_thread.join().unwrap();
}

#[test]
fn a_raised_edge_ends_the_next_wait_alone() {
    let (rig, (_near, far), job) = (Rig::new(1), socket_pair(), Job::new(|_| Outcome::Ended));
    rig.scheduler.raise(far.as_raw_fd(), Interest::Read);
    let answers = [(); 2].map(|()| rig.scheduler.wait_ready(far.as_raw_fd(), Interest::Read, job).unwrap());
    assert_eq!(answers, [Readiness::Ready, Readiness::Pending]);
}

#[test]
fn a_descriptor_that_cannot_be_polled_is_an_error() {
    let (rig, job) = (Rig::new(1), Job::new(|_| Outcome::Ended));
    let file = std::fs::File::open(std::env::current_exe().unwrap()).unwrap();
    for (fd, code) in [(-1, libc::EBADF), (i32::MAX, libc::EBADF), (file.as_raw_fd(), libc::EPERM)] {
        assert_eq!(rig.scheduler.wait_ready(fd, Interest::Read, job).unwrap_err().raw_os_error(), Some(code));
        rig.scheduler.forget(fd);
    }
}
