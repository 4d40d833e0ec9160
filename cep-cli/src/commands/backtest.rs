//! `portent backtest`.

mod part;

use std::path::PathBuf;

use anyhow::Result;
use portent::{
    Batch, Engine, EngineBuilder, Output, Rules, Span,
    driver::Checkpoint,
    forecast::{Forecast, Model, Score},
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
    report::{self, Timelines, page::Page},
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
    pub rules: crate::rules::RulesArgs,
    #[command(flatten)]
    pub input: InputArgs,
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
    let rules = portent::forecast::needed_by(models, rules);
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
    let trial = Trial::train(&args)?;

    let mut printer = None;
    if let Some(path) = &args.forecasts {
        let (format, extras) = (OutputFormat::for_file(path), Extras { outcome: true, ..Extras::of(&trial.models) });
        let results = extras.results(format, &trial.rules);
        let file = results.into_place(path, "output", &Checkpoint::default(), &args.input.kafka)?;
        printer = Some(Printer::new(file, format, extras));
    }
    let write =
        printer.as_mut().map(|printer| |forecast: &Forecast<'_>, outcome| printer.write(forecast, None, outcome));
    let mut printed = Ok(());
    // The scores come first, so that a file that cannot be written does not cost them.
    let print = |scores: &[Score]| printed = print_scores(&trial.models, scores, args.format);
    let page = trial.test(args.report.is_some(), write, print)?;
    printer.map_or(Ok(()), Printer::finish)?;
    page.zip(args.report.as_ref()).map_or(Ok(()), |(page, path)| page.save(path))?;
    printed?;
    trial.summarise();
    Ok(Status::Done)
}

/// Models that have been trained on the first part of an input.
pub struct Trial<'a> {
    args: &'a Args,
    pub rules: Rules,
    pub models: Vec<Model>,
    parts: [Batch; 2],
}

impl<'a> Trial<'a> {
    pub fn train(args: &'a Args) -> Result<Self> {
        let rules = args.rules.load()?;
        let written = [&args.forecasts, &args.report, &args.adaptation.decisions];
        args.input.check_distinct(&args.rules.files(&rules), &written)?;
        let rules = args.training.rules(&rules);
        let events = args.input.open_for(&rules, ReadOptions::new())?.read_all()?;
        let parts = args.train.split(&events, args.input.time_zone.as_deref())?;
        drop(events);
        let models = args.training.fit(&rules, args.limits.get(), &parts[..1])?;
        Ok(Self { args, rules, models, parts })
    }

    /// Forecasts the second part. Hands over each forecast with its outcome, and then the scores. Gives the report if it `draws`.
    pub fn test(
        &self,
        draws: bool,
        mut on_forecast: Option<impl FnMut(&Forecast<'_>, Option<bool>)>,
        on_scores: impl FnOnce(&[Score]),
    ) -> Result<Option<Page>> {
        let Self { args, rules, models, parts } = self;
        let frozen = args.alerting.apply(builder(rules, models).limits(args.limits.get()));
        let mut to_come = Vec::new();
        if on_forecast.is_some() {
            // Outcomes are known only later, and do not depend on the model. Finding them first spares holding every forecast back.
            to_come.extend(outcomes(frozen.clone().build()?, parts)?.into_iter().map(Vec::into_iter));
        }
        let mut timelines = Timelines::new(models);
        let mut log = args.adaptation.log(&args.input.kafka, &Checkpoint::default())?.keeping();
        let engine = args.adaptation.backtest(frozen.clone(), args.training.seed, parts).build()?;
        let scores = &replay(engine, parts, |output| {
            log.note(&output);
            if draws {
                timelines.note(&output);
            }
            if let (Output::Forecast(forecast), Some(deliver)) = (&output, &mut on_forecast) {
                deliver(forecast, scores::place_of(forecast, models).and_then(|model| to_come[model].next()).flatten());
            }
        })?;
        on_scores(scores);
        models.iter().zip(scores).for_each(|(model, score)| scores::tell(&scores::name(model, models), score));
        let comparisons = &args.adaptation.conclude(log, (models, scores), frozen, parts)?;
        let (threshold, timelines) = (args.alerting.threshold, &timelines);
        let backtest = report::Backtest { rules, models, scores, threshold, parts, timelines, comparisons };
        draws.then(|| report::page(&backtest)).transpose()
    }

    /// Prints the closing line.
    pub fn summarise(&self) {
        let [trained, tested] = self.parts.each_ref().map(|part| counted(part.len() as u64, "event", "events"));
        let settings =
            if let [only] = &self.models[..] { format!(": {}", settings_in_words(only)) } else { String::new() };
        terminal::summary(format_args!("trained on {trained}, forecast {tested}{settings}"));
    }
}
