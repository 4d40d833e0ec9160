//! The syntax tree of a rules file. It holds what was written; no name is resolved yet.

use std::ops::{Deref, Range};

use cep_core::{
    Kind, Span, Text, Value,
    expr::{Arithmetic, Comparison},
};

use crate::automaton::{Aggregate, Reach, Report, Selection, Window};

/// A part of the tree and the bytes that it was written in. `==` ignores the bytes.
#[derive(Clone, Debug, Default)]
pub struct Node<T> {
    /// The part itself.
    #[doc(hidden)]
    pub value: T,
    /// Where it stands in the text; empty if it was built in code.
    #[doc(hidden)]
    pub range: Range<usize>,
}

/// The name of a type, field, step, pattern, function or `let`, without its back-quotes.
pub type Name = Node<Text>;
/// A condition or a value.
pub type Expr = Node<ExprKind>;
/// What follows `match`, or a part of that.
pub type Shape = Node<ShapeKind>;

/// A rules file. Each list is in the order written.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct File {
    /// `event Login { … }`
    #[doc(hidden)]
    pub declarations: Vec<Node<Declaration>>,
    /// `let large = …`
    #[doc(hidden)]
    pub lets: Vec<Let>,
    /// `param users = 5`
    #[doc(hidden)]
    pub parameters: Vec<Let>,
    /// `table Limits { … } by card`
    #[doc(hidden)]
    pub tables: Vec<TableDeclaration>,
    /// `pattern Takeover { … }` and `window Daily { … }`
    #[doc(hidden)]
    pub patterns: Vec<Pattern>,
    /// `assume never { … }`; each range is that of the two words.
    #[doc(hidden)]
    pub assumptions: Vec<Node<Body>>,
    /// `test "name" { … }`
    #[doc(hidden)]
    pub tests: Vec<super::TestCase>,
}

/// The fields of one type of event.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Declaration {
    /// None for events with no type.
    #[doc(hidden)]
    pub event_type: Option<Name>,
    /// The fields.
    #[doc(hidden)]
    pub fields: Vec<FieldDeclaration>,
}

/// `table Limits { card: text, daily: float } by card from "limits.csv"`
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TableDeclaration {
    /// Its name.
    #[doc(hidden)]
    pub name: Name,
    /// Its fields.
    #[doc(hidden)]
    pub fields: Vec<FieldDeclaration>,
    /// `by`
    #[doc(hidden)]
    pub key: Vec<Name>,
    /// `from`
    #[doc(hidden)]
    pub file: Option<Node<Text>>,
}

/// `km: float error uniform(-1, 1)`
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FieldDeclaration {
    /// Its name; the parts of a dotted one are joined.
    pub name: Name,
    /// What it holds.
    pub field_type: Node<FieldType>,
    /// How its readings stray from the true value.
    pub error: Option<Node<ErrorModel>>,
    /// The errors that its readings share.
    pub biases: Vec<Node<Bias>>,
    /// The values after `one of` or `likeliest of`, each with its probability.
    pub classes: Option<Node<Vec<(Expr, Expr)>>>,
    /// Whether it is `likeliest of`.
    pub takes_likeliest: bool,
}

impl FieldDeclaration {
    pub(crate) fn new(name: Name, field_type: Node<FieldType>, error: Option<Node<ErrorModel>>) -> Self {
        Self { name, field_type, error, biases: Vec::new(), classes: None, takes_likeliest: false }
    }

    pub(crate) fn has_doubtful_value(&self) -> bool {
        self.error.is_some() || !self.biases.is_empty() || self.classes.is_some() && !self.takes_likeliest
    }

    /// What stands before its classes.
    pub(crate) fn words(&self) -> &'static str {
        if self.takes_likeliest { "likeliest of" } else { "one of" }
    }
}

/// `bias normal(0, 2) by sensor`
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bias {
    /// Its distribution.
    pub error: Node<ErrorModel>,
    /// Readings share it if these fields are equal.
    pub by: Vec<Name>,
}

