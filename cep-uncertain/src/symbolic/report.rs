//! Turns a finished match into what the host sees, and into an event for the patterns that name it.

use std::sync::Arc;

use cep_automata::automaton::Report;
use cep_core::{Text, Time, Value};
use cep_runtime::{Derived, Match, Sink};

use super::{
    LineagePlan,
    key::{Candidate, Key},
    lineage::Lineage,
    scope::Scope,
};
use crate::{
    Method,
    bayes::Reliability,
    chance::{Chance, Formula, Gather, Summary, Term, shared::Shared},
    confidence::reaches,
    readings::{Ids, Seen, plain_key},
};

/// Where the results of one pattern go.
pub(crate) struct Output<'a> {
    pub sink: &'a mut dyn Sink,
    pub ids: &'a Ids,
    pub reliability: &'a Reliability,
    pub delivers: bool,
    /// The count of its reported matches.
    pub matches: &'a mut u128,
    /// Its matches, for other patterns.
    pub derived: &'a mut Vec<Derived>,
}

impl Output<'_> {
    /// Reports the one match that any of these candidates would be.
    pub(super) fn report(&mut self, plan: &LineagePlan, key: &Key, mut candidates: Vec<Candidate>, time: Time) {
        candidates.sort_by(Candidate::precedence);
        let results: Vec<f64> =
            candidates.iter().map(|one| self.reliability.of(one.path.iter().map(|taken| taken.step))).collect();
        let Some(&result) = results.first() else { return };
        // One draw decides whether the rule is right, whichever way the match came about.
        let draw = self.ids.next();
        let is_uniform = results.iter().all(|&other| other == result);
        if !is_uniform {
            candidates
                .iter_mut()
                .zip(results)
                .for_each(|(one, result)| one.and(&Lineage::of(Formula::coin(draw, result))));
        }
        let result = if is_uniform { result } else { 1.0 };
        let mut whole = Lineage::either(candidates.iter().map(|one| &one.lineage));
        let is_within_reach = reaches(whole.bound() * result, plan.thresholds.confidence);
        let chance = match &plan.subsets {
            Some(subsets) => Some(subsets.chance(&key.prior, &key.outcomes)),
            None if is_within_reach => {
                let chance = with_culled(whole.solve(plan), key, plan, candidates[0].last().seen.event.time());
                Some(chance.and(Chance::new(result, 1.0 - result)))
            }
            None => None,
        };
        let chance = chance.filter(|chance| reaches(chance.yes, plan.thresholds.confidence));
        *self.matches += u128::from(chance.is_some());
        let passes_on = plan.thresholds.feeds && (plan.method == Method::Exact || chance.is_some());
        let delivered = chance.filter(|_| self.delivers);
        if !passes_on && delivered.is_none() {
            return;
        }

        if let Some(worlds) = &whole.worlds {
            let tangled = candidates.iter_mut().map(Candidate::own_lineage).filter(|it| it.is_tangled());
            tangled.for_each(|lineage| _ = lineage.sample(worlds.solver));
        }
        let best = likeliest(&mut candidates, plan);
        if passes_on {
            let mut event = self.build(plan, key, &candidates[best], Vec::new(), time).to_event();
            let mut uncertain = Vec::new();
            for ((name, _), term) in plan.pattern.emit.iter().zip(self.emitted(plan, key, &candidates)) {
                event.set(name, term.known().cloned());
                uncertain.extend(term.known().is_none().then(|| (name.clone(), term)));
            }
            let occurs = if plan.method == Method::Exact {
                whole.formula.clone().and(Formula::coin(draw, result))
            } else {
                Formula::True
            };
            self.derived.push(Shared::new(Seen { event, occurs, uncertain: uncertain.into() }).into());
        }
        if let Some(chance) = delivered {
            let (shown, given) = match plan.pattern.report {
                Report::Ends => (best..best + 1, candidates[best].own_lineage().clone()),
                _ => (0..candidates.len(), whole),
            };
            let fields = describe(plan, self.emitted(plan, key, &candidates[shown]), &given);
            let found = self.build(plan, key, &candidates[best], fields, time);
            self.sink.on_match(found.with_probability(chance.yes, chance.standard_error()));
        }
    }

    /// Delivers the one partial match that any of these candidates would be, which has timed out.
    pub(super) fn expire(&mut self, plan: &LineagePlan, key: &Key, mut candidates: Vec<Candidate>, time: Time) {
        let best = likeliest(&mut candidates, plan);
        let mut whole = Lineage::either(candidates.iter().map(|one| &one.lineage));
        let chance = whole.solve(plan);
        if reaches(chance.yes, plan.thresholds.confidence) {
            let fields = describe(plan, self.emitted(plan, key, &candidates[best..=best]), &whole);
            let partial = self.build(plan, key, &candidates[best], fields, time);
            self.sink.on_expired(partial.with_probability(chance.yes, chance.standard_error()));
        }
    }

    /// The emitted fields: in each world, those of the first candidate that exists there.
    fn emitted(&self, plan: &LineagePlan, key: &Key, candidates: &[Candidate]) -> Vec<Term> {
        let field = |expr| {
            let cases = candidates.iter().enumerate().map(|(index, one)| {
                let (tested, place) = (&one.last().seen, one.last().place);
                let scope = Scope { plan, ids: self.ids, history: &key.history, path: &one.path, tested, place };
                // If the match is real and no other candidate is, the last one must be.
                (
                    if index + 1 == candidates.len() { Formula::True } else { one.lineage.formula.clone() },
                    scope.term(expr),
                )
            });
            Term::gather(Gather::Choice, cases.collect())
        };
        plan.pattern.emit.iter().map(|(_, expr)| field(expr)).collect()
    }

    fn build(
        &self,
        plan: &LineagePlan,
        key: &Key,
        shown: &Candidate,
        fields: Vec<(Text, Value)>,
        time: Time,
    ) -> Match<'static> {
        let taken = shown.path.iter().map(|taken| (taken.step, taken.seen.event.clone())).collect();
        Match::from_parts(Arc::clone(&plan.pattern), plain_key(&key.values), taken, fields, time)
    }
}

