//! The distribution of an emitted field, given that its match is real.

use cep_core::{Value, expr::Comparison};

use super::{
    Chance, Formula, Gather, Linear, Solver, Term, Worlds, compare,
    formula::{Shape, overlap},
    law::rounded,
    normal::{normal_density, normal_quantile, normal_tails},
    quadrature::integrate,
    rewrite::Uses,
    solver::{Exact, groups},
    term::Operation,
};

/// The quantiles that are reported.
const LEVELS: [f64; 3] = [0.05, 0.5, 0.95];
/// The tails that are left out when moments are integrated.
const TAIL: f64 = 1e-10;
/// How many values of a discrete term are weighed on each side of its median.
const MAX_VALUES: u32 = 2000;

/// What is known of a value, given that it is not missing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Summary {
    Number {
        /// The median, if there is no mean.
        mean: f64,
        /// NaN if there is none.
        deviation: f64,
        quantiles: [f64; 3],
        /// The standard error of the mean, if it was sampled.
        error: Option<f64>,
    },
    /// The likeliest value of something that is not a number, and its probability.
    Likeliest(Value, f64),
}

impl Summary {
    const MISSING: Self = Self::Likeliest(Value::Missing, 1.0);

    pub fn exactly(number: f64) -> Self {
        Self::Number { mean: number, deviation: 0.0, quantiles: [number; 3], error: None }
    }

    /// The distribution of a term in some sampled worlds.
    pub fn in_worlds(term: &Term, worlds: &Worlds) -> Self {
        Self::of_samples(worlds.values(term))
    }

    fn of_samples(values: Vec<Value>) -> Self {
        let outcomes: Vec<_> = values.into_iter().filter(|it| !it.is_missing()).map(|value| (value, 1.0)).collect();
        let count = outcomes.len() as f64;
        let mut summary = Self::of_outcomes(outcomes);
        if let Self::Number { deviation, error, .. } = &mut summary {
            *error = Some(*deviation / (count - 1.0).sqrt());
        }
        summary
    }

    /// Of values with weights.
    fn of_outcomes(mut outcomes: Vec<(Value, f64)>) -> Self {
        outcomes.retain(|(_, weight)| *weight > 0.0);
        outcomes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let total: f64 = outcomes.iter().map(|(_, weight)| weight).sum();
        let numbers = outcomes
            .iter()
            .map(|(value, weight)| Some((value.as_f64().filter(|_| value.as_str().is_none())?, weight / total)));
        let Some(mut numbers) = numbers.collect::<Option<Vec<_>>>().filter(|numbers| !numbers.is_empty()) else {
            let alike = outcomes.chunk_by(|a, b| a.0 == b.0);
            let weighed = alike.map(|same| (&same[0].0, same.iter().map(|(_, weight)| weight / total).sum::<f64>()));
            let best = weighed.max_by(|a, b| a.1.total_cmp(&b.1));
            return best.map_or(Self::MISSING, |(value, share)| Self::Likeliest(value.clone(), share));
        };
        numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mean: f64 = numbers.iter().map(|(x, share)| x * share).sum();
        let variance: f64 = numbers.iter().map(|(x, share)| (x - mean).powi(2) * share).sum();
        let quantiles = LEVELS.map(|mut level| {
            let reached = numbers.iter().find(|(_, share)| {
                level -= share;
                level <= 1e-12
            });
            reached.map_or(mean, |(x, _)| *x)
        });
        Self::Number { mean, deviation: variance.sqrt(), quantiles, error: None }
    }
}

impl Solver {
    /// The distribution of `term` in the worlds where `given` holds.
    pub fn summarise(&self, term: &Term, given: &Formula) -> Summary {
        let given = given.clone().and(term.is_present());
        let (ids, parts) = (term.ids(), groups(given.conjuncts(), given.ids().len()));
        let relevant = parts.unwrap_or_else(|| [given].into_iter().collect()).into_iter();
        let given = Formula::all(relevant.filter(|group| overlap(group.ids(), &ids)));
        let exact = match (term, possible_values(term)) {
            (Term::Linear(linear), _) if let Some(summary) = in_closed_form(linear, &given) => Some(summary),
            (_, Some(values)) => by_value(term, values, &given),
            _ => self.by_steps(term, &given).or_else(|| self.by_distribution_function(term, &given)),
        };
        exact.unwrap_or_else(|| self.by_sampling(term, &given))
    }

    fn by_sampling(&self, term: &Term, given: &Formula) -> Summary {
        let mut values = Vec::new();
        self.sample(given, term, |value| values.push(value.clone()));
        Summary::of_samples(values)
    }

