//! `verify`, `net` and the verification demo.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, repository};

const PATTERN: &str = "pattern Unchecked { match dose then no check then dose  by patient  within 2h }\n";
const PROTOCOL: &str = "assume never { match dose then no check then dose  by patient }\n";

fn ward() -> Sandbox {
    Sandbox::new().with("free.cep", PATTERN).with("ward.cep", format!("{PATTERN}{PROTOCOL}"))
}

fn verdicts(lines: &[Value]) -> Vec<String> {
    let text = |line: &Value, key| line[key].as_str().unwrap().to_owned();
    lines.iter().map(|line| format!("{} {}", text(line, "question"), text(line, "verdict"))).collect()
}

#[test]
fn a_pattern_that_cannot_match_is_a_finding() {
    assert_eq!(verdicts(&ward().run(&["verify", "free.cep"]).exits(0).lines()), ["match possible"]);
    let lines = ward().run(&["verify", "ward.cep"]).exits(3).says("1 finding").lines();
    assert_eq!(verdicts(&lines), ["match impossible"]);
    assert!(lines[0]["scope"].as_str().unwrap().contains("any number of keys"));
    let bounded = ward().run(&["verify", "free.cep", "--max-events", "1"]).exits(3);
    let bounded = bounded.says("raise --max-events").says("0 findings, 1 unknown").lines();
    assert_eq!(verdicts(&bounded), ["match unknown"]);
}

#[test]
fn late_events_get_two_verdicts_and_a_cure() {
    let late = |delay| ward().run(&["verify", "ward.cep", "--lateness", "30m", "--max-delay", delay]);
    let lines = late("0s").exits(3).lines();
    assert_eq!(verdicts(&lines), ["false-positive possible", "false-negative impossible"]);
    let kinds: Vec<_> = lines[0]["witness"].as_array().unwrap().iter().map(|event| &event["type"]).collect();
    assert_eq!(kinds, ["dose", "dose", "check"]);
    assert_eq!(
        [&lines[0]["expected"], &lines[0]["actual"], &lines[0]["cure"]],
        [&json!([]), &json!([[1, 2]]), &json!("30m")]
    );
    assert_eq!(verdicts(&late("30m").exits(0).lines()), ["false-positive impossible", "false-negative impossible"]);
}

