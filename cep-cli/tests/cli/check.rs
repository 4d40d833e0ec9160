//! `portent check`.

use serde_json::json;

use crate::sandbox::{Sandbox, repository};

#[test]
fn each_pattern_gets_a_line() {
    let lines = Sandbox::new().run(&["check", &repository("rules/workloads.cep")]).exits(0).says("4 patterns").lines();
    let expected = json!({
        "pattern": "W1", "positions": 3, "dfa_states": 4, "way": "dfa", "indexed_joins": false, "memory": "bounded per key",
        "cost": "flat",
    });
    assert_eq!((lines.len(), &lines[0]), (4, &expected));
    assert_eq!((&lines[1]["dfa_states"], &lines[1]["memory"]), (&json!(null), &json!("bounded")));
}

#[test]
fn warnings_do_not_fail_the_check() {
    let outcome = Sandbox::new().with("r.cep", "pattern P { match A then B }").run(&["check", "r.cep"]).exits(0);
    assert_eq!(
        outcome.says("warning: the memory of `P` is unbounded").says("1 warning").lines()[0]["memory"],
        "unbounded"
    );
}

#[test]
fn a_cost_that_grows_gets_a_warning() {
    let rules = "pattern P { match a: A then B(x > a.x and y > a.y) within 1m }";
    let outcome = Sandbox::new().with("r.cep", rules).run(&["check", "r.cep"]).exits(0);
    assert_eq!(outcome.says("in `P`, an event takes longer").says("1 warning").lines()[0]["cost"], "grows");
}

#[test]
fn a_rule_that_can_never_match_gets_one_warning() {
    for (body, warning) in [
        ("a: A then B(time - a.time > 10m) within 5m", "`P` can never match: `time - a.time > 10m` and `within 5m`"),
        ("A(x > 1 and x < 0)", "this step can never accept an event"),
    ] {
        let sandbox = Sandbox::new().with("r.cep", format!("pattern P {{ match {body} }}"));
        sandbox.run(&["check", "r.cep"]).exits(0).says(warning).says("r.cep:1:").says("1 warning");
    }
}

#[test]
fn mistakes_fail_it_and_nothing_is_drawn() {
    let sandbox = Sandbox::new().with("r.cep", "event A { speed: float }\npattern P { match A(sped > 1) then no B }");
    let outcome = sandbox.run(&["check", "r.cep", "--draw", "a.svg"]).exits(1);
    assert_eq!(outcome.says("r.cep:2:21").says("did you mean `speed`?").says("r.cep:2:36").stdout, "");
    assert!(!sandbox.path("a.svg").exists());
}

#[test]
fn a_drawing_keeps_the_rules_as_text() {
    let rules = r#"pattern `<b>&` { match `<script>`(x = "</text>\u0007\uffff") then B+ within 1m }"#;
    let sandbox = Sandbox::new().with("r.cep", rules);
    sandbox.run(&["check", "r.cep", "--draw", "a.svg"]).exits(0);
    let svg = sandbox.read("a.svg");
    assert!(svg.contains("&lt;b&gt;&amp;: steps") && svg.contains("`&lt;script&gt;`"), "{svg}");
    assert!(!svg.contains("<script") && !svg.contains(['\u{7}', '\u{ffff}']));
    assert_eq!(svg.matches("<text").count(), svg.matches("</text>").count());
}

#[test]
fn a_drawing_says_what_it_leaves_out() {
    let rules = "pattern Long { match A{50} select strict }  pattern Join { match a: A then B(x = a.x) within 1m }";
    let sandbox = Sandbox::new().with("r.cep", rules);
    sandbox.run(&["check", "r.cep", "--draw", "a.svg"]).exits(0);
    let svg = sandbox.read("a.svg");
    assert!(svg.contains("50 positions: too large to draw") && svg.contains("It has no DFA"), "{svg}");
    sandbox.run(&["check", "r.cep", "--draw", "no/such/a.svg"]).exits(1).says("no/such/a.svg");
}

#[test]
fn every_worked_case_can_be_drawn() {
    let cases = std::fs::read_to_string(repository("cep-runtime/tests/cases/matching-random.jsonl")).unwrap();
    let texts = cases.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["rules"].take());
    let singles = texts.filter_map(|text| Some(text.as_str()?.strip_prefix("pattern P")?.to_owned()));
    let singles: Vec<String> = singles.filter(|body| !body.contains("pattern ")).take(120).collect();
    let rules: String = singles.iter().enumerate().map(|(n, body)| format!("pattern P{n}{body}")).collect();
    let sandbox = Sandbox::new().with("r.cep", rules);
    sandbox.run(&["check", "r.cep", "--draw", "a.svg"]).exits(0);
    let svg = sandbox.read("a.svg");
    assert_eq!(svg.matches(": steps</text>").count(), 120);
    assert!(!svg.contains("NaN") && !svg.contains("inf"));
}

#[test]
fn what_run_would_refuse_in_uncertain_rules_is_a_mistake() {
    let sandbox = Sandbox::new().with("r.cep", "pattern P { match A  network \"gone.bif\" }");
    sandbox.run(&["check", "r.cep"]).exits(1).says("gone.bif");
}

#[test]
fn a_drawing_does_not_replace_the_rules() {
    let sandbox = Sandbox::new().with("r.cep", "event A { wait: duration } pattern P { match A(wait > 5m) }");
    sandbox.run(&["check", "r.cep", "--draw", "./r.cep"]).exits(2).says("would be overwritten");
    sandbox.run(&["check", "r.cep"]).exits(0);
}
