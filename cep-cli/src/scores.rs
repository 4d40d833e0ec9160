//! Models and their scores, as results and in words.

use portent::forecast::{Model, Score};
use serde_json::{Value, json};

use crate::{results::OutputFormat, terminal::counted};

/// A measure to two decimals, or "none".
pub fn figure(measure: Option<f64>) -> String {
    measure.map_or("none".to_owned(), |measure| format!("{measure:.2}"))
}

/// The start of a line of results: the pattern, and the measures of a score. One that is undefined is null in
/// JSON, and "none" elsewhere.
pub fn measures(model: &Model, score: &Score, format: OutputFormat) -> Value {
    let shown = |measure: Option<f64>| {
        if measure.is_none() && format != OutputFormat::Jsonl { json!("none") } else { json!(measure) }
    };
    let settings = model.settings();
    json!({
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
        "leaves": settings.leaves(),
        "order": settings.order(),
        "min_frequency": settings.min_frequency(),
        "smoothing": settings.smoothing(),
        "threshold": settings.threshold(),
    })
}

/// A model's settings as a phrase.
pub fn settings_in_words(model: &Model) -> String {
    let settings = model.settings();
    format!(
        "{}, order {}, {}, {} waiting times, threshold {:.2}",
        counted(settings.leaves() as u64, "leaf", "leaves"),
        settings.order(),
        counted(model.contexts() as u64, "context", "contexts"),
        if model.is_exact() { "exact" } else { "observed" },
        settings.threshold(),
    )
}
