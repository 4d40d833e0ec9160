//! Complex event processing that you embed: one pattern language to recognise, forecast, discover and verify.
//!
//! Compile [`Rules`], build an [`Engine`], and push it your own structs.
//!
//! ```
//! use portent::{Engine, Output, Rules};
//!
//! #[derive(serde::Serialize)]
//! enum Bank {
//!     Login { time: u64, user: &'static str, ok: bool },
//! }
//!
//! let rules = Rules::parse(
//!     "pattern Guessed {
//!          match  fails: Login(not ok){2,} then Login(ok)
//!          by     user
//!          within 10m
//!          report earliest
//!          emit   attempts = count(fails)
//!      }",
//! )?;
//! let mut engine = Engine::builder(&rules).build()?;
//! let mut alerts = Vec::new();
//! for (time, ok) in [(0, false), (5, false), (9, false), (12, true)] {
//!     for output in engine.push(&Bank::Login { time, user: "ada", ok })? {
//!         if let Output::Match(found) = output {
//!             alerts.push(format!("{}: {} attempts", found.get("user"), found.get("attempts")));
//!         }
//!     }
//! }
//! assert_eq!(alerts, ["ada: 3 attempts"]);
//! # Ok::<(), portent::Error>(())
//! ```
//!
//! | Feature | Module | Adds |
//! |---|---|---|
//! | `forecast` (default) | `forecast` | training models and forecasting matches |
//! | `adapt` | `adapt` | keeping those models good under drift |
//! | `discovery` | `discovery` | learning patterns from labelled history |
//! | `uncertain` | `uncertain` | probabilities for matches over noisy events |
//! | `verify` | `verify` | proofs about patterns, by Petri nets |
//! | `io`, `parquet` | `io` | reading CSV, JSON and XES files; the second adds Parquet |
//! | `io`, `metrics` | `driver` | running an engine from a source to a sink, with a checkpoint; the second adds Prometheus metrics |
//! | `cluster` | `cluster` | one job on many threads and processes |
//! | `kafka`, `kafka-tls` | `kafka` | topics as input and output; the second adds TLS and SCRAM |
//! | `serve` | `serve` | the adaptation loop as services on Kafka |

#[cfg(feature = "adapt")]
pub mod adapt;
#[cfg(feature = "arrow")]
pub mod arrow;
#[cfg(feature = "cluster")]
pub mod cluster;
#[cfg(feature = "discovery")]
pub mod discovery;
#[cfg(feature = "io")]
pub mod driver;
mod engine;
mod error;
#[cfg(feature = "forecast")]
pub mod forecast;
mod id;
#[cfg(feature = "io")]
pub mod io;
#[cfg(feature = "kafka")]
pub mod kafka;
mod output;
#[cfg(feature = "serve")]
pub mod serve;
pub mod syntax;
pub mod testing;
#[cfg(feature = "uncertain")]
pub mod uncertain;
#[cfg(feature = "verify")]
pub mod verify;
pub mod why;

pub use cep_automata::{
    Compiler, Diagnostic, Rules, RulesError, Severity,
    plan::{Strategy, Way},
};
pub use cep_core::{
    Batch, BatchError, Column, ConvertError, Event, EventConverter, EventRef, EventSource, FieldKind, InputField, Kind,
    List, ParseTimeError, Schema, Span, Table, TableError, TableSchema, Text, Time, TimeUnit, Value,
    envelope::EnvelopeError,
    expr::{Functions, ParameterError},
};
pub use cep_runtime::{
    Changes, Limit, Limits, Match, MatchError, RestoreError, SetAside, Statistics, TakenEvent, Unseen,
};
pub use engine::{Engine, EngineBuilder, Outputs};
pub use error::{Error, Refused};
pub use id::Id;
pub use output::Output;

/// Runs the Rust in the manual as tests.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($page:ident $(if $feature:literal)?),*) => {$(
            $(#[cfg(feature = $feature)])?
            #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
            mod $page {}
        )*};
    }

    #[doc = include_str!("../README.md")]
    mod readme {}

    pages!(testing, why, matches);
    pages!(tutorial, engine, language, state, running if "io", input if "io", forecasting if "forecast", adaptation if "adapt");
    pages!(discovery if "discovery", uncertainty if "uncertain", verification if "verify", deployment);
}
