//! The sockets of virtual threads. The JDK's `Poller` and its threads give way to the carriers' own polling.

use std::ffi::CStr;
use std::io;
use std::os::fd::RawFd;
use std::time::Duration;

use weft_runtime::execution::frame::Saved;
use weft_runtime::metrics::{Cause, Time};
use weft_runtime::scheduler::{Interest, Readiness};
use weft_runtime::thread::{Suspension, scheduler};
use weft_runtime::{
    Context, Exception, Local, Ref, Result, Slot, Step, Thrown, class_of, frameless, known_class, known_field, leaf,
    native, object, vm,
};

use super::waits::deadline_after;
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "sun/nio/ch/Poller" {
        "<clinit>" => leaf!(|_: &mut Context| ()),
        "poll" "(IIJLjava/util/function/BooleanSupplier;)V" => frameless!(|_, _| true, poll),
        "pollSelector" => native!(|cx: &mut Context, fd: RawFd, nanos: i64| poll(cx, fd, libc::POLLIN.into(), nanos)),
        "stopPoll" "(II)V" => leaf!(|_: &mut Context, fd: RawFd, event: i32| scheduler().raise(fd, interest_in(event))),
    }
    "sun/nio/ch/NioSocketImpl" {
        "tryRead" => frameless!(|_, socket| is_non_blocking(socket.reference()), try_read),
        "tryWrite" => frameless!(|_, socket| is_non_blocking(socket.reference()), try_write),
    }
    "sun/nio/ch/IOUtil" {
        "read" "(Ljava/io/FileDescriptor;Ljava/nio/ByteBuffer;JLsun/nio/ch/NativeDispatcher;)I" => native!(transfer::<false>),
        "write" "(Ljava/io/FileDescriptor;Ljava/nio/ByteBuffer;JLsun/nio/ch/NativeDispatcher;)I" => native!(transfer::<true>),
    }
    "sun/nio/ch/Util" {
        "isBufferTooLarge" "(I)Z" => leaf!(is_uncached),
    }
    "sun/nio/ch/UnixDispatcher" {
        "close0" => native!(|cx: &mut Context, descriptor: Ref| close(cx, number_of(descriptor))),
        "preClose0" => native!(|cx: &mut Context, descriptor: Ref| replace(cx, number_of(descriptor))),
    }
    "sun/nio/ch/DatagramDispatcher" {
        "dup0" => native!(|cx: &mut Context, _: Ref, target: Ref| replace(cx, number_of(target))),
    }
    "sun/nio/ch/UnixFileDispatcherImpl" {
        "closeIntFD" => native!(close),
    }
    "java/io/FileDescriptor" {
        "close0" => native!(|cx: &mut Context, descriptor: Ref| close(cx, number_of(descriptor))),
    }
};

/// The values of `sun.nio.ch.IOStatus`.
const END_OF_STREAM: i32 = -1;
const UNAVAILABLE: i32 = -2;
const INTERRUPTED: i32 = -3;

fn number_of(descriptor: Ref) -> RawFd {
    known_field!(i32, "java/io/FileDescriptor", "fd").get(descriptor)
}

fn interest_in(event: i32) -> Interest {
    if event == libc::POLLIN.into() { Interest::Read } else { Interest::Write }
}

/// Forgets the descriptor, and lets the JDK's own C function close it.
fn close(cx: &mut Context, fd: RawFd) -> Step {
    scheduler().forget(fd);
    (vm().natives.call_foreign)(cx)
}

/// The same for a function that puts another file under the number, while a thread may be about to wait for it.
fn replace(cx: &mut Context, fd: RawFd) -> Step {
    let step = close(cx, fd);
    scheduler().forget(fd);
    step
}

/// Waits until the descriptor may be ready. The JDK's loop around it looks for a close, an interrupt and the timeout.
///
/// The JDK would ask again whether the channel is open. There is no need: `stopPoll` ends a later wait too.
fn poll(cx: &mut Context, fd: RawFd, event: i32, nanos: i64) -> Result<Step> {
    if cx.is_interrupted() {
        return Ok(Step::CONTINUE);
    }
    let readiness = scheduler().wait_ready(fd, interest_in(event), cx.waiter());
    if readiness.map_err(|error| cx.throw(Exception::Io, describe(&error)))? == Readiness::Ready {
        return Ok(Step::CONTINUE);
    }
    let deadline = if nanos > 0 { deadline_after(Duration::from_nanos(nanos as u64)) } else { Time::NEVER };
    let woken = |cx: &mut Context, saved: Saved, _| {
        scheduler().stop_waiting(saved.word as RawFd, interest_in(saved.count as i32), cx.waiter());
        Step::CONTINUE
    };
    let saved = Saved { word: fd as u64, count: event as u32, ..Saved::NOTHING };
    Ok(cx.suspend_then(Suspension::until(Cause::Io, deadline), woken, saved))
}

fn is_non_blocking(socket: Ref) -> bool {
    known_field!(bool, "sun/nio/ch/NioSocketImpl", "nonBlocking").get(socket)
}

