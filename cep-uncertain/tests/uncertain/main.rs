//! Probabilities against worked answers, against their definition, and under bad input.

mod cases;
mod definition;
mod fields;
mod networks;
mod pairs;
mod solving;
mod streams;
mod support;
