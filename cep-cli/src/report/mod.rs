//! The report of a backtest: one HTML file that needs nothing else.

mod adaptation;
pub mod axes;
mod charts;
pub mod matches;
pub mod page;
mod timelines;

use std::{fmt::Write, path::Path};

use anyhow::Result;
use cep_automata::dfa::Dfa;
use portent::{
    Batch, Rules,
    forecast::{LearnedCondition, Model, Score},
};

use crate::{
    adaptation::PolicyComparison,
    drawing,
    markup::escape,
    scores::{figure, settings_in_words},
    terminal::counted,
};

pub use self::timelines::Timelines;

const SHOWN_KEYS: usize = 3;
/// The rest are folded away.
const SHOWN_CONDITIONS: usize = 8;
/// A larger DFA is harder to read than the position automaton.
const DRAWN_STATES: usize = 16;

/// What a report tells of.
pub struct Backtest<'a> {
    pub rules: &'a Rules,
    pub models: &'a [Model],
    /// One for each model.
    pub scores: &'a [Score],
    /// The events that were trained on, and those that were forecast.
    pub parts: &'a [Batch; 2],
    pub timelines: &'a Timelines,
    /// One for each pattern that was adapted.
    pub comparisons: &'a [PolicyComparison],
}

pub fn save(path: &Path, backtest: &Backtest<'_>) -> Result<()> {
    let names: Vec<_> = backtest.models.iter().map(|model| model.task().pattern()).collect();
    let mut page = String::new();
    for (model, score) in backtest.models.iter().zip(backtest.scores) {
        let pattern = model.task().pattern();
        write_scores(&mut page, backtest, model, score)?;
        if let Some(comparison) = backtest.comparisons.iter().find(|comparison| comparison.pattern == pattern) {
            writeln!(page, "<h2>Adaptation</h2>\n{}", adaptation::section(comparison)?)?;
        }
        write_timelines(&mut page, backtest.timelines, model)?;
        write_quality(&mut page, score)?;
        write_conditions(&mut page, model)?;
        write_pattern(&mut page, backtest.rules, pattern)?;
    }
    page::save(path, &format!("Forecasts of {}", names.join(", ")), &page)
}

fn write_scores(page: &mut String, backtest: &Backtest<'_>, model: &Model, score: &Score) -> Result<()> {
    let [trained, tested] = backtest.parts.each_ref().map(|part| match part.times() {
        [first, .., last] => format!("{} ({first} to {last})", counted(part.len() as u64, "event", "events")),
        _ => "one event".to_owned(),
    });
    writeln!(page, "<h1>{} within {}</h1>", escape(model.task().pattern()), model.task().horizon())?;
    writeln!(page, "<p>Trained on {trained}.<br>Tested on the next {tested}.</p>")?;
    let measures = [
        ("MCC", score.mcc()),
        ("precision", score.precision()),
        ("recall", score.recall()),
        ("Brier skill", score.brier_skill()),
        ("came within eta", score.eta_coverage_time()),
    ];
    page.push_str(&page::measures(measures.map(|(name, measure)| (name, figure(measure)))));
    let [tp, fp, tn, fn_, open] =
        [score.tp(), score.fp(), score.tn(), score.fn_(), score.unscored()].map(indicatif::HumanCount);
    writeln!(
        page,
        "<p>Positive forecasts: {tp} right, {fp} wrong. Negative: {tn} right, {fn_} wrong. Still open: {open}."
    )?;
    Ok(writeln!(page, "<br>The model: {}.</p>", settings_in_words(model))?)
}

fn write_timelines(page: &mut String, timelines: &Timelines, model: &Model) -> Result<()> {
    page.push_str(
        "<h2>Probability over time</h2>\n<p>The keys with most matches, each in its busiest stretch. Orange lines are \
         matches, dots are positive forecasts, and the dashed line is the threshold. Times are UTC.</p>\n",
    );
    let mut keys: Vec<_> = timelines.of(model.task().pattern()).collect();
    keys.sort_by_key(|(_, timeline)| std::cmp::Reverse((timeline.matches.len(), timeline.points.len())));
    for (key, timeline) in keys.into_iter().take(SHOWN_KEYS) {
        let (key, matches) = (if key.is_empty() { "All events" } else { key }, timeline.matches.len() as u64);
        writeln!(page, "<h3>{}: {} in all</h3>", escape(key), counted(matches, "match", "matches"))?;
        page.push_str(&charts::timeline(timeline, model.settings().threshold())?);
    }
    Ok(())
}

fn write_quality(page: &mut String, score: &Score) -> Result<()> {
    let error = score.calibration_error(0.0).map_or("none".to_owned(), |error| format!("{error:.3}"));
    Ok(writeln!(
        page,
        "<h2>Precision, recall and calibration</h2>\n<div class=\"row\">\n\
         <figure>{}<figcaption>As the threshold falls. The dot is the model's own; the dashed line is chance.</figcaption></figure>\n\
         <figure>{}<figcaption>On the dashed line, probabilities mean what they say. Mean error: {error}.</figcaption></figure>\n</div>",
        charts::precision_recall(score)?,
        charts::calibration(score)?,
    )?)
}

fn write_conditions(page: &mut String, model: &Model) -> Result<()> {
    page.push_str("<h2>Learned conditions</h2>\n");
    let conditions = model.conditions();
    if conditions.len() == 1 {
        page.push_str("<p>None: the forecasts rest on the pattern's own conditions.</p>\n");
        return Ok(());
    }
    page.push_str(
        "<p>Each event satisfies exactly one row. Those that best announced matches in training are first.</p>\n",
    );
    let (shown, folded) = conditions.split_at(conditions.len().min(SHOWN_CONDITIONS));
    page.push_str(&table(shown));
    if !folded.is_empty() {
        writeln!(page, "<details><summary>{} more</summary>\n{}</details>", folded.len(), table(folded))?;
    }
    Ok(())
}

fn table(conditions: &[LearnedCondition]) -> String {
    let row = |condition: &LearnedCondition| {
        let clauses: Vec<_> =
            condition.clauses().iter().map(|clause| format!("<code>{}</code>", escape(clause))).collect();
        let (percent, events) = (condition.rate() * 100.0, indicatif::HumanCount(condition.events()));
        format!("<tr><td class=\"number\">{percent:.0}%<td class=\"number\">{events}<td>{}\n", clauses.join(" "))
    };
    let rows: String = conditions.iter().map(row).collect();
    format!("<table>\n<tr><th class=\"number\">Matched<th class=\"number\">Events<th>When\n{rows}</table>\n")
}

fn write_pattern(page: &mut String, rules: &Rules, name: &str) -> Result<()> {
    let Some(pattern) = rules.pattern(name) else { return Ok(()) };
    let drawing = match Dfa::new(pattern, DRAWN_STATES) {
        Ok(dfa) if dfa.is_exact() => drawing::dfa_svg(&dfa),
        _ => drawing::automaton_svg(pattern),
    };
    let text = escape(rules.subset(&[name]).source().trim());
    Ok(writeln!(page, "<h2>The pattern and its automaton</h2>\n<pre>{text}</pre>\n{drawing}")?)
}