#[test]
fn a_person_gets_a_timeline() {
    let text = ward().run(&["verify", "ward.cep", "--split", "round-robin:2", "--format", "table"]).exits(3).stdout;
    for part in
        ["a false positive is possible", "check patient=1  worker 2", "expected: no match", "actual: rows [1, 3]"]
    {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn competing_patterns_race_unless_they_have_priorities() {
    let sandbox = Sandbox::new().with("r.cep", "pattern P { match A then B }  pattern Q { match A then C }");
    let race = |schedule| sandbox.run(&["verify", "r.cep", "--schedule", schedule, "--consume", "shared"]);
    assert_eq!(verdicts(&race("concurrent").exits(3).lines()), ["race possible"; 2]);
    assert_eq!(verdicts(&race("priority").exits(0).lines()), ["race impossible"; 2]);
}

#[test]
fn exported_nets_give_the_same_answers_under_net() {
    let sandbox = ward();
    sandbox.run(&["verify", "ward.cep", "--split", "round-robin:2", "--pnml", "n.pnml", "--draw", "n.svg"]).exits(3);
    for (file, reachable) in [("n.pnml", true), ("n-2.pnml", false)] {
        assert_eq!(sandbox.run(&["net", file, "--reach", "goal"]).exits(0).lines()[0]["reachable"], reachable);
    }
    assert!(sandbox.read("n-2.svg").contains("Unchecked on worker 1"));
}

#[test]
fn flags_that_make_no_sense_are_usage_errors() {
    for flags in [
        &["--lateness", "5m"][..],
        &["--max-delay", "5m"],
        &["--lateness", "5m", "--max-delay", "1m", "--arrival-order"],
        &["--split", "sideways"],
        &["--split", "round-robin:0"],
        &["--tick", "0s"],
        &["--pattern", "Missing"],
        &["--pnml", "ward.cep"],
        &["--arrival-order"],
        &["--tests", "--against", "free.cep"],
        &["--against", "free.cep", "--pnml", "free.cep"],
    ] {
        ward().run(&[&["verify", "ward.cep"], flags].concat()).exits(2);
    }
}

#[test]
fn an_edit_is_judged_on_all_streams_and_on_a_real_one() {
    let rules = |limit, wait, more| {
        format!(
            "pattern Large {{ match Buy(v > {limit}) }}  pattern Open {{ match Buy then no Pay for {wait} by id }}  {more}"
        )
    };
    // The last purchase has waited long enough only for the old rules, which is no difference yet.
    let events = "time,type,id,v\n0,Buy,1,150\n7,Pay,1,\n20,Buy,2,900\n40,Buy,3,1\n47,Pay,9,\n";
    let sandbox = Sandbox::new()
        .with("old.cep", rules(100, "5s", "pattern Gone { match Pay }"))
        .with("new.cep", rules(500, "10s", ""))
        .with("in.csv", events);
    let outcome = sandbox.run(&["verify", "new.cep", "--against", "old.cep", "in.csv"]).exits(3);
    let lines = outcome.says("only the old rules have `Gone`").says("on the input, 0 matches added and 2 lost").lines();
    assert_eq!(verdicts(&lines[..4]), ["added impossible", "lost possible", "added impossible", "lost possible"]);
    let changes: Vec<_> = lines[4..].iter().map(|it| json!([it["change"], it["pattern"], it["rows"]])).collect();
    assert_eq!(changes, [json!(["lost", "Large", [1]]), json!(["lost", "Open", [1]])]);
    sandbox.run(&["verify", "new.cep", "--against", "new.cep", "in.csv"]).exits(0).says("4 questions, 0 findings");
}

#[test]
fn a_redundant_pattern_is_named_and_is_no_failure() {
    let sandbox =
        Sandbox::new().with("r.cep", "pattern Large { match Buy(v > 100) }  pattern Huge { match Buy(v > 900) }");
    let lines = sandbox.run(&["verify", "r.cep"]).exits(0).says("1 redundant pattern").lines();
    assert_eq!([&lines[0]["covered_by"], &lines[1]["covered_by"]], [&Value::Null, &json!(["Large"])]);
}

#[test]
fn each_recipe_can_match_and_passes_the_tests_that_are_written_for_it() {
    let cookbook = std::fs::read_to_string(repository("docs/cookbook.md")).unwrap();
    let recipes: Vec<_> = cookbook.split("```cep\n").skip(1).map(|it| it.split("\ntest ").next().unwrap()).collect();
    assert!(recipes.len() >= 17);
    for recipe in recipes {
        let sandbox = Sandbox::new().with("r.cep", recipe);
        sandbox.run(&["verify", "r.cep"]).exits(0);
        let tests = sandbox.run(&["verify", "r.cep", "--tests"]).exits(0).stdout;
        let report = sandbox.with("t.cep", &tests).run(&["test", "r.cep", "t.cep"]).exits(0).stdout;
        assert!(!report.contains("Not reached"), "{tests}\n{report}");
    }
}

#[test]
fn a_near_miss_is_written_for_each_part_and_catches_its_removal() {
    let parts = ["v > 100", " and v > a.v + 10", " then no Reset", " having count(a) >= 2", " within 5m"];
    let rules = format!(
        "pattern P {{ match a: T({})+{} then U(ok{}){}{} by k }}",
        parts[0], parts[2], parts[1], parts[3], parts[4]
    );
    let tests = Sandbox::new().with("r.cep", &rules).run(&["verify", "r.cep", "--tests"]).says("7 tests").stdout;
    let passes =
        |rules: String, status| Sandbox::new().with("r.cep", rules + &tests).run(&["test", "r.cep"]).exits(status);
    passes(rules.clone(), 0);
    for part in parts {
        passes(rules.replace(part, if part == parts[0] { "v >= 100" } else { "" }), 3);
    }
}

fn tank(arcs: &str) -> Sandbox {
    let place = "<place id='tank'><initialMarking><text>2</text></initialMarking></place>";
    Sandbox::new()
        .with("n.pnml", format!("<pnml><net id='n'><page>{place}<transition id='t'/>\n{arcs}</page></net></pnml>"))
}

#[test]
fn net_counts_states_and_finds_deadlocks() {
    let draining = tank("<arc source='tank' target='t'/>");
    let row = &draining.run(&["net", "n.pnml"]).exits(0).lines()[0];
    assert_eq!([&row["states"], &row["edges"], &row["deadlock"]], [&json!(3), &json!(2), &json!(true)]);
    assert_eq!(draining.run(&["net", "n.pnml", "--deadlock"]).exits(0).lines()[0]["witness"], json!(["t", "t"]));
    draining.run(&["net", "n.pnml", "--max-states", "2"]).exits(3).says("limit of 2 states");
    draining.run(&["net", "n.pnml", "--max-memory", "1K"]).exits(3).says("raise --max-memory");
}

#[test]
fn a_net_is_read_as_windows_saves_it() {
    let text =
        "\u{feff}<pnml><net id='n'>\r\n<place id='fumée'><initialMarking>1</initialMarking></place></net></pnml>";
    let sandbox = Sandbox::new().with("n.pnml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(sandbox.run(&["net", "n.pnml", "--reach", "fumée"]).exits(0).lines()[0]["reachable"], true);
}

#[test]
fn net_reports_what_it_cannot_explore() {
    let row = &tank("<arc source='t' target='tank'/>").run(&["net", "n.pnml"]).exits(3).says("unbounded").lines()[0];
    assert_eq!([&row["deadlock"], &row["unbounded"]["cycle"]], [&Value::Null, &json!(["t"])]);
    tank("<arc source='t' target='bath'/>").run(&["net", "n.pnml"]).exits(1).says("line 2").says("`bath`");
}

#[test]
fn the_demo_answers_the_papers_questions() {
    let lines = Sandbox::new().run(&["demo", "verification"]).exits(0).lines();
    let possible: Vec<bool> = lines.iter().map(|line| line["verdict"] == "possible").collect();
    assert_eq!(possible, [true, false, true, false, true, false, false, false]);
    assert!(lines.iter().all(|line| line["verdict"] != "unknown"));
}
