//! The parts of the search against slow, obvious twins, on random rules: an engine, and trying everything.

use std::collections::BTreeSet;

use cep_automata::Rules;
use cep_core::{Batch, Column, Span, Time, Value};
use cep_runtime::{Match, Matcher, Options};
use proptest::{prelude::*, test_runner::RngSeed};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random, seq::IndexedRandom};

use super::{
    edit::Edit,
    goal::{Aim, Goal},
    survey::survey,
    tune::{Dial, tune},
    *,
};
use crate::{
    Attribute, Cut,
    findings::RuleText,
    rule::{Condition, Order, Rule},
    traces::{Ending, split},
};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Keys of up to `length` events, with equal times, missing values and numbers in several spellings.
fn history(random: &mut Random, length: usize) -> Batch {
    let keys = (0..8).flat_map(|key| vec![key; random.random_range(1..=length)]);
    let mut keys: Vec<i64> = keys.collect();
    rand::seq::SliceRandom::shuffle(&mut keys[..], random);
    let mut time = 0;
    let times = keys.iter().map(|_| (time += random.random_range(0..2), Time::from_secs(time)).1).collect();
    let mut history = Batch::new(times).with_column("key", keys.clone()).unwrap();
    let hosts = ["a", "b", "c", "d"].map(Value::from).into_iter().chain([Value::Missing]).collect();
    let mut types = ["A", "B", "no", "A b"].repeat(length / 4);
    types.push("F");
    let numerals = ["2", "2.0", "2.00", "3.50"].map(Value::from);
    let columns: [(&str, Vec<Value>); 9] = [
        ("type", types.into_iter().map(Value::from).collect()),
        ("src", Vec::clone(&hosts)),
        ("dst", hosts),
        ("e1", vec![0.into(), 1.into(), 2.into(), (-7).into(), Value::Missing]),
        ("load", (0..40).map(|n| (f64::from(n) / 8.0).into()).chain([f64::INFINITY.into(), Value::Missing]).collect()),
        ("text", numerals.to_vec()),
        ("mixed", numerals.into_iter().chain([2.into(), "x".into()]).collect()),
        ("code", vec![404.into(), "404".into(), 0.5.into(), "timeout".into(), "007".into()]),
        ("flag", if random.random_bool(0.5) { vec![true.into(), false.into()] } else { vec![true.into(), "x".into()] }),
    ];
    for (name, values) in columns {
        let column = Column::from_iter(keys.iter().map(|_| values.choose(random).unwrap().clone()));
        history = history.with_column(name, column).unwrap();
    }
    history
}

/// Calls `check` with a sample of all the traces, if there are some of each class.
fn with_sample(traces: &Traces, window: Option<Span>, check: impl FnOnce(&Sample)) {
    let scope = Scope {
        max_steps: 4,
        max_rules: 1,
        window,
        has_leading_absences: traces.scope().within.is_none(),
        has_trailing_absences: traces.scope().ending != Ending::Unmarked,
        seed: 0,
        budget: &Budget::unlimited(),
        threads: None,
    };
    if traces.negatives() > 0 {
        check(&Sample::draw(&Scales::new(traces), &split(traces, 0.0, 0).0, scope).unwrap());
    }
}

/// A few random changes of every kind that the search makes, each of which leaves some match.
fn random_rule(sample: &Sample, random: &mut Random, changes: usize) -> Rule {
    let mut rule = Rule::any_event();
    for _ in 0..changes {
        let cover = sample.cover(&rule, &sample.all).unwrap();
        let mut proposals = survey(sample, &rule, &cover).unwrap().0;
        let Some(edit) = proposals.choose(random).map(|_| random.random_range(0..8)) else { break };
        proposals.retain(|it| match it.edit {
            Edit::Insert { .. } => edit < 2,
            Edit::Forbid { .. } => edit == 2 || edit == 3,
            Edit::Require { .. } if matches!(it.condition, Some(Condition::Related { .. })) => edit == 4,
            Edit::Require { count, .. } => edit == 5 && count < 4,
            Edit::Window(_) => edit == 6,
            Edit::Exclude { .. } | Edit::ForbidEverywhere => edit == 7,
        });
        // Types are what rules mostly speak of.
        if random.random_bool(0.5) {
            proposals.retain(|it| {
                matches!(it.condition, None | Some(Condition::Is { attribute: 0, .. } | Condition::Related { .. }))
            });
        }
        rule = proposals.choose(random).map_or(rule.clone(), |it| it.edit.apply(&rule, it.condition));
        if random.random_bool(0.15) {
            let others = [Vec::from_iter(rule.simpler()), polish::narrowed(&Goal::beside(sample, []), &rule).unwrap()];
            let other = others.choose(random).and_then(|others| others.choose(random));
            rule = other.filter(|other| sample.scope.allows(other)).unwrap_or(&rule).clone();
        }
    }
    rule
}

/// The first row of each match.
fn run(pattern: &str, events: &Batch) -> BTreeSet<u64> {
    let rules = Rules::parse(pattern).unwrap_or_else(|error| panic!("{error}"));
    let (mut matcher, mut rows) = (Matcher::new(&rules, Options::default()), BTreeSet::new());
    let sink = &mut |found: Match<'_>| rows.extend(found.rows().first());
    matcher.push_batch(events, 0..events.len(), sink).unwrap();
    matcher.close(sink).unwrap();
    rows
}

