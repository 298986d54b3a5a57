//! What is known of each descriptor's readiness, and who waits for it.
//!
//! A descriptor is registered by the first wait on it, once, edge-triggered and for both directions. An edge is
//! remembered until it has been acted on, so none is lost between a system call that fails and the wait that follows.

use std::io;
use std::os::fd::RawFd;
use std::ptr;
use std::sync::OnceLock;

use smallvec::SmallVec;

use crate::lane::LaneId;
use crate::queues::TaskRef;
use crate::sync::Mutex;

/// The direction in which a descriptor is used. Accepting is reading, and connecting is writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    Read,
    Write,
}

/// The answer of [`Scheduler::wait_ready`](crate::Scheduler::wait_ready).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Readiness {
    /// The descriptor may have become ready since the last attempt: try again without waiting.
    Ready,
    /// The task will be woken when it does.
    Pending,
}

/// A descriptor below a generation, which tells an event for a closed socket from one for its successor.
#[derive(Clone, Copy)]
pub(crate) struct SocketToken(pub(crate) usize);

impl SocketToken {
    fn new(fd: RawFd, generation: u32) -> Self {
        Self((generation as usize) << 32 | fd as usize)
    }

    pub(crate) fn fd(self) -> RawFd {
        self.0 as RawFd
    }

    fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// What `epoll` said of one socket, by [`Interest`].
pub(crate) struct Event {
    pub(crate) token: SocketToken,
    pub(crate) ready: [bool; 2],
    /// See [`Direction::is_irregular`].
    pub(crate) irregular: [bool; 2],
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Level {
    /// Only an attempt can tell.
    #[default]
    Unknown,
    /// There has been an edge since the last attempt began.
    Edge,
    /// An attempt would fail.
    Drained,
}

#[derive(Default)]
struct Direction {
    level: Level,
    /// The end of the stream, an error or data beyond an urgent mark may follow a short transfer with no further edge.
    is_irregular: bool,
    waiters: SmallVec<[TaskRef; 1]>,
}

impl Direction {
    fn raise(&mut self, wake: impl FnMut(TaskRef)) {
        // Waking the waiters does not use the edge up: they may be about to give up.
        self.level = Level::Edge;
        self.waiters.drain(..).for_each(wake);
    }
}

#[derive(Default)]
struct State {
    generation: u32,
    /// The lane whose poller has the descriptor.
    lane: Option<LaneId>,
    directions: [Direction; 2],
}

/// The record of one descriptor number. The methods are described on [`Scheduler`](crate::Scheduler).
/// Neighbours belong to different lanes, so each has cache lines of its own.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Socket(Mutex<State>);

impl Socket {
    pub(crate) fn begin_attempt(&self, interest: Interest) -> bool {
        let level = &mut self.0.lock().directions[interest as usize].level;
        if *level == Level::Edge {
            *level = Level::Unknown;
        }
        *level != Level::Drained
    }

    pub(crate) fn note_drained(&self, interest: Interest) {
        let mut state = self.0.lock();
        let is_registered = state.lane.is_some();
        let direction = &mut state.directions[interest as usize];
        if is_registered && !direction.is_irregular && direction.level == Level::Unknown {
            direction.level = Level::Drained;
        }
    }

    pub(crate) fn wait_ready(
        &self,
        fd: RawFd,
        interest: Interest,
        task: TaskRef,
        register: impl FnOnce(SocketToken) -> io::Result<LaneId>,
    ) -> io::Result<Readiness> {
        let mut state = self.0.lock();
        if state.lane.is_none() {
            state.lane = Some(register(SocketToken::new(fd, state.generation))?);
        }
        let direction = &mut state.directions[interest as usize];
        if direction.level == Level::Edge {
            direction.level = Level::Unknown;
            return Ok(Readiness::Ready);
        }
        if !direction.waiters.iter().any(|&waiter| ptr::eq(waiter, task)) {
            direction.waiters.push(task);
        }
        Ok(Readiness::Pending)
    }

    pub(crate) fn stop_waiting(&self, interest: Interest, task: TaskRef) {
        let direction = &mut self.0.lock().directions[interest as usize];
        direction.waiters.retain(|waiter| !ptr::eq(*waiter, task));
        direction.level = Level::Unknown;
    }

    pub(crate) fn raise(&self, interest: Interest, wake: impl FnMut(TaskRef)) {
        self.0.lock().directions[interest as usize].raise(wake);
    }

    pub(crate) fn deliver(&self, event: &Event, mut wake: impl FnMut(TaskRef)) {
        let mut state = self.0.lock();
        if state.generation != event.token.generation() {
            return;
        }
        for (direction, (ready, irregular)) in
            state.directions.iter_mut().zip(event.ready.into_iter().zip(event.irregular))
        {
            if ready || irregular {
                direction.is_irregular |= irregular;
                direction.raise(&mut wake);
            }
        }
    }

    pub(crate) fn forget(&self, deregister: impl FnOnce(LaneId), wake: impl FnMut(TaskRef)) {
        let mut state = self.0.lock();
        if let Some(lane) = state.lane.take() {
            deregister(lane);
        }
        state.generation = state.generation.wrapping_add(1);
        let directions = std::mem::take(&mut state.directions);
        drop(state);
        directions.into_iter().flat_map(|direction| direction.waiters).for_each(wake);
    }
}

type Segment = OnceLock<Box<[Socket]>>;

const FIRST_SEGMENT_BITS: u32 = 6;

/// The records by descriptor, in segments that double in size and never move.
#[derive(Default)]
pub(crate) struct Sockets([Segment; (u32::BITS - FIRST_SEGMENT_BITS) as usize]);

impl Sockets {
    /// The segment, its length, and the index in it.
    fn locate(&self, fd: RawFd) -> Option<(&Segment, usize, usize)> {
        let position = usize::try_from(fd).ok()? + (1 << FIRST_SEGMENT_BITS);
        let bits = position.ilog2();
        Some((&self.0[(bits - FIRST_SEGMENT_BITS) as usize], 1 << bits, position - (1 << bits)))
    }

    pub(crate) fn get(&self, fd: RawFd) -> Option<&Socket> {
        let (segment, _, index) = self.locate(fd)?;
        Some(&segment.get()?[index])
    }

    pub(crate) fn get_or_create(&self, fd: RawFd) -> io::Result<&Socket> {
        if let Some(socket) = self.get(fd) {
            return Ok(socket);
        }
        // The table grows only for a descriptor that exists.
        let place = self.locate(fd).filter(|_| crate::os::is_open(fd));
        let (segment, length, index) = place.ok_or_else(|| io::Error::from_raw_os_error(libc::EBADF))?;
        Ok(&segment.get_or_init(|| (0..length).map(|_| Socket::default()).collect())[index])
    }

    pub(crate) fn deliver(&self, event: &Event, wake: impl FnMut(TaskRef)) {
        if let Some(socket) = self.get(event.token.fd()) {
            socket.deliver(event, wake);
        }
    }
}
