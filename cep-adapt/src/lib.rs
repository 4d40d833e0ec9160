//! Keeps Portent's forecasts good under drift.
