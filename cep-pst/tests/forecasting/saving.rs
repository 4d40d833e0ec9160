//! Model files, and the saved state of a forecaster.

use std::{fs, path::Path, sync::LazyLock};

use cep_automata::Rules;
use cep_core::{
    Event, Time,
    envelope::{Format, reseal},
};
use cep_pst::{Features, Forecaster, Method, Model, ModelError};
use cep_runtime::{Limits, Matcher, Options};

use crate::harness::{FULL, METHODS, Run, tanks, trainer};

const VERSION_1: &[u8] = include_bytes!("fixtures/model-v1.bin");

fn with_look_back(horizon: &str, method: Method) -> Model {
    let features = Features::AutoAnd(vec!["max(recent(Fill, 1m).level)".into()]);
    trainer(FULL, horizon).method(method).features(features).fit_batches(&[tanks(2000, 1)]).unwrap()
}

/// A suffix tree and boosted trees in format version 2. With `PORTENT_WRITE_FIXTURES` set, the file is written first if it is missing.
fn version_2() -> &'static [u8] {
    static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/forecasting/fixtures/model-v2.bin");
        if std::env::var_os("PORTENT_WRITE_FIXTURES").is_some() && !path.exists() {
            fs::write(&path, Model::all_to_bytes(&METHODS.map(|method| with_look_back("4", method))).unwrap()).unwrap();
        }
        fs::read(path).unwrap()
    });
    &BYTES
}

fn watch(model: &Model, rules: &Rules, options: Options) -> Result<(), ModelError> {
    Forecaster::watch(&mut [Forecaster::new(model.clone())], rules, &mut Matcher::new(rules, options))
}

fn lines(model: &Model) -> Vec<String> {
    let mut run = Run::new(model);
    run.push(&tanks(300, 2), 0..300);
    run.lines()
}

#[test]
fn a_model_forecasts_the_same_after_saving() {
    for model in METHODS.map(|method| with_look_back("4", method)) {
        assert_eq!(lines(&model), lines(&Model::from_bytes(&model.to_bytes().unwrap()).unwrap()));
        assert_eq!(lines(&model), lines(&serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap()));
    }
}

#[test]
fn a_model_whose_rules_look_reluctant_keeps_their_meaning() {
    // It was trained on `A then B+? then C{1,2}? then D`.
    let model = Model::from_bytes(include_bytes!("fixtures/model-v1-reluctant.bin")).unwrap();
    let rules = Rules::parse("pattern P { match A then (B+)? then (C{1,2})? then D  select strict }").unwrap();
    for rules in [Rules::parse(model.task().source()).unwrap(), rules] {
        watch(&model, &rules, Options::default()).unwrap();
    }
}

/// Each line of the fixture has an event, and the probability that the release gave after it with each model.
#[test]
fn models_of_release_1_forecast_as_they_did() {
    let lines = include_str!("fixtures/forecasts-v1.jsonl").lines();
    let (events, released): (Vec<Event>, Vec<serde_json::Value>) =
        lines.map(|line| serde_json::from_str::<(Event, serde_json::Value)>(line).unwrap()).unzip();
    for name in ["ties", "windowed", "texts", "wide", "quoted", "polygon"] {
        let path = format!("{}/tests/forecasting/fixtures/model-v1-{name}.bin", env!("CARGO_MANIFEST_DIR"));
        let model = Model::from_bytes(&fs::read(path).unwrap()).unwrap();
        let mut run = Run::new(&Model::from_bytes(&model.to_bytes().unwrap()).unwrap());
        run.push(&events.iter().collect(), 0..events.len());
        assert_eq!(run.forecasts().count(), events.len(), "{name}");
        for (forecast, released) in run.forecasts().zip(&released) {
            assert!((forecast.probability() - released[name].as_f64().unwrap()).abs() < 1e-3, "{name}: {forecast}");
        }
    }
}

