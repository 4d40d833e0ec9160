//! Explanations of planted causes.

use std::{collections::BTreeSet, ops::ControlFlow};

use cep_core::{Batch, Column, Span, Time};
use cep_discovery::{Absences, Attribute, Cut, Discovery, DiscoveryLimit, Explanation};

use crate::planted::{CAUSES, Cause, Recipe, cut, mcc_on_fresh_traces, rules_of, run};

const SMALL: Recipe = Recipe { traces: 400, ..Recipe::USUAL };

fn cause(name: &str) -> Cause {
    CAUSES.into_iter().find(|cause| cause.name == name).unwrap()
}

fn explain(cause: Cause, recipe: Recipe) -> Explanation {
    Discovery::new().explain(&cut(&recipe.log(cause).0)).unwrap()
}

/// One key for each word, with an event a second for each of its letters.
fn log_of<'a>(words: impl IntoIterator<Item = &'a str>) -> Batch {
    let events: Vec<(i64, char)> =
        (0..).zip(words).flat_map(|(key, word)| word.chars().map(move |it| (key, it))).collect();
    Batch::new((0..events.len() as i64).map(Time::from_secs).collect())
        .with_column("key", Column::from_iter(events.iter().map(|event| event.0)))
        .and_then(|log| log.with_column("type", Column::from_iter(events.iter().map(|event| event.1.to_string()))))
        .unwrap()
}

