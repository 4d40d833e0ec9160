//! Conditions over variables. The constructors simplify, so a condition that is decided is a constant.

use std::{ops::Not, sync::OnceLock};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{
    Chance, Term, Variable, Worlds,
    form::{Form, Linear},
    law::Law,
    mix,
    shared::Shared,
};

/// A condition that is true or false once every variable has a value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum Formula {
    False,
    #[default]
    True,
    Is(Shared<Node>),
    IsNot(Shared<Node>),
}

/// The ids of some variables, in order.
pub(super) type Ids = SmallVec<[u64; 4]>;

/// A shape, with what follows from it. Only the shape is saved.
#[derive(Debug, Serialize, Deserialize)]
#[serde(from = "Shape")]
pub(crate) struct Node {
    pub(super) shape: Shape,
    #[serde(skip_serializing)]
    pub(super) ids: Ids,
    #[serde(skip_serializing)]
    pub(super) fingerprint: u64,
    #[serde(skip_serializing)]
    depth: u32,
    /// Whether it is built from bands on single variables alone.
    #[serde(skip_serializing)]
    pub(super) is_simple: bool,
    /// Its chance, once that has been solved exactly.
    #[serde(skip_serializing)]
    pub(super) solved: OnceLock<Chance>,
    /// The sampled worlds in which it holds, once those have been asked for.
    #[serde(skip_serializing)]
    pub(super) worlds: OnceLock<Box<Worlds>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Shape {
    Band(Band),
    /// Each of two or more holds.
    All(Vec<Formula>),
    /// The number of members that hold is from `least` to `most`.
    Tally {
        members: Vec<Formula>,
        least: usize,
        most: usize,
    },
    /// A term that is not linear has the value true.
    Test(Term),
    /// The same for a position in a circle or a polygon, with its chance.
    Region(Term, Chance),
}

/// `low < form < high`. The form's first weight is 1, and a half-line always has `low` infinite.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Band {
    pub form: Form,
    pub low: f64,
    pub high: f64,
    /// Its chance, if that has a closed form.
    pub mass: Option<Chance>,
}

impl From<Shape> for Node {
    #[inline]
    fn from(shape: Shape) -> Self {
        let over = |members: &[Formula], kind: u64| {
            // A sum, because the order of the members makes no difference.
            let sum = members.iter().fold(0, |sum, member| mix(0, member.fingerprint()).wrapping_add(sum));
            let depth = members.iter().map(Formula::depth).max().unwrap_or(0) + 1;
            let is_simple = members.iter().all(Formula::is_simple);
            (union(members.iter().map(Formula::ids)), mix(kind, sum), depth, is_simple)
        };
        let (ids, fingerprint, depth, is_simple) = match &shape {
            Shape::Band(Band { form, low, high, .. }) => {
                let fingerprint = mix(mix(form.fingerprint(), low.to_bits()), high.to_bits());
                (form.ids().collect(), fingerprint, 1, form.0.len() == 1)
            }
            Shape::All(members) => over(members, 3),
            Shape::Tally { members, least, most } => over(members, mix(mix(4, *least as u64), *most as u64)),
            Shape::Test(term) | Shape::Region(term, _) => {
                (term.ids(), mix(term.fingerprint(), 2), term.depth() + 1, false)
            }
        };
        Self { shape, ids, fingerprint, depth, is_simple, solved: OnceLock::new(), worlds: OnceLock::new() }
    }
}

impl Node {
    /// Its chance, if it is a band or a region that has that at hand.
    #[inline]
    pub(super) fn mass(&self) -> Option<Chance> {
        match self.shape {
            Shape::Band(Band { mass, .. }) => mass,
            Shape::Region(_, mass) => Some(mass),
            _ => None,
        }
    }
}

impl From<bool> for Formula {
    fn from(truth: bool) -> Self {
        if truth { Self::True } else { Self::False }
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::False => Self::True,
            Self::True => Self::False,
            Self::Is(node) => Self::IsNot(node),
            Self::IsNot(node) => Self::Is(node),
        }
    }
}

impl Formula {
    /// Something of its own that happens with a probability.
    pub fn coin(id: u64, probability: f64) -> Self {
        Self::below(Variable::new(id, Law::Uniform), probability)
    }

