//! Raises carbon monoxide alarms from a cheap sensor, as plain matches and as probabilities, and scores
//! both against the reference analyser that stood beside it.
//!
//! ```sh
//! cargo run --release --features uncertain,io --example uncertain_alarms -- air_co_sensor.csv
//! ```
//!
//! The file is the UCI Air Quality data (De Vito et al., 2008), hourly, with the columns `time`, `co_sensor`
//! and `co_reference`. The sensor's error is measured on the first four weeks, and the rest is scored.

use std::{collections::HashMap, error::Error};

use portent::{Batch, Engine, Output, Rules, Time, io::ReadOptions};

const CALIBRATION_NANOS: i64 = 28 * 24 * 3600 * 1_000_000_000;
const ALARMS: [(&str, &str); 3] = [
    ("over 3 mg/m3", "match event(CO > 3)"),
    ("over 3 for three hours", "match event(CO > 3){3}  select strict  within 2h"),
    ("8-hour mean over 2.5", "match event((CO + sum(recent(event, 7h).CO)) / (1 + count(recent(event, 7h))) > 2.5)"),
];

/// The probability of an alarm at each time that has one. A plain match counts as 1.
fn alarms(declaration: &str, alarm: &str, field: &str, readings: &Batch) -> Result<HashMap<Time, f64>, portent::Error> {
    let rules = Rules::parse(&format!("{declaration} pattern Alarm {{ {} }}", alarm.replace("CO", field)))?;
    let mut raised = HashMap::new();
    Engine::builder(&rules).build()?.push_batch(readings, |output| {
        if let Output::Match(found) = output {
            raised.insert(found.end(), found.probability().unwrap_or(1.0));
        }
    })?;
    Ok(raised)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of air_co_sensor.csv")?;
    let all = ReadOptions::new().open([path])?.read_all()?;
    let start = all.times().first().ok_or("the file has no readings")?.as_nanos();
    let cut = all.times().partition_point(|time| time.as_nanos() < start + CALIBRATION_NANOS);

    let error =
        |event: portent::EventRef<'_>| Some(event.get("co_sensor").as_f64()? - event.get("co_reference").as_f64()?);
    let errors: Vec<f64> = all.iter().take(cut).filter_map(error).collect();
    let bias = errors.iter().sum::<f64>() / errors.len() as f64;
    let deviation = (errors.iter().map(|error| (error - bias).powi(2)).sum::<f64>() / errors.len() as f64).sqrt();
    let declaration = format!("event {{ co_sensor: float error normal({bias:.3}, {deviation:.3}) }}");
    let scored = all.select(cut..all.len());
    println!("{declaration}\n\nBrier score over {} hours (lower is better)", scored.len());

    println!("{:24} {:>11} {:>13} {:>14}", "alarm", "true alarms", "raw readings", "probabilities");
    for (name, alarm) in ALARMS {
        let truth = alarms("", alarm, "co_reference", &scored)?;
        let brier = |raised: HashMap<Time, f64>| {
            let miss = |time| raised.get(time).unwrap_or(&0.0) - truth.get(time).unwrap_or(&0.0);
            scored.times().iter().map(|time| miss(time).powi(2)).sum::<f64>() / scored.len() as f64
        };
        let raw = brier(alarms("", alarm, "co_sensor", &scored)?);
        let weighed = brier(alarms(&declaration, alarm, "co_sensor", &scored)?);
        println!("{name:24} {:11} {raw:13.4} {weighed:14.4}", truth.len());
    }
    Ok(())
}
