//! Matches the training data: once to choose the features, and once to record them.

use std::ops::Range;

use cep_automata::Rules;
use cep_core::{Batch, Listener, Text, Time};
use cep_runtime::{KeyId, Match, Matcher, Observation, Sink};

use crate::{
    Forecaster, Model, ModelError, Recording, Task, TrainError,
    features::survey::FieldSurvey,
    pace::PaceSurvey,
    progress::{RECORDING, TrainingProgress, tell},
    warm_start::WarmStart,
};

/// The events between two reports of progress.
const CHUNK: usize = 1 << 15;

/// Events in time order, with a callback that is told how far they have been read.
pub(crate) struct TrainingHistory<'a> {
    pub batches: &'a [Batch],
    pub listener: &'a Listener<TrainingProgress>,
}

impl TrainingHistory<'_> {
    pub fn len(&self) -> usize {
        self.batches.iter().map(Batch::len).sum()
    }

    /// The names of the events' fields, sorted.
    pub fn fields(&self) -> Vec<Text> {
        let mut fields: Vec<Text> = self.batches.iter().flat_map(|batch| batch.schema().names()).cloned().collect();
        fields.sort_unstable();
        fields.dedup();
        fields
    }

    /// Runs the events through a matcher, as one `part` of the training.
    pub fn replay(&self, matcher: &mut Matcher, sink: &mut dyn Sink, part: Range<f64>) -> Result<(), TrainError> {
        let (all, mut earlier, mut told) = (self.len(), 0, 0);
        tell(self.listener, &part, 0.0)?;
        for batch in self.batches {
            for start in (0..batch.len()).step_by(CHUNK) {
                let end = batch.len().min(start + CHUNK);
                matcher.push_batch(batch, start..end, sink).map_err(|refusal| TrainError::Refused {
                    row: batch.row(refusal.index).unwrap_or((earlier + refusal.index + 1) as u64),
                    cause: Box::new(refusal.error),
                })?;
                if earlier + end >= (told + CHUNK).min(all) {
                    told = earlier + end;
                    tell(self.listener, &part, told as f64 / all as f64)?;
                }
            }
            earlier += batch.len();
        }
        Ok(())
    }

    /// Sees the events through the very code that will forecast them. The matcher is a new one of these rules.
    pub fn record(
        &self,
        task: &Task,
        rules: &Rules,
        mut matcher: Matcher,
    ) -> Result<(Recording, WarmStart), TrainError> {
        let mut recorder = Recorder(Forecaster::new(Model::blank(task)));
        Forecaster::watch(std::slice::from_mut(&mut recorder.0), rules, &mut matcher).map_err(|error| match error {
            ModelError::Rules(error) => TrainError::Rules(error),
            _ => TrainError::OtherTask { pattern: task.pattern().to_owned() },
        })?;
        recorder.0.start_recording();
        self.replay(&mut matcher, &mut recorder, RECORDING)?;
        Ok((recorder.0.take_recording(matcher.clock()), recorder.0.into_warm_start(matcher.clock())))
    }
}

/// The first look at the events.
pub(crate) struct Surveyor<'a> {
    pub fields: FieldSurvey<'a>,
    pub pace: PaceSurvey,
}

impl Sink for Surveyor<'_> {
    fn on_match(&mut self, _: Match<'_>) {}

    fn on_observation(&mut self, observation: &Observation<'_>) {
        self.fields.note(observation.key_id(), observation.event());
        self.pace.note_event(observation.key_id(), observation.time(), observation.matched());
    }

    fn on_key_end(&mut self, _pattern: &str, key: KeyId, _: Time) {
        self.pace.note_end(key);
    }
}

struct Recorder(Forecaster);

impl Sink for Recorder {
    fn on_match(&mut self, found: Match<'_>) {
        if found.pattern() == self.0.model().task().pattern() {
            self.0.on_match(&found);
        }
    }

    fn on_observation(&mut self, observation: &Observation<'_>) {
        self.0.observe(observation);
    }

    fn on_key_end(&mut self, _pattern: &str, key: KeyId, time: Time) {
        self.0.on_key_end(key, time);
    }
}
