//! Walks and rewrites formulas, visiting each shared part once.

use cep_core::expr::Op;
use foldhash::{HashMap, HashSet};

use super::{
    Formula, Linear, Term, compare,
    form::Form,
    formula::{Band, Node, Shape, overlap},
    mix,
    term::{Call, Operation},
};

/// Something learned about the variables.
#[derive(Clone, Copy)]
pub(super) enum Change<'a> {
    /// A variable has a value.
    Pin(u64, f64),
    /// A form lies between two points, and no band on it ends between them.
    Place(&'a Form, f64, f64),
    /// A region whose variables nothing else uses has a truth value.
    Decide(&'a Node, bool),
    /// Every variable gives way to an independent one like it, named after this number.
    Relabel(u64),
}

pub(super) struct Rewriter<'a> {
    change: Change<'a>,
    done: HashMap<u64, Formula>,
    /// How many parts were visited.
    pub work: usize,
}

impl<'a> Rewriter<'a> {
    pub fn new(change: Change<'a>) -> Self {
        Self { change, done: HashMap::default(), work: 0 }
    }

    fn touches(&self, ids: &[u64]) -> bool {
        match self.change {
            Change::Pin(id, _) => ids.binary_search(&id).is_ok(),
            Change::Place(form, ..) => form.ids().all(|id| ids.binary_search(&id).is_ok()),
            Change::Decide(region, _) => overlap(ids, &region.ids),
            Change::Relabel(_) => true,
        }
    }

    pub fn formula(&mut self, formula: &Formula) -> Formula {
        self.work += 1;
        let Some(node) = formula.node().filter(|node| self.touches(&node.ids)) else { return formula.clone() };
        let rewritten = match (&node.shape, self.change) {
            (Shape::Band(band), Change::Place(form, ..)) if !band.form.is_same(form) => return formula.clone(),
            (Shape::Band(band), Change::Place(_, low, high)) => (band.low <= low && high <= band.high).into(),
            (Shape::Region(..), Change::Decide(_, truth)) => truth.into(),
            (Shape::Band(band), _) => {
                // The new band's chance may take a convolution.
                self.work += if band.form.tie() > 0.0 { 50 * band.form.0.len().saturating_sub(2).pow(2) } else { 0 };
                Formula::band(self.linear(&Linear { constant: 0.0, form: band.form.clone() }), band.low, band.high, 0.0)
            }
            _ if let Some(done) = self.done.get(&node.fingerprint) => done.clone(),
            _ => {
                let rewritten = self.composite(node);
                self.done.insert(node.fingerprint, rewritten.clone());
                rewritten
            }
        };
        rewritten.negated_if(formula.is_negated())
    }

    fn composite(&mut self, node: &Node) -> Formula {
        match &node.shape {
            Shape::All(members) => Formula::all(members.iter().map(|member| self.formula(member))),
            Shape::Tally { members, least, most } => {
                Formula::tally(members.iter().map(|member| self.formula(member)), *least, *most)
            }
            Shape::Test(term) | Shape::Region(term, _) => {
                let rewritten = match term.operation() {
                    Some(Operation::Call(Call { op: Op::Compare(comparison), operands })) => {
                        compare(&self.term(&operands[0]), *comparison, &self.term(&operands[1]), 0.0)
                    }
                    _ => self.term(term).is(true, 0.0),
                };
                // A new region has taken an integral.
                self.work +=
                    if rewritten.node().is_some_and(|it| matches!(it.shape, Shape::Region(..))) { 500 } else { 0 };
                rewritten
            }
            Shape::Band(_) => unreachable!("bands are rewritten in place"),
        }
    }

    pub fn term(&mut self, term: &Term) -> Term {
        self.work += 1;
        match (term, term.operation()) {
            (Term::Linear(linear), _) => self.linear(linear).into(),
            (_, None) => term.clone(),
            _ if !self.touches(&term.ids()) => term.clone(),
            (_, Some(Operation::Call(Call { op, operands }))) => {
                Term::apply(op, &operands.iter().map(|operand| self.term(operand)).collect::<Vec<_>>())
            }
            (_, Some(Operation::Gather(gather, members))) => Term::gather(
                *gather,
                members.iter().map(|(counts, term)| (self.formula(counts), self.term(term))).collect(),
            ),
        }
    }

