//! Linear expressions with exact coefficients.

use std::ops::{Add, Mul, Neg, Sub};

use cep_core::{Span, Value};
use num_rational::Ratio;
use num_traits::{CheckedAdd, CheckedMul};

/// A fraction. One that has overflowed stays lost, and nothing is concluded from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Exact(pub Option<Ratio<i128>>);

impl Exact {
    pub const ZERO: Self = Self::whole(0);
    pub const ONE: Self = Self::whole(1);

    pub const fn whole(number: i128) -> Self {
        Self(Some(Ratio::new_raw(number, 1)))
    }

    /// A float as it is written, so that `0.1` is a tenth.
    pub fn decimal(number: f64) -> Self {
        if number.fract() == 0.0 && number.abs() < 1e37 {
            return Self::whole(number as i128);
        }
        let text = number.to_string();
        let fraction = text.split_once('.').and_then(|(whole, decimals)| {
            let scale = 10_i128.checked_pow(decimals.len() as u32)?;
            Some(Ratio::new([whole, decimals].concat().parse().ok()?, scale))
        });
        Self(fraction)
    }

    pub fn seconds(span: Span) -> Self {
        Self(Some(Ratio::new(span.as_nanos().into(), 1_000_000_000)))
    }

    /// A number, or a duration in seconds.
    pub fn of(value: &Value) -> Option<Self> {
        match *value {
            Value::Int(number) => Some(Self::whole(number.into())),
            Value::Float(number) => Some(Self::decimal(number)),
            Value::Duration(span) => Some(Self::seconds(span)),
            _ => None,
        }
    }

    pub fn to_f64(self) -> f64 {
        self.0.map_or(f64::NAN, |it| *it.numer() as f64 / *it.denom() as f64)
    }

    pub fn recip(self) -> Self {
        Self(self.0.filter(|it| ![0, i128::MIN].contains(it.numer())).map(|it| it.recip()))
    }

    pub fn sign(self) -> Option<i128> {
        self.0.map(|it| it.numer().signum())
    }
}

impl Add for Exact {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.zip(other.0).and_then(|(a, b)| a.checked_add(&b)).filter(|it| *it.numer() != i128::MIN))
    }
}

impl Mul for Exact {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0.zip(other.0).and_then(|(a, b)| a.checked_mul(&b)).filter(|it| *it.numer() != i128::MIN))
    }
}

impl Neg for Exact {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.map(Neg::neg))
    }
}

/// A variable that holds a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NumberVar(pub usize);

/// A constant plus multiples of variables.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Linear {
    /// In the order of the variables, and none is zero.
    pub terms: Vec<(NumberVar, Exact)>,
    pub constant: Exact,
}

impl Linear {
    pub const ZERO: Self = Self { terms: Vec::new(), constant: Exact::ZERO };

    pub fn as_constant(&self) -> Option<Exact> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn is_lost(&self) -> bool {
        self.constant.0.is_none() || self.terms.iter().any(|(_, factor)| factor.0.is_none())
    }

    pub fn factor_of(&self, var: NumberVar) -> Exact {
        self.terms.binary_search_by_key(&var, |term| term.0).map_or(Exact::ZERO, |index| self.terms[index].1)
    }

    pub fn value(&self, numbers: &[f64]) -> f64 {
        self.terms.iter().map(|(var, factor)| factor.to_f64() * numbers[var.0]).sum::<f64>() + self.constant.to_f64()
    }

    /// The multiple of it whose factors are whole and have no common divisor.
    pub fn with_whole_factors(&self) -> Option<Self> {
        let divisor = self.terms.iter().try_fold(Exact::ZERO, |divisor, &(_, factor)| common_divisor(divisor, factor));
        Some(self * divisor?.recip()).filter(|scaled| !scaled.is_lost())
    }

    /// For variables that are whole numbers: a whole expression that is at most zero exactly where this is, or with
    /// `is_strict`, where this is below zero.
    pub fn tightened(&self, is_strict: bool) -> Option<Self> {
        let mut scaled = self.with_whole_factors()?;
        let constant = scaled.constant.0.filter(|it| it.numer().abs() < 1 << 100 && *it.denom() < 1 << 100)?;
        let rounded = if is_strict { constant.floor().to_integer() + 1 } else { constant.ceil().to_integer() };
        scaled.constant = Exact::whole(rounded);
        Some(scaled)
    }
}

/// The largest fraction of which both are whole multiples.
fn common_divisor(a: Exact, b: Exact) -> Option<Exact> {
    if a == Exact::ZERO {
        return Some(b * Exact::whole(b.sign()?));
    }
    Some(a * Exact::whole(*(b * a.recip()).0?.denom()).recip())
}

impl From<Exact> for Linear {
    fn from(constant: Exact) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl From<usize> for Linear {
    fn from(count: usize) -> Self {
        Exact::whole(count as i128).into()
    }
}

impl From<Span> for Linear {
    fn from(span: Span) -> Self {
        Exact::seconds(span).into()
    }
}

impl From<NumberVar> for Linear {
    fn from(var: NumberVar) -> Self {
        Self { terms: vec![(var, Exact::ONE)], constant: Exact::ZERO }
    }
}

impl Add for &Linear {
    type Output = Linear;

    fn add(self, other: Self) -> Linear {
        let mut terms = [&self.terms[..], &other.terms].concat();
        terms.sort_by_key(|term| term.0);
        terms.dedup_by(|later, earlier| {
            if later.0 == earlier.0 {
                earlier.1 = earlier.1 + later.1;
            }
            later.0 == earlier.0
        });
        terms.retain(|term| term.1 != Exact::ZERO);
        Linear { terms, constant: self.constant + other.constant }
    }
}

impl Neg for &Linear {
    type Output = Linear;

    fn neg(self) -> Linear {
        Linear { terms: self.terms.iter().map(|&(var, factor)| (var, -factor)).collect(), constant: -self.constant }
    }
}

impl Sub for &Linear {
    type Output = Linear;

    fn sub(self, other: Self) -> Linear {
        self + &-other
    }
}

impl Mul<Exact> for &Linear {
    type Output = Linear;

    fn mul(self, by: Exact) -> Linear {
        let terms = self.terms.iter().map(|&(var, factor)| (var, factor * by)).filter(|term| term.1 != Exact::ZERO);
        Linear { terms: terms.collect(), constant: self.constant * by }
    }
}

#[test]
fn whole_numbers_tighten_a_bound() {
    let (x, y) = (Linear::from(NumberVar(0)), Linear::from(NumberVar(1)));
    // 0.2x + 0.3y < 1 is 2x + 3y <= 9.
    let below_one = &(&(&x * Exact::decimal(0.2)) + &(&y * Exact::decimal(0.3))) - &1.into();
    let expected = &(&(&x * Exact::whole(2)) + &(&y * Exact::whole(3))) - &9.into();
    assert_eq!(below_one.tightened(true), Some(expected));
    assert!((&x * Exact::decimal(1e300)).is_lost());
}
