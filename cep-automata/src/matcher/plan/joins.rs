//! Finds the equalities, such as `job = a.job`, by which state can be filed instead of scanned.

use cep_core::expr::{Comparison, Expr};

use super::{Check, EVERY, checks::versus_register};
use crate::{
    automaton::{AbsenceSet, Aggregate, Guard, Over, Pattern, Place, Selection},
    matcher::registers::Registers,
};

/// An event that passes the test `bit` concerns only what is filed under its `value`.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub bit: u64,
    pub value: Expr,
}

#[derive(Clone, Debug, Default)]
pub struct Joins {
    /// For each position, the register under which its partial matches are filed.
    pub positions: Vec<Option<usize>>,
    pub probes: Vec<Probe>,
    /// The register under which matches that wait for a trailing absence are filed.
    pub pending: Option<usize>,
    pub pending_probes: Vec<Probe>,
    /// If all the events of a match agree on one value: how each step's event gives it.
    pub partition: Option<Vec<Probe>>,
}

/// The equalities between the event being tested and a register that a guard demands.
fn equalities<'a>(guard: &'a Guard, registers: &'a Registers) -> impl Iterator<Item = (&'a Expr, usize)> {
    let compared = guard.condition.conjuncts().into_iter().filter_map(|part| versus_register(part, registers));
    // A time also equals the text that spells it, which filing by value would miss.
    let is_timeless = |expr: &Expr| !expr.contains(|part| *part == Expr::Time);
    compared
        .filter(move |(own, comparison, register)| {
            *comparison == Comparison::Equal && is_timeless(own) && is_timeless(&registers.source(*register).argument)
        })
        .map(|(own, _, register)| (own, register))
}

/// A register that every one of these guards joins on. Their probes are added to `probes`.
fn common_join(guards: &[(&Guard, &Check)], registers: &Registers, probes: &mut Vec<Probe>) -> Option<usize> {
    let (register, needed) = equalities(guards.first()?.0, registers).find_map(|(_, register)| {
        let probe = |(guard, check): &(&Guard, &Check)| {
            let (own, _) = equalities(guard, registers).find(|(_, other)| *other == register)?;
            Some(Probe { bit: check.bit, value: own.clone() })
        };
        Some((register, guards.iter().map(probe).collect::<Option<Vec<_>>>()?))
    })?;
    for probe in needed {
        if !probes.contains(&probe) {
            probes.push(probe);
        }
    }
    Some(register)
}

impl Joins {
    pub(super) fn new(
        pattern: &Pattern,
        steps: &[Check],
        absences: &[Check],
        registers: &Registers,
        early: AbsenceSet,
    ) -> Self {
        let mut joins = Self { partition: partition(pattern, steps, registers), ..Self::default() };
        let absence = |index: usize| (&pattern.absences[index].guard, &absences[index]);
        for position in &pattern.positions {
            let mut guards = Vec::new();
            for link in &position.links {
                guards.push((pattern.guard_of(link.to), &steps[pattern.positions[link.to].step]));
                guards.extend(AbsenceSet(link.absences.0 & early.0).iter().map(absence));
            }
            // Every event closes a strict link, whatever its value.
            let can_be_filed = position.links.iter().all(|link| link.selection != Selection::Strict);
            joins.positions.push(can_be_filed.then(|| common_join(&guards, registers, &mut joins.probes)).flatten());
        }
        let trailing = (0..absences.len()).filter(|&index| pattern.absences[index].place == Place::Trailing);
        joins.pending = common_join(&trailing.map(absence).collect::<Vec<_>>(), registers, &mut joins.pending_probes);
        joins
    }
}

/// Looks for one expression per step such that each later step demands that its own equals an earlier step's.
/// By induction, all the events of a match then agree.
fn partition(pattern: &Pattern, steps: &[Check], registers: &Registers) -> Option<Vec<Probe>> {
    let mut values: Vec<Option<&Expr>> = vec![None; steps.len()];
    let mut is_later = vec![false; steps.len()];
    pattern.links().for_each(|link| is_later[pattern.positions[link.to].step] = true);
    for step in (0..steps.len()).filter(|&step| is_later[step]) {
        let is_one_event = |register| {
            matches!(registers.source(register).aggregate, Aggregate::Latest | Aggregate::First | Aggregate::Last)
        };
        let (own, register) =
            equalities(&pattern.steps[step].guard, registers).find(|(_, register)| is_one_event(*register))?;
        let source = registers.source(register);
        let is_read =
            |other: &usize| !matches!(source.over, Over::Named(name) if pattern.steps[*other].name != Some(name));
        for (step, value) in
            (0..steps.len()).filter(is_read).map(|other| (other, &source.argument)).chain([(step, own)])
        {
            if *values[step].get_or_insert(value) != value {
                return None;
            }
        }
    }
    let values: Vec<_> = values.into_iter().collect::<Option<_>>()?;
    // An event must belong to one log, so steps that read different fields must take different types.
    let event_type = |step: usize| pattern.steps[step].guard.event_type.as_ref();
    let agree =
        |a: usize, b: usize| values[a] == values[b] || event_type(a).zip(event_type(b)).is_some_and(|(a, b)| a != b);
    let is_sound =
        steps.iter().all(|check| check.bit != EVERY) && (0..steps.len()).all(|a| (0..a).all(|b| agree(a, b)));
    is_sound.then(|| {
        values.iter().zip(steps).map(|(&value, check)| Probe { bit: check.bit, value: value.clone() }).collect()
    })
}
