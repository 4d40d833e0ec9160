//! Takes a condition apart: how far it is from being true, which parts are to blame, and how they are written.

use cep_core::expr::{Comparison, Expr, Op, Scope, Slot};

use super::explanation::{FalsePart, NamedValues, PartCounts};
use crate::Value;

/// What a false part adds to a distance at most, beyond its 1. So fewer false parts count before nearer values.
const FAR: f64 = 0.125;
/// A longer `or` is blamed on its nearest branch.
const SHORT_TEXT: usize = 70;
const SHOWN_VALUES: usize = 6;
const SAMPLES: usize = 3;
const SHOWN_OPTIONS: usize = 5;

/// Zero exactly if the condition holds; otherwise about the number of its parts that would have to change.
pub(super) fn distance(condition: &Expr, scope: &impl Scope) -> f64 {
    match condition {
        Expr::Apply(Op::And, parts) => parts.iter().map(|part| distance(part, scope)).sum(),
        Expr::Apply(Op::Or, parts) => {
            let nearer = |least: f64, part| if least == 0.0 { 0.0 } else { least.min(distance(part, scope)) };
            parts.iter().fold(f64::MAX, nearer)
        }
        Expr::Apply(op @ (Op::Compare(comparison) | Op::CompareTexts(comparison)), sides) => {
            let values = [sides[0].evaluate(scope), sides[1].evaluate(scope)];
            let holds = op.apply(2, |side| values[side].clone()).as_bool() == Some(true);
            if holds { 0.0 } else { 1.0 + FAR * gap(*comparison, &values) }
        }
        _ if condition.holds(scope) => 0.0,
        _ => 1.0 + FAR,
    }
}

/// From 0 to 1, how badly two values fail a comparison.
fn gap(comparison: Comparison, [left, right]: &[Value; 2]) -> f64 {
    if matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
        return if is_slip(left, right) { 0.0 } else { 1.0 };
    }
    let (left, right) = (left.to_number(), right.to_number());
    // `min` also turns the NaN of a missing value into 1.
    ((left - right).abs() / (left.abs() + right.abs() + 1.0)).min(1.0)
}

/// Whether two texts are the same but for case or spaces.
pub(super) fn is_slip(a: &Value, b: &Value) -> bool {
    a.as_str().zip(b.as_str()).is_some_and(|(a, b)| a.trim().eq_ignore_ascii_case(b.trim()))
}

/// The parts of a condition that keep it from being true.
pub(super) fn false_parts(condition: &Expr, scope: &impl Scope) -> Vec<FalsePart> {
    let blame = |part: &Expr| {
        let text = written(part);
        let culprit = if text.len() > SHORT_TEXT { nearest_branch(part, scope) } else { None };
        culprit.map(|branch| false_parts(&branch, scope)).unwrap_or_else(|| {
            let values = readings(part).into_iter().map(|it| (written(it).into(), it.evaluate(scope))).collect();
            vec![FalsePart { text, is_missing: part.evaluate(scope).is_missing(), values: NamedValues(values) }]
        })
    };
    condition.conjuncts().into_iter().filter(|part| !part.holds(scope)).flat_map(blame).collect()
}

/// Of an `or`, the branch that is nearest to true. Of `not (… or …)`, the denial of one that is true.
fn nearest_branch(condition: &Expr, scope: &impl Scope) -> Option<Expr> {
    match condition {
        Expr::Apply(Op::Or, branches) if options(branches).is_none() => {
            branches.iter().min_by(|a, b| distance(a, scope).total_cmp(&distance(b, scope))).cloned()
        }
        Expr::Apply(Op::Not, inner) if let Expr::Apply(Op::Or, branches) = &inner[0] => {
            Some(Expr::Apply(Op::Not, [branches.iter().find(|branch| branch.holds(scope))?.clone()].into()))
        }
        _ => None,
    }
}

/// What a reader wants the values of: the sides of each comparison, and then the fields and slots in those.
fn readings(condition: &Expr) -> Vec<&Expr> {
    let (mut sides, mut leaves) = (Vec::new(), Vec::new());
    condition.walk(&mut |part| match part {
        Expr::Apply(Op::Compare(_) | Op::CompareTexts(_), operands) => sides.extend(operands.iter()),
        Expr::Field(_) | Expr::Time | Expr::Slot(_) => leaves.push(part),
        Expr::Apply(Op::Call(function), _) if function.access().is_some() && part != condition => leaves.push(part),
        _ => {}
    });
    let mut distinct = Vec::new();
    for reading in sides.into_iter().chain(leaves).filter(|it| !matches!(it, Expr::Literal(_))) {
        if distinct.len() < SHOWN_VALUES && !distinct.contains(&reading) {
            distinct.push(reading);
        }
    }
    distinct
}

