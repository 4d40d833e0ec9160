//! The distributions that an error can have.

pub(super) mod rounded;

use std::sync::{Arc, OnceLock};

use rand::{RngExt, rngs::Xoshiro256PlusPlus};
use serde::{Deserialize, Serialize};
use statrs::distribution::{self as statrs_laws, Continuous, ContinuousCDF};

use self::rounded::Rounded;
use super::{
    Bounds, Chance,
    normal::{LAST_SCORE, normal_density, normal_quantile, normal_tails},
};

/// A normal score whose tail, 3e-14, is negligible at the default confidence.
pub(super) const FAR_SCORE: f64 = 7.5;
/// Normal scores between which a density is tame enough to integrate.
const LANDMARKS: [f64; 7] = [-16.0, -FAR_SCORE, -3.0, 0.0, 3.0, FAR_SCORE, 16.0];

/// A family of distributions, as a declaration names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Family {
    Normal,
    Uniform,
    Triangular,
    Laplace,
    Cauchy,
    Gumbel,
    StudentT,
    Exponential,
    Gamma,
    Weibull,
    LogNormal,
    Beta,
}

/// Each family's name and parameters.
const FAMILIES: [(Family, &str, &[&str]); 12] = [
    (Family::Normal, "normal", &["mean", "standard deviation"]),
    (Family::Uniform, "uniform", &["low", "high"]),
    (Family::Triangular, "triangular", &["low", "high", "mode"]),
    (Family::Laplace, "laplace", &["location", "scale"]),
    (Family::Cauchy, "cauchy", &["location", "scale"]),
    (Family::Gumbel, "gumbel", &["location", "scale"]),
    (Family::StudentT, "student_t", &["location", "scale", "freedom"]),
    (Family::Exponential, "exponential", &["rate"]),
    (Family::Gamma, "gamma", &["shape", "rate"]),
    (Family::Weibull, "weibull", &["shape", "scale"]),
    (Family::LogNormal, "lognormal", &["location", "scale"]),
    (Family::Beta, "beta", &["a", "b"]),
];

/// The distribution of a variable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Law {
    /// With mean 0 and standard deviation 1.
    Normal,
    /// From 0 to 1.
    Uniform,
    Other(Arc<Other>),
    /// The only one that is discrete.
    Rounded(Arc<Rounded>),
}

/// An error as `offset + scale * variable`, so that readings can be added up in closed form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ErrorLaw {
    pub offset: f64,
    pub scale: f64,
    pub law: Law,
}

impl Family {
    /// The family with this name, if it takes that many parameters.
    pub fn named(name: &str, parameter_count: usize) -> Result<Self, String> {
        let Some(&(family, _, parameters)) = FAMILIES.iter().find(|(_, known, _)| *known == name) else {
            return Err(format!("no distribution `{name}`; there are {}", FAMILIES.map(|entry| entry.1).join(", ")));
        };
        if parameters.len() == parameter_count {
            Ok(family)
        } else {
            Err(format!("write {name}({})", parameters.join(", ")))
        }
    }

    pub fn name(self) -> &'static str {
        FAMILIES[self as usize].1
    }

    /// The error with these parameters, where NaN stands for a missing one, or what is wrong with them.
    #[inline]
    pub fn with(self, parameters: [f64; 3]) -> Result<ErrorLaw, String> {
        let [first, second, _] = parameters;
        let is_finite = (second - first).is_finite();
        match self {
            Self::Normal if is_finite && second >= 0.0 => {
                Ok(ErrorLaw { offset: first, scale: second, law: Law::Normal })
            }
            Self::Uniform if is_finite && second >= first => {
                Ok(ErrorLaw { offset: first, scale: second - first, law: Law::Uniform })
            }
            _ => Other::try_from((self, parameters)).map(|other| ErrorLaw {
                offset: 0.0,
                scale: 1.0,
                law: Law::Other(Arc::new(other)),
            }),
        }
    }
}

/// What is needed of a distribution from statrs.
trait Shape: std::fmt::Debug + Send + Sync {
    fn tails(&self, x: f64) -> Chance;
    fn density(&self, x: f64) -> f64;
    fn support(&self) -> (f64, f64);
    fn moments(&self) -> Option<(f64, f64)>;
    fn draw(&self, random: &mut Xoshiro256PlusPlus) -> f64;
}

