//! Bayesian networks: inference, BIF, and their effect on matches.

use cep_runtime::Options;
use cep_uncertain::{Network, Uncertainty, operators};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

use crate::support::{Run, assert_close, event, rules};

const TWO: &str = "variable A { type discrete [ 2 ] { y, n }; }\nvariable B { type discrete [ 2 ] { y, n }; }\n";

#[test]
#[ignore = "needs PORTENT_DATA"]
fn published_networks_give_the_posteriors_of_pgmpy() {
    let read = |name: &str| {
        std::fs::read_to_string(format!("{}/bayes/{name}", std::env::var("PORTENT_DATA").unwrap())).unwrap()
    };
    let file: Value = serde_json::from_str(&read("posteriors.json")).unwrap();
    let (mut count, mut worst) = (0, 0_f64);
    for entry in file["networks"].as_object().unwrap().values() {
        let network: Network = read(entry["file"].as_str().unwrap()).parse().unwrap();
        assert_eq!(network.to_string().parse(), Ok(network.clone()));
        for query in entry["queries"].as_array().unwrap() {
            let evidence = query["evidence"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, state)| (name.as_str(), state.as_str().unwrap()));
            let posterior = network.posterior(query["query"].as_str().unwrap(), &evidence.collect::<Vec<_>>()).unwrap();
            for (state, expected) in query["posterior"].as_object().unwrap() {
                worst = worst.max((posterior.probability(state).unwrap() - expected.as_f64().unwrap()).abs());
            }
            assert_close(posterior.evidence_probability(), query["evidence_probability"].as_f64().unwrap(), 1e-6);
            count += 1;
        }
    }
    println!("{count} queries, largest error {worst:e}");
    assert!(count > 0 && worst < 1e-6);
}

/// For each node, a bit for each earlier node that is its parent, and its chance of state 1 in each row.
type Nodes = Vec<(usize, Vec<f64>)>;

