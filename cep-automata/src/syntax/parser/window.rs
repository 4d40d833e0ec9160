//! The clauses that only a window has.

use super::{Parsed, Parser};
use crate::syntax::{Body, Shape, ShapeKind, Windowing};

impl Parser<'_> {
    /// Takes what follows `of`.
    pub(super) fn window_step(&mut self) -> Parsed<Shape> {
        let shape = self.shape()?;
        if !matches!(shape.value, ShapeKind::Step { .. }) {
            let help = "for several types, write `event(type in (\"A\", \"B\"))`; for a sequence, name a pattern";
            return Err(self.report(shape.range, "a window is of one step", help));
        }
        Ok(shape)
    }

    /// Takes what follows `every` or `gap`.
    pub(super) fn windowing(&mut self, word: &str, start: usize, body: &mut Body) -> Parsed<()> {
        let span = self.duration()?.value;
        let windowing = if word == "gap" {
            Windowing::Gap(span)
        } else {
            let length = self.eat("length").then(|| self.duration()).transpose()?.map(|length| length.value);
            let zone = self.eat("in").then(|| self.text("a time zone", "write `in \"Europe/Paris\"`")).transpose()?;
            Windowing::Every { hop: span, length, zone }
        };
        let is_other = |earlier: &Windowing| std::mem::discriminant(earlier) != std::mem::discriminant(&windowing);
        if body.windowing.as_deref().is_some_and(is_other) {
            self.report(self.since(start), "a window has `every` or `gap`, not both", "keep one of them");
        }
        body.windowing = Some(self.node(start, windowing));
        Ok(())
    }
}
