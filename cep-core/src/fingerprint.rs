//! A notation for what saved state depends on.

use std::fmt::Write;

use crate::{
    Span, Value,
    expr::{Expr, Op},
};

/// Text that is the same for two things exactly if they are alike.
///
/// Saved files carry it, so it may never change. It thus owes nothing to `Debug`, or to how messages show things.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint(String);

impl Fingerprint {
    /// Adds a fixed word.
    pub fn word(&mut self, word: &str) -> &mut Self {
        self.0.extend([word, " "]);
        self
    }

    /// Adds a name or other text.
    pub fn text(&mut self, text: &str) -> &mut Self {
        _ = write!(self.0, "{}'{text} ", text.len());
        self
    }

    /// Adds a count or an index.
    pub fn number(&mut self, number: impl TryInto<i128>) -> &mut Self {
        _ = write!(self.0, "{} ", number.try_into().unwrap_or(i128::MAX));
        self
    }

    /// Adds a real number, by its bits.
    pub fn real(&mut self, number: f64) -> &mut Self {
        _ = write!(self.0, "x{:x} ", number.to_bits());
        self
    }

    /// Adds a length of time.
    pub fn span(&mut self, span: Span) -> &mut Self {
        self.word("ns").number(span.as_nanos())
    }

    /// Adds items in brackets under a word, unless there are none. A clause that a later release adds thus changes
    /// only the fingerprints of the patterns that have it.
    pub fn list<T>(
        &mut self,
        word: &str,
        items: impl IntoIterator<Item = T>,
        mut add: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            self.0.push('(');
            items.fold(self.word(word), &mut add).word(")");
        }
        self
    }

    /// Adds an expression, with its slots by number.
    pub fn expr(&mut self, expr: &Expr) -> &mut Self {
        let (op, operands) = match expr {
            Expr::Literal(value) => return self.value(value),
            Expr::Field(field) => return self.word("field").text(&field.name),
            Expr::Time => return self.word("time"),
            Expr::Slot(slot) => return self.word("slot").number(slot.index),
            Expr::Apply(op, operands) => (op, operands),
        };
        match op {
            Op::Not => self.word("not"),
            Op::Negate => self.word("negate"),
            Op::IsMissing => self.word("is_missing"),
            Op::IsTrue => self.word("is_true"),
            Op::And => self.word("and"),
            Op::Or => self.word("or"),
            Op::Compare(comparison) | Op::CompareTexts(comparison) => self.word(comparison.symbol()),
            Op::Arithmetic(arithmetic) => self.word(arithmetic.symbol()),
            Op::Call(function) => self.word("call").text(function.name()),
        }
        .list("of", operands.iter(), Self::expr)
    }

    fn value(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::Missing => self.word("missing"),
            Value::Bool(truth) => self.word(if *truth { "true" } else { "false" }),
            Value::Int(number) => self.number(*number),
            Value::Float(number) => self.real(*number),
            Value::Text(text) => self.text(text),
            Value::Time(time) => self.word("at").number(time.as_nanos()),
            Value::Duration(span) => self.span(*span),
            Value::List(list) => self.word("list").list("of", list.iter(), Self::value),
        }
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Its CRC-32, for where a rare collision does no harm.
    pub fn checksum(&self) -> u32 {
        crc32fast::hash(self.0.as_bytes())
    }
}