    fn linear(&self, linear: &Linear) -> Linear {
        match self.change {
            Change::Pin(id, value) => linear.pinned(id, value),
            Change::Place(..) | Change::Decide(..) => linear.clone(),
            Change::Relabel(salt) => {
                let mut linear = linear.clone();
                linear.form.0.iter_mut().for_each(|(variable, _)| variable.id = mix(mix(0, salt), variable.id));
                linear.form.0.sort_by_key(|(variable, _)| variable.id);
                linear
            }
        }
    }
}

impl Term {
    /// A term with the same distribution that is independent of everything, if `salt` is new.
    pub fn relabelled(&self, salt: u64) -> Self {
        Rewriter::new(Change::Relabel(salt)).term(self)
    }
}

/// Where a formula uses its variables.
#[derive(Default)]
pub(super) struct Uses<'a> {
    pub bands: Vec<&'a Band>,
    /// The forms inside terms that are not linear.
    pub operands: Vec<&'a Form>,
    /// The regions, each with its term, whose forms are among those.
    pub regions: Vec<(&'a Node, &'a Term)>,
    /// The other terms that are tested.
    pub tests: Vec<&'a Term>,
    /// Parts without this variable are left out.
    only: Option<u64>,
    seen: HashSet<u64>,
}

impl<'a> Uses<'a> {
    pub fn of(formula: &'a Formula, only: Option<u64>) -> Self {
        let mut uses = Self { only, ..Self::default() };
        uses.formula(formula);
        uses
    }

    fn formula(&mut self, formula: &'a Formula) {
        let Some(node) = formula.node() else { return };
        if self.only.is_some_and(|id| node.ids.binary_search(&id).is_err()) || !self.seen.insert(node.fingerprint) {
            return;
        }
        match &node.shape {
            Shape::Band(band) => self.bands.push(band),
            Shape::All(members) | Shape::Tally { members, .. } => {
                members.iter().for_each(|member| self.formula(member))
            }
            Shape::Test(term) => {
                self.tests.push(term);
                self.term(term);
            }
            Shape::Region(term, _) => {
                self.regions.push((node, term));
                self.term(term);
            }
        }
    }

    fn term(&mut self, term: &'a Term) {
        match (term, term.operation()) {
            (Term::Linear(linear), _) => self.operands.push(&linear.form),
            (_, Some(Operation::Call(call))) => call.operands.iter().for_each(|operand| self.term(operand)),
            (_, Some(Operation::Gather(_, members))) => {
                for (counts, term) in members {
                    self.formula(counts);
                    self.term(term);
                }
            }
            (_, None) => {}
        }
    }

    /// Whether any variable is discrete.
    pub fn has_rounded(&self) -> bool {
        let forms = self.bands.iter().map(|band| &band.form).chain(self.operands.iter().copied());
        forms.flat_map(|form| &form.0).any(|(variable, _)| variable.law.as_rounded().is_some())
    }

    /// The latest region whose variables are used nowhere else.
    pub fn isolated_region(&self) -> Option<&'a Node> {
        let mut uses = HashMap::<u64, usize>::default();
        let forms = self.bands.iter().map(|band| &band.form).chain(self.operands.iter().copied());
        forms.filter(|_| !self.regions.is_empty()).flat_map(Form::ids).for_each(|id| *uses.entry(id).or_default() += 1);
        let regions = self.regions.iter().map(|(node, _)| *node);
        regions.filter(|node| node.ids.iter().all(|id| uses[id] == 1)).max_by_key(|node| node.ids.last())
    }

    /// The latest form whose variables are used nowhere but in bands on that very form. It can be
    /// treated as a single variable with a few outcomes.
    pub fn isolated_form(&self) -> Option<&'a Form> {
        let mut user = HashMap::<u64, Option<&Form>>::default();
        for form in self.bands.iter().map(|band| &band.form) {
            for id in form.ids() {
                let known = user.entry(id).or_insert(Some(form));
                *known = known.filter(|known| known.is_same(form));
            }
        }
        user.extend(self.operands.iter().flat_map(|form| form.ids()).map(|id| (id, None)));
        let closed = self.bands.iter().filter(|band| band.mass.is_some()).map(|band| &band.form);
        closed.filter(|form| form.ids().all(|id| user[&id].is_some())).max_by_key(|form| form.ids().last())
    }
}
