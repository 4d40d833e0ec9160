//! Feeds an engine from an input, and saves it as it goes. `run` and `forecast` differ only in their outlets.

use std::fmt;

use anyhow::{Result, anyhow};
use portent::{Batch, Engine, Error, Event, MatchError, Output, Text, Time, io::Reject};

use crate::{
    Status,
    checkpoint::{Checkpoint, Keeper},
    input::Input,
    limits,
    results::Written,
    terminal,
};

/// Where a command's outputs go.
pub trait Outlets {
    /// The engine's callback cannot fail, so the first error waits for [`flush`](Self::flush).
    fn take(&mut self, output: Output<'_>);

    /// Hands over what has been written.
    fn flush(&mut self) -> Result<()>;

    /// Makes it last, and says how long the file of results is, and the one beside it.
    fn commit(&mut self) -> Result<(Option<Written>, Option<Written>)>;
}

/// A pattern has reached a limit. Ends the program with status 3.
#[derive(Debug)]
pub struct LimitReached(pub String);

impl fmt::Display for LimitReached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for LimitReached {}

/// Reports a limit as a finding, and passes on any other error.
pub fn finding_at_limit(error: anyhow::Error) -> Result<Status> {
    if !error.is::<LimitReached>() && !matches!(error.downcast_ref(), Some(Error::Limit(_))) {
        return Err(error);
    }
    terminal::error(format_args!("{}\nThe results are incomplete.", limits::as_flags(&format!("{error:#}"))));
    Ok(Status::Finding)
}

pub struct Session<O> {
    pub engine: Engine,
    pub input: Input,
    pub outlets: O,
    pub events: u64,
    /// Whether a pattern was stopped at a limit, and the others went on.
    pub has_lost_patterns: bool,
    keeper: Option<Keeper>,
    late: Vec<Event>,
}

fn to<'a>(outlets: &'a mut impl Outlets, late: &'a mut Vec<Event>) -> impl FnMut(Output<'_>) + 'a {
    |output| match output {
        Output::Late(event) => late.push(*event),
        other => outlets.take(other),
    }
}

impl<O: Outlets> Session<O> {
    pub fn new(engine: Engine, input: Input, outlets: O, keeper: Option<Keeper>) -> Self {
        Self { engine, input, outlets, events: 0, has_lost_patterns: false, keeper, late: Vec::new() }
    }

    /// Runs until the input ends or a signal stops it. With a checkpoint the end is a pause, which is saved before any
    /// closing, so that is safe to repeat.
    pub fn run(&mut self, closes: bool) -> Result<()> {
        self.save()?;
        let is_stopped = self.read()?;
        self.save()?;
        if is_stopped {
            terminal::note("stopped and saved; the same command goes on from here");
        } else if closes || self.keeper.is_none() {
            while let Err(error) = self.engine.end(closes, to(&mut self.outlets, &mut self.late)) {
                self.get_past(&error)?;
            }
        }
        self.settle()?;
        self.input.finish()
    }

    /// Feeds the engine until the input ends. Returns whether a signal stopped it first.
    fn read(&mut self) -> Result<bool> {
        while let Some(batch) = self.input.next_batch()? {
            self.push(&batch)?;
            if let Some(now) = batch.is_empty().then(|| self.input.clock()).flatten() {
                self.advance_to(now)?;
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
        while let Err(error) = self.engine.push_range(batch, next..batch.len(), to(&mut self.outlets, &mut self.late)) {
            self.get_past(&error)?;
            let Error::Refused(refused) = &error else { return Err(error.into()) };
            next = refused.index().map_or(batch.len(), |index| index + 1);
        }
        Ok(())
    }

    fn advance_to(&mut self, time: Time) -> Result<()> {
        let mut errors = Vec::new();
        for output in self.engine.advance_to(time)? {
            match output {
                Output::Error(error) => errors.push(error),
                other => to(&mut self.outlets, &mut self.late)(other),
            }
        }
        errors.iter().try_for_each(|error| self.get_past(error))
    }

    /// Deals with an error of the engine, unless it must end the run.
    fn get_past(&mut self, error: &Error) -> Result<()> {
        let (cause, message) = match error {
            Error::Refused(refused) if !refused.was_taken() && !matches!(refused.cause(), MatchError::Limit { .. }) => {
                return self.input.reject(refused.event(), &refused.cause().to_string());
            }
            Error::Refused(it) => (it.cause(), format!("{}: {}", self.input.place_of(it.event()), it.cause())),
            Error::Limit(cause) => (&**cause, cause.to_string()),
            other => return Err(anyhow!(other.to_string())),
        };
        match cause {
            MatchError::Limit { pattern: Some(pattern), .. } if self.stop_pattern(pattern) => {
                let message = limits::as_flags(&message);
                terminal::warn(format_args!("{message}. It stops here, with any built on it; the others go on"));
                Ok(())
            }
            MatchError::Limit { .. } => Err(LimitReached(message).into()),
            _ => Err(anyhow!(message)),
        }
    }

    /// A pattern that has missed an event could take that for its absence, so it cannot go on. False if no other can.
    fn stop_pattern(&mut self, pattern: &Text) -> bool {
        let (rules, mut stopped, mut others) = (self.engine.rules(), vec![pattern], Vec::new());
        for other in rules.patterns().iter().chain(rules.assumptions()) {
            if other.name == *pattern || other.inputs.iter().any(|input| stopped.contains(&input)) {
                stopped.push(&other.name);
            } else {
                others.push(other.name.as_str());
            }
        }
        let rest = (!others.is_empty()).then(|| rules.subset(&others));
        let goes_on = rest.is_some_and(|rest| self.engine.set_rules(&rest).is_ok());
        self.has_lost_patterns |= goes_on;
        goes_on
    }

    /// Hands over the outputs so far.
    fn settle(&mut self) -> Result<()> {
        self.outlets.flush()?;
        self.late.drain(..).try_for_each(|event| self.input.reject(&event, &Reject::why_late(&event)))
    }

    /// The output is made to last, then the checkpoint, and only then are a topic's offsets committed.
    fn save(&mut self) -> Result<()> {
        let Some(keeper) = &mut self.keeper else { return Ok(()) };
        let ((output, beside), (position, rejects)) = (self.outlets.commit()?, self.input.commit()?);
        keeper.save(Checkpoint { engine: self.engine.snapshot()?, position, output, beside, rejects })?;
        crate::kafka::commit(&self.input.reader)
    }
}
