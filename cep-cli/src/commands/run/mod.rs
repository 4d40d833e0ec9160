//! `portent run`: recognises patterns.

mod outlets;
mod summary;

use std::{path::PathBuf, time::Instant};

use anyhow::{Result, anyhow};
use portent::{Batch, Engine, Error, Limits, MatchError, io::ReadOptions};

use self::outlets::Outlets;
use crate::{
    Status, Usage,
    checkpoint::{Checkpoint, CheckpointArgs, Keeper},
    input::{Input, InputArgs},
    results::{Format, FormatArgs},
    rules, terminal, uncertainty,
};

const BATCH_EVENTS: usize = 4096;

/// Recognise patterns in events, and print each match.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  portent run rules.cep events.csv\n  \
    tail -f events.jsonl | portent run rules.cep - --max-delay 5s --clock wall\n  \
    portent run rules.cep today.csv --checkpoint state --output matches.jsonl")]
pub struct Args {
    /// The rule file.
    #[arg(value_name = "RULES")]
    rules: PathBuf,
    /// Print how often each pattern matched, instead of the matches.
    #[arg(long)]
    count: bool,
    /// Let time run on when the input ends, so that open absences hold.
    #[arg(long)]
    close_at_end: bool,
    /// Write the results to this file: CSV if its name says so, else JSON Lines.
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the partial matches that time out to this file.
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
    limits: LimitArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits, for each pattern")]
struct LimitArgs {
    /// The most partial matches.
    #[arg(long, value_name = "N")]
    max_partial_matches: Option<usize>,
    /// The most keys that hold state.
    #[arg(long, value_name = "N")]
    max_keys: Option<usize>,
    /// The most events that are remembered.
    #[arg(long, value_name = "N")]
    max_kept_events: Option<usize>,
    /// The most combinations tried under `select any` between two matches.
    #[arg(long, value_name = "N")]
    max_search_steps: Option<usize>,
    /// At a limit, drop the oldest state and go on.
    #[arg(long)]
    shed_oldest: bool,
}

impl LimitArgs {
    fn get(&self) -> Limits {
        let limits = Limits::default().shed_oldest(self.shed_oldest);
        let limits = self.max_partial_matches.into_iter().fold(limits, Limits::max_partial_matches);
        let limits = self.max_keys.into_iter().fold(limits, Limits::max_keys);
        let limits = self.max_kept_events.into_iter().fold(limits, Limits::max_kept_events);
        self.max_search_steps.into_iter().fold(limits, Limits::max_search_steps)
    }
}

pub fn run(args: Args) -> Result<Status> {
    let started = Instant::now();
    let mut session = Session::start(&args)?;
    let ended = session.read().and_then(|is_stopped| session.end(is_stopped, args.close_at_end));
    let Session { engine, input, outlets, events, keeper } = session;
    match ended {
        Err(error) if is_limit(&error) => {
            terminal::error(format_args!(
                "{error:#}\nThe results are incomplete. `portent run --help` lists the limits."
            ));
            return Ok(Status::Finding);
        }
        ended => ended?,
    }
    drop(input);
    let statistics = engine.statistics();
    outlets.finish(args.count.then_some(&statistics))?;
    let is_paused = keeper.is_some() && !args.close_at_end;
    Ok(summary::print(&engine, &statistics, events, started.elapsed(), is_paused))
}

fn is_limit(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Limit(_)))
}

struct Session {
    engine: Engine,
    input: Input,
    outlets: Outlets,
    keeper: Option<Keeper>,
    events: u64,
}

impl Session {
    /// Checks everything that can be refused before any file is written.
    fn start(args: &Args) -> Result<Self> {
        let CheckpointArgs { checkpoint, checkpoint_every } = &args.checkpoint;
        args.input.check_distinct(&[&args.rules], &[&args.output, &args.expired, checkpoint])?;
        if checkpoint.is_some() && args.output.is_some() && args.format.format == Some(Format::Table) {
            return Err(
                Usage("a table cannot be resumed; with --checkpoint, write --output as jsonl or csv".into()).into()
            );
        }
        let rules = rules::load(&args.rules)?;
        let saved = args.checkpoint.load()?;
        let builder = Engine::builder(&rules).limits(args.limits.get()).max_delay(args.input.max_delay());
        let builder = builder.count_only(args.count).expired(args.expired.is_some());
        let builder = uncertainty::configure(builder, &args.uncertainty, &rules, &args.rules)?;
        let engine = args.checkpoint.engine(builder, &saved)?;

        let batch_size = checkpoint_every.map_or(BATCH_EVENTS, |every| every.get().min(BATCH_EVENTS));
        let options = ReadOptions::new().fields(rules.fields()).batch_size(batch_size).resume(saved.position.clone());
        let input = args.input.resume(&rules, options, saved.rejects.as_ref())?;
        let outlets = Outlets::open(args, &rules, &saved)?;
        let mut session = Self { engine, input, outlets, keeper: args.checkpoint.keeper()?, events: 0 };
        session.save()?;
        Ok(session)
    }

    /// Feeds the engine until the input ends. Returns whether a signal stopped it first.
    fn read(&mut self) -> Result<bool> {
        while let Some(batch) = self.input.next_batch()? {
            self.push(&batch)?;
            if let Some(now) = batch.is_empty().then(|| self.input.clock()).flatten() {
                self.engine.advance_to(now)?.for_each(|output| self.outlets.take(output));
            }
            self.settle()?;
            self.events += batch.len() as u64;
            if self.keeper.as_ref().is_some_and(Keeper::should_stop) {
                return Ok(true);
            }
            if self.keeper.as_mut().is_some_and(|keeper| keeper.is_due_after(batch.len())) {
                self.save()?;
            }
        }
        Ok(false)
    }

    fn push(&mut self, batch: &Batch) -> Result<()> {
        let mut next = 0;
        loop {
            let refused = match self.engine.push_range(batch, next..batch.len(), |output| self.outlets.take(output)) {
                Err(Error::Refused(refused)) => refused,
                other => return Ok(other?),
            };
            let place = || self.input.place_of(refused.event());
            match refused.cause() {
                cause @ MatchError::Limit { .. } => {
                    return Err(anyhow!(Error::Limit(cause.clone().into())).context(place()));
                }
                cause if cause.event_was_taken() => return Err(anyhow!("{}: {cause}", place())),
                cause => self.input.reject(refused.event(), &cause.to_string())?,
            }
            next = refused.index().map_or(batch.len(), |index| index + 1);
        }
    }

    /// Hands over the outputs so far.
    fn settle(&mut self) -> Result<()> {
        for event in self.outlets.flush()? {
            self.input.reject(&event, &format!("the event at {} is late", event.time()))?;
        }
        Ok(())
    }

    fn save(&mut self) -> Result<()> {
        let Some(keeper) = &mut self.keeper else { return Ok(()) };
        let ((output, expired), (position, rejects)) = (self.outlets.commit()?, self.input.commit()?);
        keeper.save(&Checkpoint { engine: self.engine.snapshot()?, position, output, expired, rejects })
    }

    /// With a checkpoint the end is a pause. It is saved before any closing, which is thus safe to repeat.
    fn end(&mut self, is_stopped: bool, closes: bool) -> Result<()> {
        self.save()?;
        if is_stopped {
            terminal::note("stopped and saved; the same command goes on from here");
        } else if closes || self.keeper.is_none() {
            let outputs = if closes { self.engine.close() } else { self.engine.finish() };
            outputs?.for_each(|output| self.outlets.take(output));
        }
        self.settle()
    }
}
