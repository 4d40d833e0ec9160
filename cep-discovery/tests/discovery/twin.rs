//! The definitions by brute force, and every algorithm against them.

use std::collections::BTreeSet;

use cep_core::Span;
use cep_discovery::{Algorithm, Attribute, Cut};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    case::{Answer, Case, answer},
    every_algorithm,
};

/// What queries may say about an attribute.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Both,
    Constants,
    Variables,
}

type Query = Vec<Vec<String>>;
type Trace = Vec<Vec<Option<String>>>;

/// Every ascending choice of `len` positions below `end`.
fn choices(end: usize, len: usize) -> Vec<Vec<usize>> {
    if len == 0 {
        return vec![Vec::new()];
    }
    (0..end).flat_map(|last| choices(last, len - 1).into_iter().map(move |rest| [rest, vec![last]].concat())).collect()
}

/// Whether the query matches these very positions.
fn fits(query: &Query, trace: &Trace, places: &[usize]) -> bool {
    let cells = || query.iter().zip(places).flat_map(|(event, &place)| event.iter().zip(&trace[place]));
    cells().all(|(cell, value)| match cell.strip_prefix('=') {
        Some(constant) => value.as_deref() == Some(constant),
        None => cell == "_" || value.is_some() && cells().all(|(other, its)| other != cell || its == value),
    })
}

/// The seconds that the briefest match takes.
fn briefest(query: &Query, trace: &Trace) -> Option<usize> {
    let matches = choices(trace.len(), query.len()).into_iter().filter(|places| fits(query, trace, places));
    matches.map(|places| places[places.len() - 1] - places[0]).min()
}

/// Every query that matches exactly these events.
fn queries_of(events: &[&Vec<Option<String>>], roles: &[Role]) -> Vec<Query> {
    let mut grids: Vec<Vec<String>> = vec![Vec::new()];
    let values: Vec<&Option<String>> = events.iter().flat_map(|event| event.iter()).collect();
    for (at, value) in values.iter().enumerate() {
        let (role, mut grown) = (roles[at % roles.len()], Vec::new());
        for grid in grids {
            let mut options = BTreeSet::from(["_".to_owned()]);
            options.extend(value.iter().filter(|_| role != Role::Variables).map(|value| format!("={value}")));
            if value.is_some() && role != Role::Constants {
                let variables: BTreeSet<_> = grid.iter().filter(|cell| cell.starts_with('$')).collect();
                options.insert(format!("$x{}", variables.len()));
                let above = (at % roles.len()..at).step_by(roles.len()).filter(|&above| values[above] == *value);
                options.extend(above.map(|above| grid[above].clone()).filter(|cell| cell.starts_with('$')));
            }
            grown.extend(options.into_iter().map(|option| [grid.clone(), vec![option]].concat()));
        }
        grids = grown;
    }
    let is_valid = |grid: &Vec<String>| {
        grid.iter().all(|cell| !cell.starts_with('$') || grid.iter().filter(|other| *other == cell).count() > 1)
            && grid.chunks(roles.len()).all(|event| event.iter().any(|cell| cell != "_"))
    };
    grids.into_iter().filter(is_valid).map(|grid| grid.chunks(roles.len()).map(<[_]>::to_vec).collect()).collect()
}

fn discover_slow(case: &Case, roles: &[Role], window: usize, needed: usize) -> Answer {
    let matched_by = |trace: &Trace| -> Answer {
        let all = (1..=case.max_length.unwrap_or(trace.len())).flat_map(|len| choices(trace.len(), len));
        all.filter(|places| places[places.len() - 1] - places[0] <= window)
            .flat_map(|places| queries_of(&places.iter().map(|&place| &trace[place]).collect::<Vec<_>>(), roles))
            .collect()
    };
    let matched: Vec<Answer> = case.traces.iter().map(matched_by).collect();
    let is_frequent = |query: &&Query| matched.iter().filter(|queries| queries.contains(*query)).count() >= needed;
    let frequent: BTreeSet<&Query> = matched.iter().flatten().filter(is_frequent).collect();

    // The laxest trace that a query matches: its variables are values of their own, and its blanks are missing.
    let value = |cell: &String| (cell != "_").then(|| cell.trim_start_matches('=').to_owned());
    let laxest: Vec<Trace> =
        frequent.iter().map(|query| query.iter().map(|event| event.iter().map(value).collect()).collect()).collect();
    let is_strictest = |query: &&&Query| {
        frequent.iter().zip(&laxest).all(|(other, trace)| other == *query || briefest(query, trace).is_none())
    };
    frequent.iter().filter(is_strictest).map(|&query| query.clone()).collect()
}

