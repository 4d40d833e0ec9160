//! Forecasts as they are made: their scores, their independence of later events, and swaps.

use cep_automata::Rules;
use cep_core::{Column, Time};
use cep_pst::{Approach, Features, Horizon, Method, Recording, Score, Settings, Study, Trainer};

use crate::harness::{FULL, METHODS, Run, Step, series, tanks, trainer};

/// One pattern for each kind of clause, with the least MCC that its forecasts must reach.
const PATTERNS: [(&str, f64); 10] = [
    (FULL, 0.7),
    ("pattern P { match Fill(level < 20) then Fill(level > 90)  by tank  report earliest }", 0.7),
    ("pattern P { match Fill(level > 80) then Drain  by tank  select any  within 2m }", 0.7),
    ("pattern P { match Fill(level > 80){2} then Drain  by tank  within 5 events }", 0.7),
    ("pattern P { match Drain then no Fill(level > 10) for 20s  by tank }", 0.5),
    ("pattern P { match a: Fill(level > 70) then Fill(level > a.level + 20)  by tank  within 3m  report ends }", 0.4),
    ("pattern P { match Fill(level > 90)+  by tank  select strict  report longest }", 0.6),
    ("pattern P { match Fill(level > 99)  by tank  until type = \"Drain\" }", 0.2),
    ("pattern P { match Drain  by tank  idle 50s }", 0.6),
    ("pattern Q { match Drain  by tank }  pattern P { match Q then Fill(level > 50)  by tank }", 0.7),
];

fn counts(score: &Score) -> [u64; 5] {
    [score.tp(), score.fp(), score.tn(), score.fn_(), score.unscored()]
}

/// Looks ahead from each forecast, as the definition of scoring reads.
fn counts_slow(run: &Run, horizon: Horizon) -> [u64; 5] {
    let mut counts = [0; 5];
    for (index, (key, step)) in run.log.steps.iter().enumerate() {
        let Step::Forecast(forecast) = step else { continue };
        let is_past = |time: Time| matches!(horizon, Horizon::Time(span) if time > forecast.time() + span);
        let mut events = 0;
        let later = run.log.steps[index + 1..].iter().filter(|(other, _)| other == key);
        let outcome = later.into_iter().find_map(|(_, step)| match step {
            Step::Match(time) => Some(!is_past(*time)),
            Step::End => Some(false),
            Step::Forecast(_) => {
                events += 1;
                (horizon == Horizon::events(events)).then_some(false)
            }
        });
        counts[match (outcome.or(is_past(run.matcher.clock()).then_some(false)), forecast.is_positive()) {
            (Some(true), true) => 0,
            (Some(false), true) => 1,
            (Some(false), false) => 2,
            (Some(true), false) => 3,
            (None, _) => 4,
        }] += 1;
    }
    counts
}

#[test]
fn every_kind_of_pattern_is_forecast_and_scored_by_the_definition() {
    let (history, stream) = ([tanks(6000, 1)], tanks(3000, 2));
    for (rules, least_mcc) in PATTERNS {
        for (horizon, method) in ["4", "80s"].into_iter().flat_map(|horizon| METHODS.map(|method| (horizon, method))) {
            let name = if rules == FULL { "Full" } else { "P" };
            let model = trainer(rules, horizon).pattern(name).method(method).fit_batches(&history).unwrap();
            let mut run = Run::new(&model);
            run.log.forecaster.start_recording();
            run.push(&stream, 0..stream.len());

            let live = run.log.forecaster.score(run.matcher.clock());
            assert_eq!(counts(&live), counts_slow(&run, model.task().horizon()), "{rules} at {horizon}");
            let offline = model.score(&run.log.forecaster.take_recording(run.matcher.clock()), Time::MIN);
            assert_eq!(counts(&live), counts(&offline), "{rules} at {horizon}");
            assert_eq!(live.eta_coverage_time(), offline.eta_coverage_time(), "{rules} at {horizon}");
            assert_eq!(live.eta_coverage_events(), offline.eta_coverage_events(), "{rules} at {horizon}");
            let of_alerts = |it: &Score| (it.incidents(), it.incidents_warned(), it.lead_time(), it.alert_precision());
            assert_eq!(of_alerts(&live), of_alerts(&offline), "{rules} at {horizon}");
            assert!(
                live.eta_coverage_time() > Some(0.65),
                "{rules} at {horizon} by {method}: {:?}",
                live.eta_coverage_time()
            );
            // In time, the random gaps between events blur the outcome.
            let least_mcc = if horizon == "4" { least_mcc } else { least_mcc * 0.75 };
            assert!(live.mcc() > Some(least_mcc), "{rules} at {horizon}: {:?}", live.mcc());
        }
    }
}