fn check_by_enumeration(nodes: &Nodes, observed: usize, states: usize) {
    let parents = |node: usize| (0..node).filter(|&parent| nodes[node].0 >> parent & 1 == 1).collect::<Vec<_>>();
    let mut text = String::new();
    for (node, (_, chances)) in nodes.iter().enumerate() {
        let names: String = parents(node).iter().map(|parent| format!(" N{parent}")).collect();
        let rows = &chances[..1 << parents(node).len()];
        let table: String = rows.iter().map(|p| 1.0 - p).chain(rows.iter().copied()).map(|p| format!(" {p}")).collect();
        text += &format!("variable N{node} {{ type discrete [2] {{ 0 1 }}; }}\n");
        text += &format!("probability (N{node}{names}) {{ table{table}; }}\n");
    }
    let chance = |world: usize, node: usize| {
        let p = nodes[node].1[parents(node).iter().fold(0, |row, parent| row * 2 + (world >> parent & 1))];
        if world >> node & 1 == 1 { p } else { 1.0 - p }
    };
    let joint = |world: usize| (0..nodes.len()).map(|node| chance(world, node)).product::<f64>();
    let observed = observed & ((1 << nodes.len()) - 1);
    let worlds = || (0..1 << nodes.len()).filter(|world| (world ^ states) & observed == 0);
    let names: Vec<_> = (0..nodes.len()).map(|node| format!("N{node}")).collect();
    let known = (0..nodes.len()).filter(|node| observed >> node & 1 == 1);
    let evidence: Vec<_> = known.map(|node| (&*names[node], ["0", "1"][states >> node & 1])).collect();
    let posterior = text.parse::<Network>().unwrap().posterior("N1", &evidence).unwrap();
    let total: f64 = worlds().map(joint).sum();
    assert_close(posterior.evidence_probability(), total, 1e-12);
    assert_close(
        posterior.probability("1").unwrap(),
        worlds().filter(|world| world & 2 != 0).map(joint).sum::<f64>() / total,
        1e-12,
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn elimination_agrees_with_enumeration(
        nodes in prop::collection::vec((any::<usize>(), prop::collection::vec(0.05..0.95_f64, 32)), 2..7),
        observed: usize,
        states: usize,
    ) {
        check_by_enumeration(&nodes, observed, states);
    }

    #[test]
    fn damaged_text_is_read_or_refused(cut in 0..200_usize, len in 0..9_usize, noise in "[\\[\\]{}(),;|\"/*é0-9a ]{0,3}") {
        let tables = "probability (A) { table 0.5, 0.5; } probability (B | A) { (y) 1, 0; default 0.5, 0.5; property x; }";
        let mut text = format!("{TWO}{tables}");
        text.replace_range(cut.min(text.len())..(cut + len).min(text.len()), &noise);
        if let Ok(network) = text.parse::<Network>() {
            prop_assert_eq!(network.to_string().parse(), Ok(network));
        }
    }
}

/// Laid out as by pgmpy's `BIFWriter`, with `round_values=4`.
fn as_pgmpy_writes([cause, effect]: [&str; 2], [low, middle, high]: [&str; 3]) -> String {
    format!(
        "network Road tunnel (v2) {{\n}}
variable {effect} {{\n    type discrete [ 3 ] {{ no fault, minor fault, fire }};\n}}
variable {cause} {{\n    type discrete [ 3 ] {{ {low}, {middle}, {high} }};\n    property position = (1, 2) ;\n}}
probability ( {effect} | {cause} ) {{
    ( {low} ) 0.1588, 0.0456, 0.7955;\n    ( {middle} ) 0.1606, 0.0506, 0.7888;\n    ( {high} ) 0.4618, 0.5107, 0.0275;\n
}}
probability ( {cause} ) {{\n    table 0.3333, 0.3333, 0.3333 ;\n}}\n"
    )
}

#[test]
fn names_are_read_as_pgmpy_writes_them() {
    for (variables, states) in [
        (["Oxygen", "Fault"], ["very low", "low", "high"]),
        (["Oxygen level", "Kind of fault"], ["(-0.03, 10.0]", "(10.0, 20.0]", "[20, inf)"]),
        (["Speed (kn)", "Flow [m3/s]"], ["slow (<5)", "a|b", "x; y"]),
        (["table", "Größe"], ["don't know", "5\"", "http://x/y"]),
    ] {
        let network: Network = as_pgmpy_writes(variables, states).parse().unwrap();
        let posterior = network.posterior(variables[0], &[(variables[1], "no fault")]).unwrap();
        assert_close(posterior.probability(states[0]).unwrap(), 0.1588 / (0.1588 + 0.1606 + 0.4618), 1e-12);
        assert_eq!(network.to_string().parse(), Ok(network));
    }
    let ambiguous = as_pgmpy_writes(["A", "B"], ["Paris, TX", "Rome", "Oslo"]).replace('\n', "\r");
    let refusal = ambiguous.parse::<Network>().unwrap_err().to_string();
    assert_eq!(refusal, "line 7: `A` is said to have 3 states, but lists 4");
}

#[test]
fn a_row_may_be_off_by_what_rounding_explains() {
    let is_read = |row: &str| {
        let states: Vec<_> = (0..row.split(',').count()).map(|state| state.to_string()).collect();
        let variable = format!("variable A {{ type discrete [ {} ] {{ {} }}; }}", states.len(), states.join(", "));
        format!("{variable} probability ( A ) {{ table {row}; }}").parse::<Network>().is_ok()
    };
    for row in
        ["0.0312, 0.9687", "0.333, 0.333, 0.333", "0.33, 0.33, 0.33", "1e-04, 0.5, 0.5", &["0.0167"; 60].join(",")]
    {
        assert!(is_read(row), "{row}");
    }
    for row in ["0.3333, 0.3333, 0.3331", "0.9, 0.099", "0.7, 0.29", "0.5, 0.48, 0, 0, 0, 0"] {
        assert!(!is_read(row), "{row}");
    }
}

#[test]
fn mistakes_name_the_line_and_the_cause() {
    let prior = "probability (A) { table 0.5, 0.5; }\n";
    for (rest, message) in [
        ("probability (B | A) {\n(y) 0.5, 0.4; (n) 1, 0; }", "line 5: the row (y) of `B` sums to 0.9, not 1"),
        ("probability (B | A) { (y) 1, 0; }", "line 4: the row (n) of `B` is missing"),
        ("probability (B | A) { (z) 1, 0; }", "line 4: `A` has no state `z`; its states are `y`, `n`"),
        ("probability (B) { table 1.5, -0.5; }", "line 4: `1.5` is not a probability from 0 to 1"),
        ("probability (B) { table 1, 0", "line 4: expected `;`, but the file ends"),
        ("", "line 2: `B` has no `probability` block"),
        ("probability (B | B) { default 1, 0; }", "the network has a cycle through `B`"),
    ] {
        assert_eq!(format!("{TWO}{prior}{rest}").parse::<Network>().unwrap_err().to_string(), message);
    }
    let cycle = format!("{TWO}probability (A | B) {{ default 1, 0; }} probability (B | A) {{ default 1, 0; }}");
    assert_eq!(cycle.parse::<Network>().unwrap_err().to_string(), "the network has a cycle through `A`, `B`");
    let network: Network = format!("{TWO}{prior}probability (B | A) {{ default 1, 0; }}").parse().unwrap();
    assert_eq!(
        network.posterior("A", &[("B", "n")]).unwrap_err().to_string(),
        "the evidence is impossible in this network: `B=n`"
    );
}

#[test]
fn the_result_multiplies_and_follows_the_types_taken() {
    let rules = rules(
        r#"event Heat { v: float error normal(0, 1) }
           pattern Fire { match (Heat(v > 0) or `Thick smoke`) then no Drill for 1s network "fire.bif" }
           pattern Twice { match Fire then Fire }"#,
    );
    let stream = [event(0, "Heat").with("v", 0.0), event(5, "Thick smoke")];
    let run = |network: &Network| {
        Run::with(&rules, &Uncertainty::new().network("fire.bif", network.clone()), Options::default())
    };
    let chances = |run: Run| {
        run.over(&stream).iter().map(|found| (found.probability().unwrap() * 1e9).round() / 1e9).collect::<Vec<_>>()
    };
    let default = Network::of_pattern(&rules, "Fire").unwrap();
    assert_eq!(chances(run(&default)), [0.5, 1.0, 0.5]);

    let enriched =
        default.to_string().replace("(true, false, false) 1.0, 0.0", "(true, false, false) 0.2, 0.8").parse().unwrap();
    assert_eq!(chances(run(&enriched)), [0.3, 1.0, 0.3]);
    let mut replaced = run(&default);
    let with = |network| operators(&rules, &Uncertainty::new().network("fire.bif", network), &Options::default());
    assert_eq!(replaced.matcher.set_operators(with(enriched).unwrap()).kept.len(), 2);
    let unfit = format!("{TWO}probability (A) {{ table 1, 0; }} probability (B) {{ table 1, 0; }}").parse().unwrap();
    let error = with(unfit).unwrap_err();
    assert_eq!(error.to_string(), "the network of pattern `Fire`: no variable `Heat`");
    assert_eq!(chances(replaced), [0.3, 1.0, 0.3]);
}

#[test]
fn a_pattern_on_certain_events_may_have_any_report() {
    let rules = rules(r#"pattern P { match A+ report longest within 1s network "p.bif" }  pattern Q { match P{2} }"#);
    let network = Network::of_pattern(&rules, "P").unwrap().to_string().replace("(true) 1.0, 0.0", "(true) 0.5, 0.5");
    let settings = Uncertainty::new().network("p.bif", network.parse().unwrap());
    let found = Run::with(&rules, &settings, Options::default()).over(&[event(0, "A"), event(1, "A"), event(5, "A")]);
    let shown: Vec<_> = found.iter().map(|found| (found.rows(), found.probability().unwrap())).collect();
    assert_eq!(shown, [(vec![1, 2], 0.5), (vec![3], 0.5), (vec![1, 2, 3], 0.25)]);
}
