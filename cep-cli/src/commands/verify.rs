//! `portent verify`.

use std::{
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
};

use clap::{ArgGroup, ValueEnum};
use portent::{
    Engine, Rules, Span,
    io::ReadOptions,
    verify::{
        Answer, Change, Comparison, Intake, Question, Schedule, SearchLimit, Split, Summary, Verdict, Verifier,
        VerifyError,
    },
};
use serde::Serialize;

use super::net;
use crate::{
    Status, Usage,
    input::InputArgs,
    limits::parse_size,
    results::{FormatArgs, OutputFormat},
    terminal::{self, counted},
};

/// What makes a net smaller.
const SMALLER: &str = "a coarser --tick, a rounder --lateness or fewer --keys";

/// Prove or refute that patterns can match, and that an edit, late events or parallel work can change their matches.
///
/// Without --against, --lateness, --split or --schedule it asks whether each pattern can match at all. It exits with
/// status 3 if a pattern cannot match, a change or a fault is possible or an answer is unknown.
#[derive(clap::Args)]
#[command(
    mut_arg("inputs", |arg| arg.required(false).help("With --against: files of events on which to list what changes.")),
    mut_arg("max_delay", |arg| arg.help("The engine sorts events that are up to this late, and drops the rest.").help_heading(None)),
    group(ArgGroup::new("intake").args(["max_delay", "arrival_order"])),
    after_help = "Examples:\n  portent verify rules.cep\n  portent verify rules.cep --against old.cep events.csv\n  \
                  portent verify rules.cep --tests > tests.cep\n  \
                  portent verify rules.cep --lateness 5m --max-delay 1m\n  portent verify rules.cep --split round-robin:4"
)]
pub struct Args {
    #[command(flatten)]
    pub rules: crate::rules::RulesArgs,
    /// Ask which matches the rules can add and lose, compared with this older file or folder. Give it again for more.
    #[arg(long, value_name = "OLD")]
    against: Vec<PathBuf>,
    /// Print `test` blocks instead: a match, and a near miss for each condition, window and absence.
    #[arg(long, conflicts_with_all = ["against", "lateness", "split", "schedule", "consume", "pnml", "draw", "format"])]
    tests: bool,
    /// Ask only about this pattern.
    #[arg(long, value_name = "NAME")]
    pattern: Option<String>,
    /// Events may arrive after others that are up to this much newer.
    #[arg(long, value_name = "D", requires = "intake")]
    lateness: Option<Span>,
    /// The engine takes events in the order that they arrive.
    #[arg(long, requires = "lateness")]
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
    /// Seeds the guessing of the values that the solver cannot work out.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    pub input: InputArgs,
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

/// One result. It serialises as a line of `--format jsonl`, and displays as people get it.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Shown<'a> {
    Answer(&'a Answer),
    Change(&'a Change),
    Test { pattern: &'a str, test: String },
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answer(answer) => answer.fmt(f),
            Self::Change(change) => change.fmt(f),
            Self::Test { test, .. } => test.fmt(f),
        }
    }
}

pub fn run(mut args: Args) -> anyhow::Result<Status> {
    args.rules.take_leading(&mut args.input, args.against.is_empty());
    let (mut results, mut gap, mut heading) = (args.format.results(), "", "\nOn the input:\n");
    // The next may take a while, so each is printed at once. A timeline would not fit in a table's cell.
    let status = verify(&args, |shown| match (&shown, args.tests || args.format.get() == OutputFormat::Table) {
        (Shown::Change(_), true) => Ok(terminal::print(format_args!("{}    {shown}", std::mem::take(&mut heading)))?),
        (_, true) => Ok(terminal::print(format_args!("{}{shown}", std::mem::replace(&mut gap, "\n")))?),
        (Shown::Change(_), false) => results.write(&shown),
        (_, false) => results.write(&shown).and_then(|()| results.flush()),
    })?;
    results.finish().map(|()| status)
}

/// Asks each question, and gives its answer to `show`. It prints no result itself, since Python calls it too.
pub fn verify(args: &Args, mut show: impl FnMut(Shown<'_>) -> anyhow::Result<()>) -> anyhow::Result<Status> {
    if args.input.max_delay.is_some() && args.lateness.is_none() && args.input.inputs.is_empty() {
        return Err(Usage("--max-delay needs --lateness, which says how late events can be".into()).into());
    }
    let (rules, old) = args.load()?;
    let verifier = old.iter().fold(args.verifier(&rules), Verifier::against);
    let patterns: Vec<&str> = args.pattern.as_deref().map_or_else(|| verifier.patterns().collect(), |name| vec![name]);
    if args.tests {
        return write_tests(&verifier, &patterns, show);
    }
    for (names, side) in verifier.unpaired().iter().zip(["new", "old"]).filter(|_| args.pattern.is_none()) {
        names.iter().for_each(|name| terminal::note(format_args!("only the {side} rules have `{name}`")));
    }
    anyhow::ensure!(!patterns.is_empty(), "the old rules and the new have no pattern of the same name");
    // A mistake in the input should not wait for the proofs.
    let changes = old.filter(|_| !args.input.inputs.is_empty()).map(|old| args.changes(&rules, &old)).transpose()?;

    let mut answers = Vec::new();
    for pattern in patterns {
        for question in verifier.questions() {
            let bar = terminal::progress(format!("{}: is a {question} possible?", terminal::harmless(pattern)), None);
            let answer = verifier.clone().on_progress(net::show(bar)).ask(pattern, question).map_err(blame)?;
            show(Shown::Answer(&answer))?;
            answers.push(answer);
        }
    }
    changes.iter().flatten().try_for_each(|change| show(Shown::Change(change)))?;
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

    let listed = changes.iter().flatten();
    let [added, lost] = [Question::Added, Question::Lost].map(|it| listed.clone().filter(|c| c.change == it).count());
    let on_input = format!("; on the input, {} added and {lost} lost", counted(added as u64, "match", "matches"));
    terminal::summary(format!("{}{}", Summary::of(&answers), if changes.is_some() { &on_input } else { "" }));
    Ok(if added + lost > 0 || answers.iter().any(Answer::needs_attention) { Status::Finding } else { Status::Done })
}

fn write_tests(
    verifier: &Verifier,
    patterns: &[&str],
    mut show: impl FnMut(Shown<'_>) -> anyhow::Result<()>,
) -> anyhow::Result<Status> {
    let (mut count, mut status) = (0, Status::Done);
    for pattern in patterns {
        let written = verifier.tests(pattern).map_err(blame)?;
        if written.tests.is_empty() {
            status = Status::Finding;
        }
        written.tests.iter().try_for_each(|test| show(Shown::Test { pattern, test: test.to_string() }))?;
        written.gaps.iter().for_each(terminal::note);
        count += written.tests.len() as u64;
    }
    terminal::summary(format!(
        "{} for {}",
        counted(count, "test", "tests"),
        counted(patterns.len() as u64, "pattern", "patterns")
    ));
    Ok(status)
}

impl Args {
    /// The rules, and any old ones.
    fn load(&self) -> anyhow::Result<(Rules, Option<Rules>)> {
        // Only real events need a table's rows.
        let needs_rows = !self.input.inputs.is_empty();
        let rules = if needs_rows { self.rules.load() } else { self.rules.load_for_tests() }?;
        let old = (!self.against.is_empty()).then(|| self.rules.load_older(&self.against, needs_rows)).transpose()?;
        let read = [self.rules.files(&rules), self.against.clone()].concat();
        self.input.check_distinct(&read, &[&self.pnml, &self.draw])?;
        let name = self.rules.path().display();
        anyhow::ensure!(rules.pattern_names().len() > 0, "{name} has no pattern to verify; write one");
        for file in
            rules.tables().filter(|(_, rows)| rows.is_none() && !self.tests).filter_map(|(table, _)| table.file())
        {
            terminal::note(format_args!("{} is not there, so its table is taken as empty", file.display()));
        }
        Ok((rules, old))
    }

    /// The matches that are added and lost on the input.
    fn changes(&self, rules: &Rules, old: &Rules) -> anyhow::Result<Vec<Change>> {
        if self.format.format == Some(OutputFormat::Csv) {
            return Err(Usage("verdicts and matches do not fit in one CSV table; use --format jsonl".into()).into());
        }
        let settings = |rules: &Rules, path: &Path| {
            let asked = self.pattern.as_deref().map_or(Ok(rules.clone()), |name| rules.only([name]))?;
            crate::uncertainty::configure(self.input.delay(Engine::builder(&asked)), &Default::default(), &asked, path)
        };
        let mut comparison = Comparison::new(settings(rules, self.rules.path())?, settings(old, &self.against[0])?)?;
        let mut input = self.input.open_for(rules, ReadOptions::new().fields(comparison.fields()))?;
        input.header().map_or(Ok(()), |header| old.check_fields(header))?;
        comparison.read(&mut input).map_err(crate::driving::failure)?;
        Ok(comparison.finish()?)
    }

    fn verifier(&self, rules: &Rules) -> Verifier {
        let mut verifier = Verifier::new(rules).shared_consumption(self.consume.is_some()).seed(self.seed);
        if let Some(lateness) = self.lateness {
            verifier = verifier.lateness(lateness, self.input.max_delay.map_or(Intake::ArrivalOrder, Intake::MaxDelay));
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