#[test]
fn cutting_the_input_changes_no_earlier_forecast() {
    let (history, stream) = ([tanks(3000, 1)], tanks(600, 2));
    for ((rules, _), method) in PATTERNS[1..].iter().zip(METHODS.into_iter().cycle()) {
        let model = trainer(rules, "1m").pattern("P").method(method).fit_batches(&history).unwrap();
        let lines = |events: usize| {
            let mut run = Run::new(&model);
            run.push(&stream.select(0..events), 0..events);
            run.lines()
        };
        let whole = lines(stream.len());
        for events in [1, 7, 130, 599] {
            let early = lines(events);
            assert!(early.len() >= events && whole.starts_with(&early), "{rules} cut at {events}");
        }
    }
}

#[test]
fn after_a_swap_forecasts_are_those_of_the_new_model_and_none_is_lost() {
    let old = trainer(FULL, "4").settings(Settings::default().with_leaves(3)).fit_batches(&[tanks(6000, 1)]).unwrap();
    let settings = Settings::default().with_order(5).with_min_frequency(0.0001).with_leaves(8).with_threshold(0.4);
    // These events have fewer categories, so a task of their own would differ.
    let later = [tanks(6000, 3).with_column("shift", Column::from_iter(["late"; 6000])).unwrap()];
    let new =
        Trainer::for_task(&Rules::parse(FULL).unwrap(), old.task()).settings(settings).fit_batches(&later).unwrap();
    assert_eq!(*new.settings(), settings);
    let stream = tanks(500, 2);
    let mut all_along = Run::new(&new);
    all_along.push(&stream, 0..500);

    for cut in [2, 200, 333] {
        let mut swapped = Run::new(&old);
        swapped.push(&stream, 0..cut);
        swapped.log.forecaster.swap(new.clone()).unwrap();
        swapped.push(&stream, cut..500);
        assert_ne!(swapped.lines()[..cut], all_along.lines()[..cut]);
        assert_eq!(swapped.lines()[cut..], all_along.lines()[cut..]);
        assert_eq!(counts(&swapped.log.forecaster.score(Time::MIN)), counts_slow(&swapped, Horizon::events(4)));
    }

    // It is the same from one method to the other.
    let boosted = Trainer::for_task(&Rules::parse(FULL).unwrap(), old.task())
        .method(Method::Boosted)
        .fit_batches(&later)
        .unwrap();
    let (mut mixed, mut only_boosted) = (Run::new(&old), Run::new(&boosted));
    only_boosted.push(&stream, 0..500);
    for (model, events) in [(&old, 0..100), (&boosted, 100..300), (&new, 300..500)] {
        mixed.log.forecaster.swap(model.clone()).unwrap();
        mixed.push(&stream, events);
    }
    assert_eq!(mixed.lines()[100..300], only_boosted.lines()[100..300]);
    assert_eq!(mixed.lines()[300..], all_along.lines()[300..]);

    for other in [trainer(FULL, "5").fit_batches(&[stream]), trainer(FULL, "4").settings(settings).fit_batches(&later)]
    {
        assert!(all_along.log.forecaster.swap(other.unwrap()).unwrap_err().to_string().contains("Trainer::for_task"));
    }
}

#[test]
fn recordings_cut_by_time_join_up_again() {
    let (task, whole) = trainer(FULL, "1m").record(&[tanks(3000, 1)]).unwrap();
    let cuts = [Time::MIN, Time::from_secs(900), Time::from_secs(5000), Time::MAX];
    let mut joined = Recording::default();
    cuts.windows(2).for_each(|pair| joined.append(&whole.between(pair[0]..pair[1])));
    assert_eq!(joined, whole);

    // Forecasts that look past a cut are not taken for misses.
    let model =
        Study::new(&task, &whole, Approach::default()).unwrap().fit(&Settings::default(), &mut |_| Ok(())).unwrap();
    let mut part = whole.between(cuts[0]..cuts[1]);
    let once = model.score(&part, Time::MIN);
    assert!(once.unscored() > 0);
    part.close();
    part.append(&whole.between(cuts[2]..cuts[3]));
    assert_eq!(model.score(&part, Time::MIN).unscored(), once.unscored() + model.score(&whole, cuts[2]).unscored());
}

#[test]
fn the_papers_table_1_ends_a_match_at_the_fifth_event() {
    let rules = "pattern R { match event(x > 10){2}  select strict }";
    let history = series([5, 3, 9, 14, 11, 2, 12, 4].repeat(30));
    let mut run = Run::new(&trainer(rules, "1").features(Features::None).fit_batches(&[history]).unwrap());
    run.push(&series([5, 3, 9, 14, 11]), 0..5);

    let states: Vec<_> = run.forecasts().map(|forecast| forecast.explain()[..7].to_owned()).collect();
    assert_eq!(states, ["state 0", "state 0", "state 0", "state 1", "state 2"]);
    assert!(matches!(run.log.steps[4].1, Step::Match(time) if time == Time::from_secs(4)));
    assert_eq!(
        run.forecasts().map(|forecast| forecast.is_alert()).collect::<Vec<_>>(),
        [false, false, false, true, false]
    );
}
