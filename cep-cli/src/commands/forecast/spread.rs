//! `portent forecast` on workers.

use anyhow::Result;
use portent::{EngineBuilder, Output, adapt::Entry, driver::Sink as _};
use serde::{Deserialize, Serialize};

use super::{ForecastJob, ForecastOutlets, printer};
use crate::Status;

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

pub fn run(job: &ForecastJob<'_>, builder: &EngineBuilder) -> Result<Status> {
    let (args, mut run) = (job.args, job.args.driving.start(&job.args.input)?);
    let (has_ids, only_alerts, explains) = (args.has_ids(), args.alerts, args.explain);
    let workers = args.workers.plan(format!("forecast {has_ids} {only_alerts} {explains}"))?;
    let (mut input, mut outlets) = if args.workers.is_helper() {
        (args.input.open_copy(job.read_options(&run))?, None)
    } else {
        (Some(job.open_input(&args.input, &mut run)?), Some(ForecastOutlets::open(args, &job.rules, &run.checkpoint)?))
    };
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
    let take = |lines: Vec<SentOutput>| {
        let Some(outlets) = &mut outlets else { return Ok(()) };
        for line in lines {
            match line {
                SentOutput::Shown { json, eta, is_alert } => {
                    outlets.count(is_alert);
                    outlets.printer.write_json(&json, eta)?;
                }
                SentOutput::Hidden => outlets.count(false),
                SentOutput::Decision(entry) => outlets.log.note(&Output::Adaptation(entry)),
                SentOutput::SetAside { pattern, message } => outlets.set_aside.tell(&pattern, &message),
            }
        }
        outlets.flush().map_err(anyhow::Error::from_boxed)
    };
    let summary = args.workers.run((workers, builder), &mut input, render, take)?;
    let Some(((summary, outlets), input)) = summary.zip(outlets).zip(input) else { return Ok(Status::Done) };
    input.finish()?;
    job.conclude(&input, outlets, |pattern| summary.score(pattern)?.mcc())
}
