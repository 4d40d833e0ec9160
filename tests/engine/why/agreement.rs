//! What `why` says must be what the engine does: with the rules as they are, and with the clause that it blames changed.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use portent::{
    Engine, Event, Match, Output, Rules, Value,
    syntax::{self, Body},
    why::{Ending, Explainer, Explanation, Question},
};
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestCaseResult, TestError, TestRunner},
};

use crate::generate;

/// More matches than this take too long to list.
const MOST_MATCHES: u128 = 3000;

struct Trial<'a> {
    text: &'a str,
    pattern: &'a str,
    events: &'a [Event],
    closes: bool,
}

impl Trial<'_> {
    /// The pattern's matches, after a change to it. None if there are too many, or an event is refused.
    fn matches(&self, change: impl Fn(&mut Body)) -> Option<Vec<Match<'static>>> {
        let mut file = syntax::parse(self.text).ok()?;
        change(&mut file.patterns.iter_mut().find(|pattern| pattern.name.as_str() == self.pattern)?.body);
        let mut engine = Engine::builder(&Rules::parse(&file.to_string()).ok()?).build().ok()?;
        let (mut matches, seen) = (Vec::new(), std::cell::Cell::new(0));
        let mut keep = |output: Output<'_>| match output {
            Output::Match(found) if seen.replace(seen.get() + 1) <= MOST_MATCHES && found.pattern() == self.pattern => {
                matches.push(found.into_owned());
            }
            _ => {}
        };
        for event in self.events {
            engine.push_event(event, &mut keep).ok().filter(|()| seen.get() <= MOST_MATCHES)?;
        }
        engine.end(self.closes, keep).ok().filter(|()| seen.get() <= MOST_MATCHES).map(|()| matches)
    }

    fn explain(&self, question: Question) -> Explanation {
        let settings = Engine::builder(&Rules::parse(self.text).unwrap());
        let mut explainer = Explainer::new(settings, &question.pattern(self.pattern).misses(1000)).unwrap();
        self.events.iter().for_each(|event| explainer.push_event(event).unwrap());
        if self.closes { explainer.close() } else { explainer.finish() }.unwrap().remove(0)
    }

    fn check_window(&self, endings: &mut BTreeSet<String>) -> TestCaseResult {
        let count = |trial: &Self, change: fn(&mut Body)| trial.matches(change).map(|matches| matches.len() as u64);
        let lenient: fn(&mut Body) = |body| (body.having, body.throttle) = (None, None);
        let counts = [count(self, |_| {}), count(self, |body| body.throttle = None), count(self, lenient)];
        let ([Some(reported), Some(unthrottled), Some(closed)], Some(all)) =
            (counts, count(&Self { closes: true, ..*self }, lenient))
        else {
            return Err(TestCaseError::reject("refused, or too many matches"));
        };
        let why = self.explain(Question::new());
        prop_assert_eq!((why.matches, why.matched), (reported, reported), "{}", why);
        for (ending, expected) in
            [("throttle", unthrottled - reported), ("having", closed - unthrottled), ("pending", all - closed)]
        {
            prop_assert_eq!(attempts(&why, ending), expected, "{}", why);
            endings.extend((expected > 0).then(|| format!("{ending} of a window")));
        }
        Ok(())
    }

    fn check(&self, endings: &mut BTreeSet<String>) -> TestCaseResult {
        if Rules::parse(self.text).unwrap().pattern(self.pattern).unwrap().windowing.is_some() {
            return self.check_window(endings);
        }
        let unfilter = |body: &mut Body| (body.report, body.throttle) = (None, None);
        let matches = [self.matches(|_| {}), self.matches(|body| body.throttle = None), self.matches(unfilter)];
        let [Some(reported), Some(unthrottled), Some(unfiltered)] = matches else {
            return Err(TestCaseError::reject("refused, or too many matches"));
        };
        let with_any = self.matches(|body| {
            unfilter(body);
            body.select.get_or_insert_default();
            let text = format!("pattern P {body}").replace(" next\n", " any\n").replace("next(", "any(");
            *body = syntax::parse(&text).unwrap().patterns.remove(0).body;
        });
        let why = self.explain(Question::new());
        prop_assert_eq!(why.matches, reported.len() as u64, "{}", why);
        let (throttled, pending) = (attempts(&why, "throttle"), attempts(&why, "pending"));
        let dropped = throttled + attempts(&why, "report");
        // Two matches of another pattern can look alike, and so pass for one start here.
        let is_layered = why.steps.iter().any(|step| step.is_pattern) || self.text.contains("(P");
        if why.unfollowed == 0 {
            prop_assert!(why.matched == starts(&reported) || is_layered && why.matched > starts(&reported), "{}", why);
            prop_assert!(why.matched + dropped + pending >= starts(&unfiltered), "{}", why);
            prop_assert!(why.matched + throttled == starts(&unthrottled) || is_layered || pending > 0, "{}", why);
            prop_assert!(!self.closes || pending == 0, "{}", why);
        }
        if let Some(with_any) = with_any.as_ref().filter(|_| why.unfollowed + dropped + pending == 0 && !is_layered) {
            let hints: u64 = why.outcomes.iter().map(|outcome| outcome.with_any).sum();
            prop_assert!(!why.is_any_exhausted || why.matched + hints == starts(with_any), "{}", why);
        }
        for miss in &why.misses {
            endings.insert(name(&miss.ending));
            let first = miss.trail.events.first().or(miss.refused.as_ref()).unwrap();
            let starts_one = unfiltered.iter().any(|found| found.events().next() == Some(&first.event));
            match &miss.ending {
                Ending::Report { rows } => prop_assert!(unthrottled.iter().any(|it| it.rows() == *rows), "{}", why),
                Ending::Throttle { rows, .. } => prop_assert!(reported.iter().any(|it| it.rows() == *rows), "{}", why),
                Ending::Pending { .. } => {}
                _ => prop_assert!(!starts_one || is_layered, "{}", why),
            }
            let has_blame = miss.refused.is_some() || matches!(miss.ending, Ending::Having);
            prop_assert_eq!(has_blame, !miss.false_parts.is_empty(), "{}", why);
            if let Some((detour, with_any)) = miss.with_any.as_ref().zip(with_any.as_ref()) {
                endings.insert("with any".into());
                let events = || detour.events.iter().map(|taken| &*taken.event);
                prop_assert!(with_any.iter().any(|found| found.events().eq(events())), "{}", why);
            }
        }
        prop_assert!(why.to_string().starts_with(self.pattern));
        Ok(())
    }
}