#[test]
fn an_event_outside_the_alphabet_of_release_1_counts_as_the_nearest() {
    let model = Model::from_bytes(include_bytes!("fixtures/model-v1-ties.bin")).unwrap();
    let states = |five: &str| {
        let events = ["5", five].map(|v| Event::new(Time::from_secs(0)).with("v", v));
        let mut run = Run::new(&model);
        run.push(&events.iter().collect(), 0..2);
        run.forecasts().map(|forecast| forecast.explain().lines().next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(states("05"), states("5"));
    assert_ne!(states("05"), states("4"));
}

#[test]
fn a_polygon_of_release_1_fits_a_corner_midway_but_no_other_area() {
    let model = Model::from_bytes(include_bytes!("fixtures/model-v1-polygon.bin")).unwrap();
    let fits = |corners: &str| {
        let area = format!("POLYGON ((170 -10, {corners}, 170 10, 170 -10))");
        let rules = format!("pattern P {{ match A(in_polygon(lon, lat, {area:?})) then B  select strict }}");
        let rules = Rules::parse(&rules).unwrap();
        watch(&model, &rules, Options::default()).is_ok()
    };
    assert!(fits("0.0 -10,-170 -10, -170 10, 0 10") && !fits("190 -10, 190 10"));
}

/// It uses no random generator, whose values may change with its version.
fn on_even_tanks(model: &Model) -> Run {
    let event = |n: i64| {
        let event = Event::new(Time::from_secs(5 * n)).with_type(if n / 2 % 25 == 0 { "Drain" } else { "Fill" });
        event.with("tank", n % 2).with("level", (n / 2 % 25 * 4) as f64).with("noise", 0.5).with("shift", "late")
    };
    let mut run = Run::new(model);
    run.push(&(0..500).map(event).collect::<Vec<_>>().iter().collect(), 0..500);
    run
}

#[test]
fn a_file_of_format_2_still_forecasts() {
    let models = Model::all_from_bytes(version_2()).unwrap();
    assert_eq!(Vec::from_iter(models.iter().map(Model::method)), METHODS);
    let scores = models.iter().map(|model| on_even_tanks(model).log.forecaster.score(Time::MAX));
    assert_eq!(
        Vec::from_iter(scores.map(|it| format!("{it}, Brier {:.4}", it.brier().unwrap()))),
        ["MCC 0.85, precision 1.00, recall 0.75, Brier 0.0285", "MCC 0.96, precision 0.93, recall 1.00, Brier 0.0226"]
    );
}

#[test]
fn a_file_of_format_1_still_forecasts() {
    let run = on_even_tanks(&Model::from_bytes(VERSION_1).unwrap());
    let score = run.log.forecaster.score(run.matcher.clock());
    let alert = run.forecasts().find(|forecast| forecast.is_alert()).unwrap();
    assert!(alert.get("level").is_missing() && alert.get("tank").as_i64() == Some(0));
    // Each of the twenty matches follows the levels 76, 80, 84 and 88, and the model warns from 78 on.
    assert_eq!([score.tp(), score.fp(), score.tn(), score.fn_()], [60, 0, 416, 20]);
    assert_eq!(alert.to_string(), "1970-01-01T00:03:20Z Full tank=0 (probability 0.954, in 1 to 3 events, 0s to 56s)");
    assert!(alert.explain().contains("this event: level < 90; level >= 78 and "), "{}", alert.explain());
}

#[test]
fn a_saved_forecaster_goes_on_as_if_it_had_not_stopped() {
    const STATE: Format = Format::new("state", 1);
    for (model, stream) in METHODS.map(|method| (with_look_back("1m", method), tanks(300, 2))) {
        let (mut whole, mut resumed) = (Run::new(&model), Run::new(&model));
        whole.push(&stream, 0..300);
        resumed.push(&stream, 0..111);
        resumed.log.forecaster = STATE.open(&STATE.seal(&resumed.log.forecaster).unwrap()).unwrap();
        let rules = Rules::parse(FULL).unwrap();
        Forecaster::watch(std::slice::from_mut(&mut resumed.log.forecaster), &rules, &mut resumed.matcher).unwrap();
        resumed.push(&stream, 111..300);
        assert_eq!(whole.lines(), resumed.lines());
        assert_eq!(
            whole.log.forecaster.score(whole.matcher.clock()),
            resumed.log.forecaster.score(whole.matcher.clock())
        );
    }
}

#[test]
fn damage_is_refused_or_harmless() {
    damage(VERSION_1, 3);
    for model in Model::all_from_bytes(version_2()).unwrap() {
        let bytes = model.to_bytes().unwrap();
        damage(&bytes, bytes.len() / 700);
    }
}

fn damage(bytes: &[u8], step: usize) {
    let (rules, stream) = (Rules::parse(FULL).unwrap(), tanks(40, 2));
    assert!(Model::from_bytes(&bytes[..bytes.len() / 2]).unwrap_err().to_string().contains("truncated"));
    for (index, change) in (32..bytes.len() - 4).step_by(step).zip([1, 0x7f].into_iter().cycle()) {
        let mut damaged = bytes.to_vec();
        damaged[index] ^= change;
        assert!(Model::from_bytes(&damaged).is_err());
        // Behind a mended checksum, the contents must speak for themselves.
        reseal(&mut damaged);
        let Ok(model) = Model::from_bytes(&damaged) else { continue };
        assert!(!model.conditions().is_empty() && model.fields().len() <= 3 * model.importance().len());
        if watch(&model, &rules, Options::default()).is_ok() && model.task().source() == FULL {
            let mut run = Run::new(&model);
            run.push(&stream, 0..40);
            assert!(run.forecasts().all(|f| (0.0..=1.0).contains(&f.probability())));
            assert!(run.forecasts().last().unwrap().explain().starts_with("state"));
        }
    }
}

#[test]
fn a_model_refuses_a_changed_pattern_but_not_a_changed_layout() {
    let model = Model::from_bytes(VERSION_1).unwrap();
    let under = |text: &str| watch(&model, &Rules::parse(text).unwrap(), Options::default());
    under(&format!("# Tanks.\npattern Other {{ match Drain }}\n{}", FULL.replace("  ", "\n"))).unwrap();
    assert!(under(&FULL.replace("90", "80")).unwrap_err().to_string().contains("train it again"));

    let (rules, without_dfa) = (Rules::parse(FULL).unwrap(), Limits::default().max_dfa_states(0));
    let refusal = watch(&model, &rules, Options::default().limits(without_dfa));
    assert!(refusal.unwrap_err().to_string().contains("another automaton"));
}
