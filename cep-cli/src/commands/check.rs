//! `portent check`: compiles rules, prints their warnings, and says how each pattern will run.

use std::path::PathBuf;

use cep_automata::{
    automaton::Pattern,
    dfa::{Dfa, DfaError},
};
use portent::Strategy;
use serde::Serialize;

use crate::{
    Status,
    drawing::{self, Picture},
    results::FormatArgs,
    terminal::{self, counted},
};

/// A DFA with more states than this is not counted.
const MAX_STATES: usize = 4096;

/// Compile rules, warn about doubtful ones, and say how each pattern will run.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portent check rules.cep --draw automata.svg")]
pub struct Args {
    #[command(flatten)]
    rules: crate::rules::RulesArgs,
    #[command(flatten)]
    more_rules: crate::rules::MoreRules,
    /// Draw the automata into this SVG file.
    #[arg(long, value_name = "FILE.svg", value_parser = crate::files::drawing)]
    draw: Option<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Serialize)]
struct CheckRow<'a> {
    pattern: &'a str,
    positions: usize,
    /// None if it has no DFA.
    dfa_states: Option<usize>,
    way: String,
    indexed_joins: bool,
    memory: &'static str,
    /// The time for an event at worst, as its key holds more.
    cost: &'static str,
}

pub fn run(mut args: Args) -> anyhow::Result<Status> {
    args.rules.take(&mut args.more_rules);
    let rules = args.rules.load_leniently()?;
    crate::files::check_distinct(args.rules.files(&rules), args.draw.as_deref())?;
    // Uncertain rules have mistakes that show only once their networks are read.
    crate::uncertainty::configure(portent::Engine::builder(&rules), &Default::default(), &rules, args.rules.path())?
        .build()?;
    let mut results = args.format.results();
    let mut pictures = Vec::new();
    let dead = portent::verify::dead_rules(&rules);
    let messages = Vec::from_iter(dead.iter().map(|rule| (rule.pattern.as_str(), rule.to_string())));
    rules.warnings_at(&messages).iter().for_each(terminal::warn);
    let mut warnings = rules.warnings().len() + dead.len();
    for pattern in rules.patterns().iter().chain(rules.assumptions()) {
        let dfa = Dfa::new(pattern, MAX_STATES);
        let strategy = Strategy::of(pattern);
        if let Some(reason) = strategy.growing_cost() {
            terminal::warn(format_args!(
                "in `{}`, an event takes longer the more its key holds: {reason}",
                pattern.name
            ));
            warnings += 1;
        }
        results.write(&CheckRow {
            pattern: &pattern.name,
            positions: pattern.positions.len(),
            dfa_states: dfa.as_ref().ok().map(Dfa::len),
            way: strategy.way().to_string(),
            indexed_joins: strategy.has_indexed_joins(),
            memory: strategy.memory(),
            cost: if strategy.growing_cost().is_some() { "grows" } else { "flat" },
        })?;
        if args.draw.is_some() {
            pictures.extend(draw(pattern, &dfa));
        }
    }
    results.finish()?;

    if let Some(path) = &args.draw {
        portent::io::save(path, Picture::stacked(pictures).to_svg())?;
    }
    let mut counts = vec![counted(rules.patterns().len() as u64, "pattern", "patterns")];
    if !rules.assumptions().is_empty() {
        counts.push(counted(rules.assumptions().len() as u64, "assumption", "assumptions"));
    }
    counts.push(counted(warnings as u64, "warning", "warnings"));
    terminal::summary(format_args!("{}: {}", args.rules.path().display(), counts.join(", ")));
    Ok(Status::Done)
}

fn draw(pattern: &Pattern, dfa: &Result<Dfa, DfaError>) -> Vec<Picture> {
    let name = &pattern.name;
    let mut pictures = vec![Picture::heading(&format!("{name}: steps")), drawing::automaton(pattern)];
    match dfa {
        Ok(dfa) => {
            pictures.extend([Picture::heading(&format!("{name}: DFA")), drawing::states(dfa)]);
            let caveat = "It leaves out windows, `having`, `throttle`, `report longest` and absences at either end.";
            pictures.extend((!dfa.is_exact()).then(|| Picture::note(caveat)));
        }
        Err(cause) => pictures.push(Picture::note(&format!("It has no DFA: {cause}."))),
    }
    pictures
}
