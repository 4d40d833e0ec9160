//! The DFA, against following each partial match on its own and against the worked cases.

use std::collections::{BTreeSet, HashMap};

use cep_automata::{
    Rules,
    automaton::{Link, Pattern, Report, Selection},
    dfa::{Dfa, DfaError, SizeError},
};
use cep_core::{Event, Time, Value};
use proptest::{collection::vec, prelude::*, sample::select};

use super::{automata::event, pattern};
use crate::seeded;

/// The links that could still give a match from a position, after passing over these events.
fn usable_links<'a>(pattern: &'a Pattern, position: usize, passed: &[Event]) -> Vec<&'a Link> {
    let mut open: Vec<&Link> = pattern.positions[position].links.iter().collect();
    for event in passed {
        let is_taken = open.iter().any(|link| pattern.guard_of(link.to).to_expr().holds(event));
        open.retain(|link| link.selection == Selection::Any || (link.selection == Selection::Next && !is_taken));
    }
    let is_broken = |absence: usize| passed.iter().any(|event| pattern.absences[absence].guard.to_expr().holds(event));
    open.retain(|link| !link.absences.iter().any(is_broken));
    open
}

/// For each event: whether a match ends there, and whether a partial match can go on after it.
fn follow(pattern: &Pattern, events: &[Event]) -> Vec<(bool, bool)> {
    // Each partial match is its position and the index of the last event that it took.
    let mut partial = BTreeSet::<(usize, usize)>::new();
    let outcomes = events.iter().enumerate().map(|(now, event)| {
        let going_on = partial.iter().flat_map(|&(at, last)| usable_links(pattern, at, &events[last + 1..now]));
        let links = going_on.chain(&pattern.starts).filter(|link| pattern.guard_of(link.to).to_expr().holds(event));
        let entered: Vec<usize> = links.map(|link| link.to).collect();
        let is_match = entered.iter().any(|&at| !pattern.positions[at].exits.is_empty());
        partial.extend(entered.into_iter().map(|at| (at, now)));
        if (is_match && pattern.report == Report::Earliest) || pattern.until.iter().any(|until| until.holds(event)) {
            partial.clear();
        }
        (is_match, partial.iter().any(|&(at, last)| !usable_links(pattern, at, &events[last + 1..=now]).is_empty()))
    });
    outcomes.collect()
}

fn clauses() -> impl Strategy<Value = String> {
    let step = || select(vec!["A", "B", "A(ok)", "event(not ok)", "event"]).prop_map(str::to_owned);
    let shape = step().prop_recursive(3, 6, 2, move |inner| {
        prop_oneof![
            (inner.clone(), select(vec!["then", "or"]), inner.clone()).prop_map(|(a, op, b)| format!("({a} {op} {b})")),
            (inner.clone(), step(), inner.clone(), step())
                .prop_map(|(a, no, b, last)| format!("(A then {a} then no {no} then {b} then {last})")),
            (inner.clone(), select(vec!["+", "?", "{2}"])).prop_map(|(a, times)| format!("({a}){times}")),
            (select(vec!["strict", "next", "any"]), inner).prop_map(|(group, a)| format!("{group}({a})")),
        ]
    });
    let more = vec!["", "report ends", "report earliest", "until type is missing and ok"];
    (shape, select(vec!["strict", "next", "any"]), select(more))
        .prop_map(|(shape, selection, more)| format!("match {shape} select {selection} {more}"))
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_dfa_agrees_with_following_each_partial_match(clauses in clauses(), streams in vec(vec(event(), 14), 5)) {
        let pattern = pattern(&clauses);
        let dfa = Dfa::new(&pattern, 2000);
        prop_assume!(!matches!(dfa, Err(DfaError::TooLarge(_))));
        let dfa = dfa.unwrap();
        prop_assert!(dfa.is_exact());
        for events in &streams {
            let mut state = Dfa::START;
            for (event, (is_match, can_go_on)) in events.iter().zip(follow(&pattern, events)) {
                state = dfa.next(state, dfa.minterms().of(event));
                prop_assert_eq!(dfa.is_accepting(state), is_match);
                prop_assert_eq!(state == Dfa::START, !is_match && !can_go_on);
            }
        }
    }
}

