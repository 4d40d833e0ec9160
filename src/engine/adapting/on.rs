//! Gives each forecaster an adapter.

use cep_adapt::{AdaptError, Adaptation, Adapter, service::Message};
use cep_core::envelope::Format;
use cep_pst::Forecaster;

use crate::{
    Engine, EngineBuilder, Error, Output, Time,
    engine::{forecasting::Forecasting, pipeline::Deliver},
};

const FORMAT: Format = Format::new("adapters", 1);

pub(in crate::engine) type Settings = Option<Adaptation>;

#[derive(Debug)]
pub(in crate::engine) struct Adapting {
    /// In the order of the forecasters.
    adapters: Vec<Adapter>,
}

impl EngineBuilder {
    /// Keeps each [forecast](Self::forecast) model fresh. Decisions come out as [`Output::Adaptation`].
    /// [`Adaptation`] has an example.
    pub fn adapt(mut self, adaptation: Adaptation) -> Self {
        self.adapting = Some(adaptation);
        self
    }
}

impl Engine {
    /// The version of a pattern's model, if it has one. It counts from 1, and only adaptation raises it.
    pub fn model_version(&self, pattern: &str) -> Option<u64> {
        let adapter = self.pipeline.adapting.adapters.iter().find(|adapter| adapter.pattern() == pattern);
        self.models().any(|model| model.task().pattern() == pattern).then(|| adapter.map_or(1, Adapter::version))
    }

    /// The messages to publish for [remote](Adaptation::remote) services.
    pub fn take_messages(&mut self) -> Vec<Message> {
        self.pipeline.adapting.adapters.iter_mut().flat_map(Adapter::take_messages).collect()
    }

    /// Takes a message from a remote service. If it holds a newer model than the one in use, that is swapped in.
    ///
    /// # Errors
    ///
    /// If that model is of another task. The one in use then stays.
    pub fn receive_message(&mut self, message: &Message) -> Result<(), Error> {
        let mut adapted = self.pipeline.adapting.adapters.iter_mut().zip(self.pipeline.forecasting.forecasters_mut());
        adapted.try_for_each(|(adapter, forecaster)| adapter.receive(message, forecaster)).map_err(Error::Adapt)
    }
}

impl Adapting {
    /// `saved` is empty unless a snapshot held this state.
    pub fn new(settings: Settings, forecasting: &mut Forecasting, saved: &[u8]) -> Result<Self, Error> {
        let forecasters = forecasting.forecasters_mut();
        let Some(adaptation) = settings else {
            // With nobody to take it, the recording of a restored forecaster would grow for ever.
            forecasters.iter_mut().for_each(Forecaster::stop_recording);
            return Ok(Self { adapters: Vec::new() });
        };
        if forecasters.is_empty() {
            return Err(Error::Adapt(AdaptError::NoModel));
        }
        let saved: Vec<(String, Vec<u8>)> = if saved.is_empty() { Vec::new() } else { FORMAT.open(saved)? };
        let adapters = forecasters.iter_mut().map(|forecaster| {
            match saved.iter().find(|(pattern, _)| pattern == forecaster.model().task().pattern()) {
                // A forecaster that is not recording has started afresh, and so must its adapter.
                Some((_, state)) if forecaster.is_recording() => Adapter::restore(&adaptation, forecaster, state),
                _ => Adapter::new(&adaptation, forecaster),
            }
        });
        Ok(Self { adapters: adapters.collect::<Result<_, _>>().map_err(Error::Adapt)? })
    }

    /// [`advance`](Self::advance) is called before the first event at or after this time.
    #[inline]
    pub fn due(&self) -> Time {
        self.adapters.iter().map(Adapter::due).min().unwrap_or(Time::MAX)
    }

    pub fn advance(&mut self, now: Time, forecasting: &mut Forecasting, deliver: &mut impl Deliver) {
        for (adapter, forecaster) in self.adapters.iter_mut().zip(forecasting.forecasters_mut()) {
            adapter.advance(now, forecaster, |entry| deliver(Output::Adaptation(Box::new(entry))));
        }
    }

    pub fn is_off(&self) -> bool {
        self.adapters.is_empty()
    }

    pub fn save(&self) -> Result<Vec<u8>, Error> {
        if self.adapters.is_empty() {
            return Ok(Vec::new());
        }
        let saved = self.adapters.iter().map(|adapter| Ok((adapter.pattern(), adapter.snapshot()?)));
        Ok(FORMAT.seal(&saved.collect::<Result<Vec<_>, AdaptError>>().map_err(Error::Adapt)?)?)
    }
}
