//! The definition itself: draw the true events many times, run the ordinary matcher, and count.

use std::collections::BTreeMap;

use cep_automata::matcher::{Match, Matcher, Options};
use cep_core::{Event, Time};
use cep_uncertain::Uncertainty;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::support::{Run, assert_close, event, rules};

const WORLDS: u32 = 1000;

const SHAPES: &[&str] = &[
    "a: A(LOCAL)",
    "a: A(LOCAL) then B(JOINED)",
    "a: event(LOCAL) then event(JOINED)",
    "a: A then A(JOINED) then event(LOCAL)",
    "a: A(LOCAL)+ then B(JOINED)",
    "a: event(LOCAL){2,}",
    "a: A(LOCAL)+ then A(LOCAL)",
    "(a: A(LOCAL) or A(LOCAL)) then B",
    "all(a: A(LOCAL), B(LOCAL))",
    "a: A then strict(event(LOCAL)+) then B(JOINED)",
    "any(a: A(LOCAL) then A?) then B(LOCAL)",
    "a: A(LOCAL) then no B(LOCAL) then A",
    "a: A then no event(JOINED) then B(LOCAL)",
    "a: A then ((no A(LOCAL) then B) or A(JOINED))",
    "a: A(LOCAL) then no B(JOINED) for 3s",
    "no B(JOINED) for 3s then a: A(LOCAL)",
    "no B(LOCAL) for 2s then a: A then A(LOCAL)",
    "a: event(count(recent(event(LOCAL), 4s)) >= 2)",
    "a: A(v > avg(recent(B(LOCAL), 5s).v))",
    "a: event(max(recent(event, 3s).v) - v < 1)",
    "a: event(LOCAL){2,3} having sum(a.v) > 1",
    "a: A(LOCAL)+ having max(a.v) - min(a.v) < 1.5",
];
const LOCAL: &[&str] = &[
    "v > 0",
    "v < 0.5",
    "abs(v) < 1",
    "v > 1 or v < -0.5",
    "not (v > 0.3 and x = 1)",
    "v * v > 0.5",
    "x = 1",
    "x < 2",
];
const JOINED: &[&str] =
    &["v > a.v", "abs(v - a.v) < 1.5", "v + a.v > 0 and v < 2", "v * a.v > 0.2", "x = a.x", "v > 0"];
const ABOVE: &[&str] = &[
    "P then P",
    "P(f > 0.2)",
    "A(v > 0) then P",
    "P then no P for 2s",
    "p: P then B(v > p.f)",
    "B(sum(recent(P, 3s).f) > 0.5)",
];

#[derive(Clone)]
struct Case {
    text: String,
    is_ends: bool,
    has_occurrence: bool,
    events: Vec<Event>,
}

impl std::fmt::Debug for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}", self.text)?;
        self.events.iter().try_for_each(|event| writeln!(f, "{} {:?}", event.time(), event.values()))
    }
}

fn cases() -> impl Strategy<Value = Case> {
    let shape =
        (select(SHAPES), select(LOCAL), select(LOCAL), select(JOINED)).prop_map(|(shape, first, other, joined)| {
            shape.replacen("LOCAL", first, 1).replace("LOCAL", other).replace("JOINED", joined)
        });
    let clauses = (
        select(&["", "", "select any", "select strict"][..]),
        select(&["", "within 3s", "within 4 events"][..]),
        select(&["", "", "", "by x", "until v > 1.5", "idle 2s"][..]),
    );
    let reading = (1..3_i64, prop::bool::weighted(0.6), -15..20_i32, 0..4_i32, select(&[1.0_f64, 1.0, 0.8, 0.4][..]));
    let flags = (any::<bool>(), any::<bool>(), prop::option::weighted(0.3, select(ABOVE)));
    let parts = (shape, clauses, flags, prop::collection::vec(reading, 3..7));
    parts.prop_map(|(shape, (selection, window, other), (is_ends, has_occurrence, above), readings)| {
        let p = if has_occurrence { "probability" } else { "float" };
        let report = if is_ends { "report ends" } else { "" };
        let above =
            above.map_or(String::new(), |shape| format!("pattern Q {{ match {shape} within 5s confidence 0.0001 }}"));
        let text = format!(
            "event A {{ v: float error normal(0.2, 1), x: int, p: {p} }}\n\
             event B {{ v: float error uniform(-1, 2), x: int, p: {p} }}\n\
             pattern P {{ match {shape} {selection} {window} {other} {report} emit f = a.v }}\n{above}"
        );
        let mut second = 0;
        let events = readings.into_iter().map(|(gap, is_a, tenths, x, p)| {
            second += gap;
            event(second, if is_a { "A" } else { "B" })
                .with("v", f64::from(tenths) / 10.0)
                .with("x", x.min(1))
                .with("p", p)
        });
        Case { text, is_ends, has_occurrence, events: events.collect() }
    })
}

