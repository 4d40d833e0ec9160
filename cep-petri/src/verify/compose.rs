//! Composes the net for one goal from a stream net, pattern nets and an architecture net.

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use cep_automata::automaton::{Pattern, Report};
use cep_core::{Span, Text};

use super::{
    Intake, Split,
    alphabet::{SymbolId, SymbolOrigin},
    model::{ProofGoal, SystemModel, has_unsure_report, key_fields},
    stages::{
        CandidateMark, Engines, FIRST_WORKER, IDEAL,
        disorder::{ArrivalOrderIntake, Buffer},
        monitor::{PatternMonitor, Want},
        producer::Producer,
        split::{Deal, KeySplit, Slices},
        stream::{Marker, Occurrence, StreamStage},
        view::{self, PatternView, ticks},
        watch::{Harm, HarmDetector},
    },
    unfolding::Unfolding,
};

/// The most late events that are followed exactly.
const IN_FLIGHT: usize = 3;
/// A signal goes down the line by recursion.
const MAX_STAGES: usize = 1000;

/// A net, and which of its stages deals with late events.
pub struct Composed {
    pub net: Unfolding,
    pub disorder_stage: Option<usize>,
}

impl SystemModel {
    pub fn compose(&self, goal: &ProofGoal, tick: Span, is_narrow: bool) -> Result<Composed, String> {
        let mut line =
            NetBuilder { model: self, tick, is_narrow, net: Unfolding::new(self.alphabet.clone()), polls: 0 };
        let disorder_stage = line.build(goal);
        match line.net.stages() {
            stages if stages > MAX_STAGES => {
                Err(format!("the keys need {stages} subnets, and the limit is {MAX_STAGES}"))
            }
            _ => Ok(Composed { net: line.net, disorder_stage }),
        }
    }
}

/// A net in the making.
struct NetBuilder<'a> {
    model: &'a SystemModel,
    tick: Span,
    is_narrow: bool,
    net: Unfolding,
    polls: usize,
}

