//! What a declaration may say after a field's type: `error`, `bias`, `one of` and `likeliest of`.

use super::{Parsed, Parser};
use crate::syntax::{Bias, ErrorModel, Expr, FieldDeclaration, FieldType, Name, Node};

const CLASSES: &str = "write `one of (\"cat\": p_cat, \"dog\": p_dog)`";

impl Parser<'_> {
    pub(super) fn uncertainty_of(&mut self, name: Name, field_type: Node<FieldType>) -> Parsed<FieldDeclaration> {
        let mut field = FieldDeclaration::new(name, field_type, None);
        // Before a `:`, the word is the name of the next field.
        while self.spelling(1) != ":" {
            match self.spelling(0) {
                "error" if field.error.is_none() => field.error = Some(self.error_model()?),
                "bias" => field.biases.push(self.bias()?),
                word @ ("one" | "likeliest") if field.classes.is_none() => {
                    field.takes_likeliest = word == "likeliest";
                    field.classes = Some(self.classes()?);
                }
                _ => break,
            }
        }
        Ok(field)
    }

    fn error_model(&mut self) -> Parsed<Node<ErrorModel>> {
        let (word, start) = (self.spelling(0), self.advance().start);
        if !(self.is_name(0) && self.spelling(1) == "(") {
            let help = format!("write `{word} normal(0, 0.5)` or `{word} uniform(-1, 1)`");
            return Err(self.expected("a distribution", help));
        }
        let model = ErrorModel { distribution: self.any_name("a distribution")?, parameters: self.arguments()? };
        Ok(self.node(start, model))
    }

    fn bias(&mut self) -> Parsed<Node<Bias>> {
        let error = self.error_model()?;
        if !self.eat("by") {
            let help =
                "name the field that says which readings share it, as in `by sensor`; `by type` is for all of them";
            return Err(self.report(error.range, "this bias has no key to share it by", help));
        }
        let mut by = vec![self.dotted_name("a field's name")?];
        while self.is_at_further_key() {
            self.advance();
            by.push(self.dotted_name("a field's name")?);
        }
        Ok(self.node(error.range.start, Bias { error, by }))
    }

    /// Whether a comma and a name come next, and that name does not start the declaration of a field.
    fn is_at_further_key(&self) -> bool {
        let after_name = (2..).step_by(2).map(|ahead| self.spelling(ahead)).find(|sign| *sign != ".");
        self.is_at(",") && self.is_name(1) && after_name != Some(":")
    }

    fn classes(&mut self) -> Parsed<Node<Vec<(Expr, Expr)>>> {
        let start = self.advance().start;
        self.expect("of", CLASSES)?;
        if !self.is_at("(") {
            return Err(self.expected("`(`", CLASSES));
        }
        let class = |parser: &mut Self| {
            let value = parser.expression()?;
            parser.expect(":", CLASSES)?;
            Ok((value, parser.expression()?))
        };
        let classes = self.bracketed(|parser| parser.separated(",", class))?.unwrap_or_default();
        Ok(self.node(start, classes))
    }
}
