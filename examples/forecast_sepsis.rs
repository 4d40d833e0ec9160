//! Forecasts admission to intensive care in a hospital's log of sepsis cases.
//!
//! Most patients are never admitted, and their events simply stop. `until` and `idle` end such a case, so that its
//! open forecasts count as "no match" instead of staying unscored.
//!
//! `cargo run --release --features io --example forecast_sepsis -- sepsis.csv`, with the "Sepsis Cases" event log
//! as a table that has the columns `time`, `case` and `activity`.

use portent::{
    Engine, Output, Rules,
    forecast::{Horizon, Trainer},
    io::ReadOptions,
};

const RULES: &str = r#"
pattern IntensiveCare {
    match `Admission IC`
    by    case
    until starts_with(type, "Release")
    idle  7d
}"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of sepsis.csv")?;
    let events = ReadOptions::new().open([path])?.read_all()?;
    let (rules, cut) = (Rules::parse(RULES)?, events.len() * 7 / 10);

    let model = Trainer::new(&rules, Horizon::events(5)).fit_batches(&[events.select(0..cut)])?;
    for condition in model.conditions().iter().take(3) {
        println!("{:.0}% of {} events: {condition}", condition.rate() * 100.0, condition.events());
    }

    // The engine reads the earlier events too, so that it knows the patients who are in hospital at the cut.
    let mut engine = Engine::builder(&rules).forecast(model).build()?;
    engine.push_range(&events, 0..cut, |_| {})?;
    engine.restart_scores();
    let mut first_alert = None;
    engine.push_range(&events, cut..events.len(), |output| match output {
        Output::Forecast(forecast) if forecast.is_alert() && first_alert.is_none() => {
            first_alert = Some(forecast.into_owned());
        }
        _ => {}
    })?;
    if let Some(alert) = first_alert {
        println!("\nThe first alert, at row {}: {:.0}%\n{}", alert.row(), alert.probability() * 100.0, alert.explain());
    }

    let score = engine.score("IntensiveCare").ok_or("the pattern was not forecast")?;
    println!("\n{score}, over {} forecasts; {} are still open", score.scored(), score.unscored());
    Ok(())
}
