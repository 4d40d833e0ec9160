//! Worked cases as JSON, and the paper's synthetic databases. The benchmark uses these too.

use std::collections::BTreeSet;

use cep_core::{Batch, Column, Time};
use cep_discovery::{Cut, Discovery, Findings, Traces};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde::Deserialize;

/// Queries by event and attribute, each cell `_`, `=value` or `$x0`.
pub type Answer = BTreeSet<Vec<Vec<String>>>;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Case {
    pub name: String,
    pub attributes: Vec<String>,
    pub traces: Vec<Vec<Vec<Option<String>>>>,
    pub support: f64,
    pub max_length: Option<usize>,
    pub expected: Option<Answer>,
    #[allow(dead_code, reason = "only the benchmark reads it")]
    pub disces_best_cpu_s: Option<f64>,
}

impl Case {
    /// The files in the `discovery` folder of `PORTENT_DATA`, by name.
    pub fn recorded() -> Vec<Self> {
        let folder = std::path::PathBuf::from(std::env::var_os("PORTENT_DATA").expect("PORTENT_DATA names the data"));
        let read = |file: std::fs::DirEntry| serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
        let mut cases: Vec<Self> =
            folder.join("discovery").read_dir().unwrap().map(|file| read(file.unwrap())).collect();
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        cases
    }

    /// Section 4.4 of the paper: two traces of ten events with three attributes and no value in common, then one
    /// change per iteration that makes a constant or a variable frequent.
    pub fn synthetic(iterations: usize, seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let event = |number: usize| ["a", "b", "c"].map(|name| Some(format!("{name}{number}"))).to_vec();
        let mut traces: Vec<Vec<_>> = [0..10, 10..20].map(|numbers| numbers.map(event).collect()).to_vec();
        for _ in 0..iterations {
            let (position, attribute) = (random.random_range(0..10), random.random_range(0..3));
            if random.random_bool(0.5) {
                traces[1][position][attribute] = traces[0][position][attribute].clone();
            } else {
                for trace in &mut traces {
                    let other = (position + random.random_range(1..10)) % 10;
                    trace[other][attribute] = trace[position][attribute].clone();
                }
            }
        }
        let attributes = ["a", "b", "c"].map(String::from).to_vec();
        Self { name: format!("synthetic_{iterations}"), attributes, traces, support: 1.0, ..Self::default() }
    }

    /// One event a second, with the number of its trace in the field `trace`.
    pub fn history(&self) -> Batch {
        let events = || self.traces.iter().enumerate().flat_map(|(id, trace)| trace.iter().map(move |it| (id, it)));
        let times = (0..events().count() as i64).map(Time::from_secs).collect();
        let ids = Column::from_iter(events().map(|(id, _)| id as i64));
        self.attributes.iter().enumerate().fold(
            Batch::new(times).with_column("trace", ids).unwrap(),
            |batch, (at, name)| {
                batch.with_column(name, Column::from_iter(events().map(|(_, event)| event[at].as_deref()))).unwrap()
            },
        )
    }

    pub fn cut(&self, history: &Batch) -> Traces {
        Cut::whole().by(["trace"]).traces(history, &self.attributes).unwrap()
    }

    pub fn discovery(&self) -> Discovery {
        Discovery::new().support(self.support).max_length(self.max_length)
    }
}

pub fn answer(findings: &Findings) -> Answer {
    let cells = |event: &[_]| event.iter().map(ToString::to_string).collect();
    let answer: Answer = findings.iter().map(|found| found.query().events().map(cells).collect()).collect();
    assert_eq!(answer.len(), findings.len(), "a query is listed twice");
    answer
}
