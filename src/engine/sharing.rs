//! An engine's settings as a job on workers.

mod intake;
mod merge;
mod share;

use std::sync::Arc;

use cep_cluster::workers::{Assignment, Evaluator, Fault, Intake, Job, Origin, Outbox};
use cep_core::ReorderBuffer;
use cep_runtime::Matcher;

pub(crate) use self::share::{TALLY, Tally};
use self::{intake::Front, share::Share};
use super::{EngineBuilder, snapshot::Snapshot};
use crate::{Batch, Error, Event, MatchError, Output, Rules, Span};

/// Turns an output into a record, if the host wants it.
pub(crate) type Keep = dyn Fn(Output<'_>, Origin, &mut Outbox) + Send + Sync;

pub(crate) struct SharedJob {
    builder: EngineBuilder,
    /// Has all of the rules, and only checks events.
    judge: Arc<Matcher>,
    closes: bool,
    indivisible: Option<&'static str>,
    fingerprint: Vec<u8>,
    /// A snapshot without the events that it held back.
    start: Option<Vec<u8>>,
    /// Those, and the row of the next event.
    front: (ReorderBuffer, Option<Event>, u64),
    keep: Arc<Keep>,
}

impl SharedJob {
    /// With a snapshot it is resumable. An empty one stands for an engine that has seen nothing.
    pub fn new(
        builder: &EngineBuilder,
        snapshot: Option<&[u8]>,
        closes: bool,
        label: &str,
        keep: Arc<Keep>,
    ) -> Result<Self, Error> {
        let (fresh, EngineBuilder { rules, options, features, max_jump, .. }) = (builder.clone().build()?, builder);
        let indivisible = if fresh.pipeline.observers.due() != crate::Time::MAX {
            Some("adaptation learns from all the keys at once")
        } else {
            (snapshot.is_some() && rules.is_uncertain()).then_some("uncertain state cannot be saved in shares")
        };
        let patterns = rules.patterns().iter().chain(rules.assumptions());
        let patterns: Vec<_> = patterns.map(|pattern| (&pattern.name, &pattern.fingerprint)).collect();
        let tables: Vec<_> = rules.tables().map(|(_, rows)| rows.map(|rows| rows.checksum())).collect();
        let values = (Vec::from_iter(rules.parameters()), tables);
        let settings = (
            patterns,
            rules.declarations(),
            values,
            options,
            features.describe(),
            max_jump,
            closes,
            indivisible,
            label,
        );
        // A checksum over bytes that end with their own would not depend on them.
        let models = fresh.pipeline.observers.all.first().map(|observer| observer.save()).transpose()?;
        let mut fingerprint = [format!("{settings:?}").into_bytes(), models.unwrap_or_default()].concat();
        fingerprint.reverse();

        // It is restored whole, which migrates it and settles what the rules' changes leave of it.
        let restored = snapshot.filter(|bytes| !bytes.is_empty()).map(|bytes| builder.clone().restore(bytes));
        let restored = restored.transpose()?;
        let pipeline = &restored.as_ref().unwrap_or(&fresh).pipeline;
        let row = pipeline.next_row();
        let leap =
            pipeline.leaps.waiting.clone().map(|leap| if leap.rows().is_empty() { leap.with_row(row) } else { leap });
        let mut front = (pipeline.reorder.clone(), leap.clone(), row + u64::from(leap.is_some()));
        front.0.advance_to(pipeline.watermark());
        let without_buffer =
            |saved| Snapshot { reorder: ReorderBuffer::new(Span::ZERO), leap: None, ..saved }.to_bytes();
        let start = snapshot.map(|_| Snapshot::of(pipeline).and_then(without_buffer)).transpose()?;
        let judge = Arc::new(fresh.pipeline.matcher);
        Ok(Self { builder: builder.clone(), judge, closes, indivisible, fingerprint, start, front, keep })
    }
}

impl Job for SharedJob {
    fn rules(&self) -> &Rules {
        &self.builder.rules
    }

    fn closes(&self) -> bool {
        self.closes
    }

    fn max_jump(&self) -> Span {
        self.builder.max_jump
    }

    fn indivisible(&self) -> Option<&str> {
        self.indivisible
    }

    fn fingerprint(&self) -> &[u8] {
        &self.fingerprint
    }

    fn start(&self) -> Option<&[u8]> {
        self.start.as_deref()
    }

    fn intake(&self) -> Box<dyn Intake> {
        Box::new(Front::new(self))
    }

    fn first_refused(&self, batch: &Batch, from: usize) -> Option<(usize, MatchError)> {
        self.judge.first_refused(batch, from..batch.len())
    }

    fn evaluator(&self, assignment: Assignment<'_>) -> Result<Box<dyn Evaluator>, Fault> {
        Ok(Box::new(Share::new(self, &assignment)?))
    }
}

fn fault(error: impl Into<Error>) -> Fault {
    let error = error.into();
    let cause = match &error {
        Error::Refused(refused) => Some(refused.cause()),
        Error::Limit(cause) => Some(&**cause),
        _ => None,
    };
    match cause {
        Some(MatchError::Limit { pattern, .. }) => Fault::Limit(error.to_string(), pattern.clone()),
        _ => Fault::Other(error.to_string()),
    }
}

/// The plan runs such patterns on one worker.
fn undividable() -> Fault {
    Fault::Other("the state of a pattern cannot be shared among workers".into())
}
