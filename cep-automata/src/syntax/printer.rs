//! Writes a tree as text that parses back to an equal tree.

use std::fmt::{self, Display, Formatter};

use cep_core::{
    Value,
    expr::{Arithmetic, quoted_if, write_literal, write_name},
};

use super::{
    Body, Declaration, Expr, ExprKind, FieldDeclaration, FieldType, File, KeyField, Let, Literal, Name, Node, Pattern,
    Shape, ShapeKind, TableDeclaration, Test, Windowing,
    words::{self, AGGREGATES, NOT_FIELDS, NOT_TYPES, REPORTS, SELECTIONS, YOUNG_CALLS, word},
};
/// A `match` that would be wider than this gets a line for each part.
const LINE_WIDTH: usize = 100;

fn field_name(name: &str) -> impl Display {
    fmt::from_fn(move |f| write_name(f, name))
}

fn type_name(name: &str) -> impl Display {
    quoted_if(NOT_TYPES.contains(&name), name)
}

/// `.a.b`
fn members(names: &[Name]) -> impl Display {
    fmt::from_fn(move |f| names.iter().try_for_each(|name| write!(f, ".{}", quoted_if(false, name))))
}

fn joined(parts: impl IntoIterator<Item: Display> + Clone, separator: &str) -> impl Display {
    fmt::from_fn(move |f| {
        let mut numbered = parts.clone().into_iter().enumerate();
        numbered.try_for_each(|(index, part)| write!(f, "{}{part}", if index == 0 { "" } else { separator }))
    })
}

fn bracketed_if(is_needed: bool, inner: &impl Display) -> impl Display {
    fmt::from_fn(move |f| if is_needed { write!(f, "({inner})") } else { write!(f, "{inner}") })
}

impl<T: Display> Display for Node<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl Display for File {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let declarations = self.declarations.iter().map(|declaration| format!("{declaration}\n")).collect();
        let tables = self.tables.iter().map(|table| format!("{table}\n")).collect();
        let parameters = self.parameters.iter().map(|parameter| format!("param {parameter}\n")).collect();
        let lets = self.lets.iter().map(|definition| format!("let {definition}\n")).collect();
        let patterns = self.patterns.iter().map(|pattern| format!("{pattern}\n"));
        let assumptions = self.assumptions.iter().map(|body| format!("assume never {body}\n"));
        let paragraphs: Vec<String> =
            [declarations, tables, parameters, lets].into_iter().chain(patterns).chain(assumptions).collect();
        joined(paragraphs.iter().filter(|paragraph| !paragraph.is_empty()), "\n").fmt(f)?;
        self.tests.iter().try_for_each(|test| write!(f, "\n{test}\n"))
    }
}

impl Display for Declaration {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("event ")?;
        if let Some(name) = &self.event_type {
            write!(f, "{} ", type_name(name))?;
        }
        write!(f, "{{ {} }}", joined(&self.fields, ", "))
    }
}

impl Display for TableDeclaration {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let key = joined(self.key.iter().map(|name| field_name(name)), ", ");
        write!(f, "table {} {{ {} }} by {key}", field_name(&self.name), joined(&self.fields, ", "))?;
        self.file.iter().try_for_each(|file| write!(f, " from {}", Literal(file.value.clone().into())))
    }
}

impl Display for KeyField {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        field_name(&self.name).fmt(f)?;
        self.value.iter().try_for_each(|value| write!(f, " = {value}"))
    }
}

impl Display for Windowing {
    /// What follows its first word.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gap(gap) => gap.fmt(f),
            Self::Every { hop, length, zone } => {
                hop.fmt(f)?;
                length.iter().try_for_each(|length| write!(f, " length {length}"))?;
                zone.iter().try_for_each(|zone| write!(f, " in {}", Literal(zone.clone().into())))
            }
        }
    }
}

impl Display for FieldDeclaration {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", field_name(&self.name), self.field_type)?;
        self.error.iter().try_for_each(|error| write!(f, " error {}", error.value))?;
        for bias in &self.biases {
            write!(f, " bias {} by {}", bias.error.value, joined(bias.by.iter().map(|it| field_name(it)), ", "))?;
        }
        self.classes.iter().try_for_each(|classes| {
            let cases = classes.iter().map(|(value, chance)| format!("{value}: {chance}"));
            write!(f, " {} ({})", self.words(), joined(cases, ", "))
        })
    }
}

impl Display for super::ErrorModel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", quoted_if(false, &self.distribution), joined(&self.parameters, ", "))
    }
}

