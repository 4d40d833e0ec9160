//! The commands as calls that take frames and give tables. The Python package is made of these.
//!
//! A call takes its command's own flags, each as `--name=value`, and runs that command's code. Run it under a
//! [`Watcher`](crate::Watcher) to hear its remarks.

mod collecting;
mod columns;
mod forecasts;
mod matches;
mod models;
mod questions;
mod read_ahead;
mod report;
mod rulebook;
mod stream;

use std::{ffi::OsString, path::PathBuf};

use anyhow::Result;
use portent::{
    Error, MatchError, ParameterError, RulesError, discovery::DiscoveryError, forecast::TrainError, io::Frame,
};

pub use self::{
    collecting::{Collected, run},
    columns::{columns_of, table_of_rows},
    matches::Matches,
    models::Models,
    questions::{backtest, discover, test, verify, why},
    report::Report,
    rulebook::{Rulebook, with_parameter},
    stream::Stream,
};
pub use crate::report::page::Page;
use crate::{Usage, limits::LimitReached};

/// What stands for a command's INPUT.
#[derive(Clone, Debug)]
pub enum Events {
    /// Files, or folders of Parquet files.
    Paths(Vec<PathBuf>),
    /// Rows in memory.
    Frame(Frame),
}

impl Events {
    fn paths(&self) -> Vec<PathBuf> {
        match self {
            Self::Paths(paths) => paths.clone(),
            Self::Frame(_) => vec![Frame::NAME.into()],
        }
    }

    fn frame(&self) -> Option<Frame> {
        if let Self::Frame(frame) = self { Some(frame.clone()) } else { None }
    }
}

/// Reads a command's arguments from its flags and from the paths that follow them.
fn parse<A: clap::Args>(flags: &[String], paths: impl IntoIterator<Item = PathBuf>) -> Result<A> {
    let words = flags.iter().map(OsString::from).chain(["--".into()]).chain(paths.into_iter().map(OsString::from));
    let matches = A::augment_args(clap::Command::new("portent")).no_binary_name(true).try_get_matches_from(words);
    matches.and_then(|matches| A::from_arg_matches(&matches)).map_err(|error| {
        // The paragraphs after the first are about the command line.
        let text = error.render().to_string();
        let first = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        Usage(first.lines().map(str::trim).collect::<Vec<_>>().join(" ")).into()
    })
}

/// What a call's error is about.
#[derive(Clone, Copy, Debug)]
pub enum Fault<'a> {
    /// The rules have mistakes, or read fields that the input lacks.
    Rules(&'a RulesError),
    /// A flag, a parameter or a question.
    Usage,
    /// The events cannot support a model.
    Training,
    /// A limit was reached.
    Limit,
    /// Events, a table or a saved file cannot be read or used.
    Input,
}

impl<'a> Fault<'a> {
    /// That of the outermost cause which tells.
    pub fn of(error: &'a anyhow::Error) -> Self {
        error.chain().find_map(Self::of_cause).unwrap_or(Self::Input)
    }

    fn of_cause(cause: &'a (dyn std::error::Error + 'static)) -> Option<Self> {
        use TrainError::{Feature, NoField, WhichPattern};

        Some(match cause.downcast_ref() {
            Some(Error::Rules(mistakes)) => Self::Rules(mistakes),
            Some(Error::Limit(_)) => Self::Limit,
            Some(Error::Refused(it)) if matches!(it.cause(), MatchError::Limit { .. }) => Self::Limit,
            Some(Error::Parameter(_) | Error::Question(_) | Error::Adapt(_)) => Self::Usage,
            _ if let Some(DiscoveryError::Label(mistakes)) = cause.downcast_ref() => Self::Rules(mistakes),
            _ if let Some(WhichPattern { .. } | NoField { .. } | Feature { .. }) = cause.downcast_ref() => Self::Usage,
            _ if cause.is::<Usage>() || cause.is::<ParameterError>() => Self::Usage,
            _ if cause.is::<LimitReached>() => Self::Limit,
            _ if cause.is::<TrainError>() => Self::Training,
            _ => Self::Rules(cause.downcast_ref()?),
        })
    }
}