/// What a declared field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldType {
    /// `int`, `float`, `text`, `bool` or `time`.
    Plain(Kind),
    /// `probability`: the chance that the event happened at all.
    Probability,
}

/// `normal(0, sd)`
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ErrorModel {
    /// The distribution's name.
    pub distribution: Name,
    /// Its parameters.
    pub parameters: Vec<Expr>,
}

/// `name = expression`, after `let`, `param` or `emit`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Let {
    /// The name.
    pub name: Name,
    /// What it stands for.
    pub value: Expr,
}

/// `user`, or `user = lower(user)`, after `by`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KeyField {
    /// Its name; the parts of a dotted one are joined.
    pub name: Name,
    /// What it is computed from.
    pub value: Option<Expr>,
}

/// The clause that says where windows begin and end.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Windowing {
    /// `every 10m length 1h`, or `every 1d in "Europe/Paris"`.
    #[doc(hidden)]
    Every {
        /// From one start to the next.
        hop: Span,
        /// `length`
        length: Option<Span>,
        /// `in`
        zone: Option<Text>,
    },
    /// `gap 30m`
    #[doc(hidden)]
    Gap(Span),
}

/// `pattern Name { … }`, or `window Name { … }` if its body has a [`Windowing`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pattern {
    /// Its name.
    pub name: Name,
    /// Its clauses.
    pub body: Body,
}

/// The clauses of a pattern, a window or an assumption. The range of a clause that holds a plain value includes its word.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Body {
    /// `match`, or `of`
    #[doc(hidden)]
    pub shape: Shape,
    /// `by`
    #[doc(hidden)]
    pub by: Vec<KeyField>,
    /// `every` or `gap`, which only a window has.
    #[doc(hidden)]
    pub windowing: Option<Node<Windowing>>,
    /// `throttle`
    #[doc(hidden)]
    pub throttle: Option<Node<Span>>,
    /// `select`
    #[doc(hidden)]
    pub select: Option<Node<Selection>>,
    /// `within`: a time that is not negative, or at least one event.
    #[doc(hidden)]
    pub within: Option<Node<Window>>,
    /// `having`
    #[doc(hidden)]
    pub having: Option<Expr>,
    /// `report`
    #[doc(hidden)]
    pub report: Option<Node<Report>>,
    /// `emit`
    #[doc(hidden)]
    pub emit: Vec<Let>,
    /// `until`
    #[doc(hidden)]
    pub until: Option<Expr>,
    /// `idle`
    #[doc(hidden)]
    pub idle: Option<Node<Span>>,
    /// `confidence`, from 0 to 1.
    #[doc(hidden)]
    pub confidence: Option<Node<f64>>,
    /// `network`
    #[doc(hidden)]
    pub network: Option<Node<Text>>,
}

/// The forms of a [`Shape`]. Brackets leave no node, but `(A then B) then C` stays a sequence inside a sequence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ShapeKind {
    /// `a: Login(ok)`
    #[doc(hidden)]
    Step {
        /// The name before the colon.
        name: Option<Name>,
        /// What it accepts.
        test: Test,
    },
    /// `no Login(ok) for 5m`
    #[doc(hidden)]
    Absence {
        /// The events that break it.
        test: Test,
        /// `for`
        duration: Option<Node<Span>>,
    },
    /// `P then Q then …`, two or more.
    #[doc(hidden)]
    Sequence(Vec<Shape>),
    /// `P or Q or …`, two or more.
    #[doc(hidden)]
    Choice(Vec<Shape>),
    /// `all(P, Q, …)`, one or more.
    #[doc(hidden)]
    All(Vec<Shape>),
    /// `P*`, `P+`, `P?` or `P{min,max}`.
    #[doc(hidden)]
    Repeat {
        /// What is repeated.
        shape: Box<Shape>,
        /// At least this often.
        min: u32,
        /// At most this often, which is at least once and at least `min`.
        max: Option<u32>,
    },
    /// `complement(P)`
    #[doc(hidden)]
    Complement(Box<Shape>),
    /// `strict(P)`, `next(P)` or `any(P)`.
    #[doc(hidden)]
    Select(Selection, Box<Shape>),
}

