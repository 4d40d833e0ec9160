//! Long streams, limits, refusals and bad input.

use cep_core::{Batch, Event, Time, Value};
use cep_runtime::{Limits, Match, MatchError, Options};
use cep_uncertain::Uncertainty;

use crate::support::{Run, above, assert_close, event, readings, refusal, rules, weigh};

const NOISY: &str = "event T { v: float error normal(0, 1), k: int }";
/// The chance that a normal variable is over one deviation above its mean.
const ONE_SIGMA: f64 = 0.158_655_253_931_457;

#[test]
fn state_stays_bounded_with_no_window() {
    for (body, most) in [
        ("T(v > 0) then T(v > 0) then T(v > 0)", 60),
        ("T(v > 0){2,} select strict", 12),
        ("T(v > 0) then no T(v < 0) then Never", 12),
        ("T(v > -1) then T(v > -1) report ends", 20),
        ("T(v > -1){3,} report ends", 40),
    ] {
        let mut run = Run::new(&format!("{NOISY} pattern P {{ match {body} }}"));
        readings([0.0; 50]).iter().for_each(|reading| run.push(reading).unwrap());
        let held = run.statistics()[0].partial_matches;
        assert!((1..=most).contains(&held), "{body} holds {held}");
    }
}

#[test]
fn keys_are_freed_as_time_passes() {
    let mut run = Run::new(&format!(
        "{NOISY} pattern P {{ match no T(v > 1) for 3s then T(v > 0) then T(v > 0) by k within 5s }}"
    ));
    (0..500).for_each(|second| run.push(&event(second, "T").with("v", 0.0).with("k", second)).unwrap());
    assert!(run.statistics()[0].live_keys <= 10);
    run.push(&event(600, "Tick")).unwrap();
    assert_eq!(run.statistics()[0].live_keys, 0);
}

#[test]
fn an_alarm_over_many_doubtful_readings_is_exact() {
    let found = weigh("normal(0, 1)", "match t: T(v > 1){3,} within 19s report ends emit n = count(t)", &[0.0; 25]);
    let (last, p) = (found.last().unwrap(), ONE_SIGMA);
    assert_close(last.probability().unwrap(), p * (1.0 - (1.0 - p).powi(19) - 19.0 * p * (1.0 - p).powi(18)), 1e-6);
    assert_eq!((last.rows(), last.get("n"), last.standard_error()), (vec![23, 24, 25], &3.into(), None));
}

#[test]
fn an_alarm_stays_exact_over_hundreds_of_them() {
    let found = weigh("normal(0, 1)", "match T(v > 2.5){3,} within 299s report ends", &[0.0; 320]);
    let (last, p) = (found.last().unwrap(), 0.006_209_665_325_776_f64);
    let expected = p * (1.0 - (1.0 - p).powi(299) - 299.0 * p * (1.0 - p).powi(298));
    assert_close(last.probability().unwrap(), expected, 1e-9);
    assert_eq!((last.rows(), last.standard_error()), (vec![318, 319, 320], None));
}

#[test]
fn an_alarm_with_no_window_stays_exact_and_small_for_ever() {
    let mut run = Run::new(&format!("{NOISY} pattern P {{ match T(v > 3){{3}} report ends }}"));
    readings([0.0; 3000]).iter().for_each(|reading| run.push(reading).unwrap());
    let p = above(3.0);
    let expected = p * (1.0 - (1.0 - p).powi(2999) - 2999.0 * p * (1.0 - p).powi(2998));
    assert_close(run.found.last().unwrap().probability().unwrap(), expected, 1e-9);
    assert_eq!(run.statistics()[0].partial_matches, 2);

    // Even the likeliest list of events is too unlikely for an `f64`.
    let stream = [vec![event(0, "S")], readings([0.0; 1200]), vec![event(1200, "E")]].concat();
    let found = Run::new(&format!("{NOISY} pattern P {{ match S then T(v > 0)+ then E report ends }}")).over(&stream);
    assert_close(found[0].probability().unwrap(), 1.0, 1e-9);
}

#[test]
fn an_alarm_shows_the_likeliest_rows_where_a_condition_has_no_closed_form() {
    let text = format!("{NOISY} pattern P {{ match T(v * v > 0.5) then E within 4s report ends }}");
    let stream = [readings([-0.9, -0.2]), vec![event(2, "E")]].concat();
    assert_eq!(Run::new(&text).over(&stream)[0].rows(), [1, 3]);
}