type Identity = (String, Vec<Time>, Vec<u64>);

/// What makes two matches the same. Under `report ends` the rows are only an example.
fn identity(case: &Case, found: &Match<'_>) -> Identity {
    match (case.is_ends, found.pattern()) {
        (true, "P") => ("P".into(), vec![found.end()], Vec::new()),
        (true, name) => (name.into(), found.times().collect(), Vec::new()),
        (false, name) => (name.into(), found.times().collect(), found.rows()),
    }
}

/// The sum of something over the worlds, and of its square.
#[derive(Clone, Copy, Debug, Default)]
struct Moments(f64, f64);

impl Moments {
    fn add(&mut self, value: f64) {
        *self = Self(self.0 + value, self.1 + value * value);
    }

    /// Within five standard errors. The constant covers outcomes too rare to have been drawn.
    fn allows(self, claimed: f64, claimed_error: f64) -> bool {
        let worlds = f64::from(WORLDS);
        let (mean, square) = (self.0 / worlds, self.1 / worlds);
        let variance = (square - mean * mean).max(0.0) / worlds + claimed_error.powi(2);
        (claimed - mean).abs() <= 5.0 * variance.sqrt() + 10.0 / worlds
    }
}

/// For each match, how often it was reported and the sum of its field.
fn count_worlds(case: &Case) -> BTreeMap<Identity, [Moments; 2]> {
    let fresh = Matcher::new(&rules(&case.text), Options::default());
    let (mut random, mut totals) = (Xoshiro256PlusPlus::seed_from_u64(1), BTreeMap::<_, [Moments; 2]>::new());
    for _ in 0..WORLDS {
        let (mut matcher, mut world) = (fresh.clone(), BTreeMap::<_, [f64; 2]>::new());
        let sink = &mut |found: Match<'_>| {
            let [count, sum] = world.entry(identity(case, &found)).or_default();
            (*count, *sum) = (*count + 1.0, *sum + found.get("f").as_f64().unwrap_or(0.0));
        };
        for (row, reading) in (1..).zip(&case.events) {
            let number = |name| reading.get(name).as_f64().unwrap();
            let error = match reading.event_type() {
                Some("A") => 0.2 + random.sample::<f64, _>(rand_distr::StandardNormal),
                _ => random.random_range(-1.0..2.0),
            };
            if !case.has_occurrence || random.random_bool(number("p")) {
                matcher.push((&reading.clone().with("v", number("v") - error).with_row(row)).into(), sink).unwrap();
            }
        }
        matcher.close(sink).unwrap();
        for (identity, values) in world {
            totals.entry(identity).or_default().iter_mut().zip(values).for_each(|(total, value)| total.add(value));
        }
    }
    totals
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more cases, and others.
pub fn config(cases: u32) -> ProptestConfig {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u32>().unwrap());
    ProptestConfig {
        cases: setting("PROPTEST_CASES", cases),
        rng_seed: RngSeed::Fixed(setting("PROPTEST_RNG_SEED", 7).into()),
        failure_persistence: None,
        max_shrink_iters: 40,
        ..ProptestConfig::default()
    }
}

