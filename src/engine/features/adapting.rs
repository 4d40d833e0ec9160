//! Gives each forecaster an adapter.

use std::any::Any;

use cep_adapt::{AdaptError, Adaptation, Adapter, service::Message};
use cep_core::envelope::Format;
use cep_pst::Forecaster;

use super::{Setup, forecasting};
use crate::{
    Engine, EngineBuilder, Error, Output, Time,
    engine::observer::{Observer, Observers},
};

const NAME: &str = "adapt";
const FORMAT: Format = Format::new("adapters", 1);

#[derive(Debug)]
struct Adapting {
    /// In the order of the forecasters.
    adapters: Vec<Adapter>,
}

/// The adapters, which come last among the observers, and their forecasters.
fn split(observers: &mut Observers) -> Option<(&mut [Adapter], &mut [Forecaster])> {
    let (last, earlier) = observers.all.split_last_mut()?;
    Some((&mut (&mut **last as &mut dyn Any).downcast_mut::<Adapting>()?.adapters, forecasting::among_mut(earlier)))
}

impl EngineBuilder {
    /// Keeps each [forecast](Self::forecast) model fresh. Decisions come out as [`Output::Adaptation`].
    /// [`Adaptation`] has an example.
    pub fn adapt(mut self, adaptation: Adaptation) -> Self {
        self.features.adaptation = Some(adaptation);
        self
    }
}

impl Engine {
    /// The version of a pattern's model, or of its first, if it has one. It counts from 1, and only adaptation raises it.
    pub fn model_version(&self, pattern: &str) -> Option<u64> {
        let own = self.pipeline.observers.all.last().and_then(|last| (&**last as &dyn Any).downcast_ref::<Adapting>());
        let adapter = own.and_then(|own| own.adapters.iter().find(|adapter| adapter.pattern() == pattern));
        self.models().any(|model| model.task().pattern() == pattern).then(|| adapter.map_or(1, Adapter::version))
    }

    /// The messages to publish for [remote](Adaptation::remote) services.
    pub fn take_messages(&mut self) -> Vec<Message> {
        let Some((adapters, _)) = split(&mut self.pipeline.observers) else { return Vec::new() };
        adapters.iter_mut().flat_map(Adapter::take_messages).collect()
    }

    /// Takes a message from a remote service. If it holds a newer model than the one in use, that is swapped in.
    ///
    /// # Errors
    ///
    /// If that model is of another task. The one in use then stays.
    pub fn receive_message(&mut self, message: &Message) -> Result<(), Error> {
        let Some((adapters, forecasters)) = split(&mut self.pipeline.observers) else { return Ok(()) };
        let mut adapted = adapters.iter_mut().zip(forecasters);
        adapted.try_for_each(|(adapter, forecaster)| adapter.receive(message, forecaster)).map_err(Error::Adapt)
    }
}

pub(super) fn observer(
    adaptation: &Adaptation,
    earlier: &mut [Box<dyn Observer>],
    setup: &Setup<'_>,
) -> Result<Box<dyn Observer>, Error> {
    let forecasters = forecasting::among_mut(earlier);
    if forecasters.is_empty() {
        return Err(Error::Adapt(AdaptError::NoModel));
    }
    let saved = setup.saved.iter().find(|(name, _)| name == NAME);
    let saved: Vec<(String, Vec<u8>)> = saved.map(|(_, bytes)| FORMAT.open(bytes)).transpose()?.unwrap_or_default();
    let adapters = forecasters.iter_mut().map(|forecaster| {
        // A forecaster that is not recording has started afresh, and so must its adapter.
        let (task, is_recording) = (forecaster.model().task().clone(), forecaster.is_recording());
        let states = saved.iter().filter(|(pattern, _)| is_recording && pattern == task.pattern());
        let restored = AdaptError::first_own(states.map(|(_, state)| Adapter::restore(adaptation, forecaster, state)));
        restored.unwrap_or_else(|| Adapter::new(adaptation, forecaster))
    });
    Ok(Box::new(Adapting { adapters: adapters.collect::<Result<_, _>>().map_err(Error::Adapt)? }))
}

impl Observer for Adapting {
    fn name(&self) -> &'static str {
        NAME
    }

    fn due(&self) -> Time {
        self.adapters.iter().map(Adapter::due).min().unwrap_or(Time::MAX)
    }

    fn advance(&mut self, now: Time, earlier: &mut [Box<dyn Observer>], deliver: &mut dyn FnMut(Output<'_>)) {
        for (adapter, forecaster) in self.adapters.iter_mut().zip(forecasting::among_mut(earlier)) {
            adapter.advance(now, forecaster, |entry| deliver(Output::Adaptation(Box::new(entry))));
        }
    }

    fn save(&self) -> Result<Vec<u8>, Error> {
        let saved = self.adapters.iter().map(|adapter| Ok((adapter.pattern(), adapter.snapshot()?)));
        Ok(FORMAT.seal(&saved.collect::<Result<Vec<_>, AdaptError>>().map_err(Error::Adapt)?)?)
    }
}
