//! The attempts of one key: what events, time and the engine's matches do to them, and how many may be followed.

use std::{collections::VecDeque, sync::Arc};

use cep_automata::automaton::Report;

use super::{
    attempt::{Arrival, Attempt, push_sparingly},
    conditions::distance,
    explanation::{Ending, Sighting},
    memory::{Frozen, Memory, View},
    misses::{Failure, Misses, Refusal},
    outline::{Outline, slots_of},
    path::Path,
    question::Focus,
    steps::Steps,
};
use crate::{Match, Time, Value};

/// The work that any input may take, and that each event adds. A unit is about one look at a partial match.
const FREE_WORK: u64 = 50_000_000;
const WORK_PER_EVENT: u64 = 200;
/// The most partial matches of a key, and the fewest that a lack of time may cut them down to.
const MAX_RUNS: usize = 4096;
const MIN_RUNS: usize = 32;
/// So many of a key's attempts run on after they have matched, and so many that ran out of time look out for a late event.
const LINGERING: usize = 8;

/// All that a pattern's keys share.
pub(super) struct Ledger {
    pub outline: Outline,
    pub focus: Focus,
    pub steps: Steps,
    pub misses: Misses,
    pub matched: u64,
    pub unfollowed: u64,
    pub is_any_exhausted: bool,
    /// How many events the pattern has seen.
    pub events: u64,
    pub work: u64,
    /// About how many things have been added to its keys.
    pub growth: u64,
}

/// When a match finished, and its rows.
#[derive(PartialEq)]
struct Kept(Time, Vec<u64>);

impl Kept {
    fn of(found: &Match<'_>, outline: &Outline) -> Self {
        Self(if outline.pattern.report == Report::Longest { found.end() } else { found.time() }, found.rows())
    }
}

#[derive(Default)]
pub(super) struct Key {
    memory: Memory,
    /// In the order of their first events.
    attempts: Vec<Attempt>,
    /// Attempts that have run out of time, in case what they waited for comes after all.
    timed_out: Vec<Failure>,
    /// The matches that have passed `throttle`, and that the pattern without it has yet to give.
    unconfirmed: VecDeque<Kept>,
    last_kept: Option<Kept>,
    events: u64,
    last_time: Option<Time>,
}

impl Key {
    pub fn push(&mut self, values: &[Value], sighting: Sighting, is_followed: bool, ledger: &mut Ledger) {
        let time = sighting.time();
        self.pass_time(time, &ledger.outline);
        self.settle(values, time, ledger);
        (self.events, self.last_time) = (self.events + 1, Some(time));
        let Ledger { outline, focus, steps, misses, work, growth, unfollowed, .. } = ledger;
        *growth += 1;
        let (pattern, seen) = (&outline.pattern, &self.memory.arrive(outline, sighting, self.events));
        steps.arrive(View { outline, memory: &self.memory, path: None, seen });
        let mut now = Arrival { outline, memory: &self.memory, steps, seen, work, growth };

        self.timed_out.extract_if(.., |failure| comes_late(failure, &now)).for_each(|it| misses.add(values, it));
        self.attempts.iter_mut().for_each(|attempt| attempt.advance(&mut now));
        if focus.meets(time, time + outline.lifetime) {
            match Attempt::begin(&mut now, |distance| misses.wants_refusal(distance)) {
                Ok(_) if pattern.windowing.is_some() => {}
                Ok(attempt) if is_followed => push_sparingly(&mut self.attempts, attempt),
                Ok(_) => *unfollowed += 1,
                Err(refusal) => refusal.into_iter().for_each(|refusal| misses.add(values, refusal.into())),
            }
        }
        self.memory.remember(outline, seen, |absence| steps.may_break(absence));
        if pattern.until.as_ref().is_some_and(|until| until.holds(&***seen)) {
            self.end(outline, &Ending::Until { by: seen.sighting.clone() }, time);
        }
        self.trim(time, ledger);
    }

