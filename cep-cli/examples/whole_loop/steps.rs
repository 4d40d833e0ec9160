//! The six steps. Each hands its result to the next.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use portent::{
    Batch, Engine, EngineBuilder, Output, Rules, Span, Time,
    adapt::{Adaptation, measure},
    discovery::{Attribute, Cut, Discovery},
    forecast::{Goal, Horizon, Model, Trainer},
    verify::{Intake, Question, Verifier},
};

use super::pumps::{self, REBUILT_IN_WEEK, Reading, week};

const PATTERN: &str = "Risk";
const WEEKS: i64 = 16;
const HISTORY_WEEKS: i64 = 4;
const LATENESS: Span = Span::from_hours(2);
const THERMOMETER_ERROR: f64 = 4.0;

/// Runs the loop, and tells each step's name and result.
pub fn run(mut tell: impl FnMut(&str, String) -> Result<()>) -> Result<()> {
    let readings = pumps::readings(WEEKS);
    let (history, live) = readings.split_at(readings.partition_point(|reading| reading.time < week(HISTORY_WEEKS)));

    let (rules, result) = discover(history)?;
    tell("discover", result)?;
    let (max_delay, result) = verify(&rules)?;
    tell("verify", result)?;
    let (truth, result) = recognise(&rules, live, max_delay)?;
    tell("run", result)?;
    tell("weigh", weigh(&rules, live, &truth)?)?;

    let model = Trainer::new(&rules, Horizon::events(4)).fit(history)?;
    let (before, frozen) = scores(&rules, &model, None, live)?;
    tell(
        "forecast",
        format!(
            "A model of the first {HISTORY_WEEKS} weeks warns of {PATTERN} up to 4 hours ahead, with an MCC of {before:.2}."
        ),
    )?;

    let adaptation = Adaptation::new().period(Span::from_days(7)).window(Span::from_days(21));
    let (_, adapted) = scores(&rules, &model, Some(adaptation), live)?;
    let result = format!(
        "In week {REBUILT_IN_WEEK} the pumps are rebuilt, and show strain in another way. Over the last 4 weeks,\n\
         that model's MCC is {frozen:.2}. An engine that adapts has {adapted:.2}."
    );
    tell("adapt", result)
}

/// Finds what comes before a trip.
fn discover(history: &[Reading]) -> Result<(Rules, String)> {
    let attributes = [Attribute::new("state").constants_only(), Attribute::new("temperature").edges([80.0])];
    let cut = Cut::before(r#"state = "trip""#, Span::from_hours(4)).by(["pump"]);
    let traces = cut.traces(&Batch::from_events(history)?, attributes)?;
    let findings = Discovery::new().support(0.8).max_length(2).run(&traces)?;
    let rules = findings.best().context("nothing comes before most trips")?.query().to_rules(PATTERN)?;
    let result = format!(
        "Pumps tripped {} times in {HISTORY_WEEKS} weeks of hourly readings. This pattern best tells the hours before a trip:\n\n{}",
        traces.positives(),
        rules.source().trim_end()
    );
    Ok((rules, result))
}

/// Proves how long the engine must hold events back.
fn verify(rules: &Rules) -> Result<(Span, String)> {
    let ask = |max_delay| {
        Verifier::new(rules).lateness(LATENESS, Intake::MaxDelay(max_delay)).ask(PATTERN, Question::FalseNegative)
    };
    let eager = ask(Span::ZERO)?;
    let cure = eager.cure().context("no delay helps")?;
    let result = format!(
        "Readings can be {LATENESS} late. A missed match is {} with no delay, and {} with a max delay of {cure}.",
        eager.verdict(),
        ask(cure)?.verdict()
    );
    Ok((cure, result))
}

/// The probability of each match, by its pump and its end.
type Matches = BTreeMap<(Option<i64>, Time), f64>;

fn matches(settings: EngineBuilder, readings: &[Reading]) -> Result<Matches> {
    let (mut engine, mut matches) = (settings.build()?, Matches::new());
    let mut keep = |output: Output<'_>| {
        if let Output::Match(found) = output {
            matches.insert((found.get("pump").as_i64(), found.end()), found.probability().unwrap_or(1.0));
        }
    };
    engine.push_batch(&Batch::from_events(readings)?, &mut keep)?;
    engine.finish()?.for_each(keep);
    Ok(matches)
}

/// Runs the pattern on readings that arrive out of order.
fn recognise(rules: &Rules, live: &[Reading], max_delay: Span) -> Result<(Matches, String)> {
    let arrivals = pumps::delayed(live, LATENESS);
    let found = matches(Engine::builder(rules).max_delay(max_delay), &arrivals)?;
    let result = format!(
        "The next {} weeks have {} matches.\nFrom late readings, the engine finds {} with no delay, and {} with that max delay.",
        WEEKS - HISTORY_WEEKS,
        matches(Engine::builder(rules), live)?.len(),
        matches(Engine::builder(rules), &arrivals)?.len(),
        found.len()
    );
    Ok((found, result))
}

/// Runs the same pattern on a poor thermometer, at face value and with its error declared.
fn weigh(rules: &Rules, live: &[Reading], truth: &Matches) -> Result<String> {
    let noisy = pumps::noisy(live, THERMOMETER_ERROR);
    let fields = format!("pump: int, state: text, temperature: float error normal(0, {THERMOMETER_ERROR})");
    let uncertain = rules.with(&format!("event {{ {fields} }}"))?;
    let (plain, weighed) = (matches(Engine::builder(rules), &noisy)?, matches(Engine::builder(&uncertain), &noisy)?);
    let missed: Vec<f64> =
        truth.keys().filter(|at| !plain.contains_key(at)).map(|at| weighed.get(at).copied().unwrap_or(0.0)).collect();
    Ok(format!(
        "With an error of {THERMOMETER_ERROR} degrees, {} of those are lost. Declare the error, and they are reported,\n\
         with a mean probability of {:.2}.",
        missed.len(),
        missed.iter().sum::<f64>() / missed.len() as f64
    ))
}

/// The MCC of the forecasts until the pumps are rebuilt, and over the last four weeks.
fn scores(rules: &Rules, model: &Model, adaptation: Option<Adaptation>, live: &[Reading]) -> Result<(f64, f64)> {
    let settings = Engine::builder(rules).forecast(model.clone());
    let mut engine = adaptation.into_iter().fold(settings, EngineBuilder::adapt).build()?;
    let mut mcc_of = |from, to| -> Result<f64> {
        let readings = live.iter().filter(|reading| (week(from)..week(to)).contains(&reading.time));
        engine.restart_scores();
        engine.push_batch(&Batch::from_events(readings)?, |_| {})?;
        engine.score(PATTERN).and_then(|score| measure(&score, Goal::Mcc)).context("there was nothing to forecast")
    };
    let before = mcc_of(HISTORY_WEEKS, REBUILT_IN_WEEK)?;
    mcc_of(REBUILT_IN_WEEK, WEEKS - 4)?;
    Ok((before, mcc_of(WEEKS - 4, WEEKS)?))
}
