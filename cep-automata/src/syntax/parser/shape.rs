//! What follows `match`.

use super::{Parsed, Parser};
use crate::syntax::{
    MAX_REPETITIONS, Node, Shape, ShapeKind, Test,
    words::{self, NOT_TYPES, SELECTIONS},
};

/// How many repetitions may follow one another without brackets, as in `A{2}+`.
const MAX_STACKED: usize = 3;
/// The longest repetition that a message quotes.
const QUOTED_LENGTH: usize = 40;

impl Shape {
    /// Takes the place of a shape that had a mistake.
    pub(super) fn stand_in() -> Self {
        Self::built(ShapeKind::All(Vec::new()))
    }
}

impl Parser<'_> {
    pub(super) fn shape(&mut self) -> Parsed<Shape> {
        let start = self.here().start;
        let first = self.repeated()?;
        let joiner = self.spelling(0);
        let mut parts = vec![first];
        let mut is_mixed = false;
        while matches!(self.spelling(0), "then" | "or") {
            if !self.is_at(joiner) && !std::mem::replace(&mut is_mixed, true) {
                let help = "write `(A then B) or C`, or `A then (B or C)`";
                self.report(self.here(), "mixing `then` with `or` needs brackets", help);
            }
            self.advance();
            parts.push(self.repeated()?);
        }
        Ok(match <[Shape; 1]>::try_from(parts) {
            Ok([only]) => only,
            Err(parts) if joiner == "then" => self.node(start, ShapeKind::Sequence(parts)),
            Err(parts) => self.node(start, ShapeKind::Choice(parts)),
        })
    }

    fn repeated(&mut self) -> Parsed<Shape> {
        let start = self.here().start;
        let is_absence = self.is_at("no") && self.spelling(1) != ":";
        let mut shape = if is_absence { self.absence()? } else { self.atom()? };
        for stacked in 0.. {
            let sign = self.here().start;
            let Some((min, max)) = self.repetition()? else { break };
            if is_absence {
                self.report(self.since(sign), "an absence cannot be repeated", "`no X` already rules out every `X`");
            } else if stacked > 0 && &self.source.text()[self.since(sign)] == "?" {
                let repeated = self.source.text()[start..sign].trim_end();
                let repeated = if repeated.len() > QUOTED_LENGTH || repeated.contains('\n') { "…" } else { repeated };
                let help = format!(
                    "to make the repetition optional, write `({repeated})?`; for short matches, use `report earliest`"
                );
                self.report(self.since(sign), crate::syntax::RELUCTANT, help);
            } else if stacked == MAX_STACKED {
                return Err(self.report(self.since(sign), "too many repetitions in a row", "merge them into one"));
            } else {
                shape = self.node(start, ShapeKind::Repeat { shape: Box::new(shape), min, max });
            }
        }
        Ok(shape)
    }

    /// Takes a repetition if one comes next, and gives its least and greatest count.
    fn repetition(&mut self) -> Parsed<Option<(u32, Option<u32>)>> {
        let counts = match self.spelling(0) {
            "*" => (0, None),
            "+" => (1, None),
            "?" => (0, Some(1)),
            "{" => return Ok(Some(self.bracketed(Self::counts)?.unwrap_or_default())),
            _ => return Ok(None),
        };
        self.advance();
        Ok(Some(counts))
    }

    fn counts(&mut self) -> Parsed<(u32, Option<u32>)> {
        let start = self.here().start;
        let count = |parser: &mut Self| parser.whole_number("a number of repetitions", 0..=MAX_REPETITIONS);
        let min = count(self)?;
        let max = match self.eat(",") {
            true if self.is_at("}") => return Ok((min, None)),
            true => count(self)?,
            false => min,
        };
        if max < min {
            let message = format!("nothing repeats at least {min} times and at most {max}");
            return Err(self.report(self.since(start), message, format!("write `{{{max},{min}}}`")));
        }
        if max == 0 {
            let help = "leave it out; to rule an event out, write `no X`";
            return Err(self.report(self.since(start), "this repeats zero times, so it would be ignored", help));
        }
        Ok((min, Some(max)))
    }

    fn absence(&mut self) -> Parsed<Shape> {
        let start = self.advance().start;
        if self.is_at("(") {
            let help = "`no` takes one type; write `no A then no B`, or name a pattern that matches the rest";
            return Err(self.expected("a type", help));
        }
        if self.is_name(0) && self.spelling(1) == ":" {
            self.report(self.here(), "an absence takes no event, so it has no name", "leave the name out");
            self.at += 2;
        }
        let test = self.test()?;
        let duration = if self.eat("for") { Some(self.duration()?) } else { None };
        Ok(self.node(start, ShapeKind::Absence { test, duration }))
    }

    fn atom(&mut self) -> Parsed<Shape> {
        let (word, start) = (self.spelling(0), self.here().start);
        let opens_group = |parser: &Self| {
            parser.is_at("(") || (parser.spelling(1) == "(" && NOT_TYPES[2..].contains(&parser.spelling(0)))
        };
        let kind = if self.is_name(0) && self.spelling(1) == ":" {
            let name = self.new_name("a step's name")?;
            self.advance();
            if opens_group(self) || self.is_at("no") {
                let help = "name the steps that take events; several may share a name: `(a: A or a: B)`";
                return Err(self.report(name.range, "only a single step can have a name", help));
            }
            ShapeKind::Step { name: Some(name), test: self.test()? }
        } else if !opens_group(self) {
            ShapeKind::Step { name: None, test: self.test()? }
        } else if self.eat("all") {
            ShapeKind::All(self.bracketed(|parser| parser.separated(",", Self::shape))?.unwrap_or_default())
        } else {
            self.at += usize::from(word != "(");
            let inner = self.bracketed(Self::shape)?.unwrap_or_else(Shape::stand_in);
            match words::meaning(&SELECTIONS, word) {
                Some(selection) => ShapeKind::Select(selection, Box::new(inner)),
                None if word == "complement" => ShapeKind::Complement(Box::new(inner)),
                None => inner.value,
            }
        };
        Ok(Node::at(kind, self.since(start)))
    }

    /// Takes a type or `event`, and its condition if it has one.
    pub(super) fn test(&mut self) -> Parsed<Test> {
        let word = self.spelling(0);
        let event_type = if self.eat("event") {
            None
        } else if NOT_TYPES.contains(&word) {
            let usage = if word == "no" { "no X".to_owned() } else { format!("{word}(…)") };
            let help = format!("it is used as `{usage}`; a type of that name needs back-quotes");
            return Err(self.expected("a type", help));
        } else if word == "not" && self.is_at_keyword() {
            return Err(self.expected("a step", "an absence is written `no X`"));
        } else if self.is_name(0) && !self.is_at_keyword() {
            Some(self.dotted_name("a type")?)
        } else {
            return Err(self.expected("a step", "write a type such as `Login`, or `event` for any type"));
        };
        if self.is_at("(") && self.spelling(1) == ")" {
            self.at += 2;
            let brackets = self.since(self.tokens[self.at - 2].range.start);
            self.report(brackets, "these brackets hold no condition", "leave them out");
        }
        let condition = if self.is_at("(") { self.bracketed(Self::expression)? } else { None };
        Ok(Test { event_type, condition })
    }
}