fn name(ending: &Ending) -> String {
    serde_json::to_value(ending).unwrap()["ending"].as_str().unwrap().into()
}

/// How many came to one ending.
fn attempts(why: &Explanation, ending: &str) -> u64 {
    why.outcomes.iter().filter(|outcome| name(&outcome.nearest.ending) == ending).map(|outcome| outcome.attempts).sum()
}

/// How many events begin a match.
fn starts(matches: &[Match<'_>]) -> u64 {
    let firsts: Vec<_> = matches.iter().map(|found| found.events().next()).collect();
    (0..firsts.len()).filter(|&index| !firsts[..index].contains(&firsts[index])).count() as u64
}

fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let (rng_seed, max_global_rejects) = (RngSeed::Fixed(1), 30 * cases);
    Config {
        cases,
        rng_seed,
        max_global_rejects,
        failure_persistence: None,
        max_shrink_time: 8000,
        ..Config::default()
    }
}

#[test]
fn on_random_rules_and_streams() {
    let endings = RefCell::new(BTreeSet::new());
    let rules = prop_oneof![
        6 => generate::rules(), 12 => generate::rich_rules(),
        1 => generate::joins(), 1 => generate::loops(), 1 => generate::exclusive_steps(),
    ];
    let events = || generate::events(0..=24, usize::MAX);
    let trials = (prop_oneof![3 => events(), 1 => generate::with_lists(events())], rules, any::<bool>());
    let result = TestRunner::new(seeded(400)).run(&trials, |(events, text, closes)| {
        let rules = Rules::parse(&text).map_err(|_| TestCaseError::reject("the compiler refuses the rules"))?;
        let pattern = rules.pattern_names().last().unwrap();
        Trial { text: &text, pattern, events: &events, closes }.check(&mut endings.borrow_mut())
    });
    if let Err(TestError::Fail(difference, (events, text, closes))) = &result {
        let events: Vec<_> = (1..).zip(events).map(|(row, event)| format!("{row} {event}")).collect();
        panic!("{text}{}\ncloses: {closes}\n{difference}", events.join("\n"));
    }
    result.unwrap();
    let endings: Vec<_> = endings.into_inner().into_iter().collect();
    let all = "absence, having, having of a window, idle, open, pending, pending of a window, refused, report, strict, \
        throttle, throttle of a window, until, window, with any";
    assert_eq!(endings.join(", "), all, "the trials must come to every ending");
}

