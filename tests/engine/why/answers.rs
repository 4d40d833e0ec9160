//! What `why` says in each situation, and that it stays within its bounds.

use portent::{
    Engine, Event, Rules, Span, Time,
    why::{Explainer, Explanation, Question},
};

use crate::event;

fn explain(rules: &str, events: impl IntoIterator<Item = Event>, question: &Question) -> Explanation {
    let mut explainer = Explainer::new(Engine::builder(&Rules::parse(rules).unwrap()), question).unwrap();
    events.into_iter().for_each(|event| explainer.push_event(&event).unwrap());
    explainer.finish().unwrap().pop().unwrap()
}

/// The last pattern's explanation, on events that are written as in a test, must hold each of these.
#[track_caller]
fn says(rules: &str, events: &str, question: Question, sentences: &[&str]) {
    let test = portent::syntax::parse(&format!("test \"\" {{ {events} expect P }}")).unwrap().tests.remove(0);
    let text = explain(rules, test.events.into_iter().map(|event| event.value), &question).to_string();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    for sentence in sentences {
        assert!(words(&text).contains(&words(sentence)), "no {sentence:?} in:\n{text}");
    }
}

#[test]
fn each_ending_is_told_with_its_cause() {
    for (body, events, sentence) in [
        (
            "A then B within 2 events",
            "0s A 1s X 2s B",
            "fits the step, but came too late It waited for step 2 until `within 2 events` ran out",
        ),
        (
            "A then B select strict",
            "0s A 1s X 2s B",
            "The link to step 2 is strict, and the key's next event was row 2.",
        ),
        ("A then B until type = \"X\"", "0s A 1s X 2s B", "until row 2 ended the key, by `until type = \"X\"`."),
        ("A then B idle 5s", "0s A 7s B", "came 2s too late It waited for step 2 until `idle 5s` ended the key"),
        ("A{2} then B", "0s A", "It was still waiting for step 1 again when the input ended."),
        ("a: A+ having sum(a.v) > 9", "0s, 1s A(v = 4)", "In `having`, `sum(a.v) > 9` is false: sum(a.v) = 8."),
        ("no X for 5s then A", "0s X 3s A", "It had all its events, but row 1 broke `no X for 5s`."),
        ("A then no X(v = b.v) then b: B", "0s A 1s X(v = 1) 2s X(v = 2) 3s B(v = 2)", "row 3 broke `no X(v = b.v)`."),
        ("A then no X for 5s", "0s A 5s Y", "is decided only once time has passed 1970-01-01T00:00:05Z"),
        (
            "A then B report ends",
            "0s, 1s A 2s B",
            "`report ends` gives one match for each last event, and chose rows 1, 3.",
        ),
        ("A{2} report earliest", "0s, 1s A", "`report earliest` allows no overlap, and chose rows 1, 2."),
        ("A throttle 1h", "0s, 90s A", "It matched, but `throttle 1h` held it back: row 1 had matched 1m 30s before."),
    ] {
        says(&format!("pattern P {{ match {body} }}"), events, Question::new(), &[sentence]);
    }
}

#[test]
fn a_condition_is_taken_apart() {
    for (condition, fields, sentence) in [
        ("v > 1 and w = \"a\"", "v = 2, w = \"A\"", "`w = \"a\"` is false: w = \"A\""),
        ("not v > 1", "w = 1", "`not v > 1` is neither true nor false: v is missing"),
        ("v in (1, 2, 3, 4, 5, 6)", "v = 7", "`v in (1, 2, 3, 4, 5, …)` is false: v = 7"),
        ("v * 2 > limit", "v = 2", "`v * 2 > limit` is false: v * 2 = 4, limit = 5, v = 2"),
        ("count(trailing(A, 1m)) > 1", "v = 2", "is false: count(trailing(A, 1m)) = 1"),
        ("tags = \"c\"", "tags = [\"a\", \"b\"]", "`tags = \"c\"` is false: tags = [\"a\", \"b\"]"),
        ("w like (\"a*\", \"b*\")", "w = \"c\"", "`w like (\"a*\", \"b*\")` is false: w = \"c\""),
        (
            "not (process = \"the updater\" and signed or process = \"the installer\" and v > 1)",
            "process = \"the installer\", v = 2",
            "`not (process = \"the installer\" and v > 1)` is false",
        ),
    ] {
        let rules = format!("param limit = 5  pattern P {{ match A({condition}) }}");
        says(&rules, &format!("0s A({fields})"), Question::new(), &[sentence]);
    }
}

