//! `portent backtest`.

use std::{path::PathBuf, str::FromStr};

use anyhow::{Result, bail};
use portent::{
    Batch, Engine, EngineBuilder, Output, Rules, Span,
    driver::Checkpoint,
    forecast::{Model, Score},
    io::ReadOptions,
};

use super::{
    forecast::{Printer, rules_of},
    train::TrainingArgs,
};
use crate::{
    Status, adaptation,
    files::check_folder_of,
    input::InputArgs,
    limits::{LimitArgs, finding_at_limit},
    replay::replay,
    report::{self, Timelines},
    results::{FormatArgs, OutputFormat, Results},
    scores::{measures, settings_in_words},
    terminal::{self, counted},
};

const TABLE_COLUMNS: [&str; 10] =
    ["pattern", "mcc", "precision", "recall", "brier", "tp", "fp", "tn", "fn", "unscored"];

/// Train on the first part of the input, forecast the rest, and score that.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  portent backtest ferry.cep history.csv --horizon 10m --train 70% --report ferry.html"
)]
pub struct Args {
    #[command(flatten)]
    rules: crate::rules::RulesArgs,
    #[command(flatten)]
    input: InputArgs,
    /// The part to train on: a share of the events (70%), or a time from the first (73d).
    #[arg(long, value_name = "PART", default_value = "70%")]
    train: TrainingPart,
    /// Write each scored forecast there, as JSON Lines.
    #[arg(long, value_name = "FILE")]
    forecasts: Option<PathBuf>,
    /// Also write a page with charts.
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    adaptation: adaptation::Args,
    #[command(flatten)]
    limits: LimitArgs,
}

/// The first part of an input.
#[derive(Clone, Copy)]
pub enum TrainingPart {
    Percent(f64),
    First(Span),
}

impl FromStr for TrainingPart {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let part = match text.strip_suffix('%') {
            Some(number) => number.parse().ok().filter(|&share| share > 0.0 && share < 100.0).map(Self::Percent),
            None if let Ok(share) = text.parse::<f64>() => {
                (share > 0.0 && share < 1.0).then_some(Self::Percent(100.0 * share))
            }
            None => text.parse().ok().filter(|&span| span > Span::ZERO).map(Self::First),
        };
        part.ok_or("expected a share between 0% and 100% such as 70%, or a duration such as 73d")
    }
}

impl TrainingPart {
    /// The events to train on, and the rest, which is not empty.
    pub fn split(self, events: &Batch) -> Result<[Batch; 2]> {
        let (Some(&first), Some(&last)) = (events.times().first(), events.times().last()) else {
            bail!("the input has no events, so there is nothing to train on");
        };
        let cut = match self {
            Self::Percent(share) => (events.len() as f64 * share / 100.0) as usize,
            Self::First(span) => events.times().partition_point(|&time| time < first + span),
        };
        if cut == events.len() {
            bail!("--train leaves nothing to forecast: the input runs from {first} to {last}; give a shorter part");
        }
        Ok([events.select(0..cut), events.select(cut..events.len())])
    }
}

/// The builder of an engine that forecasts with these models.
pub fn builder(rules: &Rules, models: &[Model]) -> EngineBuilder {
    models.iter().cloned().fold(Engine::builder(&rules_of(rules, models)).max_jump(Span::MAX), EngineBuilder::forecast)
}

/// Prints one line for each model.
pub fn print_scores(models: &[Model], scores: &[Score], format: FormatArgs) -> Result<()> {
    let mut results = format.results();
    for (model, score) in models.iter().zip(scores) {
        let mut line = measures(model, score, format.get());
        line["eta_coverage_events"] = score.eta_coverage_events().into();
        line["eta_coverage_time"] = score.eta_coverage_time().into();
        // The rest would not fit a terminal.
        if let (OutputFormat::Table, Some(keys)) = (format.get(), line.as_object_mut()) {
            keys.retain(|key, _| TABLE_COLUMNS.contains(&key.as_str()));
        }
        results.write(&line)?;
    }
    results.finish()
}

pub fn run(args: Args) -> Result<Status> {
    backtest(args).or_else(finding_at_limit)
}

fn backtest(mut args: Args) -> Result<Status> {
    args.rules.take_from(&mut args.input)?;
    args.input.check_distinct(
        &Vec::from_iter(args.rules.files().iter().map(PathBuf::as_path)),
        &[&args.forecasts, &args.report, &args.adaptation.decisions],
    )?;
    let files = [&args.forecasts, &args.report];
    files.into_iter().flatten().try_for_each(|file| check_folder_of(file))?;
    let rules = args.training.rules(&args.rules.load()?);
    let parts = args.train.split(&args.input.open_for(&rules, ReadOptions::new())?.read_all()?)?;
    let models = args.training.fit(&rules, args.limits.get(), &parts[..1])?;

    let file = args.forecasts.as_deref().map(|path| Results::create(path, OutputFormat::Jsonl)).transpose()?;
    let mut printer = file.map(|file| Printer::new(file, OutputFormat::Jsonl, false));
    let mut timelines = Timelines::default();
    let (frozen, mut log) = (
        builder(&rules, &models).limits(args.limits.get()),
        args.adaptation.log(&args.input.kafka, &Checkpoint::default())?.keeping(),
    );
    let engine = args.adaptation.backtest(frozen.clone(), args.training.seed, &parts).build()?;
    let scores = replay(engine, &parts, |output| {
        log.note(&output);
        if args.report.is_some() {
            timelines.note(&output);
        }
        if let (Output::Forecast(forecast), Some(printer)) = (&output, &mut printer) {
            printer.write(forecast, None);
        }
    })?;
    // The scores come first, so that a file that cannot be written does not cost them.
    let printed = print_scores(&models, &scores, args.format);
    printer.map_or(Ok(()), Printer::finish)?;
    let comparisons = args.adaptation.conclude(log, frozen, &parts)?;
    if let Some(path) = &args.report {
        report::save(
            path,
            &report::Backtest {
                rules: &rules,
                models: &models,
                scores: &scores,
                parts: &parts,
                timelines: &timelines,
                comparisons: &comparisons,
            },
        )?;
    }
    printed?;

    let [trained, tested] = parts.each_ref().map(|part| counted(part.len() as u64, "event", "events"));
    let settings = if let [only] = &models[..] { format!(": {}", settings_in_words(only)) } else { String::new() };
    terminal::summary(format_args!("trained on {trained}, forecast {tested}{settings}"));
    Ok(Status::Done)
}