#[test]
fn on_the_worked_cases() {
    #[derive(serde::Deserialize)]
    struct Case {
        rules: String,
        #[serde(default)]
        events: Vec<serde_json::Value>,
        #[serde(default)]
        flags: Vec<String>,
        matches: Option<Vec<BTreeMap<String, serde_json::Value>>>,
    }
    let mut checked = 0;
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cep-runtime/tests/cases")).unwrap() {
        for line in std::fs::read_to_string(file.unwrap().path()).unwrap().lines() {
            let Case { rules: text, events, flags, matches: Some(matches) } = serde_json::from_str(line).unwrap()
            else {
                continue;
            };
            // Tables, settings, declarations and nested objects need a reader.
            let (rules, closes) = (Rules::parse(&text).unwrap(), flags == ["--close-at-end"]);
            let is_plain = rules.tables().count() + rules.declarations().len() == 0 && (closes || flags.is_empty());
            let (true, Ok(events)) = (is_plain, serde_json::from_value::<Vec<Event>>(events.into())) else { continue };
            for pattern in rules.pattern_names() {
                let trial = Trial { text: &text, pattern, events: &events, closes };
                let expected = matches.iter().filter(|found| found["pattern"] == pattern).count();
                assert_eq!(trial.explain(Question::new()).matches, expected as u64, "{line}");
                trial.check(&mut BTreeSet::new()).unwrap_or_else(|difference| panic!("{line}\n{difference}"));
            }
            checked += 1;
        }
    }
    assert!(checked >= 570, "{checked}");
}

/// Only long streams make it sweep, and only a small capacity makes it leave keys out.
#[test]
fn the_keys_add_up_to_the_whole_and_a_lack_of_room_is_admitted() {
    let text = "pattern P { match a: A then no D then B(v > a.v and count(recent(C, 9s)) > 0)  by k  within 8s }";
    let mut runner = TestRunner::deterministic();
    let events = generate::events(6000..=6000, 600).new_tree(&mut runner).unwrap().current();
    let trial = Trial { text, pattern: "P", events: &events, closes: true };
    let whole = trial.explain(Question::new());
    let keys = events.iter().map(|event| event.get("k")).filter(|key| !key.is_missing());
    let keys: std::collections::HashSet<&Value> = keys.collect();
    let parts: Vec<_> = keys.into_iter().map(|key| trial.explain(Question::new().key("k", key.clone()))).collect();
    assert!(whole.matched > 100 && (whole.unfollowed, whole.keys_sampled) == (0, 1));
    assert_eq!(whole.matched, starts(&trial.matches(|_| {}).unwrap()));
    assert_eq!(parts.iter().map(Explanation::attempts).sum::<u64>(), whole.attempts());
    assert_eq!(parts.iter().map(|part| part.steps[2].taken).sum::<u64>(), whole.steps[2].taken);

    let cramped = trial.explain(Question::new().capacity(20));
    assert!(cramped.keys_sampled > 1 && cramped.matches == whole.matches && cramped.matched < whole.matched);
    assert!(cramped.to_string().contains("only one key in"));
}
