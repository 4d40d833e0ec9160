//! A discovered query, in the terms of the data.

use std::{fmt, sync::Arc};

use cep_core::{Span, Text, expr::write_literal};

use super::Layout;
use crate::{
    Cell, Traces,
    shape::{GridCell, QueryGrid},
    traces::Symbol,
};

/// A sequence of events that a trace must hold in order, with any others between them.
///
/// It displays on one line, as in `(job=$x0, status=S) (job=$x0, status=F) within 5m`.
#[derive(Clone, Debug)]
pub struct Query {
    pub(super) cells: Vec<Cell>,
    pub(super) window: Option<Span>,
    pub(super) layout: Arc<Layout>,
}

impl Query {
    pub(super) fn new(
        shape: &QueryGrid,
        window: Option<Span>,
        layout: &Arc<Layout>,
        traces: &Traces,
        constants: &[Symbol],
    ) -> Self {
        let (width, mut variables) = (shape.width(), 0);
        let mut cells = vec![Cell::Any; shape.len() * width];
        for (event, attribute, term) in shape.filled() {
            cells[event * width + attribute] = match term {
                GridCell::Any => Cell::Any,
                GridCell::Constant(constant) => traces.meaning(constants[constant as usize]).clone(),
                GridCell::Variable(first) if (first as usize) < event => {
                    cells[first as usize * width + attribute].clone()
                }
                GridCell::Variable(_) => {
                    variables += 1;
                    Cell::Variable(variables - 1)
                }
            };
        }
        Self { cells, window, layout: Arc::clone(layout) }
    }

    /// The names of the attributes.
    pub fn attributes(&self) -> &[Text] {
        &self.layout.attributes
    }

    /// Its events, each with one cell for each attribute.
    pub fn events(&self) -> impl ExactSizeIterator<Item = &[Cell]> + Clone {
        self.cells.chunks(self.attributes().len())
    }

    /// The most time from the first event of a match to its last.
    pub fn window(&self) -> Option<Span> {
        self.window
    }
}

impl Cell {
    /// Writes it with its attribute's name, quoting any text that could be mistaken for something else.
    pub(super) fn describe(&self, f: &mut fmt::Formatter<'_>, attribute: &str) -> fmt::Result {
        let name = attribute.escape_debug();
        let is_plain = |text: &str| {
            text.starts_with(char::is_alphanumeric)
                && !text.ends_with(' ')
                && text.chars().all(|c| c.is_alphanumeric() || " _-.:/".contains(c))
        };
        match self {
            Self::Value(value) if value.as_str().is_some_and(|text| !is_plain(text)) => {
                write!(f, "{name}=")?;
                write_literal(f, value)
            }
            Self::Value(value) => write!(f, "{name}={value}"),
            Self::Range { from: Some(from), below: Some(below) } => write!(f, "{from}<={name}<{below}"),
            Self::Range { from: Some(from), below: None } => write!(f, "{name}>={from}"),
            Self::Range { from: None, below: Some(below) } => write!(f, "{name}<{below}"),
            Self::Range { from: None, below: None } => write!(f, "{name} is not missing"),
            Self::Any | Self::Variable(_) => write!(f, "{name}={self}"),
        }
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, event) in self.events().enumerate() {
            f.write_str(if index == 0 { "(" } else { " (" })?;
            let filled = event.iter().zip(self.attributes()).filter(|(cell, _)| **cell != Cell::Any);
            for (place, (cell, attribute)) in filled.enumerate() {
                f.write_str(if place == 0 { "" } else { ", " })?;
                cell.describe(f, attribute)?;
            }
            f.write_str(")")?;
        }
        self.window.map_or(Ok(()), |window| write!(f, " within {window}"))
    }
}