/// A call that cannot block works on the array itself: no collection begins while the thread runs.
fn try_read(cx: &mut Context, socket: Ref, descriptor: Ref, mut array: Ref, offset: i32, length: i32) -> Result<Step> {
    if !is_non_blocking(socket) {
        return Ok(cx.run_original());
    }
    let fd = number_of(descriptor);
    let may_succeed = scheduler().begin_attempt(fd, Interest::Read);
    if !may_succeed && cx.carrier().is_some() && !cx.is_interrupted() {
        return Ok(Step::Return(Slot::of(UNAVAILABLE)));
    }
    let buffer = &mut object::bytes_mut(&mut array)[offset as usize..][..length as usize];
    // SAFETY: the buffer is valid for its length.
    let count = unsafe { libc::recv(fd, buffer.as_mut_ptr().cast(), buffer.len(), 0) } as i32;
    if (1..length).contains(&count) {
        scheduler().note_drained(fd, Interest::Read);
    }
    status_of_read(cx, count).map(|status| Step::Return(Slot::of(status)))
}

fn status_of_read(cx: &mut Context, count: i32) -> Result<i32> {
    match count {
        0 => Ok(END_OF_STREAM),
        1.. => Ok(count),
        _ => match io::Error::last_os_error() {
            error if error.kind() == io::ErrorKind::ConnectionReset => Err(throw_reset(cx)),
            error => status_of(cx, &error),
        },
    }
}

/// A virtual thread's `SocketChannel` never blocks, so it needs no copy of a heap buffer.
fn transfer<const WRITES: bool>(
    cx: &mut Context,
    descriptor: Ref,
    buffer: Ref,
    _: i64,
    dispatcher: Ref,
) -> Result<Step> {
    const BUFFER: &str = "java/nio/Buffer";
    let is_plain = |buffer| known_class!("java/nio/HeapByteBuffer").loaded() == Some(class_of(buffer));
    if cx.carrier().is_none()
        || !is_plain(buffer)
        || !known_class!("sun/nio/ch/SocketDispatcher").is_instance(dispatcher)
    {
        return Ok(cx.run_original());
    }
    let (position, limit) = (known_field!(i32, BUFFER, "position"), known_field!(i32, BUFFER, "limit").get(buffer));
    let (start, offset) = (position.get(buffer), known_field!(i32, "java/nio/ByteBuffer", "offset").get(buffer));
    let mut array = known_field!(Ref, "java/nio/ByteBuffer", "hb").get(buffer);
    let remaining = offset.wrapping_add(start) as usize..offset.wrapping_add(limit) as usize;
    let Some(bytes) = object::bytes_mut(&mut array).get_mut(remaining).filter(|bytes| !bytes.is_empty()) else {
        return Ok(Step::Return(Slot::of(0)));
    };
    let (fd, address) = (number_of(descriptor), bytes.as_mut_ptr().cast());
    // SAFETY: the bytes are valid for their length.
    let count = unsafe {
        match WRITES {
            true => libc::send(fd, address, bytes.len(), libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL),
            false => libc::recv(fd, address, bytes.len(), libc::MSG_DONTWAIT),
        }
    } as i32;
    let status = match count {
        1.. => {
            position.set(buffer, start + count);
            count
        }
        // A pipe has the same dispatcher.
        -1 if io::Error::last_os_error().raw_os_error() == Some(libc::ENOTSOCK) => return Ok(cx.run_original()),
        _ if WRITES => status_of(cx, &io::Error::last_os_error())?,
        _ => status_of_read(cx, count)?,
    };
    Ok(Step::Return(Slot::of(status)))
}

fn try_write(cx: &mut Context, socket: Ref, descriptor: Ref, array: Ref, offset: i32, length: i32) -> Result<Step> {
    if !is_non_blocking(socket) {
        return Ok(cx.run_original());
    }
    let buffer = &object::bytes(&array)[offset as usize..][..length as usize];
    // SAFETY: the buffer is valid for its length.
    let count = unsafe { libc::send(number_of(descriptor), buffer.as_ptr().cast(), buffer.len(), libc::MSG_NOSIGNAL) };
    let status = if count >= 0 { count as i32 } else { status_of(cx, &io::Error::last_os_error())? };
    Ok(Step::Return(Slot::of(status)))
}

fn status_of(cx: &mut Context, error: &io::Error) -> Result<i32> {
    match error.kind() {
        io::ErrorKind::WouldBlock => Ok(UNAVAILABLE),
        io::ErrorKind::Interrupted => Ok(INTERRUPTED),
        _ => Err(cx.throw(Exception::Io, describe(error))),
    }
}

fn throw_reset(cx: &mut Context) -> Thrown {
    let class = known_class!("sun/net/ConnectionResetException").load(cx);
    class.map_or(Thrown, |class| cx.throw_new(class, Some("Connection reset"), Local::NULL))
}

/// In the C library's words alone, as the JDK's messages have it.
fn describe(error: &io::Error) -> String {
    let mut text = [0u8; 256];
    // SAFETY: the buffer is valid for its length.
    unsafe { libc::strerror_r(error.raw_os_error().unwrap_or(libc::EIO), text.as_mut_ptr().cast(), text.len()) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
}

/// A virtual thread takes each temporary buffer from `malloc` and gives it back, rather than keep a cache of its own.
fn is_uncached(cx: &mut Context, size: i32) -> bool {
    const UTIL: &str = "sun/nio/ch/Util";
    let limit = known_field!(i64, UTIL, "MAX_CACHED_BUFFER_SIZE").get(known_class!(UTIL).get().mirror());
    cx.carrier().is_some() || i64::from(size) > limit
}
