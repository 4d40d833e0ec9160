//! Reads a model's sources from what the matcher evaluates on each event.

use cep_automata::{Rules, RulesError};
use cep_core::{Value, expr::Expr};
use cep_runtime::Observation;

use super::{FeatureLayout, FeatureOrigin, Memory, look_back::Formula};

/// Where a model's sources are among the matcher's features, which may begin with those of another model of the pattern.
#[derive(Clone, Debug, Default)]
pub(crate) struct SourceReader {
    offset: usize,
    /// Each source that looks back, and where its parts start. The matcher's feature for it is always missing.
    formulas: Vec<(usize, Formula, usize)>,
    /// Their values at the latest event.
    looked_back: Vec<(usize, Value)>,
}

/// The sources of one event.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub seen: &'a Observation<'a>,
    reader: &'a SourceReader,
}

impl SourceReader {
    /// Adds what it needs to the features that the matcher is to evaluate.
    pub fn new(layout: &FeatureLayout, rules: &Rules, features: &mut Vec<Expr>) -> Result<Self, RulesError> {
        let (mut own, mut parts, mut formulas) = (Vec::new(), Vec::new(), Vec::new());
        for (index, source) in layout.sources.iter().enumerate() {
            own.push(match &source.origin {
                FeatureOrigin::Field(name) => Expr::field(name),
                FeatureOrigin::Expression(text) => match Formula::new(rules, text)? {
                    Ok(formula) if formula.looks_back() => {
                        let start = layout.sources.len() + parts.len();
                        parts.extend_from_slice(&formula.parts);
                        formulas.push((index, formula, start));
                        Expr::Literal(Value::Missing)
                    }
                    _ => rules.expression(text)?,
                },
            });
        }
        own.append(&mut parts);
        let offset = if features.starts_with(&own) { 0 } else { features.len() };
        features.extend(own.into_iter().skip(features.len() - offset));
        Ok(Self { offset, formulas, looked_back: Vec::new() })
    }

    /// Takes a key's next event.
    #[inline]
    pub fn read<'a>(&'a mut self, seen: &'a Observation<'a>, memory: &mut Memory) -> Reading<'a> {
        if !self.formulas.is_empty() {
            self.look_back(seen, memory);
        }
        Reading { seen, reader: self }
    }

    fn look_back(&mut self, seen: &Observation<'_>, memory: &mut Memory) {
        memory.look_backs.resize_with(self.formulas.len(), Vec::new);
        self.looked_back.clear();
        for ((source, formula, start), readings) in self.formulas.iter().zip(&mut memory.look_backs) {
            let value = formula.evaluate(readings, seen.time(), |part| seen.value(self.offset + start + part));
            self.looked_back.push((*source, value));
        }
    }

    fn looked_back(&self, source: usize) -> Option<&Value> {
        self.looked_back.iter().find(|(other, _)| *other == source).map(|(_, value)| value)
    }
}

impl Reading<'_> {
    /// A source as a number, or NaN.
    #[inline]
    pub fn number(self, source: usize) -> f64 {
        let number = self.seen.number(self.reader.offset + source);
        if number.is_nan() { self.reader.looked_back(source).map_or(number, Value::to_number) } else { number }
    }

    /// This is slower than [`number`](Self::number).
    pub fn value(self, source: usize) -> Value {
        self.reader.looked_back(source).cloned().unwrap_or_else(|| self.seen.value(self.reader.offset + source))
    }
}
