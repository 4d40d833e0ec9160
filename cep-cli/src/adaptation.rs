//! The flags that keep a forecaster fresh.
