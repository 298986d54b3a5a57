//! A lane's `epoll` instance: where its sockets are registered, and where its carrier sleeps.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token, Waker};
use parking_lot::{Mutex, MutexGuard};

use crate::Time;
use crate::os::Alarm;
use crate::sockets::{Event, SocketToken};

/// The token of the waker and the alarm, whose events only end a sleep.
const OWN: Token = Token(usize::MAX);
const EVENTS_PER_POLL: usize = 512;

pub(crate) struct Poller {
    registry: Registry,
    waker: Waker,
    sockets: AtomicUsize,
    driver: Mutex<Driver>,
}

/// The right to take a poller's events.
pub(crate) struct Driver {
    poll: Poll,
    events: Events,
    alarm: Alarm,
    alarm_set_for: Time,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        let (poll, alarm) = (Poll::new()?, Alarm::new()?);
        poll.registry().register(&mut SourceFd(&alarm.as_raw_fd()), OWN, Interest::READABLE)?;
        let events = Events::with_capacity(EVENTS_PER_POLL);
        Ok(Self {
            registry: poll.registry().try_clone()?,
            waker: Waker::new(poll.registry(), OWN)?,
            sockets: AtomicUsize::new(0),
            driver: Mutex::new(Driver { poll, events, alarm, alarm_set_for: Time::NEVER }),
        })
    }

    pub(crate) fn register(&self, fd: RawFd, token: SocketToken) -> io::Result<()> {
        self.registry.register(
            &mut SourceFd(&fd),
            Token(token.0),
            Interest::READABLE | Interest::WRITABLE | Interest::PRIORITY,
        )?;
        self.sockets.fetch_add(1, Relaxed);
        Ok(())
    }

    pub(crate) fn deregister(&self, fd: RawFd) {
        // This fails only if the descriptor has been closed or replaced, which ends its registration too.
        let _ = self.registry.deregister(&mut SourceFd(&fd));
        self.sockets.fetch_sub(1, Relaxed);
    }

    /// Ends the current sleep, or else the next one unless [`Poller::poll`] comes between.
    pub(crate) fn wake(&self) {
        self.waker.wake().expect("an eventfd can always be written");
    }

    pub(crate) fn drive(&self) -> MutexGuard<'_, Driver> {
        self.driver.lock()
    }

    /// Reports the events that are pending, unless another thread is already taking them.
    pub(crate) fn poll(&self, report: impl FnMut(Event)) {
        if self.sockets.load(Relaxed) > 0
            && let Some(mut driver) = self.driver.try_lock()
        {
            driver.wait(Some(Duration::ZERO));
            driver.events().for_each(report);
        }
    }
}

impl Driver {
    /// Sleeps until there is an event or `deadline` comes, and may wake earlier.
    pub(crate) fn sleep(&mut self, deadline: Time) {
        let now = Time::now();
        if deadline <= now {
            return self.wait(Some(Duration::ZERO));
        }
        if self.alarm_set_for <= now {
            self.alarm_set_for = Time::NEVER;
        }
        // An alarm that is too early is left alone: setting one costs more than the odd needless waking.
        if deadline < self.alarm_set_for {
            self.alarm.set(deadline);
            self.alarm_set_for = deadline;
        }
        self.wait(None);
    }

    fn wait(&mut self, timeout: Option<Duration>) {
        if let Err(error) = self.poll.poll(&mut self.events, timeout) {
            assert_eq!(error.kind(), io::ErrorKind::Interrupted, "epoll_wait failed: {error}");
        }
    }

    /// The sockets' events from the latest sleep.
    pub(crate) fn events(&self) -> impl Iterator<Item = Event> {
        self.events.iter().filter(|event| event.token() != OWN).map(|event| Event {
            token: SocketToken(event.token().0),
            ready: [event.is_readable(), event.is_writable()],
            irregular: [
                event.is_read_closed() || event.is_priority() || event.is_error(),
                event.is_write_closed() || event.is_error(),
            ],
        })
    }
}
