//! Runs a stream through the real engine, ideally and as deployed. Only this can say `possible`.

use std::{collections::BTreeMap, sync::Arc};

use cep_automata::{
    Rules,
    automaton::{Pattern, Selection},
};
use cep_core::{Event, ReorderBuffer, Span, Text, Time, expr::Expr};
use cep_runtime::{Limits, Match, Matcher, Options, Sink};

use super::{
    Intake, Question, Split, Witness,
    answer::{Matches, RunMatches, rows_of},
    deployment::Deployment,
    reasoning::Subject,
    schedules,
    symbolic::{Stream, TableRow},
};

/// A stream with more matches than this is no witness, since `select any` can have more than can be listed.
const MAX_MATCHES: usize = 20_000;
/// The engine may try them all within one event, where nothing can stop it.
const MAX_COMBINATIONS: f64 = 20_000.0;
/// The most events that are replayed to shorten one witness, counting each once for each that it is held beside.
const SHRINKING_WORK: usize = 1_000_000;

pub struct Replay {
    rules: Rules,
    pattern: Arc<Pattern>,
    pub question: Question,
    pub deployment: Deployment,
    /// Fresh ones, to be cloned: for the pattern, and for the assumptions.
    matcher: Matcher,
    referee: Option<Matcher>,
    /// The pattern that it is compared with.
    old: Option<(Rules, Pattern, Matcher)>,
    /// The rows that the rules' tables have been given.
    rows: Vec<TableRow>,
}

struct ReplaySink<'a> {
    pattern: &'a str,
    matches: Vec<Match<'static>>,
    breaks_assumption: bool,
}

impl Sink for ReplaySink<'_> {
    fn on_match(&mut self, found: Match<'_>) {
        self.matches.extend((found.pattern() == self.pattern).then(|| found.into_owned()));
    }

    fn on_broken_assumption(&mut self, _: Match<'_>) {
        self.breaks_assumption = true;
    }
}

fn new_matcher(rules: &Rules) -> Matcher {
    let limits = Limits::default().max_partial_matches(100_000).max_search_steps(1_000_000);
    Matcher::new(rules, Options::default().limits(limits))
}

/// One for a pattern, which need not be the rules' own of that name, and for those that it is built on.
fn matcher_of(rules: &Rules, pattern: &Pattern) -> Matcher {
    let own = pattern.rewritten(|expr| rules.variables().bind(expr));
    new_matcher(&rules.running([Subject { rules, pattern }.feeders(), vec![Arc::new(own)]].concat()))
}

/// `None` if the engine refuses an event or an assumption is broken. At the `end` [`Time::MAX`], all is decided.
fn run(mut matcher: Matcher, pattern: &str, events: &[Event], end: Time) -> Option<Vec<Match<'static>>> {
    let mut sink = ReplaySink { pattern, matches: Vec::new(), breaks_assumption: false };
    for event in events {
        matcher.push(event.into(), &mut sink).ok().filter(|()| sink.matches.len() <= MAX_MATCHES)?;
    }
    if end == Time::MAX {
        matcher.close(&mut sink).ok()?;
    } else {
        matcher.advance_to(end, &mut sink).and_then(|()| matcher.finish(&mut sink)).ok()?;
    }
    (!sink.breaks_assumption).then_some(sink.matches)
}

/// Whether `select any` could try more combinations of these events than a replay can wait for.
fn has_too_many_combinations(pattern: &Pattern, events: &[Event]) -> bool {
    if pattern.links().all(|link| link.selection != Selection::Any) {
        return false;
    }
    let is_taken = |event: &&Event| {
        pattern
            .steps
            .iter()
            .any(|step| step.guard.event_type.as_deref().is_none_or(|it| event.event_type() == Some(it)))
    };
    let count = events.iter().filter(is_taken).count();
    let taken = pattern.longest_match().map_or(count / 2, |longest| longest.min(count));
    (0..taken).map(|index| (count - index) as f64 / (index + 1) as f64).product::<f64>() > MAX_COMBINATIONS
}

fn rows_found(matcher: &Matcher, pattern: &Pattern, events: &[Event], end: Time) -> Option<Matches> {
    (!has_too_many_combinations(pattern, events)).then_some(())?;
    Some(run(matcher.clone(), &pattern.name, events, end)?.iter().map(rows_of).collect())
}

/// A pattern's matches on events that are in order, when time has come to `end`.
pub fn matches_until(rules: &Rules, pattern: &Pattern, events: &[Event], end: Time) -> Option<Vec<Match<'static>>> {
    let events: Vec<_> = (1..).zip(events).map(|(row, event)| event.clone().with_row(row)).collect();
    (!has_too_many_combinations(pattern, &events)).then_some(())?;
    run(matcher_of(rules, pattern), &pattern.name, &events, end)
}

