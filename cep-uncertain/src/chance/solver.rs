//! The chance of a formula, by the cheapest exact means that fits.
//!
//! 1. A conjunction is split into groups that share no variable, and their chances multiply.
//! 2. A form or a region whose variables appear nowhere else has only a few outcomes that matter. The formula is
//!    solved for each (Shannon expansion), and what was solved is remembered.
//! 3. A discrete variable is summed out, value by value.
//! 4. Otherwise the most shared variable is integrated out, at most two deep.
//! 5. A group that defeats all that, or the budget, is sampled.

use foldhash::HashMap;
use petgraph::unionfind::UnionFind;
use smallvec::SmallVec;

use super::{
    Chance, Formula, Solver, Term, Variable,
    form::Form,
    formula::{Node, Shape, are_independent},
    law::Law,
    mix,
    normal::normal_tails,
    quadrature,
    rewrite::{Change, Rewriter, Uses},
    turning::by_turning_points,
};

/// The parts that an exact solution may visit: some tens of milliseconds.
const BUDGET: usize = 1_000_000;
const QUICK_BUDGET: usize = 2000;
/// How many integrals may nest.
const MAX_DIMENSIONS: usize = 2;
/// How many expansions may nest, which bounds the stack.
const MAX_EXPANSIONS: usize = 300;
/// About how many points one integral takes.
const POINTS: usize = 100;

impl Solver {
    /// A solver whose samples are independent of this one's, and of those of its other streams.
    ///
    /// One solver gives equal conditions the same estimate, and so the same error. Estimates that go into one
    /// result must each come from a stream of their own, since their errors are added up as independent.
    #[inline]
    pub fn stream(&self, number: u64) -> Self {
        Self { seed: mix(self.seed, number), ..*self }
    }

    pub fn chance(&self, formula: &Formula) -> Chance {
        let Some(node) = formula.node() else { return Chance::CERTAIN.negated_if(formula.is_false()) };
        let chance = match (node.mass().or_else(|| node.solved.get().copied()), &node.shape) {
            (Some(known), _) => return known.negated_if(formula.is_negated()),
            (_, Shape::All(members)) if let Some(groups) = groups(members, node.ids.len()) => {
                let each = (0..).zip(&groups).map(|(number, group)| self.stream(number).chance(group));
                each.fold(Chance::CERTAIN, Chance::and).negated_if(formula.is_negated())
            }
            _ => Exact::default().chance(formula).unwrap_or_else(|| self.sample(formula, &Term::MISSING, |_| {})),
        };
        if chance.variance == 0.0 {
            node.solved.get_or_init(|| chance.negated_if(formula.is_negated()));
        }
        chance
    }
}

impl Formula {
    /// Its exact chance, if that takes only microseconds.
    pub fn quick_chance(&self) -> Option<Chance> {
        Exact { is_quick: true, work: BUDGET - QUICK_BUDGET, ..Exact::default() }.chance(self)
    }
}

/// The members of a conjunction over `variable_count` variables, gathered into independent groups;
/// none if they are all one group.
pub(super) fn groups(members: &[Formula], variable_count: usize) -> Option<SmallVec<[Formula; 4]>> {
    if are_independent(members, variable_count) {
        return Some(members.into());
    }
    let (mut sets, mut first_user, mut count) = (UnionFind::new(members.len()), HashMap::default(), members.len());
    for (index, member) in members.iter().enumerate() {
        for &id in member.ids() {
            count -= usize::from(sets.union(*first_user.entry(id).or_insert(index), index));
        }
    }
    if count == 1 {
        return None;
    }
    let mut grouped = vec![Vec::new(); members.len()];
    members.iter().zip(sets.into_labeling()).for_each(|(member, set)| grouped[set].push(member.clone()));
    Some(grouped.into_iter().filter(|group| !group.is_empty()).map(Formula::all).collect())
}

/// One attempt at exact solutions, within one budget.
#[derive(Default)]
pub(super) struct Exact {
    solved: HashMap<u64, Chance>,
    work: usize,
    dimensions: usize,
    expansions: usize,
    /// Whether it gives up rather than build a formula for each point of an integral.
    is_quick: bool,
}

