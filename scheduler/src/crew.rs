//! The carriers' OS threads: who holds each lane, who is spare, and who has been relieved.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread, ThreadId};

use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, MutexGuard};

use crate::lane::LaneId;
use crate::os::OsThread;
use crate::tenure::Tenure;
use crate::{Carrier, Remote, Scheduler, Time};

/// What other threads see of a carrier.
pub(crate) struct Post {
    pub(crate) tenure: CachePadded<Tenure>,
    /// The mount of the carrier's lane that the watchdog wants ended, or [`Post::ANY_MOUNT`].
    pub(crate) overrun: AtomicU64,
    /// Whether the carrier sleeps in a pin, where a request to preempt is of no use.
    pub(crate) is_pinned: AtomicBool,
    pub(crate) os_thread: OsThread,
    thread: Thread,
}

impl Post {
    pub(crate) const NO_MOUNT: u64 = 0;
    pub(crate) const ANY_MOUNT: u64 = u64::MAX;

    pub(crate) fn for_current_thread() -> Self {
        Self {
            tenure: CachePadded::default(),
            overrun: AtomicU64::new(Self::NO_MOUNT),
            is_pinned: AtomicBool::new(false),
            os_thread: OsThread::current(),
            thread: thread::current(),
        }
    }
}

/// A carrier that is serving. Its remote is used under the crew's lock, and so never after the carrier has retired.
pub(crate) struct Member {
    pub(crate) post: Arc<Post>,
    pub(crate) remote: Box<dyn Remote>,
}

impl Member {
    pub(crate) fn preempt(&self, mount: u64) {
        self.post.overrun.store(mount, Release);
        self.remote.preempt();
    }
}

#[derive(Default)]
pub(crate) struct Roster {
    /// By lane.
    pub(crate) holders: Vec<Option<Member>>,
    /// Carriers that lost their lane and are still running the task that they had then.
    pub(crate) relieved: HashMap<ThreadId, Member>,
    /// Lanes that wait for a carrier.
    pub(crate) vacant: VecDeque<LaneId>,
    /// The latest is called first, so that the surplus grows old and retires.
    pub(crate) spares: Vec<Thread>,
    /// The threads there are, and one set aside for each lane that has not been opened.
    threads: usize,
    threads_named: u64,
    pub(crate) handoffs: u64,
    pub(crate) shortages: u64,
}

pub(crate) type Crew = Mutex<Roster>;

impl Roster {
    pub(crate) fn new(lanes: usize) -> Self {
        Self { holders: (0..lanes).map(|_| None).collect(), threads: lanes, ..Self::default() }
    }

    pub(crate) fn add_lane(&mut self) {
        self.holders.push(None);
        self.threads += 1;
    }

    fn name_thread(&mut self) -> String {
        self.threads_named += 1;
        format!("carrier-{}", self.threads_named)
    }
}

impl Scheduler {
    /// Whether a carrier has been started. Until one can be, tasks wait.
    #[inline]
    pub fn has_carrier(&self) -> bool {
        self.has_carrier.load(Relaxed)
    }

    /// Starts the first carrier, unless that has been done. It fails, and changes nothing, if the system refuses a thread.
    pub fn start_first_carrier(&'static self) -> io::Result<()> {
        let mut roster = self.crew.lock();
        if self.has_carrier() {
            return Ok(());
        }
        self.start_thread(roster.name_thread())?;
        let lane = LaneId(0);
        if self.lane(lane).is_opened.swap(true, Relaxed) {
            roster.threads += 1;
        } else {
            roster.vacant.push_front(lane);
        }
        Ok(())
    }

    /// Gives a lane its first carrier. Returns false if it has had one.
    pub(crate) fn open(&'static self, lane: LaneId) -> bool {
        let is_opened = &self.lane(lane).is_opened;
        if is_opened.load(Relaxed) || is_opened.swap(true, Relaxed) {
            return false;
        }
        let mut roster = self.crew.lock();
        // It may count as the searcher, which no other lane would then relieve, so it is the first to be taken.
        roster.vacant.push_front(lane);
        roster.threads -= 1;
        if !self.fill_vacancy(roster) {
            self.leave_vacant(lane);
        }
        true
    }