#[test]
fn a_step_that_took_nothing_gets_a_remark() {
    let rules = "pattern Q { match Z by k }  pattern P { match all(A(v > 9), B(v > 1 and w > 1), C, D, Q)  by k }";
    let events = "0s A(k = 1, v = 3) 1s A(k = 1, v = 8) 2s B(k = 1, v = 2, w = 0) 3s B(k = 1, v = 0, w = 2) 4s C";
    let remarks = [
        "Step 1: `v > 9` was never true; v ran from 3 to 8.",
        "Step 2: the parts of its condition were never all true at once. `v > 1` was true in 1 of 2 tests.",
        "Step 3: 1 `C` event had no `k`, and so belonged to no key.",
        "Step 4: no `D` event came.",
        "Step 5: no match of `Q` came; ask why of that pattern.",
    ];
    says(rules, events, Question::new(), &remarks);
}

#[test]
fn a_window_is_told_by_its_bounds() {
    let rules = "window P { of a: A  by k = lower(k)  every 1m  having sum(a.v) > 5  throttle 5m }";
    let events = "0s, 60s, 180s A(k = \"X\", v = 9)  120s, 130s A(k = \"x\", v = 2)";
    let sentences = [
        "P matched once for k = \"x\".",
        "4 windows: 1 matched",
        "`throttle 5m` held it back: row 1 had matched 1m before.",
        "from 1970-01-01T00:02:00Z to 1970-01-01T00:03:00Z:",
        "In `having`, `sum(a.v) > 5` is false: sum(a.v) = 4.",
        "It closes at 1970-01-01T00:04:00Z, and the input ended before.",
    ];
    says(rules, events, Question::new().key("k", "x"), &sentences);
}

#[test]
fn a_key_and_a_time_narrow_it() {
    let rules = "pattern P { match A then B(v > 5)  by k  within 1m }";
    let events = "0s, 1h, 2h A(k = \"Ada\")  10s B(k = \"Ada\", v = 9)  3610s B(k = \"Ada\", v = 1)  2h A(k = 7)";
    let at = |hours| Question::new().at(Time::default() + Span::from_hours(hours));
    says(rules, events, at(1), &["P did not match between", "1 attempt began:", "v = 1"]);
    says(rules, events, at(0), &["P matched once between", "The match, for k = \"Ada\""]);
    says(rules, events, at(1).around(Span::from_hours(1)), &["P matched once", "4 attempts began"]);
    says(
        rules,
        events,
        at(9),
        &["It saw no event then. Its events run from 1970-01-01T00:00:00Z to 1970-01-01T02:00:00Z."],
    );
    says(rules, events, Question::new().key_value("7"), &["for k = \"7\"", "1 attempt began:"]);
    says(rules, events, Question::new().key("k", "ada"), &["No event has that key. Others have k = \"Ada\"; k = 7."]);
}

#[test]
fn too_many_partial_matches_are_counted_as_not_followed() {
    // Every order waits, and each has a sum of its own, so none can stand for another.
    let rules = "pattern P { match a: A+ then B(v = sum(a.v))  select any  within 1d }";
    let events = (0..16).map(|second| event(second, "A").with("v", 1 << second));
    let why = explain(rules, events, &Question::new());
    assert!(why.unfollowed > 0 && why.attempts() == 16, "{why}");
    assert!(why.to_string().contains("not followed to the end"));
}

#[test]
fn a_long_partial_match_is_shown_by_its_ends_and_freed_without_recursion() {
    let events = [event(0, "S")].into_iter().chain((1..60_000).map(|second| event(second, "A")));
    let text = explain("pattern P { match S then A+ then B }", events, &Question::new()).to_string();
    assert!(text.contains("60000  +16h 39m 59s") && text.lines().count() < 30, "{text}");
}
