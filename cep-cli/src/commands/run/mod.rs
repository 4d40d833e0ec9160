//! `portent run`: recognises patterns.

mod outlets;
#[cfg(feature = "cluster")]
mod spread;
mod summary;

use std::{path::PathBuf, time::Instant};

use anyhow::Result;
use portent::{Engine, EngineBuilder, Rules, io::ReadOptions};

use self::{outlets::RunOutlets, summary::RunTotals};
use crate::{
    Status,
    checkpoint::{Checkpoint, CheckpointArgs},
    input::{Input, InputArgs},
    kafka,
    limits::LimitArgs,
    results::FormatArgs,
    rules,
    session::{Session, finding_at_limit},
    uncertainty,
    workers::WorkerArgs,
};

/// Recognise patterns in events, and print each match.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  portent run rules.cep events.csv\n  \
    tail -f events.jsonl | portent run rules.cep - --max-delay 5s --clock wall\n  \
    portent run rules.cep today.csv --checkpoint state --output matches.jsonl\n  \
    portent run rules.cep kafka://broker:9092/events -o kafka://broker:9092/matches --checkpoint state")]
pub struct Args {
    /// The rules file.
    #[arg(value_name = "RULES")]
    rules: PathBuf,
    /// Print how often each pattern matched, instead of the matches.
    #[arg(long)]
    count: bool,
    /// Let time run on when the input ends, so that open absences hold.
    #[arg(long)]
    close_at_end: bool,
    /// Write the results to this file (CSV if its name says so, else JSON Lines), or to kafka://BROKERS/TOPIC.
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the partial matches that time out to this file or topic.
    #[arg(long, value_name = "FILE")]
    expired: Option<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    uncertainty: uncertainty::Args,
    #[command(flatten)]
    checkpoint: CheckpointArgs,
    #[command(flatten)]
    workers: WorkerArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

impl Args {
    /// Kafka delivers at least once, so results from it or for it say which they are.
    fn has_ids(&self) -> bool {
        self.input.is_topic() || [&self.output, &self.expired].into_iter().flatten().any(|path| kafka::is_topic(path))
    }

    fn read_options(&self, rules: &Rules, saved: &Checkpoint) -> ReadOptions {
        self.checkpoint.read_options(saved).fields(rules.fields())
    }

    fn open_input(&self, input: &InputArgs, rules: &Rules, saved: &Checkpoint) -> Result<Input> {
        input.follow(self.read_options(rules, saved), saved.rejects.as_ref(), |header| Ok(rules.check_fields(header)?))
    }
}

/// Checks everything that can be refused before any file is written.
pub fn run(args: Args) -> Result<Status> {
    let started = Instant::now();
    let is_spread = args.workers.are_wanted()?;
    let read: Vec<_> = [&args.rules].into_iter().chain(&args.workers.hosts).map(PathBuf::as_path).collect();
    args.input.check_distinct(&read, &[&args.output, &args.expired, &args.checkpoint.checkpoint])?;
    args.checkpoint.check_output(args.output.as_deref(), args.format.format)?;
    let rules = rules::load(&args.rules)?;
    let builder = args.input.delay(Engine::builder(&rules).limits(args.limits.get().set_aside(true)));
    let builder = builder.count_only(args.count).expired(args.expired.is_some());
    let builder = uncertainty::configure(builder, &args.uncertainty, &rules, &args.rules)?;
    match is_spread {
        #[cfg(feature = "cluster")]
        true => spread::run(&args, &rules, &builder, started),
        _ => run_here(&args, &rules, builder, started),
    }
    .or_else(finding_at_limit)
}

fn run_here(args: &Args, rules: &Rules, builder: EngineBuilder, started: Instant) -> Result<Status> {
    let saved = args.checkpoint.load()?;
    let engine = args.checkpoint.engine(builder, &saved)?;
    let (input, outlets) =
        (args.open_input(&args.input.resumed_by(&engine), rules, &saved)?, RunOutlets::open(args, rules, &saved)?);
    let mut session = Session::new(engine, input, outlets, args.checkpoint.keeper(&saved)?);
    session.run(args.close_at_end)?;
    let Session { engine, input, outlets, events, has_lost_patterns, .. } = session;
    drop(input);
    let (statistics, unseen) = (&engine.statistics()[..], &engine.unseen());
    let is_whole = outlets.set_aside.is_empty() && !has_lost_patterns;
    outlets.finish(args.count.then_some(statistics))?;
    let (is_resumed, is_paused) =
        (engine.restored().is_some(), args.checkpoint.checkpoint.is_some() && !args.close_at_end);
    let status = RunTotals { statistics, unseen, events, is_resumed, is_paused }.print(started.elapsed());
    // The process is about to end, and freeing a large rulebook piece by piece takes a while.
    std::mem::forget(engine);
    Ok(if is_whole { status } else { Status::Finding })
}
