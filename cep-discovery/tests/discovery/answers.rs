//! Ranking, the held-out check, budgets and the choice of algorithm.

use std::ops::ControlFlow;

use cep_discovery::{Algorithm, Cut, Design, Discovery, DiscoveryLimit, Findings, Traces};

use crate::{
    case::{Case, answer},
    every_algorithm,
    worked::of_values,
};

/// One trace for each word, a letter an event. `!` is the label.
fn labelled(words: impl IntoIterator<Item = impl AsRef<str>>) -> Traces {
    let case = of_values(words.into_iter().map(|word| word.as_ref().chars().map(String::from).collect()));
    Cut::after(r#"v = "!""#).by(["trace"]).traces(&case.history(), ["v"]).unwrap()
}

#[test]
fn queries_are_ranked_by_precision() {
    let findings = Discovery::new().run(&labelled(["abc!", "cab!", "c", "cd", "axb", "ba"])).unwrap();
    let [best, other] = findings.as_slice() else { panic!("{findings:?}") };
    assert_eq!(best.query().to_string(), "(v=a) (v=b)");
    assert_eq!((best.coverage().precision(), best.coverage().lift()), (Some(2.0 / 3.0), Some(2.0)));
    assert_eq!((other.coverage().false_positives(), other.coverage().negatives()), (2, 4));
    assert_eq!(best.example().rows(), [1, 2]);
    assert_eq!(best.overfits(), None);
}

#[test]
fn a_tightened_window_sheds_negatives() {
    let findings = Discovery::new().tighten(true).run(&labelled(["axab!", "ayb!", "axyb", "ab"])).unwrap();
    let best = findings.best().unwrap();
    assert_eq!(best.query().to_string(), "(v=a) (v=b) within 2s");
    assert_eq!((best.coverage().support(), best.coverage().false_positives()), (2, 1));
    assert_eq!(best.example().rows(), [3, 4]);
}

#[test]
fn the_held_out_check_finds_what_does_not_last() {
    // One key, so the latest traces are held out, and those have no `b`.
    let history = format!("{}{}{}", "ab!".repeat(5), "ba!".repeat(5), "a!".repeat(10));
    let findings = Discovery::new().holdout(0.5).run(&labelled([history])).unwrap();
    let verdict = |finding: &cep_discovery::Finding| (finding.held_out().unwrap().support(), finding.overfits());
    assert_eq!(findings.iter().map(verdict).collect::<Vec<_>>(), [(10, Some(false)), (0, Some(true))]);
}

#[test]
fn whole_keys_are_held_out_by_seed() {
    let traces = labelled((0..40).map(|key| ["a!a!", "b!b!", "c", "a"][key % 4]));
    let run = |seed| Discovery::new().support(0.1).holdout(0.25).seed(seed).run(&traces).unwrap();
    let scores = |findings: Findings| findings.iter().map(|it| it.held_out().unwrap()).collect::<Vec<_>>();
    for score in scores(run(0)) {
        assert_eq!((score.positives(), score.negatives(), score.support() % 2), (10, 5, 0));
    }
    assert_eq!(scores(run(0)), scores(run(0)));
    assert!((1..5).any(|seed| scores(run(seed)) != scores(run(0))));
}

#[test]
fn a_limit_leaves_only_what_is_certain() {
    let case = Case::synthetic(30, 1);
    let traces = case.cut(&case.history());
    let all = answer(&case.discovery().run(&traces).unwrap());
    for (algorithm, threads) in every_algorithm() {
        let discovery = case.discovery().algorithm(algorithm).threads(threads);
        let mut calls = 0;
        let stopped = discovery
            .clone()
            .on_progress(move |_| {
                calls += 1;
                if calls < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })
            .run(&traces);
        let cramped = discovery.max_memory(12_000).run(&traces);
        for (findings, limit) in
            [(stopped.unwrap(), DiscoveryLimit::Cancelled), (cramped.unwrap(), DiscoveryLimit::Memory(12_000))]
        {
            assert_eq!(findings.incomplete().map(|it| it.limit()), Some(limit), "by {algorithm}");
            assert!(!findings.incomplete().unwrap().culprits().is_empty());
            assert!(answer(&findings).is_subset(&all), "by {algorithm}");
        }
    }

    let few = case.discovery().max_results(5).run(&traces).unwrap();
    assert_eq!((few.len(), few.incomplete().unwrap().limit()), (5, DiscoveryLimit::Results(5)));
    assert!(answer(&few).is_subset(&all));
    assert!(case.discovery().max_results(all.len()).run(&traces).unwrap().incomplete().is_none());
}

#[test]
fn the_value_that_fills_the_search_is_named() {
    let traces = labelled(["hhahhbhhchh!", "hhchhbhhahh!"]);
    let findings = Discovery::new().max_length(6).max_results(2).run(&traces).unwrap();
    let explanation = findings.incomplete().unwrap().to_string();
    assert!(explanation.starts_with("there are more than 2 results (max_results); the search is mostly about v=h"));
}

#[test]
fn auto_says_what_it_chose_and_why() {
    let choice = |words: [&str; 2], max_length| {
        let findings = Discovery::new().max_length(max_length).run(&labelled(words)).unwrap();
        format!("{}: {}", findings.algorithm(), findings.reason().unwrap())
    };
    assert_eq!(choice(["abcdef!", "abcdfe!"], Some(3)), "by-length: queries are short (at most 3 events)");
    assert!(choice(["abcdef!", "abcdfe!"], None).starts_with("by-trace: a first frequent query spans 5 of"));
    assert!(choice(["aaabaa!", "abaaaa!"], None).starts_with("by-length: 67% of"));
}

#[test]
fn algorithms_parse_from_their_names() {
    for (algorithm, _) in every_algorithm() {
        assert_eq!(algorithm.to_string().parse::<Algorithm>().unwrap(), algorithm);
    }
    assert_eq!(Design::all().collect::<std::collections::HashSet<_>>().len(), 16);
    for wrong in ["", "sideways", "top-down,bottom-up", "auto,top-down"] {
        assert!(wrong.parse::<Algorithm>().is_err(), "{wrong}");
    }
}
