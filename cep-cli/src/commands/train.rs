//! `portent train`, and the flags and steps that `backtest` shares with it.

use std::{fmt::Write, path::PathBuf};

use anyhow::{Context, Result};
use portent::{
    Batch, Rules,
    forecast::{Features, Goal, Horizon, Model, Score, TrainError, Trainer},
    io::ReadOptions,
};
use serde_json::{Value, json};

use crate::{
    Status,
    input::InputArgs,
    results::{Format, FormatArgs},
    terminal::{self, counted},
};

/// The learned conditions that a terminal shows.
const SHOWN_CONDITIONS: usize = 6;
/// A model whose MCC in validation is below this gets a warning.
const USEFUL_MCC: f64 = 0.1;

/// Learn to forecast a pattern's matches, and save the model.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portent train ferry.cep history.csv --horizon 10m -o ferry.model")]
pub struct Args {
    /// The rule file. The model carries a copy.
    rules: PathBuf,
    #[command(flatten)]
    input: InputArgs,
    /// Where to save the model.
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(clap::Args)]
pub struct TrainingArgs {
    /// How far ahead to look: a number of the key's events (10), or a duration (15m).
    #[arg(long, value_name = "H")]
    horizon: Horizon,
    /// Forecast only this pattern [default: each one].
    #[arg(long, value_name = "NAME", help_heading = "Training")]
    pattern: Option<String>,
    /// Columns not to learn from, such as those that will not be known in time.
    #[arg(long, value_name = "COLS", value_delimiter = ',', help_heading = "Training")]
    ignore: Vec<String>,
    /// What to learn from: everything, the pattern's conditions alone, or these expressions too.
    #[arg(long, value_name = "auto|none|EXPR,…", default_value = "auto", value_parser = features, help_heading = "Training")]
    features: Features,
    /// What to tune for: mcc, f1, or a required precision=0.9 or recall=0.9.
    #[arg(long, value_name = "GOAL", default_value = "mcc", help_heading = "Training")]
    tune_for: Goal,
    /// The seed of the search for settings.
    #[arg(long, default_value_t = 0, help_heading = "Training")]
    pub seed: u64,
}

/// Splits at the commas that are outside brackets and quotes.
fn features(text: &str) -> Result<Features, String> {
    match text {
        "auto" => return Ok(Features::Auto),
        "none" => return Ok(Features::None),
        _ => {}
    }
    let (mut depth, mut quote, mut is_escaped) = (0, None, false);
    let is_separator = |c: char| {
        match (quote, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) => quote = Some(open).filter(|&open| open != c),
            (None, '"' | '`') => quote = Some(c),
            (None, _) => depth += i32::from(c == '(') - i32::from(c == ')'),
        }
        c == ',' && depth == 0 && quote.is_none()
    };
    let expressions: Vec<String> = text.split(is_separator).map(|part| part.trim().to_owned()).collect();
    if expressions.iter().any(String::is_empty) {
        return Err("expected auto, none, or expressions with commas between them".into());
    }
    Ok(Features::Picked(expressions))
}

impl TrainingArgs {
    /// The rules that are to be forecast, and those that they are built on.
    pub fn rules(&self, all: &Rules) -> Rules {
        self.pattern
            .as_deref()
            .filter(|name| all.pattern(name).is_some())
            .map_or(all.clone(), |name| all.subset(&[name]))
    }

    /// A model for each pattern. One of several that the data cannot support is left out, with a warning.
    pub fn fit(&self, rules: &Rules, history: &[Batch]) -> Result<Vec<Model>> {
        let trainer = Trainer::new(rules, self.horizon)
            .features(self.features.clone())
            .ignore(self.ignore.iter().map(String::as_str))
            .goal(self.tune_for)
            .tuner(crate::adaptation::tuner(self.seed));
        let trainers: Vec<Trainer> = match (&self.pattern, rules.patterns()) {
            (Some(name), _) => vec![trainer.pattern(name)],
            (None, []) => vec![trainer],
            (None, all) => all.iter().map(|pattern| trainer.clone().pattern(&pattern.name)).collect(),
        };
        let _spinner = terminal::progress("training", None);
        let mut models = Vec::new();
        for (index, trainer) in trainers.iter().enumerate() {
            match trainer.fit_batches(history) {
                Ok(model) => models.push(model),
                Err(error) if lacks_data(&error) && (index + 1 < trainers.len() || !models.is_empty()) => {
                    terminal::warn(format_args!("{error}; it is left out"));
                }
                Err(error) => return Err(error.into()),
            }
        }
        models.iter().for_each(warn_if_weak);
        Ok(models)
    }
}

