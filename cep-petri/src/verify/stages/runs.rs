//! The partial matches of one key, as a set of (position, age).
//!
//! The set forgets which events each partial match has taken, and drops those that another dominates, so it is
//! finite however long the stream is.

use cep_automata::automaton::{Link, Place, Selection};

use super::view::{FOR_EVER, PatternView};
use crate::verify::alphabet::{SymbolId, Truth};

/// Which way a condition that cannot be decided is taken to go.
#[derive(Clone, Copy, PartialEq)]
pub enum Bias {
    /// For the match. These runs include all the real ones.
    Hopeful,
    /// Against it. These runs are all real.
    Wary,
}

impl Bias {
    fn helps(self, truth: Truth) -> bool {
        truth == Truth::Yes || (truth == Truth::Maybe && self == Self::Hopeful)
    }

    fn hurts(self, truth: Truth) -> bool {
        truth == Truth::Yes || (truth == Truth::Maybe && self == Self::Wary)
    }
}

/// How a run's list of events compares with the candidate's, in the order that `report` uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RankToCandidate {
    Ahead,
    Candidate,
    Behind,
    /// It must never finish.
    Barred,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartialMatch {
    pub standing: RankToCandidate,
    position: u32,
    /// Links with a looser selection than this are still open, and so are those with this one.
    tightest_open: Selection,
    /// The inner absences broken since its last event.
    broken: u64,
    /// Ticks since its first event, or events under a count window.
    age: u32,
    /// Ticks until the event that broke a leading absence has left the window.
    shadow: u32,
}

/// A finished match, waiting for trailing absences: each with the ticks until it holds.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AbsenceWait(Vec<(usize, u32)>);

impl AbsenceWait {
    pub fn is_over(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ends_with_this_tick(&self) -> bool {
        self.0.iter().all(|&(_, left)| left == 1)
    }

    pub fn tick(&mut self) {
        self.0.iter_mut().for_each(|(_, left)| *left -= 1);
        self.0.retain(|&(_, left)| left > 0);
    }

    pub fn is_broken_by(&self, view: &PatternView, bias: Bias, symbol: SymbolId) -> bool {
        self.0.iter().any(|&(absence, _)| bias.hurts(view.absences[absence][symbol as usize]))
    }

    /// Whether this is sure to end well if `other` does.
    pub fn is_easier_than(&self, other: &Self) -> bool {
        self.0.iter().all(|&(absence, left)| other.0.iter().any(|it| it.0 == absence && it.1 >= left))
    }
}

pub type FinishedMatch = (RankToCandidate, AbsenceWait);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct PartialMatches {
    pub runs: Vec<PartialMatch>,
    /// The leading absences broken of late, each with the ticks until that is forgotten.
    history: Vec<(usize, u32)>,
    /// Ticks until `idle` ends the key; 0 if nothing would be lost.
    idle: u32,
}

fn count_down(left: &mut u32) {
    if *left != FOR_EVER {
        *left = left.saturating_sub(1);
    }
}

impl PartialMatch {
    fn open_links(self, view: &PatternView) -> impl Iterator<Item = &Link> + Clone {
        let links = view.pattern.positions[self.position as usize].links.iter();
        links.filter(move |link| link.selection >= self.tightest_open)
    }

    fn usable_links(self, view: &PatternView) -> impl Iterator<Item = &Link> {
        self.open_links(view).filter(move |link| link.absences.0 & self.broken == 0)
    }

