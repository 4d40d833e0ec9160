//! The possible first events of a pair, by key, within their window and the limits.

use cep_core::{Event, Span, Text, Time, Value};
use cep_runtime::{Limit, Limits, MatchError};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{constraint::Normal, rivals::Rivals};
use crate::confidence::MAX_READINGS;

type Key = SmallVec<[Value; 1]>;

/// A possible first event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    /// Numbers the runs in the order that they began.
    pub(super) serial: u64,
    pub event: Event,
    /// The chance that the first step accepted it.
    pub(super) started: f64,
    /// Its part of the constraint on both events, if that part is in doubt.
    pub(super) pivot: Option<Normal>,
    pub rivals: Rivals,
}

#[derive(Clone, Debug)]
pub(crate) struct Waiting {
    window: Option<Span>,
    limits: Limits,
    /// Runs whose window has ended stay until their key's next event, or the next sweep.
    keys: HashMap<Key, Vec<Run>>,
    held: usize,
    serial: u64,
    clock: Time,
    next_sweep: Time,
    pub shed: u64,
}

/// The live runs in order, each with its key, then the clock and the count of what was shed.
pub(crate) type Saved = (Vec<(Vec<Value>, Run)>, Time, u64);

/// The runs of one key.
pub(super) struct Runs<'a> {
    runs: &'a mut Vec<Run>,
    held: &'a mut usize,
    horizon: Time,
}

impl Runs<'_> {
    /// Visits the live ones in order.
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(&mut Run) -> bool) {
        let before = self.runs.len();
        self.runs.retain_mut(|run| run.event.time() >= self.horizon && keep(run));
        *self.held -= before - self.runs.len();
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }
}

impl Waiting {
    pub(super) fn new(window: Option<Span>, limits: Limits) -> Self {
        let (keys, clock) = (HashMap::default(), Time::MIN);
        Self { window, limits, keys, held: 0, serial: 0, clock, next_sweep: clock, shed: 0 }
    }

    /// The earliest start that is live at a time.
    #[inline]
    fn horizon(&self, time: Time) -> Time {
        self.window.map_or(Time::MIN, |window| time - window)
    }

    /// Sweeps once a window, so each run meets at most two sweeps.
    #[inline]
    pub fn advance_to(&mut self, time: Time) {
        self.clock = time;
        if self.is_sweep_due(time) {
            self.next_sweep = self.window.map_or(Time::MAX, |window| time + window);
            self.sweep(0);
        }
    }

    #[inline]
    pub fn is_sweep_due(&self, time: Time) -> bool {
        time > self.next_sweep
    }

    /// Drops the runs that are over, and those that began before `serial`.
    #[cold]
    fn sweep(&mut self, serial: u64) {
        let horizon = self.horizon(self.clock);
        self.keys.retain(|_, runs| {
            Runs { runs, held: &mut self.held, horizon }.retain(|run| run.serial >= serial);
            !runs.is_empty()
        });
        // A sweep takes as long as the table is large, however little it holds.
        self.keys.shrink_to(4 * self.keys.len() + 16);
    }

