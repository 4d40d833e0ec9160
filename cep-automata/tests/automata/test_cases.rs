//! `test` blocks: their grammar, their printing and their mistakes.

use cep_automata::{
    Rules,
    syntax::{self, ExpectedMatch, File, TestCase},
};
use cep_core::{Event, Span, Time, Value};

const RULES: &str = "pattern Pair { match Login(ok) then Transfer(amount > 5)  by user  emit total = amount }\n";

#[test]
fn a_written_test_is_the_built_one_and_prints_back() {
    let start: Time = "2026-03-02T09:00:00Z".parse().unwrap();
    let at = |seconds| Event::new(start + Span::from_secs(seconds));
    let built = TestCase::new("a \"pair\"")
        .starting(start)
        .event(at(0).with_type("Log in").with("geo.city", "Oslo").with("not", -1.5))
        .event(at(20).with_type("event"))
        .event(at(10).with_type("event"))
        .event(at(-5).with("gap", Span::from_mins(2)).with("ok", true))
        .event(at(10).with_type("B"))
        .parameter("no", 3)
        .row("Limits", [("time", Value::from(vec![1, 2]))])
        .row("Empty", [])
        .wait(Span::from_hours(1))
        .expect(ExpectedMatch::new("P").times(2).with("n", 3).with("x", Value::Missing).at(at(20).time()).rows([1, 3]))
        .expect(ExpectedMatch::new("no").times(0));
    let written = r#"test "a \"pair\"" {
        "2026-03-02 09:00"     `Log in`(geo.city = "Oslo", `not` = -1.5,)
        20s, 10s               `event`
        "2026-03-02T08:59:55Z" event(gap = 2m, ok = true)
        given no = 3  given Limits(time = [1, 2])  given no Empty
        10s B  wait 1h
        expect 2 P(n = 3, x is missing) at 20s rows (1, 3)
        expect no `no`
    }"#;
    let file = File::new().test(built);
    assert_eq!(syntax::parse(written).unwrap(), file);
    assert_eq!(syntax::parse(&file.to_string()).unwrap(), file);
}

#[test]
fn the_words_of_tests_are_still_names() {
    let text = "let wait = test  event { test: int, expect: int, from: int }
        pattern test { match expect: event(wait > from)  by test  within 5m }";
    assert!(Rules::parse(text).unwrap().pattern_names().eq(["test"]));
}

#[test]
fn each_mistake_is_named_once() {
    for (body, message) in [
        ("0s Login", "this test expects nothing, so it cannot fail"),
        ("expect Piar", "no pattern `Piar`; did you mean `Pair`?"),
        ("expect Pair(totl = 3)", "no field `totl`; did you mean `total`?"),
        ("0s, 1s Pair  expect Pair", "`Pair` is a pattern"),
        ("Login(ok = true)\n expect Pair", "expected an event's time, `expect` or `}`, found `Login`"),
        ("5 Login\n expect Pair", "expected a duration, found `5`"),
        ("0s Login(ok)\n expect Pair", "expected `=`, found `)`"),
        ("0s Login(user = ada)\n expect Pair", "expected a value, found `ada`"),
        ("0s Login(a = 1 and b = 2)\n expect Pair", "expected `,` or `)`, found `and`"),
        ("0s Login(a = 1, a = 2)  expect Pair", "`a` is given twice"),
        ("0s Login(time = 1)  expect Pair", "`time` is not a field"),
        ("given mots = 1  expect Pair", "no parameter `mots`; did you mean `most`?"),
        ("given Cards(crd = 1)  expect Pair", "no field `crd`; did you mean `card`?"),
        (
            "given Cards(card = 1)  given Cards(card = 1)  expect Pair",
            "table `Cards`: rows 1 and 2 have the same key, \"1\"",
        ),
        ("wait 1m  5m Login  expect Pair", "no event can follow `wait`"),
        ("0s Login  from \"2026-01-01\"\n expect Pair", "`from` must come before any other time"),
        ("expect Pair }  test \"t\" { expect no Pair", "there are two tests called \"t\""),
    ] {
        let variables = "param most = 5  table Cards { card: int } by card";
        let error = Rules::parse(&format!("{RULES}{variables}  test \"t\" {{ {body} }}")).unwrap_err();
        assert_eq!(error.diagnostics().iter().map(|it| it.message()).collect::<Vec<_>>(), [message], "{body}");
    }
}

#[test]
fn a_slip_in_an_event_gets_a_warning() {
    let test = r#"test "t" { 0s login  1s Transfer(amout = 9)  2s Transfer(amount = 9, amounts = 2)  3s Other  expect no Pair }"#;
    let rules = Rules::parse(&format!("{RULES}{test}")).unwrap();
    let warnings: Vec<_> = rules.warnings().iter().map(|it| it.message()).filter(|it| it.contains("mean")).collect();
    assert_eq!(
        warnings,
        ["no pattern names `login`; did you mean `Login`?", "no pattern reads `amout`; did you mean `amount`?"]
    );
}

#[test]
fn tests_follow_their_patterns_through_edits() {
    let rules = Rules::parse(&format!("{RULES}test \"t\" {{ expect no Pair }}")).unwrap();
    let more = rules.with("pattern One { match A }  test \"u\" { 0s A  expect One }").unwrap();
    let names = |rules: &Rules| rules.tests().map(|(test, ..)| test.name.to_string()).collect::<Vec<_>>();
    assert_eq!(names(&more), ["t", "u"]);
    assert_eq!(names(&more.without("Pair").unwrap()), ["u"]);
    assert!(Rules::parse(more.only(["One"]).unwrap().source()).is_ok());
}