impl Display for FieldType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(kind) => kind.fmt(f),
            Self::Probability => f.write_str("probability"),
        }
    }
}

impl Display for Let {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", field_name(&self.name), self.value)
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let word = if self.body.windowing.is_some() { "window" } else { "pattern" };
        write!(f, "{word} {} {}", type_name(&self.name), self.body)
    }
}

impl Display for Body {
    /// The clauses in their braces, one to a line.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let one_line = self.shape.to_string();
        let shape = match &self.shape.value {
            ShapeKind::Sequence(parts) if one_line.len() > LINE_WIDTH => chain(parts, "\n     then  ").to_string(),
            ShapeKind::Choice(parts) if one_line.len() > LINE_WIDTH => chain(parts, "\n       or  ").to_string(),
            _ => one_line,
        };
        let windowing = if matches!(self.windowing.as_deref(), Some(Windowing::Gap(_))) { "gap" } else { "every" };
        let clauses = [
            (if self.windowing.is_some() { "of" } else { "match" }, Some(shape)),
            ("having", self.having.as_ref().map(Expr::to_string)),
            ("by", (!self.by.is_empty()).then(|| joined(&self.by, ", ").to_string())),
            (windowing, self.windowing.as_ref().map(Node::to_string)),
            ("select", self.select.as_ref().map(|selection| word(&SELECTIONS, selection).to_owned())),
            ("within", self.within.as_ref().map(Node::to_string)),
            ("report", self.report.as_ref().map(|report| word(&REPORTS, report).to_owned())),
            ("throttle", self.throttle.as_ref().map(Node::to_string)),
            ("emit", (!self.emit.is_empty()).then(|| joined(&self.emit, ", ").to_string())),
            ("until", self.until.as_ref().map(Expr::to_string)),
            ("idle", self.idle.as_ref().map(Node::to_string)),
            ("confidence", self.confidence.as_ref().map(Node::to_string)),
            ("network", self.network.as_ref().map(|file| Literal(file.value.clone().into()).to_string())),
        ];
        f.write_str("{\n")?;
        for (word, text) in clauses {
            text.iter().try_for_each(|text| writeln!(f, "    {word:6} {text}"))?;
        }
        f.write_str("}")
    }
}

/// The parts of a sequence or a choice.
fn chain(parts: &[Shape], separator: &str) -> impl Display {
    let is_chain = |part: &Shape| matches!(part.value, ShapeKind::Sequence(_) | ShapeKind::Choice(_));
    joined(parts.iter().map(move |part| bracketed_if(is_chain(part), part)), separator)
}

impl Display for ShapeKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step { name: None, test } => test.fmt(f),
            Self::Step { name: Some(name), test } => write!(f, "{}: {test}", field_name(name)),
            Self::Absence { test, duration: None } => write!(f, "no {test}"),
            Self::Absence { test, duration: Some(span) } => write!(f, "no {test} for {span}"),
            Self::Sequence(parts) => chain(parts, " then ").fmt(f),
            Self::Choice(parts) => chain(parts, " or ").fmt(f),
            Self::All(parts) => write!(f, "all({})", joined(parts, ", ")),
            Self::Complement(inner) => write!(f, "complement({inner})"),
            Self::Select(selection, inner) => write!(f, "{}({inner})", word(&SELECTIONS, selection)),
            Self::Repeat { shape, min, max } => {
                let is_atom =
                    matches!(shape.value, Self::Step { .. } | Self::All(_) | Self::Complement(_) | Self::Select(..));
                bracketed_if(!is_atom, shape).fmt(f)?;
                match (min, max) {
                    (0, None) => f.write_str("*"),
                    (1, None) => f.write_str("+"),
                    (0, Some(1)) => f.write_str("?"),
                    (_, None) => write!(f, "{{{min},}}"),
                    (_, Some(max)) if min == max => write!(f, "{{{min}}}"),
                    (_, Some(max)) => write!(f, "{{{min},{max}}}"),
                }
            }
        }
    }
}

impl Display for Test {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.event_type {
            Some(name) => type_name(name).fmt(f)?,
            None => f.write_str("event")?,
        }
        self.condition.iter().try_for_each(|condition| write!(f, "({condition})"))
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            // These have no literal; written plainly they would read as the fields `inf` and `NaN`.
            Value::Float(x) if x.is_infinite() => write!(f, "({} * 1e308)", 2.0_f64.copysign(x)),
            _ if self.0.is_missing() => write_literal(f, &Value::Missing),
            _ => write_literal(f, &self.0),
        }
    }
}

