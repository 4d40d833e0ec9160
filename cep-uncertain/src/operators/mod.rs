//! The operators for patterns whose matches have a probability.

mod probabilistic;
mod screen;
mod weighed;
mod world;

pub(crate) use self::{
    probabilistic::{Evaluator, Probabilistic},
    weighed::Weighed,
    world::{WEIGHTS, Weights, World},
};