impl<D> Shape for D
where
    D: ContinuousCDF<f64, f64> + statrs::statistics::Distribution<f64> + rand::distr::Distribution<f64>,
    D: Continuous<f64, f64> + std::fmt::Debug + Send + Sync,
{
    fn tails(&self, x: f64) -> Chance {
        match x {
            _ if x >= self.max() => Chance::CERTAIN,
            _ if x > self.min() => Chance::new(self.cdf(x), self.sf(x)),
            _ => Chance::IMPOSSIBLE,
        }
    }

    fn density(&self, x: f64) -> f64 {
        self.pdf(x)
    }

    fn support(&self) -> (f64, f64) {
        (self.min(), self.max())
    }

    fn moments(&self) -> Option<(f64, f64)> {
        self.mean().zip(self.variance()).filter(|(_, variance)| variance.is_finite())
    }

    fn draw(&self, random: &mut Xoshiro256PlusPlus) -> f64 {
        self.sample(random)
    }
}

/// A distribution that is neither normal nor uniform.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "(Family, [f64; 3])", into = "(Family, [f64; 3])")]
pub(crate) struct Other {
    family: Family,
    parameters: [f64; 3],
    shape: Arc<dyn Shape>,
    /// Each takes a search.
    landmarks: OnceLock<[f64; 5]>,
}

impl From<Other> for (Family, [f64; 3]) {
    fn from(other: Other) -> Self {
        (other.family, other.parameters)
    }
}

impl TryFrom<(Family, [f64; 3])> for Other {
    type Error = String;

    fn try_from((family, parameters): (Family, [f64; 3])) -> Result<Self, String> {
        fn shared<D: Shape + 'static>(made: Result<D, impl ToString>) -> Result<Arc<dyn Shape>, String> {
            made.map(|shape| Arc::new(shape) as _).map_err(|error| error.to_string().to_lowercase())
        }
        let (_, name, names) = FAMILIES[family as usize];
        if let Some((parameter, value)) = names.iter().zip(parameters).find(|(_, value)| !value.is_finite()) {
            let problem = if value.is_nan() { "missing or not a number" } else { "infinite" };
            return Err(format!("the {parameter} of its {name} error is {problem}"));
        }
        let [a, b, c] = parameters;
        let shape = match family {
            Family::Normal if b < 0.0 => Err("the standard deviation is negative".into()),
            Family::Uniform if b < a => Err("low is above high".into()),
            Family::Normal | Family::Uniform => Err("the parameters are too large".into()),
            Family::Triangular => shared(statrs_laws::Triangular::new(a, b, c)),
            Family::Laplace => shared(statrs_laws::Laplace::new(a, b)),
            Family::Cauchy => shared(statrs_laws::Cauchy::new(a, b)),
            Family::Gumbel => shared(statrs_laws::Gumbel::new(a, b)),
            Family::StudentT => shared(statrs_laws::StudentsT::new(a, b, c)),
            Family::Exponential => shared(statrs_laws::Exp::new(a)),
            Family::Gamma => shared(statrs_laws::Gamma::new(a, b)),
            Family::Weibull => shared(statrs_laws::Weibull::new(a, b)),
            Family::LogNormal => shared(statrs_laws::LogNormal::new(a, b)),
            Family::Beta => shared(statrs_laws::Beta::new(a, b)),
        };
        let written = || parameters[..names.len()].iter().map(f64::to_string).collect::<Vec<_>>().join(", ");
        let shape = shape.map_err(|cause| format!("its error is {name}({}), where {cause}", written()))?;
        Ok(Self { family, parameters, shape, landmarks: OnceLock::new() })
    }
}

impl Law {
    #[inline]
    pub(super) fn as_rounded(&self) -> Option<&Rounded> {
        if let Self::Rounded(rounded) = self { Some(rounded) } else { None }
    }

    /// The chance of being below `x`.
    #[inline]
    pub fn tails(&self, x: f64) -> Chance {
        match self {
            Self::Normal => normal_tails(x),
            Self::Uniform => Chance::new(x.clamp(0.0, 1.0), (1.0 - x).clamp(0.0, 1.0)),
            Self::Other(other) => other.shape.tails(x),
            Self::Rounded(rounded) => rounded.tails(x),
        }
    }