impl Exact {
    pub fn chance(&mut self, formula: &Formula) -> Option<Chance> {
        let Some(node) = formula.node() else { return Some(Chance::CERTAIN.negated_if(formula.is_false())) };
        self.work += node.ids.len();
        let chance = match node.mass() {
            Some(mass) => mass,
            _ if self.work > BUDGET => return None,
            _ if let Some(&known) = self.solved.get(&node.fingerprint) => known,
            _ => {
                let chance = self.solve(&formula.clone().negated_if(formula.is_negated()))?;
                self.solved.insert(node.fingerprint, chance);
                chance
            }
        };
        Some(chance.negated_if(formula.is_negated()))
    }

    fn solve(&mut self, formula: &Formula) -> Option<Chance> {
        let node = formula.node()?;
        match &node.shape {
            Shape::All(members) if let Some(groups) = groups(members, node.ids.len()) => {
                return groups
                    .iter()
                    .try_fold(Chance::CERTAIN, |product, group| Some(product.and(self.chance(group)?)));
            }
            Shape::Tally { members, least, most } if are_independent(members, node.ids.len()) => {
                return self.poisson_binomial(members, *least, *most);
            }
            _ => {}
        }
        let uses = Uses::of(formula, node.ids.last().copied().filter(|_| node.is_simple));
        self.work += uses.bands.len() + uses.operands.len();
        let (form, region) = (uses.isolated_form(), uses.isolated_region());
        match form {
            _ if let Some(region) =
                region.filter(|it| form.is_none_or(|form| form.ids().last() < it.ids.last().copied())) =>
            {
                self.decide(formula, region)
            }
            Some(form) => self.expand(formula, form, &uses),
            // These go first, as quadrature cannot be trusted on the steps that they make.
            None if uses.has_rounded() => self.sum_out(formula, &uses),
            None if node.ids.len() == 1 && self.dimensions == 0 => {
                self.work += 10 * POINTS;
                by_turning_points(formula)
            }
            None if node.ids.len() == 1 => None,
            None => self.integrate(formula, &uses),
        }
    }

    fn poisson_binomial(&mut self, members: &[Formula], least: usize, most: usize) -> Option<Chance> {
        let mut of_count = vec![0.0; members.len() + 1];
        of_count[0] = 1.0;
        for (index, member) in members.iter().enumerate() {
            let chance = self.chance(member)?;
            for count in (0..=index).rev() {
                of_count[count + 1] += of_count[count] * chance.yes;
                of_count[count] *= chance.no;
            }
        }
        self.work += members.len().pow(2) / 32;
        let case = |count| Chance::CERTAIN.negated_if(!(least..=most).contains(&count));
        Some(of_count.iter().enumerate().fold(Chance::NOTHING, |sum, (count, &weight)| sum.plus(weight, case(count))))
    }

    fn rewritten(&mut self, formula: &Formula, change: Change<'_>) -> Option<Chance> {
        let mut rewriter = Rewriter::new(change);
        let rest = rewriter.formula(formula);
        self.work += rewriter.work;
        self.chance(&rest)
    }

    /// Does some work one expansion deeper.
    fn nested(&mut self, work: impl FnOnce(&mut Self) -> Option<Chance>) -> Option<Chance> {
        self.expansions += 1;
        let chance = if self.expansions > MAX_EXPANSIONS { None } else { work(self) };
        self.expansions -= 1;
        chance
    }

    fn decide(&mut self, formula: &Formula, region: &Node) -> Option<Chance> {
        let mass = region.mass()?;
        self.nested(|this| {
            let [inside, outside] = [true, false].map(|truth| this.rewritten(formula, Change::Decide(region, truth)));
            Some(Chance::NOTHING.plus(mass.yes, inside?).plus(mass.no, outside?))
        })
    }

