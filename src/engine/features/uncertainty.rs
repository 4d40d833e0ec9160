//! What the `uncertain` feature adds to the engine's methods.

use crate::{
    Engine, EngineBuilder, Error,
    uncertain::{Network, Uncertainty},
};

impl EngineBuilder {
    /// Sets how the probabilities of uncertain rules are computed, and gives the networks that they name.
    ///
    /// ```
    /// use portent::{Engine, Event, Output, Rules, Time, uncertain::{Method, Uncertainty}};
    ///
    /// let rules = Rules::parse(
    ///     "event Temp { value: float error normal(0, 1) }
    ///      pattern Mild { match Temp(value > 29.5 and value < 30.5) }",
    /// )?;
    /// let reading = Event::new(Time::from_secs(0)).with_type("Temp").with("value", 30.0);
    /// let mut probabilities = Vec::new();
    /// for method in [Method::Exact, Method::Cep2u] {
    ///     let mut engine = Engine::builder(&rules).uncertainty(Uncertainty::new().method(method)).build()?;
    ///     engine.push_event(&reading, |output| {
    ///         if let Output::Match(found) = output {
    ///             probabilities.extend(found.probability().map(|p| format!("{p:.3}")));
    ///         }
    ///     })?;
    /// }
    /// assert_eq!(probabilities, ["0.383", "0.478"]);
    /// # Ok::<(), portent::Error>(())
    /// ```
    pub fn uncertainty(mut self, settings: Uncertainty) -> Self {
        self.features.uncertainty = settings;
        self
    }
}

impl Engine {
    /// Gives the network that `network "file"` stands for, in place of any before it. Inference runs now, and
    /// its result holds for the matches reported from now on. After an error nothing has changed.
    ///
    /// A file that the rules do not name yet is kept for [`set_rules`](Self::set_rules).
    ///
    /// # Errors
    ///
    /// If the network does not fit a pattern that names the file.
    pub fn set_network(&mut self, file: &str, network: Network) -> Result<(), Error> {
        let mut features = self.features.clone();
        features.uncertainty = features.uncertainty.network(file, network);
        if self.rules.patterns().iter().any(|pattern| pattern.network.as_deref() == Some(file)) {
            self.pipeline.matcher.set_operators(features.operators(&self.rules, &self.options)?);
        }
        self.features = features;
        Ok(())
    }
}
