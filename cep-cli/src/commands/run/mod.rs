//! `portent run`: recognises patterns.

mod outlets;
#[cfg(feature = "cluster")]
mod spread;
pub mod summary;

use std::{path::PathBuf, time::Instant};

use anyhow::Result;
use portent::{Engine, EngineBuilder, Rules, driver::Driver, io::ReadOptions};

use self::{outlets::RunOutlets, summary::RunTotals};
use crate::{
    Status,
    driving::{DrivingArgs, Run},
    input::{Input, InputArgs},
    kafka,
    limits::{LimitArgs, finding_at_limit},
    results::FormatArgs,
    rules, uncertainty,
    workers::WorkerArgs,
};

/// Recognise patterns in events, and print each match.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  portent run rules.cep events.csv\n  \
    portent run rules.cep events.csv --events --report matches.html\n  \
    portent run rules.cep events.jsonl --follow --max-delay 5s --clock wall\n  \
    portent run rules.cep today.csv --checkpoint state --output matches.jsonl\n  \
    portent run rules.cep kafka://broker:9092/events -o kafka://broker:9092/matches --checkpoint state")]
pub struct Args {
    #[command(flatten)]
    rules: rules::RulesArgs,
    /// Print how often each pattern matched, instead of the matches.
    #[arg(long)]
    count: bool,
    /// Give each match's events, under their steps' names and down to the input.
    #[arg(long, conflicts_with = "count")]
    events: bool,
    /// Write a page with the matches over time, by pattern and key, and a timeline of a few.
    #[arg(long, value_name = "FILE.html", conflicts_with = "count")]
    report: Option<PathBuf>,
    /// Let time run on when the input ends, so that open absences hold and open windows close.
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
    driving: DrivingArgs,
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

    fn load_rules(&self) -> Result<Rules> {
        let rules = self.rules.load()?;
        Ok(if self.events || self.report.is_some() { rules.keeping_events() } else { rules })
    }

    /// The fields that no rule reads are parsed only to be shown.
    fn read_options(&self, rules: &Rules, run: &Run) -> ReadOptions {
        let options = run.read_options();
        if self.events { options.expect_fields(rules.fields()) } else { options.fields(rules.fields()) }
    }

    fn open_input(&self, input: &InputArgs, rules: &Rules, run: &mut Run) -> Result<Input> {
        let options = self.read_options(rules, run);
        input.follow(options, &mut run.checkpoint, run.monitor.clone(), |header| Ok(rules.check_fields(header)?))
    }

    /// Reads the rules again, and the tables and networks that they name.
    fn reload(&self, engine: &mut Engine) -> Result<Option<Rules>> {
        let rules = self.load_rules()?;
        uncertainty::reload_networks(engine, &rules, self.rules.path()).map(|()| Some(rules))
    }
}

/// Checks everything that can be refused before any file is written.
pub fn run(mut args: Args) -> Result<Status> {
    args.rules.take_from(&mut args.input)?;
    let started = Instant::now();
    let is_spread = args.workers.are_wanted()?;
    let rules = args.load_rules()?;
    let read = Vec::from_iter(args.rules.files(&rules).into_iter().chain(args.workers.hosts.clone()));
    args.input.check_distinct(&read, &[&args.output, &args.expired, &args.report, &args.driving.checkpoint])?;
    args.driving.check_output(args.output.as_deref(), args.format.format)?;
    let builder = args.input.delay(Engine::builder(&rules).limits(args.limits.get().set_aside(true)));
    let builder = builder.count_only(args.count).expired(args.expired.is_some());
    let builder = uncertainty::configure(builder, &args.uncertainty, &rules, args.rules.path())?;
    match is_spread {
        #[cfg(feature = "cluster")]
        true => spread::run(&args, &rules, &builder, started),
        _ => run_here(&args, &rules, builder, started),
    }
    .or_else(finding_at_limit)
}

fn run_here(args: &Args, rules: &Rules, builder: EngineBuilder, started: Instant) -> Result<Status> {
    let mut run = args.driving.start(&args.input)?;
    let engine = run.engine(builder)?;
    let mut input = args.open_input(&args.input.resumed_by(&engine), rules, &mut run)?;
    let mut outlets = RunOutlets::open(args, rules, &run.checkpoint)?;
    let driver = Driver::new(engine).close_at_end(args.close_at_end);
    let driver = run.drive(driver, &mut input, &mut outlets, |engine| args.reload(engine))?;
    drop(input);
    let (events, is_whole, statistics) = (driver.events(), driver.is_whole(), &driver.statistics()[..]);
    let engine = driver.into_engine();
    let unseen = &engine.unseen();
    outlets.finish(args, events, statistics)?;
    let (is_resumed, is_paused) =
        (engine.restored().is_some(), args.driving.checkpoint.is_some() && !args.close_at_end);
    let is_uncertain = rules.is_uncertain();
    let status = RunTotals { statistics, unseen, events, is_resumed, is_paused, is_uncertain }.print(started.elapsed());
    // The process is about to end, and freeing a large rulebook piece by piece takes a while.
    std::mem::forget(engine);
    Ok(if is_whole { status } else { Status::Finding })
}