fn lacks_data(error: &TrainError) -> bool {
    use TrainError::{HorizonTooLong, HorizonTooShort, TooFewEvents, TooFewMatches};
    matches!(error, TooFewEvents { .. } | TooFewMatches { .. } | HorizonTooShort { .. } | HorizonTooLong { .. })
}

fn warn_if_weak(model: &Model) {
    let (task, score) = (model.task(), model.validation());
    if !score.mcc().is_some_and(|mcc| mcc >= USEFUL_MCC) {
        terminal::warn(format_args!(
            "forecasts of `{}` were hardly better than chance in validation (MCC {}); \
             try another horizon, more data, or columns that say more",
            task.pattern(),
            figure(score.mcc()),
        ));
    } else if score.value(task.goal()).is_some_and(|value| value < 0.0) {
        terminal::warn(format_args!(
            "no threshold gave `{}` {} in validation; the nearest gave precision {} and recall {}",
            task.pattern(),
            task.goal(),
            figure(score.precision()),
            figure(score.recall()),
        ));
    }
}

/// A measure to two decimals, or "none".
pub fn figure(measure: Option<f64>) -> String {
    measure.map_or("none".to_owned(), |measure| format!("{measure:.2}"))
}

/// The start of a line of results: the pattern, and the measures of a score. One that is undefined is null in
/// JSON, and "none" elsewhere.
pub fn measures(model: &Model, score: &Score, format: Format) -> Value {
    let shown = |measure: Option<f64>| {
        if measure.is_none() && format != Format::Jsonl { json!("none") } else { json!(measure) }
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
        "leaves": settings.leaves,
        "order": settings.order,
        "p_min": settings.p_min,
        "gamma": settings.gamma,
        "threshold": settings.threshold,
    })
}

/// A model's settings as a phrase.
pub fn settings_in_words(model: &Model) -> String {
    let settings = model.settings();
    format!(
        "{}, order {}, {}, {} waiting times, threshold {:.2}",
        counted(settings.leaves as u64, "leaf", "leaves"),
        settings.order,
        counted(model.contexts() as u64, "context", "contexts"),
        if model.is_exact() { "exact" } else { "observed" },
        settings.threshold,
    )
}

fn in_words(model: &Model) -> Result<String> {
    let (task, score) = (model.task(), model.validation());
    let mut text = format!("{} within {}: {}\n", task.pattern(), task.horizon(), settings_in_words(model));
    let [mcc, precision, recall] = [score.mcc(), score.precision(), score.recall()].map(figure);
    writeln!(text, "In validation: MCC {mcc}, precision {precision}, recall {recall}")?;
    let conditions = model.conditions();
    if conditions.len() > 1 {
        writeln!(text, "\nThe conditions that best announce matches (--format jsonl lists all):\n  match  events")?;
        for condition in conditions.iter().take(SHOWN_CONDITIONS) {
            let clauses = condition.clauses().join("\n                 and ");
            writeln!(text, "  {:4.0}% {:7}  {clauses}", condition.rate() * 100.0, condition.events())?;
        }
    }
    Ok(text)
}

pub fn run(args: Args) -> Result<Status> {
    let rules = args.training.rules(&crate::rules::load(&args.rules)?);
    let history = args.input.open_for(&rules, ReadOptions::new())?.read_all()?;
    let events = counted(history.len() as u64, "event", "events");
    let models = args.training.fit(&rules, &[history])?;
    portent::io::save(&args.output, &Model::all_to_bytes(&models)?).context("the model was not saved")?;

    let (format, mut results) = (args.format.get(), args.format.results());
    for model in &models {
        let mut line = measures(model, model.validation(), format);
        match format {
            Format::Table => terminal::print(in_words(model)?)?,
            Format::Jsonl => {
                let conditions = model.conditions().into_iter();
                line["conditions"] = conditions
                    .map(|leaf| json!({ "condition": leaf.to_string(), "events": leaf.events(), "rate": leaf.rate() }))
                    .collect();
                results.write(&line)?;
            }
            _ => results.write(&line)?,
        }
    }
    results.finish()?;
    terminal::summary(format_args!("trained on {events}; saved {}", args.output.display()));
    Ok(Status::Done)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_inside_calls_and_quotes_do_not_split_features() {
        let expected = ["least(a, b) < 1", r#"name = "x\",(""#, "`a,b`"];
        assert_eq!(features(&expected.join(", ")), Ok(Features::Picked(expected.map(str::to_owned).into())));
        assert!(features("a,,b").is_err());
    }
}