/// `Login(ok)`: the type and the condition that an event must have.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Test {
    /// None stands for `event`.
    #[doc(hidden)]
    pub event_type: Option<Name>,
    /// What stands in the brackets.
    #[doc(hidden)]
    pub condition: Option<Expr>,
}

/// A constant. Unlike with [`Value`], `1` and `1.0` differ.
#[derive(Clone, Debug)]
pub struct Literal(pub Value);

/// The forms of an [`Expr`]. Brackets leave no node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ExprKind {
    /// A number, text, truth value or duration. A minus sign before a number or a duration is part of it.
    #[doc(hidden)]
    Literal(Literal),
    /// One or more names joined by dots: a field, `time`, `type`, a `let`, a step, or a step's field.
    #[doc(hidden)]
    Path(Vec<Name>),
    /// `prev.speed`, with the one or more names after `prev`.
    #[doc(hidden)]
    Prev(Vec<Name>),
    /// `recent(Temp, 5m).value` or `trailing(Temp, 20 events).value`, which makes sense only inside an aggregate.
    #[doc(hidden)]
    Recent {
        /// The events meant.
        test: Box<Test>,
        /// How far to look back.
        reach: Reach,
        /// The names after the bracket, if any.
        field: Vec<Name>,
    },
    /// `count(a)`, `sum(a.x)`, `count(distinct a.x)` and the like; never [`Aggregate::Latest`].
    #[doc(hidden)]
    Aggregate(Aggregate, Box<Expr>),
    /// `percentile(a.x, 0.95)`
    #[doc(hidden)]
    Percentile(Box<Expr>, Box<Expr>),
    /// `Limits[card].daily`
    #[doc(hidden)]
    Lookup {
        /// The table.
        table: Name,
        /// What stands in the square brackets.
        key: Vec<Expr>,
        /// The one or more names after them.
        field: Vec<Name>,
    },
    /// `card in Limits`
    #[doc(hidden)]
    InTable(Box<Expr>, Name),
    /// `s like ("a*", …)`, or `ilike`.
    #[doc(hidden)]
    Like {
        /// The text.
        subject: Box<Expr>,
        /// One or more.
        patterns: Vec<Expr>,
        /// Whether it is `ilike`.
        ignores_case: bool,
    },
    /// `x % y`
    #[doc(hidden)]
    Remainder(Box<Expr>, Box<Expr>),
    /// `f(x, …)`, for any other function.
    #[doc(hidden)]
    Call(Name, Vec<Expr>),
    /// `not x`; also `x is not missing`, `x not in (…)` and `x not like …`.
    #[doc(hidden)]
    Not(Box<Expr>),
    /// `-x`
    #[doc(hidden)]
    Negate(Box<Expr>),
    /// `x is missing`
    #[doc(hidden)]
    IsMissing(Box<Expr>),
    /// `x in (a, …)`, with one or more options.
    #[doc(hidden)]
    In(Box<Expr>, Vec<Expr>),
    /// `x and y and …`, two or more.
    #[doc(hidden)]
    And(Vec<Expr>),
    /// `x or y or …`, two or more.
    #[doc(hidden)]
    Or(Vec<Expr>),
    /// `x < y` and the like.
    #[doc(hidden)]
    Compare(Box<Expr>, Comparison, Box<Expr>),
    /// `x + y` and the like.
    #[doc(hidden)]
    Arithmetic(Box<Expr>, Arithmetic, Box<Expr>),
}

impl<T> Node<T> {
    /// A part that was written in these bytes.
    #[doc(hidden)]
    pub fn at(value: T, range: Range<usize>) -> Self {
        Self { value, range }
    }

    /// A part that was not written anywhere.
    pub(crate) fn built(value: T) -> Self {
        Self::at(value, 0..0)
    }
}

impl<T> Deref for Node<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Node<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        self.0.kind() == other.0.kind() && self.0.as_str() == other.0.as_str() && self.0 == other.0
    }
}
