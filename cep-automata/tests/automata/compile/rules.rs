//! What names resolve to, and what compiled rules say about themselves and their input.

use cep_automata::{
    Rules,
    automaton::{Aggregate, Over},
};
use cep_core::{Event, Text, Time};

use super::pattern;

fn names(rules: &Rules) -> Vec<&str> {
    rules.patterns().iter().chain(rules.assumptions()).map(|pattern| pattern.name.as_str()).collect()
}

fn expectations(text: &str) -> Vec<String> {
    let rules = Rules::parse(text).unwrap();
    let shown = rules.patterns().last().unwrap().expectations.iter().filter_map(|it| Some((it, it.kind?)));
    shown
        .map(|(it, kind)| {
            format!("{}.{}: {kind}, {}", it.event_type.as_deref().unwrap_or("*"), it.field.name, it.reason)
        })
        .collect()
}

#[test]
fn lets_expand_in_place_and_may_read_steps() {
    let text = "let rises = gain > 1  let gain = x - a.x  let low = x < 0
        pattern P { match a: A then B(rises and a.low and pos.lat in (1, 2) and time > prev.time) }";
    let rules = Rules::parse(text).unwrap();
    let expected = "B(x - a.x > 1 and (a.x < 0) and (`pos.lat` = 1 or `pos.lat` = 2) and time > prev.time)";
    assert_eq!(rules.patterns()[0].steps[1].guard.to_string(), expected);
}

#[test]
fn equal_slots_are_shared_and_look_backs_follow_what_they_read() {
    let pattern = pattern(
        "match (a: A or a: B)+ then C(avg(recent(D(y > a.y), 5m).y) > a.y)
         having sum(a.x * a.y) > 1  emit n = count(a), m = sum(a.x * a.y), k = count(distinct a.x)",
    );
    assert_eq!(pattern.names, ["a"]);
    let slots: Vec<_> = pattern.slots.iter().map(|slot| (slot.aggregate, slot.argument.to_string())).collect();
    let expected = [
        (Aggregate::Latest, "y"),
        (Aggregate::Avg, "y"),
        (Aggregate::Sum, "x * y"),
        (Aggregate::Count, "true"),
        (Aggregate::CountDistinct, "x"),
    ];
    assert_eq!(slots, expected.map(|(aggregate, argument)| (aggregate, argument.to_owned())));
    assert!(matches!(&pattern.slots[1].over, Over::Recent(guard, _) if guard.to_string() == "D(y > a.y)"));
    let emitted: Vec<_> = pattern.emit.iter().map(|(_, value)| value.to_string()).collect();
    assert_eq!(emitted, ["count(a)", "sum(a.x * a.y)", "count(distinct a.x)"]);
}

const LAYERS: &str = "
    let busy = count(recent(Pair, 1m)) > 3
    let total = sum(a.x)
    pattern Top { match Pair(total > 5){2} by k }
    pattern Mixed { match C(busy and z > 1) }
    pattern Pair { match a: A{2} by k emit total = total }
    pattern Alone { match D(w) }
    assume never { match E }
    assume never { match Top }";

#[test]
fn patterns_come_after_those_that_they_name() {
    let rules = Rules::parse(LAYERS).unwrap();
    assert_eq!(names(&rules), ["Pair", "Top", "Mixed", "Alone", "assumption 1", "assumption 2"]);
    let sight = |name| rules.pattern(name).map(|pattern| (pattern.inputs.clone(), pattern.sees_input)).unwrap();
    assert_eq!(sight("Top"), (vec!["Pair".into()], false));
    assert_eq!(sight("Mixed"), (vec!["Pair".into()], true));
    assert_eq!(rules.pattern("Top").unwrap().steps[0].guard.to_string(), "Pair(total > 5)");
}

#[test]
fn a_complement_of_patterns_sees_only_their_matches() {
    for (inner, sees_input) in [("P then P", false), ("P then B", true)] {
        let text = format!("pattern P {{ match A }}  pattern Q {{ match P then complement({inner})  select strict }}");
        assert_eq!(Rules::parse(&text).unwrap().pattern("Q").unwrap().sees_input, sees_input);
    }
}

#[test]
fn a_subset_keeps_what_it_is_built_on() {
    let subset = Rules::parse(LAYERS).unwrap().subset(&["assumption 2"]);
    assert_eq!(names(&subset), ["Pair", "Top", "assumption 2"]);
    assert!(subset.fields().iter().map(|field| &field.name).eq(["type", "x", "k"]));
    let reparsed = Rules::parse(subset.source()).unwrap();
    assert_eq!(reparsed.assumptions()[0].fingerprint, subset.assumptions()[0].fingerprint);
    assert_eq!(reparsed.patterns().len(), 2);
}

