//! Runs the matcher in every way and style, and checks that all of them give the expected matches.

use std::collections::BTreeMap;

use cep_automata::{Rules, automaton::Report, plan::Way};
use cep_core::{Batch, Event, Time, Value, envelope::Format};
use cep_runtime::{Limit, Limits, Match, MatchError, Matcher, Options, Sink};

use crate::twin::{Answer, seconds};

const SNAPSHOT: Format = Format::new("snapshot", 1);

/// How the events are handed over.
#[derive(Clone, Copy, Debug)]
enum Style {
    Singly,
    /// With `advance_to` before each event, and the partial matches that expire delivered.
    Clocked,
    /// In batches of this size.
    Batches(usize),
    /// In ranges of this size, of one batch.
    Ranges(usize),
    /// In batches of this size, with every pattern watched.
    Watched(usize),
    /// In batches of five, with room for this many events, so that memory is swept often.
    Cramped(usize),
    /// Saved and restored after this many events, again and again.
    Restored(usize),
}

/// Rules and their input.
pub struct Trial<'a> {
    pub rules: &'a Rules,
    pub events: &'a [Event],
    /// Whether open absences hold at the end.
    pub closes: bool,
}

impl Trial<'_> {
    /// How far time has moved by the end.
    pub fn end(&self) -> Time {
        if self.closes { Time::MAX } else { self.events.last().map_or(Time::MIN, Event::time) }
    }

    /// Says how the matcher differs from what is expected; if it does not, gives the ways that ran.
    pub fn check(&self, expected: &[Answer]) -> Result<Vec<Way>, String> {
        use Style::{Batches, Clocked, Cramped, Ranges, Restored, Singly, Watched};
        let length = self.events.len();
        let styles =
            [Singly, Clocked, Batches(1), Batches(3), Batches(length.max(1)), Ranges(length / 3 + 1), Watched(7)];
        // Restoring plans each pattern anew, which takes longer than all the matching.
        let between_snapshots = if length <= 8 { length.div_ceil(4).max(1) } else { length / 2 - 1 };
        let count_of = |name: &str| expected.iter().filter(|answer| answer.pattern == name).count() as u128;
        let counts: Vec<_> = self.rules.patterns().iter().map(|pattern| count_of(&pattern.name)).collect();
        let (mut first_order, mut tried) = (None, Vec::new());
        // Planning takes most of the time. A way that keeps events counts as it delivers, so those take turns at it.
        let turn = Way::ALL[(length + self.rules.source().len()) % Way::ALL.len()];
        let counting = Way::ALL.into_iter().filter(|&way| !way.keeps_events() || way == turn);
        let delivering = Way::ALL.into_iter().filter(|way| way.keeps_events());
        for (way, count_only) in delivering.map(|way| (way, false)).chain(counting.map(|way| (way, true))) {
            let options = Options::default().force_way(way).count_only(count_only);
            // A pattern that cannot run this way falls back, maybe to one that has been tried.
            let fresh = Matcher::new(self.rules, options.clone());
            let ways: Vec<_> = fresh.statistics().iter().map(|it| it.way).collect();
            if tried.contains(&(ways.clone(), count_only)) {
                continue;
            }
            for style in styles.into_iter().chain([Cramped(length / 25 + 8), Restored(between_snapshots)]) {
                let fail = |what: String| format!("{ways:?}, {style:?}, count_only {count_only}: {what}");
                let mut delivered = Vec::new();
                let counted = self.run_with_room(&fresh, &options, style, expected, &mut delivered).map_err(fail)?;
                if !count_only {
                    compare(&delivered, expected).map_err(fail)?;
                    let delivered: Vec<_> = delivered.iter().filter(|found| !self.is_held(found)).cloned().collect();
                    let first_order = first_order.get_or_insert_with(|| delivered.clone());
                    if let Some((was, is)) = first_order.iter().zip(&delivered).find(|(was, is)| was != is) {
                        return Err(fail(format!("the order or the time has changed: {is:?} in place of {was:?}")));
                    }
                }
                if counted != counts || (count_only && !delivered.is_empty()) {
                    return Err(fail(format!(
                        "counted {counted:?}, not {counts:?}, and delivered {}",
                        delivered.len()
                    )));
                }
            }
            tried.push((ways, count_only));
        }
        Ok(tried.into_iter().flat_map(|(ways, _)| ways).flatten().collect())
    }

    /// Says how the matcher differs from what is expected, if it is restored from a snapshot after every so many events.
    pub fn check_restoring(&self, way: Way, every: usize, expected: &[Answer]) -> Result<(), String> {
        let options = Options::default().force_way(way);
        let (fresh, mut delivered) = (Matcher::new(self.rules, options.clone()), Vec::new());
        self.run_with_room(&fresh, &options, Style::Restored(every), expected, &mut delivered)?;
        compare(&delivered, expected)
    }

    /// Says how the partial matches that expire differ from those expected, by pattern.
    pub fn check_expired(&self, expected: &BTreeMap<String, Vec<Answer>>) -> Result<(), String> {
        let options = Options::default().expired(true);
        let fresh = Matcher::new(self.rules, options.clone());
        let wanted: Vec<_> = expected.values().flatten().cloned().collect();
        for style in [Style::Singly, Style::Clocked, Style::Batches(11), Style::Restored(self.events.len() / 2 + 1)] {
            let mut expired = Expired(Vec::new());
            self.run(&fresh, &options, style, &mut expired).map_err(|error| error.to_string())?;
            expired.0.retain(|partial| expected.contains_key(&partial.pattern));
            compare(&expired.0, &wanted).map_err(|what| format!("expired, {style:?}: {what}"))?;
        }
        Ok(())
    }

    /// A cramped run that meets its limit must have given only expected matches, and is repeated with more room.
    fn run_with_room(
        &self,
        fresh: &Matcher,
        options: &Options,
        mut style: Style,
        expected: &[Answer],
        delivered: &mut Vec<Answer>,
    ) -> Result<Vec<u128>, String> {
        loop {
            let outcome = self.run(fresh, options, style, &mut |found: Match<'_>| delivered.push(answer(&found)));
            let (Err(error), Style::Cramped(room)) = (&outcome, &mut style) else {
                return outcome.map_err(|error| error.to_string());
            };
            match error.downcast_ref() {
                Some(&MatchError::Limit { limit: Limit::KeptEvents, amount, .. }) if amount >= *room => *room *= 3,
                _ => return Err(error.to_string()),
            }
            if let [extra, ..] = differences(&std::mem::take(delivered), expected).0[..] {
                return Err(format!("extra {extra:?}, before {error}"));
            }
        }
    }

    /// Whether `report longest` held a match back, which some ways do for longer than others.
    fn is_held(&self, found: &Answer) -> bool {
        self.rules.pattern(&found.pattern).is_some_and(|pattern| pattern.report == Report::Longest)
    }

    /// Gives each pattern's count of matches.
    fn run(
        &self,
        fresh: &Matcher,
        options: &Options,
        style: Style,
        sink: &mut dyn Sink,
    ) -> Result<Vec<u128>, Box<dyn std::error::Error>> {
        // Cloning is far quicker than planning again.
        let mut matcher = match style {
            Style::Clocked => Matcher::new(self.rules, options.clone().expired(true)),
            Style::Cramped(room) => {
                Matcher::new(self.rules, options.clone().limits(Limits::default().max_kept_events(room)))
            }
            _ => fresh.clone(),
        };
        match style {
            Style::Singly => self.events.iter().try_for_each(|event| matcher.push(event.into(), sink))?,
            Style::Clocked => {
                for event in self.events {
                    matcher.advance_to(event.time(), sink)?;
                    matcher.push(event.into(), sink)?;
                }
            }
            Style::Batches(size) | Style::Watched(size) => {
                for pattern in self.rules.patterns().iter().filter(|_| matches!(style, Style::Watched(_))) {
                    matcher.watch(&pattern.name, &[]).ok_or("a pattern cannot be watched")?;
                }
                for events in self.events.chunks(size) {
                    matcher.push_batch(&batch(events), 0..events.len(), sink)?;
                }
            }
            Style::Cramped(_) => {
                for events in self.events.chunks(5) {
                    matcher.push_batch(&batch(events), 0..events.len(), sink).map_err(|refusal| refusal.error)?;
                }
            }
            Style::Ranges(size) => {
                let whole = batch(self.events);
                for start in (0..whole.len()).step_by(size) {
                    matcher.push_batch(&whole, start..whole.len().min(start + size), sink)?;
                }
            }
            Style::Restored(size) => {
                for events in self.events.chunks(size) {
                    events.iter().try_for_each(|event| matcher.push(event.into(), sink))?;
                    let state = SNAPSHOT.open(&SNAPSHOT.seal(&matcher.snapshot().unwrap())?)?;
                    matcher = fresh.clone();
                    matcher.load(state)?;
                }
            }
        }
        if self.closes {
            matcher.close(sink)?
        } else {
            matcher.finish(sink)?
        }
        Ok(matcher.statistics().iter().map(|statistics| statistics.matches).collect())
    }
}

