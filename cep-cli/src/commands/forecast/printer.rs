//! Writes forecasts.

use std::collections::BTreeSet;

use anyhow::Result;
use portent::{
    Id, Rules,
    forecast::{Forecast, Model},
};
use serde::Serialize;
use serde_json::Value;

use crate::results::{OutputFormat, Results};

/// Writes forecasts from inside the engine's callback, which cannot fail, and keeps the first error for later.
pub struct Printer {
    pub results: Results,
    format: OutputFormat,
    extras: Extras,
    outcome: Result<()>,
}

/// What a line has beside the usual.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras {
    pub horizon: bool,
    pub id: bool,
    pub explanation: bool,
    pub outcome: bool,
}

/// A forecast with what the flags add to it.
#[derive(Serialize)]
pub struct ForecastRow<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Id>,
    #[serde(flatten)]
    forecast: &'a Forecast<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<String>,
    /// Null while it is open.
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Option<bool>>,
}

impl<'a> ForecastRow<'a> {
    pub fn new(forecast: &'a Forecast<'a>, id: Option<Id>, explains: bool) -> Self {
        Self { id, forecast, explanation: explains.then(|| forecast.explain()), outcome: None }
    }

    /// What a table shows in the place of the intervals.
    pub fn eta(&self) -> String {
        if self.forecast.is_positive() { self.forecast.eta().to_string() } else { String::new() }
    }
}

impl Extras {
    /// Those that the models themselves call for.
    pub fn of(models: &[Model]) -> Self {
        let horizon = models.windows(2).any(|pair| pair[0].task().horizon() != pair[1].task().horizon());
        Self { horizon, ..Self::default() }
    }

    /// A writer whose CSV has a column for each `by` field, and a number in each cell of the `eta`.
    pub fn results(self, format: OutputFormat, rules: &Rules) -> Results {
        const OWN: [&str; 7] = ["pattern", "row", "time", "probability", "positive", "id", "explanation"];
        let mut results = Results::stdout(format);
        if format != OutputFormat::Csv {
            return results;
        }
        results.column("pattern", &["pattern"]);
        if self.horizon {
            results.column("horizon", &["horizon"]);
        }
        let keys = BTreeSet::from_iter(
            rules.patterns().iter().flat_map(|pattern| &pattern.key).map(|field| field.name.as_str()),
        );
        for name in keys {
            let is_taken = OWN.contains(&name)
                || name.starts_with("eta_")
                || (self.horizon && name == "horizon")
                || (self.outcome && name == "outcome");
            results.column(&if is_taken { format!("key.{name}") } else { name.to_owned() }, &["key", name]);
        }
        OWN[1..5].iter().for_each(|name| results.column(name, &[name]));
        for unit in ["events", "seconds"] {
            results.column(&format!("eta_{unit}_from"), &["eta", unit, "0"]);
            results.column(&format!("eta_{unit}_to"), &["eta", unit, "1"]);
        }
        let last = [("id", self.id), ("explanation", self.explanation), ("outcome", self.outcome)];
        last.into_iter().filter(|&(_, is_shown)| is_shown).for_each(|(name, _)| results.column(name, &[name]));
        results
    }
}

impl Printer {
    pub fn new(results: Results, format: OutputFormat, extras: Extras) -> Self {
        Self { results, format, extras, outcome: Ok(()) }
    }

    pub fn write(&mut self, forecast: &Forecast<'_>, id: Option<Id>, came_true: Option<bool>) {
        if self.outcome.is_ok() {
            let line = ForecastRow::new(forecast, id, self.extras.explanation);
            self.outcome = self.try_write(&ForecastRow { outcome: self.extras.outcome.then_some(came_true), ..line });
        }
    }

    fn try_write(&mut self, line: &ForecastRow<'_>) -> Result<()> {
        match self.format {
            OutputFormat::Table => self.write_in_table(serde_json::to_value(line)?, line.eta()),
            _ => self.results.write(line),
        }
    }

    /// Writes a [`ForecastRow`] that a worker has serialised.
    #[cfg(feature = "cluster")]
    pub fn write_json(&mut self, json: &str, eta: String) -> Result<()> {
        match self.format {
            OutputFormat::Table => self.write_in_table(serde_json::from_str(json)?, eta),
            _ => self.results.write_json(json),
        }
    }

    fn write_in_table(&mut self, mut line: Value, eta: String) -> Result<()> {
        line["eta"] = eta.into();
        if let Some(Value::String(explanation)) = line.get_mut("explanation") {
            *explanation = explanation.replace('\n', " | ");
        }
        self.results.write(&line)
    }

    pub fn flush(&mut self) -> Result<()> {
        std::mem::replace(&mut self.outcome, Ok(()))?;
        self.results.flush()
    }

    pub fn finish(self) -> Result<()> {
        self.outcome.and_then(|()| self.results.finish())
    }
}
