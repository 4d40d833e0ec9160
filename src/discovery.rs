//! Learns patterns from history in which only the moments of interest are known.
//!
//! A [`Cut`] turns events into [`Traces`], and a [`Discovery`] searches them in one of two ways:
//!
//! - [`Discovery::explain`] gives an [`Explanation`]: a few short rules that together tell the positive traces from the
//!   negative ones.
//! - [`Discovery::run`] gives [`Findings`]: every strictest [`Query`] that enough positive traces match. That problem
//!   and its design space are those of R. Sattler, "Scalable Discovery of Queries over Event Streams" (VLDB 2022 PhD
//!   Workshop).
//!
//! Both compile to rules.
//!
//! ```
//! use portent::{Batch, Column, Time, discovery::{Cut, Discovery}};
//!
//! let history = Batch::new([1, 2, 5, 10, 13, 15, 16].map(Time::from_secs).to_vec())
//!     .with_column("job", Column::from_iter(["J2", "J2", "J3", "J5", "J3", "J5", "J5"]))?
//!     .with_column("status", Column::from_iter(["S", "F", "S", "S", "T", "E", "F"]))?;
//!
//! let traces = Cut::after(r#"status = "F""#).keep_label(true).traces(&history, ["job", "status"])?;
//! let findings = Discovery::new().run(&traces)?;
//!
//! let query = findings.best().unwrap().query();
//! assert_eq!(query.to_string(), "(job=$x0, status=S) (job=$x0, status=F)");
//! let rules = query.to_rules("Failure")?;
//! assert!(rules.source().contains(r#"then e2: event(job = e1.job and status = "F")"#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use cep_discovery::{
    Absences, Algorithm, Attribute, Cell, Coverage, Culprit, Cut, Design, Direction, DiscoveredRule, Discovery,
    DiscoveryError, DiscoveryLimit, DiscoveryProgress, Example, ExampleTrace, Explanation, Finding, Findings,
    Incomplete, Query, Separation, Split, Traces, Traversal, round_up,
};