    /// Lets the deadlines before `time` pass.
    pub fn pass_time(&mut self, time: Time, outline: &Outline) {
        let idle = self.last_time.zip(outline.pattern.idle).map(|(last, idle)| last + idle).filter(|&end| end < time);
        for attempt in &mut self.attempts {
            let end = outline.pattern.time_window().map(|window| attempt.first.time() + window);
            if let Some(at) = end.filter(|&end| end < time && idle.is_none_or(|idle| end <= idle)) {
                attempt.stop(outline, &Ending::Window { at }, at);
            }
            attempt.decide(outline, time);
        }
        if let Some(at) = idle {
            self.end(outline, &Ending::Idle { at }, at);
        }
    }

    fn end(&mut self, outline: &Outline, ending: &Ending, time: Time) {
        self.attempts.iter_mut().for_each(|attempt| attempt.stop(outline, ending, time));
        (self.memory, self.last_time) = (Memory::default(), None);
    }

    /// Hands over the attempts that hold nothing more, and forgets what only they needed. It must not be called
    /// between an event and the engine's matches on it.
    pub fn settle(&mut self, values: &[Value], time: Time, ledger: &mut Ledger) {
        for mut attempt in self.attempts.extract_if(.., |attempt| attempt.len() == 0) {
            let failure = attempt.take_failure().filter(|_| !attempt.is_matched);
            match failure.filter(|failure| ledger.focus.meets(attempt.first.time(), failure.time)) {
                Some(failure) if matches!(failure.ending, Ending::Window { .. } | Ending::Idle { .. }) => {
                    push_sparingly(&mut self.timed_out, failure);
                }
                Some(failure) => ledger.misses.add(values, failure),
                None => {}
            }
        }
        if self.timed_out.len() > LINGERING {
            self.timed_out.sort_by_key(|failure| (failure.remaining, std::cmp::Reverse(failure.time)));
            self.timed_out.drain(LINGERING..).for_each(|failure| ledger.misses.add(values, failure));
        }
        let oldest = self.attempts.first().map_or(time, |attempt| attempt.first.time());
        self.memory.forget(&ledger.outline, oldest, time);
        self.last_kept.take_if(|Kept(at, _)| *at + ledger.outline.throttle.unwrap_or_default() < oldest);
    }

    /// Keeps the number of partial matches within what there is time for.
    fn trim(&mut self, time: Time, ledger: &mut Ledger) {
        let total: usize = self.attempts.iter().map(Attempt::len).sum();
        if total <= MIN_RUNS {
            return;
        }
        let mut matched = self.attempts.iter().filter(|attempt| attempt.is_matched).count();
        self.attempts.retain(|attempt| {
            let is_dropped = attempt.is_matched && matched > LINGERING;
            matched -= usize::from(is_dropped);
            !is_dropped
        });
        // Detours stop well before the real partial matches must.
        let allowance = FREE_WORK + WORK_PER_EVENT * ledger.events;
        let mut detours: usize = self.attempts.iter().map(Attempt::detours).sum();
        let most = if ledger.work < allowance / 2 { MAX_RUNS / 2 } else { MIN_RUNS / 2 };
        while detours > most
            && let Some(widest) = self.attempts.iter_mut().rev().max_by_key(|attempt| attempt.detours())
        {
            detours -= widest.detours();
            ledger.is_any_exhausted &= !widest.drop_detours();
        }
        let mut real = self.attempts.iter().map(Attempt::len).sum::<usize>() - detours;
        let most = if ledger.work < allowance { MAX_RUNS } else { MIN_RUNS.max(real * 3 / 4) };
        if real <= most {
            return;
        }
        // Before the period asked about, the oldest are the least likely to matter; later, those that have taken least.
        // Of those, the newest go if there is a window, so that the others are followed to its end.
        let is_early = !ledger.focus.meets(Time::MIN, time);
        let mut order: Vec<_> = (0..self.attempts.len()).collect();
        if !is_early && ledger.outline.pattern.window.is_some() {
            order.reverse();
        }
        order.sort_by_cached_key(|&index| if is_early { 0 } else { self.attempts[index].depth() });
        let mut is_dropped = vec![false; order.len()];
        for index in order {
            let attempt = &self.attempts[index];
            let size = attempt.len() - attempt.detours();
            is_dropped[index] = real > most - most / 8 && size > 0;
            real -= if is_dropped[index] { size } else { 0 };
            ledger.unfollowed += u64::from(is_dropped[index] && !attempt.is_matched);
        }
        let mut is_dropped = is_dropped.into_iter();
        self.attempts.retain(|_| is_dropped.next() == Some(false));
    }

