//! Finds the joins, such as `job = a.job`, by which state can be filed instead of scanned.

use cep_core::expr::{Comparison, Expr};

use super::{Check, EVERY, Filing, Settings, checks::versus_register, filing::GuardJoins, registers::Registers};
use crate::automaton::{AbsenceSet, Aggregate, Guard, Over, Pattern, Place, Selection};

/// An event that passes the predicate `bit` concerns only what is filed under its `value`.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub bit: u64,
    pub value: Expr,
}

#[derive(Clone, Debug, Default)]
pub struct Joins {
    /// For each position, how its partial matches are indexed.
    pub filings: Vec<Filing>,
    /// The same for the matches that wait for trailing absences, if there are any.
    pub pending_filing: Option<Filing>,
    /// For each position, a register that all its guards join on. A timer for expired partial matches names its value.
    pub positions: Vec<Option<usize>>,
    /// The same for the trailing absences.
    pub pending: Option<usize>,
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

/// A register that every one of these guards joins on.
fn common_join(guards: &[(&Guard, &Check, bool)], registers: &Registers) -> Option<usize> {
    let joined = |guard| equalities(guard, registers).map(|(_, register)| register);
    joined(guards.first()?.0)
        .find(|&register| guards.iter().all(|(guard, ..)| joined(guard).any(|own| own == register)))
}

impl Joins {
    /// Where expired ones are listed, partial matches are filed only by what a timer can name.
    pub(super) fn new(
        pattern: &Pattern,
        steps: &[Check],
        absences: &[Check],
        registers: &Registers,
        early: AbsenceSet,
        settings: Settings,
    ) -> Self {
        // An event with a list may agree with events that differ from each other.
        let partition = partition(pattern, steps, registers).filter(|_| !settings.has_lists);
        let mut joins = Self { partition, ..Self::default() };
        let absence = |index: usize| (&pattern.absences[index].guard, &absences[index], false);
        let join = |(guard, check, is_step)| GuardJoins::new(pattern, registers, guard, check, is_step);
        for position in &pattern.positions {
            let mut guards = Vec::new();
            for link in &position.links {
                guards.push((pattern.guard_of(link.to), &steps[pattern.positions[link.to].step], true));
                guards.extend(AbsenceSet(link.absences.0 & early.0).iter().map(absence));
            }
            // Every event closes a strict link, whatever its value.
            let has_strict = position.links.iter().any(|link| link.selection == Selection::Strict);
            let common = common_join(&guards, registers).filter(|_| !has_strict);
            let mut own: Vec<_> = guards.into_iter().map(join).collect();
            own.extend(has_strict.then(|| GuardJoins::unconditional(EVERY)));
            if settings.expired && pattern.time_window().is_some() {
                own.iter_mut().for_each(|join| join.restrict(registers, common));
            }
            let mut filing = Filing::new(&own);
            // A partial match that an event fails to move waits on, unless all its links are strict.
            if has_strict {
                filing.is_exact = position.links.iter().all(|link| link.selection == Selection::Strict);
            }
            joins.filings.push(filing);
            joins.positions.push(common);
        }
        let trailing = (0..absences.len()).filter(|&index| pattern.absences[index].place == Place::Trailing);
        let trailing: Vec<_> = trailing.map(absence).collect();
        joins.pending = common_join(&trailing, registers);
        let trailing: Vec<_> = trailing.into_iter().map(join).collect();
        joins.pending_filing = (!trailing.is_empty()).then(|| Filing::new(&trailing));
        joins
    }

    /// Whether at some position all the guards join on one register.
    pub fn has_common(&self) -> bool {
        self.positions.iter().any(Option::is_some)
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
