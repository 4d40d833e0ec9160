//! The optional capabilities. Each gives the engine operators or an observer, and only this file asks which are built.

#[cfg(feature = "adapt")]
mod adapting;
#[cfg(feature = "forecast")]
mod forecasting;
#[cfg(feature = "uncertain")]
mod uncertainty;

use cep_runtime::{Matcher, MatcherState, Operators, Options, version_1::Member};

use super::observer::Observer;
use crate::{Changes, Engine, Error, Rules};

/// The name of each kind of observer, and whether this build has it.
pub(super) const OBSERVERS: [(&str, bool); 2] =
    [("forecast", cfg!(feature = "forecast")), ("adapt", cfg!(feature = "adapt"))];

/// Their settings.
#[derive(Clone, Debug, Default)]
pub(super) struct Features {
    #[cfg(feature = "forecast")]
    models: Vec<cep_pst::Model>,
    #[cfg(feature = "forecast")]
    alerting: cep_pst::Alerting,
    #[cfg(feature = "adapt")]
    adaptation: Option<cep_adapt::Adaptation>,
    #[cfg(feature = "uncertain")]
    uncertainty: cep_uncertain::Uncertainty,
}

/// What an observer is set up from.
#[cfg_attr(not(feature = "forecast"), expect(dead_code, reason = "this build has no observers"))]
pub(super) struct Setup<'a> {
    pub rules: &'a Rules,
    pub options: &'a Options,
    pub matcher: &'a mut Matcher,
    /// The state of each observer in a snapshot, by name.
    pub saved: &'a [(String, Vec<u8>)],
    /// Which patterns kept their state.
    pub restored: Option<&'a Changes>,
    /// Whether the clock has been set back since.
    pub is_set_back: bool,
}

impl Engine {
    /// Gathering a list takes time, so a host's values get only those that the rules or a model read.
    pub(super) fn convert_lists_that_are_read(&mut self) {
        let fields = self.rules.fields().into_iter();
        #[cfg(feature = "forecast")]
        let fields = fields.chain(Vec::from_iter(self.models().flat_map(|model| model.task().fields())));
        self.converter.list_only(fields.map(|field| field.name));
    }
}

impl Features {
    pub fn operators(&self, rules: &Rules, options: &Options) -> Result<Operators, Error> {
        if !rules.is_uncertain() {
            return Ok(Operators::exact(rules, options));
        }
        cfg_select! {
            feature = "uncertain" => Ok(cep_uncertain::operators(rules, &self.uncertainty, options)?),
            _ => Err(Error::MissingFeature { feature: "uncertain", needed_by: "uncertain rules need" }),
        }
    }

    /// Takes the settings of the observers, and leaves the others.
    #[cfg_attr(not(feature = "forecast"), expect(unused_variables, unused_mut, reason = "this build has none"))]
    pub fn observers(&mut self, mut setup: Setup<'_>) -> Result<Vec<Box<dyn Observer>>, Error> {
        let mut all = Vec::new();
        #[cfg(feature = "forecast")]
        all.extend(forecasting::observer(std::mem::take(&mut self.models), self.alerting, &mut setup)?);
        #[cfg(feature = "adapt")]
        if let Some(adaptation) = self.adaptation.take() {
            let observer = adapting::observer(&adaptation, &mut all, &setup)?;
            all.push(observer);
            return Ok(all);
        }
        // With nobody to take it, the recording of a restored forecaster would grow for ever.
        #[cfg(feature = "forecast")]
        forecasting::among_mut(&mut all).iter_mut().for_each(cep_pst::Forecaster::stop_recording);
        Ok(all)
    }

    /// Drops the settings for other patterns.
    #[cfg(feature = "cluster")]
    #[cfg_attr(not(feature = "forecast"), expect(unused_variables, reason = "only models are for one pattern"))]
    pub fn keep_only(&mut self, patterns: &[crate::Text]) {
        #[cfg(feature = "forecast")]
        self.models.retain(|model| patterns.iter().any(|name| name == model.task().pattern()));
    }

    /// The settings that change what the operators find, and which forecasts are alerts.
    #[cfg(feature = "cluster")]
    pub fn describe(&self) -> String {
        let settings: &[&dyn std::fmt::Debug] = &[
            #[cfg(feature = "uncertain")]
            &self.uncertainty,
            #[cfg(feature = "forecast")]
            &self.alerting,
        ];
        format!("{settings:?}")
    }
}

/// Takes up what a snapshot of format version 1 held of uncertain patterns.
#[cfg_attr(not(feature = "uncertain"), expect(unused_variables, reason = "it only refuses"))]
pub(super) fn upgrade_lineage(
    bytes: &[u8],
    state: &mut MatcherState<Member>,
    matcher: &Matcher,
    rules: &Rules,
) -> Result<(), Error> {
    cfg_select! {
        feature = "uncertain" => Ok(cep_uncertain::version_1::upgrade(bytes, state, matcher, rules.functions())?),
        _ => Err(Error::MissingFeature { feature: "uncertain", needed_by: "this snapshot needs" }),
    }
}