#[test]
fn a_fingerprint_follows_meaning_and_not_layout() {
    let plain = pattern("match a: A(x > 1)+ then B by k within 60s emit n = sum(a.x)");
    let text = "let big = x > 1  let all_x = sum(a.x)
        pattern P { emit n = all_x  within 1m  # a comment
            select next  match (a: A(big)){1,} then B  by k }";
    assert_eq!(Rules::parse(text).unwrap().patterns()[0].fingerprint, plain.fingerprint);
    let variants = [
        "A then B",
        "B then A",
        "A or B",
        "A then B?",
        "A then B(x)",
        "a: A then B",
        "A then no C then B",
        "all(A, B)",
        "A then B select any",
        "A then B by k",
        "A then B within 2s",
        "A then B within 2 events",
        "A then B having x",
        "A then B report ends",
        "A then B emit n = 1",
        "A then B emit n = 1.0",
        "A then B until x",
        "A then B idle 2s",
        "A then B confidence 0.5",
        "A then B network \"n\"",
        "A then no B for 1s",
        "A then no B for 2s",
        "complement(A) select strict",
        "complement(A+) select strict",
    ];
    let distinct: std::collections::HashSet<_> =
        variants.iter().map(|clauses| pattern(&format!("match {clauses}")).fingerprint.clone()).collect();
    assert_eq!(distinct.len(), variants.len());
}

#[test]
fn uses_imply_kinds_for_the_type_of_their_step() {
    let text = "pattern P { match a: A(ok and lower(name) = \"x\") then B(v - a.v > 5 and hour(due) in (1, 2)) }";
    let expected = [
        "A.ok: bool, it is used as a condition",
        "A.name: text, it is used in `lower(name)`",
        "B.v: float, it is used in `v - a.v > 5`",
        "A.v: float, it is used in `v - a.v > 5`",
        "B.due: time, it is used in `hour(due)`",
    ];
    assert_eq!(expectations(text), expected);
    assert_eq!(expectations("event A { n: int } pattern P { match A(n > 1.5) }"), ["A.n: int, it is declared `int`"]);
}

#[test]
fn nothing_is_expected_where_it_is_not_certain() {
    for clauses in [
        "a: A then B(x = a.x)",
        "A(x in (1, \"one\"))",
        "A(x = 1 or x = \"one\")",
        "A(day > \"2020-01-01\")",
        "A((end - start) / 1h > 2)",
        "A((end - start) / (b - a) > 2)",
        "A(gap * factor > 5s)",
        "event(type = \"A\" and x > 1)",
        "A then B then C(prev.x > 1)",
        "A(coalesce(x, \"none\") = \"none\")",
    ] {
        assert_eq!(expectations(&format!("pattern P {{ match {clauses} }}")), [""; 0], "{clauses}");
    }
}

/// Each field with its kinds; `!` marks a declared one.
fn fields(rules: &Rules) -> Vec<String> {
    let shown = rules.fields().into_iter().map(|field| {
        let kinds = field.kinds.iter().map(|it| {
            format!(" {}:{}{}", it.event_type.as_deref().unwrap_or("*"), it.kind, if it.is_declared { "!" } else { "" })
        });
        format!("{}{}{}", if field.is_key { "by " } else { "" }, field.name, kinds.collect::<String>())
    });
    shown.collect()
}

#[test]
fn a_use_says_nothing_of_other_types() {
    for (text, expected) in [
        ("pattern P { match Http(status > 400) then Audit }", "status Http:float"),
        ("pattern P { match event(status > 400) }", "status *:float"),
        ("pattern P { match event(type = \"Http\" and status > 400) }", "status"),
        ("pattern P { match Http then Http(prev.status > 400) then Audit }", "status"),
        ("pattern P { match Http until status > 400 }", "status Http:float"),
        (
            "event Http { status: int } event Audit { status: text } pattern P { match Http then Audit by status }",
            "by status Http:int! Audit:text!",
        ),
    ] {
        assert_eq!(fields(&Rules::parse(text).unwrap()).last().unwrap(), expected, "{text}");
    }
}

#[test]
fn fields_are_those_of_the_input() {
    let rules = Rules::parse(
        "event T { v: float error normal(0, sd), sd: float, n: int, p: probability, unread: text, k: text }
         pattern P { match T(v > 1 and n > 1) then U(id = \"a\") then V(id = 1) by k emit out = 1 }
         pattern Q { match P(out > 0) then event(out > 0) }",
    )
    .unwrap();
    let expected =
        ["sd T:float!", "p T:float!", "type *:text!", "v T:float!", "n T:int!", "id U:text V:float", "by k T:text!"];
    assert_eq!(fields(&rules), expected);
    assert!(rules.is_uncertain());
    assert!(!Rules::parse(LAYERS).unwrap().is_uncertain());
}

#[test]
fn a_header_is_checked_against_the_fields_read() {
    let rules = Rules::parse("pattern P {\n  match A(sped > 1 and sped < 9)\n  by vessel\n}").unwrap();
    assert!(rules.check_fields(&["type", "sped", "vessel"].map(Text::from)).is_ok());
    let error = rules.check_fields(&["speed", "vessel"].map(Text::from)).unwrap_err();
    let found: Vec<_> = error.diagnostics().iter().map(|it| (it.line(), it.column(), it.message())).collect();
    let no_types = "this needs the events' types, but the input has no field `type`";
    assert_eq!(found, [(2, 9, no_types), (2, 11, "no field `sped`; did you mean `speed`?")]);
}

#[test]
fn an_expression_reads_one_event_and_the_lets() {
    let rules = Rules::parse("let fast = speed > 10  let rising = speed > prev.speed").unwrap();
    let event = Event::new(Time::from_secs(0)).with("speed", 12);
    assert!(rules.expression("fast and hour(time) = 0").unwrap().holds(&event));
    let error = rules.expression("rising").unwrap_err();
    assert_eq!(error.diagnostics()[0].message(), "this reads other events, but this expression can read only one");
}
