//! Writes `test` blocks for a pattern: a match, and a near miss for each of its parts.
//!
//! A near miss is a stream on which the pattern has no match, and would have one without that part.

use std::{fmt, sync::Arc};

use cep_automata::{
    Rules,
    automaton::Pattern,
    syntax::{ExpectedMatch, TestCase},
};
use cep_core::{Event, Span, Time, expr::Expr};
use cep_runtime::Match;

use super::{
    Question, VerifyError, Witness,
    decide::Prover,
    deployment::Deployment,
    inquiry::Inquiry,
    reasoning::{Part, Reasoner, Rival, Search, Subject, waits},
    replay::{Replay, matches_until, with_rows},
    settings::VerifierSettings,
    solve::{self, Solution},
    symbolic::Stream,
    values::EPOCH,
};

/// With more matches than this, a test says only how many there are.
const MAX_LISTED: usize = 6;
/// The most events that are left out in turn, to see whether that makes a near miss.
const MAX_OMISSIONS: usize = 16;

/// The tests for one pattern. It displays as their blocks.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct WrittenTests {
    /// A match, and then the near misses. All of them pass.
    pub tests: Vec<TestCase>,
    /// A sentence about each test that could not be written.
    pub gaps: Vec<String>,
}

impl fmt::Display for WrittenTests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tests.iter().map(TestCase::to_string).collect::<Vec<_>>().join("\n\n"))
    }
}

struct Writer<'a> {
    settings: &'a VerifierSettings,
    subject: Subject<'a>,
    /// The pattern and those that it is built on, as they are written.
    family: Rules,
}

pub fn write(settings: &VerifierSettings, written: &Rules, name: &str) -> Result<WrittenTests, VerifyError> {
    if written.is_uncertain() {
        let problem = "tests are not written for uncertain rules, where a near miss would still have a probability";
        return Err(VerifyError::Setting(problem.to_owned()));
    }
    // A test gives its own rows, so that it passes whatever the files come to hold.
    let empty = settings.rules.tables().filter_map(|(schema, _)| schema.builder().finish().ok());
    let rules = empty.fold(settings.rules.clone(), |rules, table| rules.with_table(table).unwrap_or(rules));
    let settings = &VerifierSettings { rules, deployment: Deployment::default(), ..settings.clone() };
    let pattern = settings.checked_pattern(name)?;
    let family = written.running(written.patterns_beneath([&pattern.name]));
    let writer = Writer { settings, subject: Subject { rules: &settings.rules, pattern }, family };

    let replay = Replay::new(&settings.rules, pattern, Question::Match, &settings.deployment);
    let example = match solve::solve(settings, writer.subject, None, &replay)? {
        Solution::Witness { witness, .. } => Ok(witness),
        _ => {
            let answer =
                Inquiry::new(settings, pattern, Question::Match, None).answer_plainly(&mut Prover::new(settings))?;
            answer.witness.ok_or(answer.verdict)
        }
    };
    let example = match example {
        Ok(witness) => witness.stream(),
        Err(verdict) => {
            return Ok(WrittenTests {
                gaps: vec![format!("`{name}` has no tests, as a match is {verdict}")],
                tests: Vec::new(),
            });
        }
    };
    let mut all = WrittenTests {
        tests: vec![writer.test(format!("{name} matches"), &example, &settings.rules)],
        gaps: Vec::new(),
    };
    for part in Part::all(pattern) {
        let (text, relaxed) = (part.text(pattern), Arc::new(part.removed_from(pattern)));
        let miss = match &part {
            Part::Condition(step, _) => format!("step {} fails {text}", step + 1),
            Part::Having(_) => format!("it fails {text}"),
            Part::Within => format!("it does not fit {text}"),
            Part::Absence(_) => format!("an event breaks {text}"),
            Part::Reach(_) => format!("an event is too old for {text}"),
        };
        let rules = settings.rules.running([writer.subject.feeders(), vec![relaxed.clone()]].concat());
        let mut title = format!("{name} does not match if {miss}");
        while all.tests.iter().any(|test| test.name.value == *title) {
            title += ", again";
        }
        match writer.near_miss(&rules, &relaxed, &example)? {
            Some(witness) => all.tests.push(writer.test(title, &witness.stream(), &rules)),
            // A longer look-back need not give more matches.
            None if matches!(part, Part::Reach(_)) => {}
            None => all.gaps.push(format!("no near miss of `{name}` was found for {text} alone")),
        }
    }
    Ok(all)
}

