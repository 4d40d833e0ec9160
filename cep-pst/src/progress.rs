//! How far a training has come.

use std::ops::Range;

use cep_core::Listener;

use crate::TrainError;

/// The parts of a training, with about the shares of its time that they take.
pub(crate) const SURVEYING: Range<f64> = 0.0..0.03;
pub(crate) const RECORDING: Range<f64> = 0.03..0.08;
pub(crate) const SEARCHING: Range<f64> = 0.15..0.4;
pub(crate) const FITTING: Range<f64> = 0.4..0.99;

/// Is told what share of some work is done, and may cancel it.
pub(crate) type Report<'a> = &'a mut dyn FnMut(f64) -> Result<(), TrainError>;

/// What [`Trainer::on_progress`](crate::Trainer::on_progress) is told.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrainingProgress {
    share: f64,
}

impl TrainingProgress {
    /// About how much of the work is done. It rises from 0, and is 1 in the last call.
    pub fn share(&self) -> f64 {
        self.share
    }
}

/// Tells the host that this share of a part is done.
pub(crate) fn tell(listener: &Listener<TrainingProgress>, part: &Range<f64>, done: f64) -> Result<(), TrainError> {
    let share = (part.start + done * (part.end - part.start)).min(part.end);
    listener.tell(TrainingProgress { share }).continue_value().ok_or(TrainError::Cancelled)
}
