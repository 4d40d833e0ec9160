//! Probabilities against worked answers, against their definition, and under bad input.

mod cases;
mod coverage;
mod definition;
mod fields;
mod generator;
mod networks;
mod pairs;
mod solving;
mod streams;
mod support;
mod whole;
