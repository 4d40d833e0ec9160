//! Rules as the search for an explanation holds them.
//!
//! A rule matches a trace if its steps can take events in order, in any way, so that the absences hold. *Gap* `g` is
//! what lies before step `g`, and the last gap is what lies after the last step.

use std::collections::BTreeSet;

use cep_core::{Span, expr::Comparison};

use crate::traces::Symbol;

/// A finite number that can be part of a key. Its order means nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Level(u64);

impl Level {
    pub fn new(number: f64) -> Self {
        Self(number.to_bits())
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

/// How two values stand to each other. A missing value stands in no way to any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Order {
    Equal,
    Unequal,
    Less,
    Greater,
    AtLeast,
}

impl Order {
    /// Missing values are NaN.
    #[inline]
    pub fn holds(self, own: f64, other: f64) -> bool {
        match self {
            Self::Equal => own == other,
            Self::Unequal => own.partial_cmp(&other).is_some_and(|order| order.is_ne()),
            Self::Less => own < other,
            Self::Greater => own > other,
            Self::AtLeast => own >= other,
        }
    }

    pub fn comparison(self) -> Comparison {
        match self {
            Self::Equal => Comparison::Equal,
            Self::Unequal => Comparison::NotEqual,
            Self::Less => Comparison::Less,
            Self::Greater => Comparison::Greater,
            Self::AtLeast => Comparison::AtLeast,
        }
    }
}

/// Compares an event's `attribute` with the attribute `other` of another event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Relation {
    pub attribute: usize,
    pub order: Order,
    pub other: usize,
}

/// One thing that is asked of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Condition {
    Is {
        attribute: usize,
        symbol: Symbol,
    },
    IsNot {
        attribute: usize,
        symbol: Symbol,
    },
    /// The order is `AtLeast` or `Less`.
    Threshold {
        attribute: usize,
        order: Order,
        level: Level,
    },
    /// The other event is the last that `step` took.
    Related {
        relation: Relation,
        step: usize,
    },
}

impl Condition {
    /// The step that it reads.
    pub fn step(self) -> Option<usize> {
        if let Self::Related { step, .. } = self { Some(step) } else { None }
    }

    /// The opposite of a condition on one event.
    pub fn negated(self) -> Option<Self> {
        match self {
            Self::Is { attribute, symbol } => Some(Self::IsNot { attribute, symbol }),
            Self::Threshold { attribute, order, level } => {
                let order = if order == Order::Less { Order::AtLeast } else { Order::Less };
                Some(Self::Threshold { attribute, order, level })
            }
            Self::IsNot { .. } | Self::Related { .. } => None,
        }
    }
}

/// All that is asked of one event. An empty test accepts any.
pub(crate) type Test = BTreeSet<Condition>;

/// Takes an event that passes the test, and then the next ones that do until it has `count`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Step {
    /// It reads only earlier steps.
    pub test: Test,
    pub count: usize,
}

/// No event in the gap passes the test.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Absence {
    pub gap: usize,
    /// It reads only the steps before the gap, and the one just after it.
    pub test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Rule {
    /// At least one.
    pub steps: Vec<Step>,
    pub absences: BTreeSet<Absence>,
    /// The most time from the first event taken to the last.
    pub window: Option<Span>,
    /// How long the last gap lasts, if not to the trace's end.
    pub wait: Option<Span>,
}

/// So that plainer rules win ties, a rule's size has this much more for each threshold, `!=` or test that names no
/// value, and for each gap that an absence is in.
pub(crate) const VAGUE_SIZE: f64 = 0.2;
const ABSENCE_SIZE: f64 = 0.6;

impl Rule {
    /// The rule that every trace matches.
    pub fn any_event() -> Self {
        let step = Step { test: Test::new(), count: 1 };
        Self { steps: vec![step], absences: BTreeSet::new(), window: None, wait: None }
    }

    pub fn absent_in(&self, gap: usize) -> impl Iterator<Item = &Test> {
        self.absences.iter().filter(move |absence| absence.gap == gap).map(|absence| &absence.test)
    }

    pub fn ends_in_absence(&self) -> bool {
        self.absent_in(self.steps.len()).next().is_some()
    }

    pub fn conditions(&self) -> impl Iterator<Item = Condition> {
        let steps = self.steps.iter().map(|step| &step.test);
        steps.chain(self.absences.iter().map(|absence| &absence.test)).flatten().copied()
    }

