//! The functions of the language, one to a file, and those that hosts register.
//!
//! To add one, write its [`Definition`] in a file here and name it in `builtins!`. `sqrt.rs` is the smallest
//! example; `matches.rs` has a fixed argument and helps the rule index; `distance_km.rs` has a loop over columns.

mod abs;
mod calendar;
mod coalesce;
mod contains;
mod conversions;
mod distance_km;
mod extract;
mod if_else;
mod in_network;
mod in_polygon;
mod least;
mod length;
mod like;
mod lower;
mod matches;
mod parts;
mod powers;
mod remainder;
mod round;
mod scalar;
mod sqrt;

use std::{
    collections::{BTreeMap, hash_map::Entry},
    fmt,
    hash::{Hash, Hasher},
    sync::{Arc, Mutex, PoisonError},
};

pub use distance_km::distance_km;
use foldhash::HashMap;
pub use in_polygon::Area;
pub(super) use scalar::{Arguments, BoxedFunction, ScalarFunction};
pub use scalar::{CallError, OnLists, Returns, Signature};
use scalar::{Definition, FixedArguments, Test, Testing};

use super::{Access, Expr, Kinds};
use crate::{Text, Value};

macro_rules! builtins {
    ($($variant:ident => $definition:path,)*) => {
        /// Names a built-in function, for code that reasons about what it computes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "each variant is the function of that name")]
        #[non_exhaustive]
        pub enum Builtin {
            $($variant,)*
        }

        const BUILTINS: &[(Builtin, Definition)] = &[$((Builtin::$variant, $definition),)*];
    };
}

builtins! {
    Abs => abs::ABS,
    Sqrt => sqrt::SQRT,
    Floor => round::FLOOR,
    Round => round::ROUND,
    Least => least::LEAST,
    Greatest => least::GREATEST,
    Coalesce => coalesce::COALESCE,
    Contains => contains::CONTAINS,
    StartsWith => contains::STARTS_WITH,
    Matches => matches::MATCHES,
    Lower => lower::LOWER,
    Hour => calendar::HOUR,
    Weekday => calendar::WEEKDAY,
    DistanceKm => distance_km::DISTANCE_KM,
    InPolygon => in_polygon::IN_POLYGON,
    InNetwork => in_network::IN_NETWORK,
    EndsWith => contains::ENDS_WITH,
    Like => like::LIKE,
    Ilike => like::ILIKE,
    Upper => lower::UPPER,
    Trim => lower::TRIM,
    Length => length::LENGTH,
    Replace => parts::REPLACE,
    Substring => parts::SUBSTRING,
    SplitPart => parts::SPLIT_PART,
    Extract => extract::EXTRACT,
    Concat => conversions::CONCAT,
    ToInt => conversions::TO_INT,
    ToFloat => conversions::TO_FLOAT,
    ToText => conversions::TO_TEXT,
    Remainder => remainder::REMAINDER,
    Ceil => round::CEIL,
    Ln => powers::LN,
    Exp => powers::EXP,
    Pow => powers::POW,
    If => if_else::IF,
}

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
pub struct Functions {
    hosts: BTreeMap<Text, Function>,
    prepared: Prepared,
}

/// The built-in functions prepared so far, by their fixed arguments, so that equal calls share one.
#[derive(Default)]
struct Prepared(Mutex<HashMap<(Builtin, Vec<Text>), Function>>);

/// Each compilation starts with a clone, which must not keep what rules that are gone had prepared.
impl Clone for Prepared {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Functions {
    /// No functions beyond the built-in ones.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a function of `arity` arguments, any of which may be missing or a list. A list that it returns counts as missing.
    ///
    /// It must give the same result for the same arguments: the engine may call it more or less often
    /// than a pattern suggests. It takes the place of a built-in function of the same name, so new
    /// built-in ones never break a host.
    #[must_use]
    pub fn with(self, name: &str, arity: usize, body: impl Fn(&[Value]) -> Value + Send + Sync + 'static) -> Self {
        self.add(name, arity, FunctionOrigin::Host, body)
    }

    /// The same for one whose result may change between two calls of the engine, such as a look-up in the host's own
    /// data. It is treated as a table is: nothing is worked out from it beforehand, and what was accepted stays accepted.
    #[must_use]
    pub fn with_changing(
        self,
        name: &str,
        arity: usize,
        body: impl Fn(&[Value]) -> Value + Send + Sync + 'static,
    ) -> Self {
        self.add(name, arity, FunctionOrigin::ChangingHost, body)
    }

    fn add(
        mut self,
        name: &str,
        arity: usize,
        origin: FunctionOrigin,
        body: impl Fn(&[Value]) -> Value + Send + Sync + 'static,
    ) -> Self {
        let signature =
            Signature::new(arity..=arity, &[Kinds::ANY], Returns::Always(Kinds::ANY)).on_lists(OnLists::Takes);
        let body =
            move |arguments: Arguments<'_>| Some(body(&arguments.all().collect::<Vec<_>>())).filter(|it| !it.is_list());
        self.hosts.insert(name.into(), Function::new(name, origin, signature, Box::new(body)));
        self
    }

    /// Whether the host has added a function of this name.
    #[doc(hidden)]
    pub fn is_hosts(&self, name: &str) -> bool {
        self.hosts.contains_key(name)
    }

    /// The name of every function, built-in ones too.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.hosts.keys().map(Text::as_str).chain(BUILTINS.iter().map(|(_, definition)| definition.name))
    }

