//! Visiting any number of threads in short pauses. The program runs between two of them, so a survey is no snapshot.

use std::iter::Peekable;
use std::thread;
use std::time::{Duration, Instant};

use weft_runtime::Thread;
use weft_runtime::thread::inspection::Pause;

use super::view::View;

/// How long a pause goes on visiting threads. The program then has at least as long to itself.
const SLICE: Duration = Duration::from_millis(1);
const VISITS_PER_LOOK_AT_THE_CLOCK: usize = 16;
/// How long a report waits for threads to stop, which is also how long any survey waits for another pause to end.
pub const PATIENCE: Duration = Duration::from_secs(1);

/// Another pause did not end in time.
#[derive(Clone, Copy)]
pub struct CutShort;

pub struct Survey {
    patience: Duration,
    next_pause: Instant,
    /// Whether the latest pause had to do without some OS thread. The next one does not wait for it again.
    had_stragglers: bool,
    saw_every_stack: bool,
}

impl Survey {
    pub fn new(patience: Duration) -> Self {
        Self { patience, next_pause: Instant::now(), had_stragglers: false, saw_every_stack: true }
    }

    pub fn saw_every_stack(&self) -> bool {
        self.saw_every_stack
    }

    /// Takes one pause, and visits the next few of `items`.
    pub fn advance<T>(
        &mut self,
        items: &mut Peekable<impl Iterator<Item = T>>,
        mut visit: impl FnMut(&Pause, T),
    ) -> Result<(), CutShort> {
        thread::sleep(self.next_pause.saturating_duration_since(Instant::now()));
        let patience = if self.had_stragglers { SLICE } else { self.patience };
        let visit_some = |pause: &Pause| {
            let end = Instant::now() + SLICE;
            while items.peek().is_some() && Instant::now() < end {
                items.take(VISITS_PER_LOOK_AT_THE_CLOCK).for_each(|item| visit(pause, item));
            }
            pause.has_stragglers()
        };
        self.had_stragglers = Pause::take(PATIENCE, patience, visit_some).ok_or(CutShort)?;
        self.saw_every_stack &= !self.had_stragglers;
        self.next_pause = Instant::now() + SLICE;
        Ok(())
    }

    /// Visits each of `records` that belongs to a living thread.
    pub fn visit(
        &mut self,
        records: impl Iterator<Item = &'static Thread>,
        mut visit: impl FnMut(View<'_>),
    ) -> Result<(), CutShort> {
        let mut records = records.peekable();
        while records.peek().is_some() {
            self.advance(&mut records, |pause, record| View::of(pause, record).into_iter().for_each(&mut visit))?;
        }
        Ok(())
    }
}
