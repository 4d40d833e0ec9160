//! Solves drafts for streams on which one pattern reports a match, and perhaps another does not.

use std::{collections::BTreeMap, ops::ControlFlow};

use cep_automata::automaton::{Guard, Pattern, Report};
use cep_core::{Event, Text, Value, expr::Expr};

use super::{
    Reasoner, Subject,
    drafts::{Draft, Role},
    inclusion::are_alike,
    outlines::{Leg, Outlines},
    waits,
};
use crate::verify::{
    solver::Formula,
    symbolic::{Encoder, EventId, Purpose, Run, Scope, Stop, Stream},
};

/// What one attempt may spend.
const ATTEMPT_WORK: u64 = 400_000;
/// For each number of open events, how much later such attempts come, and on how many drafts they are made.
const OPEN_EVENTS: [(usize, usize); 4] = [(0, usize::MAX), (3, 12), (10, 6), (30, 2)];
/// The drafts of a feeder that are tried.
const FEEDER_DRAFTS: usize = 12;
/// The draws of values in which a rounding error is looked for.
const ROUNDING_DRAWS: u64 = 40;
const MAX_FED_EVENTS: usize = 600;

/// A pattern that must not report the match.
#[derive(Clone, Copy)]
pub struct Rival<'a> {
    pub subject: Subject<'a>,
    /// Whether it must report no other either.
    pub is_silent: bool,
}

/// What a stream is wanted for.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub reporter: Subject<'a>,
    pub rival: Option<Rival<'a>>,
    /// A stream to stay near to.
    pub like: &'a [Event],
    pub seed: u64,
}

/// One try at a stream.
#[derive(Clone, Default)]
struct Attempt<'d> {
    draft: Draft,
    /// Which draft each feeder gets.
    variant: usize,
    /// An earlier match, which `report` or `throttle` may prefer; and whether it is the rival's.
    prelude: Option<(&'d Draft, bool)>,
    invents_rows: bool,
    /// Leaves it to luck that the rival fails, for differences that are not encoded.
    ignores_rival: bool,
    /// The draw in which a rounding error is looked for.
    rounding: Option<u64>,
}

/// A draft whose events have been put into a stream.
struct Placed<'a> {
    subject: Subject<'a>,
    stops: Vec<Stop>,
    seen: Vec<(EventId, Guard, bool)>,
    /// The event that its match becomes.
    made: Option<EventId>,
}

/// The drafts of the feeders, by the address of each.
type FeederDrafts = BTreeMap<usize, Vec<Draft>>;

fn address(pattern: &Pattern) -> usize {
    std::ptr::from_ref(pattern).addr()
}

fn is_choosy(pattern: &Pattern) -> bool {
    pattern.report != Report::All || pattern.throttle.is_some()
}

/// A draft with so many open events, in each way. In a long one they go only near the ends.
fn with_open_events(draft: &Draft, count: usize, from: usize) -> Vec<Draft> {
    if count == 0 {
        return vec![draft.clone()];
    }
    let places = (from..=draft.len()).filter(|&place| place < 5 || place + 3 > draft.len());
    let with_one = |place| ([&draft[..place], &[(Role::Open, 1)], &draft[place..]].concat(), place + 1);
    places.map(with_one).flat_map(|(longer, from)| with_open_events(&longer, count - 1, from)).collect()
}

