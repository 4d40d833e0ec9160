//! `portent forecast` on workers.

use anyhow::Result;
use portent::{EngineBuilder, Output, adapt::Entry, driver::Driver};
use serde::{Deserialize, Serialize};

use super::{ForecastJob, ForecastOutlets, printer};
use crate::{Status, terminal, workers::job::Job};

/// An output as a worker sends it.
#[derive(Serialize, Deserialize)]
enum SentOutput {
    Shown {
        json: String,
        eta: String,
        is_alert: bool,
    },
    /// A forecast that `--alerts` leaves out.
    Hidden,
    Decision(Box<Entry>),
    SetAside {
        pattern: String,
        message: String,
    },
}

pub fn run(forecast: &ForecastJob<'_>, builder: &EngineBuilder) -> Result<Status> {
    let args = forecast.args;
    let (has_ids, only_alerts, explains) = (args.has_ids(), args.alerts, args.explain);
    let workers = args.workers.plan(format!("forecast {has_ids} {only_alerts} {explains}"))?;
    let render = move |output: Output<'_>| match &output {
        Output::Forecast(forecast) if only_alerts && !forecast.is_alert() => Some(SentOutput::Hidden),
        Output::Forecast(forecast) => {
            let line = printer::ForecastRow::new(forecast, has_ids.then(|| output.id()).flatten(), explains);
            Some(SentOutput::Shown {
                json: crate::results::json(&line),
                eta: line.eta(),
                is_alert: forecast.is_alert(),
            })
        }
        Output::Adaptation(entry) => Some(SentOutput::Decision(entry.clone())),
        Output::SetAside(key) => {
            Some(SentOutput::SetAside { pattern: key.pattern.to_string(), message: key.to_string() })
        }
        _ => None,
    };
    let job = Job { workers, builder, render };
    if args.workers.is_helper() {
        return job.help(&args.driving, &args.input, |run| forecast.read_options(run));
    }
    let mut run = args.driving.start(&args.input)?;
    let engine = run.engine(builder.clone())?;
    let mut input = forecast.open_input(&args.input.resumed_by(&engine), &mut run)?;
    let mut outlets = ForecastOutlets::open(forecast, &run.checkpoint)?;
    let summary =
        job.lead((run, Driver::new(engine)), &mut input, &mut outlets, write, || args.rules(&forecast.models))?;
    terminal::warn_of_keys(summary.unseen());
    let tasks = forecast.models.iter().map(|model| model.task());
    let scores = tasks.map(|task| summary.score_at(task.pattern(), task.horizon()).cloned().unwrap_or_default());
    forecast.conclude(&input, outlets, scores.collect())
}

fn write(outlets: &mut ForecastOutlets, sent: SentOutput) -> Result<()> {
    match sent {
        SentOutput::Shown { json, eta, is_alert } => {
            outlets.count(is_alert);
            outlets.printer.write_json(&json, eta)?;
        }
        SentOutput::Hidden => outlets.count(false),
        SentOutput::Decision(entry) => outlets.log.note(&Output::Adaptation(entry)),
        SentOutput::SetAside { pattern, message } => outlets.set_aside.tell(&pattern, &message),
    }
    Ok(())
}