    /// Of one that is continuous.
    #[inline]
    pub(super) fn density(&self, x: f64) -> f64 {
        match self {
            Self::Normal => normal_density(x),
            Self::Uniform => (0.0..=1.0).contains(&x).into(),
            Self::Other(other) => other.shape.density(x),
            Self::Rounded(_) => f64::NAN,
        }
    }

    /// Values between which the density of one that is continuous is tame.
    pub(super) fn landmarks(&self) -> &[f64] {
        match self {
            Self::Normal => &LANDMARKS,
            Self::Other(other) => {
                other.landmarks.get_or_init(|| std::array::from_fn(|it| self.at_score(LANDMARKS[it + 1])))
            }
            Self::Uniform | Self::Rounded(_) => &[0.0, 1.0],
        }
    }

    /// How far from 0 its values are, within the tails of three standard deviations.
    pub(super) fn spread(&self) -> f64 {
        match (self, self.landmarks()) {
            (Self::Other(_), [_, low, _, high, _]) => low.abs().max(high.abs()),
            _ => 3.0,
        }
    }

    /// Holds the values whose normal scores are of at most this size.
    pub(super) fn range(&self, score: f64) -> Bounds {
        match self {
            Self::Uniform => Bounds::new(0.0, 1.0),
            Self::Other(_) if score <= FAR_SCORE => Bounds::new(self.landmarks()[0], self.landmarks()[4]),
            Self::Rounded(rounded) => rounded.law().range(score).map(|x| rounded.of(|_| x)),
            _ => Bounds::new(self.at_score(-score), self.at_score(score)),
        }
    }

    /// The least and the greatest value.
    pub fn support(&self) -> (f64, f64) {
        match self {
            Self::Normal => (f64::NEG_INFINITY, f64::INFINITY),
            Self::Uniform => (0.0, 1.0),
            Self::Other(other) => other.shape.support(),
            Self::Rounded(rounded) => (rounded.of(|law| law.support().0), rounded.of(|law| law.support().1)),
        }
    }

    /// The mean and the variance, if both are known.
    pub fn moments(&self) -> Option<(f64, f64)> {
        match self {
            Self::Normal => Some((0.0, 1.0)),
            Self::Uniform => Some((0.5, 1.0 / 12.0)),
            Self::Other(other) => other.shape.moments(),
            Self::Rounded(_) => None,
        }
    }

    pub fn draw(&self, random: &mut Xoshiro256PlusPlus) -> f64 {
        match self {
            Self::Normal => random.sample(rand_distr::StandardNormal),
            Self::Uniform => random.random(),
            Self::Other(other) => other.shape.draw(random),
            Self::Rounded(rounded) => rounded.of(|law| law.draw(random)),
        }
    }

    /// The normal score of `x`: the point of a standard normal variable with the same tails.
    pub fn score(&self, x: f64) -> f64 {
        if matches!(self, Self::Normal) {
            return x.clamp(-LAST_SCORE, LAST_SCORE);
        }
        let below = self.tails(x);
        if below.yes < 0.5 { normal_quantile(below.yes) } else { -normal_quantile(below.no) }
    }

    /// The value with a normal score. Unlike a quantile, this tells apart the points of both far tails.
    pub fn at_score(&self, z: f64) -> f64 {
        let other = match self {
            Self::Normal => return z,
            Self::Uniform => return normal_tails(z).yes,
            Self::Rounded(rounded) => return rounded.of(|law| law.at_score(z)),
            Self::Other(other) => other,
        };
        let wanted = normal_tails(z);
        let is_past =
            |x| if z < 0.0 { other.shape.tails(x).yes >= wanted.yes } else { other.shape.tails(x).no <= wanted.no };
        let (low, high) = other.shape.support();
        turning_point(low.max(-1e150), high.min(1e150), is_past)
    }
}

/// The point between `low` and `high` where `is_past` turns true. It bisects the bits of an `f64`,
/// so it takes at most 64 steps whatever the scale.
pub(super) fn turning_point(low: f64, high: f64, mut is_past: impl FnMut(f64) -> bool) -> f64 {
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let (mut low, mut high) = (flip(low.to_bits() as i64), flip(high.to_bits() as i64));
    let number = |rank: i64| f64::from_bits(flip(rank) as u64);
    while low.abs_diff(high) > 1 {
        let middle = low.midpoint(high);
        if is_past(number(middle)) { high = middle } else { low = middle }
    }
    number(high)
}
