//! The stacks at which virtual threads pin, and those at which JDK 21 would have pinned.
//!
//! A pin blocks an OS thread, so a stack walk and a lock add little to it, and every one is recorded. An avoided pin is
//! an ordinary switch: an OS thread records them all while they are few, and one in [`PERIOD`] while they are many.

use std::cell::Cell;
use std::cmp::Reverse;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weft_metrics::pin_report::{AvoidedSite, PinReport, PinSite, Site};
use weft_metrics::threads::Identity;
use weft_metrics::{PinReason, Time};

use super::Place;
use super::inspection::identity_of;
use crate::Context;
use crate::backtrace::Position;
use crate::class::unloading::Hold;

/// For each of the two tables. When one is full, a new site displaces the least important that has no pin in force.
const MAX_SITES: usize = 256;
const MAX_FRAMES: usize = 64;

/// How many avoided pins an OS thread may record in a burst, and how long it takes to earn one more.
const BURST: u32 = 4096;
const EARNING_TIME: Duration = Duration::from_micros(500);
/// A prime, so that samples do not fall in step with a program's own cycles.
const PERIOD: u32 = 2039;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    reason: PinReason,
    stack: Vec<Position>,
    is_entering: bool,
    is_truncated: bool,
    /// The newest frame that holds a monitor, of those that `stack` leaves out.
    older_holder: Option<Position>,
}

impl Key {
    fn here(cx: &Context, reason: PinReason) -> Self {
        let mut frames = cx.activations().filter(|it| !it.method.is_hidden()).map(Position::from).peekable();
        let stack = frames.by_ref().take(MAX_FRAMES).collect();
        let is_truncated = frames.peek().is_some();
        let older_holder = if cx.monitors_held == 0 { None } else { frames.find(|it| it.monitors_held(false) > 0) };
        Self { reason, stack, is_entering: cx.thread.place() == Place::Entering, is_truncated, older_holder }
    }

    fn describe(&self) -> Site {
        let frames = self.stack.iter().enumerate();
        let stack: Vec<_> = frames.map(|(depth, it)| it.describe(self.is_entering && depth == 0)).collect();
        let holder = stack.iter().find(|frame| frame.holds_monitor).cloned();
        let monitor_frame = holder.or_else(|| self.older_holder.map(|it| it.describe(false)));
        Site { reason: self.reason, stack, is_truncated: self.is_truncated, monitor_frame }
    }
}

#[derive(Clone, Default)]
struct Tally {
    /// Of the pins that have ended.
    count: u64,
    time: Duration,
    longest: Duration,
    /// By the number of the thread.
    in_force: FxHashMap<u32, (Identity, Time)>,
    is_estimate: bool,
}

#[derive(Clone, Default)]
struct Table {
    sites: FxHashMap<Arc<Key>, Tally>,
    forgotten_count: u64,
    forgotten_time: Duration,
}

static PINNED: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
static AVOIDED: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);

impl Table {
    fn tally(&mut self, key: Arc<Key>) -> &mut Tally {
        while self.sites.len() >= MAX_SITES && !self.sites.contains_key(&key) && self.forget_one().is_some() {}
        self.sites.entry(key).or_default()
    }

    fn forget_one(&mut self) -> Option<()> {
        let idle = self.sites.iter().filter(|(_, tally)| tally.in_force.is_empty());
        let least = idle.min_by_key(|(_, tally)| (tally.time, tally.count))?.0.clone();
        self.forget(&least)
    }

    fn forget(&mut self, key: &Key) -> Option<()> {
        let tally = self.sites.remove(key)?;
        self.forgotten_count += tally.count;
        self.forgotten_time += tally.time;
        Some(())
    }
}

/// A site does not keep its classes loaded.
pub(crate) fn forget_unloaded() {
    let is_gone = |key: &&Arc<Key>| key.stack.iter().chain(&key.older_holder).any(|it| it.method.class.is_unloaded());
    for mut table in [PINNED.lock(), AVOIDED.lock()] {
        let gone: Vec<_> = table.sites.keys().filter(is_gone).cloned().collect();
        gone.iter().for_each(|key| _ = table.forget(key));
    }
}