impl Reasoner<'_> {
    /// Offers streams to `judge` until it breaks or the budget is spent. It gets `None` for an attempt that gave none.
    pub fn search<T>(&self, search: Search<'_>, mut judge: impl FnMut(Option<Stream>) -> ControlFlow<T>) -> Option<T> {
        let Search { reporter, rival, .. } = search;
        let constants = self.vocabulary.constants.iter().filter(|_| rival.is_some()).filter_map(Value::as_i64);
        let sizes: Vec<_> =
            constants.filter(|it| (4..1000).contains(it)).take(4).flat_map(|it| [it - 1, it + 1]).collect();
        let drafts = self.drafts(reporter, &Vec::from_iter(sizes.into_iter().map(|size| size as usize)));
        let is_choosy =
            rival.is_some_and(|it| !it.is_silent && (is_choosy(it.subject.pattern) || is_choosy(reporter.pattern)));
        let rival_drafts = rival.filter(|_| is_choosy).map_or(Vec::new(), |it| self.drafts(it.subject, &[]));
        let preludes = [drafts.first().map(|it| (it, false)), rival_drafts.first().map(|it| (it, true))];

        let has_feeders = !reporter.pattern.inputs.is_empty();
        let has_tables = !self.vocabulary.tables.is_empty();
        let mut attempts = Vec::new();
        for (rank, draft) in drafts.iter().enumerate() {
            let plain = Attempt { draft: draft.clone(), ..Attempt::default() };
            for (count, &(delay, _)) in OPEN_EVENTS.iter().enumerate().filter(|(_, limits)| rank < limits.1) {
                let drafts = with_open_events(draft, count, 0).into_iter();
                attempts.extend(drafts.map(|draft| (rank + delay, Attempt { draft, ..Attempt::default() })));
            }
            for prelude in preludes.into_iter().filter(|it| it.is_some() && is_choosy && rank < 4) {
                attempts.push((rank + 8, Attempt { prelude, ..plain.clone() }));
            }
            for variant in (1..FEEDER_DRAFTS).filter(|_| has_feeders && rank < 6) {
                attempts.push((rank + variant, Attempt { variant, ..plain.clone() }));
            }
            attempts
                .extend((rival.is_some() && rank < 6).then(|| (rank + 9, Attempt { ignores_rival: true, ..plain })));
        }
        let inventing = attempts
            .iter()
            .filter(|_| has_tables)
            .map(|(rank, it)| (rank + 2, Attempt { invents_rows: true, ..it.clone() }));
        attempts.extend(inventing.collect::<Vec<_>>());
        attempts.sort_by_key(|(rank, _)| *rank);
        self.make_attempts(search, attempts.into_iter().map(|(_, attempt)| attempt), &mut judge)
    }

    /// The same for streams that a proof has ruled out only because it took sums for exact.
    pub fn search_rounding_errors<T>(
        &self,
        search: Search<'_>,
        mut judge: impl FnMut(Option<Stream>) -> ControlFlow<T>,
    ) -> Option<T> {
        let shapes = Outlines::of(search.reporter.pattern).shapes;
        let plain = shapes.iter().take(4).filter_map(|legs| {
            legs.iter().map(|leg| if let Leg::At(at) = leg { Some((Role::Taken(*at), 1)) } else { None }).collect()
        });
        plain.collect::<Vec<Draft>>().into_iter().find_map(|draft| {
            let draws = (0..ROUNDING_DRAWS).map(|draw| Attempt {
                draft: draft.clone(),
                rounding: Some(draw),
                ..Attempt::default()
            });
            // Without a tie, one draw fails as all would.
            let mut judge =
                |stream: Option<Stream>| stream.map_or(ControlFlow::Break(None), |it| judge(Some(it)).map_break(Some));
            self.make_attempts(search, draws, &mut judge)?
        })
    }

    fn make_attempts<'d, T>(
        &self,
        search: Search<'_>,
        attempts: impl Iterator<Item = Attempt<'d>>,
        judge: &mut impl FnMut(Option<Stream>) -> ControlFlow<T>,
    ) -> Option<T> {
        let mut feeders = FeederDrafts::new();
        let mut attempts = attempts.take_while(|_| !self.budget.is_spent());
        let judged = attempts.try_for_each(|attempt| {
            let stream = self.attempt(search, &attempt, &mut feeders);
            // A partial match may start at each event.
            self.budget.spend(stream.as_ref().map_or(0, |it| (it.events.len() as u64).pow(2) / 8 + 200));
            judge(stream)
        });
        judged.break_value()
    }

    fn attempt(&self, search: Search<'_>, attempt: &Attempt<'_>, feeders: &mut FeederDrafts) -> Option<Stream> {
        let Search { reporter, rival, like, seed } = search;
        let purpose = if attempt.rounding.is_some() { Purpose::RoundingError } else { Purpose::Witness };
        let encoder = Encoder::new(&self.vocabulary, purpose, seed.wrapping_add(attempt.rounding.unwrap_or(0)));
        let (stream, placed, types) = Default::default();
        let mut cast = Cast { reasoner: self, encoder, feeders, variant: attempt.variant, like, stream, placed, types };
        if let Some((draft, is_rivals)) = attempt.prelude {
            cast.place(rival.filter(|_| is_rivals).map_or(reporter, |it| it.subject), draft)?;
        }
        cast.place(reporter, &attempt.draft)?;
        let Cast { mut encoder, mut stream, placed, .. } = cast;
        // Only an event moves the clock.
        if placed.iter().any(|it| waits(it.subject.pattern)) {
            encoder.append(&mut stream, reporter.pattern, None);
        }

        let (mut goals, mut runs) = (Vec::new(), Vec::<Run>::new());
        for part in &placed {
            let run = encode(&mut encoder, &stream, part, &mut goals);
            let earlier =
                placed.iter().zip(&runs).rfind(|(it, _)| address(it.subject.pattern) == address(part.subject.pattern));
            if let (Some((_, earlier)), Some(throttle), Some(_)) = (earlier, part.subject.pattern.throttle, part.made) {
                goals.push(encoder.solver.at_most(&throttle.into(), &(&run.finish - &earlier.finish)));
            }
            runs.push(run);
        }
        let candidates: Vec<_> =
            placed.iter().zip(&runs).filter(|(it, _)| it.made.is_none()).map(|(_, run)| &run.events[..]).collect();
        if let Some(Rival { subject, is_silent }) = rival {
            if is_choosy(reporter.pattern) && !is_silent {
                goals.push(reports(&mut encoder, reporter.pattern, &stream, &candidates, false));
            }
            let mut ways = vec![
                attempt.ignores_rival.into(),
                !reports(&mut encoder, subject.pattern, &stream, &candidates, is_silent),
            ];
            for (part, run) in placed.iter().zip(&runs).filter(|(it, _)| it.made.is_some()) {
                let namesake = subject.rules.pattern(&part.subject.pattern.name);
                if let Some(feeder) = namesake.filter(|it| !are_alike(it, part.subject.pattern)) {
                    ways.push(!reports(&mut encoder, feeder, &stream, &[&run.events], false));
                }
            }
            goals.push(encoder.solver.any(ways));
        }
        let end = encoder.time(*stream.last()?);
        for assumption in self.assumptions {
            for run in encoder.runs(assumption, &stream, None).unwrap_or_default() {
                let is_decided =
                    if waits(assumption) { encoder.solver.below(&run.finish, &end) } else { Formula::TRUE };
                goals.push(!encoder.solver.all([run.holds, is_decided]));
            }
        }
        self.budget.spend(4 * encoder.solver.size() as u64);
        let goals = (!goals.contains(&Formula::FALSE)).then_some(goals)?;
        self.budget.lend(ATTEMPT_WORK, |budget| encoder.realise(&goals, &stream, attempt.invents_rows, budget))
    }
}

