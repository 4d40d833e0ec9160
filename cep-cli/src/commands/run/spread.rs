//! `portent run` on workers.

use std::time::Instant;

use anyhow::Result;
use portent::{EngineBuilder, Output, Rules, driver::Driver};
use serde::{Deserialize, Serialize};

use super::{
    Args,
    outlets::{Extras, RunOutlets},
    summary::RunTotals,
};
use crate::{Status, report::matches::Example, results::json, workers::job::Job};

/// An output as a worker sends it.
#[derive(Serialize, Deserialize)]
enum SentLine {
    /// With what a report needs of it.
    Match(String, Option<Box<Example>>),
    Expired(String),
    Broken {
        assumption: String,
        rows: Vec<u64>,
    },
    SetAside {
        pattern: String,
        message: String,
    },
}

pub fn run(args: &Args, rules: &Rules, builder: &EngineBuilder, started: Instant) -> Result<Status> {
    let (extras, has_report) = (Extras::of(args), args.report.is_some());
    let workers = args.workers.plan(format!("run {extras:?} {has_report}"))?.close_at_end(args.close_at_end);
    let render = move |output: Output<'_>| match &output {
        Output::Match(found) => {
            Some(SentLine::Match(json(&extras.added_to(&output, found)), has_report.then(|| Example::of(found).into())))
        }
        Output::Expired(found) => Some(SentLine::Expired(json(&extras.added_to(&output, found)))),
        Output::BrokenAssumption(found) => {
            Some(SentLine::Broken { assumption: found.pattern().into(), rows: found.rows() })
        }
        Output::SetAside(key) => {
            Some(SentLine::SetAside { pattern: key.pattern.to_string(), message: key.to_string() })
        }
        _ => None,
    };
    let job = Job { workers, builder, render };
    if args.workers.is_helper() {
        return job.help(&args.driving, &args.input, |run| args.read_options(rules, run));
    }
    let mut run = args.driving.start(&args.input)?;
    let engine = run.engine(builder.clone())?;
    let mut input = args.open_input(&args.input.resumed_by(&engine), rules, &mut run)?;
    let mut outlets = RunOutlets::open(args, rules, &run.checkpoint)?;
    let (is_resumed, is_paused) = (engine.restored().is_some(), run.checkpoint.is_kept() && !args.close_at_end);
    let summary =
        job.lead((run, Driver::new(engine).close_at_end(args.close_at_end)), &mut input, &mut outlets, write, || {
            args.load_rules()
        })?;
    drop(input);
    let (statistics, unseen, events) = (summary.statistics(), summary.unseen(), summary.events());
    let is_whole = outlets.set_aside.is_empty() && summary.lost_patterns().is_empty();
    outlets.finish(args, events, statistics)?;
    let is_uncertain = rules.is_uncertain();
    let status = RunTotals { statistics, unseen, events, is_resumed, is_paused, is_uncertain }.print(started.elapsed());
    Ok(if is_whole { status } else { Status::Finding })
}

fn write(outlets: &mut RunOutlets, line: SentLine) -> Result<()> {
    match line {
        SentLine::Match(json, example) => {
            outlets.tally.iter_mut().zip(example).for_each(|(tally, example)| tally.add_example(*example));
            outlets.matches.write_json(&json)?;
        }
        SentLine::Expired(json) => outlets.expired.iter_mut().try_for_each(|expired| expired.write_json(&json))?,
        SentLine::Broken { assumption, rows } => outlets.warn_once(&assumption, &rows),
        SentLine::SetAside { pattern, message } => outlets.set_aside.tell(&pattern, &message),
    }
    Ok(())
}