impl Writer<'_> {
    fn near_miss(
        &self,
        rules: &Rules,
        relaxed: &Arc<Pattern>,
        example: &Stream,
    ) -> Result<Option<Witness>, VerifyError> {
        let Self { settings, subject, .. } = *self;
        let replay = Replay::new(subject.rules, relaxed, Question::Added, &settings.deployment).against(subject);
        let misses = |stream: &Stream| {
            let is_silent =
                matches_until(&with_rows(subject.rules, &stream.rows)?, subject.pattern, &stream.events, Time::MAX)?
                    .is_empty();
            replay.judge_stream(stream).filter(|_| is_silent)
        };
        let mut omissions = (0..example.events.len()).take(MAX_OMISSIONS).map(|index| {
            let events = [&example.events[..index], &example.events[index + 1..]].concat();
            Stream { events, rows: example.rows.clone() }
        });
        if let found @ Some(_) = omissions.find_map(|stream| misses(&stream)) {
            return Ok(found);
        }
        let (reporter, rival) = (Subject { rules, pattern: relaxed }, Some(Rival { subject, is_silent: true }));
        let reasoner = || Reasoner::new(&[reporter, subject], settings.rules.assumptions(), settings.work);
        if reasoner().is_included(reporter, subject) {
            return Ok(None);
        }
        let search = Search { reporter, rival, like: &example.events, seed: settings.seed };
        reasoner().search(search, |stream| solve::judge(settings, stream, misses)).transpose()
    }

    /// A test that expects what the pattern does on a stream, on which it has a match under the `relaxed` rules.
    fn test(&self, title: String, stream: &Stream, relaxed: &Rules) -> TestCase {
        let (pattern, mut events) = (self.subject.pattern, &stream.events[..]);
        let found = |rules: &Rules, events: &[Event], end: Time| {
            let rules = with_rows(rules, &stream.rows)?;
            matches_until(&rules, rules.pattern(&pattern.name)?, events, end)
        };
        let outcome = |events: &[Event], end: Time| {
            [self.subject.rules, relaxed]
                .map(|rules| Some(found(rules, events, end)?.iter().map(Match::rows).collect::<Vec<_>>()))
        };
        let (mut end, mut wait) = (events[events.len() - 1].time(), None);
        // A last event that only moves the clock is better written as `wait`.
        if let ([.., last, _], true) = (events, self.family.patterns().iter().any(|it| waits(it))) {
            let (rest, tick) = (&events[..events.len() - 1], Span::from_nanos(1));
            let waits = [Span::from_secs(1), Span::ZERO].map(|spare| end - last.time() - spare);
            wait = waits
                .into_iter()
                .find(|&it| it >= Span::ZERO && outcome(rest, last.time() + it + tick) == outcome(events, end));
            wait.into_iter().for_each(|wait| (events, end) = (rest, last.time() + wait + tick));
        }

        let reads_clock = |it: &Arc<Pattern>| {
            it.windowing.is_some() || it.expressions().any(|it| it.contains(|part| *part == Expr::Time))
        };
        let start = if self.family.patterns().iter().any(reads_clock) { EPOCH } else { Time::default() };
        let shifted = |time: Time| start + (time - EPOCH);
        let mut test = TestCase::new(title).starting(start);
        for (name, value) in self.family.parameters().filter(|(name, _)| self.family.reads(name)) {
            test = test.parameter(name, value);
        }
        for table in self.family.tables().map(|(schema, _)| schema.name()).filter(|name| self.family.reads(name)) {
            let mut rows: Vec<_> =
                stream.rows.iter().filter(|row| row.table == table).map(|row| &row.fields[..]).collect();
            rows.resize(rows.len().max(1), &[]);
            test = rows
                .into_iter()
                .fold(test, |test, row| test.row(table, row.iter().map(|(name, it)| (name.as_str(), it.clone()))));
        }
        test = events.iter().fold(test, |test, event| test.event(event.clone().with_time(shifted(event.time()))));
        test = wait.into_iter().fold(test, TestCase::wait);
        let (matches, any) =
            (found(self.subject.rules, events, end).unwrap_or_default(), ExpectedMatch::new(&pattern.name));
        if !(1..=MAX_LISTED).contains(&matches.len()) {
            return test.expect(any.times(matches.len() as u32));
        }
        matches.iter().fold(test, |test, found| {
            let fields =
                found.key().chain(found.fields()).filter(|(_, value)| value.as_f64().is_none_or(f64::is_finite));
            let expected = fields.fold(any.clone(), |expected, (name, value)| expected.with(name, value.clone()));
            test.expect(if waits(pattern) { expected.at(shifted(found.time())) } else { expected }.rows(found.rows()))
        })
    }
}
