//! Runs a stream through the real engine, ideally and as deployed. Only this can say `possible`.

use std::{collections::BTreeMap, sync::Arc};

use cep_automata::{Rules, automaton::Pattern};
use cep_core::{Event, ReorderBuffer, Span, Text, Time, expr::Expr};
use cep_runtime::{Match, Matcher, Options, Sink};

use super::{
    Intake, Question, Split, Witness,
    answer::{Matches, RunMatches, rows_of},
    deployment::Deployment,
    schedules,
};

pub struct Replay {
    rules: Rules,
    pattern: Arc<Pattern>,
    question: Question,
    pub deployment: Deployment,
    /// Fresh ones, to be cloned: for the pattern, and for the assumptions.
    matcher: Matcher,
    referee: Matcher,
}

struct ReplaySink<'a> {
    pattern: &'a str,
    matches: Matches,
    breaks_assumption: bool,
}

impl Sink for ReplaySink<'_> {
    fn on_match(&mut self, found: Match<'_>) {
        self.matches.extend((found.pattern() == self.pattern).then(|| rows_of(&found)));
    }

    fn on_broken_assumption(&mut self, _: Match<'_>) {
        self.breaks_assumption = true;
    }
}

impl Replay {
    pub fn new(rules: &Rules, pattern: &Arc<Pattern>, question: Question, deployment: &Deployment) -> Self {
        let assumptions: Vec<&str> = rules.assumptions().iter().map(|it| it.name.as_str()).collect();
        let matcher = |names: &[&str]| Matcher::new(&rules.subset(names), Options::default());
        Self {
            matcher: matcher(&[&pattern.name]),
            referee: matcher(&assumptions),
            rules: rules.clone(),
            pattern: pattern.clone(),
            question,
            deployment: deployment.clone(),
        }
    }

    /// `None` if the engine refuses an event or an assumption is broken.
    fn run(&self, matcher: &Matcher, events: &[Event], end: Time) -> Option<Matches> {
        let mut matcher = matcher.clone();
        let mut sink = ReplaySink { pattern: &self.pattern.name, matches: Matches::new(), breaks_assumption: false };
        events.iter().try_for_each(|event| matcher.push(event.into(), &mut sink)).ok()?;
        matcher.advance_to(end, &mut sink).ok()?;
        matcher.finish(&mut sink).ok()?;
        (!sink.breaks_assumption).then_some(sink.matches)
    }

    /// The witness that these events, in order of arrival, make; `None` if they make none.
    pub fn judge(&self, arrivals: &[Event]) -> Option<Witness> {
        let events: Vec<Event> = (1..).zip(arrivals).map(|(row, event)| self.made_valid(event).with_row(row)).collect();
        let mut sorted = events.clone();
        sorted.sort_by_key(Event::time);
        let end = sorted.last()?.time();
        let mut fates = vec![String::new(); events.len()];
        let delivered = self.take_in(&events, &mut fates)?;
        let ideal = self.run(&self.matcher, &sorted, end)?;
        let output = |label: &str, matches: Matches| RunMatches {
            label: label.to_owned(),
            matches: matches.into_iter().collect(),
        };
        let (expected, actual) = match self.question {
            Question::Match if ideal.is_empty() => return None,
            Question::Match => (output("matches", ideal), None),
            Question::Race => {
                let [one, other] = schedules::differing(&self.rules, &self.pattern, self.deployment.consumes, &sorted)?;
                (output(&one.0, one.1), Some(output(&other.0, other.1)))
            }
            Question::FalsePositive | Question::FalseNegative => {
                let mut actual = Matches::new();
                for share in self.share_out(delivered, &mut fates) {
                    actual.extend(self.run(&self.matcher, &share, end)?);
                }
                let (more, fewer) =
                    if self.question == Question::FalsePositive { (&actual, &ideal) } else { (&ideal, &actual) };
                more.difference(fewer).next()?;
                (output("expected", ideal), Some(output("actual", actual)))
            }
        };
        self.run(&self.referee, &sorted, end)?;
        Some(Witness { events, fates, expected, actual })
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
