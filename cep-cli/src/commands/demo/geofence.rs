//! Two geofences on the ferry data, on the positions as they were read and with their GPS error.

use std::time::Instant;

use anyhow::Result;
use portent::{Batch, Engine, Output, Rules, io::ReadOptions};
use serde_json::json;

use super::ferry::POSITIONS;
use crate::{Status, results::OutputFormat, terminal};

const RULES: &str = include_str!("../../../data/geofence.cep");
const SURE: f64 = 0.99;

/// The pattern and the probability of each match, and how many events a second were taken.
fn matches(rules: &str, events: &Batch) -> Result<(Vec<(String, f64)>, f64)> {
    let (mut engine, mut matches) = (Engine::builder(&Rules::parse(rules)?).build()?, Vec::new());
    let start = Instant::now();
    engine.push_batch(events, |output| {
        if let Output::Match(found) = output {
            matches.push((found.pattern().to_owned(), found.probability().unwrap_or(1.0)));
        }
    })?;
    Ok((matches, events.len() as f64 / start.elapsed().as_secs_f64()))
}

pub fn run(args: &super::Args) -> Result<Status> {
    let is_for_a_person = args.format.get() == OutputFormat::Table;
    if is_for_a_person {
        terminal::print(RULES)?;
    }
    let events = ReadOptions::new().open_bytes("ais_demo.csv.gz", POSITIONS)?.read_all()?;
    let without_errors = RULES.lines().filter(|line| !line.starts_with("event")).collect::<Vec<_>>().join("\n");
    let ((as_read, _), (weighed, speed)) = (matches(&without_errors, &events)?, matches(RULES, &events)?);

    let mut results = args.format.results();
    for pattern in Rules::parse(RULES)?.pattern_names() {
        let chances = || weighed.iter().filter(|(name, _)| name == pattern).map(|(_, chance)| *chance);
        let count = |range: std::ops::Range<f64>| chances().filter(|chance| range.contains(chance)).count();
        results.write(&json!({
            "pattern": pattern,
            "as_read": as_read.iter().filter(|(name, _)| name == pattern).count(),
            "expected": chances().sum::<f64>().round() as u64,
            "sure": count(SURE..f64::INFINITY),
            "likely": count(0.5..SURE),
            "possible": count(0.0..0.5),
        }))?;
    }
    results.finish()?;
    if is_for_a_person {
        terminal::print(format_args!(
            "\nEach match has a probability: `sure` counts those from {SURE}, `likely` from 0.5, and `possible` the rest.\n\
             `expected` is their sum, and `as_read` the count if the positions are taken as exact.\n\
             Ferries cross the landing's circle at speed, so few entries are in doubt. They lie for hours near the edge\n\
             of the berth, where the positions as read give an answer that the GPS cannot support.\n\n\
             {} were weighed at {:.0} thousand a second{}.",
            terminal::counted(events.len() as u64, "position", "positions"),
            speed / 1e3,
            if cfg!(debug_assertions) { ", built without --release" } else { "" },
        ))?;
    }
    Ok(Status::Done)
}
