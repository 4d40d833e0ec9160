//! The ferry demo: a backtest on a week of vessel positions in New York's East River.

use std::{fmt::Write, time::Instant};

use anyhow::Result;
use portent::{
    Rules, Time,
    forecast::{Features, Horizon, Score, Trainer},
    io::ReadOptions,
};

use crate::{
    Status,
    commands::{
        backtest::{TrainingPart, builder, print_scores},
        train::fit_showing_progress,
    },
    replay::replay,
    report::{self, Timelines},
    results::OutputFormat,
    scores::figure,
    terminal::{self, counted},
};

const RULES: &str = include_str!("../../../data/ferry.cep");
pub(super) const POSITIONS: &[u8] = include_bytes!("../../../data/ais_demo.csv.gz");
const HORIZON: u32 = 5;
const SHOWN_ARRIVALS: usize = 6;

pub fn run(args: &super::Args) -> Result<Status> {
    let rules = Rules::parse(RULES)?;
    let events = ReadOptions::new().open_bytes("ais_demo.csv.gz", POSITIONS)?.read_all()?;
    let parts = TrainingPart::Percent(70.0).split(&events, None)?;

    let trainer = Trainer::new(&rules, Horizon::events(HORIZON)).tuner(crate::adaptation::tuner(0));
    let (models, training_time) = timed(|| Ok([fit_showing_progress(&trainer, &parts[..1])?]))?;
    let mut timelines = Timelines::new(&models);
    let scores = replay(builder(&rules, &models).build()?, &parts, |output| timelines.note(&output))?;

    if args.format.format.is_some_and(|format| format != OutputFormat::Table) {
        print_scores(&models, &scores, args.format)?;
    } else {
        let plain = [fit_showing_progress(&trainer.features(Features::None), &parts[..1])?];
        let plain_scores = replay(builder(&rules, &plain).build()?, &parts, |_| {})?;
        let mut engine = builder(&rules, &models).build()?;
        let ((), running_time) =
            timed(|| Ok(engine.push_batch(&events, |output| drop(std::hint::black_box(output)))?))?;

        let [trained, tested] = parts.each_ref().map(|part| counted(part.len() as u64, "position", "positions"));
        terminal::print(format_args!(
            "Will a vessel reach the East 34th Street ferry landing within its next {HORIZON} position reports?\n\n\
             {}\n\n\
             Learned from {trained} of real vessels, then forecast the next {tested}.\n\n\
             {}\n{}\n\
             Training took {training_time:.1} s. Matching and forecasting ran at {:.1} million events a second{}.",
            indented_rules(),
            arrivals(&timelines)?,
            comparison(&scores[0], &plain_scores[0])?,
            events.len() as f64 / running_time / 1e6,
            if cfg!(debug_assertions) { ", built without --release" } else { "" },
        ))?;
    }
    match &args.report {
        Some(path) => {
            let (models, scores, timelines) = (&models, &scores, &timelines);
            let (rules, parts) = (&rules, &parts);
            report::page(&report::Backtest {
                rules,
                models,
                scores,
                threshold: None,
                parts,
                timelines,
                comparisons: &[],
            })?
            .save(path)?;
            terminal::summary(format_args!("wrote {}", path.display()));
        }
        None => terminal::summary("for charts and the features that matter: portent demo --report ferry.html"),
    }
    Ok(Status::Done)
}

/// A result, with the seconds that it took.
fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

fn indented_rules() -> String {
    let lines = RULES.lines().filter(|line| !line.starts_with('#') && !line.is_empty());
    lines.map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

/// The last arrivals, each with the warning that came before it.
fn arrivals(timelines: &Timelines<'_>) -> Result<String> {
    let mut all = Vec::new();
    for (key, timeline) in timelines.of(0) {
        all.extend(timeline.matches.iter().map(|&(time, before)| (time, key, timeline.warning(before))));
    }
    all.sort_by_key(|&(time, key, _)| (time, key));
    let warned = all.iter().filter(|(.., warning)| warning.is_some()).count();

    let mut text = format!("{warned} of {} arrivals had a warning. The last {SHOWN_ARRIVALS}:\n", all.len());
    writeln!(text, "  vessel  arrived (UTC)  warned  ahead  chance  expected in")?;
    let clock = |time: Time| time.to_string()[11..16].to_owned();
    for &(time, key, warning) in &all[all.len().saturating_sub(SHOWN_ARRIVALS)..] {
        write!(text, "  {:6}  {:13}  ", key.trim_start_matches("vessel "), clock(time))?;
        let Some(warning) = warning else {
            writeln!(text, "missed")?;
            continue;
        };
        let (minutes, percent) = ((time - warning.time).as_secs_f64() / 60.0, warning.probability * 100.0);
        writeln!(text, "{:6}  {minutes:4.1}m  {percent:5.0}%  {}", clock(warning.time), warning.eta)?;
    }
    Ok(text)
}

fn comparison(learned: &Score, plain: &Score) -> Result<String> {
    let mut text = format!("  {:42}MCC   precision  recall\n", "Every forecast, scored");
    for (name, score) in [("with learned features", learned), ("with the pattern's own (--features none)", plain)] {
        let [mcc, precision, recall] = [score.mcc(), score.precision(), score.recall()].map(figure);
        writeln!(text, "  {name:42}{mcc:6}{precision:11}{recall}")?;
    }
    Ok(text)
}