#[test]
fn of_equally_likely_matches_the_first_is_shown() {
    let found = weigh("normal(0, 1)", "match T(v > 0){2,} select any report ends", &[99.0; 4]);
    assert_eq!(found[2].rows(), [1, 2, 3, 4]);
}

#[test]
fn keys_and_texts_are_as_the_ordinary_matcher_has_them() {
    let declared = "event T { v: float error normal(0, 1), k: float, name: text }";
    let reading = |second, name: &str| event(second, "T").with("v", 0.0).with("k", 12.0).with("name", name);
    for body in ["T then T(v > 0)", r#"t: T(v > -99)+ having min(t.name) = "10" and max(t.name) = "9""#] {
        let found = Run::new(&format!("{declared} pattern P {{ match {body} by k }}"))
            .over(&[reading(0, "9"), reading(1, "10")]);
        assert!(matches!(&found[..], [only] if matches!(only.get("k"), Value::Int(12))), "{body}: {found:?}");
    }
}

#[test]
fn a_match_under_its_confidence_still_counts_for_other_patterns() {
    let text = format!(
        "{NOISY} pattern Hot {{ match T(v > 0) confidence 0.9 }} pattern Calm {{ match S then no Hot then E }}"
    );
    let found = Run::new(&text).over(&[event(0, "S"), event(1, "T").with("v", 0.0), event(2, "E")]);
    assert_eq!(
        found.iter().map(|found| (found.pattern(), found.probability())).collect::<Vec<_>>(),
        [("Calm", Some(0.5))]
    );
}

#[test]
fn certain_patterns_keep_their_ways_and_can_feed_uncertain_ones() {
    let text = format!(
        "{NOISY} pattern Pair {{ match A{{2}} report earliest }} pattern Quiet {{ match A then no A for 1s }}
         pattern P {{ match Pair then Quiet then T(v > 0) }}"
    );
    let stream = [event(0, "A"), event(1, "A"), event(5, "T").with("v", 0.0)];
    let found = Run::new(&text).over(&stream);
    let shown: Vec<_> = found.iter().map(|found| (found.pattern(), found.probability())).collect();
    assert_eq!(shown, [("Pair", None), ("Quiet", None), ("P", Some(0.5))]);

    let more = rules(&format!("{text} pattern Hot {{ match T(v > 0) }} pattern Plain {{ match Pair }}"));
    let mut counting = Run::with(&more, &Uncertainty::new(), Options::default().count_only(true));
    stream.iter().for_each(|event| counting.push(event).unwrap());
    assert_eq!(counting.statistics().iter().map(|figures| figures.matches).collect::<Vec<_>>(), [1; 5]);
    assert!(counting.found.is_empty());
}

#[test]
fn an_error_may_differ_from_event_to_event() {
    let text = "event { v: float error normal(bias, sd), sd: float, bias: float }
                pattern P { match a: event then event(v > a.v + 10) select any }";
    let reading = |second, sd: f64, bias: f64| {
        Event::new(Time::from_secs(second)).with("v", 0.0).with("sd", sd).with("bias", bias)
    };
    let found = Run::new(text).over(&[reading(0, 3.0, 5.0), reading(1, 4.0, 0.0)]);
    assert_close(found[0].probability().unwrap(), ONE_SIGMA, 1e-9);
}

#[test]
fn a_look_back_by_events_holds_the_last_few_however_old() {
    let rules = rules(&format!("{NOISY} pattern P {{ match T(avg(trailing(T, 4 events).v) > 0.5) }}"));
    let mut run =
        Run::with(&rules, &Uncertainty::new(), Options::default().limits(Limits::default().max_kept_events(5)));
    let reading = |hour: i64| event(3600 * hour, "T").with("v", if hour < 46 { 9.0 } else { 0.0 });
    (0..50).for_each(|hour| run.push(&reading(hour)).unwrap());
    assert_close(run.found[49].probability().unwrap(), ONE_SIGMA, 1e-9);
}

