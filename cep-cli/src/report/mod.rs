//! The report of a backtest: one HTML file that needs nothing else.

mod adaptation;
pub mod axes;
mod charts;
pub mod matches;
pub mod page;
mod timelines;

use std::fmt::Write;

use anyhow::Result;
use cep_automata::dfa::Dfa;
use portent::{
    Batch, Rules,
    forecast::{LearnedCondition, Method, Model, Score, rough_duration},
};

use crate::{
    adaptation::PolicyComparison,
    drawing,
    markup::escape,
    scores::{self, figure, settings_in_words},
    terminal::counted,
};

use self::page::Page;
pub use self::timelines::Timelines;

const SHOWN_KEYS: usize = 3;
const SHOWN_FEATURES: usize = 12;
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
    /// In the place of the models' own.
    pub threshold: Option<f64>,
    /// The events that were trained on, and those that were forecast.
    pub parts: &'a [Batch; 2],
    pub timelines: &'a Timelines<'a>,
    /// One for each model, if they were adapted.
    pub comparisons: &'a [PolicyComparison],
}

pub fn page(backtest: &Backtest<'_>) -> Result<Page> {
    let names: Vec<_> = backtest.models.iter().map(|model| scores::name(model, backtest.models)).collect();
    let [trained, tested] = backtest.parts.each_ref().map(|part| match part.times() {
        [first, .., last] => format!("{} ({first} to {last})", counted(part.len() as u64, "event", "events")),
        _ => "one event".to_owned(),
    });
    let (mut page, parts) = (String::new(), format!("Trained on {trained}.<br>Tested on the next {tested}."));
    for (place, (model, score)) in backtest.models.iter().zip(backtest.scores).enumerate() {
        let pattern = model.task().pattern();
        write_scores(&mut page, &parts, model, score, true)?;
        if let Some(comparison) = backtest.comparisons.get(place) {
            writeln!(page, "<h2>Adaptation</h2>\n{}", adaptation::section(comparison)?)?;
        }
        write_timelines(
            &mut page,
            backtest.timelines,
            place,
            backtest.threshold.unwrap_or(model.settings().threshold()),
        )?;
        write_quality(&mut page, score)?;
        write_features(&mut page, model)?;
        write_conditions(&mut page, model)?;
        write_pattern(&mut page, backtest.rules, pattern)?;
    }
    Ok(Page { title: format!("Forecasts of {}", names.join(", ")), body: page })
}

/// What training alone has shown of some models.
#[cfg(feature = "embedded")]
pub fn of_models(models: &[Model]) -> Result<Page> {
    let mut page = String::new();
    for model in models {
        write_scores(&mut page, "These scores are from validation.", model, model.validation(), false)?;
        write_features(&mut page, model)?;
        write_conditions(&mut page, model)?;
    }
    Ok(Page { title: "Models".into(), body: page })
}

/// A score of validation does not cover `eta`.
fn write_scores(page: &mut String, source: &str, model: &Model, score: &Score, covers_eta: bool) -> Result<()> {
    writeln!(page, "<h1>{} within {}</h1>", escape(model.task().pattern()), model.task().horizon())?;
    writeln!(page, "<p>{source}</p>")?;
    let measures = [
        ("MCC", score.mcc()),
        ("average precision", score.average_precision()),
        ("precision", score.precision()),
        ("recall", score.recall()),
        ("Brier skill", score.brier_skill()),
    ];
    let eta = covers_eta.then(|| ("came within eta", score.eta_coverage_time()));
    page.push_str(&page::measures(measures.into_iter().chain(eta).map(|(name, measure)| (name, figure(measure)))));
    let [tp, fp, tn, fn_, open] =
        [score.tp(), score.fp(), score.tn(), score.fn_(), score.unscored()].map(indicatif::HumanCount);
    writeln!(
        page,
        "<p>Positive forecasts: {tp} right, {fp} wrong. Negative: {tn} right, {fn_} wrong. Still open: {open}."
    )?;
    writeln!(
        page,
        "<br>{}.<br>The model: {}.</p>",
        escape(&scores::against_baselines(score)),
        settings_in_words(model)
    )?;
    scores::open_in_words(score).map_or(Ok(()), |open| writeln!(page, "<p><b>{open}.</b></p>"))?;

    let or_none = |figure: Option<String>| figure.unwrap_or_else(|| "none".to_owned());
    let measures = [
        ("incidents warned of", format!("{} of {}", score.incidents_warned(), score.incidents())),
        ("median lead time", or_none(score.lead_time().map(|lead| rough_duration(lead.as_secs_f64())))),
        ("false alerts a day", or_none(score.false_alerts_per_day().map(scores::digits))),
        ("of alerts came true", or_none(score.alert_precision().map(|share| format!("{:.0}%", 100.0 * share)))),
    ];
    page.push_str("<h2>Alerts</h2>\n<p>An alert is the forecast with which a key turns positive.</p>\n");
    page.push_str(&page::measures(measures));
    Ok(())
}

fn write_timelines(page: &mut String, timelines: &Timelines<'_>, model: usize, threshold: f64) -> Result<()> {
    page.push_str(
        "<h2>Probability over time</h2>\n<p>The keys with most matches, each in its busiest stretch. Orange lines are \
         matches, dots are positive forecasts, and the dashed line is the threshold. Times are UTC.</p>\n",
    );
    let mut keys: Vec<_> = timelines.of(model).collect();
    keys.sort_by_key(|(_, timeline)| std::cmp::Reverse((timeline.matches.len(), timeline.points.len())));
    for (key, timeline) in keys.into_iter().take(SHOWN_KEYS) {
        let (key, matches) = (if key.is_empty() { "All events" } else { key }, timeline.matches.len() as u64);
        writeln!(page, "<h3>{}: {} in all</h3>", escape(key), counted(matches, "match", "matches"))?;
        page.push_str(&charts::timeline(timeline, threshold)?);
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

fn write_features(page: &mut String, model: &Model) -> Result<()> {
    let importance = model.importance();
    let Some(&(_, greatest)) = importance.first() else { return Ok(()) };
    page.push_str(
        "<h2>The features that matter</h2>\n<p>By their share of what all gained in training.</p>\n<table>\n",
    );
    for (feature, share) in importance.iter().take(SHOWN_FEATURES) {
        let bar = format!("<div class=\"bar\" style=\"width:{:.0}px\"></div>", 160.0 * share / greatest);
        writeln!(page, "<tr><td class=\"number\">{:.0}%<td width=\"170\">{bar}<td>{}", 100.0 * share, escape(feature))?;
    }
    page.push_str("</table>\n");
    for column in model.giveaways() {
        writeln!(page, "<p><b>{} alone all but gives the answer away.</b> Is it known in time?</p>", escape(column))?;
    }
    model.left_out().iter().try_for_each(|it| Ok(writeln!(page, "<p>Left out: {}.</p>", escape(&it.to_string()))?))
}

fn write_conditions(page: &mut String, model: &Model) -> Result<()> {
    page.push_str("<h2>Learned conditions</h2>\n");
    let conditions = model.conditions();
    if conditions.len() == 1 {
        page.push_str("<p>None tells events with a match to come from the others.</p>\n");
        return Ok(());
    }
    if model.method() == Method::Boosted {
        page.push_str("<p>A simple picture of the training data. The boosted trees draw finer distinctions.</p>\n");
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