const LABELS: [&str; 2] = [r#"type = "F""#, "load >= 4.7"];

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn a_pattern_matches_the_traces_that_its_rule_does(seed: u64, way in 0..4_usize, keep_label: bool, label in 0..2_usize) {
        let random = &mut Random::seed_from_u64(seed);
        let length = if random.random_bool(0.1) { 100 } else { 16 };
        let (mut history, label) = (history(random, length), LABELS[label]);
        let is_labelled = Rules::default().expression(label).unwrap();
        if way == 3 {
            // Each key ends at its label.
            let mut ended = BTreeSet::new();
            let is_kept = |&at: &usize| {
                let key = history.event(at).get("key").as_i64();
                !ended.contains(&key) && (!is_labelled.holds(&history.event(at)) || ended.insert(key))
            };
            history = history.select(Vec::from_iter((0..history.len()).filter(is_kept)));
        }
        let history = history.clone().with_rows((1..=history.len() as u64).collect()).unwrap();
        let cuts = [Cut::containing(label), Cut::after(label), Cut::before(label, Span::from_secs(20)), Cut::after(label)];
        let cut = cuts[way].clone().by(["key"]).keep_label(keep_label);
        let mut attributes = cut.other_fields(&history);
        if random.random_bool(0.2) {
            attributes[4] = Attribute::new("load").edges([1.0, 3.5]);
        }
        let Ok(traces) = cut.traces(&history, attributes) else { return Ok(()) };
        let window = random.random_bool(0.1).then(|| Span::from_secs(12));
        with_sample(&traces, window, |sample| {
            for changes in [2, 3, 4, 5, 7] {
                let rule = random_rule(sample, random, if length > 16 { changes.min(4) } else { changes });
                let pattern = RuleText::new(&rule, window, &Layout::new(&traces).into(), &traces).pattern("Found");
                let (mut matcher, everywhere) = (sample.matcher(&rule).with_effort(usize::MAX), run(&pattern, &history));
                for (place, &trace) in sample.traces.iter().enumerate() {
                    let mut rows = traces.events(trace).map(|event| traces.row(event));
                    // Windows before labels overlap and border on each other, so each is run on its own.
                    let is_matched = match way {
                        2 => !run(&pattern, &history.select(rows.map(|row| row as usize - 1))).is_empty(),
                        _ => rows.any(|row| everywhere.contains(&row)),
                    };
                    assert_eq!(matcher.find(place).unwrap().is_some(), is_matched, "{:?}\n{pattern}", traces.key(trace));
                }
            }
        });
    }
}

proptest! {
    #![proptest_config(config(25))]

    #[test]
    fn a_survey_of_a_short_rule_in_short_traces_is_exact(seed: u64) {
        let random = &mut Random::seed_from_u64(seed);
        let (history, cut) = (history(random, 12), Cut::containing(LABELS[0]).by(["key"]));
        let Ok(traces) = cut.traces(&history, cut.other_fields(&history)) else { return Ok(()) };
        with_sample(&traces, None, |sample| {
            let typed = |edit: Edit, rule: &Rule, random: &mut Random| {
                let types = sample.vocabulary.predicates.iter().filter(|it| matches!(it, Some(Condition::Is { attribute: 0, .. })));
                edit.apply(rule, **Vec::from_iter(types).choose(random).unwrap())
            };
            let one = typed(Edit::Require { step: 0, count: 1 }, &Rule::any_event(), random);
            let two = typed(Edit::Insert { gap: 1, relation: None }, &one, random);
            for rule in [one, two] {
                let cover = sample.cover(&rule, &sample.all).unwrap();
                for proposal in survey(sample, &rule, &cover).unwrap().0 {
                    // These are estimates: they overlook missing values, the steps' own events and the other step.
                    let is_estimate = matches!(proposal.edit, Edit::Exclude { .. } | Edit::ForbidEverywhere)
                        || rule.steps.len() > 1 && matches!(proposal.edit, Edit::Require { count: 2.., .. });
                    let edited = proposal.edit.apply(&rule, proposal.condition);
                    let error = sample.cover(&edited, &cover).unwrap().counts() - cover.counts() * proposal.kept;
                    assert!(is_estimate || error.positives.abs() + error.negatives.abs() < 1e-9, "{edited:?}");
                }
            }
        });
    }

    #[test]
    fn tuning_finds_the_best_threshold(seed: u64, is_absent: bool, is_high: bool) {
        let random = &mut Random::seed_from_u64(seed);
        let (history, cut) = (history(random, 8), Cut::after(LABELS[0]).by(["key"]));
        let Ok(traces) = cut.traces(&history, ["load"]) else { return Ok(()) };
        with_sample(&traces, None, |sample| {
            let (goal, order) = (Goal::beside(sample, []), if is_high { Order::AtLeast } else { Order::Less });
            let edit = if is_absent { Edit::ForbidEverywhere } else { Edit::Insert { gap: 1, relation: None } };
            let first = Edit::Require { step: 0, count: 1 }.apply(&Rule::any_event(), None);
            let at = |level: f64| {
                let condition = Condition::Threshold { attribute: 0, order, level: crate::rule::Level::new(level) };
                let mut rule = edit.apply(&first, Some(condition));
                rule.steps[0].test.clear();
                rule
            };
            let rate = |rule: &Rule| goal.rate(Aim::Signal, sample.cover(rule, &sample.all).unwrap().counts());
            let best = sample.vocabulary.levels[0].iter().map(|&level| rate(&at(level))).fold(f64::MIN, f64::max);
            let dial = Dial::Threshold { step: (!is_absent).then_some(1), attribute: 0, order };
            let start = at(sample.vocabulary.levels[0][0]);
            assert_eq!(rate(&tune(&goal, Aim::Signal, &start, dial, &sample.all, usize::MAX).unwrap()), best);
        });
    }
}
