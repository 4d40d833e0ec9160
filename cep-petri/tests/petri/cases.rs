//! The worked scenarios of `verification.json`, put into the pattern language. A tick is 30 minutes.

use cep_automata::Rules;
use cep_core::Span;
use cep_petri::{Checker, Intake, Net, Question, Schedule, Split, Verdict, Verifier};
use serde_json::Value;

fn ticks(count: &Value) -> Span {
    Span::from_secs(1800 * count.as_i64().unwrap())
}

/// A step that takes any of these kinds of event.
fn step(kinds: &Value) -> String {
    let kinds = kinds.as_array().cloned().unwrap_or_else(|| vec![kinds.clone()]);
    if kinds == ["inf"] {
        return "infusion".to_owned();
    }
    format!("examination(scope in ({}))", kinds.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
}

fn pattern(name: &str, query: &Value) -> String {
    let link = query.get("absent_between").map_or(" then ".to_owned(), |it| format!(" then no {} then ", step(it)));
    let steps: Vec<_> = query["seq"].as_array().unwrap().iter().map(step).collect();
    format!(
        "pattern {name} {{ match {} by patient select any within {} }}\n",
        steps.join(&link),
        ticks(&query["within"])
    )
}

fn assumptions(constraint: &Value) -> String {
    let own = step(&constraint["type"]);
    let bodies = match constraint["kind"].as_str().unwrap() {
        "between" => vec![format!("{own} then no {} then {own}", step(&constraint["needs"]))],
        "min_gap" => vec![format!("{own} then {own} within {}", ticks(&constraint["ticks"]) - ticks(&1.into()))],
        // There are never exactly 0, 1, … of them before it.
        "preceded" => {
            let needed = step(&constraint["needs"]);
            let exactly =
                |count| format!("no {needed} then {}{own}", format!("{needed} then no {needed} then ").repeat(count));
            (0..constraint["count"].as_u64().unwrap() as usize).map(exactly).collect()
        }
        other => panic!("{other}"),
    };
    let by = if constraint["per_patient"] == true { "by patient" } else { "" };
    bodies.iter().map(|body| format!("assume never {{ match {body} {by} }}\n")).collect()
}

fn deploy(verifier: Verifier, architecture: &Value) -> Verifier {
    let lateness = || ticks(&architecture["max_lateness"]);
    match architecture["kind"].as_str().unwrap() {
        "eager" => verifier.lateness(lateness(), Intake::MaxDelay(Span::ZERO)),
        "buffer" => verifier.lateness(lateness(), Intake::MaxDelay(ticks(&architecture["slack"]))),
        "arrival_order" => verifier.lateness(lateness(), Intake::ArrivalOrder),
        "by_patient" => verifier.split(Split::By("patient".into())),
        "round_robin" => verifier.split(Split::RoundRobin(2)),
        "time_slices" => verifier
            .split(Split::Slices { length: ticks(&architecture["length"]), overlap: ticks(&architecture["overlap"]) }),
        other => panic!("{other}"),
    }
}

/// Each question of a check, with its verdict and its witness's events.
fn expectations(check: &Value) -> Vec<(Question, Verdict, &Value)> {
    let verdict = |value: &Value| match value.to_string().trim_matches('"') {
        "can_match" | "nondeterministic" | "true" => Verdict::Possible,
        "never_matches" | "deterministic" | "false" => Verdict::Impossible,
        "vacuous" => Verdict::Vacuous,
        "unknown_within_bound" => Verdict::Unknown,
        other => panic!("{other}"),
    };
    match check["question"].as_str().unwrap() {
        "can_match" => vec![(Question::Match, verdict(&check["verdict"]), &check["witness"])],
        "deterministic" => vec![(Question::Race, verdict(&check["verdict"]), &check["witness"]["stream"])],
        _ => [(Question::FalsePositive, "false_positive"), (Question::FalseNegative, "false_negative")]
            .map(|(question, key)| (question, verdict(&check["verdict"][key]), &check["witness"][key]["stream"]))
            .into(),
    }
}

#[test]
fn every_check_gets_its_verdict_and_a_witness_as_short() {
    let cases: Value = serde_json::from_str(include_str!("verification.json")).unwrap();
    let checks: Vec<_> =
        cases["scenarios"].as_array().unwrap().iter().flat_map(|it| it["checks"].as_array().unwrap()).collect();
    assert_eq!(checks.len(), 22);
    for check in checks {
        let queries = check["queries"].as_array().cloned().unwrap_or_else(|| vec![check["query"].clone()]);
        let mut text: String = queries.iter().enumerate().map(|(n, query)| pattern(&format!("Q{n}"), query)).collect();
        text.extend(check["constraints"].as_array().into_iter().flatten().map(assumptions));
        let mut verifier = Verifier::new(&Rules::parse(&text).unwrap());
        if let Some(patients) = check["patients"].as_u64() {
            verifier = verifier.keys(patients as usize);
        }
        if let Some(events) = check["max_events"].as_u64() {
            verifier = verifier.max_events(events as usize);
        }
        if let Some(architecture) = check.get("architecture") {
            verifier = deploy(verifier, architecture);
        }
        if let Some(shared) = check["shared_consumption"].as_bool() {
            verifier = verifier.schedule(Schedule::Concurrent).shared_consumption(shared);
        }
        for (question, verdict, stream) in expectations(check) {
            let answer = verifier.ask("Q0", question).unwrap();
            let context = format!("{text}{}\n{answer}", check["architecture"]);
            assert_eq!(answer.verdict(), verdict, "{context}");
            assert_eq!(answer.witness().map(|it| it.events().len()), stream.as_array().map(Vec::len), "{context}");
            assert!(answer.witness().is_none() || answer.reason().is_none(), "{context}");

            // The general checker agrees, on the net as exported.
            let net = Net::from_pnml(&verifier.net("Q0", question).unwrap().to_pnml()).unwrap();
            if net.transitions().len() < 3000 {
                let reached = Checker::new(&net).find_marked(net.place("goal").unwrap()).unwrap().witness.is_some();
                assert_eq!(reached, matches!(verdict, Verdict::Possible | Verdict::Unknown), "{context}");
            }
        }
    }
}
