//! What stands in for adaptation in a build without it.

use crate::{
    Error, Time,
    engine::{forecasting::Forecasting, pipeline::Deliver},
};

#[derive(Clone, Debug, Default)]
pub(in crate::engine) struct Settings;

#[derive(Debug)]
pub(in crate::engine) struct Adapting;

impl Adapting {
    pub fn new(_: Settings, _: &mut Forecasting, _saved: &[u8]) -> Result<Self, Error> {
        Ok(Self)
    }

    #[inline]
    pub fn due(&self) -> Time {
        Time::MAX
    }

    pub fn advance(&mut self, _now: Time, _: &mut Forecasting, _: &mut impl Deliver) {}

    pub fn is_off(&self) -> bool {
        true
    }

    pub fn save(&self) -> Result<Vec<u8>, Error> {
        Ok(Vec::new())
    }
}