    fn attempt_of(&mut self, found: &Match<'_>) -> Option<&mut Attempt> {
        let (first, last) = found.events().next().zip(found.events().next_back())?;
        let from = self.attempts.partition_point(|attempt| attempt.first.time() < first.time());
        let alike = self.attempts[from..].iter_mut().take_while(|attempt| attempt.first.time() == first.time());
        // Another pattern can give two matches that look alike.
        alike.filter(|attempt| attempt.first.is(first)).min_by_key(|it| (it.is_matched, it.end_of(last).is_none()))
    }

    /// The engine has reported a match.
    pub fn report(&mut self, found: &Match<'_>, ledger: &mut Ledger) {
        self.pass_time(found.time(), &ledger.outline);
        let end = self.end_of(found);
        if let Some(attempt) = self.attempt_of(found).filter(|attempt| !attempt.is_matched) {
            attempt.succeed();
            ledger.matched += u64::from(ledger.focus.meets(found.start(), found.time()));
        }
        self.choose(found, end, ledger);
        self.unconfirmed.extend(ledger.outline.throttle.map(|_| Kept::of(found, &ledger.outline)));
    }

    /// The pattern without its `throttle` has reported a match. If the real one had, that has come first.
    pub fn report_unthrottled(&mut self, found: &Match<'_>, ledger: &mut Ledger) {
        let Some(failure) = self.throttled(found, &ledger.outline) else { return };
        self.pass_time(found.time(), &ledger.outline);
        let end = self.end_of(found);
        self.attempt_of(found).into_iter().for_each(|attempt| attempt.throttle(found, failure.clone()));
        self.choose(found, end, ledger);
    }

    /// The failure of such a match, unless the real pattern has given it.
    fn throttled(&mut self, found: &Match<'_>, outline: &Outline) -> Option<Failure> {
        let this = Kept::of(found, outline);
        if let Some(kept) = self.unconfirmed.pop_front_if(|kept| *kept == this) {
            self.last_kept = Some(kept);
            return None;
        }
        let Kept(time, rows) = self.last_kept.as_ref()?;
        let ending = Ending::Throttle { rows: rows.clone(), after: this.0 - *time };
        Some(Failure::finished(&Path::of_match(found)?, ending, found.time()))
    }

    /// The copy of a window, which has no `having` and emits the slots of that, has closed one.
    /// If `is_open`, only because time was made to run on.
    pub fn judge_window(&mut self, values: &[Value], found: &Match<'_>, is_open: bool, ledger: &mut Ledger) {
        let Some(path) = Path::of_match(found) else { return };
        let refusal = ledger.outline.pattern.having.as_ref().and_then(|having| {
            let slots = slots_of(having).into_iter().zip(found.fields().map(|(_, value)| value.clone())).collect();
            let tested = Frozen { seen: Arc::clone(&path.seen), slots };
            Some(Refusal { step: None, distance: distance(having, &tested), tested }).filter(|it| it.distance > 0.0)
        });
        let failure = match (is_open, &refusal) {
            (true, _) => Some(Failure::finished(&path, Ending::Pending { deadline: Some(found.time()) }, found.time())),
            (false, Some(_)) => Some(Failure::finished(&path, Ending::Having, found.time())),
            (false, None) => ledger.outline.throttle.and_then(|_| self.throttled(found, &ledger.outline)),
        };
        if ledger.focus.meets(found.start(), found.time()) {
            let bounds = Some((found.start(), found.end()));
            match failure {
                Some(failure) => ledger.misses.add(values, Failure { refusal, bounds, ..failure }),
                None => ledger.matched += 1,
            }
        }
    }