/// Small traces over few values, some missing, and the roles of their attributes.
pub fn small_case() -> impl Strategy<Value = (Case, Vec<Role>)> {
    let role = prop_oneof![4 => Just(Role::Both), 1 => Just(Role::Constants), 1 => Just(Role::Variables)];
    (1..=3_usize, 2..=4_u8).prop_flat_map(move |(width, values)| {
        let cell = proptest::option::weighted(0.9, (0..values).prop_map(|value| format!("v{value}")));
        let trace = prop::collection::vec(prop::collection::vec(cell, width), 1..=[6, 4, 3][width - 1]);
        let support = prop::sample::select(vec![1.0, 1.0, 0.75, 0.5]);
        let max_length = proptest::option::of(1..=4_usize);
        (prop::collection::vec(trace, 2..=4), support, max_length, prop::collection::vec(role.clone(), width)).prop_map(
            move |(traces, support, max_length, roles)| {
                let attributes = (0..width).map(|attribute| format!("a{attribute}")).collect();
                (Case { attributes, traces, support, max_length, ..Case::default() }, roles)
            },
        )
    })
}

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn every_algorithm_agrees_with_brute_force((case, roles) in small_case(), window in proptest::option::of(0..4_usize)) {
        let attributes = case.attributes.iter().zip(&roles).map(|(name, role)| match role {
            Role::Both => Attribute::from(name),
            Role::Constants => Attribute::from(name).constants_only(),
            Role::Variables => Attribute::from(name).variables_only(),
        });
        let traces = Cut::whole().by(["trace"]).traces(&case.history(), attributes).unwrap();
        let discovery = window.into_iter().fold(case.discovery(), |it, window| it.within(Span::from_secs(window as i64)));
        let window = window.unwrap_or(usize::MAX);
        let expected = discover_slow(&case, &roles, window, (case.support * case.traces.len() as f64).ceil() as usize);
        for (algorithm, threads) in every_algorithm() {
            let findings = discovery.clone().algorithm(algorithm).threads(threads).run(&traces).unwrap();
            prop_assert_eq!(&answer(&findings), &expected, "by {} on {} threads", algorithm, threads);
        }

        let events: Trace = case.traces.concat();
        for finding in discovery.run(&traces).unwrap() {
            let query: Query = finding.query().events().map(|event| event.iter().map(|cell| cell.to_string()).collect()).collect();
            let spans = case.traces.iter().filter_map(|trace| briefest(&query, trace)).filter(|&span| span <= window);
            prop_assert_eq!(finding.coverage().support(), spans.clone().count());
            prop_assert_eq!(finding.tightest_window(), Span::from_secs(spans.max().unwrap() as i64));
            let places: Vec<usize> = finding.example().rows().iter().map(|&row| row as usize - 1).collect();
            prop_assert!(places.is_sorted() && fits(&query, &events, &places));
        }
    }

    /// Events with no values change nothing, but take the traces past the size of a word.
    #[test]
    fn long_traces_give_the_same_answer((case, _) in small_case(), gaps in prop::collection::vec(0..130_usize, 7)) {
        let blank = vec![None; case.attributes.len()];
        let pad = |trace: &Trace| -> Trace {
            trace.iter().zip(&gaps).flat_map(|(event, &gap)| [vec![blank.clone(); gap], vec![event.clone()]].concat()).collect()
        };
        let long = Case { traces: case.traces.iter().map(pad).collect(), ..case.clone() };
        let expected = answer(&case.discovery().run(&case.cut(&case.history())).unwrap());
        for algorithm in [Algorithm::Auto, Algorithm::ByLength, Algorithm::ByTrace] {
            let findings = long.discovery().algorithm(algorithm).run(&long.cut(&long.history())).unwrap();
            prop_assert_eq!(&answer(&findings), &expected);
        }
    }
}

proptest! {
    #![proptest_config(config(8))]

    /// Too large for brute force, but large enough for pruning and for threads to share branches.
    #[test]
    fn pruning_loses_nothing(
        values in prop::collection::vec(prop::collection::vec([0..5_u8, 0..3_u8, 0..8_u8], 6..14), 3..9),
        support in prop::sample::select(vec![1.0, 0.7]),
        window in 4..16_i64,
    ) {
        let event = |event: &[u8; 3]| event.map(|value| Some(value.to_string())).to_vec();
        let traces = values.iter().map(|trace| trace.iter().map(event).collect()).collect();
        let attributes = ["a", "b", "c"].map(String::from).to_vec();
        let case = Case { attributes, traces, support, max_length: Some(4), ..Case::default() };
        let (traces, discovery) = (case.cut(&case.history()), case.discovery().within(Span::from_secs(window)));
        let solve = |algorithm, threads| answer(&discovery.clone().algorithm(algorithm).threads(threads).run(&traces).unwrap());
        let expected = solve(Algorithm::Composed(Default::default()), 1);
        for (algorithm, threads) in every_algorithm().take(6) {
            prop_assert_eq!(&solve(algorithm, threads), &expected, "by {} on {} threads", algorithm, threads);
        }
    }
}
