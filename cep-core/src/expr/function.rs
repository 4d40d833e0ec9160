//! The built-in functions, and those that hosts register.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, hash_map::Entry},
    fmt,
    hash::{Hash, Hasher},
    ops::RangeInclusive,
    sync::{Arc, Mutex, PoisonError},
};

use foldhash::HashMap;
use jiff::tz::TimeZone;

use super::{Expr, Op, distance_km, geo::Area, regexp::Regexp, set::Set};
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
pub struct Functions(BTreeMap<Text, (usize, HostBody)>, Shared);

/// The built-in functions prepared so far, by their fixed argument, so that equal calls share one.
#[derive(Default)]
struct Shared(Mutex<HashMap<(Builtin, Option<Text>), Function>>);

/// Each compilation starts with a clone, which must not keep what rules that are gone had prepared.
impl Clone for Shared {
    fn clone(&self) -> Self {
        Self::default()
    }
}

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
        let function = if let Some((arity, body)) = self.0.get(name) {
            check_arity(&(*arity..=*arity), arguments.len())?;
            Function(Arc::new((name.into(), Body::Host(Arc::clone(body)))))
        } else {
            let (_, builtin, arity) = BUILTINS.iter().find(|(known, ..)| *known == name).ok_or(CallError::Unknown)?;
            check_arity(arity, arguments.len())?;
            self.1.prepare(name, *builtin, &arguments)?
        };
        Ok(Expr::Apply(Op::Call(function), arguments))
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
    Set(Box<Set>),
}

/// A fixed argument, parsed once.
enum Prepared {
    Nothing,
    Regex(Regexp),
    Zone(TimeZone),
    Area(Area),
}

impl Shared {
    fn prepare(&self, name: &str, builtin: Builtin, arguments: &[Expr]) -> Result<Function, CallError> {
        type Parse = fn(&str) -> Result<Prepared, String>;
        let fixed: Option<(usize, &str, Parse)> = match builtin {
            Builtin::Matches => Some((1, "regular expression", |text| Regexp::new(text).map(Prepared::Regex))),
            Builtin::Hour | Builtin::Weekday if arguments.len() == 2 => Some((1, "time zone", |text| {
                TimeZone::get(text).map(Prepared::Zone).map_err(|_| "use a name such as \"Europe/Paris\"".to_owned())
            })),
            Builtin::InPolygon => Some((2, "polygon", |text| Area::from_wkt(text).map(Prepared::Area))),
            _ => None,
        };
        let text = fixed.map(|(index, what, _)| match &arguments[index] {
            Expr::Literal(Value::Text(text)) => Ok(text.clone()),
            _ => Err(CallError::Argument { index, message: format!("the {what} must be fixed text in double quotes") }),
        });
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = match known.entry((builtin, text.transpose()?)) {
            Entry::Occupied(function) => return Ok(function.get().clone()),
            Entry::Vacant(place) => place,
        };
        let prepared = match fixed.zip(place.key().1.as_ref()) {
            Some(((index, what, parse), text)) => {
                parse(text).map_err(|cause| CallError::Argument { index, message: format!("not a {what}: {cause}") })?
            }
            None => Prepared::Nothing,
        };
        Ok(place.insert(Function(Arc::new((name.into(), Body::Builtin(builtin, prepared))))).clone())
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

    pub(super) fn of_set(set: Set) -> Self {
        Self(Arc::new(("in".into(), Body::Set(Box::new(set)))))
    }

    pub(super) fn set(&self) -> Option<&Set> {
        if let Body::Set(set) = &self.0.1 { Some(set) } else { None }
    }

    pub(super) fn regexp(&self) -> Option<&Regexp> {
        if let Body::Builtin(_, Prepared::Regex(regexp)) = &self.0.1 { Some(regexp) } else { None }
    }

    pub(super) fn apply(&self, count: usize, argument: &dyn Fn(usize) -> Value) -> Value {
        match &self.0.1 {
            Body::Builtin(builtin, prepared) => call_builtin(*builtin, prepared, count, argument).unwrap_or_default(),
            Body::Host(body) => body(&(0..count).map(argument).collect::<Vec<_>>()),
            Body::Set(set) => set.accepts(&argument(0)).into(),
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
        (Builtin::Lower, _) => match argument(0) {
            Value::Text(text) if text.is_ascii() && !text.bytes().any(|byte| byte.is_ascii_uppercase()) => text.into(),
            other => other.spelling()?.to_lowercase().into(),
        },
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
        (_, Prepared::Regex(regex)) => regex.is_match(&argument(0).spelling()?)?.into(),
        (_, Prepared::Area(area)) => area.contains(number(0)?, number(1)?).into(),
        (Builtin::Matches | Builtin::InPolygon, _) => return None,
    })
}

/// Fixed arguments stay among a call's operands, so the name tells functions apart, but for sets.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.name() == other.name() && self.set().or(other.set()).is_none()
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
