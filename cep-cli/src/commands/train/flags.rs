//! The flags of every command that trains, and the training itself.

use std::ops::ControlFlow;

use anyhow::Result;
use portent::{
    Batch, Limits, MatchError, Rules,
    forecast::{Features, Goal, Horizon, Model, TrainError, Trainer},
};

use crate::{limits::LimitReached, scores::figure, terminal};

/// A model whose MCC in validation is below this gets a warning.
const USEFUL_MCC: f64 = 0.1;
/// The steps of a training's progress bar.
const STEPS: u64 = 1000;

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
        let pattern = self.pattern.as_deref().filter(|name| all.pattern(name).is_some());
        let rules = pattern.map_or(all.clone(), |name| all.subset(&[name]));
        if rules.is_uncertain() {
            crate::terminal::note(
                "the rules are uncertain, but forecasts are made on the readings as given, as if they were exact",
            );
        }
        rules.as_read()
    }

    /// A model for each pattern. One of several that the data cannot support is left out, with a warning.
    pub fn fit(&self, rules: &Rules, limits: Limits, history: &[Batch]) -> Result<Vec<Model>> {
        let trainer = Trainer::new(rules, self.horizon)
            .features(self.features.clone())
            .ignore(self.ignore.iter().map(String::as_str))
            .goal(self.tune_for)
            .limits(limits)
            .tuner(crate::adaptation::tuner(self.seed));
        let trainers: Vec<Trainer> = match (&self.pattern, rules.patterns()) {
            (Some(name), _) => vec![trainer.pattern(name)],
            (None, []) => vec![trainer],
            (None, all) => all.iter().map(|pattern| trainer.clone().pattern(&pattern.name)).collect(),
        };
        let mut models = Vec::new();
        for (index, trainer) in trainers.iter().enumerate() {
            match fit_showing_progress(trainer, history) {
                Ok(model) => models.push(model),
                Err(error) if lacks_data(&error) && (index + 1 < trainers.len() || !models.is_empty()) => {
                    terminal::warn(format_args!("{error}; it is left out"));
                }
                Err(ref error @ TrainError::Refused { ref cause, .. })
                    if matches!(**cause, MatchError::Limit { .. }) =>
                {
                    return Err(LimitReached(error.to_string()).into());
                }
                Err(error) => return Err(error.into()),
            }
        }
        models.iter().for_each(warn_if_weak);
        Ok(models)
    }
}

/// Trains, with a bar on a terminal.
pub fn fit_showing_progress(trainer: &Trainer, history: &[Batch]) -> Result<Model, TrainError> {
    let bar = terminal::progress("training", Some(STEPS));
    let trainer = trainer.clone().on_progress(move |progress| {
        bar.set_position((progress.share() * STEPS as f64) as u64);
        ControlFlow::Continue(())
    });
    trainer.fit_batches(history)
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