/// Gives a chance the error of about one world, if a partial match that samples ruled out might have added to it.
fn with_culled(chance: Chance, key: &Key, plan: &LineagePlan, end: Time) -> Chance {
    let is_recent = |culled: &Time| plan.pattern.time_window().is_none_or(|window| end <= *culled + window);
    let sampler = plan.sampler.filter(|_| chance.no > 0.0 && key.culled.as_ref().is_some_and(is_recent));
    Chance { variance: chance.variance.max(sampler.map_or(0.0, |it| f64::from(it.samples).powi(-2))), ..chance }
}

/// The index of the likeliest candidate; of equals, the first.
fn likeliest(candidates: &mut [Candidate], plan: &LineagePlan) -> usize {
    if candidates.len() == 1 {
        return 0;
    }
    let mut order: Vec<_> = candidates.iter_mut().map(|one| one.own_lineage().bound()).enumerate().collect();
    order.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (mut best, mut highest) = (order[0].0, 0.0);
    for (index, bound) in order {
        if bound < highest * (1.0 - 1e-12) {
            break;
        }
        let chance = candidates[index].own_lineage().solve(plan).yes;
        if chance > highest * (1.0 + 1e-12) || index < best && chance >= highest * (1.0 - 1e-12) {
            (best, highest) = (index, chance);
        }
    }
    best
}

/// Each emitted field, and after one that is uncertain its distribution, as `name.sd` and so on.
fn describe(plan: &LineagePlan, terms: Vec<Term>, given: &Lineage) -> Vec<(Text, Value)> {
    let given = if plan.method == Method::Exact { given } else { &Lineage::CERTAIN };
    let mut fields = Vec::new();
    for (((name, _), term), &is_distribution) in plan.pattern.emit.iter().zip(terms).zip(&plan.is_distribution) {
        let summary = match term.known() {
            Some(value) if !is_distribution || value.is_missing() => {
                fields.push((name.clone(), value.clone()));
                continue;
            }
            Some(text @ Value::Text(_)) => Summary::Likeliest(text.clone(), 1.0),
            Some(value) => value.as_f64().map_or_else(|| Summary::Likeliest(value.clone(), 1.0), Summary::exactly),
            None => given.summarise(&term, plan),
        };
        let part = |part: &str, number: f64| (format!("{name}.{part}").into(), number.into());
        match summary {
            Summary::Number { mean, deviation, quantiles: [low, median, high], error } => {
                fields.push((name.clone(), mean.into()));
                fields.extend([part("sd", deviation), part("q05", low), part("q50", median), part("q95", high)]);
                fields.extend(error.map(|error| part("standard_error", error)));
            }
            Summary::Likeliest(value, probability) => {
                let probability = (!value.is_missing()).then(|| part("probability", probability));
                fields.extend([(name.clone(), value)].into_iter().chain(probability));
            }
        }
    }
    fields
}
