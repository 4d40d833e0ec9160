//! The engine's forecasters.

use cep_automata::matcher::{KeyId, Matcher, Observation, Options};

use super::pipeline::Deliver;
use crate::{Changes, Error, Match, Rules, Time};

#[cfg(feature = "forecast")]
pub(crate) type Forecast<'a> = std::borrow::Cow<'a, ()>;
#[cfg(feature = "forecast")]
pub(crate) type Failure = std::convert::Infallible;

#[cfg(feature = "forecast")]
pub(crate) fn into_owned(forecast: Forecast<'_>) -> Forecast<'static> {
    std::borrow::Cow::Owned(*forecast)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Settings;

#[derive(Debug)]
pub(super) struct Forecasting;

impl Forecasting {
    /// `saved` is empty unless a snapshot held forecasters; `restored` says which patterns kept their state.
    pub fn new(
        _: Settings,
        _: &Rules,
        _: &Options,
        _: &mut Matcher,
        _saved: &[u8],
        _restored: Option<&Changes>,
    ) -> Result<Self, Error> {
        Ok(Self)
    }

    #[inline]
    pub fn observe(&mut self, _: &Observation<'_>, _: &mut impl Deliver) {}

    #[inline]
    pub fn on_match(&mut self, _: &Match<'_>) {}

    pub fn on_key_end(&mut self, _pattern: &str, _: KeyId, _: Time) {}

    /// Refuses rules that change or drop a pattern that is being forecast.
    pub fn check_rules(&self, _: &Rules) -> Result<(), Error> {
        Ok(())
    }

    pub fn save(&self) -> Result<Vec<u8>, Error> {
        Ok(Vec::new())
    }
}
