//! Gives each alarm a probability, from thermometers that are right only to a degree or so.
//!
//! Run with `cargo run --example weigh_uncertain_events --features uncertain`.

use portent::{Engine, Output, Rules};

const RULES: &str = "
event Temp { room: text, value: float error normal(0, 1) }

pattern Overheating {
    match  Temp(value > 30){3}
    by     room
    select strict
    report ends
    emit   latest = value
    confidence 0.05
}";

#[derive(serde::Serialize)]
enum Building {
    Temp { time: u64, room: &'static str, value: f64 },
}

fn main() -> Result<(), portent::Error> {
    let mut engine = Engine::builder(&Rules::parse(RULES)?).build()?;
    // Taken at face value, only the last three readings would raise the alarm.
    for (time, value) in (0..).zip([27.0, 30.4, 31.0, 29.8, 31.5, 32.6, 33.0]) {
        for output in engine.push(&Building::Temp { time, room: "attic", value })? {
            if let Output::Match(found) = output {
                let percent = 100.0 * found.probability().unwrap_or(1.0);
                let [mean, deviation] =
                    ["latest", "latest.sd"].map(|name| found.get(name).as_f64().unwrap_or(f64::NAN));
                println!("rows {:?}: {percent:.0}% likely, and then it is {mean:.1} ± {deviation:.1} °C", found.rows());
            }
        }
    }
    Ok(())
}