/// That a pattern reports the last of some lists of events; or with `any`, that it has some match.
///
/// The others are the rivals that are reckoned with if the stream has too many ways to match.
fn reports(
    encoder: &mut Encoder<'_>,
    pattern: &Pattern,
    stream: &[EventId],
    lists: &[&[EventId]],
    any: bool,
) -> Formula {
    let all = (any || is_choosy(pattern)).then(|| encoder.runs(pattern, stream, None)).flatten();
    let mut runs = all.unwrap_or_else(|| {
        lists.iter().filter_map(|list| encoder.runs(pattern, stream, Some(list))).flatten().collect()
    });
    if !any {
        encoder.keep_reported(pattern, &mut runs);
        runs.retain(|run| Some(&&run.events[..]) == lists.last());
    }
    encoder.solver.any(runs.iter().map(|run| run.holds))
}

/// Adds to the goals that a draft is a match, which is decided before the stream goes on or ends.
fn encode(encoder: &mut Encoder<'_>, stream: &[EventId], placed: &Placed<'_>, goals: &mut Vec<Formula>) -> Run {
    let pattern = placed.subject.pattern;
    let run = encoder.along(pattern, stream, &placed.stops);
    goals.push(run.holds);
    for (event, guard, is_accepted) in &placed.seen {
        let local = guard.condition.conjuncts().into_iter().filter(|it| *is_accepted && it.is_local());
        goals.push(encoder.holds(&Expr::all(local.cloned()), Scope::of(pattern, *event)));
        goals.push(encoder.is_seen(pattern, run.events[0], *event));
    }
    if let Some(made) = placed.made {
        goals.push(encoder.is_made_by(made, pattern, stream, &run));
        goals.push(encoder.solver.equal(&encoder.time(made), &run.finish));
    }
    let next = placed.made.and_then(|made| stream.iter().find(|&&event| event > made && !encoder.is_match(event)));
    if let Some(&clock) = next.or(stream.last()).filter(|_| waits(pattern)) {
        goals.push(encoder.solver.below(&run.finish, &encoder.time(clock)));
    }
    run
}