    /// Lets the other lanes do without one that has been opened in vain, until the watchdog finds it a carrier.
    fn leave_vacant(&'static self, lane: LaneId) {
        let mut roster = self.crew.lock();
        let Some(position) = roster.vacant.iter().position(|&vacant| vacant == lane) else { return };
        roster.vacant.remove(position);
        // SAFETY: a lane that is neither vacant nor a carrier's belongs to whoever took it off the list.
        MutexGuard::unlocked(&mut roster, || unsafe { self.lane(lane).hold(self) }.stop_idling());
        roster.vacant.push_back(lane);
    }

    /// Passes `lane` on from its holder, which will not touch it again.
    pub(crate) fn hand_off(&'static self, mut roster: MutexGuard<Roster>, lane: LaneId) {
        let member = roster.holders[lane.index()].take().expect("the lane is held");
        // A carrier without a lane runs on top of the allowed number, so it should stop as soon as it can.
        if self.config.time_slice.is_some() {
            member.preempt(Post::ANY_MOUNT);
        }
        roster.relieved.insert(member.post.thread.id(), member);
        roster.vacant.push_back(lane);
        roster.handoffs += 1;
        self.fill_vacancy(roster);
    }

    /// Returns whether a carrier is on its way.
    fn fill_vacancy(&'static self, roster: MutexGuard<Roster>) -> bool {
        let Err(reason) = self.summon_carrier(roster) else { return true };
        let mut roster = self.crew.lock();
        roster.shortages += 1;
        if roster.shortages == 1 {
            drop(roster);
            self.host.report_carrier_shortage(&reason);
        }
        false
    }

    /// Calls a spare, or starts a thread.
    pub(crate) fn summon_carrier(&'static self, mut roster: MutexGuard<Roster>) -> io::Result<()> {
        if let Some(spare) = roster.spares.pop() {
            drop(roster);
            spare.unpark();
            return Ok(());
        }
        let limit = self.config.max_carriers.max(self.config.carriers.get());
        if roster.threads >= limit {
            return Err(io::Error::other(format!("the limit of {limit} is reached (--max-carriers)")));
        }
        roster.threads += 1;
        let name = roster.name_thread();
        drop(roster);
        self.start_thread(name).inspect_err(|_| self.crew.lock().threads -= 1)
    }

    fn start_thread(&'static self, name: String) -> io::Result<()> {
        let builder = thread::Builder::new().name(name).stack_size(self.config.stack_bytes);
        builder.spawn(move || self.host.carry(&Carrier::new(self)))?;
        self.has_carrier.store(true, Relaxed);
        Ok(())
    }

    /// Takes the calling carrier off the list of those that were relieved.
    pub(crate) fn report_back(&self, post: &Post) -> Member {
        self.crew.lock().relieved.remove(&post.thread.id()).expect("the carrier was relieved")
    }

    /// Waits as a spare until a lane is vacant, and takes it. Returns `None` if the carrier is to retire.
    pub(crate) fn await_lane(&self, member: Member) -> Option<LaneId> {
        let thread = member.post.thread.clone();
        let retirement = Time::now() + self.config.spare_lifetime;
        let mut roster = self.crew.lock();
        loop {
            if let Some(lane) = roster.vacant.pop_front() {
                member.post.tenure.renew();
                member.post.overrun.store(Post::NO_MOUNT, Relaxed);
                roster.holders[lane.index()] = Some(member);
                return Some(lane);
            }
            let patience = retirement - Time::now();
            if patience.is_zero() {
                roster.threads -= 1;
                return None;
            }
            roster.spares.push(thread.clone());
            MutexGuard::unlocked(&mut roster, || thread::park_timeout(patience));
            roster.spares.retain(|spare| spare.id() != thread.id());
        }
    }
}