/// The rules with these rows in the place of all that their tables have. `None` if a table refuses them.
pub fn with_rows(rules: &Rules, rows: &[TableRow]) -> Option<Rules> {
    let mut changed = rules.clone();
    for (schema, _) in rules.tables().filter(|(schema, _)| rows.iter().any(|row| row.table == schema.name)) {
        let mut builder = schema.builder();
        for (number, row) in (1..).zip(rows.iter().filter(|row| row.table == schema.name)) {
            let value = |name: &Text| row.fields.iter().find(|field| field.0 == *name).map(|field| field.1.clone());
            builder.add(number, schema.fields.iter().map(|(name, _)| value(name).unwrap_or_default())).ok()?;
        }
        changed = changed.with_table(builder.finish().ok()?).ok()?;
    }
    Some(changed)
}

impl Replay {
    pub fn new(rules: &Rules, pattern: &Arc<Pattern>, question: Question, deployment: &Deployment) -> Self {
        let assumptions: Vec<&str> = rules.assumptions().iter().map(|it| it.name.as_str()).collect();
        Self {
            matcher: matcher_of(rules, pattern),
            referee: (!assumptions.is_empty()).then(|| new_matcher(&rules.subset(&assumptions))),
            rules: rules.clone(),
            pattern: pattern.clone(),
            question,
            deployment: deployment.clone(),
            old: None,
            rows: Vec::new(),
        }
    }

    /// Gives it the pattern that matches are added to, or lost from.
    pub fn against(self, Subject { rules, pattern }: Subject<'_>) -> Self {
        Self { old: Some((rules.clone(), pattern.clone(), matcher_of(rules, pattern))), ..self }
    }

    /// The same with these rows in its tables.
    fn given(&self, rows: &[TableRow]) -> Option<Self> {
        let replay = Self::new(&with_rows(&self.rules, rows)?, &self.pattern, self.question, &self.deployment);
        let replay = match &self.old {
            Some((rules, pattern, _)) => replay.against(Subject { rules: &with_rows(rules, rows)?, pattern }),
            None => replay,
        };
        Some(Self { rows: rows.to_vec(), ..replay })
    }

    /// As [`judge`](Self::judge), with the rows that the stream needs.
    pub fn judge_stream(&self, Stream { events, rows }: &Stream) -> Option<Witness> {
        if *rows == self.rows { self.judge(events) } else { self.given(rows)?.judge(events) }
    }

    /// Leaves out the events that a witness can do without, many at a time and then one by one.
    pub fn shrink(&self, mut witness: Witness) -> Witness {
        let (mut size, mut work) = (witness.events.len(), 0);
        while size > 1 {
            size = size.div_ceil(2);
            for end in (size..=witness.events.len()).rev().step_by(size) {
                work += witness.events.len().pow(2);
                if work > SHRINKING_WORK {
                    return witness;
                }
                let mut fewer = witness.stream();
                fewer.events.drain(end - size..end);
                witness = self.judge_stream(&fewer).unwrap_or(witness);
            }
        }
        witness
    }

    /// The events, numbered by arrival, as the ideal engine gets them and as each worker does.
    pub fn deliveries(&self, arrivals: &[Event]) -> Option<(Vec<Event>, Vec<Vec<Event>>)> {
        let mut events: Vec<Event> = (1..).zip(arrivals).map(|(row, event)| event.clone().with_row(row)).collect();
        let mut fates = vec![String::new(); events.len()];
        let shares = self.share_out(self.take_in(&events, &mut fates)?, &mut fates);
        events.sort_by_key(Event::time);
        Some((events, shares))
    }

    /// The witness that these events, in order of arrival, make; `None` if they make none.
    pub fn judge(&self, arrivals: &[Event]) -> Option<Witness> {
        let events: Vec<Event> = (1..).zip(arrivals).map(|(row, event)| self.made_valid(event).with_row(row)).collect();
        let mut sorted = events.clone();
        sorted.sort_by_key(Event::time);
        let end = sorted.last()?.time();
        let mut fates = vec![String::new(); events.len()];
        let delivered = self.take_in(&events, &mut fates)?;
        let ideal = rows_found(&self.matcher, &self.pattern, &sorted, end)?;
        let output = |label: &str, matches: Matches| RunMatches {
            label: label.to_owned(),
            matches: matches.into_iter().collect(),
        };
        let (expected, actual) = match self.question {
            Question::Match if ideal.is_empty() => return None,
            Question::Match => (output("matches", ideal), None),
            Question::Added | Question::Lost => {
                let (_, pattern, matcher) = self.old.as_ref()?;
                let old = rows_found(matcher, pattern, &sorted, end)?;
                // A match that the other has only not decided yet is no difference.
                let (more, matcher, pattern) = if self.question == Question::Added {
                    (&ideal, matcher, pattern)
                } else {
                    (&old, &self.matcher, &*self.pattern)
                };
                more.first()?;
                more.difference(&rows_found(matcher, pattern, &sorted, Time::MAX)?).next()?;
                (output("old", old), Some(output("new", ideal)))
            }
            Question::Race => {
                let [one, other] = schedules::differing(&self.rules, &self.pattern, self.deployment.consumes, &sorted)?;
                (output(&one.0, one.1), Some(output(&other.0, other.1)))
            }
            Question::FalsePositive | Question::FalseNegative => {
                let mut actual = Matches::new();
                for share in self.share_out(delivered, &mut fates) {
                    actual.extend(rows_found(&self.matcher, &self.pattern, &share, end)?);
                }
                let (more, fewer) =
                    if self.question == Question::FalsePositive { (&actual, &ideal) } else { (&ideal, &actual) };
                more.difference(fewer).next()?;
                (output("expected", ideal), Some(output("actual", actual)))
            }
        };
        self.referee.iter().try_for_each(|referee| run(referee.clone(), "", &sorted, end).map(drop))?;
        Some(Witness { events, rows: self.rows.clone(), fates, expected, actual })
    }