    /// Weighs each of a term's evenly spaced values, from a likely one outwards.
    fn by_steps(&self, term: &Term, given: &Formula) -> Option<Summary> {
        let spacing = spacing(term)?;
        let pilot = Self { samples: 15, ..*self }.by_sampling(term, &term.is_present());
        let Summary::Number { quantiles: [_, median, _], .. } = pilot else { return None };
        let (mut exact, mut outcomes) = (Exact::default(), Vec::new());
        let total = exact.chance(given)?.yes;
        for (start, step, beyond) in
            [(median, spacing, Comparison::AtLeast), (median - spacing, -spacing, Comparison::AtMost)]
        {
            let mut tail = |x: f64| Some(exact.chance(&given.clone().and(compare(term, beyond, &x.into(), 0.0)))?.yes);
            let (mut values, mut left) = ((0..MAX_VALUES).map(|count| start + step * f64::from(count)), tail(start)?);
            while left > rounded::TAIL * total {
                let value = values.next()?;
                let rest = tail(value + step)?;
                outcomes.push((value.into(), left - rest));
                left = rest;
            }
        }
        Some(Summary::of_outcomes(outcomes))
    }

    /// Finds quantiles by inverting the distribution function, and moments by integrating its tails.
    fn by_distribution_function(&self, term: &Term, given: &Formula) -> Option<Summary> {
        let pilot = Self { samples: 64, ..*self }.by_sampling(term, &Formula::True);
        let Summary::Number { quantiles: [low, guess, high], .. } = pilot else { return None };
        let mut exact = Exact::default();
        let total = exact.chance(given).filter(|chance| chance.yes > 0.0)?.yes;
        let mut beyond = |x: f64, side: f64| {
            let comparison = if side < 0.0 { Comparison::AtMost } else { Comparison::Greater };
            let tail = compare(term, comparison, &x.into(), 0.0);
            let both = given.clone().and(tail.clone());
            // A condition that is not linear is too slow to solve some hundreds of times.
            let is_slow = tail.node().is_some_and(|node| matches!(node.shape, Shape::Test(_)))
                || both.plain_chance().is_none() && !Uses::of(&both, None).regions.is_empty();
            Some(exact.chance(Some(&both).filter(|_| !is_slow)?)?.yes / total)
        };
        let step = (high - low).max(1e-9 * guess.abs()).max(1e-300);
        let mut quantile = |level: f64, side: f64| {
            // Negative before the quantile and positive after it.
            let mut excess =
                |x: f64| Some(side * (normal_quantile(level) - normal_quantile(beyond(x, side)?.min(1.0))));
            let (mut low, mut high) = (guess - step, guess + step);
            while excess(low)? > 0.0 && low.is_finite() {
                low -= high - low;
            }
            while excess(high)? < 0.0 && high.is_finite() {
                high += high - low;
            }
            let on_a_step = |x: f64| spacing(term).map_or(x, |unit| guess + unit * ((x - guess) / unit).round());
            root(low, high, 1e-9 * step, excess).map(on_a_step)
        };
        let quantiles = [quantile(LEVELS[0], -1.0)?, quantile(LEVELS[1], -1.0)?, quantile(1.0 - LEVELS[2], 1.0)?];
        let (first, last, median) = (quantile(TAIL, -1.0)?, quantile(TAIL, 1.0)?, quantiles[1]);
        if last - first > 1e4 * (quantiles[2] - quantiles[0]).max(step) {
            let moments =
                if let (Term::Linear(linear), true) = (term, given.is_true()) { linear.form.moments() } else { None };
            let constant = if let Term::Linear(linear) = term { linear.constant } else { 0.0 };
            let (mean, deviation) =
                moments.map_or((median, f64::NAN), |(mean, deviation)| (constant + mean, deviation));
            return Some(Summary::Number { mean, deviation, quantiles, error: None });
        }
        let mut half = |cuts: [f64; 3], side: f64| {
            integrate(
                &cuts,
                [0.0; 2],
                |_, _| None,
                |x| beyond(x, side).map(|tail| [tail, 2.0 * (x - median).abs() * tail]),
            )
        };
        let (below, above) = (half([first, quantiles[0], median], -1.0)?, half([median, quantiles[2], last], 1.0)?);
        let shift = above[0] - below[0];
        let deviation = (above[1] + below[1] - shift * shift).max(0.0).sqrt();
        Some(Summary::Number { mean: median + shift, deviation, quantiles, error: None })
    }
}

/// Where a rising function crosses zero, by secant steps in turn with bisection.
fn root(mut low: f64, mut high: f64, tolerance: f64, mut function: impl FnMut(f64) -> Option<f64>) -> Option<f64> {
    let (mut at_low, mut at_high) = (function(low)?, function(high)?);
    for round in 0..200 {
        let secant = low - at_low * (high - low) / (at_high - at_low);
        let x = if round % 3 < 2 && low < secant && secant < high { secant } else { low.midpoint(high) };
        let value = function(x)?;
        if value.abs() < 1e-9 || high - low <= tolerance.max(4.0 * f64::EPSILON * x.abs()) {
            return Some(x).filter(|x| x.is_finite());
        }
        if value < 0.0 { (low, at_low) = (x, value) } else { (high, at_high) = (x, value) }
    }
    None
}