    fn end_of(&self, found: &Match<'_>) -> Option<u64> {
        let last = found.events().next_back().filter(|last| last.row().is_none())?;
        self.attempts.iter().find_map(|attempt| attempt.end_of(last))
    }

    /// `report` has chosen a match, and so has ruled others out. `end` places a last event that has no row.
    fn choose(&mut self, found: &Match<'_>, end: Option<u64>, Ledger { outline, unfollowed, .. }: &mut Ledger) {
        let (Some(first), Some(last)) = (found.events().next(), found.events().next_back()) else { return };
        if outline.pattern.report == Report::All {
            return;
        }
        let (rows, time) = (found.rows(), found.time());
        match outline.pattern.report {
            Report::Ends => self.attempts.iter_mut().for_each(|it| it.give_way(outline, Some(last), &rows, time)),
            _ => {
                self.attempts.retain_mut(|attempt| {
                    let overlaps = match (end, attempt.first.row().zip(last.row())) {
                        (Some(end), _) => attempt.first.sighting.seq <= end,
                        _ if attempt.first.is(first) || attempt.first.is(last) => true,
                        _ if attempt.first.time() != last.time() => attempt.first.time() < last.time(),
                        (_, Some((start, end))) => start <= end,
                        _ => {
                            *unfollowed += u64::from(!attempt.is_matched);
                            return false;
                        }
                    };
                    if overlaps {
                        attempt.give_way(outline, None, &rows, time);
                    }
                    true
                });
            }
        }
    }

    /// How many things it holds. With none, it is as good as new.
    pub fn len(&self) -> usize {
        let attempts = self.attempts.iter().map(|attempt| 1 + attempt.len() + attempt.depth());
        let timed_out = self.timed_out.iter().map(|failure| 1 + failure.path.as_ref().map_or(0, |path| path.len));
        self.memory.len() + usize::from(self.last_kept.is_some()) + attempts.chain(timed_out).sum::<usize>()
    }

    /// Gives up all that only adds detail.
    pub fn shed(&mut self, values: &[Value], ledger: &mut Ledger) {
        self.timed_out.drain(..).for_each(|failure| ledger.misses.add(values, failure));
        self.attempts.retain(|attempt| !attempt.is_matched);
        self.attempts.iter_mut().for_each(|attempt| ledger.is_any_exhausted &= !attempt.drop_detours());
    }

    /// How many of its attempts are undecided.
    pub fn undecided(&self) -> u64 {
        self.attempts.iter().filter(|attempt| !attempt.is_matched).count() as u64
    }

    /// The input has ended, and time has come this far.
    pub fn finish(&mut self, values: &[Value], time: Time, ledger: &mut Ledger) {
        self.pass_time(time, &ledger.outline);
        self.attempts.iter_mut().for_each(|attempt| attempt.abandon(&ledger.outline));
        self.settle(values, time, ledger);
        self.shed(values, ledger);
    }
}

/// Notes the event at hand if a step that was awaited accepts it.
fn comes_late(failure: &mut Failure, now: &Arrival<'_>) -> bool {
    let (view, steps) = (now.view(failure.path.as_deref()), &now.outline.pattern.steps);
    let accepts = |&&step: &&usize| now.steps.least_distance(step) == Some(0.0) && view.accepts(&steps[step].guard);
    failure.late = failure.awaited.iter().find(accepts).map(|&step| now.seen.at_step(step));
    failure.margin = failure.late.as_ref().map(|late| late.event.time() - failure.time);
    failure.late.is_some()
}
