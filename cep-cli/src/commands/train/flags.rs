//! The flags of every command that trains, and the training itself.

use std::collections::BTreeSet;

use anyhow::Result;
use portent::{
    Batch, Limits, MatchError, Rules,
    forecast::{Features, Goal, Horizon, Method, Model, TrainError, Trainer},
};

use crate::{
    limits::LimitReached,
    scores::{self, figure},
    terminal, watcher,
};

/// A model whose MCC in validation is below this gets a warning.
const USEFUL_MCC: f64 = 0.1;
/// The steps of a training's progress bar.
const STEPS: u64 = 1000;

#[derive(clap::Args)]
pub struct TrainingArgs {
    /// How far ahead to look: a number of the key's events (10), or a duration (15m). Several (5m,1h) get a model each.
    #[arg(long, value_name = "H", value_delimiter = ',', required = true)]
    horizon: Vec<Horizon>,
    /// How to forecast. `auto` takes what does better in validation, and the suffix tree where it is as good.
    #[arg(long, value_name = "auto|suffix-tree|boosted", default_value = "auto", help_heading = "Training")]
    method: Method,
    /// Forecast only this pattern [default: each one].
    #[arg(long, value_name = "NAME", help_heading = "Training")]
    pattern: Option<String>,
    /// Columns not to learn from, such as those that will not be known in time.
    #[arg(long, value_name = "COLS", value_delimiter = ',', help_heading = "Training")]
    ignore: Vec<String>,
    /// What to learn from: everything (auto), the pattern's conditions alone (none), these expressions too, or auto and these.
    #[arg(long, value_name = "auto|none|EXPR,…", default_value = "auto", value_parser = features, help_heading = "Training")]
    features: Features,
    /// What to tune for: mcc, f1, a required precision=0.9 or recall=0.9, or the least cost=MISS:FALSE.
    #[arg(long, value_name = "GOAL", default_value = "mcc", help_heading = "Training")]
    tune_for: Goal,
    /// The seed of the search for settings, and of boosting.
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
    let mut expressions: Vec<String> = text.split(is_separator).map(|part| part.trim().to_owned()).collect();
    if expressions.iter().any(String::is_empty) {
        return Err("expected auto, none, or expressions with commas between them".into());
    }
    let has_auto = expressions.extract_if(.., |text| text == "auto").count() > 0;
    Ok(if has_auto { Features::AutoAnd(expressions) } else { Features::Picked(expressions) })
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

    /// A model for each pattern and horizon. One of several that the data cannot support is left out, with a warning.
    pub fn fit(&self, rules: &Rules, limits: Limits, history: &[Batch]) -> Result<Vec<Model>> {
        let names: Vec<Option<&str>> = match (&self.pattern, rules.patterns()) {
            (Some(name), _) => vec![Some(name)],
            (None, []) => vec![None],
            (None, all) => all.iter().map(|pattern| Some(pattern.name.as_str())).collect(),
        };
        let is_first = |&(index, horizon): &(usize, &Horizon)| !self.horizon[..index].contains(horizon);
        let mut trainers = Vec::new();
        for name in names {
            trainers.extend(self.horizon.iter().enumerate().filter(is_first).map(|(_, &horizon)| {
                (name.into_iter().fold(Trainer::new(rules, horizon), Trainer::pattern))
                    .method(self.method)
                    .features(self.features.clone())
                    .ignore(self.ignore.iter().map(String::as_str))
                    .goal(self.tune_for)
                    .limits(limits)
                    .seed(self.seed)
                    .tuner(crate::adaptation::tuner(self.seed))
            }));
        }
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
                Err(error) => {
                    if matches!(error, TrainError::TooFewMatches { .. } | TrainError::TooFewEvents { .. }) {
                        warn_of_unseen(rules, history);
                    }
                    return Err(error.into());
                }
            }
        }
        let mut told = BTreeSet::new();
        for model in &models {
            tell_of_input(model, &mut told);
            warn_if_weak(model, &scores::name(model, &models));
        }
        Ok(models)
    }
}

/// Trains, with a bar on a terminal.
pub fn fit_showing_progress(trainer: &Trainer, history: &[Batch]) -> Result<Model, TrainError> {
    let (bar, goes_on) = (terminal::progress("training", Some(STEPS)), watcher::goes_on());
    let trainer = trainer.clone().on_progress(move |progress| {
        bar.set_position((progress.share() * STEPS as f64) as u64);
        goes_on()
    });
    trainer.fit_batches(history)
}

/// A slip in a name looks like too little data.
fn warn_of_unseen(rules: &Rules, history: &[Batch]) {
    if let Ok(mut engine) = portent::Engine::builder(rules).count_only(true).build()
        && history.iter().any(|batch| !batch.is_empty())
        && history.iter().all(|batch| engine.push_batch(batch, |_| {}).is_ok())
    {
        terminal::warn_of_unseen(&engine.unseen());
    }
}

fn lacks_data(error: &TrainError) -> bool {
    use TrainError::{HorizonTooLong, HorizonTooShort, TooFewEvents, TooFewMatches};
    matches!(error, TooFewEvents { .. } | TooFewMatches { .. } | HorizonTooShort { .. } | HorizonTooLong { .. })
}

/// Says what training found out about the events, unless it has been `told` already.
fn tell_of_input(model: &Model, told: &mut BTreeSet<String>) {
    let mut once = |tell: fn(String), message: String| {
        if told.insert(message.clone()) {
            tell(message);
        }
    };
    let pattern = model.task().pattern();
    if !model.left_out().is_empty() {
        let columns: Vec<String> = model.left_out().iter().map(ToString::to_string).collect();
        once(terminal::note, format!("left out: {}", columns.join("; ")));
    }
    if let Some(idle) = model.task().inferred_idle() {
        let message = format!(
            "keys of `{pattern}` stop for good, so one that is silent for {idle} counts as having no match to come; \
             write `idle {idle}` in the pattern to say so, and to free its memory"
        );
        once(terminal::note, message);
    }
    for column in model.giveaways() {
        let message = format!(
            "`{column}` alone all but gives away whether `{pattern}` will match; \
             if it is filled in only afterwards, train with --ignore '{column}'"
        );
        once(terminal::warn, message);
    }
}

fn warn_if_weak(model: &Model, name: &str) {
    let score = model.validation();
    let settled = score.settled();
    // A goal may put the threshold where every answer is the same, so the ranking counts too.
    let ranks_well = settled
        .average_precision()
        .zip(settled.rate())
        .is_some_and(|(ap, rate)| ap - rate > rate.min(1.0 - rate) / 2.0);
    if !settled.mcc().is_some_and(|mcc| mcc >= USEFUL_MCC) && !ranks_well && !model.falls_short() {
        terminal::warn(format_args!(
            "forecasts of `{name}` were hardly better than chance in validation (MCC {}); \
             try another horizon, more data, or columns that say more",
            figure(settled.mcc()),
        ));
    } else if model.falls_short() {
        terminal::warn(format_args!(
            "{} cannot be met for `{name}` with confidence: the best threshold gave precision {} and recall {} in validation, \
             and with so few matches new data may well give less",
            model.task().goal(),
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
