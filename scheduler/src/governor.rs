//! Finding out when fewer lanes would get more done.
//!
//! Tasks that run for a microsecond between waits on one lock or queue spend most of it on that lock's cache lines, and
//! can be quicker on one core than on two. So while every busy lane switches that fast, the watchdog now and then has
//! half of them stand by. It keeps that if they switch clearly more often in all, and ends it as soon as one slows down.

use std::time::Duration;

use crate::Time;

/// A lane is fast if its tasks last less than this on average.
pub(crate) const FAST_NANOS: u64 = 2_000;
/// Each number of lanes is judged by the best of this many ticks, since a pause or another process can spoil any one.
const TICKS: u32 = 4;
const CLEAR_GAIN: f64 = 1.15;
/// How long a verdict stands. The trials then take a few percent of the time.
const TERM: Duration = Duration::from_millis(100);

/// One tick in which every lane that was awake was fast.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    pub(crate) lanes: usize,
    pub(crate) mounts_per_second: f64,
}

#[derive(Default)]
pub(crate) struct Governor {
    /// How many lanes may run tasks, unless all may.
    limit: Option<usize>,
    /// The best limit of these trials, and its rate.
    best: (Option<usize>, f64),
    /// How many ticks the current limit has had, and the best rate among them.
    trial: (u32, f64),
    verdict_ends: Option<Time>,
}

impl Governor {
    /// Takes in a tick, and gives the limit from now on.
    pub(crate) fn observe(&mut self, now: Time, pace: Option<Pace>) -> Option<usize> {
        match (pace, self.verdict_ends) {
            (_, Some(end)) if now < end && self.limit.is_none() => {}
            (Some(pace), Some(end)) if now < end && pace.mounts_per_second > self.best.1 / 2.0 => {}
            (Some(pace), None) => self.go_on_with_trial(now, pace),
            _ => *self = Self::default(),
        }
        self.limit
    }

    fn go_on_with_trial(&mut self, now: Time, pace: Pace) {
        self.trial = (self.trial.0 + 1, self.trial.1.max(pace.mounts_per_second));
        if self.trial.0 < TICKS {
            return;
        }
        let (_, rate) = std::mem::take(&mut self.trial);
        let has_gained = rate > self.best.1 * CLEAR_GAIN;
        if has_gained {
            self.best = (self.limit, rate);
        }
        match pace.lanes / 2 {
            half @ 1.. if has_gained => self.limit = Some(half),
            _ => (self.limit, self.verdict_ends) = (self.best.0, Some(now + TERM)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lanes in use at each of 1,000 ticks, on eight cores whose rate depends on how many are.
    fn govern(rate_of: impl Fn(u64, usize) -> Option<f64>) -> Vec<usize> {
        let (mut governor, mut lanes) = (Governor::default(), 8);
        let tick = |tick| {
            let pace = rate_of(tick, lanes).map(|mounts_per_second| Pace { lanes, mounts_per_second });
            lanes = governor.observe(Time::from_nanos(tick * 500_000), pace).unwrap_or(8);
            lanes
        };
        (0..1_000).map(tick).collect()
    }

    fn ticks_with(lanes: usize, history: &[usize]) -> usize {
        history.iter().filter(|&&it| it == lanes).count()
    }

    #[test]
    fn work_that_scales_keeps_its_lanes() {
        assert!(ticks_with(8, &govern(|_, lanes| Some(lanes as f64))) >= 980);
    }

    #[test]
    fn contended_work_gets_the_lanes_that_suit_it() {
        assert!(ticks_with(2, &govern(|_, lanes| Some([0.0, 3.0, 4.0, 0.0, 2.0, 0.0, 0.0, 0.0, 1.0][lanes]))) >= 920);
    }

    #[test]
    fn one_slow_tick_brings_every_lane_back() {
        let history = govern(|tick, lanes| (tick < 100).then_some(1.0 / lanes as f64));
        assert_eq!((history[99], ticks_with(8, &history[100..])), (1, 900));
    }
}