    /// The values that it names, in order.
    pub fn constants(&self) -> Vec<Symbol> {
        let symbol = |condition| if let Condition::Is { symbol, .. } = condition { Some(symbol) } else { None };
        self.conditions().filter_map(symbol).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn is_read(&self, step: usize) -> bool {
        self.conditions().any(|condition| condition.step() == Some(step))
    }

    /// Whether a later event may lead to a match where the first that the step accepts does not, windows aside.
    pub fn is_choice(&self, step: usize) -> bool {
        self.is_read(step) || self.absent_in(step + 1).next().is_some()
    }

    /// About how many choices it took to write. A test that is absent in several gaps is one.
    pub fn size(&self) -> f64 {
        let absent: BTreeSet<&Test> = self.absences.iter().map(|absence| &absence.test).collect();
        let size = |test: &Test| {
            let is_vague = |condition: &&Condition| match condition {
                Condition::Is { .. } => false,
                Condition::IsNot { .. } | Condition::Threshold { .. } => true,
                Condition::Related { relation, .. } => relation.order == Order::Unequal,
            };
            let names_nothing = !test.iter().any(|condition| matches!(condition, Condition::Is { .. }));
            test.len().max(1) as f64
                + VAGUE_SIZE * (test.iter().filter(is_vague).count() + usize::from(names_nothing)) as f64
        };
        let tests: f64 = self.steps.iter().map(|step| &step.test).chain(absent).map(size).sum();
        let numbers =
            self.steps.iter().filter(|step| step.count > 1).count() + self.window.iter().chain(&self.wait).count();
        tests + numbers as f64 + ABSENCE_SIZE * self.absences.len() as f64
    }

    /// How many of its steps accept any event.
    pub fn blank_steps(&self) -> usize {
        self.steps.iter().filter(|step| step.test.is_empty()).count()
    }

    /// A changed copy, without a window or a wait that no longer applies to anything.
    pub fn edited(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut rule = self.clone();
        change(&mut rule);
        rule.wait = rule.wait.filter(|_| rule.ends_in_absence());
        rule.window = rule.window.filter(|_| rule.steps.len() > 1 || rule.steps[0].count > 1);
        rule
    }

    /// Puts a step into a gap, whose absences then hold on both sides of it.
    pub fn insert(&mut self, gap: usize, test: Test) {
        self.renumber(|step| Some(step + usize::from(step >= gap)), |old| old + usize::from(old >= gap));
        let before = self.absent_in(gap + 1).filter(|test| test.iter().all(|it| it.step() <= Some(gap)));
        let before: Vec<Absence> = before.map(|test| Absence { gap, test: test.clone() }).collect();
        self.absences.extend(before);
        self.steps.insert(gap, Step { test, count: 1 });
    }

    fn remove(&mut self, gone: usize) {
        self.steps.remove(gone);
        let closed_up = |old: usize| old - usize::from(old > gone);
        self.renumber(|step| (step != gone).then(|| closed_up(step)), closed_up);
    }

    /// Moves what conditions read and where absences stand. A condition on a step that is gone goes too.
    fn renumber(&mut self, new_step: impl Fn(usize) -> Option<usize>, new_gap: impl Fn(usize) -> usize) {
        let moved = |test: &Test| -> Test {
            let moved = |&condition: &Condition| match condition {
                Condition::Related { relation, step } => Some(Condition::Related { relation, step: new_step(step)? }),
                other => Some(other),
            };
            test.iter().filter_map(moved).collect()
        };
        self.steps.iter_mut().for_each(|step| step.test = moved(&step.test));
        self.absences =
            self.absences.iter().map(|it| Absence { gap: new_gap(it.gap), test: moved(&it.test) }).collect();
    }

    /// The rules that say one thing less, or the same thing more briefly.
    pub fn simpler(&self) -> BTreeSet<Self> {
        let mut simpler =
            BTreeSet::from([self.edited(|rule| rule.window = None), self.edited(|rule| rule.wait = None)]);
        let mut offer = |change: &dyn Fn(&mut Self)| simpler.extend([self.edited(change)]);
        for (at, step) in self.steps.iter().enumerate() {
            offer(&|rule| rule.steps[at].count = 1);
            step.test.iter().for_each(|gone| offer(&|rule| rule.steps[at].test.retain(|kept| kept != gone)));
            if self.steps.len() > 1 {
                offer(&|rule| rule.remove(at));
            }
            if at > 0 && self.steps[at - 1].test == step.test {
                offer(&|rule| {
                    rule.steps[at - 1].count += step.count;
                    rule.remove(at);
                });
            }
        }
        for absence in &self.absences {
            offer(&|rule| rule.absences.retain(|kept| kept != absence));
            offer(&|rule| rule.absences.retain(|kept| kept.test != absence.test));
            for gone in &absence.test {
                offer(&|rule| rule.change_absent(&absence.test, |test| test.retain(|kept| kept != gone)));
            }
        }
        simpler.remove(self);
        simpler
    }

    /// Changes a test in every gap from which it is absent.
    pub fn change_absent(&mut self, test: &Test, change: impl Fn(&mut Test)) {
        let mut absences: Vec<Absence> = std::mem::take(&mut self.absences).into_iter().collect();
        absences.iter_mut().filter(|absence| absence.test == *test).for_each(|absence| change(&mut absence.test));
        self.absences.extend(absences);
    }
}