    fn expand(&mut self, formula: &Formula, form: &Form, uses: &Uses<'_>) -> Option<Chance> {
        let on_form = uses.bands.iter().filter(|band| band.form.is_same(form));
        let mut cuts: Vec<f64> =
            on_form.flat_map(|band| [band.low, band.high]).chain([f64::NEG_INFINITY, f64::INFINITY]).collect();
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();
        self.nested(|this| {
            cuts.array_windows().try_fold(Chance::NOTHING, |sum, &[low, high]| match form.mass(low, high)?.yes {
                0.0 => Some(sum),
                weight => Some(sum.plus(weight, this.rewritten(formula, Change::Place(form, low, high))?)),
            })
        })
    }

    fn sum_out(&mut self, formula: &Formula, uses: &Uses<'_>) -> Option<Chance> {
        let pivot = pivots(uses).into_iter().find(|pivot| pivot.law.as_rounded().is_some())?;
        self.nested(|this| this.integrate_over(formula, pivot, uses))
    }

    fn integrate(&mut self, formula: &Formula, uses: &Uses<'_>) -> Option<Chance> {
        // Each point would leave a region, whose own integral is one too many.
        let is_too_wide = |test: &&Term| test.ids().len() > MAX_DIMENSIONS + 1 && test.reads_a_position();
        if self.dimensions == MAX_DIMENSIONS || uses.tests.iter().any(is_too_wide) {
            return None;
        }
        self.dimensions += 1;
        let tries = if uses.operands.is_empty() { 1 } else { 3 };
        let chance = pivots(uses).into_iter().take(tries).find_map(|pivot| self.integrate_over(formula, pivot, uses));
        self.dimensions -= 1;
        chance
    }

    fn integrate_over(&mut self, formula: &Formula, pivot: &Variable, uses: &Uses<'_>) -> Option<Chance> {
        let rays = rays(formula, pivot.id);
        if self.is_quick && rays.is_none() {
            return None;
        }
        let intervals = formula.conjuncts().iter().filter_map(Formula::interval);
        let own = intervals.filter(|(form, ..)| form.ids().eq([pivot.id]));
        let range =
            own.fold((f64::NEG_INFINITY, f64::INFINITY), |range, (_, low, high)| (low.max(range.0), high.min(range.1)));
        let (cuts, count) =
            pivot.law.as_rounded().map_or_else(|| (bends(pivot, uses), POINTS), |it| (Vec::new(), it.count()));
        if let Some(rays) = rays {
            return quadrature::expectation(&pivot.law, range, cuts, |value| {
                self.work += rays.len().div_ceil(2);
                rays.iter().try_fold(Chance::CERTAIN, |product, ray| Some(product.and(ray.chance(value)?)))
            });
        }
        // The first point gets only its share of the budget, and so soon tells whether the rest are worth starting on.
        let left = BUDGET.saturating_sub(self.work);
        let mut for_the_rest = left - left / count.max(1);
        quadrature::expectation(&pivot.law, range, cuts, |value| {
            let held_back = std::mem::take(&mut for_the_rest);
            self.work += held_back;
            let chance = self.rewritten(formula, Change::Pin(pivot.id, value)).filter(|_| self.work <= BUDGET);
            self.work -= held_back;
            chance
        })
    }
}

/// The variables in the order in which integrating them out looks best: the most shared first,
/// then those that no closed form covers, then those in the middle, which cuts a chain in half.
fn pivots<'a>(uses: &Uses<'a>) -> Vec<&'a Variable> {
    // A band on one variable ties it to no other, so it counts for less.
    let in_bands = uses.bands.iter().map(|band| (&band.form, if band.form.0.len() == 1 { 1 } else { 4 }));
    let forms = in_bands.chain(uses.operands.iter().map(|&form| (form, 4)));
    let mut scored: Vec<(&Variable, usize)> =
        forms.flat_map(|(form, score)| form.0.iter().map(move |(variable, _)| (variable, score))).collect();
    scored.sort_by_key(|(variable, _)| variable.id);
    let totals: Vec<(&Variable, usize)> = scored
        .chunk_by(|a, b| a.0.id == b.0.id)
        .map(|same| (same[0].0, same.iter().map(|(_, score)| score).sum()))
        .collect();
    let mut order: Vec<usize> = (0..totals.len()).collect();
    order.sort_by_key(|&index| {
        let (variable, score) = totals[index];
        let bonus = 2 * usize::from(matches!(variable.law, Law::Other(_)));
        (std::cmp::Reverse(score + bonus), (2 * index + 1).abs_diff(totals.len()))
    });
    order.into_iter().map(|index| totals[index].0).collect()
}

