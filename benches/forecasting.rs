//! Forecasting beside recognising alone.

fn main() {}
