//! Refuses events whose probabilities or errors cannot be, such as a negative deviation.

use std::{ops::Range, sync::Arc};

use cep_core::{
    Batch, EventRef,
    expr::{Expr, Lanes, Op, OutputId, Program},
};
use cep_runtime::{MatchError, Validator};

use crate::readings::Readings;

#[derive(Debug)]
pub(crate) struct ReadingValidator {
    readings: Readings,
    /// Finds by column the few events that need a closer look.
    screen: Program,
    is_suspect: OutputId,
}

impl ReadingValidator {
    /// None if no event can be wrong.
    pub fn of(readings: &Readings) -> Option<Arc<dyn Validator>> {
        let (mut screen, suspects) = (Program::default(), Vec::from_iter(readings.suspects()));
        let is_suspect = (!suspects.is_empty()).then(|| screen.add(&Expr::Apply(Op::Or, suspects.into())))?;
        Some(Arc::new(Self { readings: readings.clone(), screen, is_suspect }))
    }
}

impl Validator for ReadingValidator {
    fn check(&self, event: EventRef<'_>) -> Result<(), MatchError> {
        self.readings.check(event).map_err(|(field, cause)| MatchError::bad_reading(field, cause))
    }

    fn first_refused(&self, batch: &Batch, range: Range<usize>) -> usize {
        let (mut lanes, mut marks) = (Lanes::default(), vec![0; range.len()]);
        self.screen.run(batch, range.clone(), &mut lanes);
        lanes.mark_true(self.is_suspect, batch, 1, &mut marks);
        let mut suspects = range.clone().zip(marks).filter(|&(_, mark)| mark != 0).map(|(index, _)| index);
        suspects.find(|&index| self.readings.check(batch.event(index)).is_err()).unwrap_or(range.end)
    }
}
