//! The commands whose answer is a [`Report`].

use anyhow::Result;
use portent::{arrow::RecordBatch, forecast::Forecast};

use super::{Events, Models, Report, Rulebook, forecasts::Forecasts, parse};
use crate::{
    Status,
    commands::{
        self,
        backtest::Trial,
        discover::{Found, queries, report, rules},
    },
    results::OutputFormat,
    scores,
};

/// Reads the arguments of a command that takes RULES, and INPUT if there are events.
macro_rules! arguments {
    ($command:ident, $flags:expr, $book:expr $(, $events:expr)?) => {{
        let paths = [$book.place.clone()].into_iter()$(.chain($events.paths()))?;
        let mut args = parse::<commands::$command::Args>($flags, paths)?;
        args.rules.compiled = Some($book.rules.clone());
        $(args.input.frame = $events.frame();)?
        args
    }};
}

/// `portent backtest`: the scores, the models, and each forecast with its outcome.
pub fn backtest(book: &Rulebook, events: &Events, flags: &[String]) -> Result<(Report, Models, RecordBatch)> {
    let book = book.with(book.loaded()?);
    let args = arguments!(backtest, flags, book, events);
    let (trial, mut scores) = (Trial::train(&args)?, Vec::new());
    let mut forecasts = Forecasts::new(&trial.rules, &trial.models);
    forecasts.outcomes = Some(Vec::new());
    let keep = |forecast: &Forecast<'_>, outcome| forecasts.add(forecast, outcome);
    let page = trial.test(true, Some(keep), |all| scores = all.to_vec())?;
    trial.summarise();
    let scored = || trial.models.iter().zip(&scores);
    let text = scored().map(|(model, score)| format!("{}: {score}\n", scores::name(model, &trial.models))).collect();
    let records = scored().map(|(model, score)| scores::measures(model, score, OutputFormat::Jsonl, true));
    Ok((Report { page, ..Report::new(text, records)? }, Models { book, all: trial.models }, forecasts.table()?))
}

/// `portent discover`.
pub fn discover(events: &Events, flags: &[String]) -> Result<Report> {
    let mut args = parse::<commands::discover::Args>(&[flags, &["--format=cep".into()]].concat(), events.paths())?;
    args.input.frame = events.frame();
    let (output, mut answer) = (&args.output, Report::default());
    let status = commands::discover::discover(&args, |found| {
        answer = match found {
            Found::Rules(explanation, remarks) => {
                let (name, is_complete) = (output.name(rules::NAME), explanation.limit().is_none());
                let ranked = (1..).zip(explanation.rules());
                let records = ranked.map(|(rank, rule)| rules::record(rule, &format!("{name}{rank}"), is_complete));
                let page = Some(report::page(explanation, name, remarks)?);
                Report { page, ..Report::new(rules::as_patterns(explanation, name), records)? }
            }
            Found::Queries(findings) => {
                let is_complete = findings.incomplete().is_none();
                let best = queries::best(findings, output);
                let records = best.map(|(name, it)| queries::record(it, &name, is_complete, OutputFormat::Csv));
                Report::new(queries::as_patterns(findings, output), records)?
            }
        };
        Ok(())
    })?;
    Ok(Report { has_finding: status == Status::Finding, ..answer })
}

/// `portent why`.
pub fn why(book: &Rulebook, events: &Events, flags: &[String]) -> Result<Report> {
    let explanations = commands::why::explain(&arguments!(why, flags, book, events))?;
    let has_finding = explanations.iter().any(|explanation| !explanation.is_whole);
    Ok(Report { has_finding, ..Report::new(commands::why::in_words(&explanations), &explanations)? })
}

/// `portent test`.
pub fn test(book: &Rulebook, flags: &[String]) -> Result<Report> {
    let results = commands::test::test(&arguments!(test, flags, book))?;
    let has_finding = results.failures().next().is_some();
    Ok(Report { has_finding, ..Report::new(results.to_string(), commands::test::rows(&results))? })
}

/// `portent verify`.
pub fn verify(book: &Rulebook, flags: &[String]) -> Result<Report> {
    let (mut texts, mut answers) = (Vec::new(), Vec::new());
    let status = commands::verify::verify(&arguments!(verify, flags, book), |answer| {
        texts.push(answer.to_string());
        answers.push(serde_json::to_value(answer)?);
        Ok(())
    })?;
    Ok(Report { has_finding: status == Status::Finding, ..Report::new(texts.join("\n\n"), answers)? })
}
