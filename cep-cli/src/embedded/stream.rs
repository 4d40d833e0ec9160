//! An engine that is set up by flags, and takes frames.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use portent::{Batch, Engine, EngineBuilder, Span, Time, TimeUnit, Value, io::ReadOptions};

use super::{Collected, Events, Models, Rulebook, parse, with_parameter};
use crate::{
    adaptation,
    alerting::AlertArgs,
    commands::forecast::check_fields,
    input::{InputArgs, delay, jump},
    limits::LimitArgs,
    terminal, uncertainty, watcher,
};

#[derive(clap::Args)]
struct EngineArgs {
    #[arg(long)]
    time: Option<String>,
    #[arg(long)]
    time_unit: Option<TimeUnit>,
    #[arg(long, value_parser = delay)]
    max_delay: Option<Span>,
    #[arg(long, value_parser = jump)]
    max_jump: Option<Span>,
    #[arg(long)]
    expired: bool,
    #[command(flatten)]
    uncertainty: uncertainty::Args,
    #[command(flatten)]
    alerting: AlertArgs,
    #[command(flatten)]
    adaptation: adaptation::Args,
    #[command(flatten)]
    limits: LimitArgs,
}

/// An engine for events that come over time.
pub struct Stream {
    /// The engine.
    pub engine: Engine,
    book: Rulebook,
    time_unit: Option<TimeUnit>,
}

impl Stream {
    /// An engine that recognises, afresh or from a snapshot.
    pub fn new(book: &Rulebook, flags: &[String], snapshot: Option<&[u8]>) -> Result<Self> {
        let (args, rules) = (parse::<EngineArgs>(flags, [])?, book.loaded()?);
        Self::build(
            book,
            uncertainty::configure(Engine::builder(&rules), &args.uncertainty, &rules, &book.place)?,
            &args,
            snapshot,
        )
    }

    /// One that forecasts too.
    pub fn forecasting(models: &Models, flags: &[String], snapshot: Option<&[u8]>) -> Result<Self> {
        let (args, (_, builder)) = (parse::<EngineArgs>(flags, [])?, models.builder()?);
        let builder = args.adaptation.forecast(args.alerting.apply(builder), args.uncertainty.seed, false);
        Self::build(&models.book, builder, &args, snapshot)
    }

    fn build(book: &Rulebook, builder: EngineBuilder, args: &EngineArgs, snapshot: Option<&[u8]>) -> Result<Self> {
        let mut builder = builder.limits(args.limits.get().set_aside(true)).expired(args.expired);
        builder = args.time.as_deref().into_iter().fold(builder, |builder, name| builder.time_field(name));
        builder = args.time_unit.into_iter().fold(builder, |builder, unit| builder.time_unit(unit));
        builder = args.max_delay.into_iter().fold(builder, |builder, delay| builder.max_delay(delay));
        builder = args.max_jump.into_iter().fold(builder, |builder, jump| builder.max_jump(jump));
        let engine = match snapshot {
            Some(snapshot) => builder.restore(snapshot)?,
            None => builder.build()?,
        };
        crate::driving::tell_of_changes(&engine);
        Ok(Self { engine, book: book.clone(), time_unit: args.time_unit })
    }

    /// Its rules, with their present tables and parameters.
    pub fn book(&self) -> Rulebook {
        self.book.with(self.engine.rules().detached())
    }

    /// The models in use, with those rules.
    pub fn models(&self) -> Option<Models> {
        let all = Vec::from_iter(self.engine.models().cloned());
        (!all.is_empty()).then(|| Models { book: self.book(), all })
    }

    /// Replaces a parameter, as [`with_parameter`] reads its value.
    pub fn set_parameter(&mut self, name: &str, value: Value) -> Result<()> {
        let read = with_parameter(&self.engine.rules().detached(), name, value)?;
        let mut values = read.parameters().filter(|(known, _)| *known == name);
        Ok(values.try_for_each(|(name, value)| self.engine.set_parameter(name, value))?)
    }

    /// Reads a time as that of an event is read.
    pub fn time(&self, value: &Value) -> Result<Time> {
        Ok(TimeUnit::time_of(self.time_unit, value)?)
    }

    /// Takes rows in their own order, and numbers them on from the events before.
    ///
    /// An input that cannot be read leaves the engine as it was. Otherwise the outputs come with any error that
    /// ended the call early.
    pub fn push_batch(&mut self, events: &Events, flags: &[String]) -> Result<(Collected, Result<()>)> {
        let mut args = parse::<InputArgs>(flags, events.paths())?;
        args.frame = events.frame();
        let (rules, models) = (self.engine.rules().clone(), Vec::from_iter(self.engine.models().cloned()));
        // It is for the engine to say which events are late.
        let options = ReadOptions::new().max_delay(Span::MAX).max_jump(Span::MAX);
        let learned_from = models.iter().flat_map(|model| model.task().fields());
        let mut input = args.open_for(&rules, options.expect_fields(learned_from))?;
        input.header().map_or(Ok(()), |header| check_fields(&rules, &models, header))?;
        let mut batches = Vec::new();
        while let Some(batch) = input.next_batch()? {
            batches.push(Batch::from_columns(batch.schema(), batch.times().into(), batch.columns().into())?);
        }
        if !models.is_empty() && !input.fields.is_empty() {
            check_fields(&rules, &models, &Vec::from_iter(input.fields.clone())).unwrap_or_else(terminal::warn);
        }

        let (mut collected, stop) = (Collected::new(&rules, &models, false), watcher::stop());
        let bar = terminal::progress("matching", Some(batches.len() as u64));
        let pushed = batches.into_iter().take_while(|_| !stop.load(Relaxed)).try_for_each(|batch| {
            let pushed = self.engine.push_batch(&batch, |output| collected.add(output));
            collected.events += match &pushed {
                Err(portent::Error::Refused(it)) => it.index().unwrap_or_default() + usize::from(it.was_taken()),
                _ => batch.len(),
            } as u64;
            bar.inc(1);
            pushed
        });
        collected.conclude();
        Ok((collected, pushed.map_err(Into::into)))
    }
}
