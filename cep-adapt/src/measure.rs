//! The one number by which periods and models are compared.

use cep_pst::{Goal, Score};

/// The goal's measure of some forecasts, as policies see it. There is none if they all had the same outcome, as
/// in a period with no matches: that says nothing about the model. A model that always gives the same answer scores 0.
pub fn measure(score: &Score, goal: Goal) -> Option<f64> {
    (1..score.scored()).contains(&score.hits()).then(|| score.value(goal).unwrap_or(0.0))
}

pub(crate) fn why_unmeasured(score: &Score) -> &'static str {
    if score.hits() == 0 { "no forecast was followed by a match" } else { "every forecast was followed by a match" }
}
