//! `portent verify`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use clap::{ArgGroup, ValueEnum};
use portent::{
    Rules, Span,
    verify::{Answer, Intake, Schedule, SearchLimit, Split, Verdict, Verifier, VerifyError},
};

use super::net;
use crate::{
    Status, Usage,
    limits::parse_size,
    results::{FormatArgs, OutputFormat},
    terminal::{self, counted},
};

/// What makes a net smaller.
const SMALLER: &str = "a coarser --tick, a rounder --lateness or fewer --keys";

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
    #[command(flatten)]
    pub rules: crate::rules::RulesArgs,
    #[command(flatten)]
    more_rules: crate::rules::MoreRules,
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
    /// Answer `unknown` on a net with more states than this [default: 500000].
    #[arg(long, value_name = "N")]
    max_states: Option<u64>,
    /// Answer `unknown` on a net that needs more memory than this [default: 4G].
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<usize>,
    /// Save the net of the first answer here, and further ones as FILE-2.pnml and so on.
    #[arg(long, value_name = "FILE.pnml")]
    pnml: Option<PathBuf>,
    /// Draw the nets, numbered in the same way.
    #[arg(long, value_name = "FILE.svg", value_parser = crate::files::drawing)]
    draw: Option<PathBuf>,
    /// Seeds the guessing of values for witnesses.
    #[arg(long, default_value_t = 0)]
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

pub fn run(mut args: Args) -> anyhow::Result<Status> {
    args.rules.take(&mut args.more_rules);
    let (mut results, mut gap) = (args.format.results(), "");
    // The next may take a while, so each is printed at once. A timeline would not fit in a table's cell.
    let status = verify(&args, |answer| {
        if args.format.get() == OutputFormat::Table {
            return Ok(terminal::print(format_args!("{}{answer}", std::mem::replace(&mut gap, "\n")))?);
        }
        results.write(answer).and_then(|()| results.flush())
    })?;
    results.finish().map(|()| status)
}

/// Asks each question, and gives its answer to `show`. It prints no result itself, since Python calls it too.
pub fn verify(args: &Args, mut show: impl FnMut(&Answer) -> anyhow::Result<()>) -> anyhow::Result<Status> {
    let rules = args.rules.load_leniently()?;
    crate::files::check_distinct(args.rules.files(&rules), args.pnml.iter().chain(&args.draw).map(PathBuf::as_path))?;
    anyhow::ensure!(
        rules.pattern_names().len() > 0,
        "{} has no pattern to verify; write one",
        args.rules.path().display()
    );
    let patterns: Vec<&str> =
        args.pattern.as_deref().map_or_else(|| rules.pattern_names().collect(), |name| vec![name]);
    let (verifier, mut answers) = (args.verifier(&rules), Vec::new());
    for pattern in patterns {
        for question in verifier.questions() {
            let bar = terminal::progress(format!("{}: is a {question} possible?", terminal::harmless(pattern)), None);
            let answer = verifier.clone().on_progress(net::show(bar)).ask(pattern, question).map_err(blame)?;
            show(&answer)?;
            answers.push(answer);
        }
    }
    advise(&answers);
    for (number, answer) in (1..).zip(&answers).filter(|_| args.pnml.is_some() || args.draw.is_some()) {
        let building = verifier.clone().on_progress(net::show(terminal::progress("building the net", None)));
        let net = building.net(answer.pattern(), answer.question()).map_err(blame)?;
        drop(building);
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

    let findings = answers.iter().filter(|answer| answer.needs_attention()).count() as u64;
    let questions = counted(answers.len() as u64, "question", "questions");
    terminal::summary(format!("{questions}, {}", counted(findings, "finding", "findings")));
    Ok(if findings == 0 { Status::Done } else { Status::Finding })
}

impl Args {
    fn verifier(&self, rules: &Rules) -> Verifier {
        let mut verifier = Verifier::new(rules).shared_consumption(self.consume.is_some()).seed(self.seed);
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
        verifier = self.keys.into_iter().fold(verifier, Verifier::keys);
        verifier = self.tick.into_iter().fold(verifier, Verifier::tick);
        verifier = self.max_events.into_iter().fold(verifier, Verifier::max_events);
        verifier = self.max_states.into_iter().fold(verifier, Verifier::max_states);
        self.max_memory.into_iter().fold(verifier, Verifier::max_memory)
    }
}

/// Settings come from flags, so a bad one is a usage error.
fn blame(error: VerifyError) -> anyhow::Error {
    match error {
        VerifyError::Setting(_) | VerifyError::UnknownPattern { .. } => Usage(error.to_string()).into(),
        VerifyError::NetTooLarge(_) => anyhow::anyhow!("{error}; leave out --pnml and --draw, or ask with {SMALLER}"),
        other => other.into(),
    }
}

/// Says what might settle the answers that are unknown.
fn advise(answers: &[Answer]) {
    let unknown = answers.iter().filter(|answer| answer.verdict() == Verdict::Unknown);
    let advice = unknown.map(|answer| match answer.limit() {
        Some(limit @ SearchLimit::Events(_)) => format!("raise {}, or leave it out", net::flag(limit)),
        Some(limit) => format!("raise {}, or ask with {SMALLER}", net::flag(limit)),
        None => "simplify what its reason names, or guess other values with --seed".to_owned(),
    });
    for advice in advice.collect::<BTreeSet<_>>() {
        terminal::note(format_args!("to settle an unknown answer, {advice}"));
    }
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