/// Keeps the partial matches that expire, without their fields.
struct Expired(Vec<Answer>);

impl Sink for Expired {
    fn on_match(&mut self, _: Match<'_>) {}

    fn on_expired(&mut self, partial: Match<'_>) {
        self.0.push(Answer { fields: BTreeMap::new(), ..answer(&partial) });
    }
}

fn batch(events: &[Event]) -> Batch {
    let mut batch = Batch::default();
    events.iter().for_each(|event| batch.push(event));
    batch
}

fn answer(found: &Match<'_>) -> Answer {
    let fields = found.fields().map(|(name, value)| (name.to_owned(), value.clone())).collect();
    let [start, end] = [found.start(), found.end()].map(|bound| Some(seconds(bound)));
    Answer { pattern: found.pattern().to_owned(), rows: found.rows(), fields, time: Some(found.time()), start, end }
}

/// Worked answers give durations in seconds and times as text, and real numbers depend on the order of adding.
fn is_same(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| is_same(a, b)),
        (Value::Time(time), Value::Text(_)) => wanted.as_time() == Some(*time),
        (Value::Float(_) | Value::Duration(_), Value::Int(_) | Value::Float(_) | Value::Duration(_)) => {
            actual == wanted
                || (actual.to_number() - wanted.to_number()).abs() <= 1e-9 * wanted.to_number().abs().max(1.0)
        }
        _ => actual == wanted,
    }
}

