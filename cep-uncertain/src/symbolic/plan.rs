//! What is worked out about a pattern before it is run symbolically.

use std::sync::Arc;

use cep_automata::automaton::{Absence, AbsenceSet, Guard, Link, Over, Pattern, Place, Report, Selection, Window};
use cep_core::{
    Span, Text,
    expr::{Expr, Op},
};

use super::subsets::Subsets;
use crate::{
    Method, Uncertainty, UncertaintyError,
    chance::Solver,
    confidence::{DEFAULT_CONFIDENCE, Thresholds, negligible},
    doubt::Doubt,
    widen::Widener,
};

/// Where many unlikely partial matches can add up, each is kept down to this share of the confidence.
const KEPT_SHARE: f64 = 1e-6;

/// Each partial match that is sampled holds a bit for each.
const MAX_WORLDS: u32 = 1 << 20;
/// How many checks have marks of their own from the screen.
pub(super) const SCREENED_CHECKS: usize = 31;

/// A guard, in the part that is the same for every partial match and the rest.
#[derive(Clone, Debug)]
pub(super) struct Check {
    pub event_type: Option<Text>,
    pub is_type_in_doubt: bool,
    pub local: Expr,
    pub rest: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) struct LineagePlan {
    pub pattern: Arc<Pattern>,
    pub thresholds: Thresholds,
    pub(super) method: Method,
    pub(super) solver: Solver,
    /// If there is this, a lineage that is slow to solve is replaced by the worlds that it samples.
    pub(super) sampler: Option<Solver>,
    /// Whether a partial match is as good as one that is like it but started earlier.
    pub(super) later_is_better: bool,
    pub(super) max_alternatives: usize,
    pub(super) lists_expired: bool,
    /// A partial match that is less likely than this is dropped.
    pub(super) floor: f64,
    pub(super) negligible: f64,
    /// A lineage that falls short of certainty by no more than this is taken as certain.
    pub(super) shortfall: f64,
    /// Those of the steps, then the absences, then the look-backs.
    pub(super) checks: Vec<Check>,
    /// For each slot that is a look-back, its check.
    pub(super) look_backs: Vec<Option<usize>>,
    /// For each position, the absences that can be applied to a partial match while it waits there.
    pub(super) eager: Vec<AbsenceSet>,
    /// The checks whose events must be remembered.
    pub(super) remembered: Vec<usize>,
    /// For each look-back by events, its place among those, and how many events it holds.
    pub(super) counted: Vec<(usize, u64)>,
    /// How long before a match's start an event can matter.
    pub(super) memory: Span,
    /// For each position, which slots tell partial matches apart, if those that are alike are merged.
    pub(super) merge_on: Option<Vec<Vec<usize>>>,
    /// If there are these, they give the probabilities, and the partial matches serve only to find the likeliest.
    pub(super) subsets: Option<Subsets>,
    /// Whether nothing can come back to an event that a partial match has passed over.
    pub(super) forgets_passed: bool,
    /// For each emitted field, whether it is reported as a distribution even when it happens to be known.
    pub(super) is_distribution: Vec<bool>,
    /// Conditions on the readings of an input event. Each of the first checks has two: that the event may pass its
    /// local part, and that it surely does. The last is that it may pass any other, or end its key.
    pub screen: Vec<Expr>,
    /// Whether the events that pass none of those matter too, to a key that holds anything.
    pub counts_every_event: bool,
    /// Whether it needs events of types that the pattern does not name.
    pub sees_every_type: bool,
}

impl Check {
    fn new(guard: &Guard, doubt: Doubt<'_>) -> Self {
        let (local, rest): (Vec<_>, Vec<_>) =
            guard.condition.conjuncts().into_iter().cloned().partition(Expr::is_local);
        Self {
            event_type: guard.event_type.clone(),
            is_type_in_doubt: doubt.is_type(guard.event_type.as_ref()),
            local: Expr::all(local),
            rest: (!rest.is_empty()).then(|| Expr::all(rest)),
        }
    }
}