/// The values of the pivot where the chance of some band bends, or changes much faster than the pivot's density.
fn bends(pivot: &Variable, uses: &Uses<'_>) -> Vec<f64> {
    let own_spread = pivot.law.moments().map_or(1.0, |(_, variance)| variance.sqrt());
    let mut cuts = Vec::new();
    for band in &uses.bands {
        let (weight, rest) = (band.form.weight_of(pivot.id), band.form.without(pivot.id));
        if weight == 0.0 {
            continue;
        }
        // Values of the rest: the ends of its support, and where its own bands end.
        let mut marks = vec![0.0];
        for (variable, weight) in rest.0.iter().take(3) {
            let (low, high) = variable.law.support();
            let own = uses.bands.iter().filter(|band| band.form.ids().eq([variable.id]));
            let ends = own.flat_map(|band| [band.low, band.high]).chain([low, high]).filter(|end| end.is_finite());
            marks = ends.flat_map(|end| marks.iter().map(move |mark| mark + weight * end)).take(16).collect();
        }
        if let Some((mean, spread)) = rest.moments().filter(|(_, spread)| (spread / weight).abs() < 0.2 * own_spread) {
            marks.extend([-6.0, 0.0, 6.0].map(|steps| mean + steps * spread));
        }
        cuts.extend(marks.iter().flat_map(|mark| [band.low, band.high].map(|end| (end - mark) / weight)));
    }
    let regions = uses.regions.iter().filter_map(|(_, term)| term.containment(0.0));
    cuts.extend(regions.flat_map(|region| region.bends(pivot.id)));
    cuts.retain(|cut| cut.is_finite());
    cuts
}

/// A band on the pivot and on variables that no other part uses.
struct Ray<'a> {
    weight: f64,
    rest: Form,
    /// One over the standard deviation of the rest, if that is normal.
    precision: Option<f64>,
    formula: &'a Formula,
    low: f64,
    high: f64,
}

impl Ray<'_> {
    #[inline]
    fn chance(&self, pivot: f64) -> Option<Chance> {
        let (low, high) = (self.low - self.weight * pivot, self.high - self.weight * pivot);
        let mass = match self.precision {
            Some(precision) if low == f64::NEG_INFINITY => normal_tails(high * precision),
            _ if self.rest.0.is_empty() => Chance::CERTAIN.negated_if(!(low < 0.0 && 0.0 < high)),
            _ => self.rest.mass(low, high)?,
        };
        Some(mass.negated_if(self.formula.is_negated()))
    }
}

/// The parts of a conjunction of bands that share nothing but the pivot. This, the usual shape under
/// `select next` and of absences, is integrated without building a formula for each point.
fn rays(formula: &Formula, pivot: u64) -> Option<Vec<Ray<'_>>> {
    let ray = |formula| {
        let Shape::Band(band) = &Formula::node(formula)?.shape else { return None };
        let (weight, rest) = (band.form.weight_of(pivot), band.form.without(pivot));
        let deviation = rest.moments().filter(|(_, deviation)| rest.is_normal() && *deviation > 0.0);
        let precision = deviation.map(|(_, deviation)| deviation.recip());
        (rest.0.len() < 2 || rest.is_normal()).then_some(Ray {
            weight,
            rest,
            precision,
            formula,
            low: band.low,
            high: band.high,
        })
    };
    let rays = formula.conjuncts().iter().map(ray).collect::<Option<Vec<_>>>()?;
    (rays.iter().map(|ray| ray.rest.0.len()).sum::<usize>() + 1 == formula.ids().len()).then_some(rays)
}
