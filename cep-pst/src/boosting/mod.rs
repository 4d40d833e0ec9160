//! The second method: gradient boosting of the hazard of a match in each quarter of the horizon.

mod ensemble;
mod hazards;
mod learner;
mod splitting;
mod validation;

pub(crate) use self::{
    hazards::BoostedHazards,
    splitting::BINS,
    validation::{CrossValidation, start_of_last_fold},
};