impl LineagePlan {
    pub fn new(
        pattern: &Arc<Pattern>,
        doubt: Doubt<'_>,
        thresholds: Thresholds,
        settings: &Uncertainty,
        lists_expired: bool,
    ) -> Result<Self, UncertaintyError> {
        let is_ends = pattern.report == Report::Ends;
        if thresholds.feeds && has_uncertain_deadline(doubt) {
            let cause = "another pattern sees its matches, but when one is decided would depend on the true readings; \
                         give each trailing absence the same `for`, on every way to finish";
            return Err(UncertaintyError::unsupported(pattern, cause));
        }
        // Under CEP2U, a match below the confidence is not passed on either.
        let passes_on_unlikely = thresholds.feeds && settings.method == Method::Exact;
        let scale = thresholds.least_confidence.min(1e-3);
        let subsets =
            Subsets::new(doubt).filter(|_| settings.method == Method::Exact && !thresholds.feeds && !lists_expired);
        let floor = match subsets {
            Some(_) => 0.0,
            None if is_ends || passes_on_unlikely => scale * KEPT_SHARE,
            None => thresholds.confidence * (1.0 - 1e-9),
        };
        let negligible = negligible(thresholds.least_confidence);

        let checks: Vec<Check> = pattern.guards().map(|guard| Check::new(guard, doubt)).collect();
        let (first_absence, first_look_back) = (pattern.steps.len(), pattern.steps.len() + pattern.absences.len());
        let mut numbers = first_look_back..;
        let look_backs =
            pattern.slots.iter().map(|slot| matches!(slot.over, Over::Recent(..)).then(|| numbers.next())?).collect();
        let local: u64 =
            (0..pattern.absences.len()).map(|a| u64::from(checks[first_absence + a].rest.is_none()) << a).sum();
        let eager: Vec<_> = pattern
            .positions
            .iter()
            .map(|from| AbsenceSet(from.links.iter().fold(local, |set, link| set & link.absences.0)))
            .collect();
        let late = pattern
            .positions
            .iter()
            .zip(&eager)
            .flat_map(|(from, eager)| from.links.iter().map(|link| link.absences.0 & !eager.0));
        let late =
            AbsenceSet(late.chain(pattern.starts.iter().map(|link| link.absences.0)).fold(0, |all, set| all | set));
        let is_limited = |&a: &usize| !is_unlimited(pattern, a);
        let remembered: Vec<_> =
            late.iter().filter(is_limited).map(|a| first_absence + a).chain(first_look_back..checks.len()).collect();

        let leading = pattern.absences.iter().filter(|absence| absence.place == Place::Leading);
        let before_start =
            leading.filter_map(|absence| absence.duration.or(pattern.time_window())).max().unwrap_or(Span::ZERO);
        let spans = pattern.look_backs().filter_map(|(_, reach)| reach.span());

        let look_backs_by_events = (first_look_back..).zip(pattern.look_backs()).filter_map(|(check, (_, reach))| {
            let Window::Events(count) = reach.extent else { return None };
            Some((remembered.iter().position(|&known| known == check)?, count))
        });
        let counted = look_backs_by_events.collect();
        let screen = if pattern.sees_input { screen(doubt, &checks, floor, negligible) } else { Vec::new() };
        // Whoever asks for rarer matches than samples would show has the slower, finer way.
        let samples = is_ends
            && doubt.is_tangled()
            && settings.method == Method::Exact
            && !(thresholds.feeds || lists_expired)
            && thresholds.confidence >= DEFAULT_CONFIDENCE;
        let waits_for_window = |absence: &Absence| absence.place == Place::Trailing && absence.duration.is_none();
        Ok(Self {
            pattern: Arc::clone(pattern),
            thresholds,
            method: settings.method,
            solver: settings.solver,
            sampler: samples.then_some(Solver { samples: settings.solver.samples.min(MAX_WORLDS), ..settings.solver }),
            later_is_better: is_ends
                && !thresholds.feeds
                && !lists_expired
                && !pattern.absences.iter().any(waits_for_window),
            lists_expired,
            counts_every_event: doubt.counts_every_event(),
            sees_every_type: doubt.counts_every_event() || pattern.until.is_some() || doubt.any_type(),
            max_alternatives: settings.max_alternatives,
            floor,
            negligible,
            // A merged lineage can never make up for the partial matches that were dropped on the way to it.
            shortfall: if is_ends { floor * pattern.positions.len() as f64 } else { negligible },
            look_backs,
            eager,
            memory: before_start + spans.max().unwrap_or(Span::ZERO),
            merge_on: merge_on(doubt, thresholds.feeds),
            forgets_passed: subsets.is_some()
                || !is_ends
                    && !thresholds.feeds
                    && !doubt.is_ambiguous()
                    && !doubt.any_bias()
                    && doubt.inputs.is_empty()
                    && late.is_empty()
                    && remembered.is_empty()
                    && !doubt.counts_every_event()
                    && pattern
                        .positions
                        .iter()
                        .all(|from| from.links.iter().all(|link| link.selection == from.links[0].selection))
                    && pattern.until.is_none(),
            subsets,
            remembered,
            counted,
            checks,
            is_distribution: pattern
                .emit
                .iter()
                .map(|(_, expr)| Doubt { inputs: &[], ..doubt }.expr(expr, &doubt.last_types()))
                .collect(),
            screen,
        })
    }

