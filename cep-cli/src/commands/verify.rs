//! `portent verify`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, ValueEnum};
use portent::{
    Rules, Span,
    verify::{Answer, Intake, Schedule, Split, Verifier, VerifyError},
};

use super::net;
use crate::{
    Status, Usage,
    results::{Format, FormatArgs},
    terminal::{self, counted},
};

/// Prove or refute that patterns can match, and that late events or parallel work can change their matches.
///
/// Without --lateness, --split or --schedule it asks whether each pattern can match at all. It exits with
/// status 3 if a pattern cannot match, a fault is possible or an answer is unknown.
#[derive(clap::Args)]
#[command(
    group(ArgGroup::new("intake").args(["max_delay", "arrival_order"]).requires("lateness")),
    after_help = "Example:\n  portent verify rules.cep\n  portent verify rules.cep --lateness 5m --max-delay 1m\n  \
                  portent verify rules.cep --split round-robin:4"
)]
pub struct Args {
    /// The rules, with their `assume never` blocks.
    rules: PathBuf,
    /// Ask only about this pattern.
    #[arg(long, value_name = "NAME")]
    pattern: Option<String>,
    /// Events may arrive after others that are up to this much newer.
    #[arg(long, value_name = "D", requires = "intake")]
    lateness: Option<Span>,
    /// The engine sorts events that are up to this late, and drops the rest.
    #[arg(long, value_name = "D")]
    max_delay: Option<Span>,
    /// The engine takes events in the order that they arrive.
    #[arg(long)]
    arrival_order: bool,
    /// Workers share the events: by:FIELD, round-robin:N or slices:LENGTH+OVERLAP.
    #[arg(long, value_name = "HOW")]
    split: Option<Split>,
    /// Ask whether two schedules of the patterns can differ.
    #[arg(long, value_enum)]
    schedule: Option<ScheduleFlag>,
    /// For races: a match uses up its events for the other patterns.
    #[arg(long, value_enum)]
    consume: Option<Consume>,
    /// How many keys to consider, where one cannot stand for all [default: 2].
    #[arg(long, value_name = "N")]
    keys: Option<usize>,
    /// The grid that times lie on [default: one that divides every duration].
    #[arg(long, value_name = "D")]
    tick: Option<Span>,
    /// Answer `unknown` rather than search longer streams.
    #[arg(long, value_name = "N")]
    max_events: Option<usize>,
    /// Answer `unknown` after this many states.
    #[arg(long, value_name = "N", default_value_t = Verifier::DEFAULT_MAX_STATES)]
    max_states: u64,
    /// Answer `unknown` after this many megabytes [default: 4000].
    #[arg(long, value_name = "MB")]
    max_memory: Option<u64>,
    /// Save the net of the first answer here, and further ones as FILE-2.pnml and so on.
    #[arg(long, value_name = "FILE.pnml")]
    pnml: Option<PathBuf>,
    /// Draw the nets, numbered in the same way.
    #[arg(long, value_name = "FILE.svg")]
    draw: Option<PathBuf>,
    /// Seeds the guessing of values for witnesses.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum ScheduleFlag {
    /// Each pattern runs at its own pace.
    Concurrent,
    /// Each event goes to the patterns in dependency order, then file order.
    Priority,
}

#[derive(Clone, Copy, ValueEnum)]
enum Consume {
    /// An event can be in the matches of only one pattern.
    Shared,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let rules = crate::rules::load(&args.rules)?;
    anyhow::ensure!(!rules.patterns().is_empty(), "{} has no pattern to verify", args.rules.display());
    let patterns = match &args.pattern {
        Some(name) => vec![name.as_str()],
        None => rules.patterns().iter().map(|pattern| pattern.name.as_str()).collect(),
    };
    let mut verifier = args.verifier(&rules);
    let mut answers = Vec::new();
    for pattern in patterns {
        for question in verifier.questions() {
            answers.push(verifier.ask(pattern, question).map_err(blame)?);
        }
    }
    print(&answers, args.format)?;
    for (number, answer) in (1..).zip(&answers).filter(|_| args.pnml.is_some() || args.draw.is_some()) {
        let net = verifier.net(answer.pattern(), answer.question())?;
        let about = format!("{} ({})", net.name(), net::size(&net));
        if let Some(path) = args.pnml.as_deref().map(|path| numbered(path, number)) {
            portent::io::save(&path, net.to_pnml())?;
            terminal::note(format!("saved {} for {about}", path.display()));
        }
        if let Some(path) = args.draw.as_deref().map(|path| numbered(path, number)) {
            net::draw(&net, &path)?;
            terminal::note(format!("drew {} for {about}", path.display()));
        }
    }
    drop(verifier);
    let findings = answers.iter().filter(|answer| answer.is_finding()).count() as u64;
    let questions = counted(answers.len() as u64, "question", "questions");
    terminal::summary(format!("{questions}, {}", counted(findings, "finding", "findings")));
    Ok(if findings == 0 { Status::Done } else { Status::Finding })
}

impl Args {
    fn verifier(&self, rules: &Rules) -> Verifier<'static> {
        let mut verifier = Verifier::new(rules)
            .shared_consumption(self.consume.is_some())
            .limits(net::limits(Some(self.max_states), self.max_memory))
            .seed(self.seed)
            .on_progress(net::progress_bar());
        if let Some(lateness) = self.lateness {
            verifier = verifier.lateness(lateness, self.max_delay.map_or(Intake::ArrivalOrder, Intake::MaxDelay));
        }
        if let Some(split) = self.split.clone() {
            verifier = verifier.split(split);
        }
        if let Some(schedule) = self.schedule {
            verifier = verifier.schedule(match schedule {
                ScheduleFlag::Concurrent => Schedule::Concurrent,
                ScheduleFlag::Priority => Schedule::Priority,
            });
        }
        if let Some(keys) = self.keys {
            verifier = verifier.keys(keys);
        }
        if let Some(tick) = self.tick {
            verifier = verifier.tick(tick);
        }
        if let Some(events) = self.max_events {
            verifier = verifier.max_events(events);
        }
        verifier
    }
}

/// Settings come from flags, so a bad one is a usage error.
fn blame(error: VerifyError) -> anyhow::Error {
    match error {
        VerifyError::Setting(_) | VerifyError::UnknownPattern(_) => Usage(error.to_string()).into(),
        other => other.into(),
    }
}

/// A person gets timelines, which no table cell could hold.
fn print(answers: &[Answer], format: FormatArgs) -> anyhow::Result<()> {
    if format.get() == Format::Table {
        return Ok(terminal::print(answers.iter().map(Answer::to_string).collect::<Vec<_>>().join("\n\n"))?);
    }
    let mut results = format.results();
    answers.iter().try_for_each(|answer| results.write(answer))?;
    results.finish()
}

/// `net.pnml`, then `net-2.pnml`.
fn numbered(path: &Path, number: usize) -> PathBuf {
    if number == 1 {
        return path.to_owned();
    }
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default())
}
