//! `portent run` on workers.

use std::time::Instant;

use anyhow::Result;
use portent::{EngineBuilder, Output, Rules, driver::Sink as _};
use serde::{Deserialize, Serialize};

use super::{Args, outlets::RunOutlets, summary::RunTotals};
use crate::{Status, results::json};

/// An output as a worker sends it.
#[derive(Serialize, Deserialize)]
enum SentLine {
    Match(String),
    Expired(String),
    Broken { assumption: String, rows: Vec<u64> },
    SetAside { pattern: String, message: String },
}

pub fn run(args: &Args, rules: &Rules, builder: &EngineBuilder, started: Instant) -> Result<Status> {
    let (has_ids, mut run) = (args.has_ids(), args.driving.start(&args.input)?);
    let workers = args.workers.plan(format!("run {has_ids}"))?.close_at_end(args.close_at_end);
    let (mut input, mut outlets) = if args.workers.is_helper() {
        (args.input.open_copy(run.read_options().fields(rules.fields()))?, None)
    } else {
        (Some(args.open_input(&args.input, rules, &mut run)?), Some(RunOutlets::open(args, rules, &run.checkpoint)?))
    };
    let render = move |output: Output<'_>| match &output {
        Output::Match(found) => Some(SentLine::Match(if has_ids { json(&output.with_id()) } else { json(found) })),
        Output::Expired(found) => Some(SentLine::Expired(if has_ids { json(&output.with_id()) } else { json(found) })),
        Output::BrokenAssumption(found) => {
            Some(SentLine::Broken { assumption: found.pattern().into(), rows: found.rows() })
        }
        Output::SetAside(key) => {
            Some(SentLine::SetAside { pattern: key.pattern.to_string(), message: key.to_string() })
        }
        _ => None,
    };
    let take = |lines: Vec<SentLine>| {
        let Some(outlets) = &mut outlets else { return Ok(()) };
        for line in lines {
            match line {
                SentLine::Match(json) => outlets.matches.write_json(&json)?,
                SentLine::Expired(json) => {
                    outlets.expired.iter_mut().try_for_each(|expired| expired.write_json(&json))?
                }
                SentLine::Broken { assumption, rows } => outlets.warn_once(&assumption, &rows),
                SentLine::SetAside { pattern, message } => outlets.set_aside.tell(&pattern, &message),
            }
        }
        outlets.flush().map_err(anyhow::Error::from_boxed)
    };
    let summary = args.workers.run((workers, builder), &mut input, render, take)?;
    let Some(((summary, outlets), input)) = summary.zip(outlets).zip(input) else { return Ok(Status::Done) };
    input.finish()?;
    drop(input);
    let (statistics, unseen, events) = (summary.statistics(), summary.unseen(), summary.events());
    let is_whole = outlets.set_aside.is_empty();
    outlets.finish(args.count.then_some(statistics))?;
    let status = RunTotals { statistics, unseen, events, is_resumed: false, is_paused: false }.print(started.elapsed());
    Ok(if is_whole { status } else { Status::Finding })
}
