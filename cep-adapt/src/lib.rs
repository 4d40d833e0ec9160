//! Keeps Portent's forecasts good under drift.

pub mod optimise;