pub fn printed(found: &[Match<'_>]) -> Vec<String> {
    found.iter().map(|found| serde_json::to_string(found).unwrap()).collect()
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn a_probability_is_how_often_the_ordinary_matcher_reports_the_match(case in cases()) {
        let mut claims = BTreeMap::<_, [f64; 4]>::new();
        for found in Run::new(&case.text).over(&case.events) {
            let (probability, error) = (found.probability().unwrap_or(1.0), found.standard_error().unwrap_or(0.0));
            let number = |name| found.get(name).as_f64().unwrap_or(0.0);
            let field_error = error * number("f").abs() + probability * number("f.standard_error");
            let claim = [probability, error, probability * number("f"), field_error];
            let sums = claims.entry(identity(&case, &found)).or_default();
            sums.iter_mut().zip(claim).for_each(|(sum, part)| *sum += part);
        }
        let counted = count_worlds(&case);
        for identity in claims.keys().chain(counted.keys()) {
            let [probability, error, field, field_error] = claims.get(identity).copied().unwrap_or_default();
            let [count, sum] = counted.get(identity).copied().unwrap_or_default();
            prop_assert!(count.allows(probability, error), "{identity:?}: {probability}, but {count:?}");
            // The mean is of the likeliest match under `report ends`, and leaves out a field that is missing.
            let has_mean = !case.is_ends && !case.text.contains(") or A(") && count.0 > 50.0;
            prop_assert!(!has_mean || sum.allows(field, field_error), "{identity:?}: field {field}, but {sum:?}");
        }
    }

    #[test]
    fn batches_and_snapshots_make_no_difference(case in cases(), cut in 0..4_usize) {
        let text = case.text.replace("emit f = a.v", if case.text.contains("pattern Q") { "emit f = a.v" } else { "" });
        let (mut before, mut after) = (Run::new(&text), Run::new(&text));
        case.events[..cut].iter().for_each(|event| before.push(event).unwrap());
        after.matcher.load(before.matcher.snapshot()).unwrap();
        after.weigher.restore(&before.weigher.snapshot().unwrap()).unwrap();
        after.found = before.found;
        prop_assert_eq!(printed(&after.over(&case.events[cut..])), printed(&Run::new(&text).over(&case.events)));
    }

    /// Patterns that name this one see its matches in this order, so it is part of their meaning.
    #[test]
    fn with_errors_of_nothing_the_matches_are_the_ordinary_ones_in_their_order(case in cases(), is_listing: bool) {
        let text = case.text.replace("normal(0.2, 1)", "normal(0, 0)").replace("uniform(-1, 2)", "uniform(0, 0)");
        let rules = rules(&text.replace("p: probability", "p: float"));
        let show = |found: &Match<'_>| (found.pattern().to_owned(), found.rows(), found.time());
        let (mut matcher, mut expected) = (Matcher::new(&rules, Options::default()), Vec::new());
        let sink = &mut |found: Match<'_>| expected.push(show(&found));
        case.events.iter().for_each(|event| matcher.push(event.into(), sink).unwrap());
        matcher.close(sink).unwrap();
        let found = Run::with(&rules, &Uncertainty::new(), Options::default().expired(is_listing)).over(&case.events);
        prop_assert_eq!(found.iter().map(show).collect::<Vec<_>>(), expected);
    }

    /// The first run takes the way of subsets where it can, and the second solves lineages.
    #[test]
    fn an_alarm_has_one_probability_and_one_likeliest_match(case in cases()) {
        let (declarations, rest) = case.text.split_once("pattern P").unwrap();
        let end = ["within", "until", "idle", "report", "emit"].iter().filter_map(|word| rest.find(word)).min();
        let text = format!("{declarations} pattern P {} within 4s report ends }}", &rest[..end.unwrap()]);
        let run = |options| Run::with(&rules(&text), &Uncertainty::new(), options).over(&case.events);
        let (fast, slow) = (run(Options::default()), run(Options::default().expired(true)));
        prop_assume!(slow.iter().all(|found| found.standard_error().is_none()));
        prop_assert_eq!(fast.iter().map(Match::rows).collect::<Vec<_>>(), slow.iter().map(Match::rows).collect::<Vec<_>>());
        for (fast, slow) in fast.iter().zip(&slow) {
            assert_close(fast.probability().unwrap_or(1.0), slow.probability().unwrap_or(1.0), 1e-5);
        }
    }

    /// The first run prunes, and takes the direct way where it can; the second does neither.
    #[test]
    fn a_confidence_only_leaves_out_what_is_under_it(case in cases()) {
        let run = |confidence: &str, is_symbolic| {
            let text = case.text.replace("emit f = a.v", &format!("emit f = a.x confidence {confidence}"));
            let options = Options::default().expired(is_symbolic);
            let mut sums = BTreeMap::<_, [f64; 2]>::new();
            for found in Run::with(&rules(&text), &Uncertainty::new(), options).over(&case.events) {
                let [probability, error] = sums.entry(identity(&case, &found)).or_default();
                *probability += found.probability().unwrap_or(1.0);
                *error += found.standard_error().unwrap_or(0.0);
            }
            sums
        };
        let (pruned, whole) = (run("0.1", false), run("0.0001", true));
        prop_assert!(pruned.iter().all(|(identity, [found, _])| identity.0 == "Q" || *found > 0.099));
        for (identity, [expected, error]) in whole.iter().filter(|(_, [p, error])| *p > 0.1001 + 8.0 * error) {
            let [found, other_error] = pruned.get(identity).copied().unwrap_or_default();
            let is_close = (found - expected).abs() < 1e-6 + 5.0 * (error + other_error);
            prop_assert!(is_close, "{identity:?}: {found}, not {expected}");
        }
    }
}
