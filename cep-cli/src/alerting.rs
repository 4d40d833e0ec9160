//! The flags that say which forecasts are alerts.

use portent::{EngineBuilder, Span};

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Alerts")]
pub struct AlertArgs {
    /// The probability from which a forecast is positive [default: the model's own].
    #[arg(long, value_name = "P", value_parser = probability)]
    pub threshold: Option<f64>,
    /// Let a key alert at most once in this time.
    #[arg(long, value_name = "D", value_parser = crate::adaptation::positive_span)]
    cool_down: Option<Span>,
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=1.0).contains(number)).ok_or("expected a probability from 0 to 1")
}

impl AlertArgs {
    pub fn apply(self, builder: EngineBuilder) -> EngineBuilder {
        self.threshold.into_iter().fold(builder, EngineBuilder::threshold).cool_down(self.cool_down.unwrap_or_default())
    }
}