    /// An event with what uncertain rules ask of their input: probabilities from 0 to 1, and the parameters and keys of errors.
    fn made_valid(&self, event: &Event) -> Event {
        let mut valid = event.clone();
        let declared = self.rules.declarations().iter().filter(|it| it.event_type.as_deref() == event.event_type());
        for field in declared.flat_map(|declaration| &declaration.fields) {
            let Some(number) = event.get(&field.name).as_f64() else { continue };
            if field.is_probability && !(0.0..=1.0).contains(&number) {
                valid.set(&field.name, i64::from(number > 1.0));
            }
            for key in field.biases.iter().flat_map(|(_, by)| by).filter(|key| **key != "type") {
                if valid.get(key).is_missing() {
                    valid.set(key, 0);
                }
            }
            for error in field.error.iter().chain(field.biases.iter().map(|(error, _)| error)) {
                // The first parameter of the others is a location, and 1 suits every other parameter.
                let has_no_location = matches!(&*error.distribution, "exponential" | "gamma" | "weibull" | "beta");
                for (index, parameter) in error.parameters.iter().enumerate() {
                    parameter.walk(&mut |part| match part {
                        Expr::Field(read) if valid.get(&read.name).is_missing() => {
                            valid.set(&read.name, i64::from(index > 0 || has_no_location));
                        }
                        _ => {}
                    });
                }
            }
        }
        valid
    }

    /// The events that reach the patterns, in order; `None` if one comes later than allowed.
    fn take_in(&self, arrivals: &[Event], fates: &mut [String]) -> Option<Vec<Event>> {
        let (lateness, intake) = self.deployment.disorder.unwrap_or((Span::ZERO, Intake::ArrivalOrder));
        let mut buffer = ReorderBuffer::new(if let Intake::MaxDelay(delay) = intake { delay } else { Span::ZERO });
        let mut newest = Time::MIN;
        for (event, fate) in arrivals.iter().zip(fates) {
            newest = newest.max(event.time());
            let late = newest - event.time();
            if late > lateness {
                return None;
            }
            let time = if intake == Intake::ArrivalOrder { newest } else { event.time() };
            if !buffer.push(&event.clone().with_time(time), 0) {
                *fate = format!("{late} late: dropped");
            } else if late > Span::ZERO {
                *fate = format!("{late} late");
            }
        }
        buffer.advance_to(Time::MAX);
        Some(std::iter::from_fn(|| buffer.pop().cloned()).collect())
    }

    /// Each worker's events.
    fn share_out(&self, events: Vec<Event>, fates: &mut [String]) -> Vec<Vec<Event>> {
        let Some(split) = &self.deployment.split else { return vec![events] };
        let mut numbers: Vec<Text> = Vec::new();
        let mut shares: BTreeMap<usize, Vec<Event>> = BTreeMap::new();
        for (turn, event) in events.iter().enumerate() {
            let workers: Vec<String> = match *split {
                Split::By(ref field) => vec![format!("{:?}", event.get(field))],
                Split::RoundRobin(workers) => vec![(turn % workers as usize).to_string()],
                Split::Slices { length, overlap } => {
                    let slice = |time: Time| time.as_nanos().div_euclid(length.as_nanos());
                    (slice(event.time() - overlap)..=slice(event.time())).map(|slice| slice.to_string()).collect()
                }
            };
            let mut names = Vec::new();
            for worker in workers.into_iter().map(Text::from) {
                numbers.extend((!numbers.contains(&worker)).then(|| worker.clone()));
                let number = numbers.iter().take_while(|known| **known != worker).count();
                shares.entry(number).or_default().push(event.clone());
                names.push((number + 1).to_string());
            }
            if let Some(fate) = event.row().and_then(|row| fates.get_mut(row as usize - 1)) {
                *fate += &format!("{}worker {}", if fate.is_empty() { "" } else { ", " }, names.join(", "));
            }
        }
        shares.into_values().collect()
    }
}
