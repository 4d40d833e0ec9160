//! Portent beyond one thread. Hosts depend on the `portent` crate, which re-exports what they need from here.
//!
//! | Feature | Module | Holds |
//! |---|---|---|
//! | `workers` | `workers` | one job on many threads and processes, on timely dataflow |
//! | `services` | `services` | the parts of the adaptation loop as services on Kafka, with their settings and metrics |

#[cfg(feature = "services")]
pub mod services;
#[cfg(feature = "workers")]
pub mod workers;
