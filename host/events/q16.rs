//! Q16.16 fixed-point numbers, so that every machine makes the same choice.

use std::{
    fmt,
    iter::Sum,
    ops::{Add, Div, Mul, Sub},
};

use fixed::types::I16F16;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Every operation saturates, so the order of a sum matters. Stored as its raw bits.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(from = "i32", into = "i32")]
pub struct Q16(I16F16);

impl Q16 {
    pub const ZERO: Self = Self(I16F16::ZERO);
    pub const ONE: Self = Self(I16F16::ONE);
    pub const MAX: Self = Self(I16F16::MAX);

    /// 65536 is 1.
    pub const fn from_raw(raw: i32) -> Self {
        Self(I16F16::from_bits(raw))
    }

    pub fn from_whole(units: u64) -> Self {
        Self(I16F16::saturating_from_num(units))
    }

    /// Rounds toward zero. For constants: it saturates where input should be refused.
    pub const fn from_decimal(number: f64) -> Self {
        if number.is_nan() { Self::MAX } else { Self::from_raw((number * 65536.0) as i32) }
    }

    /// `part / whole`, rounded down, for counts too large to be a `Q16`. No `whole` gives 0.
    pub fn ratio(part: u64, whole: u64) -> Self {
        let raw = (i128::from(part) << I16F16::FRAC_NBITS).checked_div(whole.into());
        Self::saturated(raw.unwrap_or(0))
    }

    pub fn to_decimal(self) -> f64 {
        self.0.to_num()
    }

    pub const fn raw(self) -> i32 {
        self.0.to_bits()
    }

    /// The nearest value from 0 to 1.
    pub fn within_unit(self) -> Self {
        self.clamp(Self::ZERO, Self::ONE)
    }

    /// The same as adding `step` that many times, since such a sum moves one way only.
    pub fn add_repeatedly(self, step: Self, times: usize) -> Self {
        Self::saturated(i128::from(self.raw()) + i128::from(step.raw()) * times as i128)
    }

    /// The raw bits with twice the fraction, as a dividend needs them.
    fn scaled(self) -> i128 {
        i128::from(self.raw()) << I16F16::FRAC_NBITS
    }

    fn saturated(raw: i128) -> Self {
        Self::from_raw(raw.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
    }
}

impl Add for Q16 {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Q16 {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul for Q16 {
    type Output = Self;

    /// Rounds down.
    fn mul(self, other: Self) -> Self {
        Self(self.0.saturating_mul(other.0))
    }
}

impl Div for Q16 {
    type Output = Self;

    /// Euclidean in the last bit, where `fixed` rounds toward zero. Dividing by 0 gives `MAX`.
    fn div(self, other: Self) -> Self {
        self.scaled().checked_div_euclid(other.raw().into()).map_or(Self::MAX, Self::saturated)
    }
}

impl Sum for Q16 {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}

impl From<i32> for Q16 {
    fn from(raw: i32) -> Self {
        Self::from_raw(raw)
    }
}

impl From<Q16> for i32 {
    fn from(value: Q16) -> Self {
        value.raw()
    }
}

impl fmt::Display for Q16 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}
