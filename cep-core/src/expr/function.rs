//! The built-in functions, and those that hosts register.

use std::{
    cmp::Ordering,
    collections::BTreeMap,
    fmt,
    hash::{Hash, Hasher},
    ops::RangeInclusive,
    sync::Arc,
};

use jiff::tz::TimeZone;
use regex::Regex;

use super::{Expr, Op, distance_km, geo::Area};
use crate::{Span, Text, Value};

/// A function of the language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant is the function of that name")]
#[non_exhaustive]
pub enum Builtin {
    Abs,
    Sqrt,
    Floor,
    Round,
    Least,
    Greatest,
    Coalesce,
    Contains,
    StartsWith,
    Matches,
    Lower,
    Hour,
    Weekday,
    DistanceKm,
    InPolygon,
}

/// Each built-in function's name, and how many arguments it takes.
const BUILTINS: [(&str, Builtin, RangeInclusive<usize>); 15] = [
    ("abs", Builtin::Abs, 1..=1),
    ("sqrt", Builtin::Sqrt, 1..=1),
    ("floor", Builtin::Floor, 1..=1),
    ("round", Builtin::Round, 1..=2),
    ("least", Builtin::Least, 1..=usize::MAX),
    ("greatest", Builtin::Greatest, 1..=usize::MAX),
    ("coalesce", Builtin::Coalesce, 1..=usize::MAX),
    ("contains", Builtin::Contains, 2..=2),
    ("starts_with", Builtin::StartsWith, 2..=2),
    ("matches", Builtin::Matches, 2..=2),
    ("lower", Builtin::Lower, 1..=1),
    ("hour", Builtin::Hour, 1..=2),
    ("weekday", Builtin::Weekday, 1..=2),
    ("distance_km", Builtin::DistanceKm, 4..=4),
    ("in_polygon", Builtin::InPolygon, 3..=3),
];

type HostBody = Arc<dyn Fn(&[Value]) -> Value + Send + Sync>;

/// The functions that a host adds to the language.
///
/// ```
/// use cep_core::{Value, expr::Functions};
///
/// let functions = Functions::new().with("fahrenheit", 1, |arguments: &[Value]| {
///     arguments[0].as_f64().map(|celsius| celsius * 1.8 + 32.0).into()
/// });
/// assert!(functions.names().any(|name| name == "fahrenheit"));
/// ```
#[derive(Clone, Default)]
pub struct Functions(BTreeMap<Text, (usize, HostBody)>);

/// Why a call cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// No function has that name.
    #[error("no such function")]
    Unknown,
    /// Too many arguments, or too few.
    #[error("takes {0}")]
    Arity(String),
    /// An argument that must be fixed text is not, or does not parse.
    #[error("{message}")]
    Argument {
        /// Which argument, from 0.
        index: usize,
        /// What is wrong with it.
        message: String,
    },
}

impl Functions {
    /// No functions beyond the built-in ones.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a function of `arity` arguments, any of which may be missing.
    ///
    /// It must give the same result for the same arguments: the engine may call it more or less often
    /// than a pattern suggests. It takes the place of a built-in function of the same name, so new
    /// built-in ones never break a host.
    #[must_use]
    pub fn with(mut self, name: &str, arity: usize, body: impl Fn(&[Value]) -> Value + Send + Sync + 'static) -> Self {
        self.0.insert(name.into(), (arity, Arc::new(body)));
        self
    }

    /// The name of every function, built-in ones too.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(Text::as_str).chain(BUILTINS.iter().map(|(name, ..)| *name))
    }

    /// Compiles a call.
    #[doc(hidden)]
    pub fn call(&self, name: &str, arguments: Vec<Expr>) -> Result<Expr, CallError> {
        let body = if let Some((arity, body)) = self.0.get(name) {
            check_arity(&(*arity..=*arity), arguments.len())?;
            Body::Host(Arc::clone(body))
        } else {
            let (_, builtin, arity) = BUILTINS.iter().find(|(known, ..)| *known == name).ok_or(CallError::Unknown)?;
            check_arity(arity, arguments.len())?;
            Body::Builtin(*builtin, Prepared::new(*builtin, &arguments)?)
        };
        Ok(Expr::Apply(Op::Call(Function(Arc::new((name.into(), body)))), arguments))
    }
}

impl fmt::Debug for Functions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

fn check_arity(arity: &RangeInclusive<usize>, given: usize) -> Result<(), CallError> {
    Err(CallError::Arity(match (*arity.start(), *arity.end()) {
        _ if arity.contains(&given) => return Ok(()),
        (1, 1) => format!("1 argument, not {given}"),
        (min, usize::MAX) => format!("{min} or more arguments, not {given}"),
        (min, max) if min == max => format!("{min} arguments, not {given}"),
        (min, max) => format!("{min} or {max} arguments, not {given}"),
    }))
}

