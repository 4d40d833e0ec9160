//! Compares the adaptation policies by cyclic shifts of months, as the RTCEF paper does.
//!
//! Each fold starts the hourly Capital Bikeshare counts (columns `time`, `riders`, `rentals`, …) at
//! another month and moves the months before it to the end. It trains on the first 73 days, and
//! reports the mean MCC over the whole 28-day periods that follow.
//!
//!     cargo run --release --example cross_validate --features adapt,io -- bikeshare_hourly.csv [MONTHS_BETWEEN_FOLDS]

use std::{env, error::Error, num::NonZero};

use portent::{
    Batch, Engine, Event, Output, Rules, Span, Time,
    adapt::{Adaptation, BayesianTuner, policy},
    forecast::{Horizon, Model, Score, Trainer},
    io::ReadOptions,
};

const WEEK: Span = Span::from_secs(7 * 86_400);
const TRAINING: Span = Span::from_secs(73 * 86_400);

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let path = arguments.next().ok_or("usage: cross_validate BIKES.csv [MONTHS_BETWEEN_FOLDS]")?;
    let step = arguments.next().map_or(Ok(4), |step| step.parse().map(NonZero::<usize>::get))?;
    let rules = Rules::parse(include_str!("../rules/bikes.cep"))?;
    let events = ReadOptions::new().open([path])?.read_all()?;

    let month = |index: usize| events.times()[index].to_string()[..7].to_owned();
    let month_starts = (0..events.len()).filter(|&index| index == 0 || month(index) != month(index - 1));
    println!("{:<8}{}", "start", policy::NAMES.iter().map(|name| format!("{name:>10}")).collect::<String>());
    let mut folds = Vec::new();
    for first in month_starts.step_by(step) {
        let fold = shifted(&events, first);
        let cut = fold.times()[0] + TRAINING;
        let training = fold.select(0..fold.times().partition_point(|&time| time < cut));
        let model = Trainer::new(&rules, Horizon::events(6)).tuner(BayesianTuner::new()).fit_batches(&[training])?;
        let mut scores = Vec::new();
        for policy in policy::NAMES.iter().copied().filter_map(policy::named) {
            scores.push(mean_mcc(&rules, &model, Adaptation::new().policy(policy), &fold, cut)?);
        }
        print_row(&month(first), scores.iter().copied());
        folds.push(scores);
    }
    print_row("mean", (0..policy::NAMES.len()).map(|policy| mean(folds.iter().map(|scores| scores[policy]))));
    Ok(())
}

/// The events from `first` on, then those before it, moved by whole weeks so that hours and weekdays stay true.
fn shifted(events: &Batch, first: usize) -> Batch {
    let length = events.times()[events.len() - 1] - events.times()[0];
    let offset = Span::from_nanos((length.as_nanos() / WEEK.as_nanos() + 1) * WEEK.as_nanos());
    let moved = events.iter().take(first).map(|event| event.to_event().with_time(event.time() + offset));
    let fold: Vec<Event> = events.iter().skip(first).map(|event| event.to_event()).chain(moved).collect();
    fold.iter().collect()
}

fn mean_mcc(
    rules: &Rules,
    model: &Model,
    adaptation: Adaptation,
    fold: &Batch,
    cut: Time,
) -> Result<f64, Box<dyn Error>> {
    let mut engine =
        Engine::builder(rules).forecast(model.clone()).adapt(adaptation.period(WEEK).start_at(cut)).build()?;
    let mut weeks: Vec<Score> = Vec::new();
    engine.push_batch(fold, |output| {
        if let Output::Adaptation(entry) = output {
            weeks.extend(entry.period().map(|(_, score)| score.clone()));
        }
    })?;
    let mcc = |weeks: &[Score]| {
        let mut total = Score::default();
        weeks.iter().for_each(|week| total.merge(week));
        total.mcc().unwrap_or(0.0)
    };
    Ok(mean(weeks.chunks_exact(4).map(mcc)))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len();
    values.sum::<f64>() / count as f64
}

fn print_row(label: &str, scores: impl Iterator<Item = f64>) {
    println!("{label:<8}{}", scores.map(|score| format!("{score:>10.3}")).collect::<String>());
}