fn explain_words(words: &[&str], discovery: Discovery) -> Explanation {
    let traces = Cut::after(r#"type = "F""#).by(["key"]).traces(&log_of(words.repeat(30)), ["type"]).unwrap();
    discovery.explain(&traces).unwrap()
}

#[test]
fn every_planted_cause_is_found() {
    for (cause, seed) in CAUSES.into_iter().zip(0..) {
        let traces = if seed < 12 { 2000 } else { 800 };
        let recipe = Recipe { traces, seed, is_crowded: seed % 2 == 0, wrong: 0.0 };
        let explanation = explain(cause, recipe);
        assert!(mcc_on_fresh_traces(&explanation, cause, recipe) >= 0.95, "{}", rules_of(&explanation));
        assert_eq!(explanation.rules().len(), cause.rules.split('|').count(), "{}", rules_of(&explanation));
    }
}

#[test]
fn wrong_labels_leave_the_true_rule() {
    for cause in ["sequence", "join across", "inner absence"].map(cause) {
        assert_eq!(rules_of(&explain(cause, Recipe { wrong: 0.05, is_crowded: true, ..Recipe::USUAL })), cause.rules);
    }
}

#[test]
fn random_labels_give_no_rule_and_no_query_that_beats_chance() {
    for (seed, holdout) in [(1, 0.3), (2, 0.0)] {
        let traces = cut(&Recipe { wrong: 0.5, seed, ..SMALL }.log(cause("join")).0);
        let discovery = Discovery::new().holdout(holdout);
        assert_eq!(rules_of(&discovery.explain(&traces).unwrap()), "");
        assert_eq!(discovery.support(0.7).run(&traces).unwrap().beats_chance(), Some(false));
    }
    let traces = cut(&SMALL.log(cause("three")).0);
    assert_eq!(Discovery::new().run(&traces).unwrap().beats_chance(), Some(true));
}

#[test]
fn the_counts_add_up_to_what_an_engine_matches_whatever_the_threads() {
    let (log, _) = Recipe { wrong: 0.05, ..SMALL }.log(cause("two causes"));
    let explanation = Discovery::new().threads(3).explain(&cut(&log)).unwrap();
    assert_eq!(rules_of(&explanation), rules_of(&Discovery::new().explain(&cut(&log)).unwrap()));
    let [first, second] = explanation.rules() else { panic!("{}", rules_of(&explanation)) };
    let matches = run(&explanation, &log);
    let keys = |rules: &[usize]| {
        let own = matches.iter().filter(|(rule, _)| rules.contains(rule));
        own.map(|&(_, event)| log.event(event).get("key").as_i64()).collect::<BTreeSet<_>>().len()
    };
    let counts = [first.coverage(), second.coverage(), second.added(), explanation.coverage().unwrap()];
    let counts = counts.map(|split| split.overall().support() + split.overall().false_positives());
    assert_eq!(counts, [keys(&[0]), keys(&[1]), keys(&[0, 1]) - keys(&[0]), keys(&[0, 1])]);
}

#[test]
fn an_absence_ends_with_its_trace_although_the_key_goes_on() {
    let log = log_of(["XAXFBAXFXAB", "ABX", "XBAF", "XAXBX"].repeat(30));
    let traces = Cut::after(r#"type = "F""#).by(["key"]).traces(&log, ["type"]).unwrap();
    let explanation = Discovery::new().explain(&traces).unwrap();
    assert_eq!(rules_of(&explanation), "A then no B");
    assert_eq!(run(&explanation, &log).into_iter().collect::<BTreeSet<_>>().len(), traces.positives());
}

#[test]
fn the_lack_of_the_other_outcome_is_the_last_resort() {
    let mostly = ["ABXF", "AXBF", "XABF", "XBAF", "BAXD", "XBAD", "BXAD", "XBAD"];
    let explanation = explain_words(&mostly, Discovery::new());
    assert_eq!((rules_of(&explanation).as_str(), explanation.other_outcome()), ("A then B", Some(r#"type = "D""#)));
    let anywhere = explain_words(&mostly, Discovery::new().absences(Absences::Anywhere));
    assert_eq!(anywhere.coverage().unwrap().overall().mcc(), Some(1.0));

    let alike = ["AF", "AD"];
    let explanation = explain_words(&alike, Discovery::new());
    assert_eq!((rules_of(&explanation).as_str(), explanation.other_outcome()), ("A then no D", None));
    assert_eq!(rules_of(&explain_words(&alike, Discovery::new().absences(Absences::NotAtEnd))), "");
}

#[test]
fn examples_show_a_match_and_a_near_miss() {
    let explanation = explain_words(&["XAXBCF", "ABF", "XACBX", "XX", "XBAX", "AXCXB"], Discovery::new());
    let [rule] = explanation.rules() else { panic!("{}", rules_of(&explanation)) };
    let taken = |trace: &cep_discovery::ExampleTrace| -> String {
        trace.taken().iter().map(|&at| trace.events()[at].get("type").to_string()).collect()
    };
    let (positive, near_miss) = (rule.positive().unwrap(), rule.near_miss().unwrap());
    assert_eq!((taken(positive).as_str(), positive.matched()), ("AB", "A then no C then B"));
    assert_eq!((taken(near_miss).as_str(), near_miss.matched()), ("AB", "A then B"));
}

#[test]
fn settings_bound_the_rules() {
    let (log, _) = SMALL.log(cause("two causes"));
    let traces = Cut::after(r#"type = "Fail""#).by(["key"]).traces(&log, ["type"]).unwrap();
    let one = Discovery::new().max_rules(1).within(Span::from_mins(1)).explain(&traces).unwrap();
    assert!(matches!(one.rules(), [rule] if rule.to_string().ends_with("within 1m")), "{}", rules_of(&one));

    let (log, _) = Recipe { is_crowded: true, ..SMALL }.log(cause("high"));
    let attributes = ["type".into(), Attribute::new("value").edges([50.0, 90.0])];
    let traces = Cut::after(r#"type = "Fail""#).by(["key"]).traces(&log, attributes).unwrap();
    let short = rules_of(&Discovery::new().max_length(1).absences(Absences::NotAtEnd).explain(&traces).unwrap());
    assert!(short.contains("A(value >= 90)") && !short.contains("then B"), "{short}");
}

#[test]
fn limits_and_mistakes_are_told() {
    let traces = cut(&SMALL.log(cause("join")).0);
    let cancelled = Discovery::new().on_progress(|_| ControlFlow::Break(())).explain(&traces).unwrap();
    assert_eq!(cancelled.limit(), Some(DiscoveryLimit::Cancelled));
    assert_eq!(Discovery::new().max_memory(1000).explain(&traces).unwrap().limit(), Some(DiscoveryLimit::Memory(1000)));
    assert!(Discovery::new().max_rules(0).explain(&traces).unwrap_err().to_string().contains("at least 1"));

    let positives = Cut::whole().by(["key"]).traces(&log_of(["AB", "AB"]), ["type"]).unwrap();
    assert!(Discovery::new().explain(&positives).unwrap_err().to_string().contains("needs negative"));
    for words in [&["AF", "B"][..], &["AF", "AF", "AFB"], &["AFB"]] {
        let traces = Cut::after(r#"type = "F""#).by(["key"]).traces(&log_of(words.iter().copied()), ["type"]).unwrap();
        assert_eq!(rules_of(&Discovery::new().explain(&traces).unwrap()), "");
    }
}
