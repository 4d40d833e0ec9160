//! Shows compiled expressions in the pattern language.

use std::fmt::{self, Write};

use super::{Access, Arithmetic, Builtin, Expr, Function, Op};
use crate::Value;

/// A field with one of these names needs back-quotes.
pub const NOT_FIELDS: [&str; 4] = ["not", "prev", "true", "false"];

/// Whether a character can stand in a name after its first.
#[inline]
pub fn continues_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// A name, in back-quotes if it is no plain word or if it would mean something else where it stands.
pub fn quoted_if(is_taken: bool, name: &str) -> impl fmt::Display {
    let is_word = name.starts_with(|c: char| c.is_alphabetic() || c == '_') && name.chars().all(continues_word);
    fmt::from_fn(
        move |f| if is_word && !is_taken { f.write_str(name) } else { write!(f, "`{}`", name.replace('`', "``")) },
    )
}

/// Writes a field's name, in back-quotes if it needs them.
pub fn write_name(out: &mut impl Write, name: &str) -> fmt::Result {
    write!(out, "{}", quoted_if(NOT_FIELDS.contains(&name) || name == "distinct", name))
}

/// Writes a constant as the language spells it. A time, which has no literal, is written as text.
pub fn write_literal(out: &mut impl Write, value: &Value) -> fmt::Result {
    match value {
        Value::Missing => out.write_str("(0 / 0)"),
        Value::Float(x) => write!(out, "{x:?}"),
        Value::Time(time) => write!(out, "\"{time}\""),
        Value::Text(text) => {
            out.write_char('"')?;
            for c in text.chars() {
                match c {
                    '"' | '\\' => write!(out, "\\{c}")?,
                    '\n' => out.write_str("\\n")?,
                    '\t' => out.write_str("\\t")?,
                    _ if c.is_control() => write!(out, "\\u{:04x}", u32::from(c))?,
                    _ => out.write_char(c)?,
                }
            }
            out.write_char('"')
        }
        other => write!(out, "{other}"),
    }
}

impl Expr {
    /// How tightly it binds.
    fn precedence(&self) -> u8 {
        match self {
            Self::Apply(Op::Or, _) => 1,
            Self::Apply(Op::And, _) => 2,
            Self::Apply(Op::Not, _) => 3,
            Self::Apply(Op::Compare(_) | Op::CompareTexts(_) | Op::IsMissing, _) => 4,
            Self::Apply(Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract), _) => 5,
            Self::Apply(Op::Arithmetic(_), _) => 6,
            Self::Apply(Op::Negate, _) => 7,
            Self::Apply(Op::Call(function), _) => match (function.builtin(), function.access()) {
                (Some(Builtin::Like | Builtin::Ilike), _) | (_, Some(Access::Member(_))) => 4,
                (Some(Builtin::Remainder), _) => 6,
                _ => 8,
            },
            _ => 8,
        }
    }

    /// Writes a call that is not spelled `name(…)`, if it is one.
    fn write_notation(f: &mut fmt::Formatter<'_>, function: &Function, operands: &[Self]) -> Option<fmt::Result> {
        let listed = |all: &[Self]| all.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        let side = |index: usize, at_least| fmt::from_fn(move |f| operands[index].write_operand(f, at_least));
        let name = function.name();
        Some(match (function.builtin(), function.access()) {
            (Some(Builtin::Remainder), _) => write!(f, "{} % {}", side(0, 6), side(1, 7)),
            (Some(Builtin::Like | Builtin::Ilike), _) => match &operands[1..] {
                [only] => write!(f, "{} {name} {only}", side(0, 5)),
                several => write!(f, "{} {name} ({})", side(0, 5), listed(several)),
            },
            (_, Some(Access::Parameter(name))) => write_name(f, name),
            (_, Some(Access::Member(table))) => write!(f, "{} in {}", side(0, 5), quoted_if(false, table)),
            (_, Some(Access::Networks(table))) => write!(f, "in_network({}, {})", operands[0], quoted_if(false, table)),
            (_, Some(Access::Field(table, field))) => {
                write!(f, "{}[{}].{}", quoted_if(false, table), listed(operands), quoted_if(false, field))
            }
            _ => return None,
        })
    }

    fn write_operand(&self, f: &mut fmt::Formatter<'_>, at_least: u8) -> fmt::Result {
        if self.precedence() < at_least { write!(f, "({self})") } else { write!(f, "{self}") }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (op, operands) = match self {
            Self::Literal(value) => return write_literal(f, value),
            Self::Field(field) => return write_name(f, &field.name),
            Self::Time => return f.write_str("time"),
            Self::Slot(slot) => return f.write_str(&slot.label),
            Self::Apply(Op::Call(function), operands)
                if let Some(written) = Self::write_notation(f, function, operands) =>
            {
                return written;
            }
            Self::Apply(op, operands) => (op, operands),
        };
        let own = self.precedence();
        let (before, between, after) = match op {
            Op::Not => ("not ".to_owned(), String::new(), ""),
            Op::Negate => ("-".to_owned(), String::new(), ""),
            Op::IsMissing => (String::new(), String::new(), " is missing"),
            Op::IsTrue => ("coalesce(".to_owned(), String::new(), ", false)"),
            Op::And => (String::new(), " and ".to_owned(), ""),
            Op::Or => (String::new(), " or ".to_owned(), ""),
            Op::Compare(comparison) | Op::CompareTexts(comparison) => {
                (String::new(), format!(" {} ", comparison.symbol()), "")
            }
            Op::Arithmetic(arithmetic) => (String::new(), format!(" {} ", arithmetic.symbol()), ""),
            Op::Call(function) => (format!("{}(", function.name()), ", ".to_owned(), ")"),
        };
        f.write_str(&before)?;
        for (index, operand) in operands.iter().enumerate() {
            if index > 0 {
                f.write_str(&between)?;
            }
            let at_least = match op {
                Op::Call(_) | Op::IsTrue => 0,
                Op::Arithmetic(_) if index == 0 => own,
                _ => own + 1,
            };
            operand.write_operand(f, at_least)?;
        }
        f.write_str(after)
    }
}