/// Puts drafts into a stream, one after another.
struct Cast<'c, 'a> {
    reasoner: &'c Reasoner<'c>,
    encoder: Encoder<'c>,
    feeders: &'c mut FeederDrafts,
    variant: usize,
    like: &'a [Event],
    stream: Vec<EventId>,
    /// Each after those that feed it.
    placed: Vec<Placed<'a>>,
    /// How many events of each type there are.
    types: BTreeMap<Option<Text>, usize>,
}

impl<'a> Cast<'_, 'a> {
    fn place(&mut self, subject: Subject<'a>, draft: &Draft) -> Option<()> {
        let mut placed = Placed { subject, stops: Vec::new(), seen: Vec::new(), made: None };
        for (role, copies) in draft {
            let event_type = match role {
                Role::Taken(position) => subject.pattern.guard_of(*position).event_type.as_ref(),
                Role::Seen { guard, .. } => guard.event_type.as_ref(),
                Role::Open => None,
            };
            let event = match event_type.and_then(|name| subject.feeder(name)) {
                Some(feeder) if *copies == 1 && self.stream.len() < MAX_FED_EVENTS => {
                    let drafts = self
                        .feeders
                        .entry(address(feeder.pattern))
                        .or_insert_with(|| self.reasoner.drafts(feeder, &[]));
                    let draft = drafts.get(self.variant).or(drafts.first())?.clone();
                    self.place(feeder, &draft)?;
                    let event = self.encoder.append(&mut self.stream, subject.pattern, event_type);
                    *self.placed.last_mut()?.made.insert(event)
                }
                Some(_) => return None,
                None => self.input(subject.pattern, event_type, *copies),
            };
            match role {
                Role::Taken(position) => placed.stops.push(Stop::Take(event, *position)),
                Role::Seen { guard, is_accepted } => placed.seen.push((event, guard.clone(), *is_accepted)),
                Role::Open => {}
            }
        }
        self.placed.push(placed);
        Some(())
    }

    fn input(&mut self, pattern: &Pattern, event_type: Option<&Text>, copies: usize) -> EventId {
        let event = self.encoder.append(&mut self.stream, pattern, event_type);
        let before = self.types.entry(event_type.cloned()).or_default();
        let alike = self.like.iter().filter(|it| it.event_type() == event_type.map(Text::as_str));
        *before += 1;
        self.encoder.resemble(event, alike.take(*before).last());
        self.encoder.repeat(event, copies);
        event
    }
}