impl NetBuilder<'_> {
    fn view(&self, pattern: &Arc<Pattern>) -> Rc<PatternView> {
        let view = PatternView::new(pattern, &self.model.alphabet, self.tick);
        Rc::new(if self.model.is_optimistic && !pattern.is_assumption { view.optimistic() } else { view })
    }

    fn symbols(&self) -> std::ops::Range<SymbolId> {
        0..self.model.alphabet.symbols.len() as SymbolId
    }

    fn poll(&mut self) -> usize {
        self.polls += 1;
        self.polls - 1
    }

    fn build(&mut self, goal: &ProofGoal) -> Option<usize> {
        let model = self.model;
        let views: Vec<_> = model.targets.iter().map(|target| self.view(target)).collect();
        self.stream(goal);
        for assumption in &model.assumptions {
            let view = self.view(assumption);
            for key in view.all_keys() {
                let label = self.label(&view, key);
                self.net.add(PatternMonitor {
                    view: view.clone(),
                    label,
                    engine: IDEAL,
                    want: Want::Kept,
                    report: Report::All,
                    key: Some(key),
                });
            }
        }
        match goal {
            ProofGoal::Occurrence(symbols) => _ = self.net.add(Occurrence(symbols.clone())),
            ProofGoal::Match => {
                // Whatever `report` says, it keeps some match if there is one.
                self.feeders(IDEAL);
                self.monitor(&views[0], IDEAL, Want::Reported, Report::All);
            }
            ProofGoal::Conflict => {
                self.feeders(IDEAL);
                let markable = self.symbols().map(|symbol| views.iter().all(|view| view.may_take(symbol))).collect();
                self.net.add(Marker { markable, most: Some(1), others: CandidateMark::Free });
                views.iter().for_each(|view| self.monitor(view, IDEAL, Want::Reported, view.pattern.report));
            }
            ProofGoal::Difference => {
                let markable = self.symbols().map(|symbol| views[0].may_take(symbol)).collect();
                self.net.add(Marker { markable, most: None, others: CandidateMark::No });
                for (view, want) in views.iter().zip([Want::Reported, Want::Unreported]) {
                    self.monitor(view, IDEAL, want, view.pattern.report);
                }
            }
            ProofGoal::Disturbance | ProofGoal::Extra | ProofGoal::Loss => return self.comparison(&views[0], goal),
        }
        None
    }

    fn stream(&mut self, goal: &ProofGoal) {
        let (model, alphabet) = (self.model, self.model.alphabet.clone());
        let is_made = |&symbol: &SymbolId| {
            let symbol = &alphabet.symbols[symbol as usize];
            !matches!(symbol.origin, SymbolOrigin::Pattern(_)) && (symbol.is_realised || !self.is_narrow)
        };
        let symbols: Vec<_> = self.symbols().filter(is_made).collect();
        let fields: BTreeSet<Text> = model.targets.iter().flat_map(|target| key_fields(target)).collect();
        let keys = alphabet.groups(&fields.iter().map(Text::as_str).collect::<Vec<_>>());
        let own = symbols.iter().filter(|&&symbol| *alphabet.origin(symbol) == SymbolOrigin::Input);
        let starts = BTreeSet::from_iter(own.map(|&symbol| keys[symbol as usize])).into_iter().collect();
        let is_timed = !model.durations(goal).is_empty();
        let polls = usize::from(model.deployment.disorder.is_some()) + self.producers_needed();
        self.net.add(StreamStage {
            alphabet,
            symbols,
            starts,
            only_key: model.is_per_key.then_some(keys),
            is_timed,
            polls,
        });
    }

    /// No fewer than will be added: one for each feeder, key and engine.
    fn producers_needed(&self) -> usize {
        let instances: usize = self.model.feeders.iter().map(|feeder| self.view(feeder).all_keys().len()).sum();
        instances * (1 + self.slices().map_or(1, |slices| slices.workers() as usize))
    }

    fn label(&self, view: &PatternView, key: SymbolId) -> String {
        let example = &self.model.alphabet.symbols[key as usize].example;
        let values = view.pattern.key.iter().map(|field| format!(" {}={}", field.name, example.get(&field.name)));
        view.pattern.name.to_string() + &values.filter(|_| view.all_keys().len() > 1).collect::<String>()
    }

    fn feeders(&mut self, engine: Engines) {
        for feeder in &self.model.feeders {
            let (view, origin) = (self.view(feeder), SymbolOrigin::Pattern(feeder.name.clone()));
            for key in view.all_keys() {
                let is_its =
                    |&it: &SymbolId| *view.alphabet.origin(it) == origin && view.key_groups[it as usize] == key;
                let symbols = self.symbols().filter(is_its).collect();
                let lags = engine != IDEAL && self.model.lagging.contains(&feeder.name);
                let (label, poll, is_narrow) =
                    (self.label(&view, key) + &engine_name(engine), self.poll(), self.is_narrow);
                self.net.add(Producer { view: view.clone(), label, engine, key, poll, symbols, lags, is_narrow });
            }
        }
    }

    fn monitor(&mut self, view: &Rc<PatternView>, engine: Engines, want: Want, report: Report) {
        // The wide net must allow whatever `report` might do, and a feeder's wide net may add or lose events.
        let is_unsure = !self.is_narrow && (has_unsure_report(&view.pattern) || want == Want::Silence);
        if is_unsure && matches!(want, Want::Unreported | Want::Silence) {
            return;
        }
        let report = if is_unsure || want == Want::Silence { Report::All } else { report };
        let label = view.pattern.name.to_string() + &engine_name(engine);
        self.net.add(PatternMonitor { view: view.clone(), label, engine, want, report, key: None });
    }

    fn slices(&self) -> Option<Slices> {
        let Some(Split::Slices { length, overlap }) = self.model.deployment.split else { return None };
        let rounded_up = overlap + self.tick - Span::from_nanos(1);
        Some(Slices { length: ticks(length, self.tick), overlap: ticks(rounded_up, self.tick) })
    }

    /// Runs the ideal engine and the deployment on one stream.
    fn comparison(&mut self, view: &Rc<PatternView>, goal: &ProofGoal) -> Option<usize> {
        let (model, pattern) = (self.model, &view.pattern);
        let is_monotone = view::is_monotone(pattern);
        // Two engines make different events from matches, so no marks can line those up. The narrow
        // net then looks for a stream on which one has a match and the other has none.
        let is_marked = model.feeders.is_empty();
        let (report, negative) =
            if is_marked { (pattern.report, Want::Unreported) } else { (Report::All, Want::Silence) };
        let reorders = matches!(model.deployment.disorder, Some((_, Intake::ArrivalOrder)));
        let (ideal, deployed) = match goal {
            ProofGoal::Extra => (negative, Want::Reported),
            _ if is_monotone && !reorders => (Want::Reported, Want::Missed),
            _ => (Want::Reported, negative),
        };
        if *goal != ProofGoal::Disturbance {
            if is_marked {
                let markable = self.symbols().map(|symbol| view.may_take(symbol)).collect();
                self.net.add(Marker {
                    markable,
                    most: pattern.longest_match().filter(|_| reorders),
                    others: CandidateMark::No,
                });
            }
            self.feeders(IDEAL);
            self.monitor(view, IDEAL, ideal, report);
        }
        let disorder_stage = self.disorder();
        let workers = self.split(goal);
        for worker in (0..workers).filter(|_| *goal != ProofGoal::Disturbance) {
            self.feeders(FIRST_WORKER << worker);
            self.monitor(view, FIRST_WORKER << worker, deployed, report);
        }
        if *goal == ProofGoal::Disturbance || deployed != Want::Missed {
            let is_sharp = *goal == ProofGoal::Extra && is_monotone && !reorders;
            // When `longest` lets go of a match, and so where a reader sees it, can depend on other keys' events.
            let is_held_back = model.feeders.iter().any(|feeder| feeder.report == Report::Longest);
            let harms = if is_sharp { Harm::to_matches(view) } else { Harm::anywhere(view, is_held_back) };
            let keys = is_marked.then(|| view.key_groups.clone());
            self.net.add(HarmDetector { alphabet: model.alphabet.clone(), harms, workers: (1 << workers) - 1, keys });
        }
        disorder_stage
    }

    fn disorder(&mut self) -> Option<usize> {
        let (lateness, intake) = self.model.deployment.disorder?;
        let lateness = ticks(lateness, self.tick);
        Some(match intake {
            Intake::MaxDelay(delay) => self.net.add(Buffer { lateness, max_delay: ticks(delay, self.tick) }),
            Intake::ArrivalOrder => {
                let delays_bystanders = matches!(self.model.deployment.split, Some(Split::RoundRobin(_)));
                let (alphabet, poll) = (self.model.alphabet.clone(), self.poll());
                let (in_flight, is_narrow) = (if self.model.is_optimistic { 1 } else { IN_FLIGHT }, self.is_narrow);
                self.net.add(ArrivalOrderIntake { alphabet, lateness, poll, delays_bystanders, in_flight, is_narrow })
            }
        })
    }

    /// Returns how many workers to follow: one is enough to report a match, but all must miss it.
    fn split(&mut self, goal: &ProofGoal) -> u32 {
        if let Some(slices) = self.slices() {
            let workers = if *goal == ProofGoal::Extra { 1 } else { slices.workers() };
            self.net.add(slices);
            return workers;
        }
        let deal = match &self.model.deployment.split {
            Some(Split::RoundRobin(workers)) => Deal::RoundRobin(*workers),
            Some(Split::By(field)) => {
                let alphabet = &self.model.alphabet;
                let groups = alphabet.groups(&[field]);
                let inputs = self.symbols().filter(|&symbol| *alphabet.origin(symbol) == SymbolOrigin::Input);
                let workers = BTreeSet::from_iter(inputs.map(|symbol| groups[symbol as usize]));
                Deal::ByField(groups, workers.into_iter().collect())
            }
            _ => return 1,
        };
        self.net.add(KeySplit { deal, anchors: *goal != ProofGoal::Extra });
        1
    }
}

fn engine_name(engine: Engines) -> String {
    if engine == IDEAL { String::new() } else { format!(" on worker {}", engine.trailing_zeros() + 1) }
}
