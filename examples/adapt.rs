//! Keeps a forecaster fresh while the stream drifts.
//!
//! A shop's queue peaks at noon, until new opening hours move the rush to the evening. The engine
//! sees its score fall, trains a challenger, and swaps it in once it has proved better.
//!
//!     cargo run --release --example adapt --features adapt

use std::{error::Error, ops::Range, time::Duration};

use portent::{
    Engine, Output, Rules, Time,
    adapt::{Adaptation, BayesianTuner},
    forecast::{Horizon, Trainer},
};
use serde::Serialize;

#[derive(Serialize)]
struct Count {
    time: Time,
    hour: i64,
    queue: i64,
}

/// One count an hour. The rush moves on day 70.
fn counts(days: Range<i64>) -> impl Iterator<Item = Count> {
    (days.start * 24..days.end * 24).map(|hours| {
        let (hour, rush) = (hours % 24, if hours / 24 < 70 { 11..14 } else { 17..20 });
        let passers_by = hours * hours % 101 % 9;
        let queue = passers_by + if rush.contains(&hour) { 10 } else { 0 };
        Count { time: Time::from_secs(1_704_067_200 + hours * 3600), hour, queue }
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let rules = Rules::parse("pattern Crowded { match event(queue > 10){2} select strict }")?;
    let history: Vec<Count> = counts(0..42).collect();
    let model = Trainer::new(&rules, Horizon::events(4)).tuner(BayesianTuner::new()).fit(&history)?;

    // This replay outruns any training, so it trains between events. A live stream adds `.background()`.
    let week = Duration::from_secs(7 * 86_400);
    let adaptation = Adaptation::new().period(week).window(4 * week);
    let mut engine = Engine::builder(&rules).forecast(model).adapt(adaptation).build()?;
    for count in counts(42..126) {
        for output in engine.push(&count)? {
            if let Output::Adaptation(entry) = output {
                println!("{entry}");
            }
        }
    }
    Ok(())
}
