//! What has become of each instruction in compiled code: how it was compiled, and which guesses have failed there.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weft_classfile::Bci;

use crate::graph::{Reason, Trap};
use crate::tiering::Record;
use crate::world::MethodId;

/// What compiled code took for granted at one instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guess {
    pub method: MethodId,
    pub bci: Bci,
    pub reason: Reason,
}

/// What a call that dispatches, or a cast, was compiled to.
#[derive(Clone, Copy)]
pub enum Treatment {
    Inlined,
    Direct,
    /// Some classes have a test and a call of their own.
    PartlyDirect,
    Dispatched,
    Removed,
    /// The one class that the profile has seen is tested for.
    Guessed,
    Tested,
}

#[derive(Clone, Default)]
pub struct SiteHistory {
    pub treatment: Option<Treatment>,
    /// How often compiled code has left here, by reason.
    pub failures: SmallVec<[(Reason, u64); 1]>,
}

pub type Sites = FxHashMap<Bci, SiteHistory>;

impl Guess {
    pub fn of(trap: &Trap) -> Self {
        Self { method: trap.position.method, bci: trap.position.bci, reason: trap.reason }
    }

    pub fn count_failure(self) {
        let mut sites = Record::of(self.method).sites.lock();
        let failures = &mut sites.entry(self.bci).or_default().failures;
        match failures.iter_mut().find(|row| row.0 == self.reason) {
            Some((_, count)) => *count += 1,
            None => failures.push((self.reason, 1)),
        }
    }

    pub fn has_failed(self) -> bool {
        let has_reason = |site: &SiteHistory| site.failures.iter().any(|row| row.0 == self.reason);
        Record::existing(self.method).is_some_and(|record| record.sites.lock().get(&self.bci).is_some_and(has_reason))
    }
}

impl Treatment {
    pub fn note(self, method: MethodId, bci: Bci) {
        Record::of(method).sites.lock().entry(bci).or_default().treatment = Some(self);
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Inlined => "inlined",
            Self::Direct => "called directly",
            Self::PartlyDirect => "dispatched for rare classes",
            Self::Dispatched => "dispatched",
            Self::Removed => "removed",
            Self::Guessed => "tested for one class",
            Self::Tested => "tested",
        }
    }
}

pub fn of_sites(method: MethodId) -> Sites {
    Record::existing(method).map(|record| record.sites.lock().clone()).unwrap_or_default()
}