/// The subject and the options, if these are the branches that `x in (…)` compiles to.
fn options(branches: &[Expr]) -> Option<(&Expr, Vec<&Expr>)> {
    let mut subject = None;
    let options = branches.iter().map(|branch| match branch {
        Expr::Apply(Op::Compare(Comparison::Equal) | Op::CompareTexts(Comparison::Equal), sides) => {
            (*subject.get_or_insert(&sides[0]) == &sides[0]).then_some(&sides[1])
        }
        _ => None,
    });
    let options = options.collect::<Option<_>>()?;
    Some((subject?, options))
}

/// An expression in the words that it was most likely written in, with a long list cut short.
pub(super) fn written(expr: &Expr) -> String {
    sweetened(expr).to_string()
}

pub(super) fn sweetened(expr: &Expr) -> Expr {
    let Expr::Apply(op, operands) = expr else { return expr.clone() };
    let (not, inner) = if *op == Op::Not { ("not ", &operands[0]) } else { ("", expr) };
    let label = match inner {
        Expr::Apply(Op::IsMissing, value) if *op == Op::Not => format!("{} is not missing", written(&value[0])),
        Expr::Apply(Op::Or, branches) if let Some((subject, options)) = options(branches) => {
            let mut shown: Vec<_> = options.iter().take(SHOWN_OPTIONS).map(|option| written(option)).collect();
            shown.extend((options.len() > SHOWN_OPTIONS).then(|| "…".into()));
            format!("{} {not}in ({})", written(subject), shown.join(", "))
        }
        _ => return Expr::Apply(op.clone(), operands.iter().map(sweetened).collect()),
    };
    Expr::Slot(Slot { label: label.into(), index: 0 })
}

/// A part of a step's condition, and how it has fared.
#[derive(Debug)]
pub(super) struct Part {
    pub condition: Expr,
    subject: Option<Expr>,
    counts: PartCounts,
}

impl Part {
    pub fn new(condition: &Expr) -> Self {
        // The values of one side say nothing if the other varies too.
        let varies = |side: &Expr| side.contains(|it| matches!(it, Expr::Field(_) | Expr::Time | Expr::Slot(_)));
        let is_join =
            matches!(condition, Expr::Apply(Op::Compare(_) | Op::CompareTexts(_), sides) if sides.iter().all(varies));
        let subject = readings(condition).into_iter().find(|reading| !is_join && varies(reading)).cloned();
        Self { condition: condition.clone(), subject, counts: PartCounts::default() }
    }

    /// Gives its [`distance`], and counts that if asked to.
    pub fn test(&mut self, scope: &impl Scope, is_counted: bool) -> f64 {
        let (distance, counts) = (distance(&self.condition, scope), &mut self.counts);
        counts.tested += u64::from(is_counted);
        counts.held += u64::from(is_counted && distance == 0.0);
        let Some(subject) = self.subject.as_ref().filter(|_| is_counted && counts.held == 0) else { return distance };
        let value = subject.evaluate(scope);
        if matches!(value, Value::Int(_) | Value::Float(_) | Value::Time(_) | Value::Duration(_)) {
            let (least, greatest) = counts.range.get_or_insert_with(|| (value.clone(), value.clone()));
            match (value.compare(least), value.compare(greatest)) {
                (Some(std::cmp::Ordering::Less), _) => least.clone_from(&value),
                (_, Some(std::cmp::Ordering::Greater)) => greatest.clone_from(&value),
                _ => {}
            }
        }
        if !counts.has_more && !counts.values.contains(&value) {
            counts.has_more = counts.values.len() == SAMPLES;
            counts.values.extend((!counts.has_more).then_some(value));
        }
        distance
    }

    pub fn counts(&self) -> PartCounts {
        let (text, PartCounts { tested, held, .. }) = (written(&self.condition), &self.counts);
        match held {
            0 => PartCounts { text, subject: self.subject.as_ref().map(written), ..self.counts.clone() },
            _ => PartCounts { text, tested: *tested, held: *held, ..PartCounts::default() },
        }
    }
}
