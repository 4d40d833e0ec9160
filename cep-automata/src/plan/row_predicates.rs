//! Runs a pattern's predicates on one event: its type is looked up once, and its fields are read by column number.

use cep_core::{
    EventRef, Schema, Text, TextMap, Time, Value,
    expr::{Comparison, Expr, Field, Op, Scope},
};

use crate::automaton::set_bits;

/// The predicate that every event passes.
pub const EVERY: u64 = 1 << 63;

/// The predicates, each split into the type that it demands, if any, and the rest.
#[derive(Clone, Debug, Default)]
pub struct RowPredicates {
    /// The bits of the predicates that demand each type, and of those that demand none.
    of_type: TextMap<u64>,
    of_any_type: u64,
    /// The bits of the predicates that demand more than a type.
    conditional: u64,
    /// By predicate, what else must hold.
    conjuncts: Vec<Vec<Conjunct>>,
}

#[derive(Clone, Debug)]
enum Conjunct {
    /// The commonest form, as in `value > 50`, which is compared in place.
    FieldVersusLiteral(usize, Comparison, Value),
    General(Expr),
}

impl RowPredicates {
    /// Adds the predicate of the next bit.
    pub fn add(&mut self, condition: &Expr) {
        let (bit, mut parts) = (1 << self.conjuncts.len(), condition.conjuncts());
        match parts.first().and_then(|first| demanded_type(first)).inspect(|_| _ = parts.remove(0)) {
            Some(name) => self.of_type.insert(&name, self.of_type.get(&name).unwrap_or(&0) | bit),
            None => self.of_any_type |= bit,
        }
        self.conditional |= bit * u64::from(!parts.is_empty());
        self.conjuncts.push(parts.into_iter().map(Conjunct::new).collect());
    }

    /// The predicates that an event of a type may pass.
    #[inline(never)]
    pub fn candidates(&self, event_type: Option<&str>) -> u64 {
        EVERY | self.of_any_type | event_type.and_then(|name| self.of_type.get(name)).unwrap_or(&0)
    }

    /// Those of its [`candidates`](Self::candidates) that an event passes, given the column of each of the pattern's fields.
    #[inline(always)]
    pub fn mask(&self, mask: u64, event: EventRef<'_>, columns: &[usize]) -> u64 {
        if mask & self.conditional == 0 { mask } else { self.narrow(mask, event, columns) }
    }

    #[inline(never)]
    fn narrow(&self, mut mask: u64, event: EventRef<'_>, columns: &[usize]) -> u64 {
        for predicate in set_bits(mask & self.conditional) {
            mask ^= u64::from(!self.conjuncts[predicate].iter().all(|part| part.holds(event, columns))) << predicate;
        }
        mask
    }
}

impl Conjunct {
    fn new(condition: &Expr) -> Self {
        if let Expr::Apply(Op::Compare(comparison), sides) = condition
            && let [Expr::Field(field), Expr::Literal(literal)] = &sides[..]
            && field.name != Schema::TYPE
        {
            return Self::FieldVersusLiteral(field.index, *comparison, literal.clone());
        }
        Self::General(condition.with_sets())
    }

    #[inline]
    fn holds(&self, event: EventRef<'_>, columns: &[usize]) -> bool {
        match self {
            Self::FieldVersusLiteral(field, comparison, literal) => {
                comparison.apply(&event.lend(columns[*field]), literal) == Some(true)
            }
            Self::General(condition) => Bound { event, columns }.meets(condition),
        }
    }
}

/// An event whose fields have been looked up.
struct Bound<'a> {
    event: EventRef<'a>,
    columns: &'a [usize],
}

impl Bound<'_> {
    #[inline(never)]
    fn meets(&self, condition: &Expr) -> bool {
        condition.holds(self)
    }
}

impl Scope for Bound<'_> {
    #[inline]
    fn time(&self) -> Time {
        self.event.time()
    }

    #[inline]
    fn field(&self, field: &Field) -> Value {
        // The type predicates that guards add are not among the pattern's fields.
        match self.columns.get(field.index) {
            Some(&column) => self.event.value(column),
            None => self.event.field(field),
        }
    }
}

/// Reads a condition as `type = "…"`. A time or a number equals the text that spells it, so such text is left to the evaluator.
fn demanded_type(condition: &Expr) -> Option<Text> {
    let Expr::Apply(Op::Compare(Comparison::Equal), sides) = condition else { return None };
    let [Expr::Field(field), Expr::Literal(value @ Value::Text(name))] = &sides[..] else { return None };
    (field.name == Schema::TYPE && value.as_time().is_none() && value.equal_number().is_none()).then(|| name.clone())
}