    /// The function that a call with these arguments runs.
    #[doc(hidden)]
    pub fn resolve(&self, name: &str, arguments: &[Expr]) -> Result<Function, CallError> {
        if let Some(function) = self.hosts.get(name) {
            return function.signature().check(arguments).map(|_| function.clone());
        }
        let (builtin, _) = BUILTINS.iter().find(|(_, definition)| definition.name == name).ok_or(CallError::Unknown)?;
        self.builtin(*builtin, arguments)
    }

    /// The same for a built-in one, whatever the host has added.
    #[doc(hidden)]
    pub fn builtin(&self, builtin: Builtin, arguments: &[Expr]) -> Result<Function, CallError> {
        let Definition { name, signature, prepare } = &BUILTINS[builtin as usize].1;
        let mut prepared = self.prepared.0.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(match prepared.entry((builtin, signature.check(arguments)?)) {
            Entry::Occupied(function) => function.get().clone(),
            Entry::Vacant(place) => {
                let body = prepare(FixedArguments { texts: &place.key().1, signature })?;
                place.insert(Function::new(name, FunctionOrigin::Builtin(builtin), signature.clone(), body)).clone()
            }
        })
    }
}

impl fmt::Debug for Functions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.hosts.keys()).finish()
    }
}

/// A function that is ready to call.
#[derive(Clone)]
pub struct Function(Arc<FunctionParts>);

struct FunctionParts {
    name: Text,
    origin: FunctionOrigin,
    signature: Signature,
    body: BoxedFunction,
}

#[derive(Clone, PartialEq)]
enum FunctionOrigin {
    Builtin(Builtin),
    Host,
    ChangingHost,
    Variable(Access),
    Set,
}

impl Function {
    fn new(name: &str, origin: FunctionOrigin, signature: Signature, body: BoxedFunction) -> Self {
        Self(Arc::new(FunctionParts { name: name.into(), origin, signature, body }))
    }

    /// A test of one argument against constants that `body` holds.
    pub(super) fn of_set(body: BoxedFunction) -> Self {
        Self::new("in", FunctionOrigin::Set, Signature::new(1..=1, &[Kinds::ANY], Returns::Always(Kinds::BOOL)), body)
    }

    /// One that reads a table or a parameter.
    pub(super) fn of_variable(access: Access, signature: Signature, body: BoxedFunction) -> Self {
        Self::new(&access.fingerprint(), FunctionOrigin::Variable(access), signature, body)
    }

    /// What it reads, if that is a table or a parameter.
    pub fn access(&self) -> Option<&Access> {
        if let FunctionOrigin::Variable(access) = &self.0.origin { Some(access) } else { None }
    }

    /// Whether it may give another result for the same arguments.
    pub fn may_change(&self) -> bool {
        self.is_volatile() || self.access().is_some()
    }

    /// Whether it may do so without the engine being told.
    pub fn is_volatile(&self) -> bool {
        matches!(self.0.origin, FunctionOrigin::ChangingHost)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What it takes and gives.
    pub fn signature(&self) -> &Signature {
        &self.0.signature
    }

    /// Which built-in function it is, unless it is a host's.
    pub fn builtin(&self) -> Option<Builtin> {
        if let FunctionOrigin::Builtin(builtin) = self.0.origin { Some(builtin) } else { None }
    }

    /// The area that it tests, if it is `in_polygon`.
    pub fn area(&self) -> Option<&Area> {
        self.body().area()
    }

    pub(super) fn body(&self) -> &dyn ScalarFunction {
        &*self.0.body
    }

    pub(super) fn apply(&self, count: usize, evaluate: &dyn Fn(usize) -> Value) -> Value {
        self.body().call(Arguments { count, evaluate }).unwrap_or_default()
    }
}

/// Fixed arguments stay among a call's operands, so the name tells functions apart, but for sets.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        let origin = &self.0.origin;
        Arc::ptr_eq(&self.0, &other.0)
            || self.name() == other.name() && *origin == other.0.origin && *origin != FunctionOrigin::Set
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

#[cfg(test)]
mod tests {
    use super::*;

    pub fn call(name: &str, arguments: &[Value]) -> Result<Value, String> {
        let call = Functions::new().call(name, arguments.iter().cloned().map(Expr::Literal).collect());
        Ok(call.map_err(|error| error.to_string())?.evaluate(&crate::Event::default()))
    }

    /// The kind of the result must agree too: 3 is not 3.0.
    #[track_caller]
    pub fn check(name: &str, arguments: &[Value], expected: impl Into<Value>) {
        assert_eq!(call(name, arguments).map(Expr::Literal), Ok(Expr::Literal(expected.into())));
    }

    #[test]
    fn a_wrong_number_of_arguments_is_refused() {
        assert_eq!(call("abs", &[]), Err("takes 1 argument, not 0".into()));
        assert_eq!(call("round", &[]), Err("takes 1 or 2 arguments, not 0".into()));
        assert_eq!(call("least", &[]), Err("takes 1 or more arguments, not 0".into()));
    }

    #[test]
    fn a_host_takes_the_place_of_a_built_in_function() {
        let functions = Functions::new().with("abs", 2, |arguments| arguments[1].clone());
        let call = functions.call("abs", vec![Expr::TRUE, Expr::Literal((-1).into())]).unwrap();
        assert_eq!(call.constant(), Some((-1).into()));
        assert_eq!(functions.call("abs", vec![Expr::TRUE]), Err(CallError::Arity("2 arguments, not 1".into())));
    }
}