#[test]
fn the_dfa_accepts_where_the_worked_cases_end_a_match() {
    let cases = [
        include_str!("../../../../cep-runtime/tests/cases/matching-named.jsonl"),
        include_str!("../../../../cep-runtime/tests/cases/matching-flink.jsonl"),
        include_str!("../../../../cep-runtime/tests/cases/matching-random.jsonl"),
    ];
    let (mut exact, mut inexact) = (0, 0);
    for line in cases.iter().flat_map(|file| file.lines()) {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let rules = Rules::parse(case["rules"].as_str().unwrap()).unwrap();
        let [pattern] = rules.patterns() else { continue };
        let Some(dfa) = Dfa::new(pattern, 4096).ok().filter(|_| pattern.idle.is_none()) else { continue };
        let (mut states, mut accepted) = (HashMap::new(), BTreeSet::new());
        for (fields, row) in case["events"].as_array().unwrap().iter().zip(1..) {
            let mut event = Event::new(Time::from_secs(fields["time"].as_f64().unwrap() as i64));
            for (name, value) in fields.as_object().unwrap() {
                event.set(name, serde_json::from_value::<Value>(value.clone()).unwrap());
            }
            let key: Vec<Value> = pattern.key.iter().map(|field| event.get(&field.name).clone()).collect();
            if !key.iter().any(Value::is_missing) {
                let state = states.entry(key).or_insert(Dfa::START);
                *state = dfa.next(*state, dfa.minterms().of(&event));
                accepted.extend(dfa.is_accepting(*state).then_some(row));
            }
        }
        let last_row = |found: &serde_json::Value| found["rows"].as_array()?.last()?.as_u64();
        let ends: BTreeSet<u64> = case["matches"].as_array().unwrap().iter().filter_map(last_row).collect();
        assert!(if dfa.is_exact() { accepted == ends } else { accepted.is_superset(&ends) }, "{}", rules.source());
        *(if dfa.is_exact() { &mut exact } else { &mut inexact }) += 1;
    }
    assert!(exact >= 30 && inexact >= 100, "only {exact} exact and {inexact} inexact cases have a DFA");
}

#[test]
fn states_say_where_partial_matches_stand() {
    let dfa = Dfa::new(&pattern("match away: event(not home){2} then event(home) select strict"), 10).unwrap();
    let states: Vec<_> = (0..dfa.len() as u32).map(|state| dfa.describe(state)).collect();
    assert_eq!(states, ["no partial match", "after away #1", "after away #1; away #2", "matched"]);
    assert_eq!(dfa.minterms().len(), 3);
}

#[test]
fn what_the_dfa_leaves_out_makes_it_inexact() {
    for clauses in ["A within 1m", "a: A having a.x > 1", "A+ report longest", "no B then A", "A then no B for 1m"] {
        assert!(!Dfa::new(&pattern(&format!("match {clauses}")), 10).unwrap().is_exact(), "{clauses}");
    }
}

#[test]
fn some_patterns_have_no_dfa() {
    let error = |clauses: &str, max_states| Dfa::new(&pattern(clauses), max_states).unwrap_err();
    assert_eq!(error("match a: A then event(x > a.x)", 10).to_string(), "the condition `x > a.x` reads other events");
    assert_eq!(error("match A then event{30} select strict", 1000), SizeError::States { limit: 1000 }.into());
    assert_eq!(error("match event{5000} select strict", 4096), SizeError::Work { limit: 1 << 20 }.into());
    let flags = (0..40).map(|n| format!("event(f{n})")).collect::<Vec<_>>().join(" then ");
    assert_eq!(error(&format!("match {flags}"), 1000), SizeError::Minterms { limit: 1024 }.into());
}
