//! `portent test`: runs the `test` blocks of a rules file.

use std::path::PathBuf;

use anyhow::{Result, bail};
use portent::{
    Engine,
    testing::{self, Report, TestResult},
};
use serde::Serialize;

use crate::{
    Status, files,
    results::{OutputFormat, ProseFormat, Results},
    rules::{MoreRules, RulesArgs},
    terminal, uncertainty,
};

/// Run the tests that stand beside the rules, and say which steps none of them reaches.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  portent test rules.cep\n  portent test rules.cep --junit results.xml")]
pub struct Args {
    #[command(flatten)]
    pub rules: RulesArgs,
    #[command(flatten)]
    more_rules: MoreRules,
    /// Run only the tests whose names hold this text.
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Write JUnit XML to this file too, or with - print it instead.
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// How to print results.
    #[arg(long, value_enum, default_value_t)]
    format: ProseFormat,
}

#[derive(Serialize)]
struct TestRow<'a> {
    passed: bool,
    #[serde(flatten)]
    test: &'a TestResult,
}

/// A row for each test.
pub fn rows(report: &Report) -> impl Iterator<Item = impl Serialize> {
    report.tests.iter().map(|test| TestRow { passed: test.has_passed(), test })
}

/// Runs the tests that are asked for.
pub fn test(args: &Args) -> Result<Report> {
    let rules = args.rules.load_for_tests()?;
    files::check_distinct(args.rules.files(&rules), args.junit.as_deref())?;
    let settings = uncertainty::configure(Engine::builder(&rules), &Default::default(), &rules, args.rules.path())?;
    let mut report = testing::run_with(settings, |name| args.filter.as_ref().is_none_or(|part| name.contains(part)));
    match &args.filter {
        Some(part) if report.tests.is_empty() => bail!("no test's name holds {part:?}"),
        // What the other tests reach is not known.
        Some(_) => report.unreached.clear(),
        None if report.tests.is_empty() => {
            bail!("the rules have no test; one looks like `test \"a pair\" {{ 0s A  5s B  expect Pair }}`")
        }
        None => {}
    }
    Ok(report)
}

pub fn run(mut args: Args) -> Result<Status> {
    args.rules.take(&mut args.more_rules);
    let report = test(&args)?;
    let status = if report.failures().next().is_none() { Status::Done } else { Status::Finding };
    match print(&args, &report) {
        // A failure must not pass for a success because `head` has stopped reading.
        Err(error) if !crate::is_closed_pipe(&error) => Err(error),
        _ => Ok(status),
    }
}

fn print(args: &Args, report: &Report) -> Result<()> {
    match &args.junit {
        Some(path) if path == "-" => return Ok(terminal::print(report.to_junit())?),
        Some(path) => portent::io::save(path, report.to_junit())?,
        None => {}
    }
    if args.format == ProseFormat::Table {
        return Ok(terminal::print_report(report)?);
    }
    let mut results = Results::stdout(OutputFormat::Jsonl);
    rows(report).try_for_each(|row| results.write(&row))?;
    results.write(&serde_json::json!({ "unreached": report.unreached }))?;
    results.finish()
}
