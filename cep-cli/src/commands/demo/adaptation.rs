//! The adaptation demo: generated pumps whose warning sign changes.

use anyhow::Result;
use portent::{
    Batch, Engine, Event, Rules, Span, Time,
    adapt::{Adaptation, policy::Never},
    forecast::{Horizon, Trainer},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::{
    Status,
    adaptation::{Decisions, PolicyComparison, tuner},
    commands::backtest::TrainingPart,
    results::OutputFormat,
    terminal,
};

const RULES: &str = "pattern Stall { match event(flow < 20){2}  by pump  select strict }";
const PUMPS: usize = 8;
const WEEKS: i64 = 16;
const TRAINING_WEEKS: i64 = 4;
/// From this week on, one pump a day is rebuilt.
const REFIT_WEEK: i64 = 7;
const HOURS_IN_WEEK: i64 = 7 * 24;
/// 1 January 2024.
const START: Time = Time::from_secs(1_704_067_200);

/// Hourly readings. A pump runs hot in the hours before it stalls; once rebuilt, it shakes instead.
fn readings() -> Batch {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut hours_to_recovery = [0_u32; PUMPS];
    let mut batch = Batch::default();
    for hour in 0..=WEEKS * HOURS_IN_WEEK {
        for (pump, left) in (0_i64..).zip(&mut hours_to_recovery) {
            *left = if *left == 0 && rng.random_bool(0.03) { 6 } else { left.saturating_sub(1) };
            let is_rebuilt = hour >= REFIT_WEEK * HOURS_IN_WEEK + 24 * pump;
            let strain = if *left > 1 { 0.8 } else { 0.0 };
            let (heat, shake) = if is_rebuilt { (0.0, strain) } else { (strain, 0.0) };
            let reading = Event::new(START + Span::from_secs(hour * 3600))
                .with("pump", pump)
                .with("flow", if matches!(*left, 1 | 2) { 5.0 } else { 60.0 } + 10.0 * rng.random::<f64>())
                .with("temperature", 55.0 + 20.0 * (heat + rng.random::<f64>()))
                .with("vibration", 2.0 + 3.0 * (shake + rng.random::<f64>()));
            batch.push(&reading);
        }
    }
    batch
}

pub fn run(args: &super::Args) -> Result<Status> {
    let rules = Rules::parse(RULES)?;
    let week = Span::from_secs(HOURS_IN_WEEK * 3600);
    let history = Span::from_secs(TRAINING_WEEKS * HOURS_IN_WEEK * 3600);
    let parts = TrainingPart::First(history).split(&readings(), None)?;
    let model = Trainer::new(&rules, Horizon::events(5)).tuner(tuner(0)).fit_batches(&parts[..1])?;

    let adaptation = Adaptation::new().period(week).window(history).start_at(START + history).tuner(tuner(0));
    let log = |adaptation| Decisions::of(Engine::builder(&rules).forecast(model.clone()).adapt(adaptation), &parts);
    let (frozen, adaptive) = (log(adaptation.clone().policy(Never))?, log(adaptation)?);

    if args.format.get() == OutputFormat::Table {
        terminal::print(format_args!(
            "{RULES}\n\n\
             {PUMPS} simulated pumps report every hour, and run hot before they stall. A model learns that from\n\
             {TRAINING_WEEKS} weeks, to warn 5 hours ahead. After week {REFIT_WEEK} the pumps are rebuilt, and shake instead.\n\
             Each week's MCC, with the first model frozen and with --adapt:\n"
        ))?;
    }
    let comparisons = PolicyComparison::of_each(&[model], &frozen, &adaptive);
    let mut results = args.format.results();
    for (week, period) in (TRAINING_WEEKS + 1..).zip(comparisons.iter().flat_map(|comparison| &comparison.periods)) {
        let rounded = |mcc: f64| (mcc * 100.0).round() / 100.0;
        let (frozen, adaptive) = period.mcc.map(|(frozen, adaptive)| (rounded(frozen), rounded(adaptive))).unzip();
        results.write(
            &serde_json::json!({ "week": week, "frozen": frozen, "adaptive": adaptive, "then": period.deed() }),
        )?;
    }
    results.finish()?;
    comparisons.iter().for_each(|comparison| terminal::summary(comparison.verdict()));
    Ok(Status::Done)
}