/// A normal or discrete form, or one uniform variable, that is at most confined to an interval.
fn in_closed_form(value: &Linear, given: &Formula) -> Option<Summary> {
    let scale = value.form.0.first()?.1;
    let mut form = value.form.clone();
    form.0.iter_mut().for_each(|(_, weight)| *weight /= scale);
    let (low, high) = match given {
        Formula::True => (f64::NEG_INFINITY, f64::INFINITY),
        _ => given.interval().filter(|(own, ..)| own.is_same(&form)).map(|(_, low, high)| (low, high))?,
    };
    if let Some((unit, table)) = form.spacing().zip(form.convolution(form.0.len())) {
        let inside =
            table.outcomes().map(|(count, chance)| (unit * count, chance)).filter(|(x, _)| low < *x && *x < high);
        let outcomes: Vec<_> = inside.map(|(x, chance)| ((value.constant + scale * x).into(), chance)).collect();
        // The table lacks the far tails.
        return (outcomes.iter().map(|(_, chance)| chance).sum::<f64>() > 1e-9).then(|| Summary::of_outcomes(outcomes));
    }
    let (mean, deviation, mut quantiles) = if form.is_normal() {
        let spread = form.moments()?.1;
        let (low, high) = ((low / spread).max(-40.0), (high / spread).min(40.0));
        let (below_low, below_high) = (normal_tails(low), normal_tails(high));
        let mass = Chance::between(below_low, below_high).yes;
        let mean = (normal_density(low) - normal_density(high)) / mass;
        let square = 1.0 + (low * normal_density(low) - high * normal_density(high)) / mass;
        let quantile = |level: f64| match below_low.yes + level * mass {
            below if below < 0.5 => normal_quantile(below),
            _ => -normal_quantile(below_high.no + (1.0 - level) * mass),
        };
        (spread * mean, spread * (square - mean * mean).max(0.0).sqrt(), LEVELS.map(|level| spread * quantile(level)))
    } else if let [(variable, _)] = &form.0[..]
        && matches!(variable.law, super::law::Law::Uniform)
    {
        let (low, width) = (low.max(0.0), high.min(1.0) - low.max(0.0));
        (low + width / 2.0, width / 12_f64.sqrt(), LEVELS.map(|level| low + level * width))
    } else {
        return None;
    };
    if scale < 0.0 {
        quantiles.reverse();
    }
    let scaled = |x: f64| value.constant + scale * x;
    Some(Summary::Number {
        mean: scaled(mean),
        deviation: scale.abs() * deviation,
        quantiles: quantiles.map(scaled),
        error: None,
    })
}

/// The distance between a term's values, if they are discrete and evenly spaced.
fn spacing(term: &Term) -> Option<f64> {
    fn is_whole(term: &Term) -> bool {
        match (term, term.operation()) {
            (Term::Linear(linear), _) => linear.constant.fract() == 0.0 && linear.form.spacing() == Some(1.0),
            (_, Some(Operation::Gather(gather, members))) => {
                !matches!(gather, Gather::Avg | Gather::Stddev | Gather::Percentile(_))
                    && members.iter().all(|it| is_whole(&it.1))
            }
            _ => term
                .known()
                .filter(|it| it.as_str().is_none())
                .and_then(Value::as_f64)
                .is_some_and(|x| x.fract() == 0.0),
        }
    }
    if let Term::Linear(linear) = term { linear.form.spacing() } else { is_whole(term).then_some(1.0) }
}

/// Every value that a term can have, if they are few.
fn possible_values(term: &Term) -> Option<Vec<Value>> {
    match term.operation()? {
        Operation::Gather(Gather::Count, members) => Some((0..=members.len() as i64).map(Value::Int).collect()),
        Operation::Gather(Gather::Choice | Gather::Min | Gather::Max | Gather::MinText | Gather::MaxText, members) => {
            let mut seen = foldhash::HashSet::default();
            let values = members.iter().map(|(_, term)| term.known().cloned()).collect::<Option<Vec<_>>>()?;
            Some(values.into_iter().filter(|value| seen.insert(value.clone())).collect())
        }
        _ => None,
    }
}

fn by_value(term: &Term, values: Vec<Value>, given: &Formula) -> Option<Summary> {
    let mut exact = Exact::default();
    let weigh = |value: Value| {
        let is_it = compare(term, Comparison::Equal, &Term::Known(value.clone()), 0.0);
        Some((value, exact.chance(&given.clone().and(is_it))?.yes))
    };
    values.into_iter().map(weigh).collect::<Option<_>>().map(Summary::of_outcomes)
}