/// What an expected answer leaves out agrees with anything.
fn agrees(actual: &Answer, wanted: &Answer) -> bool {
    let has_fields = actual.fields.keys().eq(wanted.fields.keys())
        && actual.fields.values().zip(wanted.fields.values()).all(|(actual, wanted)| is_same(actual, wanted));
    (actual.pattern == wanted.pattern && has_fields)
        && (wanted.time.and(actual.time), wanted.start.and(actual.start), wanted.end.and(actual.end))
            == (wanted.time, wanted.start, wanted.end)
}

/// What is extra, and what is missing.
fn differences<'a>(actual: &'a [Answer], expected: &'a [Answer]) -> (Vec<&'a Answer>, Vec<&'a Answer>) {
    let mut missing = BTreeMap::<_, Vec<_>>::new();
    expected.iter().for_each(|answer| missing.entry(&answer.rows).or_default().push(answer));
    let is_extra = |answer: &&Answer| {
        let alike = missing.get_mut(&answer.rows);
        alike
            .and_then(|alike| alike.iter().position(|wanted| agrees(answer, wanted)).map(|index| alike.remove(index)))
            .is_none()
    };
    let extra: Vec<_> = actual.iter().filter(is_extra).collect();
    (extra, missing.into_values().flatten().collect())
}

/// Compares two lists in any order.
pub fn compare(actual: &[Answer], expected: &[Answer]) -> Result<(), String> {
    let (extra, missing) = differences(actual, expected);
    if extra.is_empty() && missing.is_empty() {
        return Ok(());
    }
    Err(format!("extra {:?}, missing {:?}", &extra[..extra.len().min(3)], &missing[..missing.len().min(3)]))
}
