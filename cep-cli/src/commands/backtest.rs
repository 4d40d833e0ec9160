//! `portent backtest`.

mod part;

use std::path::PathBuf;

use anyhow::Result;
use portent::{
    Engine, EngineBuilder, Output, Rules, Span,
    driver::Checkpoint,
    forecast::{Model, Score},
    io::ReadOptions,
};

use super::{
    forecast::{Extras, Printer},
    train::TrainingArgs,
};
use crate::{
    Status, adaptation,
    alerting::AlertArgs,
    input::InputArgs,
    limits::{LimitArgs, finding_at_limit},
    replay::{outcomes, replay},
    report::{self, Timelines},
    results::{FormatArgs, OutputFormat},
    scores::{self, measures, settings_in_words},
    terminal::{self, counted},
};

pub use self::part::TrainingPart;

/// The rest would not fit a terminal.
const TABLE_COLUMNS: [&str; 9] = ["mcc", "ap", "precision", "recall", "tp", "fp", "tn", "fn", "unscored"];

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
    /// The part to train on: a share of the events (70%), a time from the first (73d), or all before a date (2024-03-01).
    #[arg(long, value_name = "PART", default_value = "70%")]
    train: TrainingPart,
    /// Write each forecast there with its outcome: as CSV if the name says so, else as JSON Lines.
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
    alerting: AlertArgs,
    #[command(flatten)]
    adaptation: adaptation::Args,
    #[command(flatten)]
    limits: LimitArgs,
}

/// The builder of an engine that forecasts with these models.
pub fn builder(rules: &Rules, models: &[Model]) -> EngineBuilder {
    let rules = rules.subset(&Vec::from_iter(models.iter().map(|model| model.task().pattern())));
    models.iter().cloned().fold(Engine::builder(&rules).max_jump(Span::MAX), EngineBuilder::forecast)
}

/// Prints one line for each model.
pub fn print_scores(models: &[Model], scores: &[Score], format: FormatArgs) -> Result<()> {
    let mut results = format.results();
    let horizon = Extras::of(models).horizon.then_some("horizon");
    for (model, score) in models.iter().zip(scores) {
        let mut line = measures(model, score, format.get(), true);
        if format.get() == OutputFormat::Table {
            let keys = ["pattern"].into_iter().chain(horizon).chain(TABLE_COLUMNS);
            line = keys.map(|key| (key, line[key].clone())).collect();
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
    let rules = args.rules.load()?;
    let written = [&args.forecasts, &args.report, &args.adaptation.decisions];
    args.input.check_distinct(&args.rules.files(&rules), &written)?;
    let rules = args.training.rules(&rules);
    let events = args.input.open_for(&rules, ReadOptions::new())?.read_all()?;
    let parts = args.train.split(&events, args.input.time_zone.as_deref())?;
    drop(events);
    let models = args.training.fit(&rules, args.limits.get(), &parts[..1])?;

    let frozen = args.alerting.apply(builder(&rules, &models).limits(args.limits.get()));
    let (mut printer, mut to_come) = (None, Vec::new());
    if let Some(path) = &args.forecasts {
        let (format, extras) = (OutputFormat::for_file(path), Extras { outcome: true, ..Extras::of(&models) });
        let file =
            extras.results(format, &rules).into_place(path, "output", &Checkpoint::default(), &args.input.kafka)?;
        printer = Some(Printer::new(file, format, extras));
        // Outcomes are known only later, and do not depend on the model. Finding them first spares holding every forecast back.
        to_come.extend(outcomes(frozen.clone().build()?, &parts)?.into_iter().map(Vec::into_iter));
    }
    let mut timelines = Timelines::new(&models);
    let mut log = args.adaptation.log(&args.input.kafka, &Checkpoint::default())?.keeping();
    let engine = args.adaptation.backtest(frozen.clone(), args.training.seed, &parts).build()?;
    let scores = replay(engine, &parts, |output| {
        log.note(&output);
        if args.report.is_some() {
            timelines.note(&output);
        }
        if let (Output::Forecast(forecast), Some(printer)) = (&output, &mut printer) {
            let outcome = scores::place_of(forecast, &models).and_then(|model| to_come[model].next()).flatten();
            printer.write(forecast, None, outcome);
        }
    })?;
    // The scores come first, so that a file that cannot be written does not cost them.
    let printed = print_scores(&models, &scores, args.format);
    printer.map_or(Ok(()), Printer::finish)?;
    models.iter().zip(&scores).for_each(|(model, score)| scores::tell(&scores::name(model, &models), score));
    let comparisons = args.adaptation.conclude(log, (&models, &scores), frozen, &parts)?;
    if let Some(path) = &args.report {
        report::save(
            path,
            &report::Backtest {
                rules: &rules,
                models: &models,
                scores: &scores,
                threshold: args.alerting.threshold,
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