    /// That a variable is below a point.
    pub fn below(variable: Variable, point: f64) -> Self {
        Self::band(Linear::new(0.0, variable, 1.0), f64::NEG_INFINITY, point, 0.0)
    }

    /// `low < value < high`, taken as decided if the other outcome's chance is `negligible` or less.
    pub fn band(value: Linear, low: f64, high: f64, negligible: f64) -> Self {
        let Linear { constant, mut form } = value;
        let Some(&(_, scale)) = form.0.first() else { return (low < constant && constant < high).into() };
        form.0.iter_mut().for_each(|(_, weight)| *weight /= scale);
        let shift = |end: f64| if end.is_infinite() { end * scale.signum() } else { (end - constant) / scale };
        let (low, high) = if scale > 0.0 { (shift(low), shift(high)) } else { (shift(high), shift(low)) };
        if low.partial_cmp(&high).is_none_or(|order| order.is_ge()) {
            return Self::False;
        }
        let is_upper = high == f64::INFINITY;
        let (low, high) = if is_upper { (f64::NEG_INFINITY, low) } else { (low, high) };
        let band = match form.mass(low, high) {
            _ if high == f64::NEG_INFINITY => Self::False,
            Some(mass) if mass.yes <= negligible => Self::False,
            Some(mass) if mass.no <= negligible => Self::True,
            mass => Self::of(Shape::Band(Band { form, low, high, mass })),
        };
        band.negated_if(is_upper)
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut members = SmallVec::<[Self; 4]>::new();
        for part in parts {
            match part {
                Self::False => return Self::False,
                Self::True => {}
                _ => members.push(part),
            }
        }
        if members.len() < 2 {
            return members.pop().unwrap_or(Self::True);
        }
        let mut members: Vec<Self> = members.iter().flat_map(Self::conjuncts).cloned().collect();
        if !simplify(&mut members) {
            return Self::False;
        }
        if members.len() < 2 { members.pop().unwrap_or(Self::True) } else { Self::of(Shape::All(members)) }
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        !Self::all(parts.into_iter().map(Not::not))
    }

    #[inline]
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::True, only) | (only, Self::True) => only,
            (Self::False, _) | (_, Self::False) => Self::False,
            (first, second) => Self::all([first, second]),
        }
    }

    #[inline]
    pub fn or(self, other: Self) -> Self {
        !(!self).and(!other)
    }

    /// `then` if this holds, and `otherwise` if not.
    pub(super) fn choose(self, then: Self, otherwise: Self) -> Self {
        match (then, otherwise) {
            (then, otherwise) if then.fingerprint() == otherwise.fingerprint() => then,
            (Self::True, otherwise) => self.or(otherwise),
            (then, Self::True) => (!self).or(then),
            (then, otherwise) => self.clone().and(then).or((!self).and(otherwise)),
        }
    }

    /// That from `least` to `most` of the parts hold.
    pub fn tally(parts: impl IntoIterator<Item = Self>, least: usize, most: usize) -> Self {
        let mut members: Vec<Self> = parts.into_iter().filter(|part| !part.is_false()).collect();
        let sure = members.extract_if(.., |member| member.is_true()).count();
        let Some(most) = most.checked_sub(sure) else { return Self::False };
        let (least, count) = (least.saturating_sub(sure), members.len());
        match (least, most.min(count)) {
            (least, most) if least > most => Self::False,
            (0, most) if most == count => Self::True,
            (0, 0) => !Self::any(members),
            (least, _) if least == count => Self::all(members),
            (least, most) => Self::of(Shape::Tally { members, least, most }),
        }
    }

    #[inline]
    pub(super) fn of(shape: Shape) -> Self {
        Self::Is(Shared::new(shape.into()))
    }

    pub fn negated_if(self, negate: bool) -> Self {
        if negate { !self } else { self }
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        matches!(self, Self::True)
    }

    #[inline]
    pub fn is_false(&self) -> bool {
        matches!(self, Self::False)
    }

    pub(super) fn is_negated(&self) -> bool {
        matches!(self, Self::IsNot(_))
    }

    pub(super) fn node(&self) -> Option<&Node> {
        if let Self::Is(node) | Self::IsNot(node) = self { Some(node) } else { None }
    }

    /// The conditions that must all hold for this one to hold.
    pub(super) fn conjuncts(&self) -> &[Self] {
        match self {
            Self::True => &[],
            Self::Is(node) if let Shape::All(members) = &node.shape => members,
            _ => std::slice::from_ref(self),
        }
    }

    /// The form and the interval that this confines it to, if that is all it says.
    pub(super) fn interval(&self) -> Option<(&Form, f64, f64)> {
        let Shape::Band(band) = &self.node()?.shape else { return None };
        match self {
            Self::Is(_) => Some((&band.form, band.low, band.high)),
            _ => band.low.is_infinite().then_some((&band.form, band.high, f64::INFINITY)),
        }
    }

    /// Its chance, if that is at hand or a product of chances that are.
    pub fn plain_chance(&self) -> Option<Chance> {
        let Some(node) = self.node() else { return Some(Chance::CERTAIN.negated_if(self.is_false())) };
        let chance = match &node.shape {
            Shape::All(members) if are_independent(members, node.ids.len()) => {
                members.iter().try_fold(Chance::CERTAIN, |product, member| Some(product.and(member.plain_chance()?)))?
            }
            _ => node.mass()?,
        };
        Some(chance.negated_if(self.is_negated()))
    }

    /// The variables that it depends on, in order.
    pub fn ids(&self) -> &[u64] {
        self.node().map_or(&[], |node| &node.ids)
    }

    /// Whether it shares no variable with `other`.
    pub fn is_independent_of(&self, other: &Self) -> bool {
        !overlap(self.ids(), other.ids())
    }

    /// Whether each of its comparisons reads one variable, so that it can be solved case by case.
    pub fn is_simple(&self) -> bool {
        self.node().is_none_or(|node| node.is_simple)
    }

    /// How deeply it nests.
    pub fn depth(&self) -> u32 {
        self.node().map_or(0, |node| node.depth)
    }

    /// The same for formulas that are built alike; a negation has the complement.
    pub fn fingerprint(&self) -> u64 {
        match self {
            Self::False => u64::MAX,
            Self::True => 0,
            Self::Is(node) => node.fingerprint,
            Self::IsNot(node) => !node.fingerprint,
        }
    }
}

