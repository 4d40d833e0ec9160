//! Learns from a simulated ferry's past trips, then warns of its next arrivals.

use portent::forecast::{Horizon, Trainer};
use portent::{Engine, Output, Rules};

#[derive(serde::Serialize)]
#[rustfmt::skip]
struct Position { time: u32, vessel: &'static str, lon: f64, lat: f64 }

fn position(minute: u32) -> Position {
    let way_out = 1.0 - (f64::from(minute) / 7.0).cos();
    Position { time: minute * 60, vessel: "Owl", lon: -73.9705, lat: 40.7438 - 0.02 * way_out }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rules = Rules::parse(include_str!("../rules/ferry.cep"))?;
    let model = Trainer::new(&rules, Horizon::events(5)).fit((0..5000).map(position))?;
    let mut engine = Engine::builder(&rules).forecast(model).build()?;
    for position in (5000..5150).map(position) {
        for output in engine.push(&position)? {
            match output {
                Output::Forecast(f) if f.is_alert() => {
                    println!("{} {} expected in {}", f.time(), f.get("vessel"), f.eta())
                }
                Output::Match(arrival) => println!("{} {} arrived", arrival.end(), arrival.get("vessel")),
                _ => {}
            }
        }
    }
    Ok(())
}
