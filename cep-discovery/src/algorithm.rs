//! The ways to search. All give the same answer.

use std::{fmt, str::FromStr};

use crate::DiscoveryError;

/// How to search.
///
/// It parses from and displays as `auto`, `by-length`, `by-trace`, or the words of a [`Design`], such as
/// `top-down,attributes-separated`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// Whichever suits the traces; [`Findings::reason`](crate::Findings::reason) says why.
    #[default]
    Auto,
    /// Finds the strictest queries of each length in turn. Best when queries are much shorter than traces.
    ByLength,
    /// Finds the strictest queries inside each of the shortest traces. Best when queries span most of a trace.
    ByTrace,
    /// A point of the paper's design space. These run on one thread.
    Composed(Design),
}

/// One choice in each of the paper's four dimensions. The default is its Algorithm 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Design {
    pub(crate) direction: Direction,
    pub(crate) traversal: Traversal,
    pub(crate) types: Separation,
    pub(crate) attributes: Separation,
}

/// Where a search starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Direction {
    /// At the empty query, which it makes stricter while it is frequent.
    #[default]
    BottomUp,
    /// At the shortest traces, which it makes laxer until they are frequent.
    TopDown,
}

/// Which query a search expands next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Traversal {
    /// The one met last.
    #[default]
    DepthFirst,
    /// The one met first.
    BreadthFirst,
}

/// Whether a search is split into smaller ones whose answers are merged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Separation {
    /// One search.
    #[default]
    Unified,
    /// Several.
    Separated,
}

/// The two words of each dimension, the default first.
const WORDS: [[&str; 2]; 4] = [
    ["bottom-up", "top-down"],
    ["depth-first", "breadth-first"],
    ["types-unified", "types-separated"],
    ["attributes-unified", "attributes-separated"],
];

impl Design {
    /// Sets where the search starts.
    pub fn direction(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    /// Sets which query is expanded next: the paper's strategy.
    pub fn traversal(self, traversal: Traversal) -> Self {
        Self { traversal, ..self }
    }

    /// Sets whether queries of constants (types) and queries of variables (patterns) are searched apart:
    /// the paper's construction.
    pub fn types(self, types: Separation) -> Self {
        Self { types, ..self }
    }

    /// Sets whether each attribute is searched on its own: the paper's domains.
    pub fn attributes(self, attributes: Separation) -> Self {
        Self { attributes, ..self }
    }

    /// All sixteen.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..16).map(|bits| Self::from_choices([bits >> 3, bits >> 2, bits >> 1, bits].map(|bit| bit & 1)))
    }

    fn from_choices([direction, traversal, types, attributes]: [usize; 4]) -> Self {
        let separations = [Separation::Unified, Separation::Separated];
        Self {
            direction: [Direction::BottomUp, Direction::TopDown][direction],
            traversal: [Traversal::DepthFirst, Traversal::BreadthFirst][traversal],
            types: separations[types],
            attributes: separations[attributes],
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Auto => f.pad("auto"),
            Self::ByLength => f.pad("by-length"),
            Self::ByTrace => f.pad("by-trace"),
            Self::Composed(Design { direction, traversal, types, attributes }) => {
                let choices = [direction as usize, traversal as usize, types as usize, attributes as usize];
                f.pad(&WORDS.iter().zip(choices).map(|(words, choice)| words[choice]).collect::<Vec<_>>().join(","))
            }
        }
    }
}

impl FromStr for Algorithm {
    type Err = DiscoveryError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(named) = [Self::Auto, Self::ByLength, Self::ByTrace].iter().find(|it| it.to_string() == text) {
            return Ok(*named);
        }
        let mut choices = [None; 4];
        for word in text.split(',').map(str::trim) {
            let is_new_choice = WORDS.iter().zip(&mut choices).any(|(words, choice)| {
                words.iter().position(|known| *known == word).is_some_and(|at| choice.replace(at).is_none())
            });
            let expected = "auto, by-length, by-trace, or a list with at most one each of bottom-up|top-down, \
                depth-first|breadth-first, types-unified|types-separated and attributes-unified|attributes-separated";
            DiscoveryError::check(is_new_choice, "the algorithm", expected, format!("{text:?}"))?;
        }
        Ok(Self::Composed(Design::from_choices(choices.map(Option::unwrap_or_default))))
    }
}