/// A function that is ready to call.
#[derive(Clone)]
pub struct Function(Arc<(Text, Body)>);

enum Body {
    Builtin(Builtin, Prepared),
    Host(HostBody),
}

/// A fixed argument, parsed once.
enum Prepared {
    Nothing,
    Regex(Regex),
    Zone(TimeZone),
    Area(Area),
}

impl Prepared {
    fn new(builtin: Builtin, arguments: &[Expr]) -> Result<Self, CallError> {
        type Parse = fn(&str) -> Result<Prepared, String>;
        let (index, what, parse): (_, _, Parse) = match builtin {
            Builtin::Matches => (1, "regular expression", |text| {
                let last_line =
                    |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                Regex::new(text).map(Self::Regex).map_err(last_line)
            }),
            Builtin::Hour | Builtin::Weekday if arguments.len() == 2 => (1, "time zone", |text| {
                TimeZone::get(text).map(Self::Zone).map_err(|_| "use a name such as \"Europe/Paris\"".to_owned())
            }),
            Builtin::InPolygon => (2, "polygon", |text| Area::from_wkt(text).map(Self::Area)),
            _ => return Ok(Self::Nothing),
        };
        match &arguments[index] {
            Expr::Literal(Value::Text(text)) => parse(text).map_err(|cause| format!("not a {what}: {cause}")),
            _ => Err(format!("the {what} must be fixed text in double quotes")),
        }
        .map_err(|message| CallError::Argument { index, message })
    }
}

impl Function {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.0
    }

    /// Which built-in function it is, unless it is a host's.
    pub fn builtin(&self) -> Option<Builtin> {
        if let Body::Builtin(builtin, _) = self.0.1 { Some(builtin) } else { None }
    }

    pub(super) fn apply(&self, count: usize, argument: &dyn Fn(usize) -> Value) -> Value {
        match &self.0.1 {
            Body::Builtin(builtin, prepared) => call_builtin(*builtin, prepared, count, argument).unwrap_or_default(),
            Body::Host(body) => body(&(0..count).map(argument).collect::<Vec<_>>()),
        }
    }
}

fn call_builtin(
    builtin: Builtin,
    prepared: &Prepared,
    count: usize,
    argument: &dyn Fn(usize) -> Value,
) -> Option<Value> {
    let number = |index| argument(index).as_f64();
    let as_number = |value: Value| if value.as_str().is_some() { value.number().unwrap_or(value) } else { value };
    let mut present = (0..count).map(argument).filter(|value| !value.is_missing());
    Some(match (builtin, prepared) {
        (Builtin::Abs, _) => match as_number(argument(0)) {
            Value::Int(n) if n != i64::MIN => n.abs().into(),
            Value::Duration(span) => span.max(Span::ZERO - span).into(),
            other => other.as_f64()?.abs().into(),
        },
        (Builtin::Sqrt, _) => number(0)?.sqrt().into(),
        (Builtin::Round, _) if count == 2 => {
            let scale = 10_f64.powf(number(1)?.trunc());
            ((number(0)? * scale).round() / scale).into()
        }
        (Builtin::Floor | Builtin::Round, _) => match as_number(argument(0)) {
            whole @ Value::Int(_) => whole,
            other if builtin == Builtin::Floor => other.as_f64()?.floor().into(),
            other => other.as_f64()?.round().into(),
        },
        (Builtin::Least | Builtin::Greatest, _) => {
            let better = if builtin == Builtin::Least { Ordering::Less } else { Ordering::Greater };
            let first = present.next()?;
            present.try_fold(first, |best, next| Some(if next.compare(&best)? == better { next } else { best }))?
        }
        (Builtin::Coalesce, _) => present.next()?,
        (Builtin::Contains, _) => argument(0).spelling()?.contains(&*argument(1).spelling()?).into(),
        (Builtin::StartsWith, _) => argument(0).spelling()?.starts_with(&*argument(1).spelling()?).into(),
        (Builtin::Lower, _) => argument(0).spelling()?.to_lowercase().into(),
        (Builtin::Hour | Builtin::Weekday, _) => {
            let timestamp = argument(0).as_time()?.timestamp();
            let local = match prepared {
                Prepared::Zone(zone) => zone.to_datetime(timestamp),
                _ => TimeZone::UTC.to_datetime(timestamp),
            };
            i64::from(if builtin == Builtin::Hour { local.hour() } else { local.weekday().to_monday_one_offset() })
                .into()
        }
        (Builtin::DistanceKm, _) => distance_km(number(0)?, number(1)?, number(2)?, number(3)?).into(),
        (_, Prepared::Regex(regex)) => regex.is_match(&argument(0).spelling()?).into(),
        (_, Prepared::Area(area)) => area.contains(number(0)?, number(1)?).into(),
        (Builtin::Matches | Builtin::InPolygon, _) => return None,
    })
}

/// Fixed arguments stay among a call's operands, so the name tells functions apart.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
