//! Models and their scores, as results and in words.

use portent::forecast::{Forecast, Method, Model, Score, rough_duration};
use serde_json::{Value, json};

use crate::{
    results::OutputFormat,
    terminal::{self, counted},
};

/// A measure to two decimals, or "none".
pub fn figure(measure: Option<f64>) -> String {
    measure.map_or("none".to_owned(), |measure| format!("{measure:.2}"))
}

/// A model's pattern, and its horizon if another of `all` has the same pattern.
pub fn name(model: &Model, all: &[Model]) -> String {
    let task = model.task();
    match all.iter().filter(|other| other.task().pattern() == task.pattern()).count() {
        0 | 1 => task.pattern().to_owned(),
        _ => format!("{} within {}", task.pattern(), task.horizon()),
    }
}

/// The place of a forecast's model, or of the one that its model has succeeded.
pub fn place_of(forecast: &Forecast<'_>, models: &[Model]) -> Option<usize> {
    let mut tasks = models.iter().map(Model::task);
    tasks.position(|task| (task.pattern(), task.horizon()) == (forecast.pattern(), forecast.horizon()))
}

/// A line of results: the pattern, and the measures of a score. One that is undefined is null in JSON, and "none" elsewhere.
/// A score of validation does not cover `eta`.
pub fn measures(model: &Model, score: &Score, format: OutputFormat, covers_eta: bool) -> Value {
    let shown = |measure: Option<f64>| {
        if measure.is_none() && format != OutputFormat::Jsonl { json!("none") } else { json!(measure) }
    };
    let settings = model.settings();
    let of_suffix_tree = (model.method() == Method::SuffixTree).then_some(settings);
    let mut line = json!({
        "pattern": model.task().pattern(),
        "mcc": shown(score.mcc()),
        "precision": shown(score.precision()),
        "recall": shown(score.recall()),
        "brier": shown(score.brier()),
        "tp": score.tp(),
        "fp": score.fp(),
        "tn": score.tn(),
        "fn": score.fn_(),
        "unscored": score.unscored(),
        "f1": shown(score.f1()),
        "brier_skill": shown(score.brier_skill()),
        "calibration_error": shown(score.calibration_error(0.0)),
        "calibration_error_from_0.1": shown(score.calibration_error(0.1)),
        "horizon": model.task().horizon().to_string(),
        "waiting_times": if model.is_exact() { "exact" } else { "observed" },
        "leaves": of_suffix_tree.map(|it| it.leaves()),
        "order": of_suffix_tree.map(|it| it.order()),
        "min_frequency": of_suffix_tree.map(|it| it.min_frequency()),
        "smoothing": of_suffix_tree.map(|it| it.smoothing()),
        "threshold": settings.threshold(),
    });
    if covers_eta {
        line["eta_coverage_events"] = score.eta_coverage_events().into();
        line["eta_coverage_time"] = score.eta_coverage_time().into();
    }
    for (key, value) in [
        ("method", json!(model.method().to_string())),
        ("trees", json!(settings.trees())),
        ("ap", shown(score.average_precision())),
        ("rate", shown(score.rate())),
        ("mean_probability", shown(score.mean_probability())),
        ("baseline_mcc", shown(score.baseline_mcc())),
        ("incidents", json!(score.incidents())),
        ("incidents_warned", json!(score.incidents_warned())),
        ("incidents_unscored", json!(score.incidents_unscored())),
        ("lead_seconds", shown(score.lead_time().map(|lead| lead.as_secs_f64()))),
        ("false_alerts", json!(score.false_alerts())),
        ("false_alerts_per_day", shown(score.false_alerts_per_day())),
        ("alert_precision", shown(score.alert_precision())),
        ("counts_open", json!(score.counts_open())),
        ("inferred_idle", json!(model.task().inferred_idle().map(|idle| idle.to_string()))),
    ] {
        line[key] = value;
    }
    line
}

/// A model's method and settings as a phrase.
pub fn settings_in_words(model: &Model) -> String {
    let settings = model.settings();
    let method = match model.method() {
        Method::Boosted => counted(settings.trees() as u64, "boosted tree", "boosted trees"),
        _ => format!(
            "a suffix tree with {}, order {}, {}, {} waiting times",
            counted(settings.leaves() as u64, "leaf", "leaves"),
            settings.order(),
            counted(model.contexts() as u64, "context", "contexts"),
            if model.is_exact() { "exact" } else { "observed" },
        ),
    };
    format!("{method}, threshold {}", digits(settings.threshold()))
}

/// To two significant digits, or as a whole number.
pub fn digits(number: f64) -> String {
    let decimals = if number > 0.0 { (1.0 - number.log10().floor()).clamp(0.0, 9.0) } else { 0.0 };
    format!("{number:.*}", decimals as usize)
}

/// The measures beside those of forecasts that take no skill.
pub fn against_baselines(score: &Score) -> String {
    let counted = score.scored() + if score.counts_open() { score.unscored() } else { 0 };
    format!(
        "MCC {} against {} for \"the same as before\"; AP {} against {} for chance",
        figure(score.mcc()),
        figure(Some(score.baseline_mcc().unwrap_or(0.0))),
        figure(score.average_precision()),
        digits(score.hits() as f64 / counted.max(1) as f64),
    )
}

/// What an operator who watches the alerts would have had.
pub fn alerts_in_words(score: &Score) -> String {
    let lead = score
        .lead_time()
        .map_or(String::new(), |lead| format!(", typically {} ahead", rough_duration(lead.as_secs_f64())));
    let incidents = counted(score.incidents(), "incident", "incidents");
    let unscored = match score.incidents_unscored() {
        0 => String::new(),
        count => format!(" ({} more followed only forecasts that are not scored)", indicatif::HumanCount(count)),
    };
    let warned = format!(
        "warned of {} of {incidents}{unscored}{lead}, with {}% of forecasts positive",
        indicatif::HumanCount(score.incidents_warned()),
        digits(100.0 * (score.tp() + score.fp()) as f64 / score.scored().max(1) as f64),
    );
    let Some(right) = score.alert_precision() else { return warned };
    let daily = score.false_alerts_per_day().filter(|&daily| daily > 0.0);
    format!(
        "{warned}; {:.0}% of alerts came true, and {} did not{}",
        100.0 * right,
        indicatif::HumanCount(score.false_alerts()),
        daily.map_or(String::new(), |daily| format!(" ({} a day)", digits(daily))),
    )
}

/// That open forecasts count against the measures, if they do.
pub fn open_in_words(score: &Score) -> Option<String> {
    let settled = score.settled();
    score.counts_open().then(|| {
        format!(
            "{} of {} are still open at the end, so the scores assume that no match follows them, where that is worse; \
             the settled ones alone would give MCC {} and precision {}",
            indicatif::HumanCount(score.unscored()),
            counted(score.scored() + score.unscored(), "forecast", "forecasts"),
            figure(settled.mcc()),
            figure(settled.precision()),
        )
    })
}

/// Says what a table of measures leaves out.
pub fn tell(name: &str, score: &Score) {
    open_in_words(score).inspect(|open| terminal::warn(format_args!("{name}: {open}")));
    terminal::summary(format_args!("{name}: {}", against_baselines(score)));
    terminal::summary(format_args!("{name}: {}", alerts_in_words(score)));
}