/// How tightly an expression binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Operand,
}

impl ExprKind {
    fn binding(&self) -> Binding {
        match self {
            Self::Or(_) => Binding::Or,
            Self::And(_) => Binding::And,
            Self::Not(inner) if !inner.takes_not() => Binding::Not,
            Self::Not(_) | Self::Compare(..) => Binding::Comparison,
            _ if self.takes_not() => Binding::Comparison,
            Self::Arithmetic(_, Arithmetic::Add | Arithmetic::Subtract, _) => Binding::Sum,
            Self::Arithmetic(..) | Self::Remainder(..) => Binding::Product,
            _ => Binding::Operand,
        }
    }

    /// Whether it has a place for `not` inside it.
    fn takes_not(&self) -> bool {
        matches!(self, Self::IsMissing(_) | Self::In(..) | Self::InTable(..) | Self::Like { .. })
    }

    /// Writes one that has, with `not` in that place.
    fn write_with(&self, not: &str, f: &mut Formatter<'_>) -> fmt::Result {
        let own = Binding::Comparison;
        match self {
            Self::IsMissing(value) => write!(f, "{} is {not}missing", value.inside(own)),
            Self::In(value, options) => write!(f, "{} {not}in ({})", value.inside(own), joined(options, ", ")),
            Self::InTable(value, table) => write!(f, "{} {not}in {}", value.inside(own), field_name(table)),
            Self::Like { subject, patterns, ignores_case } => {
                let is_plain = matches!(patterns[..], [Node { value: Self::Literal(_), .. }]);
                let (word, patterns) = (if *ignores_case { "ilike" } else { "like" }, joined(patterns, ", "));
                write!(f, "{} {not}{word} {}", subject.inside(own), bracketed_if(!is_plain, &patterns))
            }
            _ => write!(f, "{not}{}", self.inside(Binding::And)),
        }
    }

    /// In brackets, unless it binds tighter than `outer`.
    fn inside(&self, outer: Binding) -> impl Display {
        bracketed_if(self.binding() <= outer, self)
    }
}

impl Display for ExprKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let own = self.binding();
        match self {
            Self::Literal(literal) => literal.fmt(f),
            Self::Path(names) => {
                names.split_first().map_or(Ok(()), |(head, rest)| write!(f, "{}{}", field_name(head), members(rest)))
            }
            Self::Prev(names) => write!(f, "prev{}", members(names)),
            Self::Recent { test, reach, field } => {
                write!(f, "{}({test}, {}){}", reach.word(), reach.extent, members(field))
            }
            Self::Aggregate(aggregate, argument) => f.write_str(&words::aggregated(*aggregate, argument)),
            Self::Percentile(argument, fraction) => write!(f, "percentile({argument}, {fraction})"),
            Self::Lookup { table, key, field } => {
                write!(f, "{}[{}]{}", field_name(table), joined(key, ", "), members(field))
            }
            Self::Call(name, arguments) => {
                let is_taken = NOT_FIELDS.contains(&name.as_str())
                    || matches!(name.as_str(), "recent" | "distinct")
                    || YOUNG_CALLS.contains(&name.as_str())
                    || words::meaning(&AGGREGATES, name).is_some();
                write!(f, "{}({})", quoted_if(is_taken, name), joined(arguments, ", "))
            }
            Self::Not(inner) => inner.write_with("not ", f),
            // Without brackets the sign would become part of a number.
            Self::Negate(inner) if matches!(inner.value, Self::Literal(_)) => write!(f, "-({inner})"),
            Self::Negate(inner) => write!(f, "-{}", inner.inside(Binding::Product)),
            Self::IsMissing(_) | Self::In(..) | Self::InTable(..) | Self::Like { .. } => self.write_with("", f),
            Self::Remainder(left, right) => {
                write!(f, "{} % {}", bracketed_if(left.binding() < own, left), right.inside(own))
            }
            Self::And(parts) => joined(parts.iter().map(|part| part.inside(own)), " and ").fmt(f),
            Self::Or(parts) => joined(parts.iter().map(|part| part.inside(own)), " or ").fmt(f),
            Self::Compare(left, sign, right) => {
                write!(f, "{} {} {}", left.inside(own), sign.symbol(), right.inside(own))
            }
            Self::Arithmetic(left, sign, right) => {
                write!(f, "{} {} {}", bracketed_if(left.binding() < own, left), sign.symbol(), right.inside(own))
            }
        }
    }
}