    pub(super) fn check_of_absence(&self, absence: usize) -> usize {
        self.pattern.steps.len() + absence
    }
}

/// See [`LineagePlan::screen`].
fn screen(doubt: Doubt<'_>, checks: &[Check], floor: f64, negligible: f64) -> Vec<Expr> {
    let (pattern, mut widener) = (doubt.pattern, Widener::new(doubt));
    let (steps, is_unambiguous) = (pattern.steps.len(), !doubt.is_ambiguous());
    let (mut screen, mut others) = (Vec::new(), Vec::new());
    for (index, Check { event_type, is_type_in_doubt, local, .. }) in checks.iter().enumerate() {
        // An event that a step is unlikely to accept matters only if passing over it would change something.
        let leads_here = |link: &Link| pattern.positions[link.to].step == index;
        let awaits =
            |links: &[Link]| links.iter().any(|it| it.selection == Selection::Next) && links.iter().any(leads_here);
        let is_optional = index < steps && is_unambiguous && !pattern.positions.iter().any(|from| awaits(&from.links));
        let least = if is_optional { floor } else { 0.0 };
        let of_type =
            |condition| Guard { event_type: event_type.clone().filter(|_| !is_type_in_doubt), condition }.to_expr();
        let may_pass = of_type(widener.widen(local, event_type.as_ref(), negligible.max(least)));
        // A lone condition is rare more often than not, and then a second test of every event would not pay.
        let passes = match *is_type_in_doubt || checks.len() == 1 {
            true => Expr::Literal(false.into()),
            false => of_type(widener.narrow(local, event_type.as_ref(), negligible)),
        };
        if index < SCREENED_CHECKS { screen.extend([may_pass, passes]) } else { others.push(may_pass) }
    }
    others.extend(pattern.until.iter().map(|until| widener.widen(until, None, negligible)));
    screen.extend((!others.is_empty()).then(|| Expr::Apply(Op::Or, others.into())));
    screen
}

/// Whether a leading absence reaches back for ever.
pub(super) fn is_unlimited(pattern: &Pattern, absence: usize) -> bool {
    let absence = &pattern.absences[absence];
    absence.place == Place::Leading && absence.duration.is_none() && pattern.window.is_none()
}

/// Whether the alternatives to report one match could be decided at different times.
fn has_uncertain_deadline(doubt: Doubt<'_>) -> bool {
    let pattern = doubt.pattern;
    let wait = |exit: &AbsenceSet| {
        let durations = || exit.iter().map(|absence| pattern.absences[absence].duration);
        (durations().flatten().max(), durations().any(|duration| duration.is_none()))
    };
    let waits: Vec<_> = pattern.positions.iter().flat_map(|position| &position.exits).map(wait).collect();
    let differ = waits.iter().any(|wait| *wait != waits[0]);
    match pattern.report {
        Report::Ends => {
            differ || waits.iter().any(|(_, waits_for_window)| *waits_for_window) && pattern.longest_match() != Some(1)
        }
        _ => differ && doubt.is_ambiguous(),
    }
}

fn merge_on(doubt: Doubt<'_>, feeds: bool) -> Option<Vec<Vec<usize>>> {
    let pattern = doubt.pattern;
    let reads =
        |expr: &Expr, index: usize| expr.contains(|part| matches!(part, Expr::Slot(slot) if slot.index == index));
    let of_taken = (0..pattern.slots.len()).filter(|&index| !matches!(pattern.slots[index].over, Over::Recent(..)));
    if pattern.report != Report::Ends {
        return doubt.is_ambiguous().then(|| vec![of_taken.collect(); pattern.positions.len()]);
    }
    // Another pattern must get the fields of the first match in each world, so those stay apart and in order.
    if feeds && pattern.emit.iter().any(|(_, expr)| !expr.is_local()) {
        return None;
    }
    // A slot that only earlier steps read makes no more difference.
    let mut live = vec![Vec::new(); pattern.positions.len()];
    let mut sources = vec![Vec::new(); pattern.positions.len()];
    (0..).zip(&pattern.positions).for_each(|(from, it)| it.links.iter().for_each(|link| sources[link.to].push(from)));
    for slot in of_taken {
        let mut later = pattern.guards().skip(pattern.steps.len()).map(|guard| &guard.condition).chain(&pattern.having);
        let is_read_later = later.any(|condition| reads(condition, slot));
        let readers = (0..live.len()).filter(|&to| is_read_later || reads(&pattern.guard_of(to).condition, slot));
        let mut reached: Vec<usize> = readers.flat_map(|to| &sources[to]).copied().collect();
        while let Some(position) = reached.pop() {
            if live[position].last() != Some(&slot) {
                live[position].push(slot);
                reached.extend(&sources[position]);
            }
        }
    }
    Some(live)
}
