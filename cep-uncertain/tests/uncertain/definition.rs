//! The definition itself: draw the true events many times, run the ordinary matcher, and count.

use std::collections::BTreeMap;

use cep_core::{Event, Time};
use cep_runtime::{Match, Matcher, Options};
use cep_uncertain::Uncertainty;
use proptest::{
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::{
    generator::{Case, Model, SHAPES, TANGLED_SHAPES, cases, cases_of},
    support::{Run, assert_close, rules},
};

const WORLDS: u32 = 1000;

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
    let fresh = Matcher::new(&rules(&case.text()), Options::default());
    let (mut random, mut totals) = (Xoshiro256PlusPlus::seed_from_u64(1), BTreeMap::<_, [Moments; 2]>::new());
    for _ in 0..WORLDS {
        let (mut matcher, mut world) = (fresh.clone(), BTreeMap::<_, [f64; 2]>::new());
        let sink = &mut |found: Match<'_>| {
            let [count, sum] = world.entry(identity(case, &found)).or_default();
            (*count, *sum) = (*count + 1.0, *sum + found.get("f").as_f64().unwrap_or(0.0));
        };
        for event in case.world(&mut random) {
            matcher.push((&event).into(), sink).unwrap();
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

/// The events as a reader gives them: with only the fields that the rules ask for.
fn as_read(case: &Case) -> Vec<Event> {
    let fields = rules(&case.text()).fields();
    let read = |(row, event): (u64, &Event)| {
        let bare = Event::new(event.time()).with_row(row);
        fields.iter().fold(bare, |read, field| read.with(&field.name, event.get(&field.name).clone()))
    };
    (1..).zip(&case.events).map(read).collect()
}

fn check_against_worlds(case: Case) -> Result<(), TestCaseError> {
    let mut claims = BTreeMap::<_, [f64; 4]>::new();
    let settings = Uncertainty::new().samples(2000);
    for found in Run::with(&rules(&case.text()), &settings, Options::default()).over(&as_read(&case)) {
        let (probability, error) = (found.probability().unwrap_or(1.0), found.standard_error().unwrap_or(0.0));
        let number = |name| found.get(name).as_f64().unwrap_or(0.0);
        let field_error = error * number("f").abs() + probability * number("f.standard_error");
        let claim = [probability, error, probability * number("f"), field_error];
        let sums = claims.entry(identity(&case, &found)).or_default();
        sums.iter_mut().zip(claim).for_each(|(sum, part)| *sum += part);
    }
    let counted = count_worlds(&case);
    // The mean is of the likeliest match under `report ends`, and leaves out a field that is missing.
    let may_be_missing = case.body.contains(") or A(") || case.events.iter().any(|event| event.get("v").is_missing());
    for identity in claims.keys().chain(counted.keys()) {
        let [probability, error, field, field_error] = claims.get(identity).copied().unwrap_or_default();
        let [count, sum] = counted.get(identity).copied().unwrap_or_default();
        prop_assert!(count.allows(probability, error), "{identity:?}: {probability}, but {count:?}");
        let has_mean = !case.is_ends && !may_be_missing && count.0 > 50.0;
        prop_assert!(!has_mean || sum.allows(field, field_error), "{identity:?}: field {field}, but {sum:?}");
    }
    Ok(())
}

/// Tries so many cases of each shape, so that none is left to luck.
fn check_shapes(model: Model, shapes: &'static [&'static str], each: u32) {
    let config = config(each * shapes.len() as u32);
    let config = ProptestConfig { cases: config.cases.div_ceil(shapes.len() as u32), ..config };
    let mut random = TestRunner::new(config.clone());
    // With every type in doubt, a look-back by events is refused.
    for shape in shapes.chunks(1).filter(|shape| model != Model::Classified || !shape[0].contains(" events)")) {
        let mut runner = TestRunner::new_with_rng(config.clone(), random.new_rng());
        runner.run(&cases_of(model, shape), check_against_worlds).unwrap_or_else(|failure| panic!("{failure}"));
    }
}

#[test]
fn a_probability_is_how_often_the_ordinary_matcher_reports_the_match() {
    check_shapes(Model::Independent, SHAPES, 3);
}

#[test]
fn so_it_is_with_biases() {
    check_shapes(Model::Biased, SHAPES, 1);
}

#[test]
fn so_it_is_with_classes() {
    check_shapes(Model::Classified, SHAPES, 1);
}

#[test]
fn so_it_is_with_positions() {
    check_shapes(Model::Positions, SHAPES, 1);
}

#[test]
fn so_it_is_where_lineages_are_sampled() {
    check_shapes(Model::Crowded, TANGLED_SHAPES, 2);
}

fn any_case() -> impl Strategy<Value = Case> {
    let of = |model| cases_of(model, SHAPES);
    prop_oneof![
        4 => cases(SHAPES),
        1 => of(Model::Biased),
        1 => of(Model::Classified),
        1 => of(Model::Positions),
        1 => cases_of(Model::Crowded, TANGLED_SHAPES),
    ]
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn batches_and_snapshots_make_no_difference(case in any_case(), left in 0..4_usize) {
        let cut = case.events.len() - left;
        let rules = rules(&if case.above.is_some() { case.text() } else { case.text_with("") });
        let fresh = || Run::with(&rules, &Uncertainty::new().samples(500), Options::default());
        let (mut before, mut after) = (fresh(), fresh());
        case.events[..cut].iter().for_each(|event| before.push(event).unwrap());
        after.matcher.load(before.matcher.snapshot().unwrap()).unwrap();
        after.found = before.found;
        prop_assert_eq!(printed(&after.over(&case.events[cut..])), printed(&fresh().over(&case.events)));
    }

    /// Patterns that name this one see its matches in this order, so it is part of their meaning.
    #[test]
    fn with_errors_of_nothing_the_matches_are_the_ordinary_ones_in_their_order(case in cases(SHAPES), is_listing: bool) {
        let errors = ["normal(0.2, 1)", "normal(0.3, sd)", "normal(0, 0.5)",
            "uniform(-1, 2)", "uniform(-1.2, 0.9)", "exponential(2)"];
        let text = errors.into_iter().fold(case.text(), |text, error| text.replace(error, "normal(0, 0)"));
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
    fn an_alarm_has_one_probability_and_one_likeliest_match(case in cases(SHAPES), is_timed: bool) {
        let end = ["within", "until", "idle"].iter().filter_map(|word| case.body.find(word)).min();
        let timed = format!("{} within 4s", &case.body[..end.unwrap_or(case.body.len())]);
        let body = if is_timed || case.body.contains("no ") { timed } else { case.body.replace("within 3s", "") };
        let rules = rules(&Case { body, is_ends: true, above: None, ..case.clone() }.text_with(""));
        let run = |options| Run::with(&rules, &Uncertainty::new().samples(500), options).over(&case.events);
        let (fast, slow) = (run(Options::default()), run(Options::default().expired(true)));
        prop_assume!(slow.iter().chain(&fast).all(|found| found.standard_error().is_none()));
        prop_assert_eq!(fast.iter().map(Match::rows).collect::<Vec<_>>(), slow.iter().map(Match::rows).collect::<Vec<_>>());
        for (fast, slow) in fast.iter().zip(&slow) {
            assert_close(fast.probability().unwrap_or(1.0), slow.probability().unwrap_or(1.0), 1e-5);
        }
    }

    /// The first run prunes, and takes the direct way where it can; the second does neither.
    #[test]
    fn a_confidence_only_leaves_out_what_is_under_it(case in cases(SHAPES)) {
        let run = |confidence: &str, is_symbolic| {
            let text = case.text_with(&format!("emit f = a.x confidence {confidence}"));
            let options = Options::default().expired(is_symbolic);
            let mut sums = BTreeMap::<_, [f64; 2]>::new();
            for found in Run::with(&rules(&text), &Uncertainty::new().samples(2000), options).over(&case.events) {
                // At equal times, what tells matches apart under `report ends` is the last row.
                let (name, times, rows) = identity(&case, &found);
                let rows = if case.is_ends && name == "P" { found.rows().split_off(found.rows().len() - 1) } else { rows };
                let [probability, error] = sums.entry((name, times, rows)).or_default();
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