/// A pin that is about to block, or has.
pub(super) struct InForce {
    key: Arc<Key>,
    thread: u32,
}

impl InForce {
    pub(super) fn begin(cx: &Context, reason: PinReason) -> Self {
        let pin = Self { key: Arc::new(Key::here(cx, reason)), thread: cx.thread.number() };
        let entry = (identity_of(cx.thread.object()), Time::now());
        PINNED.lock().tally(pin.key.clone()).in_force.insert(pin.thread, entry);
        pin
    }

    /// A wait that was over before it began was no pin.
    pub(super) fn end(self, has_blocked: bool) {
        let now = Time::now();
        let mut table = PINNED.lock();
        let tally = table.tally(self.key);
        if let Some((_, began)) = tally.in_force.remove(&self.thread)
            && has_blocked
        {
            tally.count += 1;
            tally.time += now - began;
            tally.longest = tally.longest.max(now - began);
        }
    }
}

/// Records a pin that does not block: a yield that was refused.
pub(super) fn count_pin(cx: &Context, reason: PinReason) {
    let key = Arc::new(Key::here(cx, reason));
    PINNED.lock().tally(key).count += 1;
}

/// Which of an OS thread's avoided pins are recorded.
struct Allowance {
    to_skip: Cell<u32>,
    /// How many the next one that is recorded stands for.
    weight: Cell<u32>,
    /// When all that have been recorded will have been earned.
    paid_at: Cell<Time>,
}

thread_local! {
    static ALLOWANCE: Allowance =
        const { Allowance { to_skip: Cell::new(0), weight: Cell::new(1), paid_at: Cell::new(Time::from_nanos(0)) } };
}

#[inline]
pub(super) fn count_avoided(cx: &Context, reason: PinReason) {
    ALLOWANCE.with(|allowance| match allowance.to_skip.get() {
        0 => record_avoided(cx, reason, allowance),
        to_skip => allowance.to_skip.set(to_skip - 1),
    });
}

#[cold]
fn record_avoided(cx: &Context, reason: PinReason, allowance: &Allowance) {
    let (now, limit) = (Time::now(), EARNING_TIME * BURST);
    let owed = (allowance.paid_at.get() - now) + EARNING_TIME;
    allowance.paid_at.set(now + owed.min(limit));
    let next_weight = if owed > limit { PERIOD } else { 1 };
    allowance.to_skip.set(next_weight - 1);
    let weight = allowance.weight.replace(next_weight);

    let key = Arc::new(Key::here(cx, reason));
    let mut table = AVOIDED.lock();
    let tally = table.tally(key);
    tally.count += u64::from(weight);
    tally.is_estimate |= weight.max(next_weight) > 1;
}

/// It stops no thread, and needs no context.
pub fn report() -> PinReport {
    let _hold = Hold::take();
    let Table { sites, forgotten_count, forgotten_time } = PINNED.lock().clone();
    let now = Time::now();
    let describe = |(key, tally): (Arc<Key>, Tally)| {
        let mut in_force: Vec<_> = tally.in_force.into_values().map(|(who, began)| (who, now - began)).collect();
        in_force.sort_by_key(|&(_, age)| Reverse(age));
        let ages = in_force.iter().map(|&(_, age)| age);
        let (time, longest) = (tally.time + ages.clone().sum(), ages.fold(tally.longest, Duration::max));
        PinSite { site: key.describe(), count: tally.count + in_force.len() as u64, time, longest, in_force }
    };
    let mut sites: Vec<_> = sites.into_iter().map(describe).filter(|site| site.count > 0).collect();
    sites.sort_by_key(|site| Reverse((site.time, site.count)));

    let describe = |(key, Tally { count, is_estimate, .. }): (Arc<Key>, Tally)| AvoidedSite {
        site: key.describe(),
        count,
        is_estimate,
    };
    let avoided = AVOIDED.lock().sites.clone();
    let mut avoided: Vec<_> = avoided.into_iter().map(describe).collect();
    avoided.sort_by_key(|site| Reverse(site.count));
    PinReport { sites, forgotten_count, forgotten_time, avoided }
}
