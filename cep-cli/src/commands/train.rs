//! `portent train`.

mod flags;

use std::{fmt::Write, path::PathBuf};

use anyhow::{Context, Result};
use portent::{forecast::Model, io::ReadOptions};
use serde_json::{Value, json};

use crate::{
    Status,
    input::InputArgs,
    limits::{LimitArgs, finding_at_limit},
    results::{FormatArgs, OutputFormat},
    scores::{against_baselines, alerts_in_words, measures, open_in_words, settings_in_words},
    terminal::{self, counted},
};

pub use self::flags::{TrainingArgs, fit_showing_progress};

/// The features and the learned conditions that a terminal shows.
const SHOWN_FEATURES: usize = 8;
const SHOWN_CONDITIONS: usize = 4;

/// Learn to forecast a pattern's matches, and save the model.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portent train ferry.cep history.csv --horizon 10m -o ferry.model")]
pub struct Args {
    #[command(flatten)]
    rules: crate::rules::RulesArgs,
    #[command(flatten)]
    input: InputArgs,
    /// Where to save the model.
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

/// How a model did in validation, and what it goes by.
pub fn in_words(model: &Model) -> Result<String> {
    let (task, score) = (model.task(), model.validation());
    let mut text = format!("{} within {}: {}\n", task.pattern(), task.horizon(), settings_in_words(model));
    writeln!(text, "In validation: {score}\n  {}\n  {}", against_baselines(score), alerts_in_words(score))?;
    open_in_words(score).map_or(Ok(()), |open| writeln!(text, "  {open}"))?;
    let importance = model.importance();
    if !importance.is_empty() {
        writeln!(text, "\nThe features that matter most:")?;
        for (feature, share) in importance.iter().take(SHOWN_FEATURES) {
            writeln!(text, "  {:4.0}%  {feature}", share * 100.0)?;
        }
    }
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

/// The same in full, as JSON.
pub fn record(model: &Model) -> Value {
    let mut line = measures(model, model.validation(), OutputFormat::Jsonl, false);
    let conditions = model.conditions().into_iter();
    line["conditions"] = conditions
        .map(|leaf| json!({ "condition": leaf.to_string(), "events": leaf.events(), "rate": leaf.rate() }))
        .collect();
    let importance = model.importance().into_iter();
    line["features"] = importance.map(|(feature, share)| json!({ "feature": feature, "share": share })).collect();
    line
}

pub fn run(args: Args) -> Result<Status> {
    train(args).or_else(finding_at_limit)
}

fn train(mut args: Args) -> Result<Status> {
    args.rules.take_from(&mut args.input)?;
    let rules = args.rules.load()?;
    args.input.check_distinct(&args.rules.files(&rules), &[&Some(args.output.clone())])?;
    let rules = args.training.rules(&rules);
    let history = args.input.open_for(&rules, ReadOptions::new())?.read_all()?;
    let events = counted(history.len() as u64, "event", "events");
    let models = args.training.fit(&rules, args.limits.get(), &[history])?;
    portent::io::save(&args.output, &Model::all_to_bytes(&models)?).context("the model was not saved")?;

    let (format, mut results) = (args.format.get(), args.format.results());
    for model in &models {
        match format {
            OutputFormat::Table => terminal::print(in_words(model)?)?,
            OutputFormat::Jsonl => results.write(&record(model))?,
            _ => results.write(&measures(model, model.validation(), format, false))?,
        }
    }
    results.finish()?;
    terminal::summary(format_args!("trained on {events}; saved {}", args.output.display()));
    Ok(Status::Done)
}
