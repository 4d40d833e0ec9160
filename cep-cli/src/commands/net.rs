//! `portent net`.

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use anyhow::Context;
use indicatif::{HumanBytes, HumanCount, ProgressBar};
use portent::{
    io,
    verify::{Checker, Net, SearchError, SearchLimit, SearchProgress, TransitionId},
};
use serde_json::{Value, json};

use crate::{
    Status,
    limits::parse_size,
    results::FormatArgs,
    terminal::{self, counted},
};

/// Explore any place/transition net.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portent net kanban.pnml\n  portent net philosophers.pnml --deadlock")]
pub struct Args {
    /// The net, in PNML.
    #[arg(value_name = "FILE.pnml")]
    file: PathBuf,
    /// Only look for a deadlock, which stubborn sets do in far fewer states.
    #[arg(long)]
    deadlock: bool,
    /// Only look for a marking with a token in the place with this id.
    #[arg(long, value_name = "PLACE", conflicts_with = "deadlock")]
    reach: Option<String>,
    /// Also draw the net.
    #[arg(long, value_name = "FILE.svg", value_parser = crate::files::drawing)]
    draw: Option<PathBuf>,
    /// Give up after this many states [default: 200000000].
    #[arg(long, value_name = "N")]
    max_states: Option<u64>,
    /// Give up when the states need more memory than this [default: 4G].
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<usize>,
    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    crate::files::check_distinct([args.file.as_path()], args.draw.as_deref())?;
    let name = args.file.display();
    let net = Net::from_pnml(&cep_io::read_text(&args.file)?).with_context(|| name.to_string())?;
    if let Some(path) = &args.draw {
        draw(&net, path)?;
    }
    let place = args.reach.as_ref().map(|id| {
        net.place(id).with_context(|| format!("{name} has no place with the id `{id}`; labels do not count"))
    });
    let checker = Checker::new(&net).on_progress(show(terminal::progress("exploring", None)));
    let checker = args.max_states.into_iter().fold(checker, Checker::max_states);
    let checker = args.max_memory.into_iter().fold(checker, Checker::max_memory);
    let path = |firings: Option<Vec<TransitionId>>| firings.map(|firings| names(&net, &firings));
    let outcome = match place.transpose()? {
        Some(place) => checker.find_marked(place).map(|found| {
            json!({ "reachable": found.witness.is_some(), "visited": found.states, "witness": path(found.witness) })
        }),
        None if args.deadlock => checker.find_deadlock().map(|found| {
            json!({ "deadlock": found.witness.is_some(), "visited": found.states, "witness": path(found.witness) })
        }),
        None => checker.explore().map(|space| {
            json!({
                "states": space.states,
                "edges": space.edges,
                "max_tokens_in_place": space.max_tokens_in_place,
                "max_tokens_per_marking": space.max_tokens_per_marking,
                "deadlock": space.deadlock.is_some(),
                "witness": path(space.deadlock),
            })
        }),
    };
    drop(checker);
    let mut results = args.format.results();
    results.write(&outcome.as_ref().map_or_else(|error| incomplete(&net, error), Value::clone))?;
    results.finish()?;
    if let Err(error) = outcome {
        terminal::warn(&error);
        if let SearchError::LimitReached { limit, .. } = error {
            let is_whole = !args.deadlock && args.reach.is_none();
            let or = if is_whole { ", or ask only about --deadlock, which needs far fewer states" } else { "" };
            terminal::note(format_args!("raise {}{or}", flag(limit)));
        }
        return Ok(Status::Finding);
    }
    terminal::summary(size(&net));
    Ok(Status::Done)
}

/// The row for a search that has no answer.
fn incomplete(net: &Net, error: &SearchError) -> Value {
    let mut row = json!({ "states": null, "edges": null, "deadlock": null, "reason": error.to_string() });
    if let SearchError::Unbounded { place, stem, cycle, .. } = error {
        row["unbounded"] = json!({ "place": place, "stem": names(net, stem), "cycle": names(net, cycle) });
    }
    row
}

fn names<'a>(net: &'a Net, firings: &[TransitionId]) -> Vec<&'a str> {
    firings.iter().map(|&transition| net.transition_name(transition)).collect()
}

pub fn size(net: &Net) -> String {
    let places = counted(net.places().len() as u64, "place", "places");
    format!("{places}, {}", counted(net.transitions().len() as u64, "transition", "transitions"))
}

pub fn draw(net: &Net, path: &Path) -> anyhow::Result<()> {
    let picture = net.to_svg().with_context(|| format!("cannot draw {}", path.display()))?;
    Ok(io::save(path, picture)?)
}

pub fn flag(limit: SearchLimit) -> &'static str {
    match limit {
        SearchLimit::Memory(_) => "--max-memory",
        SearchLimit::Events(_) => "--max-events",
        _ => "--max-states",
    }
}

/// Shows a search's progress on a bar.
pub fn show(bar: ProgressBar) -> impl FnMut(SearchProgress) -> ControlFlow<()> {
    let goes_on = crate::watcher::goes_on();
    move |progress| {
        bar.set_message(format!("{} states, {}", HumanCount(progress.states), HumanBytes(progress.memory as u64)));
        goes_on()
    }
}
