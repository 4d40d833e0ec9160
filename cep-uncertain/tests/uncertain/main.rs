//! Probabilities against worked answers, against their definition, and under bad input.

mod biases;
mod cases;
mod classes;
mod coverage;
mod definition;
mod fields;
mod generator;
mod losses;
mod networks;
mod pairs;
mod positions;
mod sampled;
mod solving;
mod streams;
mod support;
mod whole;
