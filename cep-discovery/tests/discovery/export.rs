//! A discovered pattern, run by the engine, matches exactly the traces that discovery counted.

use std::collections::BTreeSet;

use cep_core::{Batch, Column, Span, Time, Value};
use cep_discovery::{Attribute, Cut, Discovery, Finding};
use cep_runtime::{Match, Matcher, Options};
use proptest::prelude::*;

use crate::twin::{config, small_case};

/// The last row of each match of a finding's pattern.
fn match_ends(finding: &Finding, history: &Batch) -> Vec<usize> {
    let rules = finding.query().to_rules("Found").unwrap_or_else(|error| panic!("{error}"));
    let (mut matcher, mut ends) = (Matcher::new(&rules, Options::default()), Vec::new());
    let sink = &mut |found: Match<'_>| ends.extend(found.rows().last().map(|&row| row as usize - 1));
    matcher.push_batch(history, 0..history.len(), sink).unwrap();
    matcher.finish(sink).unwrap();
    ends
}

fn counted(finding: &Finding) -> usize {
    finding.coverage().support() + finding.coverage().false_positives()
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn patterns_match_the_traces_counted(
        (case, _) in small_case(),
        way in 0..3,
        keep_label: bool,
        tighten: bool,
    ) {
        const LABEL: &str = r#"a0 = "v1""#;
        let history = case.history();
        let cut = [Cut::whole(), Cut::containing(LABEL), Cut::after(LABEL)][way as usize].clone();
        let Ok(traces) = cut.by(["trace"]).keep_label(keep_label).traces(&history, &case.attributes) else { return Ok(()) };
        // A row's trace is told by its key and, if labels cut, by the number of labels before it.
        let labels_before = |row: usize| (0..row).filter(|&at| way == 2 && history.event(at).get("a0") == "v1".into()).count();
        let trace_of = |row: usize| (history.event(row).get("trace").as_i64(), labels_before(row));
        for finding in &case.discovery().tighten(tighten).run(&traces).unwrap() {
            let matched: BTreeSet<_> = match_ends(finding, &history).into_iter().map(trace_of).collect();
            prop_assert_eq!(matched.len(), counted(finding), "{}", finding.query().to_pattern("Found"));
        }
    }
}

#[test]
fn awkward_names_and_values_survive() {
    let values: [Value; 9] = [
        "say \"hi\"\\\n".into(),
        "$x0".into(),
        "_".into(),
        "\u{1b}[2J\u{202e}".into(),
        i64::MIN.into(),
        1e-300.into(),
        f64::INFINITY.into(),
        true.into(),
        Time::from_secs(5).into(),
    ];
    let names = ["e1", "type", "not", "a`b c", "then", "within", "event", "count", "e2.x"];
    let mut history =
        Batch::new([0, 1, 2, 3].map(Time::from_secs).to_vec()).with_column("by", vec![1, 1, 2, 2]).unwrap();
    for (name, value) in names.into_iter().zip(values) {
        history = history.with_column(name, vec![value; 4]).unwrap();
    }
    history = history.with_column("prev", Column::from_iter(["a", "a", "b", "b"])).unwrap();
    let traces = Cut::whole().by(["by"]).traces(&history, names.into_iter().chain(["prev"])).unwrap();
    let findings = Discovery::new().run(&traces).unwrap();
    assert_eq!(match_ends(findings.best().unwrap(), &history), [1, 3]);
    assert!(!findings.best().unwrap().query().to_string().contains(['\u{1b}', '\n']));
    assert!(findings.best().unwrap().query().to_pattern("Found").is_ascii());
}

#[test]
fn bins_and_windows_are_written_in_both_languages() {
    let history = Batch::new([0, 60, 90, 1000, 1030, 1100].map(Time::from_secs).to_vec())
        .with_column("job", vec![1, 1, 1, 2, 2, 2])
        .and_then(|it| it.with_column("host", Column::from_iter(["a", "a", "a", "b", "b", "b"])))
        .and_then(|it| it.with_column("load", vec![0.1, 0.5, 3.0, 0.2, 1.9, 2.0]))
        .unwrap();
    let cut = Cut::before("load >= 2", Span::from_secs(300)).by(["job"]);
    let traces = cut.traces(&history, ["host".into(), Attribute::new("load").edges([0.5, 2.0])]).unwrap();
    let findings = Discovery::new().run(&traces).unwrap();
    let [finding] = findings.as_slice() else { panic!("{findings:?}") };
    assert_eq!(
        finding.query().to_pattern("Overload"),
        "pattern Overload {
    match e1: event(load < 0.5)
     then e2: event(host = e1.host and load >= 0.5 and load < 2)
    by     job
    within 5m
    report ends
}
"
    );
    assert_eq!(
        finding.query().to_sase(),
        "PATTERN SEQ(Event e1, Event e2)
WHERE [job] AND e1.load < 0.5 AND e2.host = e1.host AND e2.load >= 0.5 AND e2.load < 2
WITHIN 5 minutes
"
    );
    assert_eq!(match_ends(finding, &history), [1, 4]);
}
