//! A lane's timers: a hierarchical wheel whose lists run through the tasks' headers.
//!
//! A tick number is read as digits of six bits, one a level. A timer sits at the level of the highest digit in which
//! its tick differs from the wheel's, in the slot that this digit names. Setting and cancelling take constant time and
//! allocate nothing. When the wheel reaches a slot, each timer in it fires or moves to a lower level.

use std::ptr;

use crate::lane::LaneId;
use crate::queues::TaskRef;
use crate::sync::{Acquire, AtomicPtr, AtomicU64, Mutex, Relaxed, Release};
use crate::{Header, Time};

/// A tick is 33 µs. Deadlines are rounded up to one.
const TICK_BITS: u32 = 15;
const LAST_TICK: u64 = u64::MAX >> TICK_BITS;
const DIGIT_BITS: u32 = 6;
const SLOTS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = (u64::BITS - TICK_BITS).div_ceil(DIGIT_BITS) as usize;

fn time_of(tick: u64) -> Time {
    Time::from_nanos(tick << TICK_BITS)
}

/// A task's place in a wheel. The wheel's lock guards it.
#[derive(Default)]
pub(crate) struct TimerLinks {
    tick: AtomicU64,
    next: Link,
    previous: Link,
}

#[derive(Default)]
struct Link(AtomicPtr<Header>);

impl Link {
    fn get(&self) -> Option<TaskRef> {
        // SAFETY: a link holds null or a `TaskRef`.
        unsafe { self.0.load(Relaxed).as_ref() }
    }

    fn set(&self, task: Option<TaskRef>) {
        self.0.store(task.map_or(ptr::null(), ptr::from_ref).cast_mut(), Relaxed);
    }
}

struct Wheel {
    /// Every timer is later than this tick.
    now: u64,
    occupied: [u64; LEVELS],
    /// By level.
    slots: Vec<[Option<TaskRef>; SLOTS]>,
}

impl Wheel {
    fn place_of(&self, tick: u64) -> (usize, usize) {
        let level = (tick ^ self.now).ilog2() / DIGIT_BITS;
        (level as usize, (tick >> (level * DIGIT_BITS)) as usize % SLOTS)
    }

    fn link(&mut self, task: TaskRef) {
        let (level, slot) = self.place_of(task.timer.tick.load(Relaxed));
        let first = self.slots[level][slot].replace(task);
        task.timer.previous.set(None);
        task.timer.next.set(first);
        match first {
            Some(first) => first.timer.previous.set(Some(task)),
            None => self.occupied[level] |= 1 << slot,
        }
    }

    fn unlink(&mut self, task: TaskRef) {
        let (previous, next) = (task.timer.previous.get(), task.timer.next.get());
        if let Some(next) = next {
            next.timer.previous.set(previous);
        }
        if let Some(previous) = previous {
            return previous.timer.next.set(next);
        }
        let (level, slot) = self.place_of(task.timer.tick.load(Relaxed));
        self.slots[level][slot] = next;
        if next.is_none() {
            self.occupied[level] &= !(1 << slot);
        }
    }

    /// The tick at which the earliest occupied slot begins.
    fn next_tick(&self) -> Option<u64> {
        let level = self.occupied.iter().position(|&slots| slots != 0)?;
        let shift = level as u32 * DIGIT_BITS;
        let higher_digits = self.now >> (shift + DIGIT_BITS) << DIGIT_BITS;
        Some((higher_digits | u64::from(self.occupied[level].trailing_zeros())) << shift)
    }

    fn advance(&mut self, target: u64, mut fire: impl FnMut(TaskRef, u64)) {
        while let Some(start) = self.next_tick().filter(|&start| start <= target) {
            let (level, slot) = self.place_of(start);
            self.now = start;
            self.occupied[level] &= !(1 << slot);
            let mut rest = self.slots[level][slot].take();
            while let Some(task) = rest {
                rest = task.timer.next.get();
                match task.timer.tick.load(Relaxed) {
                    tick if tick <= target => fire(task, tick),
                    _ => self.link(task),
                }
            }
        }
        self.now = self.now.max(target);
    }
}

pub(crate) struct Timers {
    /// What a header's `timer_lane` holds while it is in this wheel.
    mark: u32,
    /// No timer is due before this time.
    next_due: AtomicU64,
    wheel: Mutex<Wheel>,
}

impl Timers {
    pub(crate) fn new(lane: LaneId, now: Time) -> Self {
        let wheel =
            Wheel { now: now.as_nanos() >> TICK_BITS, occupied: [0; LEVELS], slots: vec![[None; SLOTS]; LEVELS] };
        Self { mark: lane.index() as u32 + 1, next_due: AtomicU64::new(u64::MAX), wheel: Mutex::new(wheel) }
    }

    /// The lane on which `task` has a timer. If there is none, the task may be given one.
    #[inline]
    pub(crate) fn lane_of(task: TaskRef) -> Option<LaneId> {
        // Pairs with the store in `expire`, after which that wheel leaves the links alone.
        task.timer_lane.load(Acquire).checked_sub(1).map(LaneId)
    }

    #[inline]
    pub(crate) fn next_due(&self) -> Time {
        Time::from_nanos(self.next_due.load(Relaxed))
    }

    /// Gives a timer to a task that has none. Returns whether [`Timers::next_due`] became earlier.
    pub(crate) fn set(&self, task: TaskRef, deadline: Time) -> bool {
        let mut wheel = self.wheel.lock();
        let tick = deadline.as_nanos().div_ceil(1 << TICK_BITS).clamp(wheel.now + 1, LAST_TICK);
        task.timer.tick.store(tick, Relaxed);
        task.timer_lane.store(self.mark, Relaxed);
        wheel.link(task);
        let is_earliest = time_of(tick) < self.next_due();
        if is_earliest {
            self.next_due.store(time_of(tick).as_nanos(), Relaxed);
        }
        is_earliest
    }

    /// Removes the task's timer, unless it has just fired.
    pub(crate) fn cancel(&self, task: TaskRef) {
        let mut wheel = self.wheel.lock();
        if task.timer_lane.load(Relaxed) == self.mark {
            wheel.unlink(task);
            task.timer_lane.store(0, Relaxed);
        }
    }

    /// Removes each timer that is due, and calls `fire` with its task and the time at which it fell due.
    pub(crate) fn expire(&self, now: Time, mut fire: impl FnMut(TaskRef, Time)) {
        if now < self.next_due() {
            return;
        }
        let mut wheel = self.wheel.lock();
        wheel.advance(now.as_nanos() >> TICK_BITS, |task, tick| {
            task.timer_lane.store(0, Release);
            fire(task, time_of(tick));
        });
        self.next_due.store(wheel.next_tick().map_or(Time::NEVER, time_of).as_nanos(), Relaxed);
    }
}
