//! What stands in for forecasting in a build without it.

use cep_automata::matcher::{KeyId, Matcher, Observation, Options};

use crate::{Changes, Error, Match, Rules, Time, engine::pipeline::Deliver};

#[derive(Clone, Debug, Default)]
pub(in crate::engine) struct Settings;

impl Settings {
    #[cfg(feature = "cluster")]
    pub fn keep_only(&mut self, _: &[crate::Text]) {}
}

#[derive(Debug)]
pub(in crate::engine) struct Forecasting;

impl Forecasting {
    pub fn new(
        _: Settings,
        _: &Rules,
        _: &Options,
        _: &mut Matcher,
        _: &[u8],
        _: Option<&Changes>,
    ) -> Result<Self, Error> {
        Ok(Self)
    }

    pub fn observe(&mut self, _: &Observation<'_>, _: &mut impl Deliver) {}

    #[inline]
    pub fn on_match(&mut self, _: &Match<'_>) {}

    pub fn on_key_end(&mut self, _: &str, _: KeyId, _: Time) {}

    pub fn check_rules(&self, _: &Rules) -> Result<(), Error> {
        Ok(())
    }

    pub fn is_off(&self) -> bool {
        true
    }

    pub fn save(&self) -> Result<Vec<u8>, Error> {
        Ok(Vec::new())
    }
}
