//! When a `test` block passes, and what it says when it does not.

use portent::{
    Compiler, Functions, Rules, Value,
    testing::{self, Report},
};

fn run(rules: &str, body: &str) -> Report {
    testing::run(&Rules::parse(&format!("{rules}\ntest \"t\" {{ {body} }}")).unwrap())
}

#[test]
fn the_matches_must_be_just_those_expected() {
    let rules =
        "pattern P { match a: A  by k  emit v = a.v, third = a.v / 3, all = collect(a.v) }  pattern Other { match A }";
    for (expectations, passes) in [
        ("expect 2 P", true),
        ("expect P", false),
        ("expect 3 P", false),
        ("expect no P", false),
        ("expect no P(k = 3)", true),
        ("expect no P(k = 2)", false),
        ("expect 2 P  expect no P(k = 2)", false),
        // The first fits both matches, and must leave the second its only one.
        ("expect P  expect P(k = 1)", true),
        ("expect P(k = 1)  expect P(k = 1)", false),
        (
            "expect P(k = \"1\", third = 0.33333333333, all = [1]) at 0s rows (1)  expect P(v is missing, all = [])",
            true,
        ),
        ("expect P(third = 0.333)  expect P", false),
        ("expect P(all = 1)  expect P", false),
        ("expect P(k = 1, v is missing)  expect P", false),
        ("expect P(k = 1) at 1s  expect P", false),
        ("expect P(k = 1) rows (2)  expect P", false),
    ] {
        let report = run(rules, &format!("1s A(k = 2)  0s A(k = 1, v = 1)  {expectations}"));
        assert_eq!(report.tests[0].has_passed(), passes, "{expectations}\n{report}");
    }
}

#[test]
fn time_runs_on_as_far_as_the_wait_says() {
    let rules = "pattern P { match A then no B for 10s }";
    for (wait, expected) in [("", "no P"), ("wait 9999ms", "no P"), ("wait 10s", "P at 400d")] {
        run(rules, &format!("0s B  34559990s A  {wait}  expect {expected}")).assert_passed();
    }
}

#[test]
fn what_a_test_gives_holds_for_it_alone() {
    let text = r#"table Limits { card: text, most: float } by card
        param factor = 1
        pattern Over { match Buy(amount > factor * Limits[card].most) }
        test "own rows" { given Limits(card = "c2", most = 1)  0s Buy(card = "c1", amount = 9)  1s Buy(card = "c2", amount = 9)  expect Over at 1s }
        test "own factor" { given factor = 2  0s Buy(card = "c1", amount = 9)  expect no Over }
        test "no rows" { given no Limits  0s Buy(card = "c1", amount = 9)  expect no Over }
        test "the host's" { 0s Buy(card = "c1", amount = 9)  expect Over }"#;
    let rules = Rules::parse(text).unwrap();
    let unmet: Vec<_> =
        testing::run(&rules).failures().map(|test| (test.name.to_string(), test.error.is_some())).collect();
    assert_eq!(unmet, [("own factor".into(), true), ("the host's".into(), true)]);
    let rows = rules.table("Limits").unwrap().rows([serde_json::json!({"card": "c1", "most": 5})]).unwrap();
    testing::run(&rules.with_table(rows).unwrap()).assert_passed();
}

#[test]
fn the_hosts_functions_and_declared_kinds_apply() {
    let functions = Functions::new().with("is_float", 1, |x: &[Value]| matches!(x[0], Value::Float(_)).into());
    let text = "event A { v: float }  pattern P { match A(is_float(v)) }  test \"t\" { 0s A(v = 1)  expect P }";
    testing::run(&Compiler::new().functions(functions).parse(text).unwrap()).assert_passed();
}

#[test]
fn an_event_that_the_engine_refuses_is_an_error_and_no_pass() {
    let report = run("pattern P { match A(v > 1) }", "0s A(v = \"many\")  expect no P");
    assert!(report.tests[0].error.as_ref().unwrap().contains("field `v` holds the text \"many\""), "{report}");
    assert!(report.to_junit().contains("failures=\"0\" errors=\"1\""));
}

#[test]
#[should_panic(expected = "`v > 1` is false: v = 1")]
fn a_failure_panics_with_what_why_says() {
    run("pattern P { match A(v > 1) }", "0s A(v = 1)  expect P").assert_passed();
}

#[test]
#[should_panic(expected = "no test")]
fn rules_without_tests_do_not_pass() {
    testing::run(&Rules::parse("pattern P { match A }").unwrap()).assert_passed();
}

#[test]
fn what_no_test_reaches_is_listed() {
    let rules = "pattern Low { match A then (B or C) then E* }  pattern Top { match Low then no X then D }  pattern Aside { match A }";
    let report = run(rules, "0s A  1s B  2s E  expect no Top").to_string();
    let expected = "Not reached:
  Low: step 3, `C`, takes no event
  Top matches in no test
  Top: step 2, `D`, takes no event
  Top: `no X` rules out no match
  no test is about Aside
";
    assert!(report.contains(expected), "{report}");
}

#[cfg(feature = "uncertain")]
#[test]
fn uncertain_rules_are_tested_with_their_probabilities() {
    let rules = "event T { v: float error normal(0, 1) }  pattern P { match T(v > 30) }";
    run(rules, "0s T(v = 31)  expect P(probability = 0.841)").assert_passed();
    assert!(run(rules, "0s T(v = 31)  expect P(probability = 0.9)").to_string().contains("✗ P(probability = 0.841)"));
}
