//! Keeps the engine's forecasters good under drift.

use super::{forecasting::Forecasting, pipeline::Deliver};
use crate::{Error, Time};

#[cfg(feature = "adapt")]
pub(crate) type Entry = ();
#[cfg(feature = "adapt")]
pub(crate) type Failure = std::convert::Infallible;

#[derive(Clone, Debug, Default)]
pub(super) struct Settings;

#[derive(Debug)]
pub(super) struct Adapting;

impl Adapting {
    /// `saved` is empty unless a snapshot held this state.
    pub fn new(_: Settings, _: &mut Forecasting, _saved: &[u8]) -> Result<Self, Error> {
        Ok(Self)
    }

    /// [`advance`](Self::advance) is called before the first event at or after this time.
    #[inline]
    pub fn due(&self) -> Time {
        Time::MAX
    }

    pub fn advance(&mut self, _now: Time, _: &mut Forecasting, _: &mut impl Deliver) {}

    pub fn save(&self) -> Result<Vec<u8>, Error> {
        Ok(Vec::new())
    }
}