    #[inline]
    pub(super) fn of(&mut self, key: &[Value]) -> Option<Runs<'_>> {
        let horizon = self.horizon(self.clock);
        Some(Runs { runs: self.keys.get_mut(key).filter(|runs| !runs.is_empty())?, held: &mut self.held, horizon })
    }

    /// Lets go of a key that has no runs. If a sweep is to come it is left for that, as it may well be needed again.
    pub(super) fn free(&mut self, key: &[Value]) {
        if self.window.is_none() {
            self.keys.remove(key);
        }
    }

    pub(super) fn add(&mut self, key: &[Value], run: Run) {
        if self.room_under_limits() == 0 {
            self.sweep(0);
            while self.limits.sheds_oldest() && self.held > 0 && self.excess(key, self.clock).is_some() {
                self.shed_a_tenth();
            }
        }
        self.keys.entry(key.into()).or_insert_with(|| Vec::with_capacity(2)).push(Run { serial: self.serial, ..run });
        (self.serial, self.held) = (self.serial + 1, self.held + 1);
    }

    /// Sheds the oldest runs, of which there must be some.
    pub fn shed_a_tenth(&mut self) {
        let mut serials: Vec<_> = self.keys.values().flatten().map(|run| run.serial).collect();
        let count = serials.len().div_ceil(10);
        self.sweep(*serials.select_nth_unstable(count - 1).1 + 1);
        self.shed += count as u64;
    }

    /// How many runs it holds, some of which may be over.
    #[inline]
    pub fn held(&self) -> usize {
        self.held
    }

    #[inline]
    fn room_under_limits(&self) -> usize {
        let runs = self.limits.get(Limit::PartialMatches).min(self.limits.get(Limit::KeptEvents));
        runs.saturating_sub(self.held).min(self.limits.get(Limit::Keys).saturating_sub(self.keys.len()))
    }

    /// How many events are sure to be admitted.
    pub fn room(&self) -> usize {
        if self.limits.sheds_oldest() { usize::MAX } else { self.room_under_limits() }
    }

    /// The limit that one more run of a key would pass, and the amount held.
    fn excess(&self, key: &[Value], time: Time) -> Option<(Limit, usize)> {
        let (horizon, [keys, runs]) = (self.horizon(time), self.sizes_at(time));
        let is_live = self.keys.get(key).and_then(|runs| runs.last()).is_some_and(|run| run.event.time() >= horizon);
        let amounts = [(Limit::PartialMatches, runs), (Limit::KeptEvents, runs)];
        let mut amounts = (!is_live).then_some((Limit::Keys, keys)).into_iter().chain(amounts);
        amounts.find(|&(limit, amount)| amount >= self.limits.get(limit))
    }

    pub(super) fn admit(&self, key: &[Value], time: Time, pattern: &Text) -> Result<(), MatchError> {
        self.excess(key, time).map_or(Ok(()), |(limit, amount)| Err(self.limits.error(limit, pattern, amount)))
    }

    /// Notes that runs were dropped for having met too many doubtful events.
    #[inline]
    pub(super) fn count_overgrown(&mut self, dropped: u64, pattern: &Text) -> Result<(), MatchError> {
        self.shed += dropped;
        if dropped == 0 || self.limits.sheds_oldest() {
            return Ok(());
        }
        let cause = format!(
            "had to drop a partial match that depends on more than {MAX_READINGS} doubtful readings; narrow it with `within`"
        );
        Err(MatchError::intractable(pattern, cause))
    }

    /// Its live keys and partial matches.
    pub fn sizes_at(&self, time: Time) -> [usize; 2] {
        let horizon = self.horizon(time);
        let live = |runs: &Vec<Run>| runs.len() - runs.partition_point(|run| run.event.time() < horizon);
        self.keys.values().map(live).fold([0, 0], |[keys, runs], live| [keys + live.min(1), runs + live])
    }

    pub fn save(&self, clock: Time) -> Saved {
        let all = self.keys.iter().flat_map(|(key, runs)| runs.iter().map(move |run| (key, run)));
        let mut live: Vec<_> = all.filter(|(_, run)| run.event.time() >= self.horizon(clock)).collect();
        live.sort_unstable_by_key(|(_, run)| run.serial);
        (live.into_iter().map(|(key, run)| (key.to_vec(), run.clone())).collect(), clock, self.shed)
    }

    pub fn restore(&mut self, (runs, clock, shed): Saved) {
        *self =
            Self { held: runs.len(), serial: runs.len() as u64, clock, shed, ..Self::new(self.window, self.limits) };
        for (serial, (key, run)) in (0..).zip(runs) {
            self.keys.entry(key.into()).or_default().push(Run { serial, ..run });
        }
    }
}
