//! Single situations, each with its right answer.

use std::ops::ControlFlow;

use cep_automata::Rules;
use cep_core::Span;
use cep_petri::{
    Answer, Intake, Question, Schedule, SearchLimit,
    Verdict::{self, Impossible, Possible, Unknown, Vacuous},
    Verifier, VerifyError,
};

fn verifier(text: &str) -> Verifier {
    Verifier::new(&Rules::parse(text).unwrap())
}

fn span(text: &str) -> Span {
    text.parse().unwrap()
}

#[track_caller]
fn expect(verifier: Verifier, question: Question, verdict: Verdict) -> Answer {
    let answer = verifier.ask("P", question).unwrap();
    assert_eq!(answer.verdict(), verdict, "{answer}");
    answer
}

#[track_caller]
fn can_match(text: &str, verdict: Verdict) -> Answer {
    expect(verifier(text), Question::Match, verdict)
}

#[track_caller]
fn witness_length(text: &str) -> usize {
    can_match(text, Possible).witness().unwrap().events().len()
}

#[test]
fn constants_cut_values_into_ranges() {
    can_match("pattern P { match A(x > 1 and x < 2) }", Possible);
    can_match("event A { x: int } pattern P { match A(x > 1 and x < 2) }", Impossible);
    can_match("pattern P { match A(x > 5) } assume never { match A(x >= 5.5) }", Possible);
    can_match("pattern P { match A(x > 5) } assume never { match A(x >= 5) }", Vacuous);
    can_match(r#"pattern P { match A(s > "a" and s < "a ") }"#, Possible);
    // Neither assumption speaks of an event without `x`.
    can_match("pattern P { match A } assume never { match A(x > 0) } assume never { match A(not x > 0) }", Possible);
}

#[test]
fn values_are_found_for_what_the_net_leaves_open() {
    assert_eq!(witness_length("pattern P { match a: A then b: B(x > a.x) then C(x > b.x) by k within 9999ms }"), 3);
    assert_eq!(witness_length("pattern P { match a: A+ then B having count(a) >= 12 }"), 13);
    assert_eq!(witness_length("pattern P { match A(count(recent(B, 5m)) >= 3) }"), 4);
    assert_eq!(witness_length("pattern P { match a: A then B(time - a.time > 90m) }"), 2);
    assert_eq!(witness_length("pattern P { match A(hour(time) = 23) }"), 1);
    assert_eq!(witness_length(r#"pattern P { match a: A(contains(s, "err")) then B(u != a.u and u = "root") }"#), 2);
    let ferry = "let docked = distance_km(lon, lat, -73.9705, 40.7438) < 0.3
                 pattern P { match event(not docked){2} then event(docked) by vessel select strict }";
    assert_eq!(witness_length(ferry), 3);
    can_match(&format!("{ferry} assume never {{ match event(docked) by vessel }}"), Vacuous);
}

#[test]
fn what_cannot_be_modelled_is_named_and_never_proved() {
    let answer = can_match("pattern P { match a: A then B(exp(x) < exp(a.x) and x > a.x) }", Unknown);
    assert!(answer.reason().unwrap().contains("`exp(x) < exp(a.x)`"), "{answer}");
    // An absence that may or may not be broken forbids nothing for sure.
    can_match("pattern P { match a: A then no B(x > a.x) then C } assume never { match A then no B then C }", Possible);
}

#[test]
fn a_proof_on_a_coarse_grid_is_tried_on_finer_ones() {
    let text = "pattern P { match A{3} within 5h } assume never { match A then A within 2h }";
    can_match(text, Possible);
    let coarse = expect(verifier(text).tick(span("1h")), Question::Match, Impossible);
    assert!(coarse.scope().ends_with("multiples of 1h"), "{coarse}");
    // No sixth of these ticks is a whole number of nanoseconds, and the second needs ten gaps to fit.
    assert_eq!(witness_length("pattern P { match A{8} within 8s } assume never { match A then A within 1s }"), 8);
    assert_eq!(witness_length("pattern P { match A{11} within 11m } assume never { match A then A within 1m }"), 11);
}

#[test]
fn a_tick_that_hides_the_lateness_is_refused() {
    let late = verifier("pattern P { match A then B }").lateness(span("90s"), Intake::MaxDelay(span("1m")));
    assert!(matches!(late.tick(span("1m")).ask("P", Question::FalseNegative), Err(VerifyError::Setting(_))));
}

#[test]
fn dropping_events_adds_no_combination_however_long_the_window() {
    let late = verifier("pattern P { match A then B select any within 30d }")
        .lateness(span("5s"), Intake::MaxDelay(span("1s")));
    assert!(expect(late, Question::FalsePositive, Impossible).scope().ends_with("at any times"));
}

#[test]
fn durations_far_apart_get_a_verdict() {
    // With few states allowed, the exact net is given up soon.
    let late = |text: &str| verifier(text).lateness(span("1s"), Intake::MaxDelay(Span::ZERO)).max_states(3_000);
    let unpaid = "pattern P { match Order then no Payment then Shipment by order within 24h }";
    let added = expect(late(unpaid), Question::FalsePositive, Possible);
    assert_eq!((added.witness().unwrap().events().len(), added.reason(), added.cure()), (3, None, Some(span("1s"))));
    let paid = format!("{unpaid} assume never {{ match Order then no Payment then Shipment by order }}");
    expect(late(&paid), Question::FalseNegative, Impossible);

    let silent = expect(late("pattern P { match A then no B for 24h by k }"), Question::FalsePositive, Possible);
    let times = || silent.witness().unwrap().events().iter().map(|event| event.time());
    assert!(times().max().unwrap() - times().min().unwrap() > span("24h"));
}

#[test]
fn a_long_pattern_that_reports_the_earliest_gets_its_witnesses() {
    let text = "pattern P {
        match fails: Login(not ok){3,} then Login(ok and country != fails.country) then no Verified then moves: Transfer(amount > 100)+
        having sum(moves.amount) > 5000  by user  within 10m  report earliest }";
    let late = verifier(text).lateness(span("1m"), Intake::MaxDelay(Span::ZERO)).max_states(5_000);
    for question in [Question::FalsePositive, Question::FalseNegative] {
        let answer = expect(late.clone(), question, Possible);
        let mut with_amount = answer.witness().unwrap().events().iter().filter(|it| !it.get("amount").is_missing());
        assert!(with_amount.all(|event| event.event_type() == Some("Transfer")), "{answer}");
    }
}

#[test]
fn a_window_that_does_more_than_filter_is_never_proved_away() {
    // Without its window the pattern cannot match, as the B is always there. With it, the B can grow old.
    let text = "pattern P { match no B then A within 1000s } assume never { match no B then A }";
    let answer = verifier(text).tick(span("1s")).max_states(100).ask("P", Question::Match).unwrap();
    assert_eq!(answer.verdict(), Possible, "{answer}");
}

#[test]
fn a_witness_is_valid_input_for_uncertain_rules() {
    let declared = "event T { v: float error normal(bias, sd), bias: float, sd: float, p: probability }";
    let answer = can_match(&format!("{declared} pattern P {{ match T(v > 30 and p < 0.5) }}"), Possible);
    let event = &answer.witness().unwrap().events()[0];
    assert_eq!(["bias", "sd", "p"].map(|name| event.get(name).as_f64()), [0.0, 1.0, 0.0].map(Some));
    can_match(&format!("{declared} pattern P {{ match T(p > 2) }}"), Unknown);
}

#[test]
fn a_proof_says_how_many_keys_it_covers() {
    let per_key = "pattern P { match A then no B then A by k } assume never { match A then no B then A by k }";
    assert!(can_match(per_key, Impossible).scope().contains("any number of keys"));
    let and_global = format!("{per_key} assume never {{ match C then C }}");
    assert!(can_match(&and_global, Impossible).scope().contains("any number of keys"));
    let global = "pattern P { match A then A by k } assume never { match A then A }";
    assert!(can_match(global, Impossible).scope().contains("only 2 values of `k`"));
}

#[test]
fn a_limit_gives_unknown_and_progress_can_cancel() {
    let text =
        "pattern P { match A then no B then A within 1h } assume never { match A then no B then A within 3601s }";
    let answer = expect(verifier(text).max_states(100), Question::Match, Unknown);
    assert_eq!(answer.limit(), Some(SearchLimit::States(100)));
    assert!(answer.reason().unwrap().ends_with("3601 ticks of 1s"), "{answer}");
    assert_eq!(verifier(text).on_progress(|_| ControlFlow::Break(())).verify(), Err(VerifyError::Cancelled));
}

#[test]
fn the_smallest_buffer_is_named() {
    let late = |text, intake| verifier(text).lateness(span("5m"), intake);
    let text = "pattern P { match A then no B then C by k within 1h }";
    for intake in [Intake::MaxDelay(span("1m")), Intake::ArrivalOrder] {
        assert_eq!(expect(late(text, intake), Question::FalsePositive, Possible).cure(), Some(span("5m")));
    }
    // Only one event can overtake a B, and it follows within 2m.
    let bounded = "pattern P { match A then no B then C select any }
                   assume never { match B then no event for 2m }  assume never { match B then event then event }";
    assert_eq!(
        expect(late(bounded, Intake::MaxDelay(span("0s"))), Question::FalsePositive, Possible).cure(),
        Some(span("2m"))
    );
    let split = late(text, Intake::MaxDelay(span("1m"))).split("round-robin:2".parse().unwrap());
    assert_eq!(expect(split, Question::FalsePositive, Possible).cure(), None);
}

#[test]
fn deployments_are_proved_safe_whatever_the_conditions() {
    let text = "pattern P { match a: A then no D(x < a.x) then C(x > a.x) by k within 10s }";
    for question in [Question::FalsePositive, Question::FalseNegative] {
        expect(verifier(text).lateness(span("1s"), Intake::MaxDelay(span("1s"))), question, Impossible);
        expect(verifier(text).lateness(span("2s"), Intake::MaxDelay(span("1999ms"))), question, Possible);
        expect(verifier(text).split("by:k".parse().unwrap()), question, Impossible);
        expect(verifier(text).split("by:region".parse().unwrap()), question, Possible);
        expect(verifier(text).split("slices:1m+10s".parse().unwrap()), question, Impossible);
    }
    let positive = verifier("pattern P { match a: A then C(x > a.x) select any }");
    expect(positive.split("round-robin:3".parse().unwrap()), Question::FalsePositive, Impossible);
}

#[test]
fn a_pattern_that_feeds_another_races_with_the_input() {
    let feeder = "pattern F { match A then B by k }";
    let race = |reader: &str, schedule, verdict| {
        expect(
            verifier(&format!("{feeder} pattern P {{ match {reader} by k }}")).schedule(schedule),
            Question::Race,
            verdict,
        )
    };
    let answer = race("F then C", Schedule::Concurrent, Possible);
    let witness = answer.witness().unwrap();
    assert_eq!((witness.expected(), witness.actual()), (&[vec![1, 2, 3]][..], &[][..]));
    race("F then no C for 1h", Schedule::Concurrent, Possible);
    race("F then C", Schedule::Priority, Impossible);
    race("F then F", Schedule::Concurrent, Impossible);
}

#[test]
fn patterns_compete_only_for_events_that_both_can_take() {
    let compete = |text: &str, verdict| expect(verifier(text).shared_consumption(true), Question::Race, verdict);
    compete("pattern P { match A(x > 5) then B } pattern Q { match A(x < 7) then C }", Possible);
    compete("pattern P { match A(x > 5) then B } pattern Q { match A(x < 5) then C }", Impossible);
    compete("pattern P { match A then B } pattern Q { match A then C } assume never { match all(B, C) }", Impossible);
    compete("pattern F { match A } pattern Q { match A then B } pattern P { match F }", Possible);
}

#[test]
fn a_feeder_that_cannot_match_starves_its_reader() {
    let text = "pattern F { match a: A then B by k emit total = a.x } pattern P { match F(total > 100) then no C for 1h by k }";
    assert_eq!(witness_length(text), 3);
    expect(verifier(text).split("by:k".parse().unwrap()), Question::FalsePositive, Impossible);
    can_match(&format!("{text} assume never {{ match A then B by k }}"), Impossible);
    can_match(&format!("{text} assume never {{ match B by k }}"), Vacuous);
}

#[test]
fn senseless_settings_are_refused() {
    let plain = || verifier("pattern P { match A }");
    let slices = |text: &str| plain().split(text.parse().unwrap());
    for verifier in [
        plain().keys(0),
        plain().tick(Span::ZERO),
        slices("slices:0s+1s"),
        slices("slices:3s").tick(span("2s")),
        slices("round-robin:0"),
    ] {
        assert!(matches!(verifier.verify(), Err(VerifyError::Setting(_))));
    }
    let unknown = verifier("pattern Unpaid { match A }").ask("Unpayd", Question::Match).unwrap_err();
    assert_eq!(unknown.to_string(), "there is no pattern `Unpayd`; did you mean `Unpaid`?");
}