    /// Forgets what makes no difference, so that equal futures have equal states.
    fn normalised(mut self, view: &PatternView) -> Option<Self> {
        self.usable_links(view).next()?;
        let open = self.open_links(view);
        self.tightest_open = open.clone().map(|link| link.selection).min()?;
        self.broken &= open.fold(0, |all, link| all | link.absences.0);
        view.count_window().is_none_or(|most| u64::from(self.age) < most).then_some(self)
    }
}

impl PartialMatches {
    /// Reads one of the key's events, and returns the matches that it finishes.
    /// A run that it starts gets the standing `start`; with `None`, it starts nothing.
    pub fn read(
        &mut self,
        view: &PatternView,
        bias: Bias,
        symbol: SymbolId,
        marked: bool,
        start: Option<RankToCandidate>,
    ) -> Vec<FinishedMatch> {
        let (pattern, at) = (&*view.pattern, symbol as usize);
        let accepts = |link: &Link| view.steps[pattern.positions[link.to].step][at];
        let hit = (0..pattern.absences.len()).filter(|&absence| bias.hurts(view.absences[absence][at]));
        let broken = hit.clone().fold(0, |all, absence| all | 1 << absence);
        let aged = u32::from(view.count_window().is_some());
        let moved = |run: PartialMatch, link: &Link| PartialMatch {
            position: link.to as u32,
            tightest_open: Selection::Strict,
            broken: 0,
            ..run
        };

        let (mut taken, mut passed) = (Vec::new(), Vec::new());
        for run in self.runs.drain(..) {
            let run = PartialMatch { age: run.age + aged, ..run };
            let (taking, passing) = match run.standing {
                RankToCandidate::Candidate if marked => (run.standing, RankToCandidate::Behind),
                RankToCandidate::Candidate => (RankToCandidate::Ahead, run.standing),
                settled => (settled, settled),
            };
            let ways = run.usable_links(view).filter(|link| bias.helps(accepts(link)));
            taken.extend(ways.map(|link| moved(PartialMatch { standing: taking, ..run }, link)));
            // An absence only filters, so a link that it has spoilt still closes the `next` links.
            let closes = run.open_links(view).any(|link| bias.hurts(accepts(link)));
            let tightest_open = run.tightest_open.max(if closes { Selection::Any } else { Selection::Next });
            passed.push(PartialMatch { standing: passing, tightest_open, broken: run.broken | broken, ..run });
        }
        for link in pattern.starts.iter().filter(|link| bias.helps(accepts(link))) {
            let spoilt = self.history.iter().filter(|(absence, _)| link.absences.0 >> absence & 1 == 1);
            // Without `for`, the absence reaches back from the last event, so waiting can still cure it.
            let lasting =
                |&(absence, left): &(usize, u32)| pattern.absences[absence].duration.map_or(left, |_| FOR_EVER);
            let shadow = spoilt.map(lasting).max().unwrap_or(0);
            if let Some(standing) = start.filter(|_| shadow != FOR_EVER) {
                let position = link.to as u32;
                taken.push(PartialMatch {
                    standing,
                    position,
                    tightest_open: Selection::Strict,
                    broken: 0,
                    age: aged,
                    shadow,
                });
            }
        }

        let mut finishes = Vec::new();
        for run in taken.iter().filter(|run| run.shadow == 0 && bias.helps(view.having[at])) {
            let left = |absence: usize| match pattern.absences[absence].duration {
                Some(span) => (absence, view.countdown(span)),
                None => (absence, view.window_countdown() - run.age),
            };
            let exits = pattern.positions[run.position as usize].exits.iter();
            finishes.extend(exits.map(|exit| (run.standing, AbsenceWait(exit.iter().map(left).collect()))));
        }
        finishes.sort();
        finishes.dedup();

        if bias.hurts(view.until[at]) {
            *self = Self::default();
            return finishes;
        }
        self.runs = taken.into_iter().chain(passed).filter_map(|run| run.normalised(view)).collect();
        for absence in hit.filter(|&absence| pattern.absences[absence].place == Place::Leading) {
            let span = pattern.absences[absence].duration;
            self.history.retain(|it| it.0 != absence);
            self.history.push((absence, span.map_or(view.window_countdown(), |span| view.countdown(span))));
        }
        self.history.sort_unstable();
        self.idle = pattern.idle.map_or(0, |span| view.countdown(span));
        finishes
    }

    pub fn tick(&mut self, view: &PatternView) {
        if self.idle == 1 {
            *self = Self::default();
        }
        count_down(&mut self.idle);
        self.history.iter_mut().for_each(|(_, left)| count_down(left));
        self.history.retain(|&(_, left)| left > 0);
        let window = view.window_countdown();
        if window != FOR_EVER {
            self.runs.iter_mut().for_each(|run| (run.age, run.shadow) = (run.age + 1, run.shadow.saturating_sub(1)));
            self.runs.retain(|run| run.age < window);
        }
    }

    /// Sorts the runs, and drops each that can finish only when a younger one like it does.
    pub fn tidy(&mut self, view: &PatternView) {
        // Where an absence lasts to the end of the window, it is the older run that waits less.
        let waits_out_window =
            |it: &cep_automata::automaton::Absence| it.place == Place::Trailing && it.duration.is_none();
        let youth_wins = !view.pattern.absences.iter().any(waits_out_window);
        self.runs.sort_unstable();
        self.runs.dedup_by(|later, earlier| {
            PartialMatch { age: earlier.age, shadow: earlier.shadow, ..*later } == *earlier
                && earlier.shadow <= later.shadow
                && (youth_wins || earlier.age == later.age)
        });
        if self.runs.is_empty() && self.history.is_empty() {
            self.idle = 0;
        }
    }

    pub fn has(&self, standing: RankToCandidate) -> bool {
        self.runs.iter().any(|run| run.standing == standing)
    }

    pub fn describe(&self, view: &PatternView) -> Vec<String> {
        let runs = self.runs.iter().map(|run| {
            let (guard, position) = (view.pattern.guard_of(run.position as usize), run.position + 1);
            let age = view.pattern.window.map_or(String::new(), |_| format!(" age {}", run.age));
            let standing = match run.standing {
                RankToCandidate::Ahead | RankToCandidate::Behind => " (rival)",
                RankToCandidate::Candidate | RankToCandidate::Barred => "",
            };
            format!("after {} #{position}{age}{standing}", guard.event_type.as_deref().unwrap_or("event"))
        });
        let history = self.history.iter().map(|&(absence, _)| format!("saw {}", view.pattern.absences[absence].guard));
        runs.chain(history).collect()
    }
}