#[test]
fn a_bad_reading_is_refused_and_changes_nothing() {
    let good = |second| event(second, "T").with("v", 0.0).with("sd", 1.0).with("p", 0.5);
    for body in ["T(v > 0)", "T(v > 0)+"] {
        let text = format!(
            "event T {{ v: float error normal(0, sd), sd: float, p: probability }} pattern P {{ match {body} }}"
        );
        for (field, value, message) in [
            (
                "sd",
                Value::from(-1.0),
                "field `v`: its error is normal(0, -1), where the standard deviation is negative",
            ),
            ("sd", Value::Missing, "field `v`: the standard deviation of its normal error is missing or not a number"),
            ("p", 1.5.into(), "field `p`: a probability is from 0 to 1, not 1.5"),
            ("p", (-0.1).into(), "field `p`: a probability is from 0 to 1, not -0.1"),
        ] {
            let (mut run, bad) = (Run::new(&text), good(9).with(field, value).with("v", -99.0));
            let batch: Batch = [&good(0), &bad].into_iter().collect();
            let refusal = run.matcher.push_batch(&batch, 0..2, &mut |_: Match<'_>| {}).unwrap_err();
            assert_eq!((refusal.index, refusal.error.to_string().as_str()), (1, message));
            run.push(&good(1)).unwrap();
            assert_eq!(run.found.last().unwrap().probability(), Some(0.25));
        }
    }
}

#[test]
fn what_has_no_sound_meaning_is_refused() {
    for (text, message) in [
        ("pattern P { match T(v > 0) report earliest }", "use `report ends` or `report all`"),
        ("pattern P { match T(v > 0)+ report longest }", "under `report longest`"),
        ("pattern P { match T by v }", "`v`"),
        ("pattern P { match T(v > 0) } assume never { match P }", "`P`"),
        ("pattern P { match T(v > 0)+ then no X within 5s report ends } pattern Q { match P }", "the same `for`"),
        ("table L { v: float } by v  pattern P { match T(v in L) }", "`L`, which may change, of an uncertain value"),
        ("param f = 2  pattern P { match t: T+ having sum(t.v * f) > 0 }", "`f`, which may change, in an aggregate"),
        ("event U { v: float error normal(0, -1) } pattern P { match U }", "negative"),
        ("event U { v: float error uniform(2, 1) } pattern P { match U }", "low"),
        ("event U { v: float error gamma(0, 1) } pattern P { match U }", "shape"),
        (r#"pattern P { match T network "p.bif" }"#, "p.bif, the network of pattern `P`: it was not loaded"),
    ] {
        let refusal = refusal(&format!("{NOISY} {text}"));
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn a_blow_up_meets_a_limit_or_is_shed() {
    let rules = rules(&format!("{NOISY} pattern P {{ match T(v > 0)+ then E select any confidence 0 }}"));
    let (stream, settings) = (readings([0.0; 30]), Uncertainty::new().max_alternatives(100));
    let first_error = |settings: &Uncertainty, limits| {
        let mut run = Run::with(&rules, settings, Options::default().limits(limits));
        (stream.iter().find_map(|reading| run.push(reading).err()), run.statistics()[0].shed)
    };
    let (error, shed) = first_error(&settings, Limits::default());
    assert!(
        error.unwrap().to_string().contains("127 possible partial matches in one key, and the limit is 100")
            && shed == 127
    );
    let (error, _) = first_error(&Uncertainty::new(), Limits::default().max_partial_matches(50));
    assert!(matches!(error, Some(MatchError::Limit { amount: 63, .. })));
    assert_eq!(first_error(&settings, Limits::default().shed_oldest(true)), (None, 4 * 127));
}

#[test]
fn a_changed_error_starts_its_patterns_afresh() {
    let text = |deviation| {
        format!(
            "event T {{ v: float error normal(0, {deviation}) }} pattern P {{ match T(sqrt(v) > 1) then E select any }}"
        )
    };
    let mut before = Run::new(&text(1));
    before.push(&readings([1.0])[0]).unwrap();
    for (deviation, expected) in [(1, 1), (2, 0)] {
        let mut after = Run::new(&text(deviation));
        assert_eq!(after.matcher.load(before.matcher.snapshot().unwrap()).unwrap().kept.len(), expected);
        assert_eq!(after.over(&[event(1, "E")]).len(), expected);
    }
}
