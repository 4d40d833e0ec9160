//! `portent forecast`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::{Context, Result, bail};
use portent::{
    Engine, Output, Rules, Text,
    forecast::{Forecast, Model},
    io::ReadOptions,
};
use serde::Serialize;

use super::train::figure;
use crate::{
    Status, adaptation,
    input::InputArgs,
    results::{Format, FormatArgs, Results},
    terminal::{self, counted},
};

/// Give the chance of a coming match after each event.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portent forecast ferry.model today.csv --alerts")]
pub struct Args {
    /// A file that `portent train` saved.
    model: PathBuf,
    #[command(flatten)]
    input: InputArgs,
    /// Print only the forecasts with which a key turns positive.
    #[arg(long)]
    alerts: bool,
    /// Add what each forecast rests on: the state, the context and the learned conditions.
    #[arg(long)]
    explain: bool,
    /// The seed of the searches for settings under --adapt.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    adaptation: adaptation::Args,
}

/// Writes forecasts from inside the engine's callback, which cannot fail, and keeps the first error for later.
pub struct Printer {
    results: Results,
    format: Format,
    explains: bool,
    outcome: Result<()>,
}

#[derive(Serialize)]
struct Explained<'a> {
    #[serde(flatten)]
    forecast: &'a Forecast<'a>,
    explanation: String,
}

impl Printer {
    pub fn new(results: Results, format: Format, explains: bool) -> Self {
        Self { results, format, explains, outcome: Ok(()) }
    }

    pub fn write(&mut self, forecast: &Forecast<'_>) {
        if self.outcome.is_ok() {
            self.outcome = self.try_write(forecast);
        }
    }

    fn try_write(&mut self, forecast: &Forecast<'_>) -> Result<()> {
        match (self.format, self.explains) {
            (Format::Table, _) => {
                let mut line = serde_json::to_value(forecast)?;
                line["eta"] = if forecast.is_positive() { forecast.eta().to_string() } else { String::new() }.into();
                if self.explains {
                    line["explanation"] = forecast.explain().replace('\n', " | ").into();
                }
                self.results.write(&line)
            }
            (_, true) => self.results.write(&Explained { forecast, explanation: forecast.explain() }),
            (_, false) => self.results.write(forecast),
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        std::mem::replace(&mut self.outcome, Ok(()))?;
        self.results.flush()
    }

    pub fn finish(self) -> Result<()> {
        self.outcome.and_then(|()| self.results.finish())
    }
}

/// The rules of just these models' patterns, and of those that they are built on.
pub fn rules_of(all: &Rules, models: &[Model]) -> Rules {
    all.subset(&models.iter().map(|model| model.task().pattern()).collect::<Vec<_>>())
}

/// Checks that an input with these fields has all that the rules and the learned conditions read.
fn check_fields(rules: &Rules, models: &[Model], present: &[Text]) -> Result<()> {
    rules.check_fields(present)?;
    for model in models {
        let absent: Vec<_> =
            model.fields().into_iter().filter(|name| !present.iter().any(|field| field == name)).collect();
        if !absent.is_empty() {
            bail!(
                "the model of `{}` learned from `{}`, which the input lacks; supply that, or train again with --ignore {}",
                model.task().pattern(),
                absent.join("`, `"),
                absent.join(","),
            );
        }
    }
    Ok(())
}

pub fn run(args: Args) -> Result<Status> {
    args.input.check_distinct(&[&args.model], &[&args.adaptation.decisions])?;
    let named = || args.model.display().to_string();
    let bytes = std::fs::read(&args.model).with_context(|| format!("cannot read the model {}", named()))?;
    let models = Model::all_from_bytes(&bytes).with_context(named)?;
    let rules = rules_of(&Rules::parse(models[0].task().rules()).with_context(named)?, &models);

    let mut fields: BTreeMap<_, _> = models.iter().flat_map(|model| model.task().fields()).collect();
    for (name, kind) in rules.fields() {
        let known = fields.entry(name).or_default();
        *known = kind.or(*known);
    }
    let mut input = args.input.open(ReadOptions::new().fields(fields))?;
    let has_header = input.header().map(|header| check_fields(&rules, &models, header)).transpose()?.is_some();

    let builder = Engine::builder(&rules).max_delay(input.max_delay());
    let builder = args.adaptation.forecast(builder, args.seed, &args.input.inputs);
    let mut log = args.adaptation.log()?;
    let mut engine = models.iter().cloned().fold(builder, |builder, model| builder.forecast(model)).build()?;
    let mut printer = Printer::new(args.format.results(), args.format.get(), args.explain);
    let (mut forecasts, mut alerts, mut seen) = (0, 0, BTreeSet::new());
    let mut take = |printer: &mut Printer, output: Output<'_>| {
        log.note(&output);
        if let Output::Forecast(forecast) = output {
            (forecasts, alerts) = (forecasts + 1, alerts + u64::from(forecast.is_alert()));
            if forecast.is_alert() || !args.alerts {
                printer.write(&forecast);
            }
        }
    };
    while let Some(batch) = input.next_batch()? {
        seen.extend(batch.schema().names().iter().cloned());
        let pushed = engine.push_batch(&batch, |output| take(&mut printer, output));
        if let Some(now) = input.clock().filter(|_| batch.is_empty()) {
            engine.advance_to(now)?.for_each(|output| take(&mut printer, output));
        }
        printer.flush()?;
        pushed?;
    }
    engine.finish()?.for_each(|output| take(&mut printer, output));
    printer.finish()?;
    log.finish()?;

    if !has_header && !seen.is_empty() {
        check_fields(&rules, &models, &Vec::from_iter(seen)).unwrap_or_else(terminal::warn);
    }
    let scores = models.iter().map(|model| {
        let pattern = model.task().pattern();
        format!("{pattern} MCC {}", figure(engine.score(pattern).and_then(|score| score.mcc())))
    });
    terminal::summary(format_args!(
        "{}, {}; {}",
        counted(forecasts, "forecast", "forecasts"),
        counted(alerts, "alert", "alerts"),
        scores.collect::<Vec<_>>().join(", "),
    ));
    Ok(Status::Done)
}