/// Drops repeated members and joins intervals on one form; false if the members contradict each other.
/// A long list keeps its intervals apart, which is only slower to solve.
fn simplify(members: &mut Vec<Formula>) -> bool {
    if members.len() > 12 {
        let mut seen = foldhash::HashSet::with_capacity_and_hasher(members.len(), Default::default());
        members.retain(|member| seen.insert(member.fingerprint()));
        return !members.iter().any(|member| seen.contains(&!member.fingerprint()));
    }
    let mut index = 1;
    while index < members.len() {
        let (earlier, [member, ..]) = members.split_at_mut(index) else { break };
        let (print, interval, mut is_absorbed) = (member.fingerprint(), member.interval(), false);
        for other in earlier {
            if other.fingerprint() == !print {
                return false;
            }
            is_absorbed = other.fingerprint() == print;
            if !is_absorbed
                && let (Some((form, low, high)), Some((other_form, other_low, other_high))) =
                    (interval, other.interval())
                && form.is_same(other_form)
            {
                let value = Linear { constant: 0.0, form: form.clone() };
                *other = Formula::band(value, low.max(other_low), high.min(other_high), 0.0);
                is_absorbed = true;
            }
            if other.is_false() {
                return false;
            } else if is_absorbed {
                break;
            }
        }
        if is_absorbed { drop(members.remove(index)) } else { index += 1 }
    }
    true
}

/// Whether formulas that use `variable_count` variables in all share none of them.
pub(super) fn are_independent(members: &[Formula], variable_count: usize) -> bool {
    members.iter().map(|member| member.ids().len()).sum::<usize>() == variable_count
}

pub(super) fn union<'a>(sets: impl IntoIterator<Item = &'a [u64]>) -> Ids {
    let mut ids = Ids::new();
    sets.into_iter().for_each(|set| ids.extend_from_slice(set));
    // The stable sort merges runs that are already in order.
    ids.sort();
    ids.dedup();
    ids
}

pub(super) fn overlap(first: &[u64], second: &[u64]) -> bool {
    let (short, long) = if first.len() < second.len() { (first, second) } else { (second, first) };
    short.iter().any(|id| long.binary_search(id).is_ok())
}
